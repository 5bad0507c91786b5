"""The last result of each test, build or lint."""

from hist_bridge.card.events import Command, Edit, Event
from hist_bridge.card.files import Files
from hist_bridge.shell import reruns
from hist_bridge.shell.steps import Status, Step
from hist_bridge.shell.table import Nature, Purpose, wording

MAX_RIVALS, _SUPERSEDED_RIVALS = 100, 12  # How many later events each is compared with, so that the time stays linear.


def latest_checks(events: list[Event], files: Files) -> list[Command]:
    """Newest first."""
    standing, settled = list[Command](), set[tuple[str, str]]()
    later: list[Command] = []  # Superseded ones too: the output of the next few may show that a failure was mended.
    work: list[Event] = []  # The later edits, and the later commands that are no checks or chores.
    for run in reversed(events):
        if not isinstance(run, Command) or not run.step.purpose:
            if isinstance(run, Edit) or (isinstance(run, Command) and run.step.nature >= Nature.RUNS):
                work.append(run)
            continue
        step, key = run.step, (run.step.text, run.step.folder)
        repeats = [] if key in settled else [e for e in standing[-MAX_RIVALS:] if reruns.covers(e.step, step)]
        is_settled = key in settled or any(each.step.result != "unknown" for each in repeats)
        if is_settled or _is_made_good(step, standing[-MAX_RIVALS:] + later[-_SUPERSEDED_RIVALS:]):
            settled.add(key)
        elif ended := [e for e in repeats if e.certain]:  # The latest run counts, though its result is unknown.
            ended[-1].failed_before = run if step.result == "failed" else ended[-1].failed_before
            settled.update([key] if step.result != "unknown" else [])
        elif step.verdict.status is not Status.NOT_RUN and (not repeats or step.result != "unknown"):
            if step.is_setback:
                run.overtaken_by = _weigh_failure(run, later[-MAX_RIVALS:], work[-MAX_RIVALS:], files)
            run.retry = repeats[0] if repeats and not (run.overtaken_by and run.retry) else run.retry
            standing.append(run)
        later.append(run)
    return standing


def _is_made_good(run: Step, later: list[Command]) -> bool:
    """A failure by any later pass. Another result only by a task of its kind that is seen to have run the same tool."""
    tasks = [each for each in later if each.step.program.tasks and each.step.purpose is run.purpose]
    return any(reruns.makes_good(each.step, run) for each in (reversed(later) if run.is_setback else tasks[:3]))


def _weigh_failure(failed: Command, later: list[Command], work: list[Event], files: Files) -> str:
    """The rule by which it is no blocker, though it is that check's last result. Both lists are newest first."""
    step, unmended, named = failed.step, reruns.failing_tests(failed.step), failed.step.cause()
    if unmended and any(e.step.is_setback and unmended <= reruns.failing_tests(e.step) for e in later):
        return "a later check fails in the same tests"
    if not (reruns.scope_of(step).is_whole or unmended or step.summary) and wording("coverage").search(step.output):
        return "a part of the tests cannot reach the coverage that is asked of all"
    gone = [f"/{path}/" for path, place in files.taken_away.items() if place > failed.place]
    paths = wording("error-file").findall(cause := " ".join(named))
    if paths and all(any(path in f"/{each}/" for path in gone) for each in paths):
        return "the files that it names were deleted or restored"
    others = [each.step for each in (*later, *work) if isinstance(each, Command) and each.call is not failed.call]
    names_a_fault = any(map(wording("failed-test").match, named)) or wording("error-place").search(cause)
    if not (step.summary or names_a_fault) and any(reruns.stands_in(each, step, cause) for each in others):
        return "it names no fault in the code, and something has run in its place"
    if any(reruns.mends(each, step) for each in others):
        return "the formatter that it asked for was run, or a commit's hook passed it"
    edits = (each for each in work if not isinstance(each, Command) or each.step.nature is Nature.EDITS)
    changed = min((each.place.order for each in edits), default=float("inf"))
    for each in (e for e in later if _shows_no_failure(e.step)):
        rerun, follows_change = reruns.names_tests(each.step, step), each.place.order > changed
        failed.retry = failed.retry or (each if rerun else None)
        unmended -= rerun if follows_change else set()
        is_mended = follows_change and (reruns.likely_covers(each.step, step) or (rerun and not unmended))
        # An agent that changes the code, checks it again and commits has mended the failure, or left it knowingly.
        is_alike = (each.step.purpose is Purpose.TEST) == (step.purpose is Purpose.TEST)
        is_outdated = is_alike and follows_change and files.last_commit > changed
        if is_mended or is_outdated or reruns.repeats_files(each.step, step):
            failed.retry = each if is_mended or not is_outdated else failed.retry  # Or it may be on other code.
            return "the code was changed, checked and committed since" if is_outdated else "it seems to pass since"
    return ""


def _shows_no_failure(step: Step) -> bool:
    is_unknown = not step.run.is_unfinished and step.verdict.status in (Status.RAN, Status.MAY_HAVE_RUN)
    return step.passed or (is_unknown and not step.is_setback and not step.signs.failures)
