"""The failures that nothing later made good: of checks at any age, and of other commands and edits of late."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from hist_bridge.card.checks import MAX_RIVALS, CheckRun, has_passed
from hist_bridge.card.events import SUBAGENT, Event, Place
from hist_bridge.card.files import Files
from hist_bridge.card.ledger import Ledger
from hist_bridge.model import Conversation, Kind, Outcome
from hist_bridge.render.quoting import printable
from hist_bridge.shell import Execution, FileTouched, MergeStopped, Nature, Result, Step, Touch, join_path
from hist_bridge.text import Text

RECENT_TURNS = 3
_MAX_MESSAGES_TO_COMMENT = 12
_NOTHING_TO_CHANGE = re.compile(r"(?i)no changes to (?:make|apply)|are identical")
_SUCCESSES_TO_MOVE_ON, _SUCCESSES_TO_MOVE_ON_FROM_DELIVERY = 3, 9
_DELIVERS = re.compile(r"push|deploy|publish|release|migrat")
_NUMBER = re.compile(r"(?<![\w.-])\d{2,}(?![\w.-])")
_SHORT_OUTPUT_CHARS = 900
_WITHOUT_SETTINGS = re.compile(r" --(?:no-config|no-eslintrc|isolated)\b")
_STOPPED_BY_A_SIGNAL = (130, 137, 143)
_CODE_FILE = re.compile(r"\S+\.(?:go|py|[cm]?js|ts|sh|ya?ml|toml)\b")


@dataclass(slots=True)
class Failure:
    event: Event
    paths: list[str]  # Of a failed edit.
    retry: CheckRun | None = None
    comment: str = ""  # What the agent said next.
    overtaken_by: str = ""  # The rule by which it is no blocker.

    @property
    def place(self) -> Place:
        return self.event.place

    @property
    def rule(self) -> str:
        return self.overtaken_by or (self.event.step.verdict.rule if self.event.step else "the tool failed")

    @property
    def culprit(self) -> Step | None:
        """The program that failed, if the record shows which of its command line did."""
        return step if (step := self.event.step) and step.verdict.result is Result.FAILED else None

    @property
    def is_conflict(self) -> bool:
        step = self.event.step
        return step is not None and any(isinstance(effect, MergeStopped) for effect in step.effects)

    def cause(self, most: int = 8) -> list[str]:
        """A short output is its own best account."""
        step, output = self.event.step, self.event.call.output or Text()
        if step and output.size > _SHORT_OUTPUT_CHARS:
            return step.cause(most)
        lines = [line for line in printable(output.read()[:_SHORT_OUTPUT_CHARS]).split("\n") if line.strip()]
        if step is None:
            return lines[:2]  # The rest quotes what was to be replaced.
        return lines if len(lines) <= 2 * most else step.cause(most)


def failures_of(
    conversation: Conversation, events: list[Event], checks: list[CheckRun], ledger: Ledger
) -> list[Failure]:
    """Newest first."""
    files = ledger.files
    failures = [
        Failure(run.event, [], run.retry) for run in checks if run.is_blocker and not _is_trial(run.step, files)
    ]
    recent = [event for event in events if event.place.turn > conversation.turns - RECENT_TURNS]
    for at, event in enumerate(recent):
        if step := event.step:
            paths, has_failed = [], step.nature is not Nature.CHECKS and step.is_setback and not _is_trial(step, files)
        else:
            paths = _paths_at_fault(event, files) if event.call.outcome is Outcome.FAILED else []
            has_failed = bool(paths)
        if has_failed and event.place.by != SUBAGENT:
            failures.append(failure := Failure(event, paths))
            failure.overtaken_by = _overtaking_rule(failure, recent[at + 1 : at + MAX_RIVALS], ledger)
    failures = [each for each in failures if each.event.call.exit_code not in _STOPPED_BY_A_SIGNAL]
    # Where the culprit is not known, the whole command line stands for all its suspects.
    kept = {(each.culprit or each.event.call, bool(each.overtaken_by)): each for each in failures}
    work = {event.place.position for event in events} if kept else set()
    for failure in kept.values():
        failure.comment = "" if failure.overtaken_by else _said_next(conversation, failure.event, work)
    return sorted(kept.values(), key=lambda failure: -failure.place.order)


def _said_next(conversation: Conversation, failure: Event, work: set[int]) -> str:
    """Before it did more `work`, which its words would then be about."""
    place, has_result = failure.place, False
    following = conversation.messages[place.position : place.position + _MAX_MESSAGES_TO_COMMENT]
    for at, message in enumerate(following, place.position):
        if place.by == SUBAGENT or message.turn != place.turn or (has_result and at in work):
            break
        if has_result and message.kind is Kind.REPLY:
            return message.text.read().strip()
        has_result |= message.kind is Kind.RESULT and message.call is failure.call
    return ""


def _is_trial(step: Step, files: Files) -> bool:
    """A probe: it ran in a temporary folder, without the project's settings, or on a file written to be thrown away."""
    named = (step.text, *_CODE_FILE.findall(step.text[:500])) if step.nature in (Nature.RUNS, Nature.CHECKS) else ()
    return any(map(files.is_temporary, (step.folder, *named))) or bool(_WITHOUT_SETTINGS.search(step.text))


def _paths_at_fault(event: Event, files: Files) -> list[str]:
    """A patch fails whole for one file's sake, which its error names."""
    paths = [join_path(files.project, edit.path) for edit in event.edits]
    error = event.call.output.read()[:500] if event.call.output else ""
    if _NOTHING_TO_CHANGE.search(error):
        return []
    named = [path for path in paths if posixpath.basename(path) in error]
    return [files.shown(path) for path in named or paths if not files.is_temporary(path)]


def _overtaking_rule(failure: Failure, later: list[Event], ledger: Ledger) -> str:
    if failure.is_conflict:
        ends = [*ledger.merge_ends, *(commit.place for commit in ledger.commits)]
        ends += [event.place for event in later if Failure(event, []).is_conflict]
        return "the merge or rebase ended or went on" if any(end > failure.place for end in ends) else ""
    step, next_call, successes = failure.event.step, None, set()
    enough = _SUCCESSES_TO_MOVE_ON_FROM_DELIVERY if step and _DELIVERS.search(step.action) else _SUCCESSES_TO_MOVE_ON
    for event in later:
        has_ended = event.call.outcome not in (Outcome.RUNNING, Outcome.INTERRUPTED)
        has_run = event.step is None or event.step.verdict.execution is not Execution.NOT_RUN
        if has_ended and has_run and event.call is not failure.event.call:
            next_call = next_call or event.call
            if rule := _supersedes(event, failure, event.call is next_call, ledger.files):
                return rule
            successes |= {event.call} if event.call.outcome is Outcome.OK else set()
            # An agent works around most failures, in ways that no rule can match.
            if len(successes) == enough:
                return "the work went on past it"
    return ""


def _supersedes(later: Event, failure: Failure, is_next: bool, files: Files) -> str:
    """The rule by which a later event takes the place of a failed command or edit, if there is one."""
    step, failed = later.step, failure.event.step
    if step and step.nature is Nature.CHECKS and (failed is None or failed.is_inline) and has_passed(step):
        return "a later check passed"
    if failed is None:
        # By name alone, since an edit often fails for being aimed at the wrong folder.
        names = set(map(posixpath.basename, failure.paths))
        touched = [each for each in later.effects(files.project) if isinstance(each, FileTouched)]
        paths = [each.path for each in touched if each.touch is not Touch.READ]
        paths += [join_path("", edit.path) for edit in later.edits]
        is_named = step is not None and step.nature is Nature.EDITS and any(name in step.text for name in names)
        return "the file was edited again" if is_named or names & set(map(posixpath.basename, paths)) else ""
    if step and step.covers(failed):
        return "the same action was run again on the same target"
    if step and step.nature is Nature.CHANGES and has_passed(step) and _objects(step) & _objects(failed):
        return "another command changed the same object"  # As `gh api …/pulls/153` does after `gh pr edit 153`.
    if step is None or not is_next:
        return ""
    only_adds_words = set(failed.text.split()) < set(step.text.split()) and has_passed(step) and not step.is_dry_run
    return "the next call corrected it" if only_adds_words or step.corrects(failed) else ""


def _objects(step: Step) -> set[tuple[str, str]]:
    """The pull requests, issues or comments that it names by number, each with the program that knows them."""
    return {(step.action.partition(" ")[0], number) for target in step.targets for number in _NUMBER.findall(target)}
