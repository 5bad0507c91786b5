"""The last result of each check, and the failures that nothing later made good."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from hist_bridge.handoff.checks import Check
from hist_bridge.handoff.commits import had_nothing_to_commit
from hist_bridge.handoff.facts import Blocker, CheckResult, Place, Result
from hist_bridge.handoff.files import Ledger, touches
from hist_bridge.handoff.output import cleaned, in_order, telling_lines
from hist_bridge.handoff.programs import Effect, operands
from hist_bridge.handoff.runs import Run
from hist_bridge.handoff.steps import Step, join
from hist_bridge.model import Call

RECENT_TURNS = 3
_MAX_CHECKS = 200
_MAX_RECENT_RUNS = 1000
_MAX_EXPLAINED = 20
_SETTLED = (Result.PASSED, Result.FAILED)
_MAY_FAIL = ("kill", "pkill", "killall", "taskkill", "rmdir")  # Failing means that there was nothing to remove.


@dataclass(slots=True)
class FailedEdit:
    place: Place
    paths: list[str]
    call: Call


@dataclass(slots=True)
class _Checked:
    run: Run
    step: Step
    check: Check
    result: Result
    folder: str  # Below the project's, where the command itself went there.

    def settles(self, earlier: _Checked) -> bool:
        """Whether this later run leaves nothing for the earlier one to say."""
        mine, theirs = self.check, earlier.check
        if self.is_elsewhere(earlier.folder):
            return False
        if mine.includes(theirs):
            return True
        if self.result is not Result.PASSED:
            return False
        if mine.tool and mine.tool.proves and mine.spans(theirs):
            if mine.tool.proves == theirs.name:
                return True
            if theirs.tool and theirs.tool.proves == mine.tool.proves and theirs.tool.unbuilt:
                return bool(re.search(theirs.tool.unbuilt, earlier.run.output_of(earlier.step), re.MULTILINE))
        if not mine.is_whole or bool(mine.tool) == bool(theirs.tool):
            return False
        # A task and a tool: they are the same work if the task's output has the tool's lines.
        task, tool = (earlier, mine.tool) if mine.tool else (self, theirs.tool)
        heard = task.run.signs(task.step).tools
        if tool is None or (task is earlier and (len(heard) > 1 or not theirs.is_whole)):
            return False
        return tool.name in heard or (task is self and tool.commands[0] in self.run.output)

    def is_elsewhere(self, folder: str) -> bool:
        """Two packages of one repository have different tests under the same command."""
        nested = f"{folder}/".startswith(f"{self.folder}/") or self.folder.startswith(f"{folder}/")
        return bool(self.folder and folder) and not nested

    def fact(self) -> CheckResult:
        signs = self.run.signs(self.step)
        summary = {Result.PASSED: "" if signs.partial else signs.success, Result.FAILED: signs.failure}
        command = f"cd {self.folder} && {self.step.bare}" if self.folder else self.step.bare
        result = self.result
        if result is Result.FAILED and len(self.run.suspects) > 1 and self.step in self.run.suspects:
            result = Result.UNKNOWN
        return CheckResult(
            self.run.place, command, self.check.purpose, result, summary.get(result, ""), self.check.is_whole
        )


class Audit:
    """Goes through the runs from the newest, so that the output of one that was superseded is never read."""

    def __init__(self, runs: list[Run], ledger: Ledger, turns: int) -> None:
        self._ledger = ledger
        self._first_recent_turn = turns - RECENT_TURNS + 1
        self._checked: list[_Checked] = []
        self._seen: set[tuple[Check, str]] = set()
        self._later: dict[str, list[tuple[Run, Step]]] = {}
        self._scripted_edits: list[Run] = []
        self._unread: set[Check] = set()
        self.checks: list[CheckResult] = []
        self.blockers: list[Blocker] = []
        for age, run in enumerate(reversed(runs)):
            self._visit(run, recent=run.place.turn >= self._first_recent_turn and age < _MAX_RECENT_RUNS)

    @property
    def unread_checks(self) -> int:
        return len(self._unread)

    def _visit(self, run: Run, recent: bool) -> None:
        broken: list[Step] = []
        for step in reversed(run.steps):
            if step.stashed:
                continue
            if step.check:
                is_open = self._is_open_check(run, step, step.check)
            else:
                is_open = recent and self._is_open_command(run, step)
            if is_open:
                broken.insert(0, step)
        if broken:
            self.blockers.append(self._blocker(run, broken))

    def _subfolder(self, run: Run, step: Step) -> str:
        folder = run.folder(step)
        return "" if (shown := self._ledger.shown(folder)) == folder else shown

    def _is_open_check(self, run: Run, step: Step, check: Check) -> bool:
        folder = self._subfolder(run, step)
        if (check, folder) in self._seen:
            return False
        if len(self._checked) >= _MAX_CHECKS:
            self._unread.add(check)
            return False
        this = _Checked(run, step, check, Result.UNKNOWN, folder)
        later = [each for each in self._checked if each.settles(this)]
        if any(each.result in _SETTLED for each in later):
            self._seen.add((check, folder))
            return False
        this.result = run.result(step)
        if this.result is Result.NOT_RUN or (later and this.result not in _SETTLED):
            return False
        self._checked.append(this)
        if not any(each.place == run.place and each.command.endswith(step.bare) for each in self.checks):
            self.checks.append(this.fact())
        return this.result is Result.FAILED

    def _is_open_command(self, run: Run, step: Step) -> bool:
        if not step.words or (step.effect <= Effect.READS and not self._written(run, step)):
            return False
        rivals = self._later.setdefault(_program(step), [])
        is_open = (
            _is_setback(run, step)
            and not any(_is_retry(later, step) and _ended(later_run, later) for later_run, later in rivals)
            and not self._was_changed_later(self._written(run, step), run.place)
        )
        rivals.append((run, step))
        if step.effect is Effect.EDITS and touches(step) is None and run.took_effect(step):
            self._scripted_edits.append(run)
        return is_open

    def _written(self, run: Run, step: Step) -> list[str]:
        paths = (join(run.folder(step), touch.path) for touch in touches(step) or ())
        return [path for path in paths if not self._ledger.is_scratch(path)]

    def _was_changed_later(self, paths: list[str], place: Place) -> bool:
        files = self._ledger.files
        return bool(paths) and all(path in files and files[path].place > place for path in paths)

    def _blocker(self, run: Run, broken: list[Step]) -> Blocker:
        work = [step for step in run.steps if step.effect > Effect.NONE]
        parts = list(dict.fromkeys(step.bare for step in broken))
        blocker = Blocker(run.place, run.command, exit_code=run.call.exit_code, is_check=any(s.check for s in broken))
        if any(step not in broken and run.result(step) is Result.FAILED for step in work if step.effect > Effect.READS):
            blocker.command = " && ".join(parts)  # The rest has been made good.
        elif len(parts) < len({step.text for step in work}):
            blocker.parts = parts
        if len(self.blockers) < _MAX_EXPLAINED:
            _explain(blocker, run.output_of(broken[0]) or run.output, run.signs(broken[0]).failure)
        if check := broken[0].check:
            retries = (
                each for each in self._checked if each.run.place > run.place and each.result is not Result.FAILED
            )
            folder = self._subfolder(run, broken[0])
            heard = {check.name, *run.signs(broken[0]).tools}
            retry = next((each for each in retries if each.check.name in heard and not each.is_elsewhere(folder)), None)
            blocker.retry = retry.fact() if retry else None
        return blocker

    def add_edits(self, edits: Iterable[FailedEdit]) -> None:
        """Give the newest first."""
        namesakes: dict[tuple[str, int], Place] = {}
        for file in reversed(self._ledger.newest_first()):
            for turn in (file.first_turn, file.place.turn):
                namesakes[posixpath.basename(file.path), turn] = file.place
        seen: set[str] = set()
        for edit in (edit for edit in edits if edit.place.turn >= self._first_recent_turn):
            paths = [path for path in edit.paths if path not in seen and not self._ledger.is_scratch(path)]
            seen.update(paths)
            if not (paths := [path for path in paths if not self._was_mended(path, edit.place, namesakes)]):
                continue
            # A patch fails whole for one file's sake, and is then written anew.
            output = cleaned(edit.call.output)
            at_fault = [path for path in edit.paths if posixpath.basename(path) in output[:500]]
            if not at_fault or not set(at_fault).isdisjoint(paths):
                lines = [line[:200] for line in output.strip().split("\n", 2)[:2] if line]
                shown = [self._ledger.shown(path) for path in paths]
                self.blockers.append(Blocker(edit.place, paths=shown, lines=lines, key_lines=lines))
        self.blockers.sort(key=lambda blocker: -blocker.place.order)

    def _was_mended(self, path: str, place: Place, namesakes: dict[tuple[str, int], Place]) -> bool:
        """By a later change to it, one in that turn to a file of its name (a wrong folder), or a script naming it."""
        name = posixpath.basename(path)
        if self._was_changed_later([path], place) or namesakes.get((name, place.turn), place) > place:
            return True
        return any(run.place > place and name in run.command for run in self._scripted_edits)


def _is_setback(run: Run, step: Step) -> bool:
    """Whether a command that is no check failed, and in a way that leaves something undone."""
    if run.place.by == "subagent" or step.program in _MAY_FAIL or step.then == "||":
        return False
    if run.result(step) is not Result.FAILED or had_nothing_to_commit(run, step):
        return False
    if step.program == "rm":
        return "No such file" not in run.output
    # An agent that hides a program's exit code is often trying its error messages.
    return step in run.suspects or step.effect >= Effect.CHANGES or "Traceback (" in run.output_of(step)


def _explain(blocker: Blocker, output: str, verdict: str) -> None:
    lines = telling_lines(output, verdict)
    blocker.lines, blocker.key_lines = in_order(lines, output), in_order(lines[:3], output)


def _ended(run: Run, step: Step) -> bool:
    """A retry that failed too takes the earlier failure's place; so does one that shows no sign of failing."""
    return run.result(step) in (*_SETTLED, Result.UNKNOWN)


def _launched(step: Step) -> list[str]:
    """`bash ./run.sh` and `./run.sh` are the same."""
    given = [posixpath.basename(word.rstrip("/")) for word in operands(step.words[1:])]
    is_script = (
        step.program in ("python", "node", "bash", "sh", "zsh", "ruby", "tsx", "bun") and given and not step.code
    )
    return given if is_script else [step.verb, *given]


def _program(step: Step) -> str:
    return _launched(step)[0].lower()


def _is_retry(later: Step, earlier: Step) -> bool:
    """Of two steps with the same program."""
    if earlier.program in ("git", "gh", "glab"):
        return True
    mine, theirs = (set(re.findall(r"\w+", s.code[:5000]) if s.code else _launched(s)[1:]) for s in (later, earlier))
    return (theirs <= mine and bool(later.code) == bool(earlier.code)) or 2 * len(mine & theirs) >= len(mine | theirs)
