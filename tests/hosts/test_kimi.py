import json
import shutil
import tomllib

import pytest
from support.conformance import FIXTURES
from support.hosts import FakeProgram, bridge, host, write

from hist_bridge.hosts.base import Notice
from hist_bridge.service import launch
from hist_bridge.service.setup import install, uninstall

CONFIG = ".kimi-code/config.toml"
OWN_HOOK = '# 我的\n[[hooks]]\nevent = "Stop"\ncommand = "say done"\n\n[models.k2]\nmodel = "kimi-k2"\n'


def hooks(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))["hooks"]


@pytest.mark.parametrize("before", ['default_model = "k2"\n', "hooks = []\n\n[models]\n", OWN_HOOK])
def test_the_hook_comes_and_goes_and_the_rest_stays(home, before):
    config = write(home / CONFIG, before)
    install(bridge(), ["kimi"])
    assert (hooks(config)[-1]["event"], hooks(config)[-1]["command"][-10:]) == ("UserPromptSubmit", " hook kimi")
    assert not install(bridge(), ["kimi"]).reports[0].steps
    uninstall(bridge(), ["kimi"])
    assert config.read_bytes() == before.encode()


def test_a_moved_command_is_corrected_and_the_persons_matcher_kept(home):
    ours = '[[hooks]]\nevent = "UserPromptSubmit"\nmatcher = "继续"\ncommand = "/old/hist-bridge hook kimi"\n'
    config = write(home / CONFIG, ours)
    install(bridge(), ["kimi"])
    (hook,) = hooks(config)
    assert (hook["matcher"], "/old/" in hook["command"]) == ("继续", False)


def test_kimi_cli_alone_gets_the_server_with_the_variables_that_it_drops(home):
    (home / ".kimi").mkdir()
    install(bridge(HIST_BRIDGE_THREAD_STORE=home / "moved.json"), ["kimi"])
    entry = json.loads((home / ".kimi/mcp.json").read_bytes())["mcpServers"]["hist-bridge"]
    assert entry["env"]["HIST_BRIDGE_THREAD_STORE"] == str(home / "moved.json")
    assert not (home / ".kimi-code").exists()
    assert not (home / ".kimi/config.toml").exists()


def test_the_hook_tells_the_model_no_title_and_keeps_out_of_a_running_turn():
    assert host("kimi").hook_reply(Notice("The address.", "The title.")) == {"message": "The address."}
    assert host("kimi").session_start({"session_id": "session_a", "is_steer": True}) is None


@pytest.mark.parametrize(
    ("quirk", "folder", "id_", "arguments"),
    [("plain", ".kimi-code", "session_chat", []), ("cli-plain", ".kimi", "chat", ["--work-dir", "."])],
)
def test_continue_gives_the_prompt_to_paste_and_never_runs_it_unattended(home, quirk, folder, id_, arguments):
    shutil.copytree(FIXTURES / "kimi" / quirk / "root", home / folder)
    FakeProgram(home, "kimi")
    plan = launch.prepare(bridge(), "kimi", "kimi", id_)
    assert plan.command[1:] == arguments
    assert plan.env["KIMI_CODE_TUI_FULL_SCREEN"] == "0"
    assert f"Paste this into it: Continue the work of conversation kimi:{id_}" in plan.warnings[-1]
