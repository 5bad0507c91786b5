import json
import shutil

import pytest
from support.claude import ClaudeChat
from support.client import cli, connect
from support.search import eventually, filler, ids, rows, stored

from hist_bridge.config import default_settings
from hist_bridge.index.search import searcher


def configure(path=None, **config):
    path = path or default_settings().config_file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(config))


def test_an_excluded_project_is_never_indexed(agent, home):
    configure(exclude=["/srv/private"])
    ClaudeChat(home, "/srv/private").user("The alpaca.").subagent("a1").user("The alpaca.")
    ClaudeChat(home).user("The bison.")
    assert ids(agent, "alpaca") == []
    assert b"bison" in stored()
    assert b"alpaca" not in stored()


def test_a_project_that_is_excluded_later_leaves_no_trace(agent, home):
    private, public = ClaudeChat(home, "/srv/private").user("The alpaca."), ClaudeChat(home).user("The bison.")
    for _ in range(2):
        configure()
        assert ids(agent, "alpaca") == [private.id]
        configure(exclude=["/srv/private"])
        assert (ids(agent, "alpaca"), ids(agent, "bison")) == ([], [public.id])
        assert b"alpaca" not in stored()


def test_a_conversation_that_goes_into_an_excluded_folder_leaves_no_trace(agent, home):
    configure(exclude=["/srv/private"])
    chat = ClaudeChat(home).user("The quokka.")
    assert ids(agent, "quokka") == [chat.id]
    chat.cwd = "/srv/private"
    chat.user("Now here.")
    assert ids(agent, "quokka") == []
    assert b"quokka" not in stored()


def test_a_source_that_is_turned_off_leaves_no_trace(agent, home):
    chat = ClaudeChat(home).user("The quokka.")
    assert ids(agent, "quokka") == [chat.id]
    configure(sources={"claude": {"enabled": False}})
    assert ids(agent, "quokka") == []
    assert b"quokka" not in stored()


@pytest.mark.parametrize("by", ["a search", "the backlog", "the command line"])
def test_a_deleted_conversations_words_leave_the_file(agent, home, monkeypatch, by):
    others = [ClaudeChat(home).user("The bison.").shell("run", filler(60_000, seed)) for seed in range(3)]
    chat = ClaudeChat(home).user("The quokka.").shell("run", f"{filler(60_000)} xylophon {filler(60_000, 1)}")
    chat.subagent("a1").user("The jackdaw.")
    assert ids(agent, "quokka") == [chat.id]
    chat.user("More.")
    assert ids(agent, "quokka xylophon jackdaw") == [chat.id]
    chat.path.unlink()
    if by == "the command line":
        assert cli("index").returncode == 0
    else:
        monkeypatch.setattr(searcher, "_QUICK_PURGE_BYTES", 0 if by == "the backlog" else 1 << 30)
        assert ids(agent, "quokka") == []
    eventually(lambda: not [word for word in (b"quokka", b"xylophon", b"jackdaw") if word in stored()], 30)
    assert set(ids(agent, "bison")) == {other.id for other in others}


def test_words_that_were_cut_out_of_a_transcript_leave_the_file(agent, home):
    chat = ClaudeChat(home).user("The bison.").reply("The quokka.")
    assert ids(agent, "quokka") == [chat.id]
    chat.path.write_bytes(chat.path.read_bytes().replace(b"quokka", b""))
    assert ids(agent, "quokka") == []
    eventually(lambda: b"quokka" not in stored(), 30)


@pytest.mark.parametrize("named_by", ["a later turn", "a subagent"])
def test_a_value_that_proves_to_be_a_secret_leaves_what_was_indexed_before(agent, home, named_by):
    value = "q7x9k2m4v8z1j6w3r5t0"
    chat = ClaudeChat(home).user("One.").shell("cat notes", f"alpaca {value}").shell("run", filler(70_000))
    chat.user("Two.").tool("Agent", {"prompt": "Explore."})
    child = chat.subagent("a1").user("Explore.")
    chat.user("Three.")
    assert ids(agent, value) == [chat.id]
    (chat if named_by == "a later turn" else child).shell("env", f"API_TOKEN={value}")
    assert (ids(agent, "alpaca"), ids(agent, value)) == ([chat.id], [])
    eventually(lambda: value.encode() not in stored(), 30)


def test_servers_with_other_settings_neither_see_nor_undo_each_others_work(home, monkeypatch):
    shared = ClaudeChat(home).user("The alpaca.")
    private = ClaudeChat(home, "/srv/private").user("The alpaca.")
    glm = ClaudeChat(home, root=".glm").user("The alpaca.")
    (home / "synced").mkdir()
    newer = shutil.copy(shared.path, home / "synced")
    ClaudeChat(home, id_=shared.id, path=type(home)(newer)).rewind(shared.leaf).user("The bison.")
    roots = [str(home / ".claude"), str(home / "synced")]
    configure(home / "other.json", exclude=["/srv/private"], sources={"claude": {"root": roots}})

    def ask_both():
        with connect() as plain:
            assert set(ids(plain, "alpaca")) == {shared.id, private.id}
            assert ids(plain, "bison") == []
        with monkeypatch.context() as patch:
            patch.setenv("HIST_BRIDGE_GLM_ROOT", str(home / ".glm"))
            patch.setenv("HIST_BRIDGE_CONFIG", str(home / "other.json"))
            with connect() as other:
                assert set(ids(other, "alpaca")) == {shared.id, glm.id}
                assert ids(other, "bison") == [shared.id]
        return rows("SELECT * FROM state")

    ask_both()
    assert ask_both() == ask_both()
    assert rows("SELECT count(*) FROM documents") == [(4,)]
