"""Qwen Code."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from hist_bridge.hosts.base import Advice, CallerHint
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.hook_entries import HOOK_SECONDS, HookEntry
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.hosts.mcp_host import SERVER, Registration
from hist_bridge.hosts.values import member, strings
from hist_bridge.sources.qwen.source import SETTINGS_FOLDER
from hist_bridge.storage.fields import embedded, mapping, string

_STARTED = time.time()
_STATUS_SUFFIX = ".runtime.json"


class Qwen(JsonHost):
    name = "qwen"
    title = "Qwen Code"
    program = "qwen"
    prompt_option = ("--prompt-interactive",)
    reference = r"\$\{?(?P<name>\w+)\}?"

    @property
    def folder(self) -> Path:
        return self.settings.path_in(SETTINGS_FOLDER) or self.settings.home / ".qwen"

    @property
    def config_path(self) -> Path:
        return self.folder / "settings.json"

    def registration(self) -> Registration | None:
        found, lists = super().registration(), self.parse(ConfigFile.read(self.config_path)).get("mcp")

        def names_us(key: str) -> bool:
            return any(fnmatchcase(SERVER, pattern) for pattern in strings(member(lists, key)))

        is_off = names_us("excluded") or (member(lists, "allowed") is not None and not names_us("allowed"))
        return found._replace(enabled=False) if found and is_off else found

    def hook(self) -> HookEntry:
        # Earlier releases take milliseconds. Later ones take seconds, but still read 1000 or more as milliseconds.
        handler = {"name": SERVER, "type": "command", "timeout": HOOK_SECONDS * 1000}
        return HookEntry(self, self.config_path, self.parse, handler, group={})

    def hook_obstacles(self) -> list[Advice]:
        if self.parse(ConfigFile.read(self.config_path)).get("disableAllHooks") is True:
            return [Advice("All hooks are switched off there.", f"Remove disableAllHooks from {self.config_path}.")]
        return []

    @classmethod
    def caller_in_meta(cls, meta: Mapping[str, object]) -> CallerHint | None:
        """Sent only under `qwen serve`."""
        session = string(mapping(meta.get("qwen-code/invocation")).get("sessionId"))
        return CallerHint((cls.name,), session) if session else None

    @classmethod
    def caller_in_env(cls, env: Mapping[str, str]) -> CallerHint | None:
        """The id there is stale after /clear. But the client keeps a file with its pid beside the open session."""
        project, first_session = env.get("QWEN_CODE_PROJECT_DIR"), env.get("QWEN_CODE_SESSION_ID")
        for path in Path(project, "chats").glob(f"*{_STATUS_SUFFIX}") if project else ():
            session = path.name.removesuffix(_STATUS_SUFFIX)
            with suppress(OSError):
                # Such a file outlives its client, whose pid may have been used again.
                is_of_this_run = session == first_session or path.stat().st_mtime > _STARTED
                if is_of_this_run and embedded(path.read_bytes()).get("pid") == os.getppid():
                    return CallerHint((cls.name,), session)
        return None
