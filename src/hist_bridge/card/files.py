"""The files that a conversation changed, followed through moves, deletions and restores."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase

from hist_bridge.card.events import FileCreated, Place
from hist_bridge.shell import FileTouched, Touch

_TEMPORARY = re.compile(
    r"(?i)(?:/private)?/(?:tmp|var/folders|var/tmp|dev|proc)(?:/|$)|\$\{?(?:env:)?te?mp|.*/appdata/local/temp/"
)
_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|__pycache__|\.git|\.venv|\.\w{1,12}_cache|\.cache|\.next)(?:/|$)"
    r"|(?:^|/)(?:dist|build|target|coverage|out)$|\.(?:pyc|log|pid|tmp|out|bak|orig|rej)$"
)
_TOOLS_OWN = re.compile(r"(?:~|/root|(?:\w:)?/(?:home|Users)/[^/]+)/\.(?!.*/worktrees/)")
_NOT_ONE_FILE = re.compile(r"[$*?`{]")
_MAX_SWEPT = 3000  # Past this many files, a removed or moved folder is listed without a search for the files in it.


class FileState(StrEnum):
    NEW = "new"
    MODIFIED = "modified"
    DELETED = "deleted"
    MOVED = "moved"
    RESTORED = "restored by git"


_STATES = {
    Touch.WRITTEN: FileState.MODIFIED,
    Touch.DELETED: FileState.DELETED,
    Touch.MOVED: FileState.MOVED,
    Touch.RESTORED: FileState.RESTORED,
}
_GONE = (FileState.DELETED, FileState.RESTORED)


@dataclass(slots=True)
class File:
    path: str  # From the project's folder, if it is inside.
    state: FileState
    places: list[Place]  # Of its changes, in order.
    certain: bool
    rule: str
    is_outside: bool  # Of the project's folder.
    is_incidental: bool  # A temporary file, or an agent's own.
    moved_from: str = ""
    possibly: FileState | None = None  # What a later command that may not have run would have done to it.

    @property
    def place(self) -> Place:
        return self.places[-1]


@dataclass(slots=True)
class Files:
    project: str
    by_path: dict[str, File] = field(default_factory=dict)
    last_commit: int = -1  # Its order. Git restores no change from before it.
    proved_changes: list[tuple[str, Place]] = field(default_factory=list)

    def newest_first(self) -> list[File]:
        return sorted(self.by_path.values(), key=lambda file: -file.place.order)

    def shown(self, path: str) -> str:
        prefix = f"{self.project.rstrip('/')}/"
        return path[len(prefix) :] if self.project and path[: len(prefix)].lower() == prefix.lower() else path

    def is_temporary(self, path: str) -> bool:
        return path != self.project and self.shown(path) == path and bool(_TEMPORARY.match(path))

    def _is_byproduct(self, path: str) -> bool:
        return self.is_temporary(path) or bool(_GENERATED.search(self.shown(path)))

    def add_by_command(self, effect: FileTouched, place: Place) -> bool:
        """Whether the list now tells all that happened, as it cannot for a glob or a variable."""
        path, state = effect.path, _STATES[effect.touch]
        origin = "" if self._is_byproduct(effect.origin) else effect.origin
        reaches_inside = state in _GONE and self._sweep(path, state, effect, place)
        if path not in self.by_path and self._is_byproduct(path):
            if origin:
                self._note(origin, FileState.DELETED, effect, place)
        elif path == self.project or _NOT_ONE_FILE.search(path + origin):
            return False
        elif origin:
            self._move(effect, place)
        elif not reaches_inside or state is FileState.DELETED:
            self._note(path, FileState.MODIFIED if state is FileState.MOVED else state, effect, place)
        return True

    def add_by_tool(self, effect: FileTouched, place: Place) -> None:
        if effect.origin:
            self._move(effect, place)
        else:
            self._note(
                effect.path, FileState.NEW if type(effect) is FileCreated else _STATES[effect.touch], effect, place
            )

    def _note(self, path: str, state: FileState, effect: FileTouched, place: Place) -> None:
        if effect.certain and state is not FileState.RESTORED:
            self.proved_changes.append((path, place))
        known = self.by_path.get(path)
        if known is None or not known.certain:
            shown = self.shown(path)
            is_outside = shown == path and bool(self.project)
            is_incidental = shown == path and bool(_TEMPORARY.match(path) or _TOOLS_OWN.match(path))
            self.by_path[path] = File(shown, state, [place], effect.certain, effect.rule, is_outside, is_incidental)
        elif state is FileState.RESTORED and known.place.order <= self.last_commit:
            return
        elif not effect.certain:
            known.possibly = state if state in _GONE and state is not known.state else known.possibly
        else:
            if state in _GONE or known.state in _GONE:
                known.state = FileState.MODIFIED if state is FileState.NEW else state
            known.rule, known.possibly = effect.rule, None
            known.places.append(place)

    def _inside(self, pattern: str) -> list[str]:
        """The listed files in a folder, or that match a glob."""
        if len(self.by_path) > _MAX_SWEPT:
            return []
        if "*" in pattern:
            return [
                path for path in self.by_path if path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
            ]
        return [path for path in self.by_path if path.startswith(f"{pattern}/")]

    def _sweep(self, pattern: str, state: FileState, effect: FileTouched, place: Place) -> bool:
        reached = self._inside(pattern)
        for path in reached:
            # Git leaves a new file alone, unless it was added, which the record may not show.
            if state is FileState.DELETED or self.by_path[path].state is FileState.MODIFIED:
                self._note(path, state, effect, place)
        return bool(reached)

    def _move(self, effect: FileTouched, place: Place) -> None:
        for old in (effect.origin, *self._inside(effect.origin)):
            new, origin, before = effect.path + old[len(effect.origin) :], self._as_git_knows_it(old), None
            if effect.certain:
                before = self.by_path.pop(old, None)
                self.by_path.pop(new, None)
                self.proved_changes.append((old, place))
            self._note(new, FileState.MOVED, effect, place)
            file = self.by_path[new]
            file.moved_from = self.shown(old) if origin == file.path else origin
            if before:
                file.places[:0] = before.places
                file.state = before.state if before.state is FileState.DELETED else file.state

    def _as_git_knows_it(self, path: str) -> str:
        """Where it was before any move since the last commit, its own or its folder's."""
        head = path
        while head:
            file = self.by_path.get(head)
            if file and file.state is FileState.MOVED and file.place.order > self.last_commit:
                return file.moved_from + path[len(head) :]
            head = head.rpartition("/")[0]
        return self.shown(path)
