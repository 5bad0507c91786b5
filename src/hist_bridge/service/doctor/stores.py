"""Whether our own index and thread store are sound, and whether conversations are about to be lost."""

from __future__ import annotations

from hist_bridge.errors import BridgeError
from hist_bridge.render.quoting import counted
from hist_bridge.service import keeping, search, threads
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.doctor.report import Check


def check_index(bridge: Bridge, checked: bool) -> Check:
    check = Check("index", "index")
    if not checked:
        check.summary, check.absent = "not checked while the config is wrong", True
        return check
    rebuild = "When that is mended: hist-bridge index --rebuild"
    try:
        health = search.index_health(bridge)
    except BridgeError as error:
        check.summary = str(bridge.defaults.cache_folder)
        check.fail(str(error), rebuild)
        return check
    check.facts = {"path": str(health.path), "bytes": health.size, "indexed": health.indexed, "pending": health.pending}
    check.summary = f"{health.path}: {health.indexed} indexed, {health.pending} to go, {health.size / 1e6:.1f} MB"
    if health.problem:
        check.fail(health.problem, rebuild)
    return check


def check_thread_store(bridge: Bridge) -> Check:
    health = threads.store_health(bridge)
    check = Check("threads", "threads", f"{health.path}: {counted(health.threads, 'thread')}")
    check.facts = {"path": str(health.path), "threads": health.threads}
    if health.problem:
        check.summary = str(health.path)
        check.fail(
            health.problem, "Mend or restore the file, or move it away to start afresh. It is never overwritten."
        )
    return check


def check_keeping(bridge: Bridge) -> Check:
    check = Check("keeping", "keeping", "no conversation is about to be lost to an agent's clean-up")
    if notice := keeping.expiry_notice(bridge):
        check.summary = "off"
        check.warn_with_remedy(notice)
    return check
