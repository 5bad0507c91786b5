"""What Copilot CLI keeps beside a session's events: its title in `workspace.yaml`, its todos in `session.db`."""

from __future__ import annotations

import os
import re

from hist_bridge.model import Progress, Todo
from hist_bridge.sources.base import Ref
from hist_bridge.storage.fields import parse, string
from hist_bridge.storage.files import side_file
from hist_bridge.storage.sqlite import Select, snapshot
from hist_bridge.text import Text

EVENTS = "events.jsonl"
WORKSPACE = "workspace.yaml"
DATABASE = "session.db"
_PROGRESS = {"in_progress": Progress.IN_PROGRESS, "blocked": Progress.BLOCKED, "done": Progress.DONE}
_FIELD = re.compile(r"^(\w+):(.*(?:\n(?:[ \t].*)?$)*+)", re.MULTILINE)


def _folder(ref: Ref) -> str | None:
    """Early releases kept a session as one file, with no folder of its own."""
    folder, name = os.path.split(ref.path)
    return folder if name == EVENTS else None


def fields(ref: Ref) -> dict[str, str]:
    """The top-level scalars of `workspace.yaml`."""
    folder = _folder(ref)
    data = (folder and side_file(os.path.join(folder, WORKSPACE), folder)) or b""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return {name: _scalar(value) for name, value in _FIELD.findall(text)}


def _scalar(written: str) -> str:
    first, *rest = (line.strip() for line in written.split("\n"))
    if first.startswith("|"):
        return "\n".join(rest).strip()
    is_block = first.startswith(">")
    paragraphs = "\n".join(rest if is_block else [first, *rest]).strip().split("\n\n")
    value = "\n".join(paragraph.replace("\n", " ") for paragraph in paragraphs)
    if is_block:
        return value
    if value.startswith("'"):
        return value[1:].removesuffix("'").replace("''", "'")
    if value.startswith('"'):
        return string(parse(value)) or value.strip('"')
    return "" if value in ("null", "~") else value


def todos(ref: Ref) -> list[Todo] | None:
    """None where the session has no such table. Raises `UnreadableError`."""
    folder = _folder(ref)
    if not folder or not os.path.isfile(path := os.path.join(folder, DATABASE)) or os.path.islink(path):
        return None
    with snapshot(path, todos=Select("todos", ("title", "status"), "1 ORDER BY rowid")) as copy:
        rows = list(copy.rows("todos")) if "todos" in copy.found else None
    if rows is None:
        return None
    return [Todo(Text(str(title)), _PROGRESS.get(status, Progress.PENDING)) for title, status in rows if title]
