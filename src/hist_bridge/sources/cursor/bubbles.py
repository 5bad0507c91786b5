"""One bubble of the IDE, as messages. A bubble here is its copied fields, by path."""

from __future__ import annotations

from typing import Any

from hist_bridge.model import Call, Delegated, Kind, Outcome, Planned, Ran, SetTodos
from hist_bridge.sources.actions import todos_of
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.cursor import speech, tools
from hist_bridge.sources.cursor.selections import TOOL, time_of
from hist_bridge.sources.cursor.workspaces import folder_of
from hist_bridge.sources.database import Hold
from hist_bridge.storage.fields import IMAGE, Record, embedded, flatten, integer, mapping, mappings, parse, string

BlockStates = dict[tuple[str, str], str]
"""What became of each code block, by its file and its id or version."""

_USER, _ASSISTANT = 1, 2
_KEY_CHARS = 32  # A shorter id is no UUID, and may recur in an unrelated chat.
_NAMES = {7: "edit_file", 11: "delete_file", 15: "run_terminal_cmd", 38: "edit_file_v2", 51: "ask_question"}
_BLOCKS = ("paragraph", "heading", "listitem", "quote", "code", "codeBlock", "linebreak", "hardBreak")
_BOOKKEEPING = ("beforeContentId", "afterContentId", "rejected", "notInterrupted")
# A block in any other state was never applied. One that is "completed" is in the file, and awaits the person's review.
_BLOCK_OUTCOMES = {
    "accepted": Outcome.OK,
    "rejected": Outcome.REFUSED,
    "completed": Outcome.UNKNOWN,
    "outdated": Outcome.UNKNOWN,
}


def add_bubble(builder: ConversationBuilder, id_: str, bubble: Record, hold: Hold, states: BlockStates) -> bool:
    """False if the bubble is damaged."""
    type_ = integer(bubble.get("type"))
    if type_ is None or not isinstance(bubble.get("text", ""), str):
        return False
    builder.time, builder.key = time_of(bubble), id_ if len(id_) >= _KEY_CHARS else None
    if type_ == _USER:
        words = _typed(bubble)
        speech.add_query(builder, words, hold(words, _typed), bool(bubble.get("isSimulatedMsg")))
    elif type_ == _ASSISTANT:
        _add_reply(builder, bubble, hold, states)
    else:
        builder.drift.count(f"bubble {type_}", bubble)
    return True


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


def _add_reply(builder: ConversationBuilder, bubble: Record, hold: Hold, states: BlockStates) -> None:
    use = _Use(bubble)
    if not use.name:
        _add_applied_blocks(builder, bubble, states)
    spoken = Kind.REASONING if bubble.get("isThought") is True else Kind.REPLY
    for kind, name in ((Kind.REASONING, "thinking.text"), (spoken, "text")):
        if (words := _field(bubble, name)).strip():
            builder.add(kind, hold(words, _field, name))
    if use.name:
        use.add_to(builder, hold)
    # The message is often a bare "Error". The cause is in the server's own error, which is JSON.
    cause = embedded(bubble.get("errorDetails.error"))
    details, code = mapping(cause.get("details")), string(cause.get("error"))
    said = " ".join(filter(None, (string(details.get("title")), string(details.get("detail")))))
    if words := said or _field(bubble, "errorDetails.message") or code:
        speech.add_failure(builder, words, code)


def _add_applied_blocks(builder: ConversationBuilder, bubble: Record, states: BlockStates) -> None:
    """Without tools, an edit is a code block of the reply. They go before it, so that the reply still ends the turn."""
    for block in mappings(bubble.get("codeBlocks")):
        uri = mapping(block.get("uri"))
        path = folder_of(uri.get("external") or uri.get("path"))
        state = states.get((path, str(block.get("codeblockId") or block.get("version"))), "")
        if outcome := _BLOCK_OUTCOMES.get(state):
            builder.result(builder.call("code_block", {"path": path}), outcome, state)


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
        name = string(data.get("name")) or (_NAMES.get(integer(data.get("tool")) or 0, "") if params else "")
        self._shown = raw or params  # The model's own words, which newer calls do not keep.
        self.name, self._arguments = name, ({"patch": raw} if isinstance(raw, str) else mapping(raw)) | params
        self._result = _unpacked(data.get("result"))
        target = next(iter(mappings(params.get("tools"))), {})
        if (server := string(target.get("serverName"))) and (tool := string(target.get("name"))):
            self.name = tools.served(server, tool)
            self._shown = self._arguments = embedded(target.get("parameters"))
        self.name, inner = tools.unwrapped(self.name, self._arguments)
        if inner is not self._arguments:
            self._shown = self._arguments = mapping(inner)

    def arguments_text(self) -> str:
        return string(self._arguments.get("command")) if tools.is_shell(self.name) else flatten(self._shown)

    def output(self) -> str:
        error = _unpacked(self._data.get("error"))
        words = [mapping(error).get(f"{reader}VisibleErrorMessage") for reader in ("model", "client")]
        failure = "\n".join(dict.fromkeys(filter(None, map(string, words)))) or flatten(error)
        return "\n".join(filter(None, (self._result_text(), failure)))

    def _result_text(self) -> str:
        result = self._result
        if not isinstance(result, dict):
            return flatten(result)
        if tools.is_shell(self.name):
            return string(result.get("output"))
        if self.name.startswith("mcp") and "result" in result:
            return tools.content_text(_unpacked(result["result"]))
        return string(result.get("contents")) or flatten({k: v for k, v in result.items() if k not in _BOOKKEEPING})

    def add_to(self, builder: ConversationBuilder, hold: Hold) -> None:
        call = builder.call(self.name, self._arguments, hold(self.arguments_text(), _arguments_text))
        outcome, code = self._outcome(), None
        if call.does(Ran) and outcome in (Outcome.OK, Outcome.FAILED):
            outcome, code = self._command_verdict(outcome)
        elif outcome is Outcome.OK and call.does(Planned):
            review = string(self._data.get("additionalData.reviewData.status")).lower()
            outcome = {"approved": Outcome.OK, "rejected": Outcome.REFUSED}.get(review, Outcome.UNKNOWN)
        self._complete_actions(call)
        if (body := self.output()) or outcome is not Outcome.RUNNING or self._is_in_background():
            builder.result(call, outcome, body, hold(body, _output), code)
        if self.name in tools.QUESTIONS:
            builder.answers(tools.answers(self._arguments, self._given_answers()))

    def _complete_actions(self, call: Call) -> None:
        """With what only the result tells."""
        result = mapping(self._result)
        if self.name in tools.TODO_WRITERS:
            # The arguments of a call that merges are only the changes, if they are stored at all.
            items = result.get("finalTodos", None if self._arguments.get("merge") else self._arguments.get("todos"))
            call.actions = () if items is None else (SetTodos(todos_of(items)),)
        elif call.actions and type(call.actions[0]) is Delegated:
            agent_id = result.get("agentId") or self._data.get("additionalData.subagentComposerId")
            call.actions = (Delegated(string(agent_id) or None),)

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

    def _is_in_background(self) -> bool:
        result, arguments = mapping(self._result), self._arguments
        moved = result.get("isRunningInBackground") or result.get("poppedOutIntoBackground")
        asked = arguments.get("is_background") or arguments.get("isBackground")
        return bool(moved or (asked and self._data.get("status") == "completed"))

    def _command_verdict(self, stated: Outcome) -> tuple[Outcome, int | None]:
        """The outcome and the exit code. The status is "completed" whatever the command did."""
        result = mapping(self._result)
        codes = (integer(result.get(name)) for name in ("exitCodeV2", "exitCode"))
        code = next((code for code in codes if code is not None), None)
        reason = string(result.get("endedReason"))
        if reason.endswith("ABORTED") or (result.get("notInterrupted") is False and not self._is_in_background()):
            return Outcome.INTERRUPTED, None
        if code or stated is Outcome.FAILED or reason.endswith("FAILED"):
            return Outcome.FAILED, code or None
        if self._is_in_background():
            return Outcome.RUNNING, None
        if reason.endswith(("TIMEOUT", "REASON")) or not result or (code is None and not self.name.endswith("_v2")):
            return Outcome.UNKNOWN, None
        return Outcome.OK, 0  # The newer tool leaves out a code of 0.

    def _given_answers(self) -> dict[str, tuple[list[object], str]]:
        typed, given = mapping(self._data.get("additionalData.freeformTexts")), {}
        for answer in mappings(mapping(self._result).get("answers")):
            id_, chosen = string(answer.get("questionId")), answer.get("selectedOptionIds")
            given[id_] = (chosen if type(chosen) is list else [], string(answer.get("freeformText") or typed.get(id_)))
        return given
