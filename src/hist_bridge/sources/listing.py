"""Finding history files, in folders that may hold anything."""

from __future__ import annotations

import os
from pathlib import Path

from hist_bridge.sources.base import Discovery, Ref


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
