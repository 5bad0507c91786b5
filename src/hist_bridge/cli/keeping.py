"""`keep`, `forget`, `export` and `import`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer, confirm

from hist_bridge.cli import options, output
from hist_bridge.cli.options import requesting
from hist_bridge.cli.progress import progress_bar
from hist_bridge.errors import BridgeError
from hist_bridge.model import iso
from hist_bridge.service.addresses import parse_address
from hist_bridge.service.filters import period
from hist_bridge.service.request import Request

if TYPE_CHECKING:
    from hist_bridge.service.carrying import Report
    from hist_bridge.service.forgetting import SavedCopy


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


def register(app: Typer) -> None:
    for command in (keep, forget, export, import_):
        app.command(command.__name__.rstrip("_"))(command)


def keep(
    switch: Annotated[Switch | None, Argument(help="Without it, show the state.", case_sensitive=False)] = None,
    as_json: options.AsJson = False,
) -> None:
    """Keep a masked copy of every conversation, which outlives its agent's clean-up."""
    from hist_bridge.service import keeping

    problems: list[str] = []
    removed = 0
    with requesting() as request:
        if switch is Switch.ON:
            with progress_bar("Copying") as progress:
                problems = keeping.turn_on(request, progress)
        elif switch is Switch.OFF:
            removed = keeping.turn_off(request)
        state = keeping.state(request)
        notice = None if as_json else keeping.expiry_notice(request.bridge)
    if as_json:
        counts = {"kept": state.kept, "onlyCopies": state.only_copies, "bytes": state.size}
        output.print_json({"on": state.is_on, "path": str(state.folder)} | counts)
    else:
        print(f"Keeping is {'on' if state.is_on else 'off'}.")
        if removed:
            print(f"Removed {_copies(removed)}, whose originals are still there.")
        if state.kept:
            only = f", {state.only_copies} with no original" if state.only_copies else ""
            print(output.one_line(f"{_copies(state.kept)}{only}: {state.folder}, {state.size / 1e6:.1f} MB"))
        if notice:
            print(notice)
    if problems := problems + state.problems:
        output.warn_skipped(len(problems), problems)


def forget(
    words: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE:ID]", help="A conversation or a thread. Without it, list the copies."),
    ] = None,
    project: options.Project = None,
    before: Annotated[
        str | None, Option(help="Last active before a date, or longer ago than an age such as 90d.")
    ] = None,
    hidden: Annotated[bool, Option("--hidden", help="Those that are excluded, or whose source is off.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before deleting several.")] = False,
) -> None:
    """Delete saved copies, even the only ones, and never copy them again. No agent's own file is touched."""
    from hist_bridge.service import forgetting

    is_filtered = project is not None or before is not None or hidden
    if words and is_filtered:
        raise BridgeError("Name conversations, or choose them with --project, --before or --hidden, but not both.")
    with requesting() as request:
        if words:
            chosen, thread_ids = forgetting.named(request, words)
        else:
            chosen = forgetting.of_project_before(request, project, None if before is None else _moment(before))
            chosen, thread_ids = forgetting.hidden_among(request, chosen) if hidden else chosen, []
        if not words or thread_ids:
            _print_copies(request, chosen, in_full=is_filtered or bool(words))
            if not (chosen or thread_ids):
                output.warn("No saved copy matches." if is_filtered else "There are no saved copies.")
                return
            if not (is_filtered or words):
                return
            if chosen and not yes:
                _ask(chosen)
        forgetting.forget(request, chosen, thread_ids)
    removed = f"the copy of {chosen[0].address}" if len(chosen) == 1 else _copies(len(chosen))
    print(output.one_line(f"Removed {removed}{''.join(f', and thread {each}' for each in thread_ids)}."))


def _moment(before: str) -> float:
    try:
        return period(before or " ", None)[0]  # An empty one is refused too.
    except BridgeError:
        raise BridgeError(
            f"--before is a date such as 2026-03-01, or an age such as 90d, not {before[:40]!r}."
        ) from None


def _print_copies(request: Request, copies: "list[SavedCopy]", in_full: bool) -> None:
    """The bare list has three columns in a pipe, which scripts read."""
    rows = [[copy.about.source, copy.about.id, copy.original] for copy in copies]
    if not (in_full or output.is_terminal()):
        output.print_table(("source", "id", "original"), rows)
    elif rows:
        for row, copy in zip(rows, copies, strict=True):
            is_hidden = request.threads.copies.is_hidden(copy.address)
            row += [
                (iso(copy.about.updated) or "")[:10],
                "(hidden)" if is_hidden else output.folder_name(copy.about.project),
            ]
        output.print_table(("source", "id", "original", "updated", "project"), rows)


def _ask(chosen: "list[SavedCopy]") -> None:
    what = f"{_copies(len(chosen))}, {sum(copy.original != 'exists' for copy in chosen)} with no known original"
    if not sys.stdin.isatty():
        raise BridgeError(f"This would delete {what}. Nothing was deleted: add --yes.")
    confirm(f"Delete {what}?", abort=True)


def _copies(count: int) -> str:
    return "1 copy" if count == 1 else f"{count} copies"


def export(
    words: options.AddressWords,
    file: Annotated[
        Path | None, Option("--output", "-o", help="By default, named after it. A name ending in .zst is compressed.")
    ] = None,
) -> None:
    """Write a conversation or a thread as one masked file, for a colleague or another machine."""
    from hist_bridge.service import carrying

    with requesting() as request:
        _print_report(carrying.export(request, parse_address(request, words), file and file.expanduser()))


def import_(file: Annotated[Path, Argument(help="A file that `hist-bridge export` wrote.")]) -> None:
    """Read an exported file. Its conversations are then listed, searched and continued as kept ones."""
    from hist_bridge.service import carrying

    with requesting() as request:
        _print_report(carrying.import_(request, file.expanduser()))


def _print_report(report: "Report") -> None:
    for line in report.done:
        print(output.one_line(line))
    for warning in report.warnings:
        output.warn(warning)
