"""What every host provides. A host only plans changes; `service.setup` makes them."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from hist_bridge import config
from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.sources.registry import SOURCES

SERVER = "hist-bridge"
VARIABLES = tuple(dict.fromkeys([*config.VARIABLES, *(name for source in SOURCES for name in source.variables)]))
"""A server that lacks one of these reads other sources or other threads than the rest."""


@dataclass(frozen=True, slots=True)
class Edit:
    file: ConfigFile
    text: str | None  # None deletes the file.
    purpose: str  # Such as "add the server".
    command: tuple[str, ...] = ()  # The host's own way to the same end, which is tried first.
    backup: bool = True


@dataclass(frozen=True, slots=True)
class Registration:
    """How a host starts the server."""

    file: Path
    command: list[str]
    env: Mapping[str, str]  # All that the server gets.
    enabled: bool = True
    patience: float | None = None  # Seconds after which the host goes on without the tools.
    repair: str | None = None  # What to do if it does not start, where `install` would not help.
    advice: list[tuple[str, str]] = field(default_factory=list)  # Weak points, each with its fix.


class Host(ABC):
    """One installation of an agent. Reading a config that does not parse raises `BridgeError`."""

    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str]
    prompt_option: ClassVar[tuple[str, ...]] = ()  # Before the first prompt of an interactive session.

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @classmethod
    def installations(cls, settings: Settings) -> list[Self]:
        """The one that its command starts in this environment comes first."""
        return [cls(settings)]

    @property
    def source(self) -> str:
        """The source that holds its own conversations."""
        return self.name

    @property
    def label(self) -> str:
        return self.title

    @property
    def env(self) -> dict[str, str]:
        """In which its command runs."""
        return dict(self.settings.env)

    @property
    @abstractmethod
    def config_path(self) -> Path: ...

    @property
    def present(self) -> bool:
        return os.path.isdir(self.config_path.parent) or self.executable is not None

    @property
    def executable(self) -> str | None:
        """On the PATH, and never in the current folder, where Windows would look first."""
        env, windows = self.settings.env, self.settings.platform == "win32"
        endings = env.get("PATHEXT", ".EXE;.CMD").lower().split(";") if windows else [""]
        folders = filter(os.path.isabs, env.get("PATH", "").split(";" if windows else ":"))
        paths = (os.path.join(folder, self.program + ending) for folder in folders for ending in endings)
        return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)

    def notes(self) -> list[str]:
        """What a person should know after `install`."""
        return []

    def leftovers(self) -> list[str]:
        """What a person should know after `uninstall`."""
        return []

    @abstractmethod
    def registration(self) -> Registration | None: ...

    @abstractmethod
    def install(self, server: list[str]) -> list[Edit]:
        """What is still to do for the host to start the command `server`. The rest of an earlier entry is kept."""

    @abstractmethod
    def uninstall(self) -> list[Edit]: ...


def table(holder: Mapping[str, Any], key: str, path: Path) -> dict[str, Any]:
    value = holder.get(key)
    if value is not None and not isinstance(value, dict):
        raise BridgeError(f"{path}: {key} must hold named entries, not a {type(value).__name__}. Correct the file.")
    return value or {}


def strings(value: object) -> list[str]:
    return [str(each) for each in value] if isinstance(value, list) else [] if value is None else [str(value)]


def variables(value: object) -> dict[str, str]:
    return {name: str(each) for name, each in value.items()} if isinstance(value, dict) else {}


def check_local(entry: Mapping[str, Any], path: Path) -> None:
    if "url" in entry or "httpUrl" in entry:
        raise BridgeError(f"{path}: {SERVER} is the name of a remote server there. Rename or remove that entry.")
