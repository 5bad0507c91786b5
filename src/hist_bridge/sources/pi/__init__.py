"""The Pi coding agent."""

from hist_bridge.sources.pi.source import PiSource

__all__ = ["PiSource"]
