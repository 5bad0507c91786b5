"""JSON text into values, by orjson once that pays.

Importing orjson takes as long as it saves on a few megabytes, and the session-start hook seldom reads that much.
"""

from __future__ import annotations

import json
import math
import sys
from contextlib import suppress
from typing import Any

_BYTES_WORTH_THE_IMPORT = 2 << 20
_EXACT_DIGITS = 18


def _small_integer(digits: str) -> int:
    if len(digits) > _EXACT_DIGITS:
        raise ValueError("orjson may make a float of it")
    return int(digits)


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError("orjson refuses it")
    return number


class StrictDecoder:
    """The standard library answers only where orjson would say the same, but for their limits on nesting."""

    def __init__(self) -> None:
        self._standard = json.JSONDecoder(parse_int=_small_integer, parse_float=_finite, parse_constant=_finite)
        self._room = _BYTES_WORTH_THE_IMPORT

    def loads(self, data: str | bytes) -> Any:
        """Raises `ValueError`."""
        self._room -= len(data)
        if self._room > 0 and "orjson" not in sys.modules:
            with suppress(ValueError, RecursionError):
                return self._by_standard_library(data)
        import orjson

        self.loads = orjson.loads  # type: ignore[method-assign,assignment]
        return orjson.loads(data)

    def _by_standard_library(self, data: str | bytes) -> Any:
        text = (data.encode() if isinstance(data, str) else data).decode()
        if "\\ud" in text or "\\uD" in text:
            raise ValueError("It may have half a surrogate pair")
        return self._standard.decode(text)


STRICT = StrictDecoder()
