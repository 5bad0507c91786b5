"""What sources that keep many conversations in one SQLite database have in common."""

from __future__ import annotations

import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation, Kind, Message, Outcome, Text
from hist_bridge.sources.base import Discovery, Ref
from hist_bridge.sources.fields import Record
from hist_bridge.sources.jsonl import HELD_CHARS, Picker
from hist_bridge.sources.sqlite import State, state_of

AFTER_EVERY_KEY = "\U0010ffff"
SMALL_BYTES = 256 << 20
"""In a database up to this size, discovery looks at every row. In a larger one it reads little but the indexes."""
_ALWAYS_HELD_CHARS = 64
_COMMAND_CHARS = 400
_BLOCK_CHARS = 1 << 20
_KEPT_BLOCKS = 3
_KEPT_CONVERSATIONS = 3
_GONE = "[no longer in the database]"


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


class Bodies:
    """The texts of one conversation. Those that there is no room to hold are fetched again, with their neighbours."""

    def __init__(self, fetch: Callable[[list[str]], Mapping[str, Record | None]]) -> None:
        self._fetch = fetch
        self._room = HELD_CHARS
        self._blocks: list[list[str]] = []
        self._block_room = 0
        self._fetched: dict[int, Mapping[str, Record | None]] = {}
        self._lock = threading.Lock()

    def picked(self, key: str, body: str, pick: Picker, *arguments: Any) -> Text:
        """`body` is `pick(record, *arguments)` for the record with this key."""
        size = len(body)
        # A command of ours is known only by its words, and only while they are held.
        if size <= _ALWAYS_HELD_CHARS or size <= self._room or (size < _COMMAND_CHARS and "hist-bridge " in body):
            self._room -= size
            return Text(body)
        if self._block_room <= 0:
            self._blocks.append([])
            self._block_room = _BLOCK_CHARS
        self._blocks[-1].append(key)
        self._block_room -= size
        block = len(self._blocks) - 1
        return Text(lambda: self._read(block, key, size, pick, arguments), size)

    def _read(self, block: int, key: str, size: int, pick: Picker, arguments: tuple[Any, ...]) -> str:
        with self._lock:
            records = self._fetched.pop(block, {})
            try:
                records = records if key in records else self._fetch(self._blocks[block])
            except UnreadableError:
                return _GONE
            self._fetched[block] = records
            if len(self._fetched) > _KEPT_BLOCKS:
                del self._fetched[next(iter(self._fetched))]
        try:
            body = pick(records[key], *arguments)
        except (LookupError, TypeError, AttributeError):
            return _GONE
        return body if len(body) == size else _GONE
