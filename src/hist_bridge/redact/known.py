"""Values that were found to be secrets in one place, and so are secrets wherever else they stand."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from hist_bridge.redact.patterns import Lazy, Secret
from hist_bridge.redact.values import JUDGED_CHARS, is_random

_SHORTEST_KNOWN = 8
_TELLING_START = 4
_LONGEST_KNOWN = 4096
_FEW = 32
_ELLIPSES = ("…", "...")
_ENDING_CHARS = 6
_ENDING = Lazy(rf"[A-Za-z0-9]{{{_ENDING_CHARS}}}(?![A-Za-z0-9])")
_SHELL_SIGN = Lazy(r'[$`"\\]')
_WORD = Lazy(r"[a-z]+|[A-Z][a-z]+|[A-Z]+")


def is_distinctive(value: str) -> bool:
    """Whether it can be masked everywhere: a short value or a plain word has innocent uses."""
    is_word = _WORD.fullmatch(value) and (len(value) < 16 or not is_random(value[:JUDGED_CHARS]))
    return _SHORTEST_KNOWN <= len(value) <= _LONGEST_KNOWN and not is_word


class KnownValues:
    """Finds them in time that does not grow with their number: a dump may hold thousands."""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        self.kinds = kinds
        """The kind of each value."""
        # Between a shell's double quotes a value is spelt with backslashes, which a card takes out again.
        self._spellings = {_SHELL_SIGN.compiled.sub(r"\\\g<0>", value): kind for value, kind in kinds.items()}
        self._spellings |= kinds
        self._tried_each: list[str] = []
        # The rest are found by the end of their last long word: how far into the value that is, and its length.
        self._by_ending: dict[str, set[tuple[int, int]]] = {}
        self._short: list[str] = []  # Only what was asked for can be this short.
        for value in self._spellings:
            if len(value) < _SHORTEST_KNOWN:
                self._short.append(value)
            elif len(self._tried_each) >= _FEW and (endings := list(_ENDING.compiled.finditer(value))):
                self._by_ending.setdefault(endings[-1][0], set()).add((endings[-1].end(), len(value)))
            else:
                self._tried_each.append(value)

    def find(self, text: str) -> Iterator[Secret]:
        for start, value in self._places(text):
            end = start + len(value)
            inside_a_number = value.isdigit() and (text[start - 1 : start].isdigit() or text[end : end + 1].isdigit())
            if not inside_a_number:
                yield Secret(start, end, self._spellings[value])
        for value in self._short:
            for found in (
                re.finditer(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", text) if value in text else ()
            ):
                yield Secret(*found.span(), self._spellings[value])
        if text.endswith(_ELLIPSES):
            yield from self._cut_short(text.rstrip("".join(_ELLIPSES)))

    def without_cut_start(self, title: str) -> str:
        """Drops a value's first few letters before an ellipsis. They could be a word's, so they get no marker."""
        if not title.endswith(_ELLIPSES):
            return title
        kept = title.rstrip("".join(_ELLIPSES))
        for start in range(max(len(kept) - _SHORTEST_KNOWN + 1, 0), len(kept)):
            before, last = kept[start - 1 : start], kept[start:]
            is_telling = len(last) >= _TELLING_START or not (before.isascii() and before.isalnum())
            if is_telling and any(value.startswith(last) for value in self.kinds):
                return kept[:start] + title[len(kept) :]
        return title

    def _cut_short(self, text: str) -> Iterator[Secret]:
        """A title is often cut before the secrets are known, by the client or by us."""
        for value, kind in self.kinds.items():
            start = text.find(value[:_SHORTEST_KNOWN], -len(value))
            if start >= 0 and value.startswith(text[start:]):
                yield Secret(start, len(text), kind)

    def _places(self, text: str) -> Iterator[tuple[int, str]]:
        for value in self._tried_each:
            start = text.find(value)
            while start >= 0:
                yield start, value
                start = text.find(value, start + len(value))
        for ending in _ENDING.compiled.finditer(text) if self._by_ending else ():
            for offset, length in self._by_ending.get(ending[0], ()):
                if (start := ending.end() - offset) >= 0 and (value := text[start : start + length]) in self._spellings:
                    yield start, value
