"""Replace the secrets in a text with `[redacted:<kind>]`.

Every byte of history passes through here, so the text is first scanned for cues. A finder looks only where its cue
is, and only so far, which keeps the time linear. There are three rules: a known shape (`shapes`, `blocks`); a value
that looks generated, near a telling word (`nearby`); a value in a place made for one (`assignments`, `places`,
`manifests`).
"""

from __future__ import annotations

from hist_bridge.redact import assignments, cues, shapes
from hist_bridge.redact.hidden import CONTROLS, ESCAPES, TELLING_ESCAPE, Revealed
from hist_bridge.redact.known import SHORTEST_KNOWN, KnownValues, is_distinctive
from hist_bridge.redact.patterns import MARK, WORDS, Secret

__all__ = ["CONTROLS", "ESCAPES", "SHORTEST_KNOWN", "KnownValues", "mask", "named_values"]

_SHORTEST = 7
_PASSES = 4
_CONTROL = 0
_CONTROL_CODES = {*range(32), *range(127, 160)} - set(b"\t\n\r")
# A view of a text has one byte a character, so that places carry over. Scanning bytes is what is fast.
_LOWER = bytes(_CONTROL if code in _CONTROL_CODES else code for code in bytes(range(256)).lower())


def mask(text: str, known: KnownValues | None = None) -> str:
    """The text without its secrets, nor the values that are `known` from elsewhere. Masking again changes nothing."""
    if len(text) < _SHORTEST or not (secrets := _find(text, known)):
        return text
    for _ in range(_PASSES):
        text = _replace(text, secrets)
        # A marker ends a word, and so may lay bare a secret that touched the one it replaced.
        if not (secrets := _find(text)):
            break
    return text


def named_values(text: str) -> dict[str, str]:
    """The secrets that only their surroundings give away, each with its kind: elsewhere they would pass."""
    values = {}
    for start, end, kind in _find(text, by_shape=False):
        if is_distinctive(value := Revealed(text[start:end]).text):
            values[value] = kind
    return values


def _find(text: str, known: KnownValues | None = None, by_shape: bool = True, reveal: bool = True) -> list[Secret]:
    data = text.encode("latin-1", "replace")
    lower = data.translate(_LOWER)
    secrets = shapes.find(text, data.translate(WORDS)) if by_shape else []
    if len(text) > cues.SHORT or cues.ANY.search(lower):
        secrets += cues.find(text, lower)
    if not text.isascii():
        secrets += assignments.after_chinese_names(text)
    if known:
        secrets += known.find(text)
    if reveal and (_CONTROL in lower or ("\\" in text and TELLING_ESCAPE.search(lower))):
        revealed = Revealed(text)
        secrets += map(revealed.in_original, _find(revealed.text, known, by_shape, reveal=False))
    return secrets


def _replace(text: str, secrets: list[Secret]) -> str:
    """Secrets that overlap get one marker."""
    parts = []
    done = 0
    for start, end, kind in sorted(secrets, key=lambda secret: secret.start):
        if start >= done:
            parts += [text[done:start], f"{MARK}{kind}]"]
        done = max(done, end)
    return "".join(parts) + text[done:]
