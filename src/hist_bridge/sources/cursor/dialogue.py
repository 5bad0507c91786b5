"""The messages that the CLI sends to the model, which both its store and its transcripts hold."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone

from hist_bridge.model import Call, Delegated, Ending, Kind, Message, Outcome, Planned, Ran, SetTodos
from hist_bridge.sources import assemble
from hist_bridge.sources.cursor import tools
from hist_bridge.sources.cursor.bubbles import Hold
from hist_bridge.sources.database import close_abandoned_calls
from hist_bridge.storage.fields import IMAGE, Record, flatten, integer, mapping, mappings, string
from hist_bridge.text import Text

IS_SUMMARY = "providerOptions.cursor.isSummary"
_VERDICT = "providerOptions.cursor.highLevelToolCallResult"
VERDICT_FIELDS = tuple(
    f"{_VERDICT}.{name}"
    for name in (
        "isError", "output.failure.exitCode", "output.failure.aborted", "output.rejected", "output.permissionDenied",
        "output.success.shellId", "output.success.agentId",
    )
)  # fmt: skip
_SUMMARY_START = "[Previous conversation summary]"
_QUERY = re.compile(r"(?:^|(?<=>))[ \t]?<user_query>", re.MULTILINE)
_INJECTED = re.compile(r"\s*<(?:[a-z]+_[a-z_]+|rules|timestamp)[ >]")
_TIME = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d)\s([AP])M \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_EXIT_CODE = re.compile(r"Exit code: (-?\d{1,10})")
_TURN_ENDINGS = {"success": Ending.COMPLETED, "aborted": Ending.INTERRUPTED, "error": Ending.ERROR}


def _blocks(record: Record) -> list[Record]:
    content = mapping(record.get("message")).get("content", record.get("content"))
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list):
        raise TypeError("A message has no content.")
    return mappings(content)


def _sent(record: Record) -> str:
    return "\n".join(IMAGE if block.get("type") == "image" else string(block.get("text")) for block in _blocks(record))


def _typed(record: Record) -> str:
    """The client wraps what was typed, and puts its own context around it."""
    sent = _sent(record)
    start, end = _QUERY.search(sent), sent.rfind("</user_query>")
    if start and end >= start.end():
        words = sent[start.end() : end].strip()
        return "\n".join([words, *(IMAGE for block in _blocks(record) if block.get("type") == "image")]).strip()
    return "" if _INJECTED.match(sent) else sent.strip()


def _time(sent: str) -> float | None:
    """Only prompts have one, to the minute."""
    if not (found := _TIME.search(sent)):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups("0")
    try:
        zone = timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))
        clock = (int(hour) % 12 + 12 * (half == "P"), int(minute))
        time = datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=zone)
    except ValueError:
        return None
    return time.timestamp() if 2000 < time.year < 3000 else None


def _arguments(block: Record) -> object:
    return block.get("args", block.get("input"))


def _name(block: Record) -> str:
    return string(block.get("toolName") or block.get("name"))


def _result(block: Record) -> str:
    return tools.content_text(block.get("result") or {"content": block.get("experimental_content") or None})


def _words(block: Record) -> str:
    if block.get("type") == "tool-result":
        # A command's output comes in a fence, between its exit code and advice to the model.
        result = _result(block)
        _, fenced, output = result.partition("Command output:\n\n```\n")
        return output.rpartition("```")[0].rstrip("\n") if fenced and _EXIT_CODE.match(result) else result
    if block.get("type") in ("tool-call", "tool_use"):
        arguments = _arguments(block)
        return string(mapping(arguments).get("command")) if _name(block) in tools.SHELLS else flatten(arguments)
    # A transcript has this word where the reasoning was.
    return string(block.get("text")).rstrip().removesuffix("[REDACTED]").strip()


def _block_words(record: Record, index: int) -> str:
    return _words(_blocks(record)[index])


class Dialogue:
    def __init__(self, has_results: bool) -> None:
        self.messages: list[Message] = []
        self.paths: dict[str, None] = {}  # Those that calls named, in order.
        self.skipped = 0
        self.understood = False
        self.time: float | None = None
        self._has_results = has_results
        self._calls: dict[str, Call] = {}
        self._todo_changes: list[tuple[Call, Record]] = []
        self._ended: Ending | None = None

    def feed(self, record: Record, hold: Hold) -> None:
        role = record.get("role")
        try:
            if role == "user":
                self._user(record, hold)
            elif role in ("assistant", "tool"):
                for index, block in enumerate(_blocks(record)):
                    self._block(record, index, block, hold)
            elif record.get("type") == "turn_ended":
                self._end_turn(record)
            elif role != "system":
                self.skipped += "type" not in record
                return
        except TypeError:
            self.skipped += 1
        else:
            self.understood = True

    def _add(self, message: Message) -> None:
        self.messages.append(message)
        self._ended = None

    def _user(self, record: Record, hold: Hold) -> None:
        sent = _sent(record)
        if record.get(IS_SUMMARY) or sent.startswith(_SUMMARY_START):
            self._add(Message(Kind.SUMMARY, hold(sent, _sent), self.time))
        elif words := _typed(record):
            self.time = _time(sent) or self.time
            self._add(assemble.prompt(words, hold(words, _typed), self.time))

    def _block(self, record: Record, index: int, block: Record, hold: Hold) -> None:
        type_, words = block.get("type"), _words(block)
        text = hold(words, _block_words, index)
        if type_ in ("tool-call", "tool_use"):
            self._add(Message(Kind.CALL, text, self.time, self._call(block, text)))
        elif type_ == "tool-result":
            call = self._calls.pop(string(block.get("toolCallId")), None) or Call(_name(block) or "tool")
            _settle(call, record, _result(block))
            self._add(assemble.result(call, words, text, self.time))
        elif type_ == "redacted-reasoning":
            self._add(Message(Kind.REASONING, Text(assemble.ENCRYPTED_REASONING), self.time))
        elif words and type_ in ("text", "reasoning"):
            self._add(Message(Kind.REPLY if type_ == "text" else Kind.REASONING, text, self.time))

    def _call(self, block: Record, text: Text) -> Call:
        name, given = _name(block), _arguments(block)
        arguments = mapping(given) or {"patch": given}
        call = Call(
            name, tools.actions_of(name, arguments, text), Outcome.RUNNING if self._has_results else Outcome.UNKNOWN
        )
        self._calls[string(block.get("toolCallId"))] = call
        if name in tools.TODO_WRITERS:
            self._todo_changes.append((call, arguments))
        self.paths.update(
            dict.fromkeys(string(arguments.get(key)) for key in ("path", "working_directory", "target_directory"))
        )
        return call

    def _end_turn(self, record: Record) -> None:
        ending = _TURN_ENDINGS.get(string(record.get("status")))
        if ending is Ending.ERROR:
            words = flatten(record.get("error")) or "The turn failed."
            self._add(Message(assemble.failure_kind(words), Text(words), self.time))
        else:
            self._ended = ending

    def finish(self) -> Ending:
        close_abandoned_calls(self.messages)
        self._replay_todos()
        assemble.number_turns(self.messages)
        return self._ended or assemble.ending(self.messages)

    def _replay_todos(self) -> None:
        """A call that merges names only the items that change. The last call gets the list as it then stood."""
        items: dict[str, Record] = {}
        changes = [(call, given) for call, given in self._todo_changes if call.outcome in (Outcome.OK, Outcome.UNKNOWN)]
        for _, arguments in changes:
            if not arguments.get("merge"):
                items.clear()
            for item in mappings(arguments.get("todos")):
                id_ = str(item.get("id") or item.get("content"))
                items[id_] = items.get(id_, {}) | {name: value for name, value in item.items() if value}
        if changes:
            changes[-1][0].actions = (SetTodos(tools.todos_of(list(items.values()))),)


def _settle(call: Call, record: Record, words: str) -> None:
    is_error, stated_code, aborted, rejected, denied, shell_id, agent_id = map(record.get, VERDICT_FIELDS)
    action = call.actions[0] if call.actions else None
    printed = _EXIT_CODE.match(words) if type(action) is Ran else None
    code = int(printed[1]) if printed else integer(stated_code)
    if rejected is not None or denied is not None or words.startswith("Rejected:"):
        call.outcome = Outcome.REFUSED
    elif aborted:
        call.outcome = Outcome.INTERRUPTED
    elif code or is_error or (is_error is None and words.startswith("Error")):
        call.outcome, call.exit_code = Outcome.FAILED, code or None
    elif type(action) is Ran and code is None:
        call.outcome = Outcome.UNKNOWN if shell_id is None else Outcome.RUNNING
    else:
        call.outcome, call.exit_code = Outcome.UNKNOWN if type(action) is Planned else Outcome.OK, code
    if type(action) is Delegated:
        action.agent_id = string(agent_id) or None
