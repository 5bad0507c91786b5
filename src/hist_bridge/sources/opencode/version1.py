"""A session of OpenCode 1: rows of `message`, each made of rows of `part`."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from hist_bridge.model import Kind
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.opencode import speech, tools
from hist_bridge.storage.bodies import Bodies
from hist_bridge.storage.fields import IMAGE, Record, integer, moment, string
from hist_bridge.storage.sql import WHOLE, JsonFields, Select, among, json_list, json_object, none_of
from hist_bridge.storage.sqlite import Snapshot, snapshot
from hist_bridge.text import Text

_KNOWN_PARTS = (
    *("text", "reasoning", "tool", "file", "subtask", "retry"),
    *("step-start", "step-finish", "snapshot", "patch", "agent", "compaction"),  # Ignored.
)
_MESSAGE = JsonFields(
    "role", "agent", "modelID", "finish", "time.completed", "path.cwd", "error.name", "error.data.message",
    "error.data.statusCode", "error.data.responseBody",
)  # fmt: skip
_PART = JsonFields(
    "type", "text", "synthetic", "ignored", "mime", "prompt", "command", "tool", "time.start", "state.output",
    "state.time.start", "state.time.end", "error.data.message", "error.data.statusCode", *tools.FIELDS,
)  # fmt: skip
_IS_UNKNOWN = none_of(f"{json_object('t.data')} ->> 'type'", _KNOWN_PARTS)
_PART_FIELDS = ("id", f"{_PART.sql('t.data', whole_if=_IS_UNKNOWN)} AS fields")
_OWN = "t.session_id = :id"


def contents(id_: str) -> dict[str, Select]:
    # On a user's message, `summary` holds diffs.
    is_summary = f"json_type({json_object('t.data')}, '$.summary') = 'true' AS is_summary"
    fields = ("id", "time_created", is_summary, f"{_MESSAGE.sql('t.data')} AS fields")
    return {
        "messages": Select("message", fields, f"{_OWN} ORDER BY t.time_created, t.id", {"id": id_}),
        "order": Select("part", ("message_id", "id"), f"{_OWN} ORDER BY t.id", {"id": id_}),
        "parts": Select("part", _PART_FIELDS, _OWN, {"id": id_}),
    }


def _fetch(ref: Ref, ids: list[str]) -> dict[str, Record | None]:
    wanted = Select("part", _PART_FIELDS, f"t.id IN {among('ids')}", {"ids": json_list(ids)})
    with snapshot(ref.path, parts=wanted) as copy:
        return {id_: _PART.read(fields) for id_, fields in copy.values("parts").items()}


def _words(part: Record) -> str:
    return string(part.get("text")).strip()


def _typed(part: Record) -> str:
    """A part that the client made, such as the body of an attached file, has no words of the person's."""
    type_ = part.get("type")
    if type_ == "file":
        return IMAGE if string(part.get("mime")).startswith("image/") else ""
    if type_ == "subtask":
        # The template shows in the call that follows.
        prompt, command = string(part.get("prompt")), string(part.get("command"))
        return speech.command_in(prompt) or (f"/{command}" if command else prompt)
    return speech.typed(_words(part)) if type_ == "text" and not (part.get("synthetic") or part.get("ignored")) else ""


class Reader:
    """Tells a builder the rows of `contents`."""

    def __init__(self, builder: ConversationBuilder, copy: Snapshot, first_undone: str) -> None:
        self.more_to_come = False
        self._builder, self._copy = builder, copy
        self._parts = copy.values("parts")
        self._order: defaultdict[str, list[str]] = defaultdict(list)
        for message_id, part_id in copy.rows("order"):
            self._order[message_id].append(part_id)
        self._bodies = Bodies(partial(_fetch, builder.ref))
        self._first_undone = first_undone
        self._undone_from: int | None = None
        self._after_user_command = False

    def read(self) -> None:
        for id_, created, is_summary, fields in self._copy.rows("messages"):
            self._add(id_, moment(created), _MESSAGE.read(fields) or {}, bool(is_summary))
        self._builder.skipped += len(self._order)  # Parts whose message is gone.
        if self._undone_from is not None:
            self._builder.undo(self._undone_from)

    def _reach(self, *ids: str) -> None:
        if self._undone_from is None and self._first_undone in ids:
            self._undone_from = len(self._builder.messages)

    def _add(self, id_: str, time: float | None, message: Record, is_summary: bool) -> None:
        builder, parts, role = self._builder, self._read_parts(id_), message.get("role")
        self._reach(id_)
        if role not in ("user", "assistant"):
            builder.skipped += 1
            # The parts are intact, and only the model's include the start of a step.
            role = "assistant" if any(p["type"] in ("step-start", "tool") for p in parts.values()) else "user"
        # A fork gives its copies new ids, but keeps their times.
        builder.time, builder.key = time, f"opencode:{role}:{time}" if time else None
        builder.work_in(string(message.get("path.cwd")))
        if role == "user":
            self._user(parts)
        else:
            self._assistant(parts, message, is_summary)

    def _read_parts(self, message_id: str) -> dict[str, Record]:
        intact = {}
        for id_ in self._order.pop(message_id, ()):
            part = _PART.read(self._parts.get(id_)) or {}
            if not (string(part.get("type")) and isinstance(part.get("text", ""), str)):
                self._builder.skipped += 1
            elif WHOLE in part:
                self._builder.drift.note(f"part {part['type']}", part[WHOLE])
            else:
                intact[id_] = part
        return intact

    def _user(self, parts: dict[str, Record]) -> None:
        self._reach(*parts)
        made = [_words(part) for part in parts.values() if part.get("synthetic")]
        self._after_user_command = speech.USER_COMMAND_NOTICE in made
        typed = {id_: words for id_, part in parts.items() if (words := _typed(part))}
        if words := "\n".join(typed.values()):
            text = self._bodies.picked(next(iter(typed)), words, _typed) if len(typed) == 1 else Text(words)
            self._builder.prompt(words, text)

    def _assistant(self, parts: dict[str, Record], message: Record, is_summary: bool) -> None:
        builder = self._builder
        by_user, self._after_user_command = self._after_user_command, False
        kinds = {"reasoning": Kind.REASONING, "text": Kind.SUMMARY if is_summary else Kind.REPLY}
        for id_, part in parts.items():
            self._reach(id_)
            if part["type"] == "tool":
                tools.add_call(builder, part, partial(self._bodies.picked, id_), by_user)
            elif part["type"] in kinds and not part.get("synthetic") and (words := _words(part)):
                builder.time = moment(part.get("time.start")) or builder.time
                builder.add(kinds[part["type"]], self._bodies.picked(id_, words, _words))
        builder.time = moment(message.get("time.completed")) or builder.time
        last = next(reversed(parts.values()), {})
        if message.get("error.name") == "MessageAbortedError":
            builder.interruption()
        elif message.get("error.name"):
            self._failure(message)
        elif last.get("type") == "retry":
            self._failure(last)
        if message and self._undone_from is None and not (by_user or is_summary):
            builder.model = string(message.get("modelID")) or builder.model
            builder.plan_mode = message.get("agent") == "plan"
            self.more_to_come = message.get("finish") == "tool-calls" or "time.completed" not in message

    def _failure(self, record: Record) -> None:
        words = string(record.get("error.data.message") or record.get("error.name"))
        body, status = string(record.get("error.data.responseBody")), integer(record.get("error.data.statusCode"))
        self._builder.failure(words, body if words else "", status)
