"""The card's To do and Last state."""

from __future__ import annotations

import re
from functools import partial

from hist_bridge.card import weights
from hist_bridge.card.agenda import Plan, TodoList
from hist_bridge.card.blockers import RECENT_TURNS
from hist_bridge.card.budget import Block, Item, Part, item, turn_list
from hist_bridge.card.excerpts import both_ends, fits, last_bytes
from hist_bridge.card.facts import Facts
from hist_bridge.card.last_state import TURNS_STUDIED, CallMade, Quotation
from hist_bridge.card.sections.work import command_span, path_span, telling_checks
from hist_bridge.card.weights import Weight
from hist_bridge.model import Ending, Kind, Outcome, Progress, Ran
from hist_bridge.render.calls import CallSyntax
from hist_bridge.render.quoting import clip, counted, fence, inline, quotation, span
from hist_bridge.shell import Execution, Result

_SHORT_REQUEST_BYTES = 200
_CALL_BYTES = 160
_KIND_WORDS = 3
_MESSAGES_COMPARED = 40
_NAME = re.compile(r"\b[^\W_]+(?:[_.][^\W_]+|(?<=[a-z])[A-Z])\w*", re.ASCII)  # As in code.
_OUTCOMES = {Outcome.OK: "", Outcome.RUNNING: "", Outcome.REFUSED: "", Outcome.UNKNOWN: " (outcome unknown)"}


def to_do(facts: Facts, calls: CallSyntax) -> list[Part]:
    todos = facts.todos
    parts: list[Part] = [_plan(facts, facts.plan, calls)] if facts.plan else []
    if todos and todos.open:
        return [*parts, _todo_list(facts, todos, calls)]
    closed = f"The agent's list was all closed by t{todos.turn}." if todos and todos.closed else ""
    nothing = "none recorded in a plan or a list; see the summary below" if facts.last.summary else "none recorded"
    return [*(parts or [nothing]), *filter(None, [closed])]


def _age(facts: Facts, written: Plan | TodoList) -> str:
    since = facts.since(written)
    if not since.turns and not since.commits:
        return ""
    return f"; {counted(since.turns, 'turn')} and {counted(since.commits, 'commit')} came after it"


def _is_old(facts: Facts, written: Plan | TodoList) -> bool:
    since = facts.since(written)
    return written.position < facts.last.start and (since.turns >= RECENT_TURNS or since.commits > 0)


def _plan(facts: Facts, plan: Plan, calls: CallSyntax) -> Part:
    """A plan that turns and commits have left behind may be done. The opening request is whole all the same."""
    since, todos, opening = facts.since(plan), facts.todos, facts.conversation.opening
    if not _is_old(facts, plan) or (todos and todos.open and not _is_old(facts, todos)):
        weight = weights.PLAN
    elif since.turns < RECENT_TURNS or not since.commits or facts.conversation.messages[plan.position] is opening:
        weight = weights.EARLIER_PLAN
    else:
        weight = weights.OLD_PLAN
    text = item(weight, lambda size: fence(both_ends(plan.text, size, calls.message(plan.position))), plan.turn)
    return Block([text], f"The latest plan (t{plan.turn}, {plan.status}{_age(facts, plan)}):", "plan", calls)


def _todo_list(facts: Facts, todos: TodoList, calls: CallSyntax) -> Block:
    def line(text: str, progress: Progress, size: int) -> str:
        return f"- {'' if progress is Progress.PENDING else f'{progress}: '}{span(clip(text, size))}"

    weight = weights.OLD_TODO if _is_old(facts, todos) else weights.TODO
    items = [item(weight, partial(line, *todo), todos.turn, rank) for rank, todo in enumerate(todos.open)]
    closed = f", {todos.closed} more closed" if todos.closed else ""
    return Block(items, f"Open on the agent's list (t{todos.turn}{closed}{_age(facts, todos)}):", "item", calls)


def last_state(facts: Facts, calls: CallSyntax, replies: dict[int, Item]) -> list[Part]:
    conversation, last = facts.conversation, facts.last
    parts: list[Part] = [f"Ended: {conversation.ending}"]
    if last.cause:
        parts[0] = f"{parts[0]}; the client said {span(clip(last.cause, 300))}"
    if conversation.plan_mode:
        parts.append("It was in plan mode: edits were not allowed.")
    if conversation.ending is not Ending.COMPLETED and conversation.messages:
        parts += _unfinished_turn(facts, calls)
    parts += [
        Block(
            _calls(facts, calls, last.running, weights.STOPPED_CALL),
            "Still running, or with no result recorded:",
            "call",
        ),
        Block(_calls(facts, calls, last.refused, weights.STOPPED_CALL), "Calls that were not allowed:", "call"),
        Block(list(replies.values())),
    ]
    if recap := last.recap:
        lead = f"The agent's own recap (t{recap.turn}):"
        parts.append(Block([_quoted(lead, recap, weights.RECAP, calls.message(recap.position))]))
    if summary := last.summary:
        is_live = conversation.ending is not Ending.COMPLETED and summary.position > last.start
        weight = weights.SUMMARY_OF_THIS_TURN if is_live else weights.SUMMARY
        parts.append(Block([item(weight, partial(_summary, summary, calls.message(summary.position)))]))
    return parts


def _summary(summary: Quotation, where: str, size: int) -> str:
    """Its end has where the work stood and what was pending. Its start retells what the card has."""
    text = (
        summary.text
        if fits(summary.text, size)
        else f"[… its start is left out: {where}]{last_bytes(summary.text, size)}"
    )
    return quotation(f"The agent's own summary (t{summary.turn}):", text)


def reply_items(facts: Facts, calls: CallSyntax) -> dict[int, Item]:
    """The replies of finished turns, by position, newest first."""
    last, is_finished = facts.last, facts.conversation.ending is Ending.COMPLETED
    request = next((each for each in facts.utterances if each.position == last.start), None)
    leans_on_reply = request and (request.follows is not None or fits(request.text, _SHORT_REQUEST_BYTES))
    newest = weights.ANSWERED_REPLY if leans_on_reply else weights.REPLY_BEFORE_REQUEST
    earlier = _by_relevance(facts, last.replies[:-1])
    items: dict[int, Item] = {}
    for reply in reversed(last.replies):
        lead, weight, rank = "Earlier", weights.EARLIER_REPLY, earlier.get(reply.position, 0)
        if reply is last.replies[-1]:
            lead, weight = ("Last", weights.LAST_REPLY) if is_finished else (lead, newest)
        noun = "remark" if any(reply.turn == later.turn for later in items.values()) else "reply"
        items[reply.position] = _quoted(
            f"{lead} {noun} (t{reply.turn}):", reply, weight, calls.speech(reply.turn), rank
        )
    return items


def _by_relevance(facts: Facts, replies: list[Quotation]) -> dict[int, int]:
    """The rank of each, by position: those first that name the same things as the last turn, then the newest."""
    messages = facts.conversation.messages[facts.last.start :]
    talk = [message for message in messages if message.kind in (Kind.PROMPT, Kind.REPLY, Kind.CALL)]
    names = {name for message in talk[-_MESSAGES_COMPARED:] for name in _NAME.findall(message.text.read()[:4000])}

    def relevance(reply: Quotation) -> float:
        age = facts.conversation.turns - reply.turn
        return (len(names.intersection(_NAME.findall(reply.text[:8000]))) + min(len(reply.text) / 500, 1)) / (age + 2)

    return {reply.position: rank for rank, reply in enumerate(sorted(replies, key=relevance, reverse=True))}


def _quoted(lead: str, passage: Quotation, weight: Weight, where: str, rank: int = 0) -> Item:
    return item(weight, lambda size: quotation(lead, both_ends(passage.text, size, where)), passage.turn, rank)


def _unfinished_turn(facts: Facts, calls: CallSyntax) -> list[Part]:
    last, turns = facts.last, facts.conversation.turns
    first_turn = facts.conversation.turn_at(last.start + 1)
    when = turn_list(range(first_turn, turns + 1))
    lately = turn_list(range(max(turns - TURNS_STUDIED, 0) + 1, turns + 1))
    said, reports = [], []
    for rank, passage in enumerate(reversed(last.said)):
        lead = "-" if first_turn == turns else f"- t{passage.turn}:"
        said.append(_quoted(lead, passage, weights.SAID, calls.speech(passage.turn), rank))
    for rank, report in enumerate(reversed(last.reports)):
        lead = f"A report that it received (t{report.turn}):"
        reports.append(_quoted(lead, report, weights.REPORT, calls.message(report.position), rank))
    is_after_words = bool(last.said and last.last_calls and last.last_calls[0].position > last.said[-1].position)
    after_words = ", after those words" if is_after_words else ""
    after_words += f" and {counted(last.earlier_calls, 'other call')}" if is_after_words and last.earlier_calls else ""
    parts: list[Part] = [
        Block(said[::-1], f"What the agent said in {when}, in order:", "passage", calls, is_speech=True),
        Block(reports[::-1], "", "report", calls),
        Block(_studied(facts), f"Files that it also read in {lately}:", "file"),
        Block(_other_commands(facts), f"Other commands that it ran in {lately}:", "command"),
        Block(_calls(facts, calls, last.searches, weights.SEARCH), f"What it looked up ({when}):"),
        Block(_calls(facts, calls, last.last_calls, weights.LAST_CALL), f"Its last calls{after_words}:"),
    ]
    if not (last.said or last.last_calls or last.running or last.refused):
        parts.append(f"The agent said and did nothing in {when}.")
    return parts


def _studied(facts: Facts) -> list[Item]:
    files = facts.ledger.files
    paths = [files.shown(path) for path in reversed(facts.last.studied) if path not in files.by_path]
    last_calls = {made.text for made in facts.last.last_calls}
    paths = [path for path in paths if not last_calls & {path, f"{files.project}/{path}"}]
    return [item(weights.STUDIED_FILE, path_span(path), rank=rank, group="- ") for rank, path in enumerate(paths)][::-1]


def _other_commands(facts: Facts) -> list[Item]:
    """The newest of each kind that no other part of the card has."""
    told = [run.step for run in telling_checks(facts)[: weights.CHECK.most]]
    told += [blocker.event.step for blocker in facts.blockers if blocker.event.step]
    kinds = {tuple(step.text.split()[:_KIND_WORDS]) for step in told}
    shown_calls = " ".join(made.text[:160] for made in (*facts.last.last_calls, *facts.last.running))
    items: list[Item] = []
    for step in reversed(facts.last.steps):
        kind = tuple(step.text.split()[:_KIND_WORDS])
        if kind not in kinds and step.text not in shown_calls and step.verdict.execution is Execution.RAN:
            kinds.add(kind)
            line = f"- {command_span(facts.command_text(step), 160)}"
            line += " (it failed then)" if step.verdict.result is Result.FAILED else ""
            items.append(item(weights.COMMAND_RUN, line, facts.conversation.turns, len(items)))
    return items[::-1]


def _calls(facts: Facts, calls: CallSyntax, made: list[CallMade], weight: Weight) -> list[Item]:
    project = facts.conversation.project

    def from_project(text: str) -> str:
        return text.replace(f"{project}/", "") if project else text

    def line(each: CallMade, output_size: int) -> str:
        call, when = each.call, "" if each.turn == facts.conversation.turns else f"t{each.turn}: "
        # A search that finds nothing "fails" too, so an exit code says more than the word.
        outcome = f" (exit {call.exit_code})" if call.exit_code else _OUTCOMES.get(call.outcome, f" ({call.outcome})")
        is_command = Ran in map(type, call.actions)  # A path in one may mean another file once it is relative.
        given = each.text.removeprefix(f"cd {project} && ") if is_command else from_project(each.text)
        text = f"- {when}{inline(call.title)} {command_span(given, _CALL_BYTES)}{outcome}"
        text += f", {each.times} times" if each.times > 1 else ""
        if not (output_size and each.output and each.output.text.strip()):
            return text
        output = both_ends(from_project(each.output.text), output_size, calls.message(each.output.position))
        return quotation(f"{text} gave{' so far' * (call.outcome is Outcome.RUNNING)}:", output)

    return [item(weight, partial(line, each), rank=rank) for rank, each in enumerate(reversed(made))][::-1]
