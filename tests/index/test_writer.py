import random
import sys

import pytest
from support.claude import ClaudeChat
from support.client import connect
from support.codex import CodexChat
from support.cursor import CursorChat, execute
from support.search import contents, database, filler, found, ids, rows

from hist_bridge.config import default_settings
from hist_bridge.history import History
from hist_bridge.index.database import waiting
from hist_bridge.index.sync import writer
from hist_bridge.sources.cursor import CursorSource
from hist_bridge.sources.streaming import JsonlSource
from hist_bridge.text import Text

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def assert_as_a_clean_build(agent):
    found(agent, "anything")
    kept = contents()
    database().discard()
    found(agent, "anything")
    assert contents() == kept


def long_chat(chat, turns=6):
    for turn in range(turns):
        chat.user(f"Request {turn}.").shell("run", filler(40_000, turn)).reply(filler(3000, turn))
    return chat


@pytest.fixture
def written(monkeypatch):
    """The sizes of the passages that are indexed."""
    sizes, segment = [], writer.segment
    monkeypatch.setattr(writer, "segment", lambda text: sizes.append(len(text)) or segment(text))
    return sizes


@pytest.mark.parametrize("kind", [ClaudeChat, CodexChat])
def test_growth_costs_what_was_added(agent, home, written, monkeypatch, kind):
    chat = long_chat(kind(home), 12).user("Nearly there.").reply("Yes.")
    found(agent, "request")
    written.clear()
    read, original = [], Text.read
    monkeypatch.setattr(Text, "read", lambda text: read.append(text.size) or original(text))
    chat.user("Now the alpaca.").reply("Fed.")
    assert [(result["id"], result["turn"]) for result in found(agent, "alpaca")] == [(chat.id, 14)]
    assert sum(written) < 10_000
    assert sum(read) < 1000
    assert_as_a_clean_build(agent)


def test_rewound_turns_are_no_longer_found(agent, home):
    chat = long_chat(ClaudeChat(home), 3)
    before = chat.leaf
    long_chat(chat.user("The alpaca."), 2)
    assert ids(agent, "alpaca") == [chat.id]
    chat.rewind(before).user("The bison.")
    assert ids(agent, "alpaca") == []
    assert found(agent, "bison")[0]["turn"] == 4
    assert_as_a_clean_build(agent)


def test_a_file_that_is_rewritten_at_the_same_size_is_noticed(agent, home):
    chat = long_chat(ClaudeChat(home).user("The alpaca."), 2)
    assert ids(agent, "alpaca") == [chat.id]
    chat.path.write_bytes(chat.path.read_bytes().replace(b"alpaca", b"vicuna"))
    assert (ids(agent, "alpaca"), ids(agent, "vicuna")) == ([], [chat.id])


def test_a_file_that_is_moved_and_compressed_keeps_its_passages(agent, home, written):
    chat = long_chat(CodexChat(home).user("The alpaca."), 2)
    assert ids(agent, "alpaca") == [chat.id]
    written.clear()
    (chat.root / "archived_sessions").mkdir()
    moved = chat.path.rename(chat.root / "archived_sessions" / chat.path.name)
    assert ids(agent, "alpaca") == [chat.id]
    moved.with_suffix(".jsonl.zst").write_bytes(zstd.compress(moved.read_bytes()))
    moved.unlink()
    assert ids(agent, "alpaca") == [chat.id]
    assert written == []
    assert_as_a_clean_build(agent)


@pytest.mark.parametrize("delete", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_a_deleted_conversation_leaves_the_index(agent, home, delete):
    chat = ClaudeChat(home).user("The alpaca.")
    assert ids(agent, "alpaca") == [chat.id]
    delete(chat.path)
    assert ids(agent, "alpaca") == []
    assert contents() == ([], [])


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_changes_ends_as_a_clean_build(agent, home, seed):
    rng = random.Random(seed)
    chat = ClaudeChat(home).user(rng.choice(["hi", "Start here."]))
    leaves = [chat.leaf]
    steps = [
        lambda: chat.user(filler(rng.choice([30, 5000]), rng.random())),
        lambda: chat.user("hello"),
        lambda: chat.reply(filler(rng.choice([30, 3000]), rng.random())),
        lambda: chat.shell("run", filler(rng.choice([30, 70_000]), rng.random())),
        lambda: chat.rewind(rng.choice(leaves[-4:])).user("Again."),
        lambda: chat.raw({"type": "custom-title", "customTitle": f"Mine {rng.random()}"}),
        lambda: chat.raw({"type": "ai-title", "aiTitle": f"Its own {rng.random()}"}),
        chat.quota,
    ]
    for step in range(30):
        rng.choices(steps, [5, 1, 4, 4, 1, 0.4, 0.4, 1])[0]()
        leaves.append(chat.leaf)
        found(agent, "anything")
        if step % 10 == 9:
            assert_as_a_clean_build(agent)


@pytest.mark.parametrize("rival", ["finishes it", "is never heard from"])
def test_a_conversation_that_is_half_written_is_taken_over(agent, home, monkeypatch, rival):
    chat = long_chat(ClaudeChat(home)).user("The alpaca.")
    history, wait, segment, calls = History(default_settings()), waiting(0), writer.segment, []

    def interrupt(text):
        calls.append(text)
        if len(calls) == 5 and rival == "finishes it":
            chat.user("The bison.")
            assert ids(agent, "bison") == [chat.id]
        elif len(calls) == 5:
            raise KeyboardInterrupt
        return segment(text)

    monkeypatch.setattr(writer, "_MOST_BYTES", 1)
    monkeypatch.setattr(writer, "segment", interrupt)
    try:
        with database().open(wait) as connection:
            writer.Writer(connection, history, wait).write(writer.jobs_for(history, history.survey().conversations))
    except KeyboardInterrupt:
        assert rows("SELECT length(stamp), (SELECT count(*) FROM passages) FROM documents") == [(0, 2)]
    assert ids(agent, "alpaca") == [chat.id]
    assert_as_a_clean_build(agent)


def test_a_new_process_lists_and_searches_without_reading_a_file(agent, home, monkeypatch):
    chats = [ClaudeChat(home).user("Feed the alpaca.").reply("Fed."), CodexChat(home).user("Shear the alpaca.")]
    listing = agent.listing(query="alpaca")
    found(agent, "anything")
    monkeypatch.setattr("hist_bridge.sources.streaming.opened", None)
    monkeypatch.setattr(JsonlSource, "read", None)
    with connect() as later:
        assert later.listing(query="alpaca") == listing
        assert set(ids(later, "alpaca")) == {chat.id for chat in chats}


def test_a_fault_in_one_conversation_costs_only_that_one(agent, home, monkeypatch):
    sound, segment = ClaudeChat(home).user("The alpaca."), writer.segment
    ClaudeChat(home).user("The cursed alpaca.")
    monkeypatch.setattr(writer, "segment", lambda text: 1 / 0 if "cursed" in text else segment(text))
    reply = agent.data("search_conversations", query="alpaca")
    assert ([result["id"] for result in reply["results"]], reply["unsearched"], reply["skipped"]) == ([sound.id], 0, 1)


def test_of_a_database_only_the_conversations_that_changed_are_read(agent, home, monkeypatch):
    grown, _, deleted = (CursorChat(home).user(f"The {word}.").reply("Yes.") for word in ("alpaca", "bison", "dingo"))
    assert ids(agent, "dingo") == [deleted.id]
    loaded, read = [], CursorSource.read
    monkeypatch.setattr(CursorSource, "read", lambda self, ref: loaded.append(ref.id) or read(self, ref))
    grown.user("The emu.")
    execute(deleted.path, ("DELETE FROM cursorDiskKV WHERE key LIKE ?", f"%{deleted.id}%"))
    assert (ids(agent, "emu"), ids(agent, "dingo")) == ([grown.id], [])
    assert loaded == [grown.id]
    assert_as_a_clean_build(agent)
