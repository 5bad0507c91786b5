"""A card's facts as JSON, bounded in number and in length. `docs/cards.md` has the schema."""

from functools import partial
from typing import Any

from hist_bridge.card.agenda import Plan, TodoList
from hist_bridge.card.blockers import Failure, cause, culprit, paths_at_fault, said_next
from hist_bridge.card.events import Command, Commit, Edit, Event
from hist_bridge.card.facts import Facts
from hist_bridge.card.files import File
from hist_bridge.card.goal import Utterance
from hist_bridge.card.last_state import PlacedCall, news_of
from hist_bridge.card.weights import CARD_BYTES
from hist_bridge.model import Outcome, iso
from hist_bridge.render.quoting import both_ends, clip, notes_of, span
from hist_bridge.shell.reruns import scope_of
from hist_bridge.shell.table import Nature

Json = dict[str, Any]
_MAX_ITEMS, _SHOWN, _SINCE = 100, "git shows the commit", ("turns", "commits", "files")
_line, _passage = partial(clip, limit=4000), partial(both_ends, limit=CARD_BYTES)


def card_data(facts: Facts) -> Json:
    conversation, plan, todos, done = facts.conversation, facts.plan, facts.todos, _done(facts)
    counts = {name: len(items) for name, items in done.items()}
    counts |= {"requests": len(facts.utterances), "blockers": len(facts.blockers)}
    origins = [{"source": at.source, "id": at.id, "requests": said and _requests(said)} for at, said in facts.origins]
    return {
        **{key: getattr(conversation, key) for key in ("source", "id", "title", "project", "branch", "model", "turns")},
        "baseCommit": conversation.base_commit,
        "updatedAt": iso(conversation.updated),
        "ended": conversation.ending.value,
        "goal": {"pickedUpFrom": origins, "requests": _requests(facts.utterances)},
        "done": {name: items[:_MAX_ITEMS] for name, items in done.items()},
        "blockers": [_blocker(facts, blocker) for blocker in facts.blockers[:_MAX_ITEMS]],
        "toDo": {"list": todos and _agenda(facts, todos), "plan": plan and _agenda(facts, plan)},
        "lastState": _last_state(facts),
        "leftOut": {name: count - _MAX_ITEMS for name, count in counts.items() if count > _MAX_ITEMS},
        "skipped": conversation.skipped,
        "missingSubagents": conversation.missing_subagents,
        "notes": notes_of(conversation),
    }


def explanation(facts: Facts) -> str:
    """Why a card says what it says: each fact, how certain it is, and the rule that gave it."""
    found = [(name.removesuffix("s"), each) for name, items in _done(facts).items() for each in items]
    found += [("failure overtaken" if f.overtaken_by else "blocker", _blocker(facts, f)) for f in facts.failures]
    lines = []
    for kind, fact in sorted(found, key=lambda pair: pair[1]["turn"]):
        subject = next(filter(None, map(fact.get, ("path", "subject", "url", "title", "command", "paths"))), "")
        state = "".join(f" {fact[key]}" for key in ("fate", "result") if key in fact and kind != "command")
        proved = "proved" if fact.get("confirmed", fact.get("result") != "unknown") else "not proved"
        lines.append(f"- t{fact['turn']} {kind}{state} {span(clip(str(subject), 120))}: {proved} ({fact['rule']})")
    return "\n".join(["## Why the card says so", *(lines or ["It asserts nothing: all of it is quoted."])])


def _requests(utterances: list[Utterance]) -> list[Json]:
    """The opening and the newest."""
    kept = sorted(utterances, key=lambda each: each.is_opening)[-_MAX_ITEMS:]
    return [
        {"turn": each.turn, "text": _passage(each.text), "opening": each.is_opening}
        | {"inReplyTo": _line("\n".join([*each.options, each.question])) or None}
        | {"loaded": each.loaded and str(each.loaded)}
        for each in sorted(kept, key=lambda each: each.position)
    ]


def _agenda(facts: Facts, written: Plan | TodoList) -> Json:
    when = {"turn": written.turn, "since": dict(zip(_SINCE, facts.since(written), strict=True))}
    if isinstance(written, Plan):
        return when | {"text": written.text, "status": written.status}
    items = [{"text": _line(each.text.read()), "progress": each.progress.value} for each in written.open[:_MAX_ITEMS]]
    return when | {"open": items, "closed": written.closed}


def _done(facts: Facts) -> dict[str, list[Json]]:
    pulls = reversed(facts.ledger.pull_requests)
    return {
        "files": list(map(_file, facts.files)),
        "undoneFiles": list(map(_file, facts.undone_files)),
        "commits": list(map(_commit, reversed(facts.ledger.commits))),
        "pullRequests": [_fact(each, title=_line(each.title), url=each.url, confirmed=each.certain) for each in pulls],
        "commands": [_command(facts, command) for command in facts.commands],
        "checks": [_check(facts, run) for run in facts.checks],
    }


def _fact(event: Event, own_rule: str = "", /, **keys: object) -> Json:
    unproved = " is not recorded" * (event.call.outcome is Outcome.UNKNOWN)
    rule = event.step.verdict.rule if isinstance(event, Command) else f"the tool's result{unproved}"
    return {"turn": event.place.turn, "by": event.place.by, **keys, "rule": own_rule or rule}


def _file(file: File) -> Json:
    story = {"firstTurn": file.changes[0].place.turn, "changes": len(file.changes), "movedFrom": file.moved_from}
    marks = {"outside": file.is_outside, "incidental": file.is_incidental, "confirmed": file.certain}
    return _fact(file.changes[-1], path=file.path, fate=file.fate.value, **story, **marks)


def _commit(commit: Commit) -> Json:
    made, doubts = commit.made, {"mayBeUndone": commit.may_be_undone, "confirmed": commit.made.certain}
    return _fact(commit, made.hash and _SHOWN, subject=made.subject, hash=made.hash, branch=made.branch, **doubts)


def _command(facts: Facts, command: Command) -> Json:
    step, hides = command.step, command.hides_files
    effects = {"certain": hides or step.nature is not Nature.RUNS, "hidesFiles": hides, "result": step.result}
    return _fact(command, command=_line(facts.command_text(step)), **effects, confirmed=command.certain)


def _check(facts: Facts, run: Command) -> Json:
    step = run.step
    outcome = {"purpose": str(step.purpose), "result": step.result, "summary": step.summary}
    reach = {"whole": scope_of(step).is_whole, "editsAfter": facts.edits_after(run)}
    return _fact(run, command=_line(facts.command_text(step)), **outcome, **reach)


def _blocker(facts: Facts, failure: Failure) -> Json:
    run, step = failure if isinstance(failure, Command) else None, culprit(failure)
    paths = paths_at_fault(failure, facts.ledger.files) if isinstance(failure, Edit) else []
    what = {"command": _line(run.step.run.line) if run else "", "parts": [_line(step.text)] if step else []}
    why = {"exitCode": failure.call.exit_code, "lines": list(map(_line, cause(failure)))}
    said, is_check = _line(said_next(failure, facts.conversation, facts.events)), bool(run and run.step.purpose)
    since = {"editsAfter": facts.edits_after(failure), "retry": run and run.retry and _check(facts, run.retry)}
    return _fact(failure, failure.overtaken_by, **what, paths=paths, **why, saidNext=said, isCheck=is_check, **since)


def _last_state(facts: Facts) -> Json:
    def passage(at: int | None, text: str = "") -> Json | None:
        return None if at is None else {"turn": facts.turn(at), "text": _passage(text or facts.passage(at))}

    def made(placed: PlacedCall) -> Json:
        text, call = clip(facts.call_text(placed[0]), 200), placed[1]
        return {"turn": facts.turn(placed[0]), "name": call.title, "text": text, "outcome": call.outcome.value}

    last, replies = facts.last, reversed(facts.last.replies + facts.last.said[-1:])
    passages = {"said": last.said, "reasoning": last.thoughts, "reports": last.reports}
    calls = {"lastCalls": last.last_calls, "running": last.running, "refused": last.refused}
    outputs = (passage(at, call.output.read()) for at, call in last.calls[-1:] if call.output and news_of(call))
    return {
        "cause": _line(last.cause),
        "planMode": facts.conversation.plan_mode,
        "request": passage(next((each.position for each in reversed(facts.utterances) if each.is_prompt), None)),
        "reply": passage(next(replies, None)),
        "earlierReply": passage(next(replies, None)),
        **{key: list(map(passage, places[-_MAX_ITEMS:])) for key, places in passages.items()},
        "studied": list(map(facts.ledger.files.shown, [*last.studied][-_MAX_ITEMS:])),
        **{key: list(map(made, placed[-_MAX_ITEMS:])) for key, placed in calls.items()},
        "lastOutput": next(outputs, None),
        "subagents": [str(each.address) for each in facts.conversation.unfinished_subagents],
        "summary": passage(last.summary),
        "recap": passage(last.recap),
    }
