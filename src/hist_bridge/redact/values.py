"""Where a value ends, and whether it is a placeholder, a reference, words or random."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from hist_bridge.redact.patterns import MARK, QUOTE, Lazy, Secret

JUDGED_CHARS = 160
"""A value is judged by its start, so that a line full of names still takes linear time."""
PIECE = Lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
DIGIT = Lazy(r"\d")
TOKEN = Lazy(r"[\w+/=.~:|%-]++")
PAST_SIGNS = Lazy(rf"(?:(?!&&|&[\w.;-]{{1,40}}=|&\w{{2,6}};)[!#$&*@^]{{1,4}}(?=\w){TOKEN.source}){{0,40}}")
"""The rest of a token that has signs in it, as one from a password generator does. An `&` may start another setting."""
TOKEN_WITH_SIGNS = Lazy(TOKEN.source + PAST_SIGNS.source)
DIGEST = Lazy(r"(?:^|[:_-])(?:[0-9a-fA-F]{16,}+|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$")
"""It is, or ends with, a hash or a UUID."""
OPENING = Lazy(rf"""(?:[bru](?=["']))?({QUOTE}|[“‘「])""")
_CLOSING = {"“": "”", "‘": "’", "「": "」"}
# A separator ends a bare value where another setting follows it. Variables of the environment are in capitals.
_BARE_PATTERN = r"""(?:[^\0- "'`\\\x7f-\U0010ffff&;,<]++|[&;,](?!%s[=:]|["'\\])|<(?!/)){1,2000}"""
_BARE = Lazy(_BARE_PATTERN % r"[\w. -]{1,40}")
_BARE_VARIABLE = Lazy(_BARE_PATTERN % r"(?:[A-Z][A-Z\d_]{1,40}| [\w. -]{1,40})")
# What is far likelier a command than the end of a password: a usual program's name, and then an argument.
_JOINED_COMMAND = Lazy(
    r"""(?x) (?:;|&&|\|\|) (?: export(?=\ [A-Z_]) | (?:
        make|cmake|npm|npx|pnpm|yarn|bun|deno|node|python3?|pytest|pip3?|uv|poetry|tox|go|cargo|mvn|gradle|dotnet|java
      | ruby|bundle|rails|rake|php|composer|git|gh|docker|docker-compose|kubectl|helm|terraform|aws|gcloud|psql|pg_dump
      | mysql|mysqldump|mongosh|redis-cli|alembic|curl|wget|ssh|sshpass|scp|rsync|sudo|bash|sh|source|cd|echo|cat|grep
      | rm|cp|mv|ls|mkdir|timeout|\./[a-z][a-z_./-]{2,60} ) (?=\ (?!\w+=|//)[\w"'$./~-]) )"""
)
_LONGEST_JOINED = 66
_AFTER_STRING = Lazy(r"[ ,;)\]}]|\+[\w.]+(?:[),; ]|\+$)")
_TRAILING = ".,;:)]}>"
_LINE_END = Lazy(r"""["'`，。；、）]|[ \t]{0,80}+(?:$|[\r\n#（]|\\{1,4}[nr"]|//)| \w{1,20}=""")
_IDENTIFIER = Lazy(r"(?:[_.-]?(?:[A-Z]?[a-z]{2,}+|[A-Z]++(?![a-z])|[A-Z]+(?=[A-Z][a-z])|v?\d++)){2,}")
_NO_PASSWORD = Lazy(r"[\s/\\()\[\]{}<>=:,]|\.[a-z]{2,4}$")
_SIGN_OR_BOTH_CASES = Lazy(r"[!@#$%^&*?+~]|[a-z].*[A-Z]|[A-Z].*[a-z]")
_LETTERS = Lazy(r"[A-Za-z]")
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
    | (?:~|\.\.?)/ | /[A-Z]?[a-z_.]{2,}(?:/|$) | /[a-z]/ | [A-Za-z]:[\\/] | [a-z]+://
    | (?i:(?:sha|md|aes|rsa|sm|base)-?\d{1,4}|(?:argon|pbkdf)2[\w-]*|[bs]crypt|hashed|encrypted)$
    | [~^<>=v]{0,2}\d{1,4}\.\d{1,4}\.[\dx*]{1,4}(?:$|[-+\ ]) | (?:required|nullable|sometimes|string)\| | [a-z]+\(\d+\)$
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
    body: Lazy[str]  # What it may hold.

    @property
    def literal(self) -> str:
        return self.text if self.quote else self.text.rstrip(_TRAILING)

    def secret(self, text: str, kind: str) -> Secret:
        end = self.start
        while more := self.body.match(text, end):  # In steps, since a repeated group takes memory for each turn.
            end = more.end()
        whole = self._replace(text=text[self.start : end])
        return Secret(self.start, self.start + len(whole.literal), kind)


def before_command(text: str, secret: Secret) -> Secret:
    """Without the command that `NAME=value;make test` joins to it. In a settings file a `;` may be the password's."""
    joined = _JOINED_COMMAND.search(
        text, max(secret.start + 1, secret.end - _LONGEST_JOINED), secret.end + JUDGED_CHARS
    )
    return secret._replace(end=joined.start()) if joined and joined.end() == secret.end else secret


@cache
def _quoted_body(opening: str) -> Lazy[str]:
    """A quote that is itself escaped is closed by one escaped no deeper."""
    quote, depth = _CLOSING.get(opening, opening[-1]), len(opening) - 1
    escape = rf"\\++(?!{quote})|\\{{{depth + 1},}}+{quote}" if depth else r"\\."
    return Lazy(rf"(?:[^{quote}\\\0-\x1f]++|{escape}){{1,2000}}")


def value_at(text: str, start: int, of_variable: bool = False) -> Value | None:
    opening = OPENING.match(text, start)
    quote, start = (opening[1], opening.end()) if opening else ("", start)
    body = _quoted_body(quote) if quote else _BARE_VARIABLE if of_variable else _BARE
    found = body.match(text, start, start + JUDGED_CHARS)
    # A quote before a space, a bracket or a plus closes the string that the name was in.
    if not found or MARK in found[0] or (quote and _AFTER_STRING.match(found[0])):
        return None
    ends_line = found[0][-1] not in _TRAILING and _LINE_END.match(text, found.end()) is not None
    return Value(start, found[0], quote, ends_line, body) if quote or found[0].strip(_TRAILING) else None


def token_at(text: str, start: int, shortest: int) -> Secret | None:
    """Where only a token can stand, as after `Bearer`."""
    for letters in (TOKEN, TOKEN_WITH_SIGNS):  # What follows a sign may be ordinary words, which must not save it.
        found = letters.match(text, start, start + JUDGED_CHARS)
        if not found or len(token := found[0].rstrip(_TRAILING)) < shortest or text.startswith("(", found.end()):
            continue
        if not is_placeholder(token) and (is_random(token) or ("." not in token and DIGIT.search(token))):
            whole = text[start : TOKEN_WITH_SIGNS.end(text, start)].rstrip(_TRAILING)
            return Secret(start, start + len(whole), "token")
    return None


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
    return len(pairs) >= 7 and _usual_share(pairs) < 0.56 and not is_identifier(value)


def is_identifier(value: str) -> bool:
    """Words joined as in code, perhaps with numbers: `curve25519Seed`, `TestLoginWithOAuth2`."""
    if not _IDENTIFIER.fullmatch(value[:JUDGED_CHARS]):
        return False
    words = [piece for piece in PIECE.compiled.findall(value) if not piece.isdigit()]
    pairs = [pair for word in words for pair in _PAIR.compiled.findall(word)]
    return len(words) >= 2 and len(pairs) >= 2.5 * len(words) and _usual_share(pairs) >= 0.75


def is_complex(value: str) -> bool:
    """It looks like a password that had to meet rules: letters and digits, with a capital or a sign among them."""
    if not (8 <= len(value) <= 64 and value.isascii() and DIGIT.search(value) and _LETTERS.search(value)):
        return False
    if _NO_PASSWORD.search(value) or is_placeholder(value) or is_identifier(value):
        return False
    return _SIGN_OR_BOTH_CASES.search(value) is not None or (value.isalnum() and not DIGEST.search(value))


def _usual_share(pairs: list[str]) -> float:
    return sum(map(_usual_pairs().__contains__, pairs)) / len(pairs)
