"""`threads.json`, shared by every server process."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hist_bridge.errors import BridgeError, NotFoundError
from hist_bridge.model import THREAD, Address, iso
from hist_bridge.storage.durable import locked, once_free, replace_file

if TYPE_CHECKING:
    from hist_bridge.threads.schema import Member, Thread

MAX_MEMBERS = 50


class ThreadStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._parsed: tuple[bytes, list[Thread]] = (b"", [])

    def threads(self) -> list[Thread]:
        """The most recently changed first."""
        data = self._bytes()
        if not data:
            return []
        if data != self._parsed[0]:
            from hist_bridge.threads.schema import parse

            threads = parse(data, self.path).threads
            self._parsed = (data, sorted(threads, key=lambda thread: (thread.updated, thread.id), reverse=True))
        return self._parsed[1]

    def get(self, thread_id: str) -> Thread:
        return pick(self.threads(), thread_id)

    def link(self, title: str | None, members: list[Member]) -> Thread:
        """Linking again what is linked gives the same thread, even if more was appended or is given now."""
        from hist_bridge.threads.schema import Thread

        wanted = [member.address for member in members]
        with self._changing() as threads:
            thread = next((t for t in threads if t.addresses == wanted), None) or next(
                (t for t in threads if title in (None, t.title) and _same_start(t.addresses, wanted)), None
            )
            if thread is None:
                thread = Thread(id=f"t-{os.urandom(5).hex()}", updated=_now(), members=members)
                threads.append(thread)
            thread.title = title or thread.title
            _extend(thread, members)
        return thread

    def append(self, thread_id: str, member: Member) -> Thread:
        with self._changing() as threads:
            _extend(thread := pick(threads, thread_id), [member])
        return thread

    def unlink(self, thread_id: str) -> Thread:
        with self._changing() as threads:
            threads.remove(thread := pick(threads, thread_id))
        return thread

    def mask_titles(self, member: Address, mask: Callable[[str], str]) -> None:
        """Those of the threads that it is in, and of all their members."""
        with self._changing() as threads:
            for thread in (each for each in threads if member in each.addresses):
                thread.title = thread.title and mask(thread.title)
                for each in thread.members:
                    each.title = each.title and mask(each.title)

    def _bytes(self) -> bytes:
        try:
            return once_free(self.path.read_bytes)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise BridgeError(f"{self.path} cannot be read: {error.strerror}.") from None

    @contextmanager
    def _changing(self) -> Iterator[list[Thread]]:
        from hist_bridge.threads.schema import VERSION, ThreadsFile, parse

        # People keep such files in a dotfiles repository, behind a symlink that must survive.
        real = Path(os.path.realpath(self.path))
        with locked(real):
            data = self._bytes()
            document = parse(data, self.path) if data else ThreadsFile(version=VERSION, threads=[])
            before = document.model_dump_json(indent=2)
            yield document.threads
            if (after := document.model_dump_json(indent=2)) != before:
                replace_file(real, [after.encode(), b"\n"])


def _now() -> str:
    return iso(time.time()) or ""


def _same_start(one: list[Address], other: list[Address]) -> bool:
    shared = min(len(one), len(other))
    return shared > 1 and one[:shared] == other[:shared]


def _extend(thread: Thread, members: list[Member]) -> None:
    if new := [member for member in members if member.address not in thread.addresses]:
        thread.members, thread.updated = thread.members + new, _now()
    if len(thread.members) > MAX_MEMBERS:
        raise BridgeError(f"A thread holds at most {MAX_MEMBERS} conversations. Start a new one from the last.")


def pick(threads: list[Thread], thread_id: str) -> Thread:
    wanted = thread_id.strip().removeprefix(f"{THREAD}:")
    matches = [t for t in threads if t.id == wanted] or [t for t in threads if wanted and t.id.startswith(wanted)]
    if len(matches) > 1:
        raise BridgeError(f"Several threads start with {wanted[:40]!r}: {', '.join(t.id for t in matches[:10])}.")
    if not matches:
        raise NotFoundError(f"No thread has the id {wanted[:40]!r}. list_threads shows them; link_thread makes one.")
    return matches[0]
