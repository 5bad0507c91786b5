"""What a search indexes before it answers, in the few seconds that it has."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import apsw

from hist_bridge.errors import BridgeError
from hist_bridge.history import Found
from hist_bridge.index.catalogue import Key
from hist_bridge.index.search.query import Query
from hist_bridge.index.sync.keeper import Keeper
from hist_bridge.index.sync.scan import Scan
from hist_bridge.index.sync.writer import Writer
from hist_bridge.sources.base import Ref

# In bytes of history, of which a core indexes some 20 MB a second.
_TRIFLE = 8 << 20
_WORTH_FINISHING = 48 << 20
_LIKELY = 24 << 20
_TOO_LARGE_HERE = 64 << 20  # Reading a file cannot be interrupted, so a worker takes these.
_RECENT_SECONDS = 900
# Seconds before the deadline at which the scan stops: when it has found something, and when it has not.
_EARLY_STOP = 1.8
_LATE_STOP = 0.3
_ROUNDS = 3


class CatchUp:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._sources = keeper.history.sources
        self._catalogue = keeper.catalogue
        self._delegated: dict[Key, threading.Thread] = {}
        self._scanned: tuple[object, set[Ref]] = (None, set())

    def run(
        self,
        connection: apsw.Connection,
        wait: Callable[[int], bool],
        work: list[Found],
        query: Query,
        limit: int,
        deadline: float,
    ) -> None:
        """Everything if that is little. Else what was just written, and the files whose bytes suggest a match."""

        def write(chosen: list[Found]) -> None:
            self._write(connection, wait, chosen, deadline)

        if self._cost(work) > _TRIFLE:
            write(list(self._just_written(work)))
            likely = self._likely(self._keeper.pending(work), Scan(query), 2 * limit, deadline)
            write(sorted(likely, key=lambda found: found.ref.size))
            # From the oldest end, since the backlog's workers come from the other.
            work = self._keeper.pending(work)[::-1]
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

    def _likely(self, work: list[Found], scan: Scan, most: int, deadline: float) -> list[Found]:
        """The same query, asked again, goes on where its last scan stopped."""
        clues, scanned = self._scanned
        if clues != scan.clues:
            _, scanned = self._scanned = (scan.clues, set())
        likely: list[Found] = []
        for found in work:
            if found.ref in scanned:
                continue
            stop = deadline - (_EARLY_STOP if likely else _LATE_STOP)
            if time.monotonic() > stop:
                break
            if scan.finds(self._sources[found.ref.source].raw(found.ref), stop):
                likely.append(found)
                if len(likely) == most or self._cost(likely) > _LIKELY:
                    break
            else:
                scanned.add(found.ref)
        return likely

    def _write(
        self, connection: apsw.Connection, wait: Callable[[int], bool], work: list[Found], deadline: float
    ) -> None:
        large = [f for f in work if f.ref.size > _TOO_LARGE_HERE or self._catalogue.cost(f.ref) > _LIKELY]
        threads = self._hand_over(large)
        here = [found for found in work if found not in large]
        # Another process may take a conversation over halfway.
        for _ in range(_ROUNDS):
            if here and time.monotonic() < deadline:
                self._keeper.note_failures(Writer(connection, self._sources, wait).write(here, deadline))
                self._catalogue.refresh(connection)
                here = self._keeper.pending(here)
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._catalogue.refresh(connection)

    def _hand_over(self, work: list[Found]) -> set[threading.Thread]:
        """The worker goes on after the search has answered."""
        if not work:
            return set()
        self._delegated = running = {key: thread for key, thread in self._delegated.items() if thread.is_alive()}
        if new := [found for found in work if found.ref[:3] not in running]:
            thread = threading.Thread(target=self._delegate_quietly, args=(new,), daemon=True)
            thread.start()
            running.update((found.ref[:3], thread) for found in new)
        return {running[found.ref[:3]] for found in work}

    def _delegate_quietly(self, work: list[Found]) -> None:
        with suppress(BridgeError):  # They stay pending, and the backlog reports the cause.
            self._keeper.write_on_workers(work)
