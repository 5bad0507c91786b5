"""Which part of a call's one output each program can have printed, and what of its own may be missing there."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from hist_bridge.shell.facts import Nature
from hist_bridge.shell.flow import Invocation, Stream, printed_text
from hist_bridge.shell.programs import Program, join_path
from hist_bridge.shell.syntax import NOWHERE

_PASS_ALL = ("tee", "cat", "less", "more", "out-string", "out-host", "tee-object", "get-content")
_TRUNCATION = re.compile(r"truncated(?:\]|…|\.\.\.| output)")
_PREVIEW = ("<persisted-output>", "Output too large")


@dataclass(slots=True)
class Sight:
    """What is certain to be in the record, of one stream."""

    start: bool = True
    end: bool = True
    failures: bool = True  # No filter can have dropped a line that reports one.
    is_sifted: bool = False

    @property
    def shows_outcome(self) -> bool:
        return self.end and self.failures


@dataclass(slots=True)
class Portion:
    text: str  # Between line feeds.
    others: list[Invocation]  # Those that printed into the same text.
    stdout: Sight
    stderr: Sight
    errors: str  # Where its error stream is: some clients put all of them after the rest.


class Portions:
    def __init__(self, invocations: list[Invocation], output: str) -> None:
        self._invocations, self.output = invocations, output
        self.has_end = not any(mark in output[:200] for mark in _PREVIEW)
        self.is_whole = self.has_end and not _TRUNCATION.search(output)
        self.labels = {invocation: label for invocation in invocations if (label := _label(invocation))}
        self.label_counts = Counter(self.labels.values())

    @cached_property
    def line_counts(self) -> Counter[str]:
        return Counter(self.output.split("\n"))

    @cached_property
    def _stretches(self) -> dict[Invocation, tuple[str, list[Invocation]]]:
        """Agents `echo` a heading between commands. That tells which programs share which part of the output."""
        stretches: dict[Invocation, tuple[str, list[Invocation]]] = {}
        start = 0
        group: list[Invocation] = []
        for invocation in self._invocations:
            label = self.labels.get(invocation)
            is_heading = label and self.line_counts[label] == self.label_counts[label]
            if is_heading and (at := self.output.find(f"\n{label}\n", start)) >= 0:
                stretches |= dict.fromkeys(group, (self.output[start : at + 1], group))
                start, group = at + len(f"\n{label}"), []
            elif not label:
                group.append(invocation)
        return stretches | dict.fromkeys(group, (self.output[start:], group))

    def portion(self, invocation: Invocation) -> Portion:
        shower, stdout, stderr = invocation, invocation.setting.stdout, invocation.setting.stderr
        if reader := self._reader_of(invocation):
            shown = reader.setting.stdout
            shower, stdout = reader, Stream((*stdout.filters, reader.program, *shown.filters), shown.file)
            stderr = stdout if stderr == invocation.setting.stdout else stderr
        text, group = self._stretches.get(shower, (self.output, []))
        if stdout.file and stderr.file:
            text = "\n"
        others = [each for each in group if each not in (invocation, shower) and _prints(each)]
        errors = self.output if stderr == Stream() else text
        return Portion(text, others, self._sight(stdout, text), self._sight(stderr, text), errors)

    def _reader_of(self, invocation: Invocation) -> Invocation | None:
        """As in `make > log; tail log`."""
        file = invocation.setting.stdout.file
        for later in self._invocations if file not in ("", NOWHERE) else ():
            is_reader = later.index > invocation.index and later.program.nature is Nature.READS
            if is_reader and any(join_path(later.folder, word) == file for word in later.program.operands):
                return later
        return None

    def _sight(self, stream: Stream, text: str) -> Sight:
        if stream.file:
            return Sight(False, False, False)
        sight = Sight(self.is_whole, self.has_end)
        lines = len(text.strip().splitlines())
        for at, program in enumerate(stream.filters):
            side, count = _lines_kept(program)
            # Fewer lines than it lets through were all that there were. Blank ones at the ends may have been trimmed.
            cuts = lines + (2 if side == "tail" else 1) >= count or (lines > 0 and at + 1 < len(stream.filters))
            if side == "head":
                sight.end &= not cuts
            elif side == "tail":
                sight.start &= not cuts
            elif program.name not in _PASS_ALL:
                sight.failures &= _keeps_failures(program)
                sight.is_sifted = True
        return sight


def _label(invocation: Invocation) -> str:
    """The line that it prints, if it is an `echo` of fixed words."""
    if invocation.program.nature is not Nature.IDLE or invocation.setting.stdout != Stream():
        return ""
    text = printed_text(invocation).strip("\n")
    return "" if re.search(r"[$`\\%*\n]", text) or "-n" in invocation.program.arguments else text


def _prints(invocation: Invocation) -> bool:
    setting, program = invocation.setting, invocation.program
    is_quiet = program.nature is Nature.IDLE and not printed_text(invocation)
    is_quiet |= program.row.complains and program.nature in (Nature.CHORE, Nature.EDITS) and not program.tasks
    return not (is_quiet or invocation.is_filter or (setting.stdout.file and setting.stderr.file))


def _lines_kept(program: Program) -> tuple[str, int]:
    words = " ".join(program.arguments)
    side = program.name if program.name in ("head", "tail") else ""
    side = "head" if "-first=" in words else "tail" if "-last=" in words or "-tail=" in words else side
    count = re.search(r"(?:^|\s)(?:-n ?|-|-\w+=)(\d{1,9})\b", words)
    return side, int(count[1]) if count else 0 if "-c" in words or "+" in words else 10


def is_inverted(search: Program) -> bool:
    return any(re.fullmatch(r"-\w{0,2}v\w{0,2}|-notmatch", word) for word in search.arguments)


def _keeps_failures(program: Program) -> bool:
    """A search that asks for the word, or one that drops other lines."""
    if program.row.role != "search" or not {"-c", "-q", "-o", "-l", "-m"}.isdisjoint(program.arguments):
        return False
    patterns = "|".join(program.operands)
    if is_inverted(program):
        return not re.search(r"(?i)fail|error", patterns)
    ignores_case = program.name == "select-string" or any(re.fullmatch(r"-\w?i\w?", word) for word in program.arguments)
    return "FAIL" in re.split(r"[\\|()^]+", patterns.upper() if ignores_case else patterns)
