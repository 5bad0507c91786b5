"""A card's facts as JSON data, bounded in number and in length."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from enum import Enum

from hist_bridge.handoff.facts import Facts, Intent, Place, Request
from hist_bridge.handoff.speech import gist
from hist_bridge.model import Address, iso
from hist_bridge.render.quoting import clip

_MAX_ITEMS = 100
_TEXT_BYTES = 4000
_REQUEST_BYTES = 600
_INTERNAL = ("position", "key_lines")
_BINDING = (Intent.CONSTRAINT, Intent.STEERING, Intent.ANSWER)


def card_data(facts: Facts) -> dict[str, object]:
    conversation, work = facts.conversation, facts.work
    done: dict[str, Sequence[object]] = {
        "files": work.files,
        "undoneFiles": work.undone_files,
        "commits": work.commits,
        "pullRequests": work.pull_requests,
        "commands": work.deeds,
        "checks": work.checks,
    }
    lists: dict[str, Sequence[object]] = {"requests": facts.requests, **done, "blockers": work.blockers}
    origins = [
        {
            "source": origin.address.source,
            "id": origin.address.id,
            "requests": origin.requests and _goal(origin.requests),
        }
        for origin in facts.origins
    ]
    todos = facts.todos and {
        "turn": facts.todos.turn,
        "open": [{"text": text, "progress": progress} for text, progress in facts.todos.open],
        "closed": facts.todos.closed,
        "since": facts.todos.since,
    }
    data = {
        "source": conversation.source,
        "id": conversation.id,
        "title": conversation.title,
        "project": conversation.project,
        "branch": conversation.branch,
        "model": conversation.model,
        "updatedAt": iso(conversation.updated),
        "turns": conversation.turns,
        "ended": conversation.ending,
        "goal": {"pickedUpFrom": origins, "requests": _goal(facts.requests)},
        "done": done,
        "blockers": work.blockers,
        "toDo": {"list": todos, "plan": facts.plan},
        "lastState": facts.last,
        "leftOut": {name: len(items) - _MAX_ITEMS for name, items in lists.items() if len(items) > _MAX_ITEMS},
        "skipped": conversation.skipped,
        "notes": conversation.notes,
    }
    return {name: _plain(value) for name, value in data.items()}


def _goal(requests: list[Request]) -> list[dict[str, object]]:
    by_worth = sorted(requests, key=lambda r: (r.opening or r.current, r.intent in _BINDING, r.position))
    return [
        {
            "turn": request.turn,
            "text": gist(request.words, _REQUEST_BYTES),
            "intent": request.intent,
            "opening": request.opening,
            "current": request.current,
            "inReplyTo": request.proposal or None,
            "loaded": request.loaded,
        }
        for request in sorted(by_worth[-_MAX_ITEMS:], key=lambda request: request.position)
    ]


def _plain(value: object) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str | Address):
        return clip(str(value), _TEXT_BYTES)
    if isinstance(value, list):
        return [_plain(item) for item in value[:_MAX_ITEMS]]
    if is_dataclass(value):
        named = {_camel(each.name): getattr(value, each.name) for each in fields(value) if each.name not in _INTERNAL}
        if isinstance(place := named.pop("place", None), Place):
            named = {"turn": place.turn, "by": place.by or "agent", **named}
        value = named
    return {name: _plain(item) for name, item in value.items()} if isinstance(value, dict) else value


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)
