"""`history.jsonl`, the log of what was typed. It alone says in which folder a conversation was started."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress

from hist_bridge.errors import UnreadableError
from hist_bridge.storage.fields import moment, string
from hist_bridge.storage.jsonl import LineFile

PROMPT_LOG = "history.jsonl"
_SAME_PROMPT_SECONDS = 60


class PromptLog:
    def __init__(self, path: str) -> None:
        self.folders: dict[str, list[str]] = defaultdict(list)  # By conversation, in the order of first use.
        self._openings: dict[str, list[tuple[float, str]]] = defaultdict(list)
        with suppress(UnreadableError):
            for line in LineFile(path).lines():
                record = line.record
                id_, folder = string(record.get("conversationId")), string(record.get("workspace"))
                if id_ and folder and folder not in self.folders[id_]:
                    self.folders[id_].append(folder)
                elif not id_ and folder and (time := moment(record.get("timestamp"))):
                    self._openings[string(record.get("display")).strip()].append((time, folder))

    def folder_of_opening(self, words: str, time: float) -> str | None:
        """A first prompt is logged before its conversation has an id, so it is known by its words and its time."""
        near = [(abs(time - typed), folder) for typed, folder in self._openings.get(words, ())]
        return min(near)[1] if near and min(near)[0] <= _SAME_PROMPT_SECONDS else None
