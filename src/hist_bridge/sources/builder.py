"""The one way from an adapter's records to a conversation, so that every source means the same by it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from hist_bridge.model import (
    ENCRYPTED_REASONING,
    UNEXPLAINED_FAILURE,
    Address,
    Answer,
    Aside,
    Call,
    Conversation,
    Edited,
    Ending,
    Kind,
    Message,
    Outcome,
    Ran,
    Shell,
    Viewed,
)
from hist_bridge.sources import own_replies, turns
from hist_bridge.sources.actions import ToolTable, changed_nothing, native_shell, never_ran
from hist_bridge.sources.base import Ref
from hist_bridge.sources.drift import Drift
from hist_bridge.sources.failures import failure_kind
from hist_bridge.sources.plan_files import PlanFiles
from hist_bridge.text import Text

_MAX_FOLDERS = 1000
# What Claude Code, Codex and Codex's app put before an approved plan. Imports carry it from one agent to another.
_PLAN_PREAMBLE = re.compile(
    r"(?:Implement the following plan:|A previous agent produced the plan below[^\n]{0,300}"
    r"|PLEASE IMPLEMENT THIS PLAN:)\s*"
)


class ConversationBuilder:
    """Collects messages in order, and facts about the whole. It may be told more after `build`, and build again.

    Where a method takes `body` and `text`, the text holds the body, perhaps lazily. Without one, the body is held.
    """

    def __init__(self, ref: Ref, tools: ToolTable) -> None:
        self.ref = ref
        self.tools = tools
        self.messages: list[Message] = []
        self.subagent_work: list[Aside] = []
        self.undone_work: list[Aside] = []
        self.drift = Drift()
        self.waiting: dict[str, Call] = {}  # Calls that have no result yet, by id.

        # Of the record being read. Each new message gets them.
        self.time: float | None = None
        self.key: str | None = None
        self.cwd: str | None = None

        # As in `Conversation`. An empty string counts as None.
        self.name: str | None = None
        self.project: str | None = None
        self.branch: str | None = None
        self.base_commit: str | None = None
        self.model: str | None = None
        self.client_version: str | None = None
        self.updated: float | None = None
        self.parent_id: str | None = None
        self.copied_from: Address | None = None
        self.plan_mode = False
        self.skipped = 0
        self.notes: list[str] = []

        self._began_in: str | None = None
        self._folders: dict[str, None] = {}
        self._plan_files = PlanFiles()

    def work_in(self, folder: str | None) -> None:
        """Later calls run here. The first such folder is the project."""
        if folder and folder != self.cwd:
            self.cwd = folder
            self.project = self.project or folder
            self.may_work_in(folder)

    def may_work_in(self, folder: str) -> None:
        """A further root of the workspace."""
        if folder and len(self._folders) < _MAX_FOLDERS:
            self._folders[folder] = None

    def move_to(self, folder: str) -> None:
        """The client moved the conversation to another project, which an agent's `cd` does not do."""
        self.work_in(folder)
        self._began_in = self._began_in or self.project
        self.project = folder or self.project

    def add(self, kind: Kind, text: Text, call: Call | None = None) -> Message:
        """For a reply, a summary, a recap, a notice or a local command."""
        message = Message(kind, text, self.time, call, self.key)
        self.messages.append(message)
        return message

    def prompt(self, body: str, text: Text | None = None) -> Message:
        """What the person sent to the model. It starts a turn."""
        loaded = None
        if shrunk := own_replies.shrink_pasted(body):
            (body, loaded), text = shrunk, None
        message = Message(Kind.PROMPT, text or Text(body), self.time, None, self.key, loaded)
        if (preamble := _PLAN_PREAMBLE.match(body)) and preamble.end() < len(body):
            message.plan = Text(body[preamble.end() :])
        self.messages.append(message)
        return message

    def reasoning(self, text: Text | None = None) -> Message:
        """Without any text, it is said to be encrypted."""
        return self.add(Kind.REASONING, text if text and text.size else Text(ENCRYPTED_REASONING))

    def note(self, words: str) -> None:
        """What the person said as they approved or refused a call, if anything. It starts no turn."""
        if words := words.strip():
            self.add(Kind.ANSWER, Text(words))

    def answers(self, rows: Iterable[tuple[str, str, Sequence[str]]]) -> None:
        """A dialog: each question, what the person said to it, and the options that it offered."""
        if given := [(question, answer, options) for question, answer, options in rows if answer]:
            lines = (f"{question} → {answer}" if question else answer for question, answer, _ in given)
            message = self.add(Kind.ANSWER, Text("\n".join(lines)))
            message.answers = tuple(Answer(Text(q), Text(a), tuple(map(Text, options))) for q, a, options in given)

    def interruption(self) -> Message:
        return self.add(Kind.INTERRUPTION, Text("Interrupted by the user."))

    def failure(self, words: str, code: str = "", status: int | None = None) -> Message:
        """The model's API failed. The vendor's code and the HTTP status help to tell a usage limit."""
        told = words or code or (f"HTTP {status}" if status else UNEXPLAINED_FAILURE)
        return self.add(failure_kind(words, code, status), Text(told))

    def call(self, name: str, arguments: object, text: Text | None = None, id_: str = "") -> Call:
        """`text` holds `tools.text(name, arguments)`. With an id, `answered` finds the call again."""
        text = text or Text(self.tools.text(name, arguments))
        call = Call(name or "tool", self.tools.actions(name, arguments, text, self.cwd))
        if not call.actions and self.tools.hides_work(name, arguments):
            self.drift.count(f"tool {name}", arguments)
        self._plan_files.note(call, arguments)
        if id_:
            self.waiting[id_] = call
        self.add(Kind.CALL, text, call)
        return call

    def user_command(self, command: str, shell: Shell | None = None, id_: str = "") -> Call:
        """A shell command that the person ran themselves, as with `!ls`. Its output is its `result`."""
        text = Text(command)
        call = Call("shell", (Ran(text, self.cwd, by_user=True, shell=shell or native_shell(self.cwd)),))
        if id_:
            self.waiting[id_] = call
        self.add(Kind.LOCAL_COMMAND, Text(f"!{command}"))
        self.add(Kind.CALL, text, call)
        return call

    def answered(self, id_: str, name: str = "") -> Call:
        """The call that a result belongs to, or a stand-in if its record is lost."""
        return self.waiting.pop(id_, None) or Call(name or "tool")

    def result(
        self, call: Call, outcome: Outcome, body: str, text: Text | None = None, exit_code: int | None = None
    ) -> Message:
        """An exit code other than 0 turns OK into FAILED. A call that goes on in the background is RUNNING."""
        call.outcome = Outcome.FAILED if exit_code and outcome is Outcome.OK else outcome
        call.exit_code = exit_code
        if call.outcome is Outcome.FAILED and changed_nothing(body):
            # Nothing is left undone. The path stays, since exclusion goes by it.
            call.actions = tuple(Viewed(each.path) if type(each) is Edited else each for each in call.actions)
        elif call.outcome is Outcome.FAILED and never_ran(body):
            call.actions = tuple(each for each in call.actions if type(each) is not Ran)
        loaded = None
        if shrunk := own_replies.shrink_result(call, body):
            (body, loaded), text = shrunk, None
        call.output = text or Text(body)
        message = Message(Kind.RESULT, call.output, self.time, call, self.key, loaded)
        self.messages.append(message)
        return message

    def take(self, start: int = 0) -> list[Message]:
        """Remove the messages from `start` on. An adapter whose records are not in order arranges them itself."""
        taken = self.messages[start:]
        del self.messages[start:]
        return taken

    def undo(self, start: int) -> None:
        """The messages from `start` on were rewound. Their calls are remembered, since edits may be on disk."""
        for asides in (self.undone_work, self.subagent_work):
            for aside in takewhile(lambda aside: aside.position > start, reversed(asides)):
                aside.position = start
        self.undone_work += [Aside(start, message) for message in self.take(start) if message.kind is Kind.CALL]

    def give_to_subagent(self, start: int) -> None:
        """The messages from `start` on are those of a subagent that has no transcript of its own."""
        self.subagent_work += [Aside(start, message) for message in self.take(start)]

    def build(self, messages: list[Message] | None = None, more_to_come: bool = False) -> Conversation:
        """Of `messages` if the adapter arranged them. `more_to_come`: the last reply was not meant to end the turn.

        An adapter that knows more than the messages show, such as another ending, sets it on the result.
        """
        messages = list(self.messages) if messages is None else messages
        turns.number_turns(messages)
        _close_unanswered_calls(messages)
        self._plan_files.replay(messages)
        ending = turns.ending(messages)
        return Conversation(
            self.ref.source,
            self.ref.id,
            messages,
            Ending.MID_TURN if more_to_come and ending is Ending.COMPLETED and messages else ending,
            name=self.name or None,
            project=self.project or None,
            branch=self.branch or None,
            model=self.model or None,
            updated=self.updated or next((message.time for message in reversed(messages) if message.time), None),
            parent_id=self.parent_id or None,
            copied_from=self.copied_from,
            subagent_work=[Aside(aside.position, aside.message) for aside in self.subagent_work],
            undone_work=[Aside(aside.position, aside.message) for aside in self.undone_work],
            skipped=self.skipped,
            notes=list(self.notes),
            began_in=self._began_in if self._began_in != self.project else None,
            folders=tuple(self._folders),
            base_commit=self.base_commit or None,
            plan_mode=self.plan_mode,
            unknown_kinds=dict(self.drift.counts),
            unknown_shapes=dict(self.drift.shapes),
            client_version=self.client_version or None,
        )


def _close_unanswered_calls(messages: list[Message]) -> None:
    """A call with no result runs only until its turn is interrupted or the next one begins."""
    outcome = Outcome.RUNNING
    for message in reversed(messages):
        if call := message.call:
            if call.output is None and call.outcome is Outcome.RUNNING:
                call.outcome = outcome
        elif message.kind is Kind.PROMPT:
            outcome = Outcome.UNKNOWN
        elif message.kind is Kind.INTERRUPTION:
            outcome = Outcome.INTERRUPTED
