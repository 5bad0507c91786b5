"""What a transcript's records say of the conversation as a whole."""

from __future__ import annotations

import os
from collections.abc import Container
from dataclasses import dataclass, field

from hist_bridge.sources.base import Ref
from hist_bridge.storage.fields import Record, mapping, moment, string

TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle"}
_TIMED = ("user", "assistant", "system", "attachment")


def is_subagent_file(ref: Ref) -> bool:
    return os.path.basename(ref.path).startswith("agent-")


def record_time(record: Record) -> float | None:
    return moment(record.get("timestamp")) if record.get("type") in _TIMED else None


@dataclass(slots=True)
class About:
    own_id: str
    project: str | None = None  # The first folder: later ones follow the agent's `cd`.
    session: str | None = None
    branch: str | None = None
    model: str | None = None
    origin: str | None = None
    updated: float | None = None
    _titles: dict[str, str] = field(default_factory=dict)
    _title_before_clear: str | None = None
    _summaries: list[tuple[str, str]] = field(default_factory=list)

    def note_tree_record(self, record: Record, time: float | None) -> None:
        self.updated = time or self.updated
        if (branch := record.get("gitBranch")) != self.branch:
            self.branch = string(branch) or self.branch
        if not self.project and string(record.get("cwd")):
            self.project, self.session = record["cwd"], string(record.get("sessionId"))
        if "forkedFrom" in record or "requestSessionId" in record:
            origin = string(mapping(record.get("forkedFrom")).get("sessionId") or record.get("requestSessionId"))
            if origin and origin != self.own_id:
                self.origin = origin

    def note_other_record(self, type_: str, record: Record) -> None:
        self.updated = record_time(record) or self.updated
        if type_ in TITLE_KEYS and (title := string(record.get(TITLE_KEYS[type_])).strip()):
            self._titles[type_] = title
        elif type_ == "summary":
            self._summaries.append((string(record.get("leafUuid")), string(record.get("summary"))))

    def note_clear(self) -> None:
        """The client carries a custom title over /clear, into a conversation that it does not describe."""
        self._title_before_clear = self._titles.get("custom-title")

    def name(self, uuids: Container[str]) -> str | None:
        custom = self._titles.get("custom-title")
        if custom and custom != self._title_before_clear:
            return custom
        # A summary may describe another file, or be the error of the call that should have written it.
        summaries = (summary for leaf, summary in reversed(self._summaries) if leaf in uuids)
        usable = (summary for summary in summaries if not summary.startswith(("Invalid API key", "API Error")))
        return self._titles.get("ai-title") or next(usable, None)
