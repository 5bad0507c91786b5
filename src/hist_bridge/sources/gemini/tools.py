"""Gemini CLI's tool calls, as neutral actions and outcomes."""

from __future__ import annotations

import os
import re
from functools import partial

from hist_bridge.model import Action, Call, Change, Delegated, Edited, Outcome, Planned, Progress, Ran, SetTodos, Todo
from hist_bridge.sources import echoes
from hist_bridge.sources.gemini.speech import parts_of
from hist_bridge.storage.fields import IMAGE, Record, embedded, flatten, mapping, mappings, string
from hist_bridge.storage.files import side_file
from hist_bridge.text import Text

SHELL = "run_shell_command"
_OUTCOMES = {"success": Outcome.OK, "error": Outcome.FAILED, "cancelled": Outcome.INTERRUPTED}
_REFUSAL = re.compile(
    r"\[Operation Cancelled\] (?:Reason: )?User (?:denied|did not allow)|Tool execution (?:denied|blocked)"
    r"|Plan rejected|User cancelled the plan approval"
)
_PROGRESS = {
    "in_progress": Progress.IN_PROGRESS,
    "blocked": Progress.BLOCKED,
    "completed": Progress.DONE,
    "cancelled": Progress.DROPPED,
}
_WRAPPER = re.compile(r"<untrusted_context[^>\n]{0,100}>\n")
_SHORTENED = re.compile(r"Output too large\. [^\n]{0,100}For full output see: ([^\n]{1,1000})\n")
_SHELL_START = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?Output: ", re.DOTALL)
_SHELL_END = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (?:(-?\d{1,10})|\(none\)))?(?:\nSignal: (?:\(none\)|(\w+)))?"
    r"(?:\nBackground PIDs: [^\n]*)?(?:\nProcess Group PGID: [^\n]*)?\Z"
)
_SHELL_END_CHARS = 500
_SHELL_STATES = {
    "Command was cancelled by user": Outcome.INTERRUPTED,
    "Command was automatically cancelled": Outcome.FAILED,
    "Command moved to background": Outcome.RUNNING,
    "Command is running in background": Outcome.RUNNING,
}
_PLAN_FILE = re.compile(r"plan is stored at: ([^\n]{1,1000})")


def arguments_text(record: Record, index: int) -> str:
    tool = record["toolCalls"][index]
    command = string(mapping(tool.get("args")).get("command")) if tool.get("name") == SHELL else ""
    return command or flatten(tool.get("args"))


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


def result_text(record: Record, index: int) -> str:
    tool = record["toolCalls"][index]
    response = _response(tool)
    return _shell_report(response, string(tool.get("resultDisplay")))[0] if tool.get("name") == SHELL else response


def call_of(tool: Record, arguments: Text, folder: str) -> Call:
    """`folder` is where the client keeps the project's files."""
    call = Call(string(tool.get("name")), outcome=_OUTCOMES.get(string(tool.get("status")), Outcome.RUNNING))
    response = _response(tool)
    may_be_refusal = call.outcome is not Outcome.OK or call.name == "exit_plan_mode"
    if may_be_refusal and _REFUSAL.match(response):
        call.outcome = Outcome.REFUSED
    elif call.name == SHELL and call.outcome is Outcome.OK:
        _, call.outcome, call.exit_code = _shell_report(response, string(tool.get("resultDisplay")))
    action = _plan(response, folder) if call.name == "exit_plan_mode" else _action(call.name, tool, arguments)
    call.actions = (action,) if action else ()
    return call


def _action(name: str, tool: Record, text: Text) -> Action | None:
    arguments, shown = mapping(tool.get("args")), mapping(tool.get("resultDisplay"))
    if name == SHELL:
        return Ran(text, string(arguments.get("dir_path") or arguments.get("directory")) or None)
    if name in ("replace", "write_file"):
        path = string(shown.get("filePath")) or string(arguments.get("file_path"))
        return Edited(path, Change.ADDED if shown.get("isNewFile") is True else Change.MODIFIED) if path else None
    # The task tracker's tools show the whole list after each change.
    if name == "write_todos" or (name.startswith("tracker_") and name.endswith("_task") and "todos" in shown):
        items = mappings(shown.get("todos") or arguments.get("todos"))
        return SetTodos([_todo(item) for item in items])
    if name == "invoke_agent" or "agentId" in tool:
        return Delegated(string(tool.get("agentId")) or None)
    return echoes.bridged(name, arguments)


def _todo(item: Record) -> Todo:
    return Todo(Text(string(item.get("description"))), _PROGRESS.get(string(item.get("status")), Progress.PENDING))


def _plan(response: str, folder: str) -> Planned | None:
    named = _PLAN_FILE.search(response)
    plan = _kept_file(named[1], folder, "plans", Text()) if named else None
    return Planned(plan) if plan else None


def whole_result(tool: Record, preview: Text, folder: str) -> Text:
    """The whole of a result that the client moved to a file, where that is still there."""
    shortened = _SHORTENED.match(_response(tool))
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


def said_in_result(tool: Record, body: str) -> str:
    """The answers to a dialog, or the note on a rejected plan."""
    if tool.get("name") == "exit_plan_mode" and body.startswith("Plan rejected. User feedback: "):
        return body.partition(": ")[2].partition("\n\nThe plan is stored at")[0]
    if tool.get("name") != "ask_user":
        return ""
    questions = mappings(mapping(tool.get("args")).get("questions"))
    answers = mapping(embedded(body).get("answers"))
    return "\n".join(
        f"{string(question.get('question'))} → {flatten(answers[str(number)])}"
        for number, question in enumerate(questions)
        if str(number) in answers
    )
