"""Which conversations answer a query, and in what order.

First come those with the words together: all in the title, then in a row, then close to each other in what was said.
The rest compete by score, whether they have every word or not. A later tier costs nothing if the reply is already full.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hist_bridge.index.coverage import Candidate
from hist_bridge.index.search import matching
from hist_bridge.index.search.matching import Span
from hist_bridge.index.search.occurrences import TITLE, WORK, Occurrences, Place, kind_of
from hist_bridge.index.search.query import Query, Term, close_together
from hist_bridge.index.search.scoring import Scorer
from hist_bridge.model import Entry

_NEAR_TOKENS = 12
_LOOKS_FOR_TYPED_FORM = 40
_RIVAL_SHARE = 0.7  # Of the best whole match's score, which a partial one needs in order to be shown beside it.


@dataclass(slots=True)
class Hit:
    entry: Entry
    snippet: str
    marks: list[Span]  # Where the query's words are in the snippet.
    turn: int
    subagent: str | None = None  # The id of the subagent whose transcript holds the match.
    missing: Sequence[str] = ()  # The query's words that it lacks.


@dataclass(slots=True)
class Ranking:
    hits: list[Hit] = field(default_factory=list)
    unchecked: int = 0  # Conversations that time ran out on.


class _Proposal(NamedTuple):
    candidate: Candidate
    required: Sequence[Term]  # To be confirmed in the stored text.
    telling: Sequence[Place] = ()  # Where to quote from, if not where the first of `required` is.


def rank(occurrences: Occurrences, query: Query, limit: int, deadline: float) -> Ranking:
    if not query.terms:
        return _with_signs(occurrences, query.text, limit, deadline)
    scorer = Scorer(occurrences, query.fragments())
    hits: dict[Candidate, Hit] = {}
    checked: set[Candidate] = set()
    for proposal in _proposals(occurrences, query, scorer):
        candidate = proposal.candidate
        if candidate in hits:
            continue
        if time.monotonic() > deadline:
            return Ranking(list(hits.values()), unchecked=len(set(occurrences.candidates()) - checked | {candidate}))
        checked.add(candidate)
        if hit := _confirmed(occurrences, query, scorer, proposal):
            hits[candidate] = hit
            if len(hits) == limit:
                break
    return Ranking(list(hits.values()))


def _proposals(occurrences: Occurrences, query: Query, scorer: Scorer) -> Iterator[_Proposal]:
    terms, whole = query.terms, query.phrase or query.terms[0]
    quoted = [term for term in terms if term.exact]
    having_all = set.intersection(*(set(occurrences.present(term)) for term in terms))
    in_a_row = occurrences.present(whole) if having_all else {}

    titled = [each for each in having_all if all(occurrences.present(term)[each].titled for term in terms)]
    for candidate in sorted(scorer.scores(titled), key=lambda each: not (each in in_a_row and in_a_row[each].titled)):
        yield _Proposal(candidate, terms, _telling(scorer, candidate))

    required = [whole, *(term for term in quoted if term is not whole)]
    for candidate, places in _typed_form_first(occurrences, whole, list(scorer.scores(in_a_row))):
        yield _Proposal(candidate, required, places)

    if having_all and 1 < len(terms) <= _NEAR_TOKENS:
        near = occurrences.matching(close_together(terms, _NEAR_TOKENS + len(terms)))
        for candidate in scorer.scores([each for each, presence in near.items() if presence.talk]):
            yield _Proposal(candidate, terms, near[candidate].places())

    if len(scorer.terms) > 1 or scorer.terms[0] is not whole:
        scores = scorer.scores({each for term in scorer.terms for each in occurrences.present(term)})
        least = _RIVAL_SHARE * max((scores[each] for each in having_all if each in scores), default=0)
        for candidate, score in scores.items():
            if (candidate in having_all or score >= least) and all(candidate in occurrences.present(q) for q in quoted):
                yield _Proposal(candidate, quoted, _telling(scorer, candidate))


def _telling(scorer: Scorer, candidate: Candidate) -> list[Place]:
    """Its passages, the best first. The title is last, since a result shows it anyway."""
    scores = scorer.passages(candidate)
    return sorted(scores, key=lambda place: (kind_of(place) == TITLE, -scores[place], kind_of(place) == WORK))


def _typed_form_first(
    occurrences: Occurrences, term: Term, ordered: list[Candidate]
) -> Iterator[tuple[Candidate, list[Place]]]:
    """The index has no punctuation, but who types `event_loop` wants that before "event loop"."""
    looks = _LOOKS_FOR_TYPED_FORM if not "".join(term.typed.split()).isalnum() else 0
    others = []
    for candidate in ordered[:looks]:
        places = occurrences.present(term)[candidate].places()[:3]
        typed = (place for place in places if any(text.has_as_typed(term) for _, text in occurrences.pieces(place)))
        if (place := next(typed, None)) is None:
            others.append(candidate)
        else:
            yield candidate, [place]
    yield from ((candidate, []) for candidate in (*others, *ordered[looks:]))


def _confirmed(occurrences: Occurrences, query: Query, scorer: Scorer, proposal: _Proposal) -> Hit | None:
    candidate, required, telling = proposal
    confirmed = []
    for term in required:
        if (place := occurrences.confirm(candidate, term)) is None:
            return None
        confirmed.append(place)
    shown = list(dict.fromkeys([*scorer.terms, *query.terms, *filter(None, [query.phrase])]))
    for place in (*telling, *confirmed):
        if quotation := matching.quotation(occurrences.pieces(place), shown):
            unproved = () if query.phrase in required else (term for term in query.terms if term not in required)
            missing = [term.typed for term in unproved if occurrences.confirm(candidate, term) is None]
            turn, subagent = occurrences.origin(candidate, place, quotation.piece)
            return Hit(candidate.entry, quotation.snippet, quotation.marks, turn, subagent, missing)
    return None


def _with_signs(occurrences: Occurrences, signs: str, limit: int, deadline: float) -> Ranking:
    """Punctuation and emoji are not indexed, so a query of nothing else reads the stored text, newest first."""
    hits: list[Hit] = []
    candidates = occurrences.candidates()
    for checked, candidate in enumerate(candidates):
        places = occurrences.places_with(candidate, signs, deadline)
        pieces = ((place, piece) for place in places for piece, _ in occurrences.pieces(place))
        try:
            found = next(((place, piece) for place, piece in pieces if signs in piece.text), None)
        except TimeoutError:
            return Ranking(hits, unchecked=len(candidates) - checked)
        if found:
            snippet, marks, _ = matching.quotation_of_signs(found[1], signs)
            hits.append(Hit(candidate.entry, snippet, marks, *occurrences.origin(candidate, *found)))
            if len(hits) == limit:
                break
    return Ranking(hits)
