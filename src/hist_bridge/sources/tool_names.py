"""What the name of a tool says, where no adapter knows the tool."""

from __future__ import annotations

from hist_bridge.model import Kind, Message, Outcome
from hist_bridge.redact.patterns import Lazy

# An MCP tool as clients spell one, and not a browser's. The verb is not in the server's part of the name.
_CHANGES_SOMETHING = Lazy(
    r"(?i)(?=mcp|_|.*__)(?!.*(?:tabs?|browser)_).*(?<![a-z])"
    r"(?:create|update|save|delete|remove|add|write|edit|replace|insert|rename|apply|merge|send|reply)(?![a-z])(?!.*__)"
)


def suggests_a_change(message: Message) -> bool:
    """Whether it is a call that worked, to an MCP tool whose name says that it changes something."""
    call = message.call if message.kind is Kind.CALL else None
    return bool(call and call.outcome is Outcome.OK and not call.actions and _CHANGES_SOMETHING.match(call.title))
