"""Where Codex keeps its rollouts."""

from __future__ import annotations

import os
import zlib
from itertools import islice
from pathlib import Path

from hist_bridge.config import Settings
from hist_bridge.sources.base import Discovery, Glance, Ref
from hist_bridge.sources.codex.home import FOLDERS, SIDE_FILES, Home, Rollout
from hist_bridge.sources.codex.records import activity_stamp, header_of, is_imported, turn_folder
from hist_bridge.sources.listing import consult, file_ref
from hist_bridge.sources.streaming import JsonlSource, Parser, first_records, last_records
from hist_bridge.storage.fields import moment

_HOME = "CODEX_HOME"


class CodexSource(JsonlSource):
    name = "codex"
    variables = (_HOME,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._homes: dict[str, Home] = {}

    def default_roots(self) -> list[Path]:
        named = self.settings.path_in(_HOME)
        return [self.locate(named) if named else self.settings.home / ".codex"]

    def locate(self, given: Path) -> Path:
        if os.path.isdir(given / FOLDERS[0]) or os.path.isdir(given / FOLDERS[1]):
            return given
        if os.path.isdir(given / ".codex"):
            return given / ".codex"
        folder = given
        while folder.name.isdigit():  # A year, a month or a day.
            folder = folder.parent
        return folder.parent if folder.name in FOLDERS else given

    def _home(self, root: str) -> Home:
        return self._homes.get(root) or self._homes.setdefault(root, Home(root))

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        # A search that the index answers reads no rollout, and need not wait for this import.
        from hist_bridge.sources.codex.parser import CodexParser

        return CodexParser(ref, self._home(ref.root), partial)

    def discover(self) -> Discovery:
        return self._fill(Discovery(is_traced=True))

    def discover_since(self, moment: float) -> Discovery:
        return self._fill(Discovery(since=moment))

    def _fill(self, found: Discovery) -> Discovery:
        for root in map(str, self.roots):
            home = self._home(root)
            current: dict[str, Rollout] = {}
            for rollout in home.rollouts(found):
                rival = current.setdefault(rollout.thread_id, rollout)
                if rival is not rollout:
                    consult(rival.entry.path, found)
                    consult(rollout.entry.path, found)
                    current[rollout.thread_id] = max(rival, rollout, key=Rollout.rank)
            if not current:
                continue
            for name in SIDE_FILES:
                consult(os.path.join(root, name), found)
            titles, origins = home.titles(), home.origins()
            for id_, rollout in current.items():
                elsewhere = titles.get(id_, "") + origins.get(id_, "")
                salt = f":{zlib.crc32(elsewhere.encode())}" if elsewhere else ""
                if ref := file_ref(self.name, id_, rollout.entry, root, found, salt):
                    found.refs.append(ref)
        return found

    def glance(self, ref: Ref) -> Glance:
        opening = list(islice(first_records(ref.path), 2))
        header = header_of(opening[0]) if opening else None
        # Whether an import has a turn of its own, and so which date it has, takes reading it.
        if header and header.project and not is_imported(opening[-1]):
            updated = moment(next(filter(None, map(activity_stamp, islice(last_records(ref.path), 5000))), None))
            if updated:
                folders = () if header.parent_id else map(turn_folder, last_records(ref.path, (b'"turn_context"',)))
                project = next(filter(None, folders), header.project)
                began_in = header.project if project != header.project else None
                return Glance(project, updated, header.parent_id, began_in=began_in)
        return super().glance(ref)
