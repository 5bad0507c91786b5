"""The card's Done and Blockers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from hist_bridge.card import weights
from hist_bridge.card.blockers import Failure
from hist_bridge.card.budget import Block, Item, Part, item
from hist_bridge.card.checks import CheckRun, has_passed
from hist_bridge.card.events import SUBAGENT, USER, Place
from hist_bridge.card.facts import Facts
from hist_bridge.card.files import File, FileState
from hist_bridge.card.ledger import Command, Commit, PullRequest
from hist_bridge.card.weights import Weight
from hist_bridge.model import Outcome
from hist_bridge.render.calls import CallSyntax
from hist_bridge.render.quoting import clip, counted, fence, span
from hist_bridge.shell import Execution, Result
from hist_bridge.text import brief

_PATH_CHARS = 300
_COMMENT_BYTES = 300
_CAUSE_LINE_BYTES = 240
_BY = {USER: " (by the user)", SUBAGENT: " (subagent)"}
_NOT_ENDED = {Outcome.RUNNING: " (not seen to end)", Outcome.INTERRUPTED: " (interrupted)"}
_Fact = TypeVar("_Fact", Commit, PullRequest, CheckRun, Command, Failure)


def ranked(newest_first: Sequence[_Fact], weight: Weight, draw: Callable[[_Fact, int], str]) -> list[Item]:
    return [item(weight, partial(draw, fact), fact.place.turn, rank) for rank, fact in enumerate(newest_first)]


def _when(place: Place) -> str:
    return f"- t{place.turn}{_BY.get(place.by, '')}:"


def path_span(path: str) -> str:
    return span(brief(path, _PATH_CHARS))


def command_span(text: str, size: int) -> str:
    return span(clip(brief(text.replace("\\\n", " ").strip().replace("\n", " ⏎ "), size), size))


def telling_checks(facts: Facts) -> list[CheckRun]:
    """A narrow run that passed before later changes says least."""
    newest = facts.checks[: 4 * weights.CHECK.most]
    stale = [run for run in newest if not run.step.is_whole and has_passed(run.step) and facts.edits_after(run.place)]
    return [run for run in newest if run not in stale] + stale + facts.checks[len(newest) :]


def _one_of_each_first(commands: list[Command]) -> list[Command]:
    """So that many replies to a review do not crowd out a merge."""
    newest = {command.step.action: command for command in reversed(commands)}
    return sorted(commands, key=lambda command: newest[command.step.action] is not command)


def _by_turn(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda each: -each.turn)


def done(facts: Facts, calls: CallSyntax) -> list[Part]:
    ledger, conversation = facts.ledger, facts.conversation
    commits = ledger.commits[::-1]
    changing = _one_of_each_first([command for command in facts.commands if command.is_known_to_change])
    # Those of an unfinished turn are under Last state.
    shown_later = {step.text for step in facts.last.steps}
    others = [each for each in facts.commands if not each.is_known_to_change and each.step.text not in shown_later]
    checks = _by_turn(ranked(telling_checks(facts), weights.CHECK, partial(check_line, facts)))
    commands = partial(_command_line, facts)
    blocks = [
        *_file_blocks(facts),
        Block(file_items(facts.undone_files), "Edited in turns that were undone; may still be on disk:", "file"),
        Block(ranked(commits, weights.COMMIT, commit_line), _commits_title(facts), "commit"),
        Block(ranked(ledger.pull_requests[::-1], weights.PULL_REQUEST, _pull_line), "Pull requests:", "pull request"),
        Block(checks, "Last result of each check:", "check"),
        Block(
            _by_turn(ranked(changing, weights.CHANGING_COMMAND, commands)),
            "Commands that it ran to change something:",
            "command",
        ),
        Block(ranked(others, weights.OTHER_COMMAND, commands), "Also ran, with effects unknown:", "command"),
    ]
    for block in blocks:
        block.calls = calls
    parts: list[Part] = [*blocks]
    if not facts.files:
        parts.insert(0, "No edit to a named file recorded.")
    if any(command.hides_files for command in changing):
        parts.append("The file list may be incomplete: some commands do not name the files that they change.")
    if missing := conversation.missing_subagents:
        parts.append(f"The work of {counted(missing, 'subagent')} is not recorded, so changes may be missing here.")
    return parts


def _file_blocks(facts: Facts) -> list[Block]:
    items = dict(zip(map(id, facts.files), file_items(facts.files), strict=True))
    commit = facts.ledger.files.last_commit
    groups: dict[str, list[Item]] = {}
    for file in facts.files:
        when = "" if commit < 0 else " after the last commit" if file.place.order > commit else " up to the last commit"
        title = "Files outside the work, such as notes and scratch" if file.is_incidental else f"Files changed{when}"
        groups.setdefault(title if file.certain else "Files that may have changed", []).append(items[id(file)])
    return [Block(groups[title], f"{title}:", "file") for title in sorted(groups)]


def file_items(newest_first: list[File]) -> list[Item]:
    """Files that were last changed in the same turn share a line."""
    items = []
    for rank, file in enumerate(newest_first):
        weight = weights.INCIDENTAL_FILE if file.is_incidental else weights.FILE
        items.append(item(weight, _file_text(file), file.place.turn, rank, f"- t{file.place.turn}: "))
    return items


def _file_text(file: File) -> str:
    if file.state is FileState.MOVED:
        state = f"moved from {path_span(file.moved_from)}"
    elif file.state in (FileState.DELETED, FileState.RESTORED) and len(file.places) > 1:
        state = f"changed in t{file.places[-2].turn}, then {file.state}"
    else:
        state = "" if file.state is FileState.MODIFIED else str(file.state)
    if state and not file.certain:
        state = f"may have been {state}"
    notes = "; ".join(filter(None, (state, file.possibly and f"may have been {file.possibly} since")))
    return f"{path_span(file.path)} ({notes})" if notes else path_span(file.path)


def _commits_title(facts: Facts) -> str:
    """Some clients record only the branch that a conversation began on."""
    commits, rebase, title = facts.ledger.commits, facts.ledger.last_rebase, "Commits, newest first"
    if commits and (branch := commits[-1].made.branch) not in ("", facts.conversation.branch):
        title += f"; the newest is on branch {span(brief(branch, 100))}"
    if commits and rebase and rebase > commits[0].place:
        title += f"; a rebase in t{rebase.turn} may have rewritten or dropped earlier ones"
    return f"{title}:"


def commit_line(commit: Commit, size: int) -> str:
    made = commit.made
    facts = (
        made.hash[:10],
        span(clip(made.subject, size)) if made.subject else "(message not recorded)",
        "" if made.certain else "(may have been made)",
        "(may have been undone since)" if commit.may_be_undone else "",
    )
    return " ".join(filter(None, (_when(commit.place), *facts)))


def _pull_line(request: PullRequest, size: int) -> str:
    opened = request.opened
    names = [span(clip(text, size)) for text in (opened.url, opened.title) if text]
    return " ".join((_when(request.place), "opened" if opened.certain else "may have opened", *names))


def check_line(facts: Facts, run: CheckRun, size: int) -> str:
    verdict = run.step.verdict
    line = f"{_when(run.place)} {command_span(facts.command_text(run.step), size)} → {verdict.result}"
    if " " in (summary := run.step.summary) and verdict.result is Result.PASSED:
        line += f" {span(brief(summary, 70))}"
    doubt = " (may have run)" if verdict.execution is Execution.MAY_HAVE_RUN else ""
    line += _NOT_ENDED.get(run.event.call.outcome, doubt)
    if run.failed_before:
        line += f"; an earlier run failed (t{run.failed_before.turn})"
    if facts.edits_after(run.place):
        line += "; files changed since"
    if run.retry and not run.is_blocker:
        line += f", and then {command_span(run.retry.step.text, size)} passed (t{run.retry.place.turn})"
    return line


def _command_line(facts: Facts, command: Command, size: int) -> str:
    doubt = "" if command.certain else " (may have run)"
    return f"{_when(command.place)} {command_span(facts.command_text(command.step), size)}{doubt}"


def blockers(facts: Facts, calls: CallSyntax) -> list[Part]:
    items = ranked(facts.blockers, weights.BLOCKER, partial(_blocker_text, facts))
    return [Block(items, noun="failure", calls=calls)] if items else ["None recorded."]


def _blocker_text(facts: Facts, blocker: Failure, most_lines: int) -> str:
    lines = [_headline(facts, blocker)]
    if most_lines and (cause := blocker.cause(most_lines)):
        lines.append(fence("\n".join(clip(line, _CAUSE_LINE_BYTES) for line in cause)))
    if most_lines and blocker.comment:
        lines.append(f"The agent said next: {span(clip(blocker.comment, _COMMENT_BYTES))}")
    return "\n".join(lines)


def _headline(facts: Facts, blocker: Failure) -> str:
    event = blocker.event
    if event.ran is None:
        paths = ", ".join(map(path_span, blocker.paths[:3]))
        more = f" and {len(blocker.paths) - 3} more" if len(blocker.paths) > 3 else ""
        return f"{_when(blocker.place)} an edit to {paths}{more} failed"
    command = facts.command_text(blocker.culprit) if blocker.culprit else event.ran.command.read()
    text = f"{_when(blocker.place)} {command_span(command, 240)} failed"
    if blocker.is_conflict:
        edited = "; files changed since" if facts.edits_after(blocker.place) else ""
        return f"{text} with a conflict, and was not seen to be finished or aborted{edited}"
    if edits := facts.edits_after(blocker.place):
        text += "; files changed since"
    if (retry := blocker.retry) is None:
        return f"{text}, and no rerun is recorded" if edits else text
    rerun = f"t{retry.place.turn}, {command_span(retry.step.text, 160)}"
    if has_passed(retry.step):
        return f"{text}; a test that it names has since passed ({rerun}), but the whole was not rerun"
    return f"{text}; a later run has no known result ({rerun})"
