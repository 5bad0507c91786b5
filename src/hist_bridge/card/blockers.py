"""The failures that nothing later made good: of checks at any age, and of other commands and edits of late."""

import posixpath

from hist_bridge.card.checks import MAX_RIVALS
from hist_bridge.card.events import SUBAGENT, Command, Commit, Edit, Event
from hist_bridge.card.files import Files
from hist_bridge.model import Call, Conversation, Kind, Outcome
from hist_bridge.shell.files import Touch, touches_of
from hist_bridge.shell.git import ends_merge, met_conflict
from hist_bridge.shell.output import cleaned
from hist_bridge.shell.reruns import corrects, covers
from hist_bridge.shell.steps import Status, Step
from hist_bridge.shell.table import Nature, wording

RECENT_TURNS, _MAX_MESSAGES_TO_COMMENT = 3, 12
Failure = Command | Edit


def failures_of(events: list[Event], checks: list[Command], files: Files, since: int, finished: int) -> list[Failure]:
    """Newest first. Those that are no blockers say why. `since` is a turn, and `finished` a count of messages."""
    failures: list[Failure] = [run for run in checks if _has_failed(run, files)]
    recent = [each for each in events if each.place.turn >= since and isinstance(each, Failure)]
    for at, event in enumerate(recent):
        is_check = isinstance(event, Command) and event.step.purpose
        if not is_check and event.place.by != SUBAGENT and _has_failed(event, files):
            event.overtaken_by = _overtaking_rule(event, recent[at + 1 : at + MAX_RIVALS], files, finished)
            failures.append(event)
    # Where the culprit is not known, the line stands for all its suspects, and any that was overtaken may be the one.
    kept = {culprit(each) or each.call: each for each in sorted(failures, key=lambda each: bool(each.overtaken_by))}
    return sorted(kept.values(), key=lambda failure: -failure.place.order)


def culprit(failure: Failure) -> Step | None:
    """The program that failed, if the record shows which of its command line did."""
    return failure.step if isinstance(failure, Command) and failure.step.result == "failed" else None


def cause(failure: Failure, most: int = 8) -> list[str]:
    """After its first lines, an edit's error only quotes what was to be replaced."""
    if isinstance(failure, Command):
        return failure.step.cause(most)
    return cleaned(failure.call.output).strip().splitlines()[:2]


def paths_at_fault(edit: Edit, files: Files) -> list[str]:
    """A patch fails whole for one file's sake, which its error names."""
    paths = [each.origin or each.path for each in edit.touches]
    named = [path for path in paths if posixpath.basename(path) in cleaned(edit.call.output)[:500]]
    return [files.shown(path) for path in named or paths if not files.is_temporary(path)]


def said_next(failure: Failure, conversation: Conversation, events: list[Event]) -> str:
    """Before it did more work, which they would then be about. Of words in a row, the first were said as it waited."""
    place, has_result, work = failure.place, False, {event.place.position for event in events}
    output = failure.call.output.read() if failure.call.output else ""
    following = conversation.messages[place.position : place.position + _MAX_MESSAGES_TO_COMMENT]
    for at, message in enumerate(following, place.position):
        after = next((e.kind for e in following[at + 1 - place.position :] if e.kind is not Kind.REASONING), None)
        if place.by == SUBAGENT or message.turn != place.turn or (has_result and at in work):
            break
        if has_result and message.kind is Kind.REPLY and after is not Kind.REPLY:
            return message.text.read().strip()
        end = message.text.read().strip()[-40:] if message.kind in (Kind.NOTICE, Kind.RESULT) else None
        has_result |= end is not None and end in output and bool(end or message.call is failure.call)  # Not a receipt.
    return ""


def _has_failed(event: Failure, files: Files) -> bool:
    """Not if it ran in a temporary folder, or on a file that is scratch or the agent's own, as a skill's script is."""
    if isinstance(event, Edit):
        return event.call.outcome is Outcome.FAILED and bool(paths_at_fault(event, files))
    step, runs_code = event.step, event.step.nature in (Nature.RUNS, Nature.CHECKS)
    named = [step.text, *wording("code-file").findall(step.text[:500])] if runs_code and step.is_setback else []
    return step.is_setback and not (files.is_temporary(step.folder) or any(map(files.is_scratch, named)))


def _overtaking_rule(failure: Failure, later: list[Failure], files: Files, finished: int) -> str:
    if isinstance(failure, Command) and met_conflict(failure.step):
        runs = (e for e in later if isinstance(e, Command) and not (e.call is failure.call and met_conflict(e.step)))
        has_ended = any(isinstance(e, Commit) or ends_merge(e.step) or met_conflict(e.step) for e in runs)
        return "the merge or rebase ended or went on" if has_ended else ""
    step, calls, successes = failure.step if isinstance(failure, Command) else None, {failure.call}, set[Call]()
    is_owed = step and wording("owed").search(step.action)
    may_be_probe = step and failure.place.position < finished and step.nature is Nature.RUNS and not is_owed
    if step and may_be_probe and failure.call.exit_code == 1 and not wording("trouble").search(step.output):
        return "it names no trouble, so its exit code may be its answer, and its turn was finished"
    # An agent works around most failures, in ways that no rule can match: at once, for inline code or a file.
    enough = 9 if is_owed else 1 if step and (may_be_probe or step.program.code or step.nature is Nature.EDITS) else 3
    for event in later:
        has_run = isinstance(event, Edit) or event.step.verdict.status is not Status.NOT_RUN
        has_run &= event.call is not failure.call or bool(culprit(failure))  # Or it is only another suspect.
        if has_run and event.call.outcome is not Outcome.INTERRUPTED:
            calls.add(event.call)
            if rule := _supersedes(event, failure, len(calls) == 2, files):
                return rule
            successes |= {event.call} - {failure.call} if event.call.outcome is Outcome.OK else set()
            if len(successes) == enough:
                return "the work went on past it"
    return ""


def _supersedes(later: Failure, failure: Failure, is_next: bool, files: Files) -> str:
    """The rule by which a later event takes the place of a failed command or edit, if there is one."""
    step = later.step if isinstance(later, Command) and not later.step.program.has("dry-run") else None
    if step and step.purpose and (isinstance(failure, Edit) or failure.step.program.code) and step.passed:
        return "a later check passed"
    if isinstance(failure, Edit):
        # By name alone, since an edit often fails for being aimed at the wrong folder.
        touches = later.touches if isinstance(later, Edit) else touches_of(later.step)
        named = "".join(f"/{each.path}" for each in touches if each.touch is not Touch.READ)
        named += step.text if step and step.nature in (Nature.EDITS, Nature.CHORE) else ""
        failed = (lead + posixpath.basename(path) for path in paths_at_fault(failure, files) for lead in " /\\'\"")
        return "the file was edited again, or staged" if any(name in named for name in failed) else ""
    if step and covers(step, failure.step):
        return "the same action was run again on the same target"
    return "the next call corrected it" if step and is_next and corrects(step, failure.step) else ""
