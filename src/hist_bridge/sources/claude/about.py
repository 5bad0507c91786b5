"""What a transcript's records say of the conversation as a whole."""

from __future__ import annotations

import os
from collections.abc import Container

from hist_bridge.sources.base import Ref
from hist_bridge.storage.fields import Record, mapping, moment, string

TITLE_KINDS = ("custom-title", "ai-title", "summary")
MOVE_MARKS = (b'"relocatedCwd"', b'"worktreePath"')  # A line that `moved_to` answers for has one of these.
_TIMED = ("user", "assistant", "system", "attachment")


def is_subagent_file(ref: Ref) -> bool:
    return os.path.basename(ref.path).startswith("agent-")


def record_time(record: Record) -> float | None:
    return moment(record.get("timestamp")) if record.get("type") in _TIMED else None


def moved_to(record: Record) -> str:
    """The folder to which /cd, EnterWorktree or ExitWorktree took the conversation, if this record says so."""
    if record.get("type") == "relocated":
        return string(record.get("relocatedCwd"))
    details = mapping(record.get("toolUseResult"))
    if "worktreePath" not in details or "agentId" in details or record.get("isSidechain"):
        return ""  # A subagent's worktree is its own.
    return string(details.get("originalCwd") or details["worktreePath"])


def origin_of(record: Record) -> str:
    """The conversation from which a fork copied this record."""
    return string(mapping(record.get("forkedFrom")).get("sessionId") or record.get("requestSessionId"))


class Titles:
    def __init__(self) -> None:
        self._custom = self._generated = self._before_clear = ""
        self._summaries: list[tuple[str, str]] = []

    def note(self, record: Record) -> None:
        if record["type"] == "summary":
            self._summaries.append((string(record.get("leafUuid")), string(record.get("summary"))))
        self._custom = string(record.get("customTitle")).strip() or self._custom
        self._generated = string(record.get("aiTitle")).strip() or self._generated

    def note_clear(self) -> None:
        """The client carries a custom title over /clear, into a conversation that it does not describe."""
        self._before_clear = self._custom

    def best(self, uuids: Container[str]) -> str:
        if self._custom != self._before_clear:
            return self._custom
        # A summary may describe another file, or be the error of the call that should have written it.
        summaries = (summary for leaf, summary in reversed(self._summaries) if leaf in uuids)
        usable = (summary for summary in summaries if not summary.startswith(("Invalid API key", "API Error")))
        return self._generated or next(usable, "")
