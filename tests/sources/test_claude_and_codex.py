"""What takes a server to see, in the fixtures of the conformance suite."""

import shutil
from dataclasses import replace

import pytest
from support.conformance import FIXTURES, Fixture

from hist_bridge.config import default_settings
from hist_bridge.sources.claude import ClaudeSource


def found(agent, query):
    return [result["id"] for result in agent.data("search_conversations", query=query)["results"]]


@pytest.mark.parametrize("fixture", [Fixture("claude", "text-from-machines"), Fixture("codex", "session-start-notice")])
def test_the_notice_of_our_hook_is_neither_shown_nor_found(fixture, home, agent):
    fixture.install(home)
    assert "Unfinished work" not in agent.text("get_conversation", source=fixture.source, id="chat")
    assert (found(agent, "coupon"), found(agent, "unfinished")) == (["chat"], [])


def test_the_reason_for_an_escalation_is_shown_and_found(home, agent):
    Fixture("codex", "escalated-command").install(home)
    assert "It binds a port." in agent.text("get_conversation", source="codex", id="chat")
    assert found(agent, "binds") == ["chat"]


def test_a_moved_conversation_is_listed_in_both_folders(home, agent):
    Fixture("claude", "moved-by-cd").install(home)
    for folder in ("sketch", "shop"):
        assert [entry["project"] for entry in agent.listing(project=folder)] == ["/srv/shop"]


@pytest.mark.parametrize(
    ("platform", "folder"),
    [
        ("linux", ".config"),
        ("darwin", "Library/Application Support"),
        ("win32", "AppData/Roaming"),
        ("win32", "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming"),
    ],
)
def test_cowork_tasks_are_found_where_claude_desktop_keeps_them(platform, folder, tmp_path):
    shutil.copytree(FIXTURES / "claude" / "cowork-task" / "root", tmp_path / folder / "Claude")
    source = ClaudeSource(replace(default_settings(), platform=platform, env={}, home=tmp_path))
    assert [source.load(ref).title for ref in source.discover().refs] == ["Coupons"]


def test_renaming_a_cowork_task_shows_at_once(home, agent):
    (described,) = Fixture("claude", "cowork-task").install(home).rglob("local_1.json")
    assert agent.listing()[0]["title"] == "Coupons"
    described.write_text('{"title": "Vouchers"}', encoding="utf-8")
    assert agent.listing()[0]["title"] == "Vouchers"
