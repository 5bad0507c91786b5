import shutil

import pytest
from support.adapters import assert_reads_alike_as_it_grows, calls, fuzzed, load, outline, section
from support.copilot import CopilotChat
from support.cursor import symlink

from hist_bridge.config import default_settings
from hist_bridge.model import Address, Change, Edited, Kind, Outcome
from hist_bridge.sources.copilot import CopilotSource
from hist_bridge.storage import jsonl


@pytest.fixture
def chat(home):
    return CopilotChat(home, "/srv/订单 app")


def background(chat, command, shell):
    return chat.tool("bash", {"command": command}, f"<command started in background with shellId: {shell}>")


def eventful(chat):
    chat.user("One.").shell("make", "broken " * 20, 2).edit("a.py").reply("1.", reasoningText="Hm.")
    chat.user("Two.").start("bash", {"command": "slow"}).user("Typed meanwhile.").result("<exited with exit code 0>")
    background(chat, "serve", "s").user("Three.").tool("stop_bash", {"shellId": "s"})
    chat.event("session.compaction_complete", summaryContent="So far.").user("Four.").start("view", {"path": "a"})
    return chat.event("abort").event("session.resume").user("Five.").reply("5.").user("Six.")


def test_the_entry(agent, chat):
    chat.user("Add coupons.").reply("Added.").event("session.shutdown").name("Coupons")
    (entry,) = agent.listing()
    shown = [entry[key] for key in ("id", "title", "project", "branch", "model", "ended")]
    assert shown == [chat.id, "Coupons", chat.cwd, "main", "model-test-1", "completed"]


def test_sessions_without_a_prompt_are_not_listed(agent, chat, home):
    CopilotChat(home).name("Draft").path.unlink()
    assert agent.listing() == []


@pytest.mark.parametrize(
    ("scalar", "title"),
    [
        ("修复 issue#3", "修复 issue#3"),
        ("'It''s: \"here\"'", 'It\'s: "here"'),
        ('"Tab\\there \\u4e2d"', "Tab here 中"),
        ("|-\n  One\n\n  name: two", "One name: two"),
        ("|-\n  password: swordfish\n  is mine", "password: [redacted:password] is mine"),
        (">-\n  Folded\n  lines", "Folded lines"),
        ("Plain and\n  continued", "Plain and continued"),
        ("1.10", "1.10"),
        ("[unclosed", "The prompt."),
        ("null", "The prompt."),
        ("'The prompt, cut inside a ke...'", "The prompt."),
    ],
)
def test_titles(chat, scalar, title):
    assert load(chat.user("The prompt.").name(scalar)).title == title


def test_a_rename_is_noticed_though_no_event_is_written(agent, chat):
    chat.user("Go.").name("Go.")
    assert agent.listing()[0]["title"] == "Go."
    chat.name("Later...", by_user=True)
    workspace = chat.folder / "workspace.yaml"
    workspace.write_bytes(b"\xef\xbb\xbf" + workspace.read_bytes().replace(b"\n", b"\r\n"))
    assert agent.listing()[0]["title"] == "Later..."


def test_only_what_the_person_said_is_theirs(agent, chat):
    chat.event("system.message", content="Be helpful.").user("Look.", attachments=[{"path": "a.PNG"}, {"path": "a.py"}])
    chat.user("How to read PDFs.", source="skill-pdf").user("Keep going.", isAutopilotContinuation=True)
    chat.user("A report.", source="agent-1").tool("ask_user", {"message": "Which?"}, "User responded: Postgres")
    chat.tool("bash", {"command": "rm a"}, error={"message": "The user rejected this tool call. User feedback: No."})
    chat.event("tool.user_requested", toolCallId="u", toolName="local_shell", arguments={"command": "ls"})
    chat.result("a", call_id="u", shellExecution={"exitCode": 0})
    assert agent.said(**chat.ref) == ["Look.\n[image]", "Which? → Postgres", "No.", "!ls"]
    assert [call.outcome for call in calls(chat)] == [Outcome.OK, Outcome.REFUSED, Outcome.OK]
    assert load(chat).turns == 1


def test_a_command_that_fails_is_a_successful_call(chat):
    chat.user("Run.").shell("make", "no rule", 2).tool("bash", {"command": "old"}, "no\n<exited with exit code 1>")
    chat.tool("bash", {"command": "vague"}, "words")
    shown = [(call.outcome, call.exit_code, call.output.read()) for call in calls(chat)]
    assert shown == [("failed", 2, "no rule"), ("failed", 1, "no"), ("unknown", None, "words")]


def test_background_commands_end_when_the_record_says_so(chat):
    for shell in "abcd":
        background(chat, f"job {shell}", shell)
    chat.tool("read_bash", {"shellId": "a"}, "2 failed\n<shellId: a completed with exit code 1>")
    chat.event("system.notification", kind={"type": "shell_completed", "shellId": "b", "exitCode": 0})
    chat.tool("stop_bash", {"shellId": "c"}).event("session.resume").user("Go.")
    chat.tool("read_bash", {"shellId": "d"}, "<shellId: d completed with exit code 0>")
    jobs = calls(chat)[:4]
    assert [job.outcome for job in jobs] == ["failed", "ok", "interrupted", "running"]
    assert jobs[0].output.read() == "2 failed"


def test_a_patch_is_a_string(chat):
    patch = "*** Begin Patch\n*** Delete File: a.py\n*** End Patch\n"
    chat.user("Go.").tool("apply_patch", patch, error={"message": "No such file"})
    chat.tool("apply_patch", patch, fileEdits=[{"path": "/srv/real/a.py", "kind": "delete"}])
    assert [(call.outcome, *call.actions) for call in calls(chat)] == [
        (Outcome.FAILED, Edited(f"{chat.cwd}/a.py", Change.DELETED)),
        (Outcome.OK, Edited("/srv/real/a.py", Change.DELETED)),
    ]


def test_todos_come_from_the_database_as_it_is_now(agent, chat):
    chat.user("Plan.").sql("INSERT INTO todos VALUES (1, 'Round', 'pending'), (2, 'Document', 'blocked')")
    assert "Round" in section(agent, chat, "To do")
    chat.sql("UPDATE todos SET status = 'done' WHERE id = 1")
    todo = section(agent, chat, "To do")
    assert ("Round" in todo, "Document" in todo) == (False, True)


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_lost_database_costs_only_the_todos(agent, chat, content):
    chat.user("Plan.").sql("INSERT INTO todos VALUES (1, 'Round', 'pending')").reply("Planned.")
    (chat.folder / "session.db").write_bytes(content)
    card = agent.text("summarize_conversation", **chat.ref)
    assert ("Planned." in card, "cannot be read" in card) == (True, True)


def test_a_link_does_not_lead_to_the_credentials(chat, home):
    (home / ".copilot" / "config.json").write_text("name: login\n")
    symlink(chat.folder / "workspace.yaml", home / ".copilot" / "config.json")
    assert load(chat.user("Go.")).title == "Go."


def test_a_subagent_is_off_the_main_line(agent, chat):
    task = chat.user("Delegate.").start("task", {"prompt": "Fix it."}).call_id
    chat.agent = "helper"
    chat.user("Fix the quokka.").edit("cart.py").event("assistant.message", model="small", content="Mended.")
    chat.agent = None
    chat.result("Fixed.", call_id=task)
    assert [message["kind"] for message in agent.messages(**chat.ref)] == ["prompt", "call", "result"]
    assert "cart.py" in section(agent, chat, "Done")
    assert [hit["model"] for hit in agent.data("search_conversations", query="quokka")["results"]] == ["model-test-1"]


def test_a_background_subagent_runs_until_it_reports(chat):
    chat.user("Delegate.").start("task", {})
    chat.event("subagent.started", toolCallId=chat.call_id, executionMode="background").result("Started.")
    assert calls(chat)[0].outcome is Outcome.RUNNING
    assert calls(chat.event("subagent.failed", toolCallId=chat.call_id))[0].outcome is Outcome.FAILED


@pytest.mark.parametrize(
    ("event", "data", "ended"),
    [
        ("session.shutdown", {}, "mid-turn"),
        ("abort", {"reason": "user_abort"}, "interrupted"),
        ("session.error", {"errorType": "quota", "message": "No."}, "usage limit"),
        ("session.error", {"errorType": "query", "message": "500"}, "error"),
        ("session.task_complete", {"summary": "All done."}, "completed"),
    ],
)
def test_endings(agent, chat, event, data, ended):
    chat.user("Go.").start("bash", {"command": "make"}).event(event, **data)
    assert agent.listing()[0]["ended"] == ended


def test_a_rewind_rewrites_the_file(agent, chat):
    kept = chat.user("One.").reply("1.").path.read_bytes()
    assert agent.said(**chat.user("Wrong.").ref) == ["One.", "Wrong."]
    chat.path.write_bytes(kept)
    chat.event("session.info", infoType="rewind", message="Rewound.").user("Right.").reply("2.")
    assert agent.said(**chat.ref) == ["One.", "Right."]


def test_a_fork_names_its_origin_and_a_thread_has_their_past_once(agent, chat, home):
    fork = CopilotChat(home, chat.cwd)
    shutil.copy(chat.user("One.").reply("1.").path, fork.path)
    chat.event("session.info", infoType="fork", message=f'Forked this session into "b" ({fork.id}).')
    fork.event("session.info", infoType="fork", message=f'Forked from "a" ({chat.id}) as "b" ({fork.id}).').user("Two.")
    assert (load(chat).copied_from, load(fork).copied_from) == (None, Address("copilot", chat.id))
    thread = agent.data("link_thread", members=[chat.ref, fork.ref])["thread"]
    assert agent.said("get_thread", thread_id=thread["id"]) == ["One.", "Two."]


def test_our_own_reply_shrinks(chat):
    chat.user("Load it.").tool("hist-bridge-get_conversation", {"source": "codex", "id": "abc"}, "Long.")
    assert calls(chat)[0].output.read() == "[hist-bridge: loaded codex:abc]"


def test_a_session_of_an_early_release_is_one_file(agent, chat):
    chat.user("Go.").path.rename(chat.folder.with_suffix(".jsonl"))
    assert agent.said(**chat.ref) == ["Go."]


def test_roots(chat, home, monkeypatch):
    source, root = CopilotSource(default_settings()), chat.folder.parent
    assert {source.locate(given) for given in (home, root.parent, root, chat.folder)} == {root}
    monkeypatch.setenv("COPILOT_HOME", str(home / "work"))
    assert load(CopilotChat(home, root="work").user("Go.")).title == "Go."


def test_an_unknown_format_is_not_an_empty_session(agent, chat):
    chat.path.write_text('{"turns": ["Go."]}\n')
    assert "does not understand" in agent.refusal("get_conversation", **chat.ref)


def test_a_call_outlives_the_reply_that_asked_for_it(chat):
    lines = chat.user("Go.").shell("make", "no", 2).path.read_bytes().splitlines(keepends=True)
    chat.path.write_bytes(b"".join([*lines[:2], lines[2][:40] + b"\n", *lines[3:]]))
    conversation = load(chat)
    assert (outline(conversation.messages)[1], conversation.skipped) == ((1, Kind.CALL, "make", "failed"), 1)


def test_text_that_is_not_held_is_read_back(chat, monkeypatch):
    held = outline(load(eventful(chat)).messages)
    monkeypatch.setattr(jsonl, "HELD_CHARS", 0)
    assert outline(load(chat).messages) == held


def test_a_growing_file(chat):
    assert_reads_alike_as_it_grows(eventful(chat))


def test_damage_spares_the_last_prompt(chat):
    last = [outline(conversation.messages)[-1][2] for conversation in fuzzed(eventful(chat), 150)]
    assert last == ["Six."] * 150


def test_a_background_subagents_report_is_what_was_fetched_and_never_its_receipt(agent, chat):
    chat.user("Review.").tool("task", {"mode": "background"}, "Agent started in background. " * 10)
    assert "not seen to end" in section(agent, chat, "Last state")
    chat.event("subagent.completed", toolCallId=chat.call_id)
    chat.tool("read_agent", {}, "status: running\n" + "Still at it. " * 20)
    assert "A report" not in section(agent, chat, "Last state")
    chat.tool("read_agent", {}, "status: idle\n" + "It rounds twice. " * 20)
    assert "A report or notice (t1):\n```\nstatus: idle" in section(agent, chat, "Last state")


def test_the_clients_answer_for_an_absent_person_is_not_theirs(agent, chat):
    answer = "User responded: The user is not available to respond and will review your work later."
    chat.user("Tidy up.").tool("ask_user", {"question": "Drop the table?"}, answer)
    assert "not available" not in section(agent, chat, "Goal")


def test_an_unfinished_command_has_its_skills_instructions(agent, chat):
    chat.user("/ship now").user('<skill-context name="ship">\nTag before you push.', source="skill-ship")
    assert "Tag before you push." in section(agent, chat, "To do")
