"""The one cache for what was costly to read."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

_Value = TypeVar("_Value")


class _Kept(NamedTuple):
    stamp: object
    weight: int


class Cache(Generic[_Value]):
    """The values used last. Threads may share it, and none of them waits while another makes a value."""

    def __init__(self, count: int, weight: float = float("inf")) -> None:
        self._count, self._weight = count, weight
        self._kept: dict[Hashable, tuple[_Kept, _Value]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], _Value], stamp: object = None) -> _Value:
        """What is kept under `key`, if it was made at the same `stamp`. Otherwise it is made again."""
        with self._lock:
            found = self._kept.pop(key, None)
            if found and found[0].stamp == stamp:
                self._kept[key] = found
                return found[1]
            self._make_room()
        del found  # A stale value goes before its successor grows.
        value = make()
        self.put(key, value, stamp=stamp)
        return value

    def take(self, key: Hashable) -> _Value | None:
        """For a caller that changes the value, and then puts it back. Nobody else gets it meanwhile."""
        with self._lock:
            found = self._kept.pop(key, None)
            self._make_room()
        return found[1] if found else None

    def put(self, key: Hashable, value: _Value, weight: int = 0, stamp: object = None) -> None:
        with self._lock:
            self._kept[key] = _Kept(stamp, weight), value

    def _make_room(self) -> None:
        """For one more. The newest stays whatever it weighs, so that a huge file's next page need not parse it."""
        kept = self._kept
        while len(kept) >= self._count or (len(kept) > 1 and sum(k.weight for k, _ in kept.values()) > self._weight):
            del kept[next(iter(kept))]
