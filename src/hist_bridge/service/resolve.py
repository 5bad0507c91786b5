"""From a source and an id to one conversation. Nothing is guessed silently."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from hist_bridge.cancellation import pause
from hist_bridge.errors import BridgeError, NotFoundError, UnreadableError
from hist_bridge.history import Found, History
from hist_bridge.model import Address, Conversation, Ending, Kind, Outcome
from hist_bridge.projects import ProjectFilter
from hist_bridge.service.request import Request
from hist_bridge.sources.base import Ref
from hist_bridge.survey import is_empty

CURRENT = "current"
LATEST = "latest"
_SIDE_BY_SIDE_SECONDS = 600
_JUST_NOW_SECONDS = 300
_SAVING_SECONDS = 4
_CANDIDATES = 5


def resolve(request: Request, source: str, id_: str, subagents: bool = False) -> Conversation:
    history, word = request.history, id_.strip().lower()
    if word == CURRENT:
        # The host names the caller, which may not know which source it is: two can share a client.
        if source.strip().lower() not in (CURRENT, *history.sources):
            history.source(source)
        return history.load(_current(request), subagents)
    if word == LATEST:
        return history.load(latest(request, source), subagents)
    copies = request.threads.copies
    try:
        ref = history.find(source, id_)
    except (NotFoundError, UnreadableError):
        name = history.source(source).name
        if (address := copies.match(name, id_.strip().removeprefix(f"{name}:"))) and (copy := copies.load(address)):
            return copy
        raise
    try:
        return copies.best(history.load(ref, subagents))
    except UnreadableError:
        if copy := copies.load(Address(ref.source, ref.id)):
            return copy
        raise


def _current(request: Request) -> Ref:
    history, hint = request.history, request.hint
    if hint is None:
        raise BridgeError(
            "current names the calling conversation, and the command line has none. Give an id or latest."
        )
    if (caller := request.await_caller()) and (found := _once_saved(history, caller)):
        return found.ref
    if hint.id or hint.marker:
        raise NotFoundError(
            "current is not in any history that hist-bridge can see: this conversation is not saved, is excluded, or"
            " is kept in a folder that this server was not told of. `hist-bridge doctor` shows the folders."
        )
    own = [f for f in _listed(history, None) if not hint.sources or f.ref.source in hint.sources]
    near = _in_project(request, own) or own
    raise BridgeError(
        "This host does not say which conversation is calling, so current cannot be used. Give this conversation's"
        " own source and id instead; it is probably among these:\n"
        + (history.describe(near[:_CANDIDATES]) or "(none yet)")
    )


def _once_saved(history: History, caller: Address) -> Found | None:
    """A host can name a new conversation a moment before it first writes it down."""
    deadline = time.monotonic() + _SAVING_SECONDS
    while not (found := history.find_all([caller]).get(caller)) and time.monotonic() < deadline:
        pause(0.05)
        history.look_again()
    return found


def _listed(history: History, source: str | None) -> Sequence[Found]:
    return history.survey(source).conversations


def _in_project(request: Request, found: list[Found]) -> list[Found]:
    here = ProjectFilter.around(request.project, request.history.settings.home)
    return [each for each in found if here.covers(each.glance.project, each.glance.began_in)]


def latest(request: Request, source: str) -> Ref:
    history = request.history
    name = history.source(source).name
    caller = request.await_caller() if request.hint and name in request.hint.sources else None
    # An import with no turn of its own is another agent's conversation, which nobody has continued here.
    others = [f for f in _listed(history, name) if Address(name, f.ref.id) != caller and not f.glance.is_bare_import]
    here = _in_project(request, others)
    choose = "ask the person, then give its id" if request.is_tool_call else "give one's id"
    newest = list(islice(((f, c) for f in here if (c := readable(history, f))), 2))
    if not newest:
        elsewhere = history.describe(others[:_CANDIDATES])
        offer = f"The newest elsewhere; {choose}:\n{elsewhere}" if elsewhere else "There is none elsewhere either."
        raise NotFoundError(f"No {name} conversation began in {request.project}. {offer}")
    if caller is None and _could_be_caller(request, newest[0][1]):
        doubt = "The newest could be this very conversation, which its host does not identify"
    elif len(newest) > 1 and _side_by_side(newest[0][1], newest[1][1]):
        doubt = "Two conversations were running side by side at the end"
    else:
        return newest[0][0].ref
    asking = ", asking the person if need be" if request.is_tool_call else ""
    raise BridgeError(f"{doubt}. Give one of these ids{asking}:\n{history.describe(here[:_CANDIDATES])}")


def readable(history: History, found: Found) -> Conversation | None:
    try:
        conversation = history.load(found.ref)
    except UnreadableError:
        return None
    return None if is_empty(conversation) or conversation.is_bare_import else conversation


def _could_be_caller(request: Request, newest: Conversation) -> bool:
    hint = request.hint
    if hint is None or (hint.sources and newest.source not in hint.sources):
        return False
    last_turn = (message for message in newest.messages[-50:] if message.turn == newest.turns)
    if any(m.call and m.call.is_bridged and m.call.outcome is Outcome.RUNNING for m in last_turn):
        return True
    just_now = time.time() - (newest.updated or 0) < _JUST_NOW_SECONDS
    # A host may save the calling turn only after the call.
    return just_now and (bool(hint.sources) or newest.ending is Ending.MID_TURN)


def _side_by_side(newest: Conversation, second: Conversation) -> bool:
    """Whether the newest was at work both shortly before and shortly after the other's last word."""
    end, last = _work_times(second)[-1:], _work_times(newest)
    if not end or not last or last[-1] - end[0] > _SIDE_BY_SIDE_SECONDS or newest.copied_from == second.address:
        return False
    copied = {message.key for message in second.messages if message.key}
    own = _work_times(replace(newest, messages=[m for m in newest.messages if m.key not in copied]))
    return any(0 < end[0] - moment < _SIDE_BY_SIDE_SECONDS for moment in own)


def _work_times(conversation: Conversation) -> list[float]:
    worked = (Kind.PROMPT, Kind.REPLY, Kind.CALL, Kind.RESULT)
    return [message.time for message in conversation.messages if message.time and message.kind in worked]
