"""Finding and opening history files, in folders that may hold anything."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Text
from hist_bridge.sources.base import Discovery, Ref

SIDE_FILE_BYTES = 32 << 20


def entries(folder: str | Path, found: Discovery) -> list[os.DirEntry[str]]:
    """What a folder holds. One that is absent is empty; one that cannot be read is also noted as a problem."""
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        found.problems.append(f"{folder}: {error.strerror}")
        return []


def file_ref(source: str, id_: str, entry: os.DirEntry[str], root: str, found: Discovery, salt: str = "") -> Ref | None:
    """A ref to a regular file, whose stamp also changes with `salt`."""
    try:
        if not entry.is_file():
            return None
        stat = entry.stat()
    except FileNotFoundError:
        return None
    except OSError as error:
        found.problems.append(f"{entry.path}: {error.strerror}")
        return None
    stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}{salt}"
    return Ref(source, id_, entry.path, root, stamp, stat.st_size, stat.st_mtime)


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
