"""Where a conversation stood when it stopped."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from hist_bridge.card.blockers import RECENT_TURNS
from hist_bridge.card.files import Files
from hist_bridge.card.ledger import Ledger
from hist_bridge.model import (
    Call,
    Conversation,
    Delegated,
    Edited,
    Ending,
    Kind,
    Message,
    Outcome,
    Planned,
    Ran,
    SetTodos,
    Viewed,
)
from hist_bridge.shell import FileTouched, Nature, Step, Touch, join_path, steps_of

_MAX_CALLS_STUDIED = 400
_MAX_LAST_CALLS = 4
_MAX_EARLIER_REPLIES = 6
_MAX_REPORTS = 4
_CLOSES_A_TURN = (Kind.REPLY, Kind.CALL, Kind.RESULT, Kind.INTERRUPTION, Kind.LIMIT, Kind.ERROR)
_RUNS_THINGS = (Nature.RUNS, Nature.CHANGES, Nature.CHECKS)
_NEEDS_NO_OUTPUT = (Edited, Viewed, Delegated)


@dataclass(slots=True)
class Passage:
    turn: int
    position: int
    text: str


@dataclass(slots=True)
class CallMade:
    turn: int
    position: int
    call: Call
    text: str  # Its command, its files or its arguments.


@dataclass(slots=True)
class LastState:
    """Each list is in the order of events."""

    start: int  # The position of the request that was being worked on, or that was answered last.
    cause: str = ""  # The client's words on a limit or an error.
    said: list[Passage] = field(default_factory=list)  # In the unfinished turn.
    studied: list[str] = field(default_factory=list)  # Files.
    steps: list[Step] = field(default_factory=list)  # What it ran, but for reads.
    reports: list[Passage] = field(default_factory=list)  # From its subagents.
    last_calls: list[CallMade] = field(default_factory=list)
    last_output: Passage | None = None
    last_shows_files: bool = False  # That output is the text of files, which can be read again.
    running: list[CallMade] = field(default_factory=list)
    refused: list[CallMade] = field(default_factory=list)
    replies: list[Passage] = field(default_factory=list)  # The closing words of finished turns.
    summary: Passage | None = None
    recap: Passage | None = None


def last_state_of(conversation: Conversation, ledger: Ledger) -> LastState:
    messages = conversation.messages
    is_finished = conversation.ending is Ending.COMPLETED
    state = LastState(_start_of_work(conversation))
    changes = [place for _, place in ledger.files.proved_changes[-1:]] + [c.place for c in ledger.commits[-1:]]
    last_change = max((place.position for place in changes), default=-1)
    closed_turns = set()
    for at in range(len(messages) - 1, -1, -1):
        message = messages[at]
        is_current = at > last_change and message.turn >= conversation.turns - 1
        if message.kind is Kind.REPLY and not is_finished and at >= state.start:
            state.said.insert(0, _passage(messages, at))
        elif message.kind is Kind.REPLY and message.turn not in closed_turns:
            closed_turns.add(message.turn)
            state.replies.insert(0, _passage(messages, at))
            if len(state.replies) == _MAX_EARLIER_REPLIES:
                break
        elif message.kind is Kind.SUMMARY and is_current and message.text.size:
            state.summary = state.summary or _passage(messages, at)
        elif message.kind is Kind.RECAP and is_current and message.turn == conversation.turns:
            state.recap = state.recap or _passage(messages, at)
        elif message.kind in (Kind.LIMIT, Kind.ERROR) and conversation.ending in (Ending.USAGE_LIMIT, Ending.ERROR):
            state.cause = state.cause or message.text.read()
    _add_stopped_calls(state, conversation, last_change)
    if not is_finished:
        _add_work(state, conversation, ledger.files)
    return state


def _passage(messages: list[Message], at: int) -> Passage:
    return Passage(messages[at].turn, at, messages[at].text.read().strip())


def _start_of_work(conversation: Conversation) -> int:
    """A prompt that was typed mid-turn, or after a stop, goes on with the turn before it."""
    messages = conversation.messages
    start = first = conversation.hops[-1].start if conversation.hops else 0
    for at in range(len(messages) - 1, first - 1, -1):
        message = messages[at]
        if message.kind is Kind.PROMPT:
            start = at
            if conversation.ending is Ending.COMPLETED or message.turn <= conversation.turns - RECENT_TURNS + 1:
                break
        elif start != first and message.turn == messages[start].turn - 1 and message.kind in _CLOSES_A_TURN:
            is_closed = message.kind is Kind.REPLY and not _acts_between(messages, at, start)
            if is_closed:
                break
    return start


def _acts_between(messages: list[Message], after: int, before: int) -> bool:
    """Whether the agent went on after its words, or was stopped. The person's own `!` commands do not count."""
    return any(
        message.kind in _CLOSES_A_TURN and not (message.call and _is_by_user(message.call))
        for message in messages[after + 1 : before]
    )


def _is_by_user(call: Call) -> bool:
    return any(type(action) is Ran and action.by_user for action in call.actions)


def _is_dialog(call: Call) -> bool:
    return not any(type(action) in (Ran, Edited) for action in call.actions)


def _calls(conversation: Conversation, start: int) -> Iterator[tuple[int, Call]]:
    for at, message in enumerate(conversation.messages[start:], start):
        if message.call and message.kind is Kind.CALL:
            yield at, message.call


def call_made(conversation: Conversation, at: int, call: Call) -> CallMade:
    message = conversation.messages[at]
    paths = [action.path for action in call.actions if isinstance(action, Edited | Viewed)]
    commands = [action.command.read() for action in call.actions if type(action) is Ran]
    return CallMade(message.turn, at, call, "; ".join(commands) or ", ".join(paths) or message.text.read())


def _steps(call: Call, project: str) -> list[Step]:
    return [step for action in call.actions if type(action) is Ran for step in steps_of(action, call, project)]


def _add_stopped_calls(state: LastState, conversation: Conversation, last_change: int) -> None:
    """A call that an earlier hop left without a result is not still running."""
    for at, call in _calls(conversation, conversation.hops[-1].start if conversation.hops else 0):
        if call.outcome is Outcome.RUNNING:
            age = conversation.turns - conversation.messages[at].turn
            # Only a subagent or a command that was put in the background outlives its turn.
            is_work = Delegated in map(type, call.actions) or any(s.nature > Nature.READS for s in _steps(call, ""))
            if age == 0 or (is_work and call.output is not None and age < RECENT_TURNS):
                state.running.append(call_made(conversation, at, call))
        elif call.outcome is Outcome.REFUSED and at > max(last_change, state.start) and not _is_dialog(call):
            state.refused.append(call_made(conversation, at, call))


def _add_work(state: LastState, conversation: Conversation, files: Files) -> None:
    project, messages = files.project, conversation.messages
    calls = list(_calls(conversation, state.start))[-_MAX_CALLS_STUDIED:]
    results = {id(message.call): at for at, message in enumerate(messages[state.start :], state.start)}
    for at, call in calls:
        steps = _steps(call, project)
        state.steps += [step for step in steps if step.nature in _RUNS_THINGS and not files.is_temporary(step.folder)]
        state.studied += _files_read(call, steps, project)
        if call.outcome is Outcome.OK and call.output and Delegated in map(type, call.actions):
            state.reports.append(Passage(messages[at].turn, results[id(call)], call.output.read().strip()))
    state.reports = state.reports[-_MAX_REPORTS:]
    state.studied = list(reversed(dict.fromkeys(reversed(state.studied))))

    told = {each.position for each in (*state.running, *state.refused)}
    calls = [(at, call) for at, call in calls if not any(type(a) in (SetTodos, Planned) for a in call.actions)]
    calls = [(at, call) for at, call in calls if at not in told and not call.is_bridged]
    after_words = [(at, call) for at, call in calls if not state.said or at > state.said[-1].position]
    state.last_calls = [call_made(conversation, at, call) for at, call in after_words[-_MAX_LAST_CALLS:] or calls[-1:]]
    if state.last_calls and (output := (last := state.last_calls[-1]).call.output) and _has_news(last.call):
        state.last_output = Passage(last.turn, results[id(last.call)], output.read().strip("\r\n"))
        steps = _steps(last.call, project)
        state.last_shows_files = bool(steps) and all(_files_read(last.call, [step], project) for step in steps)


def _files_read(call: Call, steps: list[Step], project: str) -> list[str]:
    effects = (effect for step in steps if step.nature is Nature.READS for effect in step.effects)
    read = [e.path for e in effects if isinstance(e, FileTouched) and e.touch is Touch.READ and e.certain]
    if call.outcome in (Outcome.OK, Outcome.UNKNOWN):
        read += [join_path(project, action.path) for action in call.actions if type(action) is Viewed]
    return read


def _has_news(call: Call) -> bool:
    """A file can be read again, an edit says only that it worked, and a subagent's report has its own place."""
    is_routine = bool(call.actions) and all(isinstance(action, _NEEDS_NO_OUTPUT) for action in call.actions)
    return call.outcome is not Outcome.OK or not is_routine
