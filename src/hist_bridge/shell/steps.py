"""The programs of one shell call. The output is read only when a question needs it."""

from __future__ import annotations

from typing import Any

from hist_bridge.model import Call, Ran
from hist_bridge.shell.facts import (
    Committed,
    Effect,
    Execution,
    FileTouched,
    Nature,
    Purpose,
    Result,
    Touch,
    UnnamedFilesChanged,
    Verdict,
)
from hist_bridge.text import Text


def steps_of(ran: Ran, call: Call, folder: str = "") -> list[Step]:
    """In the order typed. `folder` is where the call ran, if `ran` does not say."""
    from hist_bridge.handoff import runs, steps

    line = ran.command.read()
    place: Any = None
    run = runs.Run(line, steps.steps_of(line), call, place, join_path(folder, ran.cwd or ""))
    return [Step(run, step) for step in run.steps if step.effect or step.writes]


def join_path(folder: str, path: str) -> str:
    from hist_bridge.handoff.steps import join

    return join(folder, path)


def cause_lines(output: Text | None, most: int = 6) -> list[str]:
    """The lines of any output that best name what went wrong, in their order."""
    from hist_bridge.handoff.output import cleaned, in_order, telling_lines

    return in_order(telling_lines(cleaned(output), most=most), cleaned(output))


class Step:
    """One program of a command line. Its attributes cost nothing; its properties may read the output."""

    def __init__(self, run: Any, step: Any) -> None:
        self._run, self._step = run, step
        self.text: str = step.bare  # As typed, without redirections and what it is piped to.
        self.folder: str = run.folder(step)  # Where it ran, after any `cd`.
        self.nature = Nature(int(step.effect))
        self.purpose: Purpose | None = Purpose(step.check.purpose) if step.check else None  # Set on a check.
        self.is_whole: bool = bool(step.check and step.check.is_whole)  # A check that no path or filter narrows.
        self.action: str = step.verb  # `git push`, `pytest`, `test`, `migrate.py`: without wrappers.
        self.targets = frozenset(word for word in step.words[1:] if not word.startswith("-"))
        self.is_dry_run: bool = "--dry-run" in step.words
        self.is_inline: bool = bool(step.code)  # Code given to an interpreter on the command line.
        self.is_stashed: bool = step.stashed  # It ran with the changes put aside, so it says nothing of them.

    @property
    def verdict(self) -> Verdict:
        result = self._run.result(self._step).value
        if result in ("passed", "failed"):
            return Verdict(Execution.RAN, Result(result), "exit code")
        return Verdict(Execution.NOT_RUN if result == "not run" else Execution.MAY_HAVE_RUN, Result.UNKNOWN, "no proof")

    @property
    def is_setback(self) -> bool:
        """Whether it failed and left something undone: no probe, nothing that the line itself allowed for."""
        return self.nature > Nature.CHORE and self.verdict.result is Result.FAILED

    @property
    def summary(self) -> str:
        """A check's own line on how it went, such as `3 passed in 0.1s`, if there is one."""
        signs = self._run.signs(self._step)
        return str(signs.failure or signs.success)

    def cause(self, most: int = 6) -> list[str]:
        """The lines of its output that best name why it failed, in their order."""
        return cause_lines(self._run.call.output, most)

    @property
    def effects(self) -> list[Effect]:
        """What it did, or may have done. Nothing if it did not run."""
        from hist_bridge.handoff import commits, files

        if self._step.verb == "git commit":
            commit = commits.commit_of(self._run, self._step)
            return [Committed(commit.subject, commit.hash, commit.branch)] if commit else []
        found = files.touches(self._step) if self._run.took_effect(self._step) else []
        if found is None:
            return [UnnamedFilesChanged()]
        touches = {"deleted": Touch.DELETED, "moved": Touch.MOVED, "restored by git": Touch.RESTORED}
        return [
            FileTouched(
                join_path(self.folder, path),
                touches.get(fate, Touch.WRITTEN),
                origin and join_path(self.folder, origin),
            )
            for path, fate, origin in found
        ]

    def covers(self, earlier: Step) -> bool:
        """Whether it does all that an earlier step did, so that its result takes the place of that one's.

        A check covers the same or a narrower one. Another program covers the same action on the same target.
        """
        if self._step.check and earlier._step.check:
            return bool(self._step.check.includes(earlier._step.check))
        return self.action == earlier.action and self.targets >= earlier.targets and not self.is_dry_run

    def corrects(self, earlier: Step) -> bool:
        """Whether it looks like an earlier step typed again with a small change."""
        return self.action == earlier.action
