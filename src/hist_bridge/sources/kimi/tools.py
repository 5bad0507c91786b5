"""Both clients' tools, and what their results say. Kimi Code kept most of Kimi CLI's wording."""

from __future__ import annotations

import re

from hist_bridge.model import Call, Edited, Outcome, Ran, Shell
from hist_bridge.sources.actions import (
    Actions,
    Delegates,
    Edits,
    Runs,
    Searches,
    SetsTodos,
    ToolTable,
    Views,
    options_of,
)
from hist_bridge.storage.fields import Record, embedded, mapping, mappings, string
from hist_bridge.text import Text

EXIT_PLAN_MODE = "ExitPlanMode"
QUESTION = "AskUserQuestion"
SUCCESS = "Command executed successfully."

_PLAN_FILE = re.compile(r"/(?:\.kimi|ses(?:sion)?_[^/]+/agents/[^/]+)/plans/[^/]+\.md\Z")
_EXIT_CODE = re.compile(r"^Command failed with exit code: (-?\d{1,10})\.", re.MULTILINE)
_STATUS_CHARS = 600  # Kimi Code's hints on a spilled result come after the status.
_REFUSAL = re.compile(
    r'Tool "[^"\n]+" was (?:not run|denied)|The tool call is rejected by the user|Plan mode is active\. You may only'
)
_INTERRUPTION = re.compile(
    r'(?:\A|\n)Interrupted by user\Z|\AThe user manually interrupted|\ATool "[^"\n]+" was aborted|\AAborted before'
)
_PLAN_REFUSAL = re.compile(
    r"Plan rejected|Plan approval dismissed|User (?:rejected|requested|wants to revise|dismissed)"
)
_FEEDBACK = re.compile(r"(?:User feedback: |approval request\. Reason: |Feedback:\n\n)(.*)", re.DOTALL)
_APPROACH = re.compile(r'[^\n]*Selected approach: "?([^\n]*?)"?\n')
_NO_RESULT = ("[tool result unavailable", "Tool execution was interrupted before its result was recorded")
_APPROVED_PLAN = "## Approved Plan:\n"


class _EditsFile(Edits):
    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        """The plan's own file is no change to the project."""
        edits = super().actions(arguments, text, cwd)
        return tuple(e for e in edits if type(e) is Edited and not _PLAN_FILE.search(e.path.replace("\\", "/")))


TOOLS = ToolTable(
    {
        "Shell": Runs(Shell.POSIX),
        "Write Edit WriteFile StrReplaceFile": _EditsFile(),
        "ReadMediaFile": Views(),
        "SearchWeb FetchURL": Searches(),
        "TodoList SetTodoList": SetsTodos(),
        "AgentSwarm": Delegates(),
    }
)


def header_field(body: str, name: str) -> str:
    """From the `name: value` lines that open some results."""
    return found[1] if (found := re.search(rf"^{name}: (.+)", body[:2000], re.MULTILINE)) else ""


def background_task(body: str) -> str:
    """Its id, if the call goes on in the background."""
    goes_on = body.startswith("task_id: ") and "\nautomatic_notification: true" in body
    return header_field(body, "task_id") if goes_on else ""


def verdict(call: Call, body: str, is_error: bool) -> tuple[Outcome, int | None]:
    """With a command's exit code."""
    if body.startswith(_NO_RESULT):
        return Outcome.UNKNOWN, None
    if call.name == EXIT_PLAN_MODE and _PLAN_REFUSAL.match(body):
        return Outcome.REFUSED, None
    if call.name == EXIT_PLAN_MODE and "auto-approved" in body.partition("Plan saved to:")[0]:
        return Outcome.UNKNOWN, None  # The person never saw it.
    if not is_error:
        if background_task(body):
            return Outcome.RUNNING, None
        return Outcome.OK, 0 if call.does(Ran) else None
    if call.does(Ran) and (codes := _EXIT_CODE.findall(body[-_STATUS_CHARS:])):
        return Outcome.FAILED, int(codes[-1])
    if _REFUSAL.match(body):
        return Outcome.REFUSED, None
    return Outcome.INTERRUPTED if _INTERRUPTION.search(body) else Outcome.FAILED, None


def command_output(body: str) -> str:
    """Without the client's last line on how the command ended."""
    output, _, last = body.rpartition("\n")
    return output if last == SUCCESS or _EXIT_CODE.fullmatch(last) else body


def feedback(body: str) -> str:
    """What the person said as they refused."""
    return found[1] if (found := _FEEDBACK.search(body)) else ""


def approved_plan(body: str) -> str:
    return body.partition(_APPROVED_PLAN)[2]


def chosen_approach(body: str) -> str:
    return found[1] if (found := _APPROACH.match(body[:1000])) else ""


def answer_rows(asked: object, response: object) -> list[tuple[str, str, list[str]]]:
    """For `ConversationBuilder.answers`."""
    questions: list[Record] = mappings(mapping(asked).get("questions"))
    options = {string(each.get("question")): options_of(each) for each in questions}
    answers = mapping(embedded(response).get("answers"))
    return [(question, string(answer), options.get(question, [])) for question, answer in answers.items()]


def with_status(output: str, status: str) -> str:
    """A result of Kimi CLI's, which keeps the two apart, as Kimi Code would have written it."""
    if output and status.startswith("Command "):
        return output.removesuffix("\n") + "\n" + status
    return output or status
