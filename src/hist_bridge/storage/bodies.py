"""Texts out of a database, held while there is room and fetched again otherwise."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from hist_bridge.cancellation import checkpoint
from hist_bridge.errors import UnreadableError
from hist_bridge.storage.cache import Cache
from hist_bridge.storage.fields import Record
from hist_bridge.storage.jsonl import HELD_CHARS, Picker
from hist_bridge.text import Secrets, Text

_GONE = "[no longer in the database]"
_KEPT_BLOCKS = 3
_BLOCK_CHARS = 1 << 20
_COMMAND_CHARS = 400
_ALWAYS_HELD_CHARS = 64


class Bodies:
    """The texts of one conversation. Those that there is no room to hold are fetched again, with their neighbours."""

    def __init__(self, fetch: Callable[[list[str]], Mapping[str, Record | None]]) -> None:
        self._fetch = fetch
        self._room = HELD_CHARS
        self._blocks: list[list[str]] = []
        self._block_room = 0
        self._fetched: Cache[Mapping[str, Record | None]] = Cache(_KEPT_BLOCKS)
        self._secrets = Secrets()

    def picked(self, key: str, body: str, pick: Picker, *arguments: Any) -> Text:
        """`body` is `pick(record, *arguments)` for the record with this key."""
        checkpoint()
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
        self._secrets.note(body)
        return Text(lambda: self._read(block, key, size, pick, arguments), size, self._secrets)

    def _read(self, block: int, key: str, size: int, pick: Picker, arguments: tuple[Any, ...]) -> str:
        keys = self._blocks[block]
        try:
            records = self._fetched.get(block, lambda: self._fetch(keys), stamp=len(keys))
            body = pick(records[key], *arguments)
        except (UnreadableError, LookupError, TypeError, AttributeError):
            return _GONE
        return body if len(body) == size else _GONE
