"""`hook HOST`. It runs at every start of an agent, so it imports little, and never fails or waits."""

from __future__ import annotations

import gc
import json
import os
import sys
import threading

_DEADLINE_SECONDS = 0.9
_DEADLINE_VARIABLE = "HIST_BRIDGE_HOOK_SECONDS"
_MAX_INPUT_BYTES = 16 << 20  # Some hosts send the first prompt along.


def run_hook(host_name: str) -> None:
    watchdog = threading.Timer(_deadline(), _give_up)
    watchdog.daemon = True
    watchdog.start()
    gc.disable()
    try:
        if reply := _reply(host_name):
            # ASCII, so that it reads the same in any console code page.
            os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")
    except Exception as error:
        # Hosts keep a successful hook's stderr to their logs. `doctor` explains a wrong config.
        print(f"hist-bridge hook: gave up on {type(error).__name__}. Run `hist-bridge doctor`.", file=sys.stderr)
    gc.freeze()  # Or the interpreter walks every object once more as it exits.


def _deadline() -> float:
    given = os.environ.get(_DEADLINE_VARIABLE, "").strip()
    return int(given) if given.isdecimal() and len(given) < 4 else _DEADLINE_SECONDS


def _give_up() -> None:
    try:
        os.write(2, f"hist-bridge hook: out of time. {_DEADLINE_VARIABLE}=3 gives a slow machine more.\n".encode())
    finally:
        os._exit(0)


def _reply(host_name: str) -> dict[str, object] | None:
    from hist_bridge.config import default_settings
    from hist_bridge.history import History, configured
    from hist_bridge.hosts import registry
    from hist_bridge.service.arrival import notice_for

    sent = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_INPUT_BYTES)
    settings = configured(default_settings())
    host = registry.named(registry.installations(settings), host_name)[0]
    start = host.session_start(json.loads(sent.strip() or b"{}"))
    notice = start and notice_for(History(settings), host, start)
    return host.hook_reply(notice) if notice else None
