"""Every host. A new one is a line here. Its module is imported only when its class is asked for."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.hosts.base import Host

# Each host's name, which is also its module's, and its class.
_CLASSES = {
    "claude": "Claude",
    "codex": "Codex",
    "cursor": "Cursor",
    "opencode": "OpenCode",
    "gemini": "Gemini",
    "copilot": "Copilot",
    "pi": "Pi",
    "kimi": "Kimi",
    "qwen": "Qwen",
}
NAMES = tuple(_CLASSES)


def host_classes(likely: str = "") -> Iterator[type[Host]]:
    """The one named `likely` comes first, so that a search which ends there imports no other."""
    for name in sorted(NAMES, key=lambda name: name != likely):
        yield getattr(import_module(f"{__package__}.{name}"), _CLASSES[name])


def installations(settings: Settings) -> list[Host]:
    """Present or not."""
    return [each for host in host_classes() for each in host.installations(settings)]


def named(hosts: list[Host], name: str) -> list[Host]:
    if found := [host for host in hosts if _answers_to(host, name)]:
        return found
    raise _unknown(name, hosts)


def first_named(settings: Settings, name: str) -> Host:
    """The installation that this name starts."""
    for host_class in host_classes(name):
        for host in host_class.installations(settings):
            if _answers_to(host, name):
                return host
    raise _unknown(name, installations(settings))


def _unknown(name: str, hosts: list[Host]) -> BridgeError:
    names = dict.fromkeys([*NAMES, *(host.source for host in hosts)])
    return BridgeError(f"Unknown host {name[:40]!r}. Use one of: {', '.join(names)}.")


def _answers_to(host: Host, name: str) -> bool:
    """The host's name, or the source that an installation's conversations have."""
    return name.strip().lower() in (host.name, host.source)


def title_of(source: str) -> str:
    """What people call the agent whose conversations these are."""
    return next((titles[source] for host in host_classes(source) if source in (titles := host.source_titles())), source)
