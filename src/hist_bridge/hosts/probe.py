"""Start a registered server as its host would, and ask for its tools."""

from __future__ import annotations

import contextlib
import json
import queue
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any, NamedTuple

from hist_bridge.errors import BridgeError
from hist_bridge.hosts.mcp_host import Registration

HANDSHAKE_SECONDS = 30.0
"""As long as the hosts wait."""
_EXIT_SECONDS = 5
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}}


class Started(NamedTuple):
    tools: list[str]
    seconds: float


def probe(registration: Registration, cwd: Path, timeout: float = HANDSHAKE_SECONDS) -> Started:
    """Raises `BridgeError` with the reason why it does not start."""
    if not registration.command:
        raise BridgeError("its entry has no command")
    program, *arguments = registration.command
    # Windows would search our PATH, not the server's, and only for an .exe.
    command = [shutil.which(program, path=registration.env.get("PATH", "")) or program, *arguments]
    begun, pipe = time.monotonic(), subprocess.PIPE
    with tempfile.TemporaryFile() as log:
        try:
            server = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=registration.env, cwd=cwd)
        except (OSError, ValueError) as error:
            raise BridgeError(f"{registration.command[0]}: {getattr(error, 'strerror', error)}") from None
        assert server.stdin
        assert server.stdout
        answer: queue.SimpleQueue[list[str] | None] = queue.SimpleQueue()
        threading.Thread(target=_ask, args=(server.stdin, server.stdout, answer), daemon=True).start()
        try:
            tools = answer.get(timeout=timeout)
            seconds = time.monotonic() - begun
        except queue.Empty:
            server.kill()
            raise BridgeError(f"it gave no answer in {timeout:g} s") from None
        finally:
            _stop(server, server.stdin)
        if tools is None:
            log.seek(0)
            lines = log.read().decode(errors="replace").strip().splitlines()
            raise BridgeError(lines[-1].strip() if lines else "it does not answer as an MCP server")
    return Started(tools, seconds)


def _ask(requests: IO[bytes], replies: IO[bytes], answer: queue.SimpleQueue[list[str] | None]) -> None:
    def send(**message: object) -> None:
        requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        requests.flush()

    def result() -> Any:
        return next(reply for reply in map(json.loads, replies) if "id" in reply)["result"]

    with replies:
        try:
            send(id=1, method="initialize", params=_HELLO)
            result()
            send(method="notifications/initialized")
            send(id=2, method="tools/list")
            answer.put([tool["name"] for tool in result()["tools"]])
        except (OSError, ValueError, LookupError, TypeError, StopIteration):
            answer.put(None)


def _stop(server: subprocess.Popen[bytes], requests: IO[bytes]) -> None:
    with contextlib.suppress(OSError):
        requests.close()
    try:
        server.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
