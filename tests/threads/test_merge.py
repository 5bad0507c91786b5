import json
import re
import shutil
from itertools import pairwise

import pytest
from support.claude import ClaudeChat
from support.codex import CodexChat

CARD = "mcp__hist-bridge__summarize_conversation"


def link(agent, *chats):
    return agent.data("link_thread", members=[chat.ref for chat in chats])["thread"]["id"]


def story(agent, *chats):
    return agent.said("get_thread", thread_id=link(agent, *chats))


def takes_over(agent, chat, other, words):
    return chat.user(words).tool(CARD, other.ref, agent.text("summarize_conversation", **other.ref))


def set_clock(chat, year):
    chat.path.write_text(chat.path.read_text().replace('"timestamp": "2026', f'"timestamp": "{year}'))


def fork(home, origin):
    copy = ClaudeChat(home)
    shutil.copy(origin.path, copy.path)
    return copy.rewind(origin.leaf)


@pytest.mark.parametrize("year", [2026, 2020, 2030])
def test_round_trips_read_in_order_whatever_the_other_clock_says(agent, home, year):
    here, there = ClaudeChat(home).user("A1").reply("Begun."), ClaudeChat(home)
    for number in (1, 2):
        takes_over(agent, there, here, f"B{number}").reply("Went on.").user(f"B{number} more").reply("More.")
        takes_over(agent, here, there, f"A{number + 1}").reply("Back.")
    set_clock(there, year)
    assert story(agent, here, there) == ["A1", "B1", "B1 more", "A2", "B2", "B2 more", "A3"]


def test_without_a_load_a_member_is_split_where_the_other_was_active(agent, home):
    here = ClaudeChat(home).user("A1").reply("1.")
    there = ClaudeChat(home).user("B1").reply("2.")
    here.user("A2").reply("3.")
    assert story(agent, here, there) == ["A1", "B1", "A2"]
    assert [entry.get("continuedIn") for entry in agent.listing()] == [None, f"claude:{here.id}"]


def test_linked_order_beats_the_clocks(agent, home):
    early, late = (ClaudeChat(home).user(words).reply("Yes.") for words in ("Early", "Late"))
    assert story(agent, late, early) == ["Late", "Early"]


def test_what_a_fork_copied_appears_once_but_equal_words_are_no_copy(agent, home):
    origin = ClaudeChat(home).user("Design it.").shell("make", "built").reply("Designed.")
    branch = fork(home, origin)
    origin.user("continue").reply("One way.")
    branch.user("continue").reply("Another way.")
    stranger = ClaudeChat(home).user("Design it.").shell("make", "built").reply("Designed.")
    assert story(agent, origin, branch, stranger) == ["Design it.", "continue", "continue", "Design it."]


@pytest.mark.parametrize("legacy", [True, False])
def test_a_codex_fork_appears_once(agent, home, legacy):
    origin = CodexChat(home, legacy=legacy).user("Design it.").shell("make").reply("Designed.")
    branch = origin.fork().user("Build it.").reply("Built.")
    texts = [m["text"] for m in agent.messages("get_thread", thread_id=link(agent, origin, branch))]
    assert [texts.count(text) for text in ("Design it.", "make", "Designed.", "Build it.")] == [1, 1, 1, 1]


def test_what_codex_imported_appears_once(agent, home):
    origin = ClaudeChat(home).user("Design it.").reply("Designed.").user("continue").reply("Refined.")
    imported = CodexChat(home, legacy=True)
    record = {"source_path": str(origin.path), "imported_thread_id": imported.id}
    (imported.root / "external_agent_session_imports.json").write_text(json.dumps({"records": [record]}))
    imported.begin("external-import-turn-1").user("Design it.").reply("Designed.")
    imported.user("continue").reply("Built.")
    assert story(agent, origin, imported) == ["Design it.", "continue", "continue"]


def test_ten_round_trips_add_no_nested_history(agent, home):
    chats = [ClaudeChat(home).user("Build the importer.").reply("Step. " * 150)]
    thread = link(agent, *chats)
    for number in range(20):
        loaded = agent.text("get_thread", thread_id=thread)
        chat = ClaudeChat(home).user("continue").tool("mcp__hist-bridge__get_thread", {"thread_id": thread}, loaded)
        chats.append(chat.reply(f"Step {number}. " * 150))
        agent.data("append_to_thread", thread_id=thread, **chat.ref)
    merged = agent.messages("get_thread", thread_id=thread)
    own = sum(len(m["text"]) for chat in chats for m in agent.messages(**chat.ref) if m["role"] != "tool")
    assert sum(len(message["text"]) for message in merged) <= 1.1 * own
    assert all(0 <= after["turn"] - before["turn"] <= 1 for before, after in pairwise(merged))
    assert agent.said("get_thread", thread_id=thread, turns="1") == ["Build the importer."]


def test_the_cards_last_line_links_and_a_returning_agent_is_told_what_happened(agent, home):
    first = ClaudeChat(home).user("Add CSV export to the reports page.").edit("export.py").quota()
    second = ClaudeChat(home).user("continue").start(CARD, first.ref)
    meta = {"claudecode/toolUseId": second.call_id}
    card = agent.text("summarize_conversation", meta, **first.ref)
    second.result(card)
    assert agent.data("list_threads")["threads"] == []
    members = json.loads(re.search(r"link_thread\(members=(.*)\)$", card)[1])
    thread = agent.data("link_thread", meta, members=members)["thread"]["id"]
    second.edit("quoting.py").reply("Quoting is in.").user("Now the header row.").quota()
    assert f"a later hop, claude:{second.id}" in agent.text("summarize_conversation", **first.ref)

    first.user("continue").start("mcp__hist-bridge__summarize_thread", {"thread_id": thread})
    card = agent.text("summarize_thread", {"claudecode/toolUseId": first.call_id}, thread_id=thread)
    lead, _, rest = card.partition("## 🎯")
    assert ("quoting.py" in lead, "export.py" in lead) == (True, False)
    assert ("Add CSV export" in rest, "Ended: usage limit" in rest) == (True, True)
    assert card.endswith(f'append_to_thread(thread_id="{thread}", source="claude", id="current")')


@pytest.mark.parametrize("is_returning", [True, False])
def test_a_caller_that_has_only_looked_around_is_not_the_last_state(agent, home, is_returning):
    caller, other = ClaudeChat(home), ClaudeChat(home)
    if is_returning:
        caller.user("Begin the export.").reply("Begun.")
    other.user("Add the header row.").reply("The quoting is wrong.").edit("export.py").quota()
    caller.user("continue").shell("git status", "clean")
    card = asked_by(agent, caller, *((caller, other) if is_returning else (other, caller)))
    assert "Ended: usage limit" in card
    assert "The quoting is wrong." in card
    assert "not seen to end" not in card


def test_the_header_has_the_folder_of_the_last_hop_and_each_hop_its_own_turns(agent, home):
    first = ClaudeChat(home, "/srv/one").user("Begin.").edit("a.py").reply("Begun.")
    second = ClaudeChat(home, "/srv/two").user("<command-name>/clear</command-name>").user("Go on.").reply("Done.")
    card = agent.text("summarize_thread", thread_id=link(agent, first, second))
    assert "`/srv/two` · began in `/srv/one`" in card
    assert f"claude:{first.id} (t1), claude:{second.id} (t2)" in card
    assert "`/srv/one/a.py`" in card


def asked_by(agent, caller, *chats):
    thread = link(agent, *chats)
    caller.start("mcp__hist-bridge__summarize_thread", {"thread_id": thread})
    return agent.text("summarize_thread", {"claudecode/toolUseId": caller.call_id}, thread_id=thread)


def test_an_earlier_callers_only_turn_keeps_its_request_and_its_number(agent, home):
    first = ClaudeChat(home).user("Build the export.").shell("git log", "abc")
    second = ClaudeChat(home).user("continue").edit("export.py").quota()
    assert "- t1: `Build the export.`\n- t2: `continue`" in asked_by(agent, first, first, second)


def test_a_caller_that_changed_something_through_another_tool_stays(agent, home):
    first = ClaudeChat(home).user("Build the export.").quota()
    second = ClaudeChat(home).user("continue").tool("mcp__tracker__create_issue", {"title": "Quoting"})
    assert "mcp__tracker__create_issue" in asked_by(agent, second, first, second)
