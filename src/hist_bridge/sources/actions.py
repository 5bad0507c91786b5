"""The one table from the names of tools to neutral actions.

Agents copy each other's tools, so one table serves them all. An adapter adds or replaces rows in a `ToolTable` of its
own. Names match in any letter case, with or without `_` and `-`.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from hist_bridge.model import (
    Action,
    Change,
    Delegated,
    Edited,
    Planned,
    Progress,
    Ran,
    RequestedPull,
    Searched,
    SetTodos,
    Shell,
    Todo,
    Viewed,
)
from hist_bridge.redact.patterns import Lazy
from hist_bridge.sources import own_replies
from hist_bridge.sources.patches import patch_edits, resolved
from hist_bridge.storage.fields import Record, flatten, mapping, mappings, string
from hist_bridge.text import Text

Actions = tuple[Action, ...]
Fields = tuple[str, ...]  # The names that an argument may have.

_PATH_FIELDS = (
    "file_path", "filePath", "relativeWorkspacePath", "target_file", "targetFile", "notebook_path", "target_notebook",
    "absolute_path", "path",
)  # fmt: skip
_COMMAND_FIELDS = ("command", "cmd")
_FOLDER_FIELDS = ("workdir", "cwd", "working_directory", "dir_path", "directory")
_NEW_TEXT_FIELDS = ("content", "contents", "new_string", "newString", "new_str", "edits", "patch", "diff")
_PROGRESS = {
    "in_progress": Progress.IN_PROGRESS,
    "blocked": Progress.BLOCKED,
    "completed": Progress.DONE,
    "done": Progress.DONE,
    "cancelled": Progress.DROPPED,
    "deleted": Progress.DROPPED,
}
_PULL_REQUEST_TOOLS = ("create_pull_request", "create_merge_request")  # MCP tools, so the same in every agent.
_REMEMBERED_NAMES = 1024
# Only the first words count, since other errors go on to quote the file.
_NOTHING_TO_CHANGE = Lazy(
    r"(?i)[^\n]{0,40}?(?:no changes to (?:make|apply)\b|old\w{3,7} and new\w{3,7} are (?:identical|exactly the same))"
    r"|no changes made to [^\n]{1,1000}? produced identical"
)


def options_of(question: Record) -> list[str]:
    """Those of a dialog. Each is its label, and on further lines what the agent said that it stands for."""
    texts = (map(option.get, ("label", "description", "preview")) for option in mappings(question.get("options")))
    return ["\n".join(filter(None, map(string, each))) for each in texts]


def first_string(arguments: object, fields: Fields) -> str:
    """The first of these fields that holds any text."""
    if isinstance(arguments, dict):
        for field in fields:
            if (value := arguments.get(field)) and isinstance(value, str):
                return value
    return ""


def progress_of(status: object) -> Progress:
    return _PROGRESS.get(string(status).lower().removeprefix("todo_status_"), Progress.PENDING)


def todos_of(items: object) -> list[Todo]:
    named = ((first_string(item, ("content", "step", "description", "title")), item) for item in mappings(items))
    return [Todo(Text(words), progress_of(item.get("status"))) for words, item in named if words]


def never_ran(error: str) -> bool:
    """Whether the client turned a call down for its name or its arguments, or since its safety check was down."""
    is_misspelt = error.startswith(
        ("failed to parse function arguments", "InputValidationError", "Error: No such tool")
    )
    return is_misspelt or "so auto mode cannot determine the safety of" in error[:200].partition("\n")[0]


def changed_nothing(error: str) -> bool:
    """Whether an edit was turned down only because its new text is the same as the old."""
    return _NOTHING_TO_CHANGE.match(error) is not None


def native_shell(folder: str | None) -> Shell:
    """The shell of a tool that uses whichever the system has."""
    return Shell.POWERSHELL if folder and (folder[1:2] == ":" or folder.startswith("\\")) else Shell.POSIX


class Tool:
    """A row of the table. This plain one is a tool that is known, and does nothing that a card tells of."""

    def text(self, arguments: object) -> str:
        """What a transcript shows of a call."""
        return flatten(arguments)

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        """`text` holds `self.text(arguments)`, perhaps lazily."""
        return ()


class Runs(Tool):
    def __init__(
        self, shell: Shell | None = None, command: Fields = _COMMAND_FIELDS, folder: Fields = _FOLDER_FIELDS
    ) -> None:
        self.shell = shell  # None for the system's own.
        self.command = command
        self.folder = folder

    def text(self, arguments: object) -> str:
        return first_string(arguments, self.command) or flatten(arguments)

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        if (folder := first_string(arguments, self.folder)) and folder != cwd:
            cwd = resolved(folder, cwd)
        return (Ran(text, cwd, shell=self.shell or native_shell(cwd)),)


class Edits(Tool):
    def __init__(self, change: Change = Change.MODIFIED, path: Fields = _PATH_FIELDS) -> None:
        self.change = change
        self.path = path

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        path = first_string(arguments, self.path)
        return (Edited(path, self.change),) if path else ()


class Patches(Tool):
    """Takes the `apply_patch` format, bare or in a field."""

    def __init__(self, patch: Fields = ("input", "patch", "patchText")) -> None:
        self.patch = patch

    def text(self, arguments: object) -> str:
        return first_string(arguments, self.patch) or flatten(arguments)

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        return patch_edits(self.text(arguments), cwd) or Edits().actions(arguments, text, cwd)


class Views(Tool):
    def __init__(self, path: Fields = _PATH_FIELDS) -> None:
        self.path = path

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        path = first_string(arguments, self.path)
        return (Viewed(path) if path else Searched(),)


class Searches(Tool):
    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        return (Searched(),)


class SetsTodos(Tool):
    """Replaces the whole list."""

    def __init__(self, field: str = "todos") -> None:
        self.field = field

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        items = mapping(arguments).get(self.field)
        return (SetTodos(todos_of(items)),) if isinstance(items, list) else ()


class Plans(Tool):
    def __init__(self, plan: Fields = ("plan",)) -> None:
        self.plan = plan

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        plan = first_string(arguments, self.plan)
        return (Planned(Text(plan)),) if plan else ()


class Delegates(Tool):
    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        return (Delegated(),)


# Each key is one or more names.
_COMMON: dict[str, Tool] = {
    "bash": Runs(Shell.POSIX),
    "powershell": Runs(Shell.POWERSHELL),
    "shell local_shell run_shell_command run_terminal_cmd run_terminal_command run_terminal_command_v2": Runs(),
    "edit write multi_edit notebook_edit edit_notebook edit_file edit_file_v2 write_file": Edits(),
    "replace search_replace str_replace multi_str_replace": Edits(),
    "delete delete_file": Edits(Change.DELETED),
    "apply_patch patch": Patches(),
    "read read_file read_file_v2 notebook_read view view_image": Views(),
    "grep glob ls list list_dir list_directory read_many_files rg grep_search search_file_content": Searches(),
    "file_search glob_file_search codebase_search semantic_search code_search tool_search": Searches(),
    "web_search web_fetch google_web_search": Searches(),
    "todo_write write_todos": SetsTodos(),
    "update_plan": SetsTodos("plan"),
    "exit_plan_mode create_plan": Plans(),
    "task task_v2 agent subagent invoke_agent spawn_agent": Delegates(),
}
_PLAIN = Tool()


def _spelling(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


class ToolTable:
    """The common rows, and an adapter's own, which win. A key is one name, or several with spaces between."""

    def __init__(self, own: Mapping[str, Tool] | None = None) -> None:
        rows = (*_COMMON.items(), *(own or {}).items())
        self._rows = {_spelling(name): tool for names, tool in rows for name in names.split()}
        self.row = lru_cache(_REMEMBERED_NAMES)(self._look_up)

    def _look_up(self, name: str) -> Tool | None:
        return self._rows.get(_spelling(name))

    def text(self, name: str, arguments: object) -> str:
        """What a transcript shows of a call: a command or a patch bare, anything else as `name: value` lines."""
        return (self.row(name) or _PLAIN).text(arguments)

    def actions(self, name: str, arguments: object, text: Text, cwd: str | None) -> Actions:
        if tool := self.row(name):
            return tool.actions(arguments, text, cwd)
        if name.endswith(_PULL_REQUEST_TOOLS):
            return (RequestedPull(),)
        return (ours,) if (ours := own_replies.bridged(name, arguments)) else ()

    def hides_work(self, name: str, arguments: object) -> bool:
        """Whether this is a client's tool that has no row, and yet seems to run a command or to change a file."""
        if self.row(name) or name.lower().startswith("mcp") or "__" in name:
            return False
        given: Record = mapping(arguments)
        edits = first_string(given, _PATH_FIELDS) and any(field in given for field in _NEW_TEXT_FIELDS)
        return bool(edits or first_string(given, _COMMAND_FIELDS))
