"""Where a conversation stood when it stopped."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate, islice

from hist_bridge import model
from hist_bridge.card.blockers import RECENT_TURNS
from hist_bridge.card.ledger import Ledger
from hist_bridge.model import Call, Conversation, Delegated, Edited, Ending, Kind, Message, Outcome, Ran, Viewed
from hist_bridge.projects import join_path
from hist_bridge.shell.files import Touch, touches_of
from hist_bridge.shell.steps import Step, steps_of
from hist_bridge.shell.table import Nature, wording
from hist_bridge.sources.turns import asks_for_instructions, ending

_MAX_CALLS_STUDIED, _MAX_REPLIES, _MAX_LAST_CALLS, _MAX_FINDINGS = 400, 3, 4, 4
_LEAST_REPORT_CHARS = 200  # A shorter reply or notice only says what comes next, or that something was started.
TURNS_STUDIED, _SHORT_OUTPUT_CHARS, _ENOUGH_CHARS, _RETELLING_CHARS = 12, 1200, 300, 700
PlacedCall = tuple[int, Call]


@dataclass(slots=True)
class LastState:
    """Messages are given by their positions, in order."""

    start: int  # The request that was being worked on, or that was answered last.
    last_change: int  # Of a file, or a commit.
    last_work: int  # The last commit, or the last change in a finished turn.
    last_work_turn: int  # Its turn, or 0.
    reported: int = -1  # What it received before this, it has had some words on.
    used: int = -1  # What it received before this, it has finished with or retold at length.
    cause: str = ""  # The client's words on a limit or an error.
    said: list[int] = field(default_factory=list)  # In the unfinished turn,
    reports: list[int] = field(default_factory=list)  # what its subagents told it there,
    calls: list[PlacedCall] = field(default_factory=list)  # its calls there that ended,
    last_calls: list[PlacedCall] = field(default_factory=list)  # the last few after its words, or else the last,
    findings: list[PlacedCall] = field(default_factory=list)  # and those of them whose output matters.
    studied: list[str] = field(default_factory=list)  # The files that it read in the last turns,
    steps: dict[Step, int] = field(default_factory=dict)  # and what it ran there, with the turn.
    running: list[PlacedCall] = field(default_factory=list)
    refused: list[PlacedCall] = field(default_factory=list)
    replies: list[int] = field(default_factory=list)  # Of finished turns: the last, and some earlier ones.
    instructions: int | None = None  # Of the command or the skill that the unfinished turn's request stands for.
    summary: int | None = None
    recap: int | None = None


def last_state_of(conversation: Conversation, ledger: Ledger) -> LastState:
    messages, is_finished, start = conversation.messages, conversation.ending is Ending.COMPLETED, _start(conversation)
    last_commit = max((commit.place.position for commit in ledger.commits[-1:]), default=-1)
    changes = [last_commit, *(place.position for _, place in ledger.files.proved_changes)]
    last_work = max(at for at in changes if at < start or at == last_commit)
    state = LastState(start, max(changes), last_work, messages[last_work].turn if last_work >= 0 else 0)
    for at in range(len(messages) - 1, -1, -1):
        message, is_open = messages[at], not is_finished and at >= start
        is_current = at > state.last_change and message.turn >= conversation.turns - 1
        if message.kind is Kind.REPLY and (is_open or _adds_news(at, state, conversation)):
            (state.said if is_open else state.replies).insert(0, at)
        elif message.kind is Kind.SUMMARY and message.text.size and (is_current or (is_open and at > last_commit)):
            state.summary = state.summary or at
        elif message.kind is Kind.RECAP and is_current and message.turn == conversation.turns:
            state.recap = state.recap or at
        elif message.kind in (Kind.LIMIT, Kind.ERROR) and conversation.ending in (Ending.USAGE_LIMIT, Ending.ERROR):
            state.cause = state.cause or message.text.read()
        elif is_open and at and message.kind is Kind.NOTICE and asks_for_instructions(messages[at - 1]):
            state.instructions = state.instructions or at
        elif is_open and at and _is_report(message):  # The first message is the task.
            state.reports.insert(0, at)
    _add_calls(state, conversation)
    state.last_calls = [e for e in state.calls[-_MAX_LAST_CALLS:] if e[0] > max([0, *state.said])] or state.calls[-1:]
    # What it has not yet put into words is only in the outputs. Of a call that it repeats, the newest says all.
    told = zip(state.said[::-1], accumulate(messages[at].text.size for at in state.said[::-1]), strict=True)
    state.reported = next((at for at, chars in told if chars >= _ENOUGH_CHARS), -1)
    state.used = max([state.last_work, *(at for at in state.said if messages[at].text.size >= _RETELLING_CHARS)])
    news = [(at, call) for at, call in state.calls[-40:] if at > (state.used if sets_task(call) else state.reported)]
    newest = {messages[at].text.read().split(" | ")[0] if call.actions else call.name: (at, call) for at, call in news}
    worths = {each: _worth(*each, state) for each in newest.values()}
    state.findings = sorted(sorted(filter(worths.get, worths), key=worths.__getitem__)[-_MAX_FINDINGS:])
    files, studied = ledger.files, [*dict.fromkeys(state.studied[::-1])][::-1]  # Markdown may be a plan or a note.
    state.studied = [e for e in studied if e.endswith(".md") or not (files.is_scratch(e) or files.is_byproduct(e))]
    state.steps = {e: n for e, n in state.steps.items() if not (e.program.code or files.is_temporary(e.folder))}
    return state


def _adds_news(at: int, state: LastState, conversation: Conversation) -> bool:
    """Of a finished turn's reply, given the newer ones. What later work acted on is told again by that work's reply."""
    message, newer = conversation.messages[at], [conversation.messages[each] for each in state.replies]
    is_recent, told = newer and message.turn > newer[-1].turn - RECENT_TURNS, sum(each.text.size for each in newer)
    if not newer or message.text.size < _LEAST_REPORT_CHARS:  # Such as "Filed as 263."
        return not newer or bool(is_recent and conversation.messages[at + 1].kind is Kind.PROMPT)
    is_unused = is_recent and message.turn > state.last_work_turn
    most = _MAX_REPLIES if conversation.ending is Ending.COMPLETED else 2 if is_unused else 0
    is_its_report = all(each.turn > message.turn or each.text.size < _LEAST_REPORT_CHARS for each in newer)
    return told < _ENOUGH_CHARS or (is_its_report and len(newer) < most)


def sets_task(call: Call) -> bool:
    """Whether it fetched an issue, a review or the log of a failed run, which a short request only points to."""
    commands = [action.command.read()[:400] for action in call.actions if type(action) is Ran]
    return call.outcome is Outcome.OK and any(map(wording("sets-task").search, commands or [call.name]))


def _is_report(message: Message) -> bool:
    """A subagent's is the result of its call. If it worked in the background, that is a receipt, and this a notice."""
    call, size = message.call, message.text.size
    if message.kind is Kind.RESULT and call and call.output and call.outcome is Outcome.OK and call.does(Delegated):
        return size == call.output.size >= _LEAST_REPORT_CHARS
    return message.kind is Kind.NOTICE and size >= 3 * _LEAST_REPORT_CHARS


def _start(conversation: Conversation) -> int:
    """A prompt that was typed mid-turn, or after a stop, goes on with the turn before it."""
    messages, first = conversation.messages, conversation.hops[-1].start if conversation.hops else 0
    prompts = (at for at in range(len(messages) - 1, first - 1, -1) if messages[at].kind is Kind.PROMPT)
    start = next(prompts, first)
    for before in islice(prompts, RECENT_TURNS - 1):
        if Ending.COMPLETED in (conversation.ending, ending(messages[before:start])):
            break
        start = before
    return start


def _add_calls(state: LastState, conversation: Conversation) -> None:
    messages, project = conversation.messages, conversation.project or ""
    first = bisect_left(messages, conversation.turns - TURNS_STUDIED + 1, key=lambda message: message.turn)
    calls = [(at, m.call) for at, m in enumerate(messages[first:], first) if m.call and m.kind is Kind.CALL]
    last_hop = conversation.hops[-1].start if conversation.hops else 0
    for at, call in calls[-_MAX_CALLS_STUDIED:]:
        age, is_open = conversation.turns - (turn := messages[at].turn), conversation.ending is not Ending.COMPLETED
        steps = _steps(call, project) if is_open or call.outcome is Outcome.RUNNING else []
        if call.outcome is Outcome.RUNNING:
            # Only a subagent or a command that was put in the background outlives the agent's next words.
            is_work = call.does(Delegated) or any(step.nature > Nature.READS for step in steps)
            is_last = at > max([state.start, *state.said[-1:], state.summary or 0])
            if at >= last_hop and (is_last or (is_work and age < (RECENT_TURNS if call.output else 1))):
                state.running.append((at, call))
        elif call.outcome is Outcome.REFUSED and at > state.start and call.does(Ran, Edited):
            state.refused += [(at, call)] if at > state.last_change or (is_open and call.does(Ran)) else []
        elif is_open and at > state.start and not call.does(model.SetTodos, model.Planned, model.Bridged):
            state.calls.append((at, call))
        if is_open and not any(type(action) is Ran and action.by_user for action in call.actions):
            state.studied += _files_read(call, steps, project)
            runs = [e for e in steps if e.nature in (Nature.RUNS, Nature.CHECKS) or e.program.row.files == "formatted"]
            state.steps |= {e: turn for e in steps if e in runs or (_asks_a_tool(e) and age < RECENT_TURNS)}


def _steps(call: Call, project: str) -> list[Step]:
    return [step for action in call.actions if type(action) is Ran for step in steps_of(action, call, project)]


def _asks_a_tool(step: Step) -> bool:
    """Such as `gh`, `tmux` or a server, which the next agent may not know how to ask. It knows git."""
    return step.nature is Nature.READS and (" " in step.action or step.action == "curl") and step.program.name != "git"


def _files_read(call: Call, steps: list[Step], project: str) -> list[str]:
    touches = (each for step in steps if step.nature is Nature.READS for each in touches_of(step))
    viewed = [join_path(project, action.path) for action in call.actions if type(action) is Viewed]
    read = [each.path for each in touches if each.touch is Touch.READ and each.certain and each.path]
    return read + viewed * (call.outcome in (Outcome.OK, Outcome.UNKNOWN))


def has_news(call: Call) -> bool:
    """Of its output. A file can be read again, an edit says only that it worked, and a report has its own place."""
    steps = _steps(call, "") if call.output and call.output.size > _SHORT_OUTPUT_CHARS else []
    shows_files = bool(steps) and all(_files_read(call, [step], "") for step in steps)
    is_routine = shows_files or (call.does(Edited, Viewed, Delegated) and not call.does(Ran))
    return bool(call.output and call.output.read().strip()) and (call.outcome is Outcome.FAILED or not is_routine)


def _worth(at: int, call: Call, state: LastState) -> int:
    """Of an output. What a program did is nowhere else. What was looked up is spent once it has been acted on."""
    steps, output = _steps(call, ""), call.output.read() if call.output and call.outcome is Outcome.OK else ""
    if not output or _files_read(call, steps, "") or not has_news(call):
        return 0
    if sets_task(call) or any(step.nature is Nature.RUNS or step.program.has("dry-run") for step in steps):
        return 2
    is_fetched = all(map(_asks_a_tool, steps)) if steps else not call.actions
    is_look_up = all(e.nature is Nature.READS and e.program.name not in ("git", "ls") for e in steps)  # Soon redone.
    is_fresh = len(output) <= _SHORT_OUTPUT_CHARS // 2 and at > max([-1, *state.said])
    return at > state.last_change and (is_fetched or (is_look_up and is_fresh))
