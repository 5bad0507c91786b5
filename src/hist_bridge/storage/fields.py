"""Values out of records whose fields may be missing or of the wrong type."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from hist_bridge.redact.patterns import Lazy
from hist_bridge.storage.decoding import STRICT

Record = dict[str, Any]
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)  # What reading a damaged record raises.
IMAGE = "[image]"
_SCALARS = frozenset((str, int, bool, float))
_YEAR_3000 = 32_503_680_000
_SURROGATE = Lazy("[\ud800-\udfff]")
LENIENT = json.JSONDecoder(strict=False)


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def integer(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 2**53 else None


def mapping(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def moment(value: object) -> float | None:
    """Seconds since the epoch, from ISO 8601 or from milliseconds."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value)
            seconds = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        elif isinstance(value, int | float):
            seconds = value / 1000
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return seconds if 0 < seconds < _YEAR_3000 else None


def parse(data: str | bytes) -> Any:
    """One JSON value, or None. Half an emoji or a stray byte becomes U+FFFD."""
    try:
        return STRICT.loads(data)
    except ValueError:
        try:
            return scrub(LENIENT.decode(data if isinstance(data, str) else data.decode("utf-8-sig", "replace")))
        except (ValueError, RecursionError):
            return None


def embedded(value: object) -> Record:
    """An object that may be stored as JSON inside a string."""
    return mapping(parse(value) if isinstance(value, str | bytes) else value)


def scrub(value: Any) -> Any:
    """Without lone surrogates, which SQLite and the MCP writer cannot encode."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.compiled.sub("\ufffd", value)
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if isinstance(value, dict):
        return {scrub(key): scrub(item) for key, item in value.items()}
    return value


def flatten(arguments: object) -> str:
    """A tool's arguments as `name: value` lines. JSON escapes would hide words from search and from the reader."""
    if isinstance(arguments, dict) and _SCALARS.issuperset(map(type, arguments.values())):
        return "\n".join([f"{name}: {value}" for name, value in arguments.items()])
    return arguments if isinstance(arguments, str) else "\n".join(_leaves(arguments))


def _leaves(root: object) -> Iterator[str]:
    pending: list[tuple[str, object]] = [("", root)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending.extend(reversed(value.items()))
        elif isinstance(value, list):
            pending.extend((name, item) for item in reversed(value))
        elif value is not None:
            yield f"{name}: {value}" if name else str(value)
