"""The handoff card as Markdown."""

from functools import partial

from hist_bridge.card import weights
from hist_bridge.card.budget import Block, Part, fit, item, turn_list
from hist_bridge.card.facts import Facts
from hist_bridge.card.sections import goal, state, work
from hist_bridge.model import CARD_HEADING, Conversation
from hist_bridge.render.calls import CallSyntax
from hist_bridge.render.quoting import KEPT, RECORD_NOTICE, clip, gaps, header, size, span


def card_text(facts: Facts, calls: CallSyntax, notices: list[str], closing: str, unseen: int | None = None) -> str:
    """`notices` and `closing` are our own lines. `unseen` is the first message that the caller has not seen."""
    conversation, replies, plan = facts.conversation, state.reply_items(facts, calls), state.plan_block(facts, calls)
    sections = {
        "🎯 目标 · Goal": goal.goal(facts, calls, replies),
        "✅ 已完成 · Done": work.done(facts),
        "⚠️ 卡点 · Blockers": [work.blockers(facts)],
        "📋 待办 · To do": state.to_do(facts, calls, plan),
        "🧭 最后状态 · Last state": state.last_state(facts, calls, dict(replies), plan),
    }
    parts = [
        header(CARD_HEADING, conversation),
        f"{RECORD_NOTICE} t7 means turn 7. To read it: {calls.read(calls.turns(7, 7))}; "
        "where something is left out, the arguments to use are given.",
        Block([item(weights.NOTICE, line, rank=rank) for rank, line in enumerate([*notices, *gaps(conversation)])]),
        _hops(conversation, unseen or 0),
        *(_since(facts, unseen) if unseen is not None else ()),
        *(part for title, body in sections.items() for part in (f"\n## {title}", *body)),
        f"\n{closing}",
    ]
    # Room is left so that a kept copy, whose header says so, has the same sections as its original.
    return fit(parts, calls, reserved=0 if conversation.kept else size(f" · {KEPT}"))


def _hops(conversation: Conversation, unseen: int) -> Block:
    ends = [*(hop.start for hop in conversation.hops[1:]), len(conversation.messages)]
    items, hops = [], [(hop, end) for hop, end in zip(conversation.hops, ends, strict=False) if end > unseen]
    for rank, (hop, end) in enumerate(reversed(hops)):
        turns = range(conversation.turn_at(hop.start + 1), conversation.turn_at(end) + 1)
        text = f"{clip(str(hop.address), 150)} ({turn_list(turns)})"
        items.append(item(weights.HOP, text, turns[-1], rank, "- Hops: "))
    return Block(items[::-1], f"Since you left, after t{conversation.turn_at(unseen)}:" if unseen else "", "hop")


def _since(facts: Facts, unseen: int) -> list[Part]:
    """In brief, since the sections have each of these again."""
    asked = [(each.turn, span(clip(each.text, 120))) for each in reversed(facts.utterances) if each.position >= unseen]
    requests = [item(weights.HOP, f"t{turn} {text}", turn, n, "- Asked: ") for n, (turn, text) in enumerate(asked)]
    files = work.file_items([e for e in facts.files if e.place.position >= unseen and e.certain], "- Changed: ")
    commits = [commit for commit in reversed(facts.ledger.commits) if commit.place.position >= unseen]
    checks = [run for run in facts.checks if run.place.position >= unseen]
    blocks = [Block(requests[::-1], noun="message"), Block([*files], noun="file")]
    blocks.append(Block(work.ranked(commits, weights.COMMIT, partial(work.commit_line, facts)), "Commits:", "commit"))
    blocks.append(Block(work.ranked(checks, weights.CHECK, partial(work.check_line, facts)), "Checks:", "check"))
    return [*blocks] if any(block.items for block in blocks) else ["- No request, change or check is recorded since."]
