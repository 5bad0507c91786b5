"""The last result of each test, build or lint."""

import re
from bisect import bisect
from operator import itemgetter

from hist_bridge.card.events import Command, Event
from hist_bridge.card.files import Files
from hist_bridge.shell.reruns import covers, failing_tests, likely_covers, makes_good, names_tests
from hist_bridge.shell.steps import Status
from hist_bridge.shell.table import wording

MAX_RIVALS = 100  # How many later events each one is compared with, so that the time stays linear.
_PATH = re.compile(r"(?<![\w./@-])[\w.-]{0,99}/[\w./-]{1,300}\.\w{1,4}(?=[:'(])")  # Where an error is.
_FINDING = re.compile(r"(?i)fail|error|issue|[:(]\d")


def latest_checks(events: list[Event], files: Files) -> list[Command]:
    """Newest first."""
    standing: list[Command] = []
    later: list[Command] = []  # Superseded ones too, since the output of one may show that a failure was mended.
    settled: set[tuple[str, str]] = set()
    for run in (event for event in reversed(events) if isinstance(event, Command) and event.step.purpose):
        step, key = run.step, (run.step.text, run.step.folder)
        reruns = [] if key in settled else [each for each in standing[-MAX_RIVALS:] if covers(each.step, step)]
        if key in settled or any(each.step.result != "unknown" for each in reruns):
            settled.add(key)
        elif ended := [each for each in reruns if each.certain]:  # The latest run counts, though its result is unknown.
            ended[-1].failed_before = run.place if step.result == "failed" else ended[-1].failed_before
            settled.update([key] if step.result != "unknown" else [])
        elif _is_made_good(run, later[-MAX_RIVALS:]):
            settled.add(key)
        elif step.verdict.status is not Status.NOT_RUN and (not reruns or step.result != "unknown"):
            run.overtaken_by = _weigh_failure(run, standing[-MAX_RIVALS:], files) if step.is_setback else ""
            run.retry = reruns[0] if reruns and not run.overtaken_by else run.retry
            standing.append(run)
        later.append(run)
    return standing


def _is_made_good(run: Command, later: list[Command]) -> bool:
    """One that never got to checking anything was mistyped, and says nothing of the code. `later` is newest first."""
    if not run.step.is_setback:  # A task of its kind takes it in, if that is seen to have run the same tool.
        tasks = [each.step for each in later if each.step.program.tasks and each.step.purpose is run.step.purpose]
        return any(makes_good(task, run.step) for task in tasks[:3])
    cause = " ".join(run.step.cause()) if later else ""
    is_retyped = cause and later[-1].step.action == run.step.action and later[-1].step.passed
    never_began = wording("nothing-to-check").search(cause) and not failing_tests(run.step)
    is_mistyped = never_began or (is_retyped and not _FINDING.search(cause))
    return bool(is_mistyped) or any(makes_good(each.step, run.step) for each in later)


def _weigh_failure(failed: Command, later: list[Command], files: Files) -> str:
    """The rule by which it is no blocker, though it is that check's last result."""
    unmended = failing_tests(failed.step)
    if unmended and any(each.step.is_setback and unmended <= failing_tests(each.step) for each in later):
        return "a later check fails in the same tests"
    gone, named = [path for path, at in files.taken_away.items() if at > failed.place], failed.step.cause()
    if (paths := _PATH.findall(" ".join(named))) and all(any(f"/{g}/" in f"/{each}/" for g in gone) for each in paths):
        return "the files that it names were deleted or restored"
    changes = files.proved_changes[bisect(files.proved_changes, failed.place, key=itemgetter(1)) :][:1]
    for each in (e for e in later if e.step.passed or (e.step.result == "unknown" and e.step.signs.successes)):
        rerun = names_tests(each.step, failed.step) if each.step.passed else set()
        failed.retry = each if rerun else failed.retry
        if changes and each.place > changes[0][1]:
            unmended = unmended - rerun
            if likely_covers(each.step, failed.step) or (rerun and not unmended):
                failed.retry = each
                return "files changed, and then what had failed seems to pass"
    return ""
