"""How each program of a call went. The call has one exit code and one output for all of them."""

from __future__ import annotations

from functools import cached_property, lru_cache

from hist_bridge.model import Call, Outcome, Ran
from hist_bridge.shell.evidence import Evidence, Finding
from hist_bridge.shell.facts import Execution, Nature, Purpose, Result, Verdict
from hist_bridge.shell.flow import FAILS, SUCCEEDS, Flow, Invocation
from hist_bridge.shell.output import cleaned
from hist_bridge.shell.table import wording

_KILLED = (-1, 124, 130, 137, 143)
# Where no exit code is recorded, a client may report the 1 of these programs as success.
_FIND_NOTHING = ("grep", "rg", "diff", "find", "test")
_REFUSED = Verdict(Execution.NOT_RUN, Result.UNKNOWN, "refused")
_UNFINISHED = Verdict(Execution.MAY_HAVE_RUN, Result.UNKNOWN, "the call did not finish")
_BY_EXIT_CODE = Verdict(Execution.RAN, Result.PASSED, "exit code")


class Run:
    """One run of a line. It reads the output only when the exit code leaves a question open, and does not keep it."""

    def __init__(self, flow: Flow, call: Call) -> None:
        self.flow, self.call = flow, call

    @property
    def evidence(self) -> Evidence:
        return _evidence(self)

    @cached_property
    def _closed_by_exit(self) -> set[int]:
        call, flow = self.call, self.flow
        if call.outcome is Outcome.FAILED and sum(type(action) is Ran for action in call.actions) < 2:
            return flow.closed | flow.ways_into(SUCCEEDS)
        last = flow.invocations[-1].program.name if len(flow.invocations) > 1 else ""
        if call.outcome is Outcome.OK and (call.exit_code is not None or last not in _FIND_NOTHING):
            return flow.closed | flow.ways_into(FAILS)
        return flow.closed

    @cached_property
    def _open_by_exit(self) -> set[int]:
        return self.flow.open_ways(self._closed_by_exit)

    def passed_by_exit_code(self, invocation: Invocation) -> bool:
        return self.ran_by_exit_code(invocation) and invocation.fails not in self._open_by_exit

    def ran_by_exit_code(self, invocation: Invocation) -> bool:
        return self.call.outcome is Outcome.OK and self._must_run(invocation, self._open_by_exit)

    def _must_run(self, invocation: Invocation, ways: set[int]) -> bool:
        leads_to, node = self.flow.leads_to, invocation.index
        return bool(ways) and not any(way < 2 * node and leads_to[way] > node for way in ways)

    def verdict(self, invocation: Invocation) -> Verdict:
        if self.call.outcome is Outcome.REFUSED:
            return _REFUSED
        verdict = _BY_EXIT_CODE if self.passed_by_exit_code(invocation) else self._judged[0][invocation]
        if invocation.program.purpose is not Purpose.TEST or verdict.result is not Result.PASSED:
            return verdict
        signs = self.evidence.signs(invocation)
        if signs.is_empty:
            return Verdict(Execution.RAN, Result.UNKNOWN, "no tests ran")
        is_script = invocation.program.tasks or invocation.program.row.role == "any tool"
        if is_script and signs.ends_failing and not self.evidence.portion(invocation).others:
            return Verdict(Execution.RAN, Result.FAILED, "its words of failure, despite its exit code")
        return verdict

    def is_astray(self, invocation: Invocation) -> bool:
        """Whether a `cd` before it failed."""
        moves = (
            each for each in self.flow.invocations if each.index < invocation.index and each.program.row.role == "cd"
        )
        return any(self.verdict(each).result is Result.FAILED for each in moves)

    def is_suspect(self, invocation: Invocation) -> bool:
        """Whether the call failed, the output does not say by which program, and it may be this one."""
        return self.call.outcome is Outcome.FAILED and invocation in self._judged[1]

    @cached_property
    def _judged(self) -> tuple[dict[Invocation, Verdict], list[Invocation]]:
        flow, call, evidence = self.flow, self.call, self.evidence
        failed = call.outcome is Outcome.FAILED
        was_stopped = call.outcome in (Outcome.INTERRUPTED, Outcome.RUNNING) or (
            failed and (evidence.shell_gave_up or (call.exit_code in _KILLED and len(flow.invocations) > 1))
        )
        closed = self._closed_by_exit
        if was_stopped or not self._open_by_exit:
            closed, was_stopped = flow.closed, was_stopped or failed
        ways, findings = self._weigh(closed, was_stopped)
        verdicts = {each: self._verdict(each, ways, findings.get(each)) for each in flow.invocations}
        if was_stopped:
            heard = max((invocation.index for invocation, finding in findings.items() if finding.ran), default=0)
            for invocation in (invocation for invocation in flow.invocations if invocation.index >= heard):
                if invocation.index > heard or not (failed or verdicts[invocation].result is Result.PASSED):
                    verdicts[invocation] = _UNFINISHED
        return verdicts, self._suspects(verdicts, ways, was_stopped) if failed else []

    def _weigh(self, closed: set[int], was_stopped: bool) -> tuple[set[int], dict[Invocation, Finding]]:
        """Takes each finding that leaves a path: what was printed before what was not, and the later first."""
        flow, evidence = self.flow, self.evidence
        claims: list[tuple[Invocation, Finding, set[int]]] = []
        for invocation in reversed(flow.invocations):
            if echoed := evidence.echoed_status(invocation):
                claims.append((invocation, Finding("its echo", True), self._closed_by_status(invocation, *echoed)))
            elif (finding := evidence.finding(invocation)) and not (was_stopped and finding.ran is False):
                claims.append((invocation, finding, self._closed_by(invocation, finding)))
        ways, findings = flow.open_ways(closed), {}
        for invocation, finding, more in sorted(claims, key=lambda claim: not claim[1].ran):
            if left := (ways if ways.isdisjoint(more) else flow.open_ways(closed | more)):
                closed, ways, findings[invocation] = closed | more, left, finding
        return ways, findings

    def _closed_by(self, invocation: Invocation, finding: Finding) -> set[int]:
        succeeds, fails = invocation.succeeds, invocation.fails
        if finding.ran is False:
            return {succeeds, fails}
        closed = self.flow.ways_past(invocation.index) if finding.ran else set()
        return closed | {Result.PASSED: {fails}, Result.FAILED: {succeeds}}.get(finding.result, set())

    def _closed_by_status(self, echo: Invocation, succeeded: bool, of_first_stage: bool) -> set[int]:
        ways = self.flow.ways_into(echo.index)
        if of_first_stage:
            first = [each for each in self.flow.invocations if each.index < echo.index and not each.setting.source][-1:]
            ways = {way for each in first for way in (each.succeeds, each.fails)}
        return self.flow.ways_past(echo.index) | {way for way in ways if way % 2 == succeeded}

    def _verdict(self, invocation: Invocation, ways: set[int], finding: Finding | None) -> Verdict:
        may_pass, may_fail = invocation.succeeds in ways, invocation.fails in ways
        if not may_pass and not may_fail and not invocation.setting.is_repeated:
            return Verdict(Execution.NOT_RUN, Result.UNKNOWN, "the line did not reach it")
        if not (may_pass or may_fail) or not self._must_run(invocation, ways):
            return Verdict(Execution.MAY_HAVE_RUN, Result.UNKNOWN, "the line may not have reached it")
        if may_pass and may_fail:
            return Verdict(Execution.RAN, Result.UNKNOWN, "no proof of its result")
        is_by_exit = not {invocation.succeeds, invocation.fails} <= self._open_by_exit
        rule = "exit code" if is_by_exit else finding.rule if finding else "the rest of the line"
        return Verdict(Execution.RAN, Result.PASSED if may_pass else Result.FAILED, rule)

    def _suspects(self, verdicts: dict[Invocation, Verdict], ways: set[int], was_stopped: bool) -> list[Invocation]:
        flow = self.flow
        able = [invocation for invocation in flow.invocations if was_stopped or invocation.fails in ways]
        able = [invocation for invocation in able if verdicts[invocation].result is not Result.PASSED]
        last = [each for each in able if flow.leads_to[each.fails] == FAILS and not was_stopped]
        if any(verdicts[invocation].result is Result.FAILED for invocation in last or able):
            return []
        if loud := [invocation for invocation in last or able if self.evidence.signs(invocation).failures]:
            return loud
        # A search that finds nothing fails without a word.
        has_probe = any(invocation.program.nature <= Nature.READS for invocation in last)
        if self.evidence.shell_gave_up or (has_probe and not wording("trouble").search(self.evidence.output)):
            return []
        return [invocation for invocation in last or able if not invocation.program.row.failed] or last or able


@lru_cache(maxsize=4)
def _evidence(run: Run) -> Evidence:
    call = run.call
    ended = call.outcome in (Outcome.OK, Outcome.FAILED, Outcome.UNKNOWN)
    was_killed = call.outcome is Outcome.FAILED and call.exit_code in _KILLED
    return Evidence(run.flow.invocations, cleaned(call.output), ended and call.output is not None and not was_killed)
