import shutil
from pathlib import Path

import pytest
from support.claude import ClaudeChat
from support.client import cli

from hist_bridge.config import default_settings
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.threads import refresh_copies

FORMAT_1 = Path(__file__).parents[1] / "fixtures/stored-format-1"


@pytest.fixture
def copies(home):
    return home / ".local/share/hist-bridge/copies"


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
def test_a_truncated_original_does_not_replace_or_remove_the_copy(agent, linked, copies, lines_left):
    thread, first, _ = linked
    first.path.write_bytes(b"".join(first.path.read_bytes().splitlines(keepends=True)[:lines_left]))
    assert "One test fails." in agent.text("get_thread", thread_id=thread)
    agent.data("unlink_thread", thread_id=thread)
    assert ["One test fails." in path.read_text() for path in copies.glob("*.jsonl")] == [True]


def test_unlinking_keeps_the_only_copy_and_forget_removes_it(agent, linked, copies):
    thread, first, second = linked
    first.path.unlink()
    agent.data("unlink_thread", thread_id=thread)
    assert (len(list(copies.glob("*.jsonl"))), second.path.exists()) == (1, True)
    assert cli("forget").stdout == f"claude\t{first.id}\tgone\n"
    assert cli("forget", "claude", first.id).returncode == 0
    assert "No claude conversation" in agent.refusal("get_conversation", **first.ref)


def test_a_member_with_neither_is_named_and_the_rest_loads(agent, linked, copies):
    thread, first, _ = linked
    first.path.unlink()
    shutil.rmtree(copies)
    assert f"claude:{first.id}: This member is missing" in agent.text("summarize_thread", thread_id=thread)
    assert "cleanupPeriodDays" in agent.text("get_thread", thread_id=thread)
    assert agent.said("get_thread", thread_id=thread) == ["Go on."]


def test_copies_are_masked_and_private(agent, home, copies):
    secret = "ghp_" + "Vb4Nc8Tr1Hs6" * 3
    chat = ClaudeChat(home).user(secret).shell(f"login {secret}", secret).edit(secret)
    agent.data("link_thread", title=secret, members=[chat.ref])
    (copy,) = copies.glob("*.jsonl")
    assert secret[4:] not in copy.read_text() + (home / ".config/hist-bridge/threads.json").read_text()
    assert copy.stat().st_mode & 0o077 == 0


def test_what_format_1_stored_still_opens_whole(agent, home, copies):
    shutil.copytree(FORMAT_1 / "copies", copies)
    (config := home / ".config/hist-bridge").mkdir(parents=True)
    shutil.copy(FORMAT_1 / "threads.json", config)
    (thread,) = agent.data("list_threads")["threads"]
    reply = agent.data("get_thread", thread_id=thread["id"], format="json")
    assert (thread["title"], reply["skipped"], len(reply["messages"])) == ("账单迁移", 0, 17)
    card = agent.text("summarize_thread", thread_id=thread["id"])
    for fact in ("Migrate the billing tables.", "schema.sql", "seed.py", "pytest", "Backfill", "Ended: usage limit"):
        assert fact in card
