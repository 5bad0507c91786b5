"""A file or a commit that someone asks about, and what counts as having made it."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection

from hist_bridge.config import expand
from hist_bridge.errors import BridgeError
from hist_bridge.history import Found
from hist_bridge.index.changes import Made
from hist_bridge.projects import ProjectFilter, canonical, folded, is_path, on_disk
from hist_bridge.service.git import GitCommit, Repository
from hist_bridge.service.request import Request

HASH = re.compile(r"[0-9a-fA-F]{4,64}")
_MAX_PATH_CHARS = 4096
_SHORT_HASH_CHARS = 7
_SUBJECT_CHARS = 100  # A longer one is stored cut.
_DISTINCTIVE_BYTES = 25
_CLUE_CHARS = 40
_PLAIN = re.compile("[a-z0-9_. \u4e00-\u9fff-]+")  # No client escapes these, and they have one Unicode form.
# A command begins before its commit, perhaps with a run of the tests. Some clients note the time when it ends.
_COMMAND_SECONDS = 1800
_LATE_SECONDS = 120


def _clue_in(text: str) -> str:
    return max(_PLAIN.findall(text.lower()), key=len, default="").strip()[:_CLUE_CHARS]


def clue_to_file(path: str) -> str:
    return _clue_in(posixpath.basename(folded(path)).replace(" ", "/"))


def root_of(made: Made, relative: str) -> str | None:
    """The folder from which the changed file has that path, if there is one."""
    parts, wanted = made.path.split("/"), folded(relative).split("/")
    return "/".join(parts[: -len(wanted)]) if list(map(folded, parts[-len(wanted) :])) == wanted else None


class SoughtFile:
    """By its whole path, which also covers that file in the repository's worktrees, or by the last parts of it."""

    def __init__(self, request: Request, given: str) -> None:
        given = given.strip()
        if len(given) > _MAX_PATH_CHARS or "\0" in given or not given.strip("./\\"):
            raise BridgeError("file is a path, or its last parts, such as src/cart.py.")
        self.clues = [clue_to_file(given)]
        self._whole = self._checkouts = None
        self._last_parts = posixpath.normpath(given.replace("\\", "/"))
        if is_path(given):
            if given.startswith((".", "~")):
                settings = request.history.settings
                given = str(expand(given, settings.home, settings.cwd / request.project))
            self._whole, self._last_parts = canonical(given), ""
            if (here := on_disk(given)) and (repository := Repository.holding(os.path.dirname(here))):
                self._last_parts, self._checkouts = (
                    repository.relative(here),
                    ProjectFilter(repository.top, subfolders=False),
                )

    def matches(self, found: Found, made: Made) -> bool:
        if not made.path:
            return False
        if self._whole is None:
            return root_of(made, self._last_parts) is not None
        return canonical(made.path) == self._whole or bool(
            self._checkouts and self._checkouts.covers(root_of(made, self._last_parts))
        )


class SoughtCommit:
    """By its hash. If git knows it, also by its subject and time, which a rebase, an amendment and `-q` all leave."""

    def __init__(self, hash_: str, commit: GitCommit | None) -> None:
        self.commit = commit
        self._hash = (commit.hash if commit else hash_).lower()
        self.clues = [self._hash[:_SHORT_HASH_CHARS], *([_clue_in(_gist(commit.subject))] if commit else ())]

    @classmethod
    def given(cls, request: Request, hash_: str) -> SoughtCommit:
        hash_ = hash_.strip()
        if not HASH.fullmatch(hash_):
            raise BridgeError(f"commit is a hash of 4 or more hex digits, not {hash_[:40]!r}.")
        here = on_disk(request.project)
        repository = Repository.holding(here) if here else None
        return cls(hash_, repository.commit(hash_) if repository else None)

    def matches(self, found: Found, made: Made) -> bool:
        return self.has_hash(made) or (self.commit is not None and is_rewritten_as(made, self.commit))

    def has_hash(self, made: Made) -> bool:
        return bool(made.hash) and (self._hash.startswith(made.hash) or made.hash.startswith(self._hash))


def is_rewritten_as(made: Made, commit: GitCommit) -> bool:
    """Whether the commit has that subject, and was written or rewritten when that command ran."""
    if not made.subject or made.time is None or _gist(made.subject) != _gist(commit.subject):
        return False
    if any(-_LATE_SECONDS <= moment - made.time <= _COMMAND_SECONDS for moment in (commit.authored, commit.committed)):
        return True
    # An amendment between the two has left no time of its own. Many a "Fix lint" may lie there.
    return len(commit.subject.encode()) >= _DISTINCTIVE_BYTES and commit.authored <= made.time <= commit.committed


def is_among(made: Made, commits: Collection[GitCommit]) -> bool:
    return any((made.hash and each.hash.startswith(made.hash)) or is_rewritten_as(made, each) for each in commits)


def _gist(subject: str) -> str:
    return " ".join(subject.split())[:_SUBJECT_CHARS]
