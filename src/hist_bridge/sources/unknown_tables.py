"""Noticing that a client keeps part of a conversation in a new table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from hist_bridge.storage.fields import parse
from hist_bridge.storage.sql import Select, among, json_list, none_of
from hist_bridge.storage.sqlite import Snapshot, snapshot

if TYPE_CHECKING:
    from hist_bridge.sources.builder import ConversationBuilder

_WORDY_COLUMNS = ("data", "payload", "value", "text", "content", "body", "message", "prompt")


def unknown_tables(owner: str, known: Iterable[str]) -> Select:
    """The tables that we do not know, and that have a column named `owner` and one that could hold words."""
    columns = "SELECT name FROM pragma_table_info(t.name, 'live')"
    return Select(
        "sqlite_master",
        ("name", f"(SELECT json_group_array(name) FROM ({columns})) AS columns"),
        f"CASE WHEN t.type = 'table' AND {none_of('t.name', known)} AND t.name NOT GLOB '*[^A-Za-z0-9_]*' "
        f"AND t.sql NOT LIKE 'CREATE VIRTUAL%' THEN :owner IN ({columns}) "
        f"AND EXISTS ({columns} WHERE name IN {among('wordy')}) END",
        {"owner": owner, "wordy": json_list(_WORDY_COLUMNS)},
    )


def note_unknown_tables(copy: Snapshot, owner: str, builder: ConversationBuilder) -> None:
    """Count those of the selection `unknown_tables` that have rows of this conversation. No such row is copied."""
    if not (tables := dict(copy.rows("unknown_tables"))):
        return
    own = f't."{owner}" = :id LIMIT 1', {"id": builder.ref.id}
    with snapshot(builder.ref.path, **{f"in_{name}": Select(name, ("1 AS found",), *own) for name in tables}) as found:
        for name, columns in tables.items():
            if any(found.rows(f"in_{name}")):
                builder.drift.count(f"table {name}", dict.fromkeys(parse(columns)))
