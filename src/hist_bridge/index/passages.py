"""A conversation's searchable text, cut into the passages that are stored and ranked."""

from __future__ import annotations

import re
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from heapq import merge
from typing import NamedTuple

import orjson

from hist_bridge.index.database import DamagedError
from hist_bridge.model import ENCRYPTED_REASONING, Conversation, Kind, Message
from hist_bridge.redact import ESCAPES, mask

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SEPARATOR = "\0"
_TALK = frozenset({Kind.PROMPT, Kind.LOCAL_COMMAND, Kind.ANSWER, Kind.REPLY, Kind.SUMMARY, Kind.RECAP})
_WORK = frozenset({Kind.CALL, Kind.RESULT, Kind.REASONING, Kind.ERROR})
_REQUESTS = frozenset({Kind.PROMPT, Kind.ANSWER})
_PIECE_CHARS = 48_000
_OVERLAP_CHARS = 1_200  # More than the longest query, so that no phrase is cut in two.
_ESCAPES = re.compile(ESCAPES)
_OUR_NOTE = re.compile(r"\[hist-bridge: [^\]\n]{0,200}\]")
_PACKING: dict[int, int] = {zstd.CompressionParameter.compression_level: 3, zstd.CompressionParameter.checksum_flag: 1}


class Sort(IntEnum):
    WORK = 0  # Tool calls, their results, reasoning, and all that a subagent said.
    TALK = 1  # What the person and the agent said.
    TITLE = 2


# Short passages rank better; long ones make a smaller index, and work is nine tenths of it.
_FULL_CHARS = {Sort.WORK: 64_000, Sort.TALK: 1_000}


class Piece(NamedTuple):
    """A message, or a part of a long one."""

    turn: int
    time: int  # Seconds since the epoch, or 0. It places a subagent's work in its parent's turns.
    by_person: bool
    text: str


@dataclass(slots=True)
class Passage:
    """Pieces of one sort."""

    sort: Sort
    number: int  # Its place among the conversation's passages of that sort.
    pieces: list[Piece]

    def encode(self) -> bytes:
        origins = orjson.dumps([(piece.turn, piece.time, piece.by_person) for piece in self.pieces]).decode()
        return SEPARATOR.join([origins, *(piece.text for piece in self.pieces)]).encode()

    def text(self, by_person: bool) -> str:
        return "\n".join([piece.text for piece in self.pieces if piece.by_person == by_person])


def digest(encoded: bytes) -> int:
    return len(encoded) << 32 | zlib.crc32(encoded)


def length_in(digest: int) -> int:
    return digest >> 32


def pack(encoded: bytes) -> bytes:
    return zstd.compress(encoded, options=_PACKING)


def unpack(body: bytes) -> bytes:
    try:
        return zstd.decompress(body)
    except (zstd.ZstdError, TypeError):
        raise DamagedError("a passage is garbled") from None


def pieces_of(body: bytes) -> list[Piece]:
    """The checksum has vouched for the bytes by the time that they are parsed."""
    origins, *texts = unpack(body).decode().split(SEPARATOR)
    return [Piece._make([*origin, text]) for origin, text in zip(orjson.loads(origins), texts, strict=True)]


def turn_times(conversation: Conversation) -> list[int]:
    """When each turn began."""
    return [int(message.time or 0) for message in conversation.messages if message.kind is Kind.PROMPT]


def turn_at(times: Sequence[int], moment: float) -> int:
    """The turn that was in progress then, by `turn_times`."""
    return max((turn for turn, start in enumerate(times, 1) if start and start <= moment), default=1)


def searchable(conversation: Conversation) -> Iterator[tuple[Sort, Piece]]:
    """In order of turn."""
    subagents = conversation.subagent_work
    own = ((message.turn, message, conversation.parent_id is None) for message in conversation.messages)
    delegated = ((conversation.turn_at(aside.position), aside.message, False) for aside in subagents)
    for turn, message, first_hand in merge(own, delegated, key=lambda item: item[0]) if subagents else own:
        is_talk = message.kind in _TALK
        if (is_talk or message.kind in _WORK) and (text := _text_of(message)):
            sort = Sort.TALK if is_talk and first_hand else Sort.WORK
            for part in _parts(text):
                yield sort, Piece(turn, int(message.time or 0), first_hand and message.kind in _REQUESTS, part)


def title_passage(title: str) -> Passage:
    return Passage(Sort.TITLE, 0, [Piece(1, 0, False, _normalized(title))])


def _normalized(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace(SEPARATOR, " "))


def _text_of(message: Message) -> str:
    if message.call and message.call.is_bridged:
        return ""
    text = message.text.read()
    if message.kind is Kind.REASONING and text == ENCRYPTED_REASONING:
        return ""
    if message.kind is Kind.PROMPT:
        text = _OUR_NOTE.sub("", text)
    if "\x1b" in text:
        text = mask(_ESCAPES.sub("", text))  # A colour may have split a secret.
    return _normalized(text)


def _parts(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _PIECE_CHARS:
        end = _break_before(text, start + _PIECE_CHARS)
        yield text[start:end]
        start = _break_before(text, end - _OVERLAP_CHARS)
    yield text[start:]


def _break_before(text: str, place: int) -> int:
    for mark in "\n ,":
        if (found := text.rfind(mark, place - 500, place)) >= 0:
            return found + 1
    return place


def cut(pieces: Iterable[tuple[Sort, Piece]], first_numbers: dict[Sort, int]) -> Iterator[Passage]:
    """Where a passage ends depends on nothing after it, so a conversation that grows keeps its full passages."""
    filling = {sort: Passage(sort, number, []) for sort, number in first_numbers.items()}
    sizes = dict.fromkeys(filling, 0)
    for sort, piece in pieces:
        passage = filling[sort]
        passage.pieces.append(piece)
        sizes[sort] += len(piece.text)
        if sizes[sort] >= _FULL_CHARS[sort]:
            yield passage
            filling[sort], sizes[sort] = Passage(sort, passage.number + 1, []), 0
    yield from (passage for passage in filling.values() if passage.pieces)
