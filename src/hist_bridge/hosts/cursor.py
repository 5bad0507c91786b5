"""Cursor. The editor and its command-line agent share their files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from hist_bridge.hosts.base import CallerHint, Notice, SessionStart
from hist_bridge.hosts.hook_entries import HOOK_SECONDS, HookEntry
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.hosts.mcp_host import Registration, shared_variables
from hist_bridge.hosts.values import strings, variables
from hist_bridge.sources.cursor import CursorSource


class Cursor(JsonHost):
    name = "cursor"
    title = "Cursor"
    program = "cursor-agent"
    allows_trailing_commas = True
    new_entry: ClassVar[dict[str, object]] = {"type": "stdio"}
    reference = r"\$\{(?:env:)?(?P<name>\w+)\}"

    @property
    def folder(self) -> Path:
        return self.settings.home / ".cursor"

    @property
    def config_path(self) -> Path:
        return self.folder / "mcp.json"

    @property
    def present(self) -> bool:
        return super().present or any(map(os.path.exists, CursorSource(self.settings).default_roots()))

    def fields(self, server: list[str], entry: dict[str, Any]) -> dict[str, object]:
        """Only variables in use are named: what Cursor makes of one that is not set is not documented."""
        own = variables(entry.get("env"))
        missing = {
            name: f"${{env:{name}}}" for name in shared_variables() if self.settings.env.get(name) and name not in own
        }
        return super().fields(server, entry) | ({"env": own | missing} if missing else {})

    def described(self, entry: dict[str, Any], path: Path, env: dict[str, str]) -> Registration:
        places = {"userHome": str(self.settings.home), "workspaceFolder": str(self.settings.cwd)}
        return super().described(entry, path, env | places)

    def hook(self) -> HookEntry:
        path = self.folder / "hooks.json"
        return HookEntry(
            self, path, self.parse, {"timeout": HOOK_SECONDS}, event="sessionStart", heading={"version": 1}
        )

    @classmethod
    def caller_in_env(cls, env: Mapping[str, str]) -> CallerHint | None:
        folder = env.get("WORKSPACE_FOLDER_PATHS", "").partition(",")[0]
        return CallerHint((cls.name,), project=folder) if os.path.isabs(folder) else None

    def session_start(self, event: Mapping[str, Any]) -> SessionStart | None:
        """Its hooks do not start in the project, and a window may have no folder open."""
        roots = [*strings(event.get("workspace_roots")), self.settings.env.get("CURSOR_PROJECT_DIR"), event.get("cwd")]
        folder = next(filter(None, roots), None)
        return SessionStart(event.get("conversation_id") or event.get("session_id") or "", folder) if folder else None

    def hook_reply(self, notice: Notice) -> dict[str, object]:
        return {"additional_context": notice.for_model}
