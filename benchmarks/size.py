"""Huge Codex rollouts under a memory cap: each is listed, summarized and paged through the real stdio server.

python benchmarks/size.py [--megabytes 2048] [--output-chars 16000] [--folder DIR] [--only WORD]

Linux only. The cap is RLIMIT_DATA, which the server's indexing workers inherit; the peak is the server's own VmHWM.
An outline costs memory by the message, so `--output-chars` sets how hard the case is: shorter outputs, more messages.
"""

import argparse
import base64
import json
import random
import resource
import select
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from functools import partial
from pathlib import Path

CAP = 500_000_000
PATIENCE_SECONDS = 240
LONG_LINE = 54 << 20
PIPED_BYTES = 260_000_000
PIPED_OUTPUT_CHARS = 1_000_000
COMMANDS_PER_TURN = 10
WORDS = "alpha build cache delta error fetch graph index merge parse query route shard token value 缓存 索引".split()  # noqa: SIM905
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


class Rollout:
    """A paginated rollout in code mode, where each output is stored twice."""

    def __init__(self, home, output_chars):
        self.random = random.Random(1)
        self.id = str(uuid.UUID(int=self.random.getrandbits(128)))
        self.path = home / ".codex/sessions/2026/05/04" / f"rollout-2026-05-04T09-00-00-{self.id}.jsonl"
        self.path.parent.mkdir(parents=True)
        self.file = self.path.open("wb")
        self.ordinal = self.turns = 0
        self.outputs = [self.prose(output_chars) for _ in range(50)]
        self.write("session_meta", id=self.id, cwd="/srv/app", source="cli", history_mode="paginated")

    def prose(self, chars):
        lines = (" ".join(self.random.choices(WORDS, k=12)) for _ in range(chars // 60 + 1))
        return "\n".join(lines)[:chars]

    def write(self, kind, /, **payload):
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(1_777_885_200 + self.ordinal))
        record = {"timestamp": stamp, "ordinal": self.ordinal, "type": kind, "payload": payload}
        self.file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
        self.ordinal += 1

    def item(self, kind, **fields):
        self.write("event_msg", type="item_completed", item={"type": kind, "id": f"exec-{self.ordinal}", **fields})

    def say(self, role, text):
        self.write("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])
        self.item("UserMessage" if role == "user" else "AgentMessage", content=[{"type": "text", "text": text}])

    def command(self, command, output):
        call_id = f"call_{self.ordinal}"
        script = f"const r = await tools.exec_command({{cmd: {json.dumps(command)}}});\ntext(r.output);"
        self.write("response_item", type="custom_tool_call", name="exec", call_id=call_id, input=script)
        self.item("CommandExecution", command=["bash", "-lc", command], aggregated_output=output, exit_code=0)
        parts = [{"type": "input_text", "text": text} for text in ("Script completed\nOutput:\n", output[:40_000])]
        self.write("response_item", type="custom_tool_call_output", call_id=call_id, output=parts)

    def turn(self, extra=None):
        self.turns += 1
        self.write("event_msg", type="task_started", turn_id=str(uuid.UUID(int=self.turns)))
        self.write("turn_context", cwd="/srv/app", model="gpt-test")
        self.say("user", f"Work on part {self.turns}: {self.prose(120)}")
        for step in range(COMMANDS_PER_TURN):
            command = f"sed -n '1,400p' src/part{self.turns}_{step}.py" if step else "pytest -q"
            # No two are the same, or only the first would be searched for secrets.
            self.command(command, f"{self.random.choice(self.outputs)}\n{self.turns}.{step}")
        if extra:
            extra(self)
        self.say("assistant", reply := f"Part {self.turns} is done. {self.prose(400)}")
        self.write("event_msg", type="task_complete", last_agent_message=reply)


def screenshots(rollout):
    picture = base64.b64encode(rollout.random.randbytes(LONG_LINE // 18 * 3 // 4)).decode()
    content = [{"type": "input_image", "image_url": f"data:image/png;base64,{picture}"}] * 18
    rollout.write("compacted", message="", replacement_history=[{"role": "user", "content": content}])


def long_output(mark, rollout):
    """One character decides whether Python holds the text in one, two or four bytes a character."""
    block = rollout.prose(100_000).encode("ascii", "ignore").decode() + mark
    rollout.command("make verbose", block * (LONG_LINE // len(json.dumps(block, ensure_ascii=False).encode()) + 1))


def piped(rollout):
    """A pipe hides the exit code, so a card must read each of these outputs. No two are the same."""
    output = rollout.prose(PIPED_OUTPUT_CHARS)
    while rollout.file.tell() < PIPED_BYTES:
        part = rollout.turns
        command = f"pytest tests/test_part{part}.py 2>&1 | tail -n 50000"
        failure = f"\nFAILED tests/test_part{part}.py::test_total - assert 1 == 2\n1 failed in 0.12s"
        rollout.turn(partial(Rollout.command, command=command, output=output + failure))


def huge(rollout, megabytes):
    while rollout.file.tell() < megabytes << 20:
        rollout.turn()


def around(rollout, extra):
    for turn in range(20):
        rollout.turn(extra if turn == 18 else None)


@contextmanager
def server(home):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    command = [sys.executable, "-m", "hist_bridge", "serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = {"HOME": str(home), "TMPDIR": str(home)}
    with subprocess.Popen(command, env=env, cwd=home, preexec_fn=cap, **pipes) as process:  # noqa: PLW1509
        send(process, id=0, method="initialize", params=HELLO)
        process.stdout.readline()
        send(process, method="notifications/initialized")
        yield process


def send(process, **message):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    process.stdin.flush()


def call(process, tool, **arguments):
    """The reply, and the seconds that it took."""
    began = time.perf_counter()
    send(process, id=1, method="tools/call", params={"name": tool, "arguments": arguments})
    if not select.select([process.stdout], [], [], PATIENCE_SECONDS)[0]:
        process.kill()
        sys.exit(f"{tool} got no answer in {PATIENCE_SECONDS} s")
    result = json.loads(process.stdout.readline() or "{}").get("result")
    if not result or result.get("isError"):
        sys.exit(f"{tool} failed: {result or 'the server died'}")
    return result["content"][0]["text"], time.perf_counter() - began


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text(encoding="utf-8")
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def measure(name, home, rollout):
    ref = {"source": "codex", "id": rollout.id}
    with server(home) as process:
        listing, listed = call(process, "list_conversations")
        text, first = call(process, "get_conversation", format="json", **ref)
        page = json.loads(text)
        text, second = call(process, "get_conversation", format="json", page=page["nextPage"], **ref)
        card, summarized = call(process, "summarize_conversation", **ref)
        call(process, "get_conversation", turns=str(rollout.turns - 1), **ref)
        peak = peak_bytes(process)
    last = page["messages"][-1]
    follows = json.loads(text)["messages"][-1]["index"] in (page["messages"][0]["index"] - n for n in (0, 1))
    if not (rollout.id in listing and last["turn"] == rollout.turns and follows and f"Part {rollout.turns} " in card):
        sys.exit(f"{name}: a reply does not match the rollout")
    print(
        f"{name}: {rollout.path.stat().st_size / 1e6:,.0f} MB, {last['index'] + 1:,} messages; "
        f"peak RSS {peak / 1e6:.0f} MB (cap {CAP / 1e6:.0f}); list {listed:.2f} s, first page {first:.2f} s, "
        f"second page {second / first:.4f}x the first, card after them {summarized:.2f} s",
        flush=True,
    )
    return peak <= CAP


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=2048, help="size of the huge rollout")
    parser.add_argument("--output-chars", type=int, default=16_000, help="length of each command's output")
    parser.add_argument("--folder", default=tempfile.gettempdir(), help="where the made-up home goes")
    parser.add_argument("--only", default="", metavar="WORD", help="the cases whose name has this word")
    options = parser.parse_args()
    if shutil.disk_usage(options.folder).free < (2 * options.megabytes + 500) << 20:
        sys.exit(f"{options.folder} has too little room for the rollout and its index.")
    cases = {
        "54 MB line of screenshots": lambda rollout: around(rollout, screenshots),
        "54 MB line of ASCII": lambda rollout: around(rollout, partial(long_output, ".")),
        "54 MB line with Chinese": lambda rollout: around(rollout, partial(long_output, "好")),
        "54 MB line with emoji": lambda rollout: around(rollout, partial(long_output, "✅🚀")),
        "outputs behind a pipe": piped,
        "huge rollout": lambda rollout: huge(rollout, options.megabytes),
    }
    held = []
    for name, fill in cases.items():
        if options.only not in name:
            continue
        with tempfile.TemporaryDirectory(dir=options.folder, ignore_cleanup_errors=True) as folder:
            rollout = Rollout(Path(folder), options.output_chars)
            with rollout.file:
                fill(rollout)
            held.append(measure(name, Path(folder), rollout))
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
