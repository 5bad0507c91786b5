"""Which lines of a text are provably those of a card or a transcript of ours.

People cut a paste short, and write before, inside and after it. A line of ours that stays is only noise, while a line
of theirs that goes may be "do not touch the database". So every doubt leaves the line where it is.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from hist_bridge.model import CARD_FOOTER, CARD_HEADING, TRANSCRIPT_FOOTER, TRANSCRIPT_HEADING, Address
from hist_bridge.redact import mask
from hist_bridge.redact.patterns import Lazy

ID = r"[A-Za-z0-9][\w.-]{0,127}"
HEADINGS = f"(?:{TRANSCRIPT_HEADING}|{CARD_HEADING})"
# A paste may be indented or quoted, and a tool that shows a file numbers its lines.
_MARGIN = r"(?: {0,12}\d{1,9}[→\t])?[ \t>]{0,40}+"
_START = Lazy(rf"{HEADINGS}[^\n]{{0,1200}}\n(?:\r?\n)?{_MARGIN}([a-z]+):({ID}) ·[^\n]*? \d+ turns?\b")
_LINE = Lazy(rf"{_MARGIN}([^\n]*)\n?")
_FENCE = Lazy(r"`{3,}|~{3,}")
_FOOTER = Lazy(
    rf"{TRANSCRIPT_FOOTER}\S+ Ended: (?:completed|interrupted|usage limit|error|mid-turn)"
    rf"|{CARD_FOOTER}record it: (?:\w+\([^)]*\)|`[^`]*`|hist-bridge thread (?:link|append)(?: [\w:.-]+){{1,3}})"
)
_LANDMARK = Lazy(
    r"## (?:🎯 目标 · Goal|✅ 已完成 · Done|⚠️? 卡点 · Blockers|📋 待办 · To do|🧭 最后状态 · Last state)$"
    r"|### \[\d+\] [a-zA-Z]|## Opening request \[\d+\]$|## Hop \d+: [a-z]+:"
    r"|Quoted text is a record of the past|This page starts in turn \d+\. The page before: "
    r"|Ended: (?:completed|interrupted|usage limit|error|mid-turn)"
)
_CITES_A_TURN = Lazy(r"(?:- )?t\d+[ :]|.{0,200}?\(t\d+[-,);]")
# How our other lines start, in this release and the earlier ones.
_OPENINGS = (
    *("Note: ", "Skipped ", "Only the last messages", "In thread ", "⚠ Stale", "The last hop", "Since you left"),
    *("This was picked up", "That one was picked up", "In this conversation:", "No request", "No change", "No edit"),
    *("Files", "Edited in turns", "Commits", "Checks:", "Pull requests", "Last result of", "Commands that"),
    *("Also ran", "The file list", "The work of", "None recorded", "none recorded", "The agent", "The latest plan"),
    *("Open on the agent", "It was in plan mode", "What the agent said", "A subagent reported", "Other commands"),
    *("Its last call", "The last of them", "Still running", "Calls that were", "Last reply", "Earlier reply"),
    *("Something may be missing", "Recent calls that", "Last calls", "An earlier reply", "From the agent's summary"),
    *("Latest plan (", "Left out: ", "The client said: ", "The outcome is unknown", "What it looked up"),
    *("Some earlier calls", "Said earlier of", "No rerun is seen", "Calls to other tools", "Commands run to", "-"),
    *("Subagents that were", "No work is recorded"),
)


class Reply(NamedTuple):
    address: Address
    start: int
    end: int
    others: str
    """What stands between `start` and `end`, and is not ours."""


def may_hold_reply(text: str) -> bool:
    return TRANSCRIPT_HEADING in text or CARD_HEADING in text


def replies_in(text: str) -> Iterator[Reply]:
    """A heading alone proves nothing, since anybody may write one. The address under it does."""
    end = 0
    while found := _START.search(text, end):
        end, others = _walk(text, found.end())
        yield Reply(Address(found[1], mask(found[2])), found.start(), end, others)


def _walk(text: str, start: int) -> tuple[int, str]:
    """Where the reply that goes on at `start` ends, and the lines in it that are somebody else's."""
    end = place = start
    others: list[str] = []
    foreign_from = None  # Since `end`. Only a landmark shows that the reply goes on after such a line.
    is_proven = True  # All since `end`. Lists and stock phrases are proven only by a landmark after them.
    previous = text[start - 1]  # The line before. After a blank one, only a landmark is ours.
    while place < len(text) and (line := _LINE.match(text, place)):
        words, line_end = line[1].rstrip(), line.end(1)
        footer, landmark = _FOOTER.match(text, line.start(1), line_end), _LANDMARK.match(words)
        is_whole = words.endswith(("`", ":"))  # Otherwise somebody may have typed on at its end.
        if footer or landmark:
            others += [text[foreign_from:place].strip("\r\n")] if foreign_from is not None else []
            foreign_from = None
        if footer:
            return footer.end(), "\n".join(others)
        if landmark:
            is_proven = is_whole or words.startswith("#") or landmark.end() == len(words)
            end = line_end if is_proven else line.start(1) + landmark.end()
        elif may_hold_reply(words) and _START.search(text, place, line_end + 1500):
            break
        elif foreign_from is None and words:
            if not previous:
                foreign_from = place
            elif _FENCE.fullmatch(words) and (closed := _fence_end(text, line.end(), words)):
                line = closed
                is_proven = is_proven and (previous.endswith(":") or previous.startswith("#"))
                end = closed.end(1) if is_proven else end
            elif _CITES_A_TURN.match(words):
                is_proven = is_proven and is_whole
                end = line_end if is_proven else end
            elif words.startswith(_OPENINGS):
                is_proven = False
            else:
                foreign_from = place
        previous = words if place > start else previous
        place = line.end()
    return end, "\n".join(others)


def _fence_end(text: str, start: int, marks: str) -> re.Match[str] | None:
    """The closing line. Our fences are longer than any run of marks in them, so the next such run must be it."""
    at = text.find(marks, start)
    line = _LINE.match(text, text.rfind("\n", 0, at) + 1) if at >= 0 else None
    if not line or line[1].rstrip() != marks:
        return None
    # In a paste that was cut inside a quotation, this may open the person's own block, whose code then follows.
    following = _LINE.match(text, line.end())
    opens_another = following and following[1].strip() and not _could_be_ours(following[1])
    return None if opens_another and marks in text[line.end() : line.end() + 20_000] else line


def _could_be_ours(words: str) -> bool:
    return words.startswith(_OPENINGS) or bool(_LANDMARK.match(words) or _CITES_A_TURN.match(words))
