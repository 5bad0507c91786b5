"""Masked copies of thread members, which outlive an agent's own clean-up."""

from __future__ import annotations

import hashlib
import os
from functools import lru_cache
from pathlib import Path

from hist_bridge.errors import BridgeError, UnreadableError
from hist_bridge.history import History, is_empty
from hist_bridge.model import Address, Conversation
from hist_bridge.sources.base import Ref
from hist_bridge.storage.durable import locked, replace_file
from hist_bridge.storage.fields import Record, integer
from hist_bridge.threads import copy_format


@lru_cache(maxsize=2)
def _read(path: str, _stamp: tuple[int, int]) -> Conversation:
    return copy_format.read(path)


class Copies:
    def __init__(self, history: History) -> None:
        self._history = history
        self.folder = history.settings.data_folder / "copies"

    def _path(self, address: Address) -> Path:
        # Hashed, because an id is never used as a path.
        return self.folder / f"{hashlib.sha256(str(address).encode(errors='replace')).hexdigest()[:32]}.jsonl"

    def _header(self, path: Path) -> Record:
        try:
            return copy_format.read_header(str(path))
        except UnreadableError:
            return {}

    def addresses(self) -> list[Address]:
        headers = map(self._header, sorted(self.folder.glob("*.jsonl")))
        return [Address(head["source"], head["id"]) for head in headers if head]

    def match(self, source: str, prefix: str) -> Address | None:
        ids = [a for a in self.addresses() if prefix and a.source == source and a.id.startswith(prefix)]
        if len(ids := [a for a in ids if a.id == prefix] or ids) > 1:
            raise BridgeError(f"Several saved copies start with {prefix[:40]!r}: {', '.join(map(str, ids[:10]))}.")
        return ids[0] if ids else None

    def load(self, address: Address) -> Conversation | None:
        path = self._path(address)
        try:
            stat = path.stat()
        except OSError:
            return None
        conversation = _read(str(path), (stat.st_size, stat.st_mtime_ns))
        return None if self._history.is_excluded(conversation.project) else conversation

    def is_better(self, original: Conversation) -> bool:
        """Whether the copy holds what the original has lost: by damage or truncation, not by a rewind."""
        head = self._header(self._path(original.address))
        if (integer(head.get("messages")) or 0) <= len(original.messages):
            return False
        went_back = isinstance(head.get("updated"), int | float) and (original.updated or 0) < head["updated"]
        return is_empty(original) or went_back or original.skipped > (integer(head.get("skipped")) or 0)

    def refresh(self, ref: Ref) -> None:
        path = self._path(Address(ref.source, ref.id))
        head = self._header(path)
        if head and (copy_format.is_newer(head) or (head.get("stamp") == ref.stamp and _is_whole(path))):
            return
        with locked(self.folder / "copies"):
            original = self._history.load(ref, subagents=True)
            if not self.is_better(original):
                replace_file(path, copy_format.write(original, ref.stamp))

    def remove(self, address: Address) -> None:
        with locked(self.folder / "copies"):
            self._path(address).unlink(missing_ok=True)


def _is_whole(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(-2, os.SEEK_END)
            return file.read() == b"}\n"
    except OSError:
        return False
