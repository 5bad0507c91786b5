"""`sources`, `list`, `get` and `summarize`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from hist_bridge.cli import options, output
from hist_bridge.cli.options import requesting
from hist_bridge.history import History
from hist_bridge.model import THREAD

if TYPE_CHECKING:
    from hist_bridge.service.cards import Card


def register(app: Typer) -> None:
    app.command("sources")(sources)
    app.command("list")(list_)
    app.command("get")(get)
    app.command("summarize")(summarize)


def sources(as_json: options.AsJson = False) -> None:
    """Show which agents' histories can be read, and from where."""
    from hist_bridge.service.listing import list_sources

    with requesting() as request:
        reply = list_sources(request)
    if as_json:
        output.print_json(reply)
        return
    rows = [
        (
            s["source"],
            "available" if s["available"] else "absent" if s["enabled"] else "off",
            "  ".join([*s["roots"], s["note"]]),
        )
        for s in reply["sources"]
    ]
    output.print_table(("source", "state", "where"), rows, wrap=True)


def list_(
    source: options.AnySource = None,
    project: options.Project = None,
    query: Annotated[str | None, Option(help="Words in the title or the opening request.")] = None,
    limit: Annotated[int, Option(help="How many to show.")] = 20,
    since: options.Since = None,
    until: Annotated[str | None, Option(help="As --since: the last activity is no later.")] = None,
    ended: Annotated[str | None, Option(help="An ending, or unfinished for all but completed.")] = None,
    file: Annotated[str | None, Option(help="Only those that changed this file: a path, or its last parts.")] = None,
    commit: Annotated[str | None, Option(help="Only those that made this commit.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """List conversations, newest first."""
    from hist_bridge.service.listing import list_conversations

    with requesting() as request:
        reply = list_conversations(
            request, source, project, query, limit, since, until=until, ended=ended, file=file, commit=commit
        )
    if as_json:
        output.print_json(reply)
    else:
        print_entries(request.history, reply)


def print_entries(history: History, reply: dict[str, Any]) -> None:
    entries = reply["conversations"]
    if not entries:
        output.warn("No conversations found. `hist-bridge sources` shows where hist-bridge looks.")
    else:
        rows = [_row(history, entry) for entry in entries]
        output.print_table(("source", "id", "updated", "ended", "project", "title"), rows)
    if "skipped" in reply:
        output.warn_skipped(reply["skipped"], reply["problems"])


def _row(history: History, entry: dict[str, Any]) -> tuple[object, ...]:
    source, id_, updated, project = (entry[key] for key in ("source", "id", "updatedAt", "project"))
    if output.is_terminal():
        id_, updated, project = output.short_id(history, source, id_), output.age(updated), output.folder_name(project)
    thread = f"[{entry['threadId']}{', continued later' * ('continuedIn' in entry)}] " if "threadId" in entry else ""
    kept = "[kept] " if entry.get("kept") else ""
    return source, id_, updated, entry["ended"], project, kept + thread + entry["title"]


def get(
    words: options.AddressWords,
    last: options.Last = None,
    turns: options.Turns = None,
    reasoning: options.Reasoning = False,
    tools: options.Tools = True,
    as_json: options.AsJson = False,
) -> None:
    """Print a whole conversation."""
    from hist_bridge.service.addresses import parse_address
    from hist_bridge.service.reading import View, get_conversation, get_thread

    view = View("json" if as_json else "markdown", last, reasoning, tools, turns)
    with requesting() as request:
        address = parse_address(request, words)
        if address.source == THREAD:
            print_transcript(get_thread(request, address.id, view), as_json)
        else:
            print_transcript(get_conversation(request, address.source, address.id, view), as_json)


def print_transcript(pieces: Iterator[str], as_json: bool) -> None:
    (output.print_json_text if as_json else output.print_markdown)(pieces)


def summarize(words: options.AddressWords, explain: options.Explain = False, as_json: options.AsJson = False) -> None:
    """Print a conversation's handoff card."""
    from hist_bridge.service.addresses import parse_address
    from hist_bridge.service.cards import of_conversation, of_thread

    with requesting() as request:
        address = parse_address(request, words)
        if address.source == THREAD:
            print_card(of_thread(request, address.id), as_json, explain)
        else:
            print_card(of_conversation(request, address.source, address.id), as_json, explain)


def print_card(card: "Card", as_json: bool, explain: bool = False) -> None:
    if as_json:
        output.print_json(card.data())
    else:
        output.print_markdown([f"{card.text()}\n\n{card.explanation()}" if explain else card.text()])
