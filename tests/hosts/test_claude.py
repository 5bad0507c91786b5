import json
import threading

import pytest
from support.claude import ClaudeChat
from support.hosts import bridge, files, write

from hist_bridge.service.setup import install, uninstall


def servers(path):
    return list(json.loads(path.read_text()).get("mcpServers", {}))


def test_a_glm_installation_is_registered_and_becomes_a_source_for_every_host(home):
    chat = ClaudeChat(home, root="second").user("你好，加上分页").reply("好")
    write(home / "second/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://api.z.ai/api/anthropic"}}')
    write(home / ".claude.json", "{}")

    install(bridge(CLAUDE_CONFIG_DIR=home / "second"), ["claude"])

    assert servers(home / "second/.claude.json") == servers(home / ".claude.json") == ["hist-bridge"]
    assert (home / "second/skills/continue-foreign/SKILL.md").exists()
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
    assert ("hooks" in json.loads((home / ".claude/settings.json").read_bytes())) is not enabled
    assert (home / ".claude/skills").exists() is not enabled
    assert any("plugin" in note for note in report.notes) is enabled


def test_a_plugin_that_came_later_takes_over_the_hook_and_the_skill(home):
    install(bridge(), ["claude"])
    path = home / ".claude/settings.json"
    write(path, json.dumps(json.loads(path.read_bytes()) | {"enabledPlugins": {"hist-bridge@mine": True}}))
    install(bridge())
    assert list(json.loads(path.read_bytes())) == ["enabledPlugins"]
    assert not list(home.rglob("*.md"))


def test_a_plugin_of_0_1_0_has_no_hook_so_install_adds_one(home):
    path = write(home / ".claude/settings.json", '{"enabledPlugins": {"hist-bridge@mine": true}}')
    installed = {"plugins": {"hist-bridge@mine": [{"installPath": str(home / "old-plugin")}]}}
    write(home / ".claude/plugins/installed_plugins.json", json.dumps(installed))
    assert [(step.purpose, step.path) for step in install(bridge()).reports[0].steps] == [("add the hook", path)]


def test_what_a_running_claude_code_writes_under_its_lock_is_kept(home):
    path, lock = write(home / ".claude.json", "{}"), home / ".claude.json.lock"
    lock.mkdir()

    def finish_writing():
        write(path, '{"numStartups": 2}')
        lock.rmdir()

    claude = threading.Timer(0.3, finish_writing)
    claude.start()
    install(bridge())
    claude.join()
    assert list(json.loads(path.read_bytes())) == ["numStartups", "mcpServers"]
    assert not lock.exists()
