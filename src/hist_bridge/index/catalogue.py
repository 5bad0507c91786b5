"""What the index knows of each conversation, mirrored in memory so that a call reads only what changed."""

from __future__ import annotations

import threading
from dataclasses import dataclass

import apsw
import orjson

from hist_bridge.history import History, Known
from hist_bridge.index.database import DamagedError
from hist_bridge.model import Ending, Entry
from hist_bridge.sources.base import Glance, Ref

Key = tuple[str, str, str]  # A ref's source, id and path.
_ENDINGS = {ending.value: ending for ending in Ending}


@dataclass(slots=True)
class Document:
    """One stored conversation or subagent."""

    id: int
    stamp: str  # Equal to the ref's when it is indexed as it stands.
    size: int  # Bytes of history.
    length: int  # Bytes of text.
    glance: Glance
    entry: Entry | None  # None if nothing was said in it, or while it is first written.


def packed(*parts: str) -> bytes:
    """File names need not be valid Unicode, so they are stored as bytes."""
    return "\0".join(parts).encode("utf-8", "surrogatepass")


def unpacked(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def pack_facts(glance: Glance, entry: Entry | None) -> bytes:
    said = entry and (
        (entry.title, entry.project, entry.model, entry.updated, entry.message_count, entry.branch),
        (entry.ending, entry.last_request, entry.opening),
    )
    return orjson.dumps((glance.project, glance.updated, glance.parent_id, said))


def unpack_facts(source: str, id_: str, facts: bytes) -> tuple[Glance, Entry | None]:
    try:
        project, updated, parent_id, said = orjson.loads(facts)
        entry = None
        if said:
            (title, folder, model, time, count, branch), (ending, last_request, opening) = said
            entry = Entry(
                source, id_, title, folder, model, time, count, branch, _ENDINGS[ending], last_request, opening
            )
    except (ValueError, TypeError, KeyError):
        raise DamagedError("an entry is garbled") from None
    return Glance(project, updated, parent_id), entry


def unpack_times(turn_times: bytes) -> list[int]:
    try:
        return [int(time) for time in orjson.loads(turn_times)]
    except (ValueError, TypeError):
        raise DamagedError("an entry is garbled") from None


def current(documents: dict[Key, Document], ref: Ref) -> Document | None:
    """Its document, if that holds the conversation as it now stands."""
    document = documents.get(ref[:3])
    return document if document and document.stamp == ref.stamp else None


class Catalogue:
    def __init__(self, history: History) -> None:
        history.recall_from(self._recall)
        self._lock = threading.Lock()
        self._state = (0, 0)
        self.documents: dict[Key, Document] = {}
        """Replaced as a whole, never changed, so other threads may go on reading the one they have."""

    def refresh(self, connection: apsw.Connection) -> dict[Key, Document]:
        with self._lock, connection:
            state = connection.execute("SELECT identity, revision FROM state").get
            if not isinstance(state, tuple):
                raise DamagedError("its state is missing")
            if state == self._state:
                return self.documents
            count = connection.execute("SELECT count(*) FROM documents").get
            documents = {}
            if state[0] == self._state[0]:
                documents = self.documents | self._read(connection, after=self._state[1])
            if len(documents) != count:  # It is another file, or some were removed.
                documents = self._read(connection, after=0)
            self._state, self.documents = state, documents
        return documents

    def _read(self, connection: apsw.Connection, after: int) -> dict[Key, Document]:
        documents = {}
        query = "SELECT id, key, stamp, size, length, facts FROM documents WHERE revision > ?"
        for number, key, stamp, size, length, facts in connection.execute(query, (after,)):
            try:
                source, id_, path = unpacked(key).split("\0")
                stamp_text = unpacked(stamp)
            except (ValueError, AttributeError):
                raise DamagedError("a key is garbled") from None
            glance, entry = unpack_facts(source, id_, facts)
            documents[source, id_, path] = Document(number, stamp_text, size, length, glance, entry)
        return documents

    def _recall(self, ref: Ref) -> Known | None:
        document = current(self.documents, ref)
        return document and Known(document.stamp, document.glance, document.entry, empty=document.entry is None)

    def cost(self, ref: Ref) -> int:
        """Roughly, the bytes to index to catch up. Reading old ones again costs a fraction of indexing them."""
        document = self.documents.get(ref[:3])
        held = min(document.size, ref.size) if document and document.stamp else 0
        return ref.size - held + held // 16
