"""Linking, listing and unlinking threads."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hist_bridge.errors import BadPageError, BridgeError
from hist_bridge.model import TITLE_CHARS, Address
from hist_bridge.render.quoting import clip
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.replies import cause, fit
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import resolve
from hist_bridge.text import Secrets, brief
from hist_bridge.threads.library import member_title
from hist_bridge.threads.store import MAX_MEMBERS, ThreadStore

if TYPE_CHECKING:
    from hist_bridge.threads.schema import Member, Thread

_THREADS_ON_A_PAGE = 50
_TITLES_BYTES = 5000  # For all the members of one thread, so that it always fits in a reply.


def link_thread(request: Request, members: Sequence[Address], title: str | None = None) -> dict[str, Any]:
    if not members:
        raise BridgeError('members is empty. Give the conversations in the order of the work: [{"source", "id"}, …].')
    if len(members) > MAX_MEMBERS:
        raise BridgeError(f"A thread holds at most {MAX_MEMBERS} conversations, and {len(members)} were given.")
    secrets = Secrets()
    resolved = {member.address: member for member in (_member(request, given, secrets) for given in members)}
    for member in resolved.values():
        member.title = member.title and secrets.mask(member.title)
    name = brief(secrets.mask(title or ""), 2 * TITLE_CHARS) or None
    return _changed(request, request.threads.store.link(name, list(resolved.values())))


def append_to_thread(request: Request, thread_id: str, member: Address) -> dict[str, Any]:
    thread, added = request.threads.get(thread_id), _member(request, member, Secrets())
    thread = request.threads.store.append(thread.id, added)
    for found in request.history.find_all(thread.addresses).values():
        request.threads.mask_titles(found.ref)
    return _changed(request, thread)


def unlink_thread(request: Request, thread_id: str) -> dict[str, Any]:
    thread = request.threads.store.unlink(request.threads.get(thread_id).id)
    request.threads.release(thread)
    return {"unlinked": thread.id}


def list_threads(request: Request, project: str | None = None, page: str | None = None) -> dict[str, Any]:
    wanted = request.filters(project).project
    threads = [
        thread
        for thread in request.threads.threads()
        if wanted is None or wanted.covers(*(member.project for member in thread.members))
    ]
    if page:
        if "~" not in page:
            raise BadPageError
        threads = [thread for thread in threads if (thread.updated, thread.id) <= tuple(page.split("~", 1))]
    first = threads[:_THREADS_ON_A_PAGE] if request.is_tool_call else threads
    request.threads.refresh(first)
    current = {thread.id: thread for thread in request.threads.threads()}  # That may have masked a title.
    shown = thread_data(request, [current.get(thread.id, thread) for thread in first])
    shown = shown[: fit(shown)] if request.is_tool_call else shown
    following = threads[len(shown)] if len(shown) < len(threads) else None
    return {"threads": shown, "nextPage": following and f"{following.updated}~{following.id}"}


def refreshed(request: Request, thread_id: str) -> Thread:
    thread = request.threads.get(thread_id)
    request.threads.refresh([thread])
    return thread


def refresh_copies(bridge: Bridge) -> None:
    """At a server's start. A damaged store is for the thread tools to report."""
    with suppress(BridgeError):
        library = Request(bridge).threads
        library.refresh(library.threads(), patient=True)


def thread_data(request: Request, threads: Sequence[Thread]) -> list[dict[str, Any]]:
    library = request.threads
    found = request.history.find_all(address for thread in threads for address in thread.addresses)
    originals = {address for address, each in found.items() if not request.history.kept.holds(each.ref)}
    return [
        {
            "id": thread.id,
            "title": library.title(thread),
            "members": [
                {
                    "source": member.address.source,
                    "id": member.id,
                    "title": clip(member_title(member), _TITLES_BYTES // len(thread.members)),
                    "available": member.address in originals,
                }
                for member in thread.members
            ],
        }
        for thread in threads
    ]


def _member(request: Request, given: Address, secrets: Secrets) -> Member:
    """Adds its secrets to `secrets`."""
    from hist_bridge.threads.schema import Member

    conversation = resolve(request, given.source, given.id)
    secrets.include(conversation.secrets.values)
    # The project is only matched, never shown, and a glance has it without the conversation's masks.
    found = request.history.find_all([conversation.address]).get(conversation.address)
    project = (found and found.glance.project) or conversation.project
    return Member(source=conversation.source, id=conversation.id, title=conversation.title, project=project)


def _changed(request: Request, stored: Thread) -> dict[str, Any]:
    thread = request.threads.get(stored.id)
    problems = [cause(problem) for problem in request.threads.refresh([thread])[:3]]
    return {"thread": thread_data(request, [thread])[0]} | ({"problems": problems} if problems else {})


@dataclass(frozen=True, slots=True)
class StoreHealth:
    path: Path
    threads: int
    problem: str | None


def store_health(bridge: Bridge) -> StoreHealth:
    store = ThreadStore(bridge.defaults.thread_store)
    try:
        return StoreHealth(store.path, len(store.threads()), None)
    except BridgeError as error:
        return StoreHealth(store.path, 0, str(error))
