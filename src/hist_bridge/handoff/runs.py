"""How each step of a shell call went. The call has one exit code and one output for all of them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from hist_bridge.handoff.checks import Signs, read_signs
from hist_bridge.handoff.facts import Place, Result
from hist_bridge.handoff.output import CRASH, TROUBLE, cleaned
from hist_bridge.handoff.programs import Effect
from hist_bridge.handoff.steps import Step, join
from hist_bridge.handoff.tools import Purpose
from hist_bridge.model import Call, Outcome

_UNFINISHED = {
    Outcome.REFUSED: Result.NOT_RUN,
    Outcome.INTERRUPTED: Result.INTERRUPTED,
    Outcome.RUNNING: Result.RUNNING,
}
_FAIL_SILENTLY = frozenset(
    {"grep", "rg", "egrep", "test", "[", "[[", "diff", "cmp", "which", "command", "pgrep", "lsof", "ls"}
)
COMMITTED = re.compile(r"^\[([^\]\n]{1,200}?) (?:\(\S{1,30}\) )?([0-9a-f]{7,40})\] (.*)", re.MULTILINE)


@dataclass(eq=False)
class Run:
    """The output is read only when a question needs it."""

    command: str
    steps: list[Step]
    call: Call
    place: Place
    cwd: str

    def folder(self, step: Step) -> str:
        return join(self.cwd, step.folder)

    @cached_property
    def output(self) -> str:
        return cleaned(self.call.output)

    @cached_property
    def _signs(self) -> dict[Step, Signs]:
        return {}

    def signs(self, step: Step) -> Signs:
        if step not in self._signs:
            self._signs[step] = read_signs(step.check, self.output) if step.check else Signs()
        return self._signs[step]

    @cached_property
    def _chain(self) -> list[Step]:
        """The last steps, joined by `&&`: those that the exit code speaks of."""
        if not self.steps or self.steps[-1].then == "&":
            return []
        stops_early = self.steps[0].program == "set" and re.match(r"-\w*e", "".join(self.steps[0].words[1:2]))
        joins = ("&&", ";") if stops_early else ("&&",)
        start = len(self.steps) - 1
        while start and self.steps[start - 1].then in joins:
            start -= 1
        # After `a || b`, success may be either's.
        skipped = start and self.steps[start - 1].then == "||" and self.call.outcome is Outcome.OK
        return [step for step in self.steps[start + bool(skipped) :] if not step.conditional]

    def took_effect(self, step: Step) -> bool:
        """Whether a step that changes something ran and, as far as the record shows, worked."""
        if self.call.outcome is Outcome.OK and step in self._chain and not step.piped:
            return True
        return self.result(step) in (Result.PASSED, Result.UNKNOWN)

    def result(self, step: Step) -> Result:
        outcome = self.call.outcome
        if outcome in _UNFINISHED:
            return _UNFINISHED[outcome]
        if outcome is Outcome.FAILED and step in self._chain:
            if step in self.suspects:
                return Result.FAILED
            if self.suspects and self.steps.index(step) > self.steps.index(self.suspects[-1]):
                return Result.NOT_RUN
            exited_well = bool(self.suspects) and self.steps.index(step) < self.steps.index(self.suspects[0])
        else:
            exited_well = outcome is Outcome.OK and step in self._chain
        if exited_well and not step.piped:
            return Result.FAILED if self._fails_despite_exit_code(step) else Result.PASSED
        return self._by_output(step)

    def _fails_despite_exit_code(self, step: Step) -> bool:
        """A script around the tests can swallow their exit code."""
        tests = [each for each in self.steps if each.check and each.check.purpose is Purpose.TEST]
        alone = all(each.effect is Effect.NONE or each is step for each in self.steps)
        return tests == [step] and alone and self.signs(step).ends_failing

    def _by_output(self, step: Step) -> Result:
        if self._follows_failure(step):
            return Result.NOT_RUN
        if self._is_named(step):
            return Result.FAILED
        if step.check is None:
            alone = all(each.effect is Effect.NONE or each is step for each in self.steps)
            return Result.FAILED if alone and CRASH.search(self.output[-1500:]) else Result.UNKNOWN
        signs = self.signs(step)
        if signs.failure:
            return Result.FAILED
        cut = 0 < step.head <= self.output.count("\n") + 1
        sifted = bool(step.filter) and not re.search(r"(?i)^(?!.* -v).*fail", step.filter[:300])
        if signs.success:
            return Result.UNKNOWN if signs.partial and (cut or sifted) else Result.PASSED
        if CRASH.search(self.output[-1500:]) and sum(each.effect > Effect.NONE for each in self.steps) == 1:
            return Result.FAILED
        return Result.PASSED if self._is_silent_success(step) else Result.UNKNOWN

    def _follows_failure(self, step: Step) -> bool:
        """`a && b; c`, where `a` is seen to have failed."""
        at = self.steps.index(step)
        while at and (before := self.steps[at - 1]).then == "&&":
            if not before.piped and (self._is_named(before) or self.signs(before).failure):
                return before.text != step.text
            at -= 1
        return False

    def _is_silent_success(self, step: Step) -> bool:
        tool = step.check and step.check.tool
        if not tool or tool.passed or step.filter or step.writes or step.then == "&" or "2>/dev/null" in step.text:
            return False
        recorded = self.call.outcome is not Outcome.UNKNOWN and self.call.output is not None
        return recorded and not step.conditional and not TROUBLE.search(self.output)

    def _is_named(self, step: Step) -> bool:
        """Whether the shell, or the program in the manner of Unix tools, complains under its name."""
        if not step.program or step.program not in self.output:
            return False
        name = re.escape(step.program[:100])
        missing = rf"\b{name}[\d.]*: (?:command )?not found|command not found: {name}\b|No module named '?{name}'?$"
        complaint = (
            rf"|^(?:[\w/()]{{1,20}}:(?: line)? ?\d{{0,5}}:? ?)?{name}:(?! warning)" if step.check is None else ""
        )
        return bool(re.search(missing + complaint, self.output, re.MULTILINE))

    @cached_property
    def suspects(self) -> list[Step]:
        """The step that made the call fail, or all that may have where the output does not say which."""
        chain = self._chain
        # `| tail` always succeeds, so the failure is elsewhere unless nothing else could have failed.
        able = [step for step in chain if step.effect > Effect.NONE and (not step.piped or step.filter)]
        able = able or [step for step in chain if step.effect > Effect.NONE]
        if named := next((step for step in chain if not step.piped and self._is_named(step)), None):
            return [named]
        able = self._after_last_success(able)
        if failing := [step for step in able if self.signs(step).failure]:
            return self._told_apart(failing)
        if self.call.exit_code in (1, 2, None) and not TROUBLE.search(self.output):
            if any(step.piped and step.filter for step in able):
                return []  # `| grep` found nothing.
            if probes := [step for step in able if step.program in _FAIL_SILENTLY]:
                return probes[-1:]
        work = [step for step in able if step.effect > Effect.READS]
        return [step for step in work if step.verb not in ("git add", "mkdir")] or work or able

    def _after_last_success(self, steps: list[Step]) -> list[Step]:
        for at in range(len(steps) - 2, -1, -1):
            signs = self.signs(steps[at])
            committed = steps[at].verb == "git commit" and COMMITTED.search(self.output)
            if committed or (signs.success and not signs.failure):
                return steps[at + 1 :]
        return steps

    def _told_apart(self, failing: list[Step]) -> list[Step]:
        """Of checks that all fit the failure, those whose own tool was heard, not only their runner."""
        heard = [step for step in failing if self.signs(step).tools and self.signs(step).ends_failing]
        return heard or failing
