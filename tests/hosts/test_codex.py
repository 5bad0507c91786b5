import tomllib
from pathlib import Path

import pytest
from support.hosts import bridge, write

from hist_bridge.config import VARIABLES, default_settings
from hist_bridge.hosts.codex_config import GRACE_KEY, GRACE_MS, registration
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.service.setup import install, uninstall
from hist_bridge.sources.registry import source_classes

LAYOUTS = {
    "empty": "",
    "only keys": 'model = "m"  # 我的\n',
    "only tables": '# About the table.\n[tui]\ntheme = "dark"\n',
    "schema": '#:schema ./schema.json\nmodel = "m"\n',
    "heading": '# Mine.\n# All of it.\n\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "x"\n\n# The end.\n',
    "out of order": '[mcp_servers.a]\ncommand = "a"\n\n[tui]\nx = 1\n\n[mcp_servers.b]\ncommand = "b"\n',
    "dotted": 'mcp_servers.a.command = "a"\n',
    "bare parent": '[mcp_servers]\na = { command = "a" }\n',
    "text like a table": 'instructions = """\n[mcp_servers.hist-bridge]\n# no comment\n"""\n',
    "windows": '\ufeff# Mine.\r\nmodel = "m"\r\n\r\n[tui]\r\nx = 1\r\n',
    "own short grace": f"{GRACE_KEY} = 2000  # quick\n",
}


@pytest.fixture
def config(home):
    return home / ".codex/config.toml"


def parsed(path):
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def run(action, *arguments, **env):
    result = action(bridge(*arguments, **env), ["codex"])
    (report,) = getattr(result, "reports", result)
    assert report.problem is None
    return report


@pytest.mark.parametrize("layout", LAYOUTS)
def test_uninstall_gives_back_the_file_as_it_was(config, layout):
    before = parsed(write(config, LAYOUTS[layout]))
    run(install)
    after = parsed(config)
    assert after.pop(GRACE_KEY) == GRACE_MS
    assert after["mcp_servers"].pop("hist-bridge")["args"][-1] == "serve"
    assert after == {"mcp_servers": {}} | {key: value for key, value in before.items() if key != GRACE_KEY}
    assert config.read_bytes().count(b"\r\n") == (config.read_bytes().count(b"\n") if layout == "windows" else 0)
    assert not run(install).steps

    run(uninstall)
    assert config.read_bytes().decode() == LAYOUTS[layout]


@pytest.mark.parametrize("text", ['mcp_servers = { a = { command = "a" } }\n', "mcp_servers = {}", "x = 1 # no break"])
def test_an_inline_table_and_an_unfinished_line_are_edited_too(config, text):
    before = parsed(write(config, text))
    run(install)
    assert "hist-bridge" in parsed(config)["mcp_servers"]
    run(uninstall)
    assert parsed(config) == before


@pytest.mark.parametrize("grace", [0, GRACE_MS, 60_000])
def test_a_grace_of_the_users_own_is_never_lowered_or_removed(config, grace):
    write(config, f"{GRACE_KEY} = {grace}\n")
    run(install)
    assert parsed(config)[GRACE_KEY] == grace
    assert "required" not in config.read_text()
    run(uninstall)
    assert parsed(config) == {GRACE_KEY: grace}


def test_variables_go_by_name_and_never_by_value(home):
    run(install, "linux", CODEX_HOME=home / "moved", HIST_BRIDGE_GLM_ROOT="/srv/private-place")
    config = home / "moved/config.toml"
    wanted = {*VARIABLES, *(name for source in source_classes() for name in source.variables), "CODEX_HOME"}
    assert set(parsed(config)["mcp_servers"]["hist-bridge"]["env_vars"]) == wanted
    assert "private-place" not in config.read_text()


def test_on_windows_the_application_folders_are_forwarded(config):
    run(install, "win32")
    assert {"APPDATA", "LOCALAPPDATA"} <= set(parsed(config)["mcp_servers"]["hist-bridge"]["env_vars"])


HAND_WRITTEN = """\
[mcp_servers.hist-bridge]
command = "/gone/hist-bridge"  # moved once
env_vars = ["MINE"]
tool_timeout_sec = 9

[mcp_servers.hist-bridge.env]
A = "b"

# About the next one.
[mcp_servers.next]
command = "n"
"""


def test_an_earlier_entry_is_mended_and_keeps_the_rest(config):
    write(config, HAND_WRITTEN)
    run(install)
    entry = parsed(config)["mcp_servers"]["hist-bridge"]
    assert Path(entry["command"]).exists()
    assert (entry["env_vars"][0], entry["tool_timeout_sec"], entry["env"]) == ("MINE", 9, {"A": "b"})
    assert "CODEX_HOME" in entry["env_vars"]
    assert "# moved once" in config.read_text()


OWN_TOOLS = {
    "tables": "[mcp_servers.hist-bridge.tools.get_thread]\n{0}\n{1}  # mine\n",
    "apart": "[tui]\nx = 1\n\n[mcp_servers.hist-bridge.tools.get_thread]\n{0}\n{1}  # mine\n",
    "dotted": "tools.get_thread.{0}\ntools.get_thread.{1}  # mine\n",
    "inline": "tools = {{ get_thread = {{ {0}, {1} }} }}  # mine\n",
}


@pytest.mark.parametrize("layout", OWN_TOOLS)
@pytest.mark.parametrize(("second", "limit"), [("output_token_limit = 7", 7), ("other = 7", 10_000)])
def test_long_replies_get_room_and_the_users_own_settings_for_a_tool_stay(config, layout, second, limit):
    own = OWN_TOOLS[layout].format('approval_mode = "approve"', second)
    write(config, f'[mcp_servers.hist-bridge]\ncommand = "x"\n{own}')
    run(install)
    tools = parsed(config)["mcp_servers"]["hist-bridge"]["tools"]
    assert tools["summarize_conversation"] == {"output_token_limit": 10_000}
    assert (tools["get_thread"]["approval_mode"], tools["get_thread"]["output_token_limit"]) == ("approve", limit)
    assert "# mine" in config.read_text()
    run(uninstall)
    assert "hist-bridge" not in config.read_text()


@pytest.mark.parametrize("entry", ['hist-bridge = { command = "x" }', 'hist-bridge.command = "x"\nb.command = "y"'])
def test_an_entry_with_no_heading_gets_that_room_too(config, entry):
    write(config, f"[mcp_servers]\n{entry}\n")
    run(install)
    assert parsed(config)["mcp_servers"]["hist-bridge"]["tools"]["get_thread"] == {"output_token_limit": 10_000}


def test_an_entry_without_that_room_is_told_of_and_then_takes_tables_of_the_users(config):
    write(config, HAND_WRITTEN)
    assert "cuts long replies" in registration(ConfigFile.read(config), default_settings()).advice[0][0]
    run(install)
    assert not registration(ConfigFile.read(config), default_settings()).advice
    write(config, config.read_text() + '[mcp_servers.hist-bridge.tools.link_thread]\napproval_mode = "approve"\n')
    run(uninstall)
    assert parsed(config) == {"mcp_servers": {"next": {"command": "n"}}}
    assert "# About the next one." in config.read_text()


def test_removing_the_entry_keeps_the_comment_on_the_next_table(config):
    write(config, HAND_WRITTEN)
    run(uninstall)
    assert config.read_text() == '# About the next one.\n[mcp_servers.next]\ncommand = "n"\n'


def test_the_skill_comes_and_goes_and_an_edited_one_is_backed_up(home):
    skill = home / ".agents/skills/continue-foreign/SKILL.md"
    run(install)
    assert skill.read_text(encoding="utf-8").startswith("---\nname: continue-foreign\n")
    run(uninstall)
    assert not skill.parent.exists()

    run(install)
    skill.write_text("my own words")
    assert run(uninstall).steps[-1].backup.read_text() == "my own words"
    assert not skill.exists()


def test_the_manuals_snippet_says_what_install_writes(config):
    manual = (Path(__file__).parents[2] / "docs/install.md").read_text(encoding="utf-8")
    snippet = tomllib.loads(manual.partition("```toml")[2].partition("```")[0])
    run(install, "linux")
    written = parsed(config)
    names = [sorted(each["mcp_servers"]["hist-bridge"]["env_vars"]) for each in (snippet, written)]
    assert names[0] == names[1]
    tools = written["mcp_servers"]["hist-bridge"]["tools"]
    assert snippet["mcp_servers"]["hist-bridge"]["tools"].items() <= tools.items()
    assert all(name in manual for name in tools)
    assert snippet[GRACE_KEY] == written[GRACE_KEY]
