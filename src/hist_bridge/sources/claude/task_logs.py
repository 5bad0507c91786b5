"""A background command prints into a file, and the record has its output only where the agent reads that file."""

from __future__ import annotations

from typing import NamedTuple

from hist_bridge.model import Call, Ran
from hist_bridge.redact.patterns import Lazy
from hist_bridge.storage.fields import Record, integer, mapping, string

_LOG = r"[/\\]tasks[/\\](\w{1,40})\.output"
_READ = Lazy(rf".*{_LOG}")
_PRINTED = Lazy(rf"(?:cat|tail (?:-n ?|-)(\d{{1,6}})) \"?[^\s\";&|]{{0,400}}{_LOG}\"?(?: 2>&1| 2>/dev/null)?")
_START_IS_MISSING = "[… lines truncated]\n"


class Log(NamedTuple):
    task: str
    output: str

    @property
    def is_blank(self) -> bool:
        """An empty file does not prove that the command was silent."""
        return not self.output.strip() or self.output.endswith("no output)")


def log_read_by(call: Call, details: Record, body: str) -> Log | None:
    """If the call read one to its end and did nothing else."""
    file = mapping(details.get("file"))
    if found := _READ.fullmatch(string(file.get("filePath"))):
        first, count, total = (integer(file.get(key)) or 0 for key in ("startLine", "numLines", "totalLines"))
        output = _START_IS_MISSING * (first > 1) + string(file.get("content"))
        return Log(found[1], output) if first + count > total else None
    command = next((action.command for action in call.actions if type(action) is Ran), None)
    if command and command.mentions(".output") and (found := _PRINTED.fullmatch(command.to_match().strip())):
        may_be_cut = found[1] is not None and body.count("\n") + 3 >= int(found[1])  # Blank ones may be trimmed.
        return Log(found[2], _START_IS_MISSING * may_be_cut + body)
    return None
