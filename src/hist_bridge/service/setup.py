"""Give the hosts on this machine the server, the hook and the skill, or take them out again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hist_bridge.errors import BridgeError
from hist_bridge.hosts import registry
from hist_bridge.hosts.base import Advice, Host
from hist_bridge.hosts.command import lasting_command, shown
from hist_bridge.hosts.parts import HOOK_PART, SERVER_PART, SKILL_PART, Edit, Part
from hist_bridge.service.bridge import Bridge

Plan = Callable[[], list[Edit]]


@dataclass(frozen=True, slots=True)
class SetupStep:
    purpose: str
    path: Path
    backup: Path | None = None


@dataclass(slots=True)
class HostReport:
    host: str
    steps: list[SetupStep] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    to_do: list[Advice] = field(default_factory=list)  # What only the person can do.
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Installed:
    server: str
    reports: list[HostReport]


def install(bridge: Bridge, names: Sequence[str] = (), dry_run: bool = False, hook: bool = True) -> Installed:
    """Into the named hosts, else into all that are present. One host's trouble does not stop the others."""
    settings = bridge.history.settings
    hosts = _chosen(registry.installations(settings), names)
    if not hosts:
        raise BridgeError(f"No agent was found. Name one to set it up anyway: {', '.join(registry.NAMES)}.")
    command, editor, reports = lasting_command(settings.platform), _Editor(dry_run), list[HostReport]()
    for host in hosts:
        with _reporting(host, reports) as report:
            unwanted = host.provided() | (set() if hook else {HOOK_PART})
            hook_changes = any(part.install(command) for part in host.parts() if hook and part.name == HOOK_PART)
            editor.carry_out(host, [partial(edits_for, part, command, unwanted) for part in host.parts()], report)
            report.notes = host.notes()
            report.to_do = host.hook_obstacles() if hook else []
            if hook_changes and host.hook_review and not report.to_do:
                report.to_do = [host.hook_review]
    return Installed(shown([*command, "serve"], settings.platform), reports)


def edits_for(part: Part, command: list[str], unwanted: Collection[str]) -> list[Edit]:
    """What `install` would do about this part."""
    if part.name not in unwanted:
        return part.install(command)
    if part.name == SERVER_PART:  # The person's permission rules may name an entry that is already there.
        return part.install(command) if part.is_installed else []
    return part.uninstall()


def uninstall(bridge: Bridge, names: Sequence[str] = (), dry_run: bool = False) -> list[HostReport]:
    """Threads, their copies and the index stay. A wrong `config.json` does not keep anyone from leaving."""
    try:
        settings = bridge.history.settings
    except BridgeError:
        settings = bridge.defaults
    everyone = registry.installations(settings)
    leaving, editor, reports = _chosen(everyone, names), _Editor(dry_run), list[HostReport]()
    skills_in_use = {host.skills_folder.resolve() for host in everyone if host not in leaving and _is_set_up(host)}
    for host in leaving:
        with _reporting(host, reports) as report:
            shares_skill = host.skills_folder.resolve() in skills_in_use
            parts = [part for part in host.parts() if not (part.name == SKILL_PART and shares_skill)]
            editor.carry_out(host, [part.uninstall for part in parts], report)
            report.notes = host.leftovers()
    return reports


def _is_set_up(host: Host) -> bool:
    with suppress(BridgeError):
        return any(part.is_installed for part in host.parts() if part.name != SKILL_PART)
    return False


def _chosen(hosts: list[Host], names: Sequence[str]) -> list[Host]:
    if not names:
        return [host for host in hosts if host.present]
    return list(dict.fromkeys(host for name in names for host in registry.named(hosts, name)))


@contextmanager
def _reporting(host: Host, reports: list[HostReport]) -> Iterator[HostReport]:
    reports.append(report := HostReport(host.label))
    try:
        yield report
    except BridgeError as error:
        report.problem = str(error)
    except OSError as error:
        report.problem = f"{error.filename or host.folder} cannot be written: {error.strerror}."


class _Editor:
    """Makes the edits of one run. Parts can share a file, and hosts a part."""

    def __init__(self, dry_run: bool) -> None:
        self._dry_run = dry_run
        self._done: set[tuple[Path, str]] = set()

    def carry_out(self, host: Host, plans: list[Plan], report: HostReport) -> None:
        """Nothing is changed unless every part can be."""
        planned = [(plan, edits) for plan in plans if (edits := plan())]
        for _, edits in planned:
            for edit in edits:
                edit.file.check_writable()
        for plan, edits in planned:
            if self._dry_run:
                report.steps += [self._note(edit) for edit in edits if (edit.file.path, edit.purpose) not in self._done]
                continue
            with host.editing(edits[0].file.path):
                for edit in plan():  # Again, from the file as the part before left it.
                    report.steps.append(self._apply(edit))

    def _apply(self, edit: Edit) -> SetupStep:
        is_untouched = all(path != edit.file.path for path, _ in self._done)
        backup = edit.file.back_up() if edit.backup and is_untouched else None
        if edit.text is None:
            edit.file.delete()
        else:
            edit.file.write(edit.text)
        return self._note(edit, backup)

    def _note(self, edit: Edit, backup: Path | None = None) -> SetupStep:
        self._done.add((edit.file.path, edit.purpose))
        return SetupStep(edit.purpose, edit.file.path, backup)
