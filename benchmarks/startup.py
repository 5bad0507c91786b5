"""Time from a server's start to its answer to `tools/list`, beside a bare `MCPServer` with one tool.

python benchmarks/startup.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time

RUNS = 21
TARGET = 1.15
BARE = """
from mcp.server import MCPServer

server = MCPServer("bare")

@server.tool()
def echo(text: str) -> str:
    return text

server.run()
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def seconds_to_tools(arguments, home):
    began = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *arguments], env={"HOME": home}, cwd=home, **pipes) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        send(id=1, method="initialize", params=HELLO)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        tools = json.loads(server.stdout.readline())["result"]["tools"]
        return time.perf_counter() - began, len(json.dumps(tools, ensure_ascii=False, separators=(",", ":")).encode())


def main():
    with tempfile.TemporaryDirectory() as home:
        # Taking turns spreads any other load over both.
        runs = [
            (seconds_to_tools(["-c", BARE], home), seconds_to_tools(["-m", "hist_bridge", "serve"], home))
            for _ in range(RUNS)
        ]
    bare, ours = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
    print(f"bare {bare * 1000:.0f} ms, hist-bridge {ours * 1000:.0f} ms: {ours / bare:.2f}x (target {TARGET}x)")
    print(f"the eleven tools take {runs[0][1][1]:,} bytes")
    return ours / bare > TARGET


if __name__ == "__main__":
    sys.exit(main())
