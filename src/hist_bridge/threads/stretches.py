"""The order in which a thread's members took their turns."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

from hist_bridge.model import THREAD, Address, Conversation, Kind

_THE_THREAD = -1


@dataclass(slots=True)
class Stretch:
    """Messages `start` to `end` of one member."""

    member: int
    start: int
    end: int
    time: float = 0
    follows: int | None = None  # The member that it began by loading.


class _Member:
    def __init__(self, number: int, conversation: Conversation, start: int) -> None:
        self.number, self.start, self.messages = number, start, conversation.messages
        # The latest time so far, since clocks in a file can run backwards.
        self.times = list(accumulate((message.time or 0 for message in self.messages), max))
        self.prompts = [i for i in range(start, len(self.messages)) if self.messages[i].kind is Kind.PROMPT]
        self.began = self.time_at(self.prompts[0] if self.prompts else start)
        self.loads: dict[int, tuple[int, float]] = {}  # By the prompt of the turn: what was loaded, and when.

    def time_at(self, index: int) -> float:
        return self.times[min(index, len(self.times) - 1)] if self.times else 0

    def find_loads(self, addresses: list[Address], thread_id: str) -> None:
        for index in range(self.start, len(self.messages)):
            loaded = self.messages[index].loaded
            target = _number_of(loaded, addresses, thread_id) if loaded else None
            if target is not None and target != self.number and (turn := bisect_right(self.prompts, index)):
                self.loads.setdefault(self.prompts[turn - 1], (target, self.times[index]))

    def returns_by_load(self) -> list[int]:
        cuts = sorted(self.loads)
        # A later member's first look back is how it began, not a return.
        if self.number and cuts and self.loads[cuts[0]][0] < self.number:
            del cuts[0]
        return [cut for cut in cuts if cut != self.prompts[0]]

    def returns_by_time(self, elsewhere: list[float]) -> list[int]:
        """Prompts before which another member took a turn, but none before a load that marks the first return."""
        recorded = (cut for cut in self.returns_by_load() if not 0 <= self.loads[cut][0] < self.number)
        first = next(recorded, 0)
        return [
            prompt
            for previous, prompt in pairwise(self.prompts)
            if prompt > first
            and bisect_right(elsewhere, self.times[previous]) < bisect_left(elsewhere, self.times[prompt])
        ]

    def stretches(self, cuts: list[int]) -> list[Stretch]:
        bounds = [self.start, *sorted(set(cuts)), len(self.messages)]
        found = [
            Stretch(self.number, start, end, self.time_at(start), self.loads[start][0] if start in self.loads else None)
            for start, end in pairwise(bounds)
        ]
        found[0].time = self.began
        return found


def _number_of(loaded: Address, addresses: list[Address], thread_id: str) -> int | None:
    if loaded.source == THREAD:
        return _THE_THREAD if thread_id.startswith(loaded.id) else None
    return next((n for n, a in enumerate(addresses) if a.source == loaded.source and a.id.startswith(loaded.id)), None)


def in_order(conversations: list[Conversation], starts: list[int], thread_id: str) -> list[Stretch]:
    """Members begin in linked order, whatever their clocks say. `starts` is where each one's own messages begin."""
    members = [_Member(n, *pair) for n, pair in enumerate(zip(conversations, starts, strict=True))]
    addresses = [conversation.address for conversation in conversations]
    for previous, member in zip([None, *members], members, strict=False):
        member.find_loads(addresses, thread_id)
        if previous and not member.prompts:  # Missing, or nothing but a copy: it keeps its place.
            member.began = previous.began
    ordered = _by_time(members) if _clocks_agree(members) else _by_loads(members)
    joined: list[Stretch] = []
    for stretch in ordered:
        if joined and joined[-1].member == stretch.member:
            joined[-1].end = stretch.end
        else:
            joined.append(stretch)
    return joined


def _clocks_agree(members: list[_Member]) -> bool:
    """Whether the times tell the same story as the links and the loads."""
    loads = (load for member in members for load in member.loads.values())
    return (
        all(member.began for member in members if member.prompts)
        and all(earlier.began <= later.began for earlier, later in pairwise(members))
        and all(time >= members[target].began for target, time in loads if target != _THE_THREAD)
    )


def _by_time(members: list[_Member]) -> list[Stretch]:
    stretches: list[Stretch] = []
    for member in members:
        others = (other for other in members if other is not member)
        elsewhere = sorted(other.times[prompt] for other in others for prompt in other.prompts)
        stretches += member.stretches(member.returns_by_load() + member.returns_by_time(elsewhere))
    return sorted(stretches, key=lambda stretch: stretch.time)


def _by_loads(members: list[_Member]) -> list[Stretch]:
    """After each stretch comes another member's: the one that loaded it, else the next in linked order."""
    waiting = [member.stretches(member.returns_by_load()) for member in members]
    ordered: list[Stretch] = []
    begun = 0
    while any(waiting):
        last = ordered[-1].member if ordered else None
        fresh = [waiting[begun][0]] if begun < len(waiting) else []
        returning = [queue[0] for queue in waiting[:begun] if queue]
        ready = fresh + [s for s in returning if s.member != last and (s.follows or 0) < begun]
        chosen = next((s for s in ready if s.follows == last), (ready or returning)[0])
        ordered.append(waiting[chosen.member].pop(0))
        begun = max(begun, chosen.member + 1)
    return ordered
