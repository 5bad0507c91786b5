"""A conversation's calls as events, in order: its own and its subagents'."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from hist_bridge.model import Call, Change, Conversation, Edited, Kind, Message, Outcome, Ran, RequestedPull
from hist_bridge.shell import Effect, FileTouched, Nature, PullOpened, Step, Touch, join_path, steps_of

AGENT, SUBAGENT, USER = "agent", "subagent", "user"
_PULL_ADDRESS = re.compile(r"https://[\w./-]{1,200}/(?:pull|merge_requests)/\d+")


class Place(NamedTuple):
    """When something happened, and by whom. Places compare in the order of their calls."""

    order: int  # Among all calls, subagents' too.
    position: int  # The index of the call's message, or of the one that a subagent's call followed.
    turn: int
    by: str
    time: float | None


@dataclass(slots=True)
class FileCreated(FileTouched):
    """An editing tool said that the file is new, which a command never does."""


@dataclass(slots=True, eq=False)
class Event:
    """One program of a command line, or one call of a tool that edits files or opens a pull request."""

    place: Place
    call: Call
    step: Step | None = None
    ran: Ran | None = None

    @property
    def edits(self) -> list[Edited]:
        return [] if self.step else [action for action in self.call.actions if type(action) is Edited]

    def effects(self, project: str) -> list[Effect]:
        """What it did, or may have done."""
        if self.step:
            return self.step.effects
        outcome = self.call.outcome
        if outcome not in (Outcome.OK, Outcome.UNKNOWN):
            return []
        effects: list[Effect] = [_touch(edit, project) for edit in self.edits]
        if not effects and self.call.output and (address := _PULL_ADDRESS.search(self.call.output.read())):
            effects.append(PullOpened("", address[0]))
        for effect in effects:
            effect.certain = outcome is Outcome.OK
            effect.rule = "the tool succeeded" if effect.certain else "the tool's result is not recorded"
        return effects


def _touch(edit: Edited, project: str) -> FileTouched:
    path = join_path(project, edit.path)
    if edit.moved_to:
        return FileTouched(join_path(project, edit.moved_to), Touch.MOVED, path)
    if edit.change is Change.ADDED:
        return FileCreated(path, Touch.WRITTEN)
    return FileTouched(path, Touch.DELETED if edit.change is Change.DELETED else Touch.WRITTEN)


def project_of(conversation: Conversation) -> str:
    return join_path("", conversation.project or "")


def events_of(conversation: Conversation) -> list[Event]:
    calls = [(at, message, AGENT) for at, message in enumerate(conversation.messages) if message.kind is Kind.CALL]
    calls += [(aside.position - 1, aside.message, SUBAGENT) for aside in conversation.subagent_work]
    return list(_events(conversation, sorted(calls, key=itemgetter(0))))


def undone_events_of(conversation: Conversation) -> list[Event]:
    calls = [(aside.position - 1, aside.message, AGENT) for aside in conversation.undone_work]
    return list(_events(conversation, calls))


def _events(conversation: Conversation, calls: list[tuple[int, Message, str]]) -> Iterator[Event]:
    project = project_of(conversation)
    for order, (position, message, by) in enumerate(calls):
        call = message.call if message.kind is Kind.CALL else None
        if call is None or not call.actions or call.outcome is Outcome.REFUSED:
            continue
        place = Place(order, position, conversation.turn_at(position + 1), by, message.time)
        acts_by_tool = False
        for action in call.actions:
            if type(action) is Ran:
                where = place._replace(by=USER) if action.by_user else place
                steps = steps_of(action, call, project, reads=False)
                yield from (Event(where, call, step, action) for step in steps if step.nature > Nature.READS)
            elif type(action) in (Edited, RequestedPull):
                acts_by_tool = True
        if acts_by_tool:
            yield Event(place, call)
