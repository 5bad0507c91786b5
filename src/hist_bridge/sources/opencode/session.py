"""One session, of either generation."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Address, Conversation
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.database import require_messages
from hist_bridge.sources.opencode import tools, version1, version2
from hist_bridge.sources.opencode.catalogue import NEWER_TABLE, Listed
from hist_bridge.sources.unknown_tables import note_unknown_tables, unknown_tables
from hist_bridge.storage.fields import string
from hist_bridge.storage.sql import JsonFields, Select
from hist_bridge.storage.sqlite import snapshot
from hist_bridge.structs import replace

_KNOWN_TABLES = (
    *("message", "part", "session_message", "session_part", "session_inbox"),
    *("todo", "session_share", "instruction_entry", "instruction_state", "blob_ref", "schedule", "job"),  # Ignored.
)
_REVERT = JsonFields("messageID", "partID")
_ABOUT = ("title", "version", "fork_session_id", f"{_REVERT.sql('t.revert')} AS revert")
_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT\S+")


def _contents(ref: Ref, listed: Listed) -> dict[str, Select]:
    return version2.contents(ref.id) if listed.table == NEWER_TABLE else version1.contents(ref.id)


def read_session(ref: Ref, listed: Listed) -> Conversation:
    what = f"the session {ref.id[:80]!r} in {ref.path}"
    builder, glance = ConversationBuilder(ref, tools.TOOLS), listed.glance
    builder.work_in(glance.began_in or glance.project)
    about = Select(listed.table, _ABOUT, "t.id = :id", {"id": ref.id})
    tables = unknown_tables("session_id", _KNOWN_TABLES)
    with snapshot(ref.path, about=about, unknown_tables=tables, **_contents(ref, listed)) as copy:
        if (row := next(copy.rows("about"), None)) is None:
            raise UnreadableError(f"The session {ref.id[:80]!r} is gone from {ref.path}.")
        title, version, origin, stored_revert = map(string, row)
        revert = _REVERT.read(stored_revert) or {}
        if listed.table == NEWER_TABLE:
            reader: version1.Reader | version2.Reader = version2.Reader(builder, copy, string(revert.get("messageID")))
        else:
            reader = version1.Reader(builder, copy, string(revert.get("partID") or revert.get("messageID")))
        reader.read()
        note_unknown_tables(copy, "session_id", builder)
    builder.name = None if _UNTITLED.fullmatch(title) else title.strip()
    builder.client_version, builder.parent_id, builder.updated = version, glance.parent_id, glance.updated
    builder.copied_from = Address(ref.source, origin) if origin else None
    builder.notes += copy.notes
    builder.work_in(glance.project)
    session = builder.build(more_to_come=reader.more_to_come)
    return require_messages(replace(session, project=glance.project, began_in=glance.began_in), what)


def stored_bytes(ref: Ref, listed: Listed) -> Iterator[bytes]:
    wanted = _contents(ref, listed)
    with snapshot(ref.path, **wanted) as copy:
        for name in wanted:
            yield from (row[-1] for row in copy.byte_rows(name) if isinstance(row[-1], bytes))
