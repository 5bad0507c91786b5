"""Which sessions a database has.

An upgrade copies the sessions of OpenCode 1 from `session` to `session_v2`, under the same ids, and leaves the old
tables as they are. OpenCode 1 may still be run on them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from hist_bridge.errors import UnreadableError
from hist_bridge.sources.base import Glance, Ref
from hist_bridge.sources.database import SMALL_BYTES, HistoryDatabase, checksum
from hist_bridge.storage.database_state import State
from hist_bridge.storage.fields import Record, moment, string
from hist_bridge.storage.sql import Select, json_object, none_of
from hist_bridge.storage.sqlite import small_snapshot

OLDER_TABLE, NEWER_TABLE = "session", "session_v2"
_MEASURED_ROWS = 16
_BOOKKEEPING = ("system", "idle", "agent-switched", "model-switched", "location-switched")
_LONGEST_TURN_SECONDS = 86_400  # A session's own time need not move while its agent works.
_WANTED = (
    "typeof(t.id) = 'text' AND lower(substr(t.id, 1, length(:prefix))) = lower(:prefix) "
    "AND (NOT :since OR t.time_updated >= :since)"
)
_COLUMNS = ("id", "parent_id", "directory", "time_updated")
_ROW_MARKS = "SELECT time_updated AS time, octet_length(data) AS size"
_UPGRADE = Select(
    "kv", ("time_updated",), f"t.key = 'migration.v1-v2' AND {json_object('t.value')} ->> 'phase' = 'completed'"
)


class Listed(NamedTuple):
    stamp: str
    table: str
    glance: Glance
    is_understood: bool


class SessionIndex(HistoryDatabase):
    def __init__(self, source: str, path: str) -> None:
        super().__init__(source, path)
        self._listed: dict[str, Listed] = {}

    def scan_since(self, state: State, since: float) -> list[Ref]:
        return self.scan(state, "", since - _LONGEST_TURN_SECONDS)

    def scan(self, state: State, prefix: str, since: float = 0) -> list[Ref]:
        wanted = {"prefix": prefix, "since": since * 1000}
        measured = -1 if state.size <= SMALL_BYTES else _MEASURED_ROWS
        with small_snapshot(
            self.path, **_older(wanted, measured), **_newer(wanted, measured), upgrade=_UPGRADE
        ) as copy:
            if not copy.found & {"older", "newer"}:
                raise self.not_understood()
            upgraded = max((moment(time) or 0 for (time,) in copy.rows("upgrade")), default=0)
            chosen = {row[0]: (NEWER_TABLE, row) for row in copy.rows("newer")}
            for row in copy.rows("older"):
                # One from before the upgrade that has no copy was deleted since.
                rival = moment(chosen[row[0]][1][3]) or 0 if row[0] in chosen else upgraded
                if not rival or (moment(row[3]) or 0) > rival:
                    chosen[row[0]] = (OLDER_TABLE, row)
            elsewhere, waiting = {id_ for (id_,) in copy.rows("elsewhere")}, dict(copy.rows("waiting"))
        refs = []
        for id_, (table, row) in chosen.items():
            is_understood = table == NEWER_TABLE or id_ not in elsewhere
            refs.append(self._ref(table, row, is_understood, (waiting.get(id_), copy.notes)))
        return refs

    def _ref(self, table: str, row: tuple[Any, ...], is_understood: bool, other_marks: object) -> Ref:
        id_, parent, folder, changed, last, messages, size, began_in, *_ = row
        updated = max(moment(changed) or 0, moment(last) or 0)
        moved_from = string(began_in) if began_in != folder else None
        glance = Glance(
            string(folder) or None, updated or None, string(parent) or None, not messages, moved_from or None
        )
        stamp = f"{messages}:{checksum(table, row, is_understood, other_marks)}"
        self._listed[id_] = Listed(stamp, table, glance, is_understood)
        return Ref(self.source, id_, self.path, self.path, stamp, int(size or 0), updated)

    def listed(self, ref: Ref) -> Listed:
        known = self._listed.get(ref.id)
        if not (known and known.stamp == ref.stamp) and ref.id not in (found.id for found in self.refs(ref.id)):
            raise UnreadableError(f"The session {ref.id[:80]!r} is gone from {self.path}.")
        if not (listed := self._listed[ref.id]).is_understood:
            raise self.not_understood(f"The session {ref.id[:80]!r} in {self.path}")
        return listed


def _older(wanted: Record, measured: int) -> dict[str, Select]:
    """What changes when a session does. A row is updated in place while it streams, which moves its time."""
    messages, parts = (f"FROM live.{table} WHERE session_id = t.id" for table in ("message", "part"))
    new_messages = f"FROM ({_ROW_MARKS} {messages} ORDER BY time_created DESC LIMIT {measured})"
    new_parts = f"FROM ({_ROW_MARKS} {parts} ORDER BY rowid DESC LIMIT {measured})"
    fields = (
        *_COLUMNS,
        f"(SELECT time_updated {messages} ORDER BY time_created DESC LIMIT 1) AS last",
        f"(SELECT count(*) {messages}) AS messages",
        f"(SELECT count(*) {parts}) * (SELECT avg(size) {new_parts}) AS size",
        "NULL AS began_in", "title", "revert",
        f"(SELECT total(time % 1000000007 + size) {new_messages}) AS message_marks",
        f"(SELECT total(time % 1000000007) {new_parts}) AS part_marks",
    )  # fmt: skip
    without_messages = "t.session_id IN (SELECT id FROM main.older WHERE messages = 0) GROUP BY t.session_id"
    return {
        "older": Select(OLDER_TABLE, fields, _WANTED, wanted),
        "elsewhere": Select("session_message", ("session_id",), without_messages),
    }


def _newer(wanted: Record, measured: int) -> dict[str, Select]:
    messages = "FROM live.session_message WHERE session_id = t.id"
    new_messages = f"FROM ({_ROW_MARKS} {messages} ORDER BY seq DESC LIMIT {measured})"
    moved_from = f"{json_object('data')} ->> '$.previous.location.directory'"
    fields = (
        *_COLUMNS,
        f"(SELECT time_created {messages} ORDER BY seq DESC LIMIT 1) AS last",
        f"(SELECT count(*) {messages} AND {none_of('type', _BOOKKEEPING)}) AS messages",
        f"(SELECT count(*) {messages}) * (SELECT avg(size) {new_messages}) AS size",
        f"(SELECT {moved_from} {messages} AND type = 'location-switched' ORDER BY seq LIMIT 1) AS began_in",
        "title", "revert",
        f"(SELECT total(time % 1000000007) {new_messages}) AS message_marks",
    )  # fmt: skip
    queued = ("session_id", "total(t.rowid + octet_length(t.payload)) AS marks")
    return {
        "newer": Select(NEWER_TABLE, fields, _WANTED, wanted),
        "waiting": Select("session_inbox", queued, "1 GROUP BY t.session_id"),
    }
