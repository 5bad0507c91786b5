"""When an agent deletes a conversation by itself."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hist_bridge.storage.fields import Record, integer, mapping, string

DAY = 86_400
_DEFAULT_DAYS = 30
_GEMINI_AGE = re.compile(r"(\d{1,9})([hdwm])")
_GEMINI_UNITS = {"h": 3600, "d": DAY, "w": 7 * DAY, "m": 30 * DAY}


class Retention(NamedTuple):
    seconds: float = math.inf  # After its last activity.
    most_in_a_project: float = math.inf


def _of_claude(settings: Record) -> Retention:
    days = integer(settings.get("cleanupPeriodDays"))
    return Retention((_DEFAULT_DAYS if days is None else days) * DAY)


def _of_gemini(settings: Record) -> Retention:
    retention = mapping(mapping(settings.get("general")).get("sessionRetention"))
    if retention.get("enabled") is False:
        return Retention()
    age = _GEMINI_AGE.fullmatch(string(retention.get("maxAge")))
    seconds = int(age[1]) * _GEMINI_UNITS[age[2]] if age else _DEFAULT_DAYS * DAY
    return Retention(seconds, integer(retention.get("maxCount")) or math.inf)


RETENTIONS: dict[str, Callable[[Record], Retention]] = {"claude": _of_claude, "glm": _of_claude, "gemini": _of_gemini}
"""By source, from the user's settings. The other agents delete nothing."""


def settings_file(root: str) -> Path:
    """Each of those agents has it beside its history."""
    return Path(root).parent / "settings.json"
