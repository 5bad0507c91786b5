"""Where Antigravity keeps its transcripts, and which of them are subagents'."""

from __future__ import annotations

import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from hist_bridge.config import Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.sources.antigravity.prompt_log import PROMPT_LOG, PromptLog
from hist_bridge.sources.base import Discovery, Ref
from hist_bridge.sources.listing import consult, entries, file_ref, version_of
from hist_bridge.sources.streaming import JsonlSource, Parser
from hist_bridge.storage.cache import Cache
from hist_bridge.storage.files import opened

_STORES = ("antigravity-cli", "antigravity", "antigravity-ide")
_BRAIN = "brain"
_LOGS = os.path.join(".system_generated", "logs")
_TRANSCRIPTS = ("transcript_full.jsonl", "transcript.jsonl")  # The second shortens long texts.
_SUBAGENT_ID = re.compile(rb'\\"conversationId\\": *\\"([\w-]{1,128})\\"')
_KEPT_LOGS = 8
_CLOCK_SECONDS = 5


class AntigravitySource(JsonlSource):
    name = "antigravity"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._logs: Cache[PromptLog] = Cache(_KEPT_LOGS)
        self._started: dict[str, tuple[str, frozenset[str]]] = {}  # By path: its stamp, and its subagents' ids.
        self._refs: list[Ref] | None = None

    def default_roots(self) -> list[Path]:
        return [self.settings.home / ".gemini" / store for store in _STORES]

    def locate(self, given: Path) -> Path:
        below = (given / store for store in _STORES if os.path.isdir(given / store / _BRAIN))
        return given.parent if given.name == _BRAIN else next(below, given)

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        from hist_bridge.sources.antigravity.parser import AntigravityParser

        return AntigravityParser(ref, self._prompt_log, self._parent_of)

    def discover(self) -> Discovery:
        found = Discovery(is_traced=True)
        for root in map(str, self.roots):
            folders = entries(os.path.join(root, _BRAIN), found)
            if folders:
                consult(os.path.join(root, PROMPT_LOG), found)
            log = self._prompt_log(root) if folders else None
            for folder in folders:
                files = {file.name: file for file in entries(os.path.join(folder.path, _LOGS), found)}
                transcript = next((files[name] for name in _TRANSCRIPTS if name in files), None)
                salt = f":{zlib.crc32(ascii(log and log.folders.get(folder.name)).encode()):x}"
                if transcript and (ref := file_ref(self.name, folder.name, transcript, root, found, salt)):
                    found.refs.append(ref)
            _report_encrypted(root, found)
        self._refs = found.refs
        return found

    def _prompt_log(self, root: str) -> PromptLog:
        path = os.path.join(root, PROMPT_LOG)
        return self._logs.get(path, lambda: PromptLog(path), version_of(path))

    def _parent_of(self, child: Ref, began: float) -> str | None:
        """Only the parent's transcript records the tie, and it was written to when the child began."""
        known = self._refs if self._refs and any(ref.path == child.path for ref in self._refs) else self.discover().refs
        for ref in known:
            version = version_of(ref.path)
            could_be = version and ref.id != child.id and version[1] / 1e9 >= began - _CLOCK_SECONDS
            if could_be and child.id in self._subagents_of(ref.path, repr(version)):
                return ref.id
        return None

    def _subagents_of(self, path: str, stamp: str) -> frozenset[str]:
        if self._started.get(path, ("",))[0] != stamp:
            ids: list[bytes] = []
            with suppress(UnreadableError), opened(path) as file:
                ids = [id_ for line in file if b'"INVOKE_SUBAGENT"' in line[:200] for id_ in _SUBAGENT_ID.findall(line)]
            self._started[path] = stamp, frozenset(id_.decode() for id_ in ids)
        return self._started[path][1]


def _report_encrypted(root: str, found: Discovery) -> None:
    folder = os.path.join(root, "conversations")
    readable = {f"{ref.id}.pb" for ref in found.refs}
    if count := sum(file.name.endswith(".pb") and file.name not in readable for file in entries(folder, found)):
        found.problems.append(f"{folder} has {count} encrypted, with no transcript, which hist-bridge cannot read.")
