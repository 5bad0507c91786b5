"""Where Pi keeps its sessions."""

from __future__ import annotations

import os
import re
from pathlib import Path

from hist_bridge.sources.base import Glance, Ref
from hist_bridge.sources.streaming import JsonlSource, Parser, first_records, last_records
from hist_bridge.storage.fields import moment, string

AGENT_FOLDER = "PI_CODING_AGENT_DIR"
_SESSION_FOLDER = "PI_CODING_AGENT_SESSION_DIR"
_FILE_NAME = re.compile(r"(?:.*[/\\])?\d{4}-[\dT-]+Z_([^/\\]+)\.jsonl")


def session_id(path: str) -> str | None:
    return found[1] if (found := _FILE_NAME.fullmatch(path)) else None


class PiSource(JsonlSource):
    name = "pi"
    variables = (AGENT_FOLDER, _SESSION_FOLDER)

    def default_roots(self) -> list[Path]:
        agents = (self.settings.path_in(AGENT_FOLDER), self.settings.home / ".pi" / "agent")
        roots = (self.settings.path_in(_SESSION_FOLDER), *(folder / "sessions" for folder in agents if folder))
        return [root for root in roots if root]

    def locate(self, given: Path) -> Path:
        return below if os.path.isdir(below := given / "agent" / "sessions") else super().locate(given)

    def id_of(self, path: str) -> str | None:
        return session_id(path)

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        from hist_bridge.sources.pi.parser import PiParser

        return PiParser(ref)

    def descendants(self, ref: Ref) -> list[Ref]:
        return []  # A subagent's messages are in its parent's tool result.

    def glance(self, ref: Ref) -> Glance:
        project = string(next(first_records(ref.path, 1), {}).get("cwd"))
        messages = (entry for entry in last_records(ref.path, (b'"message"',)) if entry.get("type") == "message")
        updated = moment(next(messages, {}).get("timestamp"))
        return Glance(project, updated) if project and updated else super().glance(ref)
