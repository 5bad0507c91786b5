"""Finding the CLI's stores and the transcripts, without opening any."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hist_bridge.sources.base import Discovery, Ref
from hist_bridge.sources.database import checksum
from hist_bridge.sources.listing import entries, file_ref
from hist_bridge.storage.database_state import state_of

STORE = "store.db"
CLI_STORES, ACP_STORES, TRANSCRIPTS = "chats", "acp-sessions", "projects"
_SUFFIXES = (".jsonl", ".txt")  # The better first.


def sidecar_of(store: str) -> str:
    return os.path.join(os.path.dirname(store), "meta.json")


class FolderSearch(NamedTuple):
    """Adds to `found` the chats whose id starts with `prefix`, unless a fuller record of them is there already."""

    source: str
    prefix: str
    in_ide: set[str]
    found: Discovery

    def _wants(self, id_: str) -> bool:
        return id_.lower().startswith(self.prefix.lower()) and id_ not in self.in_ide

    def add_stores(self, roots: Iterable[Path]) -> None:
        for root in roots:
            in_workspaces = root.name == CLI_STORES
            for folder in [each.path for each in entries(root, self.found)] if in_workspaces else [str(root)]:
                for chat in entries(folder, self.found):
                    if self._wants(chat.name):
                        self._add_store(chat.name, os.path.join(chat.path, STORE), str(root))

    def _add_store(self, id_: str, path: str, root: str) -> None:
        try:
            state = state_of(path)
        except OSError as error:
            self.found.problems.append(f"{path}: {error.strerror}")
            return
        if state.database and state.size:
            sidecar_time = 0
            with suppress(OSError):
                sidecar_time = os.stat(sidecar_of(path)).st_mtime_ns
            stamp = f"{state.size}:{checksum(state, sidecar_time)}"
            self.found.refs.append(Ref(self.source, id_, path, root, stamp, state.size, state.modified))

    def add_transcripts(self, roots: Iterable[Path]) -> None:
        stored = {ref.id for ref in self.found.refs}
        for root in map(str, roots):
            for project in entries(root, self.found):
                files = self._files(os.path.join(project.path, "agent-transcripts"))
                taken = set(stored)
                for suffix in _SUFFIXES:
                    for file in (file for file in files if file.name.endswith(suffix)):
                        id_ = file.name.removesuffix(suffix)
                        if (
                            self._wants(id_)
                            and id_ not in taken
                            and (ref := file_ref(self.source, id_, file, root, self.found))
                        ):
                            self.found.refs.append(ref)
                            taken.add(id_)

    def _files(self, folder: str) -> list[os.DirEntry[str]]:
        """A transcript is `<id>.jsonl` or `<id>/<id>.jsonl`, and a subagent's is in `<id>/subagents`."""
        files = []
        for entry in entries(folder, self.found):
            if "." in entry.name:
                files.append(entry)
            elif entry.name not in self.in_ide:
                for inner in entries(entry.path, self.found):
                    files += entries(inner.path, self.found) if inner.name == "subagents" else [inner]
        return files
