"""Which part of a call's one output each program can have printed, and what of its own may be missing there."""

import re
from collections import Counter
from typing import NamedTuple

from hist_bridge.shell.flow import Invocation, Stream
from hist_bridge.shell.programs import Program, join_path
from hist_bridge.shell.table import Nature, wording

_PASS_ALL = ("tee", "cat", "less", "more", "out-string", "out-host", "tee-object", "get-content")


class Sight(NamedTuple):
    """What is certain to be in the record, of one stream."""

    start: bool
    end: bool
    failures: bool  # No filter can have dropped a line that reports one.
    is_sifted: bool = False


class Portion(NamedTuple):
    text: str  # Between line feeds.
    errors: str  # Where its error stream is: some clients put all of them after the rest.
    others: list[Invocation]  # Those that printed into the same text.
    stdout: Sight
    stderr: Sight


class Portions:
    """Agents `echo` a heading between commands. That tells which programs share which part of the output."""

    def __init__(self, invocations: list[Invocation], output: str, ended: bool) -> None:
        """`ended` if the line came to its end by itself, and so what is not in the output was not printed."""
        self._invocations, self.output = invocations, output
        self._has_end = ended and not wording("preview").search(output[:200])
        self.is_whole = self._has_end and not wording("truncation").search(output)
        self.labels = {invocation: label for invocation in invocations if (label := _label(invocation))}
        lines, labels = Counter(output.split("\n") if self.labels else ()), Counter(self.labels.values())
        self.surplus = {label: lines[label] - count for label, count in labels.items()}  # Negative if one is missing.
        self._stretches: dict[Invocation, tuple[str, list[Invocation]]] = {}
        start, group = 0, list[Invocation]()
        for invocation in invocations:
            if invocation not in self.labels:
                group.append(invocation)
            elif not self.surplus[label := self.labels[invocation]] and (at := output.find(f"\n{label}\n", start)) >= 0:
                self._stretches |= dict.fromkeys(group, (output[start : at + 1], group))
                start, group = at + len(f"\n{label}"), []
        self._stretches |= dict.fromkeys(group, (output[start:], group))

    def of(self, invocation: Invocation) -> Portion:
        shower, stdout, stderr = invocation, invocation.setting.stdout, invocation.setting.stderr
        for later in self._invocations[self._invocations.index(invocation) + 1 :] if invocation.writes else ():
            named = (join_path(later.folder, word) for word in later.program.operands)
            if later.program.nature is Nature.READS and stdout.file in named:  # As in `make > log; tail log`.
                shown = Stream((later.program, *later.setting.stdout.filters), later.setting.stdout.file)
                shower, stdout, stderr = later, shown, shown if stderr == stdout else stderr
        text, group = self._stretches.get(shower, (self.output, []))
        text = "\n" if stdout.file and stderr.file else text
        others = [each for each in group if each not in (invocation, shower) and _prints(each)]
        errors = self.output if stderr == Stream() else text
        return Portion(text, errors, others, self._sight(stdout, text), self._sight(stderr, text))

    def _sight(self, stream: Stream, text: str) -> Sight:
        start, end, lines = self.is_whole, self._has_end, len(text.strip().splitlines())
        sieves = []
        for at, program in enumerate(stream.filters):
            words = " ".join([program.name, *program.arguments])
            is_head, is_tail = re.match(r"head|.* -first=", words), re.match(r"tail|.* -(?:last|tail)=", words)
            given = re.search(r" (?:-n ?|-|-\w+=)(\d{1,9})\b", words)
            count = int(given[1]) if given else 0 if "-c" in words or "+" in words else 10
            # Fewer lines than it lets through were all that there were. Blank ones at the ends may have been trimmed.
            cuts = lines + (2 if is_tail else 1) >= count or (lines > 0 and at + 1 < len(stream.filters))
            start, end = start and not (is_tail and cuts), end and not (is_head and cuts)
            sieves += [] if is_head or is_tail or program.name in _PASS_ALL else [program]
        sight = Sight(start, end, all(map(_keeps_failures, sieves)), bool(sieves))
        return Sight(False, False, False) if stream.file else sight


def _label(invocation: Invocation) -> str:
    """The line that it prints, if it is an `echo` of fixed words."""
    is_echo = invocation.program.nature is Nature.IDLE and invocation.setting.stdout == Stream()
    text = invocation.printed.strip("\n") if is_echo and "-n" not in invocation.program.arguments else ""
    return "" if re.search(r"[$`\\%*\n]", text) else text


def _prints(invocation: Invocation) -> bool:
    setting, program = invocation.setting, invocation.program
    is_quiet = program.nature is Nature.IDLE and not invocation.printed
    is_quiet |= program.row.complains and program.nature in (Nature.CHORE, Nature.EDITS) and not program.tasks
    return not (is_quiet or invocation.is_filter or (setting.stdout.file and setting.stderr.file))


def _keeps_failures(program: Program) -> bool:
    """A search that asks for the word, or one that drops other lines."""
    if program.row.role != "search" or not {"-c", "-q", "-o", "-l", "-m"}.isdisjoint(program.arguments):
        return False
    patterns = "|".join(program.operands)
    if program.has("inverts"):
        return not re.search(r"(?i)fail|error", patterns)
    ignores_case = program.name == "select-string" or program.has("ignores-case")
    return "FAIL" in re.split(r"[\\|()^]+", patterns.upper() if ignores_case else patterns)
