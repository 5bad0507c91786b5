"""Which program a command runs, and what for, as far as its words say."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from hist_bridge.shell.facts import Nature, Purpose
from hist_bridge.shell.inline import changes_data, writes_files
from hist_bridge.shell.table import ANY, Row, rows, spellings, task_words

UNKNOWN = Row("unknown", [], {})
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_VERSIONED = re.compile(r"(python|pip)[\d.]*|(py)|g(sed|awk|make)")
_SCRIPT = re.compile(r".*\.(?:py|sh|ps1|rb|php|[cm]?[jt]s)")
_TEST_SCRIPT = re.compile(r"(?:(?:run[_-])?tests?|[\w-]+[_.]test)\.(?:py|sh|ps1|rb|[cm]?[jt]s)|test_\w+\.py")
_ASKS_FOR_HELP = frozenset({"--help", "--version", "-version", "--collect-only", "--co", "--listTests", "--showConfig"})
_DRY_RUN = frozenset({"--dry-run", "--dryrun", "--dry", "-whatif", "--dry-run=client", "--dry-run=server"})
_CODE_OPTIONS = ("-c", "-e", "-p", "-r", "--eval", "eval", "-pe", "-ne")
_LISTING = re.compile(r"-[lar]|-vv?|--(?:list|all|get.*|contains|(?:no-)?merged|show-.*|points-at|sort.*|format.*)")
_TAKE_ANY_VERB = ("manager", "tasks", "tasks or programs")
_MAX_WRAPPERS = 8
_MAX_CACHED_CHARS = 300


@dataclass(slots=True)
class Program:
    """A command without its wrappers: `CI=1 uv run python3 -m pytest -q` is `pytest -q`."""

    name: str
    arguments: list[str]
    row: Row = UNKNOWN
    operands: list[str] = field(default_factory=list)  # After its subcommands or its task.
    action: str = ""
    nature: Nature = Nature.RUNS
    purpose: Purpose | None = None
    tasks: list[str] = field(default_factory=list)
    code: str = ""  # Given to an interpreter inline.
    is_dry_run: bool = False
    wrappers: tuple[str, ...] = ()
    package: str = ""  # The part of the project that a wrapper runs it in.

    def option(self, *names: str) -> str | None:
        """The value of the first of these options that was given."""
        for word, following in pairwise([*self.arguments, ""]):
            name, equals, value = word.partition("=")
            if name in names:
                return value if equals else following
        return None


@lru_cache(maxsize=512)
def program_name(word: str) -> str:
    name = re.sub(r"\.(?:exe|cmd|bat)$", "", word[-300:].replace("\\", "/").rpartition("/")[2].lower())
    if found := _VERSIONED.fullmatch(name):
        return found[1] or found[3] or "python"
    return name.partition("@")[0] or name


def identify(words: list[str], stdin: str = "") -> Program:
    is_short = not stdin and sum(map(len, words)) < _MAX_CACHED_CHARS
    return _identify_short(*words) if is_short else _identify(words, stdin)


@lru_cache(maxsize=1024)
def _identify_short(*words: str) -> Program:
    return _identify(list(words), "")


def _identify(words: list[str], stdin: str) -> Program:
    wrappers: tuple[str, ...] = ()
    package = ""
    program = _look_up(words) if words else Program("", [])
    while len(wrappers) < _MAX_WRAPPERS and (inner := _wrapped(program)):
        wrappers += (program.name,)
        package = program.option("--directory", "--project", "--filter") or package
        program = _look_up(inner)
    program.wrappers, program.package = wrappers, package
    role, arguments = program.row.role, program.arguments
    if role in ("interpreter", "shell") or program.name == "bun":
        program.code = program.option(*_CODE_OPTIONS) or (
            stdin if program.operands in ([], ["-"], ["/dev/stdin"]) else ""
        )
    if program.code:
        program.operands = []
        program.nature = Nature.EDITS if writes_files(program.code) else Nature.RUNS
    elif "tasks" in role:
        _name_tasks(program)
    elif role == "lists unless told" and _only_lists(program):
        program.nature = Nature.READS
    if program.row.name == "database":
        program.nature = Nature.CHANGES if changes_data(" ".join([stdin, *arguments])) else Nature.READS
    if program.nature > Nature.READS:
        if not _ASKS_FOR_HELP.isdisjoint(arguments) or arguments[-1:] == ["-h"] or arguments in (["-v"], ["-V"]):
            program.nature, program.purpose = Nature.READS, None
        elif not _DRY_RUN.isdisjoint(arguments):
            program.nature, program.purpose, program.is_dry_run = Nature.CHORE, None, True
    return program


def _look_up(words: list[str]) -> Program:
    name, arguments = program_name(words[0]), words[1:]
    program = _match(name, arguments, "get-*" if name.startswith("get-") and name not in spellings() else name)
    if program is None or (program.action == name and program.row.role in _TAKE_ANY_VERB):
        verb = _match(name, arguments, ANY)
        # A task named `test` is the runner's own, but `list` is no task.
        if verb and not (program and "tasks" in program.row.role and verb.nature is not Nature.READS):
            return verb
    if program:
        if program.row.name in ("git", "manager") and program.action == name and program.operands:
            program.action = f"{name} {program.operands.pop(0)}"
        return program
    if len(name) < 100 and _TEST_SCRIPT.fullmatch(name):
        row = rows()["any-test"]
        return Program(name, arguments, row, _operands(arguments, row), name, row.nature, row.purpose)
    return Program(name, arguments, UNKNOWN, _operands(arguments, UNKNOWN), name)


def _match(name: str, arguments: list[str], key: str) -> Program | None:
    operands: dict[frozenset[str], list[str]] = {}
    for subcommands, row in spellings().get(key, ()):
        if subcommands and subcommands[-1] not in arguments:
            continue
        if row.when and not any(map(re.compile(row.when).fullmatch, arguments)):
            continue
        if row.valued not in operands:
            operands[row.valued] = _operands(arguments, row)
        given = operands[row.valued]
        leading = given[: len(subcommands)]
        if len(leading) == len(subcommands) and all(a in (b, ANY) for a, b in zip(subcommands, leading, strict=True)):
            action = " ".join([name, *leading]) if "tasks" in row.role else row.action or " ".join([name, *leading])
            return Program(name, arguments, row, given[len(leading) :], action, row.nature, row.purpose)
    return None


def _operands(arguments: list[str], row: Row) -> list[str]:
    """The arguments that are neither options nor their values."""
    if not row.valued.isdisjoint(arguments):
        arguments = [word for before, word in pairwise(["", *arguments]) if before not in row.valued]
    return [word for word in arguments if word and word[0] != "-"]


def _wrapped(program: Program) -> list[str]:
    """The command that it runs, if it is a wrapper, or an interpreter that is given a module or a script."""
    role, arguments, first = program.row.role, program.arguments, next(iter(program.operands), "")
    if not first:
        return []
    if role.startswith("wrapper"):
        if program.name == "mise" and "--" in arguments:
            return arguments[arguments.index("--") + 1 :]
        inner = [word for word in program.operands if not _ASSIGNMENT.match(word)][role != "wrapper" :]
        return arguments[arguments.index(inner[0]) :] if inner else []
    if role not in ("interpreter", "shell", "tasks or programs") or program.row.name == "database":
        return []
    at = arguments.index(first)
    if any(word.lower() in _CODE_OPTIONS or word.lower() in ("-lc", "-command") for word in arguments[:at]):
        return []
    if role == "tasks or programs":
        is_tool = any(spelling.row.purpose for spelling in spellings().get(first, ()))
        return arguments[at:] if is_tool or _SCRIPT.fullmatch(first) else []
    is_script = program.name in ("go", "php") or "-m" in arguments[:at] or _SCRIPT.fullmatch(first)
    return arguments[at:] if is_script and first not in (".", "/dev/stdin") else []


def _name_tasks(program: Program) -> None:
    row, given = program.row, program.operands
    if row.role == "many tasks":
        program.tasks = [word for word in given if "=" not in word and not word.isdigit()] or [row.action]
        program.operands = [word for word in given if "=" in word]
    else:
        given = [*given[2:], given[1]] if given[:1] == ["workspace"] and given[1:] else given
        program.tasks, program.operands = given[:1], given[1:]
    program.action = " ".join(program.tasks) or program.name
    meanings = [task_meaning(task) for task in program.tasks]
    if purpose := next((purpose for purpose in Purpose if purpose in meanings), None):
        program.nature, program.purpose = Nature.CHECKS, purpose
    elif "edits" in meanings:
        program.nature = Nature.EDITS


@lru_cache(maxsize=256)
def task_meaning(task: str) -> str:
    parts = {part.lower() for part in re.findall(r"e2e|[A-Z]?[a-z]+", task[:100])}
    return next((meaning for word, meaning in task_words().items() if word in parts), "runs")


def _only_lists(program: Program) -> bool:
    told = len(program.operands) > (program.action == "git config") or "--unset" in program.arguments
    return not told or any(map(_LISTING.fullmatch, program.arguments))


@lru_cache(maxsize=2048)
def join_path(folder: str, path: str) -> str:
    """With forward slashes. A path that starts with a variable is taken to be absolute."""
    path = path.replace("\\", "/")
    joined = path if not folder or re.match(r"[/~$]|[A-Za-z]:/", path) else f"{folder}/{path}".replace("\\", "/")
    if joined[1:3] == ":/":  # A drive's letter comes in either case.
        joined = joined[0].upper() + joined[1:]
    return posixpath.normpath(joined) if joined else ""
