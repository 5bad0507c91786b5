"""Which part of a call's one output each program can have printed, and what that says of it, by a named rule."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import NamedTuple

from hist_bridge.projects import join_path
from hist_bridge.shell.flow import Invocation, Stream
from hist_bridge.shell.programs import Program, program_name
from hist_bridge.shell.table import WORDS, Nature, Purpose, Row, line_pattern, row_named, table, wording

SHELL_COMPLAINS, _MAX_LINES, _END_CHARS = "the shell's complaint", 400, 1500


class Sight(NamedTuple):  # What is certain to be in the record, of one stream.
    start: bool
    end: bool
    failures: bool  # No filter can have dropped a line that reports one, nor was the program cut short before it.
    is_sifted: bool = False


class Portion(NamedTuple):
    text: str  # Between line feeds.
    errors: str  # Where its error stream is: some clients put all of them after the rest.
    others: list[Invocation]  # Those that printed into the same text.
    stdout: Sight
    stderr: Sight


def _label(invocation: Invocation, invocations: list[Invocation], output: str) -> str:
    """The line that it prints, if it is an `echo` of fixed words, or of those and an exit code."""
    is_echo = invocation.program.nature is Nature.IDLE and invocation.setting.stdout == Stream()
    text = invocation.printed.strip("\n") if is_echo and "-n" not in invocation.program.arguments else ""
    if len(words := wording("exit-code").split(text)) == 2:  # Higher codes are those of a program that was stopped.
        twins = [each for each in invocations if each.printed == invocation.printed]
        lines = re.findall(rf"(?m)^{re.escape(words[0])}(?:1[01]\d|\d\d?){re.escape(words[1])}$", output)
        text = lines[twins.index(invocation)] if len(lines) == len(twins) else ""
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


class Finding(NamedTuple):
    rule: str
    ran: bool | None  # None if it does not say.
    passed: bool | None = None  # If it ran.
    rules_out: tuple[int, ...] = ()  # Ways before it.


@dataclass(slots=True)
class Signs:
    """The lines that a program's row, and the rows of the tools that it may run, know in its part of the output."""

    failures: list[str] = field(default_factory=list)
    successes: list[str] = field(default_factory=list)  # Of the tool that spoke last.
    failing_tools: list[Row] = field(default_factory=list)
    passing_tools: list[Row] = field(default_factory=list)
    is_final: bool = False  # The last success speaks for the whole run.
    last_success: int = -1  # Where it ends in the text.
    ends_failing: bool = False


class Evidence:
    """Agents `echo` a heading between commands. That tells which programs share which part of the output."""

    def __init__(self, invocations: list[Invocation], output: str, ended: bool) -> None:
        """`ended` if the line came to its end by itself, and so what is not in the output was not printed."""
        self._invocations, self.output = invocations, output
        self._has_end = ended and not wording("preview").search(output[:200])
        self.is_whole = self._has_end and not wording("truncation").search(output)
        self.labels = {each: label for each in invocations if (label := _label(each, invocations, output))}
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
        self.portion, self.signs = cache(self._portion), cache(self._signs)
        self._shell_says: list[str] = wording("shell-says").findall(output)[:_MAX_LINES]
        self._unknown_names = wording("unknown-name").findall(f"{output[:_END_CHARS]}\n{output[-_END_CHARS:]}")
        self.shell_gave_up = any(map(wording("shell-gives-up").search, self._shell_says))

    def _portion(self, invocation: Invocation) -> Portion:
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
        runs_out = not invocation.setting.in_background and WORDS["shortening"].isdisjoint(invocation.program.wrappers)
        return Portion(text, errors, others, *(self._sight(stream, text, runs_out) for stream in (stdout, stderr)))

    def _sight(self, stream: Stream, text: str, runs_out: bool) -> Sight:
        start, end, lines, sieves = self.is_whole, self._has_end, len(text.strip().splitlines()), list[Program]()
        for at, program in enumerate(stream.filters):
            words = " ".join([program.name, *program.arguments])
            is_head, is_tail = re.match(r"head|.* -first=", words), re.match(r"tail|.* -(?:last|tail)=", words)
            given = re.search(r" (?:-n ?|-|-\w+=)(\d{1,9})\b", words)
            count = int(given[1]) if given else 0 if "-c" in words or "+" in words else 10
            # Fewer lines than it lets through were all that there were. Blank ones at the ends may have been trimmed.
            cuts = lines + (2 if is_tail else 1) >= count or (lines > 0 and at + 1 < len(stream.filters))
            start, end = start and not (is_tail and cuts), end and not (is_head and cuts)
            sieves += [] if is_head or is_tail or wording("passes-all").fullmatch(program.name) else [program]
        sight = Sight(start, end, runs_out and all(map(_keeps_failures, sieves)), bool(sieves))
        return Sight(False, False, False) if stream.file else sight

    def finding(self, invocation: Invocation) -> Finding | None:
        program = invocation.program
        if self._is_named_by_shell(invocation):
            first = next(e for e in self._invocations if e.folder == invocation.folder and self._is_named_by_shell(e))
            return Finding(SHELL_COMPLAINS, first is invocation or None, False)  # A later one may not have run.
        if label := self.labels.get(invocation):
            is_missing = self.is_whole and label.strip() not in self.output
            is_zero = label == wording("exit-code").sub("0", invocation.printed.strip("\n"))
            finding = Finding("its echo", not is_missing, rules_out=tuple(invocation.reports[is_zero]))
            return finding if is_missing or self.surplus[label] >= 0 else None
        if (program.nature is Nature.IDLE and not program.row.complains) or invocation.is_filter:
            return None
        signs, portion = self.signs(invocation), self.portion(invocation)
        # What `cat old.log` or a commit's hook printed before its own last word is not its own.
        quotes = program.row.role == "commit" or any(each.program.row.files for each in portion.others)
        if self.own_failures(invocation) and not (quotes and signs.is_final and not signs.ends_failing):
            return Finding("its words of failure", True, False)
        if signs.successes and _is_proof(program, portion, signs):
            twins = sum(self.signs(other).successes == signs.successes for other in portion.others)
            if len(signs.successes) > twins and (not signs.failures or (signs.is_final and not twins)):
                return Finding("its words of success", None if twins else True, True)
        return Finding("its silence", None, True) if _is_silent(invocation, portion, signs) else None

    def did_nothing(self, invocation: Invocation) -> bool:
        portion, rows = self.portion(invocation), _speakers(invocation.program)
        is_empty = any(line_pattern(row.empty).search(portion.text) for row in rows)
        return is_empty and not self.signs(invocation).successes and not portion.stdout.is_sifted

    def _is_named_by_shell(self, invocation: Invocation) -> bool:
        program, names = invocation.program, (invocation.program.name, *invocation.program.wrappers)
        for said in self._shell_says:
            parts = re.split(r":(?:\d+:)? ", said)
            if any(program_name(part) in names for part in parts) and program.row.name != "idle":
                return program.row.role != "cd" or any(word in said for word in program.operands)
            if parts[-1] in program.arguments or (invocation.writes and invocation.writes in parts):
                return True
        return any(program_name("".join(name)) in names for name in self._unknown_names)

    def _signs(self, invocation: Invocation) -> Signs:
        program, portion, signs, last_failure = invocation.program, self.portion(invocation), Signs(), -1
        for row in _speakers(program):
            if failures := _lines(line_pattern(row.failed), portion.text) or _complaints(program, row, portion):
                signs.failing_tools.append(row)
                signs.failures += failures.values()
                last_failure = max(last_failure, *failures)
            if successes := _lines(line_pattern(row.passed), portion.text):
                signs.passing_tools.append(row)
                if max(successes) > signs.last_success:
                    signs.last_success, signs.successes = max(successes), list(successes.values())
                    signs.is_final = row is program.row and not row.partial
        signs.ends_failing = last_failure > signs.last_success
        if program.row.role == "commit":  # `git status` also says that there is nothing to commit.
            statuses = sum(each.program.arguments[-1:] == ["status"] for each in portion.others)
            idle = [line for line in signs.failures if re.match(program.row.harmless, line)]
            signs.failures = [line for line in signs.failures if line not in idle] + idle[statuses:]
        return signs

    def own_failures(self, invocation: Invocation) -> list[str]:
        """Its lines of failure that no other program can have printed instead."""
        failures, program, text = self.signs(invocation).failures, invocation.program, self.portion(invocation).text
        rivals = (each for each in self._invocations if not program.row.failed or self.portion(each).text is text)
        for rival in rivals if failures else ():  # Those that succeed in silence too: they do not fail in silence.
            if rival is not invocation and (theirs := self.signs(rival).failures):
                if _succeeds_in_silence(program) and not _succeeds_in_silence(rival.program):
                    return []  # A compiler's errors are also printed by the tests and the linter that run it.
                errs_alike = program.row.complains and (program.name == rival.program.name or rival.program.purpose)
                theirs = [*theirs, *(line for line in failures if errs_alike and _reports_error(f"\n{line}"))]
                failures = [line for line in failures if line not in theirs or _is_about(line, program, rival.program)]
        return failures


def _complaints(program: Program, row: Row, portion: Portion) -> dict[int, str]:
    """Unix tools and cmdlets complain under their name. Of a program without a row, only a crash is known."""
    if row.complains and not row.failed:
        names = "|".join(map(re.escape, (program.name, *program.wrappers)))
        return _lines(line_pattern(rf"(?i)^(?:{names}) ?[:：](?! warning| unable to resolve host)"), portion.errors)
    if program.nature < Nature.RUNS or program.purpose or row.failed or portion.others:
        return {}
    end = portion.text[-_END_CHARS:].rstrip()
    last_line = end[end.rfind("\n") :] if program.nature > Nature.RUNS else ""
    return _lines(wording("script-crash" if program.code else "crash"), end) or _lines(wording("error"), last_line)


def _is_proof(program: Program, portion: Portion, signs: Signs) -> bool:
    if not (stdout := portion.stdout).start and not program.row.fails_early.isdisjoint(program.arguments):
        return False
    ends_well = bool(portion.others) or not _reports_error(portion.text[signs.last_success :])
    return signs.is_final or (stdout.end and stdout.failures and ends_well)


def _is_silent(invocation: Invocation, portion: Portion, signs: Signs) -> bool:
    """Whether it would have said so, had it failed."""
    program, row, stdout, stderr = invocation.program, invocation.program.row, portion.stdout, portion.stderr
    # A runner's complaint is its last line. Any other may be followed by hints, or by more of the same.
    is_heard = (stderr.end or _succeeds_in_silence(program)) and (stderr.start or (program.tasks and stderr.end))
    if not (is_heard and stderr.failures):
        return False
    if row.role == "commit" or (program.code and "exit" not in program.code.lower()):
        is_troubled = row.role == "commit" and (stderr.is_sifted or wording("trouble").search(portion.text))
        return not (is_troubled or signs.failures or _reports_error(portion.errors))
    if line_pattern(row.failed).search(portion.errors):
        return False
    if row.complains:
        is_muted = stderr.is_sifted or "CategoryInfo" in portion.errors or "-erroraction" in "".join(program.arguments)
        return not is_muted and not (row in signs.failing_tools and signs.failures)
    if not (program.purpose and stdout.failures and stdout.start):
        return False
    if stdout.end and not wording("noise").sub("", portion.text).strip():
        drops_passes = any(each.has("inverts") for each in invocation.setting.stdout.filters)
        return drops_passes or (program.purpose is not Purpose.TEST and not stdout.is_sifted)
    return _succeeds_in_silence(program) and bool(portion.others) and not stdout.is_sifted


def _reports_error(text: str) -> bool:
    return bool(wording("crash").search(text) or wording("error").search(text))


def _succeeds_in_silence(program: Program) -> bool:
    return bool(program.row.purpose) and not program.row.passed and program.row.role != "any tool"


def _speakers(program: Program) -> list[Row]:
    """The rows of the tools that a task or a script may run, and last its own."""
    own, is_test = program.row, program.purpose is Purpose.TEST
    rows = map(row_named, table()["program"] if program.purpose and (program.tasks or own.role == "any tool") else ())
    is_all_round = len(program.tasks) > 1 or any(map(wording("all-round").fullmatch, program.tasks))
    tools = [row for row in rows if row.purpose and (is_all_round or (row.purpose is Purpose.TEST) == is_test)]
    return [*(row for row in tools if row is not own), own]


def _lines(pattern: re.Pattern[str], text: str) -> dict[int, str]:
    """By where each match ends."""
    ends = (match.end() for match in islice(pattern.finditer(text), _MAX_LINES))
    starts = {end: text.rfind("\n", 0, end) + 1 for end in ends}
    return {end: text[start : start + 300].partition("\n")[0].strip() for end, start in starts.items()}


def _is_about(line: str, one: Program, other: Program) -> bool:
    """Whether it names a task or an operand that only the first was given."""
    mine, theirs = ({word.strip("./") for word in (*each.tasks, *each.operands[:40])} for each in (one, other))
    return set() < {e for e in mine ^ theirs if len(e) > 2 and re.search(rf"(?a)\b{re.escape(e)}\b", line)} <= mine
