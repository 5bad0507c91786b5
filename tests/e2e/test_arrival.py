"""A quota ends in one client, and the next one that is opened in that folder knows."""

import pytest
from e2e.machine import FOLLOW_THE_NOTICE, KIT, REPEAT_LAST_LINE, USAGE_LIMIT, call, say, shell, skill

GOAL = "给订单导出加上 zpaging"
NOTICE = "stopped unfinished in this project"
CARD = f"# 🗂 交接摘要: {GOAL}"
# The default mode would send its own safety checks to the scripted model.
CLAUDE = "claude --permission-mode default"
SAY_CONTINUE = ["continue", "Enter"]


def name_of(client):
    """Its source and its host, which its other releases share."""
    return client.removesuffix("2").removesuffix("_cli")


def set_up(machine, *hosts):
    for host in hosts:
        machine.configure(host)
    machine.shell(f"hist-bridge install {' '.join(map(name_of, hosts))}")


def linked(machine):
    (thread,) = machine.json("hist-bridge thread list --json")["threads"]
    return [member["source"] for member in thread["members"]]


def assert_the_notice_left_no_trace(machine, source):
    messages = machine.json(f"hist-bridge get {source} latest --json")["messages"]
    assert [message["text"] for message in messages if message["role"] == "user"] == ["continue"]
    assert machine.json("hist-bridge search unfinished --json")["results"] == []


def test_from_claude_code_to_codex_with_no_approval(machine):
    set_up(machine, "claude", "codex")
    machine.ask("claude", GOAL, shell("ls"), USAGE_LIMIT)
    typing = [("Trust all and continue", ["Down", "Enter"]), ("Ask Codex", SAY_CONTINUE)]
    run = machine.in_terminal("codex", "codex", FOLLOW_THE_NOTICE, REPEAT_LAST_LINE, say("ok"), typing=typing)

    assert f"Claude Code hit its limit here just now: {GOAL}" in run.output
    assert (GOAL in run.first_request, CARD in run.results[0], run.approvals) == (False, True, 0)
    assert linked(machine) == ["claude", "codex"]
    assert_the_notice_left_no_trace(machine, "codex")
    assert "trust" not in machine.shell("hist-bridge install codex")


def test_from_codex_to_claude_code_with_one_approval(machine):
    set_up(machine, "claude", "codex")
    machine.ask("codex", GOAL, USAGE_LIMIT)
    script = skill("continue-foreign"), FOLLOW_THE_NOTICE, REPEAT_LAST_LINE, say("ok")
    run = machine.in_terminal("claude", CLAUDE, *script, typing=[(f"{GOAL}. Say continue.", SAY_CONTINUE)])

    assert "use the continue-foreign skill" in run.first_request
    assert (GOAL in run.first_request, CARD in run.results[0], run.approvals) == (False, True, 1)
    assert linked(machine) == ["codex", "claude"]
    assert_the_notice_left_no_trace(machine, "claude")


@pytest.mark.parametrize("client", ["opencode", "opencode2", "gemini", "copilot", "pi", "qwen", "kimi"])
def test_the_notice_reaches_the_other_clients_models_once(machine, client):
    machine.ask("codex", GOAL, USAGE_LIMIT)
    set_up(machine, client)
    run = machine.ask(client, "continue", FOLLOW_THE_NOTICE, say("ok"))

    assert (run.first_request.count(NOTICE), "continue-foreign" in run.first_request) == (1, True)
    assert CARD in run.results[-1]
    assert_the_notice_left_no_trace(machine, name_of(client))


def test_the_installed_resume_command_needs_no_approval(machine):
    machine.ask("codex", GOAL, say("Begun."))
    set_up(machine, "claude")
    card = call("summarize_conversation", source="codex", id="latest")
    run = machine.ask("claude", "/hist-bridge:resume codex", card, REPEAT_LAST_LINE, say("ok"))
    assert "<named>codex</named>" in run.first_request
    assert linked(machine) == ["codex", "claude"]


@pytest.mark.parametrize(
    ("client", "command", "ready", "keys"),
    [
        ("claude", CLAUDE, "for shortcuts", ["/mcp__hist-bridge__resume codex"]),
        # It reads its commands before its servers have answered.
        ("gemini", "gemini", "Type your", ["/commands reload", "Enter", "", "/hist-bridge.resume --what=codex"]),
        ("opencode", "opencode", "Ask anything", ["/hist-bridge:resume codex"]),
    ],
)
def test_the_resume_prompt_is_a_slash_command(machine, client, command, ready, keys):
    set_up(machine, client)
    while_the_server_starts = [""] * 8
    run = machine.in_terminal(client, command, say("ok"), typing=[(ready, [*while_the_server_starts, *keys, "Enter"])])
    assert "continue the work of the conversation that I mean by: codex" in run.first_request


def test_the_plugin_carries_the_hook(machine):
    machine.shell(
        f"git clone -q {KIT}/checkout ~/market"
        " && claude plugin marketplace add ~/market && claude plugin install hist-bridge@hist-bridge"
    )
    machine.ask("claude", "hello", say("Hi."))  # Its first start builds the environment.
    machine.ask("codex", GOAL, USAGE_LIMIT)
    machine.shell("hist-bridge install claude")
    assert machine.ask("claude", "continue", say("ok")).first_request.count(NOTICE) == 1


@pytest.mark.parametrize("client", ["pi", "qwen", "kimi", "kimi_cli"])
def test_a_quota_stop_in_another_client_is_handed_to_claude_code(machine, client):
    set_up(machine, "claude", client)
    machine.ask(client, GOAL, USAGE_LIMIT)
    script = skill("continue-foreign"), FOLLOW_THE_NOTICE, REPEAT_LAST_LINE, say("ok")
    run = machine.in_terminal("claude", CLAUDE, *script, typing=[(f"{GOAL}. Say continue.", SAY_CONTINUE)])

    assert CARD in run.results[0]
    assert "Ended: usage limit" in run.results[0]
    assert linked(machine) == [name_of(client), "claude"]
