"""Whether a conversation's folder belongs to a project. The folder may be another machine's."""

from __future__ import annotations

import os
import posixpath
import re
import sys
import unicodedata
from functools import lru_cache
from pathlib import Path

_LONG_FORM = re.compile(r"^//[?.]/(unc/)?", re.IGNORECASE)
_WSL_SHARE = re.compile(r"//wsl(?:\$|\.localhost)/[^/]+", re.IGNORECASE)
# As Windows, a file URL, WSL, Cygwin and Git Bash write it.
_DRIVE = re.compile(r"(?:/?([a-z]):|(?:/mnt|/cygdrive)?/([a-z]))(?=/|$)", re.IGNORECASE | re.ASCII)
_NOT_IN_A_SLUG = re.compile(r"[^a-z0-9]+")
HASH_CLUE, SLUG_CLUE = "sha256:", "slug:"


def folded(text: str) -> str:
    """With forward slashes, and in one letter case and Unicode form."""
    return unicodedata.normalize("NFC", text.replace("\\", "/").casefold())


def _short_form(path: str) -> str:
    return _LONG_FORM.sub(lambda prefix: "//" if prefix[1] else "", path.replace("\\", "/"))


def _inside_wsl(path: str) -> str:
    return (path[share.end() :] or "/") if (share := _WSL_SHARE.match(path)) else path


@lru_cache(maxsize=4096)
def canonical(path: str) -> str:
    """The one form in which folders are compared, and never opened. `C:\\Work\\` is `/c/work`, and the root is ``."""
    path = _inside_wsl(_short_form(folded(path)))
    if drive := _DRIVE.match(path):
        path = f"/{drive[1] or drive[2]}{path[drive.end() :]}"
    return posixpath.normpath(path).rstrip("/") if path else ""


@lru_cache(maxsize=2048)
def join_path(folder: str, path: str) -> str:
    """With forward slashes. A path that starts with a variable is taken to be absolute."""
    path = path.replace("\\", "/")
    path = re.sub(r"^/([a-zA-Z])/", r"\1:/", path) if folder[1:2] == ":" else path  # As Git Bash writes a drive.
    joined = path if not folder or re.match(r"[/~$]|[A-Za-z]:/", path) else f"{folder}/{path}".replace("\\", "/")
    joined = joined[0].upper() + joined[1:] if joined[1:3] == ":/" else joined  # Its letter comes in either case.
    return posixpath.normpath(joined) if joined else ""


def is_absolute(path: str) -> bool:
    """On any platform."""
    return path.startswith(("/", "\\")) or (path[1:2] == ":" and path[0].isascii() and path[0].isalpha())


def is_path(text: str) -> bool:
    return is_absolute(text) or text.startswith(("~", "./", "../", ".\\", "..\\")) or text in (".", "..")


def is_within(folder: str, outer: str) -> bool:
    """Both are canonical."""
    return folder == outer or folder.startswith(outer + "/")


def are_nested(one: str, other: str) -> bool:
    """Whether one folder is in the other. A worktree is another checkout, even in a folder of the main one."""
    outer, inner = sorted((one, other), key=len)
    return is_within(inner, outer) and "worktrees/" not in inner[len(outer) :]


def worktree_of(folder: str) -> list[str]:
    """The names of the worktrees that it is in, as far as its path says. A main checkout has none."""
    return re.findall(r"worktrees/([^/]+)", folder)


def by_hash(digest: str) -> str:
    """Stands for a folder that an agent recorded only as the SHA-256 of its path."""
    return HASH_CLUE + digest.lower()


def by_slug(name: str) -> str:
    """Stands for a folder that an agent recorded only as the letters and digits of its path."""
    return SLUG_CLUE + slug(name)


def slug(path: str) -> str:
    return _NOT_IN_A_SLUG.sub("-", path.lower()).strip("-")


def is_clue(folder: str) -> bool:
    return folder.startswith((HASH_CLUE, SLUG_CLUE))


def clues_to(path: str) -> set[str]:
    from hashlib import sha256

    return {by_hash(sha256(path.encode(errors="replace")).hexdigest()), by_slug(path)}


def local_spelling(recorded: str, platform: str = sys.platform, stored_in: str = "") -> str | None:
    """How this platform writes a folder that may have been recorded on the other side of WSL.

    On Windows, a Linux folder is in the distribution that holds `stored_in`, the conversation's file.
    """
    path = _short_form(recorded)
    if "\0" in path or not is_absolute(path):
        return None
    inside = _inside_wsl(path)
    drive = _DRIVE.match(inside)
    if platform != "win32":
        if drive and drive[1]:
            return f"/mnt/{drive[1].lower()}{inside[drive.end() :]}"
        return None if inside.startswith("//") else inside
    if drive:
        return f"{(drive[1] or drive[2]).upper()}:{inside[drive.end() :] or '/'}"
    if path.startswith("//"):
        return path
    share = _WSL_SHARE.match(_short_form(stored_in))
    return share[0] + path if share else None


def local_folder(recorded: str | None, stored_in: str = "") -> Path | None:
    """A conversation's folder, if it is on this machine."""
    path = local_spelling(recorded or "", stored_in=stored_in)
    return Path(path) if path and os.path.isdir(path) else None


def on_disk(path: str) -> str | None:
    """Where to look for it without asking another machine."""
    local = local_spelling(path)
    return local if local and not local.startswith("//") else None


def repository_of(path: str) -> str | None:
    """The top of the git checkout that holds `path` on this machine."""
    while not os.path.exists(os.path.join(path, ".git")):
        path, below = os.path.dirname(path), path
        if path == below or not path:
            return None
    return path


def aliases(path: str) -> set[str]:
    """The folder as written, as its symlinks resolve, and where it would be in the main checkout of a worktree."""
    names = {path}
    if local := on_disk(path):
        names.add(real := os.path.realpath(local))
        if (top := repository_of(real)) and (main := _main_checkout(top)):
            names.add(main + real[len(top) :])
    return names


def spellings(path: str) -> frozenset[str]:
    return frozenset(map(canonical, aliases(path)))


def _git_link(file: str) -> str:
    """The path in one of the files by which a worktree and its repository name each other."""
    try:
        with open(file, encoding="utf-8", errors="replace") as stream:
            link = stream.readline(4096).removeprefix("gitdir:").strip()
    except OSError:
        return ""
    path = link if is_absolute(link) else os.path.normpath(os.path.join(os.path.dirname(file), link))
    return path.replace("\\", "/")


def _main_checkout(top: str) -> str:
    link = _git_link(os.path.join(top, ".git"))
    checkout = link.rpartition("/.git/worktrees/")[0]
    bare, _, name = link.rpartition("/worktrees/")
    return checkout or ("" if "/" in name else bare)


def worktrees_of(path: str) -> list[str]:
    """Where `path` is in each worktree that its repository lists, even one that was deleted behind git's back."""
    local = on_disk(path)
    if not local or not (top := repository_of(real := os.path.realpath(local))):
        return []
    links = (_git_link(str(file)) for file in Path(top).glob(".git/worktrees/*/gitdir"))
    return [link.removesuffix("/.git") + real[len(top) :] for link in links if link.endswith("/.git")]


class ProjectFilter:
    """Each of `wanted` is a fragment of a name, or a path, which covers its subfolders and git worktrees."""

    def __init__(self, *wanted: str, subfolders: bool = True) -> None:
        self._written = {name for path in wanted if is_path(path) for name in aliases(path)}
        self._paths = set(map(canonical, self._written))
        self._fragments = [folded(name).rstrip("/") for name in wanted if not is_path(name)]
        self._subfolders = subfolders
        self._answers: dict[str, bool] = {}

    @classmethod
    def around(cls, folder: str | Path, home: str | Path) -> ProjectFilter:
        """The project of someone who is in `folder`.

        The home folder, and any above it, is no project: every project would be a subfolder. It covers only itself.
        """
        return cls(str(folder), subfolders=not holds_every_project(folder, home))

    def covers(self, *folders: str | None) -> bool:
        """Whether it covers any of them."""
        for folder in filter(None, folders):
            if (answer := self._answers.get(folder)) is None:
                answer = self._answers[folder] = self._covers(folder)
            if answer:
                return True
        return False

    def _covers(self, folder: str) -> bool:
        if is_clue(folder):
            return any(folder in clues_to(path.rstrip("/\\")) for path in self._written)
        names = aliases(folder)
        if any(fragment in folded(name) for name in names for fragment in self._fragments):
            return True
        if self._subfolders:
            return any(is_within(canonical(name), path) for name in names for path in self._paths)
        return not self._paths.isdisjoint(map(canonical, names))


def holds_every_project(folder: str | Path, home: str | Path) -> bool:
    """Whether it is the home folder, one above it, or the top of a drive."""
    here = spellings(str(folder))
    return any(_DRIVE.fullmatch(name) or is_within(own, name) for name in here for own in spellings(str(home)))
