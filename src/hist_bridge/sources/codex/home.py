"""One Codex home folder: its rollouts, and the files beside them that give titles and origins."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from hist_bridge.errors import UnreadableError
from hist_bridge.redact.patterns import Lazy
from hist_bridge.sources.base import Discovery
from hist_bridge.sources.listing import entries, is_too_old
from hist_bridge.storage.cache import Cache
from hist_bridge.storage.fields import mapping, mappings, parse, string
from hist_bridge.storage.files import is_compressed, side_file
from hist_bridge.storage.jsonl import LineFile

FOLDERS = ("sessions", "archived_sessions")
_TITLES, _ORIGINS = SIDE_FILES = ("session_index.jsonl", "external_agent_session_imports.json")
_DEPTH = 4  # Year, month and day, and one to spare.
_UUID = r"[0-9a-fA-F-]{36}"
_NAME = Lazy(
    rf"rollout-(?:\d{{4}}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-)?(?:({_UUID})(?:_({_UUID}))?.*|(.+))\.jsonl(?:\.zst)?$"
)


class Rollout(NamedTuple):
    thread_id: str
    id: str  # The thread's, unless this rollout continues the thread after an undo.
    entry: os.DirEntry[str]

    def rank(self) -> tuple[bool, str, bool, int]:
        """Of a thread's rollouts, the greatest is the current one: their ids rise with time."""
        try:
            size = os.stat(self.entry.path).st_size
        except OSError:
            size = 0
        current = self.id != self.thread_id and size > 0
        return current, self.id if current else "", size > 0 and not is_compressed(self.entry.name), size


class Home:
    def __init__(self, root: str) -> None:
        self.root = root
        self._read: Cache[dict[str, str]] = Cache(2)

    def rollouts(self, found: Discovery) -> Iterator[Rollout]:
        # The root itself may hold rollouts that someone copied there by hand.
        pending = [(self.root, 0), *((os.path.join(self.root, name), _DEPTH) for name in FOLDERS)]
        while pending:
            folder, depth = pending.pop()
            for entry in entries(folder, found):
                if "." not in entry.name:
                    pending += [(entry.path, depth - 1)] if depth else []
                elif not is_too_old(entry, found) and (ids := _ids_in(entry.name)):
                    yield Rollout(ids[0], ids[1], entry)

    def by_rollout_id(self) -> dict[str, Rollout]:
        """The best copy of each rollout."""
        best: dict[str, Rollout] = {}
        for rollout in self.rollouts(Discovery()):
            if rollout.id not in best or rollout.rank() > best[rollout.id].rank():
                best[rollout.id] = rollout
        return best

    def holds(self, path: str) -> bool:
        """False for a link that leads out. People do link the whole of `sessions` to another disk."""
        folders = (os.path.realpath(os.path.join(self.root, name)) for name in ("", *FOLDERS))
        real = os.path.realpath(path)
        return os.path.isfile(real) and any(real.startswith(os.path.join(folder, "")) for folder in folders)

    def titles(self) -> dict[str, str]:
        return self._cached(_TITLES, _titles)

    def origins(self) -> dict[str, str]:
        """The id of the Claude Code conversation that each imported thread is a copy of."""
        return self._cached(_ORIGINS, _origins)

    def _cached(self, name: str, read: Callable[[str], dict[str, str]]) -> dict[str, str]:
        path = os.path.join(self.root, name)
        try:
            stat = os.stat(path)
        except OSError:
            return {}
        stamp = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return self._read.get(name, lambda: read(path) if os.path.isfile(path) else {}, stamp)


@lru_cache(maxsize=1 << 15)
def _ids_in(file_name: str) -> tuple[str, str] | None:
    """The thread's and the rollout's."""
    name = _NAME.match(file_name)
    return name and (name[1] or name[3], name[2] or name[1] or name[3])


def _titles(path: str) -> dict[str, str]:
    titles = {}
    with suppress(UnreadableError):
        for line in LineFile(path).lines():
            if name := string(line.record.get("thread_name")).strip():
                titles[string(line.record.get("id"))] = name
    return titles


def _origins(path: str) -> dict[str, str]:
    origins = {}
    for record in mappings(mapping(parse(side_file(path, os.path.dirname(path)) or b"")).get("records")):
        name = re.split(r"[/\\]", string(record.get("source_path")))[-1]
        if re.fullmatch(r"[\w-]{1,100}\.jsonl", name):
            origins[string(record.get("imported_thread_id"))] = name.removesuffix(".jsonl")
    return origins
