"""Takes out what no longer belongs. Servers with other settings share the index, so unknown is not yet gone."""

from __future__ import annotations

import os
import time
import zlib

import apsw

from hist_bridge.history import History, Survey
from hist_bridge.index.catalogue import Catalogue, Document, Key, packed
from hist_bridge.index.database import Database
from hist_bridge.index.sync import writer

_VACUUM_PAGES = 2000


class Sweeper:
    def __init__(self, history: History, catalogue: Catalogue) -> None:
        self._history = history
        self._catalogue = catalogue
        self._others: set[Key] = set()  # Found to exist, though this process does not show them.

    def is_due(self, survey: Survey) -> bool:
        """A quick test for a search. What it misses, the next sweep finds."""
        return len(self._catalogue.documents) > len(survey.conversations) + len(survey.subagents) + len(self._others)

    def sweep(self, connection: apsw.Connection, survey: Survey, source: str | None, deadline: float) -> None:
        """`survey` is of `source`, or of them all."""
        shown = {found.ref[:3] for found in survey.conversations} | {found.ref[:3] for found in survey.subagents}
        documents = self._catalogue.documents
        unknown = [key for key in documents.keys() - shown - self._others if source in (None, key[0])]
        if not unknown:
            return
        arrivals = {key[:2]: key for key in shown - documents.keys()}
        for key in self._gone(unknown, documents):
            if time.monotonic() > deadline:
                break
            if moved := arrivals.pop(key[:2], None):
                writer.rename(connection, key, moved)
            else:
                writer.remove(connection, key)
        self._catalogue.refresh(connection)

    def _gone(self, unknown: list[Key], documents: dict[Key, Document]) -> list[Key]:
        gone = [key for key in unknown if not os.path.exists(key[2])]
        others = set(unknown).difference(gone)
        # A database outlives the conversations in it. It is ours to judge if it is under one of our roots.
        for name in {key[0] for key in others}:
            source = self._history.sources.get(name)
            if source and source.enabled and not (discovery := source.discover()).problems:
                # One that is not shown, and has shrunk, was emptied.
                present = {r[:3] for r in discovery.refs if r[:3] in others and r.size >= documents[r[:3]].size}
                roots = tuple(os.path.join(root, "") for root in source.roots)
                gone += [k for k in others if k[0] == name and k not in present and (k[2] + os.sep).startswith(roots)]
        self._others |= others.difference(gone)
        return gone


def give_back_space(connection: apsw.Connection) -> None:
    """In steps, so that others can write in between."""
    for _ in range(-(-connection.pragma("freelist_count") // _VACUUM_PAGES)):
        connection.execute(f"PRAGMA incremental_vacuum({_VACUUM_PAGES})").fetchall()


def apply_exclusions(database: Database, history: History, catalogue: Catalogue) -> bool:
    """Starts a new index if a project in it has been excluded since: deleted words would linger in the file.

    That happens once for each change to a config file. A server with another config may then index the project again.
    """
    settings = history.settings
    marker = database.folder / f"exclude-{zlib.crc32(packed(str(settings.config_file))):08x}"
    wanted = b"%08x" % zlib.crc32(packed(*sorted(settings.exclude))) if settings.exclude else b""
    with database.explained():
        if wanted == (marker.read_bytes() if marker.exists() else b""):
            return False
        holds_excluded = any(history.is_excluded(each.glance.project) for each in catalogue.documents.values())
        if holds_excluded:
            database.discard()
        database.remove_old_files(grace=0)
        marker.touch(mode=0o600)
        marker.write_bytes(wanted)
    return holds_excluded
