import json
import shutil

from support.claude import ClaudeChat
from support.client import connect
from support.search import database, ids, rows

from hist_bridge.config import default_settings


def configure(path=None, **config):
    path = path or default_settings().config_file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(config))


def stored():
    return b"".join(path.read_bytes() for path in database().folder.iterdir())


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
