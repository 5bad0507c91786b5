"""Qwen Code's tool calls, as neutral actions and outcomes."""

from __future__ import annotations

import html
import re
from typing import NamedTuple

from hist_bridge.model import Call, Outcome, Ran, Shell
from hist_bridge.sources.actions import Actions, Runs, Searches, Tool, ToolTable
from hist_bridge.sources.claude.speech import inside
from hist_bridge.sources.qwen.speech import parts
from hist_bridge.storage.fields import Record, flatten, integer, mapping, string
from hist_bridge.structs import replace
from hist_bridge.text import Text

SHELL = "run_shell_command"
REFUSED_BY_PERSON = "[Operation Cancelled] Reason: User did not allow"
_CANCELLATIONS = ("[Operation Cancelled]", "Command was cancelled")
_BACKGROUND = re.compile(
    r"Background shell started\.\nid: (\S+)|Background agent launched[^\n]*\n\w+: (\S+)|Background command started"
    r'|Foreground command ".{0,2000}?" promoted to background as (\w+)',
    re.DOTALL,
)
_SHELL_START = re.compile(r"^Directory: [^\n]*\nOutput: ", re.MULTILINE)
_SHELL_END = re.compile(r"\nExit Code: (?:(-?\d{1,10})|\(none\))\nSignal: ")
_CODE_IN_NEWS = re.compile(r"(?:<exit-code>|<result>exited with code )(-?\d{1,10})<")
_ENDED = {"completed": Outcome.OK, "failed": Outcome.FAILED, "cancelled": Outcome.INTERRUPTED}


class _RunsInSystemShell(Runs):
    """On Windows that is cmd.exe."""

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        return tuple(
            replace(ran, shell=Shell.CMD) if type(ran) is Ran and ran.shell is Shell.POWERSHELL else ran
            for ran in super().actions(arguments, text, cwd)
        )


TOOLS = ToolTable({SHELL: _RunsInSystemShell(), "lsp": Searches(), "monitor": Tool()})


class CallOutcome(NamedTuple):
    outcome: Outcome
    output: str
    exit_code: int | None = None
    task_id: str = ""  # Of a call that goes on in the background.


def requested(function_call: Record) -> tuple[str, object]:
    """The tool's name and its arguments. Those that are not in the model's list, as ours, go through `tool_call`."""
    name, arguments = string(function_call.get("name")), function_call.get("args")
    if name == "tool_call" and (inner := string(mapping(arguments).get("name"))):
        return inner, mapping(arguments).get("arguments")
    return name, arguments


def call_text(record: Record, place: int) -> str:
    return TOOLS.text(*requested(parts(record)[place]["functionCall"]))


def result_text(record: Record, place: int, name: str) -> str:
    return verdict_on_result(record, place, name).output


def verdict_on_result(record: Record, place: int, name: str) -> CallOutcome:
    response = mapping(parts(record)[place]["functionResponse"].get("response"))
    text = flatten(response.get("error") or response.get("output", response))
    details = mapping(record.get("toolCallResult"))
    return verdict(name, text, {"status": "error" if response.get("error") else "success"} | details)


def verdict(name: str, text: str, details: Record) -> CallOutcome:
    """`text` is what the model was told. A subagent's record has little in `details`, nor have early releases."""
    status, shown = details.get("status"), mapping(details.get("resultDisplay"))
    said = text.removeprefix("[tool_call bridge cancelled] ")
    if status != "success" and (said.startswith(REFUSED_BY_PERSON) or details.get("errorType") == "execution_denied"):
        return CallOutcome(Outcome.REFUSED, text)
    if status == "cancelled" or ((status == "error" or name == SHELL) and said.startswith(_CANCELLATIONS)):
        return CallOutcome(Outcome.INTERRUPTED, text)
    if name in (SHELL, "agent") and (started := _BACKGROUND.match(text)):
        return CallOutcome(Outcome.RUNNING, text, task_id="".join(filter(None, started.groups())))
    if name == SHELL:
        return _command_verdict(text, details)
    if status != "success":
        return CallOutcome(Outcome.FAILED, text)
    if name == "exit_plan_mode" and not text.startswith("User approved"):
        return CallOutcome(Outcome.REFUSED if "not approved" in text else Outcome.UNKNOWN, text)
    if shown.get("type") == "task_execution":
        return CallOutcome(_ENDED.get(string(shown.get("status")), Outcome.OK), text)
    return CallOutcome(Outcome.OK, text)


def _command_verdict(text: str, details: Record) -> CallOutcome:
    shown = mapping(details.get("resultDisplay"))
    if details.get("executionStatus") == "not_started" or details.get("errorType") == "invalid_tool_params":
        return CallOutcome(Outcome.REFUSED, text)
    if text.startswith("Command timed out"):
        return CallOutcome(Outcome.FAILED, text)
    if shown.get("type") == "shell_result":
        outcome = _ENDED.get(string(shown.get("outcome")), Outcome.FAILED)
        return CallOutcome(outcome, string(shown.get("output")), integer(shown.get("exitCode")))
    start, end = _SHELL_START.search(text), _SHELL_END.match(text, max(text.rfind("\nExit Code: "), 0))
    if not end:
        return CallOutcome(Outcome.FAILED if details.get("status") == "error" else Outcome.UNKNOWN, text)
    output = text[start.end() if start else 0 : end.start()].removesuffix("\nError: (none)")
    output = "" if output == "(empty)" else output
    return CallOutcome(Outcome.OK, output, int(end[1])) if end[1] else CallOutcome(Outcome.FAILED, output)


def end_in_background(call: Call, news: str) -> None:
    """As far as a notification says that it has ended."""
    if outcome := _ENDED.get(inside("status", news)):
        code = _CODE_IN_NEWS.search(news)
        tail = news.partition("<output-tail truncated=")[2].partition(">")[2].partition("</output-tail>")[0]
        call.outcome, call.exit_code = outcome, int(code[1]) if code else None
        call.output = Text(html.unescape(tail or inside("result", news)))
