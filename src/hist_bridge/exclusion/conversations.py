"""Which conversations are hidden: those that worked in an excluded folder at any time, with their subagents."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from functools import cache

from hist_bridge.config import Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Address
from hist_bridge.projects import HASH_CLUE
from hist_bridge.sources.base import Glance, Ref, Source

_UNNAMED = "A file that may belong to an excluded project could not be read."
_MAX_DEPTH = 16


class Exclusion:
    def __init__(self, settings: Settings) -> None:
        self.active = bool(settings.exclude)
        self._entries = settings.exclude
        self._folders_seen: set[str] = set()  # Those that were found to be covered.
        self._touched: set[str] = set()  # The entries that a file or a command's path was found under.
        self._lock = threading.RLock()
        self._verdicts: dict[tuple[str, str, str], tuple[str, bool]] = {}  # By where it is: its stamp, and if hidden.
        self._aliases_judged = 0
        self._hidden_ids: dict[str, set[str]] = {}
        if self.active:  # Most people exclude nothing, and need not wait for these imports.
            from hist_bridge.exclusion.folders import ExcludedFolders
            from hist_bridge.exclusion.places import PlacesCache

            self._folders = ExcludedFolders(settings)
            self._places = PlacesCache(settings, self._folders)

    def hidden(self, everything: Iterable[tuple[Ref, Glance]], reader: Callable[[Ref], Source]) -> set[Ref]:
        """Of all that one source has. A conversation goes with its subagents and its copies under other roots."""
        if not self.active:
            return set()
        found = list(everything)
        with self._lock:
            while True:
                self._look_again()
                covers = self._remembering()
                verdicts = [self._verdict(ref, glance, reader(ref), covers) for ref, glance in found]
                # An alias that one conversation revealed may cover another that was judged before it.
                if self._aliases_judged == len(self._folders.aliases):
                    break
            self._folders.save()
            self._places.save([ref for ref, _ in found])
        parents = {ref.id: glance.parent_id for ref, glance in found if glance.parent_id}
        judged = list(zip(found, verdicts, strict=True))
        families = {_family(*each, parents) for each, verdict in judged if verdict}
        members = {ref for ref, glance in found if _family(ref, glance, parents) in families} if families else set()
        if found:
            self._hidden_ids[found[0][0].source] = {ref.id for ref in members}
        return members | {ref for (ref, _), verdict in judged if verdict is None}

    def hid(self, address: Address) -> bool:
        """Whether `hidden` last found that conversation to be excluded."""
        return address.id in self._hidden_ids.get(address.source, ())

    def hides(self, ref: Ref, source: Source) -> bool:
        """For one that no survey has, such as a thread's copy."""
        if not self.active:
            return False
        with self._lock:
            self._look_again()
            verdict = self._verdict(ref, source.glance(ref), source, self._remembering())
            self._folders.save()
        return verdict is not False

    def covers(self, *folders: str | None) -> bool:
        """Whether any of them is an excluded folder, or inside one."""
        if not self.active:
            return False
        with self._lock:
            self._look_again()
            covered = any(map(self._remembering(), filter(None, folders)))
            self._folders.save()
        return covered

    def tellable(self, problems: Iterable[str]) -> list[str]:
        """An agent names its files after the project, so the path of one that is unreadable can give the name away."""
        with self._lock:
            return [_UNNAMED if self.active and self._folders.is_named_in(each) else each for each in problems]

    def unmatched(self) -> list[str]:
        """After a survey: the entries that cover no conversation."""
        with self._lock:
            matched = {entry.text for folder in self._folders_seen for entry in self._folders.covering(folder)}
            return [entry for entry in self._entries if entry not in matched | self._touched]

    def unplaced(self) -> int:
        """After a survey: how many folders are hidden only because nothing says where they are."""
        with self._lock:
            return sum(folder.startswith(HASH_CLUE) for folder in self._folders_seen)

    def _look_again(self) -> None:
        self._folders.look_again()
        if self._aliases_judged != len(self._folders.aliases):
            self._aliases_judged = len(self._folders.aliases)
            self._verdicts.clear()

    def _remembering(self) -> Callable[[str], bool]:
        """For one pass only: a folder can become a worktree while a server runs."""

        @cache
        def covers(folder: str) -> bool:
            if covered := self._folders.covers(folder):
                self._folders_seen.add(folder)
            return covered

        return covers

    def _verdict(self, ref: Ref, glance: Glance, source: Source, covers: Callable[[str], bool]) -> bool | None:
        """None if it cannot be read now. Then it is hidden, but its family is not."""
        stamp, hidden = self._verdicts.get(ref[:3], (None, True))
        if stamp == ref.stamp:
            return hidden
        if not (hidden := bool(glance.project and covers(glance.project))):
            try:
                places = self._places.of(ref, glance.project, source)
            except UnreadableError:
                return None
            if places.touched:
                self._touched.add(places.touched)
            hidden = any(map(covers, places.folders)) or bool(places.touched)
        self._verdicts[ref[:3]] = (ref.stamp, hidden)
        return hidden


def _family(ref: Ref, glance: Glance, parents: dict[str, str]) -> str:
    """The id of the conversation that started it, at whatever depth."""
    id_ = glance.parent_id or ref.id
    for _ in range(_MAX_DEPTH if glance.parent_id else 0):
        id_ = parents.get(id_, id_)
    return id_
