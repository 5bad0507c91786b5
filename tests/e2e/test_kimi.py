"""What sets the two Kimi clients apart from the other hosts."""

import pytest
from e2e.machine import HOME, KIT, USAGE_LIMIT, call, say

GOAL = "给订单导出加上分页"
both_clients = pytest.mark.parametrize("client", ["kimi", "kimi_cli"])


def set_up(machine, client):
    machine.configure(client)
    if client == "kimi_cli":
        machine.shell(f"mkdir ~/bin && ln -s {KIT}/bin/kimi-cli ~/bin/kimi")
        machine.env["PATH"] = f"{HOME}/bin:{machine.env['PATH']}"
    machine.shell("hist-bridge install kimi")


@both_clients
def test_after_install_it_calls_tools_and_sees_the_same_threads(machine, client):
    machine.env["HIST_BRIDGE_THREAD_STORE"] = f"{HOME}/moved.json"
    machine.ask("codex", GOAL, say("Begun."))
    set_up(machine, client)
    machine.shell("hist-bridge thread link codex latest")
    assert [c["status"] for c in machine.json("hist-bridge doctor --json")["checks"] if c["name"] == "kimi"] == [
        "ok"
    ] * 2

    card = call("summarize_conversation", source="codex", id="latest")
    own = call("get_conversation", source="kimi", id="current")
    run = machine.ask(client, "接着做", card, call("list_threads"), own, say("ok"))
    assert "continue-foreign" in run.first_request
    assert [GOAL in result for result in run.results[:2]] == [True, True]
    assert "This host does not say which conversation is calling" in run.results[2]
    assert machine.json(f"hist-bridge search {GOAL} kimi --json")["results"] == []


@both_clients
def test_continue_opens_it_in_the_project_with_the_prompt_on_the_screen(machine, client):
    machine.ask("codex", GOAL, say("Begun."))
    set_up(machine, client)
    (entry,) = machine.json("hist-bridge list --json")["conversations"]
    trust = [("Trust this project?", ["Enter"])] * (client == "kimi")
    typing = [*trust, ("context: 0", ["", "pasted", "Enter"])]
    run = machine.in_terminal(client, f"hist-bridge continue kimi {entry['id']}", say("ok"), typing=typing, cwd=HOME)
    assert f"{HOME}/shop" in run.first_request
    assert f"conversation codex:{entry['id']}" in run.output.replace("\n", "")


def test_the_hook_speaks_at_the_first_prompt_only(machine):
    machine.ask("codex", GOAL, USAGE_LIMIT)
    set_up(machine, "kimi")
    machine.ask("kimi", "hello", say("Hi."))
    run = machine.in_terminal(
        "kimi", "kimi -c", say("ok"), typing=[("Trust this project?", ["Enter"]), ("Hi.", ["more", "Enter"])]
    )
    assert run.first_request.count("stopped unfinished in this project") == 1
