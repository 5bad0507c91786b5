"""What the names of a tool and of its arguments say, where its actions say nothing."""

from __future__ import annotations

from hist_bridge.model import Bridged, Call, Edited, Kind, Message, Outcome, Planned, SetTodos
from hist_bridge.redact.patterns import Lazy

# An MCP tool as clients spell one, and not a browser's. The verb is not in the server's part of the name.
_CHANGES_SOMETHING = Lazy(
    r"(?i)(?=mcp|_|.*__)(?!.*(?:tabs?|browser)_).*(?<![a-z])"
    r"(?:create|update|save|delete|remove|add|write|edit|replace|insert|rename|apply|merge|send|reply)(?![a-z])(?!.*__)"
)
_HOUSEKEEPING = Lazy(
    r"(?i)ask_?user(?:_?questions?)?|request_user_input|enter_?plan_?mode|tool_?search|skill|report_intent"
)
_EDIT_FRAME = Lazy(r"\A(?:replace_all: False|\*{3} Begin Patch)\n|\n(?:replace_all: False|\*{3} End Patch)\n?\Z")
_VIEW_OPTION = Lazy(r"(?m)\n(?:output_mode|head_limit|-[nABC]): \w+$")


def without_view_options(arguments: str) -> str:
    """Those of a search that only say how to show what it finds."""
    return _VIEW_OPTION.compiled.sub("", arguments)


def change_alone(call: Call, arguments: str) -> str:
    """Those of an edit, without the lines that only frame it or name its file."""
    lines = _EDIT_FRAME.compiled.sub("", arguments).split("\n")
    own = {f"{key}: {each.path}" for each in call.actions if type(each) is Edited for key in ("file_path", "filePath")}
    return "\n".join(lines[lines[0] in own : len(lines) - (lines[-1] in own)])


def is_housekeeping(call: Call) -> bool:
    """Whether it only kept a list or a plan, held a dialog, changed the mode, or loaded a tool, a skill or a card."""
    is_named_so = call.outcome is Outcome.OK and bool(_HOUSEKEEPING.fullmatch(call.name))
    return is_named_so or call.does(SetTodos, Planned, Bridged)


def suggests_a_change(message: Message) -> bool:
    """Whether it is a call that worked, to an MCP tool whose name says that it changes something."""
    call = message.call if message.kind is Kind.CALL else None
    return bool(call and call.outcome is Outcome.OK and not call.actions and _CHANGES_SOMETHING.match(call.title))
