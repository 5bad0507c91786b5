"""Copilot CLI's events, as messages. They are in order, and a rewind removes them from the file."""

from __future__ import annotations

import re
from collections.abc import Callable

from hist_bridge.errors import UnreadableError
from hist_bridge.model import (
    CARD_HEADING,
    TRANSCRIPT_HEADING,
    Address,
    Aside,
    Call,
    Conversation,
    Ending,
    Kind,
    Message,
    Outcome,
    SetTodos,
)
from hist_bridge.sources import assemble
from hist_bridge.sources.base import Ref
from hist_bridge.sources.copilot import tools, workspace
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import IMAGE, Record, integer, mapping, mappings, moment, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

_TIMED = ("user.message", "assistant.message", "tool.execution_complete", "abort", "session.error")
_INJECTED = ("<skill-context", "<system_notification>", "<system_reminder>", "<reminder>")
_IMAGE_FILES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_FORK = re.compile(r"([0-9a-f-]{36})\)? as ")
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LOST_TODOS = "The agent kept a to-do list, but its database is missing or cannot be read."

_Handler = Callable[[Line, Record, float | None], list[Message]]


def record_time(record: Record) -> float | None:
    return moment(record.get("timestamp")) if record.get("type") in _TIMED else None


def start_folder(record: Record) -> str | None:
    context = mapping(record.get("data")).get("context") if record.get("type") == "session.start" else None
    return string(mapping(context).get("cwd")) or None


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
        self._messages: list[Message] = []
        self._subagent_work: list[Aside] = []
        self._calls: dict[str, Call] = {}
        self._aborted: dict[str, Call] = {}  # These may yet report.
        self._shells: dict[str, Call] = {}  # Commands that are still running, by shell id.
        self._polls: dict[Call, str] = {}
        self._questions: dict[Call, str] = {}
        self._agents: dict[str, Call] = {}  # Tasks whose subagent has not ended, by call id.
        self._todo_writes: list[Call] = []
        self._project: str | None = None
        self._cwd = self._branch = self._model = self._origin = ""
        self._updated: float | None = None
        self._handlers: dict[str, _Handler] = {
            "user.message": self._user,
            "assistant.message": self._assistant,
            "tool.execution_start": self._started,
            "tool.user_requested": self._started,
            "tool.execution_complete": self._completed,
            "system.notification": self._notification,
            "subagent.started": self._subagent_started,
            "subagent.completed": self._subagent_ended,
            "subagent.failed": self._subagent_ended,
            "abort": self._abort,
            "session.error": self._error,
            "session.compaction_complete": self._compaction,
            "session.task_complete": self._task_complete,
            "session.info": self._info,
            "session.start": self._context,
            "session.resume": self._context,
            "session.context_changed": self._context,
        }

    def feed(self, line: Line) -> None:
        record = line.record
        if not (handler := self._handlers.get(string(record.get("type")))):
            return
        self.understood = True
        self._updated = record_time(record) or self._updated
        messages = handler(line, record["data"], moment(record.get("timestamp")))
        for message in messages:
            message.key = string(record.get("id")) or None
        if _is_subagents(record):
            self._subagent_work += [Aside(len(self._messages), message) for message in messages]
        else:
            self._messages += messages

    def _context(self, line: Line, data: Record, time: float | None) -> list[Message]:
        if not _is_subagents(line.record):
            context = mapping(data.get("context", data))
            self._project = self._project or start_folder(line.record)
            self._cwd = string(context.get("cwd")) or self._cwd
            self._branch = string(context.get("branch")) or self._branch
            self._model = self._model or string(data.get("selectedModel"))
        if line.record["type"] == "session.resume":
            # What the earlier process left running will never report, and shells are numbered afresh.
            for running in (self._calls, self._shells, self._agents):
                running.clear()
        return []

    def _user(self, line: Line, data: Record, time: float | None) -> list[Message]:
        words, source = _said(line.record), string(data.get("source"))
        if not words or words.startswith(_INJECTED) or data.get("isAutopilotContinuation"):
            return []
        text = line.picked(words, _said)
        if _is_subagents(line.record):
            return [assemble.prompt(words, text, time)]
        if source not in ("", "user"):
            return [] if source.startswith(("skill", "system")) else [Message(Kind.NOTICE, text, time)]
        message = assemble.prompt(words, text, time)
        self._aborted = {}
        if not (line.part or self._calls or self._shells or self._agents):
            self.restarts[message] = line.offset
        return [message]

    def _assistant(self, line: Line, data: Record, time: float | None) -> list[Message]:
        if not _is_subagents(line.record):
            self._model = string(data.get("model")) or self._model
        messages = []
        if (reasoning := line.text(_field, "reasoningText")).size:
            messages.append(Message(Kind.REASONING, reasoning, time))
        elif data.get("reasoningOpaque") or data.get("encryptedContent"):
            messages.append(Message(Kind.REASONING, Text(assemble.ENCRYPTED_REASONING), time))
        if (words := data.get("content") or "").strip():
            messages.append(Message(Kind.REPLY, line.picked(words, _field, "content"), time))
        for index, request in enumerate(data.get("toolRequests") or ()):
            if isinstance(request, dict):
                messages.append(self._call(line, index, string(request.get("toolCallId")), time))
        return messages

    def _call(self, line: Line, index: int | None, id_: str, time: float | None) -> Message:
        name, arguments = tools.request_in(line.record, index)
        text = line.text(tools.arguments_text, index)
        by_user = line.record["type"] == "tool.user_requested"
        call = self._calls[id_] = Call(name, tools.actions_of(name, arguments, text, self._cwd or None, by_user))
        if name in tools.POLLS:
            self._polls[call] = str(mapping(arguments).get("shellId") or mapping(arguments).get("sessionId"))
        elif name == "ask_user":
            self._questions[call] = string(mapping(arguments).get("message") or mapping(arguments).get("question"))
        elif tools.writes_todos(name, arguments) and not _is_subagents(line.record):
            self._todo_writes.append(call)
        return Message(Kind.CALL, text, time, call)

    def _started(self, line: Line, data: Record, time: float | None) -> list[Message]:
        """A `!` command, or a call whose request was in a damaged record."""
        id_ = string(data.get("toolCallId"))
        if id_ in self._calls:
            return []
        message = self._call(line, None, id_, time)
        if line.record["type"] == "tool.execution_start":
            return [message]
        return [Message(Kind.LOCAL_COMMAND, Text(f"!{tools.arguments_text(line.record, None)}"), time), message]

    def _completed(self, line: Line, data: Record, time: float | None) -> list[Message]:
        id_ = string(data.get("toolCallId"))
        call = self._calls.pop(id_, None) or self._aborted.pop(id_, None) or Call("tool")
        body = tools.result_text(line.record, of_shell := tools.is_shell(call))
        text = line.picked(body, tools.result_text, of_shell)
        if shell := tools.settle(call, data):
            self._shells[shell] = call
        elif id_ in self._agents and call.outcome is Outcome.OK:
            call.outcome = Outcome.RUNNING
        elif call in self._polls:
            self._polled(call, data, text)
        messages = [assemble.result(call, body, text, time)]
        if said := tools.said_in_result(call, body, self._questions.pop(call, "")):
            messages.append(Message(Kind.ANSWER, Text(said), time))
        return messages

    def _polled(self, poll: Call, data: Record, output: Text) -> None:
        shell, code = self._polls.pop(poll), tools.exit_code(data)
        if not (call := self._shells.get(shell)) or data.get("success") is not True:
            return
        if poll.name.startswith("stop"):
            call.outcome = Outcome.INTERRUPTED
        elif code is not None:
            tools.end_with(call, code)
            call.output = output if output.size else call.output
        else:
            return
        del self._shells[shell]

    def _notification(self, line: Line, data: Record, time: float | None) -> list[Message]:
        """The shell stays known, since its output is read afterwards."""
        kind = mapping(data.get("kind"))
        if string(kind.get("type")).startswith("shell_") and (call := self._shells.get(str(kind.get("shellId")))):
            tools.end_with(call, integer(kind.get("exitCode")))
        return []

    def _subagent_started(self, line: Line, data: Record, time: float | None) -> list[Message]:
        id_ = string(data.get("toolCallId"))
        if data.get("executionMode") == "background" and id_ in self._calls:
            self._agents[id_] = self._calls[id_]
        return []

    def _subagent_ended(self, line: Line, data: Record, time: float | None) -> list[Message]:
        if call := self._agents.pop(string(data.get("toolCallId")), None):
            call.outcome = Outcome.FAILED if line.record["type"] == "subagent.failed" else Outcome.OK
        return []

    def _abort(self, line: Line, data: Record, time: float | None) -> list[Message]:
        if _is_subagents(line.record):
            return []
        for call in self._calls.values():
            call.outcome = Outcome.INTERRUPTED
        self._aborted.update(self._calls)
        self._calls.clear()
        if data.get("reason") == "autopilot_credit_limit":
            return [Message(Kind.LIMIT, Text("Stopped at the credit limit."), time)]
        return [Message(Kind.INTERRUPTION, Text("Interrupted by the user."), time)]

    def _error(self, line: Line, data: Record, time: float | None) -> list[Message]:
        is_limit = data.get("errorType") in ("rate_limit", "quota") or data.get("statusCode") in (402, 429)
        words = string(data.get("message"))
        return [Message(Kind.LIMIT if is_limit else assemble.failure_kind(words), Text(words), time)]

    def _compaction(self, line: Line, data: Record, time: float | None) -> list[Message]:
        summary = line.text(_field, "summaryContent")
        return [Message(Kind.SUMMARY, summary, time)] if summary.size else []

    def _task_complete(self, line: Line, data: Record, time: float | None) -> list[Message]:
        summary = line.text(_field, "summary")
        return [Message(Kind.REPLY, summary, time)] if summary.size and data.get("success") is not False else []

    def _info(self, line: Line, data: Record, time: float | None) -> list[Message]:
        words = string(data.get("message"))
        # The origin gets a note too, "Forked this session into …". Titles in the note may hold ids of their own.
        if data.get("infoType") == "fork" and words.startswith("Forked from"):
            named = _FORK.findall(words) or _SESSION_ID.findall(words)
            self._origin = next((id_ for id_ in named if id_ != self.ref.id), self._origin)
        elif data.get("infoType") == "rewind":
            return [Message(Kind.NOTICE, Text(words), time)]
        return []

    def build(self) -> Conversation:
        messages = list(self._messages)
        assemble.number_turns(messages)
        ending = assemble.ending(messages)
        last = messages[-1].call if messages else None
        if last and last.name == "task_complete" and last.outcome is Outcome.OK:
            ending = Ending.COMPLETED
        fields = workspace.fields(self.ref)
        return Conversation(
            self.ref.source,
            self.ref.id,
            messages,
            ending,
            name=_title(fields),
            project=None if self.partial else self._project or fields.get("cwd") or None,
            branch=self._branch or (None if self.partial else fields.get("branch")) or None,
            model=self._model or None,
            updated=self._updated,
            copied_from=Address(self.ref.source, self._origin) if self._origin else None,
            subagent_work=list(self._subagent_work),
            notes=[] if self._attach_todos() else [_LOST_TODOS],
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
        last.actions = () if todos is None else (SetTodos(todos),)
        return todos is not None
