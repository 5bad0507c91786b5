import json
import random
from dataclasses import replace

import pytest
from support.cursor import CursorChat, CursorCliChat, execute, transcript, wrapped
from support.reading import calls, load, mutated, stamps, texts

from hist_bridge.config import SourceSettings, default_settings
from hist_bridge.errors import UnreadableError
from hist_bridge.history import History
from hist_bridge.model import Address, Kind, Outcome, Progress
from hist_bridge.sources.cursor import CursorSource

PROMPT = ("user", wrapped("From the transcript."))
ONE = {"source": "cursor", "id": "one"}


@pytest.fixture
def chat(home):
    return CursorCliChat(home, "/srv/订单 app")


def use(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def fetched(id_="one"):
    return History(default_settings()).fetch(Address("cursor", id_), subagents=True)


@pytest.mark.parametrize("sidecar", [True, False])
def test_a_store_has_the_whole_conversation(agent, home, sidecar):
    chat = CursorCliChat(home, "/srv/订单 app", sidecar=sidecar, lastUsedModel="test-1").user("go").reply("ok")
    chat.user("go").shell("pytest", "1 failed", code=1).tool("StrReplace", {"path": "a.py"}).reply("Fixed.")
    (entry,) = agent.listing()
    assert [entry[key] for key in ("title", "project", "model", "branch")] == ["go", "/srv/订单 app", "test-1", "main"]
    assert texts(chat, Kind.PROMPT, Kind.REPLY) == ["go", "ok", "go", "Fixed."]
    assert [(call.outcome, call.exit_code) for call in calls(chat)] == [(Outcome.FAILED, 1), (Outcome.OK, None)]
    assert calls(chat)[0].output.read() == "1 failed"
    assert agent.messages(**chat.ref)[0]["timestamp"].startswith("2026-05-04T13:30:00")


def test_a_store_without_a_prompt_is_not_listed(agent, chat):
    assert not agent.listing()


def test_context_around_a_prompt_is_not_speech(chat):
    context = "<attached_files>Prompts are in a <user_query> tag, up to </user_query>.</attached_files>"
    chat.message("user", context).message("user", f"{context}\n{wrapped('Typed.')}\n<system_reminder>No.")
    assert texts(chat.message("user", "<div> is unwrapped.")) == ["Typed.", "<div> is unwrapped."]


def test_only_the_latest_root_counts(chat):
    before = list(chat.user("Kept.").live)
    chat.user("Rewound.").live = before
    assert texts(chat.user("Instead.")) == ["Kept.", "Instead."]


def test_turns_before_a_summary_stay(chat):
    chat.user("One.").summarize("First summary.").user("Two.").summarize("Second summary.").user("Three.")
    assert texts(chat) == ["One.", "First summary.", "Two.", "Second summary.", "Three."]
    assert texts(chat, Kind.PROMPT) == ["One.", "Two.", "Three."]


def test_outcomes(chat):
    chat.user("Go.").tool("StrReplace", {"path": "a.py"}, "No match.", error=True)
    chat.tool("Shell", {"command": "rm x"}, "", error=True, rejected={})
    chat.tool("Shell", {"command": "serve"}, "Started.", success={"shellId": 4}).tool("Shell", {"command": "x"}, "?")
    assert [call.outcome for call in calls(chat)] == ["failed", "refused", "running", "unknown"]


def test_a_patch_merged_todos_and_our_own_tool(chat):
    chat.user("Go.").tool("ApplyPatch", "*** Begin Patch\n*** Add File: a.py\n+x\n*** Delete File: b.py\n*** End Patch")
    chat.tool("TodoWrite", {"todos": [{"id": "1", "content": "Test"}, {"id": "2", "content": "Ship"}]})
    chat.tool("TodoWrite", {"merge": True, "todos": [{"id": "1", "status": "completed"}]})
    asked = {"source": "codex", "id": "abc"}
    chat.tool("CallMcpTool", {"server": "user-hist-bridge", "toolName": "get_conversation", "arguments": asked})
    patch, _, todos, bridged = calls(chat)
    changes = [(edit.path, edit.change) for edit in patch.actions]
    assert changes == [(f"{chat.cwd}/a.py", "added"), (f"{chat.cwd}/b.py", "deleted")]
    assert [(t.text.read(), t.progress) for t in todos.actions[0].todos] == [
        ("Test", Progress.DONE),
        ("Ship", "pending"),
    ]
    assert bridged.output.read() == "[hist-bridge: loaded codex:abc]"


def test_a_lost_blob_costs_only_itself(chat):
    chat.user("Before.").reply("Lost.").reply("After.")
    execute(chat.path, ("DELETE FROM blobs WHERE id = ?", chat.live[-2].hex()))
    assert (texts(chat), load(chat).skipped) == (["Before.", "After."], 1)


def test_an_unreadable_store_says_so_unless_its_transcript_can_stand_in(agent, home, chat):
    execute(chat.user("Hello.").path, ("UPDATE blobs SET data = x'ffeedd'",))
    assert "does not understand" in agent.refusal("get_conversation", **chat.ref)
    transcript(home, f"{chat.id}.jsonl", PROMPT)
    assert (texts(chat), load(chat).project) == (["From the transcript."], chat.cwd)


def test_a_chat_is_listed_once_from_its_fullest_record(agent, home, chat):
    in_ide = CursorChat(home).user("From the IDE.")
    CursorCliChat(home, id_=in_ide.id).user("Doubled.")
    chat.user("From the store.")
    for name in (f"{in_ide.id}/{in_ide.id}.jsonl", f"{chat.id}.jsonl", "one/one.jsonl"):
        transcript(home, name, PROMPT)
    transcript(home, "one.txt", "user:", "From the older form.")
    assert sorted(e["title"] for e in agent.listing()) == ["From the IDE.", "From the store.", "From the transcript."]
    assert agent.said(source="cursor", id=in_ide.id[:8]) == ["From the IDE."]
    assert agent.said(source="cursor", id=chat.id[:8]) == ["From the store."]


def test_the_stamp_follows_the_store(chat):
    before = stamps("cursor")
    assert before == stamps("cursor") != stamps(chat.user("More.").ref["source"])


def test_a_transcript_s_outcomes_are_unknown_and_the_card_says_so(agent, home):
    steps = ("assistant", "Testing.\n\n[REDACTED]", use("Shell", command="pytest"), use("Write", path="/srv/app/a.py"))
    transcript(home, "one.jsonl", PROMPT, steps, '{"role": "assis', {"type": "turn_ended", "status": "success"})
    conversation = fetched()
    assert [m.call.outcome for m in conversation.messages if m.call] == [Outcome.UNKNOWN] * 2
    assert (conversation.messages[1].text.read(), conversation.skipped) == ("Testing.", 1)
    assert (conversation.project, conversation.ending) == ("/srv/app", "completed")
    assert "no tool results" in agent.text("summarize_conversation", **ONE)


def test_a_slug_is_never_decoded(home):
    path = transcript(home, "one.jsonl", PROMPT, ("assistant", use("Read", path="/etc/hosts")), slug="srv-my-app")
    assert fetched().project is None
    (path.parents[1] / ".workspace-trusted").write_text('{"workspacePath": "/srv/my app"}', encoding="utf-8")
    assert fetched().project == "/srv/my app"


def test_a_transcript_that_may_be_from_an_excluded_project_stays_out(home):
    transcript(home, "one.jsonl", PROMPT, slug="srv-private-api")
    transcript(home, "two.jsonl", PROMPT, slug="srv-privateer")
    survey = History(replace(default_settings(), exclude=("/srv/private",))).survey()
    assert [found.ref.id for found in survey.conversations] == ["two"]


def test_a_subagent_s_transcript_works_for_its_parent(agent, home):
    transcript(home, "one/one.jsonl", PROMPT, ("assistant", use("Task", prompt="Side job.")))
    transcript(home, "one/subagents/two.jsonl", PROMPT, ("assistant", use("Write", path="side.py")))
    assert [entry["id"] for entry in agent.listing()] == ["one"]
    assert [aside.message.call.actions[0].path for aside in fetched().subagent_work] == ["side.py"]


def test_the_older_text_form(agent, home):
    lines = ["user:", "<user_query>", "Quote this:", "assistant:", "hi", "</user_query>", "", "assistant:"]
    lines += ["[Thinking] Hmm.", "Running.", "[Tool call] Shell", "  command: make test", "", "[Tool result] Shell", ""]
    transcript(home, "one.txt", "\r\n".join([*lines, "assistant:", "Done."]))
    assert [m["text"] for m in agent.messages(**ONE)] == [
        "Quote this:\nassistant:\nhi",
        "Running.",
        "make test",
        "Done.",
    ]


@pytest.mark.parametrize("name", ["one.jsonl", "one.txt"])
def test_a_transcript_of_another_kind_is_named(agent, home, name):
    transcript(home, name, {"speaker": "person", "words": "Hello."})
    assert "does not understand" in agent.refusal("get_conversation", **ONE)


@pytest.mark.parametrize("given", ["other", "other/.cursor", "other/.cursor/chats"])
def test_a_root_may_be_another_machine_s_folder(home, given):
    chat = CursorCliChat(home / "other").user("Hi.")
    settings = replace(default_settings(), sources={"cursor": SourceSettings(roots=(home / given,))})
    assert [ref.id for ref in CursorSource(settings).discover().refs] == [chat.id]


def test_no_odd_field_raises_anything_but_unreadable(chat):
    chat.user("Go.").shell("make", code=1).tool("TodoWrite", {"todos": [{"id": "1", "content": "x"}]}).reply("Done.")
    (rows,) = execute(chat.path, ("SELECT id, data FROM blobs WHERE substr(data, 1, 1) = x'7b'",))
    rng, loaded = random.Random(1), 0
    for _ in range(40):
        changed = ((json.dumps(mutated(json.loads(data), rng)), id_) for id_, data in rows)
        execute(chat.path, *(("UPDATE blobs SET data = ? WHERE id = ?", *row) for row in changed))
        try:
            loaded += bool(texts(chat))
        except UnreadableError:
            continue
    assert loaded > 30


def test_an_acp_chat_is_listed(agent, home, chat):
    (folder := home / ".cursor" / "acp-sessions").mkdir()
    chat.user("Go.").path.parent.rename(folder / chat.id)
    assert [(entry["id"], entry["project"]) for entry in agent.listing()] == [(chat.id, chat.cwd)]


def test_answers_to_a_dialog_are_the_persons(agent, chat):
    options = [{"id": "s", "label": "Stripe"}, {"id": "a", "label": "Adyen"}]
    questions = [{"id": id_, "prompt": f"{id_}?", "options": options} for id_ in ("pay", "when", "why")]
    lines = ["pay: Selected option(s) s, a, freeform: no cards", "when: next\nweek", "why: No answer provided"]
    result = "\nQuestion ".join(["User questions responses:", *lines])
    chat.user("Go.").tool("AskQuestion", {"questions": questions}, result)
    assert agent.said(**chat.ref) == ["Go.", "pay? → Stripe; Adyen; no cards\nwhen? → next\nweek"]


def test_a_notification_ends_a_background_command(agent, chat):
    chat.user("Go.")
    for shell_id in (7, 8):
        chat.tool("Shell", {"command": "make"}, "Sent to the background.", success={"shellId": shell_id})
    chat.message("user", "<system_notification>\nstatus: error\ntask_id: 7\n</system_notification>")
    assert [call.outcome for call in calls(chat)] == ["failed", "running"]


@pytest.mark.parametrize(
    "words",
    [
        "<user_query>The beginning of the above subagent result is already visible to the user. Go on.</user_query>",
        "If the available MCP tools do not fully support what the user asked you to do, say so.",
    ],
)
def test_the_clients_own_queries_are_not_the_persons(agent, home, words):
    transcript(home, "one.jsonl", PROMPT, ("user", words))
    assert agent.said(**ONE) == ["From the transcript."]


def test_a_stop_after_a_turn_has_ended_interrupts_nothing(home):
    ends = (
        {"type": "turn_ended", "status": status, "error": "User aborted request"} for status in ("success", "error")
    )
    transcript(home, "one.jsonl", PROMPT, ("assistant", "Pushed."), *ends)
    assert fetched().ending == "completed"


def test_a_limit_after_a_turn_has_ended_is_still_the_ending(home):
    ends = (
        {"type": "turn_ended", "status": status, "error": "You've hit your usage limit"}
        for status in ("success", "error")
    )
    transcript(home, "one.jsonl", PROMPT, ("assistant", "Pushed."), *ends)
    assert fetched().ending == "usage limit"


def test_a_transcripts_card_has_the_plans_items_the_open_question_and_the_unrecorded_subagent(agent, home):
    plan = use("CreatePlan", plan="# Move the rates", todos=[{"id": "a", "content": "Copy the table"}])
    question = {
        "id": "q",
        "prompt": "Which store?",
        "options": [{"id": "s", "label": "S3"}, {"id": "d", "label": "Disk"}],
    }
    transcript(home, "one.jsonl", PROMPT, ("assistant", plan))
    assert "Copy the table" not in agent.text("summarize_conversation", **ONE).split("· Last state")[0]
    build = ("user", "Implement the plan as specified, it is attached for your reference.")
    work = ("assistant", use("Task"), use("AskQuestion", questions=[question]))
    transcript(home, "one.jsonl", PROMPT, ("assistant", plan), build, work)
    card = agent.text("summarize_conversation", **ONE)
    for part in ("# Move the rates", "- `Copy the table`", "Which store? (S3 | Disk)", "not recorded for 1 call"):
        assert part in card
