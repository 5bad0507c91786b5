"""Which messages go on a page. Pages run from the newest message back, so a growing file does not shift them."""

from __future__ import annotations

import re
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from hist_bridge.errors import BadPageError, BridgeError
from hist_bridge.model import Address, Conversation, Kind, Message
from hist_bridge.text import Text

_SHORTENED_TO = {Kind.CALL: 1200, Kind.RESULT: 1500, Kind.NOTICE: 1500, Kind.SUMMARY: 4000}
_SMALLEST_PART_BYTES = 1000
_LARGE_CHARS = 100_000
_TURNS = re.compile(r"\s*(\d{1,9})\s*(?:[-–~]\s*(\d{1,9})\s*)?")
_TOKEN = re.compile(r"([a-z]+):(.+)~(\d+)\.(\d+)\.(\d+)~(\d+)\.(\d+)~([01])([01])([\d-]*)~([0-9a-f]{4})")


@dataclass(frozen=True, slots=True)
class Selection:
    reasoning: bool = False
    tools: bool = True
    turns: tuple[int, int] | None = None
    first: int = 0  # The index of the oldest message wanted.

    @property
    def shortens(self) -> bool:
        return self.turns is None or self.turns[0] != self.turns[1]

    def backwards(self, conversation: Conversation, start: int | None = None) -> Iterator[int]:
        messages = conversation.messages
        low, high = self.turns or (0, conversation.turns)
        for index in range(len(messages) - 1 if start is None else start, self.first - 1, -1):
            message = messages[index]
            hidden = (message.kind is Kind.REASONING and not self.reasoning) or (message.call and not self.tools)
            if low <= message.turn <= high and not hidden:
                yield index


def select(conversation: Conversation, reasoning: bool, tools: bool, turns: str | None, last: int | None) -> Selection:
    selection = Selection(reasoning, tools, _turn_range(turns, conversation.turns) if turns else None)
    if last is None:
        return selection
    if last < 1:
        raise BridgeError("max_messages must be 1 or more. Leave it out for all.")
    kept = [index for index, _ in zip(selection.backwards(conversation), range(last), strict=False)]
    return Selection(reasoning, tools, selection.turns, kept[-1] if kept else 0)


def _turn_range(text: str, count: int) -> tuple[int, int]:
    if not (match := _TURNS.fullmatch(text)):
        raise BridgeError(f'turns is one turn or a range, such as "7" or "3-9", not {text[:40]!r}.')
    low, high = int(match[1]), int(match[2] or match[1])
    if not 1 <= low <= min(high, count):
        raise BridgeError(f"There is no turn {text.strip()}: the turns are 1-{count}.")
    return low, high


@dataclass(frozen=True, slots=True)
class PagePosition:
    """A page ends with this message: all of it, or its first `chars` characters."""

    index: int
    chars: int = 0


@dataclass(slots=True)
class PageItem:
    index: int
    message: Message
    text: str
    starts: bool = True
    ends: bool = True


@dataclass(slots=True)
class Page:
    items: list[PageItem]
    earlier: PagePosition | None


@lru_cache(maxsize=1)
def _read_once(text: Text) -> str:
    """A message that spans many pages is fetched and masked for the first only."""
    return text.read()


def _shown(message: Message, shorten: bool) -> str:
    text = _read_once(message.text) if message.text.size > _LARGE_CHARS else message.text.read()
    limit = _SHORTENED_TO.get(message.kind) if shorten else None
    if limit is None or len(text) <= limit + 200:
        return text
    gap = f'[… shortened by {len(text) - limit:,} characters; turns="{message.turn}" gives all of it …]'
    return f"{text[: limit * 3 // 5]}\n{gap}\n{text[-limit * 2 // 5 :]}"


def everything(conversation: Conversation, selection: Selection) -> Iterator[PageItem]:
    for index in reversed(list(selection.backwards(conversation))):
        message = conversation.messages[index]
        yield PageItem(index, message, message.text.read())


def fill(
    conversation: Conversation,
    selection: Selection,
    cursor: PagePosition | None,
    room: int,
    cost: Callable[[PageItem], int],
) -> Page:
    """The newest messages up to the cursor whose costs fit in `room`."""
    items: list[PageItem] = []
    left = room
    for index in selection.backwards(conversation, cursor.index if cursor else None):
        message = conversation.messages[index]
        text = _shown(message, selection.shortens)
        end = min(cursor.chars, len(text)) if cursor and cursor.index == index and cursor.chars else len(text)
        item = PageItem(index, message, text[max(end - room - 1, 0) : end], ends=end == len(text))
        if (price := cost(item)) <= left:
            items.append(item)
            left -= price
            continue
        if items and (price <= room or left < _SMALLEST_PART_BYTES):
            return Page(items[::-1], PagePosition(index))
        part = _longest_ending(item, left, cost)
        return Page([part, *items[::-1]], PagePosition(index, end - len(part.text)))
    return Page(items[::-1], None)


def _longest_ending(item: PageItem, room: int, cost: Callable[[PageItem], int]) -> PageItem:
    def part(chars: int) -> PageItem:
        return PageItem(item.index, item.message, item.text[-chars:], starts=False, ends=item.ends)

    lengths = range(1, len(item.text))
    return part(max(bisect_right(lengths, room, key=lambda chars: cost(part(chars))), 1))


def write_token(conversation: Conversation, selection: Selection, cursor: PagePosition) -> str:
    """It pins the resolved id, the options and the place. In a thread the place is counted from a hop's start."""
    turns = "{}-{}".format(*selection.turns) if selection.turns else ""
    return (
        f"{conversation.address}~{_place(conversation, cursor.index)}.{cursor.chars}"
        f"~{_place(conversation, selection.first)}~{selection.reasoning:d}{selection.tools:d}{turns}"
        f"~{_seal(conversation.messages[cursor.index])}"
    )


def token_address(token: str) -> Address:
    match = _parse(token)
    return Address(match[1], match[2])


def read_token(conversation: Conversation, token: str) -> tuple[Selection, PagePosition]:
    match = _parse(token)
    hop, offset, chars, first_hop, first_offset = map(int, match.group(3, 4, 5, 6, 7))
    starts = _starts(conversation)
    index = starts[hop] + offset if max(hop, first_hop) < len(starts) else len(conversation.messages)
    if index >= len(conversation.messages) or _seal(conversation.messages[index]) != match[11]:
        raise BridgeError(f"{conversation.address} was rewound or rewritten since that page. Call again without page.")
    turns = _turn_range(match[10], conversation.turns) if match[10] else None
    selection = Selection(match[8] == "1", match[9] == "1", turns, starts[first_hop] + first_offset)
    return selection, PagePosition(index, chars)


def _parse(token: str) -> re.Match[str]:
    if len(token) > 500 or not (match := _TOKEN.fullmatch(token.strip())):
        raise BadPageError
    return match


def _starts(conversation: Conversation) -> list[int]:
    return [hop.start for hop in conversation.hops] or [0]


def _place(conversation: Conversation, index: int) -> str:
    starts = _starts(conversation)
    hop = bisect_right(starts, index) - 1
    return f"{hop}.{index - starts[hop]}"


def _seal(message: Message) -> str:
    return f"{zlib.crc32(f'{message.role}{message.time}'.encode()) & 0xFFFF:04x}"
