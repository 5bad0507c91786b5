"""`search` and `index`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from hist_bridge.cli import options, output
from hist_bridge.cli.options import requesting
from hist_bridge.cli.progress import progress_bar
from hist_bridge.history import History
from hist_bridge.service import search as service
from hist_bridge.sources.registry import NAMES

if TYPE_CHECKING:
    from hist_bridge.index.search.ranking import Hit


def register(app: Typer) -> None:
    app.command("search")(search)
    app.command("index")(index)


def search(
    words: Annotated[
        list[str],
        Argument(help='Words, then perhaps a source. Inner "quotes" ask for an exact phrase.', show_default=False),
    ],
    project: options.Project = None,
    since: options.Since = None,
    until: Annotated[str | None, Option(help="As --since: the last activity is no later.")] = None,
    inside: Annotated[
        str | None, Option("--in", metavar="ID", help="Search one conversation or thread, turn by turn.")
    ] = None,
    limit: Annotated[int, Option(help="How many to show.")] = 10,
    wait: Annotated[bool, Option("--wait", help="Finish the index first, however long that takes.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Search every conversation: titles, messages, commands and their output."""
    source = None
    if len(words) > 1 and not inside and words[-1].lower() in NAMES:
        *words, source = words
        output.warn(f"Searching only {source.lower()}. To search for that word, put it first.")
    with requesting() as request:
        find = partial(service.find, request, " ".join(words), source, limit, project, since, until, inside)
        answer = find()
        # Someone at a terminal would rather watch the index finish than be told that nothing is found so far.
        in_vain = output.is_terminal() and all(hit.missing for hit in answer.hits)
        if answer.unsearched and (wait or (in_vain and not answer.trouble)):
            with progress_bar("Indexing") as progress:
                service.build_index(request.bridge, progress=progress)
            request.history.look_again()
            answer = find()
        reply = service.reply_to(request, answer)
    if as_json:
        output.print_json(reply)
    else:
        print_results(request.history, reply, answer.hits)


def print_results(history: History, reply: dict[str, Any], hits: "list[Hit]") -> None:
    if output.is_terminal():
        _print_highlighted(history, reply["results"], hits)
    else:
        columns = ("source", "id", "updatedAt", "turn", "project", "title", "snippet")
        output.print_table(columns, [[result[column] for column in columns] for result in reply["results"]])
    if not hits:
        output.warn("Nothing found.")
    if "note" in reply:
        output.warn(reply["note"])
    if "skipped" in reply:
        output.warn_skipped(reply["skipped"], reply["problems"])


def _print_highlighted(history: History, results: list[dict[str, Any]], hits: "list[Hit]") -> None:
    from rich.padding import Padding
    from rich.text import Text

    screen = output.console()
    for result, hit in zip(results, hits, strict=True):
        address = f"{hit.entry.source} {output.short_id(history, hit.entry.source, hit.entry.id)}"
        facts = (f"turn {hit.turn}", output.age(result["updatedAt"]), output.folder_name(result["project"]))
        heading = Text.assemble(
            (output.one_line(address), "cyan"),
            (f"  {output.one_line(' · '.join(filter(None, facts)))}  ", "dim"),
            (output.one_line(result["title"]), "bold"),
        )
        snippet = Text(hit.snippet)
        for start, end in hit.marks:
            snippet.stylize("bold red", start, end)
        screen.print(heading, no_wrap=True, overflow="ellipsis")
        screen.print(Padding(snippet, (0, 0, 1, 2), expand=False))


def index(
    rebuild: Annotated[bool, Option("--rebuild", help="Throw the index away first.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Bring the search index up to date. A running server does this by itself."""
    with requesting() as request, progress_bar("Indexing") as progress:
        health = service.build_index(request.bridge, rebuild, progress)
    if as_json:
        counts = {"indexed": health.indexed, "pending": health.pending, "skipped": len(health.unreadable)}
        output.print_json({"path": str(health.path), "bytes": health.size} | counts)
        return
    to_go = f", {health.pending} still changing" if health.pending else ""
    print(output.one_line(f"{health.indexed} conversations indexed{to_go}: {health.path}, {health.size / 1e6:.1f} MB"))
    if health.unreadable:
        output.warn_skipped(len(health.unreadable), health.unreadable)
