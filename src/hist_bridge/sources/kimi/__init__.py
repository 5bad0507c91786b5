"""Kimi Code, and the Kimi CLI that it replaced."""

from hist_bridge.sources.kimi.source import KimiSource

__all__ = ["KimiSource"]
