"""The card's To do and Last state."""

from __future__ import annotations

import re

from hist_bridge.handoff.facts import CallNote, Facts, Plan, Said, Since, TodoList
from hist_bridge.handoff.speech import gist, own_words
from hist_bridge.model import Ending, Progress
from hist_bridge.render.card_budget import Block, Item, Part, growing, single
from hist_bridge.render.quoting import clip, counted, fence, inline, size, span
from hist_bridge.text import brief

_MAX_TODOS = 40
_STALE_TURNS = 3
_OUTLINE = re.compile(r"#{1,6} |\d{1,2}[.)] |- \[[ x]\] ")
_WHERE_IT_STOOD = re.compile(
    r"(?im)^[#*\d. ]{0,10}"
    r"(?:pending|remaining|current (?:work|state|status)|next steps?|open (?:items|issues)|待办|当前|下一步)"
)


def _after(since: Since) -> str:
    counts = f"{counted(since.turns, 'turn')} and {counted(since.commits, 'commit')} came after it"
    return counts + (", so it may be out of date" if _is_stale(since) else "")


def _is_stale(since: Since) -> bool:
    return since.turns >= _STALE_TURNS or since.commits > 0


def to_do(facts: Facts) -> list[Part]:
    todos = facts.todos
    parts: list[Part] = [_list(todos)] if todos and todos.open else []
    if facts.plan:
        parts.append(_plan(facts.plan))
    closed = f" (the agent's list was all closed by t{todos.turn})" if todos and todos.closed else ""
    return parts or [f"none recorded{closed}"]


def _list(todos: TodoList) -> Block:
    top = 64.0 if _is_stale(todos.since) else 90.0
    items = []
    for rank, (text, progress) in enumerate(todos.open):
        label = "- " if progress is Progress.PENDING else f"- {progress}: "
        value = top - rank * 0.7
        forms = [(value, label + span(brief(text, 120))), (value - 25, label + span(brief(text, 300)))]
        items.append(Item(forms if rank < _MAX_TODOS else [], todos.turn))
    closed = f" ({todos.closed} more closed)" if todos.closed else ""
    return Block("item", items, f"Open on the agent's list at t{todos.turn}{closed}; {_after(todos.since)}:")


def _plan(plan: Plan) -> Block:
    edits = f", but {counted(plan.since.files, 'file')} changed since" if plan.since.files else ""
    title = f"Latest plan (t{plan.turn}, {plan.status}); {_after(plan.since)}. Progress on it is not recorded{edits}:"
    steps = [(45, 300), (20, 900)] if _is_stale(plan.since) else [(89, 500), (66, 1300), (38, 2400)]
    return Block("plan", [Item(growing(lambda limit: fence(_outline(plan.text, limit)), *steps), plan.turn)], title)


def _outline(text: str, limit: int) -> str:
    """Headings and numbered steps first, then the other lines from the top; code last."""
    if len(text) <= limit and size(text) <= limit:
        return text.strip()
    lines, ranks, fenced = [], [], False
    for line in text[:50_000].split("\n"):
        if line.lstrip().startswith("```"):
            fenced = not fenced
        elif line.strip() and not fenced:
            lines.append(clip(line.rstrip(), 200))
            ranks.append(0 if line.startswith("#") else 1 if _OUTLINE.match(line) else 2)
    kept, room = [], limit
    for at in sorted(range(len(lines)), key=ranks.__getitem__):
        if (room := room - size(lines[at]) - 1) < 0:
            break
        kept.append(at)
    return "\n".join([*(lines[at] for at in sorted(kept)), "[… shortened]"])


def _ends(text: str, limit: int) -> str:
    """Its start and its end, where a reply has the result and the question."""
    data = text.encode()
    if len(data) <= limit + 100:
        return text
    head, tail = data[: limit * 3 // 5].decode(errors="ignore"), data[-(limit * 2 // 5) :].decode(errors="ignore")
    if "\n" in head[len(head) // 2 :]:
        head = head.rpartition("\n")[0]
    if "\n" in tail[: len(tail) // 2]:
        tail = tail.partition("\n")[2]
    return f"{head.rstrip()}\n[… {len(text) - len(head) - len(tail)} characters left out]\n{tail.lstrip()}"


def last_state(facts: Facts) -> list[Part]:
    last, turns = facts.last, facts.conversation.turns
    parts: list[Part] = [f"Ended: {facts.conversation.ending}"]
    if last.cause:
        parts.append(single(91, f"The client said: {span(last.cause)}"))
    if last.request:
        parts.append(_request(last.request, facts))
    if last.reply:
        unanswered = last.request is not None and last.reply.turn < last.request.turn
        title = f"Last reply (t{last.reply.turn}{', before that request' * unanswered}):"
        steps = [(94, 500), (83, 1300), (63, 2400), (33, 3600)]
        parts.append(_quotation(title, last.reply, [(value - 14 * unanswered, limit) for value, limit in steps]))
    parts.append(Block("", _calls(last.last_calls, 81), "Last calls, after that:"))
    parts.append(Block("call", _calls(last.running, 92), "Still running, or with no result recorded:"))
    parts.append(Block("", _calls(last.refused, 64), "Recent calls that were not allowed:"))
    if said := last.earlier_reply:
        parts.append(
            _quotation(
                f"An earlier reply (t{said.turn}):",
                said,
                [(61, 500), (37, 1100)] if facts.conversation.ending is not Ending.COMPLETED else [(34, 600)],
                counts=False,
            )
        )
    if (said := last.recap) and not _worked_after(said, facts):
        value = 74 - 4 * min(turns - said.turn, 12)
        parts.append(single(value, f"The agent's own recap (t{said.turn}): {span(clip(said.text, 600))}"))
    if said := last.summary:
        parts.append(_summary(said, turns))
    return parts


def _worked_after(recap: Said, facts: Facts) -> bool:
    """A recap ends with the next step, which is wrong once the work has gone on."""
    places = [fact.place for fact in facts.work.files[:1]] + [fact.place for fact in facts.work.commits[:1]]
    return any(place.turn > recap.turn for place in places)


def _request(request: Said, facts: Facts) -> Block:
    in_goal = any(each.current and each.turn == request.turn for each in facts.requests)
    words = gist(own_words(request.text) if len(request.text) > 200 else request.text, 160 if in_goal else 400)
    return single(93, f"Latest request (t{request.turn}): {span(words)}")


def _quotation(title: str, said: Said, steps: list[tuple[int, int]], counts: bool = True) -> Block:
    forms = growing(lambda limit: fence(_ends(said.text, limit)), *steps)
    return Block("reply" * counts, [Item(forms, said.turn)], title)


def _calls(calls: list[CallNote], top: int) -> list[Item]:
    items = []
    for age, call in enumerate(reversed(calls)):
        text = f"- t{call.turn}: {inline(call.name)} {span(brief(call.text, 140))}"
        outcome = f" ({call.outcome})" if call.outcome not in ("", "running") else ""
        items.append(Item([(top - 9 * age, text + outcome)] if age < 6 else [], call.turn))
    return items[::-1]


def _summary(summary: Said, turns: int) -> Block:
    """Most of a summary retells what the card has. Its part on where the work stood does not."""
    age = turns - summary.turn
    found = _WHERE_IT_STOOD.search(summary.text)
    text = summary.text[found.start() :] if found and len(summary.text) > 700 else summary.text
    steps = [(65, 600), (36, 1400)] if age < _STALE_TURNS else [(32, 500)]
    title = f"From the agent's summary at a compaction (t{summary.turn}; {counted(age, 'turn')} came after it):"
    pointer = (70, f"The agent wrote a summary at a compaction in t{summary.turn}; left out.")
    forms = growing(lambda limit: f"{title}\n{fence(clip(text, limit))}", *steps)
    return Block("", [Item([pointer, *forms], summary.turn)])
