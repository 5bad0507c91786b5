"""A search inside one conversation or thread. It reads the conversation itself, so it needs no index."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from hist_bridge.index import passages
from hist_bridge.index.passages import Piece, Sort
from hist_bridge.index.search import matching
from hist_bridge.index.search.matching import Haystack, Quotation
from hist_bridge.index.search.query import Query, Term, Vocabulary, parse
from hist_bridge.index.search.ranking import Hit
from hist_bridge.index.search.searcher import SearchOutcome
from hist_bridge.model import Conversation

_OUT_OF_TIME = "It is too long to search in one call, and its later turns were left out. Search without id instead."


@dataclass(slots=True)
class _Turn:
    number: int
    terms: set[Term] = field(default_factory=set)  # Anywhere in it.
    merit: tuple[bool, int, bool] = (False, -1, False)  # Of its best piece: the words in a row, how many, if said.
    best: tuple[Piece, str | None] | None = None  # With the subagent that it came from.


def search_turns(
    conversation: Conversation, subagents: Iterable[Conversation], text: str, limit: int, deadline: float
) -> SearchOutcome:
    """A hit for each turn that has all the words, the best first. Only if none has, those that have the most."""
    vocabulary = Vocabulary()
    query = parse(text, vocabulary)
    terms = list(dict.fromkeys([*query.terms, *query.fragments()]))
    turns: dict[int, _Turn] = {}
    trouble = None
    for sort, piece, subagent in _pieces(conversation, subagents):
        if time.monotonic() > deadline:
            trouble = _OUT_OF_TIME
            break
        haystack = Haystack(piece.text, vocabulary)
        found = {term for term in terms if haystack.has(term)}
        if found or (not terms and text in piece.text):
            turn = turns.setdefault(piece.turn, _Turn(piece.turn))
            turn.terms |= found
            in_a_row = query.phrase is not None and found.issuperset(query.terms) and haystack.has(query.phrase)
            if (merit := (in_a_row, len(found), sort is Sort.TALK)) > turn.merit:
                turn.merit, turn.best = merit, (piece, subagent)
    entry, hits = conversation.entry(), []
    ranked = _ranked(list(turns.values()), query)
    for turn in ranked[:limit]:
        if turn.best and (quotation := _quotation(turn.best[0], query, terms, vocabulary)):
            missing = [term.typed for term in query.terms if term not in turn.terms]
            hits.append(Hit(entry, quotation.snippet, quotation.marks, turn.number, turn.best[1], missing))
    further = sorted(turn.number for turn in ranked[limit:] if turn.terms.issuperset(query.terms))
    return SearchOutcome(
        hits, unsearched=int(bool(trouble)), trouble=trouble, is_inside_one=True, further_turns=further
    )


def _pieces(conversation: Conversation, subagents: Iterable[Conversation]) -> Iterator[tuple[Sort, Piece, str | None]]:
    times = passages.turn_times(conversation)
    delegated = (
        (sort, piece._replace(turn=passages.turn_at(times, piece.time)), subagent.id)
        for subagent in subagents
        for sort, piece in passages.searchable(subagent)
    )
    return chain(((sort, piece, None) for sort, piece in passages.searchable(conversation)), delegated)


def _ranked(turns: list[_Turn], query: Query) -> list[_Turn]:
    quoted = {term for term in query.terms if term.exact}
    whole = [turn for turn in turns if turn.terms.issuperset(query.terms)]
    chosen = whole or [turn for turn in turns if turn.terms >= quoted]
    return sorted(chosen, key=lambda turn: (turn.merit, len(turn.terms), -turn.number), reverse=True)


def _quotation(piece: Piece, query: Query, terms: list[Term], vocabulary: Vocabulary) -> Quotation | None:
    if not terms:
        return matching.quotation_of_signs(piece, query.text)
    return matching.quotation([(piece, Haystack(piece.text, vocabulary))], [*terms, *filter(None, [query.phrase])])
