"""Where words begin and end. SQLite splits at spaces and punctuation; the other boundaries get a space from here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

TOKENIZER = ("porter", "unicode61", "remove_diacritics", "0")
# Scripts that put no space around a word: Thai, Lao, Burmese, Khmer, kana, Han and Hangul. A character is a token.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U000323af"
)
# It starts with the capital, not with the look-behind, so that the engine can skip from capital to capital.
_HUMP = re.compile(r"([A-Z](?:(?<=[a-z0-9].)(?:[a-z]+|[A-Z]*(?![a-z]))|(?<=[A-Z].)[a-z]{2,}))")
# SQLite's tables are older than most emoji, and it takes what it does not know for a letter.
_EMOJI = re.compile("[\U0001f000-\U0001faff]")
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[Cc]..)")
_SHARP = re.compile(r"#(?<=\b[CcFf].)")
_RUN = re.compile(r"[^\W_]{1,300}")
_LONGEST_RUN = 300


@cache
def _unspaced_runs() -> re.Pattern[str]:
    """Compiled on demand, since a class this large takes milliseconds."""
    return re.compile(f"([{_UNSPACED}]+)")


def is_unspaced(token: str) -> bool:
    return not token.isascii() and _unspaced_runs().match(token) is not None


def has_unspaced(text: str) -> bool:
    return not text.isascii() and _unspaced_runs().search(text) is not None


def respell(text: str) -> str:
    """With letters for the signs of C++ and C#, which would be lost. Offsets hold, in lower case too."""
    if "+" in text:
        text = _PLUS_PLUS.sub("ǂ ", text)
    if "#" in text:
        text = _SHARP.sub("ǁ", text)
    return text.replace("İ", "I")


def segment(text: str) -> str:
    """As it is indexed: with spaces between the humps of camelCase and between Chinese characters."""
    return _spaced(respell(text))


def _spaced(text: str) -> str:
    text = " ".join(_HUMP.split(text))
    if text.isascii():
        return text
    parts = _unspaced_runs().split(_EMOJI.sub(" ", text))
    parts[1::2] = map(" ".join, parts[1::2])
    return " ".join(parts)


def may_start_token(text: str, offset: int) -> bool:
    """A quick test that rules out the inside of a plain word, and of a run of capitals."""
    pair = text[offset - 1 : offset + 1]
    return not (offset and pair.isascii() and pair.isalnum()) or _HUMP.match(text, offset) is not None


def tokens(text: str, start: int = 0) -> Iterator[tuple[int, str]]:
    """The tokens of a respelled text that begin at `start` or later, each with its offset."""
    first = start
    while first > max(start - _LONGEST_RUN, 0) and text[first - 1].isalnum() and not is_unspaced(text[first - 1]):
        first -= 1
    for run in _RUN.finditer(text, first):
        offset = run.start()
        for token in _spaced(run[0]).split():
            if offset >= start:
                yield offset, token
            offset += len(token)
