"""A conversation's calls as events, in order: its own and its subagents'. Each has a certainty and names its rule."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hist_bridge.model import Call, Change, Conversation, Edited, Kind, Outcome, Ran, RequestedPull
from hist_bridge.projects import join_path
from hist_bridge.shell.files import FileTouched, Touch
from hist_bridge.shell.git import Committed, commit_of
from hist_bridge.shell.output import cleaned
from hist_bridge.shell.steps import Status, Step, steps_of
from hist_bridge.shell.table import Nature, wording

AGENT, SUBAGENT, USER = "agent", "subagent", "user"
_TOUCHES = {Change.ADDED: Touch.CREATED, Change.MODIFIED: Touch.WRITTEN, Change.DELETED: Touch.DELETED}


class Place(NamedTuple):
    order: int  # Among all events, so that places compare by it.
    position: int  # The index of the call's message, or of the one that a subagent's call followed.
    turn: int
    by: str
    time: float | None


@dataclass(slots=True, eq=False)
class Event:
    place: Place
    call: Call
    overtaken_by: str = field(default="", kw_only=True)  # Of a failure: the rule by which it is no blocker.


@dataclass(slots=True, eq=False)
class Edit(Event):
    touches: list[FileTouched]  # What the tool was asked to do.


@dataclass(slots=True, eq=False)
class PullRequest(Event):
    title: str
    url: str
    certain: bool


@dataclass(slots=True, eq=False)
class Command(Event):  # One program of a command line.
    step: Step
    hides_files: bool = False  # It changes files that it does not name.
    failed_before: "Command | None" = None  # Of a check whose own result is unknown.
    retry: "Command | None" = None  # Of a failed check: a later run that bears on it, and does not settle it.

    @property
    def certain(self) -> bool:
        return self.step.verdict.status is not Status.MAY_HAVE_RUN


@dataclass(slots=True, eq=False)
class Commit(Command):
    made: Committed = field(kw_only=True)
    may_be_undone: bool = False  # A reset came after it, and the record does not show how far that went.


def events_of(conversation: Conversation, undone: bool = False) -> list[Event]:
    asides, aside_by = (conversation.undone_work, AGENT) if undone else (conversation.subagent_work, SUBAGENT)
    calls = [(at, m, AGENT) for at, m in enumerate([] if undone else conversation.messages) if m.kind is Kind.CALL]
    calls += [(aside.position - 1, aside.message, aside_by) for aside in asides if aside.message.kind is Kind.CALL]
    events: list[Event] = []
    for position, message, by in sorted(calls, key=lambda call: call[0]):
        if (call := message.call) and call.outcome is not Outcome.REFUSED and call.does(Ran, Edited, RequestedPull):
            place = Place(0, position, conversation.turn_at(position + 1), USER if call.by_user else by, message.time)
            for event in _events(call, place, conversation.project or ""):
                event.place = Place(len(events), *event.place[1:])
                events.append(event)
    return _without_stashed(events)


def _events(call: Call, place: Place, project: str) -> Iterator[Event]:
    for step in steps_of(call, project):
        if step.program.row.role == "pull request" and step.verdict.status in (Status.PASSED, Status.RAN):
            urls = {*step.signs.successes} or {*wording("pull-request").findall(step.output)}
            url = urls.pop() if len(urls) == 1 else ""  # Of several, the output does not say which is whose.
            yield PullRequest(place, call, step.program.option("-t", "--title") or "", url, step.passed)
        if step.nature > Nature.READS:
            yield Commit(place, call, step, made=made) if (made := commit_of(step)) else Command(place, call, step)
    may_have_opened = call.does(RequestedPull) and call.outcome in (Outcome.OK, Outcome.UNKNOWN)
    if may_have_opened and (found := wording("pull-request").search(cleaned(call.output))):
        yield PullRequest(place, call, "", found[0], call.outcome is Outcome.OK)
    if touches := [_touch(each, project, call) for each in call.actions if type(each) is Edited]:
        yield Edit(place, call, touches)


def _touch(edit: Edited, project: str, call: Call) -> FileTouched:
    touched = FileTouched(join_path(project, edit.path), _TOUCHES[edit.change], certain=call.outcome is Outcome.OK)
    moved_to = edit.moved_to and join_path(project, edit.moved_to)
    return touched._replace(path=moved_to, touch=Touch.MOVED, origin=touched.path) if moved_to else touched


def _without_stashed(events: list[Event]) -> list[Event]:
    """A check that ran while the changes were put aside says nothing of them, and a stash that came back is no news."""
    aside, stash = set[Event](), list[Command]()
    for event in events:
        if not isinstance(event, Command):
            stash = []
        elif not event.step.action.startswith("git stash"):
            stash += [event] if stash and event.step.purpose else []
        elif event.step.program.operands[:1] in (["pop"], ["apply"]):
            is_back = event.step.verdict.status not in (Status.FAILED, Status.NOT_RUN)
            aside.update([*stash, event] if stash and is_back else stash[1:])
            stash = []
        else:
            stash = [event] if event.step.nature is Nature.EDITS else []
    return [event for event in events if event not in aside]
