"""Claude Code, with its further installations such as one that runs GLM."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.hosts import jsonc
from hist_bridge.hosts.base import SERVER, Edit, Registration, strings, table, variables
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.sources.claude import ClaudeSource, GlmSource

_FOLDER = "CLAUDE_CONFIG_DIR"
_GLM_ENDPOINTS = ("//api.z.ai/", "//open.bigmodel.cn/")


class Claude(JsonHost):
    name = "claude"
    title = "Claude Code"
    program = "claude"
    allows_comments = False
    new_entry: ClassVar[dict[str, object]] = {"type": "stdio"}
    add_command = ("mcp", "add", "--scope", "user", SERVER, "--")
    remove_command = ("mcp", "remove", "--scope", "user", SERVER)

    def __init__(self, settings: Settings, moved_to: Path | None = None) -> None:
        super().__init__(settings)
        self._moved_to = moved_to
        self.folder = moved_to or settings.home / ".claude"

    @classmethod
    def installations(cls, settings: Settings) -> list[Self]:
        first = cls(settings, settings.path_in(_FOLDER))
        found = {os.path.realpath(first.config_path): first}
        for other in [cls(settings), *(cls(settings, root.parent) for root in GlmSource(settings).roots)]:
            # A folder of transcripts synced from another machine is no installation.
            if os.path.isfile(other.config_path):
                found.setdefault(os.path.realpath(other.config_path), other)
        return list(found.values())

    @property
    def source(self) -> str:
        return GlmSource.name if self._is_among(GlmSource(self.settings).roots) else self.name

    @property
    def label(self) -> str:
        return f"{self.title} ({self._moved_to})" if self._moved_to else self.title

    @property
    def env(self) -> dict[str, str]:
        env = {name: value for name, value in self.settings.env.items() if name != _FOLDER}
        return env | {_FOLDER: str(self._moved_to)} if self._moved_to else env

    @property
    def config_path(self) -> Path:
        return (self._moved_to or self.settings.home) / ".claude.json"

    @property
    def present(self) -> bool:
        return os.path.isdir(self.folder) or os.path.isfile(self.config_path) or self.executable is not None

    def registration(self) -> Registration | None:
        """As Claude Code chooses: this project's entry, else the user's, else the plugin's."""
        path = self.config_path
        projects = table(self.parse(ConfigFile.read(path)), "projects", path)
        here = table(table(projects, self.settings.cwd.as_posix(), path), self.servers_key, path)
        if SERVER in here:
            repair = f"In this folder: claude mcp remove --scope local {SERVER}; then: hist-bridge install {self.name}"
            return replace(self.described(table(here, SERVER, path), path, self.env), repair=repair)
        return super().registration() or self._plugin()

    def install(self, server: list[str]) -> list[Edit]:
        # Beside the plugin, a second entry would offer the model every tool twice.
        by_plugin = self._plugin_id() and self.entry(ConfigFile.read(self.config_path)) is None
        return ([] if by_plugin else super().install(server)) + self._share_glm()

    def notes(self) -> list[str]:
        notes = [f"The plugin {plugin} provides the server."] if (plugin := self._plugin_id()) else []
        if self._is_private() and not self._share_glm():
            notes.append(
                f"An agent started without {_FOLDER} does not see this installation's conversations. "
                f"To show them to all, add its folder to sources.claude.root in {self.settings.config_file}."
            )
        return notes

    def leftovers(self) -> list[str]:
        plugin = self._plugin_id()
        return [f"The plugin stays. To remove it: claude plugin uninstall {plugin}"] if plugin else []

    def _is_among(self, roots: list[Path]) -> bool:
        return os.path.realpath(self.folder / "projects") in map(os.path.realpath, roots)

    def _is_private(self) -> bool:
        """Whether only a process with this installation's variable finds its conversations."""
        elsewhere = replace(self.settings, env={k: v for k, v in self.settings.env.items() if k != _FOLDER})
        return bool(self._moved_to) and not self._is_among(ClaudeSource(elsewhere).roots + GlmSource(elsewhere).roots)

    def _share_glm(self) -> list[Edit]:
        """People set the variable for their GLM command alone, so no other host could forward it."""
        if not self._is_private() or GlmSource.name in self.settings.sources:
            return []
        env = {**self.settings.env, **variables(self._read("settings.json").get("env"))}
        endpoint = env.get("ANTHROPIC_BASE_URL", "")
        if "glm" not in self.folder.name.lower() and not any(known in endpoint for known in _GLM_ENDPOINTS):
            return []
        file = ConfigFile.read(self.settings.config_file)
        self.parse(file)
        text = jsonc.put(file.text, ("sources", GlmSource.name, "root"), str(self.folder / "projects"))
        return [Edit(file, text, "show its conversations to every agent as the source glm")]

    def _read(self, name: str | Path) -> dict[str, Any]:
        """A file that we only consult. Claude Code does without one that is broken, and so do we."""
        try:
            return self.parse(ConfigFile.read(self.folder / name))
        except BridgeError:
            return {}

    def _plugin_id(self) -> str | None:
        plugins = variables(self._read("settings.json").get("enabledPlugins"))
        return next((id_ for id_, on in plugins.items() if id_.startswith(f"{SERVER}@") and on == "True"), None)

    def _plugin(self) -> Registration | None:
        if not (plugin := self._plugin_id()):
            return None
        path = self.folder / "plugins" / "installed_plugins.json"
        installs = table(self._read(path), "plugins", path).get(plugin)
        root = "".join(strings(_member(installs[0], "installPath")) if isinstance(installs, list) and installs else [])
        market = _member(self._read("plugins/known_marketplaces.json"), plugin.partition("@")[2], "source")
        if _member(market, "source") == "directory":  # It runs in place, not from the copy.
            root = str(_member(market, "path"))
        manifest = Path(root) / ".claude-plugin" / "plugin.json"
        entry = _member(self._read(manifest), self.servers_key, SERVER) if root else None
        data = self.folder / "plugins" / "data" / plugin.replace("@", "-")
        env = self.env | {"CLAUDE_PLUGIN_ROOT": root, "CLAUDE_PLUGIN_DATA": str(data), "UV_OFFLINE": "1"}
        repair = (
            "Install uv, then start Claude Code once with a network, so that uv can fetch the dependencies. "
            f"If that does not help: claude plugin install {plugin}"
        )
        return replace(self.described(entry if isinstance(entry, dict) else {}, manifest, env), repair=repair)


def _member(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
