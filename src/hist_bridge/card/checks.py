"""The last result of each test, build or lint."""

import re

from hist_bridge.card.events import Command, Event
from hist_bridge.card.files import Files
from hist_bridge.shell.reruns import covers, failing_tests, formats_for, likely_covers, makes_good, names_tests
from hist_bridge.shell.steps import Status, Step
from hist_bridge.shell.table import Nature, wording

MAX_RIVALS = 100  # How many later events each one is compared with, so that the time stays linear.
_PATH = re.compile(r"(?<![\w./@-])[\w.-]{0,99}/[\w./-]{1,300}\.\w{1,4}(?=[:'(])")  # The file of an error.
_PLACE = re.compile(r"\w[:(]\d+[:,)]|\b\d+:\d+ ")


def latest_checks(events: list[Event], files: Files) -> list[Command]:
    """Newest first."""
    standing: list[Command] = []
    later: list[Command] = []  # Superseded ones too, since the output of one may show that a failure was mended.
    settled: set[tuple[str, str]] = set()
    changes: list[Event] = []  # The later ones, of files or of anything else.
    for run in reversed(events):
        if not isinstance(run, Command) or not run.step.purpose:
            changes += [run] if not isinstance(run, Command) or run.step.nature >= Nature.CHANGES else []
            continue
        step, key = run.step, (run.step.text, run.step.folder)
        reruns = [] if key in settled else [each for each in standing[-MAX_RIVALS:] if covers(each.step, step)]
        is_settled = key in settled or any(each.step.result != "unknown" for each in reruns)
        if is_settled or _is_made_good(step, later[-MAX_RIVALS:]):
            settled.add(key)
        elif ended := [each for each in reruns if each.certain]:  # The latest run counts, though its result is unknown.
            ended[-1].failed_before = run if step.result == "failed" else ended[-1].failed_before
            settled.update([key] if step.result != "unknown" else [])
        elif step.verdict.status is not Status.NOT_RUN and (not reruns or step.result != "unknown"):
            run.overtaken_by = _weigh_failure(run, standing[-MAX_RIVALS:], changes, files) if step.is_setback else ""
            run.retry = reruns[0] if reruns and not run.overtaken_by else run.retry
            standing.append(run)
        later.append(run)
    return standing


def _is_made_good(run: Step, later: list[Command]) -> bool:
    """A failure by any later pass. Another result only by a task of its kind that is seen to have run the same tool."""
    tasks = [each for each in later if each.step.program.tasks and each.step.purpose is run.purpose]
    return any(makes_good(each.step, run) for each in (later if run.is_setback else tasks[:3]))


def _weigh_failure(failed: Command, later: list[Command], changes: list[Event], files: Files) -> str:
    """The rule by which it is no blocker, though it is that check's last result."""
    unmended = failing_tests(failed.step)
    if unmended and any(each.step.is_setback and unmended <= failing_tests(each.step) for each in later):
        return "a later check fails in the same tests"
    text = " ".join(named := failed.step.cause())
    gone = [f"/{path}/" for path, place in files.taken_away.items() if place > failed.place]
    if (paths := _PATH.findall(text)) and all(any(path in f"/{each}/" for path in gone) for each in paths):
        return "the files that it names were deleted or restored"
    is_retyped = wording("mistyped").search(text) and any(each.step.action == failed.step.action for each in later)
    names_a_fault = failed.step.summary or any(map(wording("failed-test").match, named)) or _PLACE.search(text)
    if later and not names_a_fault and (is_retyped or wording("nothing-to-check").search(text)):
        return "it never got to checking the code, and another check has run"
    if any(isinstance(each, Command) and formats_for(each.step, failed.step) for each in changes[-MAX_RIVALS:]):
        return "the formatter that it asked for was run"
    for each in (e for e in later if e.step.passed or (e.step.result == "unknown" and e.step.signs.successes)):
        rerun = names_tests(each.step, failed.step) if each.step.passed else set()
        failed.retry = each if rerun else failed.retry
        if changes and each.place > changes[-1].place:
            unmended = unmended - rerun
            if likely_covers(each.step, failed.step) or (rerun and not unmended):
                failed.retry = each
                return "something changed, and then what had failed seems to pass"
    return ""
