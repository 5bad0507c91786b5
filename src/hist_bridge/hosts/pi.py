"""The Pi coding agent."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from hist_bridge.hosts.hook_entries import hook_script
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.hosts.mcp_host import SERVER
from hist_bridge.hosts.parts import OwnFile
from hist_bridge.sources.pi.source import AGENT_FOLDER


class Pi(JsonHost):
    name = "pi"
    title = "Pi"
    program = "pi"
    allows_comments = False
    # Pi otherwise offers the tools only inside scripts, and does not wait for the server before a first prompt.
    new_entry: ClassVar[dict[str, object]] = {"exposure": "direct"}

    @property
    def folder(self) -> Path:
        return self.settings.path_in(AGENT_FOLDER) or self.settings.home / ".pi" / "agent"

    @property
    def config_path(self) -> Path:
        return self.folder / "mcp.json"

    def hook(self) -> OwnFile:
        return hook_script(self, self.folder / "extensions" / f"{SERVER}.js", "pi_extension.js")

    @classmethod
    def is_client(cls, client_words: list[str]) -> bool:
        return cls.name in client_words
