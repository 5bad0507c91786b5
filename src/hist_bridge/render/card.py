"""The handoff card: facts, as at most 8,000 bytes of Markdown."""

from __future__ import annotations

import json

from hist_bridge.handoff.facts import Facts, Intent
from hist_bridge.model import CARD_HEADING, THREAD, Conversation
from hist_bridge.render import card_goal, card_state, card_work
from hist_bridge.render.card_budget import Block, Item, Part, fit, single, turn_list
from hist_bridge.render.card_data import card_data
from hist_bridge.render.quoting import RECORD_NOTICE, clip, counted, header, inline

__all__ = ["CARD_BYTES", "card_data", "render_card"]

CARD_BYTES = 8_000
_MAX_HOPS = 8
_MAX_NOTES = 4


def render_card(facts: Facts, notices: list[str], closing: str) -> str:
    """`notices` and `closing` are our own lines, already quoted where they hold history."""
    conversation = facts.conversation
    parts: list[Part] = [
        header(CARD_HEADING, conversation),
        f"{RECORD_NOTICE} t7 means turn 7; to read it, or anything left out: {_reading_call(conversation)}",
        *(single(100, notice) for notice in notices),
        *_gaps(conversation),
        *_hops(conversation, facts.since or 0),
        *(_since(facts, facts.since) if facts.since is not None else ()),
        "\n## 🎯 目标 · Goal",
        *card_goal.goal(facts),
        "\n## ✅ 已完成 · Done",
        *card_work.done(facts.work, conversation.branch),
        "\n## ⚠️ 卡点 · Blockers",
        *card_work.blockers(facts.work),
        "\n## 📋 待办 · To do",
        *card_state.to_do(facts),
        "\n## 🧭 最后状态 · Last state",
        *card_state.last_state(facts),
        f"\n{closing}",
    ]
    return fit(parts, CARD_BYTES)


def _reading_call(conversation: Conversation) -> str:
    id_ = json.dumps(conversation.id, ensure_ascii=False)
    if conversation.source == THREAD:
        return f'get_thread(thread_id={id_}, turns="7")'
    return f'get_conversation(source="{conversation.source}", id={id_}, turns="7")'


def _gaps(conversation: Conversation) -> list[Part]:
    notes = [single(99 - rank, f"Note: {inline(clip(note, 300))}") for rank, note in enumerate(conversation.notes)]
    skipped = [f"Skipped {counted(conversation.skipped, 'damaged record')}."] if conversation.skipped else []
    more = [f"Left out: {counted(len(notes) - _MAX_NOTES, 'note')}."] if len(notes) > _MAX_NOTES else []
    return [*skipped, *notes[:_MAX_NOTES], *more]


def _hops(conversation: Conversation, since: int) -> list[Part]:
    """Those from message `since` on."""
    ends = [*(hop.start for hop in conversation.hops[1:]), len(conversation.messages)]
    items = []
    for age, (hop, end) in enumerate(reversed(list(zip(conversation.hops, ends, strict=False)))):
        if end > since:
            last = conversation.turn_at(end)
            first = min(conversation.turn_at(hop.start + 1), last)
            text = f"{clip(str(hop.address), 150)} ({turn_list(range(first, last + 1))})"
            items.append(Item([(90 - 7 * age, text)] if age < _MAX_HOPS else [], last, "- Hops: "))
    title = f"Since you left, after t{conversation.turn_at(since)}:" if since else ""
    return [Block("hop", items[::-1], title)]


def _since(facts: Facts, since: int) -> list[Part]:
    """In brief, since the sections below have each of these again."""
    work = facts.work
    requests = [
        request
        for request in reversed(facts.requests)
        if request.position >= since and request.intent not in (Intent.PLEASANTRY, Intent.RESUMPTION)
    ]
    asked = [
        Item([(89 - 8 * age, f"t{request.turn} {card_goal.quoted(request, 120)}")] if age < 5 else [], request.turn)
        for age, request in enumerate(requests)
    ]
    for item in asked:
        item.group = "- Asked: "
    files = card_work.file_items([file for file in work.files if file.place.position >= since], 88)
    for item in files:
        item.group = f"- Changed{item.group[1:]}" if item.group != "- " else "- Changed: "
    commits = card_work.ranked([c for c in work.commits if c.place.position >= since], card_work.commit_line, 88, 9, 4)
    checks = card_work.ranked([c for c in work.checks if c.place.position >= since], card_work.check_line, 88, 9, 4)
    for label, items in (("Commit", commits), ("Check", checks)):
        for item in items:
            item.forms = [(value, f"- {label} {text[2:]}") for value, text in item.forms]
    blocks = [Block("message", asked[::-1]), Block("file", files), Block("commit", commits), Block("check", checks)]
    return [*blocks] if any(block.items for block in blocks) else ["- No request, change or check is recorded since."]
