import pytest
from support.claude import ClaudeChat
from support.client import cli
from support.codex import CodexChat
from support.search import database, found


def turns(agent, query, **arguments):
    return [result["turn"] for result in found(agent, query, **arguments)]


@pytest.fixture
def chat(home):
    ClaudeChat(home).user("The printer did not respond.")
    chat = ClaudeChat(home).user("Wire up the tracker.").reply("It is on GitHub.")
    chat.user("Does it respond? I think not.").reply("Try now.")
    chat.user("It still did not respond.").shell("ping", "no route => giving up")
    return chat.user("设备还是没有响应").reply("It responds.")


def test_each_matching_turn_is_a_result_and_the_words_in_a_row_come_first(agent, chat):
    results = found(agent, "not respond", **chat.ref)
    assert [(result["id"], result["turn"]) for result in results] == [(chat.id, 3), (chat.id, 2)]
    assert results[0]["snippet"] == "It still did not respond."
    assert not database().exists()


@pytest.mark.parametrize(
    ("query", "wanted"),
    [("github", [1]), ("响应", [4]), ("=>", [3]), ('"not respond"', [3]), ("route respond", [3]), ("spond", [])],
)
def test_words_match_as_they_do_in_the_index(agent, chat, query, wanted):
    assert turns(agent, query, **chat.ref) == wanted


def test_turns_beyond_the_limit_are_named(agent, chat):
    reply = agent.data("search_conversations", query="respond", limit=1, id=chat.id[:8])
    assert (len(reply["results"]), reply["note"]) == (1, "2 more turns match: 3, 4.")


def test_only_where_no_turn_has_every_word_are_partial_ones_given(agent, chat):
    reply = agent.data("search_conversations", query="tracker battery", **chat.ref)
    assert [(result["turn"], result["missing"]) for result in reply["results"]] == [(1, ["battery"])]
    assert "partial" in reply["note"]


def test_a_subagents_words_count_for_the_turn_that_ran_it(agent, chat):
    chat.user("Look into it.").start("Agent", {"prompt": "Explore."})
    chat.subagent("a1").user("Explore.").shell("ls", "alpaca.txt")
    chat.result("Done.").user("Thanks.")
    assert [(result["turn"], result["subagent"]) for result in found(agent, "alpaca", **chat.ref)] == [(5, "a1")]


def test_a_thread_is_searched_in_its_own_turns(agent, home, chat):
    later = CodexChat(home).user("Go on.").reply("Done.").user("The alpaca.")
    thread = agent.data("link_thread", members=[chat.ref, later.ref])["thread"]["id"]
    (turn,) = turns(agent, "alpaca", source="thread", id=thread)
    assert "The alpaca." in agent.text("get_thread", thread_id=thread, turns=str(turn))


def test_the_caller_can_search_itself(agent, home):
    caller = CodexChat(home).user("The alpaca.")
    assert len(found(agent, "alpaca", {"threadId": caller.id}, source="codex", id="current")) == 1


def test_other_filters_are_refused_and_the_command_line_has_it_too(agent, chat):
    assert "leave" in agent.refusal("search_conversations", query="x", since="7d", **chat.ref)
    assert cli("search", "not", "respond", "--in", f"claude:{chat.id}").stdout.count(chat.id) == 2
