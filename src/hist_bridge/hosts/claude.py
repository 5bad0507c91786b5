"""Claude Code, with its further installations such as one that runs GLM."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Self

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.hosts import jsonc
from hist_bridge.hosts.base import Advice, CallerHint, SessionStart
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.hook_entries import HOOK_SECONDS, HookEntry
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.hosts.mcp_host import SERVER, Registration
from hist_bridge.hosts.parts import HOOK_PART, SERVER_PART, SKILL_PART, Edit, OwnFile, Part
from hist_bridge.hosts.skill import SKILL, resume_command_text
from hist_bridge.hosts.values import member, strings, table, variables
from hist_bridge.model import Address
from hist_bridge.projects import repository_of
from hist_bridge.sources.claude import ClaudeSource, GlmSource
from hist_bridge.storage.fields import string
from hist_bridge.structs import replace

_FOLDER = "CLAUDE_CONFIG_DIR"
_SERVERS = "mcpServers"
_COMMAND_PART = "resume command"
_GLM_ENDPOINTS = ("//api.z.ai/", "//open.bigmodel.cn/")
_STALE_LOCK_SECONDS = 10


class Claude(JsonHost):
    name = "claude"
    title = "Claude Code"
    program = "claude"
    allows_comments = False
    new_entry: ClassVar[dict[str, object]] = {"type": "stdio"}

    def __init__(self, settings: Settings, moved_to: Path | None = None) -> None:
        super().__init__(settings)
        self._moved_to = moved_to

    @classmethod
    def installations(cls, settings: Settings) -> list[Self]:
        first = cls(settings, settings.path_in(_FOLDER))
        found = {os.path.realpath(first.config_path): first}
        for other in [cls(settings), *(cls(settings, root.parent) for root in GlmSource(settings).roots)]:
            # A folder of transcripts synced from another machine is no installation.
            if os.path.isfile(other.config_path):
                found.setdefault(os.path.realpath(other.config_path), other)
        return list(found.values())

    @classmethod
    def source_titles(cls) -> dict[str, str]:
        return {cls.name: cls.title, GlmSource.name: "GLM"}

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
    def folder(self) -> Path:
        return self._moved_to or self.settings.home / ".claude"

    @property
    def config_path(self) -> Path:
        return (self._moved_to or self.settings.home) / ".claude.json"

    @property
    def skills_folder(self) -> Path:
        return self.folder / "skills"

    @property
    def present(self) -> bool:
        return os.path.isfile(self.config_path) or super().present

    def registration(self) -> Registration | None:
        """As Claude Code chooses: this project's entry, else the user's, else the plugin's."""
        path, cwd = self.config_path, self.settings.cwd
        projects = table(self.parse(ConfigFile.read(path)), "projects", path)
        project = table(projects, Path(repository_of(str(cwd)) or cwd).as_posix(), path)
        if SERVER in (own := table(project, _SERVERS, path)):
            repair = f"In this folder: claude mcp remove --scope local {SERVER}; then: hist-bridge install {self.name}"
            local = self.described(table(own, SERVER, path), path, self.env)
            found: Registration | None = local._replace(repair=repair)
        else:
            found = super().registration() or self._plugin_server()
        is_off = SERVER in strings(project.get("disabledMcpServers"))
        return found._replace(enabled=False) if found and is_off else found

    def parts(self) -> list[Part]:
        # In a folder of that name it is /hist-bridge:resume, as in the plugin. /resume is Claude Code's own.
        path = self.folder / "commands" / SERVER / "resume.md"
        return [*super().parts(), OwnFile(_COMMAND_PART, path, lambda _: resume_command_text()), _GlmRoot(self)]

    def hook(self) -> HookEntry:
        handler = {"type": "command", "timeout": HOOK_SECONDS}
        group: dict[str, object] = {"matcher": "startup|resume|clear"}
        return HookEntry(self, self.folder / "settings.json", self.parse, handler, group=group, with_args=True)

    def provided(self) -> set[str]:
        if not self._plugin_id():
            return set()
        root = self._plugin_root()
        has_hook = root is None or (root / "hooks" / "hooks.json").is_file()
        return {SERVER_PART, SKILL_PART, _COMMAND_PART} | ({HOOK_PART} if has_hook else set())

    def editing(self, path: Path) -> AbstractContextManager[object]:
        return _config_lock(path) if path == self.config_path else super().editing(path)

    def hook_obstacles(self) -> list[Advice]:
        if self._read("settings.json").get("disableAllHooks") is not True:
            return []
        return [
            Advice("Hooks are switched off there.", f"Remove disableAllHooks from {self.folder / 'settings.json'}.")
        ]

    @classmethod
    def caller_in_meta(cls, meta: Mapping[str, object]) -> CallerHint | None:
        """It also puts an id in the environment, but that one is stale after /clear."""
        marker = string(meta.get("claudecode/toolUseId"))
        return CallerHint(tuple(cls.source_titles()), marker=marker) if marker else None

    def session_start(self, event: Mapping[str, Any]) -> SessionStart | None:
        # Cursor runs Claude Code's hooks as well as its own.
        if "cursor_version" in event or "CURSOR_VERSION" in self.settings.env:
            return None
        return super().session_start(event)

    def card_call(self, address: Address) -> str:
        """The skill approves its own tools, where Claude Code would ask about each."""
        return f"use the {SKILL} skill, and in it {super().card_call(address)}"

    def notes(self) -> list[str]:
        notes = super().notes()
        if plugin := self._plugin_id():
            notes.append(f"The plugin {plugin} provides: {', '.join(sorted(self.provided()))}.")
        if self._is_private() and not self.share_glm():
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

    def share_glm(self) -> list[Edit]:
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

    def _plugin_root(self) -> Path | None:
        plugin = self._plugin_id() or ""
        market = member(self._read("plugins/known_marketplaces.json"), plugin.partition("@")[2], "source")
        if member(market, "source") == "directory":  # It runs in place, not from the copy.
            return Path(str(member(market, "path")))
        installs = member(self._read("plugins/installed_plugins.json"), "plugins", plugin)
        root = string(member(installs[0], "installPath")) if isinstance(installs, list) and installs else ""
        return Path(root) if root else None

    def _plugin_server(self) -> Registration | None:
        if not (plugin := self._plugin_id()):
            return None
        root = self._plugin_root() or self.folder / "plugins"
        manifest = root / ".claude-plugin" / "plugin.json"
        entry = member(self._read(manifest), _SERVERS, SERVER)
        data = self.folder / "plugins" / "data" / plugin.replace("@", "-")
        env = self.env | {"CLAUDE_PLUGIN_ROOT": str(root), "CLAUDE_PLUGIN_DATA": str(data), "UV_OFFLINE": "1"}
        repair = (
            "Install uv, then start Claude Code once with a network, so that uv can fetch the dependencies. "
            f"If that does not help: claude plugin install {plugin}"
        )
        return self.described(entry if isinstance(entry, dict) else {}, manifest, env)._replace(repair=repair)


class _GlmRoot(Part):
    """The line in our own config that shows a GLM installation to the other agents. It stays after `uninstall`."""

    name = "glm source"

    def __init__(self, host: Claude) -> None:
        self._host = host

    def install(self, command: list[str]) -> list[Edit]:
        return self._host.share_glm()

    def uninstall(self) -> list[Edit]:
        return []


@contextmanager
def _config_lock(path: Path) -> Iterator[None]:
    """A running Claude Code rewrites this file often. It reads and writes it while it holds a folder of this name."""
    lock = path.with_name(f"{path.name}.lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + _STALE_LOCK_SECONDS
    while time.monotonic() < deadline:  # After that, its holder has died, and the lock is ours.
        with suppress(FileExistsError):
            lock.mkdir()
            break
        time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()
