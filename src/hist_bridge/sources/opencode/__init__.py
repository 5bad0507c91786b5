"""OpenCode."""

from hist_bridge.sources.opencode.source import OpenCodeSource

__all__ = ["OpenCodeSource"]
