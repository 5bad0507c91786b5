import os
import shutil
import sys
from contextlib import closing

import apsw
import pytest
from support.claude import ClaudeChat
from support.client import connect
from support.search import database, filler, ids, rows, stored

from hist_bridge.config import default_settings
from hist_bridge.index.search import searcher
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.search import index_health


def zero_the_middle(path):
    data = path.read_bytes()
    path.write_bytes(data[:8192] + bytes(len(data) - 8192))


HARM = {
    "overwritten": lambda path: path.write_bytes(b"no database " * 900),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "zeroed": zero_the_middle,
    "deleted": lambda path: shutil.rmtree(path.parent),
    "a table lost": lambda _: rows("DROP TABLE passages"),
    "garbled text": lambda _: rows("UPDATE bodies SET body = substr(body, 1, 20) || x'00' || substr(body, 22)"),
    "garbled entry": lambda _: rows(
        "UPDATE documents SET description = x'7b', revision = 99; UPDATE state SET revision = 99"
    ),
}


@pytest.mark.parametrize("harm", HARM)
def test_an_index_that_is_damaged_between_two_calls_rebuilds_itself(agent, home, harm):
    chat = ClaudeChat(home).user("Look.").reply("The alpaca.").shell("run", filler(100_000))
    assert ids(agent, "alpaca") == [chat.id]
    HARM[harm](database().path)
    assert [entry["id"] for entry in agent.listing()] == [chat.id]
    assert ids(agent, "alpaca") == [chat.id]
    assert len(list(database().folder.glob("*.db"))) == 1


@pytest.mark.parametrize("harm", ["overwritten", "truncated", "zeroed"])
def test_an_index_that_is_damaged_during_a_call_rebuilds_itself(agent, home, monkeypatch, harm):
    chat = ClaudeChat(home).user("Look.").reply("The alpaca.").shell("run", filler(100_000))
    assert ids(agent, "alpaca") == [chat.id]
    damaged, rank = database().path, searcher.rank

    def harm_and_rank(*arguments):
        if damaged.exists():
            HARM[harm](damaged)
        return rank(*arguments)

    monkeypatch.setattr(searcher, "rank", harm_and_rank)
    assert ids(agent, "alpaca") == [chat.id]
    assert ids(agent, "w0001 alpaca") == [chat.id]
    assert database().path != damaged


def test_another_releases_index_goes_at_an_upgrade_and_if_it_returns_once_it_is_abandoned(agent, home):
    folder = database().folder
    folder.mkdir(parents=True)
    in_use, abandoned = folder / "index-0.1.0-1.db", folder / "index-0123abcd-3.db"
    in_use.touch()
    ids(agent, "anything")
    assert not in_use.exists()
    in_use.touch()
    abandoned.touch()
    os.utime(abandoned, (0, 0))
    database().discard()
    assert (in_use.exists(), abandoned.exists()) == (True, False)


def test_text_that_other_code_derived_is_not_used(home, monkeypatch):
    chat = ClaudeChat(home).user("Look.").reply("The alpaca.")
    with connect() as before:
        assert ids(before, "alpaca") == [chat.id]
    monkeypatch.setattr("hist_bridge.index.database.code_fingerprint", lambda: "a-better-masker")
    monkeypatch.setattr("hist_bridge.text.mask", lambda text, *_: text.replace("alpaca", "[redacted]"))
    with connect() as after:
        assert ids(after, "alpaca") == []
    assert b"alpaca" not in stored()


@pytest.mark.skipif(sys.platform == "win32", reason="no file modes")
def test_only_its_owner_can_read_the_index(agent, home, monkeypatch):
    modes, rank = {}, searcher.rank

    def look_and_rank(*arguments):
        modes.update({path.suffix: path.stat().st_mode & 0o777 for path in database().folder.glob("index-*")})
        return rank(*arguments)

    monkeypatch.setattr(searcher, "rank", look_and_rank)
    ids(agent, ClaudeChat(home).user("Look.").id)
    assert modes == {".db": 0o600, ".db-wal": 0o600, ".db-shm": 0o600}


def test_with_an_unwritable_cache_only_search_fails_and_says_why(agent, home):
    chat = ClaudeChat(home).user("The alpaca.")
    blocker = database().folder
    blocker.parent.mkdir(parents=True)
    blocker.write_text("in the way")
    assert str(blocker) in agent.refusal("search_conversations", query="alpaca")
    assert [entry["id"] for entry in agent.listing()] == [chat.id]
    assert agent.said(**chat.ref) == ["The alpaca."]
    with closing(Bridge(default_settings())) as bridge:
        assert "writable" in index_health(bridge).problem
    blocker.unlink()
    assert ids(agent, "alpaca") == [chat.id]


def test_with_a_full_disk_search_answers_from_what_it_has_and_says_why(agent, home, monkeypatch):
    old = ClaudeChat(home).user("The alpaca.")
    assert ids(agent, "alpaca") == [old.id]
    new = ClaudeChat(home).user("The alpaca.").shell("run", filler(100_000))
    with monkeypatch.context() as full:
        full.setattr(apsw, "connection_hooks", [lambda connection: connection.pragma("max_page_count", 1)])
        full.setattr("hist_bridge.index.sync.indexer.Indexer.start_backlog", lambda _: None)
        reply = agent.data("search_conversations", query="alpaca")
        assert ([result["id"] for result in reply["results"]], reply["unsearched"]) == ([old.id], 1)
        assert "disk is full" in reply["note"]
        assert len(agent.listing()) == 2
    assert set(ids(agent, "alpaca")) == {old.id, new.id}


@pytest.mark.parametrize("refusal", [apsw.CantOpenError, apsw.ReadOnlyError, apsw.IOError])
def test_a_cache_where_even_the_log_cannot_be_made_is_searched_as_it_stands(agent, home, monkeypatch, refusal):
    same, grown, deleted = (ClaudeChat(home).user("The alpaca.") for _ in range(3))
    assert len(ids(agent, "alpaca")) == 3
    grown.user("More.")
    deleted.path.unlink()
    before = stored()

    def refuse(*_):
        raise refusal("no log")

    monkeypatch.setattr("hist_bridge.index.database._connect", refuse)
    reply = agent.data("search_conversations", query="alpaca")
    assert ({result["id"] for result in reply["results"]}, reply["unsearched"]) == ({same.id, grown.id}, 1)
    assert "read-only" in reply["note"]
    assert stored() == before


def test_a_writer_that_hangs_does_not_hang_a_search(agent, home, monkeypatch):
    old = ClaudeChat(home).user("The alpaca.")
    assert ids(agent, "alpaca") == [old.id]
    ClaudeChat(home).user("The alpaca.")
    monkeypatch.setattr(searcher, "_LOCK_SECONDS", 0.2)
    with closing(apsw.Connection(str(database().path))) as hanging:
        hanging.execute("BEGIN IMMEDIATE")
        reply = agent.data("search_conversations", query="alpaca")
        assert len(agent.listing()) == 2
    assert ([result["id"] for result in reply["results"]], reply["unsearched"]) == ([old.id], 1)
