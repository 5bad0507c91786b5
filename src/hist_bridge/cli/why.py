"""`why`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from hist_bridge.cli import options, output
from hist_bridge.cli.options import requesting
from hist_bridge.model import iso
from hist_bridge.redact import mask
from hist_bridge.service.replies import unread
from hist_bridge.service.request import Request

if TYPE_CHECKING:
    from hist_bridge.service.why import Explanation, Maker


def register(app: Typer) -> None:
    app.command("why")(why)


def why(
    target: Annotated[str, Argument(metavar="FILE[:LINE] | COMMIT", show_default=False)],
    limit: Annotated[int, Option(help="How many conversations to show for a file.")] = 5,
    as_json: options.AsJson = False,
) -> None:
    """Show the conversations that made a file, a line or a commit, and what was asked in them."""
    from hist_bridge.service.why import explain

    with requesting() as request:
        explanation = explain(request, target, limit)
        if as_json:
            output.print_json(_data(request, explanation))
            return
    _print(explanation)
    if skipped := unread(explanation.problems):
        output.warn_skipped(skipped["skipped"], skipped["problems"])


def _data(request: Request, explanation: "Explanation") -> dict[str, Any]:
    conversations = request.entries_data([maker.entry for maker in explanation.makers])
    for data, maker in zip(conversations, explanation.makers, strict=True):
        data |= {"turns": maker.turns, "exchanges": [exchange._asdict() for exchange in maker.exchanges]}
    commit = explanation.commit and {"hash": explanation.commit.hash, "subject": mask(explanation.commit.subject)}
    return {"commit": commit, "conversations": conversations, "more": explanation.more} | unread(explanation.problems)


def _print(explanation: "Explanation") -> None:
    commit = explanation.commit
    if commit:
        _line(f"{commit.hash[:10]} {mask(commit.subject)}", style="yellow")
    if not explanation.makers:
        _line(f"No conversation is recorded as having made {explanation.subject}.")
        if commit and explanation.line is None:
            _line("If it was committed by hand, `hist-bridge why FILE:LINE` can still find who wrote a line of it.")
    for number, maker in enumerate(explanation.makers):
        if number or commit:
            print()
        _print_maker(maker)
    if explanation.more:
        print(f"\n{explanation.more} earlier ones changed it too: raise --limit to see them.")


def _print_maker(maker: "Maker") -> None:
    entry = maker.entry
    _line(f"{entry.address} · {output.age(iso(entry.updated))} · {entry.title}", style="bold cyan")
    for exchange in maker.exchanges:
        _line(f"Turn {exchange.turn} {exchange.did}.", indent=2, style="bold")
        for label, words in (("Before", exchange.answering), ("Asked", exchange.request), ("Agent", exchange.reply)):
            if words:
                _line(f"{label}: {words}", indent=4)
    if others := [str(turn) for turn in maker.turns if all(turn != each.turn for each in maker.exchanges)]:
        _line(f"Also in turn {', '.join(others)}.", indent=2)
    _line(f"hist-bridge get {entry.address} --turns {maker.exchanges[0].turn}", indent=2, style="dim")


def _line(text: str, indent: int = 0, style: str = "") -> None:
    if not output.is_terminal():
        print(" " * indent + output.one_line(text))
        return
    from rich.padding import Padding
    from rich.text import Text

    output.console().print(Padding(Text(output.one_line(text), style), (0, 0, 0, indent), expand=False))
