"""Which folder a chat of the IDE belongs to, where only the workspace's own storage says so."""

from __future__ import annotations

import os
import posixpath
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from hist_bridge.errors import UnreadableError
from hist_bridge.redact.patterns import Lazy
from hist_bridge.sources.base import Discovery
from hist_bridge.sources.listing import entries
from hist_bridge.storage.database_state import State, state_of
from hist_bridge.storage.fields import embedded, string
from hist_bridge.storage.files import side_file
from hist_bridge.storage.sql import Select, json_object
from hist_bridge.storage.sqlite import small_snapshot

_URI = Lazy(r"(?s)([a-z][\w+.-]+)://([^/]*)(/.*)")
_DRIVE = Lazy(r"/[A-Za-z]:")
_LISTED = Select(
    "ItemTable",
    (f"{json_object('chat.value')} ->> 'composerId' AS id",),
    "t.key = 'composer.composerData'",
    join=f", json_each({json_object('t.value')}, '$.allComposers') AS chat",
)
# The upgrade to 3.0 removed that list. What is left is the chats that were open in a pane.
_PANES = Select(
    "ItemTable",
    ("view.key AS id",),
    "t.key GLOB 'workbench.panel.composerChatViewPane.*'",
    join=f", json_each({json_object('t.value')}) AS view",
)


def folder_of(location: object) -> str:
    """From a path or a URI. A remote one gives the path on its machine."""
    path = string(location)
    if uri := _URI.fullmatch(path):
        scheme, host, path = uri[1], uri[2], unquote(uri[3])
        if scheme == "file" and host:
            return f"//{unquote(host)}{path}"
    return path[1:] if _DRIVE.match(path) else path


class ChatFolder(NamedTuple):
    folder: str = ""
    beside_file: str = ""  # For a workspace of several folders: the one that holds its .code-workspace file.


class Workspaces:
    def __init__(self, database: str) -> None:
        self._folder = os.path.join(os.path.dirname(os.path.dirname(database)), "workspaceStorage")
        self._chats: dict[str, tuple[State, list[str], list[str]]] = {}

    def place(self, workspace_id: str) -> ChatFolder:
        if not workspace_id:
            return ChatFolder()
        described = embedded(side_file(os.path.join(self._folder, workspace_id, "workspace.json"), self._folder))
        file = folder_of(described.get("workspace"))
        beside = posixpath.dirname(file) if file.endswith(".code-workspace") else ""
        return ChatFolder(folder_of(described.get("folder")), beside)

    def owners(self) -> dict[str, str]:
        """Each chat's workspace id. A workspace's list counts for more than a pane, which can show any chat."""
        listed: dict[str, str] = {}
        shown: dict[str, str] = {}
        for name in sorted(entry.name for entry in entries(self._folder, Discovery())):
            with suppress(OSError, UnreadableError):
                in_list, in_panes = self._chats_in(name)
                listed.update(dict.fromkeys(in_list, name))
                shown.update(dict.fromkeys(in_panes, name))
        return shown | listed

    def _chats_in(self, workspace_id: str) -> tuple[list[str], list[str]]:
        path = os.path.join(self._folder, workspace_id, "state.vscdb")
        state, known = state_of(path), self._chats.get(workspace_id)
        if not state.database:
            return [], []
        if known is None or known[0] != state:
            with small_snapshot(path, listed=_LISTED, panes=_PANES) as copy:
                listed = [string(id_) for (id_,) in copy.rows("listed")]
                shown = [string(key).rpartition(".")[2] for (key,) in copy.rows("panes")]
            known = self._chats[workspace_id] = (state, listed, shown)
        return known[1:]
