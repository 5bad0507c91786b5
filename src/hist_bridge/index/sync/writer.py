"""Brings conversations into the index. Any number of processes may do so at once, and be killed at any moment."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import apsw
import orjson

from hist_bridge.errors import UnreadableError
from hist_bridge.history import Found, is_empty
from hist_bridge.index.catalogue import Key, pack_facts, packed, unpack_facts, unpack_times
from hist_bridge.index.database import DamagedError, next_revision, writing
from hist_bridge.index.sync import passages
from hist_bridge.index.sync.passages import Piece
from hist_bridge.index.words import segment
from hist_bridge.model import Entry, Kind, is_greeting
from hist_bridge.sources.base import Reading, Ref, Source

# Text in a transaction. Large ones index faster; small ones keep the wait for the lock short.
_ENOUGH_BYTES = 2_000_000
_MOST_BYTES = 4_000_000


class _Held(NamedTuple):
    """A passage in the index."""

    id: int
    last_turn: int
    digest: int


class _Row(NamedTuple):
    """A passage, ready to be written."""

    talk: bool
    number: int
    last_turn: int
    digest: int
    body: bytes
    words: bytes


@dataclass(slots=True, eq=False)
class _Update:
    """One conversation on its way in. It is given up if another writer changes the document first."""

    found: Found
    id: int | None = None
    revision: int | None = None
    bookmark: str | None = None
    entry: Entry | None = None  # As it was.
    facts: bytes = b""
    length: int = 0
    turn_times: list[int] = field(default_factory=list)
    held: dict[tuple[bool, int], _Held] = field(default_factory=dict)
    rows: list[_Row] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    complete: bool = False
    overtaken: bool = False


class Writer:
    """The slow work happens outside the write lock. Only passages whose text changed are written."""

    def __init__(self, connection: apsw.Connection, sources: Mapping[str, Source], wait: Callable[[int], bool]) -> None:
        self._connection = connection
        self._sources = sources
        self._wait = wait
        self._updates: list[_Update] = []
        self._bytes = 0
        connection.execute("PRAGMA wal_autocheckpoint = 4000")

    def write(self, work: Iterable[Found], deadline: float = math.inf) -> dict[Ref, str]:
        """Returns why the conversations that could not be read could not. What the deadline cuts off stays pending."""
        problems = {}
        for found in work:
            if time.monotonic() >= deadline:
                break
            try:
                self._add(found, deadline)
            except UnreadableError as error:
                problems[found.ref] = str(error)
            except (apsw.Error, DamagedError):
                raise
            except Exception as error:  # A fault in reading one conversation must not fail every search.
                problems[found.ref] = f"{found.ref.path} could not be indexed: {type(error).__name__}."
        self._flush()
        return problems

    def _add(self, found: Found, deadline: float) -> None:
        update = _Update(found)
        with self._connection:
            if not self._recall(update):
                return
        reading = self._read(update)
        with self._connection:
            if self._revision(update) != update.revision:
                return
            carried, first_numbers = self._reopen(update, reading.first_turn)
        _describe(update, reading)
        self._updates.append(update)
        for passage in passages.cut(chain(carried, passages.searchable(reading.conversation)), first_numbers):
            encoded = passage.encode()
            digest = passages.digest(encoded)
            update.length += len(encoded)
            old = update.held.pop((passage.talk, passage.number), None)
            if old is None or old.digest != digest:
                update.dropped += [old.id] if old else []
                words = segment("\n".join([piece.text for piece in passage.pieces])).encode()
                body = passages.pack(encoded)
                update.rows.append(_Row(passage.talk, passage.number, passage.pieces[-1].turn, digest, body, words))
                self._bytes += len(words)
                self._flush_if_due()
            if update.overtaken or time.monotonic() >= deadline:
                return
        update.dropped += [old.id for old in update.held.values()]
        update.complete = True

    def _recall(self, update: _Update) -> bool:
        """Fills in what the index holds. False if that is the conversation as it stands."""
        ref, execute = update.found.ref, self._connection.execute
        query = "SELECT id, revision, stamp, facts, bookmark, turn_times FROM documents WHERE key = ?"
        if stored := execute(query, (packed(*ref[:3]),)).get:
            update.id, update.revision, stamp, facts, update.bookmark, turn_times = stored
            if stamp == packed(ref.stamp):
                return False
            update.entry = unpack_facts(ref.source, ref.id, facts)[1]
            update.turn_times = unpack_times(turn_times)
            query = "SELECT talk, number, id, last_turn, digest FROM passages WHERE document = ? ORDER BY talk, number"
            update.held = {(bool(talk), number): _Held(*rest) for talk, number, *rest in execute(query, (update.id,))}
        return True

    def _read(self, update: _Update) -> Reading:
        ref, earlier = update.found.ref, update.entry
        source = self._sources[ref.source]
        # A reading of the end cannot tell which request opened the conversation, nor which of two titles holds.
        if update.bookmark and earlier and not is_greeting(earlier.opening):
            reading = source.read(ref, update.bookmark)
            if reading.first_turn == 1 or reading.conversation.name in (None, earlier.title):
                return reading
        return source.read(ref)

    def _reopen(self, update: _Update, first_turn: int) -> tuple[list[tuple[bool, Piece]], dict[bool, int]]:
        """The earlier pieces of the passages in which `first_turn` goes on, and those passages' numbers."""
        carried: list[tuple[bool, Piece]] = []
        first_numbers = {True: 0, False: 0}
        for talk in first_numbers if first_turn > 1 else ():
            held = [(number, old) for (sort, number), old in update.held.items() if sort == talk]
            if not held:
                continue
            number, old = next((item for item in held if item[1].last_turn >= first_turn), held[-1])
            body = self._connection.execute("SELECT body FROM bodies WHERE id = ?", (old.id,)).get
            carried += [(talk, piece) for piece in passages.pieces_of(body) if piece.turn < first_turn]
            first_numbers[talk] = number
            for full in range(number):
                update.length += passages.length_in(update.held.pop((talk, full)).digest)
        return carried, first_numbers

    def _flush_if_due(self) -> None:
        if self._bytes >= _MOST_BYTES:
            self._flush()
        elif self._bytes >= _ENOUGH_BYTES:
            # While another process writes, preparing more is better than waiting.
            self._connection.set_busy_handler(None)
            try:
                self._flush()
            except apsw.BusyError:
                pass
            finally:
                self._connection.set_busy_handler(self._wait)

    def _flush(self) -> None:
        if not self._updates:
            return
        with writing(self._connection):
            revision = next_revision(self._connection)
            for update in self._updates:
                update.overtaken = update.overtaken or self._revision(update) != update.revision
            applied = [update for update in self._updates if not update.overtaken]
            _drop_passages(self._connection, [id_ for update in applied for id_ in update.dropped])
            for update in applied:
                self._apply(update, revision)
        self._updates = [update for update in applied if not update.complete]
        self._bytes = 0

    def _revision(self, update: _Update) -> int | None:
        key = packed(*update.found.ref[:3])
        revision: int | None = self._connection.execute("SELECT revision FROM documents WHERE key = ?", (key,)).get
        return revision

    def _apply(self, update: _Update, revision: int) -> None:
        ref, execute = update.found.ref, self._connection.execute
        stamp, bookmark = (packed(ref.stamp), update.bookmark) if update.complete else (b"", None)
        times = orjson.dumps(update.turn_times)
        execute(
            "INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (update.id, packed(*ref[:3]), revision, stamp, ref.size, update.length, update.facts, bookmark, times),
        )
        update.id, update.revision = self._connection.last_insert_rowid(), revision
        for row in update.rows:
            execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", (update.id, *row[:4]))
            id_ = self._connection.last_insert_rowid()
            execute("INSERT INTO bodies VALUES (?, ?)", (id_, row.body))
            execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (id_, row.words))
        update.rows, update.dropped = [], []


def _describe(update: _Update, reading: Reading) -> None:
    conversation, earlier = reading.conversation, update.entry
    update.bookmark = reading.bookmark
    del update.turn_times[reading.first_turn - 1 :]
    update.turn_times.extend(int(m.time or 0) for m in conversation.messages if m.kind is Kind.PROMPT)
    entry = None if is_empty(conversation) else conversation.entry()
    if reading.first_turn > 1 and entry and earlier:
        entry = replace(
            earlier,
            model=entry.model or earlier.model,
            updated=entry.updated or earlier.updated,
            message_count=reading.earlier_messages + len(conversation.messages),
            branch=entry.branch or earlier.branch,
            ending=entry.ending,
            last_request=entry.last_request,
        )
    update.facts = pack_facts(update.found.glance, entry)


def _drop_passages(connection: apsw.Connection, ids: list[int]) -> None:
    rows = [(id_,) for id_ in sorted(ids)]
    for table in ("passages", "bodies", "words"):
        connection.executemany(f"DELETE FROM {table} WHERE rowid = ?", rows)


def remove(connection: apsw.Connection, key: Key) -> None:
    with writing(connection):
        next_revision(connection)
        id_ = connection.execute("DELETE FROM documents WHERE key = ? RETURNING id", (packed(*key),)).get
        held = connection.execute("SELECT id FROM passages WHERE document = ?", (id_,))
        _drop_passages(connection, [passage for (passage,) in held])


def rename(connection: apsw.Connection, old: Key, new: Key) -> None:
    """For a file that was moved or compressed: it is read again, and its passages stay if they are the same."""
    with writing(connection):
        connection.execute(
            "UPDATE OR IGNORE documents SET key = ?, revision = ?, stamp = ?, bookmark = NULL WHERE key = ?",
            (packed(*new), next_revision(connection), b"moved", packed(*old)),
        )
