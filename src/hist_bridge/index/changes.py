"""The files and commits that each conversation is proved to have made: kept in the index, or worked out on demand."""

from __future__ import annotations

from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

import apsw
import orjson

from hist_bridge.errors import BridgeError
from hist_bridge.family_secrets import share_family_secrets
from hist_bridge.history import History
from hist_bridge.index import passages
from hist_bridge.index.byte_scan import ByteScan
from hist_bridge.index.catalogue import Documents, current
from hist_bridge.index.database import DamagedError, waiting
from hist_bridge.model import Conversation
from hist_bridge.repeats import masked_below_project
from hist_bridge.survey import Found

if TYPE_CHECKING:
    from hist_bridge.index.index import Index


class Made(NamedTuple):
    """A change to a file, or a commit."""

    turn: int
    time: float | None
    path: str = ""  # Absolute, with forward slashes, if the conversation has a project.
    hash: str = ""  # Empty if git printed none.
    subject: str = ""
    subagent: str = ""  # Its id, once its work is counted for its parent.


class Proved(NamedTuple):
    made: list[Made]
    turn_times: list[int]


class Sought(Protocol):
    """A file or a commit that someone asks about."""

    @property
    def clues(self) -> list[str]:
        """A transcript that made it has one of these in its bytes. They are in lower case."""

    def matches(self, found: Found, made: Made) -> bool: ...


def proved_by(conversation: Conversation) -> Proved:
    """One change for each turn that changed a file, and the commits that still stand."""
    # These bring the shell parsers, which no search needs.
    from hist_bridge.card.events import events_of
    from hist_bridge.card.ledger import Ledger

    ledger = Ledger(events_of(conversation), conversation.project)
    times = {(path, place.turn): place.time for path, place in ledger.files.proved_changes}
    files = [Made(turn, time, masked_below_project(path, conversation)) for (path, turn), time in times.items()]
    made = [each for each in ledger.commits if each.made.certain]
    commits = [Made(each.place.turn, each.place.time, hash=each.made.hash, subject=each.made.subject) for each in made]
    return Proved(files + commits, passages.turn_times(conversation))


def pack(proved: Proved) -> str:
    return orjson.dumps((list(map(tuple, proved.made)), proved.turn_times)).decode()


def _unpack(packed: str) -> Proved:
    try:
        made, turn_times = orjson.loads(packed)
        return Proved([Made(*each) for each in made], turn_times)
    except (ValueError, TypeError):
        raise DamagedError("a list of changes is garbled") from None


class ChangeFinder:
    """For one question. What the index lacks is read from its file, if the bytes have a clue."""

    def __init__(self, history: History, index: Index, sought: Sought) -> None:
        self._history = history
        self._sought = sought
        self._scan = ByteScan([sought.clues])
        self._documents: Documents = {}
        self._stored: dict[int, Proved | None] = {}  # By document: None if it has no clue.
        if index.database.exists():
            with suppress(BridgeError), index.database.open(waiting(0), or_frozen=True) as connection, connection:
                self._documents = index.catalogue.refresh(connection)
                self._stored = self._read_stored(connection)

    def _read_stored(self, connection: apsw.Connection) -> dict[int, Proved | None]:
        clues = self._sought.clues
        has_clue = " OR ".join(["instr(lower(proved), ?)"] * len(clues))
        rows = connection.execute(f"SELECT document, iif({has_clue}, proved, NULL) FROM changes", clues)
        return {document: proved and _unpack(proved) for document, proved in rows}

    def made_by(self, found: Found) -> list[Made]:
        """What it and its subagents made of what is sought, in its own turns. Raises `UnreadableError`."""
        own = self._proved(found)
        made = [each for each in own.made if self._sought.matches(found, each)] if own else []
        for subagent in self._history.subagents_of(found.ref):
            proved = self._proved(subagent)
            for each in proved.made if proved else ():
                if self._sought.matches(found, each):
                    own = own or self._read(found)
                    turn = passages.turn_at(own.turn_times, each.time or 0)
                    made.append(each._replace(turn=turn, subagent=subagent.ref.id))
        return sorted(made, key=lambda each: each.turn)

    def _proved(self, found: Found) -> Proved | None:
        """None if it cannot have made what is sought."""
        document = current(self._documents, found.ref)
        if document and document.id in self._stored:
            return self._stored[document.id]
        blocks = self._history.reader(found.ref).raw(found.ref)
        # Not every source has bytes to show.
        if (first := next(blocks, None)) is not None and not self._scan.finds(chain([first], blocks)):
            return None
        return self._read(found)

    def _read(self, found: Found) -> Proved:
        reader = self._history.reader(found.ref)
        conversation = reader.read(found.ref).conversation
        share_family_secrets(
            reader, found.ref, conversation, self._history.relatives(found.ref, found.glance.parent_id)
        )
        return proved_by(conversation)
