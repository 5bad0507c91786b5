"""Settings and folders, built once from an environment and passed in."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from hist_bridge.structs import field, struct

APP = "hist-bridge"
CONFIG_VARIABLE = "HIST_BRIDGE_CONFIG"
THREAD_STORE_VARIABLE = "HIST_BRIDGE_THREAD_STORE"
_XDG_FOLDERS = {"XDG_CONFIG_HOME": ".config", "XDG_CACHE_HOME": ".cache", "XDG_DATA_HOME": ".local/share"}
VARIABLES = (CONFIG_VARIABLE, THREAD_STORE_VARIABLE, *_XDG_FOLDERS)
"""What must reach every server process for all of them to share one config, index and thread store."""


class SourceSettings(NamedTuple):
    enabled: bool | None = None
    roots: tuple[Path, ...] = ()


@struct(frozen=True)
class Settings:
    """Where a process runs, and what `config.json` says."""

    env: Mapping[str, str]
    platform: str  # As `sys.platform`.
    home: Path
    cwd: Path
    config_file: Path
    thread_store: Path
    cache_folder: Path
    data_folder: Path
    sources: Mapping[str, SourceSettings] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()

    def path_in(self, variable: str) -> Path | None:
        """The path that an environment variable names, if it is set."""
        value = self.env.get(variable, "").strip()
        return expand(value, self.home, self.cwd) if value else None


def expand(path: str, home: Path, base: Path) -> Path:
    """`~` is `home`, and a relative path starts at `base`."""
    if path == "~" or path.startswith(("~/", "~\\")):
        return home / path[2:].replace("\\", "/")
    return Path(os.path.normpath(base / path))


def program_on_path(program: str, env: Mapping[str, str], platform: str) -> str | None:
    """Never one in the current folder, where Windows would look first."""
    windows = platform == "win32"
    endings = env.get("PATHEXT", ".EXE;.CMD").lower().split(";") if windows else [""]
    folders = filter(os.path.isabs, env.get("PATH", "").split(";" if windows else os.pathsep))
    paths = (os.path.join(folder, program + ending) for folder in folders for ending in endings)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def default_settings() -> Settings:
    """This process's environment and folders, before `config.json` is read."""
    env, home = dict(os.environ), Path.home()
    if sys.platform == "win32":
        from platformdirs.windows import Windows

        config = Windows(APP, appauthor=False, roaming=True).user_config_path
        local = Windows(APP, appauthor=False)
        cache, data = local.user_cache_path, local.user_data_path
    else:
        # macOS too: command-line tools keep their files there. Importing platformdirs would slow every start by 15 ms.
        config, cache, data = (
            Path(env.get(variable, "").strip() or home / default) / APP for variable, default in _XDG_FOLDERS.items()
        )
    cwd = Path.cwd()

    def named(variable: str, default: Path) -> Path:
        return expand(value, home, cwd) if (value := env.get(variable, "").strip()) else default

    return Settings(
        env=env,
        platform=sys.platform,
        home=home,
        cwd=cwd,
        config_file=named(CONFIG_VARIABLE, config / "config.json"),
        thread_store=named(THREAD_STORE_VARIABLE, config / "threads.json"),
        cache_folder=cache,
        data_folder=data,
    )
