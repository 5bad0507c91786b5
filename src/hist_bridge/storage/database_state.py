"""Whether an SQLite database has changed, without opening it."""

from __future__ import annotations

import os
import stat
import time
from contextlib import suppress
from typing import NamedTuple

_SETTLING_NANOSECONDS = 100_000_000


class State(NamedTuple):
    """The inode, size and time of a database and of its write-ahead log. Every commit changes one."""

    database: tuple[int, int, int] | None
    log: tuple[int, int, int] | None

    @property
    def size(self) -> int:
        return sum(file[1] for file in self if file)

    @property
    def modified(self) -> float:
        return max((file[2] for file in self if file), default=0) / 1e9

    @property
    def is_settled(self) -> bool:
        """Whether the next commit is sure to give another state. File times advance in ticks."""
        return abs(time.time_ns() - self.modified * 1e9) > _SETTLING_NANOSECONDS


def state_of(path: str) -> State:
    """Two stats, unless `path` is a link: the log lies beside its target."""
    with suppress(FileNotFoundError, NotADirectoryError):
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            status = os.stat(path := os.path.realpath(path))
        if stat.S_ISREG(status.st_mode):
            database = (status.st_ino, status.st_size, status.st_mtime_ns)
            with suppress(FileNotFoundError):
                log = os.stat(path + "-wal")
                return State(database, (log.st_ino, log.st_size, log.st_mtime_ns))
            return State(database, None)
    return State(None, None)
