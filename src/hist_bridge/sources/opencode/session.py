"""One OpenCode session: its messages, each made of parts."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import partial

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Aside, Conversation, Ending, Kind, Message, Outcome
from hist_bridge.sources import assemble
from hist_bridge.sources.base import Ref
from hist_bridge.sources.database import close_abandoned_calls
from hist_bridge.sources.opencode import tools
from hist_bridge.storage.bodies import Bodies
from hist_bridge.storage.fields import IMAGE, Record, integer, moment, string
from hist_bridge.storage.sqlite import Copy, JsonFields, Select, among, json_list, json_object, snapshot
from hist_bridge.text import Text

_MESSAGE = JsonFields(
    "role", "modelID", "finish", "time.completed", "path.cwd", "error.name", "error.data.message",
    "error.data.statusCode",
)  # fmt: skip
_PART = JsonFields(
    "type", "text", "synthetic", "ignored", "mime", "prompt", "tool", "time.start", "state.status",
    "state.input", "state.output", "state.error", "state.time.start", "state.time.end", "state.metadata.exit",
    "state.metadata.exists", "state.metadata.files", "state.metadata.sessionId", "state.metadata.answers",
    "state.metadata.outputPath",
)  # fmt: skip
_REVERT = JsonFields("messageID", "partID")
_PART_FIELDS = ("id", f"{_PART.sql('t.data')} AS fields")
_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT\S+")
# `opencode run` stores an argument that has a space inside added quotes.
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_USER_COMMAND_NOTICE = "The following tool was executed by the user"


def parts_of(id_: str) -> Select:
    return Select("part", _PART_FIELDS, "t.session_id = :id", {"id": id_})


def read_session(ref: Ref) -> Conversation:
    own, id_ = "t.session_id = :id", {"id": ref.id}
    # On a user's message, `summary` holds diffs.
    is_summary = f"json_type({json_object('t.data')}, '$.summary') = 'true' AS is_summary"
    message_fields = ("id", "time_created", is_summary, f"{_MESSAGE.sql('t.data')} AS fields")
    with snapshot(
        ref.path,
        session=Select("session", ("title", f"{_REVERT.sql('t.revert')} AS revert"), "t.id = :id", id_),
        messages=Select("message", message_fields, f"{own} ORDER BY t.time_created, t.id", id_),
        order=Select("part", ("message_id", "id"), f"{own} ORDER BY t.id", id_),
        parts=parts_of(ref.id),
    ) as copy:
        if (row := next(copy.rows("session"), None)) is None:
            raise UnreadableError(f"The session {ref.id[:80]!r} is gone from {ref.path}.")
        title = string(row[0]).strip()
        session = _Session(ref, copy, _REVERT.read(row[1]) or {})
        for message_id, created, summary, fields in copy.rows("messages"):
            session.add(message_id, moment(created), _MESSAGE.read(fields) or {}, bool(summary))
    return session.finish(None if _UNTITLED.fullmatch(title) else title or None, copy.notes)


def _fetch(path: str, ids: list[str]) -> dict[str, Record | None]:
    with snapshot(path, parts=Select("part", _PART_FIELDS, f"t.id IN {among('ids')}", {"ids": json_list(ids)})) as copy:
        return {id_: _PART.read(fields) for id_, fields in copy.values("parts").items()}


def _words(part: Record) -> str:
    return string(part.get("text")).strip()


def _typed(part: Record) -> str:
    """A part that the client made, such as the body of an attached file, has no words of the person's."""
    type_ = part.get("type")
    if type_ == "file":
        return IMAGE if string(part.get("mime")).startswith("image/") else ""
    if type_ == "subtask":
        return string(part.get("prompt"))
    words = _words(part) if type_ == "text" and not (part.get("synthetic") or part.get("ignored")) else ""
    return words[1:-1].replace('\\"', '"') if " " in words and _QUOTED.fullmatch(words) else words


class _Session:
    def __init__(self, ref: Ref, copy: Copy, revert: Record) -> None:
        self._ref = ref
        self._parts = copy.values("parts")
        self._order: defaultdict[str, list[str]] = defaultdict(list)
        for message_id, part_id in copy.rows("order"):
            self._order[message_id].append(part_id)
        self._bodies = Bodies(partial(_fetch, ref.path))
        self._first_undone = string(revert.get("partID") or revert.get("messageID"))
        self._is_undone = False
        self._messages: list[Message] = []
        self._undone: list[Aside] = []
        self._after_user_command = False
        self._is_mid_turn = False
        self._model = ""
        self._skipped = 0

    def add(self, id_: str, time: float | None, message: Record, is_summary: bool) -> None:
        self._is_undone |= id_ == self._first_undone
        parts = self._read_parts(id_)
        role = message.get("role")
        if role not in ("user", "assistant"):
            self._skipped += 1
            # The parts are intact, and only the model's include the start of a step.
            role = "assistant" if any(p.get("type") in ("step-start", "tool") for p in parts.values()) else "user"
        start = len(self._messages)
        if role == "user":
            self._user(parts, time)
        else:
            self._assistant(parts, time, message, is_summary)
        # A fork gives its copies new ids, but keeps their times.
        for made in self._messages[start:]:
            made.key = f"opencode:{role}:{time}" if time else None

    def _read_parts(self, message_id: str) -> dict[str, Record]:
        parts = {id_: _PART.read(self._parts.get(id_)) or {} for id_ in self._order.pop(message_id, ())}
        intact = {id_: p for id_, p in parts.items() if string(p.get("type")) and isinstance(p.get("text", ""), str)}
        self._skipped += len(parts) - len(intact)
        return intact

    def _keep(self, *messages: Message) -> None:
        if self._is_undone:
            self._undone += [Aside(len(self._messages), m) for m in messages if m.kind is Kind.CALL]
        else:
            self._messages += messages

    def _user(self, parts: dict[str, Record], time: float | None) -> None:
        self._is_undone |= self._first_undone in parts
        self._after_user_command = any(p.get("synthetic") and _words(p) == _USER_COMMAND_NOTICE for p in parts.values())
        typed = {id_: words for id_, part in parts.items() if (words := _typed(part))}
        if words := "\n".join(typed.values()):
            text = self._bodies.picked(next(iter(typed)), words, _typed) if len(typed) == 1 else Text(words)
            self._keep(assemble.prompt(words, text, time))

    def _assistant(self, parts: dict[str, Record], time: float | None, message: Record, is_summary: bool) -> None:
        by_user, self._after_user_command = self._after_user_command, False
        kinds = {"reasoning": Kind.REASONING, "text": Kind.SUMMARY if is_summary else Kind.REPLY}
        for id_, part in parts.items():
            self._is_undone |= id_ == self._first_undone
            if part["type"] == "tool":
                self._tool(id_, part, time, string(message.get("path.cwd")) or None, by_user)
            elif part["type"] in kinds and not part.get("synthetic") and (words := _words(part)):
                text = self._bodies.picked(id_, words, _words)
                self._keep(Message(kinds[part["type"]], text, moment(part.get("time.start")) or time))
        if error := string(message.get("error.name")):
            self._keep(_failure(error, message, moment(message.get("time.completed")) or time))
        if message and not (self._is_undone or by_user or is_summary):
            self._model = string(message.get("modelID")) or self._model
            self._is_mid_turn = message.get("finish") == "tool-calls" or "time.completed" not in message

    def _tool(self, id_: str, part: Record, time: float | None, cwd: str | None, by_user: bool) -> None:
        started = moment(part.get("state.time.start")) or time
        arguments = tools.arguments_text(part)
        text = self._bodies.picked(id_, arguments, tools.arguments_text)
        call = tools.call_of(part, text, cwd, by_user)
        if by_user:
            self._keep(Message(Kind.LOCAL_COMMAND, Text(f"!{arguments}"), started))
        self._keep(Message(Kind.CALL, text, started, call))
        if call.outcome is Outcome.RUNNING:
            return
        body, ended = tools.result_text(part), moment(part.get("state.time.end")) or started
        output = tools.spilled(part, self._bodies.picked(id_, body, tools.result_text), self._ref.path)
        self._keep(assemble.result(call, body, output, ended))
        if said := tools.said_in_result(call, part):
            self._keep(Message(Kind.ANSWER, Text(said), ended))

    def finish(self, title: str | None, notes: list[str]) -> Conversation:
        messages = self._messages
        if self._skipped and not messages:
            raise UnreadableError(
                f"No message of the session {self._ref.id[:80]!r} in {self._ref.path} can be read: "
                "they are damaged, or in a format that hist-bridge does not understand."
            )
        close_abandoned_calls(messages)
        assemble.number_turns(messages)
        ending = assemble.ending(messages)
        return Conversation(
            self._ref.source,
            self._ref.id,
            messages,
            Ending.MID_TURN if ending is Ending.COMPLETED and self._is_mid_turn else ending,
            name=title,
            model=self._model or None,
            undone_work=self._undone,
            skipped=self._skipped + len(self._order),  # Parts whose message is gone.
            notes=notes,
        )


def _failure(error: str, message: Record, time: float | None) -> Message:
    if error == "MessageAbortedError":
        return Message(Kind.INTERRUPTION, Text("Interrupted by the user."), time)
    words = string(message.get("error.data.message")) or error
    is_limit = integer(message.get("error.data.statusCode")) in (402, 429)
    return Message(Kind.LIMIT if is_limit else assemble.failure_kind(words), Text(words), time)
