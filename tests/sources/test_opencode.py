import json
import random
import time
from dataclasses import replace

import pytest
from support.conformance import Fixture, fresh_history
from support.cursor import execute, symlink
from support.opencode import ACCOUNT_TOKEN, OpenCodeChat
from support.reading import calls, load, mutated, recorded_copies, stamps, texts

from hist_bridge.config import SourceSettings, default_settings
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Ending, Kind, Outcome
from hist_bridge.sources.opencode import OpenCodeSource, catalogue
from hist_bridge.storage import bodies, sqlite


@pytest.fixture
def chat(home):
    return OpenCodeChat(home)


def synthetic(text):
    return {"type": "text", "text": text, "synthetic": True}


def test_a_session_is_listed_and_an_empty_one_is_not(agent, home, chat):
    chat.user("修复登录").reply("Done.")
    OpenCodeChat(home, title="Named").user("Other.")
    OpenCodeChat(home)
    entries = [[entry[key] for key in ("title", "project", "model")] for entry in agent.listing()]
    assert entries == [["Named", "/srv/app", None], ["修复登录", "/srv/app", "test-1"]]
    assert agent.said(source="opencode", id=chat.id[:-1].upper()) == ["修复登录"]


def test_only_what_the_person_typed_is_speech(agent, chat):
    chat.user("See @a.py", synthetic("The file's body."), {"type": "file", "mime": "image/png", "url": "data:AAAA"})
    chat.user("", {"type": "compaction"}).reply("The summary.", summary=True).user("", synthetic("Continue."))
    chat.user(r'"say \"hi\" twice"').user('"a b" or "c d"')
    assert agent.said(**chat.ref) == ["See @a.py\n[image]", 'say "hi" twice', '"a b" or "c d"']
    assert texts(chat, Kind.SUMMARY, Kind.REPLY) == texts(chat, Kind.SUMMARY) == ["The summary."]


def test_a_person_s_own_command_starts_no_turn(chat):
    chat.user("Hi.").reply("Hello.").user("", synthetic("The following tool was executed by the user"))
    chat.tool("bash", {"command": "git log"}, "Initial commit")
    assert texts(chat, Kind.LOCAL_COMMAND) == ["!git log"]
    assert (load(chat).turns, load(chat).ending) == (1, Ending.COMPLETED)
    assert [(call.actions[0].by_user, call.outcome) for call in calls(chat)] == [(True, Outcome.UNKNOWN)]


def test_an_undone_turn_is_gone_but_for_its_calls(chat):
    chat.user("Keep.").reply("Kept.").user("Mistake.").edit("wrong.py").reply("Did it.").undo(2)
    assert texts(chat) == ["Keep.", "Kept."]
    assert [aside.message.call.actions[0].path for aside in load(chat).undone_work] == ["/srv/app/wrong.py"]


def test_outcomes(agent, chat):
    chat.user("Go.").shell("make").shell("make test", code=2).edit("a.py", error="Could not find oldString.")
    chat.shell("sleep 9", "<shell_metadata>User aborted the command</shell_metadata>", code=None)
    chat.edit("b.py", error="The user rejected permission to use this tool call with the following feedback: 别改 b")
    chat.tool("question", {"questions": [{"question": "Which?"}]}, answers=[["A", "B"]])
    chat.tool("bash", {"command": "serve"}, status="running")
    assert [call.outcome for call in calls(chat)] == [
        "ok",
        "failed",
        "failed",
        "interrupted",
        "refused",
        "ok",
        "running",
    ]
    assert agent.said(**chat.ref) == ["Go.", "别改 b", "Which? → A; B"]


def test_changed_files_and_todos(chat):
    chat.user("Go.").tool("write", {"filePath": "new.py"}, exists=False)
    chat.tool("apply_patch", {"patchText": "…"}, files=[{"filePath": "/a.py", "type": "move", "movePath": "/b.py"}])
    chat.tool("apply_patch", {"patchText": "*** Begin Patch\n*** Delete File: c.py\n"}, "No such file.", "error")
    chat.tool("todowrite", {"todos": [{"content": "Ship", "status": "cancelled"}]})
    *edits, todos = (call.actions[0] for call in calls(chat))
    changes = [(edit.path, edit.change, edit.moved_to) for edit in edits]
    assert changes == [
        ("/srv/app/new.py", "added", None),
        ("/a.py", "modified", "/b.py"),
        ("/srv/app/c.py", "deleted", None),
    ]
    assert [(todo.text.read(), todo.progress) for todo in todos.todos] == [("Ship", "dropped")]


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({}, Ending.COMPLETED),
        ({"finish": "tool-calls"}, Ending.MID_TURN),
        ({"finish": None, "time": {}}, Ending.MID_TURN),
        ({"error": {"name": "MessageAbortedError"}}, Ending.INTERRUPTED),
        ({"error": {"name": "APIError", "data": {"message": "Later.", "statusCode": 429}}}, Ending.USAGE_LIMIT),
        ({"error": {"name": "APIError", "data": {"message": "Broken.", "statusCode": 500}}}, Ending.ERROR),
    ],
)
def test_endings(chat, fields, ending):
    assert load(chat.user("Go.").reply("Half", **fields)).ending is ending


def test_a_subagent_is_unlisted_and_works_for_its_parent(agent, home, chat):
    child = OpenCodeChat(home, parent=chat.id).user("Side job.").edit("side.py")
    chat.user("Delegate.").tool("task", {"prompt": "Side job."}, sessionId=child.id).reply("Done.")
    assert [entry["id"] for entry in agent.listing()] == [chat.id]
    assert "side.py" in agent.text("summarize_conversation", **chat.ref)


def test_a_fork_s_copies_appear_once_in_a_thread(agent, home, chat):
    chat.user("Shared.").reply("Answered.")
    fork = OpenCodeChat(home)
    execute(
        chat.path,
        ("INSERT INTO message SELECT id || 'f', ?, time_created, time_updated, data FROM message", fork.id),
        ("INSERT INTO part SELECT id || 'f', ?, 0, 0, data, message_id || 'f' FROM part", fork.id),
    )
    thread = agent.data("link_thread", members=[chat.ref, fork.user("Own.").ref])["thread"]
    assert agent.said("get_thread", thread_id=thread["id"]) == ["Shared.", "Own."]


def test_our_own_reply_shrinks(chat):
    chat.user("Continue.").tool("hist-bridge_get_conversation", {"source": "codex", "id": "abc"}, "A transcript.")
    assert texts(chat, Kind.RESULT) == ["[hist-bridge: loaded codex:abc]"]


def test_a_spilled_result_is_read_only_from_the_source_s_folder(home, chat):
    (folder := chat.path.with_name("tool-output")).mkdir()
    (folder / "tool_1").write_text("The whole.", encoding="utf-8")
    (home / "private").write_text("Private.", encoding="utf-8")
    symlink(folder / "tool_2", home / "private")
    chat.user("Go.")
    for path in ("C:\\elsewhere\\tool-output\\tool_1", home / "private", folder / "tool_2"):
        chat.tool("bash", {"command": "make"}, "The start.", outputPath=str(path))
    assert texts(chat, Kind.RESULT) == ["The whole.", "The start.", "The start."]


def test_damage_costs_only_the_damaged_row(chat):
    chat.user("Before.").reply("Lost.").reply("Its message is damaged.").user("After \ud83d")
    execute(
        chat.path,
        ("UPDATE part SET data = '{\"type\":' WHERE id = ?", chat.part_ids[2]),
        ("UPDATE message SET data = NULL WHERE id = ?", chat.message_ids[2]),
    )
    assert texts(chat, Kind.REPLY) == ["Its message is damaged."]
    assert (texts(chat, Kind.PROMPT), load(chat).skipped) == (["Before.", "After \ufffd"], 2)


def test_other_formats_are_named_and_never_empty(agent, chat):
    execute(chat.path, ("INSERT INTO session_message (session_id) VALUES (?)", chat.id))
    assert "does not understand" in agent.refusal("get_conversation", **chat.ref)
    chat.path.unlink()
    (chat.path.parent / "storage" / "session").mkdir(parents=True)
    assert "older format" in agent.refusal("get_conversation", **chat.ref)


@pytest.mark.parametrize("small_bytes", [1 << 30, 0])
def test_a_stamp_changes_when_its_session_does_and_only_then(home, chat, monkeypatch, small_bytes):
    monkeypatch.setattr(catalogue, "SMALL_BYTES", small_bytes)
    other = OpenCodeChat(home).user("Other.")
    chat.user("Mine.").reply("abc")
    changes = [
        ("UPDATE part SET time_updated = time_updated + 1 WHERE id = ?", chat.part_ids[-1]),
        ("UPDATE message SET time_updated = time_updated + 1 WHERE id = ?", chat.message_ids[0]),
        ("UPDATE session SET title = 'Renamed' WHERE id = ?", chat.id),
        ("UPDATE session SET revert = '{}' WHERE id = ?", chat.id),
    ]
    for change in changes:
        before = stamps("opencode")
        execute(chat.path, change)
        after = stamps("opencode")
        assert (after[chat.id] != before[chat.id], after[other.id]) == (True, before[other.id])


def test_texts_without_room_are_fetched_again(chat, monkeypatch):
    whole = texts(chat.user("p" * 100).shell("c" * 100, "o" * 100).reply("r" * 100))
    monkeypatch.setattr(bodies, "HELD_CHARS", 0)
    assert texts(chat) == whole


def test_no_copy_holds_a_credential(agent, chat, monkeypatch):
    error = {"name": "APIError", "data": {"responseHeaders": {"set-cookie": ACCOUNT_TOKEN}}}
    chat.user("Go.").reply("Marker.", error=error)
    made = recorded_copies(monkeypatch)
    assert agent.data("search_conversations", query="Marker")["results"]
    assert any(b"Marker." in copy for copy in made)
    assert not any(ACCOUNT_TOKEN.encode() in copy for copy in made)


@pytest.mark.parametrize(
    ("env", "root", "path"),
    [
        ({"XDG_DATA_HOME": "~/data"}, None, "data/opencode/opencode.db"),
        ({"OPENCODE_DB": "beta.db"}, None, ".local/share/opencode/beta.db"),
        ({"OPENCODE_DB": "~/any.db"}, None, "any.db"),
        ({}, "other", "other/.local/share/opencode/opencode.db"),
        ({}, "other", "other/opencode.db"),
    ],
)
def test_location(home, env, root, path):
    chat = OpenCodeChat(home, path=path)
    given = SourceSettings(roots=(home / root,) if root else ())
    found = OpenCodeSource(replace(default_settings(), env=env, sources={"opencode": given})).discover()
    assert [ref.id for ref in found.refs] == [chat.id]


def test_no_odd_field_raises_anything_but_unreadable(chat):
    chat.user("Go.").shell("make", code=1).edit("a.py").tool("todowrite", {"todos": [{"content": "x"}]}).reply("Done.")
    tables = ("message", "part")
    stored = execute(chat.path, *((f"SELECT '{table}', id, data FROM {table}",) for table in tables))
    rng, loaded = random.Random(1), 0
    for _ in range(40):
        changed = ((t, json.dumps(mutated(json.loads(data), rng)), id_) for rows in stored for t, id_, data in rows)
        execute(chat.path, *((f"UPDATE {table} SET data = ? WHERE id = ?", *row) for table, *row in changed))
        try:
            loaded += bool(texts(chat))
        except UnreadableError:
            continue
    assert loaded > 30


def read_fixture(id_="ses_a"):
    history = fresh_history()
    return [message.text.read() for message in history.load(history.find("opencode", id_)).messages]


def test_a_session_deleted_after_the_upgrade_stays_deleted(agent, home):
    database = Fixture("opencode", "upgraded").install(home) / "opencode.db"
    assert [entry["id"] for entry in agent.listing()] == ["ses_a"]
    execute(database, ("DELETE FROM session_v2",), ("DELETE FROM session_message",))
    assert agent.listing() == []


def test_a_session_is_read_from_the_old_tables_until_the_upgrade_reaches_it(home):
    database = Fixture("opencode", "upgraded").install(home) / "opencode.db"
    execute(database, ("DELETE FROM session_v2",), ("UPDATE kv SET value = '{}'",))
    assert read_fixture() == ["Add a coupon field."]


@pytest.mark.parametrize("quirk", ["plain", "background-command", "parts-in-their-own-table"])
def test_texts_of_version_2_without_room_are_fetched_again(home, monkeypatch, quirk):
    Fixture("opencode", quirk).install(home)
    whole = read_fixture()
    monkeypatch.setattr(bodies, "HELD_CHARS", 0)
    monkeypatch.setattr(bodies, "_ALWAYS_HELD_CHARS", 0)
    assert read_fixture() == whole


def test_a_stamp_of_version_2_follows_streaming_reverts_and_the_queue(home):
    database = Fixture("opencode", "queued-at-a-limit").install(home) / "opencode.db"
    seen = set()
    changes = ("session_message SET time_updated = 1 WHERE seq = 2", "session_v2 SET revert = '{}'")
    for statement in ("SELECT 1", *(f"UPDATE {change}" for change in changes), "DELETE FROM session_inbox"):
        execute(database, (statement,))
        seen.add(fresh_history().find("opencode", "ses_a").stamp)
    assert len(seen) == 4


def test_a_script_that_calls_us_shrinks_and_a_saved_output_is_read(home):
    root = Fixture("opencode", "plain").install(home)
    (root / "shell" / "project").mkdir(parents=True)
    (root / "shell" / "project" / "sh_1.out").write_text("The whole.", encoding="utf-8")
    ours = {"tool": "hist-bridge.get_conversation", "input": {"source": "codex", "id": "abc"}}
    results = [
        ("execute", "A transcript.", {"toolCalls": [{"tool": "hist-bridge.list_sources"}, ours]}),
        ("shell", "The end.\n[showing lines 9-9 of 9; full output saved to /far/shell/project/sh_1.out]", {}),
    ]
    content = [
        {"type": "tool", "name": name, "state": {"status": "completed", "content": [{"text": text}], "metadata": more}}
        for name, text, more in results
    ]
    execute(
        root / "opencode.db", ("UPDATE session_message SET data = ? WHERE seq = 2", json.dumps({"content": content}))
    )
    assert read_fixture()[2:5:2] == ["[hist-bridge: loaded codex:abc]", "The whole."]


def test_no_odd_field_of_version_2_raises(home):
    database = Fixture("opencode", "dialogs").install(home) / "opencode.db"
    (stored,), rng = execute(database, ("SELECT id, data FROM session_message",)), random.Random(1)
    for _ in range(40):
        changed = ((json.dumps(mutated(json.loads(data), rng)), id_) for id_, data in stored)
        execute(database, *(("UPDATE session_message SET data = ? WHERE id = ?", *row) for row in changed))
        assert read_fixture()


def test_a_database_that_has_not_changed_lately_is_not_opened(chat, monkeypatch):
    chat.user("Go.")
    source = OpenCodeSource(default_settings())
    assert [ref.id for ref in source.discover_since(1).refs] == [chat.id]
    monkeypatch.delattr(sqlite, "_copy")
    assert OpenCodeSource(default_settings()).discover_since(time.time() + 60).refs == []


def test_a_session_of_nothing_but_new_kinds_is_not_an_empty_one(agent, home):
    database = Fixture("opencode", "plain").install(home) / "opencode.db"
    execute(database, ("UPDATE session_message SET type = type || '.v3'",))
    assert "does not understand" in agent.refusal("get_conversation", source="opencode", id="ses_a")
