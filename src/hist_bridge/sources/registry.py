"""Every source. A new one is a line here."""

from hist_bridge.sources.base import Source
from hist_bridge.sources.claude import ClaudeSource, GlmSource

SOURCES: tuple[type[Source], ...] = (
    ClaudeSource,
    GlmSource,
)
NAMES = tuple(source.name for source in SOURCES)
