"""Turns that Codex imported from Claude Code, with the tool calls flattened into text."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator

from hist_bridge.model import Call, Delegated, Kind, Message, Outcome
from hist_bridge.sources.claude import dialogs
from hist_bridge.sources.claude import speech as claude_speech
from hist_bridge.sources.claude import tools as claude_tools
from hist_bridge.sources.claude.speech import TextKind
from hist_bridge.sources.codex import speech
from hist_bridge.sources.codex.calls import Calls, Use
from hist_bridge.sources.codex.records import IMPORTED_TURN
from hist_bridge.storage.fields import IMAGE, Record, embedded
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

CLOSING_MARK = "<EXTERNAL SESSION IMPORTED>"
BLOCK_START = "[external_agent_tool_"
_OPENING = re.compile(r"^\[external_agent_tool_(call|result)(?:: ([^\]\n]{1,200}))?\]\n?", re.MULTILINE)
_COMMAND = re.compile(r"^command: ", re.MULTILINE)
_FIELD = re.compile(r"^(file|input): ([^\n]*)", re.MULTILINE)
# The import drops the flag that tells Claude Code's line about a failed request from a reply.
_CLIENT_ERROR = re.compile(
    r"(?:API Error|Please run /login|Credit balance is too low|You've hit your|You're out of (?:extra )?usage"
    r"|(?:Claude AI usage|Usage|5-hour|Session|Weekly|Opus weekly) limit reached)[^\n]{0,2000}"
)
_KINDS = {TextKind.SPEECH: Kind.PROMPT, TextKind.SUMMARY: Kind.SUMMARY, TextKind.INTERRUPTION: Kind.INTERRUPTION}


def _blocks(text: str) -> Iterator[tuple[str, str, int, int]]:
    """Each stretch of a message: `call`, `result` or `text`, its label, and where it is."""
    position = 0
    while opening := _OPENING.search(text, position):
        yield "text", "", position, opening.start()
        closing = f"[/external_agent_tool_{opening[1]}]"
        end = text.find(closing, opening.end())
        end = len(text) if end < 0 else end
        yield opening[1], opening[2] or "", opening.end(), end
        position = end + len(closing)
    yield "text", "", position, len(text)


def _stretch(record: Record, start: int, end: int) -> str:
    return speech.words(record)[start:end].strip()


def said(typed: str) -> tuple[Kind | None, str]:
    """What an imported prompt really is. Codex takes all that Claude Code stored in the user's role for one."""
    text = "".join(typed[start:end] for kind, _, start, end in _blocks(typed) if kind == "text")
    words = claude_speech.words_of(text.replace("[external unsupported block: image]", IMAGE))
    form = claude_speech.form_of(words)
    if form is TextKind.COMMAND:
        return Kind.LOCAL_COMMAND, claude_speech.typed_command(words)
    if form is TextKind.SHELL:
        return Kind.LOCAL_COMMAND, "!" + claude_speech.inside("bash-input", words)
    if words.startswith("Base directory for this skill:"):
        return None, ""
    return _KINDS.get(form), claude_speech.summary_of(words) if form is TextKind.SUMMARY else words


class Flattened:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._unanswered: deque[Use] = deque()

    def reply(self, line: Line, text: str) -> None:
        for kind, label, start, end in _blocks(text):
            body = text[start:end].strip()
            if kind == "call":
                self._call(line, label, body, start + text[start:end].find(body), end)
            elif kind == "result":
                self._result(label == "error", body, line.picked(body, _stretch, start, end))
            elif _CLIENT_ERROR.fullmatch(body):
                self._calls.timeline.now().failure(body)
            elif body not in ("", CLOSING_MARK, "No response requested."):
                self._calls.emit(Kind.REPLY, line.picked(body, _stretch, start, end), None)

    def _call(self, line: Line, name: str, body: str, start: int, end: int) -> None:
        fields = dict(_FIELD.findall(body))
        if name in ("Bash", "PowerShell") and (command := _COMMAND.search(body)):
            body, start = body[command.end() :].strip(), start + command.end()
        text = line.picked(body, _stretch, start, end)
        arguments = {"file_path": fields["file"]} if "file" in fields else embedded(fields.get("input"))
        actions = claude_tools.TOOLS.actions(name, arguments, text, self._calls.timeline.builder.cwd)
        if actions and type(actions[0]) is Delegated:
            actions[0].needs_transcript = False  # Codex has none to miss: the origin keeps it.
        self._unanswered.append(use := Use(Call(name, actions, Outcome.UNKNOWN)))
        self._calls.emit(Kind.CALL, text, use.call)

    def _result(self, failed: bool, body: str, text: Text) -> None:
        use = self._unanswered.popleft() if self._unanswered else Use(Call("tool"))
        verdict = claude_tools.verdict_on(use.call, failed, {}, body)
        use.call.outcome, use.call.exit_code = Outcome.UNKNOWN if verdict.task else verdict.outcome, verdict.exit_code
        self._calls.show(use, body, text)
        dialogs.add_what_was_said(self._calls.timeline.now(), use.call, {}, body)

    def end_turn(self) -> None:
        self._unanswered.clear()


def count(messages: list[Message]) -> int:
    """How many of the first messages the import wrote. A message's key is its turn's id."""
    own = (index for index, message in enumerate(messages) if not (message.key or "").startswith(IMPORTED_TURN))
    return next(own, len(messages))
