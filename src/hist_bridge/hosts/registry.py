"""Every host. A new one is a line here."""

from __future__ import annotations

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.hosts.base import Host
from hist_bridge.hosts.claude import Claude
from hist_bridge.hosts.codex import Codex
from hist_bridge.hosts.copilot import Copilot
from hist_bridge.hosts.cursor import Cursor
from hist_bridge.hosts.gemini import Gemini
from hist_bridge.hosts.kimi import Kimi
from hist_bridge.hosts.opencode import OpenCode
from hist_bridge.hosts.pi import Pi
from hist_bridge.hosts.qwen import Qwen

HOSTS: tuple[type[Host], ...] = (Claude, Codex, Cursor, OpenCode, Gemini, Copilot, Pi, Kimi, Qwen)
NAMES = tuple(host.name for host in HOSTS)


def installations(settings: Settings) -> list[Host]:
    """Present or not."""
    return [each for host in HOSTS for each in host.installations(settings)]


def named(hosts: list[Host], name: str) -> list[Host]:
    """By the host's name, or by the source that an installation's conversations have."""
    if found := [host for host in hosts if name.strip().lower() in (host.name, host.source)]:
        return found
    names = dict.fromkeys([*NAMES, *(host.source for host in hosts)])
    raise BridgeError(f"Unknown host {name[:40]!r}. Use one of: {', '.join(names)}.")


def title_of(source: str) -> str:
    """What people call the agent whose conversations these are."""
    return next((titles[source] for host in HOSTS if source in (titles := host.source_titles())), source)
