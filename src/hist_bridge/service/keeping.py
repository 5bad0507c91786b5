"""`keep`: a copy of every conversation, made at once and then by a server."""

from __future__ import annotations

import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hist_bridge.errors import BridgeError, UnreadableError
from hist_bridge.history import Found
from hist_bridge.model import Address
from hist_bridge.saving import SavedCopies
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request
from hist_bridge.sources.base import Ref
from hist_bridge.sources.retention import DAY, RETENTIONS, settings_file
from hist_bridge.storage.fields import Record, mapping

_QUIET_SECONDS = 60
_STALEST_SECONDS = 600
_SPARED_BYTES = 256 << 20
_SOON_SECONDS = 7 * DAY

Progress = Callable[[int, int], None]
"""Called with the bytes of history that are copied, and with all of them."""


@dataclass(slots=True)
class KeepingState:
    is_on: bool
    folder: Path
    kept: int = 0
    only_copies: int = 0  # Of those: imported, or their original is gone.
    size: int = 0  # Bytes on disk.
    problems: list[str] = field(default_factory=list)


def state(request: Request) -> KeepingState:
    copies = request.threads.copies
    found = KeepingState(copies.choices.read().keep, copies.files.kept_folder)
    present = originals(request)
    for path in filter(copies.files.is_kept, copies.files.all()):
        try:
            address = copies.files.header(path).address
            found.size += path.stat().st_size
        except (UnreadableError, OSError) as error:
            found.problems.append(str(error))
            continue
        found.kept += 1
        found.only_copies += address not in present
    return found


def originals(request: Request) -> dict[Address, Ref]:
    """Excluded ones too. A source that is off is not looked at, so its copies count as the only ones."""
    return {Address(ref.source, ref.id): ref for ref in request.history.discover().refs if ref.size}


def turn_on(request: Request, progress: Progress | None = None) -> list[str]:
    """Returns when everything is copied, with why any could not be."""
    copies = request.threads.copies
    with copies.choices.changing() as choices:
        choices.keep = True
    survey = request.history.survey()
    problems = list(survey.problems)
    # Oldest first, since those are deleted first.
    pending = [found.ref for found in reversed(survey.conversations) if not copies.is_current(found.ref, keep=True)]
    done, total = 0, sum(ref.size for ref in pending)
    for ref in pending:
        if progress:
            progress(done, total)
        try:
            request.threads.save(ref, keep=True)
        except UnreadableError as error:
            problems.append(str(error))
        done += ref.size
    _keep_threads_copies(copies)
    mask_again(copies)
    return problems


def _keep_threads_copies(copies: SavedCopies) -> None:
    """Those that are left have no original to be copied from."""
    for path in copies.files.of_threads():
        with suppress(UnreadableError):
            address = copies.files.header(path).address
            with copies.files.changing(address):
                if copies.find(address) == path and not copies.is_hidden(address):
                    copies.files.move(path, kept=True)


def turn_off(request: Request) -> int:
    """How many copies it removed: those whose original holds all that they do. They would only grow stale."""
    copies, removed = request.threads.copies, 0
    members = {address for thread in request.threads.store.threads() for address in thread.addresses}
    with copies.choices.changing() as choices:
        choices.keep = False
    for address, ref in originals(request).items():
        if (path := copies.find(address)) and copies.files.is_kept(path):
            with copies.files.changing(address):
                if not copies.is_redundant(ref):
                    continue
                if address in members:
                    copies.files.move(path, kept=False)
                else:
                    copies.files.remove(address)
                    removed += 1
    return removed


def mask_again(copies: SavedCopies) -> None:
    """After an upgrade, so that a secret which only the new code knows leaves the disk too."""
    for path in copies.files.all():
        with suppress(UnreadableError):
            copies.mask_again(path)


class BackgroundCopier:
    """A server's part. It copies only what changed, and lets a conversation that is growing come to rest first."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._settled: dict[Address, str] = {}  # The stamps that need nothing more.
        self._has_run = False

    def run_once(self) -> None:
        request = Request(self._bridge)
        copies = request.threads.copies
        if not copies.choices.read().keep:
            self._settled.clear()
            return
        for ref, _ in reversed(request.history.survey().conversations):
            address = Address(ref.source, ref.id)
            if self._settled.get(address) == ref.stamp or self._can_wait(ref, copies.written_at(address)):
                continue
            if not self._may_go_on(request, copies):
                return
            with suppress(UnreadableError):
                request.threads.save(ref, keep=True)
            self._settled[address] = ref.stamp
        self._has_run = True

    def _can_wait(self, ref: Ref, copied: float) -> bool:
        now = time.time()
        return self._has_run and now - copied < _STALEST_SECONDS and abs(now - ref.modified) < _QUIET_SECONDS

    def _may_go_on(self, request: Request, copies: SavedCopies) -> bool:
        """A changed config may exclude what comes next, and work in the background leaves a disk its last space."""
        is_wanted = copies.choices.read().keep and self._bridge.history.settings is request.history.settings
        return is_wanted and shutil.disk_usage(request.history.settings.data_folder).free > _SPARED_BYTES


def expiry_notice(bridge: Bridge) -> str | None:
    """For `doctor` and `install`: what the agents will delete within a week, unless it is being kept."""
    try:
        request = Request(bridge)
        copies = request.threads.copies
        if copies.choices.read().keep:
            return None
        history = request.history
        names = [name for name in RETENTIONS if history.sources[name].enabled]
        counts = {name: len(_expiring(name, history.survey(name).conversations, request)) for name in names}
    except BridgeError:  # Each has its own report of a wrong config.
        return None
    if not (total := sum(counts.values())):
        return None
    each = ", ".join(f"{name} {count}" for name, count in counts.items() if count)
    return (
        f"{total} conversation{'s' * (total > 1)} will be deleted within a week by the agents' own clean-up ({each})."
        " To keep masked copies, run: hist-bridge keep on"
    )


def _expiring(source: str, newest_first: Sequence[Found], request: Request) -> list[Found]:
    present = [found for found in newest_first if not request.history.kept.holds(found.ref)]
    roots = {found.ref.root for found in present}
    retentions = {root: RETENTIONS[source](_agent_settings(settings_file(root))) for root in roots}
    seen: Counter[tuple[str, str | None]] = Counter()
    expiring = []
    for found in present:
        retention, project = retentions[found.ref.root], (found.ref.root, found.glance.project)
        seen[project] += 1
        deleted_at = (found.glance.updated or found.ref.modified) + retention.seconds
        if deleted_at < time.time() + _SOON_SECONDS or seen[project] > retention.most_in_a_project:
            expiring.append(found)
    return expiring


def _agent_settings(path: Path) -> Record:
    from hist_bridge.hosts import jsonc

    try:
        return mapping(jsonc.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError):
        return {}


def is_imported(bridge: Bridge, address: Address) -> bool:
    """Whether it came from a file, whose paths are not to be followed."""
    request = Request(bridge)
    header, found = request.threads.copies.header(address), request.history.find_all([address]).get(address)
    return bool(header and header.from_file and (found is None or request.history.kept.holds(found.ref)))
