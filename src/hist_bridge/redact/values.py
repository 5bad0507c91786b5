"""Where a value ends, and whether it is a placeholder, a reference, words or random."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from hist_bridge.redact.patterns import MARK, QUOTE, Lazy, Secret

JUDGED_CHARS = 160
"""A value is judged by its start, so that a line full of names still takes linear time."""
PIECE = Lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
DIGIT = Lazy(r"\d")
TOKEN = Lazy(r"[\w+/=.~:|%-]+")
OPENING = Lazy(rf"""(?:[bru](?=["']))?({QUOTE}|[“‘「])""")
_CLOSING = {"“": "”", "‘": "’", "「": "」"}
# A separator ends a bare value where another setting follows it.
_BARE = Lazy(r"""(?:[^\0- "'`\\\x7f-\U0010ffff&;,<]++|[&;,](?![\w. -]{1,40}[=:]|["'\\])|<(?!/))+""")
_TRAILING = ".,;:)]}>"
_LINE_END = Lazy(r"""["'`，。；、）]|[ \t]{0,80}+(?:$|[\r\n#（]|\\{1,4}[nr"]|//)| \w{1,20}=""")
_PAIR = Lazy(r"(?=([A-Za-z0-9]{2}))")
# The letters that often follow each letter in English and in code.
_FOLLOWERS = """
    a:bcdgiklmnprstuvy b:aeilou c:acehiklortu d:adeilosu e:acdefglmnpqrstvxy f:aefioru g:ehirsu h:aeiot
    i:abcdefglmnoprstvz k:ei l:adeilostuy m:abeiopu n:acdefginostuv o:bcdilmnoprstuvw p:aeiloprtuy q:u
    r:acdegimnorstuy s:acehiopstuy t:acehilorstuy u:abceilmnprst v:aei w:aehior x:ct y:pst z:e
"""
_BLANKED = Lazy(
    r"(?i:x{6}|\*{3}|\.{3}|(?<![a-z0-9])(?:your|example|placeholder|redacted|x{3,5})(?![a-z0-9]))|…|EXAMPLE|^[Yy]our"
)
_REFERENCE = Lazy(
    r"""(?x)
      \$[{(] | \$\d$ | \$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*)(?:$|[-.\[/:]) | \{[{%\w$]*[\w}(.\[ ]
    | %[(\w]\w*[%)] | %[sdrvq](?:$|\W) | \#\{ | <[\w /|-]*(?:>|$) | \[[\w -]*\]$ | @\w+@$ | __\w+__$ | ![A-Z][a-z]+$
    | (?:~|\.\.?)/ | /[a-z_.]+(?:/|$) | /Users/ | [A-Za-z]:[\\/] | [a-z]+://
    | (?i:(?:sha|md|aes|rsa|sm|base|argon|pbkdf)-?\d{1,4}|[bs]crypt|hashed|encrypted)$
    | \\+u[0-9a-f]{4} | arn: | env[:.(] | --?[a-z][a-z-]*$
    """
)
_VOCABULARY = frozenset(
    """
    password passwd pass pwd pw passphrase secret token key apikey api auth credential credentials access private
    my the a an some new old current confirm user username db here value name test fake dummy mock sample foo bar
    change changeme me todo tbd replace insert enter with hidden masked omitted empty unset not set missing invalid
    true false yes no on off none null nil undefined required optional default include omit same origin auto env
    str string bytes int bool boolean any unknown object number text varchar char option type bearer basic sk
    """.split()  # noqa: SIM905
)


class Value(NamedTuple):
    start: int
    text: str  # Its start, if it is long.
    quote: str
    ends_line: bool

    @property
    def literal(self) -> str:
        return self.text if self.quote else self.text.rstrip(_TRAILING)

    def secret(self, text: str, kind: str) -> Secret:
        whole = self._replace(text=text[self.start : _body(self.quote).end(text, self.start)])
        return Secret(self.start, self.start + len(whole.literal), kind)


@cache
def _body(opening: str) -> Lazy[str]:
    """What a value may hold. A quote that is itself escaped is closed by one escaped no deeper."""
    if not opening:
        return _BARE
    quote, depth = _CLOSING.get(opening, opening[-1]), len(opening) - 1
    escape = rf"\\++(?!{quote})|\\{{{depth + 1},}}+{quote}" if depth else r"\\."
    return Lazy(rf"(?:[^{quote}\\\0-\x1f]++|{escape})+")


def value_at(text: str, start: int) -> Value | None:
    opening = OPENING.match(text, start)
    quote, start = (opening[1], opening.end()) if opening else ("", start)
    found = _body(quote).match(text, start, start + JUDGED_CHARS)
    # A quote before a space or a bracket closes the string that the name was in.
    if not found or MARK in found[0] or (quote and found[0][0] in " ,;)]}"):
        return None
    ends_line = found[0][-1] not in _TRAILING and _LINE_END.match(text, found.end()) is not None
    return Value(start, found[0], quote, ends_line) if quote or found[0].strip(_TRAILING) else None


def token_at(text: str, start: int, shortest: int) -> Secret | None:
    """Where only a token can stand, as after `Bearer`."""
    found = TOKEN.match(text, start, start + JUDGED_CHARS)
    if not found or len(token := found[0].rstrip(_TRAILING)) < shortest or text.startswith("(", found.end()):
        return None
    if is_placeholder(token) or not (is_random(token) or ("." not in token and DIGIT.search(token))):
        return None
    return Secret(start, start + len(text[start : TOKEN.end(text, start)].rstrip(_TRAILING)), "token")


def is_blanked(value: str) -> bool:
    """Somebody has put something else where the secret was: `sk-xxxxxx`, `your-key`, `abc...`."""
    return MARK in value or _BLANKED.search(value) is not None


def is_placeholder(value: str) -> bool:
    """It stands for a secret, or says where one is: `$TOKEN`, `<password>`, `test-key`, `./key.pem`."""
    if is_blanked(value) or _REFERENCE.match(value):
        return True
    return all(piece.lower() in _VOCABULARY for piece in PIECE.compiled.findall(value))


@cache
def _usual_pairs() -> frozenset[str]:
    pairs = [entry[0] + letter for entry in _FOLLOWERS.split() for letter in entry[2:]]
    return frozenset([*pairs, *map(str.title, pairs), *map(str.upper, pairs)])


def is_random(value: str) -> bool:
    """It does not read as words: of its neighbouring characters, too many would not be neighbours in a word."""
    pairs = _PAIR.compiled.findall(value)
    usual = sum(map(_usual_pairs().__contains__, pairs))
    return len(pairs) >= 7 and usual < 0.56 * len(pairs)
