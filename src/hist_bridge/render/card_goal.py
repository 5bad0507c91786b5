"""The card's Goal."""

from __future__ import annotations

from hist_bridge.handoff.facts import Facts, Intent, Origin, Request
from hist_bridge.handoff.speech import gist
from hist_bridge.render.card_budget import Block, Item, Part, growing, single, turn_list
from hist_bridge.render.quoting import clip, size, span

_MAX_DRAWN = 100
_VERBATIM_BYTES = 200
# What the newest of a kind is worth, what each later one of that kind takes off, and the least that is left.
_WORTH = {
    Intent.CONSTRAINT: (84, 0.2, 70),
    Intent.ANSWER: (82, 0.7, 60),
    Intent.STEERING: (80, 1.5, 56),
    Intent.REQUEST: (72, 2.5, 36),
    Intent.ASSENT: (52, 6, 14),
    Intent.QUESTION: (50, 4, 24),
    Intent.CHORE: (30, 4, 12),
    Intent.RESUMPTION: (40, 4, 12),
    Intent.PASTE: (28, 4, 10),
    Intent.PLEASANTRY: (5, 0, 5),
}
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
    return [*parts, own] if facts.requests or parts else ["No request recorded."]


def _origin(origin: Origin, depth: int, is_live: bool, discount: int) -> list[Part]:
    lead = f"{'That one was' if depth else 'This was'} picked up from {clip(str(origin.address), 150)}"
    if origin.requests is None:
        return [single(99 - discount, f"{lead}, which can no longer be read.")]
    kept = [r for r in origin.requests if r.opening or r.current or r.intent in (*_BINDING, Intent.REQUEST)]
    kept = [request for request in kept if request.intent is not Intent.RESUMPTION]
    items = _items(kept, current="current" if is_live else "latest there")
    for item, request in zip(items, kept, strict=True):
        minor = not (request.opening or request.current or request.intent in _BINDING)
        item.forms = [(value - discount - (25 if minor else 2), text) for value, text in item.forms]
    lead += ", whose goal was (by its own turns):" if kept else "."
    return [single(99 - discount, lead), Block("message", items)]


def _items(requests: list[Request], current: str = "current") -> list[Item]:
    newest = next((request.position for request in requests if request.current), -1)
    later = dict.fromkeys(Intent, 0)
    values: dict[int, float] = {}
    for at, request in reversed(list(enumerate(requests))):
        top, step, least = _WORTH[request.intent]
        value = max(top - step * later[request.intent], least)
        if request.proposal and request.position > newest and later[request.intent] < 2:
            value = 88  # It is what the person agreed to last.
        elif request.intent is Intent.ASSENT and not request.proposal:
            value = 12
        values[at] = 98 if request.current else 96 if request.opening else value
        later[request.intent] += 1
    drawn = set(sorted(values, key=lambda at: -values[at])[:_MAX_DRAWN])
    return [
        Item(_forms(request, values[at], current) if at in drawn else [], request.turn)
        for at, request in enumerate(requests)
    ]


def _forms(request: Request, value: float, current: str) -> list[tuple[float, str]]:
    if request.current:
        steps = [(value, 300), (85, 800), (50, 1600)]
    elif request.opening:
        steps = [(value, 220), (68, 500), (34, 900)]
    elif request.intent in _BINDING or request.proposal:
        steps = [(value, 170), (value - 26, 380)]
    else:
        steps = [(value, 120), (value - 30, 260)]
    return growing(lambda limit: line(request, limit, current), *steps)


def line(request: Request, limit: int, current: str = "current") -> str:
    marks = [
        "opening" * request.opening,
        current * request.current,
        "answer" * (request.intent is Intent.ANSWER),
        f"loaded {clip(str(request.loaded), 150)}" if request.loaded else "",
        f"also {turn_list(request.earlier_turns)}" if request.earlier_turns else "",
    ]
    label = ", ".join(filter(None, marks))
    text = f"- t{request.turn}{f' ({label})' if label else ''}: {quoted(request, limit)}"
    return f"{text} in reply to {span(_end(request.proposal, limit + 60))}" if request.proposal else text


def quoted(request: Request, limit: int) -> str:
    """Pasted output is kept only where the whole is short, or is what the person wants now."""
    room = limit if request.current else min(limit, _VERBATIM_BYTES)
    whole = len(request.text) <= room and size(request.text) <= room
    return span(request.text if whole else gist(request.words, limit))


def _end(text: str, limit: int) -> str:
    data = text.encode()
    return text if len(data) <= limit else "…" + data[-limit:].decode(errors="ignore")
