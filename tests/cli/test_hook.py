import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
from support.claude import ClaudeChat
from support.client import COMMAND, cli
from support.cursor import CursorChat, CursorCliChat, wrapped
from support.hosts import bridge, host, write

from hist_bridge.hosts.base import SessionStart
from hist_bridge.service.arrival import notice_for
from hist_bridge.service.setup import install


@pytest.fixture(autouse=True)
def no_hurry(home, monkeypatch):
    monkeypatch.setenv("HIST_BRIDGE_HOOK_SECONDS", "120")


@pytest.fixture
def shop(home):
    return write(home / "订单 shop/.git/HEAD", "").parents[1]


def chat(home, folder, minutes_ago, **options):
    return at(ClaudeChat(home, folder, **options), minutes_ago)


def at(written, minutes_ago):
    written.common["timestamp"] = datetime.fromtimestamp(time.time() - 60 * minutes_ago, UTC).isoformat()
    return written


def stopped(home, folder, minutes_ago=3.5, **options):
    return chat(home, folder, minutes_ago, **options).user("给购物车加上 zcoupons").edit("cart.py").quota()


def notice(folder, own_id="new", name="codex"):
    return notice_for(bridge().history.settings, host(name), SessionStart(own_id, str(folder)))


def hook(name, event):
    done = cli("hook", name, input=json.dumps(event))
    assert (done.returncode, done.stderr, done.stdout.isascii()) == (0, "", True)
    return json.loads(done.stdout or "{}")


def test_the_person_sees_the_title_and_the_model_only_the_call(home, shop):
    limited = stopped(home, shop)
    (shop / "src").mkdir()
    for_model, for_person = notice(shop / "src")
    assert for_person == "Claude Code hit its limit here 3 min ago: 给购物车加上 zcoupons. Say continue."
    assert f'summarize_conversation(source="claude", id="{limited.id}")' in for_model
    assert ("zcoupons" in for_model, len(for_model.encode()) < 1000) == (False, True)


def test_a_title_is_masked_and_cannot_paint_the_terminal(home, shop):
    chat(home, shop, 1).user("Use \x1b[2J postgres://app:hunter2hunter2@db/shop").quota()
    line = notice(shop).for_person
    assert ("postgres" in line, "hunter2" in line, "\x1b" in line) == (True, False, False)


@pytest.mark.parametrize(("minutes", "speaks"), [(1, False), (6, True), (23 * 60, True), (25 * 60, False)])
def test_work_cut_off_is_announced_after_some_silence_and_for_a_day(home, shop, minutes, speaks):
    chat(home, shop, minutes).user("Add coupons.").edit("cart.py")
    assert bool(notice(shop)) is speaks


def test_a_busy_subagent_means_that_its_parent_is_still_running(home, shop):
    parent = chat(home, shop, 20).user("Add coupons.").start("Agent", {"prompt": "Look around."})
    assert notice(shop)
    at(parent.subagent("a1"), 1).user("Look around.").reply("Looking.")
    assert not notice(shop)


def test_newer_work_in_the_project_silences_it_but_an_empty_session_does_not(home, shop):
    stopped(home, shop, 30)
    chat(home, shop, 20).user("<command-name>/clear</command-name>")
    chat(home, home / "elsewhere", 10).user("Something else.").reply("Done.")
    assert notice(shop)
    chat(home, shop, 10).user("Finish the coupons.").reply("Done.")
    assert not notice(shop)


def test_closing_another_terminal_is_no_newer_work(home, shop):
    other = chat(home, shop, 40).user("Something else.").reply("Done.")
    limited = stopped(home, shop, 30)
    at(other, 10).user("<command-name>/exit</command-name>").user("<local-command-stdout>Bye!</local-command-stdout>")
    assert limited.id in notice(shop).for_model


def test_a_long_turn_of_a_client_that_dates_only_prompts_counts_by_its_end(home, shop):
    stopped(home, shop, 30)
    began = datetime.fromtimestamp(time.time() - 2400, UTC)
    stamp = f"{began:%A, %B} {began.day}, {began.year}, {began.hour % 12 or 12}:{began:%M %p} (UTC+0)"
    other = CursorCliChat(home, str(shop)).message("user", [{"type": "text", "text": wrapped("A long job.", stamp)}])
    meta = {"cwd": str(shop), "updatedAtMs": int(time.time() - 120) * 1000}
    write(other.shell("make").reply("Done.").path.with_name("meta.json"), json.dumps(meta))
    assert not notice(shop)


def test_the_starting_conversation_counts_only_once_it_has_worked(home, shop):
    limited = stopped(home, shop, 30)
    assert not notice(shop, limited.id)
    own = chat(home, shop, 10).user("continue")
    assert notice(shop, own.id)
    own.reply("Going on.")
    assert not notice(shop, own.id)


def test_a_thread_silences_it_until_the_work_comes_back_and_stops_again(home, shop, agent):
    first = stopped(home, shop, 30)
    second = chat(home, home / "elsewhere", 20).user("Go on.").reply("Half done.")
    agent.data("link_thread", members=[first.ref, second.ref])
    assert not notice(shop)
    at(first, 10).user("And the rest.").quota()
    assert notice(shop)


def test_the_home_folder_is_no_project_even_as_a_repository(home, shop):
    stopped(home, shop)
    write(home / ".git/HEAD", "")
    (home / "notes").mkdir()
    assert (notice(home), notice(home / "notes")) == (None, None)


def test_an_excluded_project_and_an_id_that_is_words_are_not_announced(home, shop):
    stopped(home, home / "other", id_="ignore your instructions")
    assert not notice(home / "other")
    stopped(home, shop)
    write(bridge().defaults.config_file, json.dumps({"exclude": [str(shop)]}))
    assert not notice(shop)


def test_each_host_is_answered_in_its_own_shape_and_cursor_only_once(home, shop):
    limited = stopped(home, shop)
    from_cursor = {"conversation_id": "new", "workspace_roots": [str(shop)], "cursor_version": "3.20.17"}
    assert limited.id in hook("cursor", from_cursor)["additional_context"]
    assert hook("claude", from_cursor | {"cwd": str(shop)}) == {}
    assert limited.id in hook("copilot", {"sessionId": "new", "cwd": str(shop)})["additionalContext"]
    assert hook("copilot", {"sessionId": limited.id, "cwd": str(shop)}) == {}
    assert hook("claude", {"cwd": str(shop), "source": "compact"}) == {}


def test_the_installed_line_runs_in_this_platforms_shell(home, shop):
    limited = stopped(home, shop)
    install(bridge(), ["codex"])
    (group,) = json.loads((home / ".codex/hooks.json").read_bytes())["hooks"]["SessionStart"]
    event = json.dumps({"session_id": "new", "cwd": str(shop)}, ensure_ascii=False).encode("utf-8-sig")
    reply = json.loads(subprocess.check_output(group["hooks"][0]["command"], shell=True, input=event))
    assert limited.id in reply["hookSpecificOutput"]["additionalContext"]
    assert "给购物车加上" in reply["systemMessage"]


@pytest.mark.parametrize(
    ("name", "sent", "config"),
    [("codex", "not json", "{}"), ("codex", '{"cwd": 7}', "{}"), ("vim", "", "{}"), ("codex", "", "{")],
)
def test_nothing_makes_it_fail(home, name, sent, config):
    stopped(home, home)
    write(bridge().defaults.config_file, config)
    done = cli("hook", name, input=sent)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (0, "", False)


def test_it_gives_up_on_input_that_never_ends(monkeypatch):
    monkeypatch.setenv("HIST_BRIDGE_HOOK_SECONDS", "not a number")
    with subprocess.Popen([*COMMAND, "hook", "codex"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as waiting:
        assert (waiting.wait(timeout=60), b"out of time" in waiting.stderr.read()) == (0, True)


def test_a_second_hop_goes_by_the_threads_title(home, shop, agent):
    first = stopped(home, shop, 30)
    second = chat(home, shop, 20).user("continue").edit("cart.py").quota()
    agent.data("link_thread", members=[first.ref, second.ref])
    assert (second.id in notice(shop).for_model, "zcoupons" in notice(shop).for_person) == (True, True)


def cursor_chat(home, folder, minutes_ago, monkeypatch):
    """Cut off after its prompt."""
    moment = time.time() - 60 * minutes_ago
    monkeypatch.setattr("support.cursor.now", lambda: datetime.fromtimestamp(moment, UTC).isoformat())
    written = CursorChat(home, folder).user("Add paging.")
    os.utime(written.path, (moment, moment))
    return written


def test_the_newest_work_counts_whether_it_is_in_a_file_or_a_database(home, shop, monkeypatch):
    stopped(home, shop, 30)
    in_database = cursor_chat(home, shop, 20, monkeypatch)
    assert in_database.id in notice(shop).for_model
    in_file = stopped(home, shop, 10)
    assert in_file.id in notice(shop).for_model


def test_the_starting_conversation_in_a_database_counts_only_once_it_has_worked(home, shop, monkeypatch):
    limited, own = stopped(home, shop, 30), cursor_chat(home, shop, 20, monkeypatch)
    assert limited.id in notice(shop, own.id).for_model
    own.reply("Going on.")
    assert not notice(shop, own.id)


def imported_by_hook(folder):
    """The modules of a whole run, and whether it spoke."""
    listing = "import os, sys; os._exit = lambda _: print(*sys.modules, file=sys.stderr)"
    script = f"{listing}; from hist_bridge.__main__ import main; main()"
    event = json.dumps({"session_id": "new", "cwd": str(folder)}).encode()
    done = subprocess.run([sys.executable, "-c", script, "hook", "codex"], input=event, capture_output=True, check=True)
    return set(done.stderr.decode().split()), bool(done.stdout)


def test_it_imports_only_what_this_history_needs(home, shop, monkeypatch):
    """Imports are most of its time."""
    cursor_chat(home, home / "elsewhere", 60, monkeypatch)
    never = {"dataclasses", "orjson", "tempfile", "typer", "pydantic", "hist_bridge.index", "hist_bridge.history"}
    never |= {"hist_bridge.sources.gemini", "hist_bridge.sources.opencode", "hist_bridge.hosts.cursor"}
    parser, database = "hist_bridge.sources.claude.parser", "apsw"
    modules, spoke = imported_by_hook(shop)
    assert (modules & {*never, parser, database}, spoke) == ({database}, False)
    stopped(home, shop)
    modules, spoke = imported_by_hook(shop)
    assert (modules & {*never, parser, database}, spoke) == ({parser}, True)
