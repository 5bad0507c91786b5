"""The few letters that send a finder to a place in the text.

A pattern that starts with one literal is scanned about twenty times faster than one that starts with a choice, so
each cue starts at a rare letter of its word and looks behind for the rest.
"""

from __future__ import annotations

import re

from hist_bridge.redact import assignments, blocks, places
from hist_bridge.redact.patterns import Lazy, Secret
from hist_bridge.redact.values import token_at


def _name(word: bytes, after_space: bytes = rb"[a-z]*+[0-9+/_-]|[a-z]{16}") -> bytes:
    """A name is worth a look only if something follows that could give it a value. `?` is any wide character."""
    sign = rb"""[ \t]{0,40}+[:=?]|\)? (?:or |\|\|)|[,(] ?\\*+["'`]|>|,?[\sn]{1,40}+["\\]*+value"""
    spaced = rb"""[ \t]{1,20}+(?:is|\| |["'`\\]|%b)""" % after_space
    return rb"""%b[\w-]{0,24}+(?=[\\"'`*\]]{0,8}+(?:%b|%b|r\\+n))(?P<name>)""" % (word, sign, spaced)


_CUES = (
    Lazy(
        rb"k(?:ey(?<=private key)(?: block)?[- ]----(?P<armour>)|(?<=hook)(?=[s/.])(?P<hook>)|%b)"
        % _name(rb"(?:ey|(?<=tok)en|(?<=cook)ie|(?<=sk)(?<![a-z]sk)(?![a-z-]))")
    ),
    Lazy(_name(rb"p(?:ass|wd|w(?![a-z]))", after_space=rb"[!-~]{6}")),
    Lazy(_name(rb"cre(?:t|dential)")),
    Lazy(rb"u(?:re=(?<=signature=)(?P<token>)|%b)" % _name(rb"th(?<=auth)(?:orization|(?![a-z]))")),
    Lazy(rb"""b(?:earer (?P<token>)|y (?<=identified by )(?=\\?["'])(?P<password>))"""),
    Lazy(rb"g=(?<=[?&;]sig=)(?P<token>)"),
    Lazy(rb"-(?:(?<=\s-)(?=[pu]|a )|(?<=\s--)(?=user[ =]))(?P<flag>)"),
    Lazy(rb"""@(?<=[^\s"'(@]@)(?P<url>)"""),
)
SHORT = 100
"""Up to this length one search for `ANY` cue is quicker than a search for each."""
ANY = Lazy(rb"""k(?:e[yn]|ie|[s/.])|sk[^a-z-]|p(?:ass|w)|cre[td]|u(?:th|re=)|b(?:earer|y [\\"'])|g=| -[-pua]|@""")


def find(text: str, lower: bytes, words: bytes) -> list[Secret]:
    secrets = []
    has_armour = False
    for cue in _CUES:
        end = 0
        while found := cue.search(lower, end):
            end = found.end()
            if found.lastgroup == "armour":
                has_armour = True
            elif secret := _follow(found, text, words):
                secrets.append(secret)
                end = max(end, secret.end)
    return [*blocks.find(text), *secrets] if has_armour else secrets


def _follow(cue: re.Match[bytes], text: str, words: bytes) -> Secret | None:
    match cue.lastgroup:
        case "name":
            return assignments.after_name(text, words, cue.start())
        case "url":
            return places.in_url(text, cue.start())
        case "flag":
            return places.after_flag(text, cue.end())
        case "hook":
            return places.in_webhook(text, cue.end())
        case "password":
            return places.password_at(text, cue.end())
    return token_at(text, cue.end(), 16)
