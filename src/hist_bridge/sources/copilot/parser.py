"""Copilot CLI's events, as messages. They are in order, and a rewind removes them from the file."""

from __future__ import annotations

import re
from collections.abc import Callable

from hist_bridge.errors import UnreadableError
from hist_bridge.model import (
    CARD_HEADING,
    TRANSCRIPT_HEADING,
    Address,
    Call,
    Conversation,
    Delegated,
    Kind,
    Outcome,
    Planned,
    SetTodos,
)
from hist_bridge.sources.actions import todos_of
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.copilot import tools, workspace
from hist_bridge.sources.copilot.events import record_time
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import IMAGE, Record, integer, mapping, mappings, moment, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.structs import replace
from hist_bridge.text import Text

# How the types start that hold no conversation, or only what another event has too.
_IGNORED = (
    "hook.", "permission.", "external_tool.", "skill.", "tool_search.", "system.message", "subagent.configured",
    "subagent.selected", "subagent.deselected", "assistant.turn_", "assistant.reasoning", "assistant.intent",
    "assistant.usage", "assistant.fusion_", "session.fusion_", "session.model_", "session.auto", "session.mode_notice",
    "session.usage_", "session.warning", "session.schedule_", "session.permission", "session.plan_changed",
    "session.workspace_", "session.truncation", "session.compaction_start", "session.context_cleared",
    "session.completion_receipt", "session.binary_asset", "session.canvas", "session.session_limits",
    "session.remote_steerable",
)  # fmt: skip
_INJECTED = ("<skill-context", "<system_notification>", "<system_reminder>", "<reminder>")
_OBJECTIVE = "Autopilot objective: "
_IMAGE_FILES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_FORK = re.compile(r"([0-9a-f-]{36})\)? as ")
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LOST_TODOS = "The agent kept a to-do list, but its database is missing or cannot be read."


def _field(record: Record, name: str) -> str:
    return string(record["data"].get(name))


def _said(record: Record) -> str:
    attachments = mappings(record["data"].get("attachments"))
    images = sum(
        string(each.get("mimeType")).startswith("image/") or string(each.get("path")).lower().endswith(_IMAGE_FILES)
        for each in attachments
    )
    return "\n".join([record["data"]["content"], *[IMAGE] * images]).strip()


def _is_subagents(record: Record) -> bool:
    return bool(record.get("agentId") or record["data"].get("parentToolCallId"))


def _title(fields: dict[str, str]) -> str | None:
    """Unless the person gave it, it may be the first prompt cut short, and half a secret is not known as one."""
    name = fields.get("name") or fields.get("summary") or ""
    is_unfit = name.removesuffix(" (fork)").endswith(("...", "…")) or TRANSCRIPT_HEADING in name or CARD_HEADING in name
    return None if is_unfit and fields.get("user_named") != "true" else name or None


class CopilotParser(Parser):
    def __init__(self, ref: Ref, partial: bool = False) -> None:
        super().__init__(ref, partial)
        self._builder = ConversationBuilder(ref, tools.TOOLS)
        self._aborted: dict[str, Call] = {}  # These may yet report.
        self._shells: dict[str, Call] = {}  # Commands that are still running, by shell id.
        self._polls: dict[Call, str] = {}
        self._questions: dict[Call, tuple[str, list[str]]] = {}
        self._plan_notes: dict[Call, str] = {}
        self._agents: dict[str, Call] = {}  # Tasks whose subagent has not ended, by call id.
        self._todo_writes: list[Call] = []
        self._command = ""  # The name in a request such as `/ship`.
        self._needs_earlier = False
        self._handlers: dict[str, Callable[[Line, Record], None]] = {
            "user.message": self._user,
            "assistant.message": self._assistant,
            "tool.execution_start": self._started,
            "tool.user_requested": self._user_command,
            "tool.execution_complete": self._completed,
            "human_response.recorded": self._human_response,
            "system.notification": self._notification,
            "subagent.started": self._subagent_started,
            "subagent.completed": self._subagent_ended,
            "subagent.failed": self._subagent_ended,
            "abort": self._abort,
            "session.error": self._error,
            "session.shutdown": self._shutdown,
            "session.compaction_complete": self._summary,
            "session.handoff": self._summary,
            "session.task_complete": self._task_complete,
            "session.mode_changed": self._mode_changed,
            "session.info": self._info,
            "session.start": self._start,
            "session.resume": self._resume,
            "session.context_changed": self._context,
        }

    def feed(self, line: Line) -> None:
        record, builder = line.record, self._builder
        type_ = string(record.get("type"))
        if not (handler := self._handlers.get(type_)):
            if not type_.startswith(_IGNORED):
                builder.drift.note(type_, record)
            return
        self.understood = True
        builder.updated = record_time(record) or builder.updated
        builder.time, builder.key = moment(record.get("timestamp")), string(record.get("id")) or None
        start, is_subagents = len(builder.messages), _is_subagents(record)
        try:
            handler(line, record["data"])
        finally:
            if is_subagents:
                builder.give_to_subagent(start)

    def _start(self, line: Line, data: Record) -> None:
        builder = self._builder
        builder.client_version = string(data.get("copilotVersion"))
        builder.base_commit = builder.base_commit or string(mapping(data.get("context")).get("headCommit"))
        self._context(line, data)

    def _resume(self, line: Line, data: Record) -> None:
        # What the earlier process left running will never report, and shells are numbered afresh.
        for running in (self._builder.waiting, self._shells, self._agents):
            running.clear()
        self._context(line, data)

    def _context(self, line: Line, data: Record) -> None:
        """Only the person's `/cwd` changes the folder, not a `cd` of the agent's."""
        builder, context = self._builder, mapping(data.get("context", data))
        if not _is_subagents(line.record):
            builder.move_to(folder := string(context.get("cwd")))
            builder.branch = string(context.get("branch")) or builder.branch
            builder.model = builder.model or string(data.get("selectedModel"))
            self._needs_earlier |= self.partial and bool(folder)

    def _mode_changed(self, line: Line, data: Record) -> None:
        if not _is_subagents(line.record):
            self._builder.plan_mode = data.get("newMode") == "plan"

    def _user(self, line: Line, data: Record) -> None:
        builder, words, source = self._builder, _said(line.record), string(data.get("source"))
        if self._command and words.startswith(f'<skill-context name="{self._command}"'):
            builder.add(Kind.NOTICE, line.picked(words, _said)).is_instructions = True
        if not words or words.startswith(_INJECTED) or data.get("isAutopilotContinuation"):
            return
        text = line.picked(words, _said)
        if _is_subagents(line.record):
            builder.prompt(words, text)
        elif source == "autopilot-objective" and words.startswith(_OBJECTIVE):
            builder.prompt(f"/goal {words.removeprefix(_OBJECTIVE)}")
        elif source in ("", "user"):
            message, self._aborted = builder.prompt(words, text), {}
            builder.plan_mode = data.get("agentMode") == "plan"
            self._command = words.split()[0][1:] if words.startswith("/") else ""
            if not (line.part or builder.waiting or self._shells or self._agents):
                self.restarts[message] = line.offset
        elif not source.startswith(("skill", "system")):
            builder.add(Kind.NOTICE, text)

    def _assistant(self, line: Line, data: Record) -> None:
        builder = self._builder
        if not _is_subagents(line.record):
            builder.model = string(data.get("model")) or builder.model
        reasoning = line.text(_field, "reasoningText")
        if reasoning.size or data.get("reasoningOpaque") or data.get("encryptedContent"):
            builder.reasoning(reasoning)
        if (words := data.get("content") or "").strip():
            builder.add(Kind.REPLY, line.picked(words, _field, "content"))
        for index, request in enumerate(data.get("toolRequests") or ()):
            if isinstance(request, dict):
                self._call(line, index, string(request.get("toolCallId")))

    def _call(self, line: Line, index: int | None, id_: str) -> None:
        name, arguments = tools.request_in(line.record, index)
        call = self._builder.call(name, arguments, line.text(tools.arguments_text, index), id_)
        if name in tools.POLLS:
            self._polls[call] = str(mapping(arguments).get("shellId") or mapping(arguments).get("sessionId"))
        elif name == "task" and mapping(arguments).get("mode") == "background":
            self._agents[id_] = call
        elif name == "ask_user":
            self._questions[call] = tools.question_in(arguments)
        elif tools.writes_todos(name, arguments) and not _is_subagents(line.record):
            self._todo_writes.append(call)

    def _started(self, line: Line, data: Record) -> None:
        """It is news only if the request was in a damaged record."""
        if (id_ := string(data.get("toolCallId"))) not in self._builder.waiting:
            self._call(line, None, id_)

    def _user_command(self, line: Line, data: Record) -> None:
        self._builder.user_command(tools.arguments_text(line.record, None), id_=string(data.get("toolCallId")))

    def _human_response(self, line: Line, data: Record) -> None:
        """It comes before the call's result, and has a plan whole. The answer to a question is in the result too."""
        call, response = self._builder.waiting.get(string(data.get("toolCallId"))), mapping(data.get("response"))
        if response.get("responseKind") not in ("exit_plan_mode", "ask_user"):
            self._builder.drift.note(f"human_response {string(response.get('responseKind'))}", line.record)
        elif call and call.name == "exit_plan_mode":
            self._plan_notes[call] = string(response.get("feedback"))
            if plan := string(response.get("planContent")).strip():
                call.actions = (Planned(Text(plan)),)

    def _completed(self, line: Line, data: Record) -> None:
        builder, id_ = self._builder, string(data.get("toolCallId"))
        call = self._aborted.pop(id_, None) or builder.answered(id_)
        body = tools.result_text(line.record, of_shell := tools.is_shell(call))
        text = line.picked(body, tools.result_text, of_shell)
        outcome, code = tools.verdict(call, data)
        if outcome is Outcome.RUNNING:
            self._shells[tools.running_shell(data)] = call
        elif outcome is Outcome.OK and id_ in self._agents:
            outcome = Outcome.RUNNING
        elif outcome is Outcome.OK and tools.is_report(call, body):
            call.actions = (Delegated(needs_transcript=False),)
        elif outcome is Outcome.OK and call in self._polls:
            self._polled(call, data, text)
        elif outcome is Outcome.OK:
            tools.note_edits(call, data)
            builder.plan_mode &= call.name != "exit_plan_mode"
        builder.result(call, outcome, body, text, code)
        if outcome is not Outcome.RUNNING:
            self._agents.pop(id_, None)
        builder.note(self._plan_notes.pop(call, "") or (tools.feedback(body) if outcome is Outcome.REFUSED else ""))
        if question := self._questions.pop(call, None):
            builder.answers([(question[0], tools.answer_in(body), question[1])])

    def _polled(self, poll: Call, data: Record, output: Text) -> None:
        shell, code = self._polls.pop(poll), tools.exit_code(data)
        if poll.name.startswith("stop") and (call := self._shells.pop(shell, None)):
            call.outcome = Outcome.INTERRUPTED if call.outcome is Outcome.RUNNING else call.outcome
        elif code is not None and (call := self._shells.pop(shell, None)):
            call.outcome, call.exit_code = tools.outcome_of_code(code), code
            call.output = output if output.size else call.output

    def _notification(self, line: Line, data: Record) -> None:
        """The shell stays known, since its output is read afterwards."""
        kind = mapping(data.get("kind"))
        if string(kind.get("type")).startswith("shell_") and (call := self._shells.get(str(kind.get("shellId")))):
            call.exit_code = integer(kind.get("exitCode"))
            call.outcome = tools.outcome_of_code(call.exit_code)

    def _subagent_started(self, line: Line, data: Record) -> None:
        call = self._builder.waiting.get(id_ := string(data.get("toolCallId")))
        if call and data.get("executionMode") == "background":
            self._agents[id_] = call

    def _subagent_ended(self, line: Line, data: Record) -> None:
        """One that was cancelled is reported as completed too."""
        id_ = string(data.get("toolCallId"))
        in_background = self._agents.pop(id_, None)
        if data.get("cancelled") and (call := in_background or self._builder.waiting.get(id_)):
            call.outcome = Outcome.INTERRUPTED
        elif in_background:
            in_background.outcome = Outcome.FAILED if line.record["type"] == "subagent.failed" else Outcome.OK
            in_background.output = None  # It was only a receipt.

    def _abort(self, line: Line, data: Record) -> None:
        builder = self._builder
        if _is_subagents(line.record):
            return
        for call in builder.waiting.values():
            call.outcome = Outcome.INTERRUPTED
        self._aborted.update(builder.waiting)
        builder.waiting.clear()
        if data.get("reason") == "autopilot_credit_limit":
            builder.failure("Stopped at the credit limit.")
        else:
            builder.interruption()

    def _error(self, line: Line, data: Record) -> None:
        code = f"{string(data.get('errorType'))} {string(data.get('errorCode'))}".strip()
        self._builder.failure(string(data.get("message")), code, integer(data.get("statusCode")))

    def _shutdown(self, line: Line, data: Record) -> None:
        last = self._builder.messages[-1:]
        if data.get("shutdownType") == "error" and last and last[0].role != "system" and last[0].kind is not Kind.REPLY:
            self._builder.failure(string(data.get("errorReason")))

    def _summary(self, line: Line, data: Record) -> None:
        summary = line.text(_field, "summaryContent" if "summaryContent" in data else "summary")
        if summary.size:
            self._builder.add(Kind.SUMMARY, summary)

    def _task_complete(self, line: Line, data: Record) -> None:
        """Autopilot's reviewer may send the agent on, or stop it as blocked."""
        is_blocked = data.get("outcome") == "blocked"
        if (is_blocked or data.get("success") is not False) and (summary := line.text(_field, "summary")).size:
            self._builder.add(Kind.REPLY, summary)
        if is_blocked:
            self._builder.add(Kind.INTERRUPTION, Text(f"Stopped as blocked. {string(data.get('reason'))}".strip()))

    def _info(self, line: Line, data: Record) -> None:
        words = string(data.get("message"))
        # The origin gets a note too, "Forked this session into …". Titles in the note may hold ids of their own.
        if data.get("infoType") == "fork" and words.startswith("Forked from"):
            named = _FORK.findall(words) or _SESSION_ID.findall(words)
            if origin := next((id_ for id_ in named if id_ != self.ref.id), None):
                self._builder.copied_from = Address(self.ref.source, origin)
        elif data.get("infoType") == "rewind":
            self._builder.add(Kind.NOTICE, Text(words))

    def build(self) -> Conversation:
        if self._needs_earlier:
            self.restarts.clear()
        self._builder.notes = [] if self._attach_todos() else [_LOST_TODOS]
        session, fields = self._builder.build(), workspace.fields(self.ref)
        return replace(
            session,
            name=_title(fields),
            project=session.project or fields.get("cwd") or None,
            branch=session.branch or (None if self.partial else fields.get("branch")) or None,
            updated=self._builder.updated,
        )

    def _attach_todos(self) -> bool:
        """The database has only the list as it is now, which goes to the last call that changed it."""
        for call in self._todo_writes:
            call.actions = ()
        if not (last := next((call for call in reversed(self._todo_writes) if call.outcome is Outcome.OK), None)):
            return True
        try:
            todos = workspace.todos(self.ref)
        except UnreadableError:
            return False
        last.actions = () if todos is None else (SetTodos(todos_of(todos)),)
        return todos is not None
