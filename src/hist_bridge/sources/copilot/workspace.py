"""What Copilot CLI keeps beside a session's events: its title in `workspace.yaml`, its todos in `session.db`."""

from __future__ import annotations

import os

from hist_bridge.sources.base import Ref
from hist_bridge.storage.fields import Record, mapping, scrub
from hist_bridge.storage.files import side_file
from hist_bridge.storage.sql import Select
from hist_bridge.storage.sqlite import snapshot

EVENTS = "events.jsonl"
WORKSPACE = "workspace.yaml"
DATABASE = "session.db"
_MAX_WORKSPACE_BYTES = 1 << 18


def _folder(ref: Ref) -> str | None:
    """Early releases kept a session as one file, with no folder of its own."""
    folder, name = os.path.split(ref.path)
    return folder if name == EVENTS else None


def _stored(ref: Ref) -> bytes:
    folder = _folder(ref)
    return (folder and side_file(os.path.join(folder, WORKSPACE), folder)) or b""


def is_still_in(ref: Ref, project: str) -> bool:
    """True only if the session has surely not moved. It is for a glance, so it imports no YAML parser."""
    return f"cwd: {project}".encode() in _stored(ref).splitlines()


def fields(ref: Ref) -> dict[str, str]:
    """The top-level strings of `workspace.yaml`."""
    if not 0 < len(stored := _stored(ref)) <= _MAX_WORKSPACE_BYTES:
        return {}
    import yaml

    try:
        # This loader makes nothing but strings, so a title such as `no` or `1.10` stays as it is.
        document = mapping(yaml.load(stored, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, ValueError):
        return {}
    return {name: scrub(value) for name, value in document.items() if isinstance(value, str) and value != "null"}


def todos(ref: Ref) -> list[Record] | None:
    """None where the session has no such table. Raises `UnreadableError`."""
    folder = _folder(ref)
    if not folder or not os.path.isfile(path := os.path.join(folder, DATABASE)) or os.path.islink(path):
        return None
    with snapshot(path, todos=Select("todos", ("title", "status"), "1 ORDER BY rowid")) as copy:
        rows = [{"title": title, "status": status} for title, status in copy.rows("todos")]
    return rows if "todos" in copy.found else None
