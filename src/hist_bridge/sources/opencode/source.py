"""Where OpenCode keeps its sessions: one database, whose other tables hold credentials."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hist_bridge.config import Settings, expand
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation
from hist_bridge.sources.base import Discovery, Glance, Reading, Ref, Source
from hist_bridge.sources.database import SMALL_BYTES, Database, Recent, checksum, matches
from hist_bridge.sources.opencode.session import parts_of, read_session
from hist_bridge.storage.fields import moment, string
from hist_bridge.storage.sqlite import Select, State, snapshot

_FILE = "opencode.db"
_MEASURED_ROWS = 16


class OpenCodeSource(Source):
    name = "opencode"
    variables = ("XDG_DATA_HOME", "OPENCODE_DB")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._databases: dict[str, _Sessions] = {}
        self._recent = Recent()

    def default_roots(self) -> list[Path]:
        """The same on every platform."""
        home = self.settings.home
        folder = (self.settings.path_in("XDG_DATA_HOME") or home / ".local" / "share") / "opencode"
        return [expand(self.settings.env.get("OPENCODE_DB", "").strip() or _FILE, home, folder)]

    def locate(self, given: Path) -> Path:
        if given.suffix == ".db" or os.path.isfile(given):
            return given
        folders = (given, given / "opencode", given / "share" / "opencode", given / ".local" / "share" / "opencode")
        return next((f / _FILE for f in (*folders, given.parent) if os.path.exists(f / _FILE)), given / _FILE)

    def discover(self) -> Discovery:
        return self._find("")

    def lookup(self, id_: str) -> list[Ref]:
        return matches(self._find(id_))

    def _find(self, prefix: str) -> Discovery:
        found = Discovery()
        for root in self.roots:
            self._database(str(root)).add_to(found, prefix)
            if (
                not found.refs
                and not os.path.exists(root)
                and os.path.isdir(old := root.parent / "storage" / "session")
            ):
                found.problems.append(f"{old} is in an older format that hist-bridge does not read. Update OpenCode.")
        return found

    def _database(self, path: str) -> _Sessions:
        if path not in self._databases:
            self._databases[path] = _Sessions(self.name, path)
        return self._databases[path]

    def glance(self, ref: Ref) -> Glance:
        return self._database(ref.path).glance(ref)

    def load(self, ref: Ref) -> Conversation:
        return self._recent.load(ref, self._read)

    def sketch(self, ref: Ref) -> Conversation:
        return self._read(ref)

    def read(self, ref: Ref, bookmark: str | None = None) -> Reading:
        return Reading(self._read(ref))

    def _read(self, ref: Ref) -> Conversation:
        project, updated, parent_id, _ = self.glance(ref)
        return replace(read_session(ref), project=project, updated=updated, parent_id=parent_id)

    def raw(self, ref: Ref) -> Iterator[bytes]:
        with suppress(UnreadableError), snapshot(ref.path, parts=parts_of(ref.id)) as copy:
            yield from (fields for _, fields in copy.byte_rows("parts") if fields)

    def may_be_child(self, ref: Ref, parent: Ref) -> bool:
        return ref.path == parent.path


class _Sessions(Database):
    def __init__(self, source: str, path: str) -> None:
        super().__init__(source, path)
        self._glances: dict[str, tuple[str, Glance | None]] = {}  # None for a session in a format that is new to us.

    def scan(self, state: State, prefix: str) -> list[Ref]:
        with snapshot(self.path, **_marks(prefix, -1 if state.size <= SMALL_BYTES else _MEASURED_ROWS)) as copy:
            if "sessions" not in copy.found:
                raise self.not_understood()
            rows, newer = list(copy.rows("sessions")), {id_ for (id_,) in copy.rows("newer")}
        refs = []
        for row in rows:
            id_, parent, folder, _, _, changed, last, messages, _, parts, part_size, _ = row
            updated = max(moment(changed) or 0, moment(last) or 0)
            stamp = f"{messages}:{parts}:{checksum(row, id_ in newer, copy.notes)}"
            glance = Glance(string(folder) or None, updated or None, string(parent) or None, empty=not messages)
            self._glances[id_] = (stamp, None if not messages and id_ in newer else glance)
            refs.append(Ref(self.source, id_, self.path, self.path, stamp, int(parts * (part_size or 0)), updated))
        return refs

    def glance(self, ref: Ref) -> Glance:
        if self._glances.get(ref.id, ("",))[0] != ref.stamp and ref.id not in (found.id for found in self.refs(ref.id)):
            raise UnreadableError(f"The session {ref.id[:80]!r} is gone from {self.path}.")
        if (glance := self._glances[ref.id][1]) is None:
            raise self.not_understood(f"The session {ref.id[:80]!r} in {self.path}")
        return glance


def _marks(prefix: str, measured: int) -> dict[str, Select]:
    """What changes when a session does. A row is updated in place while it streams, which moves its time."""
    messages, parts = (f"FROM live.{table} WHERE session_id = t.id" for table in ("message", "part"))
    columns = "SELECT time_updated AS time, octet_length(data) AS size"
    new_messages = f"FROM ({columns} {messages} ORDER BY time_created DESC LIMIT {measured})"
    new_parts = f"FROM ({columns} {parts} ORDER BY rowid DESC LIMIT {measured})"
    fields = (
        "id", "parent_id", "directory", "title", "revert", "time_updated",
        f"(SELECT time_updated {messages} ORDER BY time_created DESC LIMIT 1) AS last",
        f"(SELECT count(*) {messages}) AS messages",
        f"(SELECT total(time % 1000000007 + size) {new_messages}) AS message_marks",
        f"(SELECT count(*) {parts}) AS parts",
        f"(SELECT avg(size) {new_parts}) AS part_size",
        f"(SELECT total(time % 1000000007) {new_parts}) AS part_marks",
    )  # fmt: skip
    wanted = "typeof(t.id) = 'text' AND lower(substr(t.id, 1, length(:prefix))) = lower(:prefix)"
    unlisted = "t.session_id IN (SELECT id FROM main.sessions WHERE messages = 0) GROUP BY t.session_id"
    return {
        "sessions": Select("session", fields, wanted, {"prefix": prefix}),
        "newer": Select("session_message", ("session_id",), unlisted),
    }
