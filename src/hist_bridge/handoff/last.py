"""Where a conversation stood when it stopped."""

from __future__ import annotations

import re

from hist_bridge.handoff.facts import CallNote, LastState, Said
from hist_bridge.handoff.programs import Effect
from hist_bridge.handoff.steps import steps_of
from hist_bridge.model import Conversation, Delegated, Edited, Ending, Kind, Message, Outcome, Ran, SetTodos
from hist_bridge.text import brief

_LAST_CALLS = 3
_MAX_RUNNING = 20
_RECENT_TURNS = 3
_SHORT_REPLY_CHARS = 400
_UNUSUAL = (Outcome.RUNNING, Outcome.REFUSED)
_OUTCOMES = {Outcome.OK: "", Outcome.UNKNOWN: "outcome unknown"}


def last_state(conversation: Conversation) -> LastState:
    messages = conversation.messages
    backwards = [message.kind for message in reversed(messages)]

    def newest(*kinds: Kind) -> int:
        return max((len(messages) - 1 - backwards.index(kind) for kind in kinds if kind in backwards), default=-1)

    def said(at: int) -> Said | None:
        return Said(messages[at].turn, text) if at >= 0 and (text := messages[at].text.read().strip()) else None

    prompt, reply = newest(Kind.PROMPT), newest(Kind.REPLY)
    state = LastState(request=said(prompt), reply=said(reply))
    state.summary, state.recap = said(newest(Kind.SUMMARY)), said(newest(Kind.RECAP))
    if conversation.ending in (Ending.USAGE_LIMIT, Ending.ERROR) and (cause := said(newest(Kind.LIMIT, Kind.ERROR))):
        state.cause = brief(cause.text, 200)
    if reply >= 0 and messages[reply].text.size < _SHORT_REPLY_CHARS:
        state.earlier_reply = said(_earlier_reply(messages, reply))

    _add_calls(state, conversation, after=max(prompt, reply))
    return state


def _add_calls(state: LastState, conversation: Conversation, after: int) -> None:
    """A call that an earlier hop left without a result is not still running."""
    start = conversation.hops[-1].start if conversation.hops else 0
    turns, kind = conversation.turns, Kind.CALL
    calls = [(at, m, m.call) for at, m in enumerate(conversation.messages[start:], start) if m.kind is kind and m.call]
    unusual = [(message, call) for _, message, call in calls if call.outcome in _UNUSUAL]
    running = [message for message, _ in unusual if _is_running(message, turns)]
    state.running = [_note(message, conversation.project) for message in running[-_MAX_RUNNING:]]
    latest = [
        (at, message) for at, message, call in calls[-2 * _LAST_CALLS :] if SetTodos not in map(type, call.actions)
    ]
    last = [message for at, message in latest[-_LAST_CALLS:] if at > after and message not in running]
    state.last_calls = [_note(message, conversation.project) for message in last]
    refused = [
        message
        for message, call in unusual
        if call.outcome is Outcome.REFUSED and message.turn > turns - _RECENT_TURNS and message not in last
        if any(type(action) in (Ran, Edited) for action in call.actions)
    ]
    state.refused = [_note(message, conversation.project) for message in refused[-_LAST_CALLS:]]


def _earlier_reply(messages: list[Message], last: int) -> int:
    """The closing words of the turn before, or of the one before that if they say little too."""
    ends: dict[int, int] = {}
    for at in range(last, -1, -1):
        if messages[at].turn < messages[last].turn - 2:
            break
        if messages[at].kind is Kind.REPLY and messages[at].turn < messages[last].turn:
            ends.setdefault(messages[at].turn, at)
    return next((at for at in ends.values() if messages[at].text.size >= _SHORT_REPLY_CHARS // 2), -1)


def _is_running(message: Message, last_turn: int) -> bool:
    """Only a command or a subagent can outlive its turn, and a read that did is of no interest."""
    call = message.call
    if call is None or call.outcome is not Outcome.RUNNING:
        return False
    if message.turn == last_turn or call.output is None:
        return message.turn == last_turn
    commands = [action.command.read() for action in call.actions if type(action) is Ran]
    if any(step.effect > Effect.READS for command in commands for step in steps_of(command)):
        return True
    return message.turn > last_turn - _RECENT_TURNS and any(type(action) is Delegated for action in call.actions)


def _note(message: Message, project: str | None) -> CallNote:
    assert message.call
    call = message.call
    paths = [action.path for action in call.actions if type(action) is Edited]
    text = ", ".join(paths) or message.text.read()
    if project and Ran in map(type, call.actions):
        text = re.sub(rf"^cd {re.escape(project)}(?: &&|;|\n)", "", text).strip().replace("\n", " ⏎ ")
    elif project:
        text = text.replace(f"{project}/", "")
    return CallNote(message.turn, call.title, brief(text, 200), _OUTCOMES.get(call.outcome, call.outcome.value))
