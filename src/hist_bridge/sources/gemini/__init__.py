"""Gemini CLI."""

from hist_bridge.sources.gemini.source import GeminiSource

__all__ = ["GeminiSource"]
