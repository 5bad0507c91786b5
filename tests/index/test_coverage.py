from support.claude import ClaudeChat
from support.codex import CodexChat
from support.search import found, ids, stored


def test_arguments_at_any_depth_results_and_summaries_are_searched(agent, home):
    chat = ClaudeChat(home).user("Look.")
    chat.tool("mcp__deploy__run", {"plan": {"steps": [{"script": "x\nalpaca"}]}}, [{"type": "text", "text": "bison"}])
    chat.user("We chose the capybara.", isCompactSummary=True)
    assert [ids(agent, word) for word in ("alpaca", "bison", "capybara")] == [[chat.id]] * 3


def test_injected_text_notices_and_our_own_calls_are_not(agent, home):
    chat = ClaudeChat(home).user("Look.").user("An injected alpaca.", isMeta=True)
    chat.user("<local-command-stdout>A bison.</local-command-stdout>")
    chat.tool("mcp__hist-bridge__search_conversations", {"query": "capybara"}, "a dingo")
    chat.assistant({"type": "redacted_thinking", "data": "x"})
    old = ClaudeChat(home).user("Old.").reply("An emu.")
    chat.user(f"{agent.text('get_conversation', **old.ref)}\n\nGo on.")
    old.path.unlink()
    assert ids(agent, "alpaca bison capybara dingo emu encrypted loaded") == []
    assert ids(agent, "go on") == [chat.id]


def test_the_calling_conversation_is_left_out(agent, home):
    other, caller = (CodexChat(home).user("Feed the alpaca.") for _ in range(2))
    assert ids(agent, "alpaca", {"threadId": caller.id}) == [other.id]
    assert ids(agent, "alpaca") == [caller.id, other.id]


def test_a_subagent_is_found_as_its_parent_in_the_turn_that_ran_it(agent, home):
    chat = ClaudeChat(home).user("One.").reply("Done.").user("Two.").start("Agent", {"prompt": "Explore."})
    child = chat.subagent("a1").user("Explore.").shell("ls", "alpaca.txt").reply("Found it.")
    chat.result("Found it.").user("Three.")
    assert [(r["id"], r["turn"], r["subagent"]) for r in found(agent, "alpaca")] == [(chat.id, 2, "a1")]
    assert ids(agent, "alpaca three") == [chat.id]
    child.path.unlink()
    assert ids(agent, "alpaca") == []


def test_a_subagent_inside_its_parents_file_is_found(agent, home):
    chat = ClaudeChat(home).user("One.").reply("Done.").user("Two.")
    leaf = chat.leaf
    chat.user("Feed the alpaca.", isSidechain=True).rewind(leaf).reply("Done.").user("Three.")
    assert [(r["id"], r["turn"]) for r in found(agent, "alpaca")] == [(chat.id, 2)]


def test_source_project_and_since_narrow_a_search(agent, home):
    shop, blog = ClaudeChat(home, "/srv/shop").user("An alpaca."), CodexChat(home, "/srv/blog").user("An alpaca.")
    assert ids(agent, "alpaca", source="claude") == ids(agent, "alpaca", project="shop") == [shop.id]
    assert ids(agent, "alpaca", since="2020-01-01") == [blog.id, shop.id]
    assert ids(agent, "alpaca", since="2999-01-01") == []


def test_a_file_that_cannot_be_read_is_reported_and_holds_nothing_up(agent, home):
    chat = ClaudeChat(home).user("An alpaca.")
    ClaudeChat(home).raw({"cwd": "/srv/app", "type": "user", "timestamp": "2026-01-01T00:00:00Z", "message": 7})
    ClaudeChat(home).raw(b"not a transcript\n")
    reply = agent.data("search_conversations", query="alpaca")
    assert ([result["id"] for result in reply["results"]], reply["unsearched"]) == ([chat.id], 0)
    assert reply["skipped"] == 2


def test_no_secret_is_stored_or_found(agent, home):
    secret = "Zq7" * 12
    plain, coloured = "ghp_" + secret, "ghp_" + secret[:4] + "\x1b[0m" + secret[4:]
    ClaudeChat(home).user(f"Use {plain} here.").shell(f"login {plain}", f"alpaca {coloured}")
    assert "[redacted:" in found(agent, "alpaca")[0]["snippet"]
    assert ids(agent, secret) == []
    assert b"alpaca" in stored()
    assert b"zq7zq7" not in stored().lower()
