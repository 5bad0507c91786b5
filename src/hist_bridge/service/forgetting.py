"""`forget`: choosing copies, and deleting them for good."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from hist_bridge.errors import BridgeError, NotFoundError, UnreadableError
from hist_bridge.model import THREAD, Address, Conversation
from hist_bridge.service import search
from hist_bridge.service.keeping import originals
from hist_bridge.service.request import Request
from hist_bridge.threads.store import pick

_SHOWN_CHARS = 80
_CANDIDATES = 10


@dataclass(frozen=True, slots=True)
class SavedCopy:
    about: Conversation  # Without its messages.
    original: Literal["exists", "gone", "unknown"]  # Unknown if its source is off.

    @property
    def address(self) -> Address:
        return self.about.address


def saved_copies(request: Request) -> list[SavedCopy]:
    """Hidden ones too, or they could not be deleted. The newest first."""
    files, present, found = request.threads.copies.files, originals(request), {}
    for path in reversed(files.all()):
        with suppress(UnreadableError):
            about = files.header(path).conversation
            if source := request.history.sources.get(about.source):
                is_there = about.address in present
                found[about.address] = SavedCopy(
                    about, "exists" if is_there else "gone" if source.enabled else "unknown"
                )
    return sorted(found.values(), key=lambda copy: (-(copy.about.updated or 0), str(copy.address)))


def hidden_among(request: Request, copies: Sequence[SavedCopy]) -> list[SavedCopy]:
    return [copy for copy in copies if request.threads.copies.is_hidden(copy.address)]


def of_project_before(request: Request, project: str | None, before: float | None) -> list[SavedCopy]:
    wanted = request.filters(project).project
    if project is not None and wanted is None:
        raise BridgeError("--project is empty. Give a folder, or part of its name.")
    return [
        copy
        for copy in saved_copies(request)
        if (wanted is None or wanted.covers(copy.about.project, copy.about.began_in))
        and (before is None or (copy.about.updated is not None and copy.about.updated < before))
    ]


def named(request: Request, words: Sequence[str]) -> tuple[list[SavedCopy], list[str]]:
    """The copies that these addresses name, and the ids of those that are threads. Only copies are looked among."""
    copies, chosen, thread_ids = saved_copies(request), list[SavedCopy](), list[str]()
    remaining = (word.strip() for word in words)
    for word in remaining:
        source, colon, id_ = word.partition(":")
        if colon or source.lower() in (*request.history.sources, THREAD):
            source, id_ = source.lower(), id_ or next(remaining, "")
        else:
            source, id_ = "", word
        near = [c for c in copies if id_ and source in ("", c.about.source) and c.about.id.startswith(id_)]
        if source == THREAD or (not source and not near and _is_thread(request, id_)):
            thread = pick(request.threads.store.threads(), id_)
            thread_ids.append(thread.id)
            chosen += [copy for copy in copies if copy.address in thread.addresses]
        elif not near and request.threads.copies.find(Address(source, id_)):  # Too damaged to say whose it is.
            chosen.append(SavedCopy(Conversation(source, id_, []), "unknown"))
        else:
            chosen.append(_the_one([copy for copy in near if copy.about.id == id_] or near, id_))
    return list({copy.address: copy for copy in chosen}.values()), thread_ids


def _is_thread(request: Request, id_: str) -> bool:
    return any(thread.id.startswith(id_) for thread in request.threads.store.threads())


def _the_one(near: list[SavedCopy], id_: str) -> SavedCopy:
    if len(near) > 1:
        candidates = ", ".join(str(copy.address) for copy in near[:_CANDIDATES])
        raise BridgeError(f"Several saved copies start with {id_[:_SHOWN_CHARS]!r}: {candidates}.")
    if not near:
        raise NotFoundError(f"No saved copy has the id {id_[:_SHOWN_CHARS]!r}. `hist-bridge forget` lists the copies.")
    return near[0]


def forget(request: Request, chosen: Sequence[SavedCopy], thread_ids: Sequence[str] = ()) -> None:
    copies = request.threads.copies
    # First, so that no server copies one again in between.
    with copies.choices.changing() as choices:
        for copy in chosen:
            choices.forget(copy.address)
    for copy in chosen:
        with copies.files.changing(copy.address):
            copies.files.remove(copy.address)
    for thread_id in thread_ids:
        request.threads.store.unlink(thread_id)
    search.remove_deleted(request.bridge)
