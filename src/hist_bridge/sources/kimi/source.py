"""Finding the sessions of Kimi Code and of Kimi CLI."""

from __future__ import annotations

import os
from itertools import islice
from pathlib import Path

from hist_bridge.sources.base import Discovery, Glance, Ref
from hist_bridge.sources.kimi import layout
from hist_bridge.sources.kimi.layout import SESSIONS, TranscriptLocation
from hist_bridge.sources.listing import consult, entries, file_ref
from hist_bridge.sources.streaming import JsonlSource, Parser, last_records

CODE_HOME = "KIMI_CODE_HOME"
CLI_HOME = "KIMI_SHARE_DIR"
_GLANCED_RECORDS = 500


class KimiSource(JsonlSource):
    """A root is a client's own folder, since Kimi CLI keeps projects and failures beside its sessions."""

    name = "kimi"
    variables = (CODE_HOME, CLI_HOME)

    def default_roots(self) -> list[Path]:
        home, path_in = self.settings.home, self.settings.path_in
        return [root for root in (path_in(CODE_HOME), home / ".kimi-code", path_in(CLI_HOME), home / ".kimi") if root]

    def locate(self, given: Path) -> Path:
        if given.name == SESSIONS:
            return given.parent
        return next((given / name for name in (".kimi-code", ".kimi") if os.path.isdir(given / name / SESSIONS)), given)

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        from hist_bridge.sources.kimi.cli_parser import CliParser
        from hist_bridge.sources.kimi.code_parser import CodeParser

        return CliParser(ref) if TranscriptLocation.of(ref).is_cli else CodeParser(ref)

    def discover(self) -> Discovery:
        found = Discovery(is_traced=True)
        for root in map(str, self.roots):
            projects = _visible(os.path.join(root, SESSIONS), found)
            has_list = projects and consult(os.path.join(root, layout.CLI_PROJECTS), found)
            named = layout.cli_projects(root) if has_list else {}
            for project in projects:
                for session in _visible(project.path, found):
                    self._add_session(session.path, root, found, f":{project.name in named}")
        return found

    def _add_session(self, folder: str, root: str, found: Discovery, salt: str) -> None:
        files = {entry.name: entry for entry in entries(folder, found)}
        if layout.STATE in files:
            salt += f":{consult(files[layout.STATE].path, found)}"
        wires = [(layout.MAIN, files[layout.WIRE])] if layout.WIRE in files else []
        for name in files.keys() & {layout.CODE_AGENTS, layout.CLI_AGENTS}:
            for agent in _visible(files[name].path, found):
                wires += [(agent.name, file) for file in entries(agent.path, found) if file.name == layout.WIRE]
        for agent_name, wire in wires:
            id_ = layout.transcript_id(os.path.basename(folder), agent_name)
            if ref := file_ref(self.name, id_, wire, root, found, salt):
                found.refs.append(ref)

    def descendants(self, ref: Ref) -> list[Ref]:
        found, place = Discovery(), TranscriptLocation.of(ref)
        if place.parent_id is None:
            self._add_session(str(place.folder), ref.root, found, "")
        return [other for other in found.refs if other.id != ref.id]

    def glance(self, ref: Ref) -> Glance:
        place = TranscriptLocation.of(ref)
        state = place.state()
        project = place.project(state)
        updated = next(filter(None, map(layout.activity_time, islice(last_records(ref.path), _GLANCED_RECORDS))), None)
        if project and updated and not layout.migrated_from(state):
            return Glance(project, updated, place.parent_id)
        return super().glance(ref)


def _visible(folder: str, found: Discovery) -> list[os.DirEntry[str]]:
    return [entry for entry in entries(folder, found) if not entry.name.startswith(".")]
