import json
import shutil
from hashlib import sha256

import pytest
from support.claude import ClaudeChat
from support.client import cli, connect
from support.codex import CodexChat
from support.stored import configure, copy_files

from hist_bridge.config import default_settings
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.hiding import findings

VAULT = "/home/dev/vault"


def is_hidden(agent, ref):
    """By every tool alike."""
    shown = ref["id"] in [entry["id"] for entry in agent.listing()]
    if not shown:
        assert "merger" not in agent.text("search_conversations", query="merger")
        for tool in ("get_conversation", "summarize_conversation"):
            assert "conversation has the id" in agent.refusal(tool, **ref)
        assert "merger" not in agent.refusal("get_conversation", source=ref["source"], id="latest")
        assert "conversation has the id" in agent.refusal("link_thread", members=[ref])
    return not shown


def test_a_conversation_is_hidden_from_the_moment_that_it_goes_there(agent, home):
    configure(exclude=[VAULT])
    chat = ClaudeChat(home, "/home/dev").user("Look into the merger.").reply(f"It may be in {VAULT}.")
    assert "merger" in agent.text("search_conversations", query="merger")
    assert not is_hidden(agent, chat.ref)
    chat.cwd = VAULT
    chat.user("Go on.").reply("40M.")
    chat.cwd = "/home/dev"
    chat.user("Thanks.")
    assert is_hidden(agent, chat.ref)


@pytest.mark.parametrize(
    ("tool", "arguments", "hidden"),
    [
        ("Read", {"file_path": f"{VAULT}/deal.md"}, True),
        ("Write", {"file_path": "../vault/deal.md", "content": ""}, True),
        ("Bash", {"command": "cd .. && cd vault && cat deal.md"}, True),
        ("Bash", {"command": f"git -C '{VAULT}' log"}, True),
        ("Bash", {"command": 'sh -c "cat ../vault/deal.md"'}, True),
        ("Bash", {"command": "cat vault/README ../vault-tools/x; curl https://example.com/home/dev/vault"}, False),
    ],
)
def test_working_there_from_another_folder(agent, home, tool, arguments, hidden):
    configure(exclude=[VAULT])
    chat = ClaudeChat(home, "/home/dev/shop").user("Look into the merger.").tool(tool, arguments)
    assert is_hidden(agent, chat.ref) == hidden


def test_a_command_that_codex_ran_there(agent, home):
    configure(exclude=[VAULT])
    chat = CodexChat(home, legacy=True).user("Look into the merger.")
    chat.start("exec_command", {"cmd": "cat deal.md", "workdir": VAULT}).result("40M")
    assert is_hidden(agent, chat.ref)


@pytest.mark.parametrize("worker", ["parent", "subagent"])
def test_a_conversation_and_its_subagents_are_hidden_together(agent, home, worker):
    configure(exclude=[VAULT])
    parent = ClaudeChat(home).user("Look into the merger.").tool("Agent", {"prompt": "Look."})
    subagent = parent.subagent("a1").user("Look into the merger.")
    {"parent": parent, "subagent": subagent}[worker].tool("Read", {"file_path": f"{VAULT}/deal.md"})
    assert (is_hidden(agent, parent.ref), is_hidden(agent, subagent.ref)) == (True, True)


def worktree(project, tree):
    """As git lays it out."""
    (inside := project / ".git" / "worktrees" / tree.name).mkdir(parents=True)
    (tree / "web").mkdir(parents=True)
    (tree / ".git").write_text(f"gitdir: {inside}\n", encoding="utf-8")
    (inside / "gitdir").write_text(f"{tree / '.git'}\n", encoding="utf-8")
    return inside


@pytest.mark.parametrize("entry", ["~/vault", "**/vault"])
def test_a_worktree_stays_hidden_after_it_and_the_cache_are_removed(home, entry):
    inside = worktree(home / "vault", home / "feature")
    first = ClaudeChat(home, home / "feature" / "web").user("Plan the merger.")
    configure(exclude=[entry])
    with connect() as agent:
        assert is_hidden(agent, first.ref)
    for folder in (inside, home / "feature", default_settings().cache_folder):
        shutil.rmtree(folder, ignore_errors=True)
    second = ClaudeChat(home, home / "feature").user("Price the merger.")
    with connect() as agent:
        assert (is_hidden(agent, first.ref), is_hidden(agent, second.ref)) == (True, True)
        configure(exclude=["~/other"])
        assert len(agent.listing()) == 2


def test_a_worktree_that_was_deleted_behind_the_back_of_git(agent, home):
    worktree(home / "vault", home / "feature")
    chat = ClaudeChat(home, home / "feature").user("Plan the merger.")
    shutil.rmtree(home / "feature")
    configure(exclude=["~/vault"])
    assert is_hidden(agent, chat.ref)


@pytest.mark.parametrize(("entry", "folder"), [("vault", "link"), ("link", "vault")])
def test_a_symlink_stays_hidden_after_it_is_removed(home, entry, folder):
    (home / "vault").mkdir()
    try:
        (home / "link").symlink_to(home / "vault", target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make symlinks")
    if not (home / "link").is_symlink():
        pytest.skip("this system makes no symlinks")
    ClaudeChat(home, home / folder).user("Plan the merger.")
    configure(exclude=[f"~/{entry}"])
    assert cli("list").stdout == ""
    (home / "link").unlink()
    assert cli("list").stdout == ""


def test_a_damaged_record_of_worktrees_shows_nothing(agent, home):
    ClaudeChat(home).user("Plan.")
    configure(exclude=[VAULT])
    (record := default_settings().data_folder / "excluded-aliases.json").parent.mkdir(parents=True, exist_ok=True)
    record.write_text('{"version": 1, "alia', encoding="utf-8")
    assert str(record) in agent.refusal("list_conversations")


def test_an_early_gemini_chat_could_be_in_any_subfolder(agent, home):
    digest = sha256(f"{VAULT}/deals".encode()).hexdigest()
    message = {"id": "1", "timestamp": "2026-05-04T00:00:00Z", "type": "user", "content": "Plan the merger."}
    (chats := home / ".gemini" / "tmp" / digest / "chats").mkdir(parents=True)
    document = {"sessionId": "5562889c", "projectHash": digest, "messages": [message]}
    (chats / "session-2026-05-04T00-00-5562889c.json").write_text(json.dumps(document), encoding="utf-8")
    assert len(agent.listing(project=f"{VAULT}/deals")) == 1
    configure(exclude=[VAULT])
    assert is_hidden(agent, {"source": "gemini", "id": "5562889c"})
    assert "only as a hash" in findings(Bridge(default_settings()))[-1]


def test_a_file_that_cannot_be_read_does_not_give_the_name_away(agent, home):
    configure(exclude=[VAULT])
    chat = ClaudeChat(home, VAULT).raw(b"not a transcript\n")
    ClaudeChat(home, "/home/dev/shop").raw(b"not a transcript\n")
    listing = agent.text("list_conversations")
    assert ("vault" in listing, "shop" in listing) == (False, True)
    assert "vault" not in agent.refusal("get_conversation", **chat.ref)
    assert "vault" not in agent.text("search_conversations", query="transcript")


@pytest.mark.parametrize("config", [{"exclude": [VAULT]}, {"sources": {"claude": {"enabled": False}}}])
@pytest.mark.parametrize("original", ["there", "deleted"])
def test_nothing_of_a_hidden_member_comes_through_its_thread(agent, home, config, original):
    secret = ClaudeChat(home).user("Plan the merger.").tool("Read", {"file_path": f"{VAULT}/deal.md"})
    other = CodexChat(home).user("Fix the shop.").reply("Fixed.")
    alone = agent.data("link_thread", members=[secret.ref])["thread"]["id"]
    thread = agent.data("link_thread", title="The merger", members=[secret.ref, other.ref])["thread"]["id"]
    assert "merger" in agent.text("get_thread", thread_id=thread)
    if original == "deleted":
        secret.path.unlink()
    configure(**config)
    replies = [agent.text(tool, thread_id=thread) for tool in ("get_thread", "summarize_thread")]
    replies += [agent.text("list_threads"), agent.text("summarize_conversation", **other.ref)]
    replies += [agent.text("append_to_thread", thread_id=thread, **other.ref)]
    assert [("merger" in reply or secret.id in reply, "Fix the shop." in reply) for reply in replies] == [
        (False, True)
    ] * 5
    assert "No thread" in agent.refusal("get_thread", thread_id=alone)
    assert "merger" not in agent.refusal("get_conversation", **secret.ref)
    assert secret.id in findings(Bridge(default_settings()))[-1]
    assert (cli("forget", "--hidden", "--yes").returncode, len(copy_files())) == (0, 1)


def test_a_copy_is_hidden_with_an_original_that_went_there_since(agent, home):
    chat = ClaudeChat(home).user("Plan the merger.").reply("Planned.")
    thread = agent.data("link_thread", members=[chat.ref])["thread"]["id"]
    configure(exclude=[VAULT])
    chat.tool("Read", {"file_path": f"{VAULT}/deal.md"})
    assert is_hidden(agent, chat.ref)
    assert "No thread" in agent.refusal("get_thread", thread_id=thread)


def test_a_copy_does_not_give_back_the_excluded_work_that_its_original_has_lost(agent, home):
    chat = ClaudeChat(home).user("Look around.").tool("Read", {"file_path": f"{VAULT}/deal.md"}, "The merger: 40M.")
    thread = agent.data("link_thread", members=[chat.ref])["thread"]["id"]
    chat.path.write_bytes(chat.path.read_bytes().splitlines(keepends=True)[0])
    configure(exclude=[VAULT])
    replies = agent.text("get_conversation", **chat.ref) + agent.text("get_thread", thread_id=thread)
    cli("export", thread, "-o", "a.handoff")
    assert "merger" not in replies + (home / "a.handoff").read_text(encoding="utf-8")


def test_the_copy_of_a_subagent_is_hidden_with_its_parent(agent, home):
    parent = ClaudeChat(home).user("Look around.").tool("Read", {"file_path": f"{VAULT}/deal.md"})
    subagent = parent.subagent("a1").user("Price the merger.").reply("40M.")
    agent.data("link_thread", members=[subagent.ref])
    configure(exclude=[VAULT])
    assert (is_hidden(agent, subagent.ref), agent.data("list_threads")["threads"]) == (True, [])
