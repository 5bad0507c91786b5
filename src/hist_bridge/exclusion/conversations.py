"""Which conversations are hidden: those that worked in an excluded folder at any time, with their subagents."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from hist_bridge.config import Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Address, Conversation
from hist_bridge.sources.base import Glance, Ref, Source

if TYPE_CHECKING:
    from hist_bridge.exclusion.entries import ExcludeEntry

_UNNAMED = "A file that may belong to an excluded project could not be read."
_MAX_DEPTH = 16


class Exclusion:
    def __init__(self, settings: Settings) -> None:
        self.active = bool(settings.exclude)
        self.matched: set[str] = set()
        """The entries that have hidden something so far."""
        self._home = str(settings.home)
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
            self._folders.look_again()
            while True:
                if self._aliases_judged != len(self._folders.aliases):
                    self._aliases_judged = len(self._folders.aliases)
                    self._verdicts.clear()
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
        if found:
            self._hidden_ids[found[0][0].source] = families
        return {each[0] for each, verdict in judged if verdict is None or _family(*each, parents) in families}

    def hid(self, address: Address) -> bool:
        """Whether `hidden` last found that conversation to be excluded."""
        return address.id in self._hidden_ids.get(address.source, ())

    def hides(self, conversation: Conversation) -> bool:
        """For one that no source lists, such as a saved copy."""
        if not self.active:
            return False
        from hist_bridge.exclusion.places import touched_paths, working_folders

        if self.covers(*working_folders(conversation)):
            return True
        with self._lock:
            return self._folders.holding(touched_paths(conversation, self._home)) is not None

    def covers(self, *folders: str | None) -> bool:
        """Whether any of them is an excluded folder, or inside one."""
        if not self.active:
            return False
        with self._lock:
            self._folders.look_again()
            covered = any(map(self._remembering(), filter(None, folders)))
            self._folders.save()
        return covered

    def tellable(self, problems: Iterable[str]) -> list[str]:
        """An agent names its files after the project, so the path of one that is unreadable can give the name away."""
        with self._lock:
            return [_UNNAMED if self.active and self._folders.is_named_in(each) else each for each in problems]

    def _remembering(self) -> Callable[[str], bool]:
        """For one pass only: a folder can become a worktree while a server runs."""
        answers: dict[str, ExcludeEntry | None] = {}

        def covers(folder: str) -> bool:
            if folder not in answers:
                answers[folder] = self._folders.covering(folder)
            if entry := answers[folder]:
                self.matched.add(entry.text)
            return entry is not None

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
                self.matched.add(places.touched)
            hidden = any(map(covers, places.folders)) or bool(places.touched)
        self._verdicts[ref[:3]] = (ref.stamp, hidden)
        return hidden


def _family(ref: Ref, glance: Glance, parents: dict[str, str]) -> str:
    """The id of the conversation that started it, at whatever depth."""
    id_ = glance.parent_id or ref.id
    for _ in range(_MAX_DEPTH if glance.parent_id else 0):
        id_ = parents.get(id_, id_)
    return id_
