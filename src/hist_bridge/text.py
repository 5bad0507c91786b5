"""Words from a history, which can be read only masked."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping

from hist_bridge.cancellation import checkpoint
from hist_bridge.redact import (
    LONGEST_ANSWER,
    SHORTEST_ANSWER,
    KnownValues,
    kind_asked_for,
    mask,
    possible_answer,
    search_for_named,
)

_Body = str | Callable[[], str]
MOST_VALUES = 20_000
"""So that memory does not follow the size of a dump. Later values are masked only where they are named."""
_ALONE_CHARS = 1 << 11  # From this length on, a text is worth a search of its own.
_BATCH_CHARS = 1 << 16
_OVERLAP_CHARS = 1 << 11
_BETWEEN_TEXTS = "\n;\n;\n;\n"  # No name reaches a value across it.


class Text:
    """Words from a history, held or fetched on demand. `read` is the only way to them, and it masks them whole."""

    __slots__ = ("_body", "_secrets", "size")

    def __init__(self, body: _Body = "", size: int = 0, secrets: Secrets | None = None) -> None:
        """Whoever gives `secrets` has shown them the body, so that it need not be fetched for them."""
        self._body = body
        self._secrets = secrets
        self.size = len(body) if isinstance(body, str) else size
        """Characters before masking; known without reading."""

    @classmethod
    def joined(cls, parts: list[Text], size: int) -> Text:
        """Masked as one, since a secret may be split between two parts."""
        return cls(lambda: "".join(_fetch(part._body) for part in parts), size)

    def read(self) -> str:
        checkpoint()
        body = _fetch(self._body)
        return self._secrets._mask_body(body) if self._secrets else mask(body)

    def to_match(self) -> str:
        """Never to be shown or stored: it still has the secrets that only other texts name, as a folder may be one."""
        checkpoint()
        return mask(_fetch(self._body))

    @property
    def is_held(self) -> bool:
        """Whether reading it needs no I/O."""
        return isinstance(self._body, str)

    def mentions(self, part: str) -> bool:
        """A test that is cheaper than `read`, since it shows nothing and so masks nothing."""
        return part in _fetch(self._body)

    def __repr__(self) -> str:
        return f"Text({brief(self.read(), 60)!r})"


class Secrets:
    """The secrets of one conversation: a value that is masked in one of its texts is masked in all of them.

    The texts are searched when the first of them is read, and each only once, however often the conversation grows.
    """

    def __init__(self, texts: Iterable[Text] = (), exchanges: Iterable[tuple[Text, Text]] = ()) -> None:
        """Takes `texts` over, with all that is known to the `Secrets` which had them. So a text never loses a mask.

        `exchanges` has each prompt among them, after the reply that it follows.
        """
        self._lock = threading.RLock()
        self._kinds: dict[str, str] = {}
        self._known: KnownValues | None = None
        self._unsearched: list[_Body] = []
        self._exchanges = {
            (reply._body, prompt._body): None for reply, prompt in exchanges if prompt.size <= LONGEST_ANSWER
        }
        self._noted_chars = 0
        self._names_nothing: dict[int, bool] = {}  # By the fingerprint of each text that was searched alone.
        self._sources: list[Callable[[], Mapping[str, str]]] = []
        earlier: set[Secrets | None] = {None}
        taken = dict.fromkeys(texts)
        for text in taken:
            if (secrets := text._secrets) is None:
                self._unsearched.append(text._body)
            elif secrets not in earlier:
                earlier.add(secrets)
                self._inherit(secrets)
        for text in taken:  # Only now, since another thread may be reading them.
            text._secrets = self

    def _inherit(self, other: Secrets) -> None:
        with other._lock:
            self._kinds |= other._kinds
            self._unsearched += other._unsearched
            self._exchanges |= other._exchanges
            self._names_nothing |= other._names_nothing
            self._sources += other._sources
            self._known = None

    def note(self, body: str) -> None:
        """For a text that is at hand now, and would have to be fetched later."""
        with self._lock:
            self._unsearched.append(body)
            self._known = None
            self._noted_chars += len(body)
            if self._noted_chars >= _BATCH_CHARS:
                self._search()

    def include(self, source: Callable[[], Mapping[str, str]]) -> None:
        """Also masks the `values` of something else. `source` is asked when they are first needed."""
        with self._lock:
            self._sources.append(source)
            self._known = None

    def values(self) -> Mapping[str, str]:
        """Each value with its kind. They are unmasked: pass them to `include`, and never show or store them."""
        return self._resolved().kinds

    def mask(self, text: str) -> str:
        """For a string of the conversation that is no `Text`, such as its name."""
        return self._resolved().without_cut_start(self._mask_body(text))

    def _mask_body(self, text: str) -> str:
        if len(text) < SHORTEST_ANSWER:
            return mask(text)
        known = self._resolved()
        names_nothing = len(text) >= _ALONE_CHARS and self._names_nothing.get(_fingerprint(text), False)
        return mask(text, known if known.kinds else None, names_nothing)

    def _resolved(self) -> KnownValues:
        if known := self._known:
            return known
        with self._lock:
            self._search()
            for source in self._sources:
                self._kinds |= source()
            self._sources = []
            self._known = known = KnownValues(dict(self._kinds))
            return known

    def _search(self) -> None:
        short: dict[str, None] = {}
        for body in map(_fetch, self._unsearched):
            if len(body) < _ALONE_CHARS:
                short[body] = None
            elif (fingerprint := _fingerprint(body)) not in self._names_nothing:
                answers = [self._learn_from(part) for part in _parts(body)]
                # What holds for each part need not hold across their ends.
                self._names_nothing[fingerprint] = answers == [True]
        for batch in _batches(short):
            self._learn_from(batch)
        for reply, prompt in self._exchanges:
            if (answer := possible_answer(_fetch(prompt))) and (kind := kind_asked_for(_fetch(reply), answer)):
                self._kinds.setdefault(answer, kind)
        self._unsearched, self._exchanges, self._noted_chars = [], {}, 0

    def _learn_from(self, text: str) -> bool:
        """Whether it is now known to name nothing."""
        checkpoint()
        if len(self._kinds) >= MOST_VALUES:
            return False
        named = search_for_named(text)
        self._kinds |= named.values
        return named.names_nothing


def _fetch(body: _Body) -> str:
    return body if isinstance(body, str) else body()


def _fingerprint(body: str) -> int:
    """Stands for a text that there may be no room to hold. Each process has its own key for `hash`."""
    return len(body) << 64 ^ hash(body)


def _batches(bodies: Iterable[str]) -> Iterator[str]:
    """Short texts together, since a search costs time to start."""
    batch: list[str] = []
    size = 0
    for body in bodies:
        batch.append(body)
        if (size := size + len(body)) >= _BATCH_CHARS:
            yield _BETWEEN_TEXTS.join(batch)
            batch, size = [], 0
    if batch:
        yield _BETWEEN_TEXTS.join(batch)


def _parts(body: str) -> Iterator[str]:
    """A search costs memory by the length. The parts overlap, so that each name is in one of them with its value."""
    start = 0
    while len(body) - start > _BATCH_CHARS:
        end = _break_before(body, start + _BATCH_CHARS)
        yield body[start:end]
        start = _break_before(body, end - _OVERLAP_CHARS)
    yield body[start:]


def _break_before(body: str, place: int) -> int:
    for mark in "\n ,":
        if (found := body.rfind(mark, place - _OVERLAP_CHARS, place)) >= 0:
            return found + 1
    return place


def brief(text: str, limit: int) -> str:
    """Already masked text on one line of at most `limit` characters."""
    line = " ".join(text.lstrip()[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"
