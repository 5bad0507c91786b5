import json
import subprocess
import sys
import threading
from functools import partial

import pytest
from support.claude import ClaudeChat
from support.client import COMMAND, connect_stdio

from hist_bridge.service import listing
from hist_bridge.text import Text

WRITERS = {"link_thread", "append_to_thread", "unlink_thread"}


def test_eleven_small_tools_of_which_only_three_write(agent):
    tools = agent.tools()
    wire = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
    assert len(tools) == 11
    assert len(json.dumps(wire, ensure_ascii=False, separators=(",", ":")).encode()) < 8000
    assert {tool.name for tool in tools if not tool.annotations.read_only_hint} == WRITERS
    assert [tool.name for tool in tools if tool.annotations.destructive_hint] == ["unlink_thread"]
    assert not any(tool.output_schema for tool in tools)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"source": "claud", "id": "x"}, "claude, codex, cursor, glm"),
        ({"source": "claude", "id": "x", "format": "html"}, "'markdown', 'summary' or 'json'"),
        ({"source": "claude", "id": "x", "maxMessages": 3}, "max_messages"),
        ({"source": "claude"}, "id: Field required"),
        ({"source": "claude", "id": "x"}, "list_conversations"),
        ({"source": "claude", "id": "x", "page": "2"}, "nextPage"),
    ],
)
def test_a_wrong_argument_names_the_right_ones(agent, arguments, named):
    assert named in agent.refusal("get_conversation", **arguments)


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
def test_over_stdio_in_a_locale_that_is_not_utf8(home, monkeypatch, options):
    for name, value in {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONIOENCODING": "gbk",
    }.items():
        monkeypatch.setenv(name, value)
    chat = ClaudeChat(home, "/srv/订单").user("修复登录 😀").reply("Cut \ud83d")
    before = chat.path.read_bytes()
    with connect_stdio(**options) as agent:
        assert [m["text"] for m in agent.messages(**chat.ref)] == ["修复登录 😀", "Cut \ufffd"]
        assert agent.listing(project="/srv/订单")[0]["id"] == chat.id
        thread = agent.data("link_thread", members=[chat.ref])["thread"]
        assert "修复登录" in agent.text("summarize_thread", thread_id=thread["id"])
    assert chat.path.read_bytes() == before


def test_the_server_ends_with_its_input():
    ended = subprocess.run([*COMMAND, "serve"], input=b"", capture_output=True, timeout=60, check=False)
    assert (ended.returncode, ended.stdout) == (0, b"")


def test_a_cancelled_call_stops_working(agent, monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def endless(_request):
        started.set()
        try:
            while not stopped.wait(0.01):
                Text("A page of history.").read()
        finally:
            stopped.set()

    monkeypatch.setattr(listing, "list_sources", endless)
    call = agent.portal.start_task_soon(partial(agent.client.call_tool, "list_sources", {}))
    assert started.wait(30)
    call.cancel()
    was_stopped = stopped.wait(30)
    stopped.set()
    assert was_stopped
    assert agent.listing() == []


STUCK_SERVER = """
import sys, threading
from hist_bridge.config import default_settings
from hist_bridge.server import serve
from hist_bridge.service import listing

def stuck(request):
    print("stuck", file=sys.stderr, flush=True)
    threading.Event().wait()

listing.list_sources = stuck
serve(default_settings())
"""


def test_the_server_ends_with_its_input_though_a_call_is_stuck():
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/call", "params": {"name": "list_sources", "arguments": {}}},
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", STUCK_SERVER], encoding="utf-8", **pipes) as server:
        try:
            server.stdin.writelines(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
            server.stdin.flush()
            assert server.stderr.readline() == "stuck\n"
            server.stdin.close()
            assert server.wait(60) == 0
        finally:
            server.kill()
