"""A transcript's steps, as a conversation."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from hist_bridge.model import Call, Conversation, Delegated, Edited, Ending, Kind, Outcome, Planned, Ran
from hist_bridge.sources.antigravity import steps
from hist_bridge.sources.antigravity.documents import PLAN, Documents
from hist_bridge.sources.antigravity.prompt_log import PromptLog
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, integer, mappings, moment, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

# A checkpoint is written after the first reply too, and cuts nothing from the transcript.
_IGNORED = frozenset(
    {"CHECKPOINT", "CONVERSATION_HISTORY", "EPHEMERAL_MESSAGE", "KNOWLEDGE_ARTIFACTS", "KNOWLEDGE_GENERATION"}
)
_OWN_FOLDER = re.compile(r"[/\\]\.gemini[/\\]antigravity[\w-]*[/\\](?:scratch[/\\]?$|brain[/\\])")
_TASK_ID = re.compile(r"with task id: ([\w/-]+)")
_SENDER = re.compile(r" sender=([\w/-]+)")
_SUBAGENT_ID = re.compile(r'"conversationId": *"([\w-]{1,128})"')
_ANSWER = re.compile(r"^A\d+: ", re.MULTILINE)


class AntigravityParser(Parser):
    def __init__(
        self, ref: Ref, prompt_log: Callable[[str], PromptLog], parent_of: Callable[[Ref, float], str | None]
    ) -> None:
        super().__init__(ref)
        self.builder = ConversationBuilder(ref, steps.TOOLS)
        self._prompt_log, self._parent_of = prompt_log, parent_of
        self._is_encoded = os.path.basename(ref.path) == "transcript.jsonl"
        self._documents = Documents()
        self._plan: Call | None = None
        self._questions: list[Record] = []
        self._background: dict[str, Call] = {}
        self._command_folder: str | None = None
        self._yielded_at = -1  # How many messages there were when the agent last ended a turn, perhaps with no words.
        self._opening: tuple[str, float] | None = None

    def feed(self, line: Line) -> None:
        step, builder = line.record, self.builder
        kind, sender = string(step.get("type")), step.get("source")
        builder.time = moment(step.get("created_at"))
        if kind == "USER_INPUT":
            self._input(line)
        elif kind == "PLANNER_RESPONSE":
            self._response(line)
        elif kind == "SYSTEM_MESSAGE":
            self._system_message(line)
        elif kind == "ERROR_MESSAGE" and "invalid tool call" not in steps.output(step)[:200]:
            builder.failure(string(step.get("error")) or steps.output(step), status=integer(step.get("error_code")))
        elif kind in _IGNORED or (sender == "USER_EXPLICIT" and kind == "VIEW_FILE"):
            pass
        elif sender == "MODEL" or kind == "ERROR_MESSAGE":  # Each tool has a type of its own.
            self._result(line)
        else:
            builder.drift.note(f"step {kind}", step)
            return
        self.understood = True

    def _input(self, line: Line) -> None:
        step, builder = line.record, self.builder
        builder.waiting.clear()
        builder.model = steps.chosen_model(step) or builder.model
        review = steps.before_request(step)
        if self._plan and PLAN in review and steps.APPROVAL in review:
            self._plan.outcome = Outcome.OK
        if words := steps.request(step):
            builder.prompt(words, line.picked(words, steps.request))
            self._opening = self._opening or (words, builder.time or 0)
        elif steps.APPROVAL in review:
            builder.add(Kind.NOTICE, Text(steps.APPROVAL))

    def _response(self, line: Line) -> None:
        step, builder = line.record, self.builder
        builder.waiting.clear()
        if steps.thinking(step):
            builder.reasoning(line.text(steps.thinking))
        if steps.content(step).strip():
            builder.add(Kind.REPLY, line.text(steps.content))
        if not step.get("tool_calls"):
            self._yielded_at = len(builder.messages)
        # A call has no id. The results are the steps that follow, in the order of the calls.
        first_result = (integer(step.get("step_index")) or 0) + 1
        for place in range(len(mappings(step.get("tool_calls")))):
            name, arguments = steps.tool_call(step, place, self._is_encoded)
            text = line.text(steps.call_text, place, self._is_encoded)
            self._note_call(builder.call(name, arguments, text, str(first_result + place)), arguments)

    def _note_call(self, call: Call, arguments: Record) -> None:
        match call.actions:
            case (Ran(cwd=str(folder)),) if not _OWN_FOLDER.search(folder):
                self._command_folder = self._command_folder or folder
                self.builder.may_work_in(folder)
            case (Edited(path=path),) if _OWN_FOLDER.search(path):
                call.actions = self._documents.edit(re.split(r"[/\\]", path)[-1], arguments)
        if call.name == "ask_question":
            self._questions = mappings(arguments.get("questions"))

    def _result(self, line: Line) -> None:
        step, builder = line.record, self.builder
        id_ = next(iter(builder.waiting)) if len(builder.waiting) == 1 else str(step.get("step_index"))
        call = builder.answered(id_, string(step.get("type")).lower())
        output = self._finish(call, line)
        match call.actions:
            case (Planned(),) if call.outcome is Outcome.OK:
                self._plan, call.outcome = call, Outcome.UNKNOWN  # It is saved, and not yet approved.
            case (Delegated(),) if started := _SUBAGENT_ID.findall(output):
                call.actions, call.outcome = tuple(map(Delegated, started)), Outcome.RUNNING
                self._background |= dict.fromkeys(started, call)
        if call.outcome is Outcome.RUNNING and (task := _TASK_ID.search(output)):
            self._background[task[1]] = call
        elif call.name == "ask_question":
            questions = [string(question.get("question")) for question in self._questions]
            answers = [answer.strip() for answer in _ANSWER.split(output)[1:]]
            questions = questions if len(questions) == len(answers) else [""] * len(answers)
            builder.answers((question, answer, ()) for question, answer in zip(questions, answers, strict=True))

    def _finish(self, call: Call, line: Line) -> str:
        outcome, exit_code = steps.verdict(line.record, call.does(Ran))
        output = steps.output(line.record)
        self.builder.result(call, outcome, output, line.picked(output, steps.output), exit_code)
        return output

    def _system_message(self, line: Line) -> None:
        sender = _SENDER.search(steps.content(line.record)[:1000])
        if sender and (call := self._background.pop(sender[1], None)):
            self._finish(call, line)
        elif steps.system_message(line.record):
            self.builder.add(Kind.NOTICE, line.text(steps.system_message))

    def build(self) -> Conversation:
        builder, log = self.builder, self._prompt_log(self.ref.root)
        opened_in = log.folder_of_opening(*self._opening) if self._opening else None
        typed_in = [folder for folder in (opened_in, *log.folders.get(self.ref.id, ())) if folder]
        for folder in typed_in:
            builder.may_work_in(folder)
        builder.project = typed_in[0] if typed_in else self._command_folder
        began = next((message.time for message in builder.messages if message.time), None)
        if began and not typed_in:  # Nobody types to a subagent.
            builder.parent_id = builder.parent_id or self._parent_of(self.ref, began)
        conversation = builder.build()
        if self._yielded_at == len(builder.messages) and not self._background:
            conversation.ending = Ending.COMPLETED
        return conversation
