"""Replace the secrets in a text with `[redacted:<kind>]`.

Every byte of history passes through here, so the text is first scanned for cues, each of which begins with one literal
character; a finder looks only where its cue is, and only so far, which keeps the time linear.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator

from hist_bridge.redact import assignments, blocks, places, shapes
from hist_bridge.redact.patterns import MARK, Lazy, Secret

__all__ = ["CONTROLS", "mask"]

CONTROLS = r"\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[\0-\x08\x0b-\x1f\x7f-\x9f]"
"""What is removed from text before it is shown. Text is searched with and without it."""

_INVISIBLE = Lazy(rf"(?!\r)(?:{CONTROLS})|\\{{1,4}}(?:u001[bB]|x1[bB]|033)\[[0-9;]{{0,20}}[mK]")
_SHORTEST = 7
_SHORT = 80
_PASSES = 4
_CONTROL = 0
_LOWER = bytes(
    _CONTROL if (code < 32 and code not in b"\t\n\r") or 127 <= code < 160 else code
    for code in bytes(range(256)).lower()
)
_WORDS = bytes(ord("w" if bytes([code]).isalnum() or code in b"_-" else " ") for code in range(256))

# A name is worth a look only if something follows that could give it a value.
_THEN = rb"""[\w-]{0,24}+(?=[\\"'`*\]]{0,8}+(?:[ \t]{0,40}+[:=?]|[,(>)]|\r?\n {0,40}+value|n {0,40}+value|[ \t]{1,20}+(?:is|or |\|\||value|["'`\\]|[!-~]{6})))"""
_Finder = Callable[[str, bytes, int, int], Secret | None]
_FINDERS: dict[str, _Finder] = {
    "name": lambda text, words, start, _: assignments.after_name(text, words, start),
    "hook": lambda text, _, start, __: places.in_webhook(text, start),
    "url": lambda text, _, start, __: places.in_url(text, start),
    "flag": lambda text, _, start, __: places.after_flag(text, start + 1),
    "bearer": lambda text, _, __, end: places.after_bearer(text, end),
    "signature": lambda text, _, __, end: assignments.token_at(text, end, 20),
    "statement": lambda text, _, __, end: places.password_at(text, end),
}
_CUES = (
    Lazy(rb"k(?:(?:ey|(?<=tok)en|(?<=cook)ie)" + _THEN + rb"(?P<name>)|(?<=hook)[s/.](?P<hook>))"),
    Lazy(rb"p(?:ass|wd)" + _THEN + rb"(?P<name>)"),
    Lazy(rb"cre(?:t|dential)" + _THEN + rb"(?P<name>)"),
    Lazy(rb"uth(?<=auth)(?:orization|(?![a-z]))" + _THEN + rb"(?P<name>)"),
    Lazy(rb"""b(?:earer (?P<bearer>)|y (?<=identified by )(?=\\?["'])(?P<statement>))"""),
    Lazy(rb"@(?<=[^\s\"'(@]@)(?P<url>)"),
    Lazy(rb"-(?:(?<=\s-)(?:[pu]|a )|(?<=\s--)user[ =])(?P<flag>)"),
    Lazy(rb"=(?:(?<=[?&;]sig=)|(?<=signature=))(?P<signature>)"),
)
_ANY_CUE = Lazy(rb"key|token|cookie|hook|pass|pwd|cre[td]|auth|bearer|by [\\\"']|@|-[pua]|sig|\0|\\")


def mask(text: str) -> str:
    """The text without its secrets. Masking it again changes nothing."""
    if len(text) < _SHORTEST:
        return text
    if len(text) < _SHORT and text.isascii():
        data = text.encode()
        if not _ANY_CUE.search(data.translate(_LOWER)) and data.translate(_WORDS).find(shapes.LONG_WORD) < 0:
            return text
    # A marker can end a word, and so lay bare a secret that touched the one it replaced.
    for _ in range(_PASSES):
        secrets = _find(text)
        if not secrets:
            break
        text = _replace(text, secrets)
    return text


def _find(text: str, *, through_controls: bool = True) -> list[Secret]:
    data = text.encode("latin-1", "replace")  # one byte a character, so that positions carry over
    lower, words = data.translate(_LOWER), data.translate(_WORDS)
    secrets = list(shapes.find(text, words))
    if "E KEY" in text:
        secrets += blocks.find(text)
    for cue in _CUES:
        end = 0
        while found := cue.search(lower, end):
            start, end = found.span()
            if secret := _FINDERS[found.lastgroup or ""](text, words, start, end):
                secrets.append(secret)
                end = max(end, secret.end)
    if not text.isascii() and any(mark in text for mark in assignments.CHINESE_MARKS):
        secrets += assignments.after_chinese_names(text)
    if through_controls and (_CONTROL in lower or ("\\" in text and _SPELLED_COLOUR.search(lower))):
        secrets += _find_through_controls(text)
    return secrets


_SPELLED_COLOUR = Lazy(rb"\\(?:u001b|x1b|033)\[")


def _find_through_controls(text: str) -> Iterator[Secret]:
    """A colour code in the middle of a key, as `grep` puts one, hides it only until the text is shown."""
    visible, starts, removed = [], [0], [0]
    end = 0
    for control in _INVISIBLE.compiled.finditer(text):
        visible.append(text[end : control.start()])
        end = control.end()
        removed.append(removed[-1] + len(control[0]))
        starts.append(end - removed[-1])
    for start, stop, kind in _find("".join(visible) + text[end:], through_controls=False):
        yield Secret(
            start + removed[bisect_right(starts, start) - 1], stop + removed[bisect_right(starts, stop - 1) - 1], kind
        )


def _replace(text: str, secrets: list[Secret]) -> str:
    """Secrets that overlap get one marker."""
    parts = []
    done = 0
    for start, end, kind in sorted(secrets, key=lambda secret: secret.start):
        if start >= done:
            parts += [text[done:start], f"{MARK}{kind}]"]
        done = max(done, end)
    return "".join(parts) + text[done:]
