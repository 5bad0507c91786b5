"""Cursor: the IDE and the CLI."""

from hist_bridge.sources.cursor.source import CursorSource

__all__ = ["CursorSource"]
