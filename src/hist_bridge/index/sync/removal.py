"""Takes out what was deleted or hidden. Servers with other settings share the index, so unknown is not yet gone."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress

import apsw

from hist_bridge.history import History
from hist_bridge.index.catalogue import Document
from hist_bridge.index.coverage import Coverage
from hist_bridge.index.database import Database, writing
from hist_bridge.index.sync import writer
from hist_bridge.sources.base import Ref
from hist_bridge.survey import RefKey, Survey, key_of

_PAGES_IN_A_STEP = 1000


class Sweeper:
    """Removes the documents that no conversation of the survey claims, unless they are another server's."""

    def __init__(self, history: History, database: Database) -> None:
        self._history = history
        self._database = database
        self._foreign: set[int] = set()  # Documents whose files exist, though this process does not show them.
        self._hidden: frozenset[Ref] = frozenset()

    def is_due(self, survey: Survey, coverage: Coverage) -> bool:
        return len(coverage.documents) != coverage.claimed + len(self._foreign) or survey.hidden != self._hidden

    def sweep(self, connection: apsw.Connection, survey: Survey, coverage: Coverage, deadline: float) -> None:
        unclaimed = coverage.unclaimed()
        hidden = self._hidden_among(connection, survey, unclaimed)
        gone = self._gone_among(survey, [document for document in unclaimed if document.key not in hidden])
        pending = (key_of(file.ref) for family in coverage.incomplete.values() for file in family.pending)
        arrivals = {key[:2]: key for key in pending if key not in coverage.documents} if gone else {}
        if hidden:
            self._database.remove_old_files(grace=0)  # Another release's index has the same words.
        for key in (*hidden, *gone):
            if time.monotonic() > deadline:
                return
            if key in gone and (moved := arrivals.pop(key[:2], None)):
                writer.rename(connection, key, moved)
            else:
                writer.remove(connection, key)
        self._foreign = {each.id for each in unclaimed if each.key not in hidden and each.key not in gone}
        self._hidden = survey.hidden

    def _hidden_among(self, connection: apsw.Connection, survey: Survey, documents: list[Document]) -> set[RefKey]:
        """But not what a server with another config file wrote since ours changed, or the two would never stop."""
        settings = self._history.settings
        # A source that is merely not set up here may be another server's.
        off = {s.name for s in self._history.sources.values() if s.configured.enabled is False and not s.enabled}
        excluded = set(map(key_of, survey.hidden))
        folders = set(filter(self._history.exclusion.covers, {each.glance.project for each in documents}))
        changed_at = time.time()
        with suppress(OSError):
            changed_at = os.stat(settings.config_file).st_mtime
        query = "SELECT written_under = ? OR written_at < ? FROM documents WHERE id = ?"
        return {
            each.key
            for each in documents
            if each.key in excluded or each.key[0] in off or each.glance.project in folders
            if connection.execute(query, (writer.config_checksum(settings), changed_at, each.id)).get
        }

    def _gone_among(self, survey: Survey, documents: list[Document]) -> set[RefKey]:
        orphans = {key_of(found.ref) for found in survey.subagents} if documents else set()
        gone = {each.key for each in documents if each.key in orphans or not os.path.exists(each.key[2])}
        sizes = {each.key: each.size for each in documents if each.key not in gone}
        # A database outlives the conversations in it. It is ours to judge if it is under one of our roots.
        for name in {source for source, _, _ in sizes}:
            source = self._history.sources.get(name)
            if source and source.enabled and not (discovery := self._history.discover(name)).problems:
                # One that is not shown, and has shrunk, was emptied.
                present = {key for ref in discovery.refs if (key := key_of(ref)) in sizes and ref.size >= sizes[key]}
                roots = tuple(os.path.join(root, "") for root in source.roots)
                gone |= {
                    key for key in sizes.keys() - present if key[0] == name and (key[2] + os.sep).startswith(roots)
                }
        return gone


def needs_purge(connection: apsw.Connection) -> bool:
    return bool(connection.execute("SELECT unpurged FROM state").get)


def purge(connection: apsw.Connection, goes_on: Callable[[], bool]) -> None:
    """Rewrites the word index, which only marks a removed passage, in steps between which others can write."""
    unpurged = connection.execute("SELECT unpurged FROM state").get
    pages = -_PAGES_IN_A_STEP  # A negative number begins a merge of all segments, and a positive one goes on with it.
    while unpurged and goes_on():
        with writing(connection):
            before = connection.total_changes()
            connection.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (pages,))
            if connection.total_changes() - before < 2:
                connection.execute("UPDATE state SET unpurged = 0 WHERE unpurged = ?", (unpurged,))
                unpurged = 0
        pages = _PAGES_IN_A_STEP
        if not unpurged:
            # The log has the old pages too. If a reader is in the way, the last one to close removes it.
            with suppress(apsw.BusyError):
                connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)


def give_back_space(connection: apsw.Connection) -> None:
    """In steps, so that others can write in between."""
    for _ in range(-(-connection.pragma("freelist_count") // _PAGES_IN_A_STEP)):
        connection.execute(f"PRAGMA incremental_vacuum({_PAGES_IN_A_STEP})").fetchall()
