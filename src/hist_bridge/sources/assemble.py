"""Steps that every adapter takes to turn its records into messages."""

from __future__ import annotations

from collections.abc import Sequence

from hist_bridge.model import Call, Ending, Kind, Message, Outcome, RequestedPull
from hist_bridge.sources import echoes
from hist_bridge.sources.failures import failure_kind as failure_kind
from hist_bridge.text import Text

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
_PULL_REQUEST_TOOLS = ("create_pull_request", "create_merge_request")  # MCP tools, so the same in every agent.
ENCRYPTED_REASONING = "[reasoning is encrypted and unavailable]"


def prompt(body: str, text: Text, time: float | None, key: str | None = None) -> Message:
    """What the person typed. `text` holds `body`, perhaps lazily."""
    if shrunk := echoes.shrink_pasted(body):
        return Message(Kind.PROMPT, Text(shrunk[0]), time, key=key, loaded=shrunk[1])
    return Message(Kind.PROMPT, text, time, key=key)


def result(call: Call, body: str, text: Text, time: float | None, key: str | None = None) -> Message:
    """The result of a call whose outcome is already set. `text` holds `body`, perhaps lazily."""
    line, loaded = echoes.shrink_result(call, body) or (None, None)
    if not call.actions and call.name.endswith(_PULL_REQUEST_TOOLS):
        call.actions = (RequestedPull(),)
    call.output = text if line is None else Text(line)
    return Message(Kind.RESULT, call.output, time, call, key, loaded)


def number_turns(messages: Sequence[Message]) -> None:
    """What comes before the first prompt belongs to turn 1."""
    turn = 0
    for message in messages:
        turn += message.kind is Kind.PROMPT
        message.turn = turn or 1


def ending(messages: Sequence[Message]) -> Ending:
    """How the last turn ended, as far as the messages show. An adapter whose records say more overrides it."""
    for place in range(len(messages) - 1, -1, -1):
        message = messages[place]
        if message.kind is Kind.INTERRUPTION and place and messages[place - 1].kind is Kind.LIMIT:
            return Ending.USAGE_LIMIT  # The person gave up while the client was trying again.
        call = message.call
        if call and any(getattr(action, "by_user", False) for action in call.actions):
            continue
        if call and message.kind is Kind.RESULT and call.outcome is Outcome.INTERRUPTED:
            return Ending.INTERRUPTED
        if found := _ENDINGS.get(message.kind):
            return found
    return Ending.COMPLETED
