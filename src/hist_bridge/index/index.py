"""One process's handle on the shared index. A list needs only the catalogue, so the rest is imported on demand."""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from hist_bridge.errors import BridgeError
from hist_bridge.history import History
from hist_bridge.index.catalogue import Catalogue
from hist_bridge.index.database import Database, waiting

if TYPE_CHECKING:
    from hist_bridge.index.search.searcher import Searcher
    from hist_bridge.index.sync.indexer import Indexer


class Index:
    def __init__(self, history: History) -> None:
        self.database = Database(history.settings.cache_folder)
        self.catalogue = Catalogue(history)
        self._history = history
        self._lock = threading.RLock()
        self._indexer: Indexer | None = None
        self._searcher: Searcher | None = None
        self._closed = False

    def read_catalogue(self) -> None:
        """Reads the catalogue, from which the history recalls, if there is one to be read this instant."""
        if self.database.exists():
            with suppress(BridgeError), self.database.open(waiting(0), or_frozen=True) as connection:
                self.catalogue.refresh(connection)

    @property
    def indexer(self) -> Indexer:
        from hist_bridge.index.sync.indexer import Indexer

        with self._lock:
            self._indexer = self._indexer or Indexer(self._history, self.database, self.catalogue)
            if self._closed:
                self._indexer.close()
            return self._indexer

    @property
    def searcher(self) -> Searcher:
        from hist_bridge.index.search.searcher import Searcher

        with self._lock:
            self._searcher = self._searcher or Searcher(self.indexer)
            return self._searcher

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._indexer:
                self._indexer.close()
