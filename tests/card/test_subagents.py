import json

import pytest
from support.cards import sections
from support.claude import ClaudeChat
from support.codex import CodexChat

from hist_bridge.config import default_settings
from hist_bridge.model import THREAD, Address
from hist_bridge.service import carrying
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request

UNFINISHED = "Subagents that were not seen to finish:"
PASSWORD = "Vq7mZt42pLw9"


def card(agent, chat):
    return sections(agent.text("summarize_conversation", **chat.ref))


def test_a_subagent_that_the_stop_caught_has_its_address_and_its_last_words(home, agent):
    chat = ClaudeChat(home).user("Convert the comments.").start("Agent", {"prompt": "Convert all nine files."})
    chat.subagent("a77").user("Convert all nine files.").edit("a.py").reply("Four are done. Now e.py.").edit("e.py")
    line = "- claude:a77 (mid-turn), on `Convert all nine files.`, last said: `Four are done. Now e.py.`"
    assert f"{UNFINISHED}\n{line}\n" in card(agent, chat)["last"]
    assert "e.py" in agent.text("summarize_conversation", source="claude", id="a77")


def test_a_codex_subagent_runs_on_after_the_receipt_for_its_start(home, agent):
    chat = CodexChat(home).user("Release it.")
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": chat.id}}}
    chat.tool("spawn_agent", {"task_name": "notes"}, json.dumps({"task_name": "/root/notes"}))
    child = CodexChat(home, source=spawn, agent_path="/root/notes").begin().edit("NOTES.md")
    assert f"- codex:{child.id} (mid-turn), on `/root/notes`\n" in card(agent, chat)["last"]
    child.reply("Written.")
    assert UNFINISHED not in card(agent, chat)["last"]


def test_a_subagent_that_has_reported_is_finished_though_its_record_ends_in_a_call(home, agent):
    chat = ClaudeChat(home).user("Review it.").start("Agent", {"prompt": "Review."})
    chat.subagent("a77").user("Review.").tool("SendMessage", {"message": "It is sound."})
    chat.result("It is sound.", toolUseResult={"agentId": "a77"})
    assert UNFINISHED not in card(agent, chat)["last"]


def test_a_background_subagent_is_finished_once_its_parent_is_told_so(home, agent):
    started = {"agentId": "a77", "isAsync": True}
    chat = ClaudeChat(home).user("Review it.").tool("Agent", {"prompt": "Review."}, "Launched.", toolUseResult=started)
    chat.subagent("a77").user("Review.").tool("SendMessage", {"message": "It is sound."})
    assert UNFINISHED in card(agent, chat)["last"]
    told = f"<task-id>a77</task-id>\n<tool-use-id>{chat.call_id}</tool-use-id>\n<status>completed</status>"
    chat.user(
        f"<task-notification>\n{told}\n<summary>Done</summary><result>It is sound.</result>\n</task-notification>"
    )
    assert UNFINISHED not in card(agent, chat)["last"]


def test_a_file_that_was_given_no_task_is_no_unfinished_subagent(home, agent):
    chat = ClaudeChat(home).user("Add tax.").tool("Agent", {"prompt": "Review."}, "It is sound.")
    chat.subagent("acompact-3b").edit("tax.py")
    assert UNFINISHED not in card(agent, chat)["last"]


def test_a_threads_export_masks_what_an_unfinished_subagent_repeats(home, agent):
    first = ClaudeChat(home).user("Convert the comments.").start("Agent", {"prompt": "Convert."})
    first.subagent("a77").user(f"Convert with {PASSWORD}.").reply(f"It refused {PASSWORD}.").edit("a.py")
    second = CodexChat(home).user("continue").shell("cat .env", f"DB_PASSWORD={PASSWORD}").reply("Done.")
    thread = agent.data("link_thread", members=[first.ref, second.ref])["thread"]["id"]
    carrying.export(Request(Bridge(default_settings())), Address(THREAD, thread), file := home / "task.handoff")
    assert (b'"last_words"' in file.read_bytes(), PASSWORD.encode() in file.read_bytes()) == (True, False)


@pytest.mark.parametrize(("later_turns", "is_shown"), [(2, True), (3, False)])
def test_an_unfinished_subagent_goes_with_its_turn_in_a_thread_too(home, agent, later_turns, is_shown):
    first = ClaudeChat(home).user("Convert the comments.").start("Agent", {"prompt": "Convert."})
    first.subagent("a77").user("Convert.").reply(f"It refused {PASSWORD}.").edit("a.py")
    second = CodexChat(home).user("continue").shell("cat .env", f"DB_PASSWORD={PASSWORD}").reply("Done.")
    for _ in range(later_turns - 1):
        second.user("And the next.").reply("Done.")
    thread = agent.data("link_thread", members=[first.ref, second.ref])["thread"]["id"]
    last = sections(agent.text("summarize_thread", thread_id=thread))["last"]
    assert ("last said: `It refused [redacted:password].`" in last) == is_shown


def test_a_side_question_that_copies_its_parent_does_not_repeat_the_work(home, agent):
    chat = ClaudeChat(home).user("Add tax.").shell("git commit -am Tax", "[main 1111111] Tax")
    aside = chat.subagent("aside_question-3b")
    for line in chat.path.read_bytes().splitlines():
        aside.raw(json.loads(line) | aside.common)
    aside.leaf = chat.leaf
    aside.user("What is VAT?")
    shown = card(agent, chat.tool("Agent", {"prompt": "Review."}, "It is sound.").reply("Done."))
    assert (shown["done"].count("1111111"), "(subagent)" in shown["done"]) == (1, False)
    assert UNFINISHED not in shown["last"]


def test_a_subagent_that_left_no_record_is_said_to_be_missing(home, agent):
    chat = ClaudeChat(home).user("Port the reports.")
    chat.tool("Agent", {"prompt": "Port them."}, "Ported all four.").reply("Ported.")
    assert "The work of subagents is not recorded for 1 call" in card(agent, chat)["done"]


def test_subagents_without_ids_are_counted_against_the_transcripts_that_are_found(home, agent):
    chat = CodexChat(home).user("Port the reports.")
    for name in "abc":
        chat.tool("spawn_agent", {"task_name": name}, json.dumps({"task_name": f"/root/{name}"}))
    CodexChat(home, source={"subagent": {"thread_spawn": {"parent_thread_id": chat.id}}}).user("a").reply("Ported.")
    assert "The work of subagents is not recorded for 2 calls" in card(agent, chat)["done"]


@pytest.mark.parametrize(("payload", "is_shown"), [("[]", False), ("The tax table has no row for Malta.", True)])
def test_a_subagents_mail_is_a_report_by_its_words_and_not_its_envelope(home, agent, payload, is_shown):
    text = f"Message Type: FINAL_ANSWER\nTask name: /root\nSender: /root/review\nPayload:\n{payload}"
    chat = CodexChat(home).user("Review it.").shell("ls")
    chat.response("agent_message", author="/root/review", content=[{"type": "input_text", "text": text}])
    last = card(agent, chat)["last"]
    assert (f"`/root/review: {payload}`" in last, "Payload" in last) == (is_shown, False)
