"""What sources that keep many conversations in one SQLite database have in common."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation
from hist_bridge.sources.base import Discovery, Ref
from hist_bridge.storage.database_state import State, state_of
from hist_bridge.text import Text

Hold = Callable[..., Text]
"""`hold(body, pick, *arguments)`, as `Line.picked`."""

AFTER_EVERY_KEY = "\U0010ffff"
SMALL_BYTES = 256 << 20
"""In a database up to this size, discovery looks at every row. In a larger one it reads little but the indexes."""
KEPT_CONVERSATIONS = 3  # So that a next page costs no reading.


class HistoryDatabase(ABC):
    def __init__(self, source: str, path: str) -> None:
        self.source = source
        self.path = path
        self._listing: tuple[State, list[Ref]] | None = None

    @abstractmethod
    def scan(self, state: State, prefix: str) -> list[Ref]:
        """The conversations whose id starts with `prefix`, at a cost that the others do not add to."""

    @abstractmethod
    def scan_since(self, state: State, since: float) -> list[Ref]:
        """At least those that were active since then, found quickly. Their stamps need not be those of `scan`."""

    def refs(self, prefix: str = "", since: float = 0) -> list[Ref]:
        """Two stats, while the database is as it was when all of it was last listed, or is older than `since`."""
        try:
            state = state_of(self.path)
        except OSError as error:
            raise UnreadableError(f"{self.path} cannot be read: {error.strerror}.") from None
        if not state.database or not state.size or state.modified < since:
            return []
        if (listing := self._listing) and listing[0] == state:
            lower = prefix.lower()
            return [ref for ref in listing[1] if ref.id.lower().startswith(lower)] if prefix else listing[1]
        if since:
            return self.scan_since(state, since)
        is_settled = state.is_settled
        refs = self.scan(state, prefix)
        if is_settled and not prefix:
            self._listing = (state, refs)
        return refs

    def add_to(self, found: Discovery, prefix: str = "", since: float = 0) -> None:
        try:
            found.refs += self.refs(prefix, since)
        except UnreadableError as error:
            found.problems.append(str(error))

    def not_understood(self, what: str = "") -> UnreadableError:
        return UnreadableError(f"{what or self.path} is in a format that hist-bridge does not understand.")


def matches(found: Discovery) -> list[Ref]:
    """The answer to a lookup. Where a database could not be read, "no such id" would be a guess."""
    if found.problems and not found.refs:
        raise UnreadableError(found.problems[0])
    return found.refs


def is_older_than(moment: float, path: str) -> bool:
    """Or absent. Then a source need not even import what reads the database."""
    try:
        return state_of(path).modified < moment
    except OSError:
        return False


def newer_than(moment: float, found: Discovery) -> Discovery:
    return Discovery([ref for ref in found.refs if ref.modified >= moment], found.problems)


def checksum(*values: object) -> str:
    """For a stamp, which is stored and so must hold no words from a history."""
    return f"{zlib.crc32(ascii(values).encode()):x}"


def held(body: str, *_: object) -> Text:
    """A `Hold` for a record that cannot be fetched again."""
    return Text(body)


def require_messages(conversation: Conversation, what: str) -> Conversation:
    """Damage or a new format must not pass for an empty conversation."""
    if (conversation.skipped or conversation.unknown_kinds) and not conversation.messages:
        raise UnreadableError(
            f"No message of {what} can be read: they are damaged, or in a format that hist-bridge does not understand."
        )
    return conversation
