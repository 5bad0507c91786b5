"""The files that a conversation changed, followed through moves, deletions and restores."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from hist_bridge.card.events import Event, Place
from hist_bridge.shell.files import FileTouched, Touch
from hist_bridge.shell.table import wording

_MAX_SWEPT = 3000  # Past this many files, a removed or moved folder is listed without a search for the files in it.
GONE, _RESTORABLE = (Touch.DELETED, Touch.RESTORED), (Touch.WRITTEN, Touch.DELETED, Touch.MOVED)


@dataclass(slots=True)
class File:
    path: str  # From the project's folder, if it is inside.
    fate: Touch
    changes: list[Event]
    certain: bool
    is_outside: bool  # Of the project's folder.
    is_incidental: bool  # Scratch, restored by git, or made and removed between two commits.
    moved_from: str = ""
    possibly: Touch | None = None  # What a later command that may not have run would have done to it.

    @property
    def place(self) -> Place:
        return self.changes[-1].place


@dataclass(slots=True)
class Files:
    project: str
    by_path: dict[str, File] = field(default_factory=dict)
    last_commit: int = -1  # Its order. Git restores no change from before it.
    proved_changes: list[tuple[str, Place]] = field(default_factory=list)
    taken_away: dict[str, Place] = field(default_factory=dict)  # The paths that a command deleted or restored.

    def newest_first(self) -> list[File]:
        return sorted(self.by_path.values(), key=lambda file: -file.place.order)

    def shown(self, path: str) -> str:
        prefix = f"{self.project.rstrip('/')}/"
        return path[len(prefix) :] if self.project and path[: len(prefix)].lower() == prefix.lower() else path

    def is_temporary(self, path: str) -> bool:
        return path != self.project and self.shown(path) == path and bool(wording("temporary").match(path))

    def is_scratch(self, path: str) -> bool:
        return self.shown(path) == path and bool(wording("temporary").match(path) or wording("tools-own").match(path))

    def is_byproduct(self, path: str) -> bool:
        is_generated = bool(wording("generated").search(f"/{self.shown(path)}"))
        return path not in self.by_path and (self.is_temporary(path) or is_generated)

    def add_by_command(self, touched: FileTouched, event: Event) -> bool:
        """Whether the list now tells all that happened, as it cannot for a folder, a glob or a variable."""
        if touched.origin and self.is_byproduct(touched.origin):
            touched = FileTouched(touched.path, Touch.WRITTEN, certain=touched.certain)
        elif touched.origin and self.is_byproduct(touched.path):
            touched = FileTouched(touched.origin, Touch.DELETED, certain=touched.certain)
        path, touch = touched.origin or touched.path, touched.touch
        inside = self._inside(path, touch) if path and touch is not Touch.WRITTEN else []
        is_folder = bool(inside) or (touched.is_folder and path not in self.by_path) or path in (".", self.project)
        self.taken_away |= {self.shown(path): event.place} if path and touch in GONE and touched.certain else {}
        is_file = bool(path) and not is_folder and "*" not in path
        for each in [path] if is_file and not self.is_byproduct(path) else inside:
            moved = touched._replace(path=touched.path + each[len(path) :], origin=each)
            is_sure = is_file or touch is not Touch.RESTORED or self.by_path[each].fate is Touch.WRITTEN  # Or staged.
            self.add(moved if touched.origin else touched._replace(path=each, certain=touched.certain & is_sure), event)
        return is_file or self.is_byproduct(path)

    def add(self, touched: FileTouched, event: Event) -> None:
        if touched.origin:
            self._move(touched, event)
            return
        path, touch, certain = touched.path, touched.touch, touched.certain
        is_incidental = self.is_scratch(path) or touch is Touch.RESTORED
        if certain and touch is not Touch.RESTORED:
            self.proved_changes.append((path, event.place))
        known, shown = self.by_path.get(path), self.shown(path)
        if known is None or not known.certain:
            is_outside = shown == path and bool(self.project)
            self.by_path[path] = File(shown, touch, [event], certain, is_outside, is_incidental)
        elif not certain or (touch is Touch.RESTORED and known.place.order <= self.last_commit):
            known.possibly = touch if touch in (*GONE, Touch.REMADE) and touch is not known.fate else known.possibly
        elif touch is Touch.RESTORED and (kept := [e for e in known.changes if e.place.order <= self.last_commit]):
            known.changes, known.fate, known.possibly = kept, Touch.WRITTEN, touch  # Only the later ones surely went.
        else:
            was_never_committed = known.fate is Touch.CREATED and known.changes[0].place.order > self.last_commit
            known.is_incidental = is_incidental or (touch in GONE and was_never_committed)
            known.changes[len(known.changes) - (known.fate in GONE and touch in GONE) :] = [event]  # Not gone twice.
            if touch in GONE or known.fate in GONE or (known.fate is Touch.CREATED and not was_never_committed):
                known.fate = Touch.WRITTEN if touch is Touch.CREATED else touch
            known.possibly = None

    def _inside(self, pattern: str, touch: Touch) -> list[str]:
        """The listed files in a folder, or that match a glob. Git restores no new file, and no committed change."""
        files = self.by_path.items() if len(self.by_path) <= _MAX_SWEPT else ()
        paths = [path for path, file in files if file.fate is not Touch.DELETED]
        if touch is Touch.RESTORED:
            paths = [path for path, e in files if e.fate in _RESTORABLE and e.place.order > self.last_commit]
        if "*" in pattern:
            return [path for path in paths if path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)]
        return [path for path in paths if path.startswith(f"{pattern}/")]

    def _move(self, touched: FileTouched, event: Event) -> None:
        before = self.by_path.pop(touched.origin, None) if touched.certain else None
        if touched.certain:
            self.by_path.pop(touched.path, None)
            self.proved_changes.append((touched.origin, event.place))
        self.add(touched._replace(origin=""), event)
        file = self.by_path[touched.path]
        file.moved_from = (before and before.moved_from) or self.shown(touched.origin)
        file.changes[:0] = before.changes if before else []
