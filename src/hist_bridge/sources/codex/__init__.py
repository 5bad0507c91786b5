"""Codex: the CLI, the IDE extension and the desktop app."""

from hist_bridge.sources.codex.source import CodexSource

__all__ = ["CodexSource"]
