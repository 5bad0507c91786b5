"""Gemini CLI's tool calls, as neutral actions and outcomes."""

from __future__ import annotations

import os
import re
from functools import partial

from hist_bridge.model import Call, Change, Delegated, Edited, Outcome, Planned, SetTodos
from hist_bridge.sources.actions import Searches, ToolTable, options_of, todos_of
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.gemini.speech import parts_of
from hist_bridge.storage.fields import IMAGE, Record, embedded, flatten, mapping, mappings, moment, string
from hist_bridge.storage.files import side_file
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

TOOLS = ToolTable({"get_internal_docs": Searches()})
_SHELL = "run_shell_command"
_OUTCOMES = {"success": Outcome.OK, "error": Outcome.FAILED, "cancelled": Outcome.INTERRUPTED}
_REFUSAL = re.compile(
    r"\[Operation Cancelled\] (?:Reason: )?User (?:denied|did not allow)|Tool execution (?:denied|blocked)"
    r"|Plan rejected|User cancelled the plan approval"
)
_WRAPPER = re.compile(r"<untrusted_context[^>\n]{0,100}>\n")
_SHORTENED = re.compile(r"Output too large\. [^\n]{0,100}For full output see: ([^\n]{1,1000})\n")
_SHELL_START = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?Output: ", re.DOTALL)
_SHELL_END = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (?:(-?\d{1,10})|\(none\)))?(?:\nSignal: (?:\(none\)|0|(\w+)))?"
    r"(?:\nBackground PIDs: [^\n]*)?(?:\nProcess Group PGID: [^\n]*)?\Z"
)
_SHELL_END_CHARS = 500
_SHELL_STATES = {
    "Command was cancelled by user": Outcome.INTERRUPTED,
    "Command was automatically cancelled": Outcome.FAILED,
    "Command moved to background": Outcome.RUNNING,
    "Command is running in background": Outcome.RUNNING,
}
_WHOLE_PATH = re.compile(r"(?<!\S)(?:/|[A-Za-z]:\\)[^\n]+")
_RESULT_START_CHARS = 600
_PLAN_FILE = re.compile(r"plan is stored at: ([^\n]{1,1000})")


def add_call(builder: ConversationBuilder, line: Line, index: int, folder: str) -> Call:
    """A call, its result and what the person said to it. `folder` is where the client keeps the project's files."""
    tool = line.record["toolCalls"][index]
    name, response = string(tool.get("name")), _response(tool)
    call = builder.call(name, tool.get("args"), line.text(_arguments_text, index))
    _complete_actions(call, tool, response, folder)
    outcome, code = _verdict(tool, response)
    if outcome is Outcome.RUNNING and not tool.get("result"):
        return call
    builder.time = moment(tool.get("timestamp")) or builder.time
    body = _result_text(line.record, index)
    builder.result(call, outcome, body, _whole_result(response, line.picked(body, _result_text, index), folder), code)
    if name == "exit_plan_mode" and body.startswith("Plan rejected. User feedback: "):
        builder.note(body.partition(": ")[2].partition("\n\nThe plan is stored at")[0])
    elif name == "ask_user":
        builder.answers(_answers(tool, body))
    return call


def paths_in(tool: Record) -> list[str]:
    """Those that may be whole. A result often starts by naming the file in full."""
    values = [*mapping(tool.get("args")).items(), *mapping(tool.get("resultDisplay")).items()]
    named = [string(value) for name, value in values if name.lower().endswith(("path", "directory"))]
    return named + _WHOLE_PATH.findall(_response(tool)[:_RESULT_START_CHARS])


def _arguments_text(record: Record, index: int) -> str:
    tool = record["toolCalls"][index]
    return TOOLS.text(string(tool.get("name")), tool.get("args"))


def _response(tool: Record) -> str:
    """What the model was given. A result may also hold those of the calls that ran beside it."""
    pieces = []
    for part in parts_of(tool.get("result") or []):
        reply = mapping(part.get("functionResponse"))
        if reply.get("id", tool.get("id")) == tool.get("id"):
            pieces.append(IMAGE if "inlineData" in part else flatten(_values(reply) or part.get("text")))
    return _unwrapped("\n".join(filter(None, pieces))) or string(tool.get("resultDisplay"))


def _values(reply: Record) -> list[object]:
    response = mapping(reply.get("response"))
    return [response[key] for key in ("error", "output") if key in response] or ([response] if response else [])


def _unwrapped(text: str) -> str:
    wrapper = _WRAPPER.match(text)
    return text[wrapper.end() if wrapper else 0 :].removesuffix("\n</untrusted_context>")


def _shell_report(response: str, shown: str = "") -> tuple[str, Outcome, int | None]:
    """The command's own output, and what the client's lines after it say. Success has no line of its own."""
    for start, outcome in _SHELL_STATES.items():
        if response.startswith(start):
            return response, outcome, None
    if shortened := _SHORTENED.match(response):
        response = _unwrapped(response[shortened.end() :])
    head = _SHELL_START.match(response)
    end = _SHELL_END.search(response, max(len(response) - _SHELL_END_CHARS, 0))
    if not end or not (head or end[0]):
        return response, Outcome.UNKNOWN, None
    output, code = response[head.end() if head else 0 : end.start()], end[1]
    # A command may itself end by printing such a line; the person was shown its output alone.
    if code and shown.rstrip() == (printed := f"{output}\nExit Code: {code}"):
        return printed, Outcome.OK, 0
    output = "" if output == "(empty)" else output
    if end[2]:
        return output, Outcome.FAILED, None
    return output, Outcome.FAILED if int(code or 0) else Outcome.OK, int(code or 0)


def _result_text(record: Record, index: int) -> str:
    tool = record["toolCalls"][index]
    response = _response(tool)
    return _shell_report(response, string(tool.get("resultDisplay")))[0] if tool.get("name") == _SHELL else response


def _verdict(tool: Record, response: str) -> tuple[Outcome, int | None]:
    """The outcome and the exit code."""
    outcome = _OUTCOMES.get(string(tool.get("status")), Outcome.RUNNING)
    if (outcome is not Outcome.OK or tool.get("name") == "exit_plan_mode") and _REFUSAL.match(response):
        return Outcome.REFUSED, None
    if tool.get("name") == _SHELL and outcome is Outcome.OK:
        return _shell_report(response, string(tool.get("resultDisplay")))[1:]
    return outcome, None


def _complete_actions(call: Call, tool: Record, response: str, folder: str) -> None:
    """With what only the result tells."""
    shown = mapping(tool.get("resultDisplay"))
    if call.actions and type(edit := call.actions[0]) is Edited:
        change = Change.ADDED if shown.get("isNewFile") is True else Change.MODIFIED
        call.actions = (Edited(string(shown.get("filePath")) or edit.path, change),)
    elif "todos" in shown and call.name.startswith("tracker_") and call.name.endswith("_task"):
        call.actions = (SetTodos(todos_of(shown["todos"])),)  # The tracker shows the whole list after each change.
    elif "agentId" in tool:
        call.actions = (Delegated(string(tool["agentId"]) or None),)
    elif call.name == "exit_plan_mode" and (named := _PLAN_FILE.search(response)):
        plan = _kept_file(named[1], folder, "plans", Text())
        call.actions = (Planned(plan),) if plan else ()


def _whole_result(response: str, preview: Text, folder: str) -> Text:
    """The whole of a result that the client moved to a file, where that is still there."""
    shortened = _SHORTENED.match(response)
    return (shortened and _kept_file(shortened[1], folder, "tool-outputs", preview)) or preview


def _kept_file(recorded: str, folder: str, kind: str, fallback: Text) -> Text | None:
    # The recorded path is another machine's if the history was synced, so only its last parts are used.
    parts = re.split(r"[/\\]", recorded)
    for depth in (2, 3):
        path = os.path.join(folder, *parts[-depth:])
        if kind in parts[-depth:] and os.path.isfile(path):
            return Text(partial(_read_kept_file, path, folder, fallback), os.path.getsize(path))
    return None


def _read_kept_file(path: str, folder: str, fallback: Text) -> str:
    data = side_file(path, folder)
    return fallback.read() if data is None else _shell_report(_unwrapped(data.decode("utf-8", "replace")))[0]


def _answers(tool: Record, body: str) -> list[tuple[str, str, list[str]]]:
    given = mapping(embedded(body).get("answers"))
    return [
        (
            string(question.get("question")),
            flatten(given.get(str(number))),
            options_of(question),
        )
        for number, question in enumerate(mappings(mapping(tool.get("args")).get("questions")))
    ]
