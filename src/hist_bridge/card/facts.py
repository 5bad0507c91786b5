"""All that a card can say. Every string is masked, and none is yet quoted."""

import shlex

from hist_bridge.card.agenda import Plan, TodoList, agenda_of
from hist_bridge.card.blockers import failures_of
from hist_bridge.card.checks import latest_checks
from hist_bridge.card.events import Event, events_of
from hist_bridge.card.goal import Lookup, origins_of, utterances_of
from hist_bridge.card.last_state import last_state_of
from hist_bridge.card.ledger import Ledger
from hist_bridge.model import Conversation, Edited, Ran, Viewed
from hist_bridge.render.quoting import clip
from hist_bridge.shell.steps import Step
from hist_bridge.shell.table import wording
from hist_bridge.sources.tool_names import without_view_options


class Facts:
    def __init__(self, conversation: Conversation, lookup: Lookup) -> None:
        """`lookup` loads what the conversation picked up."""
        self.conversation, self.events = conversation, events_of(conversation)
        self.ledger = Ledger(self.events, conversation.project)
        self.plan, self.todos = agenda_of(conversation)
        self.last = last_state_of(conversation, self.ledger)
        self.open_from = self.last.start if self.last.is_open else len(conversation.messages)  # The unfinished turn.
        self.origins, self.utterances = origins_of(conversation, lookup), utterances_of(conversation)
        for each in self.utterances:
            each.text = self._without_plan(each.text)
        self.files = self.ledger.files.newest_first()  # So are the lists below.
        self.undone_files = Ledger(events_of(conversation, undone=True), conversation.project).files.newest_first()
        self.commands = list(reversed(self.ledger.commands.values()))
        self.checks = latest_checks(self.events, self.ledger.files)
        self.failures = failures_of(self.events, self.checks, self.ledger.files, self.last.recent, self.open_from)
        self.blockers = [failure for failure in self.failures if not failure.overtaken_by]

    def _without_plan(self, text: str) -> str:  # No passage is shown twice.
        return text.replace(self.plan.text, "[… the plan, under To do]") if self.plan and self.plan.text else text

    def passage(self, position: int) -> str:
        return self._without_plan(self.conversation.messages[position].text.read().strip())

    def turn(self, position: int) -> int:
        return self.conversation.messages[position].turn

    def call_text(self, position: int) -> str:
        """Its command, its files or its arguments."""
        message, project = self.conversation.messages[position], self.conversation.project
        actions = message.call.actions if message.call else ()
        paths = [self.ledger.files.shown(action.path) for action in actions if isinstance(action, Edited | Viewed)]
        commands = "; ".join(e.command.read() for e in actions if type(e) is Ran).removeprefix(f"cd {project} && ")
        return commands or ", ".join(paths) or without_view_options(message.text.read()).replace(f": {project}/", ": ")

    def command_text(self, step: Step, with_folder: bool = True) -> str:
        """With the folder that it ran in, if that is not the project's, and the last that its line set up for it."""
        files, before = self.ledger.files, step.run.line[: max(step.run.line.find(step.invocation.text), 0)]
        folders = [files.shown(step.typed_in)] if with_folder and step.typed_in not in ("", files.project) else []
        move = [f'cd "{e}"'.replace('"~/', '~/"') if any(map(e.count, " ()&")) else f"cd {e}" for e in folders]
        settings = [clip(e, 50) for e in wording("setting").findall(before) if e and step.program.name != "git"]
        text = "; ".join([*["…"] * (len(settings) > 2), *settings[-2:], step.text])
        return " && ".join([*move, f"{host} {shlex.quote(text)}" if (host := step.invocation.setting.host) else text])

    def since(self, written: Plan | TodoList) -> tuple[int, int, int]:
        """How many turns and commits followed it, and how many files changed."""
        commits = sum(commit.place.position > written.position for commit in self.ledger.commits)
        files = sum(file.place.position > written.position and not file.is_incidental for file in self.files)
        return self.conversation.turns - written.turn, commits, files

    def edits_after(self, event: Event | None, with_docs: bool = False) -> int:
        later = (e for e in self.files if e.certain and not e.is_incidental and (not event or e.place > event.place))
        return sum(with_docs or not wording("docs").search(file.path) for file in later)
