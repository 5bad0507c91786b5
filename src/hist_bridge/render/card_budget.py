"""Spends a card's bytes by value: each item has forms of growing size, and the most valuable that fit are shown."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from hist_bridge.render.quoting import counted, size

MINOR = 35
"""A form that is worth less is shown only in a card that stays under half the limit: a short card is read better."""
_LATE_TRIES = 40
_MAX_RANGES = 6


@dataclass(slots=True, eq=False)
class Item:
    forms: list[tuple[float, str]]  # (value, text), from the briefest; with none, it is only ever counted.
    turn: int = 0
    group: str = ""  # Neighbours with the same group share a line, which starts with it.
    shown: str = ""


@dataclass(slots=True, eq=False)
class Block:
    """Items of one kind. What is left out of it is counted."""

    noun: str  # For one item; empty if there is no need to count.
    items: list[Item] = field(default_factory=list)
    title: str = ""

    def lines(self) -> list[str]:
        lines: list[str] = []
        group = ""
        for item in self.items:
            if item.shown and item.group and item.group == group:
                lines[-1] += f", {item.shown}"
            elif item.shown:
                lines.append(item.group + item.shown)
                group = item.group
        if self.noun and (turns := [item.turn for item in self.items if not item.shown]):
            lines.append(f"- Left out: {counted(len(turns), self.noun)} ({turn_list(turns)})")
        return [self.title, *lines] if self.title and lines else lines


Part = str | Block


def turn_list(turns: Iterable[int]) -> str:
    """As `t2, t5-9`. Too many ranges become one."""
    ranges: list[list[int]] = []
    for turn in (ordered := sorted(set(turns))):
        if ranges and ranges[-1][1] == turn - 1:
            ranges[-1][1] = turn
        elif len(ranges) == _MAX_RANGES:
            return f"within t{ordered[0]}-{ordered[-1]}"
        else:
            ranges.append([turn, turn])
    return ", ".join(f"t{first}" if first == last else f"t{first}-{last}" for first, last in ranges)


def single(value: float, text: str) -> Block:
    return Block("", [Item([(value, text)])])


def growing(draw: Callable[[int], str], *steps: tuple[float, int]) -> list[tuple[float, str]]:
    """A form for each (value, size), up to the first that holds everything."""
    forms: list[tuple[float, str]] = []
    for value, limit in steps:
        text = draw(limit)
        if forms and text == forms[-1][1]:
            break
        forms.append((value, text))
    return forms


def fit(parts: Sequence[Part], limit: int) -> str:
    """The plain strings are always shown, so they must leave room."""
    items = [item for part in parts if isinstance(part, Block) for item in part.items]
    offers = sorted(((value, item, text) for item in items for value, text in item.forms), key=lambda offer: -offer[0])
    major = sum(value >= MINOR for value, _, _ in offers)

    def draw() -> str:
        return "\n".join(line for part in parts for line in ([part] if isinstance(part, str) else part.lines()))

    def size_with(count: int) -> int:
        for _, item, _ in offers:
            item.shown = ""
        for _, item, text in offers[:count]:
            item.shown = text
        return size(draw())

    if size_with(len(offers)) <= limit // 2:
        return draw()
    if size_with(major) <= limit:
        limit, first, last = limit // 2, major, len(offers)
    else:
        first, last = 0, major
    taken = max(first, bisect_right(range(last), limit, lo=first, key=size_with) - 1)
    used, tries = size_with(taken), 0
    # One large form must not keep out the smaller ones behind it.
    for _, item, text in offers[taken:last]:
        if tries < _LATE_TRIES and used + size(text) - size(item.shown) <= limit:
            before, item.shown, tries = item.shown, text, tries + 1
            if (grown := size(draw())) <= limit:
                used = grown
            else:
                item.shown = before
    return draw()
