import pytest
from support.claude import ClaudeChat
from support.search import filler, found, ids

from hist_bridge.index.search import searcher


def test_the_title_comes_first_then_a_row_then_a_neighbourhood_then_all_the_words(agent, home):
    titled = ClaudeChat(home).user("Timeout in the pool").reply("Looked.")
    in_a_row = ClaudeChat(home).user("Look.").shell("run", f"{filler(3000)} pool timeout {filler(3000)}")
    near = ClaudeChat(home).user("Look.").reply("A timeout hit the second pool.")
    apart = ClaudeChat(home).user("Look.").reply("The pool, the pool.").shell("run", "timeout " * 9)
    ClaudeChat(home).user("Look.").reply("The pool alone.")
    assert ids(agent, "pool timeout") == [titled.id, in_a_row.id, near.id, apart.id]
    assert ids(agent, "pool timeout", limit=2) == [titled.id, in_a_row.id]


def test_what_was_said_counts_for_more_than_output(agent, home):
    said = ClaudeChat(home).user("Look.").reply("The cause is the semaphore.")
    printed = ClaudeChat(home).user("Look.").shell("run", "The cause is the semaphore.")
    assert ids(agent, "semaphore") == [said.id, printed.id]


def test_the_newer_of_two_equals_comes_first(agent, home):
    chats = [ClaudeChat(home).user("Look.").reply("A semaphore.") for _ in range(4)]
    assert ids(agent, "semaphore") == [chat.id for chat in reversed(chats)]


def test_the_form_that_was_typed_comes_first(agent, home):
    code = ClaudeChat(home).user("Look.").shell("run", "event_loop closed")
    prose = ClaudeChat(home).user("Look.").reply("The event loop, the event loop.")
    assert ids(agent, "event_loop") == [code.id, prose.id]


def test_partial_matches_come_only_when_nothing_has_all_the_words_and_say_so(agent, home):
    best = ClaudeChat(home).user("Look.").reply("The invoice export ran twice.")
    other = ClaudeChat(home).user("Look.").reply("An export.")
    ClaudeChat(home).user("Look.").reply("Why did the other one do that?")
    reply = agent.data("search_conversations", query="why did the invoice export double everything")
    assert [result["id"] for result in reply["results"]] == [best.id, other.id]
    assert "partial" in reply["note"]
    assert "note" not in agent.data("search_conversations", query="invoice export")
    assert ids(agent, "invoice export") == [best.id]


def test_a_chinese_question_falls_back_to_its_words(agent, home):
    best = ClaudeChat(home).user("看看").reply("订单导出重复了，原因是缺少去重。")
    ClaudeChat(home).user("看看").reply("订单页面的样式。")
    assert ids(agent, "上次导出订单为什么会重复")[0] == best.id


def test_the_snippet_shows_the_match_and_the_turn_holds_it(agent, home):
    chat = ClaudeChat(home).user("One.").reply("A leak, elsewhere.").user("Two.")
    chat.shell("soak", f"{filler(150_000)}\nfatal:  descriptor\tleak \x07found\n{filler(60_000)}").user("Three.")
    (result,) = found(agent, "descriptor leak")
    assert "fatal: descriptor leak found" in result["snippet"]
    assert len(result["snippet"]) < 250
    assert result["turn"] == 2
    listed = agent.listing()[0]
    assert {key: result[key] for key in listed} == listed


def test_a_name_that_is_nowhere_in_the_text_is_found(agent, home):
    chat = ClaudeChat(home).user("Look.").reply("Done.").raw({"type": "custom-title", "customTitle": "Walnut rollout"})
    assert [(result["id"], result["snippet"]) for result in found(agent, "walnuts")] == [(chat.id, "Walnut rollout")]
    assert ids(agent, "walnut done") == [chat.id]


def test_a_reply_has_only_as_many_results_as_fit(agent, home):
    for _ in range(40):
        ClaudeChat(home).user("很长的请求" * 60).reply(f"{'前文' * 100}部署{'后文' * 100}")
    reply = agent.data("search_conversations", query="部署", limit=1000)
    assert 5 < len(reply["results"]) < 40
    assert f"best {len(reply['results'])}" in reply["note"]


@pytest.mark.parametrize("query", ["alpaca", "=>"])
def test_what_time_ran_out_on_is_counted_as_unsearched(agent, home, monkeypatch, query):
    chat = ClaudeChat(home).user("Look.").reply("alpaca => pen")
    assert ids(agent, query) == [chat.id]
    monkeypatch.setattr(searcher, "_ANSWER_SECONDS", -1)
    monkeypatch.setattr(searcher, "_LEAST_RANKING_SECONDS", -1)
    reply = agent.data("search_conversations", query=query)
    assert (reply["results"], reply["unsearched"]) == ([], 1)
    assert "Time ran out" in reply["note"]
