import json

from support.conformance import Fixture

CHAT = {"source": "pi", "id": "chat"}


def extend(root, *messages):
    """Entries of Pi's first format have no ids, and each follows the one before."""
    (path,) = root.rglob("*.jsonl")
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps({"type": "message", "message": message}) + "\n" for message in messages)


def test_an_edit_on_a_branch_that_was_left_is_marked_as_undone(home, agent):
    Fixture("pi", "branch-left-and-taken-up-again").install(home)
    card = agent.text("summarize_conversation", **CHAT)
    assert "A voucher." not in card
    assert "undone" in card.split("· Done")[1].split("voucher.py")[0] + card.split("voucher.py")[1].split("\n")[0]


def test_a_failure_goes_once_a_retry_works(home, agent):
    extend(Fixture("pi", "usage-limit").install(home), {"role": "assistant", "content": "Added.", "stopReason": "stop"})
    assert [message["text"] for message in agent.messages(**CHAT)] == ["Add a field.", "Added."]


def test_the_todo_extensions_list_reaches_the_card(home, agent):
    todos = [{"text": "Make the table", "done": True}, {"text": "Check expiry", "done": False}]
    extend(
        Fixture("pi", "plain").install(home),
        {"role": "assistant", "content": [{"type": "toolCall", "id": "t", "name": "todo", "arguments": {}}]},
        {"role": "toolResult", "toolCallId": "t", "content": "Added.", "details": {"todos": todos}},
    )
    to_do = agent.text("summarize_conversation", **CHAT).split("· To do")[1]
    assert ("Check expiry" in to_do, "Make the table" in to_do) == (True, False)


def test_an_extensions_edits_name_their_files(home, agent):
    patch = "*** Begin Patch\n*** Update File: tax.py\n*** End Patch"
    root = Fixture("pi", "plain").install(home)
    for id_, given in (("m", {"multi": [{"path": "rates.py"}, {"path": "vat.py"}]}), ("p", {"patch": patch})):
        call = {"type": "toolCall", "id": id_, "name": "edit", "arguments": given}
        extend(
            root, {"role": "assistant", "content": [call]}, {"role": "toolResult", "toolCallId": id_, "content": "ok"}
        )
    assert "`tax.py`, `rates.py`, `vat.py`" in agent.text("summarize_conversation", **CHAT).split("· Done")[1]


def test_an_unfinished_skill_has_its_instructions(home, agent):
    skill = '<file name="a.png"></file> <skill name="ship" location="/s.md">\nTag before you push.\n</skill>\nnow'
    extend(Fixture("pi", "plain").install(home), {"role": "user", "content": skill})
    goal, to_do = agent.text("summarize_conversation", **CHAT).split("· To do")
    assert "`@a.png /skill:ship now`" in goal
    assert "Tag before you push." in to_do
