"""The `apply_patch` format, which several agents offer to OpenAI's models."""

from __future__ import annotations

from hist_bridge.model import Action, Change, Edited
from hist_bridge.redact.patterns import Lazy

CHANGES = {"add": Change.ADDED, "delete": Change.DELETED, "update": Change.MODIFIED}
_HEADER = Lazy(r"\n\*\*\* (Add|Update|Delete) File: ([^\n]+)(?:\n\*\*\* Move to: ([^\n]+))?")


def patch_edits(patch: str, cwd: str | None) -> tuple[Action, ...]:
    return tuple(
        Edited(resolved(path.strip(), cwd), CHANGES[verb.lower()], resolved(to.strip(), cwd) if to else None)
        for verb, path, to in _HEADER.compiled.findall(patch)
    )


def resolved(path: str, folder: str | None) -> str:
    """An applied patch is reported with absolute paths, so a failed one must name the same file the same way."""
    if not folder or path.startswith(("/", "\\", "~")) or path[1:2] == ":":
        return path
    if path == ".":
        return folder
    path = path.removeprefix("./")
    if "\\" in folder:
        return folder.rstrip("\\") + "\\" + path.replace("/", "\\")
    return f"{folder.rstrip('/')}/{path}"
