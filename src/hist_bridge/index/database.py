"""The index's file: where it is, what it holds, and what its failures mean."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from hist_bridge.cancellation import checkpoint
from hist_bridge.code_version import code_fingerprint
from hist_bridge.errors import BridgeError
from hist_bridge.index.words import TOKENIZER
from hist_bridge.storage.durable import remove_file

_SCHEMA = f"""
CREATE TABLE state (
    identity INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    unpurged INTEGER NOT NULL  -- Removals whose words may still be in the segments of `words`.
);
INSERT INTO state VALUES (random(), 0, 0);
CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key BLOB NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    stamp BLOB NOT NULL,  -- Empty while its passages are being written.
    size INTEGER NOT NULL,  -- Bytes of history.
    talk_length INTEGER NOT NULL,  -- Bytes of text.
    work_length INTEGER NOT NULL,
    secrets INTEGER NOT NULL,  -- How many values are masked throughout it.
    written_at REAL NOT NULL,
    written_under INTEGER NOT NULL,  -- The checksum of a config file's path.
    description BLOB NOT NULL,
    bookmark TEXT,
    turn_times BLOB NOT NULL
);
CREATE INDEX documents_by_revision ON documents (revision);
CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    document INTEGER NOT NULL,
    sort INTEGER NOT NULL,
    number INTEGER NOT NULL,
    last_turn INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    unspaced INTEGER NOT NULL,  -- Whether it has Chinese, or another script without spaces.
    UNIQUE (document, sort, number)
);
CREATE INDEX unspaced_passages ON passages (unspaced) WHERE unspaced;
CREATE TABLE bodies (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE changes (document INTEGER PRIMARY KEY, proved TEXT NOT NULL);
CREATE VIRTUAL TABLE words USING fts5(
    others, person, content='', contentless_delete=1, tokenize='{" ".join(TOKENIZER)}'
);
INSERT INTO words (words, rank) VALUES ('hashsize', 16000000), ('automerge', 8), ('crisismerge', 64);
PRAGMA user_version = 1;
"""
_SETTINGS = """
PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = ON
"""
_NAME = re.compile(r"index-(.+)-(\d+)\.db(-wal|-shm)?")
_ABANDONED_SECONDS = 24 * 3600
UNWRITABLE = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.CantOpenError)
_LEAST_FREE_BYTES = 16 << 20
_DAMAGE = (
    apsw.CorruptError,
    apsw.NotADBError,
    apsw.SQLError,
    apsw.ConstraintError,
    apsw.FormatError,
    UnicodeDecodeError,
)


class ReplacedError(BridgeError):
    """The index was damaged, outdated or deleted. The next attempt starts a new one."""


class DamagedError(Exception):
    """Raised inside `Database.open`, on finding what no writer can have stored."""


class BusyError(BridgeError):
    """Another process held the write lock for as long as we could wait."""


class StorageError(BridgeError):
    """The cache folder is full or cannot be written."""

    @classmethod
    def of(cls, folder: Path, cause: object) -> StorageError:
        return cls(
            f"The search index cannot be written in {folder}: {cause}. "
            "Check that the disk has space and that the folder is writable."
        )


class Database:
    """A connection lasts for one use, so nothing is open or mapped when someone deletes or overwrites the cache.

    A file is never replaced in place: its successor has the next number, so the log of one cannot meet the other.
    The name also has the fingerprint of the code, so text that other code masked and cut is never used.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._fingerprint = code_fingerprint()

    def _files(self) -> list[re.Match[str]]:
        try:
            return [name for name in map(_NAME.fullmatch, os.listdir(self.folder)) if name]
        except OSError:
            return []

    def _generation(self) -> int:
        return max((int(name[2]) for name in self._files() if name[1] == self._fingerprint and not name[3]), default=0)

    def _path(self, generation: int) -> Path:
        return self.folder / f"index-{self._fingerprint}-{generation}.db"

    @property
    def path(self) -> Path:
        return self._path(self._generation() or 1)

    def exists(self) -> bool:
        return self._generation() > 0

    def size(self) -> int:
        total = 0
        for name in self._files():
            with suppress(OSError):
                total += (self.folder / name[0]).stat().st_size
        return total

    def revision(self) -> int | None:
        """It changes with every write. None if it cannot be read this instant."""
        with suppress(BridgeError), self.open(waiting(0)) as connection:
            revision: int = connection.execute("SELECT revision FROM state").get
            return revision
        return None

    def obstacle(self) -> str | None:
        """What would keep the index from being written, as far as can be told without trying."""
        import shutil

        nearest = next(path for path in (self.path, *self.path.parents) if os.path.exists(path))
        folder = self.folder if nearest == self.path else nearest
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK) and os.access(nearest, os.W_OK)):
            return str(StorageError.of(self.folder, f"{folder} is no writable folder"))
        if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
            return str(StorageError.of(self.folder, "the disk is full"))
        return None

    def discard(self) -> None:
        with self.explained():
            self._succeed(self._generation())

    def _succeed(self, generation: int) -> int:
        """Starts the next file. Processes that give up the same file agree on its successor."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.close(os.open(self._path(generation + 1), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        # After an upgrade the old index goes at once. If it comes back, another installation is using it.
        newcomer = self.folder / f"seen-{self._fingerprint}"
        self.remove_old_files(grace=_ABANDONED_SECONDS if newcomer.exists() else 0)
        newcomer.touch(mode=0o600)
        return generation + 1

    def remove_old_files(self, grace: float = _ABANDONED_SECONDS) -> None:
        """Another release's index stays while it is in use, or two installations would delete each other's."""
        current = self._generation()
        for name in self._files():
            path = self.folder / name[0]
            with suppress(OSError):
                if name[1] == self._fingerprint:
                    is_old = int(name[2]) < current
                else:
                    is_old = not grace or path.stat().st_mtime < time.time() - grace
                if is_old:
                    remove_file(path)

    @contextmanager
    def open(self, wait: Callable[[int], bool], or_frozen: bool = False) -> Iterator[apsw.Connection]:
        """`wait` is called while another process holds a lock, and gives up by returning False.

        With `or_frozen`, a cache that cannot be written gives a read-only connection.
        """
        with self.explained():
            generation = self._generation() or self._succeed(0)
            path = self._path(generation)
            try:
                connection = _connect_or_freeze(path, wait) if or_frozen else _connect(path, wait)
                try:
                    yield connection
                finally:
                    connection.close(force=True)
            except (DamagedError, *_DAMAGE) as error:
                self._succeed(generation)
                raise ReplacedError(f"The search index {path} is being rebuilt ({error}). Try again.") from None
            except apsw.Error:
                if path.exists():
                    raise
                raise ReplacedError(f"The search index {path} was deleted while in use. Try again.") from None

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (apsw.BusyError, apsw.LockedError, apsw.ProtocolError):
            raise BusyError(f"Another process is holding the search index in {self.folder}. Try again.") from None
        except (apsw.Error, OSError) as error:
            raise StorageError.of(self.folder, error.strerror if isinstance(error, OSError) else error) from None


def waiting(until: float, pause: float = 0.001) -> Callable[[int], bool]:
    """For `Database.open`. `until` is by `time.monotonic`; who pauses least gets the lock first."""

    def wait(_attempt: int) -> bool:
        checkpoint()
        if time.monotonic() >= until:
            return False
        time.sleep(pause)
        return True

    return wait


@contextmanager
def writing(connection: apsw.Connection) -> Iterator[None]:
    """A transaction that holds the write lock from its start."""
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


def next_revision(connection: apsw.Connection) -> int:
    revision: int = connection.execute("UPDATE state SET revision = revision + 1 RETURNING revision").get
    return revision


def _connect(path: Path, wait: Callable[[int], bool]) -> apsw.Connection:
    connection = apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)
    try:
        connection.set_busy_handler(wait)
        is_new = connection.pragma("user_version") == 0
        connection.execute(_SETTINGS).fetchall()
        if is_new:
            _create_tables(connection, wait)
    except BaseException:
        connection.close(force=True)
        raise
    return connection


def _connect_or_freeze(path: Path, wait: Callable[[int], bool]) -> apsw.Connection:
    """Even a reader must write the log's files. Where it cannot, neither can a writer, so the file stands still."""
    try:
        return _connect(path, wait)
    except UNWRITABLE:
        log = path.with_name(f"{path.name}-wal")
        if not (path.exists() and path.stat().st_size) or (log.exists() and log.stat().st_size):
            raise
    return apsw.Connection(f"{path.as_uri()}?immutable=1", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)


def _create_tables(connection: apsw.Connection, wait: Callable[[int], bool]) -> None:
    connection.pragma("auto_vacuum", "incremental")
    while True:
        try:
            connection.pragma("journal_mode", "wal")
            break
        except apsw.BusyError:  # SQLite does not wait for this lock by itself.
            if not wait(0):
                raise
    with writing(connection):
        if connection.pragma("user_version") == 0:
            connection.execute(_SCHEMA)
