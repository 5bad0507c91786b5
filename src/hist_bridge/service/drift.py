"""What a source's client writes that this release does not know, for `doctor` and for a bug report."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from heapq import nlargest
from operator import attrgetter

from hist_bridge import __version__
from hist_bridge.errors import UnreadableError
from hist_bridge.history import History
from hist_bridge.model import Conversation
from hist_bridge.render.quoting import counted
from hist_bridge.sources.base import Ref
from hist_bridge.sources.drift import shape_of
from hist_bridge.sources.streaming import JsonlSource, first_records

FIX = "Update hist-bridge. If it is the newest, report this with the output of `hist-bridge doctor --sample`."
_SAMPLED_FILES = 200  # The most recently written of each source.
_SAMPLED_RECORDS = 30  # Of a file of which nothing is understood.


class DriftTally:
    """The unknown kinds in some conversations of one source."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.shapes: dict[str, object] = {}
        self.releases: set[str] = set()
        self.conversations = 0

    def add(self, conversation: Conversation) -> None:
        if conversation.unknown_kinds:
            self.conversations += 1
            self.counts.update(conversation.unknown_kinds)
            self.shapes = conversation.unknown_shapes | self.shapes
            self.releases.update(filter(None, [conversation.client_version]))

    def warning(self) -> str | None:
        if not self.counts:
            return None
        kinds = ", ".join(f"{kind} ({count})" for kind, count in self.counts.most_common())
        writer = f", written by release {', '.join(sorted(self.releases))}" if self.releases else ""
        where = counted(self.conversations, "conversation")
        return f"Something may be missing from {where}{writer}. These kinds are unknown: {kinds}."


def sample(history: History) -> dict[str, object]:
    """The field names and value types of what is not understood, with no text, path or id from any history."""
    sampled = {name: _sample_of(history, name) for name, source in history.sources.items() if source.enabled}
    return {"histBridge": __version__, "sources": {name: found for name, found in sampled.items() if found}}


def _sample_of(history: History, source: str) -> dict[str, object]:
    survey = history.survey(source)
    shown = [found.ref for found in (*survey.conversations, *survey.subagents)]
    # An unreadable file's project is unknown, so it may be an excluded one.
    refs = shown if history.exclusion.active else history.discover(source).refs
    tally = DriftTally()
    not_understood: list[object] = []
    for ref in nlargest(_SAMPLED_FILES, refs, key=attrgetter("modified")):
        try:
            tally.add(history.reader(ref).read(ref).conversation)
        except UnreadableError:
            if not not_understood and isinstance(history.reader(ref), JsonlSource):
                not_understood = _opening_shapes(ref)
    if not (tally.counts or not_understood):
        return {}
    kinds = {kind: {"count": count, "shape": tally.shapes.get(kind)} for kind, count in tally.counts.most_common()}
    return {"releases": sorted(tally.releases), "unknownKinds": kinds, "unreadableFile": not_understood}


def _opening_shapes(ref: Ref) -> list[object]:
    shapes: list[object] = []
    with suppress(UnreadableError):
        for shape in map(shape_of, first_records(ref.path, _SAMPLED_RECORDS)):
            shapes += [] if shape in shapes else [shape]
    return shapes
