import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.hosts import write

from hist_bridge import __version__
from hist_bridge.hosts.skill import resume_command_text, skill_text

ROOT = Path(__file__).parents[2]


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def test_the_plugin_carries_the_skill_and_the_command_that_install_writes():
    assert read("skills/continue-foreign/SKILL.md") == skill_text()
    assert read("commands/resume.md") == resume_command_text()


@pytest.mark.skipif(not shutil.which("sh"), reason="Claude Code runs this line in a POSIX shell")
def test_the_plugins_hook_is_silent_until_the_environment_is_built(home, monkeypatch):
    (group,) = json.loads(read("hooks/hooks.json"))["hooks"]["SessionStart"]
    monkeypatch.setenv("CLAUDE_PLUGIN_DATA", str(home / "plugin data"))
    command = ["sh", "-c", group["hooks"][0]["command"]]
    assert subprocess.check_output(command, stderr=subprocess.STDOUT) == b""
    write(home / "plugin data/venv/bin/hist-bridge", '#!/bin/sh\necho "$@"').chmod(0o755)
    assert subprocess.check_output(command) == b"hook claude\n"


def test_the_flow_calls_only_tools_and_parameters_that_exist(agent):
    parameters = {tool.name: set(tool.input_schema.get("properties", ())) for tool in agent.tools()}
    command = read("commands/resume.md")
    calls = re.findall(r"`(\w+)\(([^`]*)\)`", command)
    assert calls
    for name, arguments in calls:
        assert {argument.partition("=")[0] for argument in arguments.split(", ") if argument} <= parameters[name]
    allowed = set(re.findall(r"- mcp__plugin_hist-bridge_hist-bridge__(\w+)", command))
    assert allowed == parameters.keys() - {"unlink_thread"}


def test_the_plugin_runs_its_own_folder_and_has_our_version():
    plugin = json.loads(read(".claude-plugin/plugin.json"))
    server = plugin["mcpServers"]["hist-bridge"]
    assert plugin["version"] == __version__
    assert (server["command"], server["args"][0]) == ("uv", "run")
    assert server["args"][server["args"].index("--project") + 1] == "${CLAUDE_PLUGIN_ROOT}"


def test_resume_is_a_prompt_that_passes_on_what_was_named(agent):
    (prompt,) = agent.portal.call(agent.client.list_prompts).prompts
    (message,) = agent.portal.call(agent.client.get_prompt, prompt.name, {"what": "订单 paging"}).messages
    assert (prompt.name, message.content.text.endswith("订单 paging")) == ("resume", True)
    assert "newest" in agent.portal.call(agent.client.get_prompt, "resume").messages[0].content.text
