"""Where OpenCode keeps its sessions: a database for each release channel, whose other tables hold credentials."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hist_bridge.config import Settings, expand
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation
from hist_bridge.sources.base import Discovery, Glance, Reading, Ref, Source
from hist_bridge.sources.database import KEPT_CONVERSATIONS, matches, newer_than
from hist_bridge.sources.listing import entries
from hist_bridge.sources.opencode.catalogue import SessionIndex
from hist_bridge.storage.cache import Cache

_FILE = "opencode.db"


class OpenCodeSource(Source):
    name = "opencode"
    variables = ("XDG_DATA_HOME", "OPENCODE_DB")
    has_databases = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._catalogues: dict[str, SessionIndex] = {}
        self._recent: Cache[Conversation] = Cache(KEPT_CONVERSATIONS)

    def default_roots(self) -> list[Path]:
        """The same on every platform."""
        home, named = self.settings.home, self.settings.env.get("OPENCODE_DB", "").strip()
        folder = (self.settings.path_in("XDG_DATA_HOME") or home / ".local" / "share") / "opencode"
        return (
            [expand(named, home, folder), *_databases_in(folder)]
            if named
            else _databases_in(folder) or [folder / _FILE]
        )

    @property
    def roots(self) -> list[Path]:
        given = [root for folder in self.configured.roots for root in _roots_in(folder)]
        return list(dict.fromkeys(given or self.default_roots()))

    def locate(self, given: Path) -> Path:
        return _roots_in(given)[0]

    def discover(self) -> Discovery:
        return self._find()

    def discover_since(self, moment: float) -> Discovery:
        return newer_than(moment, self._find(since=moment))

    def lookup(self, id_: str) -> list[Ref]:
        return matches(self._find(id_))

    def _find(self, prefix: str = "", since: float = 0) -> Discovery:
        found = Discovery()
        for root in self.roots:
            self._catalogue(str(root)).add_to(found, prefix, since)
            old = root.parent / "storage" / "session"
            if not found.refs and not os.path.exists(root) and os.path.isdir(old):
                found.problems.append(f"{old} is in an older format that hist-bridge does not read. Update OpenCode.")
        return found

    def _catalogue(self, path: str) -> SessionIndex:
        if path not in self._catalogues:
            self._catalogues[path] = SessionIndex(self.name, path)
        return self._catalogues[path]

    def glance(self, ref: Ref) -> Glance:
        return self._catalogue(ref.path).listed(ref).glance

    def load(self, ref: Ref) -> Conversation:
        return self._recent.get((ref.path, ref.id), lambda: self.sketch(ref), ref.stamp)

    def sketch(self, ref: Ref) -> Conversation:
        from hist_bridge.sources.opencode.session import read_session

        return read_session(ref, self._catalogue(ref.path).listed(ref))

    def read(self, ref: Ref, bookmark: str | None = None) -> Reading:
        return Reading(self.sketch(ref))

    def raw(self, ref: Ref) -> Iterator[bytes]:
        from hist_bridge.sources.opencode.session import stored_bytes

        with suppress(UnreadableError):
            yield from stored_bytes(ref, self._catalogue(ref.path).listed(ref))

    def may_be_child(self, ref: Ref, parent: Ref) -> bool:
        return ref.path == parent.path


def _databases_in(folder: Path) -> list[Path]:
    """`opencode.db`, then each `opencode-<channel>.db`."""
    names = [entry.name for entry in entries(folder, Discovery())]
    channels = sorted(name for name in names if name.startswith("opencode-") and name.endswith(".db"))
    return [folder / name for name in (_FILE, *channels) if name in names]


def _roots_in(given: Path) -> list[Path]:
    """A database, the folder below it, or any folder above it up to a home folder."""
    if given.suffix == ".db" or os.path.isfile(given):
        return [given]
    folders = (given, given / "opencode", given / "share" / "opencode", given / ".local" / "share" / "opencode")
    return next(filter(None, map(_databases_in, (*folders, given.parent))), [given / _FILE])
