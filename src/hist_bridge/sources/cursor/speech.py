"""The queries that Cursor writes in the person's name, and its reports of a failed request."""

from __future__ import annotations

from hist_bridge.model import Outcome, Planned
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.text import Text

_OWN_QUERIES = (
    "Briefly inform the user about the task result",
    "Perform any necessary follow-up actions in response to",
    "The beginning of the above subagent result is already visible to the user.",
    "If the available MCP tools do not fully support what the user asked you to do",
)
_BUILD = "Implement the plan as specified, it is attached for your reference."
_ABORTED = ("USER_ABORTED", "User aborted request")


def add_query(builder: ConversationBuilder, words: str, text: Text, is_simulated: bool = False) -> None:
    """The Build button sends the plan's name or a note, then stock words. Pressing it approves the plan."""
    before, pressed_build, _ = words.partition(_BUILD)
    if pressed_build:
        _approve_last_plan(builder)
        builder.prompt(f"[Build the plan] {before.strip()}".strip())
    elif words and not is_simulated and not words.startswith(_OWN_QUERIES):
        builder.prompt(words, text)


def _approve_last_plan(builder: ConversationBuilder) -> None:
    for message in reversed(builder.messages):
        if (call := message.call) and call.does(Planned):
            call.outcome = Outcome.OK
            return


def is_abort(error: str) -> bool:
    return any(sign in error for sign in _ABORTED)


def add_failure(builder: ConversationBuilder, words: str, code: str = "") -> None:
    if is_abort(f"{code} {words}"):
        builder.interruption()
    else:
        builder.failure(words, code)
