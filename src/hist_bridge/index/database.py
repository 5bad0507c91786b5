"""The index's file: where it is, what it holds, and what its failures mean."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from hist_bridge import __version__
from hist_bridge.errors import BridgeError
from hist_bridge.index.words import TOKENIZER

LAYOUT = 3
"""Raise it when the tables, the passages or the tokens change. An index with another number is rebuilt."""
_SCHEMA = f"""
CREATE TABLE state (identity INTEGER NOT NULL, revision INTEGER NOT NULL);
INSERT INTO state VALUES (random(), 0);
CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key BLOB NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    stamp BLOB NOT NULL,  -- Empty while its passages are being written.
    size INTEGER NOT NULL,  -- Bytes of history.
    length INTEGER NOT NULL,  -- Bytes of text.
    facts BLOB NOT NULL,
    bookmark TEXT,
    turn_times BLOB NOT NULL
);
CREATE INDEX documents_by_revision ON documents (revision);
CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    document INTEGER NOT NULL,
    talk INTEGER NOT NULL,
    number INTEGER NOT NULL,
    last_turn INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    UNIQUE (document, talk, number)
);
CREATE TABLE bodies (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE VIRTUAL TABLE words USING fts5(text, content='', contentless_delete=1, tokenize='{" ".join(TOKENIZER)}');
INSERT INTO words (words, rank) VALUES ('hashsize', 16000000), ('automerge', 8), ('crisismerge', 64);
PRAGMA user_version = {LAYOUT};
"""
_NAME = re.compile(r"index-(.+)-(\d+)\.db(-wal|-shm)?")
_ABANDONED_SECONDS = 24 * 3600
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
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _files(self) -> list[re.Match[str]]:
        try:
            return [name for name in map(_NAME.fullmatch, os.listdir(self.folder)) if name]
        except OSError:
            return []

    def _generation(self) -> int:
        return max((int(name[2]) for name in self._files() if name[1] == __version__ and not name[3]), default=0)

    def _path(self, generation: int) -> Path:
        return self.folder / f"index-{__version__}-{generation}.db"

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
        self.remove_old_files()
        return generation + 1

    def remove_old_files(self, grace: float = _ABANDONED_SECONDS) -> None:
        """Another release's index stays while it is in use, or two installations would delete each other's."""
        current = self._generation()
        for name in self._files():
            path = self.folder / name[0]
            with suppress(OSError):
                ours = name[1] == __version__
                if int(name[2]) < current if ours else path.stat().st_mtime < time.time() - grace:
                    path.unlink()

    @contextmanager
    def open(self, wait: Callable[[int], bool]) -> Iterator[apsw.Connection]:
        """`wait` is called while another process holds a lock, and gives up by returning False."""
        with self.explained():
            generation = self._generation() or self._succeed(0)
            path = self._path(generation)
            try:
                connection = apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)
                try:
                    connection.set_busy_handler(wait)
                    _prepare(connection, wait)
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


def _prepare(connection: apsw.Connection, wait: Callable[[int], bool]) -> None:
    layout = connection.pragma("user_version")
    connection.execute("PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 33554432")
    if layout == 0:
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
    elif layout != LAYOUT:
        raise DamagedError("it has another layout")
