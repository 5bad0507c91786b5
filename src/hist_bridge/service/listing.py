"""`list_sources` and `list_conversations`."""

from __future__ import annotations

import math
import os
import time
from bisect import bisect_left
from itertools import islice
from typing import Any, NamedTuple

from hist_bridge.cancellation import checkpoint
from hist_bridge.errors import BadPageError, BridgeError, UnreadableError
from hist_bridge.model import Entry
from hist_bridge.render.quoting import clip
from hist_bridge.service import search
from hist_bridge.service.filters import endings
from hist_bridge.service.replies import cause, fit, unread
from hist_bridge.service.request import Request
from hist_bridge.survey import Found, newest_first

_PATIENCE_SECONDS = 5
_MAX_QUERY_CHARS = 1000
_MOST_ON_A_PAGE = 100  # More never fit.
_MOST_TURNS = 500  # So that one entry always fits.
_MAX_ROOTS = 8


def list_sources(request: Request) -> dict[str, Any]:
    sources = []
    for source in request.history.sources.values():
        found = request.history.discover(source.name) if source.enabled else None
        available = found is not None and (bool(found.refs) or any(map(os.path.exists, source.roots)))
        if found is None:
            note = "Off. " + (source.hint or f"sources.{source.name}.enabled is false in config.json.")
        elif found.problems:
            note = f"{len(found.problems)} could not be read, such as {cause(found.problems[0])}"
        else:
            note = source.hint if available else f"No history here. Set sources.{source.name}.root if it is elsewhere."
        roots = [clip(str(root).encode(errors="replace").decode(), 260) for root in source.roots[:_MAX_ROOTS]]
        sources.append(
            {"source": source.name, "enabled": source.enabled, "available": available, "roots": roots, "note": note}
        )
    return {"sources": sources}


def list_conversations(
    request: Request,
    source: str | None = None,
    project: str | None = None,
    query: str | None = None,
    limit: int = 20,
    since: str | None = None,
    page: str | None = None,
    *,
    until: str | None = None,
    ended: str | None = None,
    file: str | None = None,
    commit: str | None = None,
) -> dict[str, Any]:
    """For an agent, the reply is bounded in bytes and in time; the command line gets all that it asks for."""
    if limit < 1:
        raise BridgeError("limit must be 1 or more.")
    after = _read_place(page) if page else None
    search.read_catalogue(request.bridge, again=bool(query or ended))
    filters, sieve = request.filters(project, since, until), _Sieve(request, query, ended, file, commit)
    conversations, _, _, problems = request.history.survey(source)
    start = bisect_left(conversations, after, key=newest_first) if after else 0
    # From here on, so that the size of a history never costs the answer.
    deadline = time.monotonic() + _PATIENCE_SECONDS if request.is_tool_call else math.inf
    most = min(limit, _MOST_ON_A_PAGE) if request.is_tool_call else limit
    listed: list[_Listed] = []
    following: Found | None = None
    note = {}
    for number, found in enumerate(filter(filters.accepts, islice(conversations, start, None))):
        checkpoint()
        if number and time.monotonic() > deadline:
            following, note = found, {"note": "Reading took a while, so this page ends early. nextPage goes on."}
            break
        if match := sieve.passed(found, problems):
            if len(listed) == most:
                following = found
                break
            listed.append(match)
    shown = request.entries_data([each.entry for each in listed])
    for data, each in zip(shown, listed, strict=True):
        data.update({"turns": each.turns} if each.turns else {})
    if request.is_tool_call and (fitting := fit(shown)) < len(shown):
        shown, following = shown[:fitting], listed[fitting].found
    return {"conversations": shown, "nextPage": following and _write_place(following)} | note | unread(problems)


class _Listed(NamedTuple):
    found: Found
    entry: Entry
    turns: list[int]  # Those that made the file or the commit, if one was asked for.


class _Sieve:
    """The filters that a glance cannot answer."""

    def __init__(
        self, request: Request, query: str | None, ended: str | None, file: str | None, commit: str | None
    ) -> None:
        if len(query or "") > _MAX_QUERY_CHARS:
            raise BridgeError(
                f"query is a few words of a title or an opening request, at most {_MAX_QUERY_CHARS} characters."
            )
        self._history = request.history
        self._words = (query or "").casefold().split()
        self._endings = endings(ended)
        self._finders = []
        if file or commit:
            from hist_bridge.service.sought import SoughtCommit, SoughtFile

            self._finders += [search.change_finder(request, SoughtFile(request, file))] if file else []
            self._finders += [search.change_finder(request, SoughtCommit.given(request, commit))] if commit else []

    def passed(self, found: Found, problems: list[str]) -> _Listed | None:
        try:
            made = [finder.made_by(found) for finder in self._finders]
            entry = self._history.entry(found.ref) if all(made) else None
        except UnreadableError as error:
            problems.append(str(error))
            return None
        if entry is None or entry.ending not in self._endings:
            return None
        if not all(word in f"{entry.title}\n{entry.opening}".casefold() for word in self._words):
            return None
        return _Listed(found, entry, sorted({each.turn for some in made for each in some})[-_MOST_TURNS:])


def _write_place(found: Found) -> str:
    return f"{found.glance.updated or 0!r}~{found.ref.source}~{found.ref.id}"


def _read_place(page: str) -> tuple[float, str, str]:
    try:
        updated, source, id_ = page.split("~", 2)
        return -float(updated), id_, source
    except ValueError:
        raise BadPageError from None
