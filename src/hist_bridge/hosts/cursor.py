"""Cursor. The editor and its command-line agent share one file, and neither has a command that adds a server."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, ClassVar

from hist_bridge.hosts.base import VARIABLES, Registration, variables
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.sources.cursor import CursorSource


class Cursor(JsonHost):
    name = "cursor"
    title = "Cursor"
    program = "cursor-agent"
    allows_trailing_commas = True
    new_entry: ClassVar[dict[str, object]] = {"type": "stdio"}
    reference = r"\$\{(?:env:)?(?P<name>\w+)\}"

    @property
    def config_path(self) -> Path:
        return self.settings.home / ".cursor" / "mcp.json"

    @property
    def present(self) -> bool:
        return super().present or any(map(os.path.exists, CursorSource(self.settings).default_roots()))

    def fields(self, server: list[str], entry: dict[str, Any]) -> dict[str, object]:
        """Only variables in use are named: what Cursor makes of one that is not set is not documented."""
        own = variables(entry.get("env"))
        missing = {name: f"${{env:{name}}}" for name in VARIABLES if self.settings.env.get(name) and name not in own}
        return super().fields(server, entry) | ({"env": own | missing} if missing else {})

    def described(self, entry: dict[str, Any], path: Path, env: dict[str, str]) -> Registration:
        places = {"userHome": str(self.settings.home), "workspaceFolder": str(self.settings.cwd)}
        return super().described(entry, path, env | places)
