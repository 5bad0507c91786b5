"""Where a conversation stood when it stopped."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import attrgetter

from hist_bridge import model
from hist_bridge.card.blockers import RECENT_TURNS
from hist_bridge.card.files import Files
from hist_bridge.card.ledger import Ledger
from hist_bridge.model import Call, Conversation, Delegated, Edited, Ending, Kind, Message, Outcome, Ran, Viewed
from hist_bridge.shell import FileTouched, Nature, Step, Touch, join_path, steps_of
from hist_bridge.sources.turns import ending
from hist_bridge.text import Text

TURNS_STUDIED = 6
_MAX_CALLS_STUDIED = 400
_MAX_LAST_CALLS = 4
_MAX_SEARCHES = 2
_MAX_EARLIER_REPLIES = 16
_SHORT_OUTPUT_CHARS = 1200
_LEAST_HIT_CHARS = 20
_FAILURE_LINES = 6
_MAX_REPORTS = 4
_LEAST_REPORT_CHARS = 200  # A shorter reply or notice only says what comes next, or that something was started.


@dataclass(slots=True)
class Quotation:
    turn: int
    position: int
    text: str


@dataclass(slots=True)
class CallMade(Quotation):
    """Its text is its command, its files or its arguments."""

    call: Call
    times: int = 1
    output: Quotation | None = None  # If it is worth reading.


@dataclass(slots=True)
class LastState:
    """Each list is in the order of events."""

    start: int  # The position of the request that was being worked on, or that was answered last.
    cause: str = ""  # The client's words on a limit or an error.
    said: list[Quotation] = field(default_factory=list)  # In the unfinished turn.
    studied: list[str] = field(default_factory=list)  # The files that it read in the last turns,
    steps: list[Step] = field(default_factory=list)  # and what it ran there.
    reports: list[Quotation] = field(default_factory=list)  # From its subagents.
    last_calls: list[CallMade] = field(default_factory=list)
    earlier_calls: int = 0  # After its last words too, but before those.
    searches: list[CallMade] = field(default_factory=list)  # Before those, in a turn that has changed nothing yet.
    running: list[CallMade] = field(default_factory=list)
    refused: list[CallMade] = field(default_factory=list)
    replies: list[Quotation] = field(default_factory=list)  # Of finished turns: the last, and longer earlier ones.
    summary: Quotation | None = None
    recap: Quotation | None = None


def last_state_of(conversation: Conversation, ledger: Ledger) -> LastState:
    messages = conversation.messages
    is_finished = conversation.ending is Ending.COMPLETED
    state = LastState(_start_of_work(conversation))
    changes = [place for _, place in ledger.files.proved_changes[-1:]] + [c.place for c in ledger.commits[-1:]]
    last_change = max((place.position for place in changes), default=-1)
    commits = (commit.place.position for commit in ledger.commits[-1:])
    uncommitted_from = len(messages) if is_finished else max([state.start, *commits])
    for at in range(len(messages) - 1, -1, -1):
        message = messages[at]
        is_current = at > last_change and message.turn >= conversation.turns - 1
        if message.kind is Kind.REPLY and not is_finished and at >= state.start:
            state.said.insert(0, _passage(messages, at))
        elif message.kind is Kind.REPLY and _adds_to(state.replies, message):
            state.replies.insert(0, _passage(messages, at))
            if len(state.replies) == _MAX_EARLIER_REPLIES:
                break
        elif message.kind is Kind.SUMMARY and message.text.size and (is_current or at > uncommitted_from):
            state.summary = state.summary or _passage(messages, at)
        elif message.kind is Kind.RECAP and is_current and message.turn == conversation.turns:
            state.recap = state.recap or _passage(messages, at)
        elif message.kind in (Kind.LIMIT, Kind.ERROR) and conversation.ending in (Ending.USAGE_LIMIT, Ending.ERROR):
            state.cause = state.cause or message.text.read()
    _add_stopped_calls(state, conversation, last_change)
    if not is_finished:
        _add_work(state, conversation, ledger.files, last_change)
        _add_last_calls(state, conversation, last_change)
    return state


def _adds_to(later: list[Quotation], reply: Message) -> bool:
    """The last reply counts, and of each turn the last that is of some length."""
    is_first_of_turn = not later or later[0].turn != reply.turn or len(later[0].text) < _LEAST_REPORT_CHARS
    return not later or (is_first_of_turn and reply.text.size >= _LEAST_REPORT_CHARS)


def _passage(messages: list[Message], at: int) -> Quotation:
    return Quotation(messages[at].turn, at, messages[at].text.read().strip())


def _start_of_work(conversation: Conversation) -> int:
    """A prompt that was typed mid-turn, or after a stop, goes on with the turn before it."""
    messages = conversation.messages
    first = conversation.hops[-1].start if conversation.hops else 0
    prompts = (at for at in range(len(messages) - 1, first - 1, -1) if messages[at].kind is Kind.PROMPT)
    start = next(prompts, first)
    for before in islice(prompts, RECENT_TURNS - 1):
        if Ending.COMPLETED in (conversation.ending, ending(messages[before:start])):
            break
        start = before
    return start


def _calls(conversation: Conversation, start: int) -> Iterator[tuple[int, Call]]:
    for at, message in enumerate(conversation.messages[start:], start):
        if message.call and message.kind is Kind.CALL:
            yield at, message.call


def _call_made(messages: list[Message], at: int, call: Call) -> CallMade:
    paths = [action.path for action in call.actions if isinstance(action, Edited | Viewed)]
    commands = [action.command.read() for action in call.actions if type(action) is Ran]
    return CallMade(messages[at].turn, at, "; ".join(commands) or ", ".join(paths) or messages[at].text.read(), call)


def _with_output(made: CallMade, messages: list[Message]) -> CallMade:
    if (output := made.call.output) and _has_news(made.call, output.size):
        at = next(at for at in range(len(messages) - 1, -1, -1) if messages[at].call is made.call)
        made.output = Quotation(made.turn, at, output.read().strip("\r\n"))
    return made


def _does(call: Call, *kinds: type) -> bool:
    return any(type(action) in kinds for action in call.actions)


def _steps(call: Call, project: str) -> list[Step]:
    return [step for action in call.actions if type(action) is Ran for step in steps_of(action, call, project)]


def _add_stopped_calls(state: LastState, conversation: Conversation, last_change: int) -> None:
    """A call that an earlier hop left without a result is not still running."""
    for at, call in _calls(conversation, conversation.hops[-1].start if conversation.hops else 0):
        if call.outcome is Outcome.RUNNING:
            age = conversation.turns - conversation.messages[at].turn
            # Only a subagent or a command that was put in the background outlives its turn.
            is_work = _does(call, Delegated) or any(step.nature > Nature.READS for step in _steps(call, ""))
            if age == 0 or (is_work and call.output is not None and age < RECENT_TURNS):
                state.running.append(_call_made(conversation.messages, at, call))
        elif call.outcome is Outcome.REFUSED and at > max(last_change, state.start) and _does(call, Ran, Edited):
            state.refused.append(_call_made(conversation.messages, at, call))


def _add_work(state: LastState, conversation: Conversation, files: Files, last_change: int) -> None:
    messages = conversation.messages
    start = bisect_left(messages, conversation.turns - TURNS_STUDIED + 1, key=attrgetter("turn"))
    for at, call in list(_calls(conversation, start))[-_MAX_CALLS_STUDIED:]:
        steps, is_recent = _steps(call, files.project), at > state.start
        state.steps += [s for s in steps if _runs_something(s, is_recent) and not files.is_temporary(s.folder)]
        state.studied += _files_read(call, steps, files.project)
    state.studied = list(reversed(dict.fromkeys(reversed(state.studied))))
    # A report that edits have followed was acted on, and the agent's own words say how.
    reports = [at for at in range(max(state.start, last_change) + 1, len(messages)) if _is_report(messages[at])]
    state.reports = [_passage(messages, at) for at in reports[-_MAX_REPORTS:]]


def _add_last_calls(state: LastState, conversation: Conversation, last_change: int) -> None:
    """Those after its last words, or else the last one, unless another part of the card has them."""
    messages, told = conversation.messages, {made.call for made in (*state.running, *state.refused)}
    calls = [(at, call) for at, call in _calls(conversation, state.start) if call not in told][-_MAX_CALLS_STUDIED:]
    calls = [(at, call) for at, call in calls if not _does(call, model.SetTodos, model.Planned, model.Bridged)]
    after_words = [(at, call) for at, call in calls if not state.said or at > state.said[-1].position]
    made = [_call_made(messages, at, call) for at, call in after_words[-2 * _MAX_LAST_CALLS :] or calls[-1:]]
    for _, group in groupby(made, key=lambda each: (each.call.name, each.text, each.call.outcome)):
        *earlier, newest = group
        newest.times += len(earlier)
        state.last_calls = [*state.last_calls[1 - _MAX_LAST_CALLS :], newest]
    state.earlier_calls = max(len(after_words) - sum(each.times for each in state.last_calls), 0)
    for each in (*state.last_calls[-1:], *state.running[-_MAX_LAST_CALLS:]):
        _with_output(each, messages)
    # Where it has only looked so far, what its searches found is all the work that there is.
    searches = [(at, call) for at, call in calls[:-1] if last_change < state.start and _is_search(call)]
    state.searches = [_with_output(_call_made(messages, *each), messages) for each in searches[-_MAX_SEARCHES:]]
    state.searches[:0] = _failure_read(messages, calls[:-1])
    state.last_calls = [each for each in state.last_calls if each.call not in {s.call for s in state.searches}]


def _is_search(call: Call) -> bool:
    searches = _does(call, model.Searched) or any(step.action in ("grep", "rg") for step in _steps(call, "")[:1])
    return searches and call.outcome is Outcome.OK and (call.output or Text()).size > _LEAST_HIT_CHARS


def _failure_read(messages: list[Message], calls: list[tuple[int, Call]]) -> list[CallMade]:
    """The last time that it fetched the log of a failed run, as from a code host: its cause is the task in hand."""
    for at, call in reversed(calls):
        if call.output and call.output.mentions("FAIL") and any(map(_asks_a_tool, _steps(call, ""))):
            made = _with_output(_call_made(messages, at, call), messages)
            lines = made.output.text.split("\n") if made.output else []
            if made.output and len(lines) > _FAILURE_LINES:
                first = next((number for number, line in enumerate(lines) if "FAIL" in line), 0)
                made.output.text = "\n".join(["[…]", *lines[first : first + _FAILURE_LINES], "[…]"])
            return [made]
    return []


def _is_report(message: Message) -> bool:
    """A subagent's comes as the result of its call or, if it worked in the background, as a notice."""
    call = message.call if message.kind is Kind.RESULT else None
    is_result = call is not None and call.outcome is Outcome.OK and _does(call, Delegated)
    return (is_result or message.kind is Kind.NOTICE) and message.text.size >= _LEAST_REPORT_CHARS


def _asks_a_tool(step: Step) -> bool:
    return step.nature is Nature.READS and " " in step.action and not step.action.startswith("git ")


def _runs_something(step: Step, is_recent: bool) -> bool:
    """Asking a tool such as `gh` or `tmux` counts, since the next agent may not know how. Asking git does not."""
    return (_asks_a_tool(step) and is_recent) or (step.nature in (Nature.RUNS, Nature.CHECKS) and not step.is_inline)


def _files_read(call: Call, steps: list[Step], project: str) -> list[str]:
    effects = (effect for step in steps if step.nature is Nature.READS for effect in step.effects)
    read = [e.path for e in effects if isinstance(e, FileTouched) and e.touch is Touch.READ and e.certain]
    if any(type(action) is Ran and action.command.mentions("2>/dev/null") for action in call.actions):
        return []  # The file may not exist.
    if call.outcome in (Outcome.OK, Outcome.UNKNOWN):
        read += [join_path(project, action.path) for action in call.actions if type(action) is Viewed]
    return read


def _has_news(call: Call, size: int) -> bool:
    """A file can be read again, an edit says only that it worked, and a subagent's report has its own place."""
    is_routine = _does(call, Edited, Viewed, Delegated) and not _does(call, Ran)
    steps = _steps(call, "") if size > _SHORT_OUTPUT_CHARS else []
    shows_files = bool(steps) and all(_files_read(call, [step], "") for step in steps)
    return call.outcome is Outcome.FAILED or not (is_routine or shows_files)
