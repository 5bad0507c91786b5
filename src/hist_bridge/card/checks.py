"""The last result of each test, build or lint."""

from hist_bridge.card.events import Command, Event
from hist_bridge.card.files import Files
from hist_bridge.shell import reruns
from hist_bridge.shell.steps import Status, Step
from hist_bridge.shell.table import Nature, wording

MAX_RIVALS, _SUPERSEDED_RIVALS = 100, 12  # How many later events each is compared with, so that the time stays linear.


def latest_checks(events: list[Event], files: Files) -> list[Command]:
    """Newest first."""
    standing: list[Command] = []
    later: list[Command] = []  # Superseded ones too: the output of the next few may show that a failure was mended.
    settled: set[tuple[str, str]] = set()
    work: list[Event] = []  # The later edits, and the later commands that are no checks or chores.
    for run in reversed(events):
        if not isinstance(run, Command) or not run.step.purpose:
            work += [run] if not isinstance(run, Command) or run.step.nature >= Nature.RUNS else []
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
            run.overtaken_by = _weigh_failure(run, standing, work, files) if step.is_setback else ""
            run.retry = repeats[0] if repeats and not run.overtaken_by else run.retry
            standing.append(run)
        later.append(run)
    return standing


def _is_made_good(run: Step, later: list[Command]) -> bool:
    """A failure by any later pass. Another result only by a task of its kind that is seen to have run the same tool."""
    tasks = [each for each in later if each.step.program.tasks and each.step.purpose is run.purpose]
    return any(reruns.makes_good(each.step, run) for each in (reversed(later) if run.is_setback else tasks[:3]))


def _weigh_failure(failed: Command, later: list[Command], work: list[Event], files: Files) -> str:
    """The rule by which it is no blocker, though it is that check's last result. Both lists are newest first."""
    later, work, unmended = later[-MAX_RIVALS:], work[-MAX_RIVALS:], reruns.failing_tests(failed.step)
    if unmended and any(e.step.is_setback and unmended <= reruns.failing_tests(e.step) for e in later):
        return "a later check fails in the same tests"
    text = " ".join(named := failed.step.cause())
    gone = [f"/{path}/" for path, place in files.taken_away.items() if place > failed.place]
    paths = wording("error-file").findall(text)
    if paths and all(any(path in f"/{each}/" for path in gone) for each in paths):
        return "the files that it names were deleted or restored"
    commands = [each for each in work if isinstance(each, Command) and each.call is not failed.call]
    runs = [each for each in commands if each.step.nature is Nature.RUNS]
    is_retried = any(each.step.action.split()[-1] == failed.step.action.split()[-1] for each in later)
    names_a_fault = any(map(wording("failed-test").match, named)) or wording("error-place").search(text)
    never_began = is_retried or ((later or runs) and wording("nothing-to-check").search(text))
    if never_began and not (failed.step.summary or names_a_fault):
        return "it never got to checking the code, and something else has run"
    if any(reruns.mends(each.step, failed.step) for each in commands):
        return "the formatter that it asked for was run, or a commit's hook passed it"
    changed = min((each.place for each in work if each not in runs), default=None)
    for each in (e for e in later if e.step.passed or (e.step.result == "unknown" and e.step.signs.successes)):
        rerun, follows_change = reruns.names_tests(each.step, failed.step), changed and each.place > changed
        failed.retry = each if rerun else failed.retry
        unmended -= rerun if follows_change else set()
        is_mended = follows_change and (reruns.likely_covers(each.step, failed.step) or (rerun and not unmended))
        if is_mended or reruns.repeats_files(each.step, failed.step):
            failed.retry = each
            return "what had failed seems to pass since"
    return ""
