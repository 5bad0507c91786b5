"""The turns in a list of messages, and how the last one ended."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from hist_bridge.model import Ending, Kind, Message, Outcome

_CLOCK_GAP_SECONDS = 600
_STOPS = (Kind.INTERRUPTION, Kind.LIMIT, Kind.ERROR)
_ENDINGS = {
    Kind.REPLY: Ending.COMPLETED,
    Kind.INTERRUPTION: Ending.INTERRUPTED,
    Kind.LIMIT: Ending.USAGE_LIMIT,
    Kind.ERROR: Ending.ERROR,
    Kind.PROMPT: Ending.MID_TURN,
    Kind.ANSWER: Ending.MID_TURN,
    Kind.REASONING: Ending.MID_TURN,
    Kind.CALL: Ending.MID_TURN,
    Kind.RESULT: Ending.MID_TURN,
}


def number_turns(messages: Sequence[Message]) -> None:
    """What comes before the first prompt belongs to turn 1."""
    turn = 0
    for message in messages:
        turn += message.kind is Kind.PROMPT
        message.turn = turn or 1


def ends_in_a_stop(messages: Sequence[Message]) -> bool:
    return bool(messages) and messages[-1].kind in _STOPS


def first_of_last(messages: Sequence[Message], count: int) -> int:
    """The first of the last `count` turns. One that was stopped before the agent did anything is not counted."""
    for turn, own in groupby(reversed(messages), lambda message: message.turn):
        kinds = {message.kind for message in own}
        was_only_stopped = not kinds.isdisjoint(_STOPS) and kinds.isdisjoint((Kind.REPLY, Kind.CALL))
        count -= 0 if was_only_stopped else 1
        if not count:
            return int(turn)
    return 1


def up_to(messages: list[Message], time: float | None) -> list[Message]:
    """The turns that had begun by another machine's time. All of them, if by that clock none had."""
    prompts = [(at, each.time or 0) for at, each in enumerate(messages if time else ()) if each.kind is Kind.PROMPT]
    if not time or not prompts or prompts[0][1] > time:
        return messages
    return messages[: next((at for at, began in prompts if began > time + _CLOCK_GAP_SECONDS), None)]


def _kind_before(messages: Sequence[Message], place: int) -> Kind | None:
    """Notices and local commands aside."""
    return next((messages[at].kind for at in range(place - 1, -1, -1) if messages[at].kind in _ENDINGS), None)


def ending(messages: Sequence[Message]) -> Ending:
    """How the last turn ended, as far as the messages show. An adapter whose records say more overrides it."""
    for place in range(len(messages) - 1, -1, -1):
        message = messages[place]
        if message.kind is Kind.INTERRUPTION and _kind_before(messages, place) is Kind.LIMIT:
            return Ending.USAGE_LIMIT  # The person gave up while the client was trying again.
        call = message.call
        if call and call.by_user:
            continue
        if call and message.kind is Kind.RESULT and call.outcome is Outcome.INTERRUPTED:
            return Ending.INTERRUPTED
        if found := _ENDINGS.get(message.kind):
            return found
    return Ending.COMPLETED
