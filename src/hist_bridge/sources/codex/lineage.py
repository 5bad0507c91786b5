"""The earlier rollouts that a paginated fork or undo continues, in place of a copy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from hist_bridge.errors import UnreadableError
from hist_bridge.sources.base import Ref
from hist_bridge.sources.codex.home import Home
from hist_bridge.sources.codex.records import Base, header_of
from hist_bridge.sources.streaming import first_records
from hist_bridge.storage.fields import integer
from hist_bridge.storage.jsonl import Line, LineFile
from hist_bridge.structs import field, struct

MISSING = "Its earlier turns are missing: they are in another rollout, which is gone or unreadable."
CIRCULAR = "Earlier turns may be missing: the rollouts that hold them refer to each other in a circle."


class Link(NamedTuple):
    path: str
    cut: Base
    rest_undone: bool  # After an undo, what follows the cut was undone. After a fork, it is another thread's.

    def inherited(self, file: LineFile) -> Iterator[Line]:
        """It leaves the file at the cut. Ordinals decide, since they survive a change of line endings."""
        _, end_ordinal, end_offset = self.cut
        for line in file.lines():
            ordinal = integer(line.record.get("ordinal"))
            if ordinal is not None and end_ordinal is not None:
                past = ordinal >= end_ordinal
            else:
                past = end_offset is not None and line.offset >= end_offset
            if past:
                file.offset = line.offset
                return
            yield line


@struct()
class Lineage:
    links: list[Link] = field(default_factory=list)  # Oldest first.
    abandoned: list[str] = field(default_factory=list)  # The thread's rollouts of which an undo left nothing.
    problem: str | None = None


def lineage_of(home: Home, ref: Ref, base: Base | None) -> Lineage:
    lineage = Lineage()
    rollouts = home.by_rollout_id()
    own = {rollout.id for rollout in rollouts.values() if rollout.entry.path == ref.path}
    seen, thread_id = set(own), ref.id
    while base:
        rollout = rollouts.get(base.rollout_id)
        if rollout is None or rollout.id in seen or not home.holds(rollout.entry.path):
            lineage.problem = CIRCULAR if base.rollout_id in seen else MISSING
            break
        seen.add(rollout.id)
        try:
            header = header_of(next(first_records(rollout.entry.path), {}))
        except UnreadableError:
            lineage.problem = MISSING
            break
        lineage.links.insert(0, Link(rollout.entry.path, base, rollout.thread_id == thread_id))
        base, thread_id = header.base if header else None, rollout.thread_id
    # With a broken chain there is no telling whether the thread's other rollouts were undone.
    if not lineage.problem:
        others = (rollout for id_, rollout in sorted(rollouts.items()) if id_ not in seen)
        lineage.abandoned = [r.entry.path for r in others if r.thread_id == ref.id and home.holds(r.entry.path)]
    return lineage
