"""A command line as the steps that matter to a card. It depends on the line alone, so it can be cached."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from hist_bridge.handoff import programs, shell
from hist_bridge.handoff.checks import Check, recognise
from hist_bridge.handoff.programs import Effect

_MAX_NESTING = 2
_MAX_STEPS = 100
_PASS_THROUGH = programs.names("tail head tee cat less more out-string select-object")
_TRIMMING = re.compile(r" 2>&1| ?\| ?(?:tail|head)(?: -n)?(?: -?\d+)?$")
_ARGUMENTS = r"""(?: (?:[^;&|<>'"`$\n]++|'[^']*+'|"[^"`$\\]*+")*+)?"""
_READ = rf"(?:ls|cat|rg|grep|head|tail|wc|nl|sed -n|git (?:status|diff|log|show)){_ARGUMENTS}"
_PLAIN_READ = re.compile(rf"{_READ}(?:\| {_READ})*+")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_ABSOLUTE = re.compile(r"[/~$]|[A-Za-z]:/")


@dataclass(slots=True, eq=False)
class Step:
    """One pipeline, known by its most telling command."""

    text: str
    words: list[str]  # Unwrapped.
    effect: Effect
    folder: str  # Where `cd` had led, from the call's own folder.
    then: str
    check: Check | None = None
    code: str = ""  # Given inline to an interpreter.
    heredoc: str = ""
    writes: tuple[str, ...] = ()  # Through `>` or `tee`.
    fed: bool = False  # Its operands come from `xargs`.
    piped: bool = False  # A later command of the pipeline gives the exit code.
    filter: str = ""  # A command that lets only some lines of its output through.
    head: int = 0  # How many lines `| head` lets through.
    conditional: bool = False
    program: str = ""
    order: int = 0  # Its place in the line.
    stashed: bool = False  # It ran with the changes put aside, so it says nothing of them.

    def __post_init__(self) -> None:
        self.program = self.words[0] if self.words else ""

    @property
    def bare(self) -> str:
        """Its text, without what only trims the output."""
        return _TRIMMING.sub("", self.text[:2000]) if self.piped or "2>" in self.text else self.text

    @property
    def label(self) -> str:
        """The line that it prints, if it is an `echo` of fixed words."""
        said = " ".join(self.words[1:]) if self.program == "echo" and not self.writes and not self.piped else ""
        return "" if "$" in said else said

    @property
    def shows_failures(self) -> bool:
        """Whether its filter is a `grep` that lets a failure through: one that asks for it, or drops other lines."""
        names_failure = bool(re.search(r"(?i)fail", self.filter))
        is_one_grep = self.filter.startswith(("grep ", "egrep ", "rg ")) and " | " not in self.filter
        return is_one_grep and (
            not names_failure and "rror" not in self.filter if " -v" in self.filter else names_failure
        )

    @property
    def is_muted(self) -> bool:
        return self.writes == ("/dev/null",) and ("2>&1" in self.text or "&>" in self.text)

    @property
    def verb(self) -> str:
        """Such as `git commit` or `gh pr create`; else the program."""
        if self.program == "git":
            return f"git {programs.git_words(self.words)[0]}"
        return " ".join(self.words[:3]) if self.program in ("gh", "glab") else self.program


@lru_cache(maxsize=1024)
def join(folder: str, path: str) -> str:
    path = path.replace("\\", "/")
    joined = path if _ABSOLUTE.match(path) or not folder else f"{folder}/{path}"
    if joined[1:3] == ":/":  # A drive's letter comes in either case.
        joined = joined[0].upper() + joined[1:]
    return posixpath.normpath(joined) if joined else ""


def is_plain_read(line: str) -> bool:
    """A quick test for the commonest commands, which need not be taken apart."""
    return bool(_PLAIN_READ.fullmatch(line))


def steps_of(line: str, folder: str = "", nesting: int = 0) -> list[Step]:
    steps: list[Step] = []
    folders = [(0, folder)]
    variables: dict[str, str] = {}
    pipefail, has_variables = "pipefail" in line, "$" in line and "=" in line
    for pipeline in shell.parse(line)[:_MAX_STEPS]:
        while folders[-1][0] > pipeline.depth:  # A subshell's `cd` ends with it.
            folders.pop()
        here = folders[-1][1]
        if has_variables:
            _substitute(pipeline, variables)
        found = _steps(pipeline, here, pipefail)
        first = found[0]
        if first.program in ("cd", "pushd", "set-location"):
            folders.append((pipeline.depth, join(here, first.words[-1] if first.words[1:] else "~")))
        elif nesting < _MAX_NESTING and (script := programs.inner_script(first.words)):
            found = steps_of(script, here, nesting + 1) or found
            found[-1].then = pipeline.then
            for step in found:
                step.piped, step.filter = step.piped or first.piped, step.filter or first.filter
        steps += found
    if "stash" in line:
        _mark_stashed(steps)
    del steps[_MAX_STEPS:]
    for order, step in enumerate(steps):
        step.order = order
    return steps


def _substitute(pipeline: shell.Pipeline, variables: dict[str, str]) -> None:
    """Follow `F=src/a.py; sed -i ... $F`."""

    def expanded(word: str) -> str:
        known = "$" in word and len(word) < 300
        return _VARIABLE.sub(lambda name: variables.get(name[1], name[0]), word) if known else word

    for command in pipeline.commands if variables and "$" in pipeline.text else ():
        command.words, command.writes = list(map(expanded, command.words)), list(map(expanded, command.writes))
    words = [word for word in pipeline.commands[0].words[:3] if word != "export"]
    if len(words) == 1 and (found := re.fullmatch(r"(\w{1,40})=([^`\n]{1,300})", words[0])):
        variables[found[1]] = "/tmp/scratch" if "mktemp" in found[2] else found[2]


def _steps(pipeline: shell.Pipeline, folder: str, pipefail: bool) -> list[Step]:
    """One for each check that it runs, else one."""
    stages = [_stage(command, first=not at) for at, command in enumerate(pipeline.commands)]
    main = max(stages, key=attrgetter("effect"))
    step = Step(pipeline.text, main.words, main.effect, folder, pipeline.then, conditional=pipeline.conditional)
    if main.words and main.words[0] not in programs.PLAIN:
        step.heredoc, step.fed = main.command.heredoc, "xargs" in main.command.words[:2]
        step.code = programs.inline_code(main.words, main.command)
    for stage in stages:
        step.writes += tuple(stage.command.writes)
        if stage.words[:1] == ["tee"]:
            step.writes += tuple(programs.operands(stage.words[1:]))
    if main is not stages[-1]:
        after = [stage.words for stage in stages[stages.index(main) + 1 :] if stage.words]
        step.piped = not pipefail
        step.filter = " | ".join(" ".join(words) for words in after if words[0] not in _PASS_THROUGH)
        step.head = next((_lines_kept(words) for words in after if words[0] == "head"), 0)
    if step.program == "git" and step.words[1:2] == ["-C"] and step.words[2:]:
        step.folder = join(folder, step.words[2])
    steps = [step]
    if main.checks:
        *earlier, step.check = main.checks[-_MAX_STEPS:]
        # `make lint test` stops at the first failure.
        steps[:0] = [replace(step, check=check, then="&&") for check in earlier]
    return steps


class _Stage(NamedTuple):
    command: shell.Command
    words: list[str]
    checks: list[Check]
    effect: Effect


def _stage(command: shell.Command, first: bool) -> _Stage:
    if command.words and (plain := programs.PLAIN.get(command.words[0])) is not None:
        return _Stage(command, command.words, [], plain)
    words = programs.unwrap(command.words)
    checks = recognise(words) if words else []
    effect = Effect.CHECKS if checks else programs.effect_of(words, command)
    # Inline code after a pipe only reshapes what a read produced.
    return _Stage(command, words, checks, Effect.READS if effect is Effect.TRIES and not first else effect)


def _lines_kept(words: list[str]) -> int:
    found = re.search(r"\d{1,9}", " ".join(words))
    return 1 if "-c" in words else int(found[0]) if found else 10


def _mark_stashed(steps: list[Step]) -> None:
    stashes = [at for at, step in enumerate(steps) if step.verb == "git stash"]
    if len(stashes) > 1 and {"pop", "apply"} & set(steps[stashes[-1]].words):
        between = steps[stashes[0] : stashes[-1] + 1]
        if all(step.effect is not Effect.CHANGES or step.verb == "git stash" for step in between):
            for step in between:
                step.stashed = True
