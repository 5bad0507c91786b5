"""What an output says of each program, each finding under the name of its rule."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from hist_bridge.shell.facts import Nature, Purpose, Result
from hist_bridge.shell.flow import Launch, Stream, printed_text
from hist_bridge.shell.git import commit_shown
from hist_bridge.shell.output import CRASH, ERROR_LINE, TROUBLE
from hist_bridge.shell.programs import Program, program_name
from hist_bridge.shell.table import Row, line_pattern, rows
from hist_bridge.shell.views import View, Views, is_inverted

SHELL_COMPLAINS = "the shell's complaint"
_MAX_LINES = 40
_END_CHARS = 1500
_ALL_ROUND_TASKS = ("check", "ci", "verify", "all", "validate")
_SHELL_SAYS = line_pattern(r"^(?:\(eval\)|(?:/\S{1,40}/)?(?:ba|z)?sh):(?: eval:)?(?: line)? ?\d{0,5}:? ?(.{1,300})")
_ABORTS = re.compile(r"parse error|syntax error|bad subst|no matches found|= not found|read-only var|unbound|unmatched")
_UNKNOWN_NAME = re.compile(r"No module named '?([\w.]{1,60})'?$|'([^'\n]{1,200})' is not recognized", re.MULTILINE)
_NOISE = line_pattern(
    r"^(?:[$>] .*|go: downloading .*|\?\s.*no test files\]|\(\w+ completed with no output\)|Shell cwd was reset.*)"
)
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
    def __init__(self, launches: list[Launch], output: str, ended: bool) -> None:
        """`ended` if the line came to its end by itself, and so what is not in the output was not printed."""
        self._launches, self.output, self._ended = launches, output, ended
        self._views = Views(launches, output)
        self._views.has_end &= ended
        self.view = cache(self._views.view)
        self.signs = cache(self._signs)

    @cached_property
    def _shell_says(self) -> list[str]:
        return _SHELL_SAYS.findall(self.output)[:_MAX_LINES]

    @property
    def shell_gave_up(self) -> bool:
        return any(map(_ABORTS.search, self._shell_says))

    def finding(self, launch: Launch) -> Finding | None:
        if self._is_named_by_shell(launch):
            return Finding(SHELL_COMPLAINS, True, Result.FAILED)
        if (launch.program.nature is Nature.IDLE and not launch.program.row.complains) or launch.is_filter:
            return self._of_label(launch)
        if launch.program.row.role == "commit" and commit_shown(launch, self._launches, self.output):
            return Finding("git shows the commit", True, Result.PASSED)
        signs, view = self.signs(launch), self.view(launch)
        # As in `cat old.log; pytest`.
        is_quoted = signs.is_final and not signs.ends_failing and any(each.program.row.files for each in view.others)
        if self.own_failures(launch) and not is_quoted:
            return Finding("its words of failure", True, Result.FAILED)
        if signs.successes and self._is_proof(launch, view, signs):
            is_own = not any(self.signs(other).successes == signs.successes for other in view.others)
            if not signs.failures or (is_own and signs.is_final):
                return Finding("its words of success", is_own or None, Result.PASSED)
        return Finding("its silence", None, Result.PASSED) if self._is_silent(launch, view, signs) else None

    def echoed_status(self, launch: Launch) -> tuple[bool, bool] | None:
        """Of `echo "exit $?"`: whether it shows success, and whether it asks for the first stage of a pipeline."""
        said = printed_text(launch)[:200] if launch.setting.stdout == Stream() else ""
        if not (variable := _LAST_STATUS.search(said)):
            return None
        before, after = re.escape(said[: variable.start()]), re.escape(said[variable.end() :])
        text = self.view(launch).text if before or after else f"\n{self.output.rstrip().rpartition(chr(10))[2]}\n"
        codes = {code == "0" for code in re.findall(rf"\n{before}(\d{{1,3}}){after}(?=\n)", text)}
        is_clear = len(codes) == 1 and (before or after or launch is self._launches[-1])
        return (codes.pop(), "pipestatus" in variable[0].lower()) if is_clear else None

    def _of_label(self, launch: Launch) -> Finding | None:
        if not (label := self._views.labels.get(launch)):
            return None
        if self._views.line_counts[label] >= self._views.label_counts[label]:
            return Finding("its echo", True)
        is_absent = self._ended and self._views.is_whole and label.strip() not in self.output
        return Finding("its missing echo", False) if is_absent else None

    def _is_named_by_shell(self, launch: Launch) -> bool:
        program = launch.program
        names = (program.name, *program.wrappers)
        for said in self._shell_says:
            parts = re.split(r":(?:\d+:)? ", said)
            if any(program_name(part) in names for part in parts) and program.row.name != "idle":
                return program.row.role != "cd" or any(word in said for word in program.operands)
            if parts[-1] in program.arguments or (launch.writes and launch.writes in parts):
                return True
        if "No module named" not in self.output and "not recognized" not in self.output:
            return False
        return any(program_name("".join(name)) in names for name in _UNKNOWN_NAME.findall(self.output))

    def _signs(self, launch: Launch) -> Signs:
        program, view, signs = launch.program, self.view(launch), Signs()
        last_failure = last_success = -1
        for row in (*_tools_of(program), program.row):
            if failures := _lines(row.failed, view.text):
                signs.complains = row is program.row
                signs.failing_tools.add(row)
                signs.failures += failures.values()
                last_failure = max(last_failure, *failures)
            if successes := _lines(row.passed, view.text):
                signs.passing_tools.add(row)
                if max(successes) > last_success:
                    last_success, signs.successes = max(successes), list(successes.values())
                    signs.is_final = row is program.row and not row.partial
            if row.empty and not signs.is_empty:
                signs.is_empty = bool(line_pattern(row.empty).search(view.text))
        if program.row.role == "commit" and signs.failures:  # `git status` also says that there is nothing to commit.
            statuses = sum(each.program.arguments[-1:] == ["status"] for each in view.others)
            idle = [line for line in signs.failures if re.match(program.row.harmless, line)]
            signs.failures = [line for line in signs.failures if line not in idle] + idle[statuses:]
        if own := self._complaints(program, view):
            signs.complains, signs.failures = True, signs.failures + own
        signs.is_empty &= not signs.successes and not view.stdout.is_sifted
        signs.ends_failing = last_failure > last_success
        after = view.text[last_success:].partition("\n")[2]
        signs.ends_well = bool(signs.successes) and not line_pattern(f"{CRASH}|{ERROR_LINE}").search(f"\n{after}")
        return signs

    def _complaints(self, program: Program, view: View) -> list[str]:
        """Unix tools and cmdlets complain under their name. Of a program without a row, only a crash is known."""
        if program.row.complains and not program.row.failed:
            return list(_lines(rf"(?i)^{re.escape(program.name)} ?:(?! warning)", view.errors).values())
        if program.nature >= Nature.RUNS and not program.purpose and not program.row.failed and not view.others:
            last_line = f"\n{view.text[-_END_CHARS:].rstrip().rpartition(chr(10))[2]}"
            refusals = _lines(ERROR_LINE, last_line) if program.nature > Nature.RUNS else {}
            return list((_lines(CRASH, view.text[-_END_CHARS:]) or refusals).values())
        return []

    def own_failures(self, launch: Launch) -> list[str]:
        """Its lines of failure that no other program can have printed instead."""
        failures = self.signs(launch).failures
        rivals = self.view(launch).others if launch.program.row.failed else self._launches
        for rival in rivals if failures else ():
            if rival is not launch and (theirs := self.signs(rival).failures):
                if _succeeds_in_silence(launch.program) and not _succeeds_in_silence(rival.program):
                    return []  # A compiler's errors are also printed by the tests and the linter that run it.
                mine, yours = _names(launch.program), _names(rival.program)
                failures = [
                    line
                    for line in failures
                    if line not in theirs or (_mentions(line, mine - yours) and not _mentions(line, yours - mine))
                ]
        return failures

    def _is_proof(self, launch: Launch, view: View, signs: Signs) -> bool:
        if not view.stdout.start and not launch.program.row.fails_early.isdisjoint(launch.program.arguments):
            return False
        if signs.is_final:
            return True
        is_whole = view.stdout.shows_outcome and not launch.setting.in_background
        return is_whole and "timeout" not in launch.program.wrappers and (signs.ends_well or bool(view.others))

    def _is_silent(self, launch: Launch, view: View, signs: Signs) -> bool:
        """Whether it would have said so, had it failed."""
        program = launch.program
        # A runner's complaint is its last line. Any other may be followed by hints, or by more of the same.
        is_heard = self._ended and view.stderr.failures and (view.stderr.end or _succeeds_in_silence(program))
        is_heard &= view.stderr.start or (bool(program.tasks) and view.stderr.end)
        if launch.setting.in_background or "timeout" in program.wrappers or not is_heard:
            return False
        if program.row.complains:
            if view.stderr.is_sifted or "CategoryInfo" in view.errors or "-erroraction" in "".join(program.arguments):
                return False
            return not signs.complains and not _lines(program.row.failed, view.errors)
        if program.row.role == "commit" or (program.code and "exit" not in program.code.lower()):
            trouble = TROUBLE.search(view.text) if program.row.role == "commit" else None
            return not trouble and not signs.failures and not line_pattern(f"{CRASH}|{ERROR_LINE}").search(view.errors)
        if not program.purpose or not view.stdout.failures or _lines(program.row.failed, view.errors):
            return False
        if view.stdout.start and view.stdout.end and not _NOISE.sub("", view.text).strip():
            drops_passes = any(map(is_inverted, launch.setting.stdout.filters))
            return drops_passes or (program.purpose is not Purpose.TEST and not view.stdout.is_sifted)
        return _succeeds_in_silence(program) and bool(view.others) and view.stdout.start and not view.stdout.is_sifted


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
