import json

import pytest
from support.claude import ClaudeChat

TOOL = "mcp__plugin_hist-bridge_hist-bridge__get_conversation"


@pytest.fixture
def origin(home):
    return ClaudeChat(home).user("Repaint the fence.").reply("The fence is half green.")


@pytest.mark.parametrize("format_", ["markdown", "summary", "json"])
@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"result": text}, ensure_ascii=False)])
def test_a_reply_to_latest_shrinks_to_the_id_that_it_gave(agent, home, origin, format_, wrap):
    reply = agent.text("get_conversation", format=format_, **origin.ref)
    chat = ClaudeChat(home).user("Go on.").tool(TOOL, {"source": "claude", "id": "latest"}, wrap(reply))
    assert agent.messages(**chat.ref)[-1]["text"] == f"[hist-bridge: loaded claude:{origin.id}]"


@pytest.mark.parametrize("format_", ["markdown", "summary"])
def test_a_pasted_reply_shrinks_and_the_persons_words_stay(agent, home, origin, format_):
    reply = agent.text("get_conversation", format=format_, **origin.ref)
    chat = ClaudeChat(home).user(f"看这个：{reply}\n用蓝色。")
    assert agent.said(**chat.ref) == [f"看这个：[hist-bridge: loaded claude:{origin.id}]\n用蓝色。"]
    assert agent.listing()[0]["title"] == "看这个： 用蓝色。"


def test_our_command_line_and_a_renamed_server_shrink_too(agent, home, origin):
    reply = agent.text("get_conversation", **origin.ref)
    chat = ClaudeChat(home).user("Go on.").shell("hist-bridge get claude latest", reply)
    chat.tool("mcp__history__get_conversation", {}, reply).shell("cat notes.md", "On the heading # 历史会话: see below")
    results = [m["text"] for m in agent.messages(**chat.ref) if m["kind"] == "result"]
    assert results == [f"[hist-bridge: loaded claude:{origin.id}]"] * 2 + ["On the heading # 历史会话: see below"]
