"""Threads with their members' contents, from the originals or else the copies."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hist_bridge.errors import BridgeError, UnreadableError
from hist_bridge.history import Found, History
from hist_bridge.model import TITLE_CHARS, Address, Conversation
from hist_bridge.redact import mask
from hist_bridge.text import brief
from hist_bridge.threads.copies import Copies
from hist_bridge.threads.merge import before_asking, last_active, merge
from hist_bridge.threads.store import ThreadStore

if TYPE_CHECKING:
    from hist_bridge.threads.schema import Member, Thread

FROM_COPY = "The original is gone or damaged; this is the copy that a thread saved."
_MERGED_FOR_A_LIST_BYTES = 64 << 20  # For a larger thread, the members' clocks say which hop is the last.


@dataclass(frozen=True, slots=True)
class Membership:
    thread: Thread
    continued_in: Address | None  # The member that has the final hop, if it is another.


class Library:
    def __init__(self, history: History) -> None:
        self._history = history
        self.store = ThreadStore(history.settings.thread_store)
        self.copies = Copies(history)
        self._merged: tuple[object, Conversation] | None = None
        self._last_active: dict[str, tuple[object, Address | None]] = {}

    def title(self, thread: Thread) -> str:
        return brief(mask(thread.title), 2 * TITLE_CHARS) if thread.title else self.member_title(thread.members[0])

    def member_title(self, member: Member) -> str:
        return (
            "(excluded)" if self._history.is_excluded(member.project) else brief(mask(member.title or ""), TITLE_CHARS)
        )

    def refresh(self, threads: Iterable[Thread]) -> list[str]:
        """Bring the copies up to date. What went wrong is returned: a thread works without its copies."""
        problems = []
        for address, found in self._history.find_all(a for thread in threads for a in thread.addresses).items():
            try:
                self.copies.refresh(found.ref)
            except BridgeError as error:
                problems.append(f"No copy of {address} was saved: {error}")
        return problems

    def release(self, thread: Thread) -> None:
        """Remove the copies that an unlinked thread leaves, but never the only or the better one."""
        needed = {address for other in self.store.threads() for address in other.addresses}
        for address, found in self._history.find_all(set(thread.addresses) - needed).items():
            with suppress(BridgeError):
                if not self.copies.is_better(self._history.load(found.ref)):
                    self.copies.remove(address)

    def conversation(self, thread: Thread, asking: Address | None = None) -> Conversation:
        """The merged thread. The last one is kept, so that its next page does not read the members again."""
        originals = self._history.find_all(thread.addresses)
        state = (self._state(thread, originals), thread.title, asking)
        if (merged := self._merged) and merged[0] == state and len(originals) == len(thread.addresses):
            return merged[1]
        self._merged = None
        by_address = {member.address: member for member in thread.members}
        members = [self._member(by_address[address], originals.get(address)) for address in thread.addresses]
        members = [before_asking(member) if member.address == asking else member for member in members]
        conversation = merge(thread.id, self.title(thread), members)
        self._merged = (state, conversation)
        return conversation

    def _member(self, member: Member, found: Found | None) -> Conversation:
        source = self._history.sources.get(member.address.source)
        cause = f"It was deleted, its source is off or its project is excluded. {source.clean_up if source else ''}"
        original = None
        try:
            original = self._history.load(found.ref, subagents=True) if found else None
        except UnreadableError as error:
            cause = str(error)
        try:
            if (original is None or self.copies.is_better(original)) and (copy := self.copies.load(member.address)):
                return replace(copy, notes=[*copy.notes, FROM_COPY])
        except UnreadableError as error:
            cause = str(error)
        note = f"This member is missing: there is neither its original nor a copy. {cause}"
        return original or Conversation(
            member.address.source, member.id, [], name=self.member_title(member), notes=[note]
        )

    def memberships(self, addresses: Iterable[Address]) -> dict[Address, Membership]:
        """Each one's most recently changed thread. A damaged store has none: lists and cards go on without it."""
        try:
            threads = self.store.threads()
        except BridgeError:
            return {}
        wanted = set(addresses)
        homes = {a: thread for thread in reversed(threads) for a in thread.addresses if a in wanted} if threads else {}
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

    @staticmethod
    def _state(thread: Thread, originals: dict[Address, Found]) -> object:
        return thread.id, [originals[a].ref if a in originals else a for a in thread.addresses]
