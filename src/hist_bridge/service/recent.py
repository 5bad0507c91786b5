"""The conversations that changed lately, for a process that has just started. A whole `History` takes longer."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from hist_bridge.config import Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation
from hist_bridge.sources.base import Ref, Source
from hist_bridge.sources.registry import classes_in_use
from hist_bridge.survey import Found, masked_glance, newest_copies, newest_first

if TYPE_CHECKING:
    from hist_bridge.history import History

_FILE_TIME_LAG_SECONDS = 60
"""How far a file's time may be behind that of its last record, on a coarse or a remote file system."""


class Recent:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        sources = (source_class(settings) for source_class in classes_in_use(settings))
        self._sources = {source.name: source for source in sources if source.enabled}

    @cached_property
    def history(self) -> History:
        """For the rare questions that take all of it."""
        from hist_bridge.history import History

        return History(self._settings)

    def changed_since(self, moment: float, in_databases: bool) -> list[Found]:
        """At least those, subagents too, newest first. Of the sources that have databases, or of the others."""
        sources = [source for source in self._sources.values() if source.has_databases is in_databases]
        find = self._not_excluded if self._settings.exclude else _discovered
        found = [each for source in sources for each in find(source, moment - _FILE_TIME_LAG_SECONDS)]
        return sorted(found, key=newest_first)

    def sketch(self, ref: Ref) -> Conversation:
        return self._sources[ref.source].sketch(ref)

    def _not_excluded(self, source: Source, since: float) -> list[Found]:
        """An old subagent can hide its parent, so this takes a whole survey."""
        survey = self.history.survey(source.name)
        shown = (*survey.conversations, *survey.subagents)
        return [each for each in shown if each.ref.modified >= since and not self.history.kept.holds(each.ref)]


def _discovered(source: Source, since: float) -> list[Found]:
    found = []
    for ref in source.discover_since(since).refs:
        with suppress(UnreadableError):
            if not (glance := masked_glance(source, ref)).empty:
                found.append(Found(ref, glance))
    return newest_copies(found)
