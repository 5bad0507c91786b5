import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from support.claude import ClaudeChat
from support.client import COMMAND, cli
from support.codex import CodexChat
from support.search import database


def on_a_terminal(*arguments):
    import pty

    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *arguments], stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 1 << 16):
                shown += data
    os.close(ours)
    return shown.decode()


def test_search_prints_a_plain_line_for_each_result_or_the_tools_json(agent, home):
    chat = ClaudeChat(home).user("Look.").reply("Fed the\nalpaca.")
    CodexChat(home).user("An alpaca.")
    (line,) = cli("search", "alpacas", "claude").stdout.splitlines()
    source, id_, _, *rest = line.split("\t")
    assert (source, id_, rest) == ("claude", chat.id, ["1", "/srv/app", "Look.", "Fed the alpaca."])
    assert json.loads(cli("search", "alpaca", "--json").stdout) == agent.data("search_conversations", query="alpaca")


def test_words_need_no_quotes_and_a_last_one_that_names_a_source_says_that_it_filters(home):
    claude, codex = (kind(home).user("Retry the webhook with codex.") for kind in (ClaudeChat, CodexChat))
    filtered = cli("search", "webhook", "retry", "codex")
    assert (codex.id in filtered.stdout, claude.id in filtered.stdout) == (True, False)
    assert "only codex" in filtered.stderr
    assert [cli("search", *words).stdout.count("\n") for words in (["webhook", "retry"], ["codex"])] == [2, 2]


def test_an_empty_query_is_one_line_of_error():
    result = cli("search", " ")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "empty" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="no pseudo-terminals")
def test_a_terminal_gets_highlights_and_a_progress_bar_but_no_escape_from_history(home):
    ClaudeChat(home).user("Look \x1b]0;title\x07\x9b2J.").reply("\x1b[2J\x1bc喂了 [red]alpacas\x9b2J twice.")
    assert "Indexing" in on_a_terminal("index")
    shown = on_a_terminal("search", "alpaca")
    assert "[red]\x1b[1;31malpacas\x1b[0m" in shown
    assert not [escape for escape in ("\x1b[2J", "\x1b]", "\x1bc", "\x9b") if escape in shown]


def test_index_reports_what_it_holds_and_rebuilds(home):
    ClaudeChat(home).user("Look.")
    first = json.loads(cli("index", "--json").stdout)
    assert first == {"path": str(database().path), "bytes": database().size(), "indexed": 1, "pending": 0, "skipped": 0}
    assert cli("index", "--rebuild").stdout.startswith("1 conversations indexed")
    assert not os.path.exists(first["path"])
