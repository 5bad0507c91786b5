"""Which text in a `user` record the person said, and which the client put there."""

from __future__ import annotations

import re
from enum import Enum, auto

from hist_bridge.storage.fields import IMAGE, mappings, string

_CONTEXT_TAGS = (
    "system-reminder|ide_opened_file|ide_selection|ide_diagnostics|user-prompt-submit-hook|local-command-caveat"
)
_CONTEXT = re.compile(rf"<({_CONTEXT_TAGS})>")
_PASTE_TAG = re.compile(r"</?pasted_content\b[^>\n]{0,80}>\n?")
_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Form(Enum):
    SPEECH = auto()
    COMMAND = auto()
    COMMAND_OUTPUT = auto()
    SHELL = auto()
    SHELL_OUTPUT = auto()
    NOTIFICATION = auto()
    INTERRUPTION = auto()
    SUMMARY = auto()
    INJECTED = auto()


_OPENINGS = {
    Form.COMMAND: ("<command-name>", "<command-message>"),
    Form.COMMAND_OUTPUT: ("<local-command-stdout>", "<local-command-stderr>"),
    Form.SHELL: ("<bash-input>",),
    Form.SHELL_OUTPUT: ("<bash-stdout>", "<bash-stderr>"),
    Form.NOTIFICATION: ("<task-notification>", "<bash-notification>", "<agent-notification>", "<teammate-message"),
    Form.INTERRUPTION: ("[Request interrupted by user",),
    Form.SUMMARY: ("This session is being continued from a previous conversation",),
    Form.INJECTED: (
        "Caveat: The messages below were generated",
        "Stop hook feedback:",
        "Operation stopped by hook:",
        "<post-tool-use-hook>",
    ),
}


def form_of(words: str) -> Form:
    if not words:
        return Form.INJECTED
    return next((form for form, openings in _OPENINGS.items() if words.startswith(openings)), Form.SPEECH)


def words_of(content: object) -> str:
    """A message's text and images, without the context that the client wove in."""
    if isinstance(content, str):
        return _without_context(content)
    parts = (
        _without_context(string(block.get("text"))) if block.get("type") == "text" else marker(block.get("type"))
        for block in mappings(content)
    )
    return "\n".join(filter(None, parts))


def marker(block_type: object) -> str:
    return IMAGE if block_type == "image" else "[document]" if block_type == "document" else ""


def _without_context(text: str) -> str:
    if "<" not in text:
        return text.strip()
    kept, start, position = [], 0, 0
    unclosed: set[str] = set()
    while opening := _CONTEXT.search(text, position):
        tag, position = opening[1], opening.end()
        end = -1 if tag in unclosed else text.find(f"</{tag}>", position)
        if end < 0:
            unclosed.add(tag)
            continue
        kept.append(text[start : opening.start()])
        start = position = end + len(tag) + 3
    return _PASTE_TAG.sub("", "".join([*kept, text[start:]])).strip()


def inside(tag: str, text: str) -> str:
    start = text.find(f"<{tag}>")
    if start < 0:
        return ""
    return text[start + len(tag) + 2 :].partition(f"</{tag}>")[0].strip()


def split_plan_pointer(words: str) -> tuple[str, str]:
    """A plan that is carried into a new conversation gets a pointer to the old one: the plan, and that one's id."""
    plan, found, pointer = words.rpartition("If you need specific details from before exiting plan mode")
    origin = re.search(r"([\w-]{1,64})\.jsonl", pointer[:2000]) if found else None
    return (plan.rstrip(), origin[1]) if origin else (words, "")


def typed_command(words: str) -> str:
    name = inside("command-name", words) or inside("command-message", words)
    return f"/{name.removeprefix('/')} {inside('command-args', words)}".strip()


def client_output(words: str) -> str:
    tags = ("local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr")
    return _ANSI.sub("", "\n".join(filter(None, (inside(tag, words) for tag in tags)))).strip()


def summary_of(words: str) -> str:
    """A compaction's summary, without the client's words around it."""
    summary = words.partition("Summary:\n")[2] or words.partition("\n")[2] or words
    for closing in (
        "If you need specific details from before",
        "Please continue the conversation from",
        "Continue the conversation from",
    ):
        summary = summary.partition(closing)[0]
    return summary.strip()
