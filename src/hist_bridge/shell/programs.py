"""Which program a command runs, and what for, as far as its words say."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from hist_bridge.shell.table import ANY, WORDS, Nature, Purpose, Row, row_named, spellings, table, wording

_UNKNOWN, _MAX_WRAPPERS, _MAX_WRAPPER_WORDS, MAX_CODE_CHARS = Row("unknown"), 8, 16, 50_000


@dataclass(slots=True, eq=False)
class Program:
    """A command without its wrappers: `CI=1 uv run python3 -m pytest -q` is `pytest -q`."""

    name: str
    arguments: list[str]
    row: Row
    operands: list[str]  # After its subcommands or its task.
    action: str  # `git push`, `test`, `migrate.py`: what it does, however it is spelt.
    nature: Nature
    purpose: Purpose | None
    tasks: tuple[str, ...] = ()
    code: str = ""  # Given to an interpreter inline.
    wrappers: tuple[str, ...] = ()
    package: str = ""  # The part of the project that a wrapper runs it in.

    def option(self, *names: str) -> str | None:
        """The value of the first of these options that was given."""
        given = ((*word.partition("="), following) for word, following in pairwise([*self.arguments, ""]))
        return next((value if equals else after for name, equals, value, after in given if name in names), None)

    def has(self, kind: str) -> bool:
        """Whether it was given an argument of a kind that the table words."""
        return any(map(wording(kind).fullmatch, self.arguments))


def program_name(word: str) -> str:
    name = re.sub(r"\.(?:exe|cmd|bat)$", "", word[-300:].replace("\\", "/").rpartition("/")[2].lower())
    found = wording("versioned").fullmatch(name)
    return (found[1] or found[2] or "python") if found else name.partition("@")[0] or name


@lru_cache(maxsize=256)
def identify(*words: str, stdin: str = "") -> Program:
    program = _look_up([*words] or [""])
    while len(program.wrappers) < _MAX_WRAPPERS and (inner := _wrapped(program)):
        wrapper, program = program, _look_up([*inner, "{}"] if program.name == "xargs" else inner)
        program.wrappers = (*wrapper.wrappers, wrapper.name)
        program.package = wrapper.option(*wrapper.row.valued & WORDS["package-options"]) or wrapper.package
    role, operands = program.row.role, program.operands
    if role in ("interpreter", "shell") or program.name == "bun":
        program.code = program.option(*WORDS["code"]) or (stdin if operands in ([], ["-"], ["/dev/stdin"]) else "")
    if role == "database":
        is_writing = wording("writing-sql").search(" ".join([stdin, *program.arguments])[:MAX_CODE_CHARS])
        program.nature = Nature.CHANGES if is_writing else Nature.READS
    elif program.code:
        writes = wording("writing-code").search(program.code[:MAX_CODE_CHARS])
        program.operands, program.nature = [], Nature.EDITS if writes else Nature.RUNS
    elif "tasks" in role:
        _name_tasks(program)
    is_told = len(operands) > (program.action == "git config") or "--unset" in program.arguments
    only_lists = program.action == "git" or (role == "lists unless told" and (not is_told or program.has("listing")))
    asks_for_help = program.has("help") or wording("asks-last").search(" ".join(program.arguments[-2:])[-80:])
    if program.nature > Nature.READS and (only_lists or asks_for_help or program.has("dry-run")):
        program.nature, program.purpose = Nature.READS if only_lists or asks_for_help else Nature.CHORE, None
    return program


def _look_up(words: list[str]) -> Program:
    name, arguments = program_name(words[0]), words[1:]
    program = _match(name, arguments, "get-*" if name.startswith("get-") and name not in spellings() else name)
    role = program.row.role if program else ""
    takes_verbs = program is None or (program.action == name and role in ("manager", "tasks", "tasks or programs"))
    # A task named `test` is the runner's own, but `list` is no task.
    if takes_verbs and (verb := _match(name, arguments, ANY)) and ("tasks" not in role or verb.nature is Nature.READS):
        return verb
    if program and (program.row.name == "git" or role == "manager") and program.action == name and program.operands:
        program.action = f"{name} {program.operands.pop(0)}"
    row = row_named("any-test") if wording("test-script").fullmatch(name) and "/tmp/" not in words[0] else _UNKNOWN
    return program or Program(name, arguments, row, _operands(arguments, row), name, row.nature, row.purpose)


def _match(name: str, arguments: list[str], key: str) -> Program | None:
    for subcommands, row in spellings().get(key, ()):
        if subcommands and subcommands[-1] not in arguments:
            continue
        operands, count = _operands(arguments, row), len(subcommands)
        is_called = len(operands) >= count and all(a in (b, ANY) for a, b in zip(subcommands, operands, strict=False))
        if is_called and (not row.when or any(map(re.compile(row.when).fullmatch, arguments))):
            action = ("tasks" not in row.role and row.action) or " ".join([name, *operands[:count]])
            return Program(name, arguments, row, operands[count:], action, row.nature, row.purpose)
    return None


def _operands(arguments: list[str], row: Row) -> list[str]:
    """The arguments that are neither options, such as `-q` or `+nightly`, nor their values."""
    return [word for before, word in pairwise(["", *arguments]) if word[:1] not in "-+" and before not in row.valued]


def _wrapped(program: Program) -> list[str]:
    """The command that it runs, if it is a wrapper, or an interpreter that is given a module or a script."""
    role, arguments, operands = program.row.role, program.arguments, program.operands
    if "--" in arguments and role == "wrapper" and program.name in ("mise", "devenv"):
        return arguments[arguments.index("--") + 1 :]
    if program.row is _UNKNOWN and operands and wording("wraps").fullmatch(operands[0]):  # `doppler run -- make test`
        tails = (arguments[at:] for at in range(1, min(len(arguments), _MAX_WRAPPER_WORDS)))
        return next((e for e in tails if any(r.purpose or "tasks" in r.role for _, r in spellings().get(e[0], ()))), [])
    if role.startswith("wrapper"):
        given = [word for word in operands if not re.match(r"[A-Za-z_]\w*=", word)][role != "wrapper" :]
        inner = arguments[arguments.index(given[0]) :] if given else []
        return inner[0].split() if len(inner) == 1 else inner  # The whole command may be one quoted word.
    if role not in ("interpreter", "shell", "tasks or programs") or not operands or operands[0] in (".", "/dev/stdin"):
        return []
    at = arguments.index(operands[0])
    options = {word.lower() for word in arguments[:at]}
    is_tool = role == "tasks or programs" and any(row.purpose for _, row in spellings().get(operands[0], ()))
    is_script = is_tool or program.name in ("go", "php") or "-m" in options or wording("script").fullmatch(operands[0])
    return arguments[at:] if is_script and options.isdisjoint((*WORDS["code"], "-lc", "-command")) else []


def _name_tasks(program: Program) -> None:
    given = program.operands
    if program.row.role == "many tasks":
        program.tasks = tuple(word for word in given if "=" not in word and not word.isdigit()) or (program.row.action,)
        program.operands = [word for word in given if "=" in word]
    else:
        given = [*given[2:], given[1]] if given[:1] == ["workspace"] and given[1:] else given
        program.tasks, program.operands = tuple(given[:1]), given[1:]
    program.action = " ".join(program.tasks) or program.name
    meanings = list(map(_task_meaning, program.tasks))
    program.purpose = next((purpose for purpose in Purpose if purpose in meanings), None)
    otherwise = Nature.CHANGES if wording("ships").fullmatch(program.action) else program.nature
    program.nature = Nature.CHECKS if program.purpose else Nature.EDITS if "edits" in meanings else otherwise


def _task_meaning(task: str) -> str:
    parts = {part.lower() for part in re.findall(r"e2e|[A-Z]?[a-z]+", wording("variant").sub(r"\1", task[:100]))}
    return next((meaning for meaning, words in table()["tasks"].items() if parts.intersection(words.split())), "runs")
