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
    from hist_bridge.index.sync.keeper import Keeper


class Index:
    def __init__(self, history: History) -> None:
        self.database = Database(history.settings.cache_folder)
        self.catalogue = Catalogue(history)
        self._history = history
        self._lock = threading.RLock()
        self._keeper: Keeper | None = None
        self._searcher: Searcher | None = None
        self._closed = False

    def prime(self) -> None:
        """Tells the history what the catalogue knows, if there is one to be read this instant."""
        if self.database.exists():
            with suppress(BridgeError), self.database.open(waiting(0)) as connection:
                self.catalogue.refresh(connection)

    @property
    def keeper(self) -> Keeper:
        from hist_bridge.index.sync.keeper import Keeper

        with self._lock:
            self._keeper = self._keeper or Keeper(self._history, self.database, self.catalogue)
            if self._closed:
                self._keeper.close()
            return self._keeper

    @property
    def searcher(self) -> Searcher:
        from hist_bridge.index.search.searcher import Searcher

        with self._lock:
            self._searcher = self._searcher or Searcher(self.keeper)
            return self._searcher

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._keeper:
                self._keeper.close()
