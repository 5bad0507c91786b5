import json

import pytest
from e2e.machine import HOME, KIT, PROJECT, REPEAT_LAST_LINE, call, say, shell

# Quotes, a backslash, line breaks and Chinese: all that an escaping on the way would change.
GOAL = '给订单导出加上 "分页"，路径是 C:\\data\\订单\n第二行：不要改数据库'
LONG_REPLY = "\n".join(f'第 {number} 步: keep "page_size" at {number}' for number in range(50))
PLUGIN_SERVER = "plugin_hist-bridge_hist-bridge"
# Claude Code asks before any MCP tool that it was not told to allow.
ALLOW = ("--allowedTools", "mcp__hist-bridge", "Bash")
FLAGS = {"claude": ALLOW, "codex": ("--sandbox", "read-only")}


@pytest.fixture
def installed(machine):
    machine.configure("codex")
    machine.shell("hist-bridge install claude codex")
    return machine


def threads(machine):
    return machine.json("hist-bridge thread list --json")["threads"]


@pytest.mark.parametrize(("writer", "reader"), [("claude", "codex"), ("codex", "claude")])
def test_the_model_gets_the_other_agents_conversation_whole_and_unescaped(installed, writer, reader):
    installed.ask(writer, GOAL, say(LONG_REPLY))
    load = call("get_conversation", source=writer, id="latest")
    (seen,) = installed.ask(reader, "continue", load, say("ok"), flags=FLAGS[reader]).results
    assert GOAL in seen
    assert LONG_REPLY in seen
    (entry,) = installed.json(f"hist-bridge list {writer} --json")["conversations"]
    assert seen.strip() == installed.shell(f"hist-bridge get {writer} {entry['id']}").strip()


def test_a_relay_with_no_ids_ends_in_one_thread_with_the_first_goal_and_the_last_state(installed):
    installed.ask("claude", "Add paging to the order export", shell("echo 1 > paging.py"), say("Begun."), flags=ALLOW)
    installed.ask(
        "codex",
        "continue",
        call("summarize_conversation", source="claude", id="latest"),
        REPEAT_LAST_LINE,
        shell("echo 2 > cursor.py"),
        say("The cursor is in."),
        flags=("--sandbox", "danger-full-access"),
    )
    installed.ask(
        "claude",
        "continue",
        call("summarize_conversation", source="codex", id="latest"),
        REPEAT_LAST_LINE,
        say("Paging works; only the changelog is left."),
        flags=ALLOW,
    )

    (thread,) = threads(installed)
    assert [member["source"] for member in thread["members"]] == ["claude", "codex", "claude"]
    assert len({member["id"] for member in thread["members"]}) == 3
    sections = {
        part[0]: part for part in installed.shell(f"hist-bridge thread summarize {thread['id']}").split("\n## ")
    }
    assert "Add paging to the order export" in sections["🎯"]
    assert "paging.py" in sections["✅"]
    assert "cursor.py" in sections["✅"]
    assert "only the changelog is left" in sections["🧭"]


@pytest.mark.parametrize("sandbox", ["read-only", "workspace-write"])
def test_codex_has_the_tools_at_once_and_runs_them_without_approval(installed, sandbox):
    """`codex exec` refuses a call that would need approval."""
    installed.ask("claude", "Add paging to the order export", say("Begun."))
    card = call("summarize_conversation", source="claude", id="latest")
    run = installed.ask("codex", "continue", card, REPEAT_LAST_LINE, say("ok"), flags=("--sandbox", sandbox))
    assert "mcp__hist_bridge" in run.first_request
    assert "continue-foreign" in run.first_request
    assert [member["source"] for member in json.loads(run.results[1])["thread"]["members"]] == ["claude", "codex"]


@pytest.mark.parametrize(("grace", "in_time"), [(None, True), (0, True), (1000, False)])
def test_codex_waits_for_a_slow_start_with_our_grace_and_with_zero(installed, grace, in_time):
    config = installed.home / ".codex/config.toml"
    slow = f'command = "sh"\nargs = ["-c", "sleep 3; exec {KIT}/installed/hist-bridge serve"]'
    lines = [slow if line.startswith("command") else line for line in config.read_text().splitlines()]
    text = "\n".join(line for line in lines if not line.startswith('args = ["serve"]'))
    config.write_text(text if grace is None else text.replace("grace_ms = 15000", f"grace_ms = {grace}"))
    assert ("mcp__hist_bridge" in installed.ask("codex", "hello", say("ok")).first_request) is in_time


def test_a_glm_installation_and_codex_share_sources_and_a_moved_thread_store(machine):
    machine.env["HIST_BRIDGE_THREAD_STORE"] = f"{HOME}/moved.json"
    machine.configure("codex")
    machine.env["CLAUDE_CONFIG_DIR"] = f"{HOME}/.claude-glm"
    machine.shell("hist-bridge install claude codex")
    machine.ask("claude", "Add paging to the order export", call("list_sources"), say("Begun."), flags=ALLOW)

    del machine.env["CLAUDE_CONFIG_DIR"]
    machine.ask("codex", "go", call("summarize_conversation", source="glm", id="latest"), REPEAT_LAST_LINE, say("ok"))
    assert (machine.home / "moved.json").exists()
    assert [member["source"] for member in threads(machine)[0]["members"]] == ["glm", "codex"]


def test_reading_works_in_plan_mode(installed):
    installed.ask("codex", "Add paging to the order export", say("Begun."))
    run = installed.ask(
        "claude",
        "plan the rest",
        call("list_conversations", project="."),
        call("search_conversations", query="paging"),
        call("summarize_conversation", source="codex", id="latest"),
        call("get_conversation", source="codex", id="latest"),
        say("ok"),
        flags=("--permission-mode", "plan", "--allowedTools", "mcp__hist-bridge"),
    )
    assert ["Add paging to the order export" in result for result in run.results] == [True] * 4


@pytest.mark.parametrize("target", ["", "/.claude-plugin/plugin.json", "/commands", "/skills"])
def test_the_plugin_is_valid(machine, target):
    assert "passed" in machine.shell(f"claude plugin validate --strict {KIT}/checkout{target}")


def test_the_plugin_installs_and_resume_delivers_a_card_with_only_uv(machine):
    machine.env["PATH"] = machine.env["PATH"].removeprefix(f"{KIT}/installed:")
    machine.ask("codex", "Add paging to the order export", say("Begun."))
    machine.shell(
        f"! command -v hist-bridge && git clone -q {KIT}/checkout ~/market"
        " && claude plugin marketplace add ~/market && claude plugin install hist-bridge@hist-bridge"
    )
    card = call("summarize_conversation", source="codex", id="latest")
    run = machine.ask("claude", "/hist-bridge:resume codex", card, REPEAT_LAST_LINE, say("ok"), server=PLUGIN_SERVER)

    assert "<named>codex</named>" in run.first_request
    assert "hist-bridge:continue-foreign" in run.first_request
    assert run.results[0].startswith("# 🗂 交接摘要: Add paging to the order export")
    assert [member["source"] for member in json.loads(run.results[1])["thread"]["members"]] == ["codex", "claude"]
    assert not (machine.home / "market/.venv").exists()
    assert machine.shell(f"git -C {PROJECT} status --porcelain; git -C ~/market status --porcelain") == ""

    checks = machine.json(f"{KIT}/installed/hist-bridge doctor --json")["checks"]
    assert next(check for check in checks if (check["area"], check["name"]) == ("host", "claude"))["starts"]
    assert "already installed" in machine.shell(f"{KIT}/installed/hist-bridge install claude")

    # Once built, it starts with no network. Both starts share a sandbox: a new one touches the files, and uv rebuilds.
    config = machine.home / ".claude.json"
    trusted = {"projects": {PROJECT: {"hasTrustDialogAccepted": True}}}
    config.write_text(json.dumps(json.loads(config.read_text()) | trusted))
    assert machine.shell("claude mcp list && env -u UV_OFFLINE claude mcp list").count("Connected") == 2
