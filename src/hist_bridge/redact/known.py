"""Values that were found to be secrets in one place, and so are secrets wherever else they stand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from hist_bridge.redact.patterns import Lazy, Secret
from hist_bridge.redact.values import is_random

SHORTEST_KNOWN = 8
_FEW = 32
_ENDING_CHARS = 6
_ENDING = Lazy(rf"[A-Za-z0-9]{{{_ENDING_CHARS}}}(?![A-Za-z0-9])")
_WORD = Lazy(r"[a-z]+|[A-Z][a-z]+|[A-Z]+")


def is_distinctive(value: str) -> bool:
    """Whether it can be masked everywhere: a short value or a plain word has innocent uses."""
    return len(value) >= SHORTEST_KNOWN and not (_WORD.fullmatch(value) and (len(value) < 16 or not is_random(value)))


class KnownValues:
    """Finds them in time that does not grow with their number: a dump may hold thousands."""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        self.kinds = kinds
        """The kind of each value."""
        self._tried_each: list[str] = []
        self._by_ending: dict[str, list[str]] = {}
        for value in kinds:
            if len(self._tried_each) >= _FEW and (endings := _ENDING.compiled.findall(value)):
                self._by_ending.setdefault(endings[-1], []).append(value)
            else:
                self._tried_each.append(value)

    def find(self, text: str) -> Iterator[Secret]:
        for value in self._candidates(text):
            end = 0
            while (start := text.find(value, end)) >= 0:
                end = start + len(value)
                inside_a_number = value.isdigit() and (
                    text[start - 1 : start].isdigit() or text[end : end + 1].isdigit()
                )
                if not inside_a_number:
                    yield Secret(start, end, self.kinds[value])

    def _candidates(self, text: str) -> Iterable[str]:
        if not self._by_ending:
            return self._tried_each
        endings = self._by_ending.keys() & _ENDING.compiled.findall(text)
        return [*self._tried_each, *(value for ending in endings for value in self._by_ending[ending])]
