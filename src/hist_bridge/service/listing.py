"""`list_sources` and `list_conversations`."""

from __future__ import annotations

import os
import time
from typing import Any

from hist_bridge.errors import BadPageError, BridgeError
from hist_bridge.history import Found
from hist_bridge.model import Entry
from hist_bridge.render.quoting import clip
from hist_bridge.service import search
from hist_bridge.service.replies import cause, fit, unread
from hist_bridge.service.request import Request

_PATIENCE_SECONDS = 5
_MAX_QUERY_CHARS = 1000
_MOST_ON_A_PAGE = 100  # More never fit.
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
) -> dict[str, Any]:
    """For an agent, the reply is bounded in bytes and in time; the command line gets all that it asks for."""
    if limit < 1:
        raise BridgeError("limit must be 1 or more.")
    if len(query or "") > _MAX_QUERY_CHARS:
        raise BridgeError(
            f"query is a few words of a title or an opening request, at most {_MAX_QUERY_CHARS} characters."
        )
    bounded = request.is_tool_call
    deadline = time.monotonic() + _PATIENCE_SECONDS if bounded else float("inf")
    filters, after = request.filters(project, since), _read_place(page) if page else None
    search.prime(request.bridge)
    survey = request.history.survey(source)
    candidates = [f for f in survey.conversations if (after is None or _place(f) >= after) and filters.accepts(f)]
    words, most = (query or "").casefold().split(), min(limit, _MOST_ON_A_PAGE) if bounded else limit
    matches: list[tuple[Found, Entry]] = []
    following: Found | None = None
    reply: dict[str, Any] = {}
    for number, found in enumerate(candidates):
        if number and time.monotonic() > deadline:
            following, reply["note"] = found, "Reading took a while, so this page ends early. nextPage goes on."
            break
        entry = next(request.history.entries([found], survey.problems), None)
        if entry and all(word in f"{entry.title}\n{entry.opening}".casefold() for word in words):
            if len(matches) == most:
                following = found
                break
            matches.append((found, entry))
    shown = request.entries_data([entry for _, entry in matches])
    if bounded and (fitting := fit(shown)) < len(shown):
        shown, following = shown[:fitting], matches[fitting][0]
    return {"conversations": shown, "nextPage": following and _write_place(following)} | reply | unread(survey.problems)


def _place(found: Found) -> tuple[float, str, str]:
    return -(found.glance.updated or 0), found.ref.id, found.ref.source


def _write_place(found: Found) -> str:
    return f"{found.glance.updated or 0!r}~{found.ref.source}~{found.ref.id}"


def _read_place(page: str) -> tuple[float, str, str]:
    try:
        updated, source, id_ = page.split("~", 2)
        return -float(updated), id_, source
    except ValueError:
        raise BadPageError from None
