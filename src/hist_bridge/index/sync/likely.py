"""Before the index is complete: which of the pending files to index for a query, by a scan of their bytes."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import NamedTuple

from hist_bridge.cancellation import checkpoint
from hist_bridge.errors import BridgeError
from hist_bridge.history import History
from hist_bridge.index.byte_scan import ByteScan
from hist_bridge.index.sync.workers import Worker, cores
from hist_bridge.sources.base import Ref

_BYTES_FOR_A_PROCESS = 200 << 20  # Less is scanned in the time that one takes to start.
_MAX_PROCESSES = 4
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.1


class Limits(NamedTuple):
    """When a scan stops. The times are by `time.time`, which all processes share."""

    files: int
    size: int
    with_something: float
    with_nothing: float


def scan_files(history: History, refs: list[Ref], scan: ByteScan, limits: Limits) -> dict[Ref, bool]:
    """Whether each has the clues, for those that were reached. They are taken in order, on several cores."""
    count = max(min(sum(ref.size for ref in refs) // _BYTES_FOR_A_PROCESS, cores(), _MAX_PROCESSES), 1)
    each = limits._replace(files=-(-limits.files // count), size=limits.size // count)
    ours, *others = [partial(_scan, refs=refs[start::count], scan=scan, limits=each) for start in range(count)]
    with ThreadPoolExecutor(count) as threads, ExitStack() as workers:
        running = []
        for task in others:
            with suppress(BridgeError):  # Its share is then left to the backlog.
                worker = workers.enter_context(closing(Worker(history.settings, low_priority=False)))
                running.append(threads.submit(worker.run, task))
        verdicts = ours(history)
        while wait(running, _POLL_SECONDS).not_done and time.time() < limits.with_nothing + _GRACE_SECONDS:
            checkpoint()
        for future in running:
            if future.done() and not future.exception():
                verdicts |= future.result()
    return verdicts


def _scan(history: History, refs: list[Ref], scan: ByteScan, limits: Limits) -> dict[Ref, bool]:
    verdicts = {}
    files = size = 0
    for ref in refs:
        stop = limits.with_something if files else limits.with_nothing
        if time.time() > stop or files >= limits.files or size > limits.size:
            break
        verdicts[ref] = scan.finds(history.reader(ref).raw(ref), time.monotonic() + stop - time.time())
        if verdicts[ref]:
            files, size = files + 1, size + ref.size
    return verdicts
