import errno
import json
import os
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime

import pytest
from support.claude import ClaudeChat
from support.client import cli, connect_stdio
from support.codex import CodexChat
from support.gemini import GeminiChat
from support.stored import cache_bytes, configure, copies_text, copy_files, unpacked

from hist_bridge.config import default_settings
from hist_bridge.copies.files import CopyFiles, compressed
from hist_bridge.errors import BridgeError
from hist_bridge.service import forgetting, keeping
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request
from hist_bridge.storage import jsonl


def request():
    return Request(Bridge(default_settings()))


def keep_on():
    assert keeping.turn_on(request()) == []


def listed(agent):
    return {entry["id"]: entry.get("kept", False) for entry in agent.listing()}


def found(agent, word):
    return [result["id"] for result in agent.data("search_conversations", query=word)["results"]]


def sections(agent, chat):
    return agent.text("summarize_conversation", **chat.ref).partition("## ")[2]


@pytest.fixture
def chat(home):
    chat = ClaudeChat(home).user("Plan the harvest.").edit("rota.py").start("Agent", {"prompt": "Seed."})
    chat.subagent("a1").user("Seed.").edit("seed.py").shell("ls", "barley.csv").reply("The quinces are late.")
    return chat.result("Seeded.").shell("pytest", "FAILED test_rota\n1 failed", 1).quota()


def delete(chat):
    for path in (chat.path, *chat.path.with_suffix("").rglob("*.jsonl")):
        path.unlink()


def test_nothing_is_kept_until_it_is_asked_for(agent, chat):
    keeping.BackgroundCopier(Bridge(default_settings())).run_once()
    assert (cli("keep").stdout.splitlines()[0], copy_files()) == ("Keeping is off.", [])


def test_a_kept_conversation_stands_in_for_its_original(agent, chat):
    assert cli("keep", "on").stdout.startswith("Keeping is on.\n1 copy: ")
    before = agent.listing()[0], agent.messages(**chat.ref), sections(agent, chat)
    assert (listed(agent), found(agent, "harvest")) == ({chat.id: False}, [chat.id])
    delete(chat)
    assert (agent.listing()[0], agent.messages(**chat.ref), sections(agent, chat)) == (
        before[0] | {"kept": True},
        *before[1:],
    )
    assert [found(agent, word) for word in ("harvest", "barley", "quinces")] == [[chat.id]] * 3
    assert [entry["id"] for entry in agent.listing(file="seed.py")] == [chat.id]
    assert json.loads(cli("keep", "--json").stdout)["onlyCopies"] == 1


@pytest.mark.parametrize("config", [{"exclude": ["/srv/app"]}, {"sources": {"claude": {"enabled": False}}}])
def test_what_is_hidden_is_neither_copied_nor_served(agent, chat, home, config):
    keep_on()
    delete(chat)
    configure(**config)
    ClaudeChat(home).user("Plan the merger.")
    keep_on()
    assert (listed(agent), found(agent, "harvest"), "merger" in copies_text()) == ({}, [], False)
    assert "harvest" not in agent.refusal("get_conversation", **chat.ref)


def test_an_output_that_was_not_recorded_is_no_silence_in_the_copy(agent, home):
    chat = CodexChat(home).user("Vet it.").script('await tools.exec_command({cmd: "go vet"}); await tools.a({})')
    chat.printed()
    keep_on()
    chat.path.unlink()
    assert "`go vet` → unknown" in sections(agent, chat)


def test_a_server_copies_what_is_new(home):
    keep_on()
    ClaudeChat(home).user("Plan the harvest.")
    with connect_stdio():
        deadline = time.monotonic() + 60
        while not any(path.suffix == ".zst" for path in copy_files()) and time.monotonic() < deadline:
            time.sleep(0.05)
    assert "harvest" in copies_text()


def test_only_what_changed_is_copied_and_only_once_it_rests(chat, home):
    keep_on()
    copier, (file,) = keeping.BackgroundCopier(Bridge(default_settings())), copy_files()
    written = file.stat().st_mtime_ns
    copier.run_once()
    chat.user("And the pears.")
    copier.run_once()
    assert file.stat().st_mtime_ns == written
    os.utime(chat.path, (time.time() - 120,) * 2)
    copier.run_once()
    assert "pears" in unpacked(file)


def test_turning_it_off_deletes_no_only_copy(agent, chat, home):
    redundant, linked, cut = (ClaudeChat(home).user(word).reply("Done.") for word in ("Apples.", "Pears.", "Plums."))
    agent.data("link_thread", members=[linked.ref])
    keep_on()
    delete(chat)
    cut.path.write_bytes(cut.path.read_bytes().splitlines(keepends=True)[0])
    assert "Removed 1 copy" in cli("keep", "off").stdout
    ClaudeChat(home, id_="later").user("Figs.")
    keeping.BackgroundCopier(Bridge(default_settings())).run_once()
    assert [word in copies_text() for word in ("harvest", "Apples", "Pears", "Plums", "Figs")] == [1, 0, 1, 1, 0]
    delete(linked), delete(redundant)
    assert listed(agent) == {chat.id: True, cut.id: False, "later": False}


def test_unlinking_leaves_a_kept_copy(agent, chat):
    keep_on()
    agent.data("unlink_thread", thread_id=agent.data("link_thread", members=[chat.ref])["thread"]["id"])
    delete(chat)
    assert listed(agent) == {chat.id: True}


@pytest.mark.parametrize("kept_lines", [slice(0), slice(2), slice(4, None)], ids=["emptied", "no end", "no start"])
def test_a_damaged_original_never_replaces_a_fuller_copy(agent, chat, kept_lines):
    keep_on()
    messages = agent.messages(**chat.ref)
    chat.path.write_bytes(b"".join(chat.path.read_bytes().splitlines(keepends=True)[kept_lines]))
    keep_on()
    assert agent.messages(**chat.ref) == messages


def test_a_rewind_does_replace_the_copy(agent, home):
    chat = ClaudeChat(home).user("Start.").reply("Started.")
    leaf = chat.leaf
    chat.user("Wrong.").edit("a.py").reply("Done.")
    keep_on()
    chat.rewind(leaf).user("Right.")
    keep_on()
    delete(chat)
    assert agent.said(**chat.ref) == ["Start.", "Right."]


def test_the_copy_tells_of_a_subagent_that_did_not_finish(agent, home):
    chat = ClaudeChat(home).user("Plan the harvest.").start("Agent", {"prompt": "Seed."})
    chat.subagent("a1").user("Seed.").reply("Barley is next.").edit("seed.py")
    before = sections(agent, chat)
    keep_on()
    delete(chat)
    assert ("Barley is next." in before, sections(agent, chat)) == (True, before)


def test_a_subagent_that_is_cleaned_up_first_stays_in_the_copy(agent, chat):
    keep_on()
    next(chat.path.with_suffix("").rglob("*.jsonl")).unlink()
    chat.user("Go on.").reply("Going.")
    keep_on()
    delete(chat)
    assert ("seed.py" in sections(agent, chat), agent.said(**chat.ref)[-1]) == (True, "Go on.")


def test_a_full_disk_leaves_the_older_copy(chat, monkeypatch):
    keep_on()
    before = {path: path.read_bytes() for path in copy_files()}
    chat.user("And the pears.")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BridgeError, match="No space left"):
        keep_on()
    assert {path: path.read_bytes() for path in copy_files()} == before


def test_an_original_that_vanishes_during_a_copy_leaves_the_older_copy(home, monkeypatch):
    chat = ClaudeChat(home).user("Plan the harvest. " * 20)
    keep_on()
    monkeypatch.setattr(jsonl, "HELD_CHARS", 0)
    asking = request()
    ref = asking.history.find("claude", chat.user("And the pears.").id)
    asking.history.load(ref)
    chat.path.unlink()
    with pytest.raises(BridgeError, match="while it was being copied"):
        asking.threads.copies.save(ref)
    assert "harvest" in copies_text()


def test_a_kill_leaves_the_older_copy_and_forget_takes_the_draft_too(agent, chat):
    keep_on()
    chat.user("And the pears.")
    dying = "import os; os.fsync = lambda _: os._exit(9)\nfrom hist_bridge.__main__ import main; main()"
    assert subprocess.run([sys.executable, "-c", dying, "keep", "on"], check=False).returncode == 9
    delete(chat)
    assert (agent.said(**chat.ref), len(copy_files())) == (["Plan the harvest."], 2)
    cli("forget", chat.id)
    assert copy_files() == []


def test_a_copy_that_was_cut_short_is_written_again_or_else_says_so(agent, chat):
    keep_on()
    (file,) = copy_files()
    whole = file.read_bytes()
    file.write_bytes(whole[:-40])
    keep_on()
    assert file.read_bytes() == whole
    file.write_bytes(whole[:-40])
    delete(chat)
    assert agent.data("get_conversation", format="json", **chat.ref)["skipped"] > 0


def test_a_copy_that_is_ruined_is_named_and_can_be_forgotten(agent, chat):
    keep_on()
    delete(chat)
    (file,) = copy_files()
    file.write_bytes(b"ruined")
    assert (listed(agent), file.name in cli("keep").stderr) == ({}, True)
    assert (cli("forget", "claude", chat.id).returncode, copy_files()) == (0, [])


def test_a_copy_from_a_newer_release_is_left_alone(agent, chat):
    keep_on()
    (file,) = copy_files()
    file.write_bytes(newer := b"".join(compressed([unpacked(file).replace('"version":2', '"version":3').encode()])))
    chat.user("And the pears.")
    keep_on()
    keeping.turn_off(request())
    delete(chat)
    assert (file.read_bytes(), "newer hist-bridge" in agent.refusal("get_conversation", **chat.ref)) == (newer, True)


def test_a_copy_is_replaced_beside_a_reader(chat):
    keep_on()
    (file,), done, counts = copy_files(), threading.Event(), []

    def read():
        while not done.wait(0.005):
            try:
                counts.append(CopyFiles(default_settings()).read(file).lost_lines)
            except BridgeError as error:
                counts.append(error)

    (reader := threading.Thread(target=read)).start()
    try:
        for number in range(15):
            chat.user(f"Step {number}.")
            keep_on()
    finally:
        done.set()
        reader.join()
    assert (set(counts), "Step 14." in unpacked(file)) == ({0}, True)


def test_what_was_forgotten_is_not_copied_again(agent, chat):
    keep_on()
    forgetting.forget(asking := request(), forgetting.named(asking, [f"claude:{chat.id[:8]}"])[0])
    chat.user("And the pears.")
    keep_on()
    agent.data("link_thread", members=[chat.ref])
    assert (copy_files(), chat.path.exists()) == ([], True)


def test_forgetting_takes_the_words_off_the_disk(agent, chat):
    keep_on()
    delete(chat)
    assert found(agent, "quinces") == [chat.id]
    assert cli("forget", "claude", chat.id).stdout == f"Removed the copy of claude:{chat.id}.\n"
    assert b"quinc" not in cache_bytes()
    assert (listed(agent), found(agent, "quinces")) == ({}, [])


def test_forgetting_many_says_what_it_will_delete(agent, home):
    old = ClaudeChat(home, "/srv/shop").user("Old.", timestamp="2025-01-01T00:00:00Z")
    new, other = ClaudeChat(home, "/srv/shop/web").user("New."), CodexChat(home, "/srv/farm").user("Other.")
    keep_on()
    for each in (old, new, other):
        each.path.unlink()
    asked = cli("forget", "--project", "/srv/shop", input="")
    assert (asked.returncode, old.id in asked.stdout, other.id in asked.stdout) == (1, True, False)
    assert ("2 copies, 2 with no known original" in asked.stderr, len(copy_files())) == (True, 3)
    assert cli("forget", "--project", "", "--yes").returncode == 1
    cli("forget", "--before", "2026-01-01", "--yes")
    assert set(listed(agent)) == {new.id, other.id}
    cli("forget", "--project", "shop", "--yes")
    assert set(listed(agent)) == {other.id}


def days_ago(days):
    return datetime.fromtimestamp(time.time() - days * 86_400, UTC).isoformat()


def test_the_notice_goes_by_each_agents_own_settings(home):
    def notice():
        return keeping.expiry_notice(Bridge(default_settings())) or ""

    for days in (2, 22, 24):
        ClaudeChat(home).user("Work.", timestamp=days_ago(days))
        GeminiChat(home).record("user", "Work.", timestamp=days_ago(days))
        CodexChat(home).user("Work.")
    assert ("2 conversations" in notice(), "(claude 1, gemini 1)" in notice(), "keep on" in notice()) == (True,) * 3
    (home / ".claude/settings.json").write_text('{"cleanupPeriodDays": 365}', encoding="utf-8-sig")
    gemini = home / ".gemini/settings.json"
    for retention, expected in (('"maxAge": "1w"', "(gemini 3)"), ('"maxAge": "9m", "maxCount": 1', "(gemini 2)")):
        gemini.write_text('// Mine\n{"general": {"sessionRetention": {' + retention + "}}}", encoding="utf-8")
        assert expected in notice()
    gemini.write_text('{"general": {"sessionRetention": {"enabled": false}}}', encoding="utf-8")
    assert notice() == ""
    gemini.unlink()
    keep_on()
    assert notice() == ""
