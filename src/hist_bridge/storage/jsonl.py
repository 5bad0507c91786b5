"""The one JSONL reader: it streams, recovers what damage left intact, and counts the rest."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from hist_bridge.cancellation import checkpoint
from hist_bridge.errors import UnreadableError
from hist_bridge.storage.decoding import STRICT
from hist_bridge.storage.fields import LENIENT, MALFORMED, Record, scrub
from hist_bridge.storage.files import DamagedArchiveError, is_compressed, opened
from hist_bridge.storage.large_lines import with_bounded_strings, without_images
from hist_bridge.text import Secrets, Text

MAX_LINE_BYTES = 128 << 20
HELD_CHARS = 12 << 20
"""How much of one file's text stays in memory. The rest is read back by offset."""
_ALWAYS_HELD_CHARS = 64
_LARGE_LINE_BYTES = 1 << 20
_ORJSON_BYTES = 8 << 20  # It reserves about twelve times a line's length.
_RECOVERY_TRIES = 200
_NOT_SPACE = re.compile(r"\S")
_GONE = "[no longer in the file]"

Picker = Callable[..., str]


def decode(line: bytes) -> tuple[list[Record], int]:
    """The records on a line, and how many were lost."""
    if len(line) > _LARGE_LINE_BYTES:
        line = with_bounded_strings(without_images(line))
        if len(line) > _ORJSON_BYTES:
            return _recover(line)
    try:
        record = STRICT.loads(line)
    except ValueError:
        return _recover(line)
    return ([record], 0) if type(record) is dict else ([], 1)


def _recover(line: bytes) -> tuple[list[Record], int]:
    text = line.replace(b"\0", b"").decode("utf-8-sig", "replace")
    records: list[Record] = []
    lost, start, in_stub = 0, _past_space(text, 0), False
    for _ in range(_RECOVERY_TRIES):
        while start < len(text):
            try:
                value, end = LENIENT.raw_decode(text, start)
                value = scrub(value)
            except (ValueError, RecursionError):
                start += 1
                break
            start = _past_space(text, end)
            # An object inside a torn record is followed by that record's punctuation; a whole record never is.
            if not isinstance(value, dict) or (in_stub and text[start : start + 1] not in ("", "{")):
                break
            records.append(value)
            in_stub = False
        else:
            break
        lost, in_stub = lost + (not in_stub), True
        if (start := text.find('{"', start)) < 0:
            break
    return records, lost


def _past_space(text: str, start: int) -> int:
    return found.start() if (found := _NOT_SPACE.search(text, start)) else len(text)


class LineFile:
    """One file, read forwards. Reading again goes on from where the last reading stopped."""

    def __init__(self, path: str, start: int = 0) -> None:
        self.path = path
        self.offset = start  # Everything before it has been read.
        self.skipped = 0
        self.resumable = not is_compressed(path)
        self.room = HELD_CHARS
        self.secrets = Secrets()  # Of the texts that there was no room for.
        self._last: tuple[int, list[Record]] = (-1, [])
        self._unpacked: IO[bytes] | None = None

    def lines(self, end: int | None = None) -> Iterator[Line]:
        """The records of the lines that start before byte `end`."""
        try:
            with opened(self.path) as file:
                file.seek(self.offset)
                yield from self._lines(file, end)
        except DamagedArchiveError:
            if not self.offset:
                raise
            self.skipped += 1

    def _lines(self, file: IO[bytes], end: int | None) -> Iterator[Line]:
        while (end is None or self.offset < end) and (data := file.readline(MAX_LINE_BYTES)):
            checkpoint()
            start, size = self.offset, len(data)
            if size == MAX_LINE_BYTES and data[-1] != 10:
                while data and data[-1] != 10:
                    data = file.readline(_LARGE_LINE_BYTES)
                    size += len(data)
                self.offset += size
                self.skipped += 1
                continue
            records, lost = decode(data)
            if not lost and len(records) == 1:
                self.offset += size
                yield Line(records[0], self, start, size, 0)
                continue
            if data[-1] != 10 and (lost or not records):
                # An unfinished last line is not written yet, which is no damage.
                if not records:
                    return
                lost, self.resumable = 0, False
            self.offset += size
            self.skipped += lost
            for part, record in enumerate(records):
                yield Line(record, self, start, size, part)

    def skip_to_line_start(self) -> None:
        """For a start that was guessed."""
        with opened(self.path) as file:
            file.seek(max(self.offset - 1, 0))
            while self.offset and (data := file.readline(_LARGE_LINE_BYTES)) and data[-1] != 10:
                pass
            self.offset = file.tell()

    def record_at(self, offset: int, size: int, part: int) -> Record:
        at, records = self._last
        if at != offset:
            records = decode(self._bytes_at(offset, size))[0]
            self._last = (offset, records)
        return records[part]

    def _bytes_at(self, offset: int, size: int) -> bytes:
        if not is_compressed(self.path):
            with opened(self.path) as file:
                file.seek(offset)
                return file.read(size)
        # An archive cannot seek, so one too large to hold is unpacked once, into a file that has no name.
        if self._unpacked is None:
            self._unpacked = _unpack(self.path)
        self._unpacked.seek(offset)
        return self._unpacked.read(size)


def _unpack(path: str) -> IO[bytes]:
    import tempfile

    unpacked = tempfile.TemporaryFile()  # noqa: SIM115 - It lives as long as the texts that point into it.
    try:
        with opened(path) as file:
            while block := file.read1(1 << 16):  # type: ignore[attr-defined]
                checkpoint()
                unpacked.write(block)
    except DamagedArchiveError:
        pass
    return unpacked


class Line:
    """A record, and where it is."""

    __slots__ = ("file", "offset", "part", "record", "size")

    def __init__(self, record: Record, file: LineFile, offset: int, size: int, part: int) -> None:
        self.record, self.file, self.offset, self.size, self.part = record, file, offset, size, part

    def text(self, pick: Picker, *arguments: Any) -> Text:
        """`pick(record, *arguments)`, which is asked again later if there is no room to hold its answer.

        So `pick` is a plain function of the record, and the arguments are small.
        """
        return self.picked(pick(self.record, *arguments), pick, *arguments)

    def picked(self, body: str, pick: Picker, *arguments: Any) -> Text:
        """As `text`, for a caller that already has the answer."""
        size = len(body)
        if size <= _ALWAYS_HELD_CHARS or size <= self.file.room:
            self.file.room -= size
            return Text(body)
        self.file.secrets.note(body)
        return Text(_Stored(self, size, pick, arguments), size, self.file.secrets)


class _Stored:
    __slots__ = ("arguments", "chars", "file", "offset", "part", "pick", "size")

    def __init__(self, line: Line, chars: int, pick: Picker, arguments: tuple[Any, ...]) -> None:
        self.file, self.offset, self.size, self.part = line.file, line.offset, line.size, line.part
        self.chars, self.pick, self.arguments = chars, pick, arguments

    def __call__(self) -> str:
        try:
            body = self.pick(self.file.record_at(self.offset, self.size, self.part), *self.arguments)
        except (UnreadableError, *MALFORMED):
            return _GONE
        return body if len(body) == self.chars else _GONE


def fingerprint(path: str, end: int) -> int:
    """Of the first `end` bytes, sampled if they are many: tells a file that grew from one that was rewritten."""
    block = 1 << 14
    step = max(block, end // 32)
    with opened(path) as file:
        descriptor = file.fileno()
        value = os.fstat(descriptor).st_ino & 0xFFFF_FFFF
        with open(descriptor, "rb", buffering=0, closefd=False) as raw:
            for start in (*range(0, end, step), max(end - block, 0)):
                raw.seek(start)
                value = zlib.crc32(raw.read(min(block, end - start)), value)
    return value
