import json
import re

import pytest
from support.hosts import CONFIGS, bridge, files, host, write

from hist_bridge.hosts import jsonc
from hist_bridge.hosts.command import own_command
from hist_bridge.service.setup import install, uninstall

SHARED_SKILL = ".agents/skills/continue-foreign/SKILL.md"
OWN_HOOKS = """{
  "hooks": {
    "SessionStart": [
      // 我的
      {"hooks": [{"type": "command", "command": "echo hello"}]}
    ]
  }
}
"""


def installed(name):
    return [part.name for part in host(name).parts() if part.is_installed]


def purposes(name, **options):
    return [step.purpose for step in install(bridge(), [name], **options).reports[0].steps]


@pytest.mark.parametrize("name", CONFIGS)
def test_each_part_comes_and_goes_and_no_permission_is_widened(home, name):
    install(bridge(), [name])
    assert installed(name) == ["server", "hook", "skill", *["resume command"] * (name == "claude")]
    settings = b"".join(text for path, text in files(home).items() if path.suffix != ".md")
    assert not re.search(rb"\b(allow|permission|trust|approv)", settings)
    uninstall(bridge(), [name])
    assert not [path for path, text in files(home).items() if b"hist-bridge" in text and path.suffix != ".bak"]


@pytest.mark.parametrize("name", CONFIGS)
def test_no_hook_leaves_it_out_and_takes_it_out(name):
    assert "add the hook" not in purposes(name, hook=False)
    assert purposes(name) == ["add the hook"]
    assert purposes(name, hook=False) == ["remove the hook"]


def test_the_shared_skill_stays_until_its_last_host_leaves(home):
    install(bridge(), ["codex", "gemini"])
    uninstall(bridge(), ["codex"])
    assert (home / SHARED_SKILL).exists()
    uninstall(bridge(), ["gemini"])
    assert not (home / SHARED_SKILL).exists()


def test_the_persons_own_hooks_and_comments_stay_as_they_were(home):
    path = write(home / CONFIGS["gemini"], OWN_HOOKS)
    install(bridge())
    assert len(jsonc.loads(path.read_text(encoding="utf-8"))["hooks"]["SessionStart"]) == 2
    purposes("gemini", hook=False)
    assert jsonc.remove(path.read_text(encoding="utf-8"), ("mcpServers",)) == OWN_HOOKS


def test_a_moved_hook_is_corrected_in_its_place_and_later_ones_keep_theirs(home):
    ours = {"type": "command", "command": "'/old place/hist-bridge' hook codex", "timeout": 9}
    theirs = {"hooks": [{"type": "command", "command": "echo hello"}]}
    path = write(home / ".codex/hooks.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [ours]}, theirs]}}))
    assert "update the hook" in purposes("codex")
    first, second = json.loads(path.read_bytes())["hooks"]["SessionStart"]
    assert (first["hooks"][0]["timeout"], "old place" in str(first), second) == (9, False, theirs)
    uninstall(bridge())
    assert json.loads(path.read_bytes())["hooks"]["SessionStart"] == [{"hooks": []}, theirs]


@pytest.mark.parametrize("text", ["{", '{"hooks": []}', '{"hooks": {"SessionStart": {}}}'])
def test_a_wrong_hooks_file_leaves_the_whole_host_alone(home, text):
    path = write(home / ".claude/settings.json", text)
    before = files(home)
    assert str(path) in install(bridge()).reports[0].problem
    assert files(home) == before


def test_an_installation_of_0_1_0_gains_the_rest(home):
    (program, *arguments) = own_command()
    entry = {"type": "stdio", "command": program, "args": [*arguments, "serve"], "env": {}}
    write(home / CONFIGS["claude"], json.dumps({"mcpServers": {"hist-bridge": entry}}))
    write(home / SHARED_SKILL, "The skill as 0.1.0 had it.")
    assert purposes("claude") == ["add the hook", "add the skill", "add the resume command"]
    assert "update the skill" in purposes("codex")
