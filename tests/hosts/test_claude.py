import json

import pytest
from support.claude import ClaudeChat
from support.hosts import FakeProgram, bridge, files, write

from hist_bridge.service.setup import install, uninstall


def servers(path):
    return list(json.loads(path.read_text()).get("mcpServers", {}))


def test_a_glm_installation_is_registered_and_becomes_a_source_for_every_host(home):
    chat = ClaudeChat(home, root="second").user("你好，加上分页").reply("好")
    write(home / "second/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://api.z.ai/api/anthropic"}}')
    write(home / ".claude.json", "{}")
    claude = FakeProgram(home, "claude")

    install(bridge(CLAUDE_CONFIG_DIR=home / "second"), ["claude"])

    assert servers(home / "second/.claude.json") == servers(home / ".claude.json") == ["hist-bridge"]
    assert [run["env"].get("CLAUDE_CONFIG_DIR") for run in claude.runs] == [str(home / "second"), None]
    assert [found.ref[:2] for found in bridge().history.survey().conversations] == [("glm", chat.id)]
    before = files(home)
    install(bridge(CLAUDE_CONFIG_DIR=home / "second"))
    assert files(home) == before

    uninstall(bridge(), ["glm"])
    assert (servers(home / "second/.claude.json"), servers(home / ".claude.json")) == ([], ["hist-bridge"])


def test_another_profile_is_not_taken_for_glm(home):
    (report,) = install(bridge(CLAUDE_CONFIG_DIR="~/work"), ["claude"]).reports
    assert servers(home / "work/.claude.json") == ["hist-bridge"]
    assert "sources.claude.root" in report.notes[0]
    assert not bridge().defaults.config_file.exists()


@pytest.mark.parametrize("glm", [{"enabled": False}, {"root": "/srv/synced/projects"}])
def test_the_users_own_glm_settings_stand(home, glm):
    config = write(bridge().defaults.config_file, json.dumps({"sources": {"glm": glm}}))
    install(bridge(CLAUDE_CONFIG_DIR=home / ".claude-glm"), ["claude"])
    assert json.loads(config.read_text()) == {"sources": {"glm": glm}}


def test_a_folder_of_synced_transcripts_is_no_installation(home):
    ClaudeChat(home, root="synced").user("hello there, add paging")
    install(bridge(HIST_BRIDGE_GLM_ROOT=home / "synced/projects"), ["claude"])
    assert not (home / "synced/.claude.json").exists()


@pytest.mark.parametrize("enabled", [True, False])
def test_the_plugin_is_not_doubled(home, enabled):
    write(home / ".claude/settings.json", json.dumps({"enabledPlugins": {"hist-bridge@hist-bridge": enabled}}))
    (report,) = install(bridge()).reports
    assert (home / ".claude.json").exists() is not enabled
    assert any("plugin" in note for note in report.notes) is enabled
