"""Gemini CLI's folders: `tmp/<project>/chats/session-….jsonl`, and `chats/<parent id>/<id>.jsonl` for a subagent."""

from __future__ import annotations

import os

from hist_bridge.sources.base import Ref
from hist_bridge.storage.fields import embedded, mapping
from hist_bridge.storage.files import side_file

CHATS = "chats"
MARKER = ".project_root"
REGISTRY = "projects.json"
UNKNOWN_PARENT = "unknown"


def _below_root(ref: Ref) -> list[str]:
    return ref.path[len(ref.root) :].lstrip(os.sep).split(os.sep)


def project_folder(ref: Ref) -> str:
    return os.path.join(ref.root, _below_root(ref)[0])


def parent_of(ref: Ref) -> str | None:
    _, _, *folders, _ = _below_root(ref)
    return folders[0] if folders else None


def recorded_project(folder: str) -> str | None:
    """The project whose files are in `folder`. The folder's name is lossy, or in early releases a hash of the path."""
    if marked := (side_file(os.path.join(folder, MARKER), folder) or b"").decode("utf-8-sig", "replace").strip():
        return marked
    from hashlib import sha256

    root, name = os.path.split(folder)
    home = os.path.dirname(root)
    projects = mapping(embedded(side_file(os.path.join(home, REGISTRY), home)).get("projects"))
    return next((path for path, slug in projects.items() if name in (slug, sha256(path.encode()).hexdigest())), None)
