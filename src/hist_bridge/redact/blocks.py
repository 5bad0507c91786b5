"""Private keys in PEM armour: whole, without their end, or without their beginning."""

from __future__ import annotations

from collections.abc import Iterator

from hist_bridge.redact.patterns import Lazy, Secret
from hist_bridge.redact.values import is_random

_LONGEST_KEY = 20_000
_ARMOUR = Lazy(r"----[- ](BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?[- ]----")
_FULL_LINE = Lazy(r"[A-Za-z0-9+/]{40,80}")
_HEADERS = r"(?:(?:\s|\\{1,4}[nr]){1,12}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,80}+){0,4}"
# Between two lines there may be an escaped line end, quotes, a diff's sign or a line number.
_LINES = Lazy(
    _HEADERS + r"(?:(?:\\{1,4}[nr]|[^A-Za-z]){0,40}?[A-Za-z0-9+/=]{16,}+)+"
    r"(?:(?:\s|\\{1,4}[nr]){1,4}[A-Za-z0-9+/=]{1,15}(?=\Z|\.\.\.|…))?"
)
_LINES_BACKWARDS = Lazy(
    r"(?:[nr]\\{1,4}|[^A-Za-z=]){0,40}?[A-Za-z0-9+/=]*+(?:(?:[nr]\\{1,4}|[^A-Za-z]){0,40}?[A-Za-z0-9+/]{40,}+)+"
)


def find(text: str) -> Iterator[Secret]:
    lines = list(_ARMOUR.compiled.finditer(text))
    done = 0
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if line.start() < done:
            continue
        start, end = line.span()
        if line[1] == "END":
            before = text[max(done, start - _LONGEST_KEY) : start]
            start -= _LINES_BACKWARDS.end(before[::-1], 0)
        elif following and following[1] == "END" and _holds_key(text[end : following.start()]):
            end = following.end()
        elif body := _LINES.match(text, end):
            end = body.end()
        if (start, end) != line.span():
            yield Secret(start, end, "private-key")
        done = end


def _holds_key(between: str) -> bool:
    """Code that reads keys also has both lines of armour, with no key between them."""
    if len(between) > _LONGEST_KEY:
        return False
    line = _FULL_LINE.search(between, 0, 400)
    return is_random(line[0]) if line else _LINES.end(between, 0) > max(len(between) - 12, 0)
