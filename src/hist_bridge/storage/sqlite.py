"""The one way into an agent's SQLite database: a private copy of named rows and fields, deleted after use.

The database may be live, many gigabytes large and hold login tokens, so it is never copied whole.

    with snapshot(path, todos=Select("todos", ("id", "title", "status"))) as copy:
        rows = list(copy.rows("todos"))
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from enum import Enum
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from hist_bridge.cancellation import checkpoint
from hist_bridge.errors import UnreadableError
from hist_bridge.storage.database_state import State, state_of
from hist_bridge.storage.private_copies import PrivateFile, private_file
from hist_bridge.storage.sql import Select

if TYPE_CHECKING:
    import apsw

LOG_SKIPPED = "The database's write-ahead log could not be read, so the newest turns may be missing."
_BUSY_MILLISECONDS = 2000
_ATTEMPTS = 6


class Snapshot:
    def __init__(self, connection: apsw.Connection, found: set[str], log_skipped: bool) -> None:
        self._connection = connection
        self.found = found  # The selections whose table exists. The others have no rows.
        self.notes = [LOG_SKIPPED] if log_skipped else []

    def rows(self, name: str) -> Iterator[tuple[Any, ...]]:
        """Text and blobs both come as `str`, with U+FFFD for a stray byte."""
        for row in self.byte_rows(name):
            yield tuple(cell.decode("utf-8", "replace") if type(cell) is bytes else cell for cell in row)

    def byte_rows(self, name: str) -> Iterator[tuple[Any, ...]]:
        """Text and blobs both come as `bytes`."""
        cells = ", ".join(map(_as_bytes, _columns(self._connection, "main", name)))
        for row in self._connection.execute(f'SELECT {cells} FROM "{name}" ORDER BY rowid'):
            checkpoint()
            yield row

    def values(self, name: str) -> Values:
        return Values(self._connection, name)


class Values(Mapping[str, bytes | None]):
    """A selection of two fields, a key and a value, whose values are read one at a time."""

    def __init__(self, connection: apsw.Connection, name: str) -> None:
        key, value = (f'CAST("{column}" AS BLOB)' for column in _columns(connection, "main", name))
        keys = connection.execute(f'SELECT {key}, rowid FROM "{name}" WHERE {key} NOT NULL')
        self._places = {key.decode("utf-8", "replace"): place for key, place in keys}
        self._connection, self._query = connection, f'SELECT {value} FROM "{name}" WHERE rowid = ?'

    def __getitem__(self, key: str) -> bytes | None:
        checkpoint()
        value: bytes | None = self._connection.execute(self._query, (self._places[key],)).get
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def _as_bytes(column: str) -> str:
    return f"""iif(typeof("{column}") = 'text', CAST("{column}" AS BLOB), "{column}")"""


class _Access(Enum):
    """None of these creates or changes a file beside the database."""

    LOCKED = "mode=ro&readonly_shm=1"  # As one more reader of a database that is open elsewhere.
    UNLOCKED = f"mode=ro&vfs={'win32' if sys.platform == 'win32' else 'unix'}-none"  # Indexes the log in memory.
    IMMUTABLE = "immutable=1"  # Ignores the log.


@contextmanager
def snapshot(path: str | os.PathLike[str], **selections: Select) -> Iterator[Snapshot]:
    """The selected rows as they stood at one moment. Raises `UnreadableError`."""
    import apsw

    with ExitStack() as stack:
        try:
            file = stack.enter_context(private_file())
        except OSError as error:
            raise UnreadableError(f"No private copy of {path} can be made in the temporary folder: {error}.") from None
        with _reporting(path):
            writer, found, log_skipped = _copy_consistently(os.path.realpath(path), lambda: _emptied(file), selections)
            writer.close()
            flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
            connection = stack.enter_context(closing(file.connect(_uri(file.path, "immutable=1"), flags)))
        yield Snapshot(connection, found, log_skipped)


@contextmanager
def small_snapshot(path: str | os.PathLike[str], **selections: Select) -> Iterator[Snapshot]:
    """As `snapshot`, but in memory, which is quicker. For rows that the caller would hold all at once anyway."""
    import apsw

    with _reporting(path):
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
        connection, found, log_skipped = _copy_consistently(
            os.path.realpath(path), lambda: apsw.Connection(":memory:", flags), selections
        )
    with closing(connection):
        yield Snapshot(connection, found, log_skipped)


@contextmanager
def _reporting(path: str | os.PathLike[str]) -> Iterator[None]:
    import apsw

    try:
        yield
    except (apsw.Error, OSError, UnicodeError) as error:
        raise UnreadableError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _emptied(file: PrivateFile) -> apsw.Connection:
    import apsw

    if os.path.getsize(file):
        os.truncate(file, 0)
    return file.connect(_uri(file.path, "mode=rw"), apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI)


def _copy_consistently(
    path: str, open_empty: Callable[[], apsw.Connection], selections: Mapping[str, Select]
) -> tuple[apsw.Connection, set[str], bool]:
    """The copy, still open; the selections whose table exists; whether the log was skipped."""
    import apsw

    locks_work, log_is_readable = True, True
    for attempt in range(_ATTEMPTS):
        before = state_of(path)
        if before.database is None:
            raise UnreadableError(f"{path} is gone, or is not a file.")
        has_log, has_journal = bool(before.log and before.log[1]), os.path.exists(path + "-journal")
        if has_journal or (before.log and os.path.exists(path + "-shm")):
            access = _Access.LOCKED if locks_work else _Access.UNLOCKED
        else:
            access = _Access.UNLOCKED if has_log else _Access.IMMUTABLE
        if access is _Access.UNLOCKED and (not log_is_readable or not has_log or attempt >= _ATTEMPTS - 2):
            access = _Access.IMMUTABLE
        try:
            with ExitStack() as unless_kept:
                db = unless_kept.enter_context(closing(open_empty()))
                found = _copy(path, access, db, selections)
                if _held_still(path, access, before):
                    unless_kept.pop_all()
                    return db, found, has_log and access is _Access.IMMUTABLE
        except (apsw.CantOpenError, apsw.IOError, apsw.ProtocolError, apsw.ReadOnlyError, apsw.BusyError):
            if has_journal:
                # The file itself may hold half a transaction, which only a writer can roll back.
                raise UnreadableError(f"{path} has an unfinished write. Try again once its agent has run.") from None
            if access is _Access.IMMUTABLE:
                raise
            # Locks fail on some mounts, such as Windows drives seen from WSL.
            locks_work, log_is_readable = False, access is _Access.LOCKED
        except apsw.Error:
            if _held_still(path, access, before):
                raise
    raise UnreadableError(f"{path} kept changing while it was read. Try again.")


def _held_still(path: str, access: _Access, before: State) -> bool:
    """Without a lock, a reading counts only if nothing that it read was written meanwhile."""
    if access is _Access.LOCKED:
        return True
    after = state_of(path)
    return after == before if access is _Access.UNLOCKED else after.database == before.database


def _copy(path: str, access: _Access, db: apsw.Connection, selections: Mapping[str, Select]) -> set[str]:
    import apsw

    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    db.config(apsw.SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0)
    db.set_busy_timeout(_BUSY_MILLISECONDS)
    db.execute("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA temp_store=MEMORY").fetchall()
    if access is _Access.UNLOCKED:
        db.execute("PRAGMA locking_mode=EXCLUSIVE").fetchall()  # So that it needs no -shm file.
    db.execute("ATTACH ? AS live; BEGIN", (_uri(path, access.value),))
    found = {name for name, select in selections.items() if _copy_rows(db, name, select)}
    db.execute("COMMIT; DETACH live")
    return found


def _copy_rows(db: apsw.Connection, name: str, select: Select) -> bool:
    checkpoint()
    columns = _columns(db, "live", select.table)
    names = ", ".join(f'"{field.rpartition(" AS ")[2]}"' for field in select.fields)
    db.execute(f'CREATE TABLE main."{name}" ({names})')
    if columns:
        fields = ", ".join(f if " AS " in f else f't."{f}"' if f in columns else "NULL" for f in select.fields)
        source = f'live."{select.table}" AS t {select.join}'
        db.execute(f'INSERT INTO main."{name}" SELECT {fields} FROM {source} WHERE {select.where}', select.arguments)
    return bool(columns)


def _columns(db: apsw.Connection, schema: str, table: str) -> list[str]:
    return [str(row[1]) for row in db.execute(f'PRAGMA {schema}.table_info("{table}")')]


def _uri(path: str, query: str) -> str:
    # `Path.as_uri` puts a network share's host where SQLite refuses one.
    slashed = path.replace(os.sep, "/")
    return f"file://{'' if slashed.startswith('/') else '/'}{quote(os.fsencode(slashed), safe='/:')}?{query}"
