"""What one search covers. It comes from the sources, so the index can show nothing that they no longer have."""

from __future__ import annotations

from collections.abc import Callable

from hist_bridge.history import Found, Survey
from hist_bridge.index.catalogue import Document, Key, current
from hist_bridge.index.evidence import Candidate
from hist_bridge.sources.base import Ref

_MAX_SUBAGENT_DEPTH = 8


class Scope:
    """Conversations, newest first, each with its subagents at any depth."""

    def __init__(self, survey: Survey, accepts: Callable[[Found], bool] | None = None) -> None:
        self.conversations = list(filter(accepts, survey.conversations)) if accepts else survey.conversations
        self._subagents: dict[tuple[str, str], list[Found]] = {}
        parents = {found.ref[:2]: found.glance.parent_id for found in survey.subagents}
        for found in survey.subagents:
            top = found.ref[:2]
            for _ in range(_MAX_SUBAGENT_DEPTH):
                top = (top[0], parents.get(top) or top[1])
            self._subagents.setdefault(top, []).append(found)

    def files(self) -> list[Found]:
        if not self._subagents:
            return self.conversations
        return [file for found in self.conversations for file in (found, *self._subagents.get(found.ref[:2], ()))]

    def candidates(
        self, documents: dict[Key, Document], unreadable: Callable[[Ref], object]
    ) -> tuple[list[Candidate], int]:
        """What can be searched now, and how many conversations cannot be, in whole or in part."""
        candidates, unsearched = [], 0
        for ref, _ in self.conversations:
            document = current(documents, ref)
            if document is None:
                unsearched += not unreadable(ref)
            elif document.entry:
                candidates.append(candidate := Candidate(document.entry, document.id, ref.size, {}))
                complete = True
                for child, _ in self._subagents.get(ref[:2], ()) if self._subagents else ():
                    if document := current(documents, child):
                        candidate.subagents[document.id] = child.id
                        candidate.size += child.size
                    elif not unreadable(child):
                        complete = False
                unsearched += not complete
        return candidates, unsearched
