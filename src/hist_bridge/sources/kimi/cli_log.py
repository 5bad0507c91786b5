"""Why a step of Kimi CLI failed. Its transcript says only that it did; its log has the words for ten days."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path

from hist_bridge.sources.listing import FileVersion, version_of
from hist_bridge.storage.fields import moment
from hist_bridge.storage.files import side_file

_FAILURE = re.compile(
    rb"^([\d :.-]{23}) \| ERROR +\| [\w.:]+ \| ([\w-]+) - Agent step \d+ failed: \w+: ([^\r\n]{0,2000})", re.MULTILINE
)
_ZONE_SECONDS = 15 * 60  # The log has local times, and every time zone is a multiple of this from UTC.
_MAX_ZONE_SECONDS = 15 * 3600
_NEAR_SECONDS = 1
_KEPT_LOGS = 32


def failure_words(root: str, session: str, time: float) -> str:
    """Of the session's failure that was logged nearest to `time`, if one was then."""
    found = []
    for path in Path(root, "logs").glob("kimi*.log"):
        for logged, words in _failures(path, root, version_of(str(path))).get(session, ()):
            gap = abs((time - logged + _ZONE_SECONDS / 2) % _ZONE_SECONDS - _ZONE_SECONDS / 2)
            if gap < _NEAR_SECONDS and abs(time - logged) < _MAX_ZONE_SECONDS:
                found.append((gap, words))
    return min(found, default=(0, ""))[1]


@lru_cache(_KEPT_LOGS)
def _failures(path: Path, root: str, _version: FileVersion | None) -> dict[str, list[tuple[float, str]]]:
    by_session: dict[str, list[tuple[float, str]]] = {}
    for when, session, words in _FAILURE.findall(side_file(path, root) or b""):
        if logged := moment(when.decode()):
            by_session.setdefault(session.decode(), []).append((logged, words.decode("utf-8", "replace")))
    return by_session
