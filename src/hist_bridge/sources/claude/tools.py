"""Claude Code's tools, as neutral actions and outcomes."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from hist_bridge.model import Call, Change, Delegated, Edited, Outcome, Planned, Progress, Ran, Shell, Todo
from hist_bridge.redact.patterns import Lazy
from hist_bridge.sources.actions import (
    Delegates,
    Edits,
    Runs,
    Searches,
    Tool,
    ToolTable,
    Views,
    first_string,
    never_ran,
    progress_of,
)
from hist_bridge.sources.base import Ref
from hist_bridge.sources.claude.speech import inside, marker
from hist_bridge.storage.fields import Record, flatten, integer, mapping, mappings, string
from hist_bridge.storage.files import spilled_text
from hist_bridge.structs import struct
from hist_bridge.text import Text

TOOLS = ToolTable(
    {
        "mcp__workspace__bash": Runs(Shell.POSIX),  # Cowork's.
        "mcp__acp__Edit mcp__acp__Write": Edits(),  # An editor's, such as Zed's.
        "mcp__acp__Read": Views(),
        "Workflow": Delegates(),
        "LSP": Searches(),
        "Monitor Skill SlashCommand": Tool(),
    }
)
_REFUSALS = (
    "The user doesn't want to", "User rejected", "Permission to use", "Permission for this", "Hook PreToolUse",
    "PreToolUse:", "Claude requested permissions", "This command requires approval", "Blocked:",
)  # fmt: skip
CANCELLATIONS = ("Cancelled: parallel", "Sibling tool")  # By the client, when a call beside this one failed.
_STOPS = ("[Request interrupted", "Interrupted by user", *CANCELLATIONS)
_EXIT_CODE = Lazy(r"Exit code (-?\d{1,10})")
_SHELLS = ("Bash", "PowerShell")
_GIVES_EXIT_CODES = Lazy(r"2\.[1-9]|[3-9]\.")  # These releases start the error of any command that ran with its code.
_BREAKDOWN = Lazy(r"E[A-Z]{3,12}: |Command ")  # A full disk, or a time limit: a failure, though it has no code.
# A subagent that a limit or the API stopped is called completed, and these words are all its result.
_DIED = Lazy(r"(?:Skill .{0,120}\s{1,9}Result:\s{1,9})?(?:API Error: |You've hit your |You're out of extra usage)")
_DEATH_CHARS = 800
_FINAL_CODE = Lazy(r"(?:exit code:? |<exit_code>)(-?\d{1,10})")
_BACKGROUND = re.compile(r"Command (?:running in|was manually|did not complete)[^\n]{0,200}?\bID: (\w+)")
_RESUMED = Lazy(r'Agent "(a[0-9a-f]{1,40})" [^;]{1,100}; resumed ')
_SPILL = Lazy(r"saved to:? ([^\n]{1,1000}?\.(?:txt|json))")


class CallOutcome(NamedTuple):
    outcome: Outcome
    exit_code: int | None = None
    task: str = ""  # The id under which it goes on in the background.


def entry_of(record: Record) -> Record:
    """The record itself, or the subagent's record that a `progress` one holds."""
    entry: Record = record if "message" in record else record["data"]["message"]
    return entry


def arguments_text(record: Record, index: int) -> str:
    block = entry_of(record)["message"]["content"][index]
    return TOOLS.text(string(block.get("name")), block.get("input"))


def result_text(record: Record, index: int) -> str:
    entry = entry_of(record)
    content = entry["message"]["content"][index].get("content")
    if isinstance(content, str):
        text = content
    elif isinstance(content, dict):
        text = flatten(content)
    else:
        details = mapping(entry.get("toolUseResult"))
        # A subagent's report comes clean here, and with the client's advice appended in the block.
        blocks = mappings(details.get("content")) if "agentId" in details else None
        parts = (
            first_string(b, ("text", "tool_name", "url")) or marker(b.get("type")) for b in blocks or mappings(content)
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


def polled_task(arguments: object) -> str:
    return first_string(arguments, ("task_id", "bash_id", "shell_id"))


def verdict_on(call: Call, is_error: bool, entry: Record, body: str) -> CallOutcome:
    """What a result says of its call. The call's action is completed with what only the result tells."""
    verdict = _stated_verdict(call, is_error, entry, body)
    has_died = verdict.outcome is Outcome.OK and _has_died(call, body)
    return CallOutcome(Outcome.FAILED) if has_died else verdict


def _has_died(call: Call, result: str) -> bool:
    return call.does(Delegated) and len(result) < _DEATH_CHARS and bool(_DIED.match(result))


def _stated_verdict(call: Call, is_error: bool, entry: Record, body: str) -> CallOutcome:
    details = mapping(entry.get("toolUseResult"))
    if is_error or details.get("interrupted") is True:
        return _failure(call, entry, body, details.get("interrupted") is True)
    if agent_id := _agent_set_to_work(call, details):
        call.actions = (Delegated(agent_id),)
        is_running = call.name == "SendMessage" or details.get("background")
        return CallOutcome(Outcome.RUNNING, task=agent_id) if is_running else CallOutcome(Outcome.OK)
    action = call.actions[0] if call.actions else None
    if type(action) is Ran:
        return _command_verdict(action, details, body)
    if type(action) is Edited and (details.get("type") == "create" or body.startswith("File created")):
        action.change = Change.ADDED
    elif type(action) is Delegated:
        action.agent_id = string(details.get("agentId")) or None
        action.needs_transcript &= details.get("totalToolUseCount") != 0
        if details.get("isAsync") or details.get("status") == "async_launched":
            return CallOutcome(Outcome.RUNNING, task=action.agent_id or string(details.get("taskId")))
        if details.get("status") == "teammate_spawned":
            return CallOutcome(Outcome.RUNNING, task=string(details.get("name")))
    elif call.name == "ExitPlanMode" and (plan := string(details.get("plan"))):
        call.actions = (Planned(Text(plan)),)
    return CallOutcome(Outcome.OK)


def _agent_set_to_work(call: Call, details: Record) -> str:
    """The id of the subagent that a skill was forked into, or that a message woke again."""
    if call.name == "Skill" and details.get("status") == "forked":
        return string(details.get("agentId"))
    if call.name != "SendMessage":
        return ""
    woken = _RESUMED.match(string(details.get("message")))
    return string(details.get("resumedAgentId")) or (woken[1] if woken else "")


def _command_verdict(ran: Ran, details: Record, body: str) -> CallOutcome:
    started = _BACKGROUND.match(body)
    if task := string(details.get("backgroundTaskId")) or (started and started[1]):
        return CallOutcome(Outcome.RUNNING, task=task)
    # The client calls exit code 1 a success if the last program is grep, diff, find or test, whichever one gave it.
    # In PowerShell it also explains robocopy's codes, which are successes.
    meaning = details.get("returnCodeInterpretation")
    if meaning and (ran.shell is Shell.POSIX or meaning == "No matches found"):
        return CallOutcome(Outcome.FAILED, 1)
    return CallOutcome(Outcome.OK)


def _was_held_back(entry: Record, body: str) -> bool:
    """Of a command's error without an exit code. Guards, hooks and hosts each word their refusal in their own way."""
    gives_codes = _GIVES_EXIT_CODES.match(string(entry.get("version")))
    return bool(gives_codes) and entry.get("toolUseResult") == f"Error: {body}" and not _BREAKDOWN.match(body)


def _failure(call: Call, entry: Record, body: str, interrupted: bool) -> CallOutcome:
    code, denial = _EXIT_CODE.match(body), string(entry.get("toolDenialKind"))
    # Esc on a running call is recorded as a rejection, with this correction after it.
    interrupted = interrupted or (body.startswith(_REFUSALS) and "stopped while running" in body)
    interrupted = interrupted or bool(code and _STOPS[0] in body[:100] + body[-200:])
    if interrupted or "interrupt" in denial or body.startswith(_STOPS):
        return CallOutcome(Outcome.INTERRUPTED)
    if never_ran(body):
        return CallOutcome(Outcome.FAILED)
    if denial or body.startswith(_REFUSALS) or (not code and call.name in _SHELLS and _was_held_back(entry, body)):
        return CallOutcome(Outcome.REFUSED)
    return CallOutcome(Outcome.FAILED, int(code[1]) if code else None)


def verdict_on_background(call: Call, news: str, details: Record) -> CallOutcome | None:
    """How a background call ended, if a notification or a poll says that it has."""
    status = inside("status", news) or string(details.get("status"))
    if status in ("killed", "stopped"):
        return CallOutcome(Outcome.INTERRUPTED)
    if status not in ("completed", "failed"):
        return None
    if _has_died(call, inside("result", news)):
        return CallOutcome(Outcome.FAILED)
    stated = _FINAL_CODE.search(news[:2000]) if call.does(Ran) else None  # A subagent's report may mention one.
    code = int(stated[1]) if stated else integer(details.get("exitCode"))
    return CallOutcome(Outcome.FAILED if status == "failed" or code else Outcome.OK, code)


@struct()
class TaskChange:
    """TaskCreate or TaskUpdate. They are replayed along the live branch, since a rewind drops some."""

    id: str
    subject: str
    description: str
    progress: Progress | None
    is_creation: bool = False

    @classmethod
    def of(cls, arguments: Record) -> TaskChange:
        status = progress_of(arguments["status"]) if "status" in arguments else None
        subject, description = string(arguments.get("subject")), string(arguments.get("description"))
        return cls(str(arguments.get("taskId", "")), subject, description, status)

    @classmethod
    def listed(cls, details: Record) -> list[TaskChange]:
        """TaskList also knows what subagents and other sessions did to the list."""
        return [cls.of(task | {"taskId": task.get("id", "")}) for task in mappings(details["tasks"])]

    def learn_id(self, record: Record, body: str) -> None:
        created = re.match(r"Task #(\w+)", body)
        given = mapping(mapping(record.get("toolUseResult")).get("task")).get("id")
        if not self.id:
            self.id, self.is_creation = str(given or (created[1] if created else "")), True

    def apply(self, tasks: dict[str, TaskChange]) -> None:
        if self.is_creation and self.id and self.id in tasks:  # The numbers start again with a new list.
            tasks.clear()
        if old := tasks.get(self.id):
            subject, description = self.subject or old.subject, self.description or old.description
            tasks[self.id] = TaskChange(self.id, subject, description, self.progress or old.progress)
        elif self.subject:
            tasks[self.id] = self

    def todo(self) -> Todo:
        """The subject is only a title. The steps are in the description."""
        text = self.subject if self.description in self.subject else f"{self.subject}: {self.description}"
        return Todo(Text(text), self.progress or Progress.PENDING)
