"""A background command prints into a file. The record has its output only where the agent polls it or reads that."""

from __future__ import annotations

from typing import NamedTuple

from hist_bridge.model import Call, Ran
from hist_bridge.redact.patterns import Lazy
from hist_bridge.storage.fields import Record, integer, mapping, string

_LOG = r"[/\\]tasks[/\\](\w{1,40})\.output"
_READ = Lazy(rf".*{_LOG}")
_WAIT = r"(?:sleep \d{1,6}|until (?:grep -q|\[ )[^;\n]{1,1000}; do sleep \d{1,6}; done)(?:; | && |\n)"
_TAIL = r"tail (?:-n ?|-)(\d{1,6})"
_PRINTED = Lazy(
    rf"(?:{_WAIT})?(?:cat|{_TAIL}) \"?[^\s\";&|]{{0,400}}{_LOG}\"?(?: 2>&1| 2>/dev/null)?(?: ?\| ?{_TAIL})?"
)
_START_IS_MISSING = "[… lines truncated]\n"


class Log(NamedTuple):
    task: str
    output: str

    @property
    def is_blank(self) -> bool:
        """An empty file does not prove that the command was silent."""
        return not self.output.strip() or self.output.endswith("no output)")


def polled_log(task: str, body: str) -> Log:
    """A long one has lost its start."""
    output = body.partition("<output>\n")[2].rpartition("</output>")[0]
    is_cut = output.startswith("[Truncated. Full output")
    return Log(task, _START_IS_MISSING + output.partition("\n")[2] if is_cut else output)


def log_read_by(call: Call, details: Record, body: str) -> Log | None:
    """If the call read one to its end and did nothing else but wait."""
    file = mapping(details.get("file"))
    if found := _READ.fullmatch(string(file.get("filePath"))):
        first, count, total = (integer(file.get(key)) or 0 for key in ("startLine", "numLines", "totalLines"))
        output = _START_IS_MISSING * (first > 1) + string(file.get("content"))
        return Log(found[1], output) if first + count > total else None
    command = next((action.command for action in call.actions if type(action) is Ran), None)
    if command and command.mentions(".output") and (found := _PRINTED.fullmatch(command.to_match().strip())):
        limits = [int(lines) for lines in (found[1], found[3]) if lines]
        may_be_cut = any(body.count("\n") + 3 >= lines for lines in limits)  # Blank ones may be trimmed.
        return Log(found[2], _START_IS_MISSING * may_be_cut + body)
    return None
