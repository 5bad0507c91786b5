"""GitHub Copilot CLI."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from hist_bridge.hosts.base import SERVER
from hist_bridge.hosts.json_host import JsonHost


class Copilot(JsonHost):
    name = "copilot"
    title = "Copilot CLI"
    program = "copilot"
    prompt_option = ("--interactive",)
    new_entry: ClassVar[dict[str, object]] = {"type": "local", "tools": ["*"]}
    add_command = ("mcp", "add", SERVER, "--")
    remove_command = ("mcp", "remove", SERVER)

    @property
    def config_path(self) -> Path:
        return (self.settings.path_in("COPILOT_HOME") or self.settings.home / ".copilot") / "mcp-config.json"
