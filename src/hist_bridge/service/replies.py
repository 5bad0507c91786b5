"""What the replies that hold a list have in common."""

from __future__ import annotations

from typing import Any

from hist_bridge.redact import mask
from hist_bridge.render.json_text import dumps
from hist_bridge.render.quoting import REPLY_BYTES, clip, size

_FRAME_BYTES = 2200
_MAX_PROBLEMS = 3


def fit(items: list[dict[str, Any]]) -> int:
    """How many of these a reply has room for."""
    room = REPLY_BYTES - _FRAME_BYTES
    for number, item in enumerate(items):
        room -= size(dumps(item)) + 1
        if room < 0:
            return max(number, 1)
    return len(items)


def unread(problems: list[str]) -> dict[str, Any]:
    """The fields that count what could not be read."""
    return {"skipped": len(problems), "problems": list(map(cause, problems[:_MAX_PROBLEMS]))} if problems else {}


def cause(problem: str) -> str:
    """Fit to show. A long one loses the start of its path, not the reason at its end."""
    text = mask(problem.encode(errors="replace").decode())
    return text if size(text) <= 360 else clip(text[::-1], 360)[::-1]
