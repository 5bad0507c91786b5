"""Shares the indexing out among worker processes, in one server at a time."""

from __future__ import annotations

import shutil
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.index.database import StorageError
from hist_bridge.index.sync.workers import Worker, WorkerDiedError, cores
from hist_bridge.index.sync.writer import Job
from hist_bridge.sources.base import Ref

_BATCH_BYTES = 24 << 20
_BATCH_CONVERSATIONS = 200
_SPARED_BYTES = 256 << 20
_MAX_DEATHS = 16
_MAX_WORKERS = 3  # SQLite has one writer, and writing is a third of the work or more.


class WorkerPool:
    """The workers of one process. They get new work for as long as `is_wanted` says so."""

    def __init__(
        self, settings: Settings, is_wanted: Callable[[], bool], failed: Callable[[dict[Ref, str]], None]
    ) -> None:
        self._is_wanted = is_wanted
        self._settings = settings
        self._failed = failed
        self._lock = threading.Lock()
        self._workers: set[Worker] = set()
        self._deaths = 0  # Since a batch last succeeded.

    def kill(self) -> None:
        with self._lock:
            for worker in self._workers:
                worker.kill()

    def write(self, jobs: list[Job], low_priority: bool, with_changes: bool) -> None:
        """In the order given. Returns when all is done, or raises what stopped it."""
        batches = deque(_batches(jobs))
        errors: list[BridgeError] = []

        def drive() -> None:
            try:
                while batches and not errors and self._is_wanted():
                    self._drive_one_worker(batches, errors, low_priority, with_changes)
            except BridgeError as error:
                errors.append(error)

        count = min(len(batches), cores(), _MAX_WORKERS)
        threads = [threading.Thread(target=drive, daemon=True) for _ in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]

    def _drive_one_worker(
        self, batches: deque[list[Job]], errors: list[BridgeError], low_priority: bool, with_changes: bool
    ) -> None:
        with self._worker(low_priority) as worker:
            while not errors and self._is_wanted():
                try:
                    batch = batches.popleft()
                except IndexError:
                    return
                if low_priority:
                    self._spare_the_disk()
                try:
                    self._failed(worker.write(batch, with_changes))
                    self._deaths = 0
                except WorkerDiedError as error:
                    self._deaths += 1
                    if self._deaths > _MAX_DEATHS:
                        raise BridgeError(f"Indexing keeps failing: {error}.") from None
                    # One conversation may be the cause, and it must not keep the others out.
                    if len(batch) > 1:
                        batches.extendleft((batch[len(batch) // 2 :], batch[: len(batch) // 2]))
                    elif self._is_wanted():
                        self._failed({batch[0].found.ref: f"{batch[0].found.ref.path} could not be indexed: {error}."})
                    return

    def _spare_the_disk(self) -> None:
        """Work that nobody asked for must not take a disk's last space."""
        folder = self._settings.cache_folder
        with suppress(OSError):
            if shutil.disk_usage(folder).free < _SPARED_BYTES:
                raise StorageError.of(folder, f"less than {_SPARED_BYTES >> 20} MB is free")

    @contextmanager
    def _worker(self, low_priority: bool) -> Iterator[Worker]:
        worker = Worker(self._settings, low_priority)
        try:
            with self._lock:
                self._workers.add(worker)
            yield worker
        finally:
            with self._lock:
                self._workers.discard(worker)
            worker.close()


def _batches(jobs: list[Job]) -> Iterator[list[Job]]:
    batch: list[Job] = []
    size = 0
    for job in jobs:
        batch.append(job)
        size += job.found.ref.size
        if size >= _BATCH_BYTES or len(batch) == _BATCH_CONVERSATIONS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextmanager
def elected(settings: Settings) -> Iterator[bool]:
    """Whether this process is the one to work on the backlog. The system releases the lock if it dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(settings.cache_folder / "backlog.lock", mode=0o600)
    try:
        with suppress(Timeout):
            lock.acquire(blocking=False)
    except OSError as error:
        raise StorageError.of(settings.cache_folder, error.strerror) from None
    try:
        yield lock.is_locked
    finally:
        lock.release(force=True)
