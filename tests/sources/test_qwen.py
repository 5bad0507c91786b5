from support.conformance import Fixture, fresh_history

from hist_bridge.model import Change, Kind


def load(home, quirk):
    Fixture("qwen", quirk).install(home)
    history = fresh_history()
    return history.load(history.find("qwen", "chat"))


def texts(conversation, kind):
    return [message.text.read() for message in conversation.messages if message.kind is kind]


def test_todos_and_a_failed_command_reach_the_card(home, agent):
    Fixture("qwen", "plain").install(home)
    card = agent.text("summarize_conversation", source="qwen", id="chat")
    assert "Check expiry" in card
    assert "1 failed in 0.1s" in card
    assert "Process Group" not in card


def test_an_approved_plan_reaches_the_card(home, agent):
    Fixture("qwen", "dialogs").install(home)
    assert "Use a table." in agent.text("summarize_conversation", source="qwen", id="approved")


def test_a_rewound_edit_is_remembered(home):
    (aside,) = load(home, "rewind").undone_work
    (edit,) = aside.message.call.actions
    assert (aside.position, edit.path, edit.change) == (2, "/srv/shop/list.py", Change.ADDED)


def test_retries_leave_one_failure(home):
    assert texts(load(home, "usage-limit"), Kind.LIMIT) == ["429 Free allocated quota exceeded."]


def test_a_retry_that_worked_leaves_no_failure(home):
    assert texts(load(home, "failures-that-stop-nothing"), Kind.LIMIT) == []


def test_a_summary_is_without_the_clients_instructions(home):
    assert texts(load(home, "injected-text"), Kind.SUMMARY) == ["Coupons are half done."]


def test_output_is_the_commands_own(home):
    calls = [message.call for message in load(home, "command-outcomes").messages if message.kind is Kind.CALL]
    outputs = [calls[place].output.read() for place in (1, 4, 5)]
    assert outputs == ["a < b", "No.", "Old:\nExit Code: 7\nSignal: (none)"]


def test_our_call_is_known_inside_tool_call(home):
    assert texts(load(home, "own-call"), Kind.RESULT) == ["[hist-bridge: loaded codex:abc]"]


def test_other_files_of_a_project_are_no_conversations(home):
    project = Fixture("qwen", "plain").install(home) / "-srv-shop"
    (project / "memory").mkdir()
    for name in ("chats/chat.ledger.jsonl", "chats/chat.runtime.json", "memory/log.jsonl"):
        (project / name).write_text("{}\n", encoding="utf-8")
    assert [ref.id for ref in fresh_history().source("qwen").discover().refs] == ["chat"]
