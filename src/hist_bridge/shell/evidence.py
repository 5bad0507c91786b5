"""What an output says of each program, each finding under the name of its rule."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from hist_bridge.shell.facts import Nature, Purpose, Result
from hist_bridge.shell.flow import Invocation, Stream, printed_text
from hist_bridge.shell.git import commit_shown
from hist_bridge.shell.portions import Portion, Portions, is_inverted
from hist_bridge.shell.programs import Program, program_name
from hist_bridge.shell.table import Row, line_pattern, rows, wording

SHELL_COMPLAINS = "the shell's complaint"
_MAX_LINES = 40
_END_CHARS = 1500
_ALL_ROUND_TASKS = ("check", "ci", "verify", "all", "validate")
_LAST_STATUS = re.compile(r"\$\?|\$\{PIPESTATUS\[0\]\}|\$\{?pipestatus\[1\]\}?|\$LASTEXITCODE")


class Finding(NamedTuple):
    """`result` holds if the program ran. `ran` is None if this does not say whether it did."""

    rule: str
    ran: bool | None
    result: Result = Result.UNKNOWN


@dataclass(slots=True)
class Signs:
    """The lines that a program's row, and the rows of the tools that it may run, know in its part of the output."""

    failures: list[str] = field(default_factory=list)
    successes: list[str] = field(default_factory=list)
    complains: bool = False  # Whether one of the failures is the program's own word, and not that of a tool it ran.
    is_final: bool = False  # Whether the last success speaks for the whole run.
    ends_failing: bool = False
    ends_well: bool = False  # No word of trouble follows the last success.
    is_empty: bool = False
    failing_tools: set[Row] = field(default_factory=set)
    passing_tools: set[Row] = field(default_factory=set)


class Evidence:
    def __init__(self, invocations: list[Invocation], output: str, ended: bool) -> None:
        """`ended` if the line came to its end by itself, and so what is not in the output was not printed."""
        self._invocations, self.output, self._ended = invocations, output, ended
        self._portions = Portions(invocations, output)
        self._portions.has_end &= ended
        self.portion = cache(self._portions.portion)
        self.signs = cache(self._signs)

    @cached_property
    def _shell_says(self) -> list[str]:
        return wording("shell-says").findall(self.output)[:_MAX_LINES]

    @property
    def shell_gave_up(self) -> bool:
        return any(map(wording("shell-gives-up").search, self._shell_says))

    def finding(self, invocation: Invocation) -> Finding | None:
        if self._is_named_by_shell(invocation):
            return Finding(SHELL_COMPLAINS, True, Result.FAILED)
        if (invocation.program.nature is Nature.IDLE and not invocation.program.row.complains) or invocation.is_filter:
            return self._of_label(invocation)
        if invocation.program.row.role == "commit" and commit_shown(invocation, self._invocations, self.output):
            return Finding("git shows the commit", True, Result.PASSED)
        signs, portion = self.signs(invocation), self.portion(invocation)
        # As in `cat old.log; pytest`.
        is_quoted = signs.is_final and not signs.ends_failing and any(each.program.row.files for each in portion.others)
        if self.own_failures(invocation) and not is_quoted:
            return Finding("its words of failure", True, Result.FAILED)
        if signs.successes and self._is_proof(invocation, portion, signs):
            twins = sum(self.signs(other).successes == signs.successes for other in portion.others)
            if len(signs.successes) > twins and (not signs.failures or (signs.is_final and not twins)):
                return Finding("its words of success", None if twins else True, Result.PASSED)
        return Finding("its silence", None, Result.PASSED) if self._is_silent(invocation, portion, signs) else None

    def echoed_status(self, invocation: Invocation) -> tuple[bool, bool] | None:
        """Of `echo "exit $?"`: whether it shows success, and whether it asks for the first stage of a pipeline."""
        said = printed_text(invocation)[:200] if invocation.setting.stdout == Stream() else ""
        if not (variable := _LAST_STATUS.search(said)):
            return None
        before, after = re.escape(said[: variable.start()]), re.escape(said[variable.end() :])
        text = (
            self.portion(invocation).text if before or after else f"\n{self.output.rstrip().rpartition(chr(10))[2]}\n"
        )
        codes = {code == "0" for code in re.findall(rf"\n{before}(\d{{1,3}}){after}(?=\n)", text)}
        is_clear = len(codes) == 1 and (before or after or invocation is self._invocations[-1])
        return (codes.pop(), "pipestatus" in variable[0].lower()) if is_clear else None

    def _of_label(self, invocation: Invocation) -> Finding | None:
        if not (label := self._portions.labels.get(invocation)):
            return None
        if self._portions.line_counts[label] >= self._portions.label_counts[label]:
            return Finding("its echo", True)
        is_absent = self._ended and self._portions.is_whole and label.strip() not in self.output
        return Finding("its missing echo", False) if is_absent else None

    def _is_named_by_shell(self, invocation: Invocation) -> bool:
        program = invocation.program
        names = (program.name, *program.wrappers)
        for said in self._shell_says:
            parts = re.split(r":(?:\d+:)? ", said)
            if any(program_name(part) in names for part in parts) and program.row.name != "idle":
                return program.row.role != "cd" or any(word in said for word in program.operands)
            if parts[-1] in program.arguments or (invocation.writes and invocation.writes in parts):
                return True
        if "No module named" not in self.output and "not recognized" not in self.output:
            return False
        return any(program_name("".join(name)) in names for name in wording("unknown-name").findall(self.output))

    def _signs(self, invocation: Invocation) -> Signs:
        program, portion, signs = invocation.program, self.portion(invocation), Signs()
        last_failure = last_success = -1
        for row in (*_tools_of(program), program.row):
            if failures := _lines(row.failed, portion.text):
                signs.complains = row is program.row
                signs.failing_tools.add(row)
                signs.failures += failures.values()
                last_failure = max(last_failure, *failures)
            if successes := _lines(row.passed, portion.text):
                signs.passing_tools.add(row)
                if max(successes) > last_success:
                    last_success, signs.successes = max(successes), list(successes.values())
                    signs.is_final = row is program.row and not row.partial
            if row.empty and not signs.is_empty:
                signs.is_empty = bool(line_pattern(row.empty).search(portion.text))
        if program.row.role == "commit" and signs.failures:  # `git status` also says that there is nothing to commit.
            statuses = sum(each.program.arguments[-1:] == ["status"] for each in portion.others)
            idle = [line for line in signs.failures if re.match(program.row.harmless, line)]
            signs.failures = [line for line in signs.failures if line not in idle] + idle[statuses:]
        if own := self._complaints(program, portion):
            signs.complains, signs.failures = True, signs.failures + own
        signs.is_empty &= not signs.successes and not portion.stdout.is_sifted
        signs.ends_failing = last_failure > last_success
        after = portion.text[last_success:].partition("\n")[2]
        signs.ends_well = bool(signs.successes) and not _reports_error(f"\n{after}")
        return signs

    def _complaints(self, program: Program, portion: Portion) -> list[str]:
        """Unix tools and cmdlets complain under their name. Of a program without a row, only a crash is known."""
        if program.row.complains and not program.row.failed:
            return list(_lines(rf"(?i)^{re.escape(program.name)} ?:(?! warning)", portion.errors).values())
        if program.nature >= Nature.RUNS and not program.purpose and not program.row.failed and not portion.others:
            last_line = f"\n{portion.text[-_END_CHARS:].rstrip().rpartition(chr(10))[2]}"
            refusals = _lines(wording("error").pattern, last_line) if program.nature > Nature.RUNS else {}
            return list((_lines(wording("crash").pattern, portion.text[-_END_CHARS:]) or refusals).values())
        return []

    def own_failures(self, invocation: Invocation) -> list[str]:
        """Its lines of failure that no other program can have printed instead."""
        failures = self.signs(invocation).failures
        rivals = self.portion(invocation).others if invocation.program.row.failed else self._invocations
        for rival in rivals if failures else ():
            if rival is not invocation and (theirs := self.signs(rival).failures):
                if _succeeds_in_silence(invocation.program) and not _succeeds_in_silence(rival.program):
                    return []  # A compiler's errors are also printed by the tests and the linter that run it.
                mine, yours = _names(invocation.program), _names(rival.program)
                failures = [
                    line
                    for line in failures
                    if line not in theirs or (_mentions(line, mine - yours) and not _mentions(line, yours - mine))
                ]
        return failures

    def _is_proof(self, invocation: Invocation, portion: Portion, signs: Signs) -> bool:
        if not portion.stdout.start and not invocation.program.row.fails_early.isdisjoint(invocation.program.arguments):
            return False
        if signs.is_final:
            return True
        is_whole = portion.stdout.shows_outcome and not invocation.setting.in_background
        return is_whole and "timeout" not in invocation.program.wrappers and (signs.ends_well or bool(portion.others))

    def _is_silent(self, invocation: Invocation, portion: Portion, signs: Signs) -> bool:
        """Whether it would have said so, had it failed."""
        program = invocation.program
        # A runner's complaint is its last line. Any other may be followed by hints, or by more of the same.
        is_heard = self._ended and portion.stderr.failures and (portion.stderr.end or _succeeds_in_silence(program))
        is_heard &= portion.stderr.start or (bool(program.tasks) and portion.stderr.end)
        if invocation.setting.in_background or "timeout" in program.wrappers or not is_heard:
            return False
        if program.row.complains:
            if (
                portion.stderr.is_sifted
                or "CategoryInfo" in portion.errors
                or "-erroraction" in "".join(program.arguments)
            ):
                return False
            return not signs.complains and not _lines(program.row.failed, portion.errors)
        if program.row.role == "commit" or (program.code and "exit" not in program.code.lower()):
            trouble = wording("trouble").search(portion.text) if program.row.role == "commit" else None
            return not trouble and not signs.failures and not _reports_error(portion.errors)
        if not program.purpose or not portion.stdout.failures or _lines(program.row.failed, portion.errors):
            return False
        if portion.stdout.start and portion.stdout.end and not wording("noise").sub("", portion.text).strip():
            drops_passes = any(map(is_inverted, invocation.setting.stdout.filters))
            return drops_passes or (program.purpose is not Purpose.TEST and not portion.stdout.is_sifted)
        return (
            _succeeds_in_silence(program)
            and bool(portion.others)
            and portion.stdout.start
            and not portion.stdout.is_sifted
        )


def _reports_error(text: str) -> bool:
    return bool(wording("crash").search(text) or wording("error").search(text))


def _succeeds_in_silence(program: Program) -> bool:
    return bool(program.row.purpose) and not program.row.passed and program.row.role != "any tool"


def _tools_of(program: Program) -> list[Row]:
    """The tools that a task or a script may run."""
    if not program.purpose or not (program.tasks or program.row.role == "any tool"):
        return []
    is_all_round = any(task in _ALL_ROUND_TASKS for task in program.tasks) or len(program.tasks) > 1
    is_test = program.purpose is Purpose.TEST
    tools = (row for row in rows().values() if row.purpose and row is not program.row)
    return [row for row in tools if is_all_round or (row.purpose is Purpose.TEST) == is_test]


def _lines(pattern: str, text: str) -> dict[int, str]:
    """By where each match ends."""
    found = {}
    for match in islice(line_pattern(pattern).finditer(text), 10 * _MAX_LINES) if pattern else ():
        start = text.rfind("\n", 0, match.end()) + 1
        found[match.end()] = text[start : start + 300].partition("\n")[0].strip()
    return found


def _names(program: Program) -> set[str]:
    return {word.strip("./") for word in (*program.tasks, *program.operands[:_MAX_LINES])} - {""}


def _mentions(line: str, names: set[str]) -> bool:
    return any(len(name) > 2 and name in line for name in names)
