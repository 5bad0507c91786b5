"""Whether a conversation's folder belongs to a project. The folder may be another machine's."""

from __future__ import annotations

import os
import re
from functools import lru_cache

_WINDOWS = re.compile(r"(?://\?/|/)?([A-Za-z]):(?=/|$)|/mnt/([a-z])(?=/|$)")


@lru_cache(maxsize=4096)
def canonical(path: str) -> str:
    """With forward slashes and no last one. A Windows path is in lower case, however it was reached."""
    path = path.replace("\\", "/")
    if drive := _WINDOWS.match(path):
        path = f"{drive[1] or drive[2]}:{path[drive.end() :]}".lower()
    return path.rstrip("/")


def is_path(text: str) -> bool:
    return text.startswith(("/", "\\", "~", "./", "../", ".\\", "..\\")) or text in (".", "..") or text[1:2] == ":"


def _within(folder: str, outer: str) -> bool:
    return folder == outer or folder.startswith(outer + "/")


def repository_of(path: str) -> str | None:
    """The top of the git checkout that holds `path` on this machine."""
    while not os.path.exists(os.path.join(path, ".git")):
        path, below = os.path.dirname(path), path
        if path == below or not path:
            return None
    return path


def spellings(path: str) -> frozenset[str]:
    """The folder as written, as its symlinks resolve, and where it would be in the main checkout of a worktree."""
    names = {path}
    if os.path.isabs(path) and "\0" not in path and not path.startswith(("//", "\\\\")):
        names.add(real := os.path.realpath(path))
        if (top := repository_of(real)) and (main := _main_checkout(top)):
            names.add(main + real[len(top) :])
    return frozenset(map(canonical, names))


def _main_checkout(top: str) -> str | None:
    try:
        with open(os.path.join(top, ".git"), encoding="utf-8", errors="replace") as file:
            link = file.readline(4096).removeprefix("gitdir:").strip()
    except OSError:
        return None
    main, found, _ = os.path.normpath(os.path.join(top, link)).replace("\\", "/").rpartition("/.git/worktrees/")
    return main if found else None


class ProjectFilter:
    """Each of `wanted` is a fragment of a name, or a path, which covers its subfolders and git worktrees."""

    def __init__(self, *wanted: str) -> None:
        self._paths = {name for path in wanted if is_path(path) for name in spellings(path)}
        self._fragments = [name.replace("\\", "/").rstrip("/").casefold() for name in wanted if not is_path(name)]
        self._answers: dict[str, bool] = {}

    def covers(self, project: str | None) -> bool:
        if not project or not (self._paths or self._fragments):
            return False
        if project not in self._answers:
            names = spellings(project)
            self._answers[project] = any(_within(name, path) for name in names for path in self._paths) or any(
                fragment in name.casefold() for name in names for fragment in self._fragments
            )
        return self._answers[project]
