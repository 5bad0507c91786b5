"""Arguments that several commands take, and the request that each makes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

from typer import Argument, Option

from hist_bridge.config import default_settings
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request
from hist_bridge.sources.registry import NAMES
from hist_bridge.storage.private_copies import sweep


def _complete_source(incomplete: str) -> list[str]:
    return [name for name in NAMES if name.startswith(incomplete)]


_SOURCE = Argument(help=f"One of: {', '.join(NAMES)}.", autocompletion=_complete_source, show_default=False)
_ADDRESS = Argument(
    metavar="[SOURCE] ID",
    help="SOURCE:ID, SOURCE ID, or an id alone. A unique prefix or latest will do for the id.",
    autocompletion=_complete_source,
    show_default=False,
)
AnySource = Annotated[str | None, _SOURCE]
AddressWords = Annotated[list[str], _ADDRESS]
AnyAddressWords = Annotated[list[str] | None, _ADDRESS]
AsJson = Annotated[bool, Option("--json", help="Print the tool's JSON.")]
Explain = Annotated[bool, Option("--explain", help="Add the rule behind each fact.")]
Project = Annotated[str | None, Option(help="A folder, . for this one, or part of a name.")]
Since = Annotated[str | None, Option(help="A date, or an age such as 7d.")]
Last = Annotated[int | None, Option("--max", metavar="N", help="Only the last N messages.")]
Reasoning = Annotated[bool, Option("--reasoning", help="Include the model's reasoning.")]
Tools = Annotated[bool, Option("--tools/--no-tools", help="Include tool calls and results.")]
Turns = Annotated[str | None, Option(help="One turn or a range: 7, 3-9.")]


@contextmanager
def requesting() -> Iterator[Request]:
    sweep()
    with closing(Bridge(default_settings())) as bridge:
        yield Request(bridge)
