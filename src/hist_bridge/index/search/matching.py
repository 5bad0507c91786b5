"""Finds a term in stored text: to confirm what the index suggests, and to show it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from hist_bridge.index import words
from hist_bridge.index.passages import Piece
from hist_bridge.index.search.query import Spelling, Term, Vocabulary

Span = tuple[int, int]
_CONTEXT_CHARS = 80
_WINDOW_CHARS = 200
_MATCH_CHARS = 400
_SPANS_WEIGHED = 20
_JOINS = ("", "_", "-")
_CONTROLS = re.compile(r"[\0-\x1f\x7f-\x9f]")


class Haystack:
    """A text, ready for several terms to be looked for in it."""

    __slots__ = ("_lower", "_spelled", "text", "vocabulary")

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text = text
        self._spelled = words.respell(text)
        self._lower = self._spelled.lower()
        self.vocabulary = vocabulary

    def has(self, term: Term) -> bool:
        return next(self.spans(term), None) is not None

    def has_as_typed(self, term: Term) -> bool:
        return words.respell(term.typed).lower() in self._lower

    def spans(self, term: Term) -> Iterator[Span]:
        for spelling in term.spellings:
            roots = [token.text if term.exact else token.root for token in spelling]
            if all(root in self._lower for root in roots):
                yield from self._spans(term, spelling, *roots[:2])
        if not self.vocabulary.is_indexed:
            yield from self._spans_as_typed(term)

    def _spans_as_typed(self, term: Term) -> Iterator[Span]:
        """With no index to tell how `github` is split elsewhere, this finds it in `GitHub`."""
        typed = words.respell(term.typed).lower()
        start = self._lower.find(typed)
        while start >= 0:
            end = start + len(typed)
            if words.may_start_token(self._spelled, start) and (
                end == len(self._spelled) or words.may_start_token(self._spelled, end)
            ):
                yield start, end
            start = self._lower.find(typed, start + 1)

    def _spans(self, term: Term, spelling: Spelling, root: str, second: str = "") -> Iterator[Span]:
        lower = self._lower
        start = lower.find(root)
        while start >= 0:
            likely = words.may_start_token(self._spelled, start) and second in lower[start : start + _WINDOW_CHARS]
            if likely and (end := self._end(term, spelling, start)):
                yield start, end
            start = lower.find(root, start + 1)

    def _end(self, term: Term, spelling: Spelling, start: int) -> int | None:
        end, matched = start, 0
        for wanted, (offset, token) in zip(spelling, words.tokens(self._spelled, start), strict=False):
            gap = self._spelled[end:offset]
            if (not matched and gap) or (matched and wanted.joined and gap not in _JOINS):
                return None
            if term.prefix and spelling is term.spellings[0] and token.lower().startswith(wanted.text):
                return offset + len(token)
            if token.lower() != wanted.text and (term.exact or self.vocabulary.stem(token) != wanted.stem):
                return None
            end, matched = offset + len(token), matched + 1
        if matched < len(spelling):
            return None
        return end + 1 if self._spelled[end - 1] == "ǂ" else end


def best_window(haystack: Haystack, weights: dict[Term, float]) -> tuple[float, Span] | None:
    """The short stretch that holds the greatest weight of different terms, and that weight."""
    found = sorted(
        ((span, term) for term in weights for span in islice(haystack.spans(term), _SPANS_WEIGHED)),
        key=lambda item: item[0],
    )
    best = None
    for place, ((start, end), _) in enumerate(found):
        inside: dict[Term, int] = {}
        for (other_start, other_end), term in found[place : place + _SPANS_WEIGHED]:
            if other_start == start or other_end <= start + _WINDOW_CHARS:
                inside.setdefault(term, other_end)
        weight, span = sum(weights[term] for term in inside), (start, max(end, *inside.values()))
        if best is None or (weight, span[0] - span[1]) > (best[0], best[1][0] - best[1][1]):
            best = weight, span
    return best


def snippet(text: str, span: Span) -> str:
    """The span with a little of what is around it, on one line."""
    end = min(span[1], span[0] + _MATCH_CHARS)
    first, last = max(span[0] - _CONTEXT_CHARS, 0), min(end + _CONTEXT_CHARS, len(text))
    if first and (space := text.find(" ", first, min(first + 20, span[0]))) >= 0:
        first = space
    if last < len(text) and (space := text.rfind(" ", max(last - 20, end), last)) >= 0:
        last = space
    line = " ".join(_CONTROLS.sub(" ", text[first:last]).split())
    return f"{'…' if first else ''}{line}{'…' if last < len(text) else ''}"


class Quotation(NamedTuple):
    snippet: str
    marks: list[Span]  # Where the terms are in the snippet.
    piece: Piece


def quotation(pieces: Iterable[tuple[Piece, Haystack]], terms: Sequence[Term]) -> Quotation | None:
    """The stretch of these pieces that shows the most of the terms."""
    # A longer word is a rarer one, as a rule, and this way costs no query.
    weights = {term: float(len(term.typed.encode())) for term in terms}
    windows = [(window, piece, haystack) for piece, haystack in pieces if (window := best_window(haystack, weights))]
    if not windows:
        return None
    (_, span), piece, haystack = max(windows, key=lambda item: item[0][0])
    shown = Haystack(snippet(piece.text, span), haystack.vocabulary)
    return Quotation(shown.text, sorted({span for term in terms for span in shown.spans(term)}), piece)


def quotation_of_signs(piece: Piece, signs: str) -> Quotation:
    """For a query with no letter or digit, which the piece has."""
    start = piece.text.index(signs)
    shown = snippet(piece.text, (start, start + len(signs)))
    return Quotation(shown, [(at, at + len(signs))] if (at := shown.find(signs)) >= 0 else [], piece)
