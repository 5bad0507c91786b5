import pytest
from support.claude import ClaudeChat
from support.codex import CodexChat
from support.reading import load

from hist_bridge.model import Edited, Progress, Shell, Viewed
from hist_bridge.sources.actions import Edits, ToolTable
from hist_bridge.text import Text

URL = "https://code.example/shop/app/pull/7"


def test_a_pull_request_opened_by_a_tool_is_on_the_card_and_on_its_copy(agent, home):
    chats = (
        ClaudeChat(home).user("Open it.").tool("mcp__forge__create_pull_request", {}, URL).reply("Opened."),
        CodexChat(home).user("Open it.").mcp("create_pull_request", {}, URL, "forge").reply("Opened."),
    )
    for chat in chats:
        cards = [agent.text("summarize_conversation", **chat.ref)]
        agent.data("link_thread", members=[chat.ref])
        chat.path.unlink()
        cards.append(agent.text("summarize_conversation", **chat.ref))
        for card in cards:
            assert URL in card.partition("· Done\n")[2].partition("\n## ")[0]


def actions(table, name, arguments, cwd="/srv/app"):
    return table.actions(name, arguments, Text(table.text(name, arguments)), cwd)


@pytest.mark.parametrize("name", ["TodoWrite", "todowrite", "todo_write"])
def test_a_name_matches_in_any_spelling(name):
    (action,) = actions(ToolTable(), name, {"todos": [{"content": "Ship", "status": "completed"}]})
    assert [(todo.text.read(), todo.progress) for todo in action.todos] == [("Ship", Progress.DONE)]


def test_an_adapters_own_row_wins_and_changes_no_other_table():
    own = ToolTable({"read": Edits(path=("where",))})
    assert actions(own, "Read", {"where": "a.py"}) == (Edited("a.py"),)
    assert actions(ToolTable(), "Read", {"path": "a.py"}) == (Viewed("a.py"),)


@pytest.mark.parametrize(
    ("name", "cwd", "shell", "folder"),
    [
        ("shell", "/srv/app", Shell.POSIX, "/srv/app/web"),
        ("shell", "C:\\app", Shell.POWERSHELL, "C:\\app\\web"),
        ("bash", "C:\\app", Shell.POSIX, "C:\\app\\web"),
    ],
)
def test_a_command_has_its_shell_and_its_folder(name, cwd, shell, folder):
    (ran,) = actions(ToolTable(), name, {"command": "make", "workdir": "web"}, cwd)
    assert (ran.command.read(), ran.shell, ran.cwd) == ("make", shell, folder)


def test_only_a_clients_unknown_tool_that_seems_to_work_hides_work():
    hides_work = ToolTable().hides_work
    assert hides_work("launch", {"command": "make"})
    assert hides_work("scribble", {"path": "a.py", "content": ""})
    assert not hides_work("peek", {"path": "a.py"})
    assert not hides_work("mcp__docker__exec", {"command": "make"})


@pytest.mark.parametrize(
    ("error", "action"),
    [
        (
            "No changes to make: old_string and new_string are exactly the same.",
            Viewed,
        ),
        ("No changes to apply. The old_string and new_string are identical in file: a.py", Viewed),
        ("No changes to apply: oldString and newString are identical.", Viewed),
        ("No changes made to a.py. The replacement produced identical content.", Viewed),
        ("String to replace not found in file.\nString: No changes to make", Edited),
    ],
)
def test_an_edit_that_would_change_nothing_is_no_failed_edit(home, error, action):
    call = load(ClaudeChat(home).user("Fix it.").edit("a.py", error)).messages[-1].call
    assert call.actions == (action("/srv/app/a.py"),)
