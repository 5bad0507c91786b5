"""Words from a history, which can be read only masked."""

from __future__ import annotations

from collections.abc import Callable

from hist_bridge.redact import mask


class Text:
    """Words from a history, held or fetched on demand. `read` is the only way to them, and it masks them whole."""

    __slots__ = ("_body", "size")

    def __init__(self, body: str | Callable[[], str] = "", size: int = 0) -> None:
        self._body = body
        self.size = len(body) if isinstance(body, str) else size
        """Characters before masking; known without reading."""

    @classmethod
    def joined(cls, parts: list[Text], size: int) -> Text:
        """Masked as one, since a secret may be split between two parts."""
        return cls(lambda: "".join(part._unmasked() for part in parts), size)

    def _unmasked(self) -> str:
        return self._body if isinstance(self._body, str) else self._body()

    def read(self) -> str:
        return mask(self._unmasked())

    @property
    def is_held(self) -> bool:
        """Whether reading it needs no I/O."""
        return isinstance(self._body, str)

    def mentions(self, part: str) -> bool:
        """A test that is cheaper than `read`, since it shows nothing and so masks nothing."""
        return part in self._unmasked()

    def __repr__(self) -> str:
        return f"Text({brief(self.read(), 60)!r})"


def brief(text: str, limit: int) -> str:
    """Already masked text on one line of at most `limit` characters."""
    line = " ".join(text.lstrip()[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"
