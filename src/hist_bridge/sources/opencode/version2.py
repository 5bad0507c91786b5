"""A session of OpenCode 2: rows of `session_message`, where a reply holds its parts in `content`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from hist_bridge.model import Kind, Message, Outcome
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.opencode import speech, tools
from hist_bridge.sources.turns import ends_in_a_stop
from hist_bridge.storage.bodies import Bodies
from hist_bridge.storage.fields import IMAGE, Record, integer, mapping, moment, string
from hist_bridge.storage.sql import WHOLE, JsonFields, Select, among, json_list, json_object, none_of
from hist_bridge.storage.sqlite import Snapshot, snapshot
from hist_bridge.text import Text

_KNOWN_MESSAGES = (
    *("user", "assistant", "synthetic", "skill", "shell", "compaction", "idle", "agent-switched", "location-switched"),
    *("system", "model-switched"),  # Ignored.
)
_KNOWN_PARTS = ("text", "reasoning", "tool")
_FILE_TYPES = tuple(f"files[{place}].mime" for place in range(8))  # Not the list, which has the files' bytes.
_MESSAGE = JsonFields(
    "time.created", "time.completed", "text", "name", "agent", "model.id", "finish", "error", "retry.error", "outcome",
    "status", "summary", "command", "exit", "output.output", "location.directory", "metadata.source",
    "metadata.schedule.id", "metadata.shellID", "metadata.childID", "metadata.state", "metadata.exit", *_FILE_TYPES,
)  # fmt: skip
_PART = JsonFields("type", "text", "name", "time.created", "time.completed", "state.content", *tools.FIELDS)
_JOB_OUTCOMES = {"completed": Outcome.OK, "error": Outcome.FAILED, "cancelled": Outcome.INTERRUPTED}
_SHELL_OUTCOMES = {"running": Outcome.RUNNING, "timeout": Outcome.FAILED, "killed": Outcome.INTERRUPTED}
_UNDELIVERED = "The person's last words were still in OpenCode's queue, so the agent never saw them."


def _part_fields(key: str, value: str) -> tuple[str, str]:
    is_unknown = none_of(f"{json_object(value)} ->> 'type'", _KNOWN_PARTS)
    return f"{key} AS key", f"{_PART.sql(value, whole_if=is_unknown)} AS fields"


def _messages(where: str, arguments: Record) -> dict[str, Select]:
    """A part's key is `<message id>:<place>`. Where `session_part` has a reply's parts, its `content` is void."""
    fields = _MESSAGE.sql("t.data", whole_if=none_of("t.type", _KNOWN_MESSAGES))
    return {
        "messages": Select(
            "session_message", ("id", "type", f"{fields} AS fields"), f"{where} ORDER BY t.seq", arguments
        ),
        "parts_apart": Select(
            "session_part",
            _part_fields("t.message_id || ':' || t.ordinal", "t.data"),
            "t.message_id IN (SELECT id FROM main.messages) ORDER BY t.message_id, t.ordinal",
        ),
        "parts": Select(
            "session_message",
            _part_fields("t.id || ':' || part.key", "part.value"),
            f"{where} AND t.type = 'assistant'",
            arguments,
            join=f", json_each({json_object('t.data')}, '$.content') AS part",
        ),
    }


def contents(id_: str) -> dict[str, Select]:
    waiting = "t.session_id = :id AND t.type = 'user' ORDER BY t.enqueued_seq"
    inbox = Select("session_inbox", ("time_created", f"{_MESSAGE.sql('t.payload')} AS fields"), waiting, {"id": id_})
    return _messages("t.session_id = :id", {"id": id_}) | {"inbox": inbox}


def _fetch(ref: Ref, keys: list[str]) -> dict[str, Record | None]:
    ids = json_list({key.partition(":")[0] for key in keys})
    with snapshot(ref.path, **_messages(f"t.id IN {among('ids')}", {"ids": ids})) as copy:
        found = {id_: _MESSAGE.read(fields) for id_, _, fields in copy.rows("messages")}
        for name in ("parts", "parts_apart"):
            found |= {key: _PART.read(fields) for key, fields in copy.values(name).items()}
    return found


def _field(record: Record, name: str) -> str:
    return string(record.get(name)).strip()


def _typed(message: Record) -> str:
    images = [IMAGE for name in _FILE_TYPES if string(message.get(name)).startswith("image/")]
    return "\n".join([speech.typed(string(message.get("text"))), *images]).strip()


def _job_output(message: Record) -> str:
    """It comes between `<shell … command="…">` and `</shell>`."""
    return tools.own_output(string(message.get("text")).partition('">\n')[2].removesuffix("\n</shell>"))


class Reader:
    """Tells a builder the rows of `contents`."""

    def __init__(self, builder: ConversationBuilder, copy: Snapshot, first_undone: str) -> None:
        self.more_to_come = False
        self._builder, self._copy = builder, copy
        self._parts, self._parts_apart = copy.values("parts"), copy.values("parts_apart")
        self._order, self._order_apart = _by_message(list(self._parts)), _by_message(list(self._parts_apart))
        self._bodies = Bodies(partial(_fetch, builder.ref))
        self._first_undone = first_undone
        self._undone_from: int | None = None
        self._jobs: dict[str, Message] = {}  # The results of calls that go on in the background, by the job's id.
        self._after_user_command = False
        self._handlers: dict[str, Callable[[str, Record], None]] = {
            "user": self._user,
            "assistant": self._assistant,
            "synthetic": self._synthetic,
            "skill": self._skill,
            "shell": self._shell,
            "compaction": self._compaction,
            "idle": self._idle,
            "agent-switched": self._agent_switched,
            "location-switched": self._location_switched,
        }

    def read(self) -> None:
        builder = self._builder
        for id_, type_, fields in self._copy.rows("messages"):
            if id_ == self._first_undone:
                self._undone_from = len(builder.messages)
            message = _MESSAGE.read(fields)
            if message is None or not isinstance(message.get("text", ""), str):
                builder.skipped += 1
            elif WHOLE in message:
                builder.drift.note(f"message {type_}", message[WHOLE])
            elif handler := self._handlers.get(type_):
                # A fork gives its copies new ids, but keeps their times.
                builder.time = moment(message.get("time.created"))
                builder.key = f"opencode:{type_}:{builder.time}" if builder.time else None
                handler(id_, message)
        if self._undone_from is not None:
            builder.undo(self._undone_from)
        self._add_undelivered()

    def _add_undelivered(self) -> None:
        """They were typed before the turn stopped, and started none of their own."""
        builder = self._builder
        stop = builder.take(len(builder.messages) - 1) if ends_in_a_stop(builder.messages) else []
        count = len(builder.messages)
        for created, fields in self._copy.rows("inbox"):
            if "metadata.schedule.id" not in (message := _MESSAGE.read(fields) or {}):
                builder.time, builder.key = moment(created), None
                builder.note(_typed(message))
        builder.notes += [_UNDELIVERED] * (len(builder.messages) > count)
        builder.messages += stop

    def _user(self, id_: str, message: Record) -> None:
        if not (words := _typed(message)):
            return
        text = self._bodies.picked(id_, words, _typed)
        if "metadata.schedule.id" in message:
            self._builder.add(Kind.NOTICE, text)
        else:
            self._builder.prompt(words, text)

    def _assistant(self, id_: str, message: Record) -> None:
        builder = self._builder
        by_user, self._after_user_command = self._after_user_command, False
        order, parts = (
            (self._order_apart, self._parts_apart) if id_ in self._order_apart else (self._order, self._parts)
        )
        for key in order.get(id_, ()):
            self._part(key, _PART.read(parts[key]) or {}, by_user)
        builder.time = moment(message.get("time.completed")) or builder.time
        # After a quit during retries, only the last retry says what was wrong.
        self._failure(mapping(message.get("error") or (None if "finish" in message else message.get("retry.error"))))
        if self._undone_from is None and not by_user:
            builder.model = string(message.get("model.id")) or builder.model
            builder.plan_mode = message.get("agent") == "plan"
            self.more_to_come = message.get("finish") == "tool-calls" or "time.completed" not in message

    def _part(self, key: str, part: Record, by_user: bool) -> None:
        builder, type_ = self._builder, string(part.get("type"))
        if not type_ or not isinstance(part.get("text", ""), str):
            builder.skipped += 1
        elif WHOLE in part:
            builder.drift.note(f"part {type_}", part[WHOLE])
        elif type_ == "tool":
            result = tools.add_call(builder, part, partial(self._bodies.picked, key), by_user)
            if result and result.call and result.call.outcome is Outcome.RUNNING:
                self._jobs[string(part.get("state.metadata.shellID") or part.get("state.metadata.sessionID"))] = result
        elif words := _field(part, "text"):
            builder.add(
                Kind.REPLY if type_ == "text" else Kind.REASONING, self._bodies.picked(key, words, _field, "text")
            )

    def _failure(self, error: Record) -> None:
        if not error:
            return
        type_ = string(error.get("type"))
        if type_ == "aborted":
            self._builder.interruption()
            return
        # OpenCode's own plans stop with `provider.go-limit`, `provider.free-limit` and the like.
        code = "usage limit" if type_.endswith("-limit") else type_
        body = string(mapping(error.get("response")).get("body"))
        self._builder.failure(string(error.get("message")) or type_, f"{code} {body}", integer(error.get("status")))

    def _synthetic(self, id_: str, message: Record) -> None:
        """All the client's own words, but for `/goal`."""
        words = _field(message, "text")
        self._after_user_command = words == speech.USER_COMMAND_NOTICE  # In a session that OpenCode 1 began.
        if message.get("metadata.source") == "goal" and (command := speech.command_in(words)):
            self._builder.prompt(command)
        elif result := self._jobs.pop(string(message.get("metadata.shellID") or message.get("metadata.childID")), None):
            self._end_job(result, id_, message)

    def _end_job(self, result: Message, id_: str, message: Record) -> None:
        if not (call := result.call):
            return
        call.outcome = _JOB_OUTCOMES.get(string(message.get("metadata.state")), Outcome.UNKNOWN)
        if "metadata.shellID" in message:
            result.text = call.output = self._bodies.picked(id_, _job_output(message), _job_output)
            call.exit_code = integer(message.get("metadata.exit"))
            if call.outcome is Outcome.OK and call.exit_code != 0:
                call.outcome = Outcome.FAILED if call.exit_code else Outcome.UNKNOWN

    def _skill(self, id_: str, message: Record) -> None:
        self._builder.prompt(f"/{_field(message, 'name')}")

    def _shell(self, id_: str, message: Record) -> None:
        call, code = self._builder.user_command(_field(message, "command")), integer(message.get("exit"))
        outcome = _SHELL_OUTCOMES.get(_field(message, "status"), Outcome.UNKNOWN if code is None else Outcome.OK)
        body = _field(message, "output.output")
        self._builder.result(call, outcome, body, self._bodies.picked(id_, body, _field, "output.output"), code)

    def _compaction(self, id_: str, message: Record) -> None:
        if message.get("status") == "completed":
            self._builder.add(Kind.SUMMARY, Text(_field(message, "summary")))

    def _idle(self, id_: str, message: Record) -> None:
        """It repeats why the last step stopped, unless that came between two steps."""
        if ends_in_a_stop(self._builder.messages):
            return
        if message.get("outcome") == "interrupted":
            self._builder.interruption()
        elif message.get("outcome") == "failed":
            self._failure(mapping(message.get("error")) or {"message": "The turn failed."})

    def _agent_switched(self, id_: str, message: Record) -> None:
        self._builder.plan_mode = message.get("agent") == "plan"

    def _location_switched(self, id_: str, message: Record) -> None:
        self._builder.move_to(_field(message, "location.directory"))


def _by_message(keys: list[str]) -> dict[str, list[str]]:
    order = defaultdict(list)
    for key in keys:
        order[key.rpartition(":")[0]].append(key)
    return order
