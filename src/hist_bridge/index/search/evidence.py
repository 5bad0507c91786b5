"""What the index says of a query's terms: where they are, and how much they count there."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import apsw
import orjson

from hist_bridge.index import words
from hist_bridge.index.catalogue import unpack_times
from hist_bridge.index.search.matching import Haystack
from hist_bridge.index.search.query import Term, Vocabulary
from hist_bridge.index.search.scope import Candidate
from hist_bridge.index.sync import passages
from hist_bridge.index.sync.passages import Piece

_WORK_WEIGHT = 0.35  # Of a word in a tool's call or result, against one that was said.
_TITLE_STRENGTH = 0.8
_RESCORED = 100
_KEPT_PASSAGES = 64
# The inner limit keeps SQLite from merging the two queries, which bm25() does not allow. The answer is one value,
# since each row fetched would have to win the interpreter's lock back.
_MATCHES = f"""
SELECT json_group_array(json_array(document, total, best, place, places)) FROM (
    SELECT document, sum(score) AS total, max(score) AS best, place, group_concat(place) AS places FROM (
        SELECT document, passages.id * 2 + talk AS place, -bm25(words) * iif(talk, 1, {_WORK_WEIGHT}) AS score
        FROM words JOIN passages ON passages.id = words.rowid WHERE words MATCH ? LIMIT -1
    ) GROUP BY document
)"""
# The score of a passage that repeats the words without end. Dividing by it takes SQLite's rarity of a word out, which
# counts passages and is nil for a word in half of them, and leaves a strength from 0 to 1.
_CEILING = "SELECT -bm25(words, 1e9) FROM words WHERE words MATCH ? LIMIT 1"

Place = int
"""A passage's id times two, plus one if it is talk."""
TITLE: Place = 0


@dataclass(slots=True)
class Presence:
    """Of one term in one conversation."""

    total: float
    best: float
    best_place: Place
    listed_places: str

    def places(self) -> list[Place]:
        """The best one first, then talk before work."""
        others = sorted(map(int, self.listed_places.split(",")), key=lambda place: -(place & 1))
        return list(dict.fromkeys([self.best_place, *others]))


class Evidence:
    """For one query, from one snapshot of the index."""

    def __init__(self, connection: apsw.Connection, vocabulary: Vocabulary, candidates: Sequence[Candidate]) -> None:
        self.candidates = candidates
        self._connection = connection
        self._vocabulary = vocabulary
        self._owners = {candidate.document: candidate for candidate in candidates}
        self._owners.update((number, each) for each in candidates if each.subagents for number in each.subagents)
        self._mean_length = (1 + sum([candidate.length for candidate in candidates])) / max(len(candidates), 1)
        self._all_titles = words.respell("\n".join([candidate.entry.title for candidate in candidates])).lower()
        self._titled: dict[Term, set[Candidate]] = {}
        self._present: dict[Term, dict[Candidate, Presence]] = {}
        self._pieces: dict[Place, list[tuple[Piece, Haystack]]] = {}

    def haystack(self, text: str) -> Haystack:
        return Haystack(text, self._vocabulary)

    def titled(self, term: Term) -> set[Candidate]:
        """Those with the term in their title."""
        if term not in self._titled:
            likely: set[Candidate] = set()
            for spelling in term.spellings:
                if all(token.root in self._all_titles for token in spelling):
                    root = max((token.root for token in spelling), key=len)
                    titles = zip(self.candidates, self._all_titles.split("\n"), strict=True)
                    likely.update(candidate for candidate, title in titles if root in title)
            self._titled[term] = {each for each in likely if self.haystack(each.entry.title).has(term)}
        return self._titled[term]

    def present(self, term: Term) -> dict[Candidate, Presence]:
        """Those that seem to have the term in their title or text. `confirm` makes sure."""
        if term not in self._present:
            found = self._present[term] = self.matching(term.expressions())
            for candidate in self.titled(term):
                _add(found, candidate, Presence(_TITLE_STRENGTH, 0, TITLE, str(TITLE)))
        return self._present[term]

    def matching(self, expressions: Iterable[str]) -> dict[Candidate, Presence]:
        found: dict[Candidate, Presence] = {}
        for expression in expressions:
            if ceiling := self._connection.execute(_CEILING, (expression,)).get:
                rows = orjson.loads(self._connection.execute(_MATCHES, (expression,)).get)
                for document, total, best, place, places in rows:
                    if candidate := self._owners.get(document):
                        _add(found, candidate, Presence(total / ceiling, best / ceiling, place, places))
        return found

    def rarity(self, term: Term) -> float:
        count = len(self.present(term))
        return math.log(1 + (len(self.candidates) - count + 0.5) / (count + 0.5))

    def strength(self, candidate: Candidate, presence: Presence) -> float:
        """BM25 over the whole conversation, plus its best passage."""
        damping = 0.25 + 0.75 * min(candidate.length / self._mean_length, 8)
        return presence.total / (presence.total + damping) + presence.best

    def by_strength(self, found: dict[Candidate, Presence]) -> list[Candidate]:
        return _best_first({candidate: self.strength(candidate, presence) for candidate, presence in found.items()})

    def by_score(self, candidates: Collection[Candidate], terms: Sequence[Term]) -> list[Candidate]:
        scores = dict.fromkeys(candidates, 0.0)
        for term in terms if scores else ():
            rarity, present = self.rarity(term), self.present(term)
            for candidate in scores.keys() & present.keys():
                scores[candidate] += rarity * self.strength(candidate, present[candidate])
        for candidate in _best_first(scores)[:_RESCORED] if len(terms) > 1 else ():
            scores[candidate] += max(self._coverage(candidate, terms).values(), default=0)
        return _best_first(scores)

    def telling(self, candidate: Candidate, terms: Sequence[Term]) -> list[Place]:
        """Its passages, those that bring the most of the terms together first."""
        coverage = self._coverage(candidate, terms)
        return sorted(coverage, key=lambda place: -coverage[place])

    def _coverage(self, candidate: Candidate, terms: Sequence[Term]) -> dict[Place, float]:
        weights: dict[Place, float] = {}
        for term in terms:
            if presence := self.present(term).get(candidate):
                rarity = self.rarity(term)
                for place in presence.places():
                    weights[place] = weights.get(place, 0) + rarity * (1 if place & 1 else _WORK_WEIGHT)
        return weights

    def confirm(self, candidate: Candidate, term: Term) -> Place | None:
        """A place that really holds the term. The index knows neither exact endings nor what lies between tokens."""
        presence = self.present(term).get(candidate)
        for place in presence.places() if presence else ():
            if term.exact and place != TITLE and not _may_quote(passages.unpack(self._body(place)), term):
                continue
            if any(haystack.has(term) for _, haystack in self.pieces(candidate, place)):
                return place
        return None

    def pieces(self, candidate: Candidate, place: Place) -> list[tuple[Piece, Haystack]]:
        if place == TITLE:
            return [(Piece(1, 0, candidate.entry.title), self.haystack(candidate.entry.title))]
        if place not in self._pieces:
            if len(self._pieces) == _KEPT_PASSAGES:
                self._pieces.clear()
            pieces = passages.pieces_of(self._body(place))
            self._pieces[place] = [(piece, self.haystack(piece.text)) for piece in pieces]
        return self._pieces[place]

    def _body(self, place: Place) -> bytes:
        body: bytes = self._connection.execute("SELECT body FROM bodies WHERE id = ?", (place >> 1,)).get
        return body

    def places_with(self, candidate: Candidate, signs: str, deadline: float) -> Iterator[Place]:
        """By reading all of its stored text. Raises TimeoutError."""
        if signs in candidate.entry.title:
            yield TITLE
        query = "SELECT id * 2 + talk, body FROM passages JOIN bodies USING (id) WHERE document = ? ORDER BY talk DESC"
        for document in (candidate.document, *(candidate.subagents or ())):
            for place, body in self._connection.execute(query, (document,)):
                if time.monotonic() > deadline:
                    raise TimeoutError
                if signs.encode() in passages.unpack(body):
                    yield place

    def origin(self, candidate: Candidate, place: Place, piece: Piece) -> tuple[int, str | None]:
        """The conversation's turn that holds a piece, and the subagent that it came from, if one did."""
        execute = self._connection.execute
        document = execute("SELECT document FROM passages WHERE id = ?", (place >> 1,)).get
        if not candidate.subagents or document not in candidate.subagents:
            return piece.turn, None
        times = execute("SELECT turn_times FROM documents WHERE id = ?", (candidate.document,)).get
        begun = (turn for turn, start in enumerate(unpack_times(times), 1) if start and start <= piece.time)
        return max(begun, default=1), candidate.subagents[document]


def _may_quote(text: bytes, term: Term) -> bool:
    """A quick test, for the thousands of passages that may have a quoted word with another ending."""
    lower = text.lower()
    return any(all(t.text.encode() in lower for t in spelling if t.text.isascii()) for spelling in term.spellings)


def _add(found: dict[Candidate, Presence], candidate: Candidate, presence: Presence) -> None:
    held = found.setdefault(candidate, presence)
    if held is not presence:
        held.total += presence.total
        held.listed_places += f",{presence.listed_places}"
        if presence.best > held.best:
            held.best, held.best_place = presence.best, presence.best_place


def _best_first(scores: dict[Candidate, float]) -> list[Candidate]:
    """Of two that are about equal, the newer."""
    return sorted(scores, key=lambda each: (-round(scores[each], 2), -(each.entry.updated or 0), each.entry.id))
