"""Printing: styled on a terminal, plain in a pipe, and never with an escape sequence from history."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from hist_bridge.render.json_text import dumps
from hist_bridge.render.quoting import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

    from hist_bridge.history import History

_NOT_ASCII = re.compile(r"[^\x00-\x7e]+")
_SHORT_ID_CHARS = 8
_AGES = (("d", 86_400), ("h", 3600), ("m", 60))
_RECENT_SECONDS = 30 * 86_400


def is_terminal() -> bool:
    return sys.stdout.isatty()


def is_interactive() -> bool:
    """Whether a person can see a full screen and type into it."""
    return is_terminal() and sys.stdin.isatty() and os.environ.get("TERM") != "dumb"


def console(stderr: bool = False) -> Console:
    """It reads no markup, so history stays text."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def one_line(text: object) -> str:
    return " ".join(printable("" if text is None else str(text)).split())


def warn(message: str) -> None:
    print(one_line(message), file=sys.stderr)


def warn_skipped(count: int, problems: Sequence[str]) -> None:
    warn(f"Skipped {count} that could not be read, such as: {problems[0]}")


def print_json(data: object) -> None:
    print_json_text([dumps(data, indent=is_terminal())])


def print_json_text(pieces: Iterable[str]) -> None:
    """In ASCII, which reads the same in every console code page and holds nothing that a terminal obeys."""
    for piece in pieces:
        sys.stdout.write(_NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], piece))
    print()


def print_markdown(pieces: Iterable[str]) -> None:
    """Each piece holds whole fenced blocks."""
    if not is_terminal():
        sys.stdout.writelines(map(printable, pieces))
        print()
        return
    screen = console()
    for piece in pieces:
        for line in styled(printable(piece).removesuffix("\n")):
            screen.print(line, soft_wrap=True)


def styled(markdown: str) -> Iterable[Text]:
    """Line by line: a general Markdown renderer would reflow the text and turn history into links."""
    from rich.text import Text

    fence, indent = "", 0
    for line in markdown.split("\n"):
        bare = line.strip()
        if re.fullmatch("`{3,}|~{3,}", bare) and fence in ("", bare):
            fence, indent = "" if fence else bare, len(line) - len(line.lstrip())
        elif fence:
            yield Text.assemble((" " * indent + "│ ", "dim"), line.removeprefix(" " * indent))
        elif heading := re.match("(#{1,3}) ", line):
            yield Text(line[heading.end() :], style=("bold underline", "bold cyan", "bold")[len(heading[1]) - 1])
        else:
            parts = re.split(r"(?<![`\\])(`+)(?!`)(.+?)(?<!`)\1(?!`)", line)
            yield Text.assemble(
                *((part, "green") if n % 3 == 2 else part for n, part in enumerate(parts) if n % 3 != 1)
            )


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]], wrap: bool = False) -> None:
    """In a pipe, tab-separated and without headings. On a terminal the last column takes the room that is left."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    if not is_terminal():
        sys.stdout.writelines("\t".join(row) + "\n" for row in cells)
        return
    from rich.table import Table

    table = Table(box=None, header_style="bold", pad_edge=False, expand=True)
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True, style="cyan" if heading == "id" else "")
    table.add_column(headings[-1], ratio=1, no_wrap=not wrap, overflow="fold" if wrap else "ellipsis")
    for row in cells:
        table.add_row(*row)
    console().print(table)


def short_id(history: History, source: str, id_: str) -> str:
    """The shortest prefix that no other id of its source shares."""
    length = _SHORT_ID_CHARS
    rivals = list(history.ids(source) - {id_})
    while length < len(id_) and (rivals := [r for r in rivals if r.lower().startswith(id_[:length].lower())]):
        length += 1
    return id_[: length + (id_[length - 1 : length] == "-")]


def age(updated_at: str | None) -> str:
    if not updated_at:
        return ""
    moment = datetime.fromisoformat(updated_at)
    seconds = time.time() - moment.timestamp()
    if not -60 < seconds < _RECENT_SECONDS:
        return moment.astimezone().date().isoformat()
    return next((f"{seconds // span:.0f}{unit} ago" for unit, span in _AGES if seconds >= span), "just now")


def folder_name(project: str | None) -> str:
    return re.split(r"[/\\]", (project or "").rstrip("/\\"))[-1][:24]
