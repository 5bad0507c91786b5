"""Tell a secret from what else is written in its place: a placeholder, a reference, a word, code."""

from __future__ import annotations

from functools import cache

from hist_bridge.redact.patterns import MARK, Lazy

PIECE = Lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
DIGIT = Lazy(r"\d")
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
    | %[(\w]\w*[%)] | %[srvq]$ | \#\{ | <[\w /|-]*(?:>|$) | \[[\w -]*\]$ | @\w+@$ | __\w+__$ | ![A-Z][a-z]+$
    | (?:~|\.\.?)/ | /[a-z_.]+(?:/|$) | /Users/ | [A-Za-z]:[\\/] | [a-z]+:// | \\+u[0-9a-f]{4} | arn: | env[:.(] | --?[a-z][a-z-]*$
    """
)
_VOCABULARY = frozenset(
    """
    password passwd pass pwd pw passphrase secret token key apikey api auth credential credentials access private
    my the a an some new old current confirm user username db admin here value name test fake dummy mock sample foo bar
    change changeme me todo tbd replace insert enter with hidden masked omitted empty unset not set missing invalid
    true false yes no on off none null nil undefined required optional default include omit same origin auto env
    str string bytes int bool boolean any unknown object number text varchar char option type bearer basic sk
    """.split()  # noqa: SIM905
)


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
