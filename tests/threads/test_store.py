import json
import random
import stat
import subprocess
import sys
import time

import pytest
from support.claude import ClaudeChat

from hist_bridge.config import default_settings
from hist_bridge.threads.store import MAX_MEMBERS, ThreadStore

WRITER = """
import itertools, sys
from pathlib import Path
from hist_bridge.threads.schema import Member
from hist_bridge.threads.store import ThreadStore

store = ThreadStore(Path(sys.argv[1]))
for number in itertools.count():
    print(store.link(None, [Member(source="claude", id=f"{sys.argv[2]}-{number}")]).id, flush=True)
"""
DIES_MID_WRITE = "import os; os.fsync = lambda _: os._exit(9)\n"


@pytest.fixture
def store(home):
    return default_settings().thread_store


@pytest.fixture
def refs(home):
    return [ClaudeChat(home).user(f"Task {number}.").reply("Done.").ref for number in range(3)]


def test_linking_or_appending_twice_makes_no_duplicate(agent, refs, store):
    thread = agent.data("link_thread", members=[refs[0], refs[1], refs[0]])["thread"]
    assert agent.data("link_thread", members=refs[:2])["thread"] == thread
    for _ in range(2):
        longer = agent.data("append_to_thread", thread_id=thread["id"][:6], **refs[2])["thread"]
    written = store.read_bytes()
    assert agent.data("link_thread", members=refs[:2])["thread"] == longer
    assert agent.data("list_threads")["threads"] == [longer]
    assert [member["title"] for member in longer["members"]] == ["Task 0.", "Task 1.", "Task 2."]
    assert store.read_bytes() == written
    assert sys.platform == "win32" or stat.S_IMODE(store.stat().st_mode) == 0o600


def test_a_refusal_changes_nothing(agent, refs, store):
    assert "empty" in agent.refusal("link_thread", members=[])
    assert "'nobody'" in agent.refusal("link_thread", members=[refs[0], {"source": "claude", "id": "nobody"}])
    assert "list_threads" in agent.refusal("append_to_thread", thread_id="t-0", **refs[0])
    assert "list_threads" in agent.refusal("unlink_thread", thread_id="")
    assert str(MAX_MEMBERS) in agent.refusal("link_thread", members=refs * MAX_MEMBERS)
    assert not store.exists()


def test_the_largest_thread_fits_in_every_reply(agent, home):
    chats = [ClaudeChat(home).user(f"{number}" + '很"长' * 60).reply("好" * 900) for number in range(MAX_MEMBERS)]
    thread = agent.data("link_thread", members=[chat.ref for chat in chats])["thread"]["id"]
    assert len(agent.said("get_thread", thread_id=thread)) == MAX_MEMBERS
    assert len(agent.text("summarize_thread", thread_id=thread).encode()) <= 16_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"version": 1, "threads": [{"id": "t-', "damaged"),
        (b'{"version": 1, "threads": [{"id": "t-1", "members": 3}]}', "threads.0.members"),
        (b'{"version": 2, "chains": {}}', "newer"),
    ],
)
def test_a_store_that_cannot_be_read_is_left_alone_and_the_rest_works(agent, refs, store, content, cause):
    store.parent.mkdir(parents=True)
    store.write_bytes(content)
    message = agent.refusal("link_thread", members=refs)
    assert (str(store) in message, cause in message, store.read_bytes()) == (True, True, content)
    assert len(agent.listing()) == 3
    assert "Task 0." in agent.text("summarize_conversation", **refs[0])


@pytest.mark.skipif(sys.platform == "win32", reason="a symlink needs a privilege there")
def test_a_store_edited_on_windows_and_kept_behind_a_symlink(agent, refs, store, home):
    thread = {"id": "mine", "note": "keep me", "members": [refs[0] | {"source": "Claude"}]}
    text = json.dumps({"version": 1, "threads": [thread]}, indent=1).replace("\n", "\r\n")
    (real := home / "dotfiles.json").write_bytes(text.encode("utf-8-sig"))
    store.parent.mkdir(parents=True)
    store.symlink_to(real)
    agent.data("append_to_thread", thread_id="mine", **refs[1])
    assert agent.said("get_thread", thread_id="mine") == ["Task 0.", "Task 1."]
    assert (store.is_symlink(), "keep me" in real.read_text(encoding="utf-8")) == (True, True)


def test_racing_and_killed_writers_lose_no_link(store):
    def start(name, prelude=""):
        return subprocess.Popen(
            [sys.executable, "-c", prelude + WRITER, store, name], stdout=subprocess.PIPE, encoding="utf-8"
        )

    rng, acknowledged = random.Random(5), set()
    for round_ in range(2):
        writers = [start(f"{round_}{name}") for name in "abc"]
        acknowledged |= {writer.stdout.readline().strip() for writer in writers}
        doomed = start("doomed", DIES_MID_WRITE)
        for writer in writers:
            time.sleep(rng.uniform(0, 0.1))
            writer.kill()
            acknowledged |= set(writer.communicate()[0].split())
        assert (doomed.communicate()[0], doomed.returncode) == ("", 9)
    assert len(acknowledged) >= 6
    assert acknowledged <= {thread.id for thread in ThreadStore(store).threads()}
