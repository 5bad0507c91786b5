"""`pass` is more often what a test did than a password, and then an id or a figure follows it."""

from __future__ import annotations

from hist_bridge.redact.names import ACCOUNTS, words_of
from hist_bridge.redact.patterns import Lazy, Secret
from hist_bridge.redact.values import is_random

_REACH = 80
_SHORTEST_ID = 20
_OF_A_LOGIN = ACCOUNTS | {"username", "account", "host", "password", "secret", "token", "credentials", "creds"}
_SUBJECT = Lazy(r"(?i)(?:\b(?:tests|checks|specs|scenarios|journeys):? |\b(?:audit|result|status|tests?|checks?)=)\Z")
_KIND_OF_PASS = Lazy(r"(?i)\b(?:review|audit|smoke|lint|test) \Z")  # These could also name an account.
_BULLET = Lazy(r"(?:^|\n|\\n) *- \Z")
_SPACE = Lazy(r"(?:[ \t|]|\\t)+")
_CALLED_AN_ID = Lazy(r"[:,]? (?:(?:of|in|on) (?:[\w-]{1,30} )?)?\(?(?:run|job|build|trace)[ :=#`]{1,3}")
_LABEL = r"(?:[a-z]{1,12}=)?"
_FIGURE = Lazy(rf"{_LABEL}(?:\d{{4}}-\d\d-\d\dT[\d:.]+Z?|\d{{1,6}}\.\d+|\d+(?:\+\d+){{2,}})")
_UUID = Lazy(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ID = Lazy(rf"{_LABEL}(?:(?=\d*[a-f])[0-9a-f]{{7,64}}|{_UUID.source})|[a-z_./-]+\.[a-z]{{1,4}}:\d+")


def is_no_password(text: str, start: int, end: int, secret: Secret) -> bool:
    """Of what was found after the name from `start` to `end`. A hash may be a password, so more must speak against."""
    if secret.kind != "password" or secret.start < end:
        return False
    name, gap, value = text[start:end], text[end : secret.start], text[secret.start : secret.end]
    if len(name) == len(value) >= _SHORTEST_ID and name[:3] == value[:3] and is_random(name):
        return True  # A list of ids, one of which happens to spell `PW`.
    if name.startswith("test_") and gap.startswith("["):
        return _FIGURE.fullmatch(value) is not None
    if name.lower() != "pass":
        return False
    before = text[max(start - _REACH, 0) : start]
    if not _OF_A_LOGIN.isdisjoint(words_of(f"{before} {gap}")):
        return False
    is_result = _SUBJECT.search(before) and not gap.startswith("=")
    if _CALLED_AN_ID.fullmatch(gap):
        return bool(is_result or _KIND_OF_PASS.search(before))
    if is_result:
        return bool(_FIGURE.fullmatch(value) or _ID.fullmatch(value))
    is_listed = _BULLET.search(before) and _UUID.fullmatch(value)
    return bool(_SPACE.fullmatch(gap) and (is_listed or _FIGURE.fullmatch(value)))
