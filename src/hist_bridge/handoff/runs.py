"""How each step of a shell call went. The call has one exit code and one output for all of them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

from hist_bridge.handoff.checks import Signs, read_signs
from hist_bridge.handoff.facts import Place, Result
from hist_bridge.handoff.output import CRASH, TROUBLE, cleaned
from hist_bridge.handoff.programs import Effect, names
from hist_bridge.handoff.steps import Step, join
from hist_bridge.handoff.tools import Purpose
from hist_bridge.model import Call, Outcome

COMMITTED = re.compile(r"^\[[^\]\n]{1,200}? ([0-9a-f]{7,40})\] (.*)", re.MULTILINE)
_PLAIN = {Outcome.OK: Result.PASSED, Outcome.FAILED: Result.FAILED}
_WORKED = (Result.PASSED, Result.UNKNOWN)
_UNFINISHED = {
    Outcome.REFUSED: Result.NOT_RUN,
    Outcome.INTERRUPTED: Result.INTERRUPTED,
    Outcome.RUNNING: Result.RUNNING,
}
_FAIL_SILENTLY = names("grep rg egrep test [ [[ diff cmp which command pgrep lsof ls cat")
_COMPLAIN_BY_NAME = ("git add", "mkdir", "rm", "mv", "cp", "touch", "chmod", "sed")
_EXIT_VARIABLE = re.compile(r"\$\?|\$\{PIPESTATUS\[0\]\}|\$\{?pipestatus\[1\]\}?|\$LASTEXITCODE")
_END_CHARS = 1500


@dataclass(eq=False)
class Run:
    """The output is read only when a question needs it."""

    command: str
    steps: list[Step]
    call: Call
    place: Place
    cwd: str
    _signs: dict[Step, Signs] = field(default_factory=dict)
    _results: dict[Step, Result] = field(default_factory=dict)

    def folder(self, step: Step) -> str:
        return join(self.cwd, step.folder) if step.folder else self.cwd

    @cached_property
    def output(self) -> str:
        return cleaned(self.call.output)

    @cached_property
    def _stretches(self) -> dict[Step, tuple[str, list[Step]]]:
        """Agents `echo` a heading between commands. That tells which steps share which part of the output."""
        stretches: dict[Step, tuple[str, list[Step]]] = {}
        output, start = f"\n{self.output}\n", 0
        group: list[Step] = []
        for step in self.steps:
            if step.label and not step.conditional and (at := output.find(f"\n{step.label}\n", start)) >= 0:
                stretches |= dict.fromkeys(group, (output[start:at].strip("\n"), group))
                start, group = at + len(step.label) + 1, []
            elif step.effect > Effect.NONE:
                group.append(step)
        return stretches | dict.fromkeys(group, (output[start:].strip("\n"), group))

    def output_of(self, step: Step) -> str:
        if step.is_muted:
            return ""
        return self._stretches[step][0] if step in self._stretches else self.output

    def _is_alone(self, step: Step) -> bool:
        """Whether nothing else can have printed its part of the output."""
        sharing = self._stretches[step][1] if step in self._stretches else []
        return all(each.text == step.text or each.is_muted for each in sharing)

    def signs(self, step: Step) -> Signs:
        if step not in self._signs:
            self._signs[step] = read_signs(step.check, self.output_of(step)) if step.check else Signs()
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
        return self.result(step) in _WORKED

    def result(self, step: Step) -> Result:
        if len(self.steps) == 1 and not step.piped and step.then == ";" and self.call.outcome in _PLAIN:
            return _PLAIN[self.call.outcome]
        if step not in self._results:
            self._results[step] = _UNFINISHED.get(self.call.outcome) or self._result(step)
        return self._results[step]

    def _result(self, step: Step) -> Result:
        exited_well = self.call.outcome is Outcome.OK and step in self._chain
        if self.call.outcome is Outcome.FAILED and step in self._chain and self.suspects:
            if step in self.suspects:
                return Result.FAILED
            if step.order > self.suspects[-1].order:
                return Result.NOT_RUN
            exited_well = step.order < self.suspects[0].order
        if exited_well and not step.piped:
            return Result.PASSED
        if self._follows_failure(step):
            return Result.NOT_RUN
        if echoed := self._echoed(step):
            return echoed
        if self._is_named(step):
            return Result.FAILED
        if step.check:
            return self._check_by_output(step)
        return Result.FAILED if self._crashed(step) else Result.UNKNOWN

    def fails_despite_exit_code(self, step: Step) -> bool:
        """A script around the tests can swallow their exit code."""
        is_test = step.check is not None and step.check.purpose is Purpose.TEST
        return is_test and self.result(step) is Result.PASSED and self._is_alone(step) and self.signs(step).ends_failing

    @cached_property
    def announced(self) -> str:
        """Task runners print the commands that they run."""
        return " ".join(re.findall(r"\n[$>]( .{1,200})", f"\n{self.output}"))

    def _crashed(self, step: Step) -> bool:
        return self._is_alone(step) and bool(CRASH.search(self.output_of(step)[-_END_CHARS:]))

    def _echoed(self, step: Step) -> Result | None:
        """By `a; echo "exit $?"`, `a && echo fine` or `a || echo broken`."""
        following = self.steps[step.order + 1 : step.order + 3]
        if not following or following[0].program != "echo" or step.conditional:
            return None
        said = " ".join(following[0].words[1:])[:200]
        if (variable := _EXIT_VARIABLE.search(said)) and not (step.piped and variable[0] == "$?"):
            before, after = re.escape(said[: variable.start()]), re.escape(said[variable.end() :])
            codes = set(re.findall(rf"(?m)^{before}(\d{{1,3}}){after}$", self.output_of(step) or self.output))
            return None if len(codes) != 1 else Result.PASSED if codes == {"0"} else Result.FAILED
        if not step.piped:
            for before_echo, echo in zip([step, *following], following, strict=False):
                printed = echo.label and f"\n{echo.label}\n" in f"\n{self.output}\n"
                if printed and before_echo.then in ("&&", "||"):
                    return Result.PASSED if before_echo.then == "&&" else Result.FAILED
        return None

    def _check_by_output(self, step: Step) -> Result:
        signs = self.signs(step)
        if signs.failure:
            return (
                Result.UNKNOWN if signs.success and self._has_twin(step) and not signs.ends_failing else Result.FAILED
            )
        cut = 0 < step.head <= self.output_of(step).count("\n") + 1 and bool(self.output_of(step))
        sifted = bool(step.filter) and not step.shows_failures
        if signs.success:
            return Result.UNKNOWN if signs.partial and (cut or sifted) else Result.PASSED
        if self._crashed(step):
            return Result.FAILED
        return Result.PASSED if not cut and self._is_silent_success(step) else Result.UNKNOWN

    def _has_twin(self, step: Step) -> bool:
        """Whether another run of the same tool printed into the same part of the output."""
        sharing = self._stretches[step][1]
        return any(
            each is not step and each.check and step.check and each.check.name == step.check.name for each in sharing
        )

    def _follows_failure(self, step: Step) -> bool:
        """`a && b; c`, where `a` is seen to have failed."""
        before = self.steps[step.order - 1]
        if not step.order or before.then != "&&" or before.text == step.text:
            return False
        result = self.result(before)
        return result is Result.NOT_RUN or (result is Result.FAILED and not before.piped)

    def _is_silent_success(self, step: Step) -> bool:
        tool = step.check and step.check.tool
        if not tool or step.writes or step.then == "&" or step.conditional or "2>/dev/null" in step.text:
            return False
        drops_noise = " -v" in step.filter and step.shows_failures
        if (step.filter or tool.passed) and not (drops_noise and (not tool.passed or "ok" in step.filter)):
            return False
        recorded = self.call.outcome is not Outcome.UNKNOWN and self.call.output is not None
        return recorded and not TROUBLE.search(self.output_of(step))

    def _is_named(self, step: Step) -> bool:
        """Whether the shell, or the program in the manner of Unix tools, complains under its name."""
        output = self.output_of(step)
        if not step.program or step.program not in output:
            return False
        if not any(sign in output for sign in (f"{step.program}:", "not found", "No module named")):
            return False
        name = re.escape(step.program[:100])
        pattern = rf"\b{name}[\d.]*: (?:command )?not found|command not found: {name}\b|No module named '?{name}'?$"
        if step.effect in (Effect.NONE, Effect.READS, Effect.EDITS):  # Others log under their name too.
            pattern += rf"|^(?:[\w/()]{{1,20}}:(?: line)? ?\d{{0,5}}:? ?)?{name}:(?! warning)"
        return bool(re.search(pattern, output, re.MULTILINE))

    @cached_property
    def suspects(self) -> list[Step]:
        """The step that made the call fail, or all that may have where the output does not say which."""
        if self.call.outcome is not Outcome.FAILED:
            return []
        if len(self.steps) == 1 and not self.steps[0].filter:
            return self.steps
        chain = self._after_last_success(self._chain)
        if named := next((step for step in chain if not step.piped and self._is_named(step)), None):
            return [named]
        # `| tail` always succeeds, so the failure is elsewhere unless nothing else could have failed.
        able = [step for step in chain if step.effect > Effect.NONE and (not step.piped or step.filter)]
        able = able or [step for step in chain if step.effect > Effect.NONE]
        if failing := [step for step in able if self.signs(step).failure]:
            heard = [step for step in failing if self.signs(step).tools and self.signs(step).ends_failing]
            return heard or failing
        if self.call.exit_code in (1, 2, None) and not CRASH.search(self.output):
            if any(step.piped and step.filter for step in able):
                return []  # `| grep` found nothing.
            probes = [step for step in able if step.program in _FAIL_SILENTLY]
            if probes and (not TROUBLE.search(self.output) or "no matches found" in self.output):
                return probes[-1:]
        work = [step for step in able if step.effect > Effect.READS]
        return [step for step in work if step.verb not in _COMPLAIN_BY_NAME] or work or able

    def _after_last_success(self, chain: list[Step]) -> list[Step]:
        """From the last step of the chain that is seen to have been reached, up to an `echo` that was not."""
        lines = f"\n{self.output}\n"
        start, end = 0, len(chain)
        for at, step in enumerate(chain[:-1]):
            signs = self.signs(step)
            passed = signs.success and not signs.failure and not signs.partial
            printed = step.label and lines.count(f"\n{step.label}\n") >= sum(
                each.label == step.label for each in self.steps[: step.order + 1]
            )
            if passed or printed or (step.verb == "git commit" and COMMITTED.search(lines)):
                start, end = at + 1, len(chain)
            elif step.label and at > start and self.output:
                end = min(end, at)
        return chain[start:end]
