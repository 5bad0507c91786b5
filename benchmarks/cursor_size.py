"""A small and a huge Cursor database: listed, summarized and paged through the real stdio server under a memory cap.

python benchmarks/cursor_size.py [--megabytes 5120] [--folder DIR]

Linux only, with the cap and the peak of size.py. The same chats are in both databases, which stay open in a writer
that commits before every timed load, so that nothing known of the database still holds. In the huge one, about 40% is
bubbles, 2% roots, 8% one very long chat and the rest model-side blobs. The page cache is warm.
"""

import argparse
import json
import random
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

from size import CAP, WORDS, call, peak_bytes, server

from hist_bridge.config import Settings
from hist_bridge.history import History

PROBES = 15
BUBBLES = 300
START = 1_777_885_200
SCHEMA = """
PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-200000;
CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE composerHeaders (composerId TEXT PRIMARY KEY, workspaceId TEXT, isSubagent INTEGER, value TEXT);
"""


class Writer:
    def __init__(self, home):
        self.home = home
        self.path = home / ".config/Cursor/User/globalStorage/state.vscdb"
        self.path.parent.mkdir(parents=True)
        self.db = sqlite3.connect(self.path)
        self.db.executescript(SCHEMA)
        self.random = random.Random(1)
        self.outputs = [json.dumps(self.prose(5000))[1:-1] for _ in range(50)]
        self.blob = self.random.randbytes(16 << 10)
        self.clock = START
        self.chats = []

    def prose(self, chars):
        return "\n".join(" ".join(self.random.choices(WORDS, k=12)) for _ in range(chars // 60 + 1))[:chars]

    def new_id(self):
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def put(self, key, value):
        self.db.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (key, value))

    def bubble(self, place):
        turn, step = divmod(place, 20)
        if step in (0, 19):
            words = f"Part {turn + 1} is done." if step else f"Work on part {turn + 1}."
            return {"type": 2 if step else 1, "text": f"{words} {self.prose(200)}"}
        params = json.dumps({"command": f"sed -n '1,90p' src/part{turn}_{step}.py" if step > 1 else "pytest -q"})
        tool = {"name": "run_terminal_command_v2", "status": "completed", "params": params, "toolCallBinary": "A" * 900}
        # No two are the same, or only the first would be searched for secrets.
        result = f'{{"output": "{self.random.choice(self.outputs)} {place}", "notInterrupted": true}}'
        return {"type": 2, "text": "", "toolFormerData": tool | {"result": result}}

    def chat(self, bubbles=BUBBLES, blobs=160):
        self.chats.append(id_ := self.new_id())
        order = []
        for place in range(bubbles):
            self.clock += 1
            order.append({"bubbleId": self.new_id()})
            created = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(self.clock))
            bubble = order[-1] | self.bubble(place) | {"createdAt": created}
            self.put(f"bubbleId:{id_}:{bubble['bubbleId']}", json.dumps(bubble, ensure_ascii=False))
            if place < blobs:
                self.put(f"agentKv:blob:{self.random.randbytes(32).hex()}", self.blob)
        head = {"name": f"Chat {len(self.chats)}", "workspaceIdentifier": {"id": "w", "uri": {"fsPath": "/srv/app"}}}
        root = head | {"fullConversationHeadersOnly": order, "status": "completed", "conversationState": "A" * 80_000}
        self.put(f"composerData:{id_}", json.dumps(root))
        self.db.execute("INSERT INTO composerHeaders VALUES (?, 'w', 0, ?)", (id_, json.dumps(head)))
        self.db.commit()

    def fill(self, megabytes):
        """The first chats are the same whatever the size. The long one is the last."""
        for _ in range(PROBES):
            self.chat()
        long_bubbles = (megabytes << 20) * 8 // 100 // 7000 // 20 * 20
        while self.path.stat().st_size < (megabytes << 20) - long_bubbles * 7000:
            self.chat()
        self.chat(max(long_bubbles, BUBBLES))
        self.db.execute("PRAGMA journal_mode=WAL")

    def commit_something(self):
        with self.db:
            self.db.execute("INSERT INTO ItemTable VALUES ('window.state', ?)", (self.new_id(),))


def timed_load(writer, id_):
    """Finding and loading one chat, by a reader that knows nothing yet."""
    home = writer.home
    history = History(Settings({}, "linux", home, home, home, home, home, home))
    writer.commit_something()
    began = time.perf_counter()
    conversation = history.load(history.find("cursor", id_), subagents=True)
    seconds = time.perf_counter() - began
    if conversation.turns != BUBBLES // 20:
        sys.exit("A loaded chat does not match the database.")
    return seconds


def through_server(name, writer):
    long = {"source": "cursor", "id": writer.chats[-1]}
    with server(writer.home) as process:
        listing, first_list = call(process, "list_conversations")
        writer.commit_something()
        _, next_list = call(process, "list_conversations")
        loads = []
        for id_ in writer.chats[:PROBES]:
            writer.commit_something()
            loads.append(call(process, "get_conversation", source="cursor", id=id_)[1])
        text, first_page = call(process, "get_conversation", format="json", **long)
        page = json.loads(text)
        text, second_page = call(process, "get_conversation", format="json", page=page["nextPage"], **long)
        card, summarized = call(process, "summarize_conversation", **long)
        peak = peak_bytes(process)
    last = page["messages"][-1]
    follows = json.loads(text)["messages"][-1]["index"] in (page["messages"][0]["index"] - n for n in (0, 1))
    if not (long["id"] in listing and follows and f"Part {last['turn']} is done" in card):
        sys.exit(f"{name}: a reply does not match the database")
    print(
        f"{name}: {writer.path.stat().st_size / 1e6:,.0f} MB, {len(writer.chats):,} chats; "
        f"peak RSS {peak / 1e6:.0f} MB (cap {CAP / 1e6:.0f}); first list {first_list:.2f} s, "
        f"list after a commit {next_list:.2f} s; longest chat ({last['index'] + 1:,} messages): first page "
        f"{first_page:.2f} s, second page {second_page / first_page:.3f}x the first, card {summarized:.2f} s",
        flush=True,
    )
    return peak, statistics.median(loads)


def report(what, small, big):
    print(f"{what}: {big / small:.2f}x, huge over small ({big * 1000:.1f} ms, {small * 1000:.1f} ms)", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=5120, help="size of the huge database")
    parser.add_argument("--folder", default=tempfile.gettempdir(), help="where the made-up homes go")
    options = parser.parse_args()
    if shutil.disk_usage(options.folder).free < (2 * options.megabytes + 500) << 20:
        sys.exit(f"{options.folder} has too little room for the database and its index.")
    with tempfile.TemporaryDirectory(dir=options.folder, ignore_cleanup_errors=True) as folder:
        small, big = Writer(Path(folder, "small")), Writer(Path(folder, "huge"))
        with closing(small.db), closing(big.db):
            small.fill(0)
            big.fill(options.megabytes)
            pairs = [(timed_load(small, id_), timed_load(big, id_)) for id_ in small.chats[:PROBES] * 3]
            report(f"find and load one chat, median of {len(pairs)}", *map(statistics.median, zip(*pairs, strict=True)))
            peaks, loads = zip(through_server("small", small), through_server("huge", big), strict=True)
            report(f"get_conversation while the index is built, median of {PROBES}", *loads)
    return max(peaks) > CAP


if __name__ == "__main__":
    sys.exit(main())
