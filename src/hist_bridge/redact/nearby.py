"""Values that give themselves away, and so need only stand near a word that suggests a secret."""

from __future__ import annotations

from hist_bridge.redact.names import DESCRIBING, Expect, Meaning, words_of
from hist_bridge.redact.patterns import QUOTE, WORDS, Lazy, Secret
from hist_bridge.redact.values import (
    DIGEST,
    JUDGED_CHARS,
    PAST_SIGNS,
    is_complex,
    is_placeholder,
    is_random,
    value_at,
)

_REACH = 80
_MOST_WORDS = 6
_SHORTEST = 20
# An escape may touch a value, and its letters are no part of it.
_WORD_START = r"(?:(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})|(?<![\w/.\\$%+~@-]))"
_CANDIDATE = Lazy(rf"{_WORD_START}[A-Za-z0-9][\w+/~.-]{{{_SHORTEST - 2},}}[\w+/~-]=*")
_LAST_CANDIDATE = Lazy(rf"{_CANDIDATE.source}\Z")
_NAMED_AFTERWARDS = Lazy(
    r"""["'`]?(?: is| {1,8}(?:#|//|<-)|[ ，]?[这就]?是(?:[我新]的)?) ?(?:[A-Za-z]{1,12} ){0,3}\Z"""
)
_CANDIDATE_LETTERS = bytes(ord("w") if code in b"+/~.=" else word for code, word in enumerate(WORDS))
_CHINESE_WORD = Lazy(r"[一-鿿]{1,2}")
_UNBROKEN = Lazy(r"[A-Za-z0-9]{10}")
# Ids that models' APIs give out, digests with their method, public keys, numbered names, paths, files, attributes and
# ranges of commits.
_NO_SECRET = Lazy(
    r"(?:call|toolu|srvtoolu|msg|req|resp|rs|fc|ses|prt|chatcmpl|run|thread|org|pk|sha\d+)[_-]|AAAA|[a-z_-]+\d+$"
    r"|(?:.*/)?[a-z.-]{3,}/|.*\.[a-z]{1,5}$|[a-z_]+\d*\.|[0-9a-f]{7,64}\.\."
)
_LINE_END = Lazy(r"\r?\n|(?:\\+r)?\\+n")
_LINE_NUMBER_OR_FENCE = Lazy(r"^\s*\d+(?:[\t→:|]|\\+t)|(?:```|~~~)\w*")
_LEAVES_THE_SUBJECT = Lazy(
    r"""[;{}]|&&|\. |。|提交|哈希|指纹|文件|[,，&].*[:=：]|\w\\*["'] ?:|(?<!-)\b(?!value|default)\w+=\W*$"""
)
_TYPED_INTO = r"\.(?:fill|type|send_?[kK]eys)\("
# Up to the value: in a sentence, Chinese, a form's field, a call, or on the next line.
_PASSWORD_GAP = Lazy(
    rf"""(?x)
      (?:\ (?:for|of|to|on|was|is|has|FOR)(?:\ [\w.@'-]{{1,30}}){{1,4}}?)?
      (?:\ (?:is|was)(?:\ now)?:?|:|'s|\ ={{1,3}}|\ to|\ BY)\ +
    | [一-鿿]{{1,6}}[:：]?\ ?
    | [\ \w]{{0,20}}\n (?:\ {{0,20}}(?!name:)\w{{1,20}}:\ .{{0,60}}\n){{0,3}} \ {{0,20}}(?:value|text):[ ]
    | (?: [\]"'\\]{{0,6}} {QUOTE} (?:,\ ?|\){_TYPED_INTO}) | {_TYPED_INTO} ) (?={QUOTE})
    | [:：]?\**\ ? (?=[\r\n\\]) (?:\s|\\+[rn]){{1,20}} (?:```\w*(?:\s|\\+[rn]){{1,20}})?
      (?=[!-~]{{8,60}}?(?:$|[\r\n]|\\+[rn]))
    """
)
_DIALOG_GAP = Lazy(r"[^\n→]{0,80} → (?=[!-~]+(?:$|\n))")  # The rest of a question, before an answer of one word.


def near(text: str, name_start: int, name_end: int, meant: Meaning) -> Secret | None:
    if _has_long_word(text, name_end, name_end + _REACH + _SHORTEST) and (found := _after(text, name_end, meant)):
        return found
    if meant.kind == "password" and (found := _password(text, name_end)):
        return found
    start = max(name_start - _REACH - _SHORTEST, 0)
    return _before(text, name_start, meant) if _has_long_word(text, start, name_start) else None


def _has_long_word(text: str, start: int, end: int) -> bool:
    """Most names have none near them, and this is the quick way to tell."""
    letters = text[start:end].encode("latin-1", "replace").translate(_CANDIDATE_LETTERS)
    return b"w" * _SHORTEST in letters and _UNBROKEN.search(text, start, end) is not None


def _after(text: str, name_end: int, meant: Meaning) -> Secret | None:
    found = _CANDIDATE.search(text, name_end, name_end + _REACH + JUDGED_CHARS)
    if not found or found.start() > name_end + _REACH or text.startswith(("(", "@"), found.end()):
        return None
    value, gap = found[0], text[name_end : found.start()]
    if not _is_generated(value) or (words := _words_between(gap)) is None:
        return None
    if DIGEST.search(value) and not _is_key_like_a_digest(value, meant, words, gap):
        return None
    whole = _CANDIDATE.match(text, found.start()) or found
    return Secret(whole.start(), PAST_SIGNS.end(text, whole.end()), meant.kind)


def _is_key_like_a_digest(value: str, meant: Meaning, words: list[str], gap: str) -> bool:
    """Commits and ids look the same as such keys, so more must speak for it. No commit has 32 digits."""
    is_certain = meant.expect is not Expect.LONG_RANDOM
    if len(value) == 32:
        return is_certain or bool(words) or not gap.isascii()
    return is_certain and not words and not {*gap}.isdisjoint(":：=>")


def _before(text: str, name_start: int, meant: Meaning) -> Secret | None:
    """`X is my key`, `X  # the token`."""
    window = max(name_start - _REACH - JUDGED_CHARS, 0)
    naming = _NAMED_AFTERWARDS.search(text, max(name_start - _REACH, 0), name_start)
    found = naming and _LAST_CANDIDATE.search(text, window, naming.start())
    is_secret = found and _is_generated(found[0]) and (len(found[0]) == 32 or not DIGEST.search(found[0]))
    return Secret(*found.span(), meant.kind) if found and is_secret else None


def _is_generated(value: str) -> bool:
    return (
        bool(_UNBROKEN.search(value)) and not _NO_SECRET.match(value) and not is_placeholder(value) and is_random(value)
    )


def _words_between(gap: str) -> list[str] | None:
    """None if they turn to something else. A value on a later line must be the first thing there."""
    first, *later = _LINE_END.compiled.split(gap)
    words = words_of(first) + _CHINESE_WORD.compiled.findall(first)
    if len(words) > _MOST_WORDS or DESCRIBING.intersection(words) or _LEAVES_THE_SUBJECT.search(first):
        return None
    if later and words and not first.rstrip("* ").endswith((":", "：")):
        return None
    rest = "".join(_LINE_NUMBER_OR_FENCE.compiled.sub("", line) for line in later)
    return None if rest.strip(" \t\"'`*>\\-") else words


def _password(text: str, name_end: int) -> Secret | None:
    gaps = (each.match(text, name_end) for each in (_PASSWORD_GAP, _DIALOG_GAP))
    values = (value_at(text, gap.end()) for gap in gaps if gap)
    return next((value.secret(text, "password") for value in values if value and is_complex(value.literal)), None)
