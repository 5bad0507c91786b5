"""Which text in a `user` record the person said, and which the client put there."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import NamedTuple

from hist_bridge.redact.patterns import Lazy
from hist_bridge.storage.fields import IMAGE, mappings, string

_CONTEXT_TAGS = (
    "system-reminder|ide_opened_file|ide_selection|ide_diagnostics|user-prompt-submit-hook|local-command-caveat"
)
_CONTEXT = Lazy(rf"<({_CONTEXT_TAGS})>")
# Conductor puts its own orders before the prompt, and with them what the person attached or commented on.
_HOST_NOTE = Lazy(r"(?s)<(system[_-]instruction)>(.{0,50000}?)</\1>\s{0,20}")
_HOST_OPENING, _PASSED_ON = "You are working inside Conductor", "The user has "
_PASTE_TAG = Lazy(r"</?pasted_content\b[^>\n]{0,80}>\n?")
_ANSI = Lazy(r"\x1b\[[0-9;?]*[A-Za-z]")
# News for the model from a task, a monitor, a hook or another agent. A person may start a prompt with a tag too.
_NEWS = re.compile(
    r"(?:[^\n<]{1,100} sent a message[^\n<]{0,40}:\s{1,4})?"
    r"<(?:[a-z-]{1,40}-(?:notification|event|message|task|report)|channel(?= source=))[ >]"
)
_CHAT = re.compile(r"<channel source=[^>]{0,500}?(?: user=| chat_id=|telegram|discord|imessage)[^>]{0,500}>")
_PLAN_LEAD = "Implement the following plan:"
_PLAN_POINTER = "If you need specific details from before exiting plan mode"
_PLAN_FEEDBACK = "User feedback on this plan:"


class TextKind(Enum):
    SPEECH = auto()
    CHAT = auto()  # Sent by the person from a chat app, through a channel.
    COMMAND = auto()
    COMMAND_OUTPUT = auto()
    SHELL = auto()
    SHELL_OUTPUT = auto()
    NOTIFICATION = auto()
    INTERRUPTION = auto()
    SUMMARY = auto()
    INJECTED = auto()


_UNKNOWN_COMMAND = Lazy(r"Unknown (?:skill: |command: /)\S+(?: Did you mean \S+)?")
_OPENINGS = {
    TextKind.COMMAND: ("<command-name>", "<command-message>"),
    TextKind.COMMAND_OUTPUT: ("<local-command-stdout>", "<local-command-stderr>"),
    TextKind.SHELL: ("<bash-input>",),
    TextKind.SHELL_OUTPUT: ("<bash-stdout>", "<bash-stderr>"),
    TextKind.NOTIFICATION: ("<task-notification>", "<ci-monitor-event>"),
    TextKind.INTERRUPTION: ("[Request interrupted by user",),
    TextKind.SUMMARY: ("This session is being continued from a previous conversation",),
    TextKind.INJECTED: (
        "Caveat: The messages below were generated",
        "Stop hook feedback:",
        "Operation stopped by hook:",
        "<post-tool-use-hook>",
        "<<autonomous-loop",
        "<tick>",
    ),
}


def form_of(words: str, surely_typed: bool = False) -> TextKind:
    if words in ("", "Tool loaded.") or (words.startswith("Unknown ") and _UNKNOWN_COMMAND.fullmatch(words)):
        return TextKind.INJECTED
    for form, openings in _OPENINGS.items():
        if words.startswith(openings):
            return form
    if _CHAT.match(words):
        return TextKind.CHAT
    return TextKind.NOTIFICATION if not surely_typed and _NEWS.match(words) else TextKind.SPEECH


def chat_message(words: str) -> str:
    opening = _CHAT.match(words)
    return words[opening.end() :].partition("</channel>")[0].strip() if opening else ""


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
    return _without_host_notes(_PASTE_TAG.compiled.sub("", "".join([*kept, text[start:]])).strip())


def _without_host_notes(text: str) -> str:
    """What they pass on from the person goes last, so that the typed words lead."""
    notes, position = [], 0
    while note := _HOST_NOTE.compiled.match(text, position):
        notes.append(note[2].strip())
        position = note.end()
    if not (notes and notes[0].startswith((_HOST_OPENING, _PASSED_ON))):  # A person may type such a tag too.
        return text
    return "\n\n".join([text[position:], *(note for note in notes if note.startswith(_PASSED_ON))]).strip()


def inside(tag: str, text: str) -> str:
    start = text.find(f"<{tag}>")
    if start < 0:
        return ""
    return text[start + len(tag) + 2 :].partition(f"</{tag}>")[0].strip()


class HandedPlan(NamedTuple):
    words: str
    planned_in: str = ""  # The conversation's id.
    feedback: str = ""  # What the person said as they approved it.


def split_handed_plan(words: str) -> HandedPlan:
    """A plan that is carried into a new conversation is followed by a pointer to the old one."""
    plan, found, rest = words.rpartition(_PLAN_POINTER)
    if not (found and plan.startswith(_PLAN_LEAD)):  # The person may have pasted the same words.
        return HandedPlan(words)
    plan, _, earlier_feedback = plan.partition(f"\n\n{_PLAN_FEEDBACK}")
    pointer, _, feedback = rest.partition(_PLAN_FEEDBACK)
    origin = re.search(r"[/\\]([\w-]{1,64})\.jsonl", pointer[:2000])
    return HandedPlan(plan.rstrip(), origin[1] if origin else "", feedback or earlier_feedback)


def typed_command(words: str) -> str:
    name = inside("command-name", words) or inside("command-message", words)
    return f"/{name.removeprefix('/')} {inside('command-args', words)}".strip()


def client_output(words: str) -> str:
    tags = ("local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr")
    return _ANSI.compiled.sub("", "\n".join(filter(None, (inside(tag, words) for tag in tags)))).strip()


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
