"""What a server does by itself when it starts."""

from __future__ import annotations

from contextlib import suppress

from hist_bridge.errors import BridgeError
from hist_bridge.service import search, threads
from hist_bridge.service.bridge import Bridge


def upkeep(bridge: Bridge) -> None:
    with suppress(BridgeError):  # A wrong config is reported by each call.
        threads.refresh_copies(bridge)
        search.start_backlog(bridge)
