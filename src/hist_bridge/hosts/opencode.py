"""OpenCode 1 and 2, which share their command's name and their files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from hist_bridge.hosts.base import CallerHint
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.hook_entries import hook_script
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.hosts.mcp_host import SERVER
from hist_bridge.hosts.parts import Edit, OwnFile
from hist_bridge.hosts.values import member
from hist_bridge.storage.fields import string


class OpenCode(JsonHost):
    name = "opencode"
    title = "OpenCode"
    program = "opencode"
    prompt_option = ("--prompt",)
    env_key = "environment"
    allows_trailing_commas = True
    new_entry: ClassVar[dict[str, object]] = {"type": "local"}
    reference = r"\{env:(?P<name>\w+)\}"

    @property
    def folder(self) -> Path:
        """The same on every platform."""
        return (self.settings.path_in("XDG_CONFIG_HOME") or self.settings.home / ".config") / "opencode"

    def _files(self) -> list[ConfigFile]:
        """OpenCode merges them, and the earlier here wins."""
        files = (ConfigFile.read(self.folder / name) for name in ("opencode.jsonc", "opencode.json", "config.json"))
        return [file for file in files if file.saved is not None]

    @property
    def config_path(self) -> Path:
        """The file that has our entry, else the one that `opencode mcp add` would choose."""
        files = self._files()
        paths = [file.path for file in files if self.entry(file) is not None]
        paths += sorted((file.path for file in files if file.path.stem == "opencode"), key=lambda path: path.name)
        return paths[0] if paths else self.folder / "opencode.json"

    def servers_place(self, config: dict[str, Any]) -> tuple[str, ...]:
        """OpenCode 2 writes `mcp.servers`. A new entry goes directly under `mcp`, which both releases read."""
        return ("mcp", "servers") if isinstance(member(config, "mcp", "servers", SERVER), dict) else ("mcp",)

    def fields(self, server: list[str], entry: dict[str, Any]) -> dict[str, object]:
        return {"command": server}

    def remove_server(self) -> list[Edit]:
        return [edit for file in self._files() for edit in self.removal(file)]

    def hook(self) -> OwnFile:
        return hook_script(self, self.folder / "plugins" / f"{SERVER}.js", "opencode_plugin.js")

    @classmethod
    def caller_in_meta(cls, meta: Mapping[str, object]) -> CallerHint | None:
        """Only OpenCode 2 says."""
        session = string(meta.get("ai.opencode/sessionID"))
        return CallerHint((cls.name,), session) if session else None
