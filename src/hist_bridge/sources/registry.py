"""Every source. A new one is a line here."""

from hist_bridge.sources.antigravity import AntigravitySource
from hist_bridge.sources.base import Source
from hist_bridge.sources.claude import ClaudeSource, GlmSource
from hist_bridge.sources.codex import CodexSource
from hist_bridge.sources.copilot import CopilotSource
from hist_bridge.sources.cursor import CursorSource
from hist_bridge.sources.gemini import GeminiSource
from hist_bridge.sources.kimi import KimiSource
from hist_bridge.sources.opencode import OpenCodeSource
from hist_bridge.sources.pi import PiSource
from hist_bridge.sources.qwen import QwenSource

SOURCES: tuple[type[Source], ...] = (
    ClaudeSource,
    CodexSource,
    CursorSource,
    GlmSource,
    OpenCodeSource,
    GeminiSource,
    CopilotSource,
    AntigravitySource,
    PiSource,
    QwenSource,
    KimiSource,
)
NAMES = tuple(source.name for source in SOURCES)
