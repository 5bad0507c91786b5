"""One conversation as JSON lines: a header, then its messages. Every later release opens it: see docs/formats.md."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import getitem
from typing import Any

import orjson

from hist_bridge.copies import format_1
from hist_bridge.copies.codec import Decoder, Encoder, Place, TextMaker, stored_fields
from hist_bridge.model import Address, Aside, Conversation, Kind, Message
from hist_bridge.storage.fields import MALFORMED, Record
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

FORMAT = "hist-bridge-copy"
VERSION = 2
NOT_STORED = frozenset({"kept", "unknown_shapes"})  # They say how it was read, not what it holds.
_TRACKS = tuple(name for name, each in stored_fields(Conversation).items() if each.hint == list[Aside])
_TALK_TRACK = "subagent_talk"
_NOT_IN_THE_HEADER = NOT_STORED | {"messages", *_TRACKS}


@dataclass(slots=True)
class Header:
    conversation: Conversation  # Without its messages.
    version: int = VERSION
    stamp: str = ""  # The original's, when it was copied.
    code: str = ""  # The fingerprint of the code that read and masked it.
    messages: int = 0
    lines: int = 0  # After this one.
    subagent_calls: int = 0
    began: float | None = None  # The time of its first message.
    from_file: bool = False  # It was imported, so nothing in it is trusted.

    @property
    def address(self) -> Address:
        return self.conversation.address


@dataclass(slots=True)
class Copy:
    conversation: Conversation
    subagent_talk: list[Aside] = field(default_factory=list)  # What its subagents said. Only search reads it.
    from_file: bool = False
    lost_lines: int = 0  # To damage in the copy itself.


def write(copy: Copy, stamp: str = "", code: str = "") -> Iterator[bytes]:
    conversation, encoder = copy.conversation, Encoder()
    tracks = {name: getattr(conversation, name) for name in _TRACKS} | {_TALK_TRACK: copy.subagent_talk}
    header = Header(
        conversation,
        stamp=stamp,
        code=code,
        messages=len(conversation.messages),
        lines=len(conversation.messages) + sum(map(len, tracks.values())),
        subagent_calls=len(conversation.subagent_work),
        began=first_time(conversation),
        from_file=copy.from_file,
    )
    about = encoder.members(conversation, without=_NOT_IN_THE_HEADER)
    if conversation.name:
        about["name"] = conversation.title  # Which is masked with all the conversation's secrets.
    facts = encoder.members(header, without=frozenset({"conversation"}))
    yield as_line({"format": FORMAT, "version": VERSION} | facts | {"conversation": about})
    for message in conversation.messages:
        yield as_line(_message_record(encoder, message))
    for track, asides in tracks.items():
        for aside in asides:
            place = encoder.members(aside, without=frozenset({"message"}))
            yield as_line({"track": track} | place | {"message": _message_record(encoder, aside.message)})


def first_time(conversation: Conversation) -> float | None:
    return next((message.time for message in conversation.messages if message.time), None)


def as_line(record: Record) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


def _message_record(encoder: Encoder, message: Message) -> Record:
    shows_output = message.call is not None and message.text is message.call.output
    return encoder.members(message, without=frozenset({"text"} if shows_output else ()))


def read_header(record: Record) -> Header:
    """Raises one of `MALFORMED`. Of a newer format, only the version and the address are read."""
    version = record["version"]
    if record["format"] != FORMAT or type(version) is not int:
        raise ValueError(FORMAT)
    if version > VERSION:
        about = record["conversation"]
        return Header(Conversation(str(about["source"]), str(about["id"]), []), version)
    if version == 1:
        record = format_1.header(record)
    decoder = Decoder()
    about = {name: value for name, value in record["conversation"].items() if name not in _NOT_IN_THE_HEADER}
    return decoder.build(Header, record, _held, conversation=decoder.build(Conversation, about, _held, messages=[]))


def read(header: Header, lines: Iterator[Line]) -> Copy:
    """`lines` are those after the header. One that cannot be read is counted."""
    decoder = Decoder()
    messages: list[Message] = []
    tracks: dict[str, list[Aside]] = {name: [] for name in (*_TRACKS, _TALK_TRACK)}
    lost = 0
    for line in lines:
        try:
            record, text = _current(line.record, header.version), _text_maker(line, header.version)
            if "track" in record:
                message = _message(decoder, record["message"], text, ("message",), header.version)
                tracks[record["track"]].append(decoder.build(Aside, record, text, message=message))
            else:
                messages.append(_message(decoder, record, text, (), header.version))
        except MALFORMED:
            lost += 1
    found = len(messages) + sum(map(len, tracks.values()))
    lost = max(lost, header.lines - found, header.messages - len(messages))
    talk = tracks.pop(_TALK_TRACK)
    parts: dict[str, Any] = {"messages": messages, "skipped": header.conversation.skipped + lost, **tracks}
    return Copy(replace(header.conversation, **parts), talk, header.from_file, lost)


def _current(record: Record, version: int) -> Record:
    return format_1.line(record) if version == 1 else record


def _message(decoder: Decoder, record: Record, text: TextMaker, at: Place, version: int) -> Message:
    own_text = {} if "text" in record else {"text": None}
    message = decoder.build(Message, record, text, at, **own_text)
    call = message.call
    if version == 1 and call and message.kind is Kind.RESULT and call.output is None:
        call.output = message.text  # That format has it only in the result's line.
    if own_text:
        if call is None or call.output is None:
            raise LookupError("text")
        message.text = call.output
    if call is None and message.kind in (Kind.CALL, Kind.RESULT):
        raise LookupError("call")
    return message


def _held(body: str, _at: Place) -> Text:
    return Text(body)


def _text_maker(line: Line, version: int) -> TextMaker:
    return lambda body, at: line.picked(body, _text_at, version, at)


def _text_at(record: Record, version: int, at: Place) -> str:
    start: Any = _current(record, version)
    return str(reduce(getitem, at, start))
