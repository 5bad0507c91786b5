"""Text as its reader will see it: a colour code in the middle of a key, as `grep` puts one, does not protect it."""

from __future__ import annotations

from bisect import bisect_right

from hist_bridge.redact.patterns import Lazy, Secret

_AFTER_ESCAPE = r"(?:\[[0-?]{0,40}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([A-Z0-9])"
ESCAPES = rf"\x1b{_AFTER_ESCAPE}"
CONTROLS = rf"[\0-\x08\x0b-\x1f\x7f-\x9f](?:(?<=\x1b){_AFTER_ESCAPE})?"
"""What is removed from text before it is shown. It starts with one class, to which a search can skip ahead."""

# Spelled-out escapes that can hide a secret: colours, punctuation, Chinese names and signs, Chinese after a name.
_AFTER_NAME = b"|".join(rb"(?<=ke[yn][ \\]{%d}u)" % gap for gap in (1, 2, 3))
TELLING_ESCAPE = Lazy(rb"\\(?i:x1b\[|033\[|u(?:00[1-3a]|5bc6|4ee4|94a5|6388|ff1a|662f|4e3a|%b))" % _AFTER_NAME)
_HIDING = Lazy(
    r"(?=[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\\])"
    rf"(?:{CONTROLS}|\\{{1,4}}(?:(?:u001[bB]|x1[bB]|033)\[[0-9;]{{0,20}}[mK]|u([0-9a-fA-F]{{4}})))"
)


class Revealed:
    """Without controls and with `\\uXXXX` decoded, and the way back to places in the original."""

    def __init__(self, original: str) -> None:
        self._places, self._shifts = [0], [0]
        parts, end = [], 0
        for found in _HIDING.compiled.finditer(original):
            shown = chr(int(found[1], 16)) if found[1] else ""
            parts += [original[end : found.start()], shown]
            end = found.end()
            self._shifts.append(self._shifts[-1] + len(found[0]) - len(shown))
            self._places.append(end - self._shifts[-1])
        self.text = "".join(parts) + original[end:]

    def in_original(self, secret: Secret) -> Secret:
        start, end = (place + self._shifts[bisect_right(self._places, place) - 1] for place in secret[:2])
        return Secret(start, end, secret.kind)
