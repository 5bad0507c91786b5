import pytest
from support.claude import ClaudeChat
from support.client import cli
from support.hosts import FakeProgram, bridge, write

from hist_bridge.errors import BridgeError
from hist_bridge.service.launch import prepare
from hist_bridge.service.setup import install


@pytest.fixture
def project(home, monkeypatch):
    folder = home / "订单 service"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(home / "bin"))
    return folder


def test_the_agent_starts_in_the_project_with_an_id_and_no_history(home, project):
    chat = ClaudeChat(home, project).user("add paging $(touch hacked) \x1b[2J").reply("Begun.")
    codex = FakeProgram(home, "codex", "sys.exit(7)")
    install(bridge(), ["codex"])

    done = cli("continue", "codex", "claude", chat.id[:8], cwd=home)

    (run,) = codex.runs
    (prompt,) = run["arguments"]
    assert (done.returncode, done.stderr, run["cwd"], run["env"]["PWD"]) == (7, "", str(project), str(project))
    assert f"claude:{chat.id}" in prompt
    assert "paging" not in str(run)
    assert not set(prompt) & set("\"'%&|<>^()!$`\n")
    assert "add paging" in done.stdout
    assert "\x1b" not in done.stdout


def test_by_default_it_is_the_newest_here_from_another_agent(home, project, monkeypatch):
    FakeProgram(home, "claude")
    write(home / "glm/.claude.json", "{}")
    ClaudeChat(home, project, root="glm").user("an older task")
    theirs = ClaudeChat(home, project, root="glm").user("the task")
    own = ClaudeChat(home, project).user("a newer one of its own")
    ClaudeChat(home, home / "elsewhere", root="glm").user("the newest of all")
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    machine = bridge(HIST_BRIDGE_GLM_ROOT=home / "glm/projects")

    launch = prepare(machine, "claude")
    assert (launch.entry.id, launch.folder, launch.env.get("CLAUDE_CONFIG_DIR")) == (theirs.id, project, None)
    launch = prepare(machine, "glm")
    assert (launch.entry.id, launch.env["CLAUDE_CONFIG_DIR"]) == (own.id, str(home / "glm"))
    assert prepare(machine, "claude", "claude").entry.id == own.id
    assert prepare(machine, "claude", f"glm:{theirs.id}").entry.id == theirs.id


@pytest.mark.parametrize("folder", ["other", ""])
def test_with_nothing_here_it_offers_and_does_not_guess(home, project, monkeypatch, folder):
    chat = ClaudeChat(home, project).user("add paging")
    FakeProgram(home, "codex")
    (home / folder).mkdir(exist_ok=True)
    monkeypatch.chdir(home / folder)
    with pytest.raises(BridgeError, match=f"hist-bridge continue codex claude {chat.id}"):
        prepare(bridge(), "codex")


def test_a_project_of_another_machine_and_a_missing_registration_are_said(home, project):
    chat = ClaudeChat(home, "C:\\work\\shop").user("add paging")
    gemini = FakeProgram(home, "gemini")
    done = cli("continue", "gemini", "claude", chat.id, "--dry-run")
    assert "is not on this machine" in done.stderr
    assert "hist-bridge install gemini" in done.stderr
    assert f"in {project}" in done.stdout
    assert not gemini.runs


def test_without_the_agents_command_the_prompt_is_given_to_paste(home, project):
    chat = ClaudeChat(home, project).user("add paging")
    with pytest.raises(BridgeError, match=f"cursor-agent is not on the PATH.*{chat.id}"):
        prepare(bridge(), "cursor")


def test_an_id_that_is_words_reaches_no_command(home, project):
    ClaudeChat(home, project, id_="a & b").user("add paging")
    FakeProgram(home, "codex")
    with pytest.raises(BridgeError, match="unsafe"):
        prepare(bridge(), "codex")


def test_on_windows_the_command_is_found_by_its_ending_and_not_in_the_project(home, project):
    ClaudeChat(home, project).user("add paging")
    write(project / "codex.exe", "").chmod(0o755)
    shim = FakeProgram(home, "codex.cmd")
    assert prepare(bridge("win32", PATH=f".;;{home / 'bin'}"), "codex").command[0] == str(shim.path)


def test_the_prompt_does_not_become_the_goal_of_the_next_card(home, project, agent):
    first = ClaudeChat(home, project).user("给订单导出加上分页，不要改数据库").quota()
    FakeProgram(home, "codex")
    second = ClaudeChat(home, project).user(prepare(bridge(), "codex").command[-1])
    second.tool(
        "mcp__hist-bridge__summarize_conversation", first.ref, agent.text("summarize_conversation", **first.ref)
    )
    thread = agent.data("link_thread", members=[first.ref, second.ref])["thread"]
    card = agent.text("summarize_thread", thread_id=thread["id"])
    (current,) = [line for line in card.splitlines() if line.startswith("- t") and "current" in line]
    assert "给订单导出加上分页" in current
