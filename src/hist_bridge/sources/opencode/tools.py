"""OpenCode's tool calls. A part is the copied fields of one, by path, and is much the same in both generations."""

from __future__ import annotations

import os
import re

from hist_bridge.model import Call, Change, Delegated, Edited, Message, Outcome, Ran
from hist_bridge.sources import own_replies
from hist_bridge.sources.actions import Runs, Searches, Tool, ToolTable, options_of
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.database import Hold
from hist_bridge.sources.patches import resolved
from hist_bridge.storage.fields import IMAGE, Record, flatten, integer, mapping, mappings, moment, string
from hist_bridge.storage.files import spilled_text
from hist_bridge.text import Text

# `bash` runs in whichever shell the system has.
TOOLS = ToolTable({"bash": Runs(), "lsp": Searches(), "execute question skill todoread invalid batch": Tool()})
_METADATA = (
    "exit", "exists", "files", "answers", "outputPath", "sessionId", "sessionID", "shellID", "status", "timeout",
    "signal", "toolCalls",
)  # fmt: skip
FIELDS = ("state.status", "state.input", "state.error", *(f"state.metadata.{name}" for name in _METADATA))
_CHANGES = {"add": Change.ADDED, "delete": Change.DELETED}
_REFUSALS = (
    "The user rejected permission", "The user has specified a rule", "The user dismissed", "The user declined",
    "Permission denied: ",
)  # fmt: skip
_PLAN_MODE_REFUSAL = "to modify files outside the Plan directory"
_FEEDBACK = "with the following feedback:"
_EXIT_LINE = re.compile(r"\n*Exited with code -?\d{1,10}\Z")
_SAVED = re.compile(r"; full output saved to ([^\n]{1,1000})\]")
_NOTE_CHARS = 1200  # The client's own note on a command comes at the end of the output.


def _name(part: Record) -> str:
    return string(part.get("tool") or part.get("name"))


def _arguments_text(part: Record) -> str:
    return TOOLS.text(_name(part), part.get("state.input"))


def _error(part: Record) -> str:
    error = part.get("state.error")
    return string(mapping(error).get("message") or error).removeprefix("Error: ")


def own_output(printed: str) -> str:
    """Without what the client adds to a command's output."""
    exited = _EXIT_LINE.search(printed, max(len(printed) - 50, 0))
    printed = printed[: exited.start()] if exited else printed
    return "" if printed == "(no output)" else printed


def _result_text(part: Record) -> str:
    blocks = mappings(part.get("state.content"))
    shown = (IMAGE if string(block.get("mime")).startswith("image/") else string(block.get("text")) for block in blocks)
    return own_output("\n".join(filter(None, (string(part.get("state.output")), *shown, _error(part)))))


def add_call(builder: ConversationBuilder, part: Record, hold: Hold, by_user: bool = False) -> Message | None:
    """A call, its result and what the person said to it. Gives the result, if it has one."""
    builder.time = moment(part.get("state.time.start") or part.get("time.created")) or builder.time
    if by_user:
        call = builder.user_command(_arguments_text(part))
    else:
        call = builder.call(*_unwrapped(part), hold(_arguments_text(part), _arguments_text))
    if part.get("state.status") in ("pending", "streaming", "running"):
        _complete_actions(call, part, "", builder.cwd)
        return None
    builder.time = moment(part.get("state.time.end") or part.get("time.completed")) or builder.time
    body = _result_text(part)
    _complete_actions(call, part, body, builder.cwd)
    is_command = call.does(Ran)
    code = integer(part.get("state.metadata.exit")) if is_command else None
    output = _whole_result(part, body, hold(body, _result_text), builder.ref.path)
    result = builder.result(call, _outcome(part, body, is_command and code is None), body, output, code)
    if call.outcome is Outcome.REFUSED:
        builder.note(_feedback(part))
    elif call.name == "question":
        builder.answers(_answers(part))
    return result


def _unwrapped(part: Record) -> tuple[str, object]:
    """A script that calls one MCP tool, or none but ours, stands for that call."""
    inner = [(string(call.get("tool")), call.get("input")) for call in mappings(part.get("state.metadata.toolCalls"))]
    ours = [own_replies.bridged(*call) for call in inner]
    if len(inner) == 1 or (inner and all(ours)):
        return next((call for call, action in zip(inner, ours, strict=True) if action and action.asked), inner[0])
    return _name(part), part.get("state.input")


def _complete_actions(call: Call, part: Record, body: str, cwd: str | None) -> None:
    """With what only the result tells. A path is made whole, since the session may move to another folder."""
    applied = [file for file in mappings(part.get("state.metadata.files")) if string(file.get("filePath"))]
    if applied:
        call.actions = tuple(map(_applied_edit, applied))
    is_new = part.get("state.metadata.exists") is False or body.startswith("Created file successfully")
    for action in call.actions:
        if type(action) is Delegated:
            action.agent_id = (
                string(part.get("state.metadata.sessionID") or part.get("state.metadata.sessionId")) or None
            )
    call.actions = tuple(
        Edited(resolved(action.path, cwd), Change.ADDED if is_new else action.change, action.moved_to)
        if type(action) is Edited
        else action
        for action in call.actions
    )


def _applied_edit(file: Record) -> Edited:
    change = _CHANGES.get(string(file.get("type")), Change.MODIFIED)
    return Edited(file["filePath"], change, string(file.get("movePath")) or None)


def _outcome(part: Record, body: str, lacks_exit_code: bool) -> Outcome:
    status, error = part.get("state.status"), _error(part)
    if status == "error":
        type_ = mapping(part.get("state.error")).get("type")
        if type_ == "permission.rejected" or error.startswith(_REFUSALS) or _PLAN_MODE_REFUSAL in error:
            return Outcome.REFUSED
        was_stopped = type_ in ("aborted", "tool.interrupted") or error.startswith("Tool execution aborted")
        return Outcome.INTERRUPTED if was_stopped else Outcome.FAILED
    if status != "completed":
        return Outcome.UNKNOWN
    if part.get("state.metadata.status") == "running":
        return Outcome.RUNNING
    if lacks_exit_code:
        note = body[-_NOTE_CHARS:]
        if "User aborted the command" in note:
            return Outcome.INTERRUPTED
        was_killed = part.get("state.metadata.timeout") or part.get("state.metadata.signal")
        return Outcome.FAILED if was_killed or "after exceeding timeout" in note else Outcome.UNKNOWN
    # A call that the client could not parse is answered by a tool of this name, and a script may catch a failure.
    inner = [call.get("status") for call in mappings(part.get("state.metadata.toolCalls"))]
    return Outcome.FAILED if _name(part) == "invalid" or inner == ["error"] else Outcome.OK


def _feedback(part: Record) -> str:
    """OpenCode 2 records the person's note bare, where a rule's refusal would be."""
    error = _error(part)
    if mapping(part.get("state.error")).get("type") == "permission.rejected" and not error.startswith(_REFUSALS):
        return error
    return error.partition(_FEEDBACK)[2]


def _answers(part: Record) -> list[tuple[str, str, list[str]]]:
    given = part.get("state.metadata.answers")
    questions = mappings(mapping(part.get("state.input")).get("questions"))
    return [
        (
            string(question.get("question")),
            "; ".join(map(flatten, answer)) if isinstance(answer, list) else flatten(answer),
            options_of(question),
        )
        for question, answer in zip(questions, given if isinstance(given, list) else [], strict=False)
    ]


def _whole_result(part: Record, body: str, preview: Text, database: str) -> Text:
    """The whole of a result that the client moved to a file, where that is still there."""
    saved = _SAVED.search(body[-_NOTE_CHARS:])
    if not (recorded := string(part.get("state.metadata.outputPath")) or (saved[1] if saved else "")):
        return preview
    # The recorded path is another machine's if the history was synced, so only its last parts are used.
    names = re.split(r"[/\\]", recorded)
    kind, below = ("shell", names[-2:]) if names[-3:-2] == ["shell"] else ("tool-output", names[-1:])
    folder = os.path.join(os.path.dirname(database), kind)
    try:
        return spilled_text(os.path.join(folder, *below), folder, preview)
    except (OSError, ValueError):
        return preview
