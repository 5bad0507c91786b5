"""What a code-mode script printed or threw, part by part."""

from __future__ import annotations

import json
import re

from hist_bridge.sources.codex import tools
from hist_bridge.sources.codex.records import payload_of
from hist_bridge.storage.fields import Record, mapping, parse, string

_HEADER = re.compile(
    r"Script (?:running with cell ID (\S{1,80})|(\w{1,20}))\n(?:Wall time[^\n]{0,40}\n)?(?:Output:\n?)?"
)
ERROR = "Script error:\n"


def split(record: Record) -> tuple[str | None, str, list[str]]:
    """The cell under which the script goes on, how it ended, and each thing that it printed."""
    first, *parts = tools.parts_of(payload_of(record)["output"]) or [""]
    header = _HEADER.match(first)
    if header is None:
        return None, "", [first, *parts]
    parts = [first[header.end() :], *parts] if header.end() < len(first) else parts
    return header[1], header[2] or "", [each for part in parts for each in _apart(part)]


def _apart(part: str) -> list[str]:
    """A list of results, as if the script had printed each. An object's keys need not be in the order of its calls."""
    values = parse(part) if part.startswith("[") and '"output":' in part else None
    pieces = [json.dumps(value, ensure_ascii=False, separators=(",", ":")) for value in values or ()]
    return pieces if pieces and all(map(tools.printed_output, pieces)) else [part]


def printed(record: Record, indexes: tuple[int, ...]) -> str:
    parts = split(record)[2]
    return "\n".join(parts[index].removeprefix(ERROR) for index in indexes)


def error_in(part: str) -> str:
    """As thrown, or as `Promise.allSettled` reports it."""
    if part.startswith("{") and '"rejected"' in part[:200]:
        report = mapping(parse(part))
        return string((mapping(report.get("result")) or report).get("reason")) or part
    return part.removeprefix(ERROR)


def error_at(record: Record, index: int) -> str:
    return error_in(split(record)[2][index])


def headed_body(record: Record, index: int) -> str:
    output = tools.headed_output(error_at(record, index))
    return output.body if output else ""


def printed_body(record: Record, index: int) -> str:
    output = tools.printed_output(split(record)[2][index])
    return output.body if output else ""
