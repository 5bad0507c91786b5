"""Looks at search from outside, and at the index from inside."""

import random
import time
from contextlib import closing

import apsw

from hist_bridge.config import default_settings
from hist_bridge.index import passages
from hist_bridge.index.database import Database
from support.stored import cache_bytes


def found(agent, query, meta=None, **arguments):
    """The results, of a search that must be complete."""
    reply = agent.data("search_conversations", meta, query=query, **arguments)
    assert reply["unsearched"] == 0
    return reply["results"]


def ids(agent, query, meta=None, **arguments):
    return [result["id"] for result in found(agent, query, meta, **arguments)]


def database():
    return Database(default_settings().cache_folder)


def stored():
    """Every byte in the cache, and the passages unpacked."""
    return cache_bytes() + b"".join(passages.unpack(body) for (body,) in rows("SELECT body FROM bodies"))


def rows(query):
    with closing(apsw.Connection(str(database().path), apsw.SQLITE_OPEN_READWRITE)) as connection:
        connection.set_busy_timeout(10_000)
        return connection.execute(query).fetchall()


def contents():
    """All that the index holds, without the numbers that depend on the order of writing."""
    assert rows("PRAGMA integrity_check") == [("ok",)]
    held = {row for (row,) in rows("SELECT id FROM passages")}
    assert held == {row for (row,) in rows("SELECT id FROM bodies")} == {r for (r,) in rows("SELECT rowid FROM words")}
    owned = rows("SELECT key, sort, number, digest FROM passages JOIN documents d ON d.id = document ORDER BY 1, 2, 3")
    assert len(owned) == len(held)
    columns = "key, stamp, talk_length, work_length, secrets, description, turn_times"
    return rows(f"SELECT {columns} FROM documents ORDER BY key"), owned


def filler(chars, seed=0):
    """Words that no test looks for."""
    rng = random.Random(seed)
    return " ".join(f"w{rng.randrange(9000):04}" for _ in range(chars // 6))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
