import json
import re
from importlib import resources
from pathlib import Path

from hist_bridge import __version__

ROOT = Path(__file__).parents[2]


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def test_the_command_the_skill_and_the_packaged_skill_are_one_flow():
    skill = read("skills/continue-foreign/SKILL.md")
    assert resources.files("hist_bridge.hosts").joinpath("skill.md").read_text(encoding="utf-8") == skill
    flow = skill.partition("# Continue another agent's work\n")[2]
    assert flow
    assert read("commands/resume.md").endswith(flow)


def test_the_flow_calls_only_tools_and_parameters_that_exist(agent):
    parameters = {tool.name: set(tool.input_schema.get("properties", ())) for tool in agent.tools()}
    command = read("commands/resume.md")
    calls = re.findall(r"`(\w+)\(([^`]*)\)`", command)
    assert calls
    for name, arguments in calls:
        assert {argument.partition("=")[0] for argument in arguments.split(", ")} <= parameters[name]
    allowed = set(re.findall(r"- mcp__plugin_hist-bridge_hist-bridge__(\w+)", command))
    assert allowed == parameters.keys() - {"unlink_thread"}


def test_the_plugin_runs_its_own_folder_and_has_our_version():
    plugin = json.loads(read(".claude-plugin/plugin.json"))
    server = plugin["mcpServers"]["hist-bridge"]
    assert plugin["version"] == __version__
    assert (server["command"], server["args"][0]) == ("uv", "run")
    assert server["args"][server["args"].index("--project") + 1] == "${CLAUDE_PLUGIN_ROOT}"
