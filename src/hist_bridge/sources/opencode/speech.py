"""What the person typed, out of a prompt as OpenCode stores it."""

from __future__ import annotations

import html
import re

USER_COMMAND_NOTICE = "The following tool was executed by the user"
_SUBAGENT_PREFACE = "You are a subagent spawned by another session.\n"
_SKILL_FOLDER = "\nBase directory for this skill: "
_SKILL_END = "are relative to this base directory."
# A built-in command is stored as its template: how that starts, and the words before and after the arguments.
_TEMPLATES = (
    ("/review", "You are a code reviewer. Your job is to review code changes", "\nInput:", "\n---\n\n## Determining"),
    ("/init", "Create or update `AGENTS.md` for this repository.", "(honor these):\n", "\n## How to investigate"),
    ("/init", "Please analyze this codebase and create an AGENTS.md file", "improve it if it's located in ", ""),
)
_GOAL = ("A goal is now active for this session.", "<untrusted_objective>", "</untrusted_objective>")


def typed(stored: str) -> str:
    words = stored.removeprefix(_SUBAGENT_PREFACE).strip()
    return command_in(words) or _unquoted(words)


def command_in(words: str) -> str:
    """The command that was typed, if these words are what the client made of one."""
    for command, start, before, after in _TEMPLATES:
        if words.startswith(start) and before in words:
            rest = words.partition(before)[2]
            arguments = rest.partition(after)[0] if after else rest.partition("\n")[2]
            return f"{command} {arguments.strip()}".strip()
    start, before, after = _GOAL
    if words.startswith(start) and before in words:
        return f"/goal {html.unescape(words.partition(before)[2].partition(after)[0].strip())}"
    folder, _, rest = words.partition(_SKILL_FOLDER)[2].partition("\n")
    if rest.startswith("Relative paths in this skill") and "<skill_content" not in words:
        skill = re.split(r"[/\\]", folder)[-1]
        return f"/{skill} {rest.partition(_SKILL_END)[2].strip()}".strip()
    return ""


def _unquoted(words: str) -> str:
    """`opencode run` stores an argument that has a space inside added quotes."""
    inside = words[1:-1]
    is_quoted = " " in words and words[0] == words[-1] == '"' and '"' not in inside.replace('\\"', "")
    return inside.replace('\\"', '"') if is_quoted else words
