import json
import random
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import apsw
import pytest
from support.claude import ClaudeChat
from support.client import COMMAND, cli
from support.search import contents, database, eventually, filler, found, rows

from hist_bridge.config import default_settings
from hist_bridge.history import History
from hist_bridge.index.index import Index
from hist_bridge.index.sync import indexer, pool, workers

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def children(pid):
    # A thread may end between being listed and being read.
    with suppress(FileNotFoundError, ProcessLookupError):
        threads = Path(f"/proc/{pid}/task").iterdir()
        return [int(child) for thread in threads for child in (thread / "children").read_text().split()]
    return []


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def start_server(stack):
    server = stack.enter_context(subprocess.Popen([*COMMAND, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    stack.callback(server.kill)
    return server


def ask(server, query):
    """Without waiting for the answer."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "search_conversations", "arguments": {"query": query}}
    for message in (
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/call", "params": call},
    ):
        server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
    server.stdin.flush()


def indexed():
    with suppress(apsw.Error):
        return rows("SELECT count(*) FROM documents WHERE length(stamp)")[0][0]
    return 0


def test_four_servers_killed_at_random_end_with_the_answers_of_a_clean_build(agent, home):
    rng, output = random.Random(5), filler(600_000)
    chats = [ClaudeChat(home).user(f"Task t{number}.").shell("run", f"{output} o{number}") for number in range(24)]
    with ExitStack() as stack:
        servers = [start_server(stack) for _ in range(4)]
        for server in servers[::2]:
            ask(server, "w0001")
        eventually(indexed)
        for turn in range(6):
            for chat in rng.sample(chats, 4):
                chat.user(f"More m{turn}.").shell("run", output[: rng.randrange(200_000)])
            place = rng.randrange(4)
            servers[place].kill()
            servers[place] = start_server(stack)
            ask(servers[place], f"m{turn}")
            time.sleep(rng.random() / 3)
    queries = ["t3", "o17", "m0", "m5", "more task", "w0001"]

    def answers():
        assert cli("index").returncode == 0
        return contents(), [{(r["id"], r["messageCount"]) for r in found(agent, query, limit=30)} for query in queries]

    survived = answers()
    assert database().path.name.endswith("-1.db"), "it was damaged, and rebuilt"
    database().discard()
    assert answers() == survived
    assert [len(results) for results in survived[1][:4]] == [1, 1, 4, 4]


@on_linux
@pytest.mark.parametrize("end", ["stdin closes", "killed"])
def test_a_worker_has_low_priority_and_pipes_of_its_own_and_ends_with_its_server(home, end):
    ClaudeChat(home).user("Look.")
    assert cli("index").returncode == 0
    ClaudeChat(home).user("Look again.")
    with ExitStack() as stack:
        # With the write lock taken, the worker stays busy for as long as the test needs.
        stack.enter_context(closing(apsw.Connection(str(database().path)))).execute("BEGIN IMMEDIATE")
        server = start_server(stack)
        (worker,) = eventually(lambda: children(server.pid))
        eventually(lambda: Path(f"/proc/{worker}/stat").read_text().rpartition(") ")[2].split()[16] != "0")
        ours = {Path(f"/proc/self/fd/{pipe.fileno()}").readlink() for pipe in (server.stdin, server.stdout)}
        assert not ours & {Path(f"/proc/{worker}/fd/{number}").readlink() for number in range(3)}
        server.kill() if end == "killed" else server.stdin.close()
        server.wait(20)
        eventually(lambda: not is_running(worker), 20)


@pytest.mark.parametrize("elected_one", ["ends", "is suspended"])
def test_only_the_elected_process_works_until_another_takes_over(home, monkeypatch, elected_one):
    monkeypatch.setattr(indexer, "_ELECTION_SECONDS", 0.01)
    monkeypatch.setattr(indexer, "_IDLE_ELECTIONS", 10**6)
    ClaudeChat(home).user("Look.")
    database().discard()
    with closing(Index(History(default_settings()))) as index, ExitStack() as other:
        assert other.enter_context(pool.elected(default_settings()))
        index.indexer.start_backlog()
        eventually(lambda: index.indexer.progress()[1])
        time.sleep(0.5)
        assert indexed() == 0
        other.close() if elected_one == "ends" else monkeypatch.setattr(indexer, "_IDLE_ELECTIONS", 3)
        eventually(indexed)


def test_the_newest_is_indexed_first(home):
    chats = [ClaudeChat(home).user("Look.") for _ in range(5)]
    assert cli("index").returncode == 0
    order = [key.split(b"\0")[1].decode() for (key,) in rows("SELECT key FROM documents ORDER BY id")]
    assert order == [chat.id for chat in reversed(chats)]


def test_a_conversation_that_kills_its_worker_keeps_no_other_out(home, monkeypatch):
    fatal, write = [ClaudeChat(home).user("Look.") for _ in range(2)][1], workers.Worker.write

    def write_or_die(worker, jobs, with_changes):
        if any(job.found.ref.id == fatal.id for job in jobs):
            worker.kill()
        return write(worker, jobs, with_changes)

    monkeypatch.setattr(workers.Worker, "write", write_or_die)
    history = History(default_settings())
    with closing(Index(history)) as index:
        index.indexer.complete(low_priority=False)
        assert "could not be indexed" in index.indexer.failure(history.find("claude", fatal.id))
    assert indexed() == 1


def test_a_module_in_the_current_folder_does_not_run_in_a_worker(home):
    ClaudeChat(home).user("Look.")
    (home / "pickle.py").write_text("raise SystemExit(3)")
    with closing(Index(History(default_settings()))) as index:
        index.indexer.complete(low_priority=False)
    assert indexed() == 1


def test_the_background_leaves_a_nearly_full_disk_alone(home, monkeypatch):
    ClaudeChat(home).user("Look.")
    monkeypatch.setattr(pool.shutil, "disk_usage", lambda _: SimpleNamespace(free=100 << 20))
    with closing(Index(History(default_settings()))) as index:
        index.indexer.start_backlog()
        assert "256 MB is free" in eventually(lambda: index.indexer.problem)
        assert indexed() == 0
        index.indexer.complete(low_priority=False)
    assert indexed() == 1
