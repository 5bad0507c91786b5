"""The pieces that `install` gives a host."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hist_bridge.hosts.files import ConfigFile

SERVER_PART = "server"
HOOK_PART = "hook"
SKILL_PART = "skill"


class Edit(NamedTuple):
    file: ConfigFile
    text: str | None  # None deletes the file.
    purpose: str  # Such as "add the server".
    backup: bool = True


class Part(ABC):
    """It plans from its files as they are now. `command` runs this copy of hist-bridge, given the subcommand."""

    name: str

    @abstractmethod
    def install(self, command: list[str]) -> list[Edit]:
        """What is still to do. What the person added to an earlier entry is kept."""

    @abstractmethod
    def uninstall(self) -> list[Edit]: ...

    @property
    def is_installed(self) -> bool:
        return bool(self.uninstall())


class OwnFile(Part):
    """A whole file that is ours. `text` makes it from the command."""

    def __init__(self, name: str, path: Path, text: Callable[[list[str]], str]) -> None:
        self.name, self.path, self._text = name, path, text

    def install(self, command: list[str]) -> list[Edit]:
        file, text = ConfigFile.read(self.path), self._text(command)
        verb = "add" if file.saved is None else "update"
        return [Edit(file, text, f"{verb} the {self.name}")] if file.text != text else []

    def uninstall(self) -> list[Edit]:
        from hist_bridge.hosts.command import own_command

        file = ConfigFile.read(self.path)
        if file.saved is None:
            return []
        return [Edit(file, None, f"remove the {self.name}", backup=file.text != self._text(own_command()))]
