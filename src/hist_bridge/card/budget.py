"""Spends a card's bytes by value: each item has forms of growing size, and the most valuable that fit are shown."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import log2
from typing import NamedTuple, TypeAlias

from hist_bridge.card.weights import CARD_BYTES, USUAL_BYTES, Form, Weight
from hist_bridge.render.calls import CallSyntax
from hist_bridge.render.quoting import counted, size

_SHORTEST_BYTES, _MAX_RANGES = 32, 6
Part: TypeAlias = "str | Block"
Offer = tuple[Form, str]  # A form, with its value for this item, and its text.


@dataclass(slots=True, eq=False)
class Item:
    offers: list[Offer]  # With none, it is only ever counted.
    turn: int = 0  # Where it can be read; 0 if no call leads to it.
    group: str = ""  # Neighbours with the same group share a line, which starts with it.
    shown: str = ""
    instead: Callable[[], str] | None = None  # Its text, if any, once it is known what else the card shows.


def item(weight: Weight, draw: str | Callable[[int], str], turn: int = 0, rank: float = 0, group: str = "") -> Item:
    """`draw` is its text, or gives it for a size, and `rank` counts the newer items of its kind."""
    offers: list[Offer] = []
    for form in weight.forms if rank < weight.most else ():
        text = draw if isinstance(draw, str) else draw(form.size)
        if not offers or text != offers[-1][1]:  # Two sizes may cut a text at the same paragraph, and a third not.
            value = form.value - min(weight.fade * rank, weight.most_fade)
            value -= weight.per_doubling * log2(max(size(text) / _SHORTEST_BYTES, 1))
            offers.append((form._replace(value=value), text))
    return Item(offers, turn, group)


class Block(NamedTuple):
    """Items of one kind. What is left out of it is counted, but one command may stand for several that look alike."""

    items: list[Item]
    title: str = ""
    noun: str = ""  # For one item; empty if there is no need to count.
    is_speech: bool = False

    def lines(self, calls: CallSyntax) -> list[str]:
        lines = list[str]()
        for group, items in groupby((each for each in self.items if each.shown), lambda each: each.group):
            texts = [(each.instead and each.instead()) or each.shown for each in items]
            lines += [group + ", ".join(texts)] if group else texts
        turns = [each.turn for each in self.items if not each.shown]
        if self.noun and turns:
            where = f" ({calls.turns(min(turns), max(turns), tools=not self.is_speech)})" if min(turns) else ""
            count = f"{'at least ' * (self.noun == 'command')}{counted(len(turns), self.noun)}"
            gap = [each.shown for each in self.items].index("") if self.is_speech else len(lines)
            lines.insert(gap, f"- Left out: {count}{where}")
        return [self.title, *lines] if self.title and lines else lines


def turn_list(turns: Iterable[int]) -> str:
    """As `t2, t5-9`. Too many ranges become one."""
    ordered = sorted(set(turns))
    runs = [[turn for _, turn in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    ranges = [f"t{run[0]}-{run[-1]}" if run[1:] else f"t{run[0]}" for run in runs]
    return ", ".join(ranges) if len(runs) <= _MAX_RANGES else f"{len(ordered)} of t{ordered[0]}-{ordered[-1]}"


def fit(parts: Sequence[Part], calls: CallSyntax, reserved: int) -> str:
    """The plain strings are always shown, so they must leave room. `reserved` bytes stay free."""
    items = [each for part in parts if isinstance(part, Block) for each in part.items]
    offers = sorted(((*offer, each) for each in items for offer in each.offers), key=lambda offer: -offer[0].value)
    frame = 0  # Headings, titles and counts. They depend on what is chosen, so the choice is made until they fit.
    while True:
        spent = _choose(items, offers, frame)
        lines = (line for part in parts for line in ([part] if isinstance(part, str) else part.lines(calls)))
        text = "\n".join(filter(None, lines))
        if (needed := reserved + size(text) - spent) <= frame:
            return text
        frame = needed


def _choose(items: list[Item], offers: list[tuple[Form, str, Item]], frame: int) -> int:
    """Sets what each item shows, and returns the bytes of it all."""
    for each in items:
        each.shown = ""
    whole = usual = frame
    for form, text, each in offers:
        more = size(text) - size(each.shown)
        if more > 0 and (form.is_extra or usual + more <= USUAL_BYTES) and whole + more <= CARD_BYTES:
            each.shown, whole = text, whole + more
            usual += 0 if form.is_extra else more
    return whole - frame
