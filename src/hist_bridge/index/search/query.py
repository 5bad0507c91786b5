"""A query as words to look for. It is text, never syntax: only tokens, quoted by us, reach SQLite."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice, pairwise, product
from typing import NamedTuple

import apsw

from hist_bridge.errors import BridgeError
from hist_bridge.index import words

MAX_QUERY_CHARS = 1000
_MAX_TERMS = 32
_MAX_SPELLINGS = 8
_MAX_SPLIT_WORDS = 5
_CLUES = 3
_QUOTED = re.compile(r'"([^"]*)"|“([^”]*)”|「([^」]*)」')
_POSSESSIVE = re.compile(r"(?<=[A-Za-z]{2})['’]s(?!\S)")
_HASH = re.compile(r"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}")
_SHORT_HASH_LENGTHS = range(7, 13)
_NAME = re.compile(r"[^\W_][._/\\@][^\W_]|[a-z][A-Z]|[A-Za-z][0-9]|^--")
_FILLER = frozenset(
    """a about an and any are as at be been but by can could did do does for from had has have how i if in into is it
    its me my of on or our should so that the their them then there these they this those to us was we were what when
    where which who why will with would you your
    的 了 吗 呢 吧 和 与 在 是 把 我 我们 这个 那个 那次 哪次 上次 之前
    什么 为什么 怎么 如何 时候 一下 是不是 有没有""".split()  # noqa: SIM905
)
# Inside a sentence, most one-character fillers may be part of a word.
_FILLER_IN_SENTENCE = re.compile(
    "|".join([*sorted(w for w in _FILLER if len(w) > 1 and not w.isascii()), "[的吗呢吧]"])
)


class Token(NamedTuple):
    text: str  # In lower case.
    stem: str
    joined: bool  # To the token before it, with no space between.

    @property
    def root(self) -> str:
        """What every form of the word starts with. A stem's last letter may be the stemmer's own."""
        stem = self.stem[:-1] if len(self.stem) > 2 and self.stem[-1] in "eil" else self.stem
        while not self.text.startswith(stem):
            stem = stem[:-1]
        return stem or self.text


Spelling = tuple[Token, ...]


@dataclass(slots=True, eq=False)
class Term:
    """A word or a phrase: tokens in a row, in any of its spellings. The first spelling is the one typed."""

    typed: str
    spellings: list[Spelling]
    exact: bool = False  # It was in quotes: endings matter, and no result may lack it.
    prefix: bool = False  # Its first spelling is the start of a commit hash.
    is_fragment: bool = False  # Two characters of a sentence, which may be no word.

    @property
    def is_unspaced(self) -> bool:
        return words.is_unspaced(self.spellings[0][0].text)

    @property
    def is_name(self) -> bool:
        """Whether it looks like a file, an identifier or an option, which nobody would put in other words."""
        return self.exact or _NAME.search(self.typed) is not None

    def expressions(self) -> list[str]:
        """An FTS5 phrase for each spelling."""
        phrases = [f'"{" ".join(token.text for token in spelling)}"' for spelling in self.spellings]
        phrases[0] += "*" if self.prefix else ""
        return list(dict.fromkeys(phrases))


def close_together(terms: Sequence[Term], distance: int) -> str:
    """An FTS5 expression for all of them within `distance` tokens."""
    choices = islice(product(*(term.expressions() for term in terms)), _MAX_SPELLINGS)
    return " OR ".join(f"NEAR({' '.join(phrases)}, {distance})" for phrases in choices)


@dataclass(slots=True)
class Query:
    text: str
    terms: list[Term] = field(default_factory=list)  # Without filler words. Empty if the query is all punctuation.
    phrase: Term | None = None  # The whole query in its order, if that is more than one word.

    def fragments(self) -> list[Term]:
        """For ranking. Chinese has no spaces to show its words, and most of them are two characters long."""
        found: dict[str, Term] = {}
        for term in self.terms:
            spelling = term.spellings[0]
            pairs = []
            if not term.exact and term.is_unspaced and len(spelling) > 2:
                kept = _FILLER_IN_SENTENCE.sub(lambda filler: " " * len(filler[0]), "".join(t.text for t in spelling))
                pairs = [pair for place, pair in enumerate(pairwise(spelling)) if " " not in kept[place : place + 2]]
            for part in [Term(one.text + two.text, [(one, two)], is_fragment=True) for one, two in pairs] or [term]:
                found.setdefault(part.typed, part)
        return _longest(list(found.values()))

    def clues(self) -> list[list[str]]:
        """For `ByteScan`: of each of the longest terms, the part that a file must have in one piece."""
        texts = {_clue(term) for term in self.terms} or {self.text}
        return [[text] for text in sorted(texts, key=lambda text: (-len(text), text))[:_CLUES]]


def _clue(term: Term) -> str:
    if term.prefix:
        return term.typed[: _SHORT_HASH_LENGTHS[0]]
    runs: list[str] = []
    for token, following in zip(term.spellings[0], (*term.spellings[0][1:], None), strict=True):
        text = token.text if following and following.joined else token.root
        runs.append(runs.pop() + text if token.joined else text)
    clue = max(runs, key=len).replace("ǂ", "++").replace("ǁ", "#")
    # A longer stretch of Chinese is a sentence, which will not recur word for word.
    return clue[:2] if len(clue) > 4 and words.is_unspaced(clue) else clue


def checked(text: str) -> str:
    text = unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode().replace("\0", " ")).strip()
    if not _QUOTED.sub(lambda quoted: quoted[quoted.lastindex or 0], text[: MAX_QUERY_CHARS + 1]).strip():
        raise BridgeError("The query is empty. Give some words to search for.")
    if len(text) > MAX_QUERY_CHARS:
        raise BridgeError(f"The query has {len(text):,} characters, and the limit is {MAX_QUERY_CHARS:,}. Shorten it.")
    return text


class Vocabulary:
    """The index's view of words. Without a connection it knows their stems, and has none."""

    def __init__(self, connection: apsw.Connection | None = None) -> None:
        self.is_indexed = connection is not None
        self._connection = connection or apsw.Connection(":memory:")
        self._tokenizer = self._connection.fts5_tokenizer(words.TOKENIZER[0], list(words.TOKENIZER[1:]))
        self._stems: dict[str, str] = {}
        self._present: dict[str, bool] = {}

    def stem(self, token: str) -> str:
        if (stem := self._stems.get(token)) is None:
            found = self._tokenizer(token.encode(), apsw.FTS5_TOKENIZE_QUERY, None)
            stem = self._stems[token] = "".join(str(item[-1]) for item in found)
        return stem

    def has(self, phrase: str) -> bool:
        if not self.is_indexed:
            return False
        if (present := self._present.get(phrase)) is None:
            row = self._connection.execute("SELECT 1 FROM words WHERE words MATCH ? LIMIT 1", (f'"{phrase}"',)).get
            present = self._present[phrase] = row is not None
        return present

    def token(self, text: str, joined: bool) -> Token:
        return Token(text.lower(), self.stem(text), joined)


def parse(text: str, vocabulary: Vocabulary) -> Query:
    typed = list(_typed_terms(text, vocabulary))
    for term in typed:
        term.prefix = not term.exact and len(term.spellings[0]) == 1 and _HASH.fullmatch(term.typed) is not None
        if term.prefix:  # Git prints a hash's start, and people copy it whole.
            shorter = (term.typed[:length] for length in _SHORT_HASH_LENGTHS if length < len(term.typed))
            term.spellings += [(vocabulary.token(start, joined=False),) for start in shorter]
        elif term.typed.lower() not in _FILLER:
            _add_spellings(term, vocabulary, thorough=len(typed) <= _MAX_SPLIT_WORDS)
    telling = [term for term in typed if term.exact or term.typed.lower() not in _FILLER] or typed
    query = Query(text, _longest(list({(term.typed.lower(), term.exact): term for term in telling}.values())))
    if len(typed) > 1:
        choices = islice(product(*(term.spellings for term in typed)), _MAX_SPELLINGS)
        query.phrase = Term(text, [tuple(token for spelling in choice for token in spelling) for choice in choices])
    return query


def _longest(terms: list[Term]) -> list[Term]:
    kept = sorted(terms, key=lambda term: (not term.exact, -len(term.typed)))[:_MAX_TERMS]
    return [term for term in terms if term in kept]


def _typed_terms(text: str, vocabulary: Vocabulary) -> Iterator[Term]:
    for place, part in enumerate(_QUOTED.split(text)):
        exact = place % (_QUOTED.groups + 1) > 0
        for word in [part] if exact and part else _POSSESSIVE.sub("", part or "").split():
            spelled = words.respell(word)
            found = [(start, token) for start, token in words.tokens(spelled) if vocabulary.stem(token)]
            for group in [found] if exact else _by_script(found):
                if not group:
                    continue
                ends = [-1] + [start + len(token) for start, token in group]
                spelling = tuple(
                    vocabulary.token(token, start == end and _same_script(token, spelled[start - 1]))
                    for (start, token), end in zip(group, ends, strict=False)
                )
                whole = exact or (len(group) == len(found) and word.isascii())
                yield Term(word.strip(" ,;:.?!") if whole else word[group[0][0] : ends[-1]], [spelling], exact)


def _same_script(token: str, other: str) -> bool:
    return words.is_unspaced(token) == words.is_unspaced(other)


def _by_script(found: list[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    """In Chinese, punctuation and a change of script do what a space does in English."""
    for unspaced, group in groupby(found, key=lambda item: words.is_unspaced(item[1])):
        if unspaced:
            for _, run in groupby(enumerate(group), key=lambda item: item[1][0] - item[0]):
                yield [item for _, item in run]
        else:
            yield list(group)


def _add_spellings(term: Term, vocabulary: Vocabulary, thorough: bool) -> None:
    """The index splits a word where its case changes, and case must not matter: `github` also means `Git Hub`."""
    typed = term.spellings[0]
    runs: list[list[Token]] = []
    for token in typed:
        if token.joined and token.text.isascii():
            runs[-1].append(token)
        else:
            runs.append([token])
    choices = [_ways_to_write(tuple(run), vocabulary, thorough and len(runs) <= 2 * _MAX_SPLIT_WORDS) for run in runs]
    spellings = (tuple(token for way in choice for token in way) for choice in product(*choices))
    term.spellings = list(islice(spellings, _MAX_SPELLINGS))


def _ways_to_write(typed: Spelling, vocabulary: Vocabulary, thorough: bool) -> list[Spelling]:
    word = "".join(token.text for token in typed)
    parts = tuple(token.text for token in typed)
    if not word.isascii() or len(word) > 48 or (not thorough and len(typed) == 1 and vocabulary.has(word)):
        return [typed]
    splits = islice(_splits(word, vocabulary), 2 * _MAX_SPELLINGS)
    seen = [split for split in splits if split != parts and vocabulary.has(" ".join(split))]
    return [typed, *(tuple(vocabulary.token(part, place > 0) for place, part in enumerate(split)) for split in seen)]


def _splits(word: str, vocabulary: Vocabulary) -> Iterator[tuple[str, ...]]:
    """Into words that the index has, fewest first. Only the first may be one letter, as in `iOS`."""
    starts: list[tuple[tuple[str, ...], int]] = [((), 0)]
    for _ in range(max(2, len(word) // 3)):
        longer = []
        for parts, start in starts:
            if vocabulary.has(word[start:]):
                yield (*parts, word[start:])
            ends = range(len(word) - 2, start + (1 if start else 0), -1)
            longer += [((*parts, word[start:end]), end) for end in ends if vocabulary.has(word[start:end])]
        # The splits that got furthest are the likeliest.
        starts = sorted(longer, key=lambda item: -item[1])[: 2 * _MAX_SPELLINGS]
