"""`search_conversations`, and the upkeep of the index. The index is imported on first use: a server must start fast."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hist_bridge.errors import BridgeError
from hist_bridge.history import Found
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.replies import cause, fit, unread
from hist_bridge.service.request import Request

if TYPE_CHECKING:
    from hist_bridge.index.index import Index
    from hist_bridge.index.search.searcher import Answer

_MOST_IN_A_REPLY = 50  # More never fit.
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


def prime(bridge: Bridge) -> None:
    """Saves a list from reading the files that the catalogue knows."""
    with suppress(BridgeError):
        if os.path.isdir(bridge.defaults.cache_folder):
            _index(bridge).prime()


def start_backlog(bridge: Bridge) -> None:
    _index(bridge).keeper.start_backlog()


def search_conversations(
    request: Request,
    query: str,
    source: str | None = None,
    limit: int = 10,
    project: str | None = None,
    since: str | None = None,
) -> dict[str, Any]:
    return reply_to(request, find(request, query, source, limit, project, since))


def find(
    request: Request, query: str, source: str | None, limit: int, project: str | None, since: str | None
) -> Answer:
    if limit < 1:
        raise BridgeError("limit must be 1 or more.")
    index, serving = _index(request.bridge), request.is_tool_call
    filters, caller = request.filters(project, since), request.caller

    def accepts(found: Found) -> bool:
        ref = found.ref
        return not (caller and ref.id == caller.id and ref.source == caller.source) and filters.accepts(found)

    limit = min(limit, _MOST_IN_A_REPLY) if serving else limit
    answer = index.searcher.search(query, source, accepts if caller or project or since else None, limit)
    if answer.unsearched and serving:
        index.keeper.start_backlog()
    return answer


def reply_to(request: Request, answer: Answer) -> dict[str, Any]:
    results = request.entries_data([hit.entry for hit in answer.hits])
    for result, hit in zip(results, answer.hits, strict=True):
        result.update({"snippet": hit.snippet, "turn": hit.turn}, **{"subagent": hit.subagent} if hit.subagent else {})
    notes = []
    if answer.partial:
        notes.append("No conversation has all these words. These are the best partial matches.")
    if answer.trouble:
        notes.append(cause(answer.trouble))
    elif answer.unsearched:
        remedy = "Ask again shortly" if request.is_tool_call else "Run `hist-bridge index`, or search with --wait,"
        notes.append(f"{answer.unsearched} conversations are not searched yet. {remedy} for the rest.")
    if request.is_tool_call and (fitting := fit(results)) < len(results):
        notes.append(f"Only the best {fitting} fit in a reply.")
        del results[fitting:]
    note = {"note": " ".join(notes)} if notes else {}
    return {"results": results, "unsearched": answer.unsearched} | note | unread(answer.problems)


def build_index(bridge: Bridge, rebuild: bool = False, progress: Progress | None = None) -> IndexHealth:
    """Returns when everything is indexed. If a server is at it already, this waits for that."""
    index = _index(bridge)
    if rebuild:
        index.database.discard()
    done = threading.Event()

    def report(progress: Progress) -> None:
        while not done.wait(_PROGRESS_SECONDS):
            index.prime()
            progress(*index.keeper.progress())

    if progress:
        threading.Thread(target=report, args=(progress,), daemon=True).start()
    try:
        index.keeper.complete(low_priority=False)
    finally:
        done.set()
    return index_health(bridge)


def index_health(bridge: Bridge) -> IndexHealth:
    """It builds nothing."""
    from hist_bridge.index.search.scope import Scope

    index = _index(bridge)
    index.prime()
    coverage = Scope(bridge.history.survey()).coverage(index.catalogue.documents, index.keeper.failure)
    database, unreadable = index.database, tuple(map(cause, coverage.problems))
    counts = len(coverage.candidates), coverage.unsearched
    return IndexHealth(database.path, database.size(), *counts, database.obstacle(), unreadable)
