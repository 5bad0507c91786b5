"""OpenCode."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from hist_bridge.hosts.base import SERVER, Edit
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.json_host import JsonHost


class OpenCode(JsonHost):
    name = "opencode"
    title = "OpenCode"
    program = "opencode"
    prompt_option = ("--prompt",)
    servers_key = "mcp"
    env_key = "environment"
    allows_trailing_commas = True
    new_entry: ClassVar[dict[str, object]] = {"type": "local"}
    reference = r"\{env:(?P<name>\w+)\}"
    add_command = ("mcp", "add", SERVER, "--")

    @property
    def _folder(self) -> Path:
        """The same on every platform."""
        return (self.settings.path_in("XDG_CONFIG_HOME") or self.settings.home / ".config") / "opencode"

    def _files(self) -> list[ConfigFile]:
        """OpenCode merges them, and the earlier here wins."""
        files = (ConfigFile.read(self._folder / name) for name in ("opencode.jsonc", "opencode.json", "config.json"))
        return [file for file in files if file.saved is not None]

    @property
    def present(self) -> bool:
        return self._folder.is_dir() or self.executable is not None

    @property
    def config_path(self) -> Path:
        """The file that has our entry, else the one that `opencode mcp add` would choose."""
        files = self._files()
        paths = [file.path for file in files if self.entry(file) is not None]
        paths += sorted((file.path for file in files if file.path.stem == "opencode"), key=lambda path: path.name)
        return paths[0] if paths else self._folder / "opencode.json"

    def fields(self, server: list[str], entry: dict[str, Any]) -> dict[str, object]:
        return {"command": server}

    def uninstall(self) -> list[Edit]:
        return [edit for file in self._files() for edit in self.removal(file)]
