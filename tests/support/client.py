"""Real MCP clients of the server, to be called from plain test functions, and the real command line."""

import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from hist_bridge.config import default_settings
from hist_bridge.server import BridgeServer
from hist_bridge.service.bridge import Bridge

COMMAND = [sys.executable, "-m", "hist_bridge"]


class RefusedError(Exception):
    """The server answered with a tool error."""


class Agent:
    """Every reply is checked to be one text block that any host passes whole."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def text(self, tool, meta=None, /, **arguments):
        result = self.portal.call(partial(self.client.call_tool, tool, arguments, meta=meta))
        (block,) = result.content
        assert result.structured_content is None
        assert len(block.text.encode()) <= 20_000
        if result.is_error:
            raise RefusedError(block.text)
        return block.text

    def data(self, tool, meta=None, /, **arguments):
        return json.loads(self.text(tool, meta, **arguments))

    def refusal(self, tool, meta=None, /, **arguments):
        try:
            answer = self.text(tool, meta, **arguments)
        except RefusedError as error:
            return str(error)
        raise AssertionError(f"not refused: {answer[:300]}")

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def pages(self, tool, **arguments):
        replies = [self.data(tool, **arguments)]
        while token := replies[-1]["nextPage"]:
            replies.append(self.data(tool, **arguments, page=token))
        return replies

    def listing(self, **arguments):
        return [entry for page in self.pages("list_conversations", **arguments) for entry in page["conversations"]]

    def messages(self, tool="get_conversation", /, **arguments):
        """Oldest first, with each message's parts joined."""
        whole = {}
        for page in reversed(self.pages(tool, format="json", **arguments)):
            for message in page["messages"]:
                before = whole.get(message["index"], {"text": ""})
                whole[message["index"]] = message | {"text": before["text"] + message["text"]}
        return list(whole.values())

    def said(self, tool="get_conversation", /, **arguments):
        return [message["text"] for message in self.messages(tool, **arguments) if message["role"] == "user"]


@contextmanager
def _session(server, **options):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:
        yield Agent(portal, client)


@contextmanager
def connect(**options):
    """In this process, with the environment as it is now."""
    with closing(Bridge(default_settings())) as bridge, _session(BridgeServer(bridge), **options) as agent:
        yield agent


def connect_stdio(cwd=None, **options):
    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=dict(os.environ), cwd=cwd)
    return _session(server, **options)


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, encoding="utf-8", check=False, **options)
