import math
import os
import threading
from contextlib import closing

import pytest
from support.claude import ClaudeChat
from support.search import eventually, filler, ids

from hist_bridge.cancellation import run_until
from hist_bridge.config import default_settings
from hist_bridge.index.byte_scan import ByteScan
from hist_bridge.index.sync import catch_up, likely, writer
from hist_bridge.index.sync.indexer import Indexer
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request
from hist_bridge.service.search import search_conversations


@pytest.fixture
def backlog(home, monkeypatch):
    """Old conversations that count as too many for one call, with nothing indexing them in the background."""
    monkeypatch.setattr(catch_up, "_TRIFLE", 5000)
    monkeypatch.setattr(catch_up, "_WORTH_FINISHING", 5000)
    monkeypatch.setattr(Indexer, "start_backlog", lambda _: None)
    texts = ["We retried `loadBadgerManifest`.", "加上限流逻辑", *["Nothing."] * 8]
    chats = [ClaudeChat(home).user("Look.").reply(text).shell("run", filler(6000)) for text in texts]
    for chat in chats:
        os.utime(chat.path, (0, 0))
    return chats


@pytest.mark.parametrize(("query", "place"), [("retry", 0), ("BADGERMANIFEST", 0), ("限流", 1)])
@pytest.mark.parametrize("cores", [1, 2])
def test_the_first_search_finds_an_old_conversation_and_counts_the_rest(
    agent, backlog, monkeypatch, query, place, cores
):
    monkeypatch.setattr(likely, "_BYTES_FOR_A_PROCESS", 1)
    monkeypatch.setattr(likely, "cores", lambda: cores)
    reply = agent.data("search_conversations", query=query)
    assert [result["id"] for result in reply["results"]] == [backlog[place].id]
    assert reply["unsearched"] == 9
    assert "Ask again" in reply["note"]


def test_what_was_just_written_is_indexed_whatever_its_bytes_look_like(agent, home, backlog):
    chat = ClaudeChat(home).user("Look.").reply("The al\x1b[1mpaca.")
    assert [result["id"] for result in agent.data("search_conversations", query="alpaca")["results"]] == [chat.id]


def test_a_file_too_large_to_read_in_a_call_goes_to_a_worker(agent, home, monkeypatch):
    monkeypatch.setattr(catch_up, "_TOO_LARGE_HERE", 10)
    monkeypatch.setattr(catch_up, "Writer", None)
    monkeypatch.setattr(Indexer, "start_backlog", lambda _: None)
    chat = ClaudeChat(home).user("The alpaca.")
    eventually(lambda: not agent.data("search_conversations", query="alpaca")["unsearched"])
    assert ids(agent, "alpaca") == [chat.id]


def test_a_cancelled_search_stops_indexing_and_leaves_the_index_fit_to_use(agent, home, monkeypatch):
    chats = [ClaudeChat(home).user("The alpaca.").shell("run", filler(70_000)) for _ in range(4)]
    cancelled, segmented, segment = threading.Event(), [], writer.segment

    def segment_and_cancel(text):
        segmented.append(text)
        cancelled.set()
        return segment(text)

    with monkeypatch.context() as patch, closing(Bridge(default_settings())) as bridge:
        patch.setattr(writer, "segment", segment_and_cancel)
        assert run_until(cancelled, lambda: search_conversations(Request(bridge), "alpaca")) is None
    assert len(segmented) <= 2
    assert len(ids(agent, "alpaca")) == len(chats)


def test_the_scan_sees_a_word_that_lies_across_two_blocks():
    scan = ByteScan([["alpaca"]])
    assert scan.finds([b"an ALP", b"aca"], math.inf)
    assert not scan.finds([b"an alp", b"ine llama"], math.inf)
