"""Codex's tools, as neutral actions and outcomes."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from hist_bridge.model import Action, Change, Edited, Outcome, Ran, Shell
from hist_bridge.sources.actions import Actions, Delegates, Searches, Tool, ToolTable, first_string, native_shell
from hist_bridge.sources.patches import CHANGES, patch_edits, resolved
from hist_bridge.storage.fields import IMAGE, Record, flatten, integer, mapping, mappings, parse, string
from hist_bridge.text import Text

SHELLS = frozenset(("exec_command", "shell", "shell_command", "local_shell", "container.exec"))
THROWING_SHELL = "shell_command"
PATCH = "apply_patch"
POLL = "write_stdin"
ENCRYPTED = "[encrypted]"

_LABEL_CHARS = 200
_SCRIPT_FLAGS = ("-c", "-ic", "-command", "/c")
_SHELL_PROGRAM = re.compile(r"(?:^|[/\\])(?:(?:ba|z|da|k|fi)?sh|(pwsh|powershell)|(cmd))(?:\.exe)?$", re.IGNORECASE)
_SHELL_PATCH = re.compile(r"\s*(?:cd ([^\n&;]{1,1000})&& *)?apply_?patch\b")
_ESCALATIONS = ("require_escalated", "with_additional_permissions")
_HEADER = re.compile(
    r"(?:Exit code: (-?\d{1,10})\n|Chunk ID: \w+\n)?Wall time: [^\n]{0,40}\n"
    r"(?:Process exited with code (-?\d{1,10})\n)?(?:Process running with session ID (\d{1,20})\n)?"
    r"(?:[A-Z][a-z ]{1,40}: \d{1,20}\n){0,3}Output:\n?"
)
_STATUS_LINE = re.compile(r'[\[{(]?"?(?:(exit(?:[ _]?code)?)|session(?:[ _]?id)?)"?[:= ]{1,3}(-?\d{1,10})[\]})]?', re.I)
_CODE_IN_HEADING = re.compile(r'(?i)\s{0,4}[^\n:]{0,60}?\bexit(?:[ _]?code)?"?[:=] ?(-?\d{1,3})\b[^\n]{0,80}(?:\n|\Z)')
_CUT_RESULT = re.compile(r'\{"chunk_id":"\w+","wall_time_seconds":[\d.e-]+,"(exit_code|session_id)":(-?\d{1,10}),')
_LINE_COUNT = re.compile(r"\ATotal output lines: \d+\n\n(?:Script error:\n)?")
_STOPPED = re.compile(r"(?:Wall time: [^\n]{0,40}\n)?(?:aborted(?: by user|$)|\w+ was cancelled before)")
_REFUSED = re.compile(
    r"rejected by (?:the )?user|user (?:rejected|cancelled) MCP|Rejected\(\\*\"(?!Failed)"
    r"|^(?:patch|exec command) rejected|^approval policy is|^This action was rejected|blocked by (?:policy|\w+ hook)"
)
_BLOCKED = re.compile(r"Command blocked by \w+ hook")
_FAILED = re.compile(
    r"(?:[\w ]{1,40} )?(?:failed|error)\b|unsupported (?:custom tool )?call|err: |(?:invalid|unable to|unknown) ",
    re.IGNORECASE,
)


class Output(NamedTuple):
    """What a tool gave back, without the header that Codex put on it."""

    body: str
    exit_code: int | None = None
    session: str | None = None  # Set while the command goes on running.


def request_of(payload: Record) -> tuple[str, Any]:
    """The tool that a call record names, and its arguments."""
    type_ = payload["type"]
    if type_ == "function_call" or type_ == "custom_tool_call":
        name, arguments = string(payload.get("name")) or "tool", payload.get("arguments", payload.get("input"))
        if type_ == "function_call" and isinstance(arguments, str):
            arguments = parse(arguments) or arguments
        if "namespace" in payload and (space := string(payload["namespace"])).startswith("mcp"):
            name = f"{space.rstrip('_')}__{name.lstrip('_')}"
        return name, arguments
    given = payload.get("action") or payload.get("arguments") or payload.get("revised_prompt")
    return type_.removesuffix("_call"), given


def command_line(command: object) -> str:
    """As it would be typed: without a `bash -lc` wrapper."""
    if not isinstance(command, list):
        return string(command)
    if len(command) > 2 and (
        command[-2] == "-lc" or (command[-2].lower() in _SCRIPT_FLAGS and _SHELL_PROGRAM.search(command[0][-20:]))
    ):
        return string(command[-1])
    if len(command) == 2 and command[0] in (PATCH, "applypatch"):
        return f"{PATCH} <<'PATCH'\n{command[1].strip()}\nPATCH"
    import shlex

    return shlex.join(command)


def shell_of(command: object, named: str, cwd: str | None) -> Shell:
    """The shell whose language `command_line(command)` is in. A call may name one, or leave it to the system."""
    if isinstance(command, list):
        named = string(command[0]) if len(command) > 2 and command_line(command) == command[-1] else "sh"
    if not (named and (program := _SHELL_PROGRAM.search(named[-20:]))):
        return native_shell(cwd)
    return Shell.POWERSHELL if program[1] else Shell.CMD if program[2] else Shell.POSIX


def escalation_in(arguments: Record) -> str | None:
    """The reason given for running a command outside the sandbox, which may be empty. None if it ran inside."""
    asks = arguments.get("sandbox_permissions") in _ESCALATIONS or arguments.get("with_escalated_permissions") is True
    return string(arguments.get("justification")) if asks else None


class _Runs(Tool):
    def text(self, arguments: object) -> str:
        if not isinstance(arguments, dict):
            return flatten(arguments)
        command = arguments.get("cmd") or arguments.get("command")
        return command if type(command) is str else command_line(command)

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        given = mapping(arguments)
        command = given.get("cmd") or given.get("command")
        body = command if type(command) is str else self.text(arguments)
        if (folder := first_string(given, ("workdir", "working_directory"))) and folder != cwd:
            cwd = resolved(folder, cwd)
        if "*** Begin Patch" in body and (patch := _SHELL_PATCH.match(body)):
            return patch_edits(body, resolved(patch[1].strip(" '\""), cwd) if patch[1] else cwd)
        shell = shell_of(command, string(given.get("shell")), cwd)
        reason = escalation_in(given)
        return (Ran(text, cwd, shell=shell, escalation=None if reason is None else Text(reason)),) if body else ()


class _TellsAgent(Tool):
    def text(self, arguments: object) -> str:
        given = mapping(arguments)
        is_encrypted = string(given.get("message")).startswith("gAAAAA")
        return flatten(given | {"message": ENCRYPTED} if is_encrypted else arguments)


class _SpawnsAgent(_TellsAgent, Delegates):
    pass


TOOLS = ToolTable(
    {
        " ".join(SHELLS): _Runs(),
        "spawn_agent spawn_agents_on_csv multi_agent_v1__spawn_agent collaboration__spawn_agent": _SpawnsAgent(),
        "send_message followup_task": _TellsAgent(),
        "grep_files list_mcp_resources list_mcp_resource_templates web__run": Searches(),
    }
)
call_text = TOOLS.text


def local_path(location: str) -> str:
    """A path, which newer releases write as a `file://` URL."""
    if not location.startswith("file://"):
        return location
    path = location[7:]
    if "%" in path:
        from urllib.parse import unquote

        path = unquote(path)
    return path[1:].replace("/", "\\") if path[2:3] == ":" else path


def reported_edits(changes: Record, asked: tuple[Action, ...]) -> tuple[Action, ...]:
    """A file that a patch deletes and adds again is reported as added, though it is only rewritten."""
    deleted = {each.path for each in asked if type(each) is Edited and each.change is Change.DELETED}
    edits = []
    for path, change in sorted(changes.items()):
        type_ = change.get("type") or next(iter(change))
        moved_to = string(mapping(change.get(type_, change)).get("move_path"))
        edit = Edited(local_path(path), CHANGES.get(type_, Change.MODIFIED), local_path(moved_to) or None)
        edits.append(Edited(edit.path) if edit.change is Change.ADDED and edit.path in deleted else edit)
    return tuple(edits)


def changes_text(changes: Record) -> str:
    return flatten([{"file": path} | change for path, change in sorted(changes.items())])


def parts_of(content: object) -> list[str]:
    """The text of each part of a message or an output, with a marker for a picture."""
    if isinstance(content, str):
        return [content]
    if type(content) is list and len(content) == 1 and type(text := content[0].get("text")) is str:
        return [text]
    return [string(part["text"]) if "text" in part else _marker(string(part.get("type"))) for part in mappings(content)]


def _marker(type_: str) -> str:
    if "mage" in type_:
        return IMAGE
    return "[audio]" if "audio" in type_ else ENCRYPTED if type_ == "encrypted_content" else ""


def output_of(payload: Record) -> Output:
    given = payload.get("output")
    if isinstance(given, str):
        text = given
    elif "tools" in payload:
        found = [tool for group in mappings(payload["tools"]) for tool in mappings(group.get("tools")) or [group]]
        text = ", ".join(string(tool.get("name")) for tool in found)
    elif isinstance(given, list | dict):
        text = "\n".join(parts_of(given.get("content") if isinstance(given, dict) else given))
    else:
        raise TypeError(given)
    if text.startswith('{"output":') and isinstance(wrapped := parse(text), dict) and "metadata" in wrapped:
        return Output(string(wrapped["output"]), integer(mapping(wrapped["metadata"]).get("exit_code")))
    start = text.find("\nChunk ID: ") + 1 if text.startswith("Command: ") else 0
    if header := _HEADER.match(text, start):
        if (code := header[1] or header[2]) or header[3]:
            return Output(text[header.end() :], int(code) if code else None, header[3])
        text = text[header.end() :]
    return Output(_blocks_text(text) if text.startswith('[{"') else text)


def _blocks_text(text: str) -> str:
    """Older releases store an MCP result as its content blocks, in JSON."""
    blocks = mappings(parse(text))
    known = blocks and all(block.get("type") in ("text", "image") for block in blocks)
    return "\n".join(parts_of(blocks)) if known else text


def headed_output(part: str) -> Output | None:
    """The result of `shell_command`, which a script gets as text, or as an error if the exit code is not 0."""
    text = _LINE_COUNT.sub("", without_cut_warning(part))
    header = _HEADER.match(text)
    return Output(text[header.end() :], int(header[1])) if header and header[1] else None


def printed_output(part: str) -> Output | None:
    """A command's result, where a script printed it whole, perhaps under a label."""
    part = part[part.find('\n{"chunk_id":', 0, _LABEL_CHARS) + 1 :]
    if not part.startswith("{") or '"output"' not in part:
        return None
    printed = mapping(parse(part))
    for wrapper in ("result", "value"):
        printed = mapping(printed.get(wrapper)) or printed
    code, session = integer(printed.get("exit_code")), integer(printed.get("session_id"))
    if not isinstance(printed.get("output"), str) or (code is None and session is None):
        return None
    return Output(printed["output"], code, str(session) if code is None else None)


def without_cut_warning(part: str) -> str:
    return part.partition("\n\n")[2] if part.startswith("Warning: truncated output") else part


def cut_output(body: str) -> Output | None:
    """A command's result, where a script printed it whole and Codex cut out the middle."""
    start = _CUT_RESULT.match(without_cut_warning(body[:400]))
    return start and (Output(body, int(start[2])) if start[1] == "exit_code" else Output(body, session=start[2]))


def labelled_output(body: str, has_heading: bool) -> Output | None:
    """A command's result, where a script printed its exit code or its session on the first or the last line.

    Only if the script is seen to print a heading with the code may that line have other words too.
    """
    for edge in (body[:80].lstrip().partition("\n")[0], body[-80:].rstrip().rpartition("\n")[2]):
        if label := _STATUS_LINE.fullmatch(edge.removesuffix(" session=")):
            return Output(body, int(label[2])) if label[1] else Output(body, session=label[2])
    heading = _CODE_IN_HEADING.match(body) if has_heading else None
    return Output(body, int(heading[1])) if heading else None


def trouble(body: str) -> Outcome | None:
    """What went wrong, by the words of an output that has no exit code."""
    head = body[:300]
    if _STOPPED.match(head):
        return Outcome.INTERRUPTED
    failed = _FAILED.match(head)
    # A refusal comes after the command that it quotes. In a longer output, the words are someone else's.
    may_be_refusal = failed or len(body) < 600 or head.startswith("`")
    if _BLOCKED.match(head) or (may_be_refusal and _REFUSED.search(body[-600:])):
        return Outcome.REFUSED
    return Outcome.FAILED if failed else None


def mcp_request(item: Record) -> tuple[str, Any]:
    asked = mapping(item.get("invocation")) or item
    server, tool = string(asked.get("server")), string(asked.get("tool"))
    return (f"mcp__{server}__{tool}" if server else tool), asked.get("arguments")


def mcp_result(item: Record) -> tuple[str, bool]:
    """Its text, and whether the call failed."""
    result = mapping(item.get("result"))
    if error := result.get("Err") or item.get("error"):
        return flatten(mapping(error).get("message") or error), True
    result = mapping(result.get("Ok")) or result
    parts = [*parts_of(result.get("content") or item.get("content_items")), flatten(result.get("structuredContent"))]
    failed = result.get("isError") is True or item.get("status") == "failed" or item.get("success") is False
    return "\n".join(filter(None, parts)), failed
