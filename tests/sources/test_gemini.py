import hashlib
import json

import pytest
from support.adapters import assert_reads_alike_as_it_grows, calls, fuzzed, load, outline, section
from support.cursor import symlink
from support.gemini import GeminiChat

from hist_bridge.config import default_settings
from hist_bridge.model import Kind, Outcome
from hist_bridge.sources.gemini import GeminiSource
from hist_bridge.storage import jsonl

SHELL = "run_shell_command"


@pytest.fixture
def chat(home):
    return GeminiChat(home, "/srv/订单 app")


def eventful(chat):
    chat.user("One.").shell("make", "broken " * 20, 2).edit("a.py").reply("1.", thoughts=[{"description": "Hm."}])
    chat.user("Two.").reply("2.").compact("So far.", ("Two.", "2."))
    wrong = chat.user("Wrong.").last["id"]
    chat.edit("b.py").raw({"$rewindTo": wrong}).user("Three.").start(SHELL, {"command": "sleep 9"})
    late = chat.last | {"toolCalls": [chat.last["toolCalls"][0] | {"status": "cancelled"}]}
    chat.message("info", "Request cancelled.").user("Four.").raw(late).reply("4.").raw({"$rewindTo": chat.copies[0]})
    return chat.user("Five.").reply("5.").record("user", "Six.")


def test_the_entry(agent, chat):
    asked = chat.user("Add coupons.").reply("Added.").last["timestamp"]
    chat.message("info", "Update available.").raw({"$set": {"summary": "Coupons"}})
    (entry,) = agent.listing()
    shown = [entry[key] for key in ("id", "title", "project", "model", "updatedAt", "ended")]
    assert shown == [chat.id, "Coupons", chat.cwd, "gemini-test-1", asked, "completed"]


def test_a_chat_with_only_context_is_not_listed(agent, chat):
    assert agent.listing() == []


def test_only_what_the_person_typed_is_theirs(agent, chat):
    chat.user("<hook_context>policy</hook_context>\n\nStart.").shell("ls", "a.py")
    chat.user("User steering update:\n<user_input>\nSkip the docs.\n</user_input>\nClassify it.")
    chat.user("System: Potential loop detected. Details: none").reply("Done.")
    chat.user("Please continue.", timestamp=chat.last["timestamp"]).reply("Truly done.")
    chat.user("See @a.py", "\n--- Content from referenced files ---", "x = 1").reply("Seen.")
    chat.user("The expanded command.", displayContent=[{"text": "/review"}])
    chat.message("gemini", "[The previous response was interrupted before it completed.]").user("Please continue.")
    assert agent.said(**chat.ref) == ["Start.", "Skip the docs.", "See @a.py", "/review", "Please continue."]
    assert "interrupted before" not in agent.text("get_conversation", **chat.ref)


def test_the_persons_own_command_starts_no_turn(chat):
    ran = "I ran the following shell command:\n```sh\necho \\`id\\`\n```\n\n"
    chat.user("Go.").reply("Gone.").user(ran + "This produced the following result:\n```\nme\n```")
    assert outline(load(chat).messages)[2:] == [
        (1, Kind.LOCAL_COMMAND, "!echo `id`", None),
        (1, Kind.CALL, "echo `id`", Outcome.UNKNOWN),
        (1, Kind.RESULT, "me", Outcome.UNKNOWN),
    ]


@pytest.mark.parametrize(
    ("response", "shown", "expected"),
    [
        ("Output: no\nExit Code: 2\nProcess Group PGID: 7", "no", ("failed", 2, "no")),
        ("Output: (empty)\nProcess Group PGID: 7", "", ("ok", 0, "")),
        ("Output: Exit Code: 1\nlater\nProcess Group PGID: 7", "", ("ok", 0, "Exit Code: 1\nlater")),
        ("Output: a\nExit Code: 1\nProcess Group PGID: 7", "a\nExit Code: 1", ("ok", 0, "a\nExit Code: 1")),
        ("Output: a\nSignal: 9\nProcess Group PGID: 7", "a", ("failed", None, "a")),
        ("Command: x\nDirectory: (root)\nOutput: a\nError: (none)\nExit Code: 0\nSignal: (none)", "a", ("ok", 0, "a")),
        ("Command moved to background (PID: 8).", "", ("running", None, "Command moved to background (PID: 8).")),
        ("A model's summary.", "", ("unknown", None, "A model's summary.")),
    ],
)
def test_a_commands_outcome_is_in_its_last_lines(chat, response, shown, expected):
    (call,) = calls(chat.user("Run.").tool(SHELL, {"command": "x"}, response, resultDisplay=shown))
    assert (call.outcome, call.exit_code, call.output.read()) == expected


def test_the_card(agent, chat):
    todos = [{"description": "Round", "status": "completed"}, {"description": "Document", "status": "pending"}]
    chat.user("Fix the rounding.").tool("write_todos", {"todos": todos}).edit("cart.py")
    chat.tool("replace", {"file_path": "missed.py"}, "No match", "error").shell("pytest", "1 failed in 0.1s", 1)
    done, todo = section(agent, chat, "Done"), section(agent, chat, "To do")
    assert ["cart.py" in done, "missed.py" in done, "Document" in todo, "Round" in todo] == [True, False, True, False]
    assert "pytest" in section(agent, chat, "Blockers")
    assert "records no API error" in agent.text("summarize_conversation", **chat.ref)


@pytest.mark.parametrize("summary", ["<state_snapshot>So far.</state_snapshot>", "So far, with no tag."])
def test_a_compaction_neither_hides_nor_doubles_turns(agent, chat, summary):
    chat.user("One.").reply("1.").user("Two.").reply("2.").compact(summary, ("Two.", "2.")).user("Three.")
    shown = [(m["kind"], m["text"]) for m in agent.messages(**chat.ref)]
    assert shown[3:] == [("reply", "2."), ("summary", summary), ("prompt", "Three.")]
    assert len(shown) == 6


def test_a_rewind_also_to_a_compactions_copy(agent, chat):
    assert agent.said(**eventful(chat).ref) == ["One.", "Five.", "Six."]
    assert [aside.message.call.name for aside in load(chat).undone_work] == ["replace", SHELL]


def test_the_clients_own_rollback_of_a_refusal_is_no_undo(agent, chat):
    chat.user("Clean up.").start(SHELL, {"command": "rm a"})
    refused = chat.last
    refused["toolCalls"][0] |= {"status": "cancelled", "result": "[Operation Cancelled] Reason: User denied execution."}
    chat.raw(refused).message("info", "Request cancelled.").raw({"$rewindTo": refused["id"]})
    assert [call.outcome for call in calls(chat)] == [Outcome.REFUSED]
    assert agent.listing()[0]["ended"] == "interrupted"


@pytest.mark.parametrize("target", ["notice", "prompt"])
def test_a_prompt_that_met_the_quota_is_still_the_last_request(agent, chat, target):
    chat.user("One.").reply("1.").message("info", "A tip.", id="notice")
    chat.user("Now the docs.", id="prompt").raw({"$rewindTo": target})
    assert agent.said(**chat.ref) == ["One."]
    assert "taken back unanswered" in agent.text("get_conversation", **chat.ref)
    chat.message("error", "[API Error: You have exhausted your daily quota on this model.]")
    (entry,) = agent.listing()
    assert (entry["lastRequest"], entry["ended"]) == ("Now the docs.", "usage limit")


def test_an_error_between_turns_ends_nothing(agent, chat):
    chat.user("One.").reply("1.").message("error", "Unknown command: /x")
    assert agent.listing()[0]["ended"] == "completed"


def test_answers_and_plans(agent, chat):
    (chat.folder / "plans").mkdir()
    (chat.folder / "plans" / "db.md").write_text("Move to Postgres.")
    stored = "plan is stored at: /elsewhere/plans/db.md"
    chat.user("Plan it.").tool("ask_user", {"questions": [{"question": "Which?"}]}, '{"answers":{"0":"Postgres"}}')
    chat.tool("exit_plan_mode", {}, f"Plan rejected. User feedback: Keep a backup.\n\nThe {stored}")
    chat.tool("exit_plan_mode", {}, f"Plan approved.\n\nThe approved implementation {stored}")
    assert agent.said(**chat.ref) == ["Plan it.", "Which? → Postgres", "Keep a backup."]
    assert "Move to Postgres." in section(agent, chat, "To do")


def test_a_subagent_works_for_its_parent_and_is_not_listed(agent, chat):
    chat.user("Delegate.")
    child = chat.subagent().user("<loaded_context>x</loaded_context>", "Fix cart.py.").edit("cart.py")
    child.tool("complete_task", {"result": "Fixed."}).raw({"$set": {"summary": "Fixed."}})
    chat.tool("invoke_agent", {"prompt": "Fix it."}, agentId=child.id).reply("Done.")
    assert [entry["id"] for entry in agent.listing()] == [chat.id]
    assert "cart.py" in section(agent, chat, "Done")
    assert (load(child).title, load(child).ending) == ("Fix cart.py.", "completed")


def test_our_own_reply_shrinks(chat):
    chat.user("Load it.").tool("mcp_hist-bridge_get_conversation", {"source": "codex", "id": "abc"}, "Long.")
    assert calls(chat)[0].output.read() == "[hist-bridge: loaded codex:abc]"


def test_a_spilled_result_is_followed_only_inside_its_project(chat, home):
    outputs = chat.folder / "tool-outputs"
    outputs.mkdir()
    (outputs / "a.txt").write_text("Output: start middle end\nExit Code: 1")
    (home / ".gemini" / "oauth_creds.json").write_text("login")
    symlink(outputs / "link.txt", home / ".gemini" / "oauth_creds.json")
    chat.user("Run.")
    for name in ("a.txt", "link.txt", "../../../oauth_creds.json"):
        notice = f"Output too large. Showing some. For full output see: /old/tool-outputs/{name}\n"
        chat.tool(SHELL, {"command": "x"}, notice + "Output: start … end\nExit Code: 1")
    assert [call.output.read() for call in calls(chat)] == ["start middle end", "start … end", "start … end"]


def test_the_project_without_its_marker(agent, home):
    hashed = GeminiChat(home, "/srv/old", slug=hashlib.sha256(b"/srv/hashed").hexdigest())
    for chat in (GeminiChat(home, "/srv/old", slug="named"), hashed, GeminiChat(home, "/srv/context", slug="other")):
        (chat.user("Go.").folder / ".project_root").unlink()
    (home / ".gemini" / "projects.json").write_text(
        json.dumps({"projects": {"/srv/named": "named", "/srv/hashed": "h"}})
    )
    assert [entry["project"] for entry in agent.listing()] == ["/srv/context", "/srv/hashed", "/srv/named"]


def test_a_document_of_an_early_release_counts_once_when_resumed(agent, chat):
    messages = [{"id": "1", "type": "user", "content": "Old words.", "timestamp": "2026-01-01T00:00:00Z"}]
    log = chat.user("Old words.").user("New words.").path.read_bytes()
    chat.path.unlink()
    chat.path.with_suffix(".json").write_text(json.dumps({"sessionId": chat.id, "messages": messages}, indent=2))
    assert agent.said(**chat.ref) == ["Old words."]
    chat.path.write_bytes(log)
    assert [entry["lastRequest"] for entry in agent.listing()] == ["New words."]


@pytest.mark.parametrize("given", ["", ".gemini", ".gemini/tmp", ".gemini/tmp/app", ".gemini/tmp/app/chats"])
def test_a_root_may_be_named_from_above_or_below(chat, home, given):
    assert GeminiSource(default_settings()).locate(home / given) == home / ".gemini" / "tmp"


def test_the_variable_replaces_the_home(home, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "work"))
    assert load(GeminiChat(home / "work").user("Go.")).title == "Go."


def test_an_unknown_format_is_not_an_empty_chat(agent, chat):
    chat.path.write_text('{"turns": ["Go."]}\n')
    assert "does not understand" in agent.refusal("get_conversation", source="gemini", id=chat.id[:8])


def test_a_wrong_field_costs_its_record(chat):
    conversation = load(chat.user("One.").message("user", 7).user("Two."))
    assert (conversation.turns, conversation.skipped) == (2, 1)


def test_text_that_is_not_held_is_read_back(chat, monkeypatch):
    held = outline(load(eventful(chat)).messages)
    monkeypatch.setattr(jsonl, "HELD_CHARS", 0)
    assert outline(load(chat).messages) == held


def test_a_growing_file(chat):
    assert_reads_alike_as_it_grows(eventful(chat))


def test_damage_spares_the_last_prompt(chat):
    last = [outline(conversation.messages)[-1][2] for conversation in fuzzed(eventful(chat), 150)]
    assert last == ["Six."] * 150


def test_chats_of_the_macos_sandbox_are_found(home):
    assert load(GeminiChat(home / ".cache").user("Go.")).title == "Go."
