"""Gemini CLI."""

from __future__ import annotations

from pathlib import Path

from hist_bridge.hosts.base import Advice
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.hook_entries import HOOK_SECONDS, HookEntry
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.hosts.mcp_host import SERVER
from hist_bridge.hosts.values import member, strings


class Gemini(JsonHost):
    name = "gemini"
    title = "Gemini CLI"
    program = "gemini"
    prompt_option = ("--prompt-interactive",)
    reference = r"\$\{?(?P<name>\w+)(?::-(?P<default>[^}]*))?\}?"

    @property
    def folder(self) -> Path:
        return (self.settings.path_in("GEMINI_CLI_HOME") or self.settings.home) / ".gemini"

    @property
    def config_path(self) -> Path:
        return self.folder / "settings.json"

    def hook(self) -> HookEntry:
        handler = {"name": SERVER, "type": "command", "timeout": HOOK_SECONDS * 1000}
        return HookEntry(self, self.config_path, self.parse, handler, group={})

    def hook_obstacles(self) -> list[Advice]:
        switches = self.parse(ConfigFile.read(self.config_path)).get("hooksConfig")
        if member(switches, "enabled") is False or SERVER in strings(member(switches, "disabled")):
            return [Advice("The hook is switched off there.", f"Switch it on under hooksConfig in {self.config_path}.")]
        return []

    def notes(self) -> list[str]:
        return [*super().notes(), "It starts servers only in folders that you have told it to trust."]
