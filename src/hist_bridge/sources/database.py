"""What sources that keep many conversations in one SQLite database have in common."""

from __future__ import annotations

import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation, Kind, Message, Outcome
from hist_bridge.sources.base import Discovery, Ref
from hist_bridge.storage.sqlite import State, state_of

AFTER_EVERY_KEY = "\U0010ffff"
SMALL_BYTES = 256 << 20
"""In a database up to this size, discovery looks at every row. In a larger one it reads little but the indexes."""


_KEPT_CONVERSATIONS = 3


class Database(ABC):
    def __init__(self, source: str, path: str) -> None:
        self.source = source
        self.path = path
        self._listing: tuple[State, list[Ref]] | None = None

    @abstractmethod
    def scan(self, state: State, prefix: str) -> list[Ref]:
        """The conversations whose id starts with `prefix`, at a cost that the others do not add to."""

    def refs(self, prefix: str = "") -> list[Ref]:
        """Two stats, while the database is as it was when all of it was last listed."""
        try:
            state = state_of(self.path)
        except OSError as error:
            raise UnreadableError(f"{self.path} cannot be read: {error.strerror}.") from None
        if not state.database or not state.size:
            return []
        if (listing := self._listing) and listing[0] == state:
            lower = prefix.lower()
            return [ref for ref in listing[1] if ref.id.lower().startswith(lower)] if prefix else listing[1]
        is_settled = state.is_settled
        refs = self.scan(state, prefix)
        if is_settled and not prefix:
            self._listing = (state, refs)
        return refs

    def add_to(self, found: Discovery, prefix: str = "") -> None:
        try:
            found.refs += self.refs(prefix)
        except UnreadableError as error:
            found.problems.append(str(error))

    def not_understood(self, what: str = "") -> UnreadableError:
        return UnreadableError(f"{what or self.path} is in a format that hist-bridge does not understand.")


def matches(found: Discovery) -> list[Ref]:
    """The answer to a lookup. Where a database could not be read, "no such id" would be a guess."""
    if found.problems and not found.refs:
        raise UnreadableError(found.problems[0])
    return found.refs


def checksum(*values: object) -> str:
    """For a stamp, which is stored and so must hold no words from a history."""
    return f"{zlib.crc32(ascii(values).encode()):x}"


def close_abandoned_calls(messages: list[Message]) -> None:
    """A call that never got a result, in a turn before the last, is not running any more."""
    last_prompt = max((place for place, message in enumerate(messages) if message.kind is Kind.PROMPT), default=0)
    for message in messages[:last_prompt]:
        if (call := message.call) and call.outcome is Outcome.RUNNING and call.output is None:
            call.outcome = Outcome.UNKNOWN


class Recent:
    """The last few conversations loaded, so that a next page costs no reading."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], tuple[str, Conversation]] = {}
        self._lock = threading.Lock()

    def load(self, ref: Ref, read: Callable[[Ref], Conversation]) -> Conversation:
        with self._lock:
            kept = self._kept.pop((ref.path, ref.id), None)
            while len(self._kept) >= _KEPT_CONVERSATIONS:
                del self._kept[next(iter(self._kept))]
        if kept is None or kept[0] != ref.stamp:
            kept = (ref.stamp, read(ref))
        with self._lock:
            self._kept[ref.path, ref.id] = kept
        return kept[1]
