"""Claude Desktop's Cowork tasks. Each runs Claude Code in a folder of its own, beside a file that describes it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hist_bridge.config import Settings
from hist_bridge.sources.base import Discovery, Ref
from hist_bridge.sources.listing import entries
from hist_bridge.storage.fields import embedded, string
from hist_bridge.storage.files import side_file

FOLDER = "local-agent-mode-sessions"
_TASK_PREFIX = "local_"
_TASK_DEPTH = 4  # An organization, an account, perhaps `agent`, and the task.


class Task(NamedTuple):
    title: str = ""
    folders: tuple[str, ...] = ()  # Those that the person chose. The transcript names only the task's sandbox.


def roots(settings: Settings) -> list[Path]:
    """Those that exist."""
    if settings.platform == "darwin":
        folders = [settings.home / "Library" / "Application Support"]
    elif settings.platform == "win32":
        local = settings.path_in("LOCALAPPDATA") or settings.home / "AppData" / "Local"
        from_the_store = local / "Packages" / "Claude_pzs8sxrjxfjjc" / "LocalCache" / "Roaming"
        folders = [settings.path_in("APPDATA") or settings.home / "AppData" / "Roaming", from_the_store]
    else:
        folders = [settings.path_in("XDG_CONFIG_HOME") or settings.home / ".config"]
    return [root for folder in folders if os.path.isdir(root := folder / "Claude" / FOLDER)]


def task_folders(folder: str, found: Discovery, depth: int = _TASK_DEPTH) -> Iterator[str]:
    for entry in entries(folder, found):
        if "." in entry.name:
            continue
        if entry.name.startswith(_TASK_PREFIX):
            yield entry.path
        elif depth > 2 or (depth == 2 and entry.name == "agent"):
            yield from task_folders(entry.path, found, depth - 1)


def task_of(ref: Ref) -> Task:
    """Empty for a conversation that is no task."""
    folder = os.path.dirname(os.path.dirname(ref.root))
    if not os.path.basename(folder).startswith(_TASK_PREFIX):
        return Task()
    described = embedded(side_file(f"{folder}.json", os.path.dirname(folder)))
    chosen = described.get("userSelectedFolders")
    folders = tuple(filter(None, map(string, chosen))) if isinstance(chosen, list) else ()
    return Task(string(described.get("title")).strip(), folders)
