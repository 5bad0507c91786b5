"""Joins each of Qwen Code's calls to its result, and to later news of one that runs in the background."""

from __future__ import annotations

import re

from hist_bridge.model import Call, Change, Delegated, Edited, Outcome
from hist_bridge.sources.actions import options_of
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.claude.speech import inside
from hist_bridge.sources.qwen import speech, tools
from hist_bridge.sources.qwen.source import has_subagent_files
from hist_bridge.storage.fields import Record, mapping, mappings, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.structs import replace

_NEW_FILE = ("Successfully created", "Created new file")
_SUBAGENT_REQUEST = re.compile(r"\A[^#]+#[^#]+#\d+")


class Calls:
    def __init__(self, builder: ConversationBuilder) -> None:
        self._builder = builder
        self._background: dict[str, Call] = {}
        self._questions: dict[Call, list[Record]] = {}

    def request(self, line: Line, place: int, function_call: Record) -> Call:
        name, arguments = tools.requested(function_call)
        call = self._builder.call(name, arguments, line.text(tools.call_text, place), string(function_call.get("id")))
        if name == "ask_user_question":
            self._questions[call] = mappings(mapping(arguments).get("questions"))
        return call

    def result(self, line: Line, place: int, response: Record) -> None:
        builder = self._builder
        call = builder.answered(string(response.get("id")), string(response.get("name")))
        outcome, body, code, task_id = tools.verdict_on_result(line.record, place, call.name)
        builder.result(call, outcome, body, line.picked(body, tools.result_text, place, call.name), code)
        if task_id:
            self._background[task_id] = call
        elif call in self._questions:
            builder.answers(_answers(self._questions.pop(call), body))
        elif call.name == "exit_plan_mode" and outcome in (Outcome.OK, Outcome.REFUSED):
            builder.plan_mode = outcome is Outcome.REFUSED
        elif call.name == "enter_plan_mode" and outcome is Outcome.OK:
            builder.plan_mode = True
        elif outcome is Outcome.OK and call.actions and type(edit := call.actions[0]) is Edited:
            builder.plan_mode = False  # Leaving it by a key is not recorded.
            if body.startswith(_NEW_FILE):
                call.actions = (replace(edit, change=Change.ADDED),)

    def notified(self, record: Record) -> None:
        for news in speech.words(record).split("<task-notification>")[1:]:
            if call := self._background.get(inside("task-id", news)):
                tools.end_in_background(call, news)

    def logged(self, event: Record) -> None:
        """A script's calls are only in the usage log, and so are those of a subagent that has no transcript."""
        builder = self._builder
        if _SUBAGENT_REQUEST.fullmatch(string(event.get("prompt_id"))):
            # The client's own agents, such as the one that keeps its memory, are logged too. No call starts those.
            actions = (action for call in builder.waiting.values() for action in call.actions)
            if any(type(action) is Delegated for action in actions) and not has_subagent_files(builder.ref):
                start = len(builder.messages)
                self._add_logged(event)
                builder.give_to_subagent(start)
        elif event.get("source") == "code_mode":
            self._add_logged(event)

    def _add_logged(self, event: Record) -> None:
        """Only an error is logged, so a command's silence proves nothing."""
        call = self._builder.call(string(event.get("function_name")), event.get("function_args"))
        error = string(event.get("error"))
        outcome, body, code, _ = tools.verdict(call.name, error, event)
        if error:
            self._builder.result(call, outcome, body, exit_code=code)
        else:
            call.outcome = outcome


def _answers(questions: list[Record], body: str) -> list[tuple[str, str, list[str]]]:
    """The model is told `**header**: answer` for each, in order. An answer may have several lines."""
    rows = []
    for number, asked in reversed(list(enumerate(questions, 1))):
        header = string(asked.get("header")) or f"Question {number}"
        before, found, answer = body.rpartition(f"\n**{header}**: ")
        if found:
            options = options_of(asked)
            rows.append((string(asked.get("question")), answer, options))
            body = before
    return rows[::-1]
