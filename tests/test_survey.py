import os
import random
import shutil
import time
from collections import Counter

import pytest
from support.claude import ClaudeChat
from support.codex import CodexChat
from support.search import found, ids

from hist_bridge import survey
from hist_bridge.config import default_settings
from hist_bridge.history import History
from hist_bridge.index.search import searcher
from hist_bridge.index.sync.indexer import Indexer
from hist_bridge.service import listing
from hist_bridge.sources.claude import ClaudeSource


@pytest.mark.parametrize("seed", range(3))
def test_after_any_run_of_changes_the_patched_survey_is_a_new_processs(home, seed):
    rng, history = random.Random(seed), History(default_settings())
    chats = [ClaudeChat(home).user("First.")]

    def any_chat():
        return rng.choice(chats)

    def copy_to_another_project():
        (folder := home / ".claude/projects/elsewhere").mkdir(exist_ok=True)
        if (chat := any_chat()).path.exists():
            shutil.copy(chat.path, folder)

    steps = [
        lambda: chats.append(ClaudeChat(home, f"/srv/{rng.randrange(3)}").user("New.")),
        lambda: chats.append(any_chat().subagent(f"a{rng.randrange(4)}").user("Explore.")),
        lambda: CodexChat(home).user("New."),
        lambda: [ClaudeChat(home).user("Many.") for _ in range(rng.choice([2, 70]))],
        lambda: any_chat().user("More."),
        lambda: any_chat().path.unlink(missing_ok=True),
        lambda: any_chat().path.write_bytes(rng.choice([b"", b"no transcript\n"])),
        copy_to_another_project,
    ]
    for _ in range(60):
        rng.choices(steps, [3, 2, 1, 0.3, 6, 1, 1, 1])[0]()
        source = rng.choice([None, None, "claude"])
        patched, fresh = history.survey(source), History(default_settings()).survey(source)
        assert list(patched.conversations) == list(fresh.conversations)
        assert set(patched.subagents) == set(fresh.subagents)
        assert sorted(patched.problems) == sorted(fresh.problems)


def test_a_line_added_to_an_old_file_is_found_though_no_time_shows_it(agent, home):
    old = ClaudeChat(home).user("Long ago.")
    for _ in range(3):
        ClaudeChat(home).user("Since then.")
        assert ids(agent, "alpaca") == []
    before = {path: path.stat() for path in (old.path, old.path.parent)}
    old.user("The alpaca.")
    new = ClaudeChat(home).user("Another alpaca.")
    for path, stat in before.items():
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert set(ids(agent, "alpaca")) == {old.id, new.id}


@pytest.mark.parametrize("tool", ["search_conversations", "list_conversations"])
def test_a_call_from_claude_code_looks_at_the_files_once_and_discovers_nothing(agent, home, monkeypatch, tool):
    monkeypatch.setattr(Indexer, "start_backlog", lambda _: None)
    other, caller = ClaudeChat(home).user("The alpaca."), ClaudeChat(home).user("Go on.")
    agent.data("link_thread", members=[other.ref, caller.ref])
    found(agent, "alpaca")
    looks, look = Counter(), survey.SourceFiles.look
    monkeypatch.setattr(survey.SourceFiles, "look", lambda files: looks.update([files]) or look(files))
    monkeypatch.setattr(ClaudeSource, "discover", None)
    caller.start(f"mcp__hist-bridge__{tool}", {})
    reply = agent.text(tool, {"claudecode/toolUseId": caller.call_id}, project=".", query="alpaca")
    assert other.id in reply
    assert set(looks.values()) == {1}


def test_a_survey_that_outlasts_the_deadline_does_not_cost_the_answer(agent, home, monkeypatch):
    chats = [ClaudeChat(home).user("The alpaca.") for _ in range(3)]
    found(agent, "alpaca")
    now, take_survey = [0.0], History.survey

    def take_an_hour(*arguments):
        now[0] += 3600
        return take_survey(*arguments)

    monkeypatch.setattr(History, "survey", take_an_hour)
    for module in (listing, searcher):
        monkeypatch.setattr(module, "time", type("Clock", (), {"monotonic": lambda: time.monotonic() + now[0]}))
    assert len(agent.data("list_conversations")["conversations"]) == len(found(agent, "alpaca")) == len(chats)
