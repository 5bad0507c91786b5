"""A host that takes MCP servers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hist_bridge import config
from hist_bridge.errors import BridgeError
from hist_bridge.hosts.base import Advice, Host
from hist_bridge.hosts.parts import SERVER_PART, Edit, Part
from hist_bridge.model import Address
from hist_bridge.sources.registry import source_classes

SERVER = "hist-bridge"


def shared_variables() -> tuple[str, ...]:
    """A server that lacks one of these reads other sources or other threads than the rest."""
    of_sources = (name for source in source_classes() for name in source.variables)
    return tuple(dict.fromkeys([*config.VARIABLES, *of_sources]))


class Registration(NamedTuple):
    """How a host starts the server."""

    file: Path
    command: list[str]
    env: Mapping[str, str]  # All that the server gets.
    enabled: bool = True
    patience: float | None = None  # Seconds after which the host goes on without the tools.
    repair: str | None = None  # What to do if it does not start, where `install` would not help.
    advice: tuple[Advice, ...] = ()


class McpHost(Host):
    @property
    @abstractmethod
    def config_path(self) -> Path:
        """The file that lists its servers."""

    @abstractmethod
    def registration(self) -> Registration | None: ...

    @abstractmethod
    def add_server(self, server: list[str]) -> list[Edit]:
        """What is still to do for the host to start the command `server`. The rest of an earlier entry is kept."""

    @abstractmethod
    def remove_server(self) -> list[Edit]: ...

    def parts(self) -> list[Part]:
        return [_ServerEntry(self), *super().parts()]

    def lacks_tools(self) -> bool:
        found = self.registration()
        return found is None or not found.enabled

    def notes(self) -> list[str]:
        found = self.registration()
        return [f"The server is switched off in {found.file}, and stays so."] if found and not found.enabled else []

    def card_call(self, address: Address) -> str:
        return f'call summarize_conversation(source="{address.source}", id="{address.id}") of the {SERVER} MCP server'

    def card_reader(self, address: Address) -> str:
        return f"{SERVER} summarize_conversation"


class _ServerEntry(Part):
    name = SERVER_PART

    def __init__(self, host: McpHost) -> None:
        self._host = host

    def install(self, command: list[str]) -> list[Edit]:
        return self._host.add_server([*command, "serve"])

    def uninstall(self) -> list[Edit]:
        return self._host.remove_server()


def check_local(entry: Mapping[str, Any], path: Path) -> None:
    if "url" in entry or "httpUrl" in entry:
        raise BridgeError(f"{path}: {SERVER} is the name of a remote server there. Rename or remove that entry.")
