"""The card's Goal."""

from __future__ import annotations

from functools import partial

from hist_bridge.handoff.facts import Facts, Intent, Origin, Request
from hist_bridge.handoff.speech import answers, gist
from hist_bridge.model import Kind
from hist_bridge.render.card_budget import Block, Item, Part, growing, single, turn_list
from hist_bridge.render.quoting import clip, size, span

_MAX_DRAWN = 70
_VERBATIM_BYTES = 200
_SLACK_BYTES = 40  # A cut that saves less is not worth the end of a sentence.
# What the newest of a kind is worth, what each later one of that kind takes off, and the least that is left.
_WORTH = {
    Intent.CONSTRAINT: (84, 0.2, 70),
    Intent.ANSWER: (82, 0.7, 60),
    Intent.STEERING: (80, 1.5, 56),
    Intent.REQUEST: (72, 2.5, 36),
    Intent.SIGN_OFF: (66, 20, 12),
    Intent.ASSENT: (52, 6, 14),
    Intent.QUESTION: (50, 4, 24),
    Intent.RESUMPTION: (40, 4, 12),
    Intent.PASTE: (36, 4, 10),
    Intent.CHORE: (30, 4, 12),
    Intent.PLEASANTRY: (5, 0, 5),
}
_RECENT = 6  # Only so many of the newest messages, and the corrections, get more than a line's worth.
_BINDING = (Intent.CONSTRAINT, Intent.ANSWER, Intent.STEERING)


def goal(facts: Facts) -> list[Part]:
    has_current = any(request.current for request in facts.requests)
    parts: list[Part] = []
    for depth, origin in enumerate(facts.origins):
        is_live = not has_current and any(request.current for request in origin.requests or ())
        has_current |= is_live
        is_root = depth == len(facts.origins) - 1
        parts += _origin(origin, depth, is_live, discount=0 if is_live or is_root else min(3 * depth, 20))
    own = Block("message", _items(facts.requests), title="In this conversation:" if facts.origins else "")
    return [*parts, own] if facts.requests or parts else [_without_request(facts)]


def _without_request(facts: Facts) -> Part:
    """A subagent's task comes from its parent, as a notice."""
    first = next(iter(facts.conversation.messages), None)
    if first is None or first.kind is not Kind.NOTICE:
        return "No request recorded."
    return single(98, f"No request from a person recorded. It began with: {span(gist(first.text.read()[:4000], 800))}")


def _origin(origin: Origin, depth: int, is_live: bool, discount: int) -> list[Part]:
    lead = f"{'That one was' if depth else 'This was'} picked up from {clip(str(origin.address), 150)}"
    if origin.requests is None:
        return [single(99 - discount, f"{lead}, which can no longer be read.")]
    kept = [
        r for r in origin.requests if r.opening or r.current or r.redirects or r.intent in (*_BINDING, Intent.REQUEST)
    ]
    kept = [request for request in kept if request.intent is not Intent.RESUMPTION]
    items = _items(kept, current="current" if is_live else "latest there")
    for item, request in zip(items, kept, strict=True):
        minor = not (request.opening or request.current or request.redirects or request.intent in _BINDING)
        item.forms = [(value - discount - (25 if minor else 2), text) for value, text in item.forms]
    lead += ", whose goal was (by its own turns):" if kept else "."
    return [single(99 - discount, lead), Block("message", items)]


def _items(requests: list[Request], current: str = "current") -> list[Item]:
    now = next((request for request in requests if request.current), None)
    later = dict.fromkeys(Intent, 0)
    worth: dict[int, list[tuple[float, int]]] = {}
    for at, request in reversed(list(enumerate(requests))):
        is_recent = at >= len(requests) - _RECENT
        worth[at] = _worth(request, later[request.intent], is_recent, now is None or request.position > now.position)
        later[request.intent] += 1
    drawn = set(sorted(worth, key=lambda at: -worth[at][0][0])[:_MAX_DRAWN])
    return [
        Item(growing(partial(line, request, current=current), *worth[at]) if at in drawn else [], request.turn)
        for at, request in enumerate(requests)
    ]


def _worth(request: Request, later: int, is_recent: bool, follows_current: bool) -> list[tuple[float, int]]:
    """The value of each size of it. `later` counts the later messages of its kind."""
    if request.current:
        return [(98, 300), (85, 800), (50, 1600)]
    if request.opening:
        return [(96, 220), (68, 450), (34, 900)]
    if request.began:
        return [(87, 220), (60, 500)]
    if request.proposal and follows_current and later < 2:
        return [(88, 200), (62, 440)]  # It is what the person agreed to last.
    if request.redirects:
        return [(max(78 - later, 55), 170)]
    if request.intent is Intent.ASSENT and not request.proposal:
        return [(12, 120)]
    top, step, least = _WORTH[request.intent]
    value = max(top - step * later, least)
    if request.intent in _BINDING:
        return [(value, 170), (value - 30 if is_recent or request.intent is not Intent.STEERING else 30, 380)]
    return [(value, 120), (value - 24 if is_recent else min(value, 34) - 10, 300)]


def line(request: Request, limit: int, current: str = "current") -> str:
    marks = [
        "opening" * request.opening,
        current * request.current,
        f"began the work on {span(clip(request.began, 100))}" if request.began else "",
        "answer" * (request.intent is Intent.ANSWER),
        f"loaded {clip(str(request.loaded), 150)}" if request.loaded else "",
        f"also {turn_list(request.earlier_turns)}" if request.earlier_turns else "",
    ]
    label = ", ".join(filter(None, marks))
    text = f"- t{request.turn}{f' ({label})' if label else ''}: {quoted(request, limit)}"
    return f"{text} in reply to {span(_end(request.proposal, limit + 60))}" if request.proposal else text


def quoted(request: Request, limit: int) -> str:
    """Pasted output is kept only where the whole is short, or is what the person wants now."""
    if request.intent is Intent.ANSWER and request.text:
        return span(answers(request.text, limit))
    if len(request.words) <= limit + _SLACK_BYTES and size(request.words) <= limit + _SLACK_BYTES:
        limit += _SLACK_BYTES
    room = limit if request.current else min(limit, _VERBATIM_BYTES)
    whole = len(request.text) <= room and size(request.text) <= room
    return span(request.text if whole else gist(request.words, limit))


def _end(text: str, limit: int) -> str:
    data = text.encode()
    return text if len(data) <= limit else "…" + data[-limit:].decode(errors="ignore")
