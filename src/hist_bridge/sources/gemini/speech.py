"""What a person said, out of the messages that Gemini CLI types `user`."""

from __future__ import annotations

import re

from hist_bridge.redact.patterns import Lazy
from hist_bridge.storage.fields import IMAGE, Record, mapping, mappings, moment, string

_CONTEXT_TAGS = ("session_context", "loaded_context", "hook_context")
_CONTEXT_STARTS = tuple(f"<{tag}>" for tag in _CONTEXT_TAGS)
PLAN_MODE_LEFT = "User has manually exited Plan Mode."
_INJECTED = (
    PLAN_MODE_LEFT,
    "System: Potential loop detected",
    "System: Please continue.",
    "[System: You ",
    "[Continuing from previous AI thoughts",
    "Here is the user's editor context as a JSON object",
    "Here is a summary of changes in the user's editor context",
)
_ATTACHED = "--- Content from referenced files ---"
_STEERING = "User steering update:\n<user_input>\n"
_SHELL = "I ran the following shell command:\n```sh\n"
_SHELL_OUTPUT = "\n```\n\nThis produced the following result:\n```\n"
_WORKSPACES = Lazy(r"\*\*Workspace Directories:\*\*((?:\n {1,8}- [^\n]+){1,100})")


def parts_of(content: object) -> list[Record]:
    """Content is a string, a part or a list of either."""
    if not isinstance(content, str | dict | list):
        raise TypeError(content)
    listed = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else mapping(part) for part in listed]


def text_of(record: Record) -> str:
    return "".join(string(part.get("text")) for part in parts_of(record["content"]) if not part.get("thought"))


def said(record: Record) -> str:
    """Empty for a message that only carries context or the results of tools."""
    parts = parts_of(record["content"])
    texts = [string(part.get("text")) for part in parts]
    if hints := [
        text[len(_STEERING) :].rpartition("\n</user_input>")[0] for text in texts if text.startswith(_STEERING)
    ]:
        return "\n".join(hints)
    if any("functionResponse" in part for part in parts):
        return ""
    words = _typed(texts)
    if words and record.get("displayContent"):
        words = _typed([string(part.get("text")) for part in parts_of(record["displayContent"])]) or words
    images = sum(string(mapping(part.get("inlineData")).get("mimeType")).startswith("image/") for part in parts)
    return words and "\n".join([words, *[IMAGE] * images])


def _typed(texts: list[str]) -> str:
    kept = []
    for text in texts:
        words = text.strip()
        if words == _ATTACHED:
            break
        if words.startswith(_CONTEXT_STARTS):
            words = words.partition(f"</{words[1 : words.index('>')]}>")[2].strip()
        if words and not words.startswith(_INJECTED):
            kept.append(words)
    return "\n".join(kept)


def own_shell(words: str) -> tuple[str, str] | None:
    """The command and the output of a `!` command."""
    if not words.startswith(_SHELL) or _SHELL_OUTPUT not in words:
        return None
    command, _, output = words[len(_SHELL) :].removesuffix("\n```").partition(_SHELL_OUTPUT)
    return _unescaped(command), _unescaped(output)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\`])", r"\1", text)


def opening_context(record: Record) -> str:
    content = record.get("content")
    text = string(mapping(content[0]).get("text")) if isinstance(content, list) and len(content) == 1 else ""
    return text if text.startswith(_CONTEXT_STARTS[0]) and text.rstrip().endswith("</session_context>") else ""


def workspaces(record: Record) -> list[str]:
    found = _WORKSPACES.search(opening_context(record))
    return [line.partition("- ")[2] for line in found[1].split("\n")[1:]] if found else []


def record_time(record: Record) -> float | None:
    if record.get("type") not in ("user", "gemini", "error") or opening_context(record):
        return None
    stamps = [record, *mappings(record.get("toolCalls"))]
    return max(filter(None, (moment(each.get("timestamp")) for each in stamps)), default=None)
