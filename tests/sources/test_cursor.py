import json
import os
import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from support.client import connect_stdio
from support.cursor import ERAS, LOGIN_TOKEN, RECORD_KEY, CursorChat, CursorCliChat, execute, put
from support.reading import calls, load, mutated, recorded_copies, stamps, texts

from hist_bridge.config import SourceSettings, default_settings
from hist_bridge.errors import UnreadableError
from hist_bridge.history import History
from hist_bridge.index.sync.workers import Worker
from hist_bridge.model import Address, Ending, Kind, Outcome, Progress
from hist_bridge.sources.cursor import CursorSource, ide
from hist_bridge.storage import bodies, sql, sqlite


@pytest.fixture
def chat(home):
    return CursorChat(home)


def listed(agent):
    return [entry["id"] for entry in agent.listing()]


def worked_on(chat):
    chat.user("修复登录 bug", modelInfo={"modelName": "glm-test"}).bubble(2, thinking={"text": "Hmm."})
    return chat.shell("pytest", "1 failed", code=1).edit("login.py").reply("Fixed.")


@pytest.mark.parametrize("era", ERAS)
def test_every_era_gives_the_same_conversation(agent, home, era):
    chat = worked_on(CursorChat(home, era=era, name="Login"))
    (entry,) = agent.listing()
    assert [entry[key] for key in ("title", "project", "model", "ended")] == [
        "Login",
        "/srv/app",
        "glm-test",
        "completed",
    ]
    assert texts(chat, Kind.PROMPT, Kind.REASONING, Kind.REPLY) == ["修复登录 bug", "Hmm.", "Fixed."]
    assert [(call.outcome, call.exit_code) for call in calls(chat)] == [(Outcome.FAILED, 1), (Outcome.OK, None)]
    assert "login.py" in agent.text("summarize_conversation", **chat.ref)


@pytest.mark.parametrize("era", ERAS[1:])
def test_the_time_is_the_last_bubble_s_when_the_root_lags(agent, home, era):
    chat = worked_on(CursorChat(home, era=era, lastUpdatedAt=1_700_000_000_000))
    assert agent.listing()[0]["updatedAt"] == chat.bubbles[-1]["createdAt"]


def test_bubbles_kept_in_the_root_s_map_are_found(chat):
    chat.user("Old.").reply("Older.").save(conversationMap={bubble["bubbleId"]: bubble for bubble in chat.bubbles})
    execute(chat.path, ("DELETE FROM cursorDiskKV WHERE key GLOB 'bubbleId:*'",))
    assert texts(chat) == ["Old.", "Older."]


@pytest.mark.parametrize("era", ["bubbles", "chunked"])
def test_order_is_the_root_s_and_a_rewound_turn_is_undone_work(home, era):
    chat = CursorChat(home, era=era).user("First.").reply("Early clock.", createdAt="2020-01-01T00:00:00Z")
    chat.user("Mistake.").edit("wrong.py").reply("Did it.").rewind(2).user("Second.")
    assert texts(chat) == ["First.", "Early clock.", "Second."]
    assert [aside.message.call.actions[0].path for aside in load(chat).undone_work] == ["/srv/app/wrong.py"]


def test_the_bubbles_of_a_lost_chunk_are_placed_by_time(home):
    chat = CursorChat(home, era="chunked").user("1").reply("2").user("3").reply("4").user("5").reply("6")
    chat.set(f"composerConvHeaders:{chat.id}:000001", '[{"bubbleId":')
    assert texts(chat) == list("123456")
    assert load(chat).skipped == 1
    assert "placed by time" in load(chat).notes[0]


def test_only_what_the_person_sent_is_speech(agent, chat):
    lexical = {"root": {"children": [{"type": "paragraph", "children": [{"text": word}]} for word in ("一", "二")]}}
    mention = {"type": "mention", "attrs": {"label": "a.py"}}
    prose = {"type": "doc", "content": [{"type": "paragraph", "content": [{"text": "See "}, mention]}]}
    chat.user("", richText=json.dumps(lexical)).user("A task finished.", isSimulatedMsg=True)
    chat.user("", richText=json.dumps(prose), images=[{"uuid": "1"}]).user("go").user("go").save(text="Unsent.")
    assert agent.said(**chat.ref) == ["一\n二", "See a.py\n[image]", "go", "go"]


def test_drafts_and_deleted_chats_are_not_listed(agent, home, chat):
    chat.user("Real.")
    CursorChat(home, text="Unsent.")
    deleted = CursorChat(home).user("Deleted.")
    deleted.set(f"composerData:{deleted.id}", None)
    assert listed(agent) == [chat.id]


@pytest.mark.parametrize("value", [None, b"", '{"type":2,"te', "[]", '{"type":2,"text":7}', '{"type":"x"}'])
def test_a_damaged_bubble_costs_only_itself(chat, value):
    chat.user("Before.").reply("Lost.").reply("After.").set(chat.key(1), value)
    assert (texts(chat), load(chat).skipped) == (["Before.", "After."], 1)


def test_a_bubble_past_the_size_limit_is_counted(chat):
    chat.user("Before.").reply("Huge.").reply("After.")
    huge = """'{"type":2,"text":"' || printf('%.*c', ?, 'x') || '"}'"""
    execute(chat.path, (f"UPDATE cursorDiskKV SET value = {huge} WHERE key = ?", sql.MAX_VALUE_BYTES, chat.key(1)))
    conversation = load(chat)
    chat.path.unlink()
    assert ([message.text.read() for message in conversation.messages], conversation.skipped) == (
        ["Before.", "After."],
        1,
    )


def test_blobs_stray_bytes_and_half_an_emoji_are_read(agent, chat):
    chat.user("half \ud83d").reply("").set(chat.key(1), b'{"type":2,"text":"stray \xff"}')
    assert [message["text"] for message in agent.messages(**chat.ref)] == ["half \ufffd", "stray \ufffd"]


@pytest.mark.parametrize(("root", "cause"), [('{"name":', "damaged"), ({"orderV9": [1]}, "does not understand")])
def test_an_unreadable_root_is_named_and_never_empty(agent, home, chat, root, cause):
    other = CursorChat(home).user("Fine.")
    chat.user("Hello.").set(f"composerData:{chat.id}", root)
    assert listed(agent) == [other.id]
    assert cause in agent.refusal("get_conversation", **chat.ref)


def test_a_damaged_page_costs_only_the_chat_on_it(agent, home, chat):
    chat.user("Doomed. " * 200)
    for _ in range(4):
        other = CursorChat(home, padding="x" * 3000).user("Fine.")
    # Some builds of SQLite leave a row's old bytes in the root page.
    with closing(sqlite3.connect(chat.path)) as database:
        database.executescript("PRAGMA secure_delete = ON; VACUUM")
    data = bytearray(chat.path.read_bytes())
    page = data.index(b"Doomed.") // 4096 * 4096
    data[page : page + 4096] = bytes(4096)
    chat.path.write_bytes(data)
    assert other.id in listed(agent)
    assert "malformed" in agent.refusal("get_conversation", **chat.ref)


def test_a_database_of_another_kind_is_named(agent, chat):
    execute(chat.path, ("DROP TABLE cursorDiskKV",))
    assert "does not understand" in agent.refusal("get_conversation", **chat.ref)


@pytest.mark.parametrize(
    ("uri", "project"),
    [
        ({"fsPath": "c:\\work\\app", "path": "/c:/work/app"}, "c:\\work\\app"),
        ({"path": "/c:/work/app"}, "c:/work/app"),
        ({"external": "vscode-remote://ssh-remote%2Bbox/srv/%E8%AE%A2%E5%8D%95%20a"}, "/srv/订单 a"),
        ({"external": "file://server/share/app"}, "//server/share/app"),
    ],
)
def test_project_from_the_root(home, uri, project):
    assert load(CursorChat(home, workspaceIdentifier={"uri": uri}).user("Hi.")).project == project


@pytest.mark.parametrize("era", ["header key", "header table"])
def test_project_and_title_from_an_index(home, era):
    chat = CursorChat(home, None, era=era)
    chat.header = {"name": "Indexed", "workspaceIdentifier": {"uri": {"path": "/srv/indexed"}}}
    conversation = load(chat.user("Hi."))
    assert (conversation.project, conversation.name) == ("/srv/indexed", "Indexed")


def test_project_from_the_workspace_that_the_index_names(home):
    chat = CursorChat(home, None).workspace("abc", folder="file:///srv/my%20app")
    chat.header = {"workspaceId": "abc"}
    assert load(chat.user("Hi.")).project == "/srv/my app"


def test_a_workspace_id_leads_nowhere_outside(home):
    chat = CursorChat(home, None).workspace("../outside", folder="file:///srv/outside")
    chat.header = {"workspaceId": "../outside"}
    assert load(chat.user("Hi.")).project is None


def test_project_from_a_workspace_s_own_database(home):
    in_list, in_pane = (CursorChat(home, None, era="bubbles").user("Hi.") for _ in range(2))
    panes = {f"workbench.panel.aichat.view.{chat.id}": {} for chat in (in_list, in_pane)}
    in_list.workspace(
        "a", {"composer.composerData": {"allComposers": [{"composerId": in_list.id}]}}, folder="file:///a"
    )
    in_list.workspace("b", {"workbench.panel.composerChatViewPane.1": panes}, folder="file:///b")
    assert [load(chat).project for chat in (in_list, in_pane)] == ["/a", "/b"]


@pytest.mark.parametrize("era", ERAS)
def test_project_from_a_bubble(home, era):
    chat = CursorChat(home, None, era=era).user("Hi.", workspaceUris=["file:///srv/b"], workspaceProjectDir="/no")
    assert load(chat.reply("One.").reply("Two.")).project == "/srv/b"


V2, OLD = "run_terminal_command_v2", "run_terminal_cmd"


@pytest.mark.parametrize(
    ("name", "result", "fields", "outcome"),
    [
        (V2, {"output": "ok"}, {}, Outcome.OK),
        (V2, {"exitCode": 2}, {}, Outcome.FAILED),
        (V2, {"output": ""}, {"additionalData": {"status": "error"}}, Outcome.FAILED),
        (V2, None, {}, Outcome.UNKNOWN),
        (V2, {"isRunningInBackground": True}, {}, Outcome.RUNNING),
        (V2, None, {"status": "loading"}, Outcome.RUNNING),
        (V2, None, {"status": "cancelled"}, Outcome.INTERRUPTED),
        (V2, None, {"status": "cancelled", "userDecision": "rejected"}, Outcome.REFUSED),
        (V2, {"rejected": True}, {}, Outcome.REFUSED),
        (OLD, {"exitCodeV2": 0}, {}, Outcome.OK),
        (OLD, {"exitCodeV2": 1}, {}, Outcome.FAILED),
        (OLD, {"output": "no code"}, {}, Outcome.UNKNOWN),
        (OLD, {"exitCodeV2": 0, "endedReason": "ENDED_REASON_EXECUTION_ABORTED"}, {}, Outcome.INTERRUPTED),
    ],
)
def test_outcome_of_a_command(chat, name, result, fields, outcome):
    (call,) = calls(chat.user("Run it.").tool(name, {"command": "make"}, result, **fields))
    assert (call.actions[0].command.read(), call.outcome) == ("make", outcome)


def test_edits_failed_deleted_and_unencoded(chat):
    chat.user("Edit.").edit("a.py", error="No match.").tool("delete_file", {"relativeWorkspacePath": "b.py"}, {})
    chat.bubble(2, toolFormerData={"name": "apply_patch", "status": "completed", "rawArgs": {"file_path": "c.py"}})
    chat.reply("A stub is no call.", toolFormerData={"additionalData": {"status": "error"}})
    assert [(call.actions[0].path, call.actions[0].change, call.outcome) for call in calls(chat)] == [
        ("/srv/app/a.py", "modified", "failed"),
        ("b.py", "deleted", "ok"),
        ("c.py", "modified", "ok"),
    ]
    assert calls(chat)[0].output.read() == "No match."


def test_a_call_left_loading_in_an_earlier_turn_is_not_running(chat):
    chat.user("One.").tool(V2, {"command": "make"}, status="loading").user("Two.").reply("Done.")
    assert calls(chat)[0].outcome is Outcome.UNKNOWN


def test_todos_come_from_the_result_and_the_root_has_the_last_word(chat):
    def progress():
        return [(todo.text.read(), todo.progress) for todo in calls(chat)[-1].actions[0].todos]

    chat.user("Plan.").save(todos=[{"content": "Only in the root", "status": "in_progress"}]).reply("Planned.")
    assert (progress(), load(chat).ending) == ([("Only in the root", Progress.IN_PROGRESS)], Ending.COMPLETED)
    chat.save(todos=[]).tool("todo_write", {"merge": True}, {"finalTodos": [{"content": "Test", "status": "pending"}]})
    assert progress() == [("Test", Progress.PENDING)]
    chat.save(todos=[{"content": "Test", "status": "completed"}])
    assert (progress(), len(calls(chat))) == ([("Test", Progress.DONE)], 1)


def test_a_dialog_s_answer_is_speech_and_a_plan_has_its_verdict(agent, chat):
    question = {"id": "q", "prompt": "Which?", "options": [{"id": "a", "label": "Redis"}, {"id": "b", "label": "SQL"}]}
    answers = {"answers": [{"questionId": "q", "selectedOptionIds": ["b"]}]}
    chat.user("Cache it.").tool("ask_question", {"questions": [question]}, answers)
    chat.tool("create_plan", {"plan": "Use SQL."}, {}, additionalData={"reviewData": {"status": "Approved"}})
    chat.tool("create_plan", {"plan": "And more."}, {})
    assert agent.said(**chat.ref) == ["Cache it.", "Which? → SQL"]
    assert [call.outcome for call in calls(chat)[1:]] == [Outcome.OK, Outcome.UNKNOWN]


def test_our_own_reply_shrinks_and_another_server_s_is_unwrapped(agent, home, chat):
    def mcp(server, tool, arguments, text, **reply):
        target = {"serverName": server, "name": tool, "parameters": json.dumps(arguments)}
        result = {"result": json.dumps({"content": [{"type": "text", "text": text}]} | reply)}
        chat.tool(f"mcp_{server}_{tool}", {"tools": [target]}, result)

    earlier = CursorChat(home).user("The first goal.")
    card = agent.text("summarize_conversation", **earlier.ref)
    chat.user("Continue.")
    mcp("hist-bridge", "summarize_conversation", {"source": "cursor", "id": "latest"}, card)
    mcp("issue-tracker", "get", {"id": 7}, 'Line "one"\n第二行', isError=True)
    assert texts(chat, Kind.RESULT) == [f"[hist-bridge: loaded cursor:{earlier.id}]", 'Line "one"\n第二行']
    assert load(chat).messages[2].loaded == Address("cursor", earlier.id)
    assert calls(chat)[1].outcome is Outcome.FAILED


@pytest.mark.parametrize(
    ("status", "details", "ending"),
    [
        ("completed", None, Ending.COMPLETED),
        ("aborted", None, Ending.INTERRUPTED),
        ("generating", None, Ending.MID_TURN),
        ("aborted", {"message": "Connection failed."}, Ending.ERROR),
        ("completed", {"message": "Error", "error": '{"error":"ERROR_PRO_USER_USAGE_LIMIT"}'}, Ending.USAGE_LIMIT),
    ],
)
def test_endings(chat, status, details, ending):
    assert load(chat.user("Go.").reply("Half", errorDetails=details).save(status=status)).ending is ending


def test_a_summary_stands_where_it_was_made(chat):
    chat.user("One.").reply("Two.").user("Three.")
    summary = {"summary": "So far.", "truncationLastBubbleIdInclusive": chat.bubbles[1]["bubbleId"]}
    assert texts(chat.save(latestConversationSummary={"summary": summary})) == ["One.", "Two.", "So far.", "Three."]
    assert texts(chat.save(latestConversationSummary="Plain."), Kind.SUMMARY) == ["Plain."]


@pytest.mark.parametrize("link", ["both ways", "by the child", "by the parent"])
def test_a_subagent_is_unlisted_loads_by_id_and_works_for_its_parent(agent, home, chat, link):
    named = {} if link == "by the parent" else {"subagentInfo": {"parentComposerId": chat.id}}
    child = CursorChat(home, id_="task-toolu_01Ab", **named).user("Side job.").edit("side.py")
    chat.user("Delegate.").tool(
        "task_v2", {"prompt": "Side job."}, {"agentId": child.id} if link == "both ways" else {}
    )
    chat.save(subagentComposerIds=[child.id] if link == "by the parent" else []).reply("Done.")
    assert listed(agent) == [chat.id]
    assert agent.said(**child.ref) == ["Side job."]
    assert "side.py" in agent.text("summarize_conversation", **chat.ref)


@pytest.mark.parametrize("small_bytes", [1 << 30, 0])
def test_a_stamp_changes_when_its_chat_does_and_only_then(home, chat, monkeypatch, small_bytes):
    monkeypatch.setattr(ide, "SMALL_BYTES", small_bytes)
    other = CursorChat(home).user("Other.")
    chat.user("Mine.").reply("abc")
    changes = [
        put(chat.key(1), chat.bubbles[1] | {"text": "xyz"}),
        ("UPDATE cursorDiskKV SET value = replace(value, 'xyz', 'longer') WHERE key = ?", chat.key(1)),
        ('UPDATE composerHeaders SET value = \'{"name": "Renamed"}\' WHERE composerId = ?', chat.id),
        ("DELETE FROM cursorDiskKV WHERE key = ?", chat.key(0)),
    ]
    for change in changes:
        before = stamps("cursor")
        execute(chat.path, change, put("agentKv:blob:1", "noise"), put("window", "noise", "ItemTable"))
        after = stamps("cursor")
        assert (after[chat.id] != before[chat.id], after[other.id]) == (True, before[other.id])


def test_a_new_bubble_is_seen_by_the_next_call(agent, chat):
    for number in range(10):
        assert agent.said(**chat.user(f"Prompt {number}").ref)[-1] == f"Prompt {number}"
        assert agent.listing()[0]["lastRequest"] == f"Prompt {number}"


def test_an_unchanged_database_is_not_opened_again(chat, monkeypatch):
    worked_on(chat)
    os.utime(chat.path, (1e9, 1e9))
    history = History(default_settings())
    first = history.load(history.survey("cursor").conversations[0].ref)
    made = recorded_copies(monkeypatch)
    assert len(history.survey("cursor").conversations) == 1
    assert history.load(history.find("cursor", chat.id[:8].upper())) is first
    assert not made


def test_loading_one_chat_takes_no_more_steps_in_a_larger_database(home, chat, monkeypatch):
    steps, real = [], sqlite._copy_rows

    def counting(db, *rest):
        db.set_progress_handler(lambda: bool(steps.append(1)), 10)
        return real(db, *rest)

    def cost():
        steps.clear()
        load(chat)
        return len(steps)

    child = CursorChat(home, subagentInfo={"parentComposerId": chat.id}).user("Side job.")
    worked_on(chat).tool("task_v2", {}, {"agentId": child.id})
    monkeypatch.setattr(sqlite, "_copy_rows", counting)
    alone = cost()
    keys = ("composerData:{}", "bubbleId:{}:1", "composerConvHeaders:{}:000000", "agentKv:blob:{}")
    rows = [put(key.format(number), {}) for number in range(1000) for key in keys]
    rows += [("INSERT INTO composerHeaders (composerId) VALUES (?)", str(number)) for number in range(1000)]
    index = {"allComposers": [{"composerId": str(number)} for number in range(1000)]}
    execute(chat.path, *rows, put("composer.composerHeaders", index, "ItemTable"))
    assert 0 < cost() < 1.1 * alone


def test_texts_without_room_are_fetched_again(chat, monkeypatch):
    chat.user("p" * 100).shell("c" * 100, "o" * 100).reply("r" * 100)
    whole = texts(chat)
    monkeypatch.setattr(bodies, "HELD_CHARS", 0)
    assert texts(chat) == whole
    first = load(chat).messages[0]
    chat.set(chat.key(0), None)
    assert first.text.read() == "[no longer in the database]"


def test_a_list_reads_only_the_ends_of_a_huge_chat(chat, monkeypatch):
    chat.user("First.").reply("The middle.").user("Last.").reply("Done.")
    monkeypatch.setattr("hist_bridge.sources.cursor.chat._FIRST_BUBBLES", 1)
    monkeypatch.setattr("hist_bridge.sources.cursor.chat._LAST_BUBBLES", 2)
    made, source = recorded_copies(monkeypatch), CursorSource(default_settings())
    entry = source.sketch(source.lookup(chat.id)[0]).entry()
    assert (entry.title, entry.last_request, entry.ending) == ("First.", "Last.", Ending.COMPLETED)
    assert not any(b"The middle." in copy for copy in made)


def test_no_copy_holds_a_token_or_a_key(home, monkeypatch):
    chats = [worked_on(CursorChat(home, None, era=era, text="An unsent draft.", isSubagent=True)) for era in ERAS]
    chats.append(CursorCliChat(home).user("Hello.").reply("Fixed."))
    made, source = recorded_copies(monkeypatch), CursorSource(default_settings())
    refs = source.discover().refs
    for ref in refs:
        source.glance(ref)
        assert source.load(ref).messages[-1].text.read() == "Fixed."
        assert (b"Fixed." in b"".join(source.raw(ref))) == (ref.id != chats[-1].id)
    assert len(refs) == len(chats)
    assert any(b"Fixed." in copy for copy in made)
    for secret in (LOGIN_TOKEN, RECORD_KEY, RECORD_KEY.encode().hex(), "An unsent draft.", "The system prompt."):
        assert not any(secret.encode() in copy for copy in made)


def test_the_server_sweeps_at_its_start_and_leaves_no_copy(home, chat):
    (leftover := home / "tmp" / "hist-bridge-copy-left").mkdir()
    (leftover / "copy.db").touch()
    with connect_stdio() as agent:
        assert agent.said(**worked_on(chat).ref) == ["修复登录 bug"]
    assert not list((home / "tmp").iterdir())
    assert os.listdir(chat.path.parent) == ["state.vscdb"]


def test_an_indexer_that_is_stopped_in_mid_reading_leaves_no_copy(home):
    worker = Worker(default_settings(), low_priority=True)
    (abandoned := home / "tmp" / "hist-bridge-copy-of-the-worker").mkdir()
    (abandoned / "copy.db").touch()
    worker.close()
    assert not abandoned.exists()


@pytest.mark.parametrize(
    ("platform", "env", "folder"),
    [
        ("linux", {}, ".config"),
        ("linux", {"XDG_CONFIG_HOME": "~/xdg"}, "xdg"),
        ("darwin", {}, "Library/Application Support"),
        ("win32", {}, "AppData/Roaming"),
        ("win32", {"APPDATA": "~/moved"}, "moved"),
    ],
)
def test_default_location(home, platform, env, folder):
    chat = CursorChat(home, folder=f"{folder}/Cursor/User").user("Hi.")
    source = CursorSource(replace(default_settings(), platform=platform, env=env))
    assert [ref.id for ref in source.discover().refs] == [chat.id]


@pytest.mark.parametrize("levels_up", range(7))
def test_a_root_may_be_the_file_or_a_folder_above_it(home, levels_up):
    chat = CursorChat(home, folder="windows/AppData/Roaming/Cursor/User").user("Hi.")
    given = SourceSettings(roots=([chat.path, *chat.path.parents][levels_up],))
    assert CursorSource(replace(default_settings(), sources={"cursor": given})).roots == [chat.path]


def test_no_odd_field_raises_anything_but_unreadable(home):
    for era in ERAS:
        worked_on(CursorChat(home, era=era, todos=[{"content": "x"}], modelConfig={"modelName": "m"}))
    path, rng, loaded = CursorChat(home).path, random.Random(1), 0
    (rows,) = execute(path, ("SELECT key, value FROM cursorDiskKV",))
    for _ in range(15):
        execute(path, *(put(key, json.dumps(mutated(json.loads(value), rng))) for key, value in rows))
        source = CursorSource(default_settings())
        for ref in source.discover().refs:
            try:
                assert source.glance(ref).updated == source.load(ref).entry().updated
                loaded += 1
            except UnreadableError:
                pass
    assert loaded > 40


def test_recent_chats_are_found_behind_old_ones_that_were_only_opened(home):
    def chat_of(year):
        return CursorChat(home, createdAt=1).user("Go.", createdAt=f"{year}-01-01T00:00:00Z")

    for _ in range(10):
        chat_of(2020)
    recent = {chat_of(2024).id for _ in range(17)}
    chat_of(2020)
    found = CursorSource(default_settings()).discover_since(1_700_000_000)
    assert {ref.id for ref in found.refs} == recent
