"""Saying which rows and fields of an agent's SQLite database may be copied."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from hist_bridge.storage.fields import Record, parse
from hist_bridge.storage.large_lines import with_bounded_strings

MAX_VALUE_BYTES = 64 << 20
"""A larger JSON value is skipped as damaged: SQLite holds several copies of one while it picks fields."""
WHOLE = "$"


class Select(NamedTuple):
    """Rows of one table, which is called `t` in the SQL here.

    Other live tables are `live.<name>`, and earlier selections of the same snapshot `main.<name>`.
    """

    table: str
    fields: tuple[str, ...]  # Column names, which are NULL where the table lacks them, or `<expression> AS <name>`.
    where: str = "1"  # May end in ORDER BY: the copy keeps the order.
    arguments: Mapping[str, Any] | None = None  # For `:name` in the SQL.
    join: str = ""


class JsonFields:
    """Named fields of a JSON value. Nothing else of it is copied."""

    def __init__(self, *paths: str) -> None:
        self._paths = (*paths, WHOLE)

    def sql(self, value: str, whole_if: str = "0") -> str:
        """Where the condition holds, as for a kind of record whose fields nobody knows, all of it is under `WHOLE`."""
        paths = ", ".join(f"'$.{path}'" for path in self._paths[:-1])
        # An object has no first element, and with a second path even one field comes as an array.
        return f"json_extract({json_object(value)}, {paths}, iif({whole_if}, '$', '$[0]'))"

    def read(self, cell: str | bytes | None) -> Record | None:
        """By path, without those that are absent. None if the value was no JSON object."""
        values = parse(with_bounded_strings(cell) if isinstance(cell, bytes) else cell) if cell else None
        if not isinstance(values, list):
            return None
        return {path: value for path, value in zip(self._paths, values, strict=False) if value is not None}


def among(argument: str) -> str:
    """SQL for `IN`, with an argument made by `json_list`."""
    return f"(SELECT value FROM json_each(:{argument}))"


def none_of(value: str, words: Iterable[str]) -> str:
    """SQL that holds if a value is none of our own `words`."""
    return f"{value} NOT IN ({', '.join(map(repr, sorted(words)))})"


def json_list(keys: Iterable[str]) -> str:
    return json.dumps(list(keys), ensure_ascii=False)


def json_object(value: str) -> str:
    """SQL for a value as JSON text, or NULL if it is damaged: a JSON function would abort the whole statement."""
    text = f"CAST({value} AS TEXT)"
    return (
        f"CASE WHEN octet_length({value}) <= {MAX_VALUE_BYTES} AND json_valid({text}, 2) "
        f"THEN CASE json_type({text}) WHEN 'object' THEN {text} END END"
    )
