"""Gemini CLI."""

from __future__ import annotations

from pathlib import Path

from hist_bridge.hosts.base import SERVER
from hist_bridge.hosts.json_host import JsonHost


class Gemini(JsonHost):
    name = "gemini"
    title = "Gemini CLI"
    program = "gemini"
    prompt_option = ("--prompt-interactive",)
    reference = r"\$\{?(?P<name>\w+)(?::-(?P<default>[^}]*))?\}?"
    add_command = ("mcp", "add", "--scope", "user", SERVER)
    remove_command = ("mcp", "remove", "--scope", "user", SERVER)

    @property
    def config_path(self) -> Path:
        return (self.settings.path_in("GEMINI_CLI_HOME") or self.settings.home) / ".gemini" / "settings.json"

    def notes(self) -> list[str]:
        return ["It starts servers only in folders that you have told it to trust."]
