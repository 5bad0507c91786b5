import threading

import pytest
from support.claude import ClaudeChat
from support.client import connect
from support.codex import CodexChat, new_id

LOAD = "mcp__hist-bridge__get_conversation"


@pytest.fixture
def project(home, monkeypatch):
    (folder := home / "shop").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def agent(project):
    with connect() as connected:
        yield connected


def resolved(agent, id_, meta=None):
    return agent.data("get_conversation", meta, source="claude", id=id_, format="json")["conversation"]["id"]


def test_a_prefix_is_unique_or_lists_the_candidates(agent, home):
    for id_ in ("abc-1", "abc-2"):
        ClaudeChat(home, id_=id_).user("Work.")
    assert resolved(agent, "ABC-2") == resolved(agent, "claude:abc-2") == "abc-2"
    message = agent.refusal("get_conversation", source="claude", id="abc")
    assert ("claude:abc-1" in message, "claude:abc-2" in message) == (True, True)
    assert "No claude conversation" in agent.refusal("get_conversation", source="claude", id="../-srv-app/abc-1")


def test_latest_is_in_this_project_and_never_the_caller(agent, home, project):
    wanted = ClaudeChat(home, project).user("The task.").reply("Half.")
    ClaudeChat(home).user("Elsewhere.").reply("Yes.")
    caller = ClaudeChat(home, project).user("Continue.").start(LOAD, {})
    meta = {"claudecode/toolUseId": caller.call_id}
    assert (resolved(agent, "latest", meta), resolved(agent, "current", meta)) == (wanted.id, caller.id)
    listed = agent.data("list_conversations", meta, project=".")["conversations"]
    assert [entry.get("current") for entry in listed] == [True, None]
    assert wanted.id in agent.refusal("get_conversation", source="claude", id="latest")


def test_a_caller_is_found_when_its_host_writes_the_call_late(agent, home, project):
    caller = ClaudeChat(home, project).user("Continue.")
    late = threading.Timer(0.2, caller.assistant, [{"type": "tool_use", "id": "toolu_late", "name": LOAD}])
    late.start()
    assert resolved(agent, "current", {"claudecode/toolUseId": "toolu_late"}) == caller.id
    late.join()


def test_a_caller_is_found_when_its_host_saves_the_conversation_late(agent, home):
    id_ = new_id()
    late = threading.Timer(0.6, lambda: CodexChat(home, id_=id_).user("Continue."))
    late.start()
    assert resolved(agent, "current", {"threadId": id_}) == id_
    late.join()


def test_latest_with_nothing_here_offers_what_is_elsewhere(agent, home):
    elsewhere = ClaudeChat(home).user("Elsewhere.").reply("Yes.")
    assert elsewhere.id in agent.refusal("get_conversation", source="claude", id="latest")


def test_latest_does_not_choose_between_conversations_that_ran_side_by_side(agent, home, project):
    one, two = ClaudeChat(home, project).user("Front end."), ClaudeChat(home, project).user("Back end.")
    one.reply("Half.")
    two.quota()
    message = agent.refusal("get_conversation", source="claude", id="latest")
    assert ("side by side" in message, one.id in message, two.id in message) == (True, True, True)
    one.user("Now the footer.").reply("Done.")
    lines = agent.refusal("get_conversation", source="claude", id="latest").splitlines()
    assert ("· completed ·" in lines[1], "· usage limit ·" in lines[2]) == (True, True)
    assert lines[1].endswith("'Front end.' · last asked 'Now the footer.'")


def test_current_says_so_when_the_host_names_no_caller(agent, home, project):
    chat = ClaudeChat(home, project).user("Work.")
    message = agent.refusal("get_conversation", source="claude", id="current")
    assert ("does not say which conversation" in message, chat.id in message) == (True, True)


def test_latest_is_never_an_import_in_which_nothing_has_been_said(agent, home, project):
    def latest():
        return agent.data("get_conversation", source="codex", id="latest", format="json")["conversation"]["id"]

    own = CodexChat(home, project).user("The task.").reply("Half.")
    imported = CodexChat(home, project, legacy=True).begin("external-import-turn-1").user("Old work.").reply("Done.")
    assert latest() == own.id
    imported.user("Go on with it.").reply("Going.")
    assert latest() == imported.id


def test_latest_in_the_home_folder_is_of_no_project_below_it(home, project, monkeypatch):
    ClaudeChat(home, project).user("The task.").reply("Half.")
    monkeypatch.chdir(home)
    with connect() as agent:
        assert "The newest elsewhere" in agent.refusal("get_conversation", source="claude", id="latest")
