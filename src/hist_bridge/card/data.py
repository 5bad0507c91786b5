"""A card's facts as JSON, bounded in number and in length. `docs/cards.md` has the schema."""

from __future__ import annotations

from hist_bridge.card.agenda import Plan, TodoList
from hist_bridge.card.blockers import Failure
from hist_bridge.card.checks import CheckRun
from hist_bridge.card.events import Place
from hist_bridge.card.excerpts import both_ends
from hist_bridge.card.facts import Facts
from hist_bridge.card.files import File
from hist_bridge.card.goal import Origin, Utterance
from hist_bridge.card.last_state import CallMade, Quotation
from hist_bridge.card.ledger import Command, Commit, PullRequest
from hist_bridge.card.weights import CARD_BYTES
from hist_bridge.model import Ending, iso
from hist_bridge.render.quoting import clip, notes_of

Json = dict[str, object]

_MAX_ITEMS = 100
_LINE_BYTES = 4000


def card_data(facts: Facts) -> Json:
    conversation, ledger = facts.conversation, facts.ledger
    done = {
        "files": [_file(file) for file in facts.files],
        "undoneFiles": [_file(file) for file in facts.undone_files],
        "commits": [_commit(commit) for commit in reversed(ledger.commits)],
        "pullRequests": [_pull_request(request) for request in reversed(ledger.pull_requests)],
        "commands": [_command(facts, command) for command in facts.commands],
        "checks": [_check(facts, run) for run in facts.checks],
    }
    counts = {name: len(items) for name, items in done.items()}
    counts |= {"requests": len(facts.utterances), "blockers": len(facts.blockers)}
    return {
        "source": conversation.source,
        "id": conversation.id,
        "title": conversation.title,
        "project": conversation.project,
        "branch": conversation.branch,
        "baseCommit": conversation.base_commit,
        "model": conversation.model,
        "updatedAt": iso(conversation.updated),
        "turns": conversation.turns,
        "ended": conversation.ending.value,
        "goal": {"pickedUpFrom": list(map(_origin, facts.origins)), "requests": _requests(facts.utterances)},
        "done": {name: items[:_MAX_ITEMS] for name, items in done.items()},
        "blockers": [_blocker(facts, blocker) for blocker in facts.blockers[:_MAX_ITEMS]],
        "toDo": {"list": facts.todos and _todos(facts, facts.todos), "plan": facts.plan and _plan(facts, facts.plan)},
        "lastState": _last_state(facts),
        "leftOut": {name: count - _MAX_ITEMS for name, count in counts.items() if count > _MAX_ITEMS},
        "skipped": conversation.skipped,
        "missingSubagents": conversation.missing_subagents,
        "notes": notes_of(conversation),
    }


def _origin(origin: Origin) -> Json:
    requests = None if origin.utterances is None else _requests(origin.utterances)
    return {"source": origin.address.source, "id": origin.address.id, "requests": requests}


def _requests(utterances: list[Utterance]) -> list[Json]:
    """The opening and the newest."""
    kept = sorted(range(len(utterances)), key=lambda at: (utterances[at].is_opening, at))[-_MAX_ITEMS:]
    return [
        {
            "turn": each.turn,
            "text": both_ends(each.text, CARD_BYTES),
            "opening": each.is_opening,
            "inReplyTo": clip("\n".join([*each.options, each.question]), _LINE_BYTES) or None,
            "loaded": each.loaded and str(each.loaded),
        }
        for each in map(utterances.__getitem__, sorted(kept))
    ]


def _place(place: Place) -> Json:
    return {"turn": place.turn, "by": place.by}


def _file(file: File) -> Json:
    return _place(file.place) | {
        "path": file.path,
        "fate": file.state.value,
        "firstTurn": file.places[0].turn,
        "changes": len(file.places),
        "movedFrom": file.moved_from,
        "outside": file.is_outside,
        "incidental": file.is_incidental,
        "confirmed": file.certain,
        "rule": file.rule,
    }


def _commit(commit: Commit) -> Json:
    made = commit.made
    return _place(commit.place) | {
        "subject": clip(made.subject, _LINE_BYTES),
        "hash": made.hash,
        "branch": made.branch,
        "mayBeUndone": commit.may_be_undone,
        "confirmed": made.certain,
        "rule": made.rule,
    }


def _pull_request(request: PullRequest) -> Json:
    opened = request.opened
    about = {"title": clip(opened.title, _LINE_BYTES), "url": opened.url}
    return _place(request.place) | about | {"confirmed": opened.certain, "rule": opened.rule}


def _command(facts: Facts, command: Command) -> Json:
    return _place(command.place) | {
        "command": clip(facts.command_text(command.step), _LINE_BYTES),
        "certain": command.is_known_to_change,
        "hidesFiles": command.hides_files,
        "result": command.step.verdict.result.value,
        "confirmed": command.certain,
        "rule": command.step.verdict.rule,
    }


def _check(facts: Facts, run: CheckRun) -> Json:
    step = run.step
    return _place(run.place) | {
        "command": clip(facts.command_text(step), _LINE_BYTES),
        "purpose": step.purpose and step.purpose.value,
        "result": step.verdict.result.value,
        "summary": step.summary,
        "whole": step.is_whole,
        "editsAfter": facts.edits_after(run.place),
        "rule": step.verdict.rule,
    }


def _blocker(facts: Facts, blocker: Failure) -> Json:
    event = blocker.event
    return _place(blocker.place) | {
        "command": clip(event.ran.command.read(), _LINE_BYTES) if event.ran else "",
        "parts": [clip(blocker.culprit.text, _LINE_BYTES)] if blocker.culprit else [],
        "paths": blocker.paths,
        "exitCode": event.call.exit_code,
        "lines": blocker.cause(),
        "saidNext": clip(blocker.comment, _LINE_BYTES),
        "isCheck": bool(event.step and event.step.purpose),
        "editsAfter": facts.edits_after(blocker.place),
        "retry": blocker.retry and _check(facts, blocker.retry),
        "rule": blocker.rule,
    }


def _since(facts: Facts, written: Plan | TodoList) -> Json:
    since = facts.since(written)
    return {"turns": since.turns, "commits": since.commits, "files": since.files}


def _todos(facts: Facts, todos: TodoList) -> Json:
    items = [{"text": clip(text, _LINE_BYTES), "progress": state.value} for text, state in todos.open[:_MAX_ITEMS]]
    return {"turn": todos.turn, "open": items, "closed": todos.closed, "since": _since(facts, todos)}


def _plan(facts: Facts, plan: Plan) -> Json:
    return {"turn": plan.turn, "text": plan.text, "status": plan.status, "since": _since(facts, plan)}


def _passage(passage: Quotation | Utterance | None) -> Json | None:
    return None if passage is None else {"turn": passage.turn, "text": both_ends(passage.text, CARD_BYTES)}


def _calls(calls: list[CallMade]) -> list[Json]:
    return [
        {"turn": made.turn, "name": made.call.title, "text": clip(made.text, 200), "outcome": made.call.outcome.value}
        for made in calls[-_MAX_ITEMS:]
    ]


def _last_state(facts: Facts) -> Json:
    last, conversation = facts.last, facts.conversation
    is_finished = conversation.ending is Ending.COMPLETED
    replies = iter(reversed(last.replies if is_finished else last.replies + last.said[-1:]))
    return {
        "cause": clip(last.cause, _LINE_BYTES),
        "planMode": conversation.plan_mode,
        "request": _passage(next((each for each in reversed(facts.utterances) if each.is_prompt), None)),
        "reply": _passage(next(replies, None)),
        "earlierReply": _passage(next(replies, None)),
        "said": list(map(_passage, last.said[-_MAX_ITEMS:])),
        "studied": [facts.ledger.files.shown(path) for path in last.studied[-_MAX_ITEMS:]],
        "reports": list(map(_passage, last.reports)),
        "lastCalls": _calls(last.last_calls),
        "lastOutput": _passage(last.last_calls[-1].output if last.last_calls else None),
        "running": _calls(last.running),
        "refused": _calls(last.refused),
        "summary": _passage(last.summary),
        "recap": _passage(last.recap),
    }
