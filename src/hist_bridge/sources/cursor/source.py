"""Where Cursor keeps its chats: the IDE's database, the CLI's stores, and transcripts of both."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hist_bridge.config import Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation, Delegated, Kind
from hist_bridge.sources.base import Discovery, Glance, Reading, Ref, Source
from hist_bridge.sources.cursor.folders import ACP_STORES, CLI_STORES, STORE, TRANSCRIPTS, FolderSearch
from hist_bridge.sources.database import KEPT_CONVERSATIONS, is_older_than, matches, newer_than
from hist_bridge.storage.cache import Cache
from hist_bridge.structs import replace

if TYPE_CHECKING:
    from hist_bridge.sources.cursor.ide import IdeDatabase

_DATABASE = ("Cursor", "User", "globalStorage", "state.vscdb")
_APPLICATION_FOLDERS = (
    "",
    ".config",
    "Library/Application Support",
    "Application Support",
    "AppData/Roaming",
    "Roaming",
)
_STORES = (CLI_STORES, ACP_STORES)
_FOLDERS = (*_STORES, TRANSCRIPTS)


class CursorSource(Source):
    name = "cursor"
    variables = ("XDG_CONFIG_HOME", "APPDATA", "CURSOR_CONFIG_DIR", "CURSOR_DATA_DIR")
    has_databases = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._databases: dict[str, IdeDatabase] = {}
        self._recent: Cache[Conversation] = Cache(KEPT_CONVERSATIONS)

    def default_roots(self) -> list[Path]:
        home, named = self.settings.home, self.settings.path_in
        xdg = named("XDG_CONFIG_HOME")
        if self.settings.platform == "win32":
            folders = [named("APPDATA") or home / "AppData" / "Roaming"]
        elif self.settings.platform == "darwin":
            folders = [home / "Library" / "Application Support"]
        else:
            # An IDE started from the desktop does not see a variable that only the shell sets.
            folders = [*filter(None, [xdg]), home / ".config"]
        of_cli = (named("CURSOR_CONFIG_DIR"), xdg and xdg / "cursor", home / ".cursor")
        return [
            *(folder.joinpath(*_DATABASE) for folder in folders),
            *(folder / name for folder in of_cli if folder for name in _STORES),
            *(f / TRANSCRIPTS for f in (named("CURSOR_DATA_DIR"), home / ".cursor") if f),
        ]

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
        """Each chat from its fullest record: the IDE's, else the CLI's store, else a transcript."""
        found, roots = Discovery(), self.roots
        for root in roots:
            if root.name not in _FOLDERS and not is_older_than(since, str(root)):
                self._database(str(root)).add_to(found, prefix, since)
        in_ide = {ref.id for ref in found.refs}
        if prefix not in in_ide:
            search = FolderSearch(self.name, prefix, in_ide, found)
            search.add_stores(root for root in roots if root.name in _STORES)
            search.add_transcripts(root for root in roots if root.name == TRANSCRIPTS)
        return found

    def _database(self, path: str) -> IdeDatabase:
        if path not in self._databases:
            from hist_bridge.sources.cursor.ide import IdeDatabase

            self._databases[path] = IdeDatabase(self.name, path)
        return self._databases[path]

    def glance(self, ref: Ref) -> Glance:
        if _is_in_ide(ref):
            return self._database(ref.path).glance(ref)
        from hist_bridge.sources.cursor import store

        with suppress(UnreadableError):
            if ref.path.endswith(STORE) and (glance := store.glance(ref)):
                return glance
        return Glance.of(self._read(ref))

    def load(self, ref: Ref) -> Conversation:
        return self._recent.get((ref.path, ref.id), lambda: self._read(ref), ref.stamp)

    def sketch(self, ref: Ref) -> Conversation:
        return self._database(ref.path).load(ref, only_ends=True) if _is_in_ide(ref) else self._read(ref)

    def read(self, ref: Ref, bookmark: str | None = None) -> Reading:
        return Reading(self._read(ref))

    def _read(self, ref: Ref) -> Conversation:
        if _is_in_ide(ref):
            return self._database(ref.path).load(ref)
        from hist_bridge.sources.cursor import store, transcript

        if not ref.path.endswith(STORE):
            return transcript.load(ref)
        try:
            return store.load(ref)
        except UnreadableError as error:
            search = FolderSearch(self.name, ref.id, set(), Discovery())
            search.add_transcripts(root for root in self.roots if root.name == TRANSCRIPTS)
            spare = next((other for other in search.found.refs if other.id == ref.id), None)
            if spare is None:
                raise
            chat = transcript.load(spare)
            project, updated = store.stated(ref)
            notes = [f"Read from its transcript. {error}", *chat.notes]
            chat = replace(chat, project=project, began_in=None) if project else chat
            return replace(chat, updated=updated or chat.updated, notes=notes)

    def raw(self, ref: Ref) -> Iterator[bytes]:
        return self._database(ref.path).raw(ref) if _is_in_ide(ref) else iter(())

    def may_be_child(self, ref: Ref, parent: Ref) -> bool:
        return ref.path == parent.path if _is_in_ide(parent) else not _is_in_ide(ref)

    def descendants(self, ref: Ref) -> list[Ref]:
        """By the ids that their parents name. Only where one is not named is every chat a candidate."""
        found: dict[str, Ref] = {}
        parents = [ref]
        for parent in parents:
            ids = self._children(parent) if _is_in_ide(ref) else None
            if ids is None:
                return [other for other in self.discover().refs if other.id != ref.id and self.may_be_child(other, ref)]
            for id_ in ids - found.keys() - {ref.id, ""}:
                for child in self._database(ref.path).refs(id_):
                    if child.id == id_:
                        found[id_] = child
                        parents.append(child)
        return list(found.values())

    def _children(self, parent: Ref) -> set[str] | None:
        try:
            listed = self._database(parent.path).head(parent).children
            calls = [message.call for message in self.load(parent).messages if message.kind is Kind.CALL]
        except UnreadableError:
            return set()
        started = [a.agent_id for call in calls if call for a in call.actions if type(a) is Delegated]
        return {*listed, *filter(None, started)} if all(started) or len(listed) >= len(started) else None


def _is_in_ide(ref: Ref) -> bool:
    return ref.path == ref.root


def _roots_in(given: Path) -> list[Path]:
    """The database, any folder above it up to a home folder, or the CLI's folder."""
    if given.name in _FOLDERS or given.suffix == ".vscdb" or os.path.isfile(given):
        return [given]
    if given.name == "workspaceStorage":
        given = given.parent
    databases = [
        *(given.joinpath(*_DATABASE[depth:]) for depth in (3, 2, 1)),
        *(given.joinpath(folder, *_DATABASE) for folder in _APPLICATION_FOLDERS),
    ]
    cli = given / ".cursor" if os.path.isdir(given / ".cursor") else given
    candidates = [*databases, *(cli / name for name in _FOLDERS)]
    return [path for path in candidates if os.path.exists(path)] or databases[:1]
