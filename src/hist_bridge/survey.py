"""What conversations there are, kept in memory between calls and patched with what one look at the files shows."""

from __future__ import annotations

import os
import threading
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Sequence
from itertools import chain, compress, count, takewhile
from operator import is_, ne
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple, TypeVar

from hist_bridge.cancellation import checkpoint
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation, Kind
from hist_bridge.redact import mask
from hist_bridge.sources.base import Discovery, Glance, Ref, Source
from hist_bridge.sources.listing import FileVersion, restated, version_in, version_of

RefKey = tuple[str, str, str]
"""A ref's source, id and path: one stored copy of a conversation, whatever its state."""
_Item = TypeVar("_Item")
_FEW_CHANGES = 64


def key_of(ref: Ref) -> RefKey:
    return ref.source, ref.id, ref.path


class Found(NamedTuple):
    ref: Ref
    glance: Glance


def masked_glance(reader: Source, ref: Ref) -> Glance:
    glance = reader.glance(ref)
    project, began_in = (folder and mask(folder) for folder in (glance.project, glance.began_in))
    return glance._replace(project=project, began_in=began_in)


def is_empty(conversation: Conversation) -> bool:
    """Whether it holds no more than local commands and the client's notices."""
    return not any(message.kind in (Kind.PROMPT, Kind.REPLY, Kind.SUMMARY) for message in conversation.messages)


def newest_first(found: Found) -> tuple[float, str, str]:
    """The order of every list."""
    return -(found.glance.updated or 0), found.ref.id, found.ref.source


def newest_copies(found: list[Found]) -> list[Found]:
    """Of one source's conversations, each once, though it be under several roots."""
    if len(found) < 2:
        return found
    oldest_first = sorted(found, key=lambda each: (each.glance.updated or 0, each.ref.size, each.ref.path))
    # Subagents' ids are short, and those of different parents can clash.
    return list({(each.ref.id, each.glance.parent_id): each for each in oldest_first}.values())


class Survey(NamedTuple):
    """Each conversation once, newest first. A sequence stays the same object for as long as it holds."""

    conversations: Sequence[Found]
    subagents: Sequence[Found]
    hidden: frozenset[Ref]  # What is excluded, and so in neither of the above.
    problems: list[str]  # The caller's own, to add to.


_NOTHING = Survey((), (), frozenset(), [])


class Families:
    """Which subagents belong to which conversation."""

    def __init__(self, subagents: Sequence[Found]) -> None:
        self.subagents = subagents
        self._parents = {(each.ref.source, each.ref.id): each.glance.parent_id for each in subagents}
        self._children: dict[tuple[str, str | None], list[Found]] = {}
        for found in subagents:
            self._children.setdefault((found.ref.source, found.glance.parent_id), []).append(found)

    def ancestor_ids(self, source: str, parent_id: str | None) -> list[str]:
        """From this parent up to the conversation that began it all."""
        ids: list[str] = []
        while parent_id and parent_id not in ids:
            ids.append(parent_id)
            parent_id = self._parents.get((source, parent_id))
        return ids

    def descendants(self, ref: Ref) -> list[Found]:
        found = list(self._children.get((ref.source, ref.id), ()))
        expanded = {ref.id}
        for child in found:
            if child.ref.id not in expanded:
                expanded.add(child.ref.id)
                found += self._children.get((ref.source, child.ref.id), ())
        return found


def difference(old: Sequence[_Item], new: Sequence[_Item]) -> tuple[list[_Item], list[_Item]]:
    """What left and what came, by identity. The common start and end, usually nearly all, are skipped quickly."""
    if old is new:
        return [], []
    start = sum(takewhile(bool, map(is_, old, new)))
    old, new = old[start:], new[start:]
    end = sum(takewhile(bool, map(is_, reversed(old), reversed(new))))
    old, new = old[: len(old) - end], new[: len(new) - end]
    before, after = set(map(id, old)), set(map(id, new))
    return [item for item in old if id(item) not in after], [item for item in new if id(item) not in before]


class SourceFiles:
    """One source's refs. A traced discovery is not repeated while its folders list the same names.

    Neither a folder's time nor a watcher would do: the first misses an append, and the second promises nothing.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._roots: list[Path] = []
        self._discovery = Discovery()
        self._paths: list[str] = []
        self._versions: list[FileVersion | None] = []
        self.refs: Sequence[Ref] = ()
        """As of the last look. A ref that has not changed stays the same object."""
        self.problems: Sequence[str] = ()

    def look(self) -> None:
        with self._lock:
            if not (self._has_same_files() and self._restate()):
                self._discover()

    def _has_same_files(self) -> bool:
        found = self._discovery
        return (
            found.is_traced
            and not found.problems
            and self._source.roots == self._roots
            and all(version_of(path) == version for path, version in found.consulted.items())
            and all(_names_in(folder) == names for folder, names in found.listed.items())
        )

    def _restate(self) -> bool:
        """False if a file is gone or is no file any more."""
        changed = {}
        try:
            versions: list[FileVersion | None] = list(map(version_in, map(os.stat, self._paths)))
            for place in compress(count(), map(ne, versions, self._versions)):
                stat = os.stat(self._paths[place])
                if not S_ISREG(stat.st_mode):
                    return False
                versions[place] = version_in(stat)
                if (ref := restated(self.refs[place], stat)) != self.refs[place]:
                    changed[place] = ref
        except OSError:
            return False
        if changed:
            self.refs = list(map(changed.get, count(), self.refs))
        self._versions = versions
        return True

    def _discover(self) -> None:
        roots = self._source.roots
        found = self._source.discover()
        self.refs = _reusing(self.refs, found.refs)
        self._roots, self._discovery, self.problems = roots, found, found.problems
        if found.is_traced:
            self._paths = [ref.path for ref in self.refs]
            self._versions = [None] * len(self.refs)


def _names_in(folder: str) -> list[str] | None:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError:
        return None


class _Glances:
    """Refs with their glances, at a cost that follows the number of refs that changed."""

    def __init__(self, glance: Callable[[Ref], Glance]) -> None:
        self._glance = glance
        self._refs: Sequence[Ref] = ()
        self.by_id: dict[str, list[Found]] = {}  # Without the empty ones.
        self.unreadable: dict[Ref, str] = {}

    def update(self, refs: Sequence[Ref]) -> set[str]:
        """Returns the ids that changed. If it raises, nothing has."""
        gone, came = difference(self._refs, refs)
        arrived, unreadable = [], {}
        # A file that could not be read may only have been locked.
        for ref in [*self.unreadable.keys() - gone, *came]:
            checkpoint()
            try:
                if not (glance := self._glance(ref)).empty:
                    arrived.append(Found(ref, glance))
            except UnreadableError as error:
                unreadable[ref] = str(error)
        self._refs, self.unreadable = refs, unreadable
        for ref in gone:
            if others := [found for found in self.by_id.pop(ref.id, ()) if found.ref is not ref]:
                self.by_id[ref.id] = others
        for found in arrived:
            self.by_id.setdefault(found.ref.id, []).append(found)
        return {ref.id for ref in gone} | {found.ref.id for found in arrived}


class SourceSurvey:
    """One source's survey. `stand_ins` is told the ids that have an original, and `hidden_among` all that there is."""

    def __init__(
        self,
        files: SourceFiles,
        glance: Callable[[Ref], Glance],
        stand_ins: Callable[[Collection[str]], list[Ref]],
        hidden_among: Callable[[list[Found]], Collection[Ref]] | None,
    ) -> None:
        self.files = files
        self._find_stand_ins = stand_ins
        self._hidden_among = hidden_among
        self._lock = threading.Lock()
        self._originals, self._stand_ins = _Glances(glance), _Glances(glance)
        self._stand_in_refs: Sequence[Ref] = ()
        self._changed_ids: set[str] = set()
        self._hidden: frozenset[Ref] = frozenset()
        self._shown: dict[str, list[Found]] = {}
        self._conversations: Sequence[Found] = ()
        self._subagents: Sequence[Found] = ()
        self._families = Families(self._subagents)

    def update(self) -> Survey:
        """As of the last look at the files."""
        with self._lock:
            self._changed_ids |= self._originals.update(self.files.refs)
            self._stand_in_refs = _reusing(self._stand_in_refs, self._find_stand_ins(self._originals.by_id.keys()))
            self._changed_ids |= self._stand_ins.update(self._stand_in_refs)
            if self._changed_ids:
                self._apply_exclusion()
                self._show_changes()
            unreadable = [*self._originals.unreadable.values(), *self._stand_ins.unreadable.values()]
            return Survey(self._conversations, self._subagents, self._hidden, [*self.files.problems, *unreadable])

    def with_id(self, id_: str) -> list[Found]:
        """What the last update showed under this whole id."""
        with self._lock:
            return self._shown.get(id_, [])

    def families(self) -> Families:
        """As of the last update."""
        with self._lock:
            if self._families.subagents is not self._subagents:
                self._families = Families(self._subagents)
            return self._families

    def _apply_exclusion(self) -> None:
        if self._hidden_among:
            everything = chain.from_iterable([*self._originals.by_id.values(), *self._stand_ins.by_id.values()])
            hidden = frozenset(self._hidden_among(list(everything)))
            self._changed_ids.update(ref.id for ref in hidden ^ self._hidden)
            self._hidden = hidden

    def _show_changes(self) -> None:
        left: list[Found] = []
        came: list[Found] = []
        for id_ in self._changed_ids:
            left += self._shown.pop(id_, ())
            copies = self._originals.by_id.get(id_) or self._stand_ins.by_id.get(id_, [])
            if shown := newest_copies([found for found in copies if not self._hidden or found.ref not in self._hidden]):
                self._shown[id_] = shown
                came += shown
        self._changed_ids = set()
        self._conversations = _patched(self._conversations, _of_kind(left, False), _of_kind(came, False))
        self._subagents = _patched(self._subagents, _of_kind(left, True), _of_kind(came, True))


class MergedSurvey:
    """The surveys of several sources as one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._parts: dict[str, Survey] = {}
        self._whole = _NOTHING

    def update(self, parts: dict[str, Survey]) -> Survey:
        """`parts` is by source, and always of the same ones."""
        with self._lock:
            pairs = [(self._parts.get(name, _NOTHING), part) for name, part in parts.items()]
            conversations, subagents, hidden, _ = self._whole
            conversations = _merged(
                conversations, [difference(old.conversations, new.conversations) for old, new in pairs]
            )
            subagents = _merged(subagents, [difference(old.subagents, new.subagents) for old, new in pairs])
            if any(old.hidden is not new.hidden for old, new in pairs):
                hidden = frozenset(ref for part in parts.values() for ref in part.hidden)
            problems = [problem for part in parts.values() for problem in part.problems]
            self._parts, self._whole = parts, Survey(conversations, subagents, hidden, problems)
            return self._whole


def _reusing(old: Sequence[Ref], new: Sequence[Ref]) -> Sequence[Ref]:
    """`new`, made of the objects in `old` wherever they are equal."""
    if new == old or not new:
        return old if new else ()
    unchanged = {ref: ref for ref in old}
    return [unchanged.get(ref, ref) for ref in new] if old else list(new)


def _of_kind(found: list[Found], subagents: bool) -> list[Found]:
    return [each for each in found if (each.glance.parent_id is not None) == subagents]


def _merged(ordered: Sequence[Found], changes: list[tuple[list[Found], list[Found]]]) -> Sequence[Found]:
    return _patched(ordered, [f for left, _ in changes for f in left], [f for _, came in changes for f in came])


def _patched(ordered: Sequence[Found], left: list[Found], came: list[Found]) -> Sequence[Found]:
    """A new list, since other threads may be reading the old one."""
    if not left and not came:
        return ordered
    if len(left) + len(came) > _FEW_CHANGES:
        leaving = set(map(id, left))
        return sorted([found for found in ordered if id(found) not in leaving] + came, key=newest_first)
    patched = list(ordered)
    for found in left:
        del patched[patched.index(found, bisect_left(patched, newest_first(found), key=newest_first))]
    for found in came:
        insort(patched, found, key=newest_first)
    return patched
