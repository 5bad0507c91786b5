"""The chats in the IDE's state.vscdb."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation
from hist_bridge.sources.base import Glance, Ref
from hist_bridge.sources.cursor import selections
from hist_bridge.sources.cursor.heads import Head, HeadReader, index_entries
from hist_bridge.sources.cursor.workspaces import Workspaces
from hist_bridge.sources.database import SMALL_BYTES, HistoryDatabase, checksum
from hist_bridge.storage.database_state import State
from hist_bridge.storage.sqlite import small_snapshot, snapshot
from hist_bridge.structs import replace

_MEASURED_BUBBLES = 8
_HEADS_AT_ONCE = 64
_STALE_RUN = 8
_SECONDS_APART = 300


class IdeDatabase(HistoryDatabase):
    def __init__(self, source: str, path: str) -> None:
        super().__init__(source, path)
        self._workspaces = Workspaces(path)
        self._reader = HeadReader(path, self._workspaces)
        self._heads: dict[str, tuple[str, Head]] = {}
        self._scanned: tuple[list[Ref], dict[str, int]] = ([], {})

    def scan(self, state: State, prefix: str) -> list[Ref]:
        measured = -1 if state.size <= SMALL_BYTES else _MEASURED_BUBBLES
        try:
            refs = self._marked(state, prefix, measured)
        except UnreadableError:
            # The key index alone may still be whole, and then a damaged page costs only the chats on it.
            refs = self._marked(state, prefix, 0)
        if not refs and prefix != prefix.lower():
            return self.scan(state, prefix.lower())
        self._scanned = (refs, {ref.id: place for place, ref in enumerate(refs)})
        self._reader = HeadReader(self.path, self._workspaces)
        return refs

    def scan_since(self, state: State, since: float) -> list[Ref]:
        """Merely opening an old chat saves it again, so it takes a run of old ones to end the search."""
        self._reader, count = HeadReader(self.path, self._workspaces), 2 * _STALE_RUN
        while True:
            refs = self._marked(state, "", 0, count)
            self._read_heads([ref for ref in refs if not self._knows(ref)])
            timed = [ref._replace(modified=time) for ref in refs if (time := self._heads[ref.id][1].glance.updated)]
            if len(refs) < count or sum(ref.modified < since for ref in timed[-_STALE_RUN:]) == _STALE_RUN:
                return timed
            count *= 4

    def _marked(self, state: State, prefix: str, measured: int, saved_last: int | None = None) -> list[Ref]:
        with small_snapshot(self.path, **selections.marks(prefix, measured, saved_last)) as copy:
            if "roots" not in copy.found:
                raise self.not_understood()
            indexed, refs = index_entries(copy), []
            for id_, place, size, bubbles, bubble_size, chunks in copy.rows("roots"):
                stamp = f"{place}:{checksum(size, bubbles, bubble_size, chunks, indexed.get(id_), copy.notes)}"
                total = (size or 0) + int(int(bubbles.split()[0]) * (bubble_size or 0))
                refs.append(Ref(self.source, id_, self.path, self.path, stamp, total, place))
        # Rows have no time. A root saved later has a higher rowid, and work needs only that order.
        by_age = sorted(refs, key=lambda ref: -ref.modified)
        return [ref._replace(modified=state.modified - _SECONDS_APART * age) for age, ref in enumerate(by_age)]

    def head(self, ref: Ref) -> Head:
        """Read together with its neighbours in the listing, which a survey asks for next."""
        if not self._knows(ref):
            refs, places = self._scanned
            start = places.get(ref.id, len(refs)) + 1
            neighbours = [other for other in refs[start : start + _HEADS_AT_ONCE] if not self._knows(other)]
            try:
                self._read_heads([ref, *neighbours])
            except UnreadableError:
                if not neighbours:
                    raise
                self._read_heads([ref])
        head = self._heads[ref.id][1]
        if head.problem:
            raise UnreadableError(f"The chat {ref.id[:80]!r} in {self.path} {head.problem}.")
        return head

    def _knows(self, ref: Ref) -> bool:
        return ref.id in self._heads and self._heads[ref.id][0] == ref.stamp

    def _read_heads(self, refs: list[Ref]) -> None:
        heads = self._reader.read([ref.id for ref in refs])
        gone = Head(Glance(None, None, empty=True), problem="is gone")
        self._heads.update((ref.id, (ref.stamp, heads.get(ref.id, gone))) for ref in refs)

    def glance(self, ref: Ref) -> Glance:
        return self.head(ref).glance

    def load(self, ref: Ref, only_ends: bool = False) -> Conversation:
        from hist_bridge.sources.cursor.chat import read_chat

        head = self.head(ref)
        glance = head.glance
        chat = Conversation(ref.source, ref.id, []) if glance.empty else read_chat(ref, glance, only_ends)
        return replace(chat, name=chat.name or head.name or None, updated=glance.updated, parent_id=glance.parent_id)

    def raw(self, ref: Ref) -> Iterator[bytes]:
        wanted = selections.contents(ref.id)
        with suppress(UnreadableError), snapshot(self.path, **wanted) as copy:
            for name in wanted:
                yield from (row[-1] for row in copy.byte_rows(name) if row[-1])
