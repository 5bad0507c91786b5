"""A conversation or a thread as one file, to carry to another machine. See docs/formats.md."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import islice
from pathlib import Path

from hist_bridge.copies import lines
from hist_bridge.copies.files import compressed
from hist_bridge.copies.lines import Copy, as_line
from hist_bridge.errors import BridgeError
from hist_bridge.model import THREAD, Address, Aside, Conversation, Kind, UnfinishedSubagent
from hist_bridge.sources.registry import NAMES
from hist_bridge.sources.turns import number_turns
from hist_bridge.storage.durable import replace_file
from hist_bridge.storage.fields import MALFORMED, Record, mapping, parse, string
from hist_bridge.storage.files import is_compressed, opened
from hist_bridge.storage.jsonl import MAX_LINE_BYTES, Line, LineFile
from hist_bridge.text import brief

FORMAT = "hist-bridge-export"
VERSION = 1
MAX_BYTES = 256 << 20
MAX_LINES = 500_000
_LIMITS = f"{MAX_BYTES >> 20} MB or {MAX_LINES:,} messages"
_FIRST_LINE_BYTES = 4096
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_RESERVED_IDS = ("latest", "current")
_MOST_NOTES = 5
_NOTE_CHARS = 200
_QUOTED_NOTE = "Its file notes: "


@dataclass(slots=True)
class Export:
    copies: list[Copy]
    is_thread: bool = False
    title: str | None = None  # The thread's own.


def write(path: Path, export: Export) -> None:
    """It replaces only an earlier export."""
    if os.path.lexists(path) and not (path.is_file() and (not path.stat().st_size or _opening(path))):
        raise BridgeError(f"{path} exists, and is no export. Give another name.")
    for copy in export.copies:
        if not _is_plain(copy.conversation.address):
            raise BridgeError(f"The id {copy.conversation.id[:80]!r} has characters that import refuses.")
    pieces = _sealed(_lines(export))
    try:
        replace_file(path, compressed(pieces) if is_compressed(path.name) else pieces)
    except OSError as error:
        raise BridgeError(f"{path} cannot be written: {error.strerror}.") from None


def _lines(export: Export) -> Iterator[bytes]:
    thread = {"thread": {"title": export.title}} if export.is_thread else {}
    yield as_line({"format": FORMAT, "version": VERSION, "conversations": len(export.copies)} | thread)
    for copy in export.copies:
        yield from lines.write(copy)


def _sealed(pieces: Iterator[bytes]) -> Iterator[bytes]:
    digest, size = sha256(), 0
    for number, line in enumerate(pieces, 2):
        digest.update(line)
        if (size := size + len(line) + 1) > MAX_BYTES - _FIRST_LINE_BYTES or number > MAX_LINES:
            raise BridgeError(f"It has more than an export may hold: {_LIMITS}. Nothing was written.")
        yield line
    yield as_line({"sha256": digest.hexdigest()})


def read(path: Path) -> Export:
    """All of it, or an error in one line. Nothing in it is trusted."""
    if not path.is_file():
        raise BridgeError(f"{path} is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    if not (opening := _opening(path)):
        raise BridgeError(f"{path} is not a hist-bridge export in UTF-8. Make one with `hist-bridge export`.")
    if type(version := opening.get("version")) is int and version > VERSION:
        raise _too_new(path)
    _verify(path)
    records = LineFile(str(path)).lines()
    try:
        next(records)
        copies = [_read_copy(records, path) for _ in range(opening["conversations"])]
        is_thread, addresses = "thread" in opening, {copy.conversation.address for copy in copies}
        is_counted_right = 0 < len(addresses) == len(copies) and (is_thread or len(copies) == 1)
        if version != VERSION or len(list(records)) != 1 or not is_counted_right:
            raise ValueError(path)
    except (StopIteration, RecursionError, *MALFORMED):
        raise _damaged(path) from None
    return Export(copies, is_thread, string(mapping(opening.get("thread")).get("title")) or None)


def _opening(path: Path) -> Record:
    """Empty unless it is an export's."""
    with opened(str(path)) as file:
        first = file.read(_FIRST_LINE_BYTES).removeprefix(_BYTE_ORDER_MARK).lstrip().partition(b"\n")[0]
    opening = mapping(parse(first))
    return opening if opening.get("format") == FORMAT else {}


def _verify(path: Path) -> None:
    """Line ends, blank lines and a byte order mark do not count, since mail and git change them."""
    digest, last, size, count = sha256(), b"", 0, 0
    with opened(str(path)) as file:
        while data := file.readline(MAX_LINE_BYTES):
            if (size := size + len(data)) > MAX_BYTES or (count := count + 1) > MAX_LINES:
                raise _too_large(path)
            if line := data.removeprefix(_BYTE_ORDER_MARK).strip():
                digest.update(last and last + b"\n")
                last = line
    if parse(last) != {"sha256": digest.hexdigest()}:
        raise _damaged(path)


def _read_copy(records: Iterator[Line], path: Path) -> Copy:
    header = lines.read_header(next(records).record)
    if header.version > lines.VERSION or header.address.source not in NAMES:
        raise _too_new(path)
    copy = lines.read(header, islice(records, header.lines))
    if copy.lost_lines or not _is_plain(header.address):
        raise ValueError(path)
    return Copy(_distrusted(copy.conversation), copy.subagent_talk, from_file=True)


def _distrusted(conversation: Conversation) -> Conversation:
    """Without what could pass for our own words, or put it ahead of the person's own conversations."""
    messages = conversation.messages
    asides = [*conversation.subagent_work, *conversation.undone_work]
    if not any(message.kind in (Kind.PROMPT, Kind.REPLY, Kind.SUMMARY) for message in messages):
        raise ValueError("empty")
    for message in (*messages, *(aside.message for aside in asides)):
        if message.kind is Kind.HOP:
            raise ValueError(message.kind)
        if message.loaded and not _is_plain(message.loaded):
            message.loaded = None
    unfinished = [each for each in conversation.unfinished_subagents if _is_plain(each.address)]
    placed: list[Aside | UnfinishedSubagent] = [*asides, *unfinished]
    for each in placed:
        each.position = min(max(each.position, 0), len(messages))
    number_turns(messages)
    origin = conversation.copied_from
    return replace(
        conversation,
        notes=[_quoted(note) for note in conversation.notes[:_MOST_NOTES]],
        updated=conversation.updated and min(conversation.updated, time.time()),
        imported=min(max(conversation.imported, 0), len(messages)),
        copied_from=origin if origin and _is_plain(origin) else None,
        skipped=max(conversation.skipped, 0),
        unknown_kinds={"unknown": unknown} if (unknown := sum(conversation.unknown_kinds.values())) > 0 else {},
        parent_id=None,
        unfinished_subagents=unfinished,
        hops=[],
    )


def _quoted(note: str) -> str:
    words = note.removeprefix(_QUOTED_NOTE).strip('"').replace('"', "'")
    return f'{_QUOTED_NOTE}"{brief(words, _NOTE_CHARS)}"'


def _is_plain(address: Address) -> bool:
    """An address is shown unquoted, and goes into a prompt."""
    is_known = address.source in (*NAMES, THREAD)
    return is_known and address.has_plain_id and address.id.lower() not in _RESERVED_IDS


def _damaged(path: Path) -> BridgeError:
    return BridgeError(f"{path} is damaged, cut short or edited. Export it again.")


def _too_new(path: Path) -> BridgeError:
    return BridgeError(f"{path} is from a newer hist-bridge. Upgrade to import it.")


def _too_large(path: Path) -> BridgeError:
    return BridgeError(f"{path} has more than an export may hold: {_LIMITS}.")
