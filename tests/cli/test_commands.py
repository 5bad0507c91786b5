import json
import os
import re
import subprocess

import pytest
from rich.cells import cell_len
from support.claude import ClaudeChat
from support.client import COMMAND, cli

from hist_bridge import __version__

ESCAPES = "\x1b]0;owned\x07\x1b[2J\x9b2J[link=http://a.example]"


def on_a_terminal(*arguments):
    if not hasattr(os, "openpty"):
        pytest.skip("Python has no pseudo-terminals on Windows")
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, env=env), open(ours, "rb", buffering=0) as screen:
        os.close(theirs)
        shown = b""
        try:
            while block := screen.read(4096):
                shown += block
        except OSError:  # How Linux ends a terminal's output.
            pass
    return re.sub(r"\x1b\[[0-9;]*m", "", shown.decode())


def test_piped_output_is_plain_and_json_is_the_tools(agent, home):
    chat = ClaudeChat(home).user("修复\t登录").reply("好。")
    (entry,) = agent.listing()
    assert cli("list").stdout == f"claude\t{chat.id}\t{entry['updatedAt']}\tcompleted\t/srv/app\t修复 登录\n"
    assert json.loads(cli("list", "claude", "--json").stdout) == agent.data("list_conversations")
    assert json.loads(cli("get", "claude", chat.id, "--json").stdout) == agent.data(
        "get_conversation", format="json", **chat.ref
    )
    card = cli("summarize", "claude", chat.id).stdout
    assert card.split("\n## ")[1:-1] == agent.text("summarize_conversation", **chat.ref).split("\n## ")[1:-1] != []
    assert ("hist-bridge get" in card, "get_conversation" in card) == (True, False)


def test_get_prints_everything_in_utf8_whatever_the_locale(home, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    chat = ClaudeChat(home).user("长" * 30_000).shell("make", "x" * 9000)
    printed = cli("get", "claude", chat.id[:8]).stdout
    assert ("长" * 30_000 in printed, "x" * 9000 in printed) == (True, True)


def test_a_table_aligns_with_chinese_and_its_ids_are_unique(home):
    ClaudeChat(home, "/srv/订单服务", id_="0123456789-a-rest").user("TITLE 一")
    ClaudeChat(home, "/srv/app", id_="0123456789-b-rest").user("TITLE two")
    rows = on_a_terminal("list").splitlines()[1:]
    assert len({cell_len(row.partition("TITLE")[0]) for row in rows}) == 1
    assert [row.split()[1] for row in rows] == ["0123456789-b", "0123456789-a"]


@pytest.mark.parametrize("command", [["list"], ["get"], ["get", "--json"], ["summarize"]])
def test_no_escape_sequence_from_history_reaches_the_terminal(home, command):
    chat = ClaudeChat(home, f"/srv/{ESCAPES[:12]}").user(f"Paint {ESCAPES} it.").reply(ESCAPES)
    shown = on_a_terminal(*command, *([] if command == ["list"] else ["claude", chat.id]))
    assert "Paint" in shown
    assert not re.search("[\x1b\x07\x9b]", shown)


@pytest.mark.parametrize(
    "arguments", [["get", "nowhere", "x"], ["list", "--limit", "many"], ["lsit"], ["thread", "get", "t"]]
)
def test_an_error_is_one_line_on_stderr(arguments):
    ended = cli(*arguments)
    assert (ended.returncode > 0, ended.stdout, ended.stderr.count("\n")) == (True, "", 1)
    assert "unexpected" not in ended.stderr


def test_threads(home):
    one, two, three = (ClaudeChat(home).user(words).reply("Yes.") for words in ("First part.", "Second.", "Third."))
    thread = cli("thread", "link", f"claude:{one.id}", "claude", two.id).stdout.split()[0]
    assert three.id in cli("thread", "append", thread, "claude", three.id).stdout
    assert re.findall(r"^## Hop (\d)", cli("thread", "get", thread).stdout, re.MULTILINE) == ["1", "2", "3"]
    assert "First part." in cli("thread", "summarize", thread, "--json").stdout
    cli("thread", "unlink", thread)
    assert json.loads(cli("thread", "list", "--json").stdout)["threads"] == []


def test_version_and_completion(monkeypatch):
    assert cli("--version").stdout == f"hist-bridge {__version__}\n"
    monkeypatch.setenv("_HIST_BRIDGE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "hist-bridge get cu")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert cli().stdout.split() == ["cursor"]


def test_the_demo_relays_a_task_and_touches_nothing_of_the_users(home):
    ClaudeChat(home).user("My own private work.")
    before = sorted(home.rglob("*"))
    shown = cli("demo").stdout
    assert (shown.count("# 🗂 交接摘要:"), "Ended: usage limit" in shown, "thread:t-" in shown) == (2, True, True)
    assert ("private work" in shown, sorted(home.rglob("*"))) == (False, before)


def test_a_conversation_is_named_as_cards_print_it_or_by_its_id_alone(home):
    chat = ClaudeChat(home, home).user("Retry the webhook.").reply("Done.")
    for words in ([f"claude:{chat.id}"], ["Claude", chat.id[:8]], [chat.id[:8].upper()], ["latest"]):
        assert json.loads(cli("get", *words, "--json").stdout)["conversation"]["id"] == chat.id
    thread = cli("thread", "link", f"claude:{chat.id}").stdout.split()[0]
    for word in (thread, f"thread:{thread}"):
        assert f"thread:{thread}" in cli("summarize", word).stdout


def test_a_prefix_that_two_sources_share_is_not_guessed(home, monkeypatch):
    monkeypatch.setenv("HIST_BRIDGE_GLM_ROOT", str(home / "glm/projects"))
    ClaudeChat(home, id_="abc-1").user("One.")
    ClaudeChat(home, id_="abc-2", root="glm").user("Two.")
    refusal = cli("summarize", "abc").stderr
    assert ("claude:abc-1" in refusal, "glm:abc-2" in refusal) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["get", "claude", "nothing"], "`hist-bridge list`"),
        (["get", "nothing"], "`hist-bridge list`"),
        (["get", "cluade", "abc"], "Unknown source"),
        (["get", "claude"], "Add an id"),
        (["thread", "get", "t"], "`hist-bridge thread list`"),
    ],
)
def test_an_error_names_commands_and_not_tools(arguments, advice):
    assert advice in cli(*arguments).stderr


def test_json_is_ascii_so_that_no_code_page_garbles_it(home):
    chat = ClaudeChat(home).user("修复登录 🙂\x7f").reply("好。")
    for arguments in (["list"], ["get", chat.id], ["summarize", chat.id]):
        printed = cli(*arguments, "--json").stdout
        assert printed.isascii()
        assert "修复登录 🙂" in json.dumps(json.loads(printed), ensure_ascii=False)


def test_without_a_terminal_there_is_help_in_place_of_the_picker():
    assert "Usage" in cli().stdout
    assert "Name the agent" in cli("continue").stderr


def test_a_list_is_narrowed_by_ending_and_by_changed_file(home):
    stopped = ClaudeChat(home).user("Add coupons.").edit("cart.py").quota()
    ClaudeChat(home).user("Explain cart.py.").reply("It sums.")
    for option in (["--ended", "unfinished"], ["--file", "cart.py"]):
        assert [row.split("\t")[1] for row in cli("list", *option).stdout.splitlines()] == [stopped.id]


def test_explain_adds_to_the_card_the_rule_behind_a_fact(home):
    chat = ClaudeChat(home).user("Fix the cart.").shell("pytest", "1 failed", 1).reply("It fails.")
    card, explained = (cli("summarize", chat.id, *option).stdout for option in ([], ["--explain"]))
    assert explained.startswith(card)
    assert "pytest" in explained.removeprefix(card)
