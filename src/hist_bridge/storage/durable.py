"""Writing a file so that a crash leaves the old one or the new one, never a mixture."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hist_bridge.errors import BridgeError

_LOCK_SECONDS = 30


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


def replace_file(path: Path, pieces: Iterable[bytes]) -> None:
    """Under a lock that covers `path`, so the draft can have a fixed name and a killed writer's is reused."""
    draft = path.with_name(f"{path.name}.draft")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # Windows cannot open a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
