"""Keeps the shared index in step with the history, on behalf of one process."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import apsw

from hist_bridge.cancellation import checkpoint
from hist_bridge.errors import BridgeError
from hist_bridge.history import History
from hist_bridge.index.catalogue import Catalogue, Documents, current
from hist_bridge.index.coverage import Coverage, CoverageTracker
from hist_bridge.index.database import BusyError, DamagedError, Database, ReplacedError, waiting
from hist_bridge.index.sync import removal
from hist_bridge.index.sync.writer import jobs_for
from hist_bridge.sources.base import Ref
from hist_bridge.survey import Found, Survey

if TYPE_CHECKING:
    from hist_bridge.index.sync.pool import WorkerPool

_RETRY_SECONDS = 60  # A file that could not be read may only have been locked.
_LOCK_SECONDS = 60
_ELECTION_SECONDS = 1.0
_IDLE_ELECTIONS = 20
_ROUNDS = 4


class Indexer:
    def __init__(self, history: History, database: Database, catalogue: Catalogue) -> None:
        self.history = history
        self.database = database
        self.catalogue = catalogue
        self.sweeper = removal.Sweeper(history, database)
        self.problem: str | None = None
        """Why the backlog last stopped early."""
        self._failures: dict[Ref, tuple[str, float]] = {}
        self._work: list[Found] = []
        self._tracker = CoverageTracker()
        self._config_time = self._config_changed_at()
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._pool: WorkerPool | None = None
        self._thread: threading.Thread | None = None

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._pool:
                self._pool.kill()

    def _config_changed_at(self) -> int | None:
        try:
            return os.stat(self.history.settings.config_file).st_mtime_ns
        except OSError:
            return None

    def _is_wanted(self) -> bool:
        """A changed config may exclude what is about to be indexed. The next call starts afresh with it."""
        return not self._closed.is_set() and self._config_changed_at() == self._config_time

    def coverage(self, survey: Survey, documents: Documents) -> Coverage:
        return self._tracker.update(survey, documents)

    def pending(self, work: Iterable[Found]) -> list[Found]:
        documents = self.catalogue.documents
        return [found for found in work if not current(documents, found.ref) and not self.failure(found.ref)]

    def progress(self) -> tuple[int, int]:
        """Of the bytes that the backlog last found pending: those that are indexed now, and all of them."""
        total = sum(found.ref.size for found in self._work)
        return total - sum(found.ref.size for found in self.pending(self._work)), total

    def failure(self, ref: Ref) -> str | None:
        """Why it could not be read, if that was a moment ago."""
        reason, retry = self._failures.get(ref, (None, 0))
        return reason if reason and time.monotonic() < retry else None

    def note_failures(self, reasons: dict[Ref, str]) -> None:
        retry = time.monotonic() + _RETRY_SECONDS
        told = self.history.exclusion.tellable(reasons.values())
        self._failures.update((ref, (reason, retry)) for ref, reason in zip(reasons, told, strict=True))

    def write_on_workers(self, work: list[Found], low_priority: bool = False, with_changes: bool = False) -> None:
        from hist_bridge.index.sync.pool import WorkerPool

        with self._lock:
            pool = self._pool = self._pool or WorkerPool(self.history.settings, self._is_wanted, self.note_failures)
        pool.write(jobs_for(self.history, work), low_priority, with_changes)

    def start_backlog(self) -> None:
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._work_in_background, daemon=True)
                self._thread.start()

    def _work_in_background(self) -> None:
        try:
            self.complete(low_priority=True)
            self.problem = None
        except BridgeError as error:
            self.problem = str(error)

    def complete(self, low_priority: bool) -> None:
        """Returns when all is indexed, here or by whichever process is elected. If that one ends, this takes over."""
        rounds = 0
        # What is written meanwhile makes another round, so the rounds need an end.
        while rounds < _ROUNDS and self._is_wanted():
            try:
                if not (work := self._backlog(suspicious=rounds == _ROUNDS - 2)):
                    return
                with self._turn() as waited:
                    rounds += 1
                    work = self._backlog() if waited and self._is_wanted() else work
                    self.write_on_workers(work, low_priority, with_changes=True)
            except (ReplacedError, BusyError):
                if (rounds := rounds + 1) >= _ROUNDS:
                    raise

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """Waits to be elected, and yields whether it had to. A suspended process keeps its lock, so is passed over."""
        from hist_bridge.index.sync.pool import elected

        stored, idle, waited = None, 0, False
        while True:
            with elected(self.history.settings) as ours:
                if ours or idle >= _IDLE_ELECTIONS or not self._is_wanted():
                    yield waited
                    return
            self._closed.wait(_ELECTION_SECONDS)
            checkpoint()
            before, stored, waited = stored, self.database.revision(), True
            idle = idle + 1 if stored == before else 0

    def _backlog(self, suspicious: bool = False) -> list[Found]:
        """Work that is still pending after it was done twice is suspicious: damage can hide a row and raise nothing."""
        with self.database.open(waiting(time.monotonic() + _LOCK_SECONDS)) as connection:
            if suspicious and connection.execute("PRAGMA integrity_check(documents)").get != "ok":
                raise DamagedError("its catalogue is inconsistent")
            survey = self.tidy(connection)
            coverage = self.coverage(survey, self.catalogue.refresh(connection))
            lacking = connection.execute("SELECT id FROM documents EXCEPT SELECT document FROM changes")
            without_changes = {id_ for (id_,) in lacking}
        self._work = coverage.shortfall(lambda _: True, self.failure).pending
        return self._work + self._files_of(without_changes, survey, coverage)

    def tidy(self, connection: apsw.Connection) -> Survey:
        """Takes all that was deleted or hidden off the disk. Returns the survey that it went by."""
        documents = self.catalogue.refresh(connection)
        survey = self.history.survey()
        self.sweeper.sweep(connection, survey, self.coverage(survey, documents), math.inf)
        removal.purge(connection, self._is_wanted)
        removal.give_back_space(connection)
        self.database.remove_old_files()
        return survey

    def _files_of(self, documents: set[int], survey: Survey, coverage: Coverage) -> list[Found]:
        """Those that are current, and can be read."""
        files = (*survey.conversations, *survey.subagents) if documents else ()
        held = ((found, current(coverage.documents, found.ref)) for found in files)
        return [found for found, each in held if each and each.id in documents and not self.failure(found.ref)]
