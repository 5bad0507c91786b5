"""A conversation, as the facts that the next agent needs. It reads neutral actions only, and knows no vendor."""

from __future__ import annotations

from hist_bridge.handoff.facts import Facts
from hist_bridge.handoff.goal import Lookup, mark_work_in_hand, origins_of, requests_of
from hist_bridge.handoff.last import last_state
from hist_bridge.handoff.todos import agenda
from hist_bridge.handoff.work import work_of
from hist_bridge.model import Conversation

__all__ = ["Facts", "Lookup", "gather"]


def gather(conversation: Conversation, lookup: Lookup, since: int | None = None) -> Facts:
    """`lookup` loads what the conversation picked up. `since` is the first message that the caller has not seen."""
    requests, work = requests_of(conversation), work_of(conversation)
    mark_work_in_hand(requests, work.files)
    todos, plan = agenda(conversation, requests, work)
    origins = origins_of(conversation, lookup)
    return Facts(conversation, origins, requests, work, todos, plan, last_state(conversation), since)
