"""A title for a conversation that has none: the first words in it that say something."""

from __future__ import annotations

import re
from collections.abc import Iterable

_READ_CHARS = 2000
_PASTED_REPLY = re.compile(r"\[hist-bridge: loaded [^\]\n]{1,200}\]")
_COMMAND = re.compile(r"[/$][\w:-]+(?=\s|$)")
_URL = re.compile(r"https?://(?:www\.)?([!-~]+)")
_MARKER = re.compile(r"\[(?:image|document|Image #\d+|file: [^\]\n]{1,500})\]")
_LETTERS = re.compile(r"[^\W\d_]{2}")
_HEADING = r"#{1,3} +(?:(?:Implementation )?Plan ?[:：—–-] *)?([^\n]+)"  # Slow to compile, and seldom needed.
_SECTIONS = frozenset({"plan", "implementation plan", "context", "summary", "overview", "goal", "计划", "背景", "目标"})
_GREETINGS = frozenset(
    {"hi", "hello", "hey", "yo", "there", "good", "morning", "afternoon", "evening", "again", "are", "you", "ping"}
    | {"你好", "您好", "你好啊", "你好呀", "嗨", "哈喽", "在吗", "在么", "在不在", "早", "早上好", "下午好", "晚上好"}
)


def is_greeting(text: str) -> bool:
    words = "".join(char if char.isalnum() else " " for char in text.lower()).split()
    return _GREETINGS.issuperset(words)


def starts_like_noise(title: str) -> bool:
    return bool(_COMMAND.match(title) or _URL.match(title))


def plan_title(plan: str) -> str:
    """Its heading, or its first line of text if the heading only names a section."""
    for line in plan[:_READ_CHARS].splitlines():
        heading = re.match(_HEADING, line.strip())
        words = (heading[1] if heading else line).strip()
        if words and words.lower().rstrip(":：") not in _SECTIONS:
            return words
    return plan


def title_from(passages: Iterable[str]) -> str:
    """`passages` is the opening request, and then what may stand in for it. It is read no further than needed.

    A bare command or address is kept in front, since people remember a conversation by it.
    """
    lead = ""
    for passage in passages:
        words = _PASTED_REPLY.sub("", passage.lstrip()[:_READ_CHARS]).strip()
        if _says_something(words):
            shown = _with_short_addresses(words) if _URL.match(words) else words
            return shown if shown.startswith(lead) else f"{lead} · {shown}"
        lead = lead or _with_short_addresses(_MARKER.sub("", words)).strip()
    return lead


def _says_something(words: str) -> bool:
    """Whether it has more than a command's name, addresses, numbers and pictures."""
    command = _COMMAND.match(words)
    rest = _MARKER.sub("", _URL.sub("", words[command.end() if command else 0 :]))
    return _LETTERS.search(rest) is not None


def _with_short_addresses(words: str) -> str:
    return _URL.sub(lambda url: url[1].partition("?")[0].removeprefix("github.com/").rstrip("/"), words)
