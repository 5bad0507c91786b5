"""Threads with their members' contents, from the originals or else the copies."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hist_bridge.errors import BridgeError, NotFoundError, UnreadableError
from hist_bridge.history import Found, History
from hist_bridge.model import TITLE_CHARS, Address, Conversation
from hist_bridge.redact import mask
from hist_bridge.sources.base import Ref
from hist_bridge.storage.cache import Cache
from hist_bridge.text import brief
from hist_bridge.threads.merge import last_active, merge
from hist_bridge.threads.store import ThreadStore, pick

if TYPE_CHECKING:
    from hist_bridge.saving import SavedCopies
    from hist_bridge.threads.schema import Member, Thread

_MERGED_FOR_A_LIST_BYTES = 64 << 20  # For a larger thread, the members' clocks say which hop is the last.
_COPIED_AT_EVERY_CALL_BYTES = 16 << 20
_LARGE_COPY_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Membership:
    thread: Thread
    continued_in: Address | None  # The member that has the final hop, if it is another.


class Library:
    """Nothing that it gives shows a member that is excluded or whose source is off. `store` has them all."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.store = ThreadStore(history.settings.thread_store)
        self._merged: Cache[Conversation] = Cache(1)
        self._last_active: dict[str, tuple[object, Address | None]] = {}

    def for_one_call(self, history: History) -> Library:
        """With the same caches, and the call's own view of the history."""
        view = copy(self)
        view._history = history
        return view

    @property
    def copies(self) -> SavedCopies:
        from hist_bridge.saving import SavedCopies  # Most calls need no copy.

        return SavedCopies(self._history)

    def is_hidden(self, member: Member) -> bool:
        source, exclusion = self._history.sources.get(member.address.source), self._history.exclusion
        if source is None or not source.enabled:
            return True
        return exclusion.active and (exclusion.covers(member.project) or self.copies.is_hidden(member.address))

    def shown(self, thread: Thread) -> Thread | None:
        """Without its hidden members, and then without its own title, which may well describe them."""
        members = [member for member in thread.members if not self.is_hidden(member)]
        if len(members) == len(thread.members):
            return thread
        return thread.model_copy(update={"members": members, "title": None}) if members else None

    def threads(self) -> list[Thread]:
        """The most recently changed first."""
        return [shown for thread in self.store.threads() if (shown := self.shown(thread))]

    def get(self, thread_id: str) -> Thread:
        """By its id or a unique prefix."""
        wanted = thread_id.strip().rpartition(":")[2]
        near = (
            self.shown(thread) for thread in self.store.threads() if thread.id.rpartition(":")[2].startswith(wanted)
        )
        return pick([thread for thread in near if thread], thread_id)

    def title(self, thread: Thread) -> str:
        return brief(mask(thread.title), 2 * TITLE_CHARS) if thread.title else member_title(thread.members[0])

    def refresh(self, threads: Iterable[Thread], patient: bool = False) -> list[str]:
        """Bring the copies up to date. What went wrong is returned: a thread works without its copies.

        Unless `patient`, a large member that is still growing is not copied again at every call.
        """
        problems = []
        for address, found in self._history.find_all(a for thread in threads for a in thread.addresses).items():
            try:
                if patient or found.ref.size <= _COPIED_AT_EVERY_CALL_BYTES or not self._is_recent(address):
                    self.save(found.ref)
            except BridgeError as error:
                problems.append(f"No copy of {address} was saved: {error}")
        return problems

    def save(self, ref: Ref, keep: bool = False) -> None:
        """As `SavedCopies.save`. What the conversation has gained may show a word of a title to be a secret."""
        if not self.copies.is_current(ref, keep):
            self.copies.save(ref, keep)
            self.mask_titles(ref)

    def mask_titles(self, ref: Ref) -> None:
        """Masks its secrets in the stored titles of its threads. A damaged store is for the thread tools to report."""
        address = Address(ref.source, ref.id)
        with suppress(BridgeError):
            if any(address in thread.addresses for thread in self.store.threads()):
                secrets = self._history.load(ref).secrets
                if secrets.values():
                    self.store.mask_titles(address, secrets.mask)

    def _is_recent(self, address: Address) -> bool:
        return time.time() - self.copies.written_at(address) < _LARGE_COPY_SECONDS

    def release(self, thread: Thread) -> None:
        """Remove the copies that an unlinked thread leaves, but never a kept one, the only one or the fuller one."""
        copies = self.copies
        needed = {address for other in self.store.threads() for address in other.addresses}
        for address, found in self._history.find_all(set(thread.addresses) - needed).items():
            with suppress(BridgeError), copies.files.changing(address):
                if (path := copies.find(address)) and not copies.files.is_kept(path) and copies.is_redundant(found.ref):
                    copies.files.remove(address)

    def conversation(self, thread: Thread, asking: Address | None = None) -> Conversation:
        """The merged thread. The last one is kept, so that its next page does not read the members again."""
        if (shown := self.shown(thread)) is None:
            raise NotFoundError(f"No thread has the id {thread.id!r}.")
        originals = self._history.find_all(shown.addresses)
        state = (self._state(shown, originals), shown.title, asking)
        return self._merged.get(shown.id, lambda: self._merge(shown, originals, asking), state)

    def _merge(self, thread: Thread, originals: dict[Address, Found], asking: Address | None) -> Conversation:
        by_address = {member.address: member for member in thread.members}
        members = [self._member(by_address[address], originals.get(address)) for address in thread.addresses]
        conversation = merge(thread.id, self.title(thread), members, asking)
        whole = next((each for each in self.store.threads() if each.id == thread.id), thread)
        if hidden := len(whole.addresses) - len(thread.addresses):
            conversation.notes.append(f"Members left out, because the person's config hides them: {hidden}.")
        return conversation

    def _member(self, member: Member, found: Found | None) -> Conversation:
        cause = f"It was deleted. {self._history.sources[member.address.source].clean_up}"
        try:
            if found:
                return self.copies.best(self._history.load(found.ref, subagents=True))
        except UnreadableError as error:
            cause = str(error)
        try:
            if saved := self.copies.load(member.address):
                return saved
        except UnreadableError as error:
            cause = str(error)
        note = f"This member is missing: there is neither its original nor a copy. {cause}"
        return Conversation(member.address.source, member.id, [], name=member_title(member), notes=[note])

    def memberships(self, addresses: Iterable[Address]) -> dict[Address, Membership]:
        """Each one's most recently changed thread. A damaged store has none: lists and cards go on without it."""
        try:
            stored = self.store.threads()
        except BridgeError:
            return {}
        wanted = set(addresses)
        threads = [shown for each in stored if not wanted.isdisjoint(each.addresses) and (shown := self.shown(each))]
        homes = {a: thread for thread in reversed(threads) for a in thread.addresses if a in wanted}
        involved = {thread.id: thread for thread in homes.values()}.values()
        originals = self._history.find_all(address for thread in involved for address in thread.addresses)
        heads = {thread.id: self._head(thread, originals) for thread in involved}
        return {a: Membership(t, None if heads[t.id] == a else heads[t.id]) for a, t in homes.items()}

    def _head(self, thread: Thread, originals: dict[Address, Found]) -> Address | None:
        present = [originals[address] for address in thread.addresses if address in originals]
        if sum(found.ref.size for found in present) > _MERGED_FOR_A_LIST_BYTES:
            return Address(*max(present, key=lambda found: found.glance.updated or 0).ref[:2])
        state = self._state(thread, originals)
        known = self._last_active.get(thread.id)
        if known is None or known[0] != state:
            known = self._last_active[thread.id] = (state, last_active(self.conversation(thread)))
        return known[1]

    def _state(self, thread: Thread, originals: dict[Address, Found]) -> object:
        """Differs whenever the merge would."""
        refs = (originals[address].ref if address in originals else address for address in thread.addresses)
        return list(zip(refs, map(self.copies.written_at, thread.addresses), strict=True))


def member_title(member: Member) -> str:
    return brief(mask(member.title or ""), TITLE_CHARS)
