"""Change one member of a JSON file that may hold comments, and leave every other character as it is."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from hist_bridge.errors import BridgeError
from hist_bridge.hosts.files import ConfigFile

Place = tuple[str | int, ...]
"""The keys and list indexes that lead to a value."""

_STRING = r'"(?:[^"\\\n]|\\.)*"?'
_COMMENTS = rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)\*/)|/\*(?s:.*)"
_TRAILING_COMMAS = rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])"
_DECODER = json.JSONDecoder()


def _blank(pattern: str, text: str) -> str:
    """Spaces in place of the pattern's group, so that offsets and line numbers hold."""
    return re.sub(pattern, lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)


def loads(text: str, comments: bool = True, trailing_commas: bool = True) -> Any:
    """Raises `json.JSONDecodeError`. A file with nothing in it is an empty object."""
    text = _blank(_COMMENTS, text) if comments else text
    return json.loads(_blank(_TRAILING_COMMAS, text) if trailing_commas else text) if text.strip() else {}


def parse(file: ConfigFile, comments: bool = False, trailing_commas: bool = False) -> dict[str, Any]:
    try:
        config = loads(file.text, comments, trailing_commas)
    except json.JSONDecodeError as error:
        where = f"{file.path} is not valid JSON at line {error.lineno}"
        raise BridgeError(f"{where}: {error.msg}. Correct the file.") from None
    except RecursionError:
        raise BridgeError(f"{file.path} is nested too deeply to read. Correct the file.") from None
    if not isinstance(config, dict):
        raise BridgeError(f"{file.path} does not hold a JSON object. Correct the file.")
    return config


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int
    comma: int | None


class _Holder(NamedTuple):
    """An object or a list."""

    start: int
    close: int
    members: list[_Member]

    def named(self, key: str | int) -> _Member | None:
        """The last, which is the one that counts."""
        return next((member for member in reversed(self.members) if member.key == key), None)


def _after_space(text: str, at: int) -> int:
    while text[at : at + 1].isspace():
        at += 1
    return at


def _holder_at(bare: str, strict: str, start: int) -> _Holder:
    members: list[_Member] = []
    at = _after_space(bare, start + 1)
    while bare[at] not in "]}":
        key, value_start = len(members), at
        if bare[start] == "{":
            key, key_end = _DECODER.raw_decode(strict, at)
            value_start = _after_space(bare, _after_space(bare, key_end) + 1)
        end = _DECODER.raw_decode(strict, value_start)[1]
        after = _after_space(bare, end)
        comma = after if bare[after] == "," else None
        members.append(_Member(key, at, value_start, end, comma))
        at = after if comma is None else _after_space(bare, comma + 1)
    return _Holder(start, at, members)


def _find(text: str, path: Place) -> tuple[_Holder, Place]:
    """The deepest holder on the way to `path`, and what is left of the path there."""
    bare = _blank(_COMMENTS, text)
    strict = _blank(_TRAILING_COMMAS, bare)
    start = _after_space(bare, 0)
    while True:
        holder = _holder_at(bare, strict, start)
        member = holder.named(path[0])
        if len(path) == 1 or member is None or bare[member.value_start] != ("[" if isinstance(path[1], int) else "{"):
            return holder, path
        start, path = member.value_start, path[1:]


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def put(text: str, path: Place, value: object) -> str:
    """`text`, which must load as an object, with `value` at `path`. An index just past a list's end appends."""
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
    label = "" if isinstance(rest[0], int) else f"{json.dumps(rest[0])}: "
    addition = f"\n{margin}{label}{written(margin)}"
    if last and last.comma is None:
        head = f"{head[: last.end]},{head[last.end :]}"
    elif last:
        addition += ","
    return head + addition + (tail if "\n" in text[at : holder.close] else f"\n{outer}{tail.lstrip()}")


def remove(text: str, path: Place) -> str:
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
        if len(head) == holder.start + 1 and tail.lstrip().startswith(("]", "}")):
            tail = tail.lstrip()
        text = head + tail
        if isinstance(member.key, int):  # A key may be given twice, but this index is now the next item's.
            return text


def remove_if_empty(text: str, path: Place) -> str:
    """`text` without the object or list at `path`, if that holds nothing, not even a comment."""
    holder, rest = _find(text, path)
    member = holder.named(rest[0]) if len(rest) == 1 else None
    is_empty = member and "".join(text[member.value_start : member.end].split()) in ("{}", "[]")
    return remove(text, path) if is_empty else text
