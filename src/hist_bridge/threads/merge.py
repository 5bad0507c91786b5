"""A thread's members as one conversation."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import chain, islice, takewhile

from hist_bridge.model import THREAD, Address, Aside, Conversation, Edited, Ending, Hop, Kind, Message, RequestedPull
from hist_bridge.repeats import without_repeats
from hist_bridge.sources import turns
from hist_bridge.sources.tool_names import suggests_a_change
from hist_bridge.text import Text
from hist_bridge.threads.lineage import copied_length
from hist_bridge.threads.stretches import Stretch, in_order

_BEFORE_A_TURN = (Kind.HOP, Kind.LOCAL_COMMAND, Kind.NOTICE, Kind.SUMMARY)


def merge(thread_id: str, title: str, linked: list[Conversation], caller: Address | None = None) -> Conversation:
    """A missing member comes as a conversation with no messages, whose notes say so."""
    members = _before_asking(linked, caller)
    starts = [max((copied_length(m, other) for other in members[:n]), default=0) for n, m in enumerate(members)]
    thread = Conversation(THREAD, thread_id, [], name=title, skipped=sum(member.skipped for member in members))
    thread.missing_subagents = sum(member.missing_subagents for member in members)
    thread.unknown_kinds = dict(sum((Counter(member.unknown_kinds) for member in members), Counter[str]()))
    thread.notes = [f"{member.address}: {note}" for member in members for note in member.notes]
    for stretch in in_order(members, starts, thread_id):
        _add(thread, members[stretch.member], stretch, starts[stretch.member])
    turns.number_turns(thread.messages)
    for hop in reversed(thread.hops):  # What a client notes before the first prompt, such as `/clear`, is of its turn.
        later = islice(thread.messages, hop.start, None)
        lead = list(takewhile(lambda message: message.kind in _BEFORE_A_TURN, later))
        for message in lead:
            message.turn = thread.turn_at(hop.start + len(lead) + 1)
    thread.gather_secrets()
    for left_out in linked[len(members) :]:  # It may name a secret that the others repeat.
        thread.secrets.include(left_out.secrets.values)
    return without_repeats(thread)


def _add(thread: Conversation, member: Conversation, stretch: Stretch, own_start: int) -> None:
    messages = member.messages[stretch.start : stretch.end]
    if not member.messages:
        state = " (missing)"
    elif stretch.start > own_start:
        state = " (returning)"
    else:
        state = " (what it copied is shown once, above)" * bool(own_start)
    label = f"{len(thread.hops) + 1}: {member.address}{state} · {member.title}"
    thread.hops.append(Hop(member.address, member.title, len(thread.messages)))
    thread.messages.append(Message(Kind.HOP, Text(label), messages[0].time if messages else None))
    shift = len(thread.messages) - stretch.start
    thread.messages += [replace(message) for message in messages]  # Their turns are numbered anew.
    low = stretch.start + bool(stretch.start)
    for merged, own in ((thread.subagent_work, member.subagent_work), (thread.undone_work, member.undone_work)):
        merged += [Aside(a.position + shift, a.message) for a in own if low <= a.position <= stretch.end]
    unfinished = (each for each in member.unfinished_subagents if low <= each.position <= stretch.end)
    thread.unfinished_subagents += [replace(each, position=each.position + shift) for each in unfinished]
    if messages:
        thread.ending = member.ending if stretch.end == len(member.messages) else turns.ending(messages)
        # The next agent must go where the work was last, and a branch is that of one checkout.
        has_moved = bool(thread.project and member.project) and thread.project != member.project
        first = thread.began_in or thread.project
        thread.project = member.project or thread.project
        thread.began_in = first if first != thread.project else None
        thread.branch, thread.model = member.branch or (None if has_moved else thread.branch), member.model
        thread.updated = max(filter(None, (thread.updated, member.updated)), default=None)
        thread.plan_mode = member.plan_mode
        thread.base_commit = thread.base_commit if len(thread.hops) > 1 else member.base_commit


def last_active(thread: Conversation) -> Address | None:
    """The member that has the final hop with anything in it."""
    ends = [hop.start for hop in thread.hops[1:]] + [len(thread.messages)]
    filled = [hop for hop, end in zip(thread.hops, ends, strict=True) if end > hop.start + 1]
    return filled[-1].address if filled else None


def left_at(thread: Conversation, member: Address) -> int | None:
    """Where the others' work begins that `member` has not seen: after its last hop but the one that it is in."""
    left = [after.start for hop, after in zip(thread.hops, thread.hops[1:], strict=False) if hop.address == member]
    return left[-1] if left else None


def _before_asking(members: list[Conversation], caller: Address | None) -> list[Conversation]:
    """Without the turn in which the caller is asking, unless it has done work there: that is not the last state."""
    member = next((each for each in members if each.address == caller), None)
    if member is None or member.ending is not Ending.MID_TURN:
        return members
    prompts = [at for at, message in enumerate(member.messages) if message.kind is Kind.PROMPT]
    start = prompts[-1] if prompts else 0
    delegated = (aside.message for aside in member.subagent_work if aside.position > start)
    if any(map(_is_work, chain(member.messages[start:], delegated))):
        return members
    if len(prompts) < 2:  # An earlier member's only turn has a request of the thread, and numbers the later ones.
        return members[:-1] if member is members[-1] and members[1:] else members
    kept = member.messages[:start]
    updated = next((message.time for message in reversed(kept) if message.time), None)
    earlier = replace(member, messages=kept, ending=turns.ending(kept), updated=updated)
    return [earlier if each is member else each for each in members]


def _is_work(message: Message) -> bool:
    """Whether it is a call that does more than look around."""
    # Imported here, so that a server starts without the shell's parser.
    from hist_bridge.shell.steps import steps_of
    from hist_bridge.shell.table import Nature

    if message.kind is not Kind.CALL or not (call := message.call):
        return False
    changes = call.does(Edited, RequestedPull) or suggests_a_change(message)
    return changes or any(step.nature > Nature.CHORE for step in steps_of(call, ""))
