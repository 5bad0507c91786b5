"""One call: who makes it, and from where."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

from hist_bridge.config import expand
from hist_bridge.errors import BridgeError
from hist_bridge.history import History
from hist_bridge.hosts.caller import CallerHint, identify
from hist_bridge.model import Address, Entry
from hist_bridge.projects import ProjectFilter, is_path
from hist_bridge.render.json_text import entry_data
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.filters import Filters, period
from hist_bridge.storage.cache import Cache
from hist_bridge.threads.library import Library

_BRIEF_WAIT = 0.4
_LONG_WAIT = 2.0
_MAX_PROJECT_CHARS = 4096
_KEPT_FILTERS = 8
_FILTER_SECONDS = 60


def _filter_cache(_: History) -> Cache[ProjectFilter]:
    return Cache(_KEPT_FILTERS)


class Request:
    """It sees the files as they were when it first looked, so it serves one call only."""

    def __init__(self, bridge: Bridge, hint: CallerHint | None = None, *, is_tool_call: bool = False) -> None:
        self.bridge = bridge
        self.history = bridge.history.for_one_call()
        self.hint = hint
        """What a host said of the conversation that is calling, if one is."""
        self.is_tool_call = is_tool_call
        """A model reads the reply, so it is bounded in bytes and time, and its advice names tools, not commands."""

    @cached_property
    def threads(self) -> Library:
        return self.bridge.part(Library).for_one_call(self.history)

    @cached_property
    def caller(self) -> Address | None:
        return identify(self.hint, self.history, _BRIEF_WAIT) if self.hint else None

    def await_caller(self) -> Address | None:
        """For an answer that would be wrong without it."""
        if self.caller is None and self.hint:
            self.caller = identify(self.hint, self.history, _LONG_WAIT)
        return self.caller

    @cached_property
    def project(self) -> str:
        """The caller's: where its conversation began, else where it started this process."""
        found = self.caller and self.history.find_all([self.caller]).get(self.caller)
        began = found.glance.project if found else self.hint.project if self.hint else None
        return began or str(self.history.settings.cwd)

    def filters(self, project: str | None, since: str | None = None, until: str | None = None) -> Filters:
        return Filters(self._project_filter((project or "").strip()), *period(since, until))

    def _project_filter(self, wanted: str) -> ProjectFilter | None:
        settings = self.history.settings
        if len(wanted) > _MAX_PROJECT_CHARS:
            raise BridgeError(f"project is a folder or part of its name, of at most {_MAX_PROJECT_CHARS} characters.")
        if wanted == ".":
            return self._recent_filter((".", self.project), partial(ProjectFilter.around, self.project, settings.home))
        if wanted.startswith((".", "~")) and is_path(wanted):
            wanted = str(expand(wanted, settings.home, settings.cwd))
        return self._recent_filter(wanted, partial(ProjectFilter, wanted)) if wanted else None

    def _recent_filter(self, key: Hashable, make: Callable[[], ProjectFilter]) -> ProjectFilter:
        """A filter asks the disk once about each folder's links and worktrees, of which a history has hundreds."""
        return self.bridge.part(_filter_cache).get(key, make, stamp=time.monotonic() // _FILTER_SECONDS)

    def entries_data(self, entries: Sequence[Entry]) -> list[dict[str, Any]]:
        """As replies show them: with their thread, and whether one is the caller."""
        memberships = self.threads.memberships(entry.address for entry in entries)
        shown = [entry_data(entry) for entry in entries]
        for entry, data in zip(entries, shown, strict=True):
            if membership := memberships.get(entry.address):
                data["threadId"] = membership.thread.id
                if membership.continued_in:
                    data["continuedIn"] = str(membership.continued_in)
            if entry.address == self.caller:
                data["current"] = True
        return shown

    def entry_data(self, entry: Entry) -> dict[str, Any]:
        return self.entries_data([entry])[0]
