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


def test_partial_matches_say_what_they_lack_and_weak_ones_stay_out_beside_a_whole_one(agent, home):
    best = ClaudeChat(home).user("Look.").reply("The invoice export ran twice.")
    other = ClaudeChat(home).user("Look.").reply("An export.")
    ClaudeChat(home).user("Look.").reply("Why did the other one do that?")
    reply = agent.data("search_conversations", query="why did the invoice export double everything")
    assert [result["id"] for result in reply["results"]] == [best.id, other.id]
    assert "partial" in reply["note"]
    assert reply["results"][0]["missing"] == ["double", "everything"]
    assert "note" not in agent.data("search_conversations", query="invoice export")
    assert ids(agent, "invoice export") == [best.id]


def test_the_conversation_about_it_beats_a_long_one_that_has_every_word_somewhere(agent, home):
    about = ClaudeChat(home).user("Look.").user("Refunding an order fails once it has shipped.").reply("It is locked.")
    long = ClaudeChat(home).user("Tidy up.")
    for seed, word in enumerate(("cannot", "refund", "order", "after", "shipping")):
        long.reply(f"{filler(1500, seed)} {word} {filler(1500, seed)}")
    reply = agent.data("search_conversations", query="cannot refund an order after shipping")
    assert [result["id"] for result in reply["results"]] == [about.id, long.id]
    assert "1 of these" in reply["note"]


def test_neighbours_in_the_query_count_for_more_where_they_are_near_each_other(agent, home):
    near = ClaudeChat(home).user("Look.").reply(f"The cache key {filler(300)} is wrong.")
    far = ClaudeChat(home).user("Look.").reply(f"The cache {filler(300)} key is wrong.")
    assert ids(agent, "cache key collision") == [near.id, far.id]


def test_exact_names_are_not_drowned_by_common_words_of_another_language(agent, home):
    named = ClaudeChat(home).user("Look.").reply("With both ports.toml and hosts.toml present, the order is reversed.")
    ClaudeChat(home).user("两个进程同时启动的时候，日志顺序好像反了，需要加载锁吗")
    assert ids(agent, "ports.toml 和 hosts.toml 同时启动的时候加载顺序反了")[0] == named.id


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
