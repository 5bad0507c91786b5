"""The last result of each check. A run stands until a later one that covers it passes or fails."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hist_bridge.handoff.checks import Check
from hist_bridge.handoff.facts import CheckResult, Result
from hist_bridge.handoff.runs import Run
from hist_bridge.handoff.steps import Step

SETTLED = (Result.PASSED, Result.FAILED)
_QUOTED = 12  # Past the newest few, a clean exit code is taken at its word and the output is left unread.
_MAX_RIVALS = 200


@dataclass(slots=True, eq=False)
class Verdict:
    run: Run
    step: Step
    check: Check
    folder: str  # Below the project's, if it ran there.
    result: Result = Result.UNKNOWN

    def covers(self, earlier: Verdict) -> bool:
        mine, theirs = self.check, earlier.check
        if self.folder and self.is_elsewhere(earlier.folder):
            return False
        if mine.includes(theirs):
            return True
        if self.result is not Result.PASSED:
            return False
        return self._proves(earlier) if mine.tool and theirs.tool else self._is_same_work(earlier)

    def _proves(self, earlier: Verdict) -> bool:
        """Tests that pass were compiled."""
        build, theirs = self.check.tool and self.check.tool.proves, earlier.check.tool
        if not build or not theirs or not self.check.spans(earlier.check):
            return False
        if theirs.proves == build and theirs.unbuilt:
            return bool(re.search(theirs.unbuilt, earlier.run.output_of(earlier.step), re.MULTILINE))
        return theirs.name == build

    def _is_same_work(self, earlier: Verdict) -> bool:
        """A task and a tool are, if the task's output has the tool's lines."""
        mine, theirs = self.check, earlier.check
        tool = mine.tool or theirs.tool
        if tool is None or not mine.is_whole:
            return False
        if mine.tool:
            return earlier.run.signs(earlier.step).tools == {tool.name} and theirs.is_general
        return tool.name in self.run.signs(self.step).tools or any(
            f" {name}" in self.run.announced for name in tool.commands
        )

    def is_elsewhere(self, folder: str) -> bool:
        """Two packages of one repository have different tests under the same command."""
        nested = f"{folder}/".startswith(f"{self.folder}/") or self.folder.startswith(f"{folder}/")
        return bool(self.folder and folder) and not nested

    def fact(self, quoted: bool = False) -> CheckResult:
        command = f"cd {self.folder} && {self.step.bare}" if self.folder else self.step.bare
        result, summary = self.result, ""
        if result is Result.FAILED and len(self.run.suspects) > 1 and self.step in self.run.suspects:
            result = Result.UNKNOWN
        elif quoted and result in SETTLED:
            signs = self.run.signs(self.step)
            summary = signs.failure if result is Result.FAILED else "" if signs.partial else signs.success
        return CheckResult(self.run.place, command, self.check.purpose, result, summary, self.check.is_whole)


class Verdicts:
    """Takes runs from the newest, so that the output of one that was superseded is never read."""

    def __init__(self) -> None:
        self.standing: list[Verdict] = []
        self._superseded: set[tuple[Check, str]] = set()
        self._by_key: dict[str, list[Verdict]] = {}

    def add(self, run: Run, step: Step, check: Check, folder: str) -> Verdict | None:
        """None if a later run leaves nothing for this one to say."""
        if (check, folder) in self._superseded:
            return None
        this = Verdict(run, step, check, folder)
        was_rerun = False
        for key in check.wider_keys:
            for later in self._by_key.get(key, ())[:_MAX_RIVALS]:
                if later.covers(this):
                    if later.result in SETTLED:
                        self._superseded.add((check, folder))
                        return None
                    was_rerun = True
        this.result = run.result(step)
        if (len(self.standing) < _QUOTED or check.is_whole) and run.fails_despite_exit_code(step):
            this.result = Result.FAILED
        if this.result is Result.NOT_RUN or (was_rerun and this.result not in SETTLED):
            return None
        self.standing.append(this)
        for key in check.keys:
            self._by_key.setdefault(key, []).append(this)
        return this

    def retry_of(self, failed: Verdict) -> Verdict | None:
        """The latest run of a part of it that passed, or of all of it that has no known result."""
        heard = failed.run.signs(failed.step).tools if failed.check.is_whole else frozenset()
        for each in self.standing[:_MAX_RIVALS]:
            if each.run.place > failed.run.place and each.result is not Result.FAILED:
                related = failed.check.includes(each.check) or each.check.includes(failed.check)
                if (related or each.check.name in heard) and not each.is_elsewhere(failed.folder):
                    return each
        return None

    def facts(self) -> list[CheckResult]:
        """`make lint test` is two checks and one line."""
        found: dict[tuple[int, str], CheckResult] = {}
        for rank, verdict in enumerate(self.standing):
            fact = verdict.fact(quoted=rank < _QUOTED or verdict.check.is_whole)
            found.setdefault((fact.place.order, fact.command), fact)
        return list(found.values())
