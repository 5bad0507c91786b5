"""Which conversation is calling, from what its host sends."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass

from hist_bridge.history import History
from hist_bridge.model import Address
from hist_bridge.sources.base import Ref
from hist_bridge.storage.fields import embedded, string

_CLAUDE = ("claude", "glm")
_SOURCES_BY_CLIENT = {
    "claude": _CLAUDE,
    "codex": ("codex",),
    "cursor": ("cursor",),
    "opencode": ("opencode",),
    "gemini": ("gemini",),
    "copilot": ("copilot",),
}
_RECENT_FILES = 24
_TAIL_BYTES = 2 << 20
_POLL_SECONDS = 0.03


@dataclass(frozen=True, slots=True)
class CallerHint:
    sources: tuple[str, ...] = ()  # Where the caller's history is; empty for a host that we do not know.
    id: str = ""
    marker: str = ""  # Found only in the caller's transcript.
    project: str = ""  # Where the host does not start its servers in the project.


def caller_hint(meta: Mapping[str, object], client: str, env: Mapping[str, str]) -> CallerHint:
    # Claude Code also puts an id in the environment, but that one is stale after /clear.
    if marker := string(meta.get("claudecode/toolUseId")):
        return CallerHint(_CLAUDE, marker=marker)
    turn = embedded(meta.get("x-codex-turn-metadata"))
    if thread := string(meta.get("threadId") or turn.get("thread_id") or turn.get("session_id")):
        return CallerHint(("codex",), thread)
    sources = next((names for word, names in _SOURCES_BY_CLIENT.items() if word in client.lower()), ())
    # Another agent that was started from Copilot's shell inherits this variable.
    if sources in ((), ("copilot",)) and (session := env.get("COPILOT_AGENT_SESSION_ID")):
        return CallerHint(("copilot",), session)
    if sources == ("cursor",) and os.path.isabs(folder := env.get("WORKSPACE_FOLDER_PATHS", "").partition(",")[0]):
        return CallerHint(sources, project=folder)
    return CallerHint(sources)


def identify(hint: CallerHint, history: History, patience: float) -> Address | None:
    """A subagent's call is its parent's. A host writes a call down a moment after it sends it, hence `patience`."""
    deadline = time.monotonic() + patience
    address = Address(hint.sources[0], hint.id) if hint.id else None
    while hint.marker and not (address := _holder(hint, history)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    found = address and history.find_all([address]).get(address)
    return Address(found.ref.source, found.glance.parent_id) if found and found.glance.parent_id else address


def _holder(hint: CallerHint, history: History) -> Address | None:
    sources = [history.sources[name] for name in hint.sources]
    refs = [ref for source in sources if source.enabled for ref in source.discover().refs]
    refs.sort(key=lambda ref: -ref.modified)
    # With its quotes, it is a field's whole value and not a mention inside some tool's output.
    marker = f'"{hint.marker}"'.encode(errors="replace")
    return next((Address(ref.source, ref.id) for ref in refs[:_RECENT_FILES] if marker in _tail(ref)), None)


def _tail(ref: Ref) -> bytes:
    try:
        with open(ref.path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return file.read()
    except OSError:
        return b""
