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
from hist_bridge.survey import RefKey, key_of

_ENDINGS = {ending.value: ending for ending in Ending}


@dataclass(slots=True)
class Document:
    """One stored conversation or subagent."""

    id: int
    key: RefKey
    stamp: str  # Equal to the ref's when it is indexed as it stands.
    size: int  # Bytes of history.
    talk_length: int  # Bytes of text.
    work_length: int
    glance: Glance
    entry: Entry | None  # None if nothing was said in it.


Documents = dict[RefKey, Document]


def packed(*parts: str) -> bytes:
    """File names need not be valid Unicode, so they are stored as bytes."""
    return "\0".join(parts).encode("utf-8", "surrogatepass")


def unpacked(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def pack_description(glance: Glance, entry: Entry | None) -> bytes:
    return orjson.dumps((tuple(glance), entry))


def unpack_description(description: bytes) -> tuple[Glance, Entry | None]:
    try:
        glance, fields = orjson.loads(description)
        if fields:
            fields["ending"] = _ENDINGS[fields["ending"]]
        return Glance(*glance), fields and Entry(**fields)
    except (ValueError, TypeError, KeyError):
        raise DamagedError("an entry is garbled") from None


def unpack_times(turn_times: bytes) -> list[int]:
    try:
        return [int(time) for time in orjson.loads(turn_times)]
    except (ValueError, TypeError):
        raise DamagedError("an entry is garbled") from None


def current(documents: Documents, ref: Ref) -> Document | None:
    """Its document, if that holds the conversation as it now stands."""
    document = documents.get(key_of(ref))
    return document if document and document.stamp == ref.stamp else None


class Catalogue:
    def __init__(self, history: History) -> None:
        history.recall_from(self._recall)
        self._lock = threading.Lock()
        self._state = (0, 0)
        self.documents: Documents = {}
        """Replaced as a whole, never changed, so other threads may go on reading the one they have."""

    def refresh(self, connection: apsw.Connection) -> Documents:
        with self._lock, connection:
            state = connection.execute("SELECT identity, revision FROM state").get
            if not isinstance(state, tuple):
                raise DamagedError("its state is missing")
            if state == self._state:
                return self.documents
            documents = self.documents if state[0] == self._state[0] else {}  # Else it is another file.
            documents = documents | self._read(connection, after=self._state[1] if documents else 0)
            if len(documents) != connection.execute("SELECT count(*) FROM documents").get:
                held = {(number, key) for number, key in connection.execute("SELECT id, key FROM documents")}
                documents = {key: each for key, each in documents.items() if (each.id, packed(*key)) in held}
            self._state, self.documents = state, documents
        return documents

    def _read(self, connection: apsw.Connection, after: int) -> Documents:
        documents = {}
        columns = "id, key, stamp, size, talk_length, work_length, description"
        rows = connection.execute(f"SELECT {columns} FROM documents WHERE revision > ?", (after,))
        for number, packed_key, packed_stamp, size, talk_length, work_length, description in rows:
            try:
                source, id_, path = unpacked(packed_key).split("\0")
                key, stamp = (source, id_, path), unpacked(packed_stamp)
            except (ValueError, AttributeError):
                raise DamagedError("a key is garbled") from None
            glance, entry = unpack_description(description)
            documents[key] = Document(number, key, stamp, size, talk_length, work_length, glance, entry)
        return documents

    def _recall(self, ref: Ref) -> Known | None:
        if (document := current(self.documents, ref)) is None:
            return None
        return Known(document.stamp, document.glance, document.entry, empty=document.entry is None)

    def cost(self, ref: Ref) -> int:
        """Roughly, the bytes to index to catch up. Reading old ones again costs a fraction of indexing them."""
        document = self.documents.get(key_of(ref))
        held = min(document.size, ref.size) if document and document.stamp else 0
        return ref.size - held + held // 16
