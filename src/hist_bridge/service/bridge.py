"""What the use cases share: one per process."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import TypeVar, cast

from hist_bridge.config import Settings
from hist_bridge.history import History, configured

_Part = TypeVar("_Part")


class Bridge:
    """A wrong `config.json` fails each call, not the start, and an edit to it holds from the next call."""

    def __init__(self, defaults: Settings) -> None:
        self.defaults = defaults
        self._lock = threading.RLock()
        self._history: History | None = None
        self._config_stamp: tuple[int, int] | None = None
        self._parts: dict[Callable[[History], object], object] = {}

    @property
    def history(self) -> History:
        try:
            stat = os.stat(self.defaults.config_file)
            stamp = (stat.st_size, stat.st_mtime_ns)
        except OSError:
            stamp = None
        with self._lock:
            if self._history is None or stamp != self._config_stamp:
                self.close()
                self._history, self._config_stamp = History(configured(self.defaults)), stamp
            return self._history

    def part(self, make: Callable[[History], _Part]) -> _Part:
        """The one `make(history)`, such as the index: made on first use, and closed with the bridge."""
        with self._lock:
            history = self.history
            if make not in self._parts:
                self._parts[make] = make(history)
            return cast("_Part", self._parts[make])

    def close(self) -> None:
        with self._lock:
            while self._parts:
                if close := getattr(self._parts.popitem()[1], "close", None):
                    close()
