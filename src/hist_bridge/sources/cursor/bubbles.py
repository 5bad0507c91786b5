"""One bubble of the IDE, as messages. A bubble here is its copied fields, by path."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hist_bridge.model import Call, Delegated, Kind, Message, Outcome, Planned, Ran, SetTodos
from hist_bridge.sources import assemble
from hist_bridge.sources.cursor import tools
from hist_bridge.sources.cursor.selections import TOOL
from hist_bridge.storage.fields import (
    IMAGE,
    Record,
    embedded,
    flatten,
    integer,
    mapping,
    mappings,
    moment,
    parse,
    string,
)
from hist_bridge.text import Text

Hold = Callable[..., Text]
"""`hold(body, pick, *arguments)`, as `Line.picked`."""

_USER, _ASSISTANT = 1, 2
_KEY_CHARS = 32  # A shorter id is no UUID, and may recur in an unrelated chat.
_NAMES = {7: "edit_file", 11: "delete_file", 15: "run_terminal_cmd", 38: "edit_file_v2", 51: "ask_question"}
_BLOCKS = ("paragraph", "heading", "listitem", "quote", "code", "codeBlock", "linebreak", "hardBreak")
_BOOKKEEPING = ("beforeContentId", "afterContentId", "rejected", "notInterrupted")


def held(body: str, *_: object) -> Text:
    return Text(body)


def time_of(bubble: Record) -> float | None:
    return moment(bubble.get("createdAt")) or moment(bubble.get("timingInfo.clientRpcSendTime"))


def messages_of(id_: str, bubble: Record, hold: Hold) -> list[Message] | None:
    """None if the bubble is damaged."""
    type_, time = bubble.get("type"), time_of(bubble)
    if type_ not in (_USER, _ASSISTANT) or not isinstance(bubble.get("text", ""), str):
        return None
    if type_ == _ASSISTANT:
        messages = _reply(bubble, hold, time)
    elif not bubble.get("isSimulatedMsg") and (words := _typed(bubble)):
        messages = [assemble.prompt(words, hold(words, _typed), time)]
    else:
        messages = []
    for message in messages:
        message.key = id_ if len(id_) >= _KEY_CHARS else None
    return messages


def _typed(bubble: Record) -> str:
    words = string(bubble.get("text")).strip() or _plain(embedded(bubble.get("richText")))
    return f"{words}\n{IMAGE}".lstrip() if "images[0].dimension" in bubble or "images[0].uuid" in bubble else words


def _plain(document: Record) -> str:
    """The words of the prompt editor's document: Lexical's, or later ProseMirror's."""
    words: list[str] = []
    pending = [mapping(document.get("root")) or document]
    while pending:
        node = pending.pop()
        if node.get("type") in _BLOCKS and words:
            words.append("\n")
        if text := string(node.get("text")) or string(mapping(node.get("attrs")).get("label")):
            words.append(text)
        pending += reversed(mappings(node.get("children") or node.get("content")))
    return "".join(words).strip()


def _field(bubble: Record, name: str) -> str:
    return string(bubble.get(name))


def _reply(bubble: Record, hold: Hold, time: float | None) -> list[Message]:
    spoken = Kind.REASONING if bubble.get("isThought") is True else Kind.REPLY
    messages = [
        Message(kind, hold(words, _field, name), time)
        for kind, name in ((Kind.REASONING, "thinking.text"), (spoken, "text"))
        if (words := _field(bubble, name)).strip()
    ]
    if (use := _Use(bubble)).name:
        messages += use.messages(hold, time)
    if failure := _failure(bubble, time):
        messages.append(failure)
    return messages


def _failure(bubble: Record, time: float | None) -> Message | None:
    """The message is often a bare "Error". The cause is in the server's own error, which is JSON."""
    cause = embedded(bubble.get("errorDetails.error"))
    details = mapping(cause.get("details"))
    said = " ".join(filter(None, (string(details.get("title")), string(details.get("detail")))))
    code = string(cause.get("error"))
    if not (words := said or _field(bubble, "errorDetails.message") or code):
        return None
    kind = Kind.INTERRUPTION if "USER_ABORTED" in code else assemble.failure_kind(f"{code.replace('_', ' ')} {words}")
    return Message(kind, Text(words), time)


def _arguments_text(bubble: Record) -> str:
    return _Use(bubble).arguments_text()


def _output(bubble: Record) -> str:
    return _Use(bubble).output()


def _unpacked(value: object) -> Any:
    """What a string of JSON holds. Any other value is itself."""
    if isinstance(value, str) and value[:1] in ("{", "[") and (inside := parse(value)) is not None:
        return inside
    return value


class _Use:
    """A call and its result, which share a bubble."""

    def __init__(self, bubble: Record) -> None:
        self._data = data = {name.removeprefix(TOOL): value for name, value in bubble.items() if name.startswith(TOOL)}
        params, raw = embedded(data.get("params")), _unpacked(data.get("rawArgs"))
        self.name = string(data.get("name")) or (_NAMES.get(integer(data.get("tool")) or 0, "") if params else "")
        self._shown = raw or params  # The model's own words, which newer calls do not keep.
        self._arguments = (mapping(raw) or {"patch": raw}) | params
        self._result = _unpacked(data.get("result"))
        target = next(iter(mappings(params.get("tools"))), {})
        if (server := string(target.get("serverName"))) and (tool := string(target.get("name"))):
            self.name = f"mcp-{server}-{tool}"
            self._shown = self._arguments = embedded(target.get("parameters"))

    def arguments_text(self) -> str:
        return string(self._arguments.get("command")) if self.name in tools.SHELLS else flatten(self._shown)

    def output(self) -> str:
        error = _unpacked(self._data.get("error"))
        words = [mapping(error).get(f"{reader}VisibleErrorMessage") for reader in ("model", "client")]
        failure = "\n".join(dict.fromkeys(filter(None, map(string, words)))) or flatten(error)
        return "\n".join(filter(None, (self._result_text(), failure)))

    def _result_text(self) -> str:
        result = self._result
        if not isinstance(result, dict):
            return flatten(result)
        if self.name in tools.SHELLS:
            return string(result.get("output"))
        if self.name.startswith("mcp") and "result" in result:
            return tools.content_text(_unpacked(result["result"]))
        return string(result.get("contents")) or flatten({k: v for k, v in result.items() if k not in _BOOKKEEPING})

    def messages(self, hold: Hold, time: float | None) -> list[Message]:
        text = hold(self.arguments_text(), _arguments_text)
        call = Call(self.name, tools.actions_of(self.name, self._arguments, text))
        messages = [Message(Kind.CALL, text, time, call)]
        self._settle(call)
        body = self.output()
        if body or call.outcome is not Outcome.RUNNING:
            messages.append(assemble.result(call, body, hold(body, _output), time))
        if self.name == "ask_question" and (answers := self._answers()):
            messages.append(Message(Kind.ANSWER, Text(answers), time))
        return messages

    def _settle(self, call: Call) -> None:
        data, result = self._data, mapping(self._result)
        call.outcome = self._outcome()
        action = call.actions[0] if call.actions else None
        if type(action) is Ran and call.outcome in (Outcome.OK, Outcome.FAILED):
            self._settle_command(call, result)
        elif type(action) is Delegated:
            action.agent_id = string(result.get("agentId") or data.get("additionalData.subagentComposerId")) or None
        elif type(action) is Planned and call.outcome is Outcome.OK:
            review = string(data.get("additionalData.reviewData.status")).lower()
            call.outcome = {"approved": Outcome.OK, "rejected": Outcome.REFUSED}.get(review, Outcome.UNKNOWN)
        elif self.name in tools.TODO_WRITERS and call.outcome is Outcome.OK:
            # The arguments of a call that merges are only the changes, if they are stored at all.
            items = result.get("finalTodos", None if self._arguments.get("merge") else self._arguments.get("todos"))
            call.actions = () if items is None else (SetTodos(tools.todos_of(mappings(items))),)

    def _outcome(self) -> Outcome:
        data, result = self._data, mapping(self._result)
        status, detail = data.get("status"), data.get("additionalData.status")
        if data.get("userDecision") == "rejected" or result.get("rejected") in (True, {}) or detail == "rejected":
            return Outcome.REFUSED
        if "cancelled" in (status, detail):
            return Outcome.INTERRUPTED
        reply = mapping(_unpacked(result.get("result"))) if self.name.startswith("mcp") else {}
        if (
            "error" in (status, detail)
            or result.get("applyFailed")
            or result.get("fileNonExistent")
            or reply.get("isError")
        ):
            return Outcome.FAILED
        return {"completed": Outcome.OK, "loading": Outcome.RUNNING}.get(string(status), Outcome.UNKNOWN)

    def _settle_command(self, call: Call, result: Record) -> None:
        """The status is "completed" whatever the command did."""
        codes = (integer(result.get(name)) for name in ("exitCodeV2", "exitCode"))
        code = next((code for code in codes if code is not None), None)
        reason = string(result.get("endedReason"))
        in_background = result.get("isRunningInBackground") or result.get("poppedOutIntoBackground")
        if reason.endswith("ABORTED") or (result.get("notInterrupted") is False and not in_background):
            call.outcome = Outcome.INTERRUPTED
        elif code or call.outcome is Outcome.FAILED or reason.endswith("FAILED"):
            call.outcome, call.exit_code = Outcome.FAILED, code or None
        elif in_background or self._arguments.get("is_background") or self._arguments.get("isBackground"):
            call.outcome = Outcome.RUNNING
        elif reason.endswith(("TIMEOUT", "REASON")) or not result or (code is None and not self.name.endswith("_v2")):
            call.outcome = Outcome.UNKNOWN
        else:
            call.exit_code = 0  # The newer tool leaves out a code of 0.

    def _answers(self) -> str:
        typed = mapping(self._data.get("additionalData.freeformTexts"))
        given = {string(answer.get("questionId")): answer for answer in mappings(mapping(self._result).get("answers"))}
        lines = []
        for question in mappings(self._arguments.get("questions")):
            if (answer := given.get(id_ := string(question.get("id")))) is None:
                continue
            chosen = answer.get("selectedOptionIds")
            options = [o for o in mappings(question.get("options")) if type(chosen) is list and o.get("id") in chosen]
            words = [*(option.get("label") for option in options), answer.get("freeformText") or typed.get(id_)]
            if said := "; ".join(filter(None, map(string, words))):
                lines.append(f"{string(question.get('prompt'))} → {said}")
        return "\n".join(lines)
