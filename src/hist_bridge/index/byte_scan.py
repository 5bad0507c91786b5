"""Which files probably hold some words, judged from their bytes. It only saves or orders work, and shows nothing."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Iterable

from hist_bridge.cancellation import checkpoint

_SEAM_BYTES = 256


class ByteScan:
    def __init__(self, clues: Iterable[Iterable[str]]) -> None:
        """A file must have every clue, in any of its forms, which are short and in lower case."""
        texts = [sorted(forms) for forms in clues]
        # Some clients write other scripts as JSON escapes.
        self.clues = tuple(
            tuple({form.encode(): 0 for text in forms for form in (text, json.dumps(text)[1:-1])}) for forms in texts
        )
        self._cased = any(text != text.upper() for forms in texts for text in forms)

    def finds(self, blocks: Iterable[bytes], deadline: float = math.inf) -> bool:
        missing, tail = self.clues, b""
        for block in blocks:
            checkpoint()
            lower = block.lower() if self._cased else block
            seam, tail = tail + lower[:_SEAM_BYTES], lower[-_SEAM_BYTES:]
            for forms in missing:
                for form in forms:
                    if form in lower or form in seam:
                        missing = tuple(others for others in missing if others is not forms)
            if not missing or time.monotonic() > deadline:
                break
        return not missing
