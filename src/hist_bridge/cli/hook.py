"""`hook HOST`. It runs at every start of an agent, so it imports little, and never fails or waits."""

from __future__ import annotations

import gc
import json
import os
import sys
import threading
from typing import NoReturn

_DEADLINE_SECONDS = 0.9
_DEADLINE_VARIABLE = "HIST_BRIDGE_HOOK_SECONDS"
_MAX_INPUT_BYTES = 16 << 20  # Some hosts send the first prompt along.


def run_hook(host_name: str) -> NoReturn:
    watchdog = threading.Timer(_deadline(), _leave, [f"out of time. {_DEADLINE_VARIABLE}=3 gives a slow machine more."])
    watchdog.daemon = True
    watchdog.start()
    gc.disable()
    try:
        if reply := _reply(host_name):
            # ASCII, so that it reads the same in any console code page.
            os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")
    except Exception as error:
        # Hosts keep a successful hook's stderr to their logs. `doctor` explains a wrong config.
        _leave(f"gave up on {type(error).__name__}. Run `hist-bridge doctor`.")
    _leave()


def _deadline() -> float:
    given = os.environ.get(_DEADLINE_VARIABLE, "").strip()
    return int(given) if given.isdecimal() and len(given) < 4 else _DEADLINE_SECONDS


def _leave(complaint: str = "") -> NoReturn:
    """At once and from any thread. Nothing is buffered, and the host need not wait while every object is freed."""
    try:
        if complaint:
            os.write(2, f"hist-bridge hook: {complaint}\n".encode())
    finally:
        os._exit(0)


def _reply(host_name: str) -> dict[str, object] | None:
    from hist_bridge.config import default_settings
    from hist_bridge.hosts import registry
    from hist_bridge.service.arrival import notice_for
    from hist_bridge.sources.registry import configured

    sent = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_INPUT_BYTES)
    settings = configured(default_settings())
    host = registry.first_named(settings, host_name)
    start = host.session_start(json.loads(sent.strip() or b"{}"))
    notice = start and notice_for(settings, host, start)
    return host.hook_reply(notice) if notice else None
