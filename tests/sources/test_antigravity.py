from support.conformance import Fixture

CHAT = {"source": "antigravity", "id": "chat"}


def test_the_plan_and_the_open_tasks_reach_the_card_and_are_no_changed_files(home, agent):
    Fixture("antigravity", "plan-and-tasks").install(home)
    done, to_do = (
        agent.text("summarize_conversation", **CHAT).split("· Done")[1].split("· Last state")[0].split("· To do")
    )
    assert ".md" not in done
    assert "# Coupons\nUse a table." in to_do
    assert "Check expiry" in to_do
    assert "Make the table" not in to_do


def test_a_subagent_is_not_listed(home, agent):
    Fixture("antigravity", "subagent").install(home)
    assert [entry["id"] for entry in agent.listing()] == ["chat"]


def test_our_own_reply_is_left_out(home, agent):
    Fixture("antigravity", "own-call").install(home)
    assert "zebras" not in agent.text("get_conversation", **CHAT)


def test_the_full_transcript_is_preferred(home, agent):
    root = Fixture("antigravity", "background-and-refused").install(home)
    (full,) = root.rglob("transcript_full.jsonl")
    full.with_name("transcript.jsonl").write_bytes(full.read_bytes().replace(b"the tests.", b"<truncated 10 bytes>"))
    assert agent.said(**CHAT) == ["Run the tests."]


def test_an_encrypted_conversation_is_reported_unless_it_has_a_transcript(home, agent):
    (folder := Fixture("antigravity", "plain").install(home) / "conversations").mkdir()
    for name in ("chat.pb", "older.pb"):
        (folder / name).write_bytes(bytes(range(64)))
    notes = {source["source"]: source["note"] for source in agent.data("list_sources")["sources"]}
    assert "has 1 encrypted" in notes["antigravity"]
    assert [entry["id"] for entry in agent.listing()] == ["chat"]


def test_a_folder_that_is_logged_later_is_noticed(home, agent):
    root = Fixture("antigravity", "usage-limit").install(home)
    assert agent.listing()[0]["project"] is None
    (root / "history.jsonl").write_bytes(b'{"display":"Go on.","workspace":"/srv/shop","conversationId":"chat"}\n')
    assert agent.listing()[0]["project"] == "/srv/shop"
