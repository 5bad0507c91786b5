"""GitHub Copilot CLI."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from hist_bridge.hosts.base import CallerHint, Notice, SessionStart
from hist_bridge.hosts.hook_entries import HOOK_SECONDS
from hist_bridge.hosts.json_host import JsonHost
from hist_bridge.hosts.mcp_host import SERVER
from hist_bridge.hosts.parts import HOOK_PART, OwnFile


class Copilot(JsonHost):
    name = "copilot"
    title = "Copilot CLI"
    program = "copilot"
    prompt_option = ("--interactive",)
    # `tools` says which are offered to the model. It approves none.
    new_entry: ClassVar[dict[str, object]] = {"type": "local", "tools": ["*"]}

    @property
    def folder(self) -> Path:
        return self.settings.path_in("COPILOT_HOME") or self.settings.home / ".copilot"

    @property
    def config_path(self) -> Path:
        return self.folder / "mcp-config.json"

    def hook(self) -> OwnFile:
        return OwnFile(HOOK_PART, self.folder / "hooks" / f"{SERVER}.json", self._hook_text)

    def _hook_text(self, command: list[str]) -> str:
        arguments = [*command[1:], "hook", self.name]
        handler = {"type": "command", "exec": command[0], "args": arguments, "timeoutSec": HOOK_SECONDS}
        return json.dumps({"version": 1, "hooks": {"sessionStart": [handler]}}, indent=2) + "\n"

    @classmethod
    def caller_in_env(cls, env: Mapping[str, str]) -> CallerHint | None:
        session = env.get("COPILOT_AGENT_SESSION_ID")
        return CallerHint((cls.name,), session) if session else None

    def session_start(self, event: Mapping[str, Any]) -> SessionStart | None:
        return super().session_start({"session_id": event.get("sessionId"), **event})

    def hook_reply(self, notice: Notice) -> dict[str, object]:
        return {"additionalContext": notice.for_model}
