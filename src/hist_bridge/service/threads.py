"""Linking, listing and unlinking threads, and forgetting a saved copy."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hist_bridge.errors import BadPageError, BridgeError, NotFoundError
from hist_bridge.model import TITLE_CHARS, Address
from hist_bridge.redact import mask
from hist_bridge.render.quoting import clip
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.replies import cause, fit
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import resolve
from hist_bridge.text import brief
from hist_bridge.threads.library import Library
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
    resolved = {member.address: member for member in (_member(request, given) for given in members)}
    name = brief(mask(title or ""), 2 * TITLE_CHARS) or None
    return _changed(request, request.threads.store.link(name, list(resolved.values())))


def append_to_thread(request: Request, thread_id: str, member: Address) -> dict[str, Any]:
    store = request.threads.store
    return _changed(request, store.append(store.get(thread_id).id, _member(request, member)))


def unlink_thread(request: Request, thread_id: str) -> dict[str, Any]:
    thread = request.threads.store.unlink(thread_id)
    request.threads.release(thread)
    return {"unlinked": thread.id}


def list_threads(request: Request, project: str | None = None, page: str | None = None) -> dict[str, Any]:
    wanted = request.filters(project, None).project
    threads = [
        thread
        for thread in request.threads.store.threads()
        if any(
            not request.history.is_excluded(member.project) and (wanted is None or wanted.covers(member.project))
            for member in thread.members
        )
    ]
    if page:
        if "~" not in page:
            raise BadPageError
        threads = [thread for thread in threads if (thread.updated, thread.id) <= tuple(page.split("~", 1))]
    first = threads if request.hint is None else threads[:_THREADS_ON_A_PAGE]
    request.threads.refresh(first)
    shown = thread_data(request, first)
    shown = shown if request.hint is None else shown[: fit(shown)]
    following = threads[len(shown)] if len(shown) < len(threads) else None
    return {"threads": shown, "nextPage": following and f"{following.updated}~{following.id}"}


def refreshed(request: Request, thread_id: str) -> Thread:
    thread = request.threads.store.get(thread_id)
    request.threads.refresh([thread])
    return thread


def refresh_copies(bridge: Bridge) -> None:
    """At a server's start. A damaged store is for the thread tools to report."""
    with suppress(BridgeError):
        library = bridge.part(Library)
        library.refresh(library.store.threads())


def thread_data(request: Request, threads: Sequence[Thread]) -> list[dict[str, Any]]:
    library = request.threads
    originals = request.history.find_all(address for thread in threads for address in thread.addresses)
    return [
        {
            "id": thread.id,
            "title": library.title(thread),
            "members": [
                {
                    "source": member.address.source,
                    "id": member.id,
                    "title": clip(library.member_title(member), _TITLES_BYTES // len(thread.members)),
                    "available": member.address in originals,
                }
                for member in thread.members
            ],
        }
        for thread in threads
    ]


def _member(request: Request, given: Address) -> Member:
    from hist_bridge.threads.schema import Member

    conversation = resolve(request, given.source, given.id)
    return Member(
        source=conversation.source, id=conversation.id, title=conversation.title, project=conversation.project
    )


def _changed(request: Request, thread: Thread) -> dict[str, Any]:
    problems = [cause(problem) for problem in request.threads.refresh([thread])[:3]]
    return {"thread": thread_data(request, [thread])[0]} | ({"problems": problems} if problems else {})


def saved_copies(request: Request) -> list[dict[str, Any]]:
    addresses = request.threads.copies.addresses()
    originals = request.history.find_all(addresses)
    return [{"source": a.source, "id": a.id, "available": a in originals} for a in addresses]


def forget(request: Request, source: str, id_: str) -> str:
    library = request.threads
    address = library.copies.match(source.strip().lower(), id_.strip())
    if address is None:
        raise NotFoundError(f"There is no saved copy of {source}:{id_[:80]}. `hist-bridge forget` lists the copies.")
    library.copies.remove(address)
    membership = library.memberships([address]).get(address)
    if membership and request.history.find_all([address]):
        return f"Removed the copy of {address}. Thread {membership.thread.id} will save it again unless it is unlinked."
    return f"Removed the copy of {address}."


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
