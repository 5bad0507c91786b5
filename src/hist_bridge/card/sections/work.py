"""The card's Done and Blockers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from hist_bridge.card import weights
from hist_bridge.card.blockers import Failure, cause, culprit, paths_at_fault, said_next
from hist_bridge.card.budget import Block, Item, Part, item
from hist_bridge.card.events import SUBAGENT, USER, Command, Commit, Edit, Event, PullRequest
from hist_bridge.card.facts import Facts
from hist_bridge.card.files import GONE, File
from hist_bridge.model import Outcome
from hist_bridge.render.quoting import both_ends, clip, counted, fence, inline, span
from hist_bridge.shell.files import Touch
from hist_bridge.shell.git import met_conflict
from hist_bridge.shell.reruns import scope_of
from hist_bridge.shell.table import CHANGING, Nature, wording
from hist_bridge.sources.tool_names import suggests_a_change
from hist_bridge.text import brief

_BY = {USER: " (by the user)", SUBAGENT: " (subagent)"}
_NOT_ENDED = {Outcome.RUNNING: " (not seen to end)", Outcome.INTERRUPTED: " (interrupted)"}
_INCOMPLETE = "The file list may be incomplete: its commands may have changed other files."
_REBASED = "; a rebase or the like in t{} may have rewritten or dropped those made by then"
_UNRECORDED = "The work of subagents is not recorded for {}, so changes may be missing."
_BLOCKERS = "No rerun is seen to settle these. Any may have been intended or worked around, so confirm it first:"
_NO_BLOCKER = "None recorded, leaving aside probes, CI, unknown results, and failures that the work went on past."
_BEFORE_COMMIT = " before its last commit (some may not be in it)"
_UNCHECKED = " No check is recorded after its last edit."
_Fact = TypeVar("_Fact", bound=Event)


def ranked(best_first: Sequence[_Fact], weight: weights.Weight, draw: Callable[[_Fact, int], str]) -> list[Item]:
    """Newest first."""

    def line(fact: _Fact, size: int) -> str:
        return f"- t{fact.place.turn}{_BY.get(fact.place.by, '')}: {draw(fact, size)}"

    items = {fact: item(weight, partial(line, fact), fact.place.turn, rank) for rank, fact in enumerate(best_first)}
    return [items[fact] for fact in sorted(items, key=lambda fact: -fact.place.order)]


def path_span(path: str) -> str:
    return span(brief(path, 300))


def command_span(text: str, size: int) -> str:
    """A long line keeps its end too, since a long folder or many options may come before its task."""
    line = brief(text.replace("\\\n", " ").strip().replace("\n", " ⏎ "), 10 * size)
    return span(clip(line, size) if "⏎" in line or line.endswith("…") else both_ends(line, size))


def telling_checks(facts: Facts) -> list[Command]:
    """A narrow run that passed before later changes says least, and one that never began and is no blocker nothing."""
    stale = {e for e in facts.checks[:30] if e.step.passed and facts.edits_after(e)}
    ran = (e for e in facts.checks if not (e.overtaken_by and wording("nothing-to-check").search(e.step.telling_line)))
    return sorted(ran, key=lambda run: run in stale and not scope_of(run.step).is_whole)


def telling_changes(facts: Facts) -> list[Command]:
    """The newest of each action first, so that many replies to a review leave room for a merge."""
    changing = [each for each in facts.commands if each.hides_files or each.step.nature is not Nature.RUNS]
    newest = {each.step.action: each for each in reversed(changing)}
    return sorted(changing, key=lambda each: newest[each.step.action] is not each)


def done(facts: Facts) -> list[Part]:
    def line(command: Command, size: int) -> str:
        doubt = _NOT_ENDED.get(command.call.outcome, " (result unknown)" if command.certain else " (may have run)")
        return command_span(facts.command_text(command.step), size) + ("" if command.step.passed else doubt)

    changing, commits = telling_changes(facts), facts.ledger.commits[::-1]
    told = {step.text for step in (*facts.last.steps, *(each.step for each in changing))}
    untold = (each for each in reversed(facts.commands) if each.step.text not in told)
    others = [*{e.step.action if e.step.program.code else e.step.text[:60]: e for e in untold}.values()][::-1]
    made = f"Commits that it made, newest first{_REBASED.format(turn) if (turn := facts.ledger.rebased_in) else ''}:"
    checks = ranked(telling_checks(facts), weights.CHECK, partial(check_line, facts))
    return [
        *(_file_blocks(facts) or ["No edit to a named file recorded."]),
        Block([*file_items(facts.undone_files)], "Edited in turns that were undone; may still be on disk:", "file"),
        Block(ranked(commits, weights.COMMIT, partial(commit_line, facts)), made, "commit"),
        Block(ranked(facts.ledger.pull_requests[::-1], weights.PULL, _pull_line), "Pull requests:", "pull request"),
        Block(checks, "Last result of each check:", "check"),
        Block(ranked(changing, weights.CHANGE, line), "Commands run to change something, newest first:", "command"),
        Block(_tool_changes(facts), "Calls to other tools, whose names suggest a change:", "call"),
        Block(ranked(others, weights.OTHER_COMMAND, line), "Also ran, with effects unknown:", "command"),
        _INCOMPLETE * any(e.hides_files or e.step.program.name not in ("git", "gh") for e in facts.commands),
        _UNRECORDED.format(counted(missing, "call")) if (missing := facts.conversation.missing_subagents) else "",
    ]


def _tool_changes(facts: Facts) -> list[Item]:
    """Such as to an issue tracker. What such a tool did, only its name and its arguments tell."""
    made = [(at, e.call) for at, e in enumerate(facts.conversation.messages) if e.call and suggests_a_change(e)][::-1]
    lines = ((facts.turn(at), f"{inline(call.title)} {command_span(facts.call_text(at), 160)}") for at, call in made)
    return [item(weights.CHANGE, f"- t{turn}: {text}", turn, rank) for rank, (turn, text) in enumerate(lines)]


def _file_blocks(facts: Facts) -> list[Part]:
    groups: dict[str, list[Item]] = {}
    commit = max([facts.ledger.files.last_commit, *(each.place.order for each in facts.ledger.commits)])
    for file, each in zip(facts.files, file_items(facts.files), strict=True):
        when = "" if commit < 0 else " after its last commit" if file.place.order > commit else _BEFORE_COMMIT
        title = "Files that it also touched" if file.is_incidental else f"Files changed{when}"
        groups.setdefault(title if file.certain else "Files that may have changed", []).append(each)
    return [Block(groups[title], f"{title}:", "file") for title in sorted(groups)]


def file_items(newest_first: list[File], group: str = "") -> Iterator[Item]:
    """Files that were last changed in the same turn share a line."""
    for rank, (file, turn) in enumerate((each, each.place.turn) for each in newest_first):
        fate = f"moved from {path_span(file.moved_from)}" if file.fate is Touch.MOVED else str(file.fate)
        if file.fate in GONE and len(file.changes) > 1:
            fate = f"changed in t{file.changes[-2].place.turn}, then {fate}"
        fate += f" in t{n}" if file.fate is Touch.CREATED and (n := file.changes[0].place.turn) < turn else ""
        notes = [] if file.fate is Touch.WRITTEN else [fate if file.certain else f"may have been {fate}"]
        notes += [f"may have been {file.possibly} since"] if file.possibly else []
        text = f"{path_span(file.path)} ({'; '.join(notes)})" if notes else path_span(file.path)
        weight = weights.INCIDENTAL_FILE if file.is_incidental else weights.FILE
        yield item(weight, text, turn, rank, group or f"- t{turn}: ")


def commit_line(facts: Facts, commit: Commit, size: int) -> str:
    subject, hash_, branch, certain = commit.made
    notes = "" if branch in ("", facts.conversation.branch) else f" on {span(brief(branch, 100))}"
    notes += " (may have been made)" * (not certain) + " (may have been undone since)" * commit.may_be_undone
    return f"{hash_[:10]} {span(clip(subject, size)) if subject else '(message not known)'}{notes}".lstrip()


def _pull_line(request: PullRequest, size: int) -> str:
    names = [span(clip(text, size)) for text in (request.url, request.title) if text]
    return " ".join(("opened" if request.certain else "may have opened", *names))


def check_line(facts: Facts, run: Command, size: int) -> str:
    line = f"{command_span(facts.command_text(run.step), size)} → {run.step.result}"
    words = run.step.summary if run.step.passed else "" if run in facts.blockers else run.step.telling_line
    line += f"{'; the output has' * (run.step.result == 'unknown')} {command_span(words, 120)}" if " " in words else ""
    line += _NOT_ENDED.get(run.call.outcome, "" if run.certain else " (may have run)")
    if failed := run.failed_before:
        other = f" of {command_span(failed.step.text, size)}" if failed.step.text != run.step.text else ""
        line += f"; an earlier run{other} failed (t{failed.place.turn})"
    line += _outdated(facts, run)
    return f"{line}; a later check: {_rerun(facts, run.retry, run)}" if run.overtaken_by and run.retry else line


def _outdated(facts: Facts, run: Event) -> str:
    later = (e for e in facts.commands if e.place > run.place and e.step.passed)
    changes = (e.step.text for e in later if e.hides_files or wording("brings-code").match(e.step.text))
    notes = (f"; {span(brief(text, 80))} followed" for text in changes)
    docs = "; documentation changed since" if facts.edits_after(run, with_docs=True) else ""
    return "; files changed since" if facts.edits_after(run) else next(notes, docs)


def _rerun(facts: Facts, run: Command, failed: Command) -> str:
    text, before = facts.command_text(run.step), facts.command_text(failed.step)
    return f"{'the same' if text == before else command_span(text, 160)} → {run.step.result} (t{run.place.turn})"


def blockers(facts: Facts) -> Part:
    draw, newest = partial(_blocker_text, facts), facts.blockers
    fresh = sum(each.place.position >= facts.open_from for each in newest)
    if items := ranked(newest[:fresh], weights.FRESH_BLOCKER, draw) + ranked(newest[fresh:], weights.BLOCKER, draw):
        return Block(items, _BLOCKERS, "failure")
    runs = (e for e in reversed(facts.events) if isinstance(e, Command) and e.step.nature not in CHANGING)
    is_unchecked = facts.last.is_open and facts.edits_after(next(runs, None)) > 0
    has_failed = any(e.call is call and call.exit_code for _, call in facts.last.calls[-1:] for e in facts.events[-1:])
    return _NO_BLOCKER + _UNCHECKED * is_unchecked + " Its last call failed, though." * has_failed


def _blocker_text(facts: Facts, blocker: Failure, most_lines: int) -> str:
    text = _headline(facts, blocker)
    if most_lines and (why := cause(blocker, most_lines)):
        text += ". Picked from its output:\n" + fence("\n".join(clip(line, 320) for line in why))
    comment = said_next(blocker, facts.conversation, facts.events) if most_lines else ""
    return f"{text}\nThe agent said next: {span(clip(comment, 300))}" if comment else text


def _headline(facts: Facts, blocker: Failure) -> str:
    if isinstance(blocker, Edit):
        paths = paths_at_fault(blocker, facts.ledger.files)
        return f"an edit to {', '.join(map(path_span, paths[:3]))}{' and more' * (len(paths) > 3)} failed"
    command = facts.command_text(blocker.step) if culprit(blocker) else blocker.step.run.line
    text = f"{command_span(command, 240)} failed"
    text += " with a conflict, and was not seen to be finished or aborted" if met_conflict(blocker.step) else ""
    retry = f"; a later run, which is no proof of a fix: {_rerun(facts, e, blocker)}" if (e := blocker.retry) else ""
    return text + _outdated(facts, blocker) + retry
