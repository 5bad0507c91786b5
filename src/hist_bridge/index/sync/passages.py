"""A conversation's searchable text, cut into the passages that are stored and ranked."""

from __future__ import annotations

import re
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import merge
from typing import NamedTuple

import orjson

from hist_bridge.index.database import DamagedError
from hist_bridge.model import Conversation, Kind, Message
from hist_bridge.redact import ESCAPES, mask
from hist_bridge.sources.assemble import ENCRYPTED_REASONING

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SEPARATOR = "\0"
_TALK = frozenset({Kind.PROMPT, Kind.LOCAL_COMMAND, Kind.ANSWER, Kind.REPLY, Kind.SUMMARY, Kind.RECAP})
_WORK = frozenset({Kind.CALL, Kind.RESULT, Kind.REASONING, Kind.ERROR})
# By whether it is talk. Short passages rank better; long ones make a smaller index, and work is nine tenths of it.
_FULL_CHARS = {True: 1_000, False: 64_000}
_PIECE_CHARS = 48_000
_OVERLAP_CHARS = 1_200  # More than the longest query, so that no phrase is cut in two.
_ESCAPES = re.compile(ESCAPES)
_OUR_NOTE = re.compile(r"\[hist-bridge: [^\]\n]{0,200}\]")
_PACKING: dict[int, int] = {zstd.CompressionParameter.compression_level: 3, zstd.CompressionParameter.checksum_flag: 1}


class Piece(NamedTuple):
    """A message, or a part of a long one."""

    turn: int
    time: int  # Seconds since the epoch, or 0. It places a subagent's work in its parent's turns.
    text: str


@dataclass(slots=True)
class Passage:
    """Pieces of one sort: talk (what the person and the agent said) or work (tool calls and their results)."""

    talk: bool
    number: int  # Its place among the conversation's passages of that sort.
    pieces: list[Piece]

    def encode(self) -> bytes:
        places = orjson.dumps([piece[:2] for piece in self.pieces]).decode()
        return SEPARATOR.join([places, *(piece.text for piece in self.pieces)]).encode()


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
    places, *texts = unpack(body).decode().split(SEPARATOR)
    return [Piece(turn, time, text) for (turn, time), text in zip(orjson.loads(places), texts, strict=True)]


def searchable(conversation: Conversation) -> Iterator[tuple[bool, Piece]]:
    """In order of turn, each with whether it is talk."""
    subagents = conversation.subagent_work
    own = ((message.turn, message, conversation.parent_id is None) for message in conversation.messages)
    delegated = ((conversation.turn_at(aside.position), aside.message, False) for aside in subagents)
    for turn, message, first_hand in merge(own, delegated, key=lambda item: item[0]) if subagents else own:
        talk = message.kind in _TALK
        if (talk or message.kind in _WORK) and (text := _text_of(message)):
            for part in _parts(text):
                yield talk and first_hand, Piece(turn, int(message.time or 0), part)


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
    return unicodedata.normalize("NFC", text.replace(SEPARATOR, " "))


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


def cut(pieces: Iterable[tuple[bool, Piece]], first_numbers: dict[bool, int]) -> Iterator[Passage]:
    """Where a passage ends depends on nothing after it, so a conversation that grows keeps its full passages."""
    filling = {talk: Passage(talk, number, []) for talk, number in first_numbers.items()}
    sizes = dict.fromkeys(filling, 0)
    for talk, piece in pieces:
        passage = filling[talk]
        passage.pieces.append(piece)
        sizes[talk] += len(piece.text)
        if sizes[talk] >= _FULL_CHARS[talk]:
            yield passage
            filling[talk], sizes[talk] = Passage(talk, passage.number + 1, []), 0
    yield from (passage for passage in filling.values() if passage.pieces)
