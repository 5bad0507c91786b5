"""Which conversation is calling, from what its host sends."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping

from hist_bridge.history import History
from hist_bridge.hosts.base import CallerHint
from hist_bridge.hosts.registry import host_classes
from hist_bridge.model import Address
from hist_bridge.sources.base import Ref

__all__ = ["CallerHint", "caller_hint", "identify"]

_RECENT_FILES = 24
_TAIL_BYTES = (64 << 10, 2 << 20)  # The call is nearly always in the first.
_POLL_SECONDS = 0.03


def caller_hint(meta: Mapping[str, object], client: str, env: Mapping[str, str]) -> CallerHint:
    if hint := next(filter(None, (host.caller_in_meta(meta) for host in host_classes())), None):
        return hint
    words = re.findall("[a-z]+", client.lower())
    # An agent that was started from another's shell inherits that one's variables, so the client's name comes first.
    if named := next((host for host in host_classes() if host.is_client(words)), None):
        return named.caller_in_env(env) or CallerHint(tuple(named.source_titles()))
    hints = (host.caller_in_env(env) for host in host_classes())
    return next((hint for hint in hints if hint and hint.id), CallerHint())


def identify(hint: CallerHint, history: History, patience: float) -> Address | None:
    """A subagent's call is its parent's. A host writes a call down a moment after it sends it, hence `patience`."""
    deadline = time.monotonic() + patience
    address = Address(hint.sources[0], hint.id) if hint.id else None
    while hint.marker and not (address := _holder(hint, history)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        history.look_again()
    found = address and history.find_all([address]).get(address)
    return Address(found.ref.source, found.glance.parent_id) if found and found.glance.parent_id else address


def _holder(hint: CallerHint, history: History) -> Address | None:
    refs = history.last_written(hint.sources, _RECENT_FILES)
    # With its quotes, it is a field's whole value and not a mention inside some tool's output.
    marker = f'"{hint.marker}"'.encode(errors="replace")
    for size in _TAIL_BYTES:
        if holder := next((ref for ref in refs if marker in _tail(ref, size)), None):
            return Address(holder.source, holder.id)
    return None


def _tail(ref: Ref, size: int) -> bytes:
    try:
        with open(ref.path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            return file.read()
    except OSError:
        return b""
