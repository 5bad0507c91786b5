"""The failures that nothing later made good."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from hist_bridge.handoff.commits import had_nothing_to_commit
from hist_bridge.handoff.facts import Blocker, Place, Result
from hist_bridge.handoff.files import Ledger, touches
from hist_bridge.handoff.output import cleaned, in_order, telling_lines
from hist_bridge.handoff.programs import Effect, operands
from hist_bridge.handoff.runs import Run
from hist_bridge.handoff.steps import Step, join
from hist_bridge.handoff.verdicts import SETTLED, Verdict, Verdicts
from hist_bridge.model import Call

RECENT_TURNS = 3
_MAX_EXPLAINED = 8
_MAX_RIVALS = 200
_MAY_FAIL = ("kill", "pkill", "killall", "taskkill", "rmdir")  # Failing means that there was nothing to remove.


@dataclass(slots=True)
class FailedEdit:
    place: Place
    paths: list[str]
    call: Call


class Audit:
    """Goes through the runs from the newest, so that it knows at each what came later."""

    def __init__(self, runs: list[Run], ledger: Ledger, turns: int) -> None:
        self._ledger = ledger
        self._first_recent_turn = turns - RECENT_TURNS + 1
        self._later: dict[str, list[tuple[Run, Step]]] = {}
        self._succeeded: list[Step] = []
        self._scripted_edits: list[Run] = []
        self.verdicts = Verdicts()
        self.blockers: list[Blocker] = []
        for run in reversed(runs):
            self._visit(run, recent=run.place.turn >= self._first_recent_turn)

    def _visit(self, run: Run, recent: bool) -> None:
        broken: list[Step] = []
        failed_check = None
        for step in reversed(run.steps):
            if step.stashed:
                continue
            if step.check:
                folder = run.folder(step)
                shown = self._ledger.shown(folder)
                verdict = self.verdicts.add(run, step, step.check, "" if shown == folder else shown)
                if verdict and verdict.result is Result.FAILED:
                    failed_check = verdict
                    broken.insert(0, step)
            elif recent and self._is_open_command(run, step):
                broken.insert(0, step)
        if broken:
            self.blockers.append(self._blocker(run, broken, failed_check))

    def _is_open_command(self, run: Run, step: Step) -> bool:
        if not step.words or (step.effect <= Effect.READS and not self._written(run, step)):
            return False
        rivals = self._later.setdefault(_program(step), [])
        is_open = (
            _is_setback(run, step)
            and not any(
                _is_retry(later, step) and _ended(later_run, later) for later_run, later in rivals[-_MAX_RIVALS:]
            )
            and not any(
                _does_the_same(later, step) or _removes_instead(later, run, step)
                for later in self._succeeded[-_MAX_RIVALS:]
            )
            and not self._was_changed_later(self._written(run, step), run.place)
        )
        rivals.append((run, step))
        if step.effect in (Effect.UNKNOWN, Effect.CHANGES) and run.took_effect(step):
            self._succeeded.append(step)
        if step.effect is Effect.EDITS and touches(step) is None and run.took_effect(step):
            self._scripted_edits.append(run)
        return is_open

    def _written(self, run: Run, step: Step) -> list[str]:
        paths = (join(run.folder(step), touch.path) for touch in touches(step) or ())
        return [path for path in paths if not self._ledger.is_scratch(path)]

    def _was_changed_later(self, paths: list[str], place: Place) -> bool:
        files = self._ledger.files
        return bool(paths) and all(path in files and files[path].place > place for path in paths)

    def _blocker(self, run: Run, broken: list[Step], check: Verdict | None) -> Blocker:
        work = [step for step in run.steps if step.effect > Effect.NONE]
        parts = list(dict.fromkeys(step.bare for step in broken))
        blocker = Blocker(run.place, run.command, exit_code=run.call.exit_code, is_check=check is not None)
        if any(step not in broken and run.result(step) is Result.FAILED for step in work if step.effect > Effect.READS):
            blocker.command = " && ".join(parts)  # The rest has been made good.
        elif len(parts) < len({step.bare for step in work}):
            blocker.parts = parts
        if len(self.blockers) < _MAX_EXPLAINED:
            _explain(blocker, run.output_of(broken[0]) or run.output, run.signs(broken[0]).failure)
            retry = check and self.verdicts.retry_of(check)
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
    return run.result(step) in (*SETTLED, Result.UNKNOWN)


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


def _removes_instead(later: Step, run: Run, earlier: Step) -> bool:
    """Another program removed the very thing that the output says could not be removed."""
    if later.program == earlier.program or "remove" not in earlier.words[1:3] or "remove" not in later.words[1:3]:
        return False
    objects = {posixpath.basename(word) for word in operands(later.words[later.words.index("remove") + 1 :])}
    failures = (line for line in run.output_of(earlier).split("\n") if "failed to remove" in line.lower())
    return any(not objects.isdisjoint(re.findall(r"[\w.-]+", line)) for line in failures)


def _does_the_same(later: Step, earlier: Step) -> bool:
    """By another program, with the same verb and object: `uv pip install x` after `pip install x`."""
    mine, theirs = ({posixpath.basename(word) for word in operands(s.words[1:])} for s in (later, earlier))
    is_specific = len(theirs) > 1 or (mine == theirs == {"install"})
    return later.program != earlier.program and not earlier.code and is_specific and theirs <= mine
