"""The last result of each check. Runs are taken from the newest, so a superseded one's output is seldom read."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from operator import itemgetter

from hist_bridge.card.events import Event, Place
from hist_bridge.card.files import Files
from hist_bridge.model import Outcome
from hist_bridge.shell import Execution, Nature, Result, Step

MAX_RIVALS = 100  # How many later events each one is compared with, so that the time stays linear.
_ENDED = (Outcome.OK, Outcome.FAILED)
_NAMES_ITS_PACKAGE = re.compile(r" --(?:filter|workspace|package)[ =]")
_FIXES = re.compile(r"[:_-]fix\b")
_NOTHING_TO_RUN = re.compile(
    r"(?i)no tests? (?:files )?(?:found|to run)|(?:no|missing)[ _](?:such )?(?:script|task)|command not found"
    r"|unrecognized subcommand"
)
_FINDING = re.compile(r"(?i)fail|error|issue|[:(]\d")
_TEST_NAME = re.compile(r"\b(?:Test[A-Z_]|test_)\w+(?![\w.])")


@dataclass(slots=True, eq=False)
class CheckRun:
    event: Event
    step: Step
    is_blocker: bool = False
    failing_tests: set[str] = field(default_factory=set)
    failed_before: Place | None = None  # Set where this run's own result is unknown.
    retry: CheckRun | None = None  # A later run that bears on its failure, and does not settle it.

    @property
    def place(self) -> Place:
        return self.event.place


def has_passed(step: Step) -> bool:
    return step.verdict.result is Result.PASSED


def _is_settled(step: Step) -> bool:
    return step.verdict.result is not Result.UNKNOWN


def latest_checks(events: list[Event], files: Files) -> list[CheckRun]:
    """Newest first."""
    standing: list[CheckRun] = []
    later: list[CheckRun] = []  # Superseded ones too, since the output of one may show that a failure was mended.
    superseded: set[tuple[str, str]] = set()
    for event in reversed(events):
        if (step := event.step) is None or step.nature is not Nature.CHECKS or step.is_stashed:
            continue
        run, key = CheckRun(event, step), (step.text, step.folder)
        if key not in superseded:
            reruns = [each for each in standing[-MAX_RIVALS:] if each.step.covers(step)]
            if _is_superseded(run, reruns, later[-MAX_RIVALS:]):
                superseded.add(key)
            elif step.verdict.execution is not Execution.NOT_RUN and (not reruns or _is_settled(step)):
                if step.is_setback:
                    _weigh_failure(run, reruns, standing[-MAX_RIVALS:], files)
                standing.append(run)
        later.append(run)
    return standing


def _is_superseded(run: CheckRun, reruns: list[CheckRun], later: list[CheckRun]) -> bool:
    step = run.step
    # Tests make good a failed build, but a build that passed keeps its line.
    if any(_is_settled(each.step) and (each.step.purpose is step.purpose or step.is_setback) for each in reruns):
        return True
    if step.is_setback and _is_made_good(step, [each.step for each in later]):
        return True
    for each in reversed(reruns):
        # The latest run is the one that counts, though its result is unknown.
        has_ended = each.event.call.outcome in _ENDED and each.step.verdict.execution is Execution.RAN
        if has_ended and _is_settled(step) and not _is_settled(each.step):
            each.failed_before = None if has_passed(step) else run.place
            return True
    return False


def _is_made_good(failed: Step, later: list[Step]) -> bool:
    """`later` is newest first."""
    for step in later:
        is_same_place = step.folder == failed.folder or _NAMES_ITS_PACKAGE.search(failed.text)
        is_same = is_same_place and _FIXES.sub("", step.text) == failed.text
        if (is_same or step.covers(failed)) and has_passed(step):
            return True
    cause = " ".join(failed.cause()) if later else ""
    # One that never got to checking anything was mistyped, and says nothing of the code.
    is_retyped = cause and later[-1].action == failed.action and has_passed(later[-1]) and not _FINDING.search(cause)
    return bool(is_retyped or (_NOTHING_TO_RUN.search(cause) and not _TEST_NAME.search(cause)))


def _weigh_failure(run: CheckRun, reruns: list[CheckRun], later: list[CheckRun], files: Files) -> None:
    """It is no blocker if a newer one says the same, or if files changed and then what had failed seems to pass."""
    cause = " ".join(run.step.cause(MAX_RIVALS))
    unmended = run.failing_tests = set(_TEST_NAME.findall(cause))
    if unmended and any(each.is_blocker and unmended <= each.failing_tests for each in later):
        return
    changes = files.proved_changes
    first_change = bisect_right(changes, run.place, key=itemgetter(1))
    for each in (each for each in later if has_passed(each.step)):
        # A filter may name the start of several tests.
        rerun = {test for test in run.failing_tests if test.startswith(tuple(_TEST_NAME.findall(each.step.text)))}
        run.retry = each if rerun else run.retry
        if first_change < len(changes) and each.place > changes[first_change][1]:
            unmended = unmended - rerun
            is_where_it_failed = each.step.text == run.step.text and f"{files.shown(each.step.folder)}/" in cause
            if is_where_it_failed or each.step.may_cover(run.step) or (run.failing_tests and not unmended):
                run.retry = each
                return
    run.is_blocker, run.retry = True, reruns[0] if reruns else run.retry
