import json
import os
import shutil
import sys
from datetime import datetime, timedelta

import pytest
from support.claude import ClaudeChat
from support.client import connect

from hist_bridge import history
from hist_bridge.config import default_settings
from hist_bridge.sources import streaming


def said(home, cwd="/srv/app", words="Work.", **options):
    return ClaudeChat(home, cwd, **options).user(words).reply("Done.")


def ids(agent, **arguments):
    return [entry["id"] for entry in agent.listing(**arguments)]


def configure(config):
    (path := default_settings().config_file).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(config if isinstance(config, bytes) else json.dumps(config).encode())


def test_newest_first_by_the_records_across_pages(agent, home):
    chats = [said(home, words="很长的请求" * 40) for _ in range(45)]
    os.utime(chats[-1].path, (0, 0))
    assert ids(agent, limit=1000) == ids(agent, limit=7) == [chat.id for chat in reversed(chats)]


def test_a_path_covers_subfolders_and_worktrees_but_not_neighbours(agent, home):
    (home / "shop/.git/worktrees/fix").mkdir(parents=True)
    (home / "fix").mkdir()
    (home / "fix/.git").write_text(f"gitdir: {home}/shop/.git/worktrees/fix\n")
    inside = [said(home, home / name).id for name in ("shop", "shop/api", "fix")][::-1]
    said(home, home / "shopping")
    windows = said(home, "C:\\Users\\李\\订单")
    assert ids(agent, project="~/shop") == ids(agent, project=f"{home}/fix/") == inside
    assert ids(agent, project="c:/users/李") == ids(agent, project="订单") == [windows.id]


def test_query_and_since(agent, home):
    chat = said(home, words="Speed up the Invoice export.")
    said(home)
    assert ids(agent, query="export invoice") == [chat.id]
    assert (len(ids(agent, since="2026-01-01")), ids(agent, since="2031-01-01")) == (2, [])
    assert "7d" in agent.refusal("list_conversations", since="last week")


def test_until_includes_the_day_that_it_names(agent, home):
    chat = said(home)
    day = datetime.fromisoformat(agent.listing()[0]["updatedAt"]).astimezone().date()
    assert ids(agent, since=str(day), until=str(day)) == [chat.id]
    assert ids(agent, until=str(day - timedelta(1))) == []
    assert agent.data("search_conversations", query="work", until=str(day - timedelta(1)))["results"] == []
    assert "earlier" in agent.refusal("list_conversations", since="7d", until="14d")
    assert agent.refusal("list_conversations", until="9999-12-31").count("until is a date") == 1


def test_ended_takes_an_ending_or_unfinished(agent, home):
    done, stopped, working = said(home), said(home).user("More.").quota(), said(home).user("More.").start("Bash", {})
    assert ids(agent, ended="unfinished", limit=1) == [working.id, stopped.id]
    assert (ids(agent, ended="Usage_Limit"), ids(agent, ended="completed")) == ([stopped.id], [done.id])
    assert "mid-turn" in agent.refusal("list_conversations", ended="badly")


def test_what_is_no_history_never_fails_a_list(agent, home):
    chat = said(home)
    folder = chat.path.parent
    (folder / "empty.jsonl").touch()
    (folder / "folder.jsonl").mkdir()
    if sys.platform != "win32":  # It has no named pipes in folders, and links need a privilege.
        (folder / "loop.jsonl").symlink_to(folder / "loop.jsonl")
        (folder.parent / "loop").symlink_to(folder.parent / "loop")
        os.mkfifo(folder / "pipe.jsonl")
    assert ids(agent) == [chat.id]


def test_a_huge_file_is_listed_from_its_ends(agent, home, monkeypatch):
    monkeypatch.setattr(history, "COUNTED_BYTES", 5000)
    monkeypatch.setattr(streaming, "_SKETCH_BYTES", 1500)
    chat = said(home, words="The first.")
    for _ in range(30):
        chat.user("More.").reply("More.")
    chat.user("The last.").quota()
    (entry,) = agent.listing()
    wanted = {"title": "The first.", "lastRequest": "The last.", "ended": "usage limit", "messageCount": None}
    assert entry | wanted == entry


def test_one_conversation_under_two_roots_comes_from_the_newer(agent, home):
    chat = said(home, root="laptop")
    shutil.copytree(home / "laptop", home / "desktop")
    chat.user("Only on the laptop.")
    configure({"sources": {"claude": {"root": ["~/desktop", "~/laptop/projects/-srv-app"]}}})
    assert [entry["lastRequest"] for entry in agent.listing()] == ["Only on the laptop."]


def test_inside_a_glm_installation_each_folder_has_one_source(home, monkeypatch):
    said(home, words="Plain.")
    said(home, words="Zhipu.", root=".glm")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / ".glm"))
    with connect() as agent:
        assert [entry["source"] for entry in agent.listing()] == ["claude", "claude"]
        assert "HIST_BRIDGE_GLM_ROOT" in agent.refusal("list_conversations", source="glm")
    configure({"sources": {"glm": {"enabled": False, "root": "~/elsewhere"}}})
    monkeypatch.setenv("HIST_BRIDGE_GLM_ROOT", "~/.glm")
    with connect() as agent:
        assert [(e["source"], e["title"]) for e in agent.listing()] == [("glm", "Zhipu."), ("claude", "Plain.")]
        available = [source["source"] for source in agent.data("list_sources")["sources"] if source["available"]]
        assert available == ["claude", "glm"]


def test_an_excluded_project_is_never_returned(agent, home):
    hidden, shown = said(home, home / "client/api", "Confidential."), said(home)
    thread = agent.data("link_thread", members=[hidden.ref, shown.ref])["thread"]["id"]
    configure({"exclude": ["~/client"]})
    assert ids(agent) == [shown.id]
    assert "No claude conversation" in agent.refusal("get_conversation", **hidden.ref)
    replies = [agent.text(tool, thread_id=thread) for tool in ("get_thread", "summarize_thread")]
    assert "Confidential" not in "".join([*replies, agent.text("list_threads")])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_people_save_it(agent, home, encoding):
    chat = said(home, root="历史")
    configure('{\r\n"sources": {"Claude": {"root": "~\\\\历史"}}\r\n}\r\n'.encode(encoding))
    assert ids(agent) == [chat.id]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"sources": {"cluade": {}}}, "sources.cluade is no source"),
        ({"sources": {"claude": {"enabled": "perhaps"}}}, "sources.claude.enabled"),
        ({"sources": {"claude": {"roots": []}}}, "sources.claude.roots: unknown key"),
        ({"exclude": 3}, "exclude"),
        (b'{"exclude": ["C:\\Users"]}', "Windows path"),
        (b'{"exclude": ["C:\\temp"]}', "Windows path"),
        ('{"exclude": ["项目"]}'.encode("gbk"), "UTF-8"),
    ],
)
def test_a_wrong_config_names_the_file_and_the_cause(agent, home, config, cause):
    configure(config)
    message = agent.refusal("list_conversations")
    assert "config.json" in message
    assert cause in message
