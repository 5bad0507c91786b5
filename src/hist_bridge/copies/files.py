"""Where copies lie. A conversation has one at most: a kept one, or else one that a thread saved."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import TypeVar

from hist_bridge.code_version import code_fingerprint
from hist_bridge.config import Settings
from hist_bridge.copies import lines
from hist_bridge.copies.lines import Copy, Header
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Address
from hist_bridge.storage.cache import Cache
from hist_bridge.storage.durable import locked, once_free, remove_file, replace_file
from hist_bridge.storage.fields import MALFORMED
from hist_bridge.storage.jsonl import Line, LineFile

_Result = TypeVar("_Result")
SUFFIX = ".jsonl.zst"
_FORMAT_1_SUFFIX = ".jsonl"
_LEVEL = 9
_WINDOW_BITS = 23  # An agent reads the same file many times, megabytes apart.
_END = b"\x50\x2a\x4d\x18\x03\x00\x00\x00end"  # A skippable frame, which every zstd reader passes over.


def file_stem(source: str, id_: str) -> str:
    """Hashed, because an id is never used as a path."""
    return sha256(f"{source}:{id_}".encode(errors="replace")).hexdigest()[:32]


def stamp_of(path: str | Path) -> str | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ino}"


def compressed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    option = zstd.CompressionParameter
    options: dict[int, int] = {
        option.compression_level: _LEVEL,
        option.window_log: _WINDOW_BITS,
        option.checksum_flag: 1,
    }
    compressor = zstd.ZstdCompressor(options=options)
    for number, piece in enumerate(pieces):
        # The header is a frame of its own: it is quick to read, and outlives damage to the rest.
        yield compressor.compress(piece, compressor.CONTINUE if number else compressor.FLUSH_FRAME)
    yield compressor.flush()


class CopyFiles:
    def __init__(self, settings: Settings) -> None:
        self.kept_folder = settings.data_folder / "kept"
        self._thread_folder = settings.data_folder / "copies"
        self._lock_folder = settings.data_folder / "locks"
        self._headers: dict[str, tuple[str | None, Header]] = {}
        self._copies: Cache[Copy] = Cache(2)

    def _paths(self, address: Address) -> tuple[Path, Path, Path]:
        """`address.source` is one of ours. If a kill left two, the first is the newer."""
        stem = file_stem(address.source, address.id)
        kept = self.kept_folder / address.source / (stem + SUFFIX)
        return kept, self._thread_folder / (stem + SUFFIX), self._thread_folder / (stem + _FORMAT_1_SUFFIX)

    def find(self, address: Address) -> Path | None:
        return next(filter(os.path.isfile, self._paths(address)), None)

    def is_kept(self, path: Path) -> bool:
        return path.parent != self._thread_folder

    def of_threads(self) -> list[Path]:
        return sorted(path for suffix in (SUFFIX, _FORMAT_1_SUFFIX) for path in self._thread_folder.glob(f"*{suffix}"))

    def all(self) -> list[Path]:
        return sorted(self.kept_folder.glob(f"*/*{SUFFIX}")) + self.of_threads()

    def header(self, path: str | Path) -> Header:
        """Raises `UnreadableError`."""
        stamp, known = stamp_of(path), self._headers.get(str(path))
        if known is None or known[0] != stamp:
            known = self._headers[str(path)] = stamp, _beside_a_writer(_read_header, str(path))
        return known[1]

    def read(self, path: str | Path) -> Copy:
        """Raises `UnreadableError`. The caller does not change it."""
        return self._copies.get(str(path), lambda: _beside_a_writer(_read, str(path)), stamp_of(path))

    def is_complete(self, path: Path) -> bool:
        """Whether it has its last bytes, as one that was cut short has not."""
        try:
            with once_free(lambda: path.open("rb")) as file:
                file.seek(-len(_END), os.SEEK_END)
                return file.read() == _END
        except OSError:
            return False

    def changing(self, address: Address) -> AbstractContextManager[None]:
        """The lock for `write`, `move` and `remove`. There are sixteen, so one large copy holds up few others."""
        return locked(self._lock_folder / file_stem(address.source, address.id)[0])

    def write(self, copy: Copy, kept: bool, stamp: str = "") -> None:
        paths = self._paths(copy.conversation.address)
        target = self._made_ready(paths[0] if kept else paths[1])
        replace_file(target, chain(compressed(lines.write(copy, stamp, code_fingerprint())), [_END]))
        for other in set(paths) - {target}:
            remove_file(other)

    def move(self, path: Path, kept: bool) -> None:
        """From the threads' copies to the kept ones, or back."""
        header = self.header(path)
        if header.version == 1:
            self.write(self.read(path), kept)
        else:
            target = self._made_ready(self._paths(header.address)[0 if kept else 1])
            once_free(lambda: os.replace(path, target))

    def remove(self, address: Address) -> None:
        for path in self._paths(address):
            remove_file(path)
            remove_file(f"{path}.draft")  # What a killed writer left.

    def _made_ready(self, path: Path) -> Path:
        if self.is_kept(path):
            self.kept_folder.mkdir(mode=0o700, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        return path


def _beside_a_writer(read: Callable[[str], _Result], path: str) -> _Result:
    """Windows does not open a file in the moment that it is being replaced."""

    def attempt() -> _Result:
        try:
            return read(path)
        except UnreadableError as error:
            if isinstance(error.__context__, PermissionError):
                raise error.__context__ from None
            raise

    try:
        return once_free(attempt)
    except PermissionError as error:
        raise UnreadableError(f"{path} cannot be read: {error.strerror}.") from None


def _read_header(path: str) -> Header:
    with closing(_lines_of(LineFile(path))) as records:
        return _header_from(records, path)


def _read(path: str) -> Copy:
    file = LineFile(path)
    with closing(_lines_of(file)) as records:
        header = _header_from(records, path)
        if header.version > lines.VERSION:
            raise UnreadableError(f"The saved copy {path} is from a newer hist-bridge. Upgrade to read it.")
        copy = lines.read(header, records)
    if file.skipped > copy.lost_lines:  # The checksum failed, though every line could be read.
        copy.conversation.skipped += file.skipped - copy.lost_lines
        copy.lost_lines = file.skipped
    return copy


def _lines_of(file: LineFile) -> Generator[Line]:
    """To be closed at once: Windows does not replace a file that is open."""
    yield from file.lines()


def _header_from(records: Iterator[Line], path: str) -> Header:
    try:
        return lines.read_header(next(records).record)
    except (StopIteration, *MALFORMED):
        raise UnreadableError(f"The saved copy {path} is damaged.") from None
