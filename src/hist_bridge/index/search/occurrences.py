"""Where the index has a query's terms, and how strongly."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import apsw
import orjson

from hist_bridge.cancellation import checkpoint
from hist_bridge.index import passages
from hist_bridge.index.catalogue import unpack_times
from hist_bridge.index.coverage import Candidate, Coverage
from hist_bridge.index.passages import Piece, Sort
from hist_bridge.index.search.matching import Haystack
from hist_bridge.index.search.query import Term, Vocabulary

_PERSON_WEIGHT = 3  # A word of the person's counts as that many of anyone else's.
_KEPT_PASSAGES = 64

Place = int
"""A passage's id times four, plus which of these it is."""
WORK, TALK, OPENING, TITLE = range(4)
_PLACE = f"""passages.id * 4
    + CASE sort WHEN {Sort.WORK} THEN {WORK} WHEN {Sort.TALK} THEN iif(number, {TALK}, {OPENING}) ELSE {TITLE} END"""
_STEPS = 64  # In which a passage's strength is listed.
# The score of a passage that repeats the words without end. Dividing by it takes SQLite's rarity of a word out, which
# is nil for a word in half of the passages, and leaves a strength from 0 to 1.
_CEILING = "SELECT -bm25(words, 1e9, 1e9) FROM words WHERE words MATCH ? LIMIT 1"
# The inner limit keeps SQLite from merging the two queries, which bm25() does not allow. The answer is one value,
# since each row fetched would have to win the interpreter's lock back.
_MATCHES = f"""
SELECT json_group_array(json_array(document, passages, talk, work, best_talk, best_work, titled, listed)) FROM (
    SELECT
        document,
        count(*) AS passages,
        sum(strength * (sort = {Sort.TALK})) AS talk,
        sum(strength * (sort = {Sort.WORK})) AS work,
        max(strength * (sort = {Sort.TALK})) AS best_talk,
        max(strength * (sort = {Sort.WORK})) AS best_work,
        max(sort = {Sort.TITLE}) AS titled,
        group_concat(place * {_STEPS} + strength) AS listed
    FROM (
        SELECT document, sort, {_PLACE} AS place,
            1 + CAST(-bm25(words, 1, {_PERSON_WEIGHT}) * {_STEPS - 2} / :ceiling AS INTEGER) AS strength
        FROM words JOIN passages ON passages.id = words.rowid WHERE words MATCH :expression LIMIT -1
    ) GROUP BY document
)"""
_PLACES = f"""
SELECT json_group_array({_PLACE}) FROM words JOIN passages ON passages.id = words.rowid WHERE words MATCH ?"""


def kind_of(place: Place) -> int:
    return place & 3


@dataclass(slots=True)
class Presence:
    """Of one term in one conversation. A passage's strength runs from 0 to 1, and these are sums and maxima of it."""

    talk: float
    work: float
    best_talk: float
    best_work: float
    titled: bool
    listed: str  # Few conversations get far enough for their passages to matter, so these are parsed on demand.

    def strengths(self) -> dict[Place, float]:
        numbers = sorted(map(int, self.listed.split(",")))
        return {number // _STEPS: number % _STEPS / _STEPS for number in numbers}

    def places(self) -> list[Place]:
        """The strongest first: talk, then work, and last the title, which a result shows anyway."""
        strengths = self.strengths()
        return sorted(strengths, key=lambda place: (kind_of(place) == TITLE, kind_of(place) == WORK, -strengths[place]))

    def add(self, other: Presence) -> None:
        self.talk, self.work = self.talk + other.talk, self.work + other.work
        self.best_talk, self.best_work = max(self.best_talk, other.best_talk), max(self.best_work, other.best_work)
        self.titled, self.listed = self.titled or other.titled, f"{self.listed},{other.listed}"


class Occurrences:
    """For one query, from one snapshot of the index."""

    def __init__(
        self,
        connection: apsw.Connection,
        vocabulary: Vocabulary,
        coverage: Coverage,
        is_wanted: Callable[[Candidate], bool],
    ) -> None:
        self.coverage = coverage
        self._connection = connection
        self._vocabulary = vocabulary
        self._is_wanted = is_wanted
        self._present: dict[Term, dict[Candidate, Presence]] = {}
        self._passage_counts: dict[Term, int] = {}
        self._pieces: dict[Place, list[tuple[Piece, Haystack]]] = {}

    def candidates(self) -> list[Candidate]:
        """All that the search covers, newest first."""
        return [c for c in map(self.coverage.candidate, self.coverage.conversations) if c and self._is_wanted(c)]

    def present(self, term: Term) -> dict[Candidate, Presence]:
        """Those that seem to have the term. `confirm` makes sure."""
        if term not in self._present:
            self._present[term], self._passage_counts[term] = self._matching(term.expressions())
        return self._present[term]

    def matching(self, expression: str) -> dict[Candidate, Presence]:
        return self._matching([expression])[0]

    def _matching(self, expressions: Iterable[str]) -> tuple[dict[Candidate, Presence], int]:
        found: dict[Candidate, Presence] = {}
        owners, count = self.coverage.owners, 0
        for expression in expressions:
            checkpoint()
            if not (ceiling := self._connection.execute(_CEILING, (expression,)).get):
                continue
            rows = self._connection.execute(_MATCHES, {"expression": expression, "ceiling": ceiling}).get
            for document, matches, talk, work, best_talk, best_work, titled, listed in orjson.loads(rows):
                count += matches
                if (candidate := owners.get(document)) and self._is_wanted(candidate):
                    new = Presence(talk / _STEPS, work / _STEPS, best_talk / _STEPS, best_work / _STEPS, titled, listed)
                    if (held := found.setdefault(candidate, new)) is not new:
                        held.add(new)
        return found, count

    def places_matching(self, expression: str) -> set[Place]:
        checkpoint()
        return set(orjson.loads(self._connection.execute(_PLACES, (expression,)).get))

    def passages_with(self, term: Term) -> int:
        self.present(term)
        return self._passage_counts[term]

    @cached_property
    def passages(self) -> int:
        count: int = self._connection.execute("SELECT count(*) FROM passages").get
        return count

    @cached_property
    def unspaced_passages(self) -> int:
        count: int = self._connection.execute("SELECT count(*) FROM passages WHERE unspaced").get
        return count

    def confirm(self, candidate: Candidate, term: Term) -> Place | None:
        """A place that really holds the term. The index knows neither exact endings nor what lies between tokens."""
        presence = self.present(term).get(candidate)
        for place in presence.places() if presence else ():
            if term.exact and not _may_quote(passages.unpack(self._body(place)), term):
                continue
            if any(haystack.has(term) for _, haystack in self.pieces(place)):
                return place
        return None

    def pieces(self, place: Place) -> list[tuple[Piece, Haystack]]:
        if place not in self._pieces:
            if len(self._pieces) == _KEPT_PASSAGES:
                self._pieces.clear()
            pieces = passages.pieces_of(self._body(place))
            self._pieces[place] = [(piece, Haystack(piece.text, self._vocabulary)) for piece in pieces]
        return self._pieces[place]

    def _body(self, place: Place) -> bytes:
        checkpoint()
        body: bytes = self._connection.execute("SELECT body FROM bodies WHERE id = ?", (place >> 2,)).get
        return body

    def places_with(self, candidate: Candidate, signs: str, deadline: float) -> Iterator[Place]:
        """By reading all of its stored text. Raises TimeoutError."""
        query = f"SELECT {_PLACE}, body FROM passages JOIN bodies USING (id) WHERE document = ? ORDER BY sort DESC"
        for document in (candidate.document, *candidate.subagents):
            for place, body in self._connection.execute(query, (document,)):
                checkpoint()
                if time.monotonic() > deadline:
                    raise TimeoutError
                if signs.encode() in passages.unpack(body):
                    yield place

    def origin(self, candidate: Candidate, place: Place, piece: Piece) -> tuple[int, str | None]:
        """The conversation's turn that holds a piece, and the subagent that it came from, if one did."""
        execute = self._connection.execute
        document = candidate.subagents and execute("SELECT document FROM passages WHERE id = ?", (place >> 2,)).get
        if not document or document not in candidate.subagents:
            return piece.turn, None
        times = execute("SELECT turn_times FROM documents WHERE id = ?", (candidate.document,)).get
        return passages.turn_at(unpack_times(times), piece.time), candidate.subagents[document]


def _may_quote(text: bytes, term: Term) -> bool:
    """A quick test, for the thousands of passages that may have a quoted word with another ending."""
    lower = text.lower()
    return any(all(t.text.encode() in lower for t in spelling if t.text.isascii()) for spelling in term.spellings)
