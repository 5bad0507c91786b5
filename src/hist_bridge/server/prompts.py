"""The `resume` prompt, which several hosts offer as a slash command."""

from __future__ import annotations

from mcp.server.mcpserver.prompts.base import Prompt, PromptArgument


def _resume(what: str = "") -> str:
    # Hosts record this as the person's words, and later cards quote it. So it says no more than they asked for.
    named = what.strip()
    which = f"the conversation that I mean by: {named}" if named else "the newest other conversation in this project"
    return f"With hist-bridge, and in that conversation's language, continue the work of {which}"


def resume_prompt() -> Prompt:
    what = PromptArgument(name="what", description="An agent, an id or a topic. By default, the newest work here.")
    return Prompt(
        name="resume",
        title="Resume",
        description="Continue a task from another agent's conversation · 接着别的 Agent 的会话继续做",
        arguments=[what],
        fn=_resume,
        icons=None,
        context_kwarg=None,
        meta=None,
    )
