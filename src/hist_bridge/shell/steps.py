"""The programs of one shell call, each with what the record proves of it. They share one exit code and one output."""

import re
from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from hist_bridge.model import Call, Outcome, Ran, Shell
from hist_bridge.projects import join_path
from hist_bridge.shell.evidence import Evidence, Finding, Signs
from hist_bridge.shell.flow import FAILS, SUCCEEDS, Invocation, flow_of
from hist_bridge.shell.output import cause_lines, cleaned
from hist_bridge.shell.table import CHANGING, Nature, Purpose, line_pattern, wording

_KILLED = (-1, 124, 130, 137, 143, 144)


class Status(StrEnum):
    NOT_RUN = "not run"
    MAY_HAVE_RUN = "may have run"
    RAN = "ran"  # With a result that is not known.
    PASSED = "passed"
    FAILED = "failed"


class Verdict(NamedTuple):
    status: Status
    rule: str


class Run:
    """One run of a line. It reads the output only when the exit code leaves a question open, and does not keep it."""

    def __init__(self, line: str, ran: Ran, call: Call) -> None:
        # Some clients test a line's status, which turns `set -e` off. So words of trouble outweigh it.
        went_on = "set -e" in line and call.outcome is Outcome.OK and wording("trouble").search(cleaned(call.output))
        only_opened_cmd = " /c " in line.lower() and wording("cmd-banner").search(cleaned(call.output))
        self.flow = flow_of(wording("cmd-line").sub(": ", line) if only_opened_cmd else line, ran.shell, bool(went_on))
        self.line, self.call, self.is_unfinished = line, call, call.outcome in (Outcome.INTERRUPTED, Outcome.RUNNING)
        last = self.flow.invocations[-1].program.name if len(self.flow.invocations) > 1 else ""
        has_failed = call.outcome is Outcome.FAILED and sum(type(action) is Ran for action in call.actions) < 2
        has_passed = call.outcome is Outcome.OK and (call.exit_code is not None or not wording("finds").fullmatch(last))
        ruled_out = SUCCEEDS if has_failed else FAILS if has_passed else None
        self._closed = self.flow.closed | {way for way, end in enumerate(self.flow.leads_to) if end == ruled_out}
        self._open_by_exit = self.flow.open_ways(self._closed)

    @property
    @lru_cache(maxsize=4)  # noqa: B019 - It holds only the last few runs.
    def evidence(self) -> Evidence:
        was_stopped = self.is_unfinished or self.call.exit_code in _KILLED
        return Evidence(self.flow.invocations, cleaned(self.call.output), bool(self.call.output) and not was_stopped)

    def verdict(self, invocation: Invocation) -> Verdict:
        verdict = self._verdict(invocation, self._open_by_exit, None)
        if verdict.status is not Status.PASSED or self.call.outcome is not Outcome.OK:
            verdict = self.judged[0][invocation]
        is_test = (program := invocation.program).purpose is Purpose.TEST
        if not (is_test or program.row.empty) or verdict.status is not Status.PASSED:
            return verdict
        if self.evidence.did_nothing(invocation):
            return Verdict(Status.RAN, "no tests ran" if is_test else "it did nothing")
        may_hide_it = (program.tasks or program.row.role == "any tool") and not self.evidence.portion(invocation).others
        is_failing = may_hide_it and self.evidence.signs(invocation).ends_failing
        return Verdict(Status.FAILED, "its words of failure, despite its exit code") if is_failing else verdict

    @cached_property
    def judged(self) -> tuple[dict[Invocation, Verdict], list[Invocation]]:
        """The verdicts; and the suspects, if the call failed and the output does not say by which program."""
        invocations, failed = self.flow.invocations, self.call.outcome is Outcome.FAILED
        was_killed = self.evidence.shell_gave_up or (self.call.exit_code in _KILLED and len(invocations) > 1)
        was_stopped = self.is_unfinished or (failed and (was_killed or not self._open_by_exit))
        ways, findings = self._weigh(self.flow.closed if was_stopped or not self._open_by_exit else self._closed)
        verdicts = {each: self._verdict(each, ways, findings.get(each)) for each in invocations}
        for each in reversed(invocations) if was_stopped else ():
            is_heard = each in findings and findings[each].ran
            if not (is_heard and (failed or verdicts[each].status is Status.PASSED)):
                verdicts[each] = Verdict(Status.MAY_HAVE_RUN, "the call did not finish")
            if is_heard:
                break
        able = [e for e in invocations if (was_stopped or e.fails in ways) and verdicts[e].status is not Status.PASSED]
        last = [each for each in able if self.flow.leads_to[each.fails] == FAILS and not was_stopped]
        is_known = any(verdicts[each].status is Status.FAILED for each in last or able)
        return verdicts, [] if is_known or not failed else self._suspects(last or able)

    def _weigh(self, closed: set[int]) -> tuple[set[int], dict[Invocation, Finding]]:
        """Takes each finding that leaves a path: what was printed, then the silence of those that always complain."""
        flow, evidence, claims = self.flow, self.evidence, []
        for each in reversed(flow.invocations):
            if (finding := evidence.finding(each)) and not (evidence.shell_gave_up and finding.ran is False):
                more = set() if finding.passed is None else {each.fails if finding.passed else each.succeeds}
                more.update(finding.rules_out)
                claims.append((each, finding, {each.succeeds, each.fails} if finding.ran is False else more))
        ways, findings = flow.open_ways(closed), {}
        for each, finding, more in sorted(claims, key=lambda c: 0 if c[1].ran else 2 - c[0].program.row.complains):
            more.update(flow.ways_past(each) if finding.ran else ())
            if left := (ways if ways.isdisjoint(more) else flow.open_ways(closed | more)):
                closed, ways, findings[each] = closed | more, left, finding
        return ways, findings

    def _verdict(self, invocation: Invocation, ways: set[int], finding: Finding | None) -> Verdict:
        own = {invocation.succeeds, invocation.fails}
        is_in_doubt = invocation.setting.is_repeated and not (finding and finding.ran)
        if own.isdisjoint(ways) and not is_in_doubt:
            return Verdict(Status.NOT_RUN, "the line did not reach it")
        if is_in_doubt or not ways.isdisjoint(self.flow.ways_past(invocation)):
            return Verdict(Status.MAY_HAVE_RUN, "the line may not have reached it")
        if own <= ways:
            return Verdict(Status.RAN, "no proof of its result")
        rule = "exit code" if not own <= self._open_by_exit else finding.rule if finding else "the rest of the line"
        return Verdict(Status.PASSED if invocation.succeeds in ways else Status.FAILED, rule)

    def _suspects(self, able: list[Invocation]) -> list[Invocation]:
        if loud := [each for each in able if self.evidence.signs(each).failures]:
            return loud
        has_probe = any(each.program.nature <= Nature.READS for each in able)  # A search fails without a word.
        if self.evidence.shell_gave_up or (has_probe and not wording("trouble").search(self.evidence.output)):
            return []
        return [e for e in able if not (e.program.row.failed and self.evidence.portion(e).stderr.end)] or able


class Step:
    """One program of a command line. Its attributes cost nothing; its properties may read the output."""

    def __init__(self, run: Run, invocation: Invocation, call_folder: str) -> None:
        self.run, self.invocation, self.program = run, invocation, invocation.program
        self.nature, self.purpose, self.action = self.program.nature, self.program.purpose, self.program.action
        self.typed_in = join_path(call_folder, invocation.folder) if invocation.folder else call_folder
        moves = self.program.name in ("git", "go") and "-C" in self.program.arguments[:3]
        self.folder = join_path(self.typed_in, self.program.option("-C") or "") if moves else self.typed_in
        self.writes = invocation.writes and join_path(call_folder, invocation.writes)
        source, stdin = invocation.setting.source, invocation.setting.stdin
        self.text = f"{source} | {invocation.text}" if source else invocation.text  # Without the filters after it.
        if stdin and not source and (self.program.code == stdin or "-" in self.program.arguments):
            delimiter = [*re.findall(r"\A\n\t*(\w+)", run.line.partition(stdin)[2]), "EOF"][0]
            self.text += f" <<'{delimiter}'\n{stdin}\n{delimiter}"
        elif self.writes and self.nature <= Nature.READS:
            is_added = re.search(rf">> ?\S*{re.escape(invocation.writes.rpartition('/')[2])}", run.line)
            self.text, self.nature = f"{self.text} {'>>' if is_added else '>'} {invocation.writes}", Nature.EDITS

    @cached_property
    def verdict(self) -> Verdict:
        return self.run.verdict(self.invocation)

    @property
    def result(self) -> str:
        return self.verdict.status.value if self.verdict.status in (Status.PASSED, Status.FAILED) else "unknown"

    @property
    def passed(self) -> bool:
        return self.verdict.status is Status.PASSED

    @cached_property
    def signs(self) -> Signs:
        return self.run.evidence.signs(self.invocation)

    @cached_property
    def output(self) -> str:
        """The part of the call's output that has its own words, or its complaint."""
        portion = self.run.evidence.portion(self.invocation)
        return portion.text if self.passed or self.signs.failures else portion.errors

    @cached_property
    def is_setback(self) -> bool:
        """Whether it left something undone. If its result is unknown, it is one of those that made the call fail."""
        program, outcome = self.program, self.run.call.outcome
        is_trial = program.nature <= Nature.READS or program.has("dry-run") or program.has("ignores-settings")
        if is_trial or outcome is Outcome.INTERRUPTED or self.run.call.exit_code in _KILLED[2:]:
            return False
        if outcome is Outcome.RUNNING:
            return bool(self.purpose and self.run.evidence.own_failures(self.invocation)) and self.signs.ends_failing
        has_failed = self.result == "failed" or (outcome is Outcome.FAILED and self.invocation in self.run.judged[1])
        if not has_failed or line_pattern(program.row.harmless).search(self.output):
            return False
        if program.nature is not Nature.RUNS:
            is_tolerated = self.invocation.setting.is_tolerated and not wording("conflict").search(self.output)
            return bool(self.purpose) or outcome is Outcome.FAILED or not is_tolerated
        # An agent tries the error messages of the program that it is writing, often with the exit code hidden.
        if "go" in program.wrappers or (self.text.startswith((".", "/")) and "." not in program.name):
            return outcome is Outcome.FAILED and not wording("unknown-word").search(self.output)
        return outcome is Outcome.FAILED or bool(wording("crash").search(self.output))

    @cached_property
    def summary(self) -> str:
        """A check's own line on how it went, such as `3 passed in 0.1s`, if there is one."""
        signs = self.signs
        is_whole = self.passed and len(signs.successes) == 1 and not any(row.partial for row in signs.passing_tools)
        failures = self.run.evidence.own_failures(self.invocation) if self.result == "failed" else []
        lines = signs.successes if is_whole else list(filter(wording("count").search, failures))
        return lines[-1].strip("= ") if lines else ""

    @cached_property
    def telling_line(self) -> str:
        """Why it failed, or else its last that may say how it went. Among others' lines, only one that its tool has."""
        portion, signs = self.run.evidence.portion(self.invocation), self.run.evidence.signs
        theirs = {line for other in portion.others for line in (*signs(other).failures, *signs(other).successes)}
        own = [line for line in self.signs.failures or self.signs.successes if line not in theirs]
        lines = own if portion.others else filter(wording("sums-up").match, portion.text.splitlines()[-15:])
        return " ".join(self.cause(1)) if self.result == "failed" else ["", *lines][-1].strip()

    def cause(self, most: int = 6) -> list[str]:
        return cause_lines(self.output if self.output.strip() else self.run.evidence.output, self.summary, most)


def steps_of(call: Call, project: str) -> Iterator[Step]:
    """In the order typed, without `cd`, `echo`, filters and harmless accidents."""
    for ran in (each for each in call.actions if type(each) is Ran and call.outcome is not Outcome.REFUSED):
        unparsed = ran.shell is Shell.POWERSHELL and call.exit_code and wording("unparsed").match(cleaned(call.output))
        run, cwd = Run(":" if unparsed else ran.command.read(), ran, call), join_path(project, ran.cwd or "")
        # A client may note the folder in which a call ended, and `cd web` would then lead to `web/web`.
        folder = cwd if cwd == project else cwd.removesuffix(f"/{''.join(e.folder for e in run.flow.invocations[-1:])}")
        told = (e for e in run.flow.invocations if e.writes or not (e.program.nature is Nature.IDLE or e.is_filter))
        kept = (e for e in told if not e.setting.in_prose or e.program.tasks or e.program.nature in CHANGING)
        yield from (Step(run, invocation, folder) for invocation in kept)
