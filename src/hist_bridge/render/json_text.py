"""Replies in JSON."""

from __future__ import annotations

from typing import Any

import orjson

from hist_bridge.model import Entry, iso
from hist_bridge.storage.fields import scrub


def dumps(data: object, indent: bool = False) -> str:
    option = orjson.OPT_INDENT_2 if indent else 0
    try:
        return orjson.dumps(data, option=option).decode()
    except orjson.JSONEncodeError:  # A file's name need not be valid Unicode.
        return orjson.dumps(scrub(data), option=option).decode()


def entry_data(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "source": entry.source,
        "title": entry.title,
        "project": entry.project and entry.project[:1000],
        "model": entry.model,
        "updatedAt": iso(entry.updated),
        "messageCount": entry.message_count,
        "branch": entry.branch,
        "ended": entry.ending.value,
        "lastRequest": entry.last_request,
    } | ({"kept": True} if entry.kept else {})
