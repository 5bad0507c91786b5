"""Where Copilot CLI keeps its sessions."""

from __future__ import annotations

import os
from itertools import islice
from pathlib import Path

from hist_bridge.sources.base import Discovery, Glance, Ref
from hist_bridge.sources.copilot.events import record_time, start_folder
from hist_bridge.sources.copilot.workspace import DATABASE, EVENTS, WORKSPACE, is_still_in
from hist_bridge.sources.listing import consult, entries, file_ref
from hist_bridge.sources.streaming import JsonlSource, Parser, first_records, last_records

_HOME = "COPILOT_HOME"
_SESSIONS = "session-state"
_SUFFIX = ".jsonl"
_SIDE_FILES = (WORKSPACE, DATABASE, f"{DATABASE}-wal")


class CopilotSource(JsonlSource):
    name = "copilot"
    variables = (_HOME,)

    def default_roots(self) -> list[Path]:
        folders = (self.settings.path_in(_HOME), self.settings.home / ".copilot")
        return [folder / _SESSIONS for folder in folders if folder]

    def locate(self, given: Path) -> Path:
        for below in (given / _SESSIONS, given / ".copilot" / _SESSIONS):
            if os.path.isdir(below):
                return below
        return given.parent if os.path.isfile(given / EVENTS) else given

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        from hist_bridge.sources.copilot.parser import CopilotParser

        return CopilotParser(ref, partial)

    def discover(self) -> Discovery:
        return self._discover("")

    def lookup(self, id_: str) -> list[Ref]:
        return self._discover(id_.lower()).refs

    def descendants(self, ref: Ref) -> list[Ref]:
        return []  # Subagents write into their parent's events.

    def _discover(self, prefix: str) -> Discovery:
        found = Discovery(is_traced=True)
        for root in map(str, self.roots):
            for entry in entries(root, found):
                id_ = entry.name.removesuffix(_SUFFIX)
                if id_[:1] in "." or not id_.lower().startswith(prefix):
                    continue
                is_folder = id_ == entry.name  # Early releases kept a session as one file.
                files = {file.name: file for file in entries(entry.path, found)} if is_folder else {EVENTS: entry}
                salt = "".join(f":{consult(files[name].path, found)}" for name in _SIDE_FILES if name in files)
                if EVENTS in files and (ref := file_ref(self.name, id_, files[EVENTS], root, found, salt)):
                    found.refs.append(ref)
        return found

    def glance(self, ref: Ref) -> Glance:
        project = start_folder(next(first_records(ref.path, 1), {}))
        updated = next(filter(None, map(record_time, islice(last_records(ref.path), 5000))), None)
        if project and updated and is_still_in(ref, project):
            return Glance(project, updated)
        return Glance.of(self.sketch(ref))
