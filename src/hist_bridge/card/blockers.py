"""The last result of each check, and the failures that nothing later made good.

Events are taken from the newest, so that the output of a run which was superseded is never read.
"""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field
from itertools import islice

from hist_bridge.card.events import SUBAGENT, Event, Place
from hist_bridge.card.ledger import Ledger
from hist_bridge.model import Conversation, Kind, Outcome
from hist_bridge.shell import Execution, FileTouched, MergeStopped, Result, Step, Touch, cause_lines, join_path

RECENT_TURNS = 3
_MAX_RIVALS = 200  # How many later events each one is compared with, so that the time stays linear.
_MAX_MESSAGES_TO_COMMENT = 8
_CAUSE_LINES = 8
_ENDED = (Outcome.OK, Outcome.FAILED)
_TEST_NAME = re.compile(r"\b(?:Test[A-Z_]|test_)\w+(?![\w.])")


@dataclass(slots=True)
class CheckRun:
    """The latest run of a check."""

    place: Place
    step: Step
    outcome: Outcome
    failed_before: Place | None = None  # Set where this run's own result is unknown.


@dataclass(slots=True)
class Blocker:
    event: Event
    paths: list[str] = field(default_factory=list)  # Of a failed edit.
    comment: str = ""  # What the agent said next.
    retry: CheckRun | None = None  # A later run that does not settle it: of a part, or one that did not end.

    @property
    def place(self) -> Place:
        return self.event.place

    @property
    def is_located(self) -> bool:
        """Whether the record shows which program of its command line failed."""
        return self.event.step is None or self.event.step.verdict.result is Result.FAILED

    @property
    def rule(self) -> str:
        return self.event.step.verdict.rule if self.event.step else "the tool failed"

    def cause(self, most: int = _CAUSE_LINES) -> list[str]:
        step = self.event.step
        return step.cause(most) if step else cause_lines(self.event.call.output, 2)


class Standing:
    """Each list is newest first."""

    def __init__(self, conversation: Conversation, events: list[Event], ledger: Ledger) -> None:
        self.checks: list[CheckRun] = []
        self.blockers: list[Blocker] = []
        self.overtaken: list[tuple[Event, str]] = []
        """Recent failures of commands and edits that are no blockers, each with the rule that says so."""
        self._messages = conversation.messages
        self._ledger = ledger
        self._later: list[Event] = []  # Those of the recent turns, newest first.
        self._superseded: set[tuple[str, str]] = set()
        for event in reversed(events):
            if event.step and event.step.is_stashed:
                continue
            is_recent = event.place.turn > conversation.turns - RECENT_TURNS
            if event.step and event.is_check:
                self._add_check(event, event.step)
            elif is_recent and event.place.by != SUBAGENT and self._is_failure(event):
                if rule := self._overtaking_rule(event):
                    self.overtaken.append((event, rule))
                else:
                    self._add_blocker(Blocker(event, self._paths_at_fault(event) if event.edits else []))
            if is_recent:
                self._later.append(event)

    def _add_check(self, event: Event, step: Step) -> None:
        if (step.text, step.folder) in self._superseded:
            return
        reruns = [run for run in self.checks[-_MAX_RIVALS:] if run.step.covers(step)]
        if any(run.step.verdict.result is not Result.UNKNOWN for run in reruns):
            self._superseded.add((step.text, step.folder))
            return
        if step.verdict.execution is Execution.NOT_RUN:
            return
        if ended := [run for run in reruns if run.outcome in _ENDED and run.step.verdict.execution is Execution.RAN]:
            # The latest run is what counts, though its result is unknown.
            if step.verdict.result is not Result.UNKNOWN:
                ended[-1].failed_before = event.place if step.verdict.result is Result.FAILED else None
                self._superseded.add((step.text, step.folder))
            return
        if step.is_setback:
            self._add_blocker(Blocker(event, retry=reruns[0] if reruns else self._partial_rerun(step)))
        if not reruns or step.verdict.result is not Result.UNKNOWN:
            self.checks.append(CheckRun(event.place, step, event.call.outcome))

    def _partial_rerun(self, failed: Step) -> CheckRun | None:
        """A later pass of a test that the failure names."""
        names = set(_TEST_NAME.findall(" ".join(failed.cause()))) - set(_TEST_NAME.findall(failed.text))
        for run in self.checks[-_MAX_RIVALS:]:
            if names & set(_TEST_NAME.findall(run.step.text)) and run.step.verdict.result is Result.PASSED:
                return run
        return None

    def _add_blocker(self, blocker: Blocker) -> None:
        if self.blockers and self.blockers[-1].event.call is blocker.event.call and not blocker.is_located:
            return  # The whole command line stands for all its suspects.
        start = blocker.place.position + 1
        for message in self._messages[start : start + _MAX_MESSAGES_TO_COMMENT]:
            if message.kind is Kind.PROMPT or blocker.place.by == SUBAGENT:
                break
            if message.kind is Kind.REPLY:
                blocker.comment = message.text.read().strip()
                break
        self.blockers.append(blocker)

    def _is_failure(self, event: Event) -> bool:
        if event.step:
            return event.step.is_setback and not self._ledger.files.is_temporary(event.step.folder)
        return event.call.outcome is Outcome.FAILED and bool(self._paths_at_fault(event))

    def _paths_at_fault(self, event: Event) -> list[str]:
        """A patch fails whole for one file's sake, which its error names."""
        files = self._ledger.files
        paths = [join_path(files.project, edit.path) for edit in event.edits]
        error = event.call.output.read()[:500] if event.call.output else ""
        named = [path for path in paths if posixpath.basename(path) in error]
        return [path for path in named or paths if not files.is_temporary(path)]

    def _overtaking_rule(self, failure: Event) -> str:
        step = failure.step
        if step and any(isinstance(effect, MergeStopped) for effect in step.effects):
            ends = [*self._ledger.merge_ends, *(commit.place for commit in self._ledger.commits)]
            if any(end > failure.place for end in ends):
                return "the merge or rebase was ended"
        later = (event for event in reversed(self._later) if event.call is not failure.call)
        next_call = None
        for event in islice(later, _MAX_RIVALS):
            next_call = next_call or event.call
            if rule := self._supersedes(event, failure, is_next=event.call is next_call):
                return rule
        return ""

    def _supersedes(self, later: Event, failure: Event, is_next: bool) -> str:
        """The rule by which a later event takes the place of a failed command or edit, if there is one."""
        step, failed = later.step, failure.step
        if step and step.verdict.execution is Execution.NOT_RUN:
            return ""
        if step and failed and later.call.outcome in _ENDED:
            if step.covers(failed):
                return "the same action was run again on the same target"
            if is_next and step.corrects(failed):
                return "the next call corrected it"
        if (failed is None or failed.is_inline) and step and later.is_check and step.verdict.result is Result.PASSED:
            return "a later check passed"
        if failed is None:
            # By name alone, since an edit often fails for being aimed at the wrong folder.
            names = {posixpath.basename(path) for path in self._paths_at_fault(failure)}
            if names & self._names_changed(later) or (step and any(name in step.text for name in names)):
                return "the file was changed later"
            if names & {posixpath.basename(join_path("", edit.path)) for edit in later.edits}:
                return "the edit was tried again" if later.call.outcome is Outcome.FAILED else ""
        return ""

    def _names_changed(self, event: Event) -> set[str]:
        effects = event.effects(self._ledger.files.project)
        touched = (effect for effect in effects if isinstance(effect, FileTouched) and effect.touch is not Touch.READ)
        return {posixpath.basename(effect.path) for effect in touched}
