"""Antigravity's command line and editor, which write the same transcripts."""

from hist_bridge.sources.antigravity.source import AntigravitySource

__all__ = ["AntigravitySource"]
