"""One search of every conversation, from the text of a query to its results."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import apsw

from hist_bridge.index.byte_scan import ByteScan
from hist_bridge.index.coverage import Candidate, Coverage
from hist_bridge.index.database import UNWRITABLE, ReplacedError, StorageError, waiting
from hist_bridge.index.search.occurrences import Occurrences
from hist_bridge.index.search.query import Vocabulary, parse
from hist_bridge.index.search.ranking import Hit, rank
from hist_bridge.index.sync import removal
from hist_bridge.index.sync.indexer import Indexer
from hist_bridge.survey import Found, Survey

if TYPE_CHECKING:
    from hist_bridge.index.sync.catch_up import CatchUp

# Counted from when the search knows what there is, so that the size of a history never costs the answer.
_INDEXING_SECONDS = 4.4
_LOCK_SECONDS = 4.7
_ANSWER_SECONDS = 5.0
_LEAST_RANKING_SECONDS = 1.0
_SWEEP_SECONDS = 0.3
_QUICK_PURGE_BYTES = 32 << 20  # A larger index is purged with the backlog.
_OUT_OF_TIME = "Time ran out before every likely match was checked. Add a rarer word, or narrow by project or since."


class Search(NamedTuple):
    text: str
    survey: Survey  # Of every source.
    accepts: Callable[[Found], bool]
    limit: int


@dataclass(slots=True)
class SearchOutcome:
    hits: list[Hit]
    unsearched: int = 0
    problems: list[str] = field(default_factory=list)  # Of files that cannot be read.
    trouble: str | None = None  # Why `unsearched` may not fall.
    is_inside_one: bool = False  # The hits are turns of one conversation.
    further_turns: list[int] = field(default_factory=list)  # Those that match too, beyond the limit.
    needs_upkeep: bool = False  # The backlog has something to index or to purge.


class Searcher:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer

    @cached_property
    def _catch_up(self) -> CatchUp:
        from hist_bridge.index.sync.catch_up import CatchUp  # Most searches have nothing to index.

        return CatchUp(self._indexer)

    def search(self, search: Search) -> SearchOutcome:
        with suppress(ReplacedError):
            return self._attempt(search)
        return self._attempt(search)

    def _attempt(self, search: Search) -> SearchOutcome:
        indexer, trouble = self._indexer, None
        with indexer.database.open(waiting(time.monotonic() + _LOCK_SECONDS), or_frozen=True) as connection:
            coverage = indexer.coverage(search.survey, indexer.catalogue.refresh(connection))
            pending = coverage.shortfall(search.accepts, indexer.failure).pending
            start = time.monotonic()
            if indexer.sweeper.is_due(search.survey, coverage):
                self._sweep(connection, search.survey, coverage)
            if pending:
                trouble = self._index(connection, pending, search, start)
                coverage = indexer.coverage(search.survey, indexer.catalogue.documents)
                # A secret in what was just indexed outdates that transcript's relatives.
                if outdated := set(coverage.shortfall(search.accepts, indexer.failure).pending).difference(pending):
                    trouble = self._index(connection, list(outdated), search, start)
            with connection:  # One snapshot, in which the catalogue and the passages agree.
                coverage = indexer.coverage(search.survey, indexer.catalogue.refresh(connection))
                if trouble and not coverage.candidates:
                    raise trouble

                def is_wanted(candidate: Candidate) -> bool:
                    # What cannot be brought up to date is better searched as it was than not at all.
                    return (candidate.is_current or trouble is not None) and search.accepts(candidate.found)

                vocabulary = Vocabulary(connection)
                occurrences = Occurrences(connection, vocabulary, coverage, is_wanted)
                deadline = max(start + _ANSWER_SECONDS, time.monotonic() + _LEAST_RANKING_SECONDS)
                ranking = rank(occurrences, parse(search.text, vocabulary), search.limit, deadline)
                untidy = removal.needs_purge(connection) or indexer.sweeper.is_due(search.survey, coverage)
        shortfall = coverage.shortfall(search.accepts, indexer.failure)
        reason = _OUT_OF_TIME if ranking.unchecked else None
        if shortfall.unsearched:
            reason = str(trouble) if trouble else indexer.database.obstacle() or indexer.problem
        unsearched = shortfall.unsearched + ranking.unchecked
        return SearchOutcome(
            ranking.hits, unsearched, shortfall.problems, reason, needs_upkeep=untidy or bool(shortfall.pending)
        )

    def _sweep(self, connection: apsw.Connection, survey: Survey, coverage: Coverage) -> None:
        """No answer depends on it, so it gets little time and may fail."""
        soon = time.monotonic() + _SWEEP_SECONDS
        connection.set_busy_handler(waiting(soon))
        with suppress(apsw.BusyError, *UNWRITABLE):
            self._indexer.sweeper.sweep(connection, survey, coverage, soon)
            self._indexer.catalogue.refresh(connection)
            if self._indexer.database.size() < _QUICK_PURGE_BYTES:
                removal.purge(connection, lambda: True)

    def _index(
        self, connection: apsw.Connection, work: list[Found], search: Search, start: float
    ) -> StorageError | None:
        folder = self._indexer.database.folder
        if connection.readonly("main"):
            return StorageError.of(folder, "it is full or read-only")
        wait = waiting(start + _LOCK_SECONDS)
        connection.set_busy_handler(wait)
        try:
            with suppress(apsw.BusyError):
                scan = ByteScan(parse(search.text, Vocabulary(connection)).clues())
                self._catch_up.run(connection, wait, work, scan, search.limit, start + _INDEXING_SECONDS)
        except UNWRITABLE as error:
            return StorageError.of(folder, error)
        return None
