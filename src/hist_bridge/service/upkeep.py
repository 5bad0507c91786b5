"""What a server does by itself."""

from __future__ import annotations

import time
from contextlib import suppress

from hist_bridge.cancellation import pause
from hist_bridge.errors import BridgeError
from hist_bridge.service import search, threads
from hist_bridge.service.bridge import Bridge

_SHORTEST_PAUSE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 300
_PAUSE_PER_WORK = 200  # So looking for changes takes half a percent of a core.


def upkeep(bridge: Bridge) -> None:
    """Until it is cancelled. A wrong config is for each call to report, and a full disk for `hist-bridge keep`."""
    from hist_bridge.saving import SavedCopies
    from hist_bridge.service.keeping import BackgroundCopier, mask_again

    with suppress(BridgeError):
        threads.refresh_copies(bridge)
        search.start_backlog(bridge)
    copier = BackgroundCopier(bridge)
    with suppress(BridgeError, OSError):
        copier.run_once()
    with suppress(BridgeError):
        mask_again(SavedCopies(bridge.history))
    spent = 0.0
    while True:
        pause(min(max(spent * _PAUSE_PER_WORK, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))
        started = time.thread_time()
        with suppress(BridgeError, OSError):
            copier.run_once()
        spent = time.thread_time() - started
