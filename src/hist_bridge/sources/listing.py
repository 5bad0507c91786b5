"""Finding history files, in folders that may hold anything."""

from __future__ import annotations

import os
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from stat import S_ISREG

from hist_bridge.sources.base import Discovery, Ref

FileVersion = tuple[int, int, int]
version_in = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")


def entries(folder: str | Path, found: Discovery) -> list[os.DirEntry[str]]:
    """What a folder holds. One that is absent is empty; one that cannot be read is also noted as a problem."""
    listing = []
    try:
        with os.scandir(folder) as scan:
            listing = list(scan)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        found.problems.append(f"{folder}: {error.strerror}")
    found.listed[str(folder)] = [entry.name for entry in listing]
    return listing


def walk(folder: str | Path, found: Discovery, depth: int) -> Iterator[os.DirEntry[str]]:
    """What a folder holds but for its folders, and what those hold, down to `depth` levels below it."""
    for entry in entries(folder, found):
        if not os.path.isdir(entry.path):
            yield entry
        elif depth:
            yield from walk(entry.path, found, depth - 1)


def is_too_old(entry: os.DirEntry[str], found: Discovery) -> bool:
    try:
        return found.since is not None and os.stat(entry.path).st_mtime < found.since
    except OSError:
        return False


def version_of(path: str) -> FileVersion | None:
    try:
        version: FileVersion = version_in(os.stat(path))
    except OSError:
        return None
    return version


def consult(path: str, found: Discovery) -> FileVersion | None:
    """Call it before reading any other file on which a traced discovery depends. None if there is none."""
    version = found.consulted[path] = version_of(path)
    return version


def file_ref(source: str, id_: str, entry: os.DirEntry[str], root: str, found: Discovery, salt: str = "") -> Ref | None:
    """A ref to a regular file, whose stamp also changes with `salt`, which is empty or starts with a colon."""
    try:
        stat = os.stat(entry.path)  # NTFS leaves the entry's own stale while a writer holds the file.
        if found.since and stat.st_mtime < found.since:
            return None
        if S_ISREG(stat.st_mode):
            return Ref(source, id_, entry.path, root, _stamp(stat) + salt, stat.st_size, stat.st_mtime)
    except FileNotFoundError:
        pass
    except OSError as error:
        found.problems.append(f"{entry.path}: {error.strerror}")
    found.is_traced = False  # It may become a file with no change to its folder.
    return None


def restated(ref: Ref, stat: os.stat_result) -> Ref:
    """What `file_ref` would now give for the same file and salt."""
    stamp = ":".join([_stamp(stat), *ref.stamp.split(":")[3:]])
    return ref._replace(stamp=stamp, size=stat.st_size, modified=stat.st_mtime)


def _stamp(stat: os.stat_result) -> str:
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
