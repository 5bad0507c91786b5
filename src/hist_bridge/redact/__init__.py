"""Replace the secrets in a text with `[redacted:<kind>]`.

Every byte of history passes through here, so the text is first scanned for cues. A finder looks only where its cue
is, and only so far, which keeps the time linear. There are three rules: a known shape (`shapes`, `blocks`); a value
that looks generated, near a telling word (`nearby`); a value in a place made for one (`assignments`, `places`,
`manifests`). A prompt that only answers a request for a secret (`asked`) is masked as a `known` value.
"""

from __future__ import annotations

from typing import NamedTuple

from hist_bridge.redact import assignments, cues, shapes
from hist_bridge.redact.asked import LONGEST_ANSWER, SHORTEST_ANSWER, kind_asked_for, possible_answer
from hist_bridge.redact.hidden import CONTROLS, ESCAPES, TELLING_ESCAPE, Revealed
from hist_bridge.redact.known import KnownValues, is_distinctive
from hist_bridge.redact.patterns import MARK, WORDS, Secret
from hist_bridge.redact.values import JUDGED_CHARS, TOKEN, is_random

__all__ = [
    "CONTROLS",
    "ESCAPES",
    "LONGEST_ANSWER",
    "MARK",
    "SHORTEST_ANSWER",
    "KnownValues",
    "kind_asked_for",
    "mask",
    "possible_answer",
    "search_for_named",
]

_SHORTEST = 7
_SHORTEST_HEAD = 16
_PASSES = 4
_DISGUISE_REACH = 600
_CONTROL = 0
_CONTROL_CODES = {*range(32), *range(127, 160)} - set(b"\t\n\r")
# A view of a text has one byte a character, so that places carry over. Scanning bytes is what is fast.
_LOWER = bytes(
    _CONTROL if code in _CONTROL_CODES else ord("0") if code in b"123456789" else code
    for code in bytes(range(256)).lower()
)


class Named(NamedTuple):
    """The secrets of a text that only their surroundings give away: elsewhere they would pass."""

    values: dict[str, str]  # Those that can be masked everywhere, each with its kind.
    names_nothing: bool  # There is none, not even a short one or a plain word.


def mask(text: str, known: KnownValues | None = None, names_nothing: bool = False) -> str:
    """The text without its secrets, nor the values that are `known` from elsewhere. Masking again changes nothing.

    `names_nothing` is what `search_for_named` said of this very text. It saves most of the work.
    """
    if (len(text) < _SHORTEST and not known) or not (secrets := _find(text, known, names_nothing=names_nothing)):
        return text
    for _ in range(_PASSES):
        text = _replace(text, secrets)
        # A marker ends a word, and so may lay bare a secret that touched the one it replaced.
        if not (secrets := _find(text)):
            break
    return text


def search_for_named(text: str) -> Named:
    data = _bytes_of(text)
    lower = data.translate(_LOWER)
    found = [(text, secret) for secret in _find_named(text, lower)]
    for start, end in _disguised_stretches(data, lower):
        shown = Revealed(text[start:end]).text
        found += [(shown, secret) for secret in _find_named(shown, _bytes_of(shown).translate(_LOWER))]
    values = {Revealed(source[start:end]).text: kind for source, (start, end, kind) in found}
    # What followed a sign may be no part of the token, which then recurs without it.
    heads = ((value[: TOKEN.end(value, 0)], kind) for value, kind in values.items() if kind != "password")
    generated = {head: kind for head, kind in heads if len(head) >= _SHORTEST_HEAD and is_random(head[:JUDGED_CHARS])}
    values = generated | values
    return Named({value: kind for value, kind in values.items() if is_distinctive(value)}, not found)


def _bytes_of(text: str) -> bytes:
    return text.encode("latin-1", "replace")


def _find(
    text: str, known: KnownValues | None = None, reveal: bool = True, names_nothing: bool = False
) -> list[Secret]:
    data = _bytes_of(text)
    lower = data.translate(_LOWER)
    secrets = shapes.find(text, data.translate(WORDS))
    if not names_nothing:
        secrets += _find_named(text, lower)
    if known:
        secrets += known.find(text)
    if reveal and (_CONTROL in lower or ("\\" in text and TELLING_ESCAPE.search(data))):
        revealed = Revealed(text)
        secrets += map(revealed.in_original, _find(revealed.text, known, reveal=False))
    return secrets


def _find_named(text: str, lower: bytes) -> list[Secret]:
    secrets = cues.find(text, lower) if len(text) > cues.SHORT or cues.ANY.search(lower) else []
    return secrets if text.isascii() else [*secrets, *assignments.after_chinese_names(text)]


def _disguised_stretches(data: bytes, lower: bytes) -> list[tuple[int, int]]:
    """The lines around controls and telling escapes. One colour code is no reason to search a long text twice."""
    places = [found.start() for found in TELLING_ESCAPE.compiled.finditer(data)] if b"\\" in data else []
    place = lower.find(_CONTROL)
    while place >= 0:
        places.append(place)
        place = lower.find(_CONTROL, place + _DISGUISE_REACH // 2)
    stretches: list[tuple[int, int]] = []
    for place in sorted(places):
        done = stretches[-1][1] if stretches else 0
        if place + _DISGUISE_REACH > done and done < len(data):
            start = lower.rfind(b"\n", done, max(place - _DISGUISE_REACH, 0)) + 1 or done
            end = lower.find(b"\n", place + _DISGUISE_REACH) + 1 or len(data)
            stretches.append((stretches.pop()[0] if stretches and start == done else start, end))
    return stretches


def _replace(text: str, secrets: list[Secret]) -> str:
    """Secrets that overlap get one marker."""
    parts = []
    done = 0
    for start, end, kind in sorted(secrets, key=lambda secret: secret.start):
        if start >= done:
            parts += [text[done:start], f"{MARK}{kind}]"]
        done = max(done, end)
    return "".join(parts) + text[done:]
