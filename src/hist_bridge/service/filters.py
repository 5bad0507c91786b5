"""The arguments that narrow a list or a search."""

from __future__ import annotations

import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from hist_bridge.errors import BridgeError
from hist_bridge.history import Found
from hist_bridge.model import Ending
from hist_bridge.projects import ProjectFilter

UNFINISHED = "unfinished"
ENDINGS = (UNFINISHED, *(ending.value for ending in Ending))
_AGE = re.compile(r"(\d{1,6}) ?([mhdw])")
_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True, slots=True)
class Filters:
    project: ProjectFilter | None = None
    since: float = -math.inf
    until: float = math.inf

    def accepts(self, found: Found) -> bool:
        glance = found.glance
        if not self.since <= (glance.updated or 0) < self.until:
            return False
        return self.project is None or self.project.covers(glance.project, glance.began_in)


def period(since: str | None, until: str | None) -> tuple[float, float]:
    """A date or time without a zone is local, and `until` includes the day that it names."""
    start = _moment("since", since, days_after=0) if since else -math.inf
    end = _moment("until", until, days_after=1) if until else math.inf
    if start >= end:
        raise BridgeError("since must be earlier than until. For the week before last: since 14d, until 7d.")
    return start, end


def _moment(name: str, given: str, days_after: int) -> float:
    text = given.strip()
    if age := _AGE.fullmatch(text.lower()):
        return time.time() - int(age[1]) * _SECONDS[age[2]]
    try:
        with suppress(ValueError):
            text = (date.fromisoformat(text) + timedelta(days_after)).isoformat()
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise BridgeError(
            f"{name} is a date such as 2026-03-01, or an age such as 12h, 7d or 2w, not {given[:40]!r}."
        ) from None


def endings(ended: str | None) -> frozenset[Ending]:
    wanted = re.sub(r"[-_ ]+", " ", (ended or "").strip().lower())
    if not wanted:
        return frozenset(Ending)
    if wanted == UNFINISHED:
        return frozenset(Ending) - {Ending.COMPLETED}
    if named := frozenset(ending for ending in Ending if ending.value.replace("-", " ") == wanted):
        return named
    raise BridgeError(f"ended is one of: {', '.join(ENDINGS)}; not {wanted[:40]!r}.")
