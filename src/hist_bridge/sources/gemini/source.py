"""Where Gemini CLI keeps its chats."""

from __future__ import annotations

import os
import re
import sys
from itertools import islice
from pathlib import Path

from hist_bridge.config import Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation
from hist_bridge.sources.base import Discovery, Glance, Reading, Ref
from hist_bridge.sources.gemini import layout, speech
from hist_bridge.sources.listing import consult, entries, file_ref
from hist_bridge.sources.streaming import JsonlSource, Parser, first_records, last_records
from hist_bridge.storage.fields import embedded, mappings
from hist_bridge.storage.files import opened
from hist_bridge.storage.jsonl import MAX_LINE_BYTES, Line, LineFile
from hist_bridge.structs import replace

_HOME = "GEMINI_CLI_HOME"
_LOG, _DOCUMENT = ".jsonl", ".json"
_HEADER_BYTES = 400
_SESSION_ID = re.compile(rb'"sessionId": ?"([\w-]{1,100})"')


class GeminiSource(JsonlSource):
    name = "gemini"
    variables = (_HOME,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._ids: dict[str, tuple[str, str]] = {}  # By path: the stamp and the id.

    def default_roots(self) -> list[Path]:
        """Under the macOS sandbox, the client keeps its chats in the cache folder."""
        homes = [home for home in (self.settings.path_in(_HOME), self.settings.home) if home]
        return [folder / ".gemini" / "tmp" for home in homes for folder in (home, home / ".cache")]

    def locate(self, given: Path) -> Path:
        if os.path.isdir(given / ".gemini"):
            return given / ".gemini" / "tmp"
        if given.name == layout.CHATS:
            return given.parent.parent
        if os.path.isdir(given / layout.CHATS) and not os.path.isdir(given / layout.CHATS / layout.CHATS):
            return given.parent
        is_home = given.name == ".gemini" or (given.name != "tmp" and os.path.isdir(given / "tmp"))
        return given / "tmp" if is_home else given

    def discover(self) -> Discovery:
        found = Discovery(is_traced=True)
        for root in map(str, self.roots):
            for project in entries(root, found):
                if listing := entries(os.path.join(project.path, layout.CHATS), found):
                    self._add_project(listing, root, _project_stamp(project.path, found), found)
        return found

    def _add_project(self, listing: list[os.DirEntry[str]], root: str, salt: str, found: Discovery) -> None:
        names = {entry.name for entry in listing}
        for entry in listing:
            stem, suffix = os.path.splitext(entry.name)
            # Resuming a document of an early release continues it in a log beside it.
            is_chat = stem.startswith("session-") and (
                suffix == _LOG or (suffix == _DOCUMENT and stem + _LOG not in names)
            )
            if is_chat and (ref := file_ref(self.name, stem.rpartition("-")[2] or stem, entry, root, found, salt)):
                found.refs.append(whole := ref._replace(id=self._whole_id(ref)))
                found.is_traced &= whole.id != ref.id  # Its header may yet be written.
            elif not suffix:
                self._add_subagents(entry.path, root, salt, found)

    def _add_subagents(self, folder: str, root: str, salt: str, found: Discovery) -> None:
        for entry in entries(folder, found):
            id_, suffix = os.path.splitext(entry.name)
            if suffix == _LOG and id_[0] != "." and (ref := file_ref(self.name, id_, entry, root, found, salt)):
                found.refs.append(ref)

    def _whole_id(self, ref: Ref) -> str:
        """The file's name has only its first eight characters, which must do if the header is lost."""
        stamp, id_ = self._ids.get(ref.path, ("", ""))
        if stamp != ref.stamp:
            try:
                with opened(ref.path, buffer=0) as file:
                    header = _SESSION_ID.search(file.read(_HEADER_BYTES))
            except UnreadableError:
                return ref.id
            id_ = header[1].decode() if header else ref.id
            self._ids[ref.path] = ref.stamp, id_
        return id_

    def may_be_child(self, ref: Ref, parent: Ref) -> bool:
        return layout.parent_of(ref) is not None and layout.project_folder(ref) == layout.project_folder(parent)

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        from hist_bridge.sources.gemini.parser import GeminiParser

        return GeminiParser(ref, _project(ref), partial)

    def glance(self, ref: Ref) -> Glance:
        if not ref.path.endswith(_DOCUMENT):
            header = next(first_records(ref.path, 1), {})
            updated = next(filter(None, map(speech.record_time, islice(last_records(ref.path), 5000))), None)
            project, parent = _project(ref), layout.parent_of(ref)
            if project and updated and header.get("kind") == ("subagent" if parent else "main"):
                return Glance(project, updated, parent)
        return Glance.of(self.sketch(ref))

    def load(self, ref: Ref) -> Conversation:
        return self._document(ref) if ref.path.endswith(_DOCUMENT) else super().load(ref)

    def sketch(self, ref: Ref) -> Conversation:
        return self._document(ref) if ref.path.endswith(_DOCUMENT) else super().sketch(ref)

    def read(self, ref: Ref, bookmark: str | None = None) -> Reading:
        return Reading(self._document(ref)) if ref.path.endswith(_DOCUMENT) else super().read(ref, bookmark)

    def _document(self, ref: Ref) -> Conversation:
        """Early releases kept the header and the messages as one JSON object."""
        if ref.size > MAX_LINE_BYTES:
            raise UnreadableError(f"{ref.path} is one JSON document of over {MAX_LINE_BYTES >> 20} MB.")
        with opened(ref.path) as stream:
            data = stream.read(ref.size)
        header = embedded(data)
        messages = header.pop("messages", None)
        if data.strip() and not isinstance(messages, list):
            raise UnreadableError(f"{ref.path} is damaged, or in a format that hist-bridge does not understand.")
        file, parser = LineFile(ref.path), self.parser(ref)
        file.room = sys.maxsize  # Nothing can be read back by offset.
        parser.consume(Line(record, file, 0, 0, 0) for record in [{"$set": header}, *mappings(messages)])
        return replace(parser.build(), skipped=parser.skipped)


def _project_stamp(folder: str, found: Discovery) -> str:
    registry = os.path.join(os.path.dirname(os.path.dirname(folder)), layout.REGISTRY)
    return f":{consult(os.path.join(folder, layout.MARKER), found) or consult(registry, found)}"


def _project(ref: Ref) -> str | None:
    recorded = layout.recorded_project(layout.project_folder(ref))
    if recorded or ref.path.endswith(_DOCUMENT):
        return recorded
    return next((folder for record in first_records(ref.path, 3) for folder in speech.workspaces(record)), None)
