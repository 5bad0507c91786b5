"""Which conversations answer a query, and in what order.

The tiers are: every word in the title; the words in a row; the words close together; all the words; and, only if those
are empty, some of the words. A later tier costs nothing when the earlier ones fill the reply.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hist_bridge.index.search import matching
from hist_bridge.index.search.evidence import TITLE, Evidence, Place
from hist_bridge.index.search.matching import Span
from hist_bridge.index.search.query import Query, Term
from hist_bridge.index.search.scope import Candidate
from hist_bridge.model import Entry

_NEAR_TOKENS = 12
_LOOKS_FOR_TYPED_FORM = 40


@dataclass(slots=True)
class Hit:
    entry: Entry
    snippet: str
    marks: list[Span]  # Where the query's words are in the snippet.
    turn: int
    subagent: str | None  # The id of the subagent whose transcript holds the match.


@dataclass(slots=True)
class Ranking:
    hits: list[Hit] = field(default_factory=list)
    partial: bool = False  # No conversation has all the words.
    unchecked: int = 0  # Conversations that time ran out on.


class _Proposal(NamedTuple):
    candidate: Candidate
    required: Sequence[Term]  # To be confirmed in the stored text.
    telling: Sequence[Place] = ()  # Where to quote from, if not where the first of `required` is.


def rank(evidence: Evidence, query: Query, limit: int, deadline: float) -> Ranking:
    if not query.terms:
        return _with_signs(evidence, query.text, limit, deadline)
    ranking = _accepted(evidence, _tiers(evidence, query), query.terms, query.phrase, limit, deadline)
    if not (ranking.hits or ranking.unchecked) and len(fragments := query.fragments()) > 1:
        ranking = _accepted(evidence, _some_words(evidence, fragments), fragments, None, limit, deadline)
        ranking.partial = bool(ranking.hits)
    return ranking


def _tiers(evidence: Evidence, query: Query) -> Iterator[_Proposal]:
    terms, whole = query.terms, query.phrase or query.terms[0]
    titled = evidence.by_score(set.intersection(*map(evidence.titled, terms)), terms)
    for candidate in sorted(titled, key=lambda each: each not in evidence.titled(whole)):
        yield _Proposal(candidate, (), [*evidence.telling(candidate, terms)[:3], TITLE])
    required = [whole, *(term for term in terms if term.exact and term is not whole)]
    for candidate, places in _typed_form_first(evidence, whole):
        yield _Proposal(candidate, required, places)
    if query.phrase is None:
        return
    if 1 < len(terms) <= _NEAR_TOKENS:
        near = evidence.matching(query.neighbourhoods(_NEAR_TOKENS + len(terms)))
        for candidate in evidence.by_strength(near):
            yield _Proposal(candidate, terms, near[candidate].places())
    having = set(evidence.candidates)
    for term in terms:
        if not (having := having & evidence.present(term).keys()):
            return
    for candidate in evidence.by_score(having, terms):
        yield _Proposal(candidate, terms, evidence.telling(candidate, terms))


def _typed_form_first(evidence: Evidence, term: Term) -> Iterator[tuple[Candidate, list[Place]]]:
    """The index has no punctuation, but who types `event_loop` wants that before "event loop"."""
    present = evidence.present(term)
    ordered = evidence.by_strength(present)
    looks = _LOOKS_FOR_TYPED_FORM if not "".join(term.typed.split()).isalnum() else 0
    others = []
    for candidate in ordered[:looks]:
        places = present[candidate].places()[:3]
        typed = (p for p in places if any(text.has_as_typed(term) for _, text in evidence.pieces(candidate, p)))
        if (place := next(typed, None)) is None:
            others.append(candidate)
        else:
            yield candidate, [place]
    yield from ((candidate, []) for candidate in (*others, *ordered[looks:]))


def _some_words(evidence: Evidence, terms: list[Term]) -> Iterator[_Proposal]:
    having = {candidate for term in terms for candidate in evidence.present(term)}
    quoted = [term for term in terms if term.exact]
    for candidate in evidence.by_score(having, terms):
        yield _Proposal(candidate, quoted, evidence.telling(candidate, terms))


def _accepted(
    evidence: Evidence, proposals: Iterable[_Proposal], terms: list[Term], phrase: Term | None, limit: int, end: float
) -> Ranking:
    hits: dict[Candidate, Hit] = {}
    checked: set[Candidate] = set()
    for candidate, required, telling in proposals:
        if candidate in hits:
            continue
        if time.monotonic() > end:
            return Ranking(list(hits.values()), unchecked=len(set(evidence.candidates) - checked | {candidate}))
        checked.add(candidate)
        confirmed = []
        for term in required:
            if (place := evidence.confirm(candidate, term)) is None:
                break
            confirmed.append(place)
        else:
            if hit := _hit(evidence, candidate, [*telling, *confirmed], terms, phrase):
                hits[candidate] = hit
                if len(hits) == limit:
                    break
    return Ranking(list(hits.values()))


def _hit(
    evidence: Evidence, candidate: Candidate, places: list[Place], terms: list[Term], phrase: Term | None
) -> Hit | None:
    # A longer word is a rarer one, as a rule, and this way costs no query.
    weights = {term: float(len(term.typed.encode())) for term in ([*terms, phrase] if phrase else terms)}
    for place in places:
        windows = [
            (window, piece)
            for piece, haystack in evidence.pieces(candidate, place)
            if (window := matching.best_window(haystack, weights))
        ]
        if windows:
            (_, span), piece = max(windows, key=lambda item: item[0][0])
            snippet = matching.snippet(piece.text, span)
            marks = matching.marks(evidence.haystack(snippet), list(weights))
            return Hit(candidate.entry, snippet, marks, *evidence.origin(candidate, place, piece))
    return None


def _with_signs(evidence: Evidence, signs: str, limit: int, deadline: float) -> Ranking:
    """Punctuation and emoji are not indexed, so a query of nothing else reads the stored text, newest first."""
    hits: list[Hit] = []
    for checked, candidate in enumerate(evidence.candidates):
        places = evidence.places_with(candidate, signs, deadline)
        pieces = ((place, piece) for place in places for piece, _ in evidence.pieces(candidate, place))
        try:
            found = next(((place, piece) for place, piece in pieces if signs in piece.text), None)
        except TimeoutError:
            return Ranking(hits, unchecked=len(evidence.candidates) - checked)
        if found:
            start = found[1].text.index(signs)
            snippet = matching.snippet(found[1].text, (start, start + len(signs)))
            marks = [(at, at + len(signs))] if (at := snippet.find(signs)) >= 0 else []
            hits.append(Hit(candidate.entry, snippet, marks, *evidence.origin(candidate, *found)))
            if len(hits) == limit:
                break
    return Ranking(hits)
