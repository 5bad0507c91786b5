"""A conversation's calls as events, in order: its own, its subagents', and checks that the person pasted."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from hist_bridge.model import Aside, Call, Change, Conversation, Edited, Kind, Message, Outcome, Ran, RequestedPull
from hist_bridge.shell import Effect, FileTouched, Nature, PullOpened, Result, Step, Touch, join_path, steps_of
from hist_bridge.text import Text

AGENT, SUBAGENT, USER = "agent", "subagent", "user"
_MAX_PASTED_CHARS = 20_000
_PASTED_COMMAND = re.compile(r"\n[$❯] (.{1,200})\n")
_PASTED_OUTPUT_END = re.compile(r"\n(?:[$❯] |```)")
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
    calls = []
    for position, message in enumerate(conversation.messages):
        if message.call:
            if message.call.actions and message.kind is Kind.CALL:
                calls.append((position, message, AGENT))
        elif message.kind is Kind.PROMPT and (pasted := _pasted_check(message)):
            calls.append((position, pasted, USER))
    calls += _calls_aside(conversation.subagent_work, SUBAGENT)
    return list(_events(conversation, sorted(calls, key=itemgetter(0))))


def undone_events_of(conversation: Conversation) -> list[Event]:
    return list(_events(conversation, _calls_aside(conversation.undone_work, AGENT)))


def _calls_aside(asides: list[Aside], by: str) -> list[tuple[int, Message, str]]:
    return [(aside.position - 1, aside.message, by) for aside in asides if aside.message.kind is Kind.CALL]


def _events(conversation: Conversation, calls: list[tuple[int, Message, str]]) -> Iterator[Event]:
    project = project_of(conversation)
    for order, (position, message, by) in enumerate(calls):
        if (call := message.call) is None or call.outcome is Outcome.REFUSED:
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


def _pasted_check(prompt: Message) -> Message | None:
    """A check run in the person's own terminal, if its own lines show a failure: `$ npm test` may be an order."""
    if not (prompt.text.mentions("$ ") or prompt.text.mentions("❯ ")):
        return None
    text = f"\n{prompt.text.read()[:_MAX_PASTED_CHARS]}"
    if not (typed := _PASTED_COMMAND.search(text)):
        return None
    ran = Ran(Text(typed[1]), by_user=True)
    call = Call("", (ran,), Outcome.UNKNOWN, output=Text(_PASTED_OUTPUT_END.split(text[typed.end() :], 1)[0]))
    steps = steps_of(ran, call)
    if len(steps) == 1 and steps[0].nature is Nature.CHECKS and steps[0].verdict.result is Result.FAILED:
        return Message(Kind.CALL, ran.command, prompt.time, call)
    return None
