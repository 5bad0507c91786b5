"""Time of the session-start hook on a large history, beside a bare Python start.

python benchmarks/hook.py HOME [--cpu] [--no-index]

HOME is a made-up home folder with a large history. It is only read: the benchmark links its files into a folder of its
own. --cpu compares processor time, which is steadier on a busy machine; --no-index skips the slow half.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.claude import ClaudeChat

RUNS = 21
TARGET = 8
COMMAND = [sys.executable, "-c", "from hist_bridge.__main__ import main; main()"]


def plant_stopped_work(home, folder):
    """About 0.5 MB, as the history's other conversations."""
    chat = ClaudeChat(home, folder)
    chat.common["timestamp"] = datetime.now(UTC).isoformat()
    for turn in range(20):
        chat.user(f"Add CSV export, step {turn}.").edit("export.py")
        for _ in range(5):
            chat.shell("pytest -q", "tests/test_export.py ........\n" * 130)
    chat.quota()


def processor_seconds():
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(clock, command, home, folder):
    event = json.dumps({"session_id": "new", "cwd": str(folder), "source": "startup"}).encode()
    env = {"HOME": str(home), "HIST_BRIDGE_HOOK_SECONDS": "60"}
    began = clock()
    done = subprocess.run(command, input=event, env=env, cwd=folder, capture_output=True, check=True)
    assert not done.stderr, done.stderr
    return clock() - began, bool(done.stdout)


def compare(clock, home, label):
    hook = [*COMMAND, "hook", "codex"]
    cases = {"bare": ([sys.executable, "-c", "pass"], "idle"), "silent": (hook, "idle"), "speaking": (hook, "stopped")}
    # Taking turns spreads any other load over all three.
    runs = [{name: timed(clock, c, home, home / folder) for name, (c, folder) in cases.items()} for _ in range(RUNS)]
    assert all(run["speaking"][1] and not run["silent"][1] for run in runs)
    seconds = {name: statistics.median(run[name][0] for run in runs) for name in cases}
    bare = seconds.pop("bare")
    figures = ", ".join(f"{name} {each * 1000:.0f} ms = {each / bare:.1f}x" for name, each in seconds.items())
    print(f"{label}: bare Python {bare * 1000:.0f} ms; {figures} (target {TARGET}x)")
    return max(seconds.values()) / bare


def link_or_copy(original, copy):
    """Opening a database can change it."""
    (os.link if original.endswith(".jsonl") else shutil.copy2)(original, copy)


def main():
    history = Path(sys.argv[1]).resolve()
    clock = processor_seconds if "--cpu" in sys.argv else time.perf_counter
    with tempfile.TemporaryDirectory(dir=history.parent) as folder:
        home = Path(folder, "home")
        shutil.copytree(history, home, copy_function=link_or_copy, ignore=shutil.ignore_patterns(".cache"))
        for name in ("idle", "stopped"):
            (home / name).mkdir()
        plant_stopped_work(home, home / "stopped")
        ratios = [compare(clock, home, "no index")]
        if "--no-index" not in sys.argv:
            subprocess.run([*COMMAND, "index"], env={"HOME": str(home)}, capture_output=True, check=True)
            ratios.append(compare(clock, home, "indexed"))
    return max(ratios) > TARGET


if __name__ == "__main__":
    sys.exit(main())
