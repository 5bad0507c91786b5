"""Codex."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from hist_bridge.hosts import jsonc
from hist_bridge.hosts.base import Advice, CallerHint
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.hook_entries import HOOK_SECONDS, HookEntry
from hist_bridge.hosts.mcp_host import McpHost, Registration
from hist_bridge.hosts.parts import Edit
from hist_bridge.hosts.values import member
from hist_bridge.storage.fields import embedded, string

_TRUST = Advice("It skips the hook until you trust it.", "Type /hooks in Codex, and trust hist-bridge's.")


class Codex(McpHost):
    name = "codex"
    title = "Codex"
    program = "codex"
    hook_review = _TRUST

    @property
    def folder(self) -> Path:
        return self.settings.path_in("CODEX_HOME") or self.settings.home / ".codex"

    @property
    def config_path(self) -> Path:
        return self.folder / "config.toml"

    def registration(self) -> Registration | None:
        from hist_bridge.hosts.codex_config import registration

        return registration(ConfigFile.read(self.config_path), self.settings)

    def add_server(self, server: list[str]) -> list[Edit]:
        from hist_bridge.hosts.codex_config import add_server

        return add_server(ConfigFile.read(self.config_path), server, self.settings.platform)

    def remove_server(self) -> list[Edit]:
        from hist_bridge.hosts.codex_config import remove_server

        return remove_server(ConfigFile.read(self.config_path))

    def hook(self) -> HookEntry:
        """Codex knows a trusted hook by its place in the file, so the person's own must keep theirs."""
        handler = {"type": "command", "timeout": HOOK_SECONDS}
        group: dict[str, object] = {"matcher": "startup|resume|clear"}
        path = self.folder / "hooks.json"
        return HookEntry(self, path, jsonc.parse, handler, group=group, heading={}, keeps_places=True)

    def hook_obstacles(self) -> list[Advice]:
        from hist_bridge.hosts.codex_config import parse

        config, hook = parse(ConfigFile.read(self.config_path)), self.hook()
        if member(config, "features", "hooks") is False:
            return [Advice("Hooks are switched off there.", f"Remove features.hooks from {self.config_path}.")]
        keys = [
            f"{path}:session_start:{place[2]}:{place[-1]}"
            for place in hook.places()
            for path in (hook.path, os.path.realpath(hook.path))
        ]
        states = [member(config, "hooks", "state", key) for key in keys]
        if any(member(state, "trusted_hash") and member(state, "enabled") is not False for state in states):
            return []
        return [_TRUST]

    @classmethod
    def caller_in_meta(cls, meta: Mapping[str, object]) -> CallerHint | None:
        turn = embedded(meta.get("x-codex-turn-metadata"))
        thread = string(meta.get("threadId") or turn.get("thread_id") or turn.get("session_id"))
        return CallerHint((cls.name,), thread) if thread else None
