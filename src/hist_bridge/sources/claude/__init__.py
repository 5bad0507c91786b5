"""Claude Code, and a second installation of it that runs GLM."""

from hist_bridge.sources.claude.source import ClaudeSource, GlmSource

__all__ = ["ClaudeSource", "GlmSource"]
