"""`summarize_conversation` and `summarize_thread`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from hist_bridge.errors import BridgeError
from hist_bridge.model import CARD_FOOTER, THREAD, Address, Conversation
from hist_bridge.render.json_text import dumps
from hist_bridge.service import threads
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import CURRENT, LATEST, resolve
from hist_bridge.threads.library import Membership
from hist_bridge.threads.merge import left_at


@dataclass(slots=True)
class Card:
    request: Request
    conversation: Conversation
    notices: list[str]
    link_call: str
    since: int | None = None

    def text(self) -> str:
        from hist_bridge.handoff import gather
        from hist_bridge.render.card import render_card

        facts = gather(self.conversation, self._lookup, self.since)
        return render_card(facts, self.notices, f"{CARD_FOOTER}record it: {self.link_call}")

    def data(self) -> dict[str, Any]:
        from hist_bridge.handoff import gather
        from hist_bridge.render.card import card_data

        facts = gather(self.conversation, self._lookup, self.since)
        return card_data(facts) | {"notices": self.notices, "linkCall": self.link_call}

    def _lookup(self, address: Address) -> Conversation | None:
        library = self.request.threads
        try:
            if address.source == THREAD:
                return library.conversation(library.store.get(address.id))
            # What these words meant when they were said is not what they mean now.
            return (
                None if address.id.lower() in (LATEST, CURRENT) else resolve(self.request, address.source, address.id)
            )
        except BridgeError:
            return None


def of_conversation(request: Request, source: str, id_: str) -> Card:
    conversation = resolve(request, source, id_, subagents=True)
    membership = request.threads.memberships([conversation.address]).get(conversation.address)
    if membership:
        call = _append_call(request, membership.thread.id)
    else:
        members = [
            {"source": conversation.source, "id": conversation.id},
            {"source": _own_source(request), "id": CURRENT},
        ]
        call = f"link_thread(members={dumps(members)})"
    return Card(request, conversation, thread_notices(request, membership), call)


def of_thread(request: Request, thread_id: str) -> Card:
    thread = threads.refreshed(request, thread_id)
    caller = request.caller if request.caller in thread.addresses else None
    conversation = request.threads.conversation(thread, asking=caller)
    since = left_at(conversation, caller) if caller else None
    return Card(request, conversation, [], _append_call(request, thread.id), since)


def thread_notices(request: Request, membership: Membership | None) -> list[str]:
    if membership is None:
        return []
    thread, later = membership.thread, membership.continued_in
    call = f'summarize_thread(thread_id="{thread.id}")'
    if request.caller in thread.addresses[:-1]:
        return [f"In thread {thread.id}, like your own conversation. For what happened since you left, call {call}."]
    if later:
        return [f"⚠ Stale: thread {thread.id} has a later hop, {later}. To continue the work, call {call} instead."]
    return [f"The last hop of thread {thread.id}. For the whole task, call {call}."]


def _own_source(request: Request) -> str:
    return request.caller.source if request.caller else CURRENT


def _append_call(request: Request, thread_id: str) -> str:
    return f'append_to_thread(thread_id="{thread_id}", source="{_own_source(request)}", id="{CURRENT}")'
