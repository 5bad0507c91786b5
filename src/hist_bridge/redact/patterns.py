"""What the finders share."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import AnyStr, Generic, NamedTuple

MARK = "[redacted:"
QUOTE = r"""\\{0,7}["'`]"""
# The tail of an escape as it is spelled in JSON, a URL or a colour code, which may touch a name or a key.
ESCAPE_TAIL = r"(?:(?<=\\)(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|(?<=%)[0-9A-F]{2}|(?<=[\[;])\d{0,3}[mK])"
WORDS = bytes(ord("w" if bytes([code]).isalnum() or code in b"_-" else " ") for code in range(256))
"""Translates each character of a word to `w`, and any other to a space."""


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


class Lazy(Generic[AnyStr]):
    """An ASCII pattern that is compiled when first used: most commands need few of them, and start-up counts."""

    def __init__(self, source: AnyStr) -> None:
        self.source: AnyStr = source

    @cached_property
    def compiled(self) -> re.Pattern[AnyStr]:
        return re.compile(self.source, re.ASCII)

    @cached_property
    def match(self) -> Callable[..., re.Match[AnyStr] | None]:
        return self.compiled.match

    @cached_property
    def fullmatch(self) -> Callable[..., re.Match[AnyStr] | None]:
        return self.compiled.fullmatch

    @cached_property
    def search(self) -> Callable[..., re.Match[AnyStr] | None]:
        return self.compiled.search

    def end(self, text: AnyStr, start: int) -> int:
        """Where a match at `start` ends; `start` if there is none."""
        found = self.match(text, start)
        return found.end() if found else start
