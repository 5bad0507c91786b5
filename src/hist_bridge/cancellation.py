"""Stopping work that nobody waits for any more."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

_Result = TypeVar("_Result")
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


class Cancelled(BaseException):
    """Not an `Exception`, so that code which tolerates a damaged record or a failed source lets it through."""


def checkpoint() -> None:
    """Raises `Cancelled` if this work is no longer wanted. Every loop that can take a second comes by here."""
    if (cancelled := _cancelled.get()) is not None and cancelled.is_set():
        raise Cancelled


def pause(seconds: float) -> None:
    """Sleeps, but raises `Cancelled` as soon as this work is no longer wanted."""
    (_cancelled.get() or threading.Event()).wait(seconds)
    checkpoint()


def run_until(cancelled: threading.Event, work: Callable[[], _Result]) -> _Result | None:
    """What `work` returns, or None if it met a checkpoint after `cancelled` was set."""
    token = _cancelled.set(cancelled)
    try:
        checkpoint()
        return work()
    except Cancelled:
        return None
    finally:
        _cancelled.reset(token)
