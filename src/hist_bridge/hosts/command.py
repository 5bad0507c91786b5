"""The command that runs this copy of hist-bridge, from any folder and with any PATH."""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from hist_bridge.config import APP
from hist_bridge.errors import BridgeError


def own_command() -> list[str]:
    # Not resolved: a virtual environment's Python is a symlink to one without our packages.
    python = Path(sys.executable).absolute()
    script = python.with_name(f"{APP}.exe" if sys.platform == "win32" else APP)
    # -P keeps the project folder, in which hosts start their servers, off the import path.
    return [str(script)] if script.is_file() else [str(python), "-P", "-m", "hist_bridge"]


def lasting_command(platform: str) -> list[str]:
    """Fit to be written into a host's config."""
    # uvx and `pipx run` build environments inside their caches, which they mark with this file.
    if cache := next((f for f in Path(sys.prefix).resolve().parents if (f / "CACHEDIR.TAG").exists()), None):
        raise BridgeError(
            f"This copy runs from the cache {cache}, which may be emptied at any time, so no host should point at it. "
            f"Run `{shown(['uv', 'tool', 'install', _origin()], platform)}`, then `hist-bridge install`."
        )
    return own_command()


def _origin() -> str:
    """Where this copy came from. Never the bare name, which a package index may give to anyone."""
    try:
        record = json.loads(metadata.distribution(APP).read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        record = {}
    url = str(record.get("url", "PATH_OF_THE_CHECKOUT"))
    return f"{record['vcs_info']['vcs']}+{url}" if "vcs_info" in record else url


def shown(command: Sequence[str], platform: str) -> str:
    """As a person would type it."""
    return subprocess.list2cmdline(command) if platform == "win32" else shlex.join(command)


def shell_line(command: Sequence[str], platform: str) -> str:
    """For a host that hands its hooks to a shell.

    On Windows that is PowerShell, unless the person chose cmd.exe or Git Bash. All three take bare words with forward
    slashes, and no quoting suits them all, so a path that needs it gets PowerShell's.
    """
    if platform != "win32":
        return shlex.join(command)
    program = command[0].replace("\\", "/")
    if not re.fullmatch(r"[\w:/.-]+", program):
        program = "& '" + re.sub("['‘’]", r"\g<0>\g<0>", program) + "'"
    return " ".join([program, *command[1:]])
