"""Copilot CLI's tool calls, as neutral actions and outcomes."""

from __future__ import annotations

import re

from hist_bridge.model import Action, Call, Change, Delegated, Edited, Outcome, Planned, Progress, Ran, SetTodos, Todo
from hist_bridge.sources import echoes
from hist_bridge.sources.patches import patch_edits
from hist_bridge.storage.fields import Record, embedded, flatten, integer, mapping, mappings, string
from hist_bridge.text import Text

_SHELLS = ("bash", "powershell", "local_shell")
POLLS = tuple(f"{verb}_{shell}" for verb in ("read", "write", "stop") for shell in _SHELLS[:2])
_EDITS = {"create": Change.ADDED, "edit": Change.MODIFIED, "str_replace": Change.MODIFIED, "insert": Change.MODIFIED}
_CHANGES = {"create": Change.ADDED, "delete": Change.DELETED}
_STATUS_CHARS = 1000
_EXITED = re.compile(r"\n?<(?:shellId: [^\n]{1,100} completed|exited) with exit code (-?\d{1,10})>\s*\Z")
_RUNNING = re.compile(
    r"^<command (?:started in (?:detached )?background )?with (?:shell|session)Id: ([^\s>]{1,100})[^\n]*>\s*\Z", re.M
)
_REFUSALS = ("The user rejected this tool call", "Permission denied and could not", "Permission to run this tool")
_FEEDBACK = "The user rejected this tool call. User feedback: "
_ANSWERS = ("User responded: ", "User selected: ")
_CHECKBOX = re.compile(r"^[ \t]{0,20}[-*] \[([ xX])\] (.+)", re.MULTILINE)
_WRITES_TODOS = re.compile(r"""(?i)\b(?:into|update|delete\s{1,20}from)\s{1,20}["`\[]?todos\b""")


def request_in(record: Record, index: int | None) -> tuple[str, object]:
    """A tool's name and arguments, from a reply's list of requests or, without an index, from an event of its own."""
    request = record["data"] if index is None else record["data"]["toolRequests"][index]
    name, arguments = string(request.get("name") or request.get("toolName")), request.get("arguments")
    return name, (embedded(arguments) if string(arguments).startswith("{") else None) or arguments


def arguments_text(record: Record, index: int | None) -> str:
    name, arguments = request_in(record, index)
    bare = "command" if name in _SHELLS else "input" if name == "apply_patch" else ""
    return string(mapping(arguments).get(bare)) or flatten(arguments)


def actions_of(name: str, given: object, text: Text, cwd: str | None, by_user: bool) -> tuple[Action, ...]:
    arguments = mapping(given)
    if name in _SHELLS:
        return (Ran(text, cwd, by_user),)
    if name == "apply_patch":
        return patch_edits(flatten(list(arguments.values()) or given), cwd)
    if change := _EDITS.get(string(arguments.get("command")) if name == "str_replace_editor" else name):
        return (Edited(path, change),) if (path := string(arguments.get("path"))) else ()
    if name == "task":
        return (Delegated(),)
    if name == "update_todo":
        boxes = _CHECKBOX.findall(string(arguments.get("todos")))
        return (SetTodos([Todo(Text(item), Progress.PENDING if box == " " else Progress.DONE) for box, item in boxes]),)
    if name == "exit_plan_mode" and (plan := string(arguments.get("summary"))):
        return (Planned(Text(plan)),)
    ours = echoes.bridged(name, arguments)
    return (ours,) if ours else ()


def writes_todos(name: str, arguments: object) -> bool:
    return name == "sql" and _WRITES_TODOS.search(string(mapping(arguments).get("query"))) is not None


def _content(data: Record) -> str:
    error = data.get("error")
    return string(mapping(data.get("result")).get("content")) or string(mapping(error).get("message") or error)


def result_text(record: Record, of_shell: bool) -> str:
    content = _content(record["data"])
    exited = _EXITED.search(content, max(len(content) - _STATUS_CHARS, 0)) if of_shell else None
    return content[: exited.start()] if exited else content


def is_shell(call: Call) -> bool:
    return call.name in _SHELLS or call.name in POLLS


def exit_code(data: Record) -> int | None:
    code = integer(mapping(data.get("shellExecution")).get("exitCode"))
    exited = _EXITED.search(_content(data)[-_STATUS_CHARS:])
    return int(exited[1]) if code is None and exited else code


def end_with(call: Call, code: int | None) -> None:
    call.exit_code = code
    call.outcome = Outcome.UNKNOWN if code is None else Outcome.FAILED if code else Outcome.OK


def settle(call: Call, data: Record) -> str | None:
    """Set the outcome. For a command that is still running, gives the id of its shell."""
    content = _content(data)
    if data.get("success") is False:
        if mapping(data.get("error")).get("code") in ("denied", "rejected") or content.startswith(_REFUSALS):
            call.outcome = Outcome.REFUSED
        elif call.outcome is not Outcome.INTERRUPTED:
            call.outcome, call.exit_code = Outcome.FAILED, exit_code(data)
    elif call.name in _SHELLS or "shellExecution" in data:
        if (code := exit_code(data)) is None and (running := _RUNNING.search(content[-_STATUS_CHARS:])):
            return running[1]
        if code is not None or call.outcome is not Outcome.INTERRUPTED:
            end_with(call, code)
    elif call.name == "exit_plan_mode":
        call.outcome = Outcome.OK if content.startswith("Plan approved") else Outcome.UNKNOWN
    else:
        call.outcome = Outcome.OK if data.get("success") is True else Outcome.UNKNOWN
        _note_edits(call, mappings(data.get("fileEdits")))
    return None


def _note_edits(call: Call, reported: list[Record]) -> None:
    """The client's own list has whole paths, but not which file became which."""
    if reported and not any(type(action) is Edited and action.moved_to for action in call.actions):
        edits = [(string(edit.get("path")), string(edit.get("kind"))) for edit in reported]
        found = tuple(Edited(path, _CHANGES.get(kind, Change.MODIFIED)) for path, kind in edits if path)
        call.actions = tuple(action for action in call.actions if type(action) is not Edited) + found


def said_in_result(call: Call, body: str, question: str) -> str:
    """A rejection note or the answer to a question."""
    if call.outcome is Outcome.REFUSED and body.startswith(_FEEDBACK):
        return body[len(_FEEDBACK) :]
    return f"{question} → {body.partition(': ')[2]}" if question and body.startswith(_ANSWERS) else ""
