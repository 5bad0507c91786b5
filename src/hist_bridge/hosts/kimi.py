"""Kimi Code, and the Kimi CLI that it replaced. Both are the command `kimi`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from hist_bridge.config import Settings
from hist_bridge.hosts.base import Notice, SessionStart
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.hosts.mcp_host import Registration, shared_variables
from hist_bridge.hosts.parts import Part
from hist_bridge.hosts.values import variables
from hist_bridge.sources.kimi.source import CLI_HOME, CODE_HOME

# Kimi CLI gives a server little else than these and its entry's own `env`.
_CLI_PASSES = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")
_CLI_PASSES_ON_WINDOWS = ("APPDATA", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE")


class Kimi(JsonHost):
    name = "kimi"
    title = "Kimi"
    program = "kimi"
    allows_comments = False
    reference = "(?!)"  # Neither expands a variable.
    takes_first_prompt = False  # `--prompt` runs with no interface, and Kimi Code then approves every call.

    def __init__(self, settings: Settings, is_cli: bool = False) -> None:
        super().__init__(settings)
        self.is_cli = is_cli

    @classmethod
    def installations(cls, settings: Settings) -> list[Self]:
        """Kimi Code's installer takes the command over from Kimi CLI."""
        both = [cls(settings), cls(settings, is_cli=True)]
        return [each for each in both if os.path.isdir(each.folder)] or both[:1]

    @property
    def label(self) -> str:
        return "Kimi CLI" if self.is_cli else "Kimi Code"

    @property
    def folder(self) -> Path:
        variable, name = (CLI_HOME, ".kimi") if self.is_cli else (CODE_HOME, ".kimi-code")
        return self.settings.path_in(variable) or self.settings.home / name

    @property
    def env(self) -> dict[str, str]:
        """On a full screen, Kimi Code would hide the prompt that the person is asked to paste."""
        return {"KIMI_CODE_TUI_FULL_SCREEN": "0"} | super().env

    @property
    def config_path(self) -> Path:
        return self.folder / "mcp.json"

    def described(self, entry: dict[str, Any], path: Path, env: dict[str, str]) -> Registration:
        return super().described(entry, path, {name: value for name, value in env.items() if self._passes_on(name)})

    def fields(self, server: list[str], entry: dict[str, Any]) -> dict[str, object]:
        """A server that lacked these would see other sources, or another list of excluded projects."""
        dropped = {
            name: self.env[name] for name in shared_variables() if self.env.get(name) and not self._passes_on(name)
        }
        return super().fields(server, entry) | ({"env": dropped | variables(entry.get("env"))} if dropped else {})

    def _passes_on(self, variable: str) -> bool:
        passed = _CLI_PASSES_ON_WINDOWS if self.settings.platform == "win32" else _CLI_PASSES
        return not self.is_cli or variable in passed

    def hook(self) -> Part | None:
        """No hook of Kimi CLI's can tell its model anything."""
        from hist_bridge.hosts.kimi_hook import PromptHook

        return None if self.is_cli else PromptHook(self, self.folder / "config.toml")

    def session_start(self, event: Mapping[str, Any]) -> SessionStart | None:
        return None if event.get("is_steer") else super().session_start(event)

    def hook_reply(self, notice: Notice) -> dict[str, object]:
        return {"message": notice.for_model}

    def start_command(self, program: str, prompt: str) -> list[str]:
        # With no argument at all, Kimi CLI's last release downloads an installer and runs it.
        return [program, "--work-dir", "."] if self.is_cli else [program]
