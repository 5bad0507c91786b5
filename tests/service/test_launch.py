import pytest
from support.claude import ClaudeChat
from support.client import cli
from support.hosts import FakeProgram, bridge, write

from hist_bridge.errors import BridgeError
from hist_bridge.hosts import registry
from hist_bridge.hosts.base import Host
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
    assert prepare(machine, "claude", theirs.id[:8]).entry.id == theirs.id


@pytest.mark.parametrize("folder", ["other", ""])
def test_with_nothing_here_it_offers_and_does_not_guess(home, project, monkeypatch, folder):
    chat = ClaudeChat(home, project).user("add paging")
    FakeProgram(home, "codex")
    (home / folder).mkdir(exist_ok=True)
    monkeypatch.chdir(home / folder)
    with pytest.raises(BridgeError, match=f"hist-bridge continue codex claude:{chat.id}"):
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


def test_an_instruction_is_passed_on_but_never_to_cmd_exe(home, project):
    chat = ClaudeChat(home, project).user("add paging")
    codex = FakeProgram(home, "codex")
    cli("continue", "codex", "--say", "review this; 不要改")
    (prompt,) = codex.runs[0]["arguments"]
    assert (chat.id in prompt, prompt.endswith("review this; 不要改")) == (True, True)
    FakeProgram(home, "codex.cmd")
    with pytest.raises(BridgeError, match="batch file"):
        prepare(bridge("win32"), "codex", say='" & calc "')


def test_an_agent_without_mcp_is_told_to_run_the_command_line(home, project, monkeypatch):
    class Plain(Host):
        name = title = program = "plain"
        folder = home / ".plain"

    monkeypatch.setattr(registry, "host_classes", lambda likely="": [Plain])
    chat = ClaudeChat(home, project).user("add paging")
    FakeProgram(home, "plain")
    launch = prepare(bridge(), "plain")
    assert (f"hist-bridge summarize claude:{chat.id}" in launch.command[-1], launch.warnings) == (True, [])
    assert [step.purpose for step in install(bridge()).reports[0].steps] == ["add the skill"]


def test_a_project_that_is_named_like_a_password_is_still_where_it_starts(home):
    (project := home / "glacier-shop9").mkdir()
    chat = ClaudeChat(home, project).user("add paging").shell("cat .env", "DB_PASSWORD=glacier-shop9")
    FakeProgram(home, "codex")
    assert prepare(bridge(), "codex", "claude", chat.id).folder == project
