import json

import pytest
from e2e.machine import HOME, call, say

HOSTS = ["claude", "codex", "opencode", "gemini", "copilot", "pi", "qwen"]
GOAL = "给订单导出加上分页"


def doctor(machine):
    checks = machine.json("hist-bridge doctor --json")["checks"]
    return {check["name"]: check for check in checks if check["area"] == "host"}


@pytest.mark.parametrize("host", ["opencode", "gemini", "copilot", "pi", "qwen"])
def test_after_install_the_host_calls_tools_and_sees_the_same_threads(machine, host):
    machine.env["HIST_BRIDGE_THREAD_STORE"] = f"{HOME}/moved.json"
    machine.ask("codex", GOAL, say("Begun."))
    machine.configure(host)
    machine.shell(f"hist-bridge install {host}")
    machine.shell("hist-bridge thread link codex latest")

    run = machine.ask(
        host,
        "接着做",
        call("summarize_conversation", source="codex", id="latest"),
        call("list_threads"),
        call("get_conversation", source=host, id="current"),
        say("ok"),
    )
    card, threads, own = run.results
    assert f"# 🗂 交接摘要: {GOAL}" in card
    assert GOAL in threads
    if host == "copilot":
        assert own.startswith("# 历史会话: 接着做")
    else:
        assert "This host does not say which conversation is calling" in own


def test_install_doctor_and_uninstall_across_all_hosts(machine):
    hosts = [*HOSTS, "kimi"]  # It takes no first prompt, so the test of `continue` leaves it out.
    for host in hosts:
        machine.configure(host)
    codex = machine.home / ".codex/config.toml"
    before = codex.read_bytes()
    machine.shell("hist-bridge install")
    assert machine.shell("hist-bridge install").count("already installed") == len(hosts)
    checks = doctor(machine)
    assert {host: checks[host]["status"] for host in hosts} == dict.fromkeys(hosts, "ok") | {"codex": "warning"}
    assert ["trust" in each["problem"] for each in checks["codex"]["problems"]] == [True]
    assert json.loads(machine.shell("codex mcp get hist-bridge --json"))["transport"]["args"] == ["serve"]

    machine.shell("hist-bridge uninstall")
    assert not any(check["registered"] for check in doctor(machine).values())
    assert codex.read_bytes() == before


@pytest.mark.parametrize("host", HOSTS)
def test_continue_opens_the_agent_in_the_project_with_the_id_in_its_first_prompt(machine, host):
    source = "claude" if host == "codex" else "codex"
    machine.ask(source, GOAL, say("Begun."))
    machine.configure(host)
    machine.shell(f"hist-bridge install {host}")
    (entry,) = machine.json("hist-bridge list --json")["conversations"]

    command = f"hist-bridge continue {host} {source} {entry['id'][:8]}"
    trust_the_hook = [("Trust all and continue", ["Down", "Enter"])] if host == "codex" else []
    run = machine.in_terminal(host, command, say("ok"), typing=trust_the_hook, cwd=HOME)
    assert f"Continue the work of conversation {source}:{entry['id']}" in run.first_request
    assert f"{HOME}/shop" in run.first_request
    assert GOAL not in run.first_request
