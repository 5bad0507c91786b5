"""What one search covers. It comes from the sources, so the index can show nothing that they no longer have."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from hist_bridge.history import Found, Survey
from hist_bridge.index.catalogue import Document, Key, current
from hist_bridge.model import Entry
from hist_bridge.sources.base import Ref

_MAX_SUBAGENT_DEPTH = 8


@dataclass(slots=True, eq=False)
class Candidate:
    """A conversation that may be a result."""

    entry: Entry
    document: int
    length: int  # Bytes of text, with its subagents'.
    subagents: dict[int, str] | None = None  # Their ids, by document.


@dataclass(slots=True)
class Coverage:
    """How much of a scope some documents hold."""

    documents: dict[Key, Document]
    candidates: list[Candidate] = field(default_factory=list)
    pending: list[Found] = field(default_factory=list)  # Files, subagents' too.
    unsearched: int = 0  # Conversations with a pending file.
    problems: list[str] = field(default_factory=list)


class Scope:
    """Conversations, newest first, each with its subagents at any depth."""

    def __init__(self, survey: Survey, accepts: Callable[[Found], bool] | None = None) -> None:
        self._conversations = list(filter(accepts, survey.conversations)) if accepts else survey.conversations
        self._subagents: dict[tuple[str, str], list[Found]] = {}
        parents = {found.ref[:2]: found.glance.parent_id for found in survey.subagents}
        for found in survey.subagents:
            source, top = found.ref.source, found.glance.parent_id or ""
            for _ in range(_MAX_SUBAGENT_DEPTH):
                if not (parent := parents.get((source, top))):
                    break
                top = parent
            self._subagents.setdefault((source, top), []).append(found)

    def coverage(self, documents: dict[Key, Document], failure: Callable[[Ref], str | None]) -> Coverage:
        """`failure` says why a file could not be read. Such a file is a problem, and no longer pending."""
        coverage = Coverage(documents)
        for found in self._conversations:
            ref = found.ref
            document = documents.get(ref[:3])
            children = self._subagents and self._subagents.get(ref[:2])
            # This loop runs over every conversation on every search, so the usual case makes no call.
            if document and document.stamp == ref.stamp and not children:
                if document.entry:
                    coverage.candidates.append(Candidate(document.entry, document.id, document.length))
            else:
                _cover(coverage, found, children or [], failure)
        return coverage


def _cover(coverage: Coverage, found: Found, children: list[Found], failure: Callable[[Ref], str | None]) -> None:
    held: list[tuple[Ref, Document]] = []
    pending = len(coverage.pending)
    for file in (found, *children):
        if document := current(coverage.documents, file.ref):
            held.append((file.ref, document))
        elif reason := failure(file.ref):
            coverage.problems.append(reason)
        else:
            coverage.pending.append(file)
    coverage.unsearched += len(coverage.pending) > pending
    if held and held[0][0] is found.ref and (entry := held[0][1].entry):
        subagents = {document.id: ref.id for ref, document in held[1:]}
        coverage.candidates.append(Candidate(entry, held[0][1].id, sum(each.length for _, each in held), subagents))
