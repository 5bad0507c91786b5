"""Where a conversation stood when it stopped."""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import accumulate, takewhile

from hist_bridge.card.blockers import RECENT_TURNS
from hist_bridge.card.ledger import Ledger
from hist_bridge.model import Call, Conversation, Delegated, Edited, Ending, Kind, Message, Outcome, Ran, Viewed
from hist_bridge.projects import join_path
from hist_bridge.shell.files import Touch, touches_of
from hist_bridge.shell.steps import Step, steps_of
from hist_bridge.shell.table import Nature, wording
from hist_bridge.sources import tool_names, turns

TURNS_STUDIED, _MAX_CALLS_STUDIED, _MAX_REPLIES, _MAX_LAST_CALLS, _MAX_FINDINGS = 12, 400, 3, 4, 4
_LEAST_REPORT_CHARS = 200  # A shorter reply or notice only says what comes next, or that something was started.
_SHORT_OUTPUT_CHARS, _ENOUGH_CHARS, _FULL_REPLY_CHARS = 300, 300, 1500
_THOUGHT_CALLS, _FULL_THOUGHT_CHARS, _EMPTY_THOUGHT_CHARS = 10, 150, 40  # A heading is empty, as is an encrypted one.
PlacedCall = tuple[int, Call]


class News(IntEnum):
    """What a call's output can tell the next agent, in rising order."""

    NONE = 0  # A file can be read again, an edit says only that it worked, and a report has its own place.
    ROUTINE = 1  # A failure or a check, which the card has elsewhere; or a search, which is soon redone.
    FETCHED = 2
    RESULT = 3  # What a program did is nowhere else.
    TASK = 4  # An issue, a review or the log of a failed run, which a short request only points to.


@dataclass(slots=True)
class LastState:
    """Messages are given by their positions, in order."""

    is_open: bool  # Its last turn is unfinished.
    start: int  # The request that was being worked on, or that was answered last.
    recent: int  # The first of the last few turns.
    last_change: int  # Of a file, or a commit.
    last_work_turn: int  # Of the last change or commit before the request, or 0.
    reported: int = -1  # What it received before this, it has had some words on.
    used: int = -1  # What it received before this, it has finished with or retold at length.
    cause: str = ""  # The client's words on a limit or an error.
    said: list[int] = field(default_factory=list)  # In the unfinished turn,
    thoughts: list[int] = field(default_factory=list)  # its reasoning there, and the newest, which may retract it,
    reports: list[int] = field(default_factory=list)  # what its subagents told it there,
    calls: list[PlacedCall] = field(default_factory=list)  # its calls there that ended,
    last_calls: list[PlacedCall] = field(default_factory=list)  # the last few after its words, or else the last,
    findings: dict[PlacedCall, News] = field(default_factory=dict)  # and those of them whose output matters.
    studied: dict[str, int] = field(default_factory=dict)  # The files that it read in the last turns, and where,
    steps: dict[Step, int] = field(default_factory=dict)  # and what it ran there, with the turn.
    running: list[PlacedCall] = field(default_factory=list)
    refused: list[PlacedCall] = field(default_factory=list)
    replies: list[int] = field(default_factory=list)  # Of finished turns: the last, and some earlier ones.
    instructions: int | None = None  # Of the command or the skill that the unfinished turn's request stands for.
    summary: int | None = None
    recap: int | None = None


def last_state_of(conversation: Conversation, ledger: Ledger) -> LastState:
    messages, is_open = conversation.messages, conversation.ending is not Ending.COMPLETED
    files, last_commit = ledger.files, max((commit.place.position for commit in ledger.commits[-1:]), default=-1)
    changes = [last_commit, *(place.position for path, place in files.proved_changes if not files.is_scratch(path))]
    start = _start(conversation, recent := turns.first_of_last(messages, RECENT_TURNS), max(changes))
    work_turn = max((messages[at].turn for at in changes if 0 <= at < start), default=0)
    state, unsaid = LastState(is_open, start, recent, max(changes), work_turn), dict[int, int]()
    for at in (at for at in range(len(messages))[::-1] if at >= start or not messages[at].call):
        message, is_open = messages[at], state.is_open and at >= start
        is_current = at > state.last_change and message.turn >= conversation.turns - 1
        if message.kind is Kind.REPLY and (is_open or _adds_news(at, state, conversation)):
            (state.said if is_open else state.replies).insert(0, at)
        elif message.kind is Kind.SUMMARY and message.text.size and (is_current or (is_open and at > last_commit)):
            state.summary = state.summary or at
        elif message.kind is Kind.RECAP and is_current and message.turn == conversation.turns:
            state.recap = state.recap or at
        elif message.kind in (Kind.LIMIT, Kind.ERROR) and conversation.ending in (Ending.USAGE_LIMIT, Ending.ERROR):
            state.cause = state.cause or message.text.read()
        elif is_open and message.kind is Kind.REASONING:  # An agent may find something there, and never say it.
            unsaid[at] = message.text.size - sum(messages[later].text.size for later in state.said[:_THOUGHT_CALLS])
        elif is_open and message.is_instructions:
            state.instructions = state.instructions or at
        elif is_open and at and _is_report(message, messages[at - 1], state):  # The first message is the task.
            state.reports.insert(0, at)
    _add_calls(state, conversation, ledger)
    state.last_calls = [e for e in state.calls[-_MAX_LAST_CALLS:] if e[0] > max([0, *state.said])] or state.calls[-1:]
    told = zip(state.said[::-1], accumulate(messages[at].text.size for at in state.said[::-1]), strict=True)
    state.reported = next((at for at, chars in told if chars >= _ENOUGH_CHARS), -1)
    state.used = max([last_commit, *(at for at in state.said if wording("retelling").match(messages[at].text.read()))])
    # An output matters until it is put into words, or what was asked for is acted on. Of repeats, the newest says all.
    spent = {News.TASK: state.used, News.RESULT: state.reported, News.FETCHED: max(state.reported, state.last_change)}
    newest = {messages[e[0]].text.read().split(" | ")[0] if e[1].actions else e[1].name: e for e in state.calls[-40:]}
    found = [(news, e) for e in newest.values() if e[0] > spent.get(news := news_of(e[1]), len(messages))]
    state.findings = {placed: news for news, placed in sorted(found)[-_MAX_FINDINGS:]}
    checked = (at for at, call in state.calls[-_THOUGHT_CALLS:] if any(step.purpose for step in steps_of(call, "")))
    overtaken = max(state.used, state.summary or -1, *checked, *(at for at, _ in state.calls[:-_THOUGHT_CALLS]))
    full = [at for at, chars in unsaid.items() if at > overtaken and chars >= _FULL_THOUGHT_CHARS][:2]
    state.thoughts = sorted({*full, *(at for at in [*unsaid][:1] if full and unsaid[at] > _EMPTY_THOUGHT_CHARS)})
    return state


def _adds_news(at: int, state: LastState, conversation: Conversation) -> bool:
    """Of a finished turn's reply, given the newer ones. What later work acted on is told again by that work's reply."""
    message, newer = conversation.messages[at], [conversation.messages[each] for each in state.replies]
    is_recent, told = newer and message.turn > newer[-1].turn - RECENT_TURNS, sum(each.text.size for each in newer)
    if not newer or message.text.size < _LEAST_REPORT_CHARS:  # Such as "Filed as 263."
        return not newer or bool(is_recent and conversation.messages[at + 1].kind is Kind.PROMPT)
    is_unused = is_recent and message.turn > state.last_work_turn and told < _FULL_REPLY_CHARS
    most = _MAX_REPLIES if not state.is_open else 2 if is_unused else 0
    is_its_report = all(each.turn > message.turn or each.text.size < _LEAST_REPORT_CHARS for each in newer)
    return told < _ENOUGH_CHARS or (is_its_report and len(newer) < most)


def _is_report(message: Message, before: Message, later: LastState) -> bool:
    """A subagent's is the result of its call. If it worked in the background, that is a receipt, and this a notice."""
    call, size = message.call, message.text.size
    if message.kind is Kind.RESULT and call and call.output and call.outcome is Outcome.OK and call.does(Delegated):
        return size == call.output.size >= _LEAST_REPORT_CHARS
    if message.kind is not Kind.NOTICE or before.kind is Kind.LOCAL_COMMAND:
        return False
    is_unheard = not later.said and len(later.reports) < 6 and before.kind is not Kind.PROMPT  # Such as that one died.
    return size >= 3 * _LEAST_REPORT_CHARS or (is_unheard and message.text.read().count(" ") > 4)


def _start(conversation: Conversation, recent: int, last_change: int) -> int:
    """A prompt typed mid-turn or after a stop goes on with the turn before it; across a hop, until a change."""
    messages, first = conversation.messages, max([0, *(e.start for e in conversation.hops if e.start < last_change)])
    start, *earlier = [at for at in range(first, len(messages)) if messages[at].kind is Kind.PROMPT][::-1] or [first]
    for before in takewhile(lambda at: messages[at].turn >= recent, earlier):
        if Ending.COMPLETED in (conversation.ending, turns.ending(messages[before:start])):
            break
        start = before
    return start


def _add_calls(state: LastState, conversation: Conversation, ledger: Ledger) -> None:
    messages, project, files = conversation.messages, conversation.project or "", ledger.files
    calls = [(at, m.call) for at, m in enumerate(messages) if m.call and m.kind is Kind.CALL][-_MAX_CALLS_STUDIED:]
    last_hop, read = min(conversation.hops[-1].start, state.start) if conversation.hops else 0, dict[str, int]()
    for at, call in (e for e in calls if messages[e[0]].turn > conversation.turns - TURNS_STUDIED):
        age = conversation.turns - (turn := messages[at].turn)
        steps = [*steps_of(call, project)] if state.is_open or call.outcome is Outcome.RUNNING else []
        retries = (n for n, _ in calls[-40:] if n > at and messages[n].text.read() == messages[at].text.read())
        if call.outcome is Outcome.RUNNING:
            # Only a subagent or a command that was put in the background outlives the agent's next words.
            is_work = (call.does(Delegated) or any(step.nature > Nature.READS for step in steps)) and not any(retries)
            is_last = at > max([state.start, *state.said[-1:], state.summary or 0])
            if at >= last_hop and (is_last or (is_work and age < (RECENT_TURNS if call.output else 1))):
                state.running.append((at, call))
        elif call.outcome is Outcome.REFUSED and at > state.start and call.does(Ran, Edited) and not any(retries):
            state.refused += [(at, call)] if at > state.last_change or (state.is_open and call.does(Ran)) else []
        elif state.is_open and at > state.start and not tool_names.is_housekeeping(call):
            state.calls.append((at, call))
        if state.is_open and not call.by_user:
            read |= {e: at for e in _files_read(call, steps, project) if at > state.start or files.shown(e) != e}
            runs = (e for e in steps if not (e.program.code or files.is_temporary(e.folder)))
            state.steps |= {e: turn for e in runs if _runs_code(e) or (_asks_a_tool(e) and age < RECENT_TURNS)}
    kept = (e for e in read if e.endswith(".md") or not (files.is_scratch(e) or files.is_byproduct(e)))
    state.studied = {path: read[path] for path in sorted(kept, key=read.__getitem__)}  # Markdown may be a plan.


def _runs_code(step: Step) -> bool:
    """Or checks or formats it. A script of the project counts even if it was only asked for help."""
    is_script = step.program.row.name == "unknown" and bool(step.program.wrappers or step.text.startswith("."))
    return is_script or step.nature in (Nature.RUNS, Nature.CHECKS) or step.program.row.files == "formatted"


def _asks_a_tool(step: Step) -> bool:
    """Such as `gh`, `tmux` or a server, which the next agent may not know how to ask. It knows git."""
    return step.nature is Nature.READS and (" " in step.action or step.action == "curl") and step.program.name != "git"


def _files_read(call: Call, steps: list[Step], project: str) -> list[str]:
    touches = (each for step in steps if step.nature is Nature.READS for each in touches_of(step))
    viewed = [join_path(project, action.path) for action in call.actions if type(action) is Viewed]
    read = [each.path for each in touches if each.touch is Touch.READ and each.certain and each.path]
    return read + viewed * (call.outcome in (Outcome.OK, Outcome.UNKNOWN))


def news_of(call: Call) -> News:
    steps, output = [*steps_of(call, "")], call.output.read().strip() if call.output else ""
    shows_files, is_short = [bool(_files_read(call, [step], "")) for step in steps], len(output) <= _SHORT_OUTPUT_CHARS
    is_known = all(shows_files) and not is_short if steps else call.does(Edited, Viewed, Delegated)
    if not output or is_known or any(shows_files) or call.outcome is not Outcome.OK:
        return News.ROUTINE if output and (call.outcome is Outcome.FAILED or not is_known) else News.NONE
    commands = [action.command.read()[:400] for action in call.actions if type(action) is Ran]
    if any(map(wording("sets-task").search, commands or [call.name])):
        return News.TASK
    if any(step.nature is Nature.RUNS or step.program.has("dry-run") for step in steps):
        return News.RESULT
    return News.FETCHED if all(map(_asks_a_tool, steps)) and (steps or not call.actions) else News.ROUTINE
