"""Kimi Code's `wire.jsonl`: a journal of every change to an agent's state, of which its context is the conversation."""

from __future__ import annotations

import html
import os
import re
from typing import NamedTuple

from hist_bridge.model import Address, Conversation, Ending, Kind, Outcome, Planned, Ran, Shell
from hist_bridge.sources.base import Ref
from hist_bridge.sources.kimi import speech, tools
from hist_bridge.sources.kimi.builder import KimiBuilder
from hist_bridge.sources.kimi.layout import TranscriptLocation, activity_time, migrated_from
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, embedded, integer, mapping, mappings, moment, string
from hist_bridge.storage.files import spilled_text
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

# Settings and accounts, and records that repeat what the context has.
_IGNORED_FAMILIES = frozenset({
    "metadata", "forked", "agent", "human", "runtime", "mcp", "tools", "plugin", "llm", "usage", "token_counting",
    "permission", "prompt", "file_history", "full_compaction", "micro_compaction", "subagent", "task", "plan", "goal",
    "cron", "swarm_mode", "tower_mode", "interruptionReminder", "tool_select",
})  # fmt: skip
_IGNORED = frozenset({"turn.steer", "turn.step.interrupted", "context.undone", "context.update_token_count"})
_INJECTED = frozenset(
    {"injection", "hook_result", "system_trigger", "task", "background_task", "cron_job", "cron_missed", "retry"}
)
_COMMANDS = ("skill_activation", "plugin_command")
_SHELL_TAG = re.compile(r"</?bash-(?:input|stdout|stderr)>")
_REMARK = re.compile(r"<system>(ERROR: )?(.*)</system>", re.DOTALL)
_COMPACTED = "<system>Previous context has been compacted."


class _Anchor(NamedTuple):
    """Where `/undo` can go back to."""

    position: int
    plan_mode: bool


class CodeParser(Parser):
    def __init__(self, ref: Ref) -> None:
        super().__init__(ref)
        self.place = TranscriptLocation.of(ref)
        self.builder = KimiBuilder(ref, self.place)
        self.builder.work_in(self.place.project(self.place.state()))
        self._anchors: list[_Anchor] = []
        self._late_questions: dict[str, Record] = {}
        self._is_working = False
        self._completed_at: int | None = None  # How many messages there were when the last turn completed.
        self._migrated = 0

    def feed(self, line: Line) -> None:
        record, builder = line.record, self.builder
        kind = string(record.get("type"))
        builder.time = moment(record.get("time")) or builder.time
        builder.updated = activity_time(record) or builder.updated
        builder.key = f"{kind}@{record['time']}" if integer(record.get("time")) else None
        if kind == "context.append_message":
            self._message(line)
        elif kind == "context.append_loop_event":
            self._loop_event(line)
        elif not (self._turn_event(kind, record) or self._state_change(kind, line) or _is_ignored(kind)):
            builder.drift.note(f"record {kind}", record)
            return
        self.understood = True

    def _turn_event(self, kind: str, record: Record) -> bool:
        builder = self.builder
        if kind == "turn.prompt":
            self._is_working = True
        elif kind == "turn.step.retrying":
            words, name = string(record.get("errorMessage")), string(record.get("errorName"))
            builder.retrying(words, name, integer(record.get("statusCode")))
        elif kind == "turn.cancel":
            if self._is_working and "target" not in record:  # Early releases have no `turn.ended`.
                builder.stop()
        elif kind == "turn.ended":
            self._end_turn(string(record.get("reason")), mapping(record.get("error")))
        elif kind == "task.terminated":
            task, output = mapping(record.get("info")), string(record.get("outputTail"))
            builder.end_task(
                string(task.get("taskId")), integer(task.get("exitCode")), string(task.get("status")), output
            )
        elif kind == "interaction.request":
            if record.get("kind") == "question":
                self._late_questions[string(record.get("id"))] = record
        elif kind == "interaction.resolved":
            asked = self._late_questions.pop(string(record.get("id")), None)
            if asked and string(asked.get("toolCallId")) not in builder.waiting:  # It was asked in the background.
                builder.answers(tools.answer_rows(asked.get("request"), record.get("response")))
        else:
            return False
        return True

    def _end_turn(self, reason: str, error: Record) -> None:
        builder = self.builder
        self._is_working = False
        if reason == "failed":
            builder.drop_retry()
            status = integer(mapping(error.get("details")).get("statusCode"))
            builder.failure(string(error.get("message")), string(error.get("code")), status)
        elif reason == "cancelled" or builder.ends_in_refusal:
            builder.stop()
        elif reason == "completed":
            builder.drop_retry()
            self._completed_at = len(builder.messages)

    def _state_change(self, kind: str, line: Line) -> bool:
        record, builder = line.record, self.builder
        if kind == "context.undo":
            if 0 < (count := integer(record.get("count")) or 0) <= len(self._anchors):
                position, builder.plan_mode = self._anchors[-count]
                del self._anchors[-count:]
                builder.undo(position)
                self._migrated, self._completed_at = min(self._migrated, position), None
        elif kind == "context.apply_compaction":
            self._anchors.clear()
            builder.add(Kind.SUMMARY, line.text(_summary))
        elif kind == "context.clear":
            self._anchors.clear()
        elif kind.startswith("plan_mode."):
            builder.plan_mode = kind == "plan_mode.enter"
        elif kind == "llm.request":
            builder.model = string(record.get("model")) or builder.model
        elif kind in ("profile.bind", "config.update"):
            builder.model = string(record.get("modelAlias")) or builder.model
            builder.work_in(
                string(record.get("cwd")) or string(mapping(record.get("environmentDisclosure")).get("cwd"))
            )
        else:
            return False
        return True

    def _message(self, line: Line) -> None:
        message, builder = line.record["message"], self.builder
        origin, is_migrated = mapping(message.get("origin")), "time" not in line.record
        kind = string(origin.get("kind"))
        if kind == "shell_command":
            self._user_command(line, origin)
        elif kind == "compaction_summary" or (is_migrated and _words(line.record).startswith(_COMPACTED)):
            builder.add(Kind.SUMMARY, line.text(_typed))
        elif kind in _COMMANDS:
            if origin.get("trigger") == "user-slash":
                self._prompt(line, origin)
        elif kind == "system_trigger" and origin.get("name") == "subagent":
            builder.prompt(_typed(line.record), line.text(_typed))
        elif kind in _INJECTED:
            pass
        elif kind not in ("", "user"):
            builder.drift.note(f"origin {kind}", message)
        elif message.get("role") == "user":
            self._prompt(line, origin)
        elif is_migrated:  # Any other is a subagent's copy of its parent's context.
            self._migrated_work(line)
        if is_migrated:
            self._migrated = len(builder.messages)

    def _prompt(self, line: Line, origin: Record) -> None:
        builder = self.builder
        if not origin.get("inTurn"):
            self._anchors.append(_Anchor(len(builder.messages), builder.plan_mode))
        if body := _typed(line.record):
            builder.prompt(body, line.text(_typed))

    def _user_command(self, line: Line, origin: Record) -> None:
        builder, body = self.builder, _shell_text(line.record)
        if origin.get("phase") == "input":
            builder.user_command(body.strip(), Shell.POSIX, "!")
        else:
            outcome = Outcome.FAILED if origin.get("isError") else Outcome.OK
            builder.result(builder.answered("!"), outcome, body, line.text(_shell_text))

    def _migrated_work(self, line: Line) -> None:
        """A reply or a result from Kimi CLI's context."""
        message, builder = line.record["message"], self.builder
        if message.get("role") == "tool":
            body, is_error = _migrated_result(line.record)
            builder.end_call(string(message.get("toolCallId")), body, line.text(_migrated_output), is_error)
            return
        if _words(line.record).strip():
            builder.add(Kind.REPLY, line.text(_words))
        for index, call in enumerate(mappings(message.get("toolCalls"))):
            name, arguments = _migrated_call(line.record, index)
            builder.begin_call(name, arguments, line.text(_migrated_call_text, index), string(call.get("id")))

    def _loop_event(self, line: Line) -> None:
        event, builder = line.record["event"], self.builder
        kind = string(event.get("type"))
        if kind == "step.begin":
            self._is_working = True
        elif kind == "step.end":
            self._is_working = event.get("finishReason") != "end_turn"
        elif kind == "content.part":
            builder.drop_retry()
            if event["part"].get("type") == "think":
                builder.reasoning(line.text(_thought))
            elif _reply(line.record).strip():
                builder.add(Kind.REPLY, line.text(_reply))
        elif kind == "tool.call":
            builder.drop_retry()
            name, id_, display = (
                string(event.get("name")),
                string(event.get("toolCallId")),
                mapping(event.get("display")),
            )
            call = builder.begin_call(name, event.get("args"), line.text(_call_text), id_)
            builder.may_work_in(string(display.get("cwd")))
            if display.get("kind") == "plan_review":
                call.actions = (Planned(Text(string(display.get("plan")))),)
        elif kind == "tool.result":
            self._result(line)
        else:
            builder.drift.note(f"event {kind}", event)

    def _result(self, line: Line) -> None:
        event, body = line.record["event"], _result_text(line.record)
        id_, result = string(event.get("toolCallId")), event["result"]
        is_command = (call := self.builder.waiting.get(id_)) is not None and call.does(Ran)
        output = self._whole(body, line.text(_command_output if is_command else _result_text))
        # A hook refuses in its own words, and no command that starts takes no time.
        never_ran = is_command and result.get("durationMs") == 0
        self.builder.end_call(id_, body, output, result.get("isError") is True, never_ran)

    def _whole(self, body: str, preview: Text) -> Text:
        """Of a result that was moved to a file. The recorded path may be another machine's, or a fork's origin's."""
        if not body.startswith("Tool output exceeded "):
            return preview
        recorded = tools.header_field(body, "output_path").replace("\\", "/")
        path = os.path.join(self.place.folder, "agents", recorded.rpartition("/agents/")[2])
        return spilled_text(path, self.ref.root, preview) if os.path.isfile(path) else preview

    def build(self) -> Conversation:
        builder, state = self.builder, self.place.state()
        builder.work_in(builder.cwd or self.place.project(state))
        if not builder.parent_id:
            is_named = state.get("isCustomTitle") is True or state.get("titleKind") in ("custom", "generated")
            builder.name = string(state.get("title")) if is_named else None
            origin = string(state.get("forkedFrom")) or migrated_from(state)
            builder.copied_from = Address(self.ref.source, origin) if origin else None
        conversation = builder.build(more_to_come=self._is_working)
        if migrated_from(state):
            conversation.imported = self._migrated
        if self._completed_at == len(builder.messages) and not self._is_working:
            conversation.ending = Ending.COMPLETED  # Some tools end a turn with no reply.
        return conversation


def _is_ignored(kind: str) -> bool:
    return kind in _IGNORED or kind.partition(".")[0] in _IGNORED_FAMILIES


def _words(record: Record) -> str:
    return speech.words(record["message"].get("content"))


def _typed(record: Record) -> str:
    """A skill's or a command's text is left out, whether it stands for the prompt or comes before it."""
    message = record["message"]
    origin = mapping(message.get("origin"))
    if origin.get("kind") == "skill_activation":
        return f"/skill:{string(origin.get('skillName'))} {string(origin.get('skillArgs'))}".strip()
    if origin.get("kind") == "plugin_command":
        name = f"{string(origin.get('pluginId'))}:{string(origin.get('commandName'))}"
        return f"/{name} {string(origin.get('commandArgs'))}".strip()
    typed = speech.typed(message.get("content"), len(mappings(origin.get("skillActivations"))))
    return "/goal resume" if typed == "Resume the active goal." else typed


def _shell_text(record: Record) -> str:
    return html.unescape(_SHELL_TAG.sub("", _words(record)))


def _summary(record: Record) -> str:
    summary = record.get("summary") or record.get("contextSummary")
    return speech.words(summary.get("content") if isinstance(summary, dict) else summary)


def _thought(record: Record) -> str:
    return string(record["event"]["part"].get("think"))


def _reply(record: Record) -> str:
    return speech.words([record["event"]["part"]])


def _call_text(record: Record) -> str:
    return tools.TOOLS.text(string(record["event"].get("name")), record["event"].get("args"))


def _result_text(record: Record) -> str:
    return speech.words(record["event"]["result"].get("output"))


def _command_output(record: Record) -> str:
    return tools.command_output(_result_text(record))


def _migrated_call(record: Record, index: int) -> tuple[str, Record]:
    call = mappings(record["message"].get("toolCalls"))[index]
    function = mapping(call.get("function")) or call
    return string(function.get("name")), embedded(function.get("arguments"))


def _migrated_call_text(record: Record, index: int) -> str:
    return tools.TOOLS.text(*_migrated_call(record, index))


def _migrated_result(record: Record) -> tuple[str, bool]:
    """With whether it is an error, which Kimi CLI told the model in a remark before the output."""
    first, *rest = speech.pieces(record["message"].get("content")) or [""]
    if remark := _REMARK.fullmatch(first):
        return tools.with_status("\n".join(rest), remark[2]), bool(remark[1])
    return _words(record), False


def _migrated_output(record: Record) -> str:
    return tools.command_output(_migrated_result(record)[0])
