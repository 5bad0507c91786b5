"""Register the server with the hosts on this machine, or take it out again."""

from __future__ import annotations

import contextlib
import os
import stat
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hist_bridge.errors import BridgeError
from hist_bridge.hosts import registry
from hist_bridge.hosts.base import Edit, Host
from hist_bridge.hosts.command import server_command, shown
from hist_bridge.service.bridge import Bridge

_COMMAND_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Step:
    purpose: str
    path: Path
    command: str | None = None  # The host's own, if that does it.
    backup: Path | None = None


@dataclass(slots=True)
class HostReport:
    host: str
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Installed:
    server: str
    reports: list[HostReport]


def install(bridge: Bridge, names: Sequence[str] = (), dry_run: bool = False) -> Installed:
    """Into the named hosts, else into all that are present. One host's trouble does not stop the others."""
    settings = bridge.history.settings
    hosts = _chosen(registry.installations(settings), names)
    if not hosts:
        raise BridgeError(f"No agent was found. Name one to set it up anyway: {', '.join(registry.NAMES)}.")
    server = server_command(settings.platform)
    reports = [_carry_out(host, lambda each: each.install(server), dry_run, _notes) for host in hosts]
    return Installed(shown(server, settings.platform), reports)


def uninstall(bridge: Bridge, names: Sequence[str] = (), dry_run: bool = False) -> list[HostReport]:
    """Threads, their copies and the index stay. A wrong `config.json` does not keep anyone from leaving."""
    try:
        settings = bridge.history.settings
    except BridgeError:
        settings = bridge.defaults
    hosts = _chosen(registry.installations(settings), names)
    return [_carry_out(host, lambda each: each.uninstall(), dry_run, lambda each: each.leftovers()) for host in hosts]


def _notes(host: Host) -> list[str]:
    found = host.registration()
    off = [f"The server is switched off in {found.file}, and stays so."] if found and not found.enabled else []
    return off + host.notes()


def _chosen(hosts: list[Host], names: Sequence[str]) -> list[Host]:
    if not names:
        return [host for host in hosts if host.present]
    return list(dict.fromkeys(host for name in names for host in registry.named(hosts, name)))


def _carry_out(
    host: Host, plan: Callable[[Host], list[Edit]], dry_run: bool, notes: Callable[[Host], list[str]]
) -> HostReport:
    report = HostReport(host.label)
    try:
        edits = plan(host)
        for edit in edits:
            edit.file.check_writable()
        for edit in edits:
            report.steps.append(_step(host, edit) if dry_run else _apply(host, edit, plan))
        report.notes = notes(host)
    except BridgeError as error:
        report.problem = str(error)
    except OSError as error:
        report.problem = f"{error.filename or host.config_path} cannot be written: {error.strerror}."
    return report


def _step(host: Host, edit: Edit, backup: Path | None = None) -> Step:
    command = shown([host.program, *edit.command[1:]], host.settings.platform) if edit.command else None
    return Step(edit.purpose, edit.file.path, command, backup)


def _apply(host: Host, edit: Edit, plan: Callable[[Host], list[Edit]]) -> Step:
    path = edit.file.path
    backup = edit.file.back_up() if edit.backup else None
    if edit.command:
        _run(host, edit)
        # The file tells whether it worked: a release may lack the command, or fail and still exit with 0.
        undone = next((each for each in plan(host) if each.file.path == path), None)
        if undone is None:
            return _step(host, edit, backup)
        edit = undone
    if edit.text is None:
        edit.file.delete()
    else:
        edit.file.write(edit.text)
    return Step(edit.purpose, path, backup=backup)


def _run(host: Host, edit: Edit) -> None:
    path, quiet = edit.file.path, subprocess.DEVNULL
    mode = None if edit.file.saved is None else stat.S_IMODE(path.stat().st_mode)
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        # Not in a project, whose own settings the command would take into account.
        folder = host.settings.home.anchor
        subprocess.run(
            edit.command,
            env=host.env,
            cwd=folder,
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            timeout=_COMMAND_SECONDS,
            check=False,
        )
    if mode is not None and stat.S_IMODE(path.stat().st_mode) != mode:
        os.chmod(path, mode)
