"""Gemini CLI's change log of messages, replayed.

A message is written again, whole, as its calls progress. `$rewindTo` drops messages. `$patch` only tracks what the
model still sees, so it is not applied.
"""

from __future__ import annotations

import os

from hist_bridge.model import Aside, Conversation, Edited, Ending, Kind, Message, Outcome
from hist_bridge.projects import by_hash
from hist_bridge.sources import turns
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.gemini import layout, speech, tools
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, mapping, mappings, moment, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.structs import field, replace, struct
from hist_bridge.text import Text

_SUMMARY_START = "<state_snapshot>"
_SUMMARY_THANKS = "Got it. Thanks for the additional context"
# What the client says in the model's name, to keep the turns of its history in order.
_FILLERS = (
    _SUMMARY_THANKS, "Got it. Thanks for the context", "[The previous response was interrupted",
    "[Tool execution completed.]", "Binary content received.",
)  # fmt: skip
_PLAN_MODE_ENTERED = "Switched to Plan Mode"
_NUDGE = "Please continue."
_NUDGE_SECONDS = 5
_CANCELLED = ("Request cancelled", "User cancelled the request")
_STOPS = frozenset({Kind.INTERRUPTION, Kind.ERROR, Kind.LIMIT})
_WITHDRAWN = "A last prompt was taken back unanswered, as Gemini CLI does when a headless request fails."
_UNRECORDED_ERRORS = (
    "Gemini CLI records no API error while it retries or in a headless run, so this may have ended in one."
)
_LOST_REWIND = "A rewind names a message that is missing, so undone turns may be shown."


def _thoughts(record: Record) -> str:
    thoughts = mappings(record.get("thoughts"))
    return "\n".join(filter(None, (string(each.get(key)) for each in thoughts for key in ("subject", "description"))))


def _shell_output(record: Record) -> str:
    return (speech.own_shell(speech.said(record)) or ("", ""))[1]


@struct(eq=False)
class _Entry:
    id: str
    messages: list[Message] = field(default_factory=list)
    words: int | None = None  # A hash of what the person sent, by which a compaction's copy finds its original.
    original: str | None = None
    undone: list[Message] = field(default_factory=list)  # Calls that were rewound to just after it.


class GeminiParser(Parser):
    def __init__(self, ref: Ref, project: str | None, partial: bool = False) -> None:
        super().__init__(ref, partial)
        self._builder = ConversationBuilder(ref, tools.TOOLS)
        self._builder.work_in(project)
        self._builder.parent_id = layout.parent_of(ref)
        self._folder = layout.project_folder(ref)
        self._hash = layout.project_hash(os.path.basename(self._folder))
        self._entries = [_Entry("")]
        self._places: dict[str, int] = {}
        self._copies: list[_Entry] | None = None  # While a compaction is writing recent turns again.
        self._just_said: _Entry | None = None
        self._withdrawn: _Entry | None = None  # A prompt that was rewound before any answer.
        self._last: Message | None = None
        self._first_time: float | None = None
        self._lost_rewind = self._needs_earlier = False

    def feed(self, line: Line) -> None:
        record, builder = line.record, self._builder
        just_said, self._just_said = self._just_said, None
        builder.take()  # What a damaged record left.
        builder.updated = speech.record_time(record) or builder.updated
        if "type" in record and ("id" in record or "content" in record):
            self._message(line, just_said)
        elif "$rewindTo" in record:
            self._end_compaction()
            self._rewind(string(record["$rewindTo"]))
        elif "$patch" in record:
            self._end_compaction()
        elif "$set" in record or "projectHash" in record:
            self._header(mapping(record.get("$set", record)))
        else:
            builder.drift.note(next(iter(record), ""), record)

    def _header(self, fields: Record) -> None:
        builder, self.understood = self._builder, True
        builder.name = string(fields.get("summary")) or builder.name
        self._hash = layout.project_hash(self._hash, fields.get("projectHash"))
        if isinstance(added := fields.get("directories"), list):
            for folder in added:
                builder.may_work_in(string(folder))
        if fields.get("kind") == "subagent":
            builder.parent_id = builder.parent_id or layout.UNKNOWN_PARENT
        if "lastUpdated" in fields:
            self._end_compaction()

    def _message(self, line: Line, just_said: _Entry | None) -> None:
        record, builder = line.record, self._builder
        type_, id_ = record["type"], string(record.get("id"))
        if type_ not in ("user", "gemini", "info", "warning", "error"):
            builder.drift.note(f"message {string(type_)}", record)
            return
        self.understood = True
        builder.time = time = moment(record.get("timestamp"))
        builder.key = id_ or None
        withdrawn, self._withdrawn = self._withdrawn, None
        if withdrawn and type_ == "error":
            self._put(replace(withdrawn, undone=[]), None)  # Its request failed, so it is still wanted.
        if type_ == "gemini" and self._is_from_model(record):
            self._end_compaction()
            self._reply(line)
            self._put(_Entry(id_, builder.take()), time)
        elif id_ in self._places:
            return
        elif type_ == "user":
            self._user(line, id_, time)
        else:
            if type_ != "gemini":
                self._from_client(record)
            elif speech.text_of(record).startswith(_SUMMARY_THANKS):
                self._begin_compaction(just_said)
            self._put(_Entry(id_, builder.take()), time)

    def _is_from_model(self, record: Record) -> bool:
        """Without a model's name, it may be a compaction's copy or the client's filler."""
        if record.get("model") or record.get("toolCalls"):
            return True
        is_new = self._copies is None and string(record.get("id")) not in self._places
        return is_new and not speech.text_of(record).startswith(_FILLERS)

    def _put(self, entry: _Entry, time: float | None) -> None:
        place = self._places.get(entry.id, len(self._entries))
        if place < len(self._entries):
            self._entries[place].messages = entry.messages
        else:
            self._entries.append(entry)
            if entry.id:
                self._places[entry.id] = place
            # One that is older than the restart point is a new version of a message before it.
            self._first_time = self._first_time or time
            self._needs_earlier |= self.partial and bool(time and self._first_time and time < self._first_time)
        self._last = entry.messages[-1] if entry.messages else self._last

    def _user(self, line: Line, id_: str, time: float | None) -> None:
        words = speech.said(line.record)
        for folder in speech.workspaces(line.record):
            self._builder.may_work_in(folder)
        if not words and speech.text_of(line.record).startswith(speech.PLAN_MODE_LEFT):
            self._builder.plan_mode = False
        entry = _Entry(id_, words=hash(speech.text_of(line.record)) if words else None)
        if self._copies is not None:
            self._copies.append(entry)
        elif words:
            self._speech(line, words, time)
            entry.messages = self._builder.take()
            self._just_said = entry
            if words.startswith(_SUMMARY_START):
                self._begin_compaction(entry)
        self._put(entry, time)

    def _speech(self, line: Line, words: str, time: float | None) -> None:
        builder = self._builder
        if shell := speech.own_shell(words):
            builder.result(builder.user_command(shell[0]), Outcome.UNKNOWN, shell[1], line.text(_shell_output))
            return
        # The client nudges the model with words that a person might type too, but it does so at once.
        last = self._last
        at_once = last and last.kind is Kind.REPLY and time and last.time and time - last.time < _NUDGE_SECONDS
        if at_once and speech.text_of(line.record) == _NUDGE:
            return
        message = builder.prompt(words, line.picked(words, speech.said))
        if not line.part:
            self.restarts[message] = line.offset

    def _reply(self, line: Line) -> None:
        record, builder = line.record, self._builder
        builder.model = string(record.get("model")) or builder.model
        if thoughts := _thoughts(record):
            builder.reasoning(line.picked(thoughts, _thoughts))
        if record.get("content") and (words := speech.text_of(record)).strip():
            builder.add(Kind.REPLY, line.picked(words, speech.text_of))
        for index, tool in enumerate(record.get("toolCalls") or ()):
            if isinstance(tool, dict):
                self._tool(line, index, tool)

    def _tool(self, line: Line, index: int, tool: Record) -> None:
        builder = self._builder
        if self._hash and not builder.project:
            found = (layout.ancestor_with_hash(path, self._hash) for path in tools.paths_in(tool))
            builder.work_in(next(filter(None, found), None))
        call = tools.add_call(builder, line, index, self._folder)
        # A key leaves plan mode, perhaps with no record. In that mode, only a plan can be written.
        edits_code = any(type(action) is Edited and not action.path.endswith(".md") for action in call.actions)
        if call.outcome is Outcome.OK and (edits_code or call.name in ("enter_plan_mode", "exit_plan_mode")):
            builder.plan_mode = call.name == "enter_plan_mode"

    def _from_client(self, record: Record) -> None:
        builder, words = self._builder, speech.text_of(record)
        if record["type"] == "error":
            # Mistyped commands and broken extensions are errors too, and end no turn.
            in_turn = self._last is not None and turns.ending([self._last]) is Ending.MID_TURN
            if in_turn or "API Error" in words:
                builder.failure(words)
            else:
                builder.add(Kind.NOTICE, Text(words))
        elif words.startswith(_CANCELLED):
            builder.interruption()
        elif words.startswith(_PLAN_MODE_ENTERED):
            builder.plan_mode = True

    def _begin_compaction(self, summary: _Entry | None) -> None:
        """It has no flag: the summary is typed `user`, and only the client's thanks for it give it away."""
        if self._copies is None:
            self._copies = []
        if summary and summary.messages and (message := summary.messages[0]).kind is Kind.PROMPT:
            message.kind, summary.words = Kind.SUMMARY, None
            self.restarts.pop(message, None)

    def _end_compaction(self) -> None:
        copies, self._copies = self._copies, None
        if not copies:
            return
        earlier = (entry for entry in reversed(self._entries) if entry.messages)
        for copy in reversed(copies):
            if copy.words is not None:
                copy.original = next((entry.id for entry in earlier if entry.words == copy.words), None)

    def _rewind(self, id_: str) -> None:
        place = self._places.get(id_)
        if place is None:
            self._lost_rewind = self._needs_earlier = True
            return
        target = self._entries[place]
        spoken = [entry for entry in self._entries[place:] if entry.messages]
        kinds = [message.kind for entry in spoken for message in entry.messages]
        # A person rewinds to a prompt. The client also takes a stopped or failed exchange out of what the model
        # sees, but that exchange did take place.
        if target.words is None and not _STOPS.isdisjoint(kinds):
            return
        self._withdrawn = spoken[0] if kinds == [Kind.PROMPT] else None
        self._needs_earlier |= not target.messages and not target.original
        place = self._places.get(target.original or id_, place)
        undone = self._entries[place - 1].undone
        for entry in self._entries[place:]:
            self._places.pop(entry.id, None)
            undone += [message for message in entry.messages if message.kind is Kind.CALL] + entry.undone
        del self._entries[place:]
        self._last = None

    def build(self) -> Conversation:
        if self.partial and self._needs_earlier:
            self.restarts.clear()
        messages: list[Message] = []
        undone: list[Aside] = []
        for entry in self._entries:
            messages += entry.messages
            undone += [Aside(len(messages), message) for message in entry.undone]
        chat = self._builder.build(messages)
        chat.notes += [_LOST_REWIND] * self._lost_rewind + [_WITHDRAWN] * bool(self._withdrawn)
        if chat.ending is Ending.MID_TURN and (last := messages[-1]).kind in (Kind.PROMPT, Kind.RESULT):
            if last.call and last.call.name == "complete_task" and last.call.outcome is Outcome.OK:
                chat.ending = Ending.COMPLETED
            else:
                chat.notes.append(_UNRECORDED_ERRORS)
        return replace(
            chat,
            name=None if chat.parent_id else chat.name,  # A subagent's `summary` is its result.
            updated=self._builder.updated,
            undone_work=undone,
            began_in=by_hash(self._hash) if self._hash and not chat.project else None,
        )
