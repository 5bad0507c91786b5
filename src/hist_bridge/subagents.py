"""The work of subagents that are stored apart, placed in their parent's conversation."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping
from copy import copy
from itertools import accumulate

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Aside, Conversation, Delegated, Ending, Kind, Message, Outcome, UnfinishedSubagent
from hist_bridge.sources.base import Ref, Source
from hist_bridge.text import Text

_MAX_DEPTH, _MAX_UNFINISHED = 4, 20


def delegates(conversation: Conversation) -> bool:
    return any(type(a) is Delegated for m in conversation.messages if m.call for a in m.call.actions)


def placer(parent: Conversation) -> Callable[[Message], Aside]:
    """Puts a subagent's message among its parent's by its time, and last if it has none."""
    # The latest time so far, since clocks in a file can run backwards.
    times = list(accumulate((message.time or 0 for message in parent.messages), max))
    return lambda message: Aside(bisect_right(times, message.time) if message.time else len(times), message)


def with_subagents(parent: Conversation, source: Source, parent_ids: Mapping[Ref, str | None]) -> Conversation:
    """`parent_ids` has the transcripts that may descend from `parent`, each with its own parent's id."""
    problems: list[str] = []
    work, skipped, unknown = list(parent.subagent_work), parent.skipped, Counter(parent.unknown_kinds)
    place = placer(parent)
    parents, found, unfinished = {parent.id}, set[str](), list[UnfinishedSubagent]()
    reported = _last_results(parent) if parent_ids else {}
    # A client answers a side question, or writes a summary, in a subagent that begins with a copy of the parent.
    copied = {_identity(message) for message in parent.messages if parent_ids and message.key}
    for _ in range(_MAX_DEPTH):
        children = [ref for ref, parent_id in parent_ids.items() if parent_id in parents]
        parents = {child.id for child in children}
        for child in sorted(children):
            try:
                subagent = source.read(child).conversation
            except UnreadableError as error:
                problems.append(f"A subagent's work is missing: {error}")
                continue
            found.add(child.id)
            skipped += subagent.skipped
            unknown.update(subagent.unknown_kinds)
            own = [message for message in subagent.messages if _identity(message) not in copied]
            calls = [place(message) for message in own if message.kind is Kind.CALL]
            work += calls
            if calls and calls[-1].message.time and reported.get(child.id, -1) < calls[-1].position:
                unfinished += _unfinished(subagent, own, calls[-1].position)
    work.sort(key=lambda aside: (aside.position, aside.message.time or 0))
    whole = copy(parent)
    whole.subagent_work, whole.skipped, whole.unknown_kinds = work, skipped, dict(unknown)
    whole.unfinished_subagents = sorted(unfinished, key=lambda each: each.position)[-_MAX_UNFINISHED:]
    direct = {child.id for child, parent_id in parent_ids.items() if parent_id == parent.id}
    whole.notes, whole.missing_subagents = parent.notes + problems[:3], _missing(parent, found & direct)
    if found:
        whole.gather_secrets()
    return whole


def _identity(message: Message) -> tuple[object, ...]:
    """Some clients' keys are only times, which two transcripts can share."""
    return message.key, message.time, message.kind, message.text.size


def _last_results(parent: Conversation) -> dict[str | None, int]:
    """By subagent, where its call succeeded. One that had done all its work by then has reported, however it ends."""
    places: dict[str | None, int] = {}
    for at, message in enumerate(parent.messages):
        if message.kind is Kind.RESULT and (call := message.call) and call.outcome is Outcome.OK:
            is_receipt = call.output is not None and call.output.size != message.text.size  # The report came later.
            started = (action for action in call.actions if type(action) is Delegated)
            places |= {action.agent_id: len(parent.messages) if is_receipt else at for action in started}
    return places


def _unfinished(subagent: Conversation, own: list[Message], position: int) -> list[UnfinishedSubagent]:
    """A file with no task is one that the client keeps for itself."""
    given = next((message.text for message in own if message.kind in (Kind.PROMPT, Kind.NOTICE)), None)
    if subagent.ending is Ending.COMPLETED or not (task := Text(subagent.name) if subagent.name else given):
        return []
    last_words = next((message.text for message in reversed(own) if message.kind is Kind.REPLY), None)
    return [UnfinishedSubagent(subagent.address, position, subagent.ending, task, last_words)]


def _missing(parent: Conversation, found: set[str]) -> int:
    """How many subagents were started whose work is recorded nowhere."""
    named, unnamed = set[str](), 0
    for message in parent.messages:
        call = message.call
        if call is None or message.kind is not Kind.CALL or call.outcome is Outcome.REFUSED:
            continue
        for action in call.actions:
            if type(action) is Delegated and action.needs_transcript:
                if action.agent_id:
                    named.add(action.agent_id)
                else:
                    unnamed += call.outcome is Outcome.OK or (call.outcome is Outcome.UNKNOWN and not found)
    # One that has no id cannot be matched with the work that was found, only counted against it.
    return len(named - found) + (0 if parent.subagent_work else max(unnamed - len(found - named), 0))
