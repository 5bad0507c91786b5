"""Check the config, every source and host, and our own stores. Each problem comes with its fix."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from hist_bridge.errors import BridgeError
from hist_bridge.history import History
from hist_bridge.hosts import registry
from hist_bridge.service import hiding
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.doctor.hosts import check_host
from hist_bridge.service.doctor.report import Check
from hist_bridge.service.doctor.sources import check_source
from hist_bridge.service.doctor.stores import check_index, check_keeping, check_thread_store


def examine(bridge: Bridge) -> Iterator[Check]:
    """One at a time, since some take seconds. Nothing of a host's or a source's is changed."""
    path = bridge.defaults.config_file
    config = Check("config", "config", f"{path}{'' if os.path.lexists(path) else ' (none, so the defaults hold)'}")
    config.facts["path"] = str(path)
    try:
        history = bridge.history
    except BridgeError as error:
        config.fail(str(error), "Correct or remove the file. Every tool fails until then; the checks below ignore it.")
        history = History(bridge.defaults)
    is_configured = not config.problems
    for finding in hiding.findings(bridge) if is_configured else ():
        config.warn_with_remedy(finding)
    yield config
    for source in history.sources.values():
        yield check_source(history, source)
    # Before any server starts, since a server mends and fills the index.
    stores = [check_index(bridge, checked=is_configured), check_thread_store(bridge), check_keeping(bridge)]
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(check_host, registry.installations(history.settings))
    yield from stores
