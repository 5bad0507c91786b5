"""What one of Qwen Code's records says, and which of it the person said. Each function takes the record."""

from __future__ import annotations

import re

from hist_bridge.sources.claude.speech import inside
from hist_bridge.sources.gemini.speech import said
from hist_bridge.storage.fields import IMAGE, Record, mapping, mappings, string

_HOOK_CONTEXT = "<qwen:user-prompt-submit-context>"
_ATTACHED = "\n--- Content from referenced files ---"
_REMINDERS = re.compile(r"\A(?:\s*<system-reminder>.*?</system-reminder>)*", re.DOTALL)
_SKILL = re.compile(r"Base directory for this skill: [^\n]*[/\\]([^/\\\n]+)\n")
_AFTER_SUMMARY = "\n\nResume the prior task using the summary above."


def parts(record: Record) -> list[Record]:
    return mappings(mapping(record.get("message")).get("parts"))


def payload(record: Record) -> Record:
    return mapping(record.get("systemPayload"))


def part_text(record: Record, place: int) -> str:
    return string(parts(record)[place].get("text"))


def words(record: Record) -> str:
    return "\n".join(string(part.get("text")) for part in parts(record))


def typed(record: Record) -> str:
    """The client keeps the person's words apart only in some records. It attaches files as Gemini CLI does."""
    images = [part for part in parts(record) if _is_image(part)]
    texts = [text for part in parts(record) if (text := _without_context(string(part.get("text"))))]
    if shown := string(payload(record).get("displayText")):
        texts = [shown.partition(_ATTACHED)[0]]
    elif "provenance" not in record:
        del texts[1:]  # Releases that lack this field add a hook's context as a part with no tag.
    text = said({"content": [*texts, *images]}) or "\n".join([IMAGE] * len(images))
    if skill := _SKILL.match(text):
        return f"/{skill[1]} {inside('skill-args', text)}".strip()
    return text


def _is_image(part: Record) -> bool:
    return string(mapping(part.get("inlineData")).get("mimeType")).startswith("image/")


def _without_context(text: str) -> str:
    return "" if text.startswith(_HOOK_CONTEXT) else _REMINDERS.sub("", text)


def summary(record: Record) -> str:
    """Empty if the compression only dropped old results, which takes no request."""
    history = mappings(payload(record).get("compressedHistory"))
    texts = (string(part.get("text")) for message in history[:2] for part in mappings(message.get("parts")))
    written = (text for text in texts if _AFTER_SUMMARY in text or "<state_snapshot>" in text)
    return next(written, "").partition(_AFTER_SUMMARY)[0]
