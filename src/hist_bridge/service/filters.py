"""The `project` and `since` arguments."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass
from datetime import datetime

from hist_bridge.errors import BridgeError
from hist_bridge.history import Found
from hist_bridge.projects import ProjectFilter

_AGE = re.compile(r"(\d{1,6}) ?([mhdw])")
_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True, slots=True)
class Filters:
    project: ProjectFilter | None
    since: float | None

    def accepts(self, found: Found) -> bool:
        if self.since is not None and (found.glance.updated or 0) < self.since:
            return False
        return self.project is None or self.project.covers(found.glance.project, found.glance.began_in)


def moment_of(since: str) -> float:
    """A date or time without a zone is local."""
    text = since.strip()
    if age := _AGE.fullmatch(text.lower()):
        return time.time() - int(age[1]) * _SECONDS[age[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise BridgeError(
            f"since is a date such as 2026-03-01, or an age such as 12h, 7d or 2w, not {text[:40]!r}."
        ) from None
