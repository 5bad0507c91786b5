"""One search, from the text of a query to its results."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import apsw

from hist_bridge.history import Found
from hist_bridge.index.catch_up import CatchUp
from hist_bridge.index.database import ReplacedError, StorageError, waiting
from hist_bridge.index.evidence import Evidence
from hist_bridge.index.keeper import Keeper
from hist_bridge.index.query import Vocabulary, checked, parse
from hist_bridge.index.ranking import Hit, rank
from hist_bridge.index.scope import Scope

# Counted from the start of the call.
_INDEXING_SECONDS = 3.8
_LOCK_SECONDS = 4.2
_ANSWER_SECONDS = 5.0
_LEAST_RANKING_SECONDS = 1.0
_SWEEP_SECONDS = 0.2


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
        keeper, wait = self._keeper, waiting(start + _LOCK_SECONDS)
        trouble = None
        with keeper.database.open(wait) as connection:
            keeper.refresh(connection)
            survey = keeper.history.survey(source)
            scope = Scope(survey, accepts)
            try:
                soon = time.monotonic() + _SWEEP_SECONDS
                connection.set_busy_handler(waiting(soon))
                with suppress(apsw.BusyError):
                    keeper.sweeper.sweep(connection, survey, source, soon)
                connection.set_busy_handler(wait)
                if work := keeper.pending(scope.files()):
                    query = parse(text, Vocabulary(connection))
                    self._catch_up.run(connection, wait, work, query, limit, start + _INDEXING_SECONDS)
            except apsw.BusyError:
                pass
            except (apsw.FullError, apsw.IOError, apsw.ReadOnlyError) as error:
                trouble = StorageError.of(keeper.database.folder, error)
            with connection:  # One snapshot, in which the catalogue and the passages agree.
                documents = keeper.catalogue.refresh(connection)
                candidates, unsearched = scope.candidates(documents, keeper.failure)
                if trouble and not candidates:
                    raise trouble
                vocabulary = Vocabulary(connection)
                deadline = max(start + _ANSWER_SECONDS, time.monotonic() + _LEAST_RANKING_SECONDS)
                ranking = rank(Evidence(connection, vocabulary, candidates), parse(text, vocabulary), limit, deadline)
        problems = survey.problems + keeper.failures(scope.files())
        reason = str(trouble) if trouble else keeper.problem if unsearched else None
        return Answer(ranking.hits, ranking.partial, unsearched + ranking.unchecked, problems, reason)
