"""What happens in a turn of either client: calls, dialogs, retries and stops."""

from __future__ import annotations

import re

from hist_bridge.model import Call, Delegated, Kind, Message, Outcome, Planned
from hist_bridge.sources import own_replies
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.kimi import tools
from hist_bridge.sources.kimi.layout import TranscriptLocation, transcript_id
from hist_bridge.text import Text

_TASK_OUTCOMES = {
    "completed": Outcome.OK,
    "failed": Outcome.FAILED,
    "timed_out": Outcome.FAILED,
    "killed": Outcome.INTERRUPTED,
}
_OUR_JSON = re.compile(r'\{"(?:sources|conversations?|results|threads?|unlinked)":')


class KimiBuilder(ConversationBuilder):
    def __init__(self, ref: Ref, place: TranscriptLocation) -> None:
        super().__init__(ref, tools.TOOLS)
        self.parent_id = place.parent_id
        self._session = place.folder.name
        self._questions: dict[str, object] = {}  # The arguments of each dialog that waits, by its call's id.
        self._background: dict[str, Call] = {}
        self._ended_early: dict[str, tuple[int | None, str, str]] = {}  # Before the result that names the task.
        self._retried: Message | None = None

    def begin_call(self, name: str, arguments: object, text: Text, id_: str) -> Call:
        if name == tools.QUESTION:
            self._questions[id_] = arguments
        return self.call(name, arguments, text, id_)

    def end_call(self, id_: str, body: str, output: Text, is_error: bool, never_ran: bool = False) -> Call:
        """`body` is the result with the client's status line, and `output` what is shown of it."""
        call = self.answered(id_)
        outcome, exit_code = tools.verdict(call, body, is_error)
        if never_ran and outcome is Outcome.FAILED and exit_code is None:
            outcome = Outcome.REFUSED
        # Kimi CLI names a server's tool without the server, so only the reply can tell ours from a namesake.
        # An error has no shape of its own, and ours may quote other conversations.
        ours = own_replies.bridged(f"hist-bridge {call.name}", None)
        if ours and ours.tool == call.name and (is_error or _OUR_JSON.match(body)):
            call.actions = (ours,)
        is_delegation = call.actions == (Delegated(),)
        if is_delegation and outcome is Outcome.RUNNING:
            output = Text("")  # Advice on waiting, which would pass for the subagent's report.
        self.result(call, outcome, body, output, exit_code)
        if outcome is Outcome.REFUSED:
            self.note(tools.feedback(body))
        elif outcome is Outcome.RUNNING:
            self._goes_on(call, tools.background_task(body))
        elif call.name == tools.EXIT_PLAN_MODE:
            if plan := tools.approved_plan(body):
                call.actions = (Planned(Text(plan)),)
            self.answers([("Which approach?", tools.chosen_approach(body), ())])
        if (asked := self._questions.pop(id_, None)) and outcome is Outcome.OK:
            self.answers(tools.answer_rows(asked, body))
        if is_delegation and (agent := tools.header_field(body, "agent_id")):
            call.actions = (Delegated(transcript_id(self._session, agent)),)
        return call

    def _goes_on(self, call: Call, task: str) -> None:
        self._background[task] = call
        if task in self._ended_early:
            self.end_task(task, *self._ended_early.pop(task))

    def end_task(self, task: str, exit_code: int | None, status: str, output: str = "") -> None:
        if not (call := self._background.pop(task, None)):
            self._ended_early[task] = exit_code, status, output
            return
        call.outcome = _TASK_OUTCOMES.get(status, Outcome.UNKNOWN)
        call.exit_code = exit_code if status in ("completed", "failed") else None
        call.output = Text(output) if output else call.output

    def retrying(self, words: str, code: str, status: int | None) -> None:
        """The failure stands until `drop_retry`, since the person may give up or quit while the client waits."""
        self.drop_retry()
        self._retried = self.failure(words, code, status)

    def drop_retry(self) -> None:
        if self.last is self._retried is not None:
            self.messages.pop()
        self._retried = None

    @property
    def last(self) -> Message | None:
        return self.messages[-1] if self.messages else None

    def stop(self) -> None:
        """The person ended the turn."""
        if self.last and self.last.kind is not Kind.INTERRUPTION:
            self.interruption()

    @property
    def ends_in_refusal(self) -> bool:
        last = self.last
        return bool(last and last.call and last.call.outcome is Outcome.REFUSED)
