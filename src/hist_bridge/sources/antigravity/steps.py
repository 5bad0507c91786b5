"""What a step of a transcript says. Antigravity writes for its model, so most of this is in prose."""

from __future__ import annotations

import re

from hist_bridge.model import Outcome
from hist_bridge.sources.actions import Delegates, Edits, Runs, Searches, ToolTable, Views
from hist_bridge.storage.fields import Record, embedded, mappings, parse, string

TOOLS = ToolTable(
    {
        "run_command": Runs(command=("CommandLine",), folder=("Cwd",)),
        "write_to_file write_file replace_file_content multi_replace_file_content": Edits(path=("TargetFile",)),
        "view_file view_file_outline view_code_item": Views(("AbsolutePath", "File")),
        "find_by_name search_web read_url_content": Searches(),
        "invoke_subagent": Delegates(),
    }
)
_CAPTIONS = ("toolAction", "toolSummary")  # For the client's screen.
_TIMES = re.compile(r"(?:(?:Created|Completed) At: [^\n]*\n?)*\n*")
_EXIT = re.compile(
    r"\s*The command (?:completed successfully\.|(?:failed with exit code:|exited with code) (-?\d{1,10})\.?)"
    r"(?:\s*(?:Output|Stdout):\n?\t*)?"
)
_TASK_FINISHED = re.compile(r'\ATask id "[^"]*" finished with result:')
_STDERR = re.compile(r"\n?\t+Stderr:\n\t*")
_ERRORS = ("Encountered error in step execution:", "Error invalid tool call")
_REFUSED = re.compile(r"decided not to run|Permission prompt for|[Uu]ser denied|tool call denied")
_STATUS_OUTCOMES = {"DONE": Outcome.OK, "RUNNING": Outcome.RUNNING, "ERROR": Outcome.FAILED}
_MODEL = re.compile(r"`Model Selection` from .{1,80}? to (.{1,80}?)\.(?:\s|$)")
_COMMENT = re.compile(r'^(?:Selection:\n>(.{0,4000}?)\n\n)?Comment: "(.{1,20000}?)"$', re.MULTILINE | re.DOTALL)
_OPEN, _CLOSE = "<USER_REQUEST>", "</USER_REQUEST>"
APPROVAL = "The user has approved this document."


def content(step: Record) -> str:
    return string(step.get("content"))


def thinking(step: Record) -> str:
    return string(step.get("thinking")).strip()


def before_request(step: Record) -> str:
    """Where the editor puts the person's review of a document that the agent wrote."""
    before, found, _ = content(step).partition(_OPEN)
    return before if found else ""


def request(step: Record) -> str:
    """The person's words, without the state of their editor. Their comments on a document quote what they selected."""
    _, found, rest = content(step).partition(_OPEN)
    typed = rest.rpartition(_CLOSE)[0] if _CLOSE in rest else rest if found else content(step)
    comments = [f"> {quote}\n\n{words}" if quote else words for quote, words in _COMMENT.findall(before_request(step))]
    return "\n\n".join([*comments, typed.strip()]).strip()


def chosen_model(step: Record) -> str | None:
    found = _MODEL.search(content(step).rpartition(_CLOSE)[2])
    return found[1] if found else None


def tool_call(step: Record, place: int, is_encoded: bool) -> tuple[str, Record]:
    """The shortened transcript encodes each argument as JSON once more. An MCP tool is named with its server."""
    call = mappings(step.get("tool_calls"))[place]
    name, given = string(call.get("name")), embedded(call.get("args"))
    arguments = {key: _decoded(value) if is_encoded else value for key, value in given.items() if key not in _CAPTIONS}
    if name == "call_mcp_tool":
        return f"mcp__{arguments.get('ServerName')}__{arguments.get('ToolName')}", embedded(arguments.get("Arguments"))
    return name, arguments


def _decoded(value: object) -> object:
    """One that was cut short is JSON no more."""
    if not isinstance(value, str):
        return value
    return value.removeprefix('"') if (decoded := parse(value)) is None else decoded


def call_text(step: Record, place: int, is_encoded: bool) -> str:
    return TOOLS.text(*tool_call(step, place, is_encoded))


def _report(step: Record) -> str:
    """A result without its times. That of a background task or a subagent comes later, as a system message."""
    if step.get("type") == "SYSTEM_MESSAGE":
        return _TASK_FINISHED.sub("", system_message(step), count=1)
    return _TIMES.sub("", content(step) or string(step.get("error")), count=1)


def output(step: Record) -> str:
    report = _report(step)
    return _STDERR.sub("\n", report[ended.end() :], count=1).strip() if (ended := _EXIT.match(report)) else report


def verdict(step: Record, is_command: bool) -> tuple[Outcome, int | None]:
    """With the exit code. A command that ended without one proves nothing."""
    report = _report(step)
    if ended := _EXIT.match(report):
        return Outcome.OK, int(ended[1] or 0)
    if report.startswith(_ERRORS) or step.get("type") == "ERROR_MESSAGE" or step.get("status") == "ERROR":
        return Outcome.REFUSED if _REFUSED.search(report[:400]) else Outcome.FAILED, None
    outcome = _STATUS_OUTCOMES.get(string(step.get("status")), Outcome.UNKNOWN)
    return Outcome.UNKNOWN if is_command and outcome is Outcome.OK else outcome, None


def system_message(step: Record) -> str:
    """What a subagent or the client told the agent."""
    return content(step).partition(" content=")[2].removesuffix("</SYSTEM_MESSAGE>").strip()
