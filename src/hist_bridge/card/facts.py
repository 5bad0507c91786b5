"""All that a card can say. Every string is masked, and none is yet quoted."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from hist_bridge.card.agenda import Plan, TodoList, plan_of, todo_list_of
from hist_bridge.card.blockers import Failure, failures_of
from hist_bridge.card.checks import CheckRun, latest_checks
from hist_bridge.card.events import Place, events_of, project_of, undone_events_of
from hist_bridge.card.files import File
from hist_bridge.card.goal import Lookup, Origin, Utterance, origins_of, utterances_of
from hist_bridge.card.last_state import LastState, Quotation, last_state_of
from hist_bridge.card.ledger import Command, Ledger, ledger_of
from hist_bridge.model import Conversation
from hist_bridge.shell import Step

_PROSE = (".md", ".mdx", ".rst")  # A change to these does not put a check out of date.


class Since(NamedTuple):
    """How much happened after something was written."""

    turns: int
    commits: int
    files: int


@dataclass(slots=True)
class Facts:
    conversation: Conversation
    origins: list[Origin]
    utterances: list[Utterance]
    ledger: Ledger
    files: list[File]  # Newest first, as are the next five.
    undone_files: list[File]
    commands: list[Command]
    checks: list[CheckRun]
    failures: list[Failure]
    todos: TodoList | None
    plan: Plan | None
    last: LastState

    @property
    def blockers(self) -> list[Failure]:
        return [failure for failure in self.failures if not failure.overtaken_by]

    def since(self, written: Plan | TodoList) -> Since:
        commits = sum(commit.place.position > written.position for commit in self.ledger.commits)
        files = sum(file.place.position > written.position and not file.is_incidental for file in self.files)
        return Since(self.conversation.turns - written.turn, commits, files)

    def command_text(self, step: Step) -> str:
        """With the folder that it ran in, if that is not the project's."""
        files = self.ledger.files
        return step.text if step.folder in ("", files.project) else f"cd {files.shown(step.folder)} && {step.text}"

    def edits_after(self, place: Place) -> int:
        """How many files changed later, documentation aside."""
        later = takewhile(lambda file: file.place.order > place.order, self.files)
        return sum(file.certain and not file.is_incidental and not file.path.endswith(_PROSE) for file in later)


def facts_of(conversation: Conversation, lookup: Lookup) -> Facts:
    """`lookup` loads what the conversation picked up."""
    project, events = project_of(conversation), events_of(conversation)
    ledger, utterances = ledger_of(events, project), utterances_of(conversation)
    checks = latest_checks(events, ledger.files)
    plan, last = plan_of(conversation), last_state_of(conversation, ledger)
    if plan:
        holders: list[Utterance | Quotation] = [*utterances, *last.said, *last.replies]
        for each in holders:
            each.text = plan.left_out_of(each.text)
    return Facts(
        conversation=conversation,
        origins=origins_of(conversation, lookup),
        utterances=utterances,
        ledger=ledger,
        files=ledger.files.newest_first(),
        undone_files=ledger_of(undone_events_of(conversation), project).files.newest_first(),
        commands=list(reversed(ledger.commands.values())),
        checks=checks,
        failures=failures_of(conversation, events, checks, ledger),
        todos=todo_list_of(conversation),
        plan=plan,
        last=last,
    )
