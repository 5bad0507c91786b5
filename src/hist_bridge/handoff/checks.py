"""A run of a test, build or lint tool: what it covers, and what its output shows."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from hist_bridge.handoff.programs import is_formatting, names, operands, program_name
from hist_bridge.handoff.tools import RUNNERS, TASK_WORDS, TOOLS, Purpose, Runner, Tool

_NOT_RUNS = names("--version --help -h --collect-only --co --list -list --listTests --init --showConfig --dry-run")
_VERBS = names("run run-script r discover")
_NOT_TASKS = names("install i add remove uninstall update view info why list ls init create use config tasks help")
_EVERYTHING = ("", ".", "...")
_TEST_FOLDERS = names("test tests spec __tests__")
_WHOLE_TASKS = names("test tests lint build check ci verify all")
_TEST_SCRIPT = re.compile(
    r"(?:run[_-])?tests?(?:[_-][\w-]+)?\.(?:py|sh|[cm]?[jt]s)|[\w-]+[_.-]test\.(?:py|sh|[cm]?[jt]s)"
)
_RERUNS = names("--lf --last-failed --onlyFailures --onlyChanged --changed --lib --doc -DskipTests")


class Check(NamedTuple):
    """Two commands that differ only in wrappers, pipes or harmless flags are the same check."""

    name: str  # The tool's, or the task's.
    purpose: Purpose
    targets: frozenset[str]  # None means everything.
    filters: frozenset[str]
    tool: Tool | None = None
    runner: Runner | None = None

    @property
    def is_general(self) -> bool:
        """A tool, or a task such as `test` rather than `test:e2e`."""
        return self.tool is not None or self.name in _WHOLE_TASKS

    @property
    def is_whole(self) -> bool:
        return not self.targets and not self.filters and self.is_general

    @property
    def keys(self) -> set[str]:
        """To file it under. If it spans another check, one of these is among that one's `wider_keys`."""
        if self.filters:
            return {min(self.filters)}
        return {""} if self.targets <= _TEST_FOLDERS else {target.rpartition("/")[2] for target in self.targets}

    @property
    def wider_keys(self) -> list[str]:
        parts = min(self.targets).split("/") if self.targets else []
        return list(dict.fromkeys(["", *sorted(self.filters), *parts]))

    def spans(self, other: Check) -> bool:
        """Whether its paths and filters leave out nothing that the other's take in."""
        if not self.filters <= other.filters:
            return False
        if not self.targets or (self.targets <= _TEST_FOLDERS and not other.targets):
            return True
        return bool(other.targets) and all(any(_holds(a, b) for a in self.targets) for b in other.targets)

    def includes(self, other: Check) -> bool:
        """Whether it runs all that the other does, by their command lines alone."""
        if self.name == other.name or (self.purpose is Purpose.LINT and other.name.startswith(f"{self.name}:")):
            return self.spans(other)
        return False

    @property
    def speakers(self) -> tuple[Tool, ...]:
        """The tools whose lines may be in its output."""
        if self.tool:
            return tuple(tool for tool in TOOLS if tool.name == self.name)
        if self.name in ("check", "ci", "verify", "all", "validate"):
            return TOOLS
        is_test = self.purpose is Purpose.TEST
        return tuple(tool for tool in TOOLS if (tool.purpose is Purpose.TEST) == is_test)


def _holds(outer: str, inner: str) -> bool:
    """Either may have been typed from another folder, so one can be the other's end."""
    return f"/{outer}/" in f"/{inner}/" or outer.endswith(f"/{inner}")


@cache
def _by_program() -> dict[str, list[tuple[list[str], Tool | Runner]]]:
    table: dict[str, list[tuple[list[str], Tool | Runner]]] = {}
    rows: tuple[Tool | Runner, ...] = (*TOOLS, *RUNNERS)
    for row in rows:
        for command in row.commands:
            program, *rest = command.split()
            table.setdefault(program, []).append((rest, row))
    for spellings in table.values():
        spellings.sort(key=lambda spelling: -len(spelling[0]))
    return table


def recognise(words: list[str]) -> list[Check]:
    """The checks that an unwrapped command runs."""
    if words[0] in ("python", "node", "bash", "sh", "tsx") and words[1:] and not words[1].startswith("-"):
        words = [program_name(words[1]), *words[2:]]
    for rest, row in _by_program().get(words[0], ()):
        if words[1 : 1 + len(rest)] == rest and _NOT_RUNS.isdisjoint(words):
            arguments = words[1 + len(rest) :]
            if isinstance(row, Runner):
                return _tasks(row, arguments)
            if (is_formatting(words) and "--fix" not in words) or (words[0] == "black" and "--check" not in words):
                return []
            return [Check(row.name, row.purpose, *_scope(_operands(row, arguments), row, arguments), tool=row)]
    if "test" in words[0] and len(words[0]) < 100 and _TEST_SCRIPT.fullmatch(words[0]) and _NOT_RUNS.isdisjoint(words):
        tool = TOOLS[0] if words[0].endswith(".py") and words[0].startswith("test_") else None
        targets = frozenset(map(_target, [words[0]] if tool else operands(words[1:])))
        return [Check(tool.name if tool else words[0], Purpose.TEST, targets, frozenset(), tool)]
    return []


@cache
def _options(*lists: str) -> frozenset[str]:
    return names(" ".join(lists))


def _operands(row: Tool | Runner, arguments: list[str]) -> list[str]:
    found = operands(arguments, _options(row.filters, row.valued))
    return [word for word in found if word not in _VERBS and not word.isdigit()]


def _tasks(runner: Runner, arguments: list[str]) -> list[Check]:
    given = _operands(runner, arguments)
    if given[:1] == ["ci"] and "npm" in runner.commands and "run" not in arguments:  # It installs.
        return []
    if given[:1] == ["workspace"]:
        given = [*given[2:], *given[1:2]]
    if given and given[0] in _by_program() and not runner.many:  # `pnpm vitest`
        return recognise(arguments[arguments.index(given[0]) :][:200]) if len(arguments) < 200 else []
    if runner.many:
        tasks, targets = [word for word in given if "=" not in word], [word for word in given if "=" in word]
    else:
        tasks, targets = given[:1], given[1:]
    if runner.default == "test":
        tasks, targets = [], given
    named = [(task, purpose) for task in tasks or [runner.default] if (purpose := _purpose(task, runner))]
    if not named:
        return []
    paths, filters = _scope(targets, runner, arguments)
    return [Check(task.lstrip(":"), purpose, paths, filters, None, runner) for task, purpose in named]


@lru_cache(maxsize=256)
def _purpose(task: str, runner: Runner) -> Purpose | None:
    if task in _NOT_TASKS:
        return Purpose.BUILD if task == "install" and "mvn" in runner.commands else None
    parts = {part.lower() for part in re.findall(r"e2e|[A-Z]?[a-z]+", task[:100])}
    if not parts.isdisjoint(("watch", "clean", "setup", "install", "serve", "dev")):
        return None
    return next((purpose for purpose, words in TASK_WORDS.items() if not parts.isdisjoint(words.split())), None)


def _scope(given: list[str], row: Tool | Runner, arguments: list[str]) -> tuple[frozenset[str], frozenset[str]]:
    narrowing = _options(row.filters)
    filters = []
    for at, word in enumerate(arguments):
        if word in narrowing:
            filters.append("=".join(arguments[at : at + 2]))
        elif word in _RERUNS or ("=" in word and word.partition("=")[0] in narrowing):
            filters.append(word)
    targets = frozenset(map(_target, given))
    return (targets if targets.isdisjoint(_EVERYTHING) else frozenset()), frozenset(filters)


def _target(word: str) -> str:
    """`./tests/test_a.py::Case`, `tests.test_a.Case` and `./tests/test_a/Case/...` come out alike."""
    path = word.replace("\\", "/").removesuffix("...").replace(".py::", "/").removesuffix(".py").replace("::", "/")
    return "/".join(filter(None, path.replace(".", "/").split("/")))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A line feed stands in for `^`, since a search can skip ahead to a character."""
    return re.compile(re.sub(r"(?<![\[\\])\^", r"\\n", pattern), re.MULTILINE)


@dataclass(slots=True)
class Signs:
    """What a check's output says of it."""

    failure: str = ""  # The last line that shows one.
    success: str = ""
    partial: bool = False  # Whether `success` may speak for only a part of the run.
    ends_failing: bool = False
    tools: frozenset[str] = frozenset()  # Those that were heard.


def read_signs(check: Check, output: str) -> Signs:
    signs, output = Signs(), f"\n{output}"
    last = {True: -1, False: -1}
    rows: list[Tool | Runner] = [*check.speakers, *filter(None, [check.runner])]
    for row in rows:
        for failing, pattern in ((True, row.failed), (False, row.passed)):
            at = max((found.end() for found in _compiled(pattern).finditer(output)), default=-1) if pattern else -1
            if at >= 0 and isinstance(row, Tool):
                signs.tools |= {row.name}
            # A runner's last word ("task failed") says less than the tool's before it.
            if at > last[failing] and (isinstance(row, Tool) or last[failing] < 0):
                last[failing] = at
                signs.partial = signs.partial if failing else isinstance(row, Tool) and row.partial
    signs.failure, signs.success = _line_at(output, last[True]), _line_at(output, last[False])
    signs.ends_failing = last[True] > last[False]
    return signs


def _line_at(text: str, end: int) -> str:
    if end < 0:
        return ""
    start = text.rfind("\n", 0, end) + 1
    return text[start : start + 300].partition("\n")[0].strip("= \t")
