"""`summarize_conversation` and `summarize_thread`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hist_bridge.errors import BridgeError
from hist_bridge.history import History
from hist_bridge.model import CARD_FOOTER, THREAD, Address, Conversation, Ending, Kind
from hist_bridge.projects import ProjectFilter
from hist_bridge.render.calls import CallSyntax
from hist_bridge.render.json_text import dumps
from hist_bridge.service import threads
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import CURRENT, LATEST, readable, resolve
from hist_bridge.threads.library import Membership
from hist_bridge.threads.merge import left_at

if TYPE_CHECKING:
    from hist_bridge.card.facts import Facts

_NEW_ADDRESS = "SOURCE:latest"  # A terminal has no `current`.
_DAY_SECONDS, _MAX_TRIES = 24 * 3600, 6


@dataclass(slots=True)
class Card:
    """The card's engine is imported when one is asked for, so that a server starts without it."""

    request: Request
    conversation: Conversation
    notices: list[str]
    link_call: str
    unseen: int | None = None  # The first message that the caller has not seen.

    def text(self) -> str:
        from hist_bridge.card.markdown import card_text

        calls = CallSyntax(self.conversation, on_terminal=not self.request.is_tool_call)
        return card_text(self._facts(), calls, self.notices, f"{CARD_FOOTER}record it: {self.link_call}", self.unseen)

    def data(self) -> dict[str, Any]:
        from hist_bridge.card.data import card_data

        return card_data(self._facts()) | {"notices": self.notices, "linkCall": self.link_call}

    def explanation(self) -> str:
        """Each fact that the card asserts, with how certain it is and the rule that says so."""
        from hist_bridge.card.data import explanation

        return explanation(self._facts())

    def _facts(self) -> Facts:
        from hist_bridge.card.facts import Facts

        return Facts(self.conversation, self._lookup)

    def _lookup(self, address: Address) -> Conversation | None:
        library = self.request.threads
        try:
            if address.source == THREAD:
                return library.conversation(library.get(address.id))
            # What these words meant when they were said is not what they mean now.
            return (
                None if address.id.lower() in (LATEST, CURRENT) else resolve(self.request, address.source, address.id)
            )
        except BridgeError:
            return None


def of_conversation(request: Request, source: str, id_: str) -> Card:
    conversation = resolve(request, source, id_, subagents=True)
    membership = request.threads.memberships([conversation.address]).get(conversation.address)
    call = _append_call(request, membership.thread.id) if membership else _link_call(request, conversation.address)
    notices = thread_notices(request, membership) or _work_before(request, conversation)
    return Card(request, conversation, notices, call)


def of_thread(request: Request, thread_id: str) -> Card:
    thread = threads.refreshed(request, thread_id)
    caller = request.caller if request.caller in thread.addresses else None
    conversation = request.threads.conversation(thread, asking=caller)
    unseen = left_at(conversation, caller) if caller else None
    return Card(request, conversation, [], _append_call(request, thread.id), unseen)


def thread_notices(request: Request, membership: Membership | None) -> list[str]:
    if membership is None:
        return []
    thread, later = membership.thread, membership.continued_in
    call = f'call summarize_thread(thread_id="{thread.id}")'
    if not request.is_tool_call:
        call = f"run hist-bridge thread summarize {thread.id}"
    if request.caller in thread.addresses[:-1]:
        return [f"In thread {thread.id}, like your own conversation. For what happened since you left, {call}."]
    if later:
        return [f"⚠ Stale: thread {thread.id} has a later hop, {later}. To continue the work, {call} instead."]
    return [f"The last hop of thread {thread.id}. For the whole task, {call}."]


def _work_before(request: Request, conversation: Conversation) -> list[str]:
    """A person who meets a limit often tries again in a new conversation, which is then the newest, and empty."""
    is_stopped = conversation.ending in (Ending.USAGE_LIMIT, Ending.ERROR) and not conversation.parent_id
    if not is_stopped or _has_work(conversation) or not (earlier := _last_before(request.history, conversation)):
        return []
    call = f'call summarize_conversation(source="{earlier.source}", id="{earlier.id}")'
    call = call if request.is_tool_call else f"run hist-bridge summarize {earlier.address}"
    lead = f"No work is recorded here. The last before it in this project ended {earlier.ending}"
    return [f"{lead}; if the request goes on with that, {call}."]


def _last_before(history: History, conversation: Conversation) -> Conversation | None:
    """With work in its project, in the day before. One that was closed afterwards is listed as newer."""
    if not (conversation.project and (then := conversation.last_worked)):
        return None
    here = ProjectFilter.around(conversation.project, history.settings.home)
    listed = (e for e in history.survey().conversations if (e.glance.updated or 0) > then - _DAY_SECONDS)
    near = [each for each in listed if here.covers(each.glance.project)]  # Newest first.
    later = sum((each.glance.updated or 0) >= then for each in near)
    tried = near[max(later - _MAX_TRIES, 0) : later + _MAX_TRIES]
    loaded = filter(None, (readable(history, found) for found in tried))
    worked = (each for each in loaded if _has_work(each) and each.address.has_plain_id)
    earlier = (each for each in worked if then - _DAY_SECONDS < (each.last_worked or 0) < then)
    return max(earlier, key=lambda each: each.last_worked or 0, default=None)


def _has_work(conversation: Conversation) -> bool:
    return any(message.kind in (Kind.REPLY, Kind.CALL) for message in conversation.messages)


def _own_source(request: Request) -> str:
    return request.caller.source if request.caller else CURRENT


def _link_call(request: Request, address: Address) -> str:
    if not request.is_tool_call:
        return f"hist-bridge thread link {address} {_NEW_ADDRESS}"
    members = [{"source": address.source, "id": address.id}, {"source": _own_source(request), "id": CURRENT}]
    return f"link_thread(members={dumps(members)})"


def _append_call(request: Request, thread_id: str) -> str:
    if not request.is_tool_call:
        return f"hist-bridge thread append {thread_id} {_NEW_ADDRESS}"
    return f'append_to_thread(thread_id="{thread_id}", source="{_own_source(request)}", id="{CURRENT}")'
