"""What a search indexes before it answers, in the few seconds that it has."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import apsw

from hist_bridge.cancellation import checkpoint
from hist_bridge.errors import BridgeError
from hist_bridge.index.byte_scan import ByteScan
from hist_bridge.index.sync.indexer import Indexer
from hist_bridge.index.sync.likely import Limits, scan_files
from hist_bridge.index.sync.writer import Writer, jobs_for
from hist_bridge.sources.base import Ref
from hist_bridge.survey import Found, RefKey, key_of

# In bytes of history, of which a core indexes some 20 MB a second.
_TRIFLE = 8 << 20
_WORTH_FINISHING = 48 << 20
_LIKELY = 24 << 20
_TOO_LARGE_HERE = 64 << 20  # Reading a file cannot be interrupted, so a worker takes these.
_RECENT_SECONDS = 900
# Seconds before the deadline at which the scan stops: when it has found something, and when it has not.
_EARLY_STOP = 1.8
_LATE_STOP = 0.5
_ROUNDS = 3
_POLL_SECONDS = 0.05


class CatchUp:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer
        self._history = indexer.history
        self._catalogue = indexer.catalogue
        self._delegated: dict[RefKey, threading.Thread] = {}
        self._scanned: tuple[object, set[Ref]] = (None, set())

    def run(
        self,
        connection: apsw.Connection,
        wait: Callable[[int], bool],
        work: list[Found],
        scan: ByteScan,
        limit: int,
        deadline: float,
    ) -> None:
        """Everything if that is little. Else what was just written, and the files whose bytes suggest a match."""

        def write(chosen: list[Found]) -> None:
            self._write(connection, wait, chosen, deadline)

        if self._cost(work) > _TRIFLE:
            write(list(self._just_written(work)))
            likely = self._likely(self._indexer.pending(work), scan, 2 * limit, deadline)
            write(sorted(likely, key=lambda found: found.ref.size))
            # From the oldest end, since the backlog's workers come from the other.
            work = self._indexer.pending(work)[::-1]
        if self._cost(work) <= _WORTH_FINISHING:
            write(work)

    def _cost(self, work: list[Found]) -> int:
        return sum(self._catalogue.cost(found.ref) for found in work)

    def _just_written(self, work: list[Found]) -> Iterator[Found]:
        room, recently = _TRIFLE, time.time() - _RECENT_SECONDS
        for found in sorted(work, key=lambda found: -found.ref.modified):
            cost = self._catalogue.cost(found.ref)
            if cost <= room and (found.ref.modified > recently or cost < found.ref.size):
                room -= cost
                yield found

    def _likely(self, work: list[Found], scan: ByteScan, most: int, deadline: float) -> list[Found]:
        """The same query, asked again, goes on where its last scan stopped."""
        clues, scanned = self._scanned
        if clues != scan.clues:
            _, scanned = self._scanned = (scan.clues, set())
        end = time.time() + deadline - time.monotonic()
        limits = Limits(most, _LIKELY, end - _EARLY_STOP, end - _LATE_STOP)
        verdicts = scan_files(self._history, [found.ref for found in work if found.ref not in scanned], scan, limits)
        scanned.update(ref for ref, is_likely in verdicts.items() if not is_likely)
        return [found for found in work if verdicts.get(found.ref)]

    def _write(
        self, connection: apsw.Connection, wait: Callable[[int], bool], work: list[Found], deadline: float
    ) -> None:
        large = [f for f in work if f.ref.size > _TOO_LARGE_HERE or self._catalogue.cost(f.ref) > _LIKELY]
        threads = self._hand_over(large)
        here = [found for found in work if found not in large]
        # Another process may take a conversation over halfway, and a new secret outdates its relatives.
        for _ in range(_ROUNDS):
            if here and time.monotonic() < deadline:
                writer = Writer(connection, self._history, wait)
                self._indexer.note_failures(writer.write(jobs_for(self._history, here), deadline))
                self._catalogue.refresh(connection)
                here = self._indexer.pending(here)
        for thread in threads:
            while thread.is_alive() and time.monotonic() < deadline:
                checkpoint()
                thread.join(_POLL_SECONDS)
        self._catalogue.refresh(connection)

    def _hand_over(self, work: list[Found]) -> set[threading.Thread]:
        """The worker goes on after the search has answered."""
        if not work:
            return set()
        self._delegated = running = {key: thread for key, thread in self._delegated.items() if thread.is_alive()}
        if new := [found for found in work if key_of(found.ref) not in running]:
            thread = threading.Thread(target=self._delegate_quietly, args=(new,), daemon=True)
            thread.start()
            running.update((key_of(found.ref), thread) for found in new)
        return {running[key_of(found.ref)] for found in work}

    def _delegate_quietly(self, work: list[Found]) -> None:
        with suppress(BridgeError):  # They stay pending, and the backlog reports the cause.
            self._indexer.write_on_workers(work)
