"""GitHub Copilot CLI."""

from hist_bridge.sources.copilot.source import CopilotSource

__all__ = ["CopilotSource"]
