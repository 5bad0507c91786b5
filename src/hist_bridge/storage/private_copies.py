"""The temporary files that hold rows of an agent's database, and their removal however the process ends."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from hist_bridge.storage.durable import remove_file

if TYPE_CHECKING:
    import apsw

_PREFIX = "hist-bridge-copy-"
_CLOSING_SECONDS = 2.0
_making_folders = threading.Lock()
_sweeping = threading.Lock()  # Or a thread that ends the process would skip what another has only begun to remove.


class PrivateFile:
    """It knows all that holds it open, since Windows deletes no open file."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.path = os.path.join(folder, "copy.db")
        self.process = os.getpid()  # A forked child inherits the list of files in use.
        self._descriptors: list[int] = []
        self._connections: list[apsw.Connection] = []
        self._lock = threading.Lock()
        self._is_closed = False

    def __fspath__(self) -> str:
        return self.path

    def create(self) -> None:
        with self._lock:
            self._require_open()
            self._descriptors.append(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600))

    def connect(self, uri: str, flags: int) -> apsw.Connection:
        import apsw

        with self._lock:
            self._require_open()
            self._connections.append(apsw.Connection(uri, flags))
            return self._connections[-1]

    def _require_open(self) -> None:
        if self._is_closed:
            raise OSError("The process is ending")

    def discard(self) -> None:
        """From any thread, even while another is reading."""
        with self._lock:
            self._is_closed = True
            while self._descriptors:
                os.close(self._descriptors.pop())
            if sys.platform == "win32":
                for connection in self._connections:
                    _close(connection)
        with suppress(OSError):
            remove_file(self.path)
        _remove_folder(self.folder)
        _in_use.discard(self)


_in_use: set[PrivateFile] = set()


def _close(connection: apsw.Connection) -> None:
    import apsw

    deadline = time.monotonic() + _CLOSING_SECONDS
    while time.monotonic() < deadline:
        try:
            connection.interrupt()
            return connection.close(force=True)
        except apsw.ConnectionClosedError:
            return None
        except apsw.ThreadingViolationError:  # Another thread is still in a statement.
            time.sleep(0.002)
    return None


@contextmanager
def private_file() -> Iterator[PrivateFile]:
    """An empty 0600 file in a 0700 folder, which `sweep` leaves alone for as long as this process holds it."""
    import tempfile

    while True:
        with _making_folders:
            file = PrivateFile(tempfile.mkdtemp(prefix=_PREFIX))
            _in_use.add(file)
        with ExitStack() as stack:
            stack.callback(file.discard)
            try:
                stack.enter_context(_locked(file.folder, wait=True))
                file.create()
            except FileNotFoundError:
                continue  # Another process swept it before it was locked.
            yield file
            return


@contextmanager
def _locked(folder: str, wait: bool) -> Iterator[None]:
    """The lock dies with its process, and unlike a process id it means the same in every container."""
    if sys.platform == "win32":
        yield  # There a file that is held open cannot be deleted, which is lock enough.
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield
        finally:
            os.close(descriptor)


def _remove_folder(folder: str) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)


@atexit.register
def remove_copies_for_good() -> None:
    """As the process ends. A background thread may be in the middle of a reading, and must start no other."""
    _making_folders.acquire(timeout=1)
    for file in list(_in_use):
        if file.process == os.getpid():
            file.discard()


def sweep() -> None:
    """Remove the copies that killed processes left behind."""
    import tempfile

    with _sweeping, suppress(OSError), os.scandir(tempfile.gettempdir()) as listing:
        for entry in listing:
            if entry.name.startswith(_PREFIX):
                with suppress(OSError), _locked(entry.path, wait=False):
                    _remove_folder(entry.path)
