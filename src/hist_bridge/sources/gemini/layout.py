"""Gemini CLI's folders: `tmp/<project>/chats/session-….jsonl`, and `chats/<parent id>/<id>.jsonl` for a subagent."""

from __future__ import annotations

import os
import re

from hist_bridge.sources.base import Ref
from hist_bridge.storage.fields import embedded, mapping
from hist_bridge.storage.files import side_file

CHATS = "chats"
MARKER = ".project_root"
REGISTRY = "projects.json"
UNKNOWN_PARENT = "unknown"
_HASH = re.compile("[0-9a-f]{64}")
_PATH_CHARS = 1024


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
    root, name = os.path.split(folder)
    home = os.path.dirname(root)
    projects = mapping(embedded(side_file(os.path.join(home, REGISTRY), home)).get("projects"))
    return next((path for path, slug in projects.items() if name in (slug, _hashed(path))), None)


def project_hash(*candidates: object) -> str:
    """The first that is one. A header has it, and so has the folder's name in early releases."""
    return next((each for each in candidates if isinstance(each, str) and _HASH.fullmatch(each)), "")


def ancestor_with_hash(path: str, wanted: str) -> str | None:
    """The project, if `path` is in it."""
    ends = (separator.start() for separator in re.finditer(r"[/\\]|\Z", path[:_PATH_CHARS]))
    return next((path[:end] for end in ends if _hashed(path[:end]) == wanted), None)


def _hashed(path: str) -> str:
    from hashlib import sha256

    return sha256(path.encode()).hexdigest()
