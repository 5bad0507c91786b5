"""The few letters that send a finder to a place in the text.

A pattern that starts with one literal is scanned about twenty times faster than one that starts with a choice, so
each cue starts at a rare letter of its word and looks behind for the rest. Cues see the text in lower case, with `?`
for any wide character and `0` for any digit. The name of the empty group that ends a cue says which finder follows it.
"""

from __future__ import annotations

import re

from hist_bridge.redact import assignments, blocks, manifests, places, shapes
from hist_bridge.redact.patterns import Lazy, Secret
from hist_bridge.redact.values import token_at

_SIGN = rb"""[ \t]{0,40}+[:=]|\)? (?:or |\|\|)|[,(] ?\\*+["'`]|>|,?[\sn]{1,40}+["\\]*+value["\\]*+[:=]|r\\+n"""
# A Chinese sign, and as much as a key needs or as little as a password does.
_WIDE_SIGN = rb"[ \t]{0,40}+\?[\s?:=*]{0,12}+[^\s?]{%d}"
_SPACED = rb"""[ \t]{1,20}+(?:is|\| |["'`\\]|[a-z]*+[0-9+/_-]|[a-z]{16})"""
_DIGIT_NEARBY = rb"(?=[^0]{0,120}+0)"  # Only because it fails sooner than the next, and `[^0]` than `\D`.
_LONG_WORD_NEARBY = _DIGIT_NEARBY + rb"(?:\W{1,24}+\w{0,15}+(?!\w)){0,9}?\W{1,24}+(?=[\w+/-]{16})[a-z_+/-]{0,40}+\d"
_AFTER_PASSWORD = (
    rb"[ \t]{1,20}+(?:[!-~]{6}|(?:for|of|to|on|was|has|by) |[a-z]{1,5}\n)|[\r\n)]|\.(?:fill|type|send)|s |\\+n"
)
_NAMED_AFTERWARDS = b"|".join(
    rb"(?<=%b%b)" % (before, word) for before in (b"my ", b"api ", b"# ", rb"\?") for word in (b"key", b"token")
)


def _name(word: bytes, *other_sequels: bytes) -> bytes:
    """A name is worth a look only if something follows that could give it a value."""
    sequels = b"|".join([_SIGN, _WIDE_SIGN % 8, _SPACED, *other_sequels])
    return rb"""%b[\w-]{0,24}+(?=[\\"'`*\]]{0,8}+(?:%b)|%b)(?P<name>)""" % (word, sequels, _LONG_WORD_NEARBY)


def _cue(start: bytes, *continuations: bytes) -> Lazy[bytes]:
    return Lazy(b"%b(?:%b)" % (start, b"|".join(continuations)))


_CUES = (
    _cue(
        b"k",
        rb"ey(?<=private key)(?: block)?[- ]----(?P<armour>)",
        rb"(?<=hook)(?=s\.sl|s?/[\w-]{15}|\.off)(?P<hook>)",
        _name(rb"(?:ey|en(?<=token)|ie(?<=cookie)|(?<=sk)(?<![a-z]sk)(?![a-z-]))"),
        rb"e[yn](?:%b)\b(?P<last_name>)" % _NAMED_AFTERWARDS,
    ),
    _cue(
        b"p",
        _name(rb"(?:ass(?<!--- pass)(?!e[sd]|ing|age)|wd|w(?![a-z])|at(?![a-z]))", _AFTER_PASSWORD, _WIDE_SIGN % 4),
    ),
    _cue(
        b"cre",
        rb"""t(?:(?<=kind: secret)|(?<=kind: ["']secret)|(?<=kind": "secret))\b(?P<manifest>)""",
        _name(rb"(?:t|dential|ds)", _WIDE_SIGN % 4),
    ),
    _cue(
        b"u",
        rb"re=(?<=signature=)(?P<token>)",
        rb"""th(?<=auth)(?= ?=? ?[(\[]\\*["'])(?P<pair>)""",
        _name(rb"th(?<=auth)(?:orization|(?![a-z]))"),
    ),
    _cue(b"b", rb"earer (?P<token>)", rb"""y (?<=identified by )(?=\\?["'])(?P<password>)"""),
    _cue(
        b"g",
        rb"=(?<=[?&;]sig=)(?P<token>)",
        rb"in (?<=wandb login )(?P<issued>)",
        rb"""in(?<=login)(?=\(\\*["'])(?P<pair>)""",
        rb""" (?<=to-securestring )(?=\\?["'])(?P<password>)""",
        _name(rb"in(?<=login)"),
    ),
    _cue(
        b"-",
        rb"(?=[pu]|[aw] )(?:(?<=\s-)|(?=user[ =])(?<=\s--))(?P<flag>)",
        rb"(?:k?s(?:(?<=sudo -s)|(?<=sudo -ks))|stdin(?<=password-stdin)|token(?<=--with-token))\b(?P<piped>)",
    ),
    _cue(b"~", rb"(?<=\dq~)(?P<azure>)"),
    _cue(b"@", rb"""(?<=[^\s"'(@]@)(?P<url>)"""),
)
_WHOLE_TEXT_FINDERS = {"armour": blocks.find, "manifest": manifests.find}
SHORT = 100
"""Up to this length one search for `ANY` cue is quicker than a search for each."""
ANY = Lazy(
    rb"""k(?:e[yn]|ie|[s/.])|sk[^a-z-]|p(?:ass|w|at(?!h))|cre[td]|u(?:th|re[=s])|b(?:earer|y [\\"'])|g(?:=|in)"""
    rb"|\s-[-puawsk]|q~|@"
)


def find(text: str, lower: bytes) -> list[Secret]:
    secrets = []
    whole_text_finders = {}
    for cue in _CUES:
        # One byte is found many times faster than a pattern's first, and many texts have no `@` or `~` at all.
        end = lower.find(cue.source[0])
        while end >= 0 and (found := cue.search(lower, end)):
            end = found.end()
            if finder := _WHOLE_TEXT_FINDERS.get(found.lastgroup or ""):
                whole_text_finders[found.lastgroup] = finder
            elif secret := _follow(found, text):
                secrets.append(secret)
                end = max(end, secret.end)
    return [secret for finder in whole_text_finders.values() for secret in finder(text)] + secrets


def _follow(cue: re.Match[bytes], text: str) -> Secret | None:
    match cue.lastgroup:
        case "name" | "last_name":
            return assignments.after_name(text, cue.string, cue.start())
        case "url":
            return places.in_url(text, cue.start())
        case "flag":
            return places.after_flag(text, cue.end())
        case "hook":
            return places.in_webhook(text, cue.end())
        case "piped":
            return places.piped_into(text, cue.start())
        case "pair":
            return places.in_login_pair(text, cue.end())
        case "azure":
            return shapes.azure_secret_at(text, cue.start())
        case "password":
            return places.password_at(text, cue.end())
    return token_at(text, cue.end(), 16)
