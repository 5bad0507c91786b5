"""Copilot CLI's tool calls: their actions, their outcomes, and what the person said to them."""

from __future__ import annotations

import re

from hist_bridge.model import Call, Change, Edited, Outcome, Progress, Ran, SetTodos, Todo
from hist_bridge.sources.actions import Actions, Edits, Plans, Searches, Tool, ToolTable, Views
from hist_bridge.storage.fields import Record, embedded, flatten, integer, mapping, mappings, string
from hist_bridge.text import Text

POLLS = tuple(f"{verb}_{shell}" for verb in ("read", "write", "stop") for shell in ("bash", "powershell"))
_CHANGES = {"create": Change.ADDED, "delete": Change.DELETED}
_STATUS_CHARS = 1000
_EXITED = re.compile(r"\n?<(?:shellId: [^\n]{1,100} completed|exited) with exit code (-?\d{1,10})>\s*\Z")
_RUNNING = re.compile(
    r"^<command (?:started in (?:detached )?background )?with (?:shell|session)Id: ([^\s>]{1,100})[^\n]*>\s*\Z", re.M
)
_REFUSALS = ("The user rejected this tool call", "Permission denied and could not", "Permission to run this tool")
_FEEDBACK = ("The user rejected this tool call. User feedback:", "Plan not approved. User feedback:")
_AFTER_FEEDBACK = "\n\nPlease update the plan based on this feedback"
_ANSWERS = ("User responded:", "User selected:")
_NOBODY_THERE = "The user is not available to respond"
_CHECKBOX = re.compile(r"^[ \t]{0,20}[-*] \[([ xX])\] (.+)", re.MULTILINE)
_WRITES_TODOS = re.compile(r"""(?i)\b(?:into|update|delete\s{1,20}from)\s{1,20}["`\[]?todos\b""")


class _Editor(Tool):
    """Early releases had one tool for files, with the verb as its `command`."""

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        verb = string(mapping(arguments).get("command"))
        tool = Views() if verb == "view" else Edits(_CHANGES.get(verb, Change.MODIFIED))
        return tool.actions(arguments, text, cwd)


class _Checklist(Tool):
    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        boxes = _CHECKBOX.findall(string(mapping(arguments).get("todos")))
        return (SetTodos([Todo(Text(item), Progress.PENDING if box == " " else Progress.DONE) for box, item in boxes]),)


TOOLS = ToolTable(
    {
        "create": Edits(Change.ADDED),
        "insert": Edits(),
        "str_replace_editor": _Editor(),
        "show_file": Views(),
        "fetch_copilot_cli_documentation session_store_sql": Searches(),
        "update_todo": _Checklist(),
        "exit_plan_mode": Plans(("summary",)),
        " ".join(POLLS): Tool(),
    }
)


def request_in(record: Record, index: int | None) -> tuple[str, object]:
    """A tool's name and arguments, from a reply's list of requests or, without an index, from an event of its own."""
    request = record["data"] if index is None else record["data"]["toolRequests"][index]
    name, arguments = string(request.get("name") or request.get("toolName")), request.get("arguments")
    return name, (embedded(arguments) if string(arguments).startswith("{") else None) or arguments


def arguments_text(record: Record, index: int | None) -> str:
    return TOOLS.text(*request_in(record, index))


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
    return call.name in POLLS or call.does(Ran)


def exit_code(data: Record) -> int | None:
    code = integer(mapping(data.get("shellExecution")).get("exitCode"))
    exited = _EXITED.search(_content(data)[-_STATUS_CHARS:])
    return int(exited[1]) if code is None and exited else code


def outcome_of_code(code: int | None) -> Outcome:
    return Outcome.UNKNOWN if code is None else Outcome.FAILED if code else Outcome.OK


def running_shell(data: Record) -> str:
    """The id of the shell in which a command goes on."""
    running = _RUNNING.search(_content(data)[-_STATUS_CHARS:])
    return running[1] if running else ""


def verdict(call: Call, data: Record) -> tuple[Outcome, int | None]:
    """The outcome and the exit code."""
    content, was_aborted = _content(data), call.outcome is Outcome.INTERRUPTED
    if data.get("success") is False:
        if mapping(data.get("error")).get("code") in ("denied", "rejected") or content.startswith(_REFUSALS):
            return Outcome.REFUSED, None
        return (Outcome.INTERRUPTED, None) if was_aborted else (Outcome.FAILED, exit_code(data))
    if call.name not in POLLS and (is_shell(call) or "shellExecution" in data):
        if (code := exit_code(data)) is not None:
            return outcome_of_code(code), code
        return Outcome.RUNNING if running_shell(data) else Outcome.INTERRUPTED if was_aborted else Outcome.UNKNOWN, None
    if call.name == "task" and was_aborted:
        return Outcome.INTERRUPTED, None
    if call.name == "exit_plan_mode" and not content.startswith("Plan approved"):
        return Outcome.REFUSED if content.startswith("Plan not approved") else Outcome.UNKNOWN, None
    return Outcome.OK if data.get("success") is True else Outcome.UNKNOWN, None


def note_edits(call: Call, data: Record) -> None:
    """The client's own list has whole paths, but not which file became which."""
    reported = mappings(data.get("fileEdits"))
    if reported and not any(type(action) is Edited and action.moved_to for action in call.actions):
        edits = [(string(edit.get("path")), string(edit.get("kind"))) for edit in reported]
        found = tuple(Edited(path, _CHANGES.get(kind, Change.MODIFIED)) for path, kind in edits if path)
        call.actions = tuple(action for action in call.actions if type(action) is not Edited) + found


def feedback(body: str) -> str:
    """The person's note on a call or a plan that they refused."""
    return body.partition("User feedback:")[2].partition(_AFTER_FEEDBACK)[0] if body.startswith(_FEEDBACK) else ""


def question_in(arguments: object) -> tuple[str, list[str]]:
    """What `ask_user` asks, and the options that it offers: as a list, or later in the fields of a form."""
    given = mapping(arguments)
    form = mapping(mapping(given.get("requestedSchema")).get("properties"))
    offered = [given.get("choices"), *(mapping(field).get("enum") for field in form.values())]
    options = [flatten(option) for options in offered if isinstance(options, list) for option in options]
    return string(given.get("message") or given.get("question")), options


def answer_in(body: str) -> str:
    """The client itself answers for a person who is away."""
    answer = body.partition(":")[2].strip() if body.startswith(_ANSWERS) else ""
    return "" if answer.startswith(_NOBODY_THERE) else answer


def is_report(call: Call, body: str) -> bool:
    """Whether it fetched what a subagent in the background came to."""
    return call.name == "read_agent" and "status: running" not in body.partition("\n")[0]
