"""How each program of a call went. The call has one exit code and one output for all of them."""

from __future__ import annotations

from functools import cached_property, lru_cache

from hist_bridge.model import Call, Outcome, Ran
from hist_bridge.shell.evidence import Evidence, Finding
from hist_bridge.shell.facts import Execution, Nature, Purpose, Result, Verdict
from hist_bridge.shell.flow import FAILS, SUCCEEDS, Flow, Launch
from hist_bridge.shell.output import TROUBLE, cleaned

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
        last = flow.launches[-1].program.name if len(flow.launches) > 1 else ""
        if call.outcome is Outcome.OK and (call.exit_code is not None or last not in _FIND_NOTHING):
            return flow.closed | flow.ways_into(FAILS)
        return flow.closed

    @cached_property
    def _open_by_exit(self) -> set[int]:
        return self.flow.open_ways(self._closed_by_exit)

    def passed_by_exit_code(self, launch: Launch) -> bool:
        if self.call.outcome is not Outcome.OK:
            return False
        ways = self._open_by_exit
        return 2 * launch.index in ways and 2 * launch.index + 1 not in ways and self._must_run(launch, ways)

    def ran_by_exit_code(self, launch: Launch) -> bool:
        return self.call.outcome is Outcome.OK and self._must_run(launch, self._open_by_exit)

    def _must_run(self, launch: Launch, ways: set[int]) -> bool:
        leads_to, node = self.flow.leads_to, launch.index
        return bool(ways) and not any(way < 2 * node and leads_to[way] > node for way in ways)

    def verdict(self, launch: Launch) -> Verdict:
        if self.call.outcome is Outcome.REFUSED:
            return _REFUSED
        verdict = _BY_EXIT_CODE if self.passed_by_exit_code(launch) else self._judged[0][launch]
        if launch.program.purpose is not Purpose.TEST or verdict.result is not Result.PASSED:
            return verdict
        signs = self.evidence.signs(launch)
        if signs.is_empty:
            return Verdict(Execution.RAN, Result.UNKNOWN, "no tests ran")
        is_script = launch.program.tasks or launch.program.row.role == "any tool"
        if is_script and signs.ends_failing and not self.evidence.view(launch).others:
            return Verdict(Execution.RAN, Result.FAILED, "its words of failure, despite its exit code")
        return verdict

    def is_astray(self, launch: Launch) -> bool:
        """Whether a `cd` before it failed."""
        moves = (each for each in self.flow.launches if each.index < launch.index and each.program.row.role == "cd")
        return any(self.verdict(each).result is Result.FAILED for each in moves)

    def is_suspect(self, launch: Launch) -> bool:
        """Whether the call failed, the output does not say by which program, and it may be this one."""
        return self.call.outcome is Outcome.FAILED and launch in self._judged[1]

    @cached_property
    def _judged(self) -> tuple[dict[Launch, Verdict], list[Launch]]:
        flow, call, evidence = self.flow, self.call, self.evidence
        failed = call.outcome is Outcome.FAILED
        was_stopped = call.outcome in (Outcome.INTERRUPTED, Outcome.RUNNING) or (
            failed and (evidence.shell_gave_up or (call.exit_code in _KILLED and len(flow.launches) > 1))
        )
        closed = self._closed_by_exit
        if was_stopped or not self._open_by_exit:
            closed, was_stopped = flow.closed, was_stopped or failed
        ways, findings = self._weigh(closed, was_stopped)
        verdicts = {launch: self._verdict(launch, ways, findings.get(launch)) for launch in flow.launches}
        if was_stopped:
            heard = max((launch.index for launch, finding in findings.items() if finding.ran), default=0)
            for launch in (launch for launch in flow.launches if launch.index >= heard):
                if launch.index > heard or not (failed or verdicts[launch].result is Result.PASSED):
                    verdicts[launch] = _UNFINISHED
        return verdicts, self._suspects(verdicts, ways, was_stopped) if failed else []

    def _weigh(self, closed: set[int], was_stopped: bool) -> tuple[set[int], dict[Launch, Finding]]:
        """Takes each finding that leaves a path: what was printed before what was not, and the later first."""
        flow, evidence = self.flow, self.evidence
        claims: list[tuple[Launch, Finding, set[int]]] = []
        for launch in reversed(flow.launches):
            if echoed := evidence.echoed_status(launch):
                claims.append((launch, Finding("its echo", True), self._closed_by_status(launch, *echoed)))
            elif (finding := evidence.finding(launch)) and not (was_stopped and finding.ran is False):
                claims.append((launch, finding, self._closed_by(launch, finding)))
        ways, findings = flow.open_ways(closed), {}
        for launch, finding, more in sorted(claims, key=lambda claim: not claim[1].ran):
            if left := (ways if ways.isdisjoint(more) else flow.open_ways(closed | more)):
                closed, ways, findings[launch] = closed | more, left, finding
        return ways, findings

    def _closed_by(self, launch: Launch, finding: Finding) -> set[int]:
        succeeds, fails = 2 * launch.index, 2 * launch.index + 1
        if finding.ran is False:
            return {succeeds, fails}
        closed = self.flow.ways_past(launch.index) if finding.ran else set()
        return closed | {Result.PASSED: {fails}, Result.FAILED: {succeeds}}.get(finding.result, set())

    def _closed_by_status(self, echo: Launch, succeeded: bool, of_first_stage: bool) -> set[int]:
        ways = self.flow.ways_into(echo.index)
        if of_first_stage:
            first = [each for each in self.flow.launches if each.index < echo.index and not each.setting.source][-1:]
            ways = {2 * each.index + status for each in first for status in (0, 1)}
        return self.flow.ways_past(echo.index) | {way for way in ways if way % 2 == succeeded}

    def _verdict(self, launch: Launch, ways: set[int], finding: Finding | None) -> Verdict:
        may_pass, may_fail = 2 * launch.index in ways, 2 * launch.index + 1 in ways
        if not may_pass and not may_fail and not launch.setting.is_repeated:
            return Verdict(Execution.NOT_RUN, Result.UNKNOWN, "the line did not reach it")
        if not (may_pass or may_fail) or not self._must_run(launch, ways):
            return Verdict(Execution.MAY_HAVE_RUN, Result.UNKNOWN, "the line may not have reached it")
        if may_pass and may_fail:
            return Verdict(Execution.RAN, Result.UNKNOWN, "no proof of its result")
        is_by_exit = not {2 * launch.index, 2 * launch.index + 1} <= self._open_by_exit
        rule = "exit code" if is_by_exit else finding.rule if finding else "the rest of the line"
        return Verdict(Execution.RAN, Result.PASSED if may_pass else Result.FAILED, rule)

    def _suspects(self, verdicts: dict[Launch, Verdict], ways: set[int], was_stopped: bool) -> list[Launch]:
        flow = self.flow
        able = [launch for launch in flow.launches if was_stopped or 2 * launch.index + 1 in ways]
        able = [launch for launch in able if verdicts[launch].result is not Result.PASSED]
        last = [launch for launch in able if flow.leads_to[2 * launch.index + 1] == FAILS and not was_stopped]
        if any(verdicts[launch].result is Result.FAILED for launch in last or able):
            return []
        if loud := [launch for launch in last or able if self.evidence.signs(launch).failures]:
            return loud
        # A search that finds nothing fails without a word.
        has_probe = any(launch.program.nature <= Nature.READS for launch in last)
        if self.evidence.shell_gave_up or (has_probe and not TROUBLE.search(self.evidence.output)):
            return []
        return [launch for launch in last or able if not launch.program.row.failed] or last or able


@lru_cache(maxsize=4)
def _evidence(run: Run) -> Evidence:
    call = run.call
    ended = call.outcome in (Outcome.OK, Outcome.FAILED) or (
        call.outcome is Outcome.UNKNOWN and call.output is not None
    )
    was_killed = call.outcome is Outcome.FAILED and call.exit_code in _KILLED
    return Evidence(run.flow.launches, cleaned(call.output), ended and call.output is not None and not was_killed)
