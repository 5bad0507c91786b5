"""OpenCode's tools, as neutral actions and outcomes. A part here is its copied fields, by path."""

from __future__ import annotations

import os

from hist_bridge.model import Action, Call, Change, Delegated, Edited, Outcome, Progress, Ran, SetTodos, Todo
from hist_bridge.sources import echoes
from hist_bridge.sources.patches import patch_edits
from hist_bridge.storage.fields import Record, flatten, integer, mapping, mappings, string
from hist_bridge.storage.files import spilled_text
from hist_bridge.text import Text

SHELLS = ("bash", "shell")
_EDITORS = ("edit", "write", "multiedit")
_PATCHERS = ("apply_patch", "patch")
_CHANGES = {"add": Change.ADDED, "delete": Change.DELETED}
_PROGRESS = {"in_progress": Progress.IN_PROGRESS, "completed": Progress.DONE, "cancelled": Progress.DROPPED}
_REFUSALS = ("The user rejected permission", "The user has specified a rule", "The user dismissed")
_FEEDBACK = "with the following feedback:"
_NOTE_CHARS = 400  # The client's own note on a command comes at the end of the output.


def arguments_text(part: Record) -> str:
    arguments = mapping(part.get("state.input"))
    if part.get("tool") in SHELLS:
        return string(arguments.get("command"))
    return string(arguments.get("patchText")) or flatten(arguments)


def result_text(part: Record) -> str:
    return string(part.get("state.output")) or string(part.get("state.error"))


def spilled(part: Record, preview: Text, database: str) -> Text:
    """The whole of a result that the client moved to a file, where that is still there."""
    # The recorded path is another machine's if the history was synced, so only its last part is used.
    name = string(part.get("state.metadata.outputPath")).replace("\\", "/").rpartition("/")[2]
    folder = os.path.join(os.path.dirname(database), "tool-output")
    try:
        return spilled_text(os.path.join(folder, name), folder, preview) if name else preview
    except (OSError, ValueError):
        return preview


def call_of(part: Record, text: Text, cwd: str | None, by_user: bool) -> Call:
    name, arguments = string(part.get("tool")) or "tool", mapping(part.get("state.input"))
    actions: tuple[Action, ...]
    if name in SHELLS:
        actions = (Ran(text, string(arguments.get("workdir")) or cwd, by_user),)
    elif name in _EDITORS and (path := string(arguments.get("filePath"))):
        actions = (Edited(path, Change.ADDED if part.get("state.metadata.exists") is False else Change.MODIFIED),)
    elif name in _PATCHERS:
        actions = _patched(part, string(arguments.get("patchText")))
    elif name == "todowrite":
        actions = (SetTodos([_todo(item) for item in mappings(arguments.get("todos"))]),)
    elif name == "task":
        actions = (Delegated(string(part.get("state.metadata.sessionId")) or None),)
    else:
        actions = (ours,) if (ours := echoes.bridged(name, arguments)) else ()
    code = integer(part.get("state.metadata.exit")) if name in SHELLS else None
    return Call(name, actions, _outcome(part, name in SHELLS, code), code)


def _todo(item: Record) -> Todo:
    return Todo(Text(string(item.get("content"))), _PROGRESS.get(string(item.get("status")), Progress.PENDING))


def _patched(part: Record, patch: str) -> tuple[Action, ...]:
    """A patch that failed lists no files, but its text names them."""
    if files := [file for file in mappings(part.get("state.metadata.files")) if string(file.get("filePath"))]:
        return tuple(
            Edited(
                f["filePath"], _CHANGES.get(string(f.get("type")), Change.MODIFIED), string(f.get("movePath")) or None
            )
            for f in files
        )
    return patch_edits(patch, None)


def _outcome(part: Record, is_command: bool, code: int | None) -> Outcome:
    status = part.get("state.status")
    if status == "error":
        error = string(part.get("state.error")).removeprefix("Error: ")
        if error.startswith(_REFUSALS):
            return Outcome.REFUSED
        return Outcome.INTERRUPTED if error.startswith("Tool execution aborted") else Outcome.FAILED
    if status != "completed":
        return Outcome.RUNNING if status in ("pending", "running") else Outcome.UNKNOWN
    if is_command and code is None:
        note = result_text(part)[-_NOTE_CHARS:]
        if "User aborted the command" in note:
            return Outcome.INTERRUPTED
        return Outcome.FAILED if "after exceeding timeout" in note else Outcome.UNKNOWN
    # A call that the client could not parse is answered by a tool of this name.
    return Outcome.FAILED if code or part.get("tool") == "invalid" else Outcome.OK


def said_in_result(call: Call, part: Record) -> str:
    """A rejection note or the answers to a dialog."""
    if call.outcome is Outcome.REFUSED:
        return result_text(part).partition(_FEEDBACK)[2].strip()
    answers = part.get("state.metadata.answers")
    if call.name != "question" or not isinstance(answers, list):
        return ""
    questions = mappings(mapping(part.get("state.input")).get("questions"))
    pairs = zip(questions, (flatten(answer).replace("\n", "; ") for answer in answers), strict=False)
    return "\n".join(f"{string(question.get('question'))} → {answer}" for question, answer in pairs if answer)
