import json
import os

import pytest
from support.hosts import host, write

from hist_bridge.hosts.caller import CallerHint, caller_hint

CLIENT = "qwen-cli-mcp-client-hist-bridge"


@pytest.mark.parametrize(
    ("lists", "is_on"),
    [({}, True), ({"excluded": ["hist-*"]}, False), ({"allowed": ["other"]}, False), ({"allowed": ["*"]}, True)],
)
def test_the_lists_of_servers_can_switch_ours_off(home, lists, is_on):
    settings = {"mcpServers": {"hist-bridge": {"command": "hist-bridge"}}, "mcp": lists}
    write(home / ".qwen" / "settings.json", json.dumps(settings))
    assert host("qwen").registration().enabled is is_on


def test_hooks_that_are_switched_off_are_reported(home):
    assert host("qwen").hook_obstacles() == []
    write(home / ".qwen" / "settings.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in host("qwen").hook_obstacles()[0].fix


@pytest.mark.parametrize(
    ("session", "is_our_client", "is_old", "caller"),
    [
        ("first", True, True, "first"),
        ("after-clear", True, False, "after-clear"),
        ("pid-used-again", True, True, ""),
        ("other-window", False, False, ""),
    ],
)
def test_the_caller_is_the_session_that_our_client_has_open(home, session, is_our_client, is_old, caller):
    status = home / "project" / "chats" / f"{session}.runtime.json"
    write(status, json.dumps({"pid": os.getppid() if is_our_client else os.getpid()}))
    if is_old:
        os.utime(status, (1e9, 1e9))
    env = {"QWEN_CODE_PROJECT_DIR": str(home / "project"), "QWEN_CODE_SESSION_ID": "first"}
    assert caller_hint({}, CLIENT, env) == CallerHint(("qwen",), caller)


def test_the_daemon_names_the_caller():
    assert caller_hint({"qwen-code/invocation": {"sessionId": "abc"}}, CLIENT, {}) == CallerHint(("qwen",), "abc")
