"""Search and indexing beside ripgrep, agentsview and the least that a call can cost, as ratios in one run. Linux only.

    python benchmarks/search.py [--agentsview PATH] [--scratch FOLDER] [--only index|calls]

It makes its own history, and needs `rg` on the PATH. Every program runs with a bare environment, and agentsview also
without a network.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from corpus import MEAN_BYTES, make_corpus

OURS = [sys.executable, "-m", "hist_bridge"]
COMMON_WORD = "timeout"
RUNS = 21
MANY_MEAN_BYTES = 20_000  # The cost of a call follows the number of files, not their size.


def environment(home, **more):
    return {"HOME": str(home), "PATH": os.defpath, **more}


def median_seconds(action, runs=RUNS):
    action()
    return statistics.median(timed(action)[0] for _ in range(runs))


def timed(action, *arguments, **keywords):
    start = time.perf_counter()
    result = action(*arguments, **keywords)
    return time.perf_counter() - start, result


def run(command, home, **more):
    subprocess.run(command, env=environment(home, **more), cwd=home, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def peak_memory():
    """Yields a list that ends up holding the peak resident bytes of the largest process started meanwhile."""
    peak, done = [0], threading.Event()

    def descendants(pid):
        with suppress(OSError):
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                for child in children.read_text().split():
                    yield child
                    yield from descendants(child)

    def watch():
        while not done.wait(0.1):
            for pid in descendants(os.getpid()):
                with suppress(OSError, IndexError):
                    kilobytes = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
                    peak[0] = max(peak[0], int(kilobytes) * 1024)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


class Server:
    """`hist-bridge serve`, over stdio."""

    def __init__(self, home):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([*OURS, "serve"], env=environment(home), cwd=home, **pipes)
        client = {"name": "claude-code", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.__exit__(*exception)

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.send(id=1, method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, tool, meta=None, **arguments):
        return json.loads(
            self.ask("tools/call", name=tool, arguments=arguments, _meta=meta or {})["content"][0]["text"]
        )


@contextmanager
def calling_conversation(home, project):
    """Yields a function that writes a call down as Claude Code does, and returns the `_meta` that it sends with it."""
    path = home / ".claude/projects" / project.replace("/", "-") / f"{uuid.uuid4()}.jsonl"
    leaf = None

    def append(role, content):
        nonlocal leaf
        parent, leaf = leaf, str(uuid.uuid4())
        record = {"type": role, "uuid": leaf, "parentUuid": parent, "sessionId": path.stem, "cwd": project}
        record |= {"timestamp": datetime.now(UTC).isoformat(), "message": {"role": role, "content": content}}
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps(record), file=file)

    def next_call():
        id_ = f"toolu_{uuid.uuid4().hex}"
        append("assistant", [{"type": "tool_use", "id": id_, "name": "mcp__hist-bridge__list_sources", "input": {}}])
        return {"claudecode/toolUseId": id_}

    append("user", "Continue.")
    try:
        yield next_call
    finally:
        path.unlink()


def stat_all(folder):
    with os.scandir(folder) as entries:
        for entry in entries:
            stat_all(entry.path) if entry.is_dir() else entry.stat()


def corpus(scratch, conversations, mean_bytes=MEAN_BYTES):
    home = scratch / f"c{conversations}"
    if not (home / "needles.json").exists():
        shutil.rmtree(home, ignore_errors=True)
        make_corpus(home, conversations, mean_bytes)
    return home


def needles_in(home):
    return json.loads((home / "needles.json").read_bytes())["needles"]


def size_of(*folders):
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())


def forget_index(home):
    shutil.rmtree(home / ".cache", ignore_errors=True)


def build(home):
    """Seconds and peak bytes for a full index."""
    forget_index(home)
    with peak_memory() as peak:
        seconds, _ = timed(lambda: run([*OURS, "index"], home))
    return seconds, peak[0]


def first_call(home, tool, **arguments):
    """Seconds and reply, from a server that has just started without an index."""
    forget_index(home)
    with Server(home) as server:
        return timed(lambda: server.call(tool, **arguments))


def peer_build_seconds(agentsview, home):
    switches = {"NO_DAEMON": "1", "TELEMETRY_ENABLED": "0", "DISABLE_UPDATE_CHECK": "1"}
    variables = {f"AGENTSVIEW_{name}": value for name, value in switches.items()}
    shutil.rmtree(home / ".agentsview", ignore_errors=True)
    seconds, _ = timed(lambda: run(["unshare", "--map-root-user", "--net", agentsview, "sync"], home, **variables))
    shutil.rmtree(home / ".agentsview")
    return seconds


def is_first(reply, needle):
    return [result["id"] for result in reply["results"][:1]] == [needle["id"]]


def row(what, measured, value, most, unit="×"):
    print(f"| {what} | {measured} | {value:.2f}{unit} | ≤ {most}{unit} | {'yes' if value <= most else 'NO'} |")
    return value <= most


def measure_calls(home, conversations):
    """From Claude Code, whose own transcript has grown before every call, and filtered by its project."""
    run([*OURS, "index"], home)
    needle = next(each for each in needles_in(home) if each["kind"] == "word" and each["source"] == "claude")
    seconds = {"floor": [], "rare word": [], "list of 20": []}
    with Server(home) as server:
        project = server.call("search_conversations", query=needle["query"])["results"][0]["project"]
        with calling_conversation(home, project) as next_call:
            for _ in range(RUNS + 1):
                _, search = searched = timed(
                    server.call, "search_conversations", next_call(), project=".", query=needle["query"]
                )
                _, listing = listed = timed(server.call, "list_conversations", next_call(), project=".")
                assert is_first(search, needle), search
                assert listing["conversations"][0]["current"], listing
                looks = [timed(stat_all, home / folder)[0] for folder in (".claude", ".codex")]
                seconds["floor"].append(timed(server.ask, "ping")[0] + sum(looks))
                seconds["rare word"].append(searched[0])
                seconds["list of 20"].append(listed[0])
    medians = {what: statistics.median(runs[1:]) for what, runs in seconds.items()}
    floor = medians.pop("floor")
    return [
        row(
            f"{what}, {conversations:,} conversations",
            f"{took * 1000:.0f} ms against {floor * 1000:.0f}",
            took / floor,
            1.5,
            "× the floor",
        )
        for what, took in medians.items()
    ]


def measure_index(options, scratch):
    home, tenth = corpus(scratch, options.conversations), corpus(scratch, options.conversations // 10)
    needles = needles_in(home)
    rare_words = [needle for needle in needles if needle["kind"] in ("word", "oldest")]
    rare = rare_words[0]["query"]
    history_bytes = size_of(home / ".claude", home / ".codex", home / ".config")
    grep = median_seconds(lambda: run([options.ripgrep, "-l", "-i", "-F", rare, ".claude", ".codex"], home))

    with peak_memory() as first_peak:
        first_list, _ = first_call(home, "list_conversations")
        first_searches = [first_call(home, "search_conversations", query=each["query"]) for each in rare_words]
    first_found = sum(is_first(reply, needle) for (_, reply), needle in zip(first_searches, rare_words, strict=True))
    first_search = max(seconds for seconds, _ in first_searches)
    tenth_seconds, tenth_peak = build(tenth)
    build_seconds, build_peak = build(home)
    index_bytes = size_of(home / ".cache")
    with peak_memory() as serving_peak, Server(home) as server:
        found = sum(is_first(server.call("search_conversations", query=each["query"]), each) for each in needles)
        common_search = median_seconds(lambda: server.call("search_conversations", query=COMMON_WORD))
    command_line = median_seconds(lambda: run([*OURS, "search", rare], home))
    peak = max(first_peak[0], build_peak, serving_peak[0])

    def against_grep(what, seconds, most):
        return row(what, f"{seconds * 1000:.0f} ms", seconds / grep, most, "× ripgrep")

    def count(what, number, of):
        print(f"| {what} | {number} of {of} | | {of} of {of} | {'yes' if number == of else 'NO'} |")
        return number == of

    print(f"| ripgrep over {history_bytes / 1e6:.0f} MB | {grep * 1000:.0f} ms | | | |")
    held = [
        count("planted answers ranked first", found, len(needles)),
        against_grep("word in nearly every conversation", common_search, 0.5),
        count("first search with no index finds a rare word", first_found, len(rare_words)),
        against_grep("the slowest of those first searches", first_search, 20),
        against_grep("first list with no index", first_list, 10),
        against_grep("CLI search, whole process", command_line, 2),
        row("index size", f"{index_bytes / 1e6:.0f} MB", 100 * index_bytes / history_bytes, 40, "%"),
        row("peak memory of any process", "", peak / 1e6, 250, " MB"),
        row(
            "ten times the history: time",
            f"{tenth_seconds:.1f} → {build_seconds:.1f} s",
            build_seconds / tenth_seconds,
            11,
        ),
        row(
            "ten times the history: memory",
            f"{tenth_peak / 1e6:.0f} → {build_peak / 1e6:.0f} MB",
            build_peak / tenth_peak,
            1.5,
        ),
    ]
    sys.stdout.flush()
    if options.agentsview:
        peer = peer_build_seconds(options.agentsview, home)
        held.append(
            row("full index", f"{build_seconds:.1f} s against {peer:.1f} s", build_seconds / peer, 0.5, "× agentsview")
        )
    return held


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ripgrep", default=shutil.which("rg"), required=not shutil.which("rg"))
    parser.add_argument("--only", choices=("index", "calls"))
    parser.add_argument("--agentsview", type=os.path.abspath, help="without it, the build's time is not compared")
    parser.add_argument("--scratch", type=os.path.abspath, help="keeps the corpora for the next run")
    parser.add_argument("--conversations", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(options.scratch or temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        print(f"{len(os.sched_getaffinity(0))} cores at load {os.getloadavg()[0]:.1f}\n")
        print("| | measured | ratio | target | holds |\n|---|---|---|---|---|", flush=True)
        held = measure_index(options, scratch) if options.only != "calls" else []
        if options.only != "index":
            for count, mean_bytes in (
                (options.conversations, MEAN_BYTES),
                (10 * options.conversations, MANY_MEAN_BYTES),
            ):
                held += measure_calls(corpus(scratch, count, mean_bytes), count)
        sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
