"""Cursor's tools as neutral actions. The IDE and the CLI name them differently."""

from __future__ import annotations

from hist_bridge.model import Action, Change, Delegated, Edited, Planned, Progress, Ran, Todo
from hist_bridge.sources import echoes
from hist_bridge.sources.patches import patch_edits
from hist_bridge.storage.fields import IMAGE, Record, embedded, flatten, mapping, mappings, string
from hist_bridge.text import Text

SHELLS = ("run_terminal_cmd", "run_terminal_command", "run_terminal_command_v2", "Shell")
TODO_WRITERS = ("todo_write", "TodoWrite")
_EDITORS = (
    "edit_file", "edit_file_v2", "search_replace", "write", "apply_patch", "MultiEdit", "edit_notebook", "reapply",
    "Write", "StrReplace", "MultiStrReplace", "Edit", "EditNotebook", "ApplyPatch",
)  # fmt: skip
_PATHS = ("relativeWorkspacePath", "file_path", "target_file", "target_notebook", "targetFile", "path")
_PROGRESS = {"in_progress": Progress.IN_PROGRESS, "completed": Progress.DONE, "cancelled": Progress.DROPPED}


def actions_of(name: str, arguments: Record, text: Text) -> tuple[Action, ...]:
    if name in SHELLS:
        return (Ran(text, string(arguments.get("cwd") or arguments.get("working_directory")) or None),)
    if name in _EDITORS or name in ("delete_file", "Delete"):
        if path := next(filter(None, (string(arguments.get(key)) for key in _PATHS)), ""):
            return (Edited(path, Change.MODIFIED if name in _EDITORS else Change.DELETED),)
        return patch_edits(string(arguments.get("patch") or arguments.get("input")), None)
    if name in ("task", "task_v2", "Task", "Subagent"):
        return (Delegated(),)
    if name in ("create_plan", "CreatePlan") and (plan := string(arguments.get("plan"))):
        return (Planned(Text(plan)),)
    if name in ("CallMcpTool", "call_mcp_tool"):
        name = f"{string(arguments.get('server'))}-{string(arguments.get('toolName'))}"
        arguments = embedded(arguments.get("arguments"))
    return (ours,) if (ours := echoes.bridged(name, arguments.get("args") or arguments)) else ()


def todos_of(items: list[Record]) -> list[Todo]:
    return [Todo(Text(words), _progress(item)) for item in items if (words := string(item.get("content")))]


def _progress(item: Record) -> Progress:
    return _PROGRESS.get(string(item.get("status")).lower().removeprefix("todo_status_"), Progress.PENDING)


def content_text(reply: object) -> str:
    """The words of an MCP server's reply."""
    if blocks := mappings(mapping(reply).get("content")):
        return "\n".join(IMAGE if b.get("type") == "image" else string(b.get("text")) or flatten(b) for b in blocks)
    return flatten(reply)


def model_named(name: object) -> str:
    """`default` is the Auto setting, not a model."""
    return "" if name == "default" else string(name)
