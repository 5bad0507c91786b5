"""The work of subagents that are stored apart, placed in their parent's conversation."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from copy import copy
from itertools import accumulate

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Aside, Conversation, Delegated, Kind, Outcome
from hist_bridge.sources.base import Ref, Source

_MAX_DEPTH = 4


def delegates(conversation: Conversation) -> bool:
    return any(type(a) is Delegated for m in conversation.messages if m.call for a in m.call.actions)


def with_subagents(parent: Conversation, source: Source, parent_ids: Mapping[Ref, str | None]) -> Conversation:
    """`parent_ids` has the transcripts that may descend from `parent`, each with its own parent's id."""
    problems: list[str] = []
    work, skipped, unknown = list(parent.subagent_work), parent.skipped, Counter(parent.unknown_kinds)
    # The latest time so far, since clocks in a file can run backwards.
    times = list(accumulate((message.time or 0 for message in parent.messages), max))
    parents, found = {parent.id}, set[str]()
    for _ in range(_MAX_DEPTH):
        children = [ref for ref, parent_id in parent_ids.items() if parent_id in parents]
        parents = {child.id for child in children}
        for child in sorted(children):
            try:
                subagent = source.read(child).conversation
            except UnreadableError as error:
                problems.append(f"A subagent's work is missing: {error}")
                continue
            found.add(child.id)
            skipped += subagent.skipped
            unknown.update(subagent.unknown_kinds)
            calls = (message for message in subagent.messages if message.kind is Kind.CALL)
            work += [Aside(bisect_right(times, m.time) if m.time else len(times), m) for m in calls]
    work.sort(key=lambda aside: (aside.position, aside.message.time or 0))
    whole = copy(parent)
    whole.subagent_work, whole.skipped, whole.unknown_kinds = work, skipped, dict(unknown)
    whole.notes, whole.missing_subagents = parent.notes + problems[:3], _missing(parent, found)
    if found:
        whole.gather_secrets()
    return whole


def _missing(parent: Conversation, found: set[str]) -> int:
    """How many subagents were started whose work is recorded nowhere."""
    named, unnamed = set[str](), 0
    for message in parent.messages:
        call = message.call
        if call is None or message.kind is not Kind.CALL or call.outcome is Outcome.REFUSED:
            continue
        for action in call.actions:
            if type(action) is Delegated and action.needs_transcript:
                if action.agent_id:
                    named.add(action.agent_id)
                else:
                    unnamed += call.outcome in (Outcome.OK, Outcome.UNKNOWN)
    # One that has no id cannot be matched with the work that was found.
    return len(named - found) + (0 if found or parent.subagent_work else unnamed)
