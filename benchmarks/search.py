"""Search and indexing beside ripgrep and agentsview, as ratios in one run. Linux only.

    python benchmarks/search.py --make-corpus PATH --ripgrep PATH [--agentsview PATH] [--scratch FOLDER]

The corpus maker is called as `PATH HOME --conversations N`. It fills a made-up home folder, and lists the answers that
it planted in `needles.json`. Every program runs with a bare environment, and agentsview also without a network.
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
from contextlib import contextmanager, suppress
from pathlib import Path

OURS = [sys.executable, "-m", "hist_bridge"]
COMMON_WORD = "timeout"
RUNS = 21


def environment(home, **more):
    return {"HOME": str(home), "PATH": os.defpath, **more}


def median_seconds(action, runs=RUNS):
    action()
    return statistics.median(timed(action)[0] for _ in range(runs))


def timed(action):
    start = time.perf_counter()
    result = action()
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


@contextmanager
def server(home):
    """Yields a function that calls a tool over stdio."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*OURS, "serve"], env=environment(home), cwd=home, **pipes) as process:

        def send(**message):
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            process.stdin.flush()

        def call(tool, **arguments):
            send(id=1, method="tools/call", params={"name": tool, "arguments": arguments})
            return json.loads(json.loads(process.stdout.readline())["result"]["content"][0]["text"])

        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        send(id=0, method="initialize", params=hello)
        process.stdout.readline()
        send(method="notifications/initialized")
        yield call


def corpus(maker, scratch, conversations):
    home = scratch / f"c{conversations}"
    if not (home / "needles.json").exists():
        run([sys.executable, maker, home, "--conversations", str(conversations)], scratch)
    return home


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
    with server(home) as call:
        return timed(lambda: call(tool, **arguments))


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


def measure(options, scratch):
    home = corpus(options.make_corpus, scratch, options.conversations)
    tenth = corpus(options.make_corpus, scratch, options.conversations // 10)
    needles = json.loads((home / "needles.json").read_bytes())["needles"]
    rare_words = [needle for needle in needles if needle["kind"] in ("word", "oldest")]
    rare = rare_words[0]["query"]
    history_bytes = size_of(home / ".claude", home / ".codex", home / ".config")
    grep = median_seconds(lambda: run([options.ripgrep, "-l", "-i", "-F", rare, ".claude", ".codex"], home))
    print(
        f"{options.conversations} conversations, {history_bytes / 1e6:.0f} MB; ripgrep {grep * 1000:.0f} ms; ", end=""
    )
    print(f"{len(os.sched_getaffinity(0))} cores at load {os.getloadavg()[0]:.1f}\n", flush=True)

    with peak_memory() as first_peak:
        first_list, _ = first_call(home, "list_conversations")
        first_searches = [first_call(home, "search_conversations", query=each["query"]) for each in rare_words]
    first_found = sum(is_first(reply, needle) for (_, reply), needle in zip(first_searches, rare_words, strict=True))
    first_search = max(seconds for seconds, _ in first_searches)
    tenth_seconds, tenth_peak = build(tenth)
    build_seconds, build_peak = build(home)
    index_bytes = size_of(home / ".cache")
    with peak_memory() as serving_peak, server(home) as call:
        found = sum(is_first(call("search_conversations", query=needle["query"]), needle) for needle in needles)
        rare_search = median_seconds(lambda: call("search_conversations", query=rare))
        listing = median_seconds(lambda: call("list_conversations", limit=20))
        common_search = median_seconds(lambda: call("search_conversations", query=COMMON_WORD))
    command_line = median_seconds(lambda: run([*OURS, "search", rare], home))
    peak = max(first_peak[0], build_peak, serving_peak[0])

    def against_grep(what, seconds, most):
        return row(what, f"{seconds * 1000:.0f} ms", seconds / grep, most, "× ripgrep")

    def count(what, number, of):
        print(f"| {what} | {number} of {of} | | {of} of {of} | {'yes' if number == of else 'NO'} |")
        return number == of

    print("| | measured | ratio | target | holds |\n|---|---|---|---|---|")
    held = [
        count("planted answers ranked first", found, len(needles)),
        against_grep("rare word over MCP", rare_search, 0.2),
        against_grep("list of 20 over MCP", listing, 0.2),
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
    return all(held)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--make-corpus", type=os.path.abspath, required=True)
    parser.add_argument("--ripgrep", type=os.path.abspath, required=True)
    parser.add_argument("--agentsview", type=os.path.abspath, help="without it, the build's time is not compared")
    parser.add_argument("--scratch", type=os.path.abspath, help="keeps the corpora for the next run")
    parser.add_argument("--conversations", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(options.scratch or temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        sys.exit(0 if measure(options, scratch) else 1)


if __name__ == "__main__":
    main()
