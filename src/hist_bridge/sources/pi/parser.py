"""A session's tree of entries, as the conversation that ends at its last one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from hist_bridge.model import Address, Aside, Conversation, Kind, Message, Outcome, Ran, SetTodos
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.pi import messages
from hist_bridge.sources.pi.source import session_id
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, integer, mapping, mappings, moment, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

# A branch's summary is of turns that were undone, and a custom message is an extension's.
_IGNORED = frozenset({"thinking_level_change", "usage", "label", "context_edit", "branch_summary", "custom_message"})
_IGNORED_ROLES = frozenset({"system", "custom", "hookMessage", "branchSummary", "compactionSummary"})
_FAILURES = (Kind.LIMIT, Kind.ERROR)

_MakeText = Callable[..., Text]
"""As `Line.text`."""


class _Node(NamedTuple):
    parent: int | None  # A place among the nodes.
    messages: list[Message]
    subagent_work: list[Message]


class PiParser(Parser):
    def __init__(self, ref: Ref) -> None:
        super().__init__(ref)
        self.builder = ConversationBuilder(ref, messages.TOOLS)
        self._nodes: list[_Node] = []
        self._places: dict[str, int] = {}

    def feed(self, line: Line) -> None:
        entry, builder = line.record, self.builder
        kind, id_ = string(entry.get("type")), string(entry.get("id"))
        builder.time = moment(entry.get("timestamp"))
        builder.key = f"{id_}@{builder.time}" if id_ else None  # An id has only 32 bits.
        if kind == "session":
            self._header(entry)
            return
        before = len(self._nodes) - 1 if self._nodes else None
        is_root = "parentId" in entry and entry["parentId"] is None
        node = _Node(None if is_root else self._places.get(string(entry.get("parentId")), before), [], [])
        if id_:
            self._places[id_] = len(self._nodes)
        self._nodes.append(node)
        try:
            self._entry(kind, line, node)
        finally:
            node.messages.extend(builder.take())

    def _header(self, entry: Record) -> None:
        self.understood = True
        self.builder.work_in(string(entry.get("cwd")))
        if origin := session_id(string(entry.get("parentSession"))):
            self.builder.copied_from = Address(self.ref.source, origin)

    def _entry(self, kind: str, line: Line, node: _Node) -> None:
        entry, builder = line.record, self.builder
        if kind == "message":
            builder.updated = builder.time or builder.updated
            self._message(entry, line.text)
            node.subagent_work.extend(self._subagent_work(entry))
        elif kind == "compaction":
            builder.add(Kind.SUMMARY, line.text(messages.summary))
        elif kind == "model_change":
            builder.model = string(entry.get("modelId"))
        elif kind == "session_info":
            builder.name = string(entry.get("name"))
        elif kind == "custom":
            if entry.get("customType") == "plan-mode":
                builder.plan_mode = mapping(entry.get("data")).get("enabled") is True
        elif kind not in _IGNORED:
            builder.drift.note(f"entry {kind}", entry)
            return
        self.understood = True

    def _message(self, entry: Record, text: _MakeText) -> None:
        message, builder = entry["message"], self.builder
        role = string(message.get("role"))
        if role == "user":
            builder.prompt(messages.typed(entry), text(messages.typed))
            if messages.instructions(entry):
                builder.add(Kind.NOTICE, text(messages.instructions)).is_instructions = True
        elif role == "assistant":
            self._reply(entry, text)
        elif role == "toolResult":
            self._result(entry, text)
        elif role == "bashExecution":
            if not message.get("excludeFromContext"):  # With `!!`, the person kept it from the model.
                call = builder.user_command(string(message.get("command")))
                code = integer(message.get("exitCode"))
                outcome = Outcome.INTERRUPTED if message.get("cancelled") or code is None else Outcome.OK
                builder.result(call, outcome, messages.user_output(entry), text(messages.user_output), code)
        elif role not in _IGNORED_ROLES:
            builder.drift.note(f"role {role}", entry)

    def _reply(self, entry: Record, text: _MakeText) -> None:
        message, builder = entry["message"], self.builder
        stop = message.get("stopReason")
        builder.model = string(message.get("model")) or builder.model
        for place, block in enumerate(messages.blocks(entry)):
            kind = string(block.get("type"))
            if kind == "thinking":
                builder.reasoning(text(messages.block_field, place, "thinking"))
            elif kind == "toolCall":
                if stop not in ("aborted", "error"):  # Pi runs no call of a reply that broke off.
                    name, id_ = string(block.get("name")), string(block.get("id"))
                    builder.call(name, block.get("arguments"), text(messages.call_text, place), id_)
            elif kind != "text":
                builder.drift.note(f"block {kind}", block)
            elif string(block.get("text")).strip():
                builder.add(Kind.REPLY, text(messages.block_field, place, "text"))
        if stop == "aborted":
            builder.interruption()
        elif stop == "error":
            builder.failure(string(message.get("errorMessage")))

    def _result(self, entry: Record, text: _MakeText) -> None:
        message, builder = entry["message"], self.builder
        call = builder.answered(string(message.get("toolCallId")), string(message.get("toolName")))
        is_error, details = message.get("isError") is True, mapping(message.get("details"))
        for nested in mappings(mapping(message.get("nestedCalls")).get("calls")):
            self._nested_call(nested)
        if call.does(Ran):
            outcome, code = messages.command_verdict(messages.words(entry), is_error)
            builder.result(call, outcome, messages.command_output(entry), text(messages.command_output), code)
        else:
            outcome = Outcome.FAILED if is_error else Outcome.OK
            builder.result(call, outcome, messages.words(entry), text(messages.words))
        if isinstance(details.get("todos"), list):
            call.actions = (SetTodos(messages.todos(details["todos"])),)
        elif call.name == "question":
            options = [option for option in details.get("options") or () if isinstance(option, str)]
            builder.answers([(string(details.get("question")), string(details.get("answer")), options)])

    def _nested_call(self, nested: Record) -> None:
        """One that a script made. Only its error is recorded, so a command's silence proves nothing."""
        call = self.builder.call(string(nested.get("name")), nested.get("arguments"))
        status, error = nested.get("status"), string(nested.get("error"))
        if status == "error":
            self.builder.result(call, Outcome.FAILED, error, exit_code=messages.command_verdict(error, True)[1])
        else:
            call.outcome = Outcome.OK if status == "ok" else Outcome.UNKNOWN

    def _subagent_work(self, entry: Record) -> list[Message]:
        builder = self.builder
        start, model = len(builder.messages), builder.model
        for run in mappings(mapping(entry["message"].get("details")).get("results")):
            for message in mappings(run.get("messages")):
                self._message({"message": message}, _held_texts({"message": message}))
        builder.model = model
        return builder.take(start)

    def build(self) -> Conversation:
        live, place = set(), len(self._nodes) - 1 if self._nodes else None
        while place is not None:
            live.add(place)
            place = self._nodes[place].parent
        shown: list[Message] = []
        undone: list[Aside] = []
        delegated: list[Aside] = []
        for place, node in enumerate(self._nodes):
            if place not in live:
                calls = (message for message in node.messages + node.subagent_work if message.kind is Kind.CALL)
                undone += [Aside(len(shown), call) for call in calls]
                continue
            if shown and node.messages and shown[-1].kind in _FAILURES and node.messages[0].role != "user":
                shown.pop()  # Pi tried again by itself.
            delegated += [Aside(len(shown), message) for message in node.subagent_work]
            shown += node.messages
        self.builder.undone_work, self.builder.subagent_work = undone, delegated
        return self.builder.build(shown)


def _held_texts(entry: Record) -> _MakeText:
    def text(pick: Callable[..., str], *arguments: Any) -> Text:
        return Text(pick(entry, *arguments))

    return text
