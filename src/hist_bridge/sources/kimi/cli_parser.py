"""Kimi CLI's `wire.jsonl`: what its interface was sent. Unlike its `context.jsonl`, a compaction leaves this whole."""

from __future__ import annotations

import os

from hist_bridge.model import Aside, Conversation, Delegated, Kind, Planned
from hist_bridge.sources.base import Ref
from hist_bridge.sources.kimi import cli_log, speech, tools
from hist_bridge.sources.kimi.builder import KimiBuilder
from hist_bridge.sources.kimi.layout import CLI_AGENTS, WIRE, TranscriptLocation, activity_time
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, embedded, integer, mapping, mappings, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

# The dialogs' answers are in the calls' results, and a `/btw` question never joins the conversation.
_IGNORED = frozenset({
    "ApprovalRequest", "ApprovalResponse", "ApprovalRequestResolved", "QuestionRequest", "ToolCallRequest",
    "HookRequest", "HookTriggered", "HookResolved", "CompactionBegin", "CompactionEnd", "MCPLoadingBegin",
    "MCPLoadingEnd", "BtwBegin", "BtwEnd",
})  # fmt: skip
_LOCAL_COMMANDS = frozenset(
    {"/compact", "/clear", "/reset", "/yolo", "/afk", "/plan", "/add-dir", "/export", "/import"}
)
_UNEXPLAINED = "The step broke off. Kimi CLI did not record why."
_AT_ONCE_SECONDS = 1


class CliParser(Parser):
    def __init__(self, ref: Ref) -> None:
        super().__init__(ref)
        self.place = TranscriptLocation.of(ref)
        self.builder = KimiBuilder(ref, self.place)
        self.builder.work_in(self.place.project({}))
        self._mirrored: dict[str, KimiBuilder] = {}  # Subagents that have no transcript, by the call that began each.
        self._previous, self._previous_time = "", 0.0
        self._is_local = self._is_flow = self._is_streaming = self._has_failed = False

    def feed(self, line: Line) -> None:
        record, builder = line.record, self.builder
        if record.get("type") == "metadata":
            self.understood = True
            return
        kind, payload = string(mapping(record.get("message")).get("type")), _payload(record)
        builder.updated = builder.time = activity_time(record) or builder.time
        builder.key = f"{kind}@{builder.time}" if builder.time else None
        if kind in ("ContentPart", "ToolCall", "ToolResult"):
            self._work(kind, line, builder)
        elif kind == "SubagentEvent":
            self._subagent_event(line)
        elif kind == "PlanDisplay":
            for call in builder.waiting.values():
                if call.name == tools.EXIT_PLAN_MODE:
                    call.actions = (Planned(Text(string(payload.get("content")))),)
        elif kind == "Notification":
            task = mapping(payload.get("payload"))
            builder.end_task(string(task.get("task_id")), integer(task.get("exit_code")), string(task.get("status")))
        elif not self._turn_event(kind, line) and kind not in _IGNORED:
            builder.drift.note(f"message {kind}", record)
            return
        self.understood = True
        self._previous, self._previous_time = kind, builder.time or 0

    def _turn_event(self, kind: str, line: Line) -> bool:
        payload, builder = _payload(line.record), self.builder
        if kind == "TurnBegin":
            self._begin_turn(line)
        elif kind == "SteerInput":
            builder.prompt(_typed(line.record), line.text(_typed))
        elif kind == "StepBegin":
            self._is_streaming = True
        elif kind == "StatusUpdate":
            if not payload.get("mcp_status"):  # The others follow a whole reply of the model's.
                self._is_streaming = False
        elif kind == "StepRetry":
            status, name = integer(payload.get("status_code")), string(payload.get("error_type"))
            builder.retrying(f"{name} {status or ''}".strip(), "", status)
        elif kind == "StepInterrupted":
            self._fail()
        elif kind == "TurnEnd":
            self._end_turn()
        else:
            return False
        return True

    def _begin_turn(self, line: Line) -> None:
        builder, body = self.builder, _typed(line.record)
        # A flow runs its own prompts as turns inside the person's.
        is_nested = self._previous == "TurnBegin" or (self._is_flow and self._previous == "TurnEnd")
        self._is_flow = is_nested and (builder.time or 0) - self._previous_time < _AT_ONCE_SECONDS
        self._is_local = body.partition(" ")[0] in _LOCAL_COMMANDS
        self._is_streaming = self._has_failed = False
        builder.waiting.clear()
        if self._is_local:
            builder.add(Kind.LOCAL_COMMAND, line.text(_typed))
        elif body and not self._is_flow:
            builder.prompt(body, line.text(_typed))

    def _fail(self) -> None:
        builder = self.builder
        self._has_failed = True
        if words := cli_log.failure_words(self.ref.root, self.place.folder.name, builder.time or 0):
            builder.drop_retry()
            builder.failure(words)
        elif self._previous != "StepRetry":
            builder.failure(_UNEXPLAINED)

    def _end_turn(self) -> None:
        """Nothing says that the person stopped a turn, but that it ends in the middle of a step."""
        builder = self.builder
        is_cut_short = bool(self._is_streaming or builder.waiting or builder.ends_in_refusal)
        if is_cut_short and not (self._has_failed or self._is_local):
            builder.stop()
        if is_cut_short or self._previous == "TurnEnd":
            self._is_flow = False

    def _work(self, kind: str, line: Line, builder: KimiBuilder) -> None:
        payload = _payload(line.record)
        builder.drop_retry()
        if kind == "ToolCall":
            builder.begin_call(*_call(line.record), line.text(_call_text), string(payload.get("id")))
        elif kind == "ToolResult":
            id_, result = string(payload.get("tool_call_id")), payload["return_value"]
            is_blocked = any(block.get("text") == "Hook blocked" for block in mappings(result.get("display")))
            body, is_error = _result_text(line.record), result.get("is_error") is True
            call = builder.end_call(id_, body, line.text(_output), is_error, is_blocked)
            if id_ in self._mirrored:
                del self._mirrored[id_]
                call.actions = (Delegated(needs_transcript=False),)
        elif payload.get("type") == "think":
            builder.reasoning(line.text(_thought))
        elif _reply(line.record).strip():
            builder.add(Kind.NOTICE if self._is_local else Kind.REPLY, line.text(_reply))

    def _subagent_event(self, line: Line) -> None:
        """Early releases have only these copies of a subagent's records, and so has a fork."""
        wrapper, builder = line.record["message"]["payload"], self.builder
        kind, agent = string(wrapper["event"].get("type")), string(wrapper.get("agent_id"))
        if kind not in ("ToolCall", "ToolResult") or os.path.isfile(self.place.folder / CLI_AGENTS / agent / WIRE):
            return
        call_id = string(wrapper.get("parent_tool_call_id")) or string(wrapper.get("task_tool_call_id"))
        subagent = self._mirrored.setdefault(call_id, KimiBuilder(self.ref, self.place))
        subagent.time, subagent.cwd = builder.time, builder.cwd
        self._work(kind, line, subagent)
        builder.subagent_work += [Aside(len(builder.messages), message) for message in subagent.take()]

    def build(self) -> Conversation:
        builder, state = self.builder, self.place.state()
        builder.work_in(builder.cwd or self.place.project(state))
        for folder in folders if isinstance(folders := state.get("additional_dirs"), list) else ():
            builder.may_work_in(string(folder))
        if not builder.parent_id:
            # An unmarked title is the first prompt whose turn ended, which may be a subagent's.
            builder.name = string(state.get("custom_title")) if state.get("title_generated") else None
            builder.plan_mode = state.get("plan_mode") is True
        return builder.build(more_to_come=self._is_streaming and self._previous != "TurnEnd")


def _payload(record: Record) -> Record:
    message = mapping(record.get("message"))
    payload = mapping(message.get("payload"))
    return mapping(mapping(payload.get("event")).get("payload")) if message.get("type") == "SubagentEvent" else payload


def _typed(record: Record) -> str:
    return speech.typed(_payload(record).get("user_input"))


def _thought(record: Record) -> str:
    return string(_payload(record).get("think"))


def _reply(record: Record) -> str:
    return speech.words([_payload(record)])


def _call(record: Record) -> tuple[str, Record]:
    function = _payload(record)["function"]
    return string(function.get("name")), embedded(function.get("arguments"))


def _call_text(record: Record) -> str:
    return tools.TOOLS.text(*_call(record))


def _result_text(record: Record) -> str:
    result = _payload(record)["return_value"]
    return tools.with_status(speech.words(result.get("output")), string(result.get("message")))


def _output(record: Record) -> str:
    return tools.command_output(_result_text(record))
