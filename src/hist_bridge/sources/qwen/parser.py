"""A session's records, in the order in which Qwen Code wrote them."""

from __future__ import annotations

import re

from hist_bridge.model import Address, Conversation, Ending, Kind, Outcome
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.qwen import speech
from hist_bridge.sources.qwen.calls import Calls
from hist_bridge.sources.qwen.source import activity_time, parent_id
from hist_bridge.sources.qwen.tools import REFUSED_BY_PERSON, TOOLS
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, integer, mapping, mappings, moment, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

_IGNORED = frozenset({
    "at_command", "attribution_snapshot", "file_history_snapshot", "background_task_completed", "branch_checkpoint",
    "goal_turn_end", "omni_recall", "user_text_elements", "parent_session", "session_source", "session_model",
    "session_sources_snapshot", "session_artifact_event", "session_artifact_snapshot", "agent_bootstrap",
    "agent_launch_prompt", "agent_retry", "agent_session_ready",
})  # fmt: skip
_SPOKEN = ("", "mid_turn_user_message", "realtime_message")
_FAILURES = (Kind.LIMIT, Kind.ERROR)
# Subagents, compression and side questions name their requests otherwise. Early headless runs used a random number.
_MAIN_REQUEST = re.compile(r"\A(?:[^#]+#{8}\d.*|[0-9a-f]*)")


class QwenParser(Parser):
    def __init__(self, ref: Ref) -> None:
        super().__init__(ref)
        self.builder = ConversationBuilder(ref, TOOLS)
        self.builder.parent_id = parent_id(ref.path)
        self._calls = Calls(self.builder)
        self._turn_starts = {"": 0}  # By the uuid of the record before each prompt, which a rewind names.
        self._expanded_command = ""  # As typed. The next prompt is what it expanded to.
        self._goal_is_the_models = False
        self._goal_was_just_set = False

    def feed(self, line: Line) -> None:
        record, builder = line.record, self.builder
        kind, subtype = string(record.get("type")), string(record.get("subtype"))
        builder.time, builder.key = moment(record.get("timestamp")), string(record.get("uuid")) or None
        self._note_setting(record)
        if kind == "user":
            self._user(subtype, line)
        elif kind == "assistant":
            self._reply(line)
        elif kind == "tool_result":
            for place, part in enumerate(speech.parts(record)):
                if response := mapping(part.get("functionResponse")):
                    self._calls.result(line, place, response)
        elif kind == "system":
            self._system(subtype, line)
        else:
            builder.drift.note(f"record {kind}", record)
            return
        self.understood = self.understood or "parts" in mapping(record.get("message")) or "systemPayload" in record

    def _note_setting(self, record: Record) -> None:
        builder = self.builder
        builder.updated = activity_time(record) or builder.updated
        builder.branch = string(record.get("gitBranch")) or builder.branch
        builder.client_version = string(record.get("version")) or builder.client_version
        if (folder := string(record.get("cwd"))) != builder.cwd:
            builder.move_to(folder)  # It is the client's folder, which a command's `cd` does not change.
        if origin := string(mapping(record.get("forkedFrom")).get("sessionId")):
            builder.copied_from = Address(self.ref.source, origin)

    def _user(self, subtype: str, line: Line) -> None:
        record, builder = line.record, self.builder
        if subtype in _SPOKEN:
            self._turn_starts[string(record.get("parentUuid"))] = len(builder.messages)
            if self._expanded_command and not subtype:
                builder.prompt(self._expanded_command)
            elif words := speech.typed(record):
                builder.prompt(words, line.picked(words, speech.typed))
            self._expanded_command, self._goal_is_the_models = "", False
        elif subtype in ("notification", "cron"):
            self._calls.notified(record)
            builder.add(Kind.NOTICE, Text(string(speech.payload(record).get("displayText")) or speech.words(record)))
        elif subtype != "goal_runtime":
            builder.drift.note(f"user {subtype}", record)

    def _reply(self, line: Line) -> None:
        builder = self.builder
        builder.model = string(line.record.get("model")) or builder.model
        self._expanded_command = ""
        self._drop_failure()
        for place, part in enumerate(speech.parts(line.record)):
            if function_call := mapping(part.get("functionCall")):
                call = self._calls.request(line, place, function_call)
                self._goal_is_the_models |= call.name == "propose_goal"
            elif "text" not in part:
                builder.drift.note(f"part {next(iter(part), '')}", part)
            elif string(part["text"]).strip():
                builder.add(Kind.REASONING if part.get("thought") else Kind.REPLY, line.text(speech.part_text, place))

    def _system(self, subtype: str, line: Line) -> None:
        builder, payload = self.builder, speech.payload(line.record)
        if subtype == "ui_telemetry":
            self._usage_event(mapping(payload.get("uiEvent")))
        elif subtype == "slash_command":
            self._slash_command(payload)
        elif subtype == "goal_state":
            self._goal(payload)
        elif subtype == "custom_title":
            builder.name = string(payload.get("customTitle"))
        elif subtype == "chat_compression":
            if summary := speech.summary(line.record):
                builder.add(Kind.SUMMARY, line.picked(summary, speech.summary))
        elif subtype == "rewind":
            builder.undo(self._turn_starts.get(string(line.record.get("parentUuid")), len(builder.messages)))
        elif subtype == "turn_result":
            self._turn_result(payload)
        elif subtype not in _IGNORED:
            builder.drift.note(f"system {subtype}", line.record)

    def _usage_event(self, event: Record) -> None:
        name = event.get("event.name")
        if name == "qwen-code.tool_call":
            self._calls.logged(event)
        elif name == "qwen-code.api_error" and _MAIN_REQUEST.fullmatch(string(event.get("prompt_id"))):
            self._drop_failure()
            words = string(event.get("error_message")) or string(event.get("error"))
            self.builder.failure(words, status=integer(event.get("status_code")))

    def _ends_in_failure(self) -> bool:
        return bool(self.builder.messages) and self.builder.messages[-1].kind in _FAILURES

    def _drop_failure(self) -> None:
        """The request was sent again."""
        if self._ends_in_failure():
            self.builder.take(len(self.builder.messages) - 1)

    def _turn_result(self, payload: Record) -> None:
        """Written for a turn that `qwen serve` ran."""
        if payload.get("state") == "cancelled":
            self.builder.interruption()
        elif (error := mapping(payload.get("error"))) and not self._ends_in_failure():
            self.builder.failure(string(error.get("message")), string(error.get("code")))

    def _slash_command(self, payload: Record) -> None:
        builder, command = self.builder, string(payload.get("rawCommand"))
        if payload.get("phase") != "invocation":
            for item in mappings(payload.get("outputHistoryItems")):
                if item.get("type") == "away_recap":
                    builder.add(Kind.RECAP, Text(string(item.get("text"))))
            return
        name, _, argument = command.partition(" ")
        if name == "/plan":
            builder.plan_mode = argument.strip() != "exit"
        self._expanded_command = command if payload.get("sentToModel") else ""
        if not (self._expanded_command or (name == "/goal" and self._goal_was_just_set)):
            builder.add(Kind.LOCAL_COMMAND, Text(command))
        self._goal_was_just_set = False

    def _goal(self, payload: Record) -> None:
        """Setting one starts the work, with no prompt. A headless run does not record the command either."""
        objective = string(mapping(mapping(payload.get("snapshot")).get("goal")).get("objective"))
        self._goal_was_just_set = bool(objective) and payload.get("cause") in ("create", "replace", "edit")
        if self._goal_was_just_set and not self._goal_is_the_models:
            self.builder.prompt(f"/goal {objective}")
        self._goal_is_the_models = False

    def build(self) -> Conversation:
        conversation = self.builder.build()
        last = conversation.messages[-1].call if conversation.messages else None
        if last and last.outcome is Outcome.REFUSED and last.output and last.output.mentions(REFUSED_BY_PERSON):
            conversation.ending = Ending.INTERRUPTED  # The client then waits for the person.
        return conversation
