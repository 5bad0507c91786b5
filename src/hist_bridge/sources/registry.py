"""Every source. A new one is a line here. An adapter is imported only when its class is asked for."""

from __future__ import annotations

import os
from importlib import import_module
from typing import NamedTuple

from hist_bridge.config import CONFIG_VARIABLE, Settings
from hist_bridge.sources.base import Source


class Adapter(NamedTuple):
    name: str
    place: str  # Its module in this package, and its class.
    signs: tuple[str, ...] = ()
    """Folders in the home folder that hold all its default roots, and each `$VARIABLE` that moves one."""

    def source_class(self) -> type[Source]:
        module, _, name = self.place.rpartition(".")
        found: type[Source] = getattr(import_module(f"{__package__}.{module}"), name)
        return found

    def may_be_in_use(self, settings: Settings) -> bool:
        """False only where it surely has no history. One that lists no signs may always have."""
        if not self.signs or self.name in settings.sources:
            return True
        return any(
            sign[1:] in settings.env if sign.startswith("$") else os.path.exists(os.path.join(settings.home, sign))
            for sign in self.signs
        )


_CURSOR_SIGNS = (
    ".cursor", ".config/Cursor", "Library/Application Support/Cursor", "AppData/Roaming/Cursor",
    "$XDG_CONFIG_HOME", "$APPDATA", "$CURSOR_CONFIG_DIR", "$CURSOR_DATA_DIR",
)  # fmt: skip
ADAPTERS = (
    Adapter("claude", "claude.ClaudeSource"),
    Adapter("codex", "codex.CodexSource", (".codex", "$CODEX_HOME")),
    Adapter("cursor", "cursor.CursorSource", _CURSOR_SIGNS),
    Adapter("glm", "claude.GlmSource"),
    Adapter("opencode", "opencode.OpenCodeSource", (".local/share/opencode", "$XDG_DATA_HOME", "$OPENCODE_DB")),
    Adapter("gemini", "gemini.GeminiSource", (".gemini", ".cache/.gemini", "$GEMINI_CLI_HOME")),
    Adapter("copilot", "copilot.CopilotSource", (".copilot", "$COPILOT_HOME")),
    Adapter("antigravity", "antigravity.AntigravitySource", (".gemini",)),
    Adapter("pi", "pi.PiSource", (".pi", "$PI_CODING_AGENT_DIR", "$PI_CODING_AGENT_SESSION_DIR")),
    Adapter("qwen", "qwen.QwenSource", (".qwen", "$QWEN_HOME", "$QWEN_RUNTIME_DIR")),
    Adapter("kimi", "kimi.KimiSource", (".kimi-code", ".kimi", "$KIMI_CODE_HOME", "$KIMI_SHARE_DIR")),
)
NAMES = tuple(adapter.name for adapter in ADAPTERS)


def source_classes() -> list[type[Source]]:
    return [adapter.source_class() for adapter in ADAPTERS]


def classes_in_use(settings: Settings) -> list[type[Source]]:
    """Without most of the agents that this machine does not have."""
    return [adapter.source_class() for adapter in ADAPTERS if adapter.may_be_in_use(settings)]


def configured(settings: Settings) -> Settings:
    """With `config.json` applied. Most people have none."""
    if not os.path.lexists(settings.config_file) and not settings.path_in(CONFIG_VARIABLE):
        return settings
    from hist_bridge.config_file import apply_config

    return apply_config(settings, NAMES)
