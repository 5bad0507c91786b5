from support.claude import ClaudeChat
from support.codex import CodexChat

URL = "https://code.example/shop/app/pull/7"


def test_a_pull_request_opened_by_a_tool_is_on_the_card_and_on_its_copy(agent, home):
    chats = (
        ClaudeChat(home).user("Open it.").tool("mcp__forge__create_pull_request", {}, URL).reply("Opened."),
        CodexChat(home).user("Open it.").mcp("create_pull_request", {}, URL, "forge").reply("Opened."),
    )
    for chat in chats:
        cards = [agent.text("summarize_conversation", **chat.ref)]
        agent.data("link_thread", members=[chat.ref])
        chat.path.unlink()
        cards.append(agent.text("summarize_conversation", **chat.ref))
        assert all(f"Pull requests opened:\n- t1: `{URL}`" in card for card in cards)
