"""Indexing in other processes, which keeps the server small and free to answer.

A worker is a fresh interpreter with pipes of its own: the same on every platform, and never the server's stdin or
stdout. It exits when its input closes, and so when its parent ends, however that happens.
"""

from __future__ import annotations

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.history import History
from hist_bridge.index.database import Database
from hist_bridge.index.sync.writer import Job, Writer
from hist_bridge.sources.base import Ref
from hist_bridge.storage.private_copies import remove_copies_for_good, sweep

_LOCK_SECONDS = 120
_LOCK_PAUSE_SECONDS = 0.008  # Longer than a search's, which therefore goes first.
_NICENESS = 10
_Result = TypeVar("_Result")


class WorkerDiedError(BridgeError):
    """It crashed or was killed."""


class Worker:
    def __init__(self, settings: Settings, low_priority: bool) -> None:
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | (subprocess.BELOW_NORMAL_PRIORITY_CLASS if low_priority else 0)
        try:
            self._process = subprocess.Popen(
                # With -P, no file in the person's project can pass for a module.
                [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=flags,
                # Ctrl-Z in the agent's terminal must not stop it while it holds the write lock.
                process_group=None if sys.platform == "win32" else 0,
            )
        except OSError as error:
            raise BridgeError(f"No indexing process could be started: {error.strerror}.") from None
        if low_priority and sys.platform != "win32":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, _NICENESS)
        self._settings = replace(settings, env=dict(settings.env), sources=dict(settings.sources))

    def write(self, jobs: list[Job], with_changes: bool) -> dict[Ref, str]:
        """As `Writer.write`."""
        return self.run(partial(_write, jobs=jobs, with_changes=with_changes))

    def run(self, task: Callable[[History], _Result]) -> _Result:
        """The task and its result are pickled."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        try:
            pickle.dump((self._settings, task), requests)
            requests.flush()
            reply: _Result | BridgeError = pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.kill()
            raise WorkerDiedError(f"the indexing process ended with status {self._process.wait()}") from None
        if isinstance(reply, BridgeError):
            raise reply
        return reply

    def kill(self) -> None:
        """From any thread. SQLite drops a transaction that was under way."""
        self._process.kill()
        self._process.wait()
        sweep()  # It may have been reading a private copy of a database.

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:
            pass


def _wait(attempt: int) -> bool:
    time.sleep(_LOCK_PAUSE_SECONDS)
    return attempt * _LOCK_PAUSE_SECONDS < _LOCK_SECONDS


def _write(history: History, jobs: list[Job], with_changes: bool) -> dict[Ref, str]:
    with Database(history.settings.cache_folder).open(_wait) as connection:
        return Writer(connection, history, _wait, with_changes).write(jobs)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.SimpleQueue[tuple[Settings, Callable[[History], object]]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            remove_copies_for_good()
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    history = None
    while True:
        settings, task = requests.get()
        history = history or History(settings)
        try:
            reply = task(history)
        except BridgeError as error:
            reply = error
        pickle.dump(reply, replies)
        replies.flush()


def main() -> None:
    try:
        _serve()
    except BaseException:
        os._exit(1)  # An ordinary exit would wait for the thread that is reading stdin.
