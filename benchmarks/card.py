"""Measure the card: its size beside the transcript's, and its time beside a bare orjson pass over the file.

    python benchmarks/card.py size HOME [--min-kb 500]   every conversation whose file is at least that large
    python benchmarks/card.py time HOME [--grow-to MB]   the largest JSONL conversation

HOME is a home folder that holds histories; give a copy. `--grow-to` first joins HOME's Claude Code transcripts into one
conversation of that size, in a temporary folder. None is repeated, since a cache would then help. The documented figure
is for 47 MB of the home that public_home.py makes of entireio/cli, entireio/git-sync and EntityProcess/agentv.
Exits 1 if the time's target is missed.
"""

import argparse
import gc
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import orjson

from hist_bridge.config import default_settings
from hist_bridge.history import History
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.reading import View, get_conversation
from hist_bridge.service.request import Request
from hist_bridge.shell.flow import flow_of
from hist_bridge.shell.programs import identify
from hist_bridge.sources.base import Ref

TIME_TARGET = 6
ROUNDS = 9


def conversations(home: Path) -> list[Ref]:
    """Largest first."""
    os.environ.clear()
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(home.resolve())
    refs = [found.ref for found in History(default_settings()).survey().conversations]
    return sorted(refs, key=lambda ref: -ref.size)


def render(ref: Ref, form: str) -> bytes:
    """With nothing remembered from an earlier call."""
    with closing(Bridge(default_settings())) as bridge:
        return "".join(
            get_conversation(Request(bridge, is_tool_call=form == "summary"), ref.source, ref.id, View(form))
        ).encode()


def sizes(home: Path, least: int) -> None:
    to_transcript, to_whole = [], []
    print(f"{'conversation':<16}{'file':>11}{'all text':>11}{'transcript':>11}{'card':>7}")
    for ref in (ref for ref in conversations(home) if ref.size >= least):
        card, transcript = len(render(ref, "summary")), len(render(ref, "markdown"))
        messages = History(default_settings()).load(ref).messages
        whole = sum(len(message.text.read().encode()) for message in messages if message.kind != "reasoning")
        to_transcript.append(transcript / card)
        to_whole.append(whole / card)
        print(f"{ref.source + ':' + ref.id[:8]:<16}{ref.size:>11,}{whole:>11,}{transcript:>11,}{card:>7,}")
    median = statistics.median(to_transcript)
    print(f"median card: 1/{median:.1f} of the transcript that `get` prints")
    print(f"median card: 1/{statistics.median(to_whole):.1f} of all text, with no tool output shortened")


def grow(home: Path, folder: Path, size: int) -> None:
    transcripts = sorted(path for path in home.glob(".claude/projects/*/*.jsonl") if "agent-" not in path.name)
    lines = (line for path in transcripts for line in path.read_bytes().splitlines() if b'"uuid"' in line)
    # In the first transcript's folder: a file anywhere else is taken to have been moved, and is searched for where to.
    target = folder / transcripts[0].relative_to(home).with_name("00000000-0000-4000-8000-000000000000.jsonl")
    target.parent.mkdir(parents=True)
    with target.open("wb") as file:
        for number, line in enumerate(filter(is_json, lines)):
            record = orjson.loads(line)
            record |= {"uuid": f"r{number}", "parentUuid": f"r{number - 1}" if number else None}
            record.pop("logicalParentUuid", None)
            file.write(orjson.dumps(record) + b"\n")
            if file.tell() >= size:
                return
    sys.exit(f"{home} has less than {size / 1e6:.0f} MB of Claude Code transcripts.")


def is_json(line: bytes) -> bool:
    try:
        orjson.loads(line)
    except orjson.JSONDecodeError:
        return False
    return True


def seconds(work: Callable[[], object]) -> float:
    # Or each round would find the commands of the round before already parsed.
    flow_of.cache_clear()
    identify.cache_clear()
    gc.collect()  # Or a round would pay for freeing the one before.
    start = time.process_time()
    work()
    return time.process_time() - start


def timing(home: Path) -> bool:
    ref = next(ref for ref in conversations(home) if ref.path.endswith(".jsonl"))

    gc.set_threshold(50_000)  # As the program's entry point does.

    def bare() -> None:
        with open(ref.path, "rb") as file:
            for line in file:
                orjson.loads(line)

    jobs = {
        "orjson": bare,
        "load": lambda: History(default_settings()).load(ref),
        "card, load included": lambda: render(ref, "summary"),
    }
    rounds = [[seconds(job) for job in jobs.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print(f"{ref.source}, {ref.size / 1e6:.1f} MB; CPU time, median of {ROUNDS} interleaved rounds")
    for name, median in zip(jobs, medians, strict=True):
        print(f"{name:<20}{median * 1000:>7.0f} ms{median / medians[0]:>7.2f}x")
    print(f"target: {TIME_TARGET}x")
    return medians[-1] <= TIME_TARGET * medians[0]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("size", "time"))
    parser.add_argument("home", type=Path)
    parser.add_argument("--min-kb", type=int, default=500)
    parser.add_argument("--grow-to", type=int, metavar="MB")
    arguments = parser.parse_args()
    if arguments.measure == "size":
        sizes(arguments.home, arguments.min_kb * 1000)
        return True
    if not arguments.grow_to:
        return timing(arguments.home)
    with tempfile.TemporaryDirectory() as folder:
        grow(arguments.home, Path(folder), arguments.grow_to * 1_000_000)
        return timing(Path(folder))


if __name__ == "__main__":
    sys.exit(not main())
