"""Brings conversations into the index. Any number of processes may do so at once, and be killed at any moment."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import apsw
import orjson

from hist_bridge.config import Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.family_secrets import share_family_secrets
from hist_bridge.history import History
from hist_bridge.index import changes, passages
from hist_bridge.index.catalogue import pack_description, packed, unpack_description, unpack_times
from hist_bridge.index.database import DamagedError, next_revision, writing
from hist_bridge.index.passages import Passage, Piece, Sort
from hist_bridge.index.words import has_unspaced, segment
from hist_bridge.model import Entry
from hist_bridge.repeats import without_repeats
from hist_bridge.sources.base import Reading, Ref
from hist_bridge.survey import Found, RefKey, is_empty, key_of
from hist_bridge.titles import is_greeting

# Text in a transaction. Large ones index faster; small ones keep the wait for the lock short.
_ENOUGH_BYTES = 2_000_000
_MOST_BYTES = 4_000_000
_OUTDATED = b"outdated"  # A stamp that no ref has.


class Job(NamedTuple):
    """A transcript to index."""

    found: Found
    relatives: list[Ref]  # As `History.relatives`, which a worker has no survey for.


def jobs_for(history: History, work: Iterable[Found]) -> list[Job]:
    return [Job(found, history.relatives(found.ref, found.glance.parent_id)) for found in work]


def config_checksum(settings: Settings) -> int:
    return zlib.crc32(packed(str(settings.config_file)))


class _Held(NamedTuple):
    """A passage in the index."""

    id: int
    last_turn: int
    digest: int


class _Row(NamedTuple):
    """A passage, ready to be written."""

    heading: tuple[int, int, int, int, bool]  # The columns of `passages` after the document.
    body: bytes
    others_words: bytes
    persons_words: bytes


@dataclass(slots=True, eq=False)
class _Update:
    """One conversation on its way in. It is given up if another writer changes the document first."""

    job: Job
    id: int | None = None
    revision: int | None = None
    bookmark: str | None = None
    entry: Entry | None = None
    secrets: int = 0
    has_new_secrets: bool = False
    length_before_cut: int = 0  # Of its text, if the file has shrunk since.
    lengths: dict[Sort, int] = field(default_factory=lambda: dict.fromkeys(Sort, 0))
    turn_times: list[int] = field(default_factory=list)
    held: dict[tuple[Sort, int], _Held] = field(default_factory=dict)
    rows: list[_Row] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    proved: str | None = None  # Its changes, if they were worked out.
    complete: bool = False
    overtaken: bool = False

    @property
    def ref(self) -> Ref:
        return self.job.found.ref


class Writer:
    """The slow work happens outside the write lock. Only passages whose text changed are written."""

    def __init__(
        self, connection: apsw.Connection, history: History, wait: Callable[[int], bool], with_changes: bool = False
    ) -> None:
        """`with_changes` also stores the files and commits that each conversation made, which no search waits for."""
        self._connection = connection
        self._history = history
        self._wait = wait
        self._with_changes = with_changes
        self._updates: list[_Update] = []
        self._bytes = 0
        connection.execute("PRAGMA wal_autocheckpoint = 4000")

    def write(self, jobs: Iterable[Job], deadline: float = math.inf) -> dict[Ref, str]:
        """Returns why the conversations that could not be read could not. What the deadline cuts off stays pending."""
        problems = {}
        for job in jobs:
            if time.monotonic() >= deadline:
                break
            ref = job.found.ref
            try:
                self._add(_Update(job), deadline)
            except UnreadableError as error:
                problems[ref] = str(error)
            except (apsw.Error, DamagedError):
                raise
            except Exception as error:  # A fault in reading one conversation must not fail every search.
                problems[ref] = f"{ref.path} could not be indexed: {type(error).__name__}."
        self._flush()
        return problems

    def _add(self, update: _Update, deadline: float) -> None:
        with self._connection:
            is_current = self._recall(update)
        if is_current:
            self._add_changes(update)
            return
        reading = self._read(update)
        with self._connection:
            if self._revision(update) != update.revision:
                return
            carried, first_numbers = self._reopen(update, reading.first_turn)
        _describe(update, reading)
        self._updates.append(update)
        conversation = reading.conversation
        title = [passages.title_passage(update.entry.title)] if update.entry and not conversation.parent_id else []
        for passage in chain(title, passages.cut(chain(carried, passages.searchable(conversation)), first_numbers)):
            self._prepare(update, passage)
            if update.overtaken or time.monotonic() >= deadline:
                return
        update.dropped += [old.id for old in update.held.values()]
        update.complete = True
        if self._with_changes:
            whole = conversation if reading.first_turn == 1 else self._reading(update, None).conversation
            update.proved = changes.pack(changes.proved_by(whole))

    def _add_changes(self, update: _Update) -> None:
        """To a document whose text a search has indexed."""
        execute = self._connection.execute
        if self._with_changes and not execute("SELECT 1 FROM changes WHERE document = ?", (update.id,)).get:
            proved = changes.pack(changes.proved_by(self._reading(update, None).conversation))
            with writing(self._connection):
                if self._revision(update) == update.revision:
                    execute("INSERT OR REPLACE INTO changes VALUES (?, ?)", (update.id, proved))

    def _prepare(self, update: _Update, passage: Passage) -> None:
        encoded = passage.encode()
        digest = passages.digest(encoded)
        update.lengths[passage.sort] += len(encoded)
        old = update.held.pop((passage.sort, passage.number), None)
        if old and old.digest == digest:
            return
        update.dropped += [old.id] if old else []
        others, persons = passage.text(by_person=False), passage.text(by_person=True)
        unspaced = has_unspaced(persons) or has_unspaced(others)
        heading = (passage.sort.value, passage.number, passage.pieces[-1].turn, digest, unspaced)
        row = _Row(heading, passages.pack(encoded), segment(others).encode(), segment(persons).encode())
        update.rows.append(row)
        self._bytes += len(row.others_words) + len(row.persons_words)
        self._flush_if_due()

    def _recall(self, update: _Update) -> bool:
        """Fills in what the index holds, and returns whether that is the conversation as it stands."""
        ref, execute = update.ref, self._connection.execute
        columns = "id, revision, secrets, bookmark, stamp, size, talk_length + work_length, description, turn_times"
        if stored := execute(f"SELECT {columns} FROM documents WHERE key = ?", (packed(*key_of(ref)),)).get:
            update.id, update.revision, update.secrets, update.bookmark, stamp, size, length, description, times = (
                stored
            )
            if stamp == packed(ref.stamp):
                return True
            update.length_before_cut = length if ref.size < size else 0
            update.entry = unpack_description(description)[1]
            update.turn_times = unpack_times(times)
            query = "SELECT sort, number, id, last_turn, digest FROM passages WHERE document = ? ORDER BY sort, number"
            update.held = {(Sort(sort), number): _Held(*rest) for sort, number, *rest in execute(query, (update.id,))}
        return False

    def _read(self, update: _Update) -> Reading:
        earlier = update.entry
        # A reading of the end cannot tell which request opened the conversation, nor which of two titles holds.
        if update.bookmark and earlier and not is_greeting(earlier.opening):
            reading = self._reading(update, update.bookmark)
            end = reading.conversation
            # A secret that is new to it must be masked in the earlier passages too.
            if reading.first_turn == 1 or (
                end.name in (None, earlier.title) and len(end.secrets.values()) <= update.secrets
            ):
                return reading
        return self._reading(update, None)

    def _reading(self, update: _Update, bookmark: str | None) -> Reading:
        reader = self._history.reader(update.ref)
        reading = reader.read(update.ref, bookmark) if bookmark else reader.read(update.ref)
        share_family_secrets(reader, update.ref, reading.conversation, update.job.relatives)
        return reading

    def _reopen(self, update: _Update, first_turn: int) -> tuple[list[tuple[Sort, Piece]], dict[Sort, int]]:
        """The earlier pieces of the passages in which `first_turn` goes on, and those passages' numbers."""
        carried: list[tuple[Sort, Piece]] = []
        first_numbers = {Sort.TALK: 0, Sort.WORK: 0}
        for sort in first_numbers if first_turn > 1 else ():
            held = [(number, old) for (its_sort, number), old in update.held.items() if its_sort == sort]
            if not held:
                continue
            number, old = next((item for item in held if item[1].last_turn >= first_turn), held[-1])
            body = self._connection.execute("SELECT body FROM bodies WHERE id = ?", (old.id,)).get
            carried += [(sort, piece) for piece in passages.pieces_of(body) if piece.turn < first_turn]
            first_numbers[sort] = number
            for full in range(number):
                update.lengths[sort] += passages.length_in(update.held.pop((sort, full)).digest)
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
        key = packed(*key_of(update.ref))
        revision: int | None = self._connection.execute("SELECT revision FROM documents WHERE key = ?", (key,)).get
        return revision

    def _apply(self, update: _Update, revision: int) -> None:
        execute = self._connection.execute
        row = (
            update.id,
            packed(*key_of(update.ref)),
            revision,
            packed(update.ref.stamp) if update.complete else b"",
            update.ref.size,
            update.lengths[Sort.TALK],
            update.lengths[Sort.WORK],
            update.secrets if update.complete else 0,
            time.time(),
            config_checksum(self._history.settings),
            pack_description(update.job.found.glance, update.entry),
            update.bookmark if update.complete else None,
            orjson.dumps(update.turn_times),
        )
        execute(f"INSERT OR REPLACE INTO documents VALUES ({', '.join('?' * len(row))})", row)
        update.id, update.revision = self._connection.last_insert_rowid(), revision
        for heading, body, others_words, persons_words in update.rows:
            execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", (update.id, *heading))
            id_ = self._connection.last_insert_rowid()
            execute("INSERT INTO bodies VALUES (?, ?)", (id_, body))
            execute("INSERT INTO words (rowid, others, person) VALUES (?, ?, ?)", (id_, others_words, persons_words))
        execute("DELETE FROM changes WHERE document = ?", (update.id,))
        if update.proved:
            execute("INSERT INTO changes VALUES (?, ?)", (update.id, update.proved))
        has_lost_text = update.lengths[Sort.TALK] + update.lengths[Sort.WORK] < update.length_before_cut
        if update.dropped and (update.has_new_secrets or has_lost_text):
            _ask_for_purge(self._connection)
        if update.complete and update.has_new_secrets:
            self._outdate_relatives(update, revision)
        update.rows, update.dropped = [], []

    def _outdate_relatives(self, update: _Update, revision: int) -> None:
        """Those that were indexed before it named a secret may hold that value in clear."""
        self._connection.executemany(
            "UPDATE documents SET revision = ?, stamp = ?, bookmark = NULL WHERE key = ? AND written_at < ?",
            [(revision, _OUTDATED, packed(*key_of(ref)), update.ref.modified) for ref in update.job.relatives],
        )


def _describe(update: _Update, reading: Reading) -> None:
    conversation, earlier = reading.conversation, update.entry
    update.bookmark = reading.bookmark
    secrets = len(conversation.secrets.values())
    if reading.first_turn == 1:
        update.has_new_secrets, update.secrets = secrets > update.secrets, secrets
    update.turn_times[reading.first_turn - 1 :] = passages.turn_times(conversation)
    entry = None if is_empty(conversation) else without_repeats(conversation).entry()
    if reading.first_turn > 1 and entry and earlier:
        entry = replace(
            earlier,
            project=conversation.secrets.mask(update.job.found.glance.project or "") or earlier.project,
            model=entry.model or earlier.model,
            updated=entry.updated or earlier.updated,
            message_count=reading.earlier_messages + len(conversation.messages),
            branch=entry.branch or earlier.branch,
            ending=entry.ending,
            last_request=entry.last_request,
        )
    update.entry = entry


def _ask_for_purge(connection: apsw.Connection) -> None:
    connection.execute("UPDATE state SET unpurged = unpurged + 1")


def _drop_passages(connection: apsw.Connection, ids: list[int]) -> None:
    rows = [(id_,) for id_ in sorted(ids)]
    for table in ("passages", "bodies", "words"):
        connection.executemany(f"DELETE FROM {table} WHERE rowid = ?", rows)


def remove(connection: apsw.Connection, key: RefKey) -> None:
    with writing(connection):
        next_revision(connection)
        id_ = connection.execute("DELETE FROM documents WHERE key = ? RETURNING id", (packed(*key),)).get
        held = connection.execute("SELECT id FROM passages WHERE document = ?", (id_,))
        _drop_passages(connection, [passage for (passage,) in held])
        connection.execute("DELETE FROM changes WHERE document = ?", (id_,))
        _ask_for_purge(connection)


def rename(connection: apsw.Connection, old: RefKey, new: RefKey) -> None:
    """For a file that was moved or compressed: it is read again, and its passages stay if they are the same."""
    with writing(connection):
        connection.execute(
            "UPDATE OR IGNORE documents SET key = ?, revision = ?, stamp = ?, bookmark = NULL WHERE key = ?",
            (packed(*new), next_revision(connection), _OUTDATED, packed(*old)),
        )
