"""`search_conversations`, and the upkeep of the index. The index is imported on first use: a server must start fast."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hist_bridge.errors import BridgeError
from hist_bridge.history import Found
from hist_bridge.redact import mask
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.replies import cause, fit, unread
from hist_bridge.service.request import Request

if TYPE_CHECKING:
    from hist_bridge.index.changes import ChangeFinder, Sought
    from hist_bridge.index.index import Index
    from hist_bridge.index.search.ranking import Hit
    from hist_bridge.index.search.searcher import SearchOutcome

_MOST_IN_A_REPLY = 50  # More never fit.
_MOST_MISSING_WORDS = 8
_MOST_FURTHER_TURNS = 100
_LOCK_SECONDS = 30
_PROGRESS_SECONDS = 0.2

Progress = Callable[[int, int], None]
"""Called with the bytes of history that are indexed, and with all of them."""


@dataclass(frozen=True, slots=True)
class IndexHealth:
    path: Path
    size: int  # Bytes on disk.
    indexed: int  # Conversations.
    pending: int
    problem: str | None = None
    unreadable: tuple[str, ...] = ()  # Why files were left out, as far as this process has found.


def _index(bridge: Bridge) -> Index:
    from hist_bridge.index.index import Index

    return bridge.part(Index)


def read_catalogue(bridge: Bridge, again: bool = False) -> None:
    """Saves a survey and a list from reading the files that the catalogue knows. Once is enough for most calls."""
    with suppress(BridgeError):
        if os.path.isdir(bridge.defaults.cache_folder) and (again or not _index(bridge).catalogue.documents):
            _index(bridge).read_catalogue()


def start_backlog(bridge: Bridge) -> None:
    _index(bridge).indexer.start_backlog()


def remove_deleted(bridge: Bridge) -> None:
    """Takes the words of what was deleted or hidden off the disk now. It indexes nothing."""
    from hist_bridge.index.database import waiting

    index = _index(bridge)
    index.database.remove_old_files(grace=0)
    if index.database.exists():
        with index.database.open(waiting(time.monotonic() + _LOCK_SECONDS)) as connection:
            index.indexer.tidy(connection)


def change_finder(request: Request, sought: Sought) -> ChangeFinder:
    from hist_bridge.index.changes import ChangeFinder

    return ChangeFinder(request.history, _index(request.bridge), sought)


def search_conversations(
    request: Request,
    query: str,
    source: str | None = None,
    limit: int = 10,
    project: str | None = None,
    since: str | None = None,
    until: str | None = None,
    id_: str | None = None,
) -> dict[str, Any]:
    return reply_to(request, find(request, query, source, limit, project, since, until, id_))


def find(
    request: Request,
    query: str,
    source: str | None,
    limit: int,
    project: str | None,
    since: str | None,
    until: str | None = None,
    id_: str | None = None,
) -> SearchOutcome:
    from hist_bridge.index.search.query import checked
    from hist_bridge.index.search.searcher import Search

    if limit < 1:
        raise BridgeError("limit must be 1 or more.")
    query, limit = checked(query), min(limit, _MOST_IN_A_REPLY) if request.is_tool_call else limit
    if id_:
        if project or since or until:
            raise BridgeError("id names the one conversation to search, so leave project, since and until out.")
        from hist_bridge.service.search_inside import find_inside

        return find_inside(request, query, source, id_, limit)
    index, history = _index(request.bridge), request.history
    source = source and history.source(source).name
    read_catalogue(request.bridge)
    filters, caller = request.filters(project, since, until), request.caller

    def accepts(found: Found) -> bool:
        ref = found.ref
        if (source and ref.source != source) or (caller and ref.id == caller.id and ref.source == caller.source):
            return False
        return filters.accepts(found)

    survey = history.survey()
    answer = index.searcher.search(Search(query, survey, accepts, limit))
    answer.problems[:0] = history.survey(source).problems if source else survey.problems
    if answer.needs_upkeep and request.is_tool_call:
        index.indexer.start_backlog()
    return answer


def reply_to(request: Request, answer: SearchOutcome) -> dict[str, Any]:
    entries = request.entries_data([hit.entry for hit in answer.hits])
    results = [entry | _hit_data(hit) for entry, hit in zip(entries, answer.hits, strict=True)]
    notes, further_turns = [], answer.further_turns
    if request.is_tool_call and (fitting := fit(results)) < len(results):
        notes.append(f"Only the best {fitting} fit in a reply.")
        if answer.is_inside_one:
            further_turns = sorted([*further_turns, *(hit.turn for hit in answer.hits[fitting:] if not hit.missing)])
        del results[fitting:]
    if partial := sum("missing" in result for result in results):
        which = "These are" if partial == len(results) else f"{partial} of these are"
        notes.append(f"{which} partial matches, which lack some of the words.")
    if further_turns:
        listed = ", ".join(map(str, further_turns[:_MOST_FURTHER_TURNS]))
        notes.append(f"{len(further_turns)} more turns match: {listed}.")
    if answer.trouble:
        notes.append(cause(answer.trouble))
    elif answer.unsearched:
        remedy = "Ask again shortly" if request.is_tool_call else "Run `hist-bridge index`, or search with --wait,"
        notes.append(f"{answer.unsearched} conversations are not searched yet. {remedy} for the rest.")
    note = {"note": " ".join(notes)} if notes else {}
    return {"results": results, "unsearched": answer.unsearched} | note | unread(answer.problems)


def _hit_data(hit: Hit) -> dict[str, Any]:
    missing = [mask(word)[:40] for word in hit.missing[:_MOST_MISSING_WORDS]]
    optional = {"subagent": hit.subagent, "missing": missing}
    return {"snippet": hit.snippet, "turn": hit.turn} | {key: value for key, value in optional.items() if value}


def build_index(bridge: Bridge, rebuild: bool = False, progress: Progress | None = None) -> IndexHealth:
    """Returns when everything is indexed. If a server is at it already, this waits for that."""
    index = _index(bridge)
    if rebuild:
        index.database.discard()
    done = threading.Event()

    def report(progress: Progress) -> None:
        while not done.wait(_PROGRESS_SECONDS):
            index.read_catalogue()
            progress(*index.indexer.progress())

    if progress:
        threading.Thread(target=report, args=(progress,), daemon=True).start()
    try:
        index.indexer.complete(low_priority=False)
    finally:
        done.set()
    return index_health(bridge)


def index_health(bridge: Bridge) -> IndexHealth:
    """It builds nothing."""
    index = _index(bridge)
    index.read_catalogue()
    coverage = index.indexer.coverage(bridge.history.survey(), index.catalogue.documents)
    shortfall = coverage.shortfall(lambda _: True, index.indexer.failure)
    indexed = len({candidate for candidate in coverage.owners.values() if candidate.is_current})
    database, unreadable = index.database, tuple(map(cause, shortfall.problems))
    return IndexHealth(database.path, database.size(), indexed, shortfall.unsearched, database.obstacle(), unreadable)
