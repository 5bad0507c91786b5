"""Before the index is complete: which files probably hold a query, judged from their bytes. It only orders work."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable

from hist_bridge.index import words
from hist_bridge.index.search.query import Query, Term

_CLUES = 3
_SEAM_BYTES = 128


class Scan:
    def __init__(self, query: Query) -> None:
        texts = sorted({_clue(term) for term in query.terms} or {query.text}, key=lambda text: (-len(text), text))
        # Some clients write other scripts as JSON escapes.
        self.clues = tuple(tuple({text.encode(): 0, json.dumps(text)[1:-1].encode(): 0}) for text in texts[:_CLUES])
        self._cased = any(text != text.upper() for text in texts[:_CLUES])

    def finds(self, blocks: Iterable[bytes], deadline: float) -> bool:
        missing, tail = self.clues, b""
        for block in blocks:
            lower = block.lower() if self._cased else block
            seam, tail = tail + lower[:_SEAM_BYTES], lower[-_SEAM_BYTES:]
            for forms in missing:
                for form in forms:
                    if form in lower or form in seam:
                        missing = tuple(others for others in missing if others is not forms)
            if not missing or time.monotonic() > deadline:
                break
        return not missing


def _clue(term: Term) -> str:
    """The longest part of a term that the bytes must have in one piece."""
    runs: list[str] = []
    for token, following in zip(term.spellings[0], (*term.spellings[0][1:], None), strict=True):
        text = token.text if following and following.joined else token.root
        runs.append(runs.pop() + text if token.joined else text)
    clue = max(runs, key=len).replace("ǂ", "++").replace("ǁ", "#")
    # A longer stretch of Chinese is a sentence, which will not recur word for word.
    return clue[:2] if len(clue) > 4 and words.is_unspaced(clue) else clue
