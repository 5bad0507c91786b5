"""`get_conversation` and `get_thread`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hist_bridge.errors import BridgeError
from hist_bridge.model import THREAD, Conversation
from hist_bridge.render import pages
from hist_bridge.render.transcript import Json, Markdown
from hist_bridge.service import cards, threads
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import CURRENT, LATEST, resolve

FORMATS = ("markdown", "summary", "json")


@dataclass(frozen=True, slots=True)
class View:
    format: str = "markdown"
    max_messages: int | None = None
    include_reasoning: bool = False
    include_tools: bool = True
    turns: str | None = None
    page: str | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise BridgeError(f"Unknown format {self.format[:40]!r}. Use one of: {', '.join(FORMATS)}.")


def get_conversation(request: Request, source: str, id_: str, view: View) -> Iterator[str]:
    """In pieces: one page for an agent, everything on the command line."""
    if view.format == "summary":
        return iter([cards.of_conversation(request, source, id_).text()])
    if view.page:
        pinned, given = pages.token_address(view.page), id_.strip().lower().rpartition(":")[2]
        if pinned.source == THREAD or not (
            given in (LATEST, CURRENT) or given.removeprefix("agent-") in pinned.id.lower()
        ):
            raise BridgeError(f"That page belongs to {pinned}. Give that id with it, or leave page out.")
        source, id_ = pinned.source, pinned.id
    conversation = resolve(request, source, id_)
    if view.format == "json":
        return _render(request, conversation, view, {"conversation": request.entry_data(conversation.entry())}, [])
    membership = request.threads.memberships([conversation.address]).get(conversation.address)
    return _render(request, conversation, view, {}, cards.thread_notices(request, membership))


def get_thread(request: Request, thread_id: str, view: View) -> Iterator[str]:
    if view.format == "summary":
        return iter([cards.of_thread(request, thread_id).text()])
    thread = threads.refreshed(request, thread_id)
    conversation = request.threads.conversation(thread)
    if view.page and (pinned := pages.token_address(view.page)) != conversation.address:
        raise BridgeError(f"That page belongs to {pinned}. Give that id with it, or leave page out.")
    subject = {"thread": threads.thread_data(request, [thread])[0]} if view.format == "json" else {}
    return _render(request, conversation, view, subject, [])


def _render(
    request: Request, conversation: Conversation, view: View, subject: dict[str, Any], notices: list[str]
) -> Iterator[str]:
    cursor = None
    if view.page:
        selection, cursor = pages.read_token(conversation, view.page)
    else:
        selection = pages.select(
            conversation, view.include_reasoning, view.include_tools, view.turns, view.max_messages
        )
    renderer = Json(conversation, selection, subject) if subject else Markdown(conversation, selection, notices)
    return iter([renderer.page(cursor)]) if request.is_tool_call else renderer.whole()
