"""Making a line of many megabytes small enough to parse."""

from __future__ import annotations

from collections.abc import Iterator

from hist_bridge.redact.patterns import Lazy

MAX_STRING_BYTES = 64 << 20
"""In memory, where one character outside ASCII makes every character two bytes wide, and one emoji four."""
_KEPT_BYTES = 4 << 20
_BASE64_START = Lazy(rb'(?:"data": ?"|;base64,)(?=[A-Za-z0-9+/]{4096})')
_BASE64_RUN = Lazy(rb"[A-Za-z0-9+/=]*+")
# A repeated group takes memory for each turn, so a string is passed in steps.
_STRING_STEP = Lazy(rb'(?s)(?:[^"\\]++|\\.){1,2000}')
_FOUR_WIDE = Lazy(rb"[\xf0-\xf4]|\\u[dD][89abAB]")
# Between words: never inside an escape, a character or a key.
_SAFE_CUT = Lazy(rb" |(?<=[^\\])\\n")


def without_images(line: bytes) -> bytes:
    pieces, start = [], 0
    while image := _BASE64_START.search(line, start):
        pieces.append(line[start : image.end()])
        run = _BASE64_RUN.match(line, image.end())
        start = run.end() if run else image.end()
    return b"".join([*pieces, line[start:]]) if pieces else line


def with_bounded_strings(line: bytes) -> bytes:
    """A string past the limit keeps its two ends, and says what is left out."""
    if len(line) * 4 <= MAX_STRING_BYTES:
        return line
    width = 4 if _FOUR_WIDE.search(line) else 1 if line.isascii() and b"\\u" not in line else 2
    if len(line) * width <= MAX_STRING_BYTES:
        return line
    pieces, start = [], 0
    for begin, end in _strings(line):
        if end - begin > 3 * _KEPT_BYTES:
            head = _SAFE_CUT.search(line, begin + _KEPT_BYTES, begin + 2 * _KEPT_BYTES)
            tail = _SAFE_CUT.search(line, end - _KEPT_BYTES, end)
            cut, resume = head.start() if head else begin + 1, tail.start() if tail else end - 1
            pieces += [line[start:cut], b" [%d bytes left out: past the size limit]" % (resume - cut)]
            start = resume
    return b"".join([*pieces, line[start:]]) if pieces else line


def _strings(line: bytes) -> Iterator[tuple[int, int]]:
    """Where each JSON string starts and ends, quotes included."""
    end = 0
    while (begin := line.find(b'"', end)) >= 0:
        end = begin + 1
        while step := _STRING_STEP.match(line, end):
            end = step.end()
        end = min(end + 1, len(line))
        yield begin, end
