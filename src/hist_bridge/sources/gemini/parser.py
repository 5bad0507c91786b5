"""Gemini CLI's change log of messages, replayed.

A message is written again, whole, as its calls progress. `$rewindTo` drops messages. `$patch` only tracks what the
model still sees, so it is not applied.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from hist_bridge.model import Aside, Call, Conversation, Ending, Kind, Message, Outcome, Ran
from hist_bridge.sources import assemble
from hist_bridge.sources.base import Ref
from hist_bridge.sources.gemini import layout, speech, tools
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, mapping, mappings, moment, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

_SUMMARY_START = "<state_snapshot>"
_SUMMARY_THANKS = "Got it. Thanks for the additional context"
_NUDGE = "Please continue."
_NUDGE_SECONDS = 5
_CANCELLED = ("Request cancelled", "User cancelled the request")
_STOPS = frozenset({Kind.INTERRUPTION, Kind.ERROR, Kind.LIMIT})
_WITHDRAWN = "A last prompt was taken back unanswered, as Gemini CLI does when a headless request fails."
_UNRECORDED_ERRORS = "Gemini CLI records no API error in a headless run, so this may have ended in one."
_LOST_REWIND = "A rewind names a message that is missing, so undone turns may be shown."


def record_time(record: Record) -> float | None:
    if record.get("type") not in ("user", "gemini", "error") or speech.opening_context(record):
        return None
    stamps = [record, *mappings(record.get("toolCalls"))]
    return max(filter(None, (moment(each.get("timestamp")) for each in stamps)), default=None)


def _thoughts(record: Record) -> str:
    thoughts = mappings(record.get("thoughts"))
    return "\n".join(filter(None, (string(each.get(key)) for each in thoughts for key in ("subject", "description"))))


def _shell_part(record: Record, index: int) -> str:
    return (speech.own_shell(speech.said(record)) or ("", ""))[index]


@dataclass(slots=True, eq=False)
class _Entry:
    id: str
    messages: list[Message] = field(default_factory=list)
    words: int | None = None  # A hash of what the person sent, by which a compaction's copy finds its original.
    original: str | None = None
    undone: list[Message] = field(default_factory=list)  # Calls that were rewound to just after it.


class GeminiParser(Parser):
    def __init__(self, ref: Ref, project: str | None, partial: bool = False) -> None:
        super().__init__(ref, partial)
        self._project = project
        self._folder = layout.project_folder(ref)
        self._parent = layout.parent_of(ref)
        self._entries = [_Entry("")]
        self._places: dict[str, int] = {}
        self._copies: list[_Entry] | None = None  # While a compaction is writing recent turns again.
        self._just_said: _Entry | None = None
        self._withdrawn: _Entry | None = None  # A prompt that was rewound before any answer.
        self._last: Message | None = None
        self._first_time: float | None = None
        self._updated: float | None = None
        self._title = self._model = ""
        self._lost_rewind = self._needs_earlier = False

    def feed(self, line: Line) -> None:
        record = line.record
        just_said, self._just_said = self._just_said, None
        self._updated = record_time(record) or self._updated
        if "type" in record and "id" in record:
            self._message(line, just_said)
        elif "$rewindTo" in record:
            self._end_compaction()
            self._rewind(string(record["$rewindTo"]))
        elif "$patch" in record:
            self._end_compaction()
        elif "$set" in record or "projectHash" in record:
            self._header(mapping(record.get("$set", record)))

    def _header(self, fields: Record) -> None:
        self.understood = True
        self._title = string(fields.get("summary")) or self._title
        if fields.get("kind") == "subagent":
            self._parent = self._parent or layout.UNKNOWN_PARENT
        if "lastUpdated" in fields:
            self._end_compaction()

    def _message(self, line: Line, just_said: _Entry | None) -> None:
        record = line.record
        type_, id_ = record["type"], string(record["id"])
        if type_ not in ("user", "gemini", "info", "warning", "error"):
            return
        self.understood = True
        time = moment(record.get("timestamp"))
        withdrawn, self._withdrawn = self._withdrawn, None
        if withdrawn and type_ == "error":
            self._put(replace(withdrawn, undone=[]), None)  # Its request failed, so it is still wanted.
        if type_ == "gemini" and (record.get("model") or record.get("toolCalls")):
            self._end_compaction()
            self._put(_Entry(id_, self._reply(line, time)), time)
        elif id_ in self._places:
            return
        elif type_ == "user":
            self._user(line, id_, time)
        else:
            if type_ == "gemini" and speech.text_of(record).startswith(_SUMMARY_THANKS):
                self._begin_compaction(just_said)
            self._put(_Entry(id_, [] if type_ == "gemini" else self._from_client(record, time)), time)

    def _put(self, entry: _Entry, time: float | None) -> None:
        for message in entry.messages:
            message.key = entry.id or None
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
        entry = _Entry(id_, words=hash(speech.text_of(line.record)) if words else None)
        if self._copies is not None:
            self._copies.append(entry)
        elif words:
            entry.messages = self._speech(line, words, time)
            self._just_said = entry
            if words.startswith(_SUMMARY_START):
                self._begin_compaction(entry)
        self._put(entry, time)

    def _speech(self, line: Line, words: str, time: float | None) -> list[Message]:
        if shell := speech.own_shell(words):
            command = line.text(_shell_part, 0)
            call = Call("shell", (Ran(command, by_user=True),), Outcome.UNKNOWN)
            return [
                Message(Kind.LOCAL_COMMAND, Text(f"!{shell[0]}"), time),
                Message(Kind.CALL, command, time, call),
                assemble.result(call, shell[1], line.text(_shell_part, 1), time),
            ]
        # The client nudges the model with words that a person might type too, but it does so at once.
        last = self._last
        at_once = last and last.kind is Kind.REPLY and time and last.time and time - last.time < _NUDGE_SECONDS
        if at_once and speech.text_of(line.record) == _NUDGE:
            return []
        message = assemble.prompt(words, line.picked(words, speech.said), time)
        if not line.part:
            self.restarts[message] = line.offset
        return [message]

    def _reply(self, line: Line, time: float | None) -> list[Message]:
        record = line.record
        self._model = string(record.get("model")) or self._model
        messages = []
        if thoughts := _thoughts(record):
            messages.append(Message(Kind.REASONING, line.picked(thoughts, _thoughts), time))
        if record.get("content") and (words := speech.text_of(record)).strip():
            messages.append(Message(Kind.REPLY, line.picked(words, speech.text_of), time))
        for index, tool in enumerate(record.get("toolCalls") or ()):
            if isinstance(tool, dict):
                messages += self._tool(line, index, tool, time)
        return messages

    def _tool(self, line: Line, index: int, tool: Record, time: float | None) -> list[Message]:
        arguments = line.text(tools.arguments_text, index)
        call = tools.call_of(tool, arguments, self._folder)
        messages = [Message(Kind.CALL, arguments, time, call)]
        if call.outcome is Outcome.RUNNING and not tool.get("result"):
            return messages
        ended = moment(tool.get("timestamp")) or time
        body = tools.result_text(line.record, index)
        text = tools.whole_result(tool, line.picked(body, tools.result_text, index), self._folder)
        messages.append(assemble.result(call, body, text, ended))
        if said := tools.said_in_result(tool, body):
            messages.append(Message(Kind.ANSWER, Text(said), ended))
        return messages

    def _from_client(self, record: Record, time: float | None) -> list[Message]:
        words = speech.text_of(record)
        if record["type"] != "error":
            cancelled = words.startswith(_CANCELLED)
            return [Message(Kind.INTERRUPTION, Text("Interrupted by the user."), time)] if cancelled else []
        # Mistyped commands and broken extensions are errors too, and end no turn.
        in_turn = self._last is not None and assemble.ending([self._last]) is Ending.MID_TURN
        return [
            Message(assemble.failure_kind(words) if in_turn or "API Error" in words else Kind.NOTICE, Text(words), time)
        ]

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
        assemble.number_turns(messages)
        ending = assemble.ending(messages)
        notes = [_LOST_REWIND] * self._lost_rewind + [_WITHDRAWN] * bool(self._withdrawn)
        if ending is Ending.MID_TURN and (last := messages[-1]).kind is Kind.RESULT and last.call:
            if last.call.name == "complete_task" and last.call.outcome is Outcome.OK:
                ending = Ending.COMPLETED
            else:
                notes.append(_UNRECORDED_ERRORS)
        return Conversation(
            self.ref.source,
            self.ref.id,
            messages,
            ending,
            name=None if self._parent else self._title or None,  # A subagent's `summary` is its result.
            project=self._project,
            model=self._model or None,
            updated=self._updated,
            parent_id=self._parent,
            undone_work=undone,
            notes=notes,
        )
