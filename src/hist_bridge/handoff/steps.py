"""A command line as the steps that matter to a card. It depends on the line alone, so it can be cached."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from hist_bridge.handoff import programs, shell
from hist_bridge.handoff.checks import Check, recognise
from hist_bridge.handoff.programs import Effect

_MAX_NESTING = 2
_MAX_STEPS = 100
_PASS_THROUGH = programs.names("tail head tee cat less more out-string select-object")
_TRIMMING = re.compile(r" 2>&1| ?\| ?(?:tail|head)(?: -n)?(?: -?\d+)?$")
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
    order: int = 0  # Its place in the line.
    stashed: bool = False  # It ran with the changes put aside, so it says nothing of them.

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def bare(self) -> str:
        """Its text, without what only trims the output."""
        return _TRIMMING.sub("", self.text[:2000])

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


def join(folder: str, path: str) -> str:
    path = path.replace("\\", "/")
    joined = path if _ABSOLUTE.match(path) or not folder else f"{folder}/{path}"
    return posixpath.normpath(joined) if joined else ""


def steps_of(line: str, folder: str = "", nesting: int = 0) -> list[Step]:
    steps: list[Step] = []
    folders = {0: folder}
    variables: dict[str, str] = {}
    pipefail = "pipefail" in line
    for pipeline in shell.parse(line)[:_MAX_STEPS]:
        folders = {depth: path for depth, path in folders.items() if depth <= pipeline.depth}
        here = folders[max(folders)]
        if "=" in line:
            _substitute(pipeline, variables)
        found = _steps(pipeline, here, pipefail)
        first = found[0]
        if first.program in ("cd", "pushd", "set-location"):
            folders[pipeline.depth] = join(here, first.words[-1] if first.words[1:] else "~")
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
    for command in pipeline.commands if variables else ():
        for words in (command.words, command.writes):
            words[:] = [
                re.sub(r"\$\{?(\w+)\}?", lambda name: variables.get(name[1], name[0]), word)
                if len(word) < 300
                else word
                for word in words
            ]
    words = [word for word in pipeline.commands[0].words[:3] if word != "export"]
    if len(words) == 1 and (found := re.fullmatch(r"(\w{1,40})=([^`\n]{1,300})", words[0])):
        variables[found[1]] = "/tmp/scratch" if "mktemp" in found[2] else found[2]


def _steps(pipeline: shell.Pipeline, folder: str, pipefail: bool) -> list[Step]:
    commands = pipeline.commands
    lines = [programs.unwrap(command.words) for command in commands]
    checks = [recognise(words) if words else [] for words in lines]
    effects = [
        Effect.CHECKS if check else programs.effect_of(words, command)
        for check, words, command in zip(checks, lines, commands, strict=True)
    ]
    # Inline code after a pipe only reshapes what a read produced.
    ranks = [Effect.READS if at and effect is Effect.TRIES else effect for at, effect in enumerate(effects)]
    main = ranks.index(max(ranks))
    found: list[Check | None] = [*checks[main]] or [None]
    words, after = lines[main], [later for later in lines[main + 1 :] if later]
    writes = [path for command in commands for path in command.writes]
    writes += [path for later in lines if later[:1] == ["tee"] for path in programs.operands(later[1:])]
    return [
        Step(
            pipeline.text,
            words,
            ranks[main],
            folder,
            pipeline.then if check is found[-1] else "&&",  # `make lint test` stops at the first failure.
            check,
            code=programs.inline_code(words, commands[main]) if words else "",
            heredoc=commands[main].heredoc,
            writes=tuple(writes),
            fed="xargs" in commands[main].words[:2],
            piped=bool(after) and not pipefail,
            filter=" | ".join(" ".join(later) for later in after if later[0] not in _PASS_THROUGH),
            head=next((_lines_kept(later) for later in after if later[0] == "head"), 0),
            conditional=pipeline.conditional,
        )
        for check in found
    ]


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
