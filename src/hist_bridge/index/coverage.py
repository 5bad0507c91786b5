"""Which conversations the index can answer for. It follows the survey, so it shows nothing that the sources lost."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hist_bridge.index.catalogue import Document, Documents
from hist_bridge.model import Entry
from hist_bridge.sources.base import Ref
from hist_bridge.survey import Families, Found, Survey, difference, key_of, newest_first

_Name = tuple[str, str]  # A conversation's source and id.


@dataclass(slots=True, eq=False)
class Candidate:
    """A conversation that may be a result."""

    found: Found
    entry: Entry
    document: int
    talk_length: int
    work_length: int  # With its subagents'.
    subagents: dict[int, str]  # Their ids, by document.
    is_current: bool  # Else it has grown since it was indexed.


class _Family(NamedTuple):
    """A conversation with its subagents, as the index has them."""

    found: Found
    documents: list[Document]  # Current or not.
    candidate: Candidate | None
    pending: list[Found]


@dataclass(slots=True)
class Shortfall:
    """What keeps an answer from being complete."""

    pending: list[Found] = field(default_factory=list)  # Files, subagents' too, the newest conversation's first.
    unsearched: int = 0  # Conversations with a pending file.
    problems: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Coverage:
    """Of one survey by one state of the index. It is never changed once it is given out."""

    conversations: Sequence[Found] = ()
    documents: Documents = field(default_factory=dict)
    families: dict[_Name, _Family] = field(default_factory=dict)
    owners: dict[int, Candidate] = field(default_factory=dict)  # By document.
    incomplete: dict[_Name, _Family] = field(default_factory=dict)
    claimed: int = 0  # Documents that belong to one of the families.
    candidates: int = 0
    talk_length: int = 0
    work_length: int = 0

    def shortfall(self, accepts: Callable[[Found], bool], failure: Callable[[Ref], str | None]) -> Shortfall:
        """`failure` says why a file could not be read. Such a file is a problem, and no longer pending."""
        shortfall = Shortfall()
        wanted = [family for family in self.incomplete.values() if accepts(family.found)]
        for family in sorted(wanted, key=lambda family: newest_first(family.found)):
            before = len(shortfall.pending)
            for file in family.pending:
                if reason := failure(file.ref):
                    shortfall.problems.append(reason)
                else:
                    shortfall.pending.append(file)
            shortfall.unsearched += len(shortfall.pending) > before
        return shortfall

    def candidate(self, found: Found) -> Candidate | None:
        family = self.families.get(_name(found))
        return family.candidate if family else None

    def unclaimed(self) -> list[Document]:
        claimed = {document.id for family in self.families.values() for document in family.documents}
        return [document for document in self.documents.values() if document.id not in claimed]


class CoverageTracker:
    """Patches the last coverage, so that a search's cost does not follow the number of conversations."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._coverage = Coverage()
        self._subagents = Families(())

    def update(self, survey: Survey, documents: Documents) -> Coverage:
        with self._lock:
            old, subagents = self._coverage, self._subagents
            if subagents.subagents is not survey.subagents:
                subagents = Families(survey.subagents)
            elif old.conversations is survey.conversations and old.documents is documents:
                return old
            left, came = difference(old.conversations, survey.conversations)
            touched = self._touched(subagents, documents).union(map(_name, left))
            gone = set(map(_name, left))
            now = {name: old.families[name].found for name in touched - gone if name in old.families}
            now.update((_name(found), found) for found in came)
            new = replace(old, conversations=survey.conversations, documents=documents)
            new.families, new.owners, new.incomplete = dict(old.families), dict(old.owners), dict(old.incomplete)
            for name in touched.union(now):
                _take_out(new, name)
            for name, found in now.items():
                _put_in(new, name, _family(found, subagents.descendants(found.ref), documents))
            self._coverage, self._subagents = new, subagents
            return new

    def _touched(self, subagents: Families, documents: Documents) -> set[_Name]:
        """The conversations in which a subagent or a document has changed."""
        changed = [
            (found.ref.source, found.ref.id, found.glance.parent_id)
            for side in difference(self._subagents.subagents, subagents.subagents)
            for found in side
        ]
        if documents is not self._coverage.documents and self._coverage.families:
            sides = difference(list(self._coverage.documents.values()), list(documents.values()))
            changed += [(each.key[0], each.key[1], each.glance.parent_id) for side in sides for each in side]
        return {
            (source, family_id)
            for source, id_, parent_id in changed
            for known in (self._subagents, subagents)
            for family_id in known.ancestor_ids(source, parent_id) or [id_]
        }


def _name(found: Found) -> _Name:
    return found.ref.source, found.ref.id


def _family(found: Found, subagents: list[Found], documents: Documents) -> _Family:
    held, pending, candidate = [], [], None
    for file in (found, *subagents):
        document = documents.get(key_of(file.ref))
        is_current = document is not None and document.stamp == file.ref.stamp
        if not is_current:
            pending.append(file)
        if document is None:
            continue
        held.append(document)
        if file is found and document.entry and (is_current or (document.stamp and document.size < file.ref.size)):
            lengths = document.talk_length, document.work_length
            candidate = Candidate(found, document.entry, document.id, *lengths, {}, is_current)
        elif candidate and is_current:
            candidate.subagents[document.id] = file.ref.id
            candidate.work_length += document.work_length
    return _Family(found, held, candidate, pending)


def _put_in(coverage: Coverage, name: _Name, family: _Family) -> None:
    coverage.families[name] = family
    coverage.claimed += len(family.documents)
    if family.pending:
        coverage.incomplete[name] = family
    if candidate := family.candidate:
        for document in (candidate.document, *candidate.subagents):
            coverage.owners[document] = candidate
        coverage.candidates += 1
        coverage.talk_length += candidate.talk_length
        coverage.work_length += candidate.work_length


def _take_out(coverage: Coverage, name: _Name) -> None:
    if (family := coverage.families.pop(name, None)) is None:
        return
    coverage.claimed -= len(family.documents)
    coverage.incomplete.pop(name, None)
    if candidate := family.candidate:
        for document in (candidate.document, *candidate.subagents):
            coverage.owners.pop(document, None)
        coverage.candidates -= 1
        coverage.talk_length -= candidate.talk_length
        coverage.work_length -= candidate.work_length
