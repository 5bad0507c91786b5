"""The one writer and the one remover. A crash leaves the old file or the new one, never a mixture."""

from __future__ import annotations

import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from hist_bridge.errors import BridgeError

_LOCK_SECONDS = 30
_PRIVATE = 0o600
_BUSY_SECONDS = 3.0
_RETRY_SECONDS = 0.002
_OPEN_FILES_ARE_BUSY = sys.platform == "win32"

_Result = TypeVar("_Result")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Against every other thread and process. The system frees the lock of one that is killed."""
    from filelock import FileLock, Timeout

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{path}.lock", timeout=_LOCK_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise BridgeError(f"Another process has held {path} for {_LOCK_SECONDS} s. Try again.") from None
    except OSError as error:
        raise BridgeError(f"{path} cannot be written: {error.strerror}. Nothing was changed.") from None


def replace_file(path: Path, pieces: Iterable[bytes], keep_permissions: bool = False) -> None:
    """Private to its owner, unless it keeps the permissions of the file that it replaces.

    The caller is the only writer of `path`, so the draft can have a fixed name and a killed writer's is reused.
    """
    draft = path.with_name(f"{path.name}.draft")
    try:
        remove_file(draft)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, _PRIVATE)) as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        if keep_permissions:
            _copy_permissions(path, draft)
        once_free(lambda: os.replace(draft, path))
    finally:
        remove_file(draft)
    with suppress(OSError):  # Windows cannot open a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_file(path: str | Path) -> None:
    """One that is already gone is no failure."""
    with suppress(FileNotFoundError):
        once_free(lambda: os.unlink(path))


def _copy_permissions(original: Path, draft: Path) -> None:
    with suppress(FileNotFoundError):
        before = original.stat()
        os.chmod(draft, stat.S_IMODE(before.st_mode))
        if sys.platform != "win32" and draft.stat().st_uid != before.st_uid:  # Under sudo.
            os.chown(draft, before.st_uid, before.st_gid)


def once_free(action: Callable[[], _Result]) -> _Result:
    """Windows neither replaces nor deletes a file that any process has open, nor opens one that is being replaced."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            return action()
        except PermissionError:
            if not _OPEN_FILES_ARE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)
