"""Qwen Code."""

from hist_bridge.sources.qwen.source import QwenSource

__all__ = ["QwenSource"]
