"""Claude Code's tools, as neutral actions and outcomes."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from hist_bridge.model import Action, Call, Change, Delegated, Edited, Outcome, Planned, Progress, Ran, SetTodos, Todo
from hist_bridge.sources import echoes
from hist_bridge.sources.base import Ref
from hist_bridge.sources.claude.speech import inside, marker
from hist_bridge.storage.fields import Record, flatten, integer, mapping, mappings, string
from hist_bridge.storage.files import spilled_text
from hist_bridge.text import Text

SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_PROGRESS = {"in_progress": Progress.IN_PROGRESS, "completed": Progress.DONE, "deleted": Progress.DROPPED}
_REFUSALS = (
    "The user doesn't want to", "User rejected", "Permission to use", "Permission for this", "Hook PreToolUse",
    "PreToolUse:", "Claude requested permissions", "This command requires approval", "Blocked:",
)  # fmt: skip
_STOPS = ("[Request interrupted", "Interrupted by user", "Cancelled: parallel", "Sibling tool")
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})")
_FINAL_CODE = re.compile(r"(?:exit code:? |<exit_code>)(-?\d{1,10})")
_BACKGROUND = re.compile(r"Command (?:running in|was manually|did not complete)[^\n]{0,200}?\bID: (\w+)")
_SPILL = re.compile(r"saved to:? ([^\n]{1,1000}?\.(?:txt|json))")
_NOTE = re.compile(r"(?:the user said|reason for the rejection):\s*(.+)", re.DOTALL)


def arguments_text(record: Record, index: int) -> str:
    block = record["message"]["content"][index]
    arguments = block.get("input")
    return string(mapping(arguments).get("command")) if block.get("name") in SHELLS else flatten(arguments)


def result_text(record: Record, index: int) -> str:
    content = record["message"]["content"][index].get("content")
    if isinstance(content, str):
        text = content
    else:
        details = mapping(record.get("toolUseResult"))
        # A subagent's report comes clean here, and with the client's advice appended in the block.
        blocks = mappings(details.get("content")) if "agentId" in details else None
        parts = (
            string(b.get("text") or b.get("tool_name")) or marker(b.get("type")) for b in blocks or mappings(content)
        )
        text = "\n".join(filter(None, parts))
    while text[-40:].rstrip().endswith("</system-reminder>") and (start := text.rfind("<system-reminder>")) >= 0:
        text = text[:start].rstrip()
    if text.startswith("<tool_use_error>"):
        return inside("tool_use_error", text)
    start = text.rfind("\n") + 1
    return text[: max(start - 1, 0)] if text.startswith("Shell cwd was reset to ", start) else text


def spilled(body: str, preview: Text, ref: Ref) -> Text:
    """The whole of a result that the client moved to a file, where that is still there."""
    if not body.startswith(("<persisted-output>", "Error: result (")) or not (found := _SPILL.search(body[:2000])):
        return preview
    # The recorded path is another machine's if the history was synced, so only its last parts are used.
    *_, session, _, name = ["", "", *re.split(r"[/\\]", found[1])]
    project = os.path.join(ref.root, os.path.relpath(ref.path, ref.root).split(os.sep)[0])
    for folder in (ref.path.removesuffix(".jsonl"), os.path.join(project, session)):
        path = os.path.join(folder, "tool-results", name)
        if os.path.isfile(path):
            return spilled_text(path, ref.root, preview)
    return preview


def actions_of(name: str, arguments: Record, text: Text, cwd: str | None) -> tuple[Action, ...]:
    if name in SHELLS:
        return (Ran(text, cwd),)
    if name in _EDITORS:
        path = string(arguments.get("file_path") or arguments.get("notebook_path"))
        return (Edited(path),) if path else ()
    if name == "TodoWrite":
        todos = mappings(arguments.get("todos"))
        return (SetTodos([Todo(Text(string(todo.get("content"))), progress(todo)) for todo in todos]),)
    if name == "ExitPlanMode" and (plan := string(arguments.get("plan"))):
        return (Planned(Text(plan)),)
    if name in ("Agent", "Task", "Workflow"):
        return (Delegated(),)
    return (ours,) if (ours := echoes.bridged(name, arguments)) else ()


def progress(item: Record) -> Progress:
    return _PROGRESS.get(string(item.get("status")), Progress.PENDING)


def settle(call: Call, block: Record, record: Record, body: str) -> str | None:
    """Set a call's outcome from its result. If it goes on in the background, the id under which it does."""
    details = mapping(record.get("toolUseResult"))
    if block.get("is_error") or details.get("interrupted") is True:
        _settle_failure(call, record, body, details.get("interrupted") is True)
        return None
    call.outcome = Outcome.OK
    action = call.actions[0] if call.actions else None
    if type(action) is Ran:
        started = _BACKGROUND.match(body)
        if task := string(details.get("backgroundTaskId")) or (started and started[1]):
            call.outcome = Outcome.RUNNING
            return task
    elif type(action) is Edited and (details.get("type") == "create" or body.startswith("File created")):
        action.change = Change.ADDED
    elif type(action) is Delegated:
        action.agent_id = string(details.get("agentId")) or None
        if details.get("isAsync") or details.get("status") == "async_launched":
            call.outcome = Outcome.RUNNING
            return action.agent_id or string(details.get("taskId"))
    elif call.name == "ExitPlanMode" and (plan := string(details.get("plan"))):
        call.actions = (Planned(Text(plan)),)
    return None


def _settle_failure(call: Call, record: Record, body: str, interrupted: bool) -> None:
    denial = string(record.get("toolDenialKind"))
    code = _EXIT_CODE.match(body)
    # Esc on a running call is recorded as a rejection, with this correction after it.
    interrupted = interrupted or (body.startswith(_REFUSALS) and "stopped while running" in body)
    if interrupted or "interrupt" in denial or body.startswith(_STOPS) or (code and _STOPS[0] in body[-200:]):
        call.outcome = Outcome.INTERRUPTED
    elif denial or body.startswith(_REFUSALS):
        call.outcome = Outcome.REFUSED
    else:
        call.outcome, call.exit_code = Outcome.FAILED, int(code[1]) if code else None


def settle_background(call: Call, report: str, details: Record) -> bool:
    """Whether a notification or a poll says that a background call has ended; if so, it gets its outcome."""
    status = inside("status", report) or string(details.get("status"))
    if status in ("killed", "stopped"):
        call.outcome = Outcome.INTERRUPTED
    elif status in ("completed", "failed"):
        code = _FINAL_CODE.search(report[:2000])
        call.exit_code = int(code[1]) if code else integer(details.get("exitCode"))
        call.outcome = Outcome.FAILED if status == "failed" or call.exit_code else Outcome.OK
    return call.outcome is not Outcome.RUNNING


def said_in_result(call: Call, record: Record, body: str) -> str:
    """A rejection note or the answers to a dialog."""
    if call.outcome in (Outcome.REFUSED, Outcome.INTERRUPTED):
        note = _NOTE.search(body)
        return string(record.get("userFeedback")) or (
            note[1].partition("\n\nNote: The user's")[0].strip() if note else ""
        )
    if call.name != "AskUserQuestion":
        return ""
    answers = mapping(mapping(record.get("toolUseResult")).get("answers"))
    pairs = list(answers.items()) or re.findall(r'"([^"]{1,1000})"="([^"]*)"', body)
    return "\n".join(f"{question} → {flatten(answer)}" for question, answer in pairs)


@dataclass(slots=True)
class TaskChange:
    """TaskCreate or TaskUpdate. They are replayed along the live branch, since a rewind drops some."""

    id: str
    subject: str
    progress: Progress | None

    @classmethod
    def of(cls, arguments: Record) -> TaskChange:
        status = progress(arguments) if "status" in arguments else None
        return cls(str(arguments.get("taskId", "")), string(arguments.get("subject")), status)

    def learn_id(self, record: Record, body: str) -> None:
        created = re.match(r"Task #(\w+)", body)
        given = mapping(mapping(record.get("toolUseResult")).get("task")).get("id")
        self.id = self.id or str(given or (created[1] if created else ""))

    def apply(self, tasks: dict[str, Todo]) -> None:
        if old := tasks.get(self.id):
            tasks[self.id] = Todo(Text(self.subject) if self.subject else old.text, self.progress or old.progress)
        elif self.subject:
            tasks[self.id] = Todo(Text(self.subject), self.progress or Progress.PENDING)
