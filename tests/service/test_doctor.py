import json
import os
import re
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.claude import ClaudeChat
from support.client import cli
from support.hosts import CONFIGS, FakeProgram, bridge, write

from hist_bridge.errors import BridgeError
from hist_bridge.hosts import jsonc
from hist_bridge.hosts.mcp_host import Registration
from hist_bridge.hosts.probe import Started, probe
from hist_bridge.service.doctor import examine
from hist_bridge.service.setup import install

# Quicker to start than the real one, which the first test starts.
ANSWERING = """
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps({"id": request["id"], "result": {"tools": [{"name": %r}]}}), flush=True)
"""


def checks(**env):
    return {(check.area, check.name): check for check in examine(bridge(**env))}


def problems(check):
    return "\n".join(f"{problem.what} -> {problem.fix}" for problem in check.problems)


def test_a_sound_machine_passes_and_the_registered_server_really_starts(home, monkeypatch):
    chat = ClaudeChat(home)
    chat.common["timestamp"] = datetime.now(UTC).isoformat()  # Not due for deletion.
    chat.user("add paging").reply("Begun.").subagent("a1").user("look around")
    install(bridge(), ["claude"])
    monkeypatch.setenv("PATH", str(home / "bin"))
    done = cli("doctor", "--json")
    report = json.loads(done.stdout)
    found = {(check["area"], check["name"]): check for check in report["checks"]}
    assert (done.returncode, report["ok"]) == (0, True)
    assert {check["status"] for check in found.values()} == {"ok", "absent"}
    assert (found["source", "claude"]["conversations"], found["source", "claude"]["subagents"]) == (1, 1)
    assert (found["host", "claude"]["starts"], found["host", "claude"]["tools"]) == (True, 11)
    assert found["host", "codex"]["status"] == "absent"
    assert found["index", "index"]["pending"] > 0


def test_skipped_records_and_files_not_understood_are_counted(home):
    torn = ClaudeChat(home).user("add paging").raw(b'{"type": "user", "mess\n').reply("Begun.")
    strange = write(torn.path.with_name("strange.jsonl"), '{"format": 9, "says": "hello"}\n')
    check = checks()["source", "claude"]
    assert (check.status, check.facts["skippedRecords"], check.facts["unreadable"]) == ("warning", 1, 1)
    assert torn.id in problems(check)
    assert strange.name in problems(check)


def test_a_root_that_is_not_there_is_named(home):
    found = checks(HIST_BRIDGE_GLM_ROOT=home / "gone", APPDATA=home / "roaming", XDG_DATA_HOME=home / "data")
    assert str(home / "gone") in problems(found["source", "glm"])
    assert (found["source", "cursor"].status, found["source", "opencode"].status) == ("absent", "absent")


def test_a_wrong_config_and_a_damaged_store_are_reported_with_the_rest(home, monkeypatch):
    ClaudeChat(home).user("add paging")
    write(bridge().defaults.config_file, '{"sources": {"claude": {"rot": 1}}}')
    store = write(bridge().defaults.thread_store, "{torn")
    monkeypatch.setenv("PATH", str(home / "bin"))
    done = cli("doctor")
    assert (done.returncode, done.stderr) == (1, "")
    assert "sources.claude.rot" in done.stdout
    assert "1 conversation in" in done.stdout
    assert [line.split()[1] for line in done.stdout.splitlines() if line.startswith("error")] == ["config", "threads"]
    assert store.read_text() == "{torn"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (None, "gone: "),
        ("sys.exit('No module named hist_bridge')", "No module named hist_bridge"),
        ("print('Welcome!')", "does not answer as an MCP server"),
        (ANSWERING % "weather", "another server"),
    ],
)
def test_a_server_that_does_not_start_is_an_error_with_its_cause(home, code, cause):
    command = home / "gone" if code is None else FakeProgram(home, "server", code).path
    write(home / CONFIGS["cursor"], json.dumps({"mcpServers": {"hist-bridge": {"command": str(command)}}}))
    check = checks()["host", "cursor"]
    assert check.status == "error"
    assert cause in problems(check)
    assert check.problems[0].fix == "hist-bridge install cursor"


def test_a_server_that_hangs_is_given_up(home):
    silent = Registration(home, [sys.executable, "-c", "import time; time.sleep(60)"], {})
    with pytest.raises(BridgeError, match="no answer"):
        probe(silent, home, timeout=0.1)


def test_both_traps_of_a_hand_written_codex_entry_are_found(home):
    server = FakeProgram(home, "server", "import time; time.sleep(0.4)" + ANSWERING % "summarize_conversation")
    write(home / CONFIGS["codex"], f"[mcp_servers.hist-bridge]\ncommand = '{server.path}'\nenv.XDG_DATA_HOME = '/x'\n")
    found = problems(checks(HIST_BRIDGE_GLM_ROOT=home)["host", "codex"])
    assert "waits only 1 s" in found
    assert re.search("does not pass on .*HIST_BRIDGE_GLM_ROOT", found)
    assert "gives XDG_DATA_HOME a value of its own" in found
    assert "HIST_BRIDGE_GLM_ROOT" not in server.runs[0]["env"]


def test_an_entry_for_this_project_alone_counts_in_its_subfolders_too(home, monkeypatch):
    server = FakeProgram(home, "server", ANSWERING % "summarize_conversation")
    project = {"mcpServers": {"hist-bridge": {"command": f"${{HOME}}/bin/{server.path.name}"}}}
    write(home / CONFIGS["claude"], json.dumps({"projects": {(home / "shop").as_posix(): project}}))
    write(home / "shop/.git/HEAD", "")
    monkeypatch.chdir(write(home / "shop/src/cart.py", "").parent)
    assert checks()["host", "claude"].facts["starts"]


@pytest.fixture
def no_probe(monkeypatch):
    monkeypatch.setattr("hist_bridge.service.doctor.hosts.probe", lambda *_: Started(["summarize_conversation"], 0.1))


@pytest.mark.usefixtures("no_probe")
@pytest.mark.parametrize(
    ("lost", "part"),
    [
        ("settings.json", "hook"),
        ("skills/continue-foreign/SKILL.md", "skill"),
        ("commands/hist-bridge/resume.md", "resume"),
    ],
)
def test_a_missing_part_is_named_and_its_fix_mends_it(home, lost, part):
    install(bridge(), ["claude"])
    (home / ".claude" / lost).unlink()
    (problem,) = checks()["host", "claude"].problems
    assert (f"The {part}" in problem.what, problem.fix) == (True, "hist-bridge install claude")
    install(bridge(), ["claude"])
    assert checks()["host", "claude"].status == "ok"


@pytest.mark.usefixtures("no_probe")
def test_codexs_hook_is_a_warning_until_it_is_trusted(home):
    assert "/hooks" in install(bridge(), ["codex"]).reports[0].to_do[0].fix
    assert "/hooks" in problems(checks()["host", "codex"])
    with (home / CONFIGS["codex"]).open("a", encoding="utf-8") as config:
        config.write(f"[hooks.state.'{home / '.codex/hooks.json'}:session_start:0:0']\ntrusted_hash = 'sha256:0'\n")
    assert checks()["host", "codex"].status == "ok"
    assert not install(bridge(), ["codex"]).reports[0].to_do
    moved = {"hooks": [{"command": "/old/hist-bridge hook codex"}]}
    write(home / ".codex/hooks.json", json.dumps({"hooks": {"SessionStart": [moved]}}))
    assert install(bridge(), ["codex"]).reports[0].to_do


def test_install_is_not_advised_where_it_would_change_nothing(home):
    install(bridge(), ["cursor"])
    path = home / CONFIGS["cursor"]
    write(path, jsonc.put(path.read_text(encoding="utf-8"), ("mcpServers", "hist-bridge", "env", "PYTHONHOME"), "/no"))
    (problem,) = checks()["host", "cursor"].problems
    assert ("does not start" in problem.what, str(path) in problem.fix, "install" in problem.fix.split()) == (
        True,
        True,
        False,
    )


def test_an_unregistered_host_and_an_unreadable_config_name_the_fix(home):
    write(home / CONFIGS["gemini"], "{}")
    write(home / CONFIGS["opencode"], "{")
    found = checks()
    assert (found["host", "gemini"].status, found["host", "opencode"].status) == ("warning", "error")
    assert "hist-bridge install gemini" in problems(found["host", "gemini"])
    assert "opencode.json is not valid JSON at line 1" in problems(found["host", "opencode"])


def test_the_plugin_is_started_from_its_own_manifest_and_kept_off_the_network(home):
    uv = FakeProgram(home, "uv", ANSWERING % "summarize_conversation")
    root = Path(__file__).parents[2]
    write(home / ".claude/settings.json", '{"enabledPlugins": {"hist-bridge@mine": true}}')
    installed = {"plugins": {"hist-bridge@mine": [{"installPath": str(root)}]}}
    write(home / ".claude/plugins/installed_plugins.json", json.dumps(installed))
    assert checks()["host", "claude"].status == "ok"
    (run,) = uv.runs
    assert str(root) in run["arguments"]
    assert Path(run["env"]["UV_PROJECT_ENVIRONMENT"]) == home / ".claude/plugins/data/hist-bridge-mine/venv"
    assert run["env"]["UV_OFFLINE"] == "1"

    uv.path.unlink()
    assert "Install uv" in problems(checks()["host", "claude"])


def test_a_cache_that_cannot_be_written_is_an_error_of_the_index(home):
    ClaudeChat(home).user("add paging")
    cache = write(bridge().defaults.cache_folder, "a file in the folder's place")
    check = checks()["index", "index"]
    assert check.status == "error"
    assert str(cache) in problems(check)


def test_an_unknown_kind_of_record_is_named_and_sampled_without_its_words(home):
    ClaudeChat(home).user("add paging").record("telepathy", version="9.9.9", content="leave the payroll alone")
    assert "telepathy" in problems(checks()["source", "claude"])
    sample = cli("doctor", "--sample").stdout
    assert ("telepathy" in str(json.loads(sample)["sources"]["claude"]["unknownKinds"]), "payroll" in sample) == (
        True,
        False,
    )


def test_an_exclusion_that_matches_nothing_is_named_and_the_index_still_checked(home):
    ClaudeChat(home).user("add paging")
    write(bridge().defaults.config_file, '{"exclude": ["/srv/ap"]}')
    found = checks()
    (problem,) = found["config", "config"].problems
    assert ("/srv/ap" in problem.what, "spelling" in problem.fix, found["index", "index"].status) == (True, True, "ok")


def test_doctor_and_install_say_what_is_about_to_be_deleted(home):
    chat = ClaudeChat(home)
    month_ago = time.time() - 28 * 86_400
    chat.common["timestamp"] = datetime.fromtimestamp(month_ago, UTC).isoformat()
    os.utime(chat.user("add paging").path, (month_ago, month_ago))
    assert "hist-bridge keep on" in checks()["keeping", "keeping"].problems[0].fix
    assert "1 conversation will be deleted" in cli("install").stdout


def test_kept_copies_are_counted_apart_from_the_originals(home):
    chat = ClaudeChat(home).user("add paging")
    cli("keep", "on")
    chat.path.unlink()
    facts = checks()["source", "claude"].facts
    assert (facts["conversations"], facts["kept"]) == (0, 1)
