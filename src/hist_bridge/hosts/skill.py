"""The skill and Claude Code's resume command: one flow under two headings. The plugin carries copies of both."""

from __future__ import annotations

from pathlib import Path

SKILL = "continue-foreign"
# All but unlink_thread, which removes something.
_APPROVED_TOOLS = (
    "list_sources",
    "list_conversations",
    "search_conversations",
    "summarize_conversation",
    "get_conversation",
    "list_threads",
    "summarize_thread",
    "get_thread",
    "link_thread",
    "append_to_thread",
)
# Claude Code's names for the server, as `install` registers it and as the plugin does.
_SERVER_NAMES = ("hist-bridge", "plugin_hist-bridge_hist-bridge")

_SKILL_HEADING = """\
---
name: {skill}
description: Pick up a task from another coding agent's conversation through hist-bridge. Use when the user asks to \
continue, resume or take over work begun in another agent or an earlier conversation, as in "continue what Codex was \
doing", "Claude hit its limit, carry on" or "接着 Cursor 那边继续做".
{approvals}
---

# Continue another agent's work
"""
_COMMAND_HEADING = """\
---
description: Continue a task from another agent's conversation · 接着别的 Agent 的会话继续做
argument-hint: "[agent | id | search words]"
{approvals}
---

Continue the work of an earlier conversation. The user named it as follows, or not at all if this is empty:

<named>$ARGUMENTS</named>
"""


def packaged(name: str) -> str:
    """A text file that lies beside the hosts' code."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def skill_text() -> str:
    return _flow_under(_SKILL_HEADING)


def resume_command_text() -> str:
    return _flow_under(_COMMAND_HEADING)


def _flow_under(heading: str) -> str:
    tools = [f"  - mcp__{server}__{tool}" for server in _SERVER_NAMES for tool in _APPROVED_TOOLS]
    return heading.format(skill=SKILL, approvals="\n".join(["allowed-tools:", *tools])) + "\n" + packaged("flow.md")
