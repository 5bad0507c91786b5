"""The text that Claude Code stores in the user's role, as messages: the person's, or the client's."""

from __future__ import annotations

from hist_bridge.model import Call, Kind, Message, Outcome, Shell
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.claude import speech
from hist_bridge.sources.claude.about import Titles
from hist_bridge.sources.claude.calls import Calls
from hist_bridge.sources.claude.speech import TextKind
from hist_bridge.storage.fields import Record, mapping, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

_LOCAL_COMMANDS = ("/clear", "/compact", "/exit", "/quit", "/model", "/resume", "/rename", "/login", "/config", "/cd")
_GOAL_SET = "Goal set"


def said(record: Record) -> str:
    if record.get("type") == "attachment":
        return speech.words_of(record["attachment"].get("prompt"))
    return speech.words_of(record["message"]["content"] if "message" in record else record.get("content"))


def summary(record: Record) -> str:
    return speech.summary_of(said(record))


def _typed(record: Record) -> str:
    return speech.split_handed_plan(said(record)).words


def _client_output(record: Record) -> str:
    return speech.client_output(said(record))


class Person:
    def __init__(self, builder: ConversationBuilder, calls: Calls, titles: Titles) -> None:
        self._builder = builder
        self._calls = calls
        self._titles = titles
        self._model_is_idle = True
        self._command: Message | None = None  # The last one, until anyone speaks after it.
        self._shell: Call | None = None
        self._timer_has_fired = False

    def hear(self, line: Line, flags: Record, is_client: bool = False) -> Message | None:
        """The prompt or command that was typed, if any. `flags` is the part of the record that says who sent it."""
        builder, words = self._builder, said(line.record)
        origin = string(mapping(flags.get("origin")).get("kind"))
        form = speech.form_of(words, surely_typed=origin == "human")
        is_scheduled, self._timer_has_fired = self._timer_has_fired, False
        if form is TextKind.CHAT:
            return self._prompt(speech.chat_message(words))
        if flags.get("isMeta") and form is not TextKind.NOTIFICATION:
            # What the request stands for: its command, or the skill that the agent answered it with.
            is_skill = flags.get("sourceToolUseID") == self._calls.first_id
            instructs = is_skill or bool(self._command and self._command.kind is Kind.PROMPT)
            if words and (instructs or is_scheduled):
                builder.add(Kind.NOTICE, line.picked(words, said)).is_instructions = instructs
            return None
        if form is TextKind.SPEECH and not is_client and origin in ("", "human"):
            return self._typed(line, words)
        if form is TextKind.COMMAND:
            return self._typed_command(speech.typed_command(words))
        if form is TextKind.COMMAND_OUTPUT:
            self._command_output(line, speech.client_output(words))
        elif form is TextKind.SHELL:
            self._shell = builder.user_command(speech.inside("bash-input", words), Shell.POSIX)
        elif form is TextKind.SHELL_OUTPUT:
            self._command = None
            call, self._shell, body = self._shell or Call("shell"), None, speech.client_output(words)
            builder.result(call, Outcome.UNKNOWN, body, line.picked(body, _client_output))
        elif form is TextKind.NOTIFICATION or form is TextKind.SPEECH:
            self._command = None
            builder.add(Kind.NOTICE, Text(self._calls.notified(words) or words))
        elif form is TextKind.INTERRUPTION:
            builder.interruption()
        elif form is TextKind.SUMMARY:
            builder.add(Kind.SUMMARY, line.text(summary))
        return None

    def expect_scheduled_prompt(self) -> None:
        """It is marked as the client's own words are, but the work that follows answers it."""
        self._timer_has_fired = True

    def hear_beside_result(self, line: Line) -> None:
        """Words in the record of a result are a note on approving the call."""
        words = said(line.record)
        form = speech.form_of(words)
        if form is TextKind.SPEECH:
            self._builder.note(words)
        else:
            self.hear(line, line.record)

    def _prompt(self, words: str, text: Text | None = None) -> Message:
        self._command, self._model_is_idle, self._calls.first_id = None, False, ""
        return self._builder.prompt(words, text)

    def _typed(self, line: Line, words: str) -> Message:
        builder = self._builder
        words, planned_in, feedback = speech.split_handed_plan(words)
        prompt = self._prompt(words, line.picked(words, _typed))
        builder.note(feedback)
        if planned_in:
            builder.add(Kind.NOTICE, Text(f"This plan was made in {builder.ref.source}:{planned_in}."))
        return prompt

    def _typed_command(self, typed: str) -> Message:
        """It counts as sent to the model until output from the client shows that it was not."""
        command, name = self._builder.prompt(typed), typed.partition(" ")[0]
        self._calls.first_id = ""
        if name == "/clear":
            self._titles.note_clear()
        if name in _LOCAL_COMMANDS:
            command.kind = Kind.LOCAL_COMMAND
        self._command = command if command.kind is Kind.PROMPT else None
        return command

    def _command_output(self, line: Line, output: str) -> None:
        if self._command:
            self._command.kind = Kind.PROMPT if output.startswith(_GOAL_SET) else Kind.LOCAL_COMMAND
        if output:
            self._builder.add(Kind.NOTICE, line.picked(output, _client_output))

    def may_be_local(self, message: Message) -> bool:
        return message is self._command

    def note_reply(self, ends_turn: bool) -> None:
        """A command that woke the model was sent to it, whatever the client printed."""
        if self._command and self._model_is_idle:
            self._command.kind = Kind.PROMPT
        self._command, self._model_is_idle = None, ends_turn
