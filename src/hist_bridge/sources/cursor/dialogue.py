"""The messages that the CLI sends to the model, which both its store and its transcripts hold."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone

from hist_bridge.model import Call, Conversation, Delegated, Ending, Kind, Outcome, Planned, Ran, SetTodos
from hist_bridge.sources.actions import todos_of
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.cursor import speech, tools
from hist_bridge.sources.database import Hold
from hist_bridge.storage.fields import IMAGE, Record, flatten, integer, mapping, mappings, string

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
_ANSWER = re.compile(r"^Question ([^\n:]{1,200}): ", re.MULTILINE)
_SELECTED = "Selected option(s) "
_TASK_END = re.compile(r"^status: (\w+)\ntask_id: (\d{1,20})$", re.MULTILINE)
_TASK_OUTCOMES = {"success": Outcome.OK, "error": Outcome.FAILED, "aborted": Outcome.INTERRUPTED}
_CALLS = ("tool-call", "tool_use")
_IGNORED_BLOCKS = ("image", "file")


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


def _request(block: Record) -> tuple[str, object]:
    """The tool's name and its arguments."""
    return tools.unwrapped(string(block.get("toolName") or block.get("name")), block.get("args", block.get("input")))


def _result(block: Record) -> str:
    return tools.content_text(block.get("result") or {"content": block.get("experimental_content") or None})


def _words(block: Record) -> str:
    if block.get("type") == "tool-result":
        # A command's output comes in a fence, between its exit code and advice to the model.
        result = _result(block)
        _, fenced, output = result.partition("Command output:\n\n```\n")
        return output.rpartition("```")[0].rstrip("\n") if fenced and _EXIT_CODE.match(result) else result
    if block.get("type") in _CALLS:
        return tools.TOOLS.text(*_request(block))
    # A transcript has this word where the reasoning was.
    return string(block.get("text")).rstrip().removesuffix("[REDACTED]").strip()


def _block_words(record: Record, index: int) -> str:
    return _words(_blocks(record)[index])


class Dialogue:
    def __init__(self, ref: Ref, has_results: bool) -> None:
        self.builder = ConversationBuilder(ref, tools.TOOLS)
        self.paths: dict[str, None] = {}  # Those that calls named, in order.
        self.understood = False
        self._has_results = has_results
        self._questions: dict[Call, Record] = {}
        self._shells: dict[str, Call] = {}  # Commands that went on in the background, by shell id.
        self._todo_changes: list[tuple[Call, Record]] = []
        self._completed_at: int | None = None  # How many messages there were when a turn last ended well.

    def feed(self, record: Record, hold: Hold) -> None:
        builder, role = self.builder, record.get("role")
        try:
            if role == "user":
                self._user(record, hold)
            elif role in ("assistant", "tool"):
                for index, block in enumerate(_blocks(record)):
                    self._block(record, index, block, hold)
            elif record.get("type") == "turn_ended":
                self._end_turn(record)
            elif role != "system":
                if kind := string(role or record.get("type")):
                    builder.drift.note(kind, record)
                else:
                    builder.skipped += 1
                return
        except TypeError:
            builder.skipped += 1
        else:
            self.understood = True

    def _user(self, record: Record, hold: Hold) -> None:
        builder, sent = self.builder, _sent(record)
        if record.get(IS_SUMMARY) or sent.startswith(_SUMMARY_START):
            builder.add(Kind.SUMMARY, hold(sent, _sent))
            return
        for status, shell_id in _TASK_END.findall(sent) if self._shells else ():
            if call := self._shells.pop(shell_id, None):
                call.outcome = _TASK_OUTCOMES.get(status, Outcome.UNKNOWN)
        if words := _typed(record):
            builder.time = _time(sent) or builder.time
            speech.add_query(builder, words, hold(words, _typed))

    def _block(self, record: Record, index: int, block: Record, hold: Hold) -> None:
        builder, type_, words = self.builder, block.get("type"), _words(block)
        text = hold(words, _block_words, index)
        if type_ in _CALLS:
            name, arguments = _request(block)
            self._follow(builder.call(name, arguments, text, string(block.get("toolCallId"))), mapping(arguments))
        elif type_ == "tool-result":
            call = builder.answered(string(block.get("toolCallId")), string(block.get("toolName")))
            outcome, code = _verdict(call, record, _result(block))
            builder.result(call, outcome, words, text, code)
            self._after_result(call, record, words)
        elif type_ == "redacted-reasoning":
            builder.reasoning()
        elif type_ in ("text", "reasoning"):
            if words:
                builder.add(Kind.REPLY if type_ == "text" else Kind.REASONING, text)
        elif type_ not in _IGNORED_BLOCKS:
            builder.drift.note(f"block {string(type_)}", block)

    def _follow(self, call: Call, arguments: Record) -> None:
        if not self._has_results:
            call.outcome = Outcome.UNKNOWN
        if call.name in tools.TODO_WRITERS:
            call.actions = ()
            self._todo_changes.append((call, arguments))
        elif call.does(Planned) and mappings(arguments.get("todos")):
            self._todo_changes.append((call, arguments))
        elif call.name in tools.QUESTIONS:
            self._questions[call] = arguments
        named = (string(arguments.get(key)) for key in ("path", "working_directory", "target_directory"))
        self.paths |= dict.fromkeys(named)

    def _after_result(self, call: Call, record: Record, words: str) -> None:
        *_, shell_id, agent_id = map(record.get, VERDICT_FIELDS)
        if call.outcome is Outcome.RUNNING:
            self._shells[str(shell_id)] = call
        elif call.actions and type(call.actions[0]) is Delegated:
            call.actions = (Delegated(string(agent_id) or None),)
        elif asked := self._questions.pop(call, None):
            self.builder.answers(tools.answers(asked, _given_answers(words)))

    def _end_turn(self, record: Record) -> None:
        status, error = record.get("status"), flatten(record.get("error"))
        if status == "success":
            self._completed_at = len(self.builder.messages)
        elif status == "aborted" or speech.is_abort(error):
            if self._completed_at != len(self.builder.messages):  # Or nothing was left to stop.
                self.builder.interruption()
        elif status == "error":
            self.builder.failure(error)

    def finish(self) -> Conversation:
        chat = self.builder.build()
        self._replay_todos()
        if self._completed_at == len(chat.messages):
            chat.ending = Ending.COMPLETED
        return chat

    def _replay_todos(self) -> None:
        """A call that merges names only the items that change. The last call gets the list as it then stood."""
        items: dict[str, Record] = {}
        changes = [(call, given) for call, given in self._todo_changes if _took_effect(call)]
        for _, arguments in changes:
            if not arguments.get("merge"):
                items.clear()
            for item in mappings(arguments.get("todos")):
                id_ = str(item.get("id") or item.get("content"))
                items[id_] = items.get(id_, {}) | {name: value for name, value in item.items() if value}
        if changes:
            last = changes[-1][0]
            plans = (action for action in last.actions if type(action) is Planned)
            last.actions = (*plans, SetTodos(todos_of(list(items.values()))))


def _took_effect(call: Call) -> bool:
    """A plan's items become the list when the plan is built."""
    return call.outcome is Outcome.OK or (call.outcome is Outcome.UNKNOWN and not call.does(Planned))


def _verdict(call: Call, record: Record, words: str) -> tuple[Outcome, int | None]:
    """The outcome and the exit code."""
    is_error, stated_code, aborted, rejected, denied, shell_id, _ = map(record.get, VERDICT_FIELDS)
    printed = _EXIT_CODE.match(words) if call.does(Ran) else None
    code = int(printed[1]) if printed else integer(stated_code)
    if rejected is not None or denied is not None or words.startswith("Rejected:"):
        return Outcome.REFUSED, None
    if aborted:
        return Outcome.INTERRUPTED, None
    if code or is_error or (is_error is None and words.startswith("Error")):
        return Outcome.FAILED, code or None
    if call.does(Ran) and code is None:
        return Outcome.UNKNOWN if shell_id is None else Outcome.RUNNING, None
    return Outcome.UNKNOWN if call.does(Planned) else Outcome.OK, code


def _given_answers(result: str) -> dict[str, tuple[list[str], str]]:
    """A line for each question has the ids of options, or typed words, or both with `, freeform: ` between."""
    _, *pieces = _ANSWER.split(result)
    given = {}
    for id_, answer in zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True):
        if answer.startswith(_SELECTED):
            chosen, _, typed = answer.removeprefix(_SELECTED).partition(", freeform: ")
            given[id_] = (chosen.split(", "), typed)
        elif answer != "No answer provided":
            given[id_] = ([], answer)
    return given
