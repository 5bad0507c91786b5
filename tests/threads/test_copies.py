import sys

import pytest
from support.claude import ClaudeChat
from support.client import cli
from support.stored import copies_text, copy_files, unpacked

from hist_bridge.config import default_settings
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.threads import refresh_copies


@pytest.fixture
def linked(agent, home):
    first = ClaudeChat(home).user("Migrate the billing tables.").edit("schema.sql").shell("pytest", "1 failed", 1)
    first.tool("TodoWrite", {"todos": [{"content": "Backfill", "status": "pending"}]}).reply("One test fails.")
    second = ClaudeChat(home).user("Go on.").reply("Going.")
    return agent.data("link_thread", members=[first.ref, second.ref])["thread"]["id"], first, second


def test_a_thread_outlives_the_clean_up_with_what_was_added_since_linking(agent, linked):
    thread, first, second = linked
    first.user("Keep the old column.").reply("Kept.")
    refresh_copies(Bridge(default_settings()))
    messages, card = agent.messages(**first.ref), agent.text("summarize_conversation", **first.ref)
    first.path.unlink()
    assert agent.messages(source="claude", id=first.id[:8]) == messages
    assert agent.text("summarize_conversation", **first.ref).partition("## ")[2] == card.partition("## ")[2]
    assert len(agent.said("get_thread", thread_id=thread)) == 3
    assert [entry["id"] for entry in agent.listing()] == [second.id]
    assert [member["available"] for member in agent.data("list_threads")["threads"][0]["members"]] == [False, True]


@pytest.mark.parametrize("lines_left", [0, 2])
def test_a_truncated_original_does_not_replace_or_remove_the_copy(agent, linked, lines_left):
    thread, first, _ = linked
    first.path.write_bytes(b"".join(first.path.read_bytes().splitlines(keepends=True)[:lines_left]))
    assert "One test fails." in agent.text("get_thread", thread_id=thread)
    agent.data("unlink_thread", thread_id=thread)
    assert ["One test fails." in unpacked(path) for path in copy_files()] == [True]


def test_unlinking_keeps_the_only_copy_and_forget_removes_it(agent, linked):
    thread, first, second = linked
    first.path.unlink()
    agent.data("unlink_thread", thread_id=thread)
    assert (len(copy_files()), second.path.exists()) == (1, True)
    assert cli("forget").stdout == f"claude\t{first.id}\tgone\n"
    assert cli("forget", "claude", first.id).returncode == 0
    assert "No claude conversation" in agent.refusal("get_conversation", **first.ref)


def test_a_member_with_neither_is_named_and_the_rest_loads(agent, linked):
    thread, first, _ = linked
    first.path.unlink()
    for path in copy_files():
        path.unlink()
    assert f"claude:{first.id}: This member is missing" in agent.text("summarize_thread", thread_id=thread)
    assert "cleanupPeriodDays" in agent.text("get_thread", thread_id=thread)
    assert agent.said("get_thread", thread_id=thread) == ["Go on."]


def test_copies_are_masked_and_private(agent, home):
    secret = "ghp_" + "Vb4Nc8Tr1Hs6" * 3
    chat = ClaudeChat(home).user(secret).shell(f"login {secret}", secret).edit(secret)
    agent.data("link_thread", title=secret, members=[chat.ref])
    (copy,) = copy_files()
    assert secret[4:] not in copies_text() + default_settings().thread_store.read_text(encoding="utf-8")
    assert sys.platform == "win32" or copy.stat().st_mode & 0o077 == 0
