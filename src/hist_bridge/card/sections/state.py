"""The card's To do and Last state."""

from functools import partial
from itertools import groupby

from hist_bridge.card import weights
from hist_bridge.card.agenda import Plan, TodoList
from hist_bridge.card.blockers import RECENT_TURNS
from hist_bridge.card.budget import Block, Item, Part, item, turn_list
from hist_bridge.card.events import Command
from hist_bridge.card.excerpts import CODE_BLOCK, records
from hist_bridge.card.facts import Facts
from hist_bridge.card.last_state import TURNS_STUDIED, News, PlacedCall, news_of
from hist_bridge.card.sections.mentions import mentions
from hist_bridge.card.sections.work import command_span, path_span, telling_changes, telling_checks
from hist_bridge.model import UNEXPLAINED_FAILURE, Call, Edited, Kind, Outcome, Progress, Todo, UnfinishedSubagent
from hist_bridge.render.calls import CallSyntax
from hist_bridge.render.quoting import both_ends, clip, counted, fence, fits, inline, quotation, span
from hist_bridge.shell.output import cause_lines, cleaned
from hist_bridge.shell.steps import Status, Step
from hist_bridge.shell.table import Nature, wording
from hist_bridge.sources.tool_names import change_alone

_SHORT_BYTES, _COMMAND_BYTES, _MESSAGES_COMPARED, _SKILL_CHARS, _EDIT_BYTES = 200, 160, 80, 3000, 400
_TELLING_SIZES, _ROUTINE_SIZES = (700, 1200), (300, 700)  # To which an output is cut, and up to which it stays whole.
_INSTRUCTIONS, _REASONING = "The instructions that it loaded for the request ({}):", "- In its reasoning ({}):"
_OUTCOMES = {Outcome.OK: "", Outcome.RUNNING: "", Outcome.UNKNOWN: " (outcome unknown)"}  # Others go by their names.


def to_do(facts: Facts, calls: CallSyntax, plan: Block) -> list[Part]:
    def line(todo: Todo, size: int) -> str:
        return f"- {f'{todo.progress}: ' * (todo.progress is not Progress.PENDING)}{span(clip(todo.text.read(), size))}"

    todos, messages, parts = facts.todos, facts.conversation.messages, list[Part]([plan] if plan.items else [])
    if (at := facts.last.instructions) is not None and not (facts.plan and facts.plan.position > at):
        weight = weights.SKILL if messages[at - 1].call and messages[at].text.size > _SKILL_CHARS else weights.STEPS
        parts.append(Block([_quoted(facts, _INSTRUCTIONS, at, weight, calls)]))
    if not todos or not todos.open:
        nothing = "none recorded by a planning tool" + "; its last summary may have some" * bool(facts.last.summary)
        closed = f"The agent's list was all closed by t{todos.turn}." if todos and todos.closed else ""
        return [*(parts or [nothing]), closed]
    weight = weights.OLD_TODO if _is_old(facts, todos) else weights.TODO
    items = [item(weight, partial(line, todo), todos.turn, rank) for rank, todo in enumerate(todos.open)]
    closed = f", {todos.closed} more closed" if todos.closed else ""
    return [*parts, Block(items, f"Open on the agent's list (t{todos.turn}{closed}{_age(facts, todos)}):", "item")]


def _age(facts: Facts, written: Plan | TodoList) -> str:
    turns, commits, files = map(counted, since := facts.since(written), ("turn", "commit", "file"))
    return f"; {turns} and {commits} of its own followed, and {files} changed" if any(since[:2]) else ""


def _is_old(facts: Facts, written: Plan | TodoList) -> bool:
    turns, commits, _ = facts.since(written)
    return written.position < facts.last.start and (turns >= RECENT_TURNS or commits > 0)


def plan_block(facts: Facts, calls: CallSyntax) -> Block:
    """A plan is shortened once its list was all closed, or turns and commits have left it behind, in earlier work."""
    if not (plan := facts.plan):
        return Block([])
    (turns, commits, _), todos = facts.since(plan), facts.todos
    is_closed = todos and plan.position < todos.position < facts.last.start and todos.closed and not todos.open
    is_in_use = facts.conversation.messages[plan.position] is facts.conversation.opening
    is_in_use |= bool(todos and todos.open and todos.begun <= plan.turn + RECENT_TURNS and not _is_old(facts, todos))
    is_spent = (is_closed and turns > 1) or (turns >= RECENT_TURNS and commits and not is_in_use)
    weight = weights.OLD_PLAN if is_spent else weights.EARLIER_PLAN if _is_old(facts, plan) else weights.PLAN
    where = "see the file" if plan.path else calls.message(plan.position)
    status = f"as its edits left it in {path_span(facts.ledger.files.shown(plan.path))}" if plan.path else plan.status
    text = item(weight, lambda size: fence(both_ends(plan.text, size, where, 1 if size < 500 else 0.6)), plan.turn)
    return Block([text], f"The latest plan (t{plan.turn}, {status}{_age(facts, plan)}):", "plan")


def last_state(facts: Facts, calls: CallSyntax, words: dict[int, Item], plan: Block) -> list[Part]:
    conversation, last, cause = facts.conversation, facts.last, facts.last.cause.removeprefix(UNEXPLAINED_FAILURE)
    running, refused = (_calls(facts, calls, each, weights.STOPPED_CALL) for each in (last.running, last.refused))
    late = [e for e in conversation.unfinished_subagents if conversation.turn_at(e.position) >= last.recent]
    agents = [item(weights.UNFINISHED_SUBAGENT, partial(_subagent, e), 0, n) for n, e in enumerate(late[::-1])]
    if (at := last.recap) is not None:
        words[at] = _quoted(facts, "The agent's own recap ({}):", at, weights.RECAP, calls)
    if (at := last.summary) is not None:
        is_fresh = last.is_open and at > last.start and sum(placed[0] > at for placed in last.calls) < 20
        words[at] = item(weights.FRESH_SUMMARY if is_fresh else weights.SUMMARY, partial(_summary, facts, at, calls))
    return [
        f"Ended: {conversation.ending}{cause and f'; the client said {span(clip(cause, 300))}'}",
        "It was in plan mode: edits were not allowed." if conversation.plan_mode else "",
        *(_unfinished_turn(facts, calls) if last.is_open and conversation.messages else ()),
        Block(running, "Calls that were not seen to end:", "call"),
        Block(agents[::-1], "Subagents that were not seen to finish:", "subagent"),
        Block(refused, "Calls that were not allowed:", "call"),
        Block([words[at] for at in sorted(words, reverse=True)]),
        mentions(facts, [e.offers[-1][1] for e in (*words.values(), *plan.items) if e.offers]),
    ]


def _subagent(agent: UnfinishedSubagent, size: int) -> str:
    line = f"- {clip(str(agent.address), 150)} ({agent.ending}), on {span(clip(agent.task.read(), 80))}"
    return quotation(f"{line}, last said:", both_ends(agent.last_words.read(), size)) if agent.last_words else line


def _summary(facts: Facts, at: int, calls: CallSyntax, size: int) -> str:
    """Its end has where the work stood. The card has the person's words, and the disk has the code."""
    said = [each.text[:40] for each in facts.utterances[-_MESSAGES_COMPARED:] if len(each.text) > 20]
    lines = CODE_BLOCK.sub("[…]", facts.passage(at)).split("\n")
    text = "\n".join(line for line, _ in groupby("[…]" if any(map(line.count, said)) else line for line in lines))
    since = counted(sum(each.kind is Kind.CALL for each in facts.conversation.messages[at:]), "call")
    lead = f"The agent's own summary (t{facts.turn(at)}; {since} followed):"
    return quotation(lead, both_ends(text, size, calls.message(at), head_share=0.2))


def reply_items(facts: Facts, calls: CallSyntax) -> dict[int, Item]:
    """The replies of finished turns, by position. An older one is left behind once a prompt has answered none."""
    last, is_finished, items = facts.last, not facts.last.is_open, dict[int, Item]()
    requests = [each for each in facts.utterances if each.position == last.start]
    leans_on_reply = any(each.follows is not None or fits(each.text, _SHORT_BYTES) for each in requests)
    newest = weights.LAST_REPLY if is_finished else weights.ANSWERED_REPLY if leans_on_reply else weights.REPLY_BEFORE
    agreed = facts.plan.position if facts.plan and facts.plan.status == "approved" and not is_finished else -1
    for rank, at in enumerate(at for at in reversed(last.replies) if at > agreed):  # The plan has what came of them.
        is_task = any(each.follows == at and each.options for each in requests)  # The request chose from its list.
        is_left = rank and any(e.is_prompt and e.follows is None for e in facts.utterances if e.position > at)
        is_spent = not (is_finished or is_task) and (is_left or facts.turn(at) <= last.last_work_turn)
        weight = weights.SPENT_REPLY if is_spent else weights.OLDER_REPLY if rank and is_finished else newest
        lead = "Last reply ({}):" if is_finished and not rank else "Earlier reply ({}):"
        is_scrap = is_spent and not fits(facts.passage(at), 500) and sum(len(facts.passage(e)) for e in items) > 150
        items[at] = _quoted(facts, lead, at, weights.ONLY_COUNTED if is_scrap else weight, calls, max(rank - 1, 0))
    return items


def _quoted(facts: Facts, lead: str, at: int, weight: weights.Weight, calls: CallSyntax, rank: int = 0) -> Item:
    """`lead` may have a place for the turn."""
    lead, is_reply = lead.format(f"t{facts.turn(at)}"), facts.conversation.messages[at].kind is Kind.REPLY
    where, text = calls.speech(facts.turn(at)) if is_reply else calls.message(at), facts.passage(at)
    loses_code = at in facts.last.reports or at in facts.last.thoughts
    text = prose if loses_code and not fits(prose := CODE_BLOCK.sub("[…]", text), _SHORT_BYTES) else text
    share = 1 if weight is weights.SKILL else 0.2 if weight is weights.THOUGHT else 0.6  # Of the start.
    return item(weight, lambda size: quotation(lead, both_ends(text, size, where, share)), facts.turn(at), rank)


def _unfinished_turn(facts: Facts, calls: CallSyntax) -> list[Part]:
    last, turns, messages, files = facts.last, facts.conversation.turns, facts.conversation.messages, facts.ledger.files
    when = turn_list(range(facts.conversation.turn_at(last.start + 1), turns + 1))
    lately = turn_list(range(max(turns - TURNS_STUDIED, 0) + 1, turns + 1))
    lead = "-" if when == f"t{turns}" else "- {}:"
    said = {at: _quoted(facts, lead, at, weights.SAID, calls, n) for n, at in enumerate(last.said[::-1])}
    said |= {at: _quoted(facts, _REASONING, at, weights.THOUGHT, calls, n) for n, at in enumerate(last.thoughts[::-1])}
    used = max([last.used, *(place.position for _, place in files.proved_changes[:1])])  # Or the work began on it.
    worths = {at: weights.REPORT if at > last.reported else weights.SPOKEN_OF_REPORT for at in last.reports[::-1]}
    sent = [(at, worth if at > used else weights.ONLY_COUNTED) for at, worth in worths.items()]
    reports = [_quoted(facts, "A report or notice ({}):", *each, calls, n) for n, each in enumerate(sent)]
    last_calls = sorted({(call.name, facts.call_text(at)): (at, call) for at, call in last.last_calls}.values())
    count = sum(each.kind is Kind.CALL for each in messages[max([0, *last.said]) :])
    title = f"Its last calls{f' ({count} came after it last spoke)' * bool(last.said and count > len(last_calls))}:"
    title = "A call before it last spoke:" if any(at < max([0, *last.said]) for at, _ in last_calls) else title
    findings = [each for each in sorted(last.findings) if each not in last_calls]
    shown = {facts.call_text(at) for at, _ in (*last_calls, *findings, *last.running)}
    read = [(files.shown(e), facts.turn(at)) for e, at in reversed(last.studied.items()) if e not in files.by_path]
    read = [(path_span(path), turn) for path, turn in read if path not in shown]
    studied = [item(weights.STUDIED_FILE, path, turn, rank, "- ") for rank, (path, turn) in enumerate(read)]
    return [
        Block([said[e] for e in sorted(said)], f"What the agent said in {when}, in order:", "passage", is_speech=True),
        Block(reports[::-1], "", "report"),
        Block(studied[::-1], f"Files that it also read in {lately}:", "file"),
        Block(_other_commands(facts, " ".join(shown)), f"Other commands that it ran in {lately}:", "command"),
        Block(_calls(facts, calls, findings, weights.FINDING), f"Some earlier calls of {when}:"),
        Block(_calls(facts, calls, last_calls, weights.LAST_CALL), title),
        "" if said or any(each.call for each in messages[last.start :]) else f"The agent did nothing in {when}.",
    ]


def _other_commands(facts: Facts, shown_calls: str) -> list[Item]:
    """The newest of each kind that no other part of the card has."""

    def kind(step: Step) -> tuple[str, ...]:
        is_one = step.nature in (Nature.READS, Nature.EDITS) or (step.nature is Nature.RUNS and step.result == "failed")
        return (*(step.action if is_one else step.text).split()[:3], *filter(str.isdigit, step.program.operands))

    told = [*telling_checks(facts)[: weights.CHECK.most], *telling_changes(facts)[: weights.CHANGE.most]]
    kinds = {kind(each.step) for each in (*told, *facts.blockers) if isinstance(each, Command)}
    files, items = facts.ledger.files, list[Item]()
    for step in reversed(facts.last.steps):
        has_run = step.verdict.status not in (Status.NOT_RUN, Status.MAY_HAVE_RUN)
        is_old_failure = step.result == "failed" and facts.last.steps[step] < facts.turn(facts.last.start)
        is_dead_end = is_old_failure and not (step.purpose and step.program.tasks)  # That is how the project checks.
        if has_run and not is_dead_end and kind(step) not in kinds and step.text not in shown_calls:
            kinds.add(kind(step))
            group = "" if step.typed_in in ("", files.project) else f"- in {path_span(files.shown(step.typed_in))}: "
            line = ("" if group else "- ") + command_span(facts.command_text(step, with_folder=False), _COMMAND_BYTES)
            why = " ".join(step.cause(2)) if step.result == "failed" and not step.purpose else ""  # A check is settled.
            line += f" (it failed then{why and ': ' + span(clip(why, 200))})" * (step.result == "failed")
            items.append(item(weights.COMMAND_RUN, line, facts.last.steps[step], len(items), group))
    return items[::-1]


def _calls(facts: Facts, calls: CallSyntax, placed: list[PlacedCall], weight: weights.Weight) -> list[Item]:
    messages, prefix = facts.conversation.messages, f"{facts.conversation.project}/" * bool(facts.conversation.project)
    telling, findings, turns = [e for _, e in placed if news_of(e)], facts.last.findings, facts.conversation.turns

    def line(at: int, call: Call, output_size: int) -> str:
        # A search that finds nothing "fails" too, so an exit code says more than the word.
        outcome = f" (exit {call.exit_code})" if call.exit_code else _OUTCOMES.get(call.outcome, f" ({call.outcome})")
        when = "" if (turn := facts.turn(at)) == turns else f"t{turn}: "
        text = f"- {when}{inline(call.title)} {command_span(facts.call_text(at), _COMMAND_BYTES)}{outcome}"
        is_code = {type(e) is Edited and bool(wording("source-file").search(e.path)) for e in call.actions} == {True}
        if is_code and (at, call) in facts.last.calls[-1:] and output_size and not outcome:  # It may be half a change.
            return quotation(f"{text}:", e) if fits(e := change_alone(call, facts.passage(at)), _EDIT_BYTES) else text
        news, is_last = findings.get((at, call)), call in telling[-1:]
        has_passed = not news and any(run.call is call and run.step.passed for run in facts.checks)  # Done says so.
        is_short = call.output and call.output.size <= _ROUTINE_SIZES[is_last or at > facts.last.last_change]
        is_fresh = is_last and (outcome or has_passed or call is placed[-1][1])  # Unlike a long search that led on.
        has_failed = "failed" in outcome or any(each.call is call for each in facts.failures)
        is_told = any((weight != weights.LAST_CALL, is_fresh, news, is_short and not has_passed, has_failed))
        if not (output_size and is_told and call.output and call in telling) or call.outcome is Outcome.REFUSED:
            return text + " (output left out)" * (call in telling and not (is_told or has_passed))
        if any(blocker.call is call for blocker in facts.blockers) and call.output.size < output_size + 600:
            return f"{text}, whose failure is under Blockers"
        own = next(n for n in range(len(messages) - 1, -1, -1) if messages[n].call is call)  # Or only its receipt.
        where = calls.message(own) if messages[own].text.size >= call.output.size else calls.turns(turn, turns)
        output = call.output.read().strip("\r\n").replace(prefix, "")
        if news in (News.TASK, News.FETCHED) and not fits(output, _TELLING_SIZES[0]) and wording("log").search(output):
            output = "\n[…]\n".join(cause_lines(cleaned(call.output), "", 6))
        if news is News.TASK:
            share = min(output_size, _TELLING_SIZES[1]) * 3 // [*findings.values()].count(news)
            return quotation(f"{text} gave:", records(wording("markup").sub("[…] ", output), share, where))
        most, whole = _TELLING_SIZES if news or call.outcome is not Outcome.OK else _ROUTINE_SIZES
        is_whole = (is_last and news is News.RESULT) or (fits(output, whole) and not has_passed)
        lead = f"{text} gave{' so far' if call.outcome is Outcome.RUNNING else ''}:"
        return quotation(lead, both_ends(output, output_size if is_whole else min(output_size, most), where))

    return [item(weight, partial(line, *e), facts.turn(e[0]), len(placed) - n) for n, e in enumerate(placed, 1)]
