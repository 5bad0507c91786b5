"""One search, from the text of a query to its results."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import apsw

from hist_bridge.history import Found, Survey
from hist_bridge.index.database import ReplacedError, StorageError, waiting
from hist_bridge.index.search.evidence import Evidence
from hist_bridge.index.search.query import Vocabulary, checked, parse
from hist_bridge.index.search.ranking import Hit, rank
from hist_bridge.index.search.scope import Scope
from hist_bridge.index.sync.catch_up import CatchUp
from hist_bridge.index.sync.keeper import Keeper

# Counted from the start of the call.
_INDEXING_SECONDS = 4.4
_LOCK_SECONDS = 4.7
_ANSWER_SECONDS = 5.0
_LEAST_RANKING_SECONDS = 0.6
_SWEEP_SECONDS = 0.2
_OUT_OF_TIME = "Time ran out before every likely match was checked. Add a rarer word, or narrow by project or since."
_UNWRITABLE = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError)


@dataclass(slots=True)
class Answer:
    hits: list[Hit]
    partial: bool  # No conversation has all the words.
    unsearched: int
    problems: list[str] = field(default_factory=list)  # Of files that cannot be read.
    trouble: str | None = None  # Why `unsearched` may not fall.


class Searcher:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._catch_up = CatchUp(keeper)

    def search(self, text: str, source: str | None, accepts: Callable[[Found], bool] | None, limit: int) -> Answer:
        text, start = checked(text), time.monotonic()
        source = source and self._keeper.history.source(source).name
        # Once for a damaged index, and once for one that holds an excluded project.
        for _ in range(2):
            with suppress(ReplacedError):
                return self._attempt(text, source, accepts, limit, start)
        return self._attempt(text, source, accepts, limit, start)

    def _attempt(
        self, text: str, source: str | None, accepts: Callable[[Found], bool] | None, limit: int, start: float
    ) -> Answer:
        keeper, trouble = self._keeper, None
        with keeper.database.open(waiting(start + _LOCK_SECONDS)) as connection:
            documents = keeper.refresh(connection)
            survey = keeper.history.survey(source)
            scope = Scope(survey, accepts)
            coverage = scope.coverage(documents, keeper.failure)
            if coverage.pending or keeper.sweeper.is_due(survey):
                self._sweep(connection, survey, source)
            if coverage.pending:
                trouble = self._index(connection, coverage.pending, text, limit, start)
            with connection:  # One snapshot, in which the catalogue and the passages agree.
                documents = keeper.catalogue.refresh(connection)
                if coverage.pending or documents is not coverage.documents:
                    coverage = scope.coverage(documents, keeper.failure)
                if trouble and not coverage.candidates:
                    raise trouble
                vocabulary = Vocabulary(connection)
                evidence = Evidence(connection, vocabulary, coverage.candidates)
                deadline = max(start + _ANSWER_SECONDS, time.monotonic() + _LEAST_RANKING_SECONDS)
                ranking = rank(evidence, parse(text, vocabulary), limit, deadline)
        reason = _OUT_OF_TIME if ranking.unchecked else None
        if coverage.unsearched:
            reason = str(trouble) if trouble else keeper.database.obstacle() or keeper.problem
        unsearched = coverage.unsearched + ranking.unchecked
        return Answer(ranking.hits, ranking.partial, unsearched, survey.problems + coverage.problems, reason)

    def _sweep(self, connection: apsw.Connection, survey: Survey, source: str | None) -> None:
        """No answer depends on it, so it gets little time and may fail."""
        soon = time.monotonic() + _SWEEP_SECONDS
        connection.set_busy_handler(waiting(soon))
        with suppress(apsw.BusyError, *_UNWRITABLE):
            self._keeper.sweeper.sweep(connection, survey, source, soon)

    def _index(
        self, connection: apsw.Connection, work: list[Found], text: str, limit: int, start: float
    ) -> StorageError | None:
        wait = waiting(start + _LOCK_SECONDS)
        connection.set_busy_handler(wait)
        try:
            with suppress(apsw.BusyError):
                query = parse(text, Vocabulary(connection))
                self._catch_up.run(connection, wait, work, query, limit, start + _INDEXING_SECONDS)
        except _UNWRITABLE as error:
            return StorageError.of(self._keeper.database.folder, error)
        return None
