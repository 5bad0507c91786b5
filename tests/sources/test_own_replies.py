import json
import re

import pytest
from support.claude import ClaudeChat

from hist_bridge.sources.own_replies import shrink_pasted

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


@pytest.fixture(params=["summary", "markdown"])
def reply(request, agent, home):
    chat = ClaudeChat(home).user("Repaint the fence.\n\n- all of it").shell("pytest -q", "1 failed in 0.1s")
    chat.reply("Half is green:\n\n```\npaint --half\n```\n\nThe rest is not.").user("Go on.\nMind the gate.")
    return agent.text("get_conversation", format=request.param, **chat.ref)


@pytest.mark.parametrize(
    "words",
    [
        "Leave the gate alone.\n\nStart with the posts.",
        "- leave the gate alone\n- keep the colour",
        "Files of the gate stay as they are.",
        "不要动大门。",
        "Run this:\n```\npaint --all\n```",
        "```\npaint --all\n```",
        "## My notes\nLeave the gate alone.",
    ],
)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_words_after_a_paste_survive_wherever_it_was_cut(reply, gap, words):
    lines = reply.split("\n")
    for count in range(1, len(lines) + 1):
        prompt = "\n".join(lines[:count]).rstrip() + gap + words
        shown = (shrink_pasted(prompt) or [prompt])[0]
        # A block right under a label of ours cannot be told from the quotation that belongs there.
        assert shown.endswith(words) or re.search(r"(:|^##.*)\n```\npaint --all", prompt, re.MULTILINE), count


def test_words_typed_at_the_end_of_the_last_pasted_line_survive(reply):
    lines = reply.split("\n")
    for count in (count for count, line in enumerate(lines, 1) if not line.startswith("###")):
        prompt = "\n".join(lines[:count]) + " Leave the gate."
        assert (shrink_pasted(prompt) or [prompt])[0].endswith("Leave the gate."), count


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_remark_inside_a_paste_survives(reply, gap):
    before, heading, after = reply.rpartition("\n\n#")
    shown, _ = shrink_pasted(f"{before}{gap}This part is wrong: leave the gate.{heading}{after}")
    assert shown.split("\n")[1:] == ["This part is wrong: leave the gate."]


@pytest.mark.parametrize("margin", ["  ", "> ", "    12\t"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_paste_that_is_indented_quoted_or_numbered_shrinks(reply, margin, line_end):
    shown, address = shrink_pasted(line_end.join(margin + line for line in reply.split("\n")) + " Use blue.")
    assert shown == f"{margin}[hist-bridge: loaded {address}] Use blue.".strip()


def test_our_heading_over_the_persons_own_text_proves_nothing():
    assert shrink_pasted("按下面的需求实现：\n\n# 历史会话: 侧边栏\n\n不要动数据库。\n\n- 支持删除") is None


@pytest.mark.parametrize("joint", ["\n", "; ", " && ", " || ", " | xargs "])
def test_a_command_beside_ours_keeps_its_result(agent, home, joint):
    chat = ClaudeChat(home).user("Go on.").shell(f"hist-bridge list{joint}pytest -q", "1 failed in 0.1s")
    assert agent.messages(**chat.ref)[-1]["text"] == "1 failed in 0.1s"


def test_the_text_around_a_reply_in_a_result_stays(agent, home, reply):
    chat = ClaudeChat(home).user("Go on.").shell("cat handoff.md; pytest", f"Notes\n{reply}\n1 failed in 0.1s")
    first, marker, last = agent.messages(**chat.ref)[-1]["text"].split("\n")
    assert (first, marker[:27], last) == ("Notes", "[hist-bridge: loaded claude", "1 failed in 0.1s")
