import json
import stat
import sys
from pathlib import Path

import pytest
from support.client import cli
from support.hosts import CONFIGS, FakeProgram, bridge, files, host, write

from hist_bridge.errors import BridgeError
from hist_bridge.hosts import jsonc
from hist_bridge.service.setup import install, uninstall


def registration(name, *arguments, **env):
    return host(name, *arguments, **env).registration()


def own_config(name):
    if name == "codex":
        return '# 我的\r\n[mcp_servers.other]\r\ncommand = "x"\r\n'
    comment = "" if name in ("claude", "kimi") else " // 我的"
    key = "mcp" if name == "opencode" else "mcpServers"
    return f'{{\r\n  "{key}": {{\r\n    "other": {{"url": "http://localhost/a"}}{comment}\r\n  }}\r\n}}\r\n'


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
@pytest.mark.parametrize("name", CONFIGS)
def test_a_host_that_is_present_gets_an_absolute_command_once(home, name, platform):
    path = write(home / CONFIGS[name], "")
    (report,) = install(bridge(platform)).reports
    found = registration(name, platform)
    assert (report.problem, found.file, found.command[-1]) == (None, path, "serve")
    assert Path(found.command[0]).is_absolute()
    assert Path(found.command[0]).is_file()

    before = files(home)
    assert not install(bridge(platform)).reports[0].steps
    assert files(home) == before


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes, and symlinks need a privilege")
def test_comments_line_endings_mode_and_symlink_survive_with_a_backup(home, name):
    real = write(home / "dotfiles/config", own_config(name))
    real.chmod(0o640)
    link = home / CONFIGS[name]
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(real)

    backup = install(bridge(), [name]).reports[0].steps[0].backup
    assert registration(name)
    assert real.read_bytes().count(b"\n") == real.read_bytes().count(b"\r\n")
    uninstall(bridge(), [name])

    assert real.read_bytes() == backup.read_bytes() == own_config(name).encode()
    assert link.is_symlink()
    assert (stat.S_IMODE(real.stat().st_mode), stat.S_IMODE(backup.stat().st_mode)) == (0o640, 0o600)
    assert list(real.parent.iterdir()) == [real]


@pytest.mark.parametrize("action", [install, uninstall])
@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize("content", [b'{"a": \n= [', "{}".encode("utf-16"), b"[1]]"])
def test_a_config_that_does_not_parse_is_left_alone(home, action, name, content):
    path = write(home / CONFIGS[name], content)
    before = files(home)
    result = action(bridge(), [name])
    assert str(path) in getattr(result, "reports", result)[0].problem
    assert files(home) == before


@pytest.mark.parametrize(
    "text", ["[]", '{"mcpServers": []}', '{"mcpServers": {"hist-bridge": {"url": "http://localhost/mcp"}}}']
)
def test_a_config_of_another_shape_is_left_alone(home, text):
    path = write(home / CONFIGS["cursor"], text)
    assert str(path) in install(bridge()).reports[0].problem
    assert path.read_text() == text


def test_a_read_only_config_is_left_alone(home):
    write(home / CONFIGS["cursor"], "{}").chmod(0o444)
    before = files(home)
    assert "read-only" in install(bridge()).reports[0].problem
    assert files(home) == before


def test_an_agent_is_known_by_its_command_which_is_never_run(home):
    copilot = FakeProgram(home, "copilot")
    (report,) = install(bridge()).reports
    assert json.loads(report.steps[0].path.read_bytes())["mcpServers"]["hist-bridge"]["tools"] == ["*"]
    assert not copilot.runs


def test_only_the_first_backup_and_the_latest_are_kept(home):
    path = home / CONFIGS["cursor"]
    for number in (1, 2, 3):  # As 0.1.0 left them.
        write(path.with_name(f"mcp.json.hist-bridge-{number}.bak"), f'{{"earlier": {number}}}')
    for number in (4, 5):
        write(path, f'{{"later": {number}}}')
        install(bridge())
    assert sorted(each.read_bytes() for each in path.parent.glob("*.bak")) == [b'{"earlier": 1}', b'{"later": 5}']


def test_a_file_with_two_parts_is_backed_up_once_as_it_was(home):
    path = write(home / CONFIGS["gemini"], '{"theme": "dark"}')
    install(bridge())
    assert [each.read_bytes() for each in path.parent.glob("*.bak")] == [b'{"theme": "dark"}']


def test_opencode_2s_own_entry_is_updated_and_removed_where_it_is(home):
    path = write(home / CONFIGS["opencode"], '{"mcp": {"servers": {"hist-bridge": {"command": ["old"]}}}}')
    install(bridge())
    assert list(json.loads(path.read_bytes())["mcp"]) == ["servers"]
    assert registration("opencode").command[-1] == "serve"
    uninstall(bridge())
    assert json.loads(path.read_bytes()) == {"mcp": {"servers": {}}}


@pytest.mark.parametrize(
    ("platform", "folder"), [("linux", ".config"), ("darwin", "Library/Application Support"), ("win32", "Roaming")]
)
def test_cursor_is_known_by_its_database_on_each_platform(home, platform, folder):
    write(home / folder / "Cursor/User/globalStorage/state.vscdb", "")
    (report,) = install(bridge(platform, APPDATA=home / "Roaming")).reports
    assert report.steps[0].path == home / ".cursor/mcp.json"


@pytest.mark.parametrize(
    ("name", "variable", "below"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("copilot", "COPILOT_HOME", "mcp-config.json"),
    ],
)
def test_a_moved_config_is_followed(home, name, variable, below):
    install(bridge(**{variable: home / "移动 了"}), [name])
    assert "hist-bridge" in (home / "移动 了" / below).read_text(encoding="utf-8")
    assert not (home / CONFIGS[name]).exists()


def test_cursor_is_told_the_names_of_the_variables_in_use(home):
    path = write(home / CONFIGS["cursor"], '{"mcpServers": {"hist-bridge": {"command": "old", "env": {"A": "b"}}}}')
    install(bridge(CODEX_HOME="/srv/codex"), ["cursor"])
    entry = json.loads(path.read_text())["mcpServers"]["hist-bridge"]
    entry["env"].pop("APPDATA", None)  # Always set on Windows.
    assert entry["env"] == {"A": "b", "CODEX_HOME": "${env:CODEX_HOME}"}
    assert entry["command"] != "old"


def test_opencodes_entry_is_updated_in_the_file_that_has_it_and_stays_off(home):
    plain = write(home / CONFIGS["opencode"], "{}")
    commented = write(
        plain.with_suffix(".jsonc"), '{"mcp": {"hist-bridge": {"command": ["old"], "enabled": false,},},}'
    )
    (report,) = install(bridge()).reports
    entry = jsonc.loads(commented.read_text())["mcp"]["hist-bridge"]
    assert (entry["command"][-1], entry["enabled"], plain.read_text()) == ("serve", False, "{}")
    assert "switched off" in report.notes[0]


def test_a_dry_run_changes_and_runs_nothing(home):
    programs = [FakeProgram(home, name) for name in CONFIGS]
    write(home / CONFIGS["cursor"], "{}")
    before = files(home)
    assert [bool(report.steps) for report in install(bridge(), dry_run=True).reports] == [True] * len(CONFIGS)
    assert files(home) == before
    assert not any(program.runs for program in programs)

    install(bridge(), ["codex", "cursor"])
    before = files(home)
    assert sum(bool(report.steps) for report in uninstall(bridge(), dry_run=True)) == 2
    assert files(home) == before


def test_an_unknown_host_or_none_at_all_names_the_valid_ones(home):
    for names in (["codex", "vim"], []):
        with pytest.raises(BridgeError, match="claude, codex, cursor, opencode, gemini, copilot"):
            install(bridge(), names)
    assert not files(home)


def test_the_command_line_goes_on_past_a_broken_host_and_fails_at_the_end(home):
    write(home / CONFIGS["codex"], "model = ")
    write(home / CONFIGS["cursor"], "{}")
    done = cli("install", "Codex", "cursor")
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "config.toml is not valid TOML" in done.stderr
    assert "Cursor: add the server" in done.stdout

    write(bridge().defaults.config_file, "{wrong")
    assert cli("uninstall", "cursor").returncode == 0
    assert "hist-bridge" not in (home / CONFIGS["cursor"]).read_text()
