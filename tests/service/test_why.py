import json
import os
import shutil
import subprocess
from datetime import datetime

import pytest
from support.claude import ClaudeChat, now
from support.client import cli, connect
from support.hosts import FakeProgram
from support.search import found, ids

from hist_bridge.sources.streaming import JsonlSource

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def git(folder, *arguments, **variables):
    command = ["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, encoding="utf-8", check=True).stdout


def commit(folder, subject, line, name="weigh.py", days_later=0):
    """At the transcripts' present time."""
    with (folder / name).open("a", encoding="utf-8") as file:
        print(line, file=file)
    moment = int(datetime.fromisoformat(now()).timestamp())
    times = {"GIT_AUTHOR_DATE": f"{moment} +0000", "GIT_COMMITTER_DATE": f"{moment + days_later * 86_400} +0000"}
    git(folder, "add", ".")
    git(folder, "commit", "-m", subject, **times)
    return git(folder, "rev-parse", "HEAD").strip()


@pytest.fixture
def shop(home):
    (folder := home / "shop").mkdir()
    git(folder, "init")
    commit(folder, "Start", "Hello", name="README.md")
    return folder


def write(chat, line, name="weigh.py"):
    return chat.tool("Edit", {"file_path": f"{chat.cwd}/{name}", "old_string": "a", "new_string": line}, "Updated.")


def why(folder, target):
    result = cli("why", target, "--json", cwd=folder)
    assert result.returncode == 0, result.stderr
    return [(entry["id"], entry["turns"]) for entry in json.loads(result.stdout)["conversations"]]


def listed(agent, **arguments):
    return [(entry["id"], entry["turns"]) for entry in agent.listing(**arguments)]


@pytest.mark.parametrize("index", ["none", "of the text", "whole"])
def test_a_list_by_file_or_commit_has_who_made_it_and_nobody_who_mentioned_it(agent, home, monkeypatch, index):
    made = ClaudeChat(home).user("Look.").user("Round it.").edit("src/称重.py").user("Again.").edit("src/称重.py")
    made.user("Commit.").shell("git commit -am Round", "[main 3fa9c41] Round")
    ClaudeChat(home).user("Explain src/称重.py").shell("git log --oneline", "3fa9c41 Round")
    ClaudeChat(home).user("Try.").edit("src/称重.py", error="String not found.").edit("tests/src称重.py")
    if index == "of the text":
        found(agent, "round")
    elif index == "whole":
        assert cli("index").returncode == 0
        monkeypatch.setattr(JsonlSource, "read", None)
    for file in ("称重.py", "src/称重.py", "src\\称重.py", "/srv/app/src/称重.py"):
        assert listed(agent, file=file) == [(made.id, [2, 3])]
    assert listed(agent, file="/src/称重.py") == listed(agent, file="重.py") == []
    for hash_ in ("3FA9", "3fa9c41", "3fa9c41" + "0" * 33):
        assert listed(agent, commit=hash_) == [(made.id, [4])]
    assert listed(agent, commit="3fa9c42") == []


def test_what_was_stored_of_a_conversation_does_not_hide_its_later_changes(agent, home):
    chat = ClaudeChat(home).user("One.").edit("a.py")
    assert cli("index").returncode == 0
    chat.user("Two.").edit("a.py")
    assert listed(agent, file="a.py") == [(chat.id, [1, 2])]
    found(agent, "two")
    assert listed(agent, file="a.py") == [(chat.id, [1, 2])]


def test_a_subagents_change_counts_for_the_turn_that_ran_it(agent, home):
    chat = ClaudeChat(home).user("One.").user("Two.").start("Agent", {"prompt": "Fix it."})
    chat.subagent("a1").user("Fix it.").edit("a.py").shell("git commit -am Fix", "[main 3fa9c41] Fix")
    chat.result("Done.").user("Three.")
    assert listed(agent, file="a.py") == [(chat.id, [2])]
    assert "Turn 2 made the commit, through the subagent a1." in cli("why", "3fa9c41").stdout


def test_what_is_no_file_or_hash_is_refused(agent):
    assert "hex" in agent.refusal("list_conversations", commit="--all")
    assert "path" in agent.refusal("list_conversations", file="./")


def test_a_whole_hash_finds_its_short_form_in_a_search(agent, home):
    chat = ClaudeChat(home).user("Commit.").shell("git commit -am Round", "[main 3fa9c41e] Round")
    ClaudeChat(home).user("Commit.").shell("git commit -am Other", "[main 3fa9c41f] Other")
    assert ids(agent, "3fa9c41e" + "7" * 32) == [chat.id]


@needs_git
def test_a_commit_shows_the_request_behind_it_and_not_only_the_one_to_commit(home, shop):
    chat = ClaudeChat(home, shop).user("Tidy the notes.").edit("notes.md").user("Customs wants grams.").edit("weigh.py")
    chat.reply("Rounded \x1b[2Jto grams.\n\nShall I commit?").user("yes")
    hash_ = commit(shop, "Round to grams", "grams = 1")
    chat.shell("git commit weigh.py -m 'Round to grams'", f"[main {hash_[:7]}] Round to grams")
    shown = cli("why", "HEAD", cwd=shop).stdout
    for words in (f"claude:{chat.id}", "Asked: Customs wants grams.", "Before: Shall I commit?", "Turn 3 made the"):
        assert words in shown
    assert "Asked: Tidy" not in shown
    assert "\x1b" not in shown
    assert why(shop, "weigh.py:1") == [(chat.id, [2, 3])]
    assert why(home, hash_) == [(chat.id, [1, 2, 3])], "outside the repository, its files are not known"


@needs_git
def test_a_rebased_commit_is_traced_by_its_subject_and_time(home, shop, monkeypatch):
    earlier = ClaudeChat(home, shop).user("Lint.").shell("git commit -am 'Fix lint'", "[main 1111111] Fix lint")
    for _ in range(1000):
        now()
    chat = ClaudeChat(home, "/another/machine").user("Lint.")
    chat.shell("git commit -am 'Fix lint'", "[main 2222222] Fix lint")
    hash_ = commit(shop, "Fix lint", "x = 1", days_later=3)
    assert why(shop, hash_) == [(chat.id, [1])]
    assert why(shop, "1111111") == [(earlier.id, [1])]
    monkeypatch.chdir(shop)
    with connect() as agent:
        assert listed(agent, commit=hash_) == [(chat.id, [1])]


@needs_git
def test_a_commit_by_hand_has_no_conversation_but_a_line_in_it_has_its_writer(home, shop):
    chat = write(ClaudeChat(home, shop).user("Look.").user("Customs wants grams."), "GRAMS_IN_A_KILO = 1000")
    write(ClaudeChat(home, shop).user("Add a comment."), "# Metric\nGRAMS_IN_A_KILO = 1000")
    hash_ = commit(shop, "By hand", "GRAMS_IN_A_KILO = 1000\nOUNCES_IN_A_POUND = 16")
    assert "No conversation" in cli("why", hash_, cwd=shop).stdout
    assert why(shop, "weigh.py:1") == [(chat.id, [2])]
    assert why(shop, "weigh.py:2") == []
    assert "only 2 lines" in cli("why", "weigh.py:3", cwd=shop).stderr


@needs_git
def test_a_file_is_followed_into_other_clones_and_across_a_rename_but_not_into_other_projects(home, shop):
    elsewhere = ClaudeChat(home, "/another/machine/shop").user("One.").edit("README.md")
    renamed_clone = ClaudeChat(home, "/gone/tree-2").user("Two.").edit("README.md")
    renamed_clone.shell("git commit -am Two", f"[main {commit(shop, 'Two', 'More', name='README.md')[:7]}] Two")
    ClaudeChat(home, "/srv/blog").user("Another project.").edit("README.md")
    ClaudeChat(home, shop).user("Another file.").edit("docs/README.md")
    git(shop, "mv", "README.md", "INTRO.md")
    commit(shop, "Rename", "x = 1")
    here = ClaudeChat(home, shop).user("Three.").edit("INTRO.md")
    assert [id_ for id_, _ in why(shop, "INTRO.md")] == [here.id, renamed_clone.id, elsewhere.id]


def test_a_git_in_the_current_folder_is_never_run(home, monkeypatch):
    planted = FakeProgram(home, "git")
    folder = planted.path.parent
    (folder / ".git").mkdir()
    (folder / "weigh.py").write_bytes(b"grams = 1000\n")
    monkeypatch.setenv("PATH", os.pathsep.join([os.curdir, os.environ["PATH"]]))
    assert "git blame" in cli("why", "weigh.py:1", cwd=folder).stderr
    assert planted.runs == []
