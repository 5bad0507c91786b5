"""Opening history files, and the files that they name."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from hist_bridge.errors import UnreadableError
from hist_bridge.text import Text

SIDE_FILE_BYTES = 32 << 20


def side_file(path: str | Path, root: str | Path) -> bytes | None:
    """A file that belongs to a conversation, if it really is inside `root`: the path may come from a transcript."""
    try:
        real = Path(os.path.realpath(path))
        if not (real.is_relative_to(os.path.realpath(root)) and real.is_file()):
            return None
        with real.open("rb") as file:
            return file.read(min(SIDE_FILE_BYTES, real.stat().st_size))
    except (OSError, ValueError):
        return None


def spilled_text(path: str, root: str, preview: Text) -> Text:
    """A result that a client moved to a file, read on demand. Raises `OSError` if the file is not there now."""

    def whole() -> str:
        data = side_file(path, root)
        return preview.read() if data is None else data.decode("utf-8", "replace")

    return Text(whole, os.path.getsize(path))


def is_compressed(path: str) -> bool:
    return path.endswith(".zst")


@contextmanager
def opened(path: str, buffer: int = 1 << 18) -> Iterator[IO[bytes]]:
    """A history file, unpacked if it is compressed. A damaged archive ends early: see `DamagedArchiveError`."""
    try:
        if is_compressed(path):
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd
            try:
                with zstd.open(path) as unpacked:
                    yield cast("IO[bytes]", unpacked)
            except (EOFError, zstd.ZstdError) as error:
                raise DamagedArchiveError(f"{path} is a damaged archive: {error}") from None
        else:
            with open(path, "rb", buffering=buffer) as file:
                yield file
    except OSError as error:
        raise UnreadableError(f"{path} cannot be read: {error.strerror or error}.") from None


class DamagedArchiveError(UnreadableError):
    """What was read before it is intact."""
