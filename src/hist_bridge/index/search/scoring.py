"""How much a conversation is about a query. All the weights are here.

A score adds up the conversation as a whole, its best passage and its title. In each, a term counts by its share of the
query, so scores run from 0 to about 3 whatever is asked.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise

from hist_bridge.index.coverage import Candidate
from hist_bridge.index.search.occurrences import OPENING, TALK, TITLE, WORK, Occurrences, Place, Presence, kind_of
from hist_bridge.index.search.query import Term, close_together

# A conversation as a whole, by BM25 over the strengths of its passages.
_TALK_WEIGHT, _TALK_SATURATION = 1.0, 2.0
_WORK_WEIGHT, _WORK_SATURATION = 0.25, 2.0
_LENGTH_EFFECT = 0.9
_TITLE_WEIGHT = 0.5
# Its best passage. A title's strength means little, since it is so short.
_PASSAGE_WEIGHTS = {WORK: 0.5, TALK: 1.0, OPENING: 1.25, TITLE: 0.5}
_PAIR_WEIGHT, _PAIR_TOKENS = 0.5, 8  # Neighbours in the query that are near each other in the passage.
# A term's share of the query.
_RARITY_POWER = 0.85
_NAME_WEIGHT = 1.3
_FRAGMENT_WEIGHT = 0.6  # Fragments overlap, so each character is in two.
_SENTENCE_BESIDE_NAMES = 0.5  # The most that all fragments may weigh, against the names.
_UNSEEN_PASSAGES = 50  # Added to those of a language, so that its words keep some rarity where it is seldom used.
_RESCORED = 100


class Scorer:
    def __init__(self, occurrences: Occurrences, terms: Sequence[Term]) -> None:
        self._occurrences = occurrences
        self.terms = terms
        coverage = occurrences.coverage
        self._mean_talk = (1 + coverage.talk_length) / max(coverage.candidates, 1)
        self._mean_work = (1 + coverage.work_length) / max(coverage.candidates, 1)

    def scores(self, candidates: Collection[Candidate]) -> dict[Candidate, float]:
        """Best first, and of two that are about equal, the newer."""
        whole, passage = dict.fromkeys(candidates, 0.0), dict.fromkeys(candidates, 0.0)
        for term, share in self._shares.items() if candidates else ():
            present = self._occurrences.present(term)
            for candidate in whole.keys() & present.keys():
                presence = present[candidate]
                whole[candidate] += share * self._as_a_whole(candidate, presence)
                passage[candidate] += share * max(presence.best_talk, presence.best_work * _PASSAGE_WEIGHTS[WORK])
        # So far as if every term had its best in one passage. The leaders' passages are then weighed one by one.
        scores = _best_first({each: whole[each] + passage[each] for each in candidates})
        if len(self.terms) == 1:
            return scores
        for place, candidate in enumerate(scores):
            if place < _RESCORED:
                scores[candidate] = whole[candidate] + max(self.passages(candidate).values(), default=0)
            else:
                scores[candidate] = whole[candidate] + passage[candidate] / len(self.terms)
        return _best_first(scores)

    def passages(self, candidate: Candidate) -> dict[Place, float]:
        """The score of each of its passages that has a term."""
        scores: dict[Place, float] = defaultdict(float)
        for term, share in self._shares.items():
            if presence := self._occurrences.present(term).get(candidate):
                for place, strength in presence.strengths().items():
                    scores[place] += share * strength
        for share, places in self._pairs:
            for place in places.intersection(scores):
                scores[place] += share * _PAIR_WEIGHT
        return {place: score * _PASSAGE_WEIGHTS[kind_of(place)] for place, score in scores.items()}

    def _as_a_whole(self, candidate: Candidate, presence: Presence) -> float:
        talk = _TALK_SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * candidate.talk_length / self._mean_talk)
        work = _WORK_SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * candidate.work_length / self._mean_work)
        return (
            _TALK_WEIGHT * presence.talk / (presence.talk + talk)
            + _WORK_WEIGHT * presence.work / (presence.work + work)
            + _TITLE_WEIGHT * presence.titled
        )

    @cached_property
    def _shares(self) -> dict[Term, float]:
        """Of the terms that are anywhere at all. They add up to 1."""
        if len(self.terms) == 1:
            return {self.terms[0]: 1.0}
        weights = {term: self._weight(term) for term in self.terms if self._occurrences.passages_with(term)}
        # The sentence around some names may be in another language than the conversation that has them.
        most = _SENTENCE_BESIDE_NAMES * sum(weight for term, weight in weights.items() if term.is_name)
        sentence = sum(weight for term, weight in weights.items() if term.is_fragment)
        if sentence > most > 0:
            weights |= {term: weight * most / sentence for term, weight in weights.items() if term.is_fragment}
        total = sum(weights.values())
        return {term: weight / total for term, weight in weights.items()}

    def _weight(self, term: Term) -> float:
        """A word is as rare as it is among the passages that could have it: those in its own script."""
        passages = self._occurrences.passages
        if term.is_unspaced:
            passages = min(passages, self._occurrences.unspaced_passages + _UNSEEN_PASSAGES)
        rarity: float = math.log(1 + passages / (self._occurrences.passages_with(term) + 0.5)) ** _RARITY_POWER
        return rarity * (_NAME_WEIGHT if term.is_name else _FRAGMENT_WEIGHT if term.is_fragment else 1)

    @cached_property
    def _pairs(self) -> list[tuple[float, set[Place]]]:
        shares = self._shares
        return [
            (
                (shares[one] + shares[two]) / 2,
                self._occurrences.places_matching(close_together((one, two), _PAIR_TOKENS)),
            )
            for one, two in pairwise(shares)
        ]


def _best_first(scores: dict[Candidate, float]) -> dict[Candidate, float]:
    order = sorted(scores, key=lambda each: (-round(scores[each], 2), -(each.entry.updated or 0), each.entry.id))
    return {candidate: scores[candidate] for candidate in order}
