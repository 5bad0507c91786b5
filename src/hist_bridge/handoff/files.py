"""Which files were changed, by an editing tool or plainly by a command."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from hist_bridge.handoff.facts import Fate, File, Place
from hist_bridge.handoff.programs import FORMATTERS, Effect, edits_in_place, git_words, names, operands
from hist_bridge.handoff.scripts import written_paths
from hist_bridge.handoff.steps import Step, join

_SCRATCH = re.compile(
    r"(?i)(?:/private)?/(?:tmp|var/folders|var/tmp|dev|proc)(?:/|$)|\$\{?(?:env:)?(?:te?mp|null)|.*/appdata/local/temp/"
)
_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|__pycache__|\.git|\.venv|\.\w{1,12}_cache|\.cache|\.next|nul)(?:/|$)"
    r"|(?:^|/)(?:dist|build|target|coverage|out)$|\.(?:pyc|log|pid|tmp|out|bak|orig|rej)$"
)
_DOTFILE = re.compile(r"(?:~|/root|(?:\w:)?/(?:home|Users)/[^/]+)/\.(?!.*/worktrees/)")
_UNNAMED = re.compile(r"[$*?`{]")
_SCRIPT_OPTIONS = names("-e -f --expression -pe -ne -pie")
_REMOVERS = names("rm unlink del remove-item")
_MOVERS = names("mv move-item")
_VALUED = names("-s --source -Value -Encoding -ItemType -t -d -r")
_MAX_SWEPT = 3000
"""Past this many files, a removed or moved folder is listed without a search for the files in it."""


class Touch(NamedTuple):
    path: str
    fate: Fate
    moved_from: str = ""


def touches(step: Step) -> list[Touch] | None:
    """What a step does to files, as typed. None if it changes files without naming them."""
    found = [Touch(path, Fate.MODIFIED) for path in step.writes]
    if step.effect is not Effect.EDITS:
        return found
    if step.code and not edits_in_place(step.words):
        named = [Touch(path, Fate.MODIFIED) for path in written_paths(step.code)]
    else:
        named = [] if step.fed else list(_named(git_words(step.words) if step.program == "git" else step.words))
    return found + named if named else None


def _named(words: list[str]) -> Iterator[Touch]:
    program, given = words[0], operands(words[1:])
    if program in _REMOVERS:
        yield from (Touch(path, Fate.DELETED) for path in given)
    elif program in _MOVERS or program in ("cp", "copy-item", "ln"):
        yield from _transfers(given, program in _MOVERS) if len(given) > 1 and "-t" not in words else ()
    elif program in ("restore", "checkout"):
        paths = words[words.index("--") + 1 :] if "--" in words else operands(words[1:], _VALUED)
        from_elsewhere = paths != given and given[:1] != ["HEAD"]
        yield from (Touch(path, Fate.MODIFIED if from_elsewhere else Fate.RESTORED) for path in paths)
    elif edits_in_place(words):
        paths = [path for path in operands(words[1:], _SCRIPT_OPTIONS) if path != ".bak"]
        yield from (Touch(path, Fate.MODIFIED) for path in paths[_SCRIPT_OPTIONS.isdisjoint(words) :])
    elif program in FORMATTERS and all(re.search(r"\w\.\w+$", path) for path in given):
        yield from (Touch(path, Fate.MODIFIED) for path in given)
    elif program in ("touch", "truncate", "set-content", "add-content", "out-file"):
        paths = operands(words[1:], _VALUED)
        yield from (Touch(path, Fate.MODIFIED) for path in (paths if program[0] == "t" else paths[:1]))


def _transfers(given: list[str], moves: bool) -> Iterator[Touch]:
    *sources, target = given
    for source in sources:
        name = posixpath.basename(source.rstrip("/"))
        lacks_suffix = "." in name[1:] and "." not in posixpath.basename(target)
        into_folder = len(sources) > 1 or target.endswith(("/", ".")) or lacks_suffix
        path = f"{target}/{name}" if into_folder else target
        yield Touch(path, Fate.MOVED, source) if moves else Touch(path, Fate.MODIFIED)


class Ledger:
    """The files changed so far, by their full paths."""

    def __init__(self, project: str | None) -> None:
        self.project = join("", project or "")
        self._prefix = f"{self.project.lower().rstrip('/')}/"
        self.committed = -1  # The order of the last commit: git restores no change from before it.
        self.files: dict[str, File] = {}

    def shown(self, path: str) -> str:
        size = len(self._prefix)
        return path[size:] if self.project and path[:size].lower() == self._prefix else path

    def is_scratch(self, path: str) -> bool:
        return path != self.project and self.shown(path) == path and bool(_SCRATCH.match(path))

    def note_step(self, step: Step, folder: str, place: Place) -> bool:
        """Whether the list now holds all that the step did to files."""
        if step.program == "rmdir":  # A folder that was moved, and then emptied.
            for typed in operands(step.words[1:]):
                self.files.pop(join(folder, typed), None)
        elif "--hard" in step.words and step.verb == "git reset":
            self._sweep(folder, Fate.RESTORED, place)
        found = touches(step)
        if found is None:
            return self.is_scratch(folder)
        complete = True
        for typed, fate, origin in found:
            path, source = join(folder, typed), origin and join(folder, origin)
            if self.is_scratch(path) or _GENERATED.search(path):
                if source and not self.is_scratch(source) and not _GENERATED.search(source):
                    self.note(source, Fate.DELETED, place)
            elif _UNNAMED.search(path) or (path == folder and fate is not Fate.MOVED):
                complete &= path.startswith("$") and "/" not in path and step.effect is not Effect.EDITS
                self._sweep(path, fate, place)
            elif source and not self.is_scratch(source) and not _GENERATED.search(source):
                self.move(source, path, place)
            else:
                self.note(path, Fate.MODIFIED if source else fate, place, sweep=True)
        return complete

    def note(self, path: str, fate: Fate, place: Place, sweep: bool = False) -> None:
        known = self.files.get(path)
        if known is None:
            if not (sweep and self._sweep(path, fate, place)) or fate is Fate.DELETED:
                self.files[path] = file = File(self.shown(path), fate, place.turn, place)
                file.outside = bool(self.project) and file.path == path
                file.incidental = file.path == path and bool(_SCRATCH.match(path) or _DOTFILE.match(path))
            return
        if fate is Fate.RESTORED and known.place.order <= self.committed:
            return
        if known.fate in (Fate.DELETED, Fate.RESTORED) and fate is Fate.ADDED:
            known.fate = Fate.MODIFIED
        elif fate not in (Fate.MODIFIED, Fate.ADDED) or known.fate in (Fate.DELETED, Fate.RESTORED):
            known.fate = fate
        known.place, known.changes = place, known.changes + 1

    def _sweep(self, pattern: str, fate: Fate, place: Place) -> bool:
        """Removing or restoring a folder or a glob reaches the listed files in it."""
        if fate not in (Fate.DELETED, Fate.RESTORED) or len(self.files) > _MAX_SWEPT:
            return False
        depth, is_glob = pattern.count("/"), "*" in pattern
        reached = [
            path
            for path, file in self.files.items()
            if path.startswith(f"{pattern}/") or (is_glob and path.count("/") == depth and fnmatchcase(path, pattern))
            if fate is Fate.DELETED or (file.fate is Fate.MODIFIED and file.place.order > self.committed)
        ]
        for path in reached:
            self.note(path, fate, place)
        return bool(reached)

    def move(self, source: str, target: str, place: Place) -> None:
        inner = [path for path in self.files if path.startswith(f"{source}/")] if len(self.files) <= _MAX_SWEPT else []
        for old in (source, *inner):
            new = target + old[len(source) :]
            origin = self._origin(old)
            before = self.files.pop(old, None)
            self.files.pop(new, None)
            self.note(new, Fate.MOVED, place)
            file = self.files[new]
            file.moved_from = origin if origin != file.path else self.shown(old)
            if before:
                file.first_turn, file.changes = before.first_turn, before.changes + 1
                file.fate = before.fate if before.fate is Fate.DELETED else Fate.MOVED

    def _origin(self, path: str) -> str:
        """Where it was before any move since the last commit, its own or its folder's: that is the path git knows."""
        head = path
        while head:
            file = self.files.get(head)
            if file and file.fate is Fate.MOVED and file.place.order > self.committed:
                return file.moved_from + path[len(head) :]
            head = head.rpartition("/")[0]
        return self.shown(path)

    def newest_first(self) -> list[File]:
        return sorted(self.files.values(), key=lambda file: -file.place.order)
