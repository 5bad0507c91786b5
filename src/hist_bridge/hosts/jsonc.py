"""Change one member of a JSON file that may hold comments, and leave every other character as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)\*/)|/\*(?s:.*)")
_TRAILING_COMMAS = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of the pattern's group, so that offsets and line numbers hold."""
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)


def loads(text: str, comments: bool = True, trailing_commas: bool = True) -> Any:
    """Raises `json.JSONDecodeError`. A file with nothing in it is an empty object."""
    text = _blank(_COMMENTS, text) if comments else text
    return json.loads(_blank(_TRAILING_COMMAS, text) if trailing_commas else text) if text.strip() else {}


@dataclass(slots=True)
class _Member:
    key: str
    start: int
    value_start: int
    end: int
    comma: int | None


@dataclass(slots=True)
class _Object:
    start: int
    close: int = 0
    members: list[_Member] = field(default_factory=list)

    def named(self, key: str) -> _Member | None:
        """The last, which is the one that counts."""
        return next((member for member in reversed(self.members) if member.key == key), None)


def _after_space(text: str, at: int) -> int:
    return found.end() if (found := _SPACE.match(text, at)) else at


def _find(text: str, path: Sequence[str]) -> tuple[_Object, Sequence[str]]:
    """The deepest object on the way to `path`, and what is left of the path there."""
    bare = _blank(_COMMENTS, text)
    strict = _blank(_TRAILING_COMMAS, bare)
    start = _after_space(bare, 0)
    while True:
        found = _Object(start)
        at = _after_space(bare, start + 1)
        while bare[at] != "}":
            key, key_end = _DECODER.raw_decode(strict, at)
            value_start = _after_space(bare, _after_space(bare, key_end) + 1)
            end = _DECODER.raw_decode(strict, value_start)[1]
            after = _after_space(bare, end)
            comma = after if bare[after] == "," else None
            found.members.append(_Member(key, at, value_start, end, comma))
            at = after if comma is None else _after_space(bare, comma + 1)
        found.close = at
        member = found.named(path[0])
        if len(path) == 1 or member is None or bare[member.value_start] != "{":
            return found, path
        start, path = member.value_start, path[1:]


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def put(text: str, path: Sequence[str], value: object) -> str:
    """`text`, which must load as an object, with `value` at `path`."""
    if not _blank(_COMMENTS, text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    holder, rest = _find(text, path)
    for key in reversed(rest[1:]):
        value = {key: value}
    step = found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "

    def written(margin: str) -> str:
        return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", "\n" + margin)

    if member := holder.named(rest[0]):
        return text[: member.value_start] + written(_margin(text, member.start)) + text[member.end :]
    outer = _margin(text, holder.start)
    last = holder.members[-1] if holder.members else None
    margin = _margin(text, last.start) if last and "\n" in text[holder.start : last.start] else outer + step
    at = len(text[: holder.close].rstrip())  # After any comment, which belongs to the member before.
    head, tail = text[:at], text[at:]
    addition = f"\n{margin}{json.dumps(rest[0])}: {written(margin)}"
    if last and last.comma is None:
        head = f"{head[: last.end]},{head[last.end :]}"
    elif last:
        addition += ","
    return head + addition + (tail if "\n" in text[at : holder.close] else f"\n{outer}{tail.lstrip()}")


def remove(text: str, path: Sequence[str]) -> str:
    """`text` without the member at `path`. Comments around it stay."""
    while True:
        holder, rest = _find(text, path)
        member = holder.named(rest[0]) if len(rest) == 1 else None
        if member is None:
            return text
        head, tail = text[: member.start], text[member.end :]
        if member.comma is not None:
            tail = text[member.end : member.comma] + text[member.comma + 1 :]
        elif len(holder.members) > 1 and (comma := holder.members[-2].comma):
            head = head[:comma] + head[comma + 1 :]
        if tail.lstrip(" \t").startswith(("\n", "\r\n")):
            head = head.rstrip(" \t").removesuffix("\n").removesuffix("\r")
        if head.endswith("{") and len(head) == holder.start + 1 and tail.lstrip().startswith("}"):
            tail = tail.lstrip()
        text = head + tail
