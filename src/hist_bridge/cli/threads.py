"""`thread …`."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

from hist_bridge.cli import options, output
from hist_bridge.cli.conversations import print_card, print_transcript
from hist_bridge.cli.options import requesting
from hist_bridge.errors import BridgeError
from hist_bridge.service.addresses import parse_addresses

ThreadId = Annotated[str, Argument(metavar="THREAD", help="A thread's id, or a unique prefix.")]
Members = Annotated[list[str], Argument(metavar="SOURCE:ID...", help="Each as SOURCE:ID, SOURCE ID or an id alone.")]


def register(app: Typer) -> None:
    group = Typer(help="Follow one task across agents.")
    for command in (link, list_, get, summarize, append, unlink):
        group.command(command.__name__.rstrip("_"))(command)
    app.add_typer(group, name="thread")


def print_threads(reply: dict[str, Any], as_json: bool = False) -> None:
    if as_json:
        output.print_json(reply)
        return
    threads = reply["threads"] if "threads" in reply else [reply["thread"]]
    rows = [(t["id"], f"{t['title']}  ({' → '.join(map(_member, t['members']))})") for t in threads]
    if rows:
        output.print_table(("id", "thread"), rows, wrap=True)
    for problem in reply.get("problems", [] if rows else ["No threads yet."]):
        output.warn(problem)


def _member(member: dict[str, Any]) -> str:
    return f"{member['source']}:{member['id']}" + " [original gone]" * (not member["available"])


def link(
    members: Members,
    title: Annotated[str | None, Option(help="By default, the first member's.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Link conversations, oldest first, as one thread."""
    from hist_bridge.service.threads import link_thread

    with requesting() as request:
        print_threads(link_thread(request, parse_addresses(request, members), title), as_json)


def list_(project: options.Project = None, as_json: options.AsJson = False) -> None:
    """List threads."""
    from hist_bridge.service.threads import list_threads

    with requesting() as request:
        print_threads(list_threads(request, project), as_json)


def get(
    thread_id: ThreadId,
    last: options.Last = None,
    turns: options.Turns = None,
    reasoning: options.Reasoning = False,
    tools: options.Tools = True,
    as_json: options.AsJson = False,
) -> None:
    """Print a whole thread as one transcript."""
    from hist_bridge.service.reading import View, get_thread

    view = View("json" if as_json else "markdown", last, reasoning, tools, turns)
    with requesting() as request:
        print_transcript(get_thread(request, thread_id, view), as_json)


def summarize(thread_id: ThreadId, as_json: options.AsJson = False, explain: options.Explain = False) -> None:
    """Print a thread's handoff card."""
    from hist_bridge.service.cards import of_thread

    with requesting() as request:
        print_card(of_thread(request, thread_id), as_json, explain)


def append(thread_id: ThreadId, member: Members, as_json: options.AsJson = False) -> None:
    """Add a conversation to the end of a thread."""
    from hist_bridge.service.threads import append_to_thread

    with requesting() as request:
        first, *more = parse_addresses(request, member)
        if more:
            raise BridgeError("Append one conversation at a time.")
        print_threads(append_to_thread(request, thread_id, first), as_json)


def unlink(thread_id: ThreadId, as_json: options.AsJson = False) -> None:
    """Remove a thread's link. Its conversations are not touched."""
    from hist_bridge.service.threads import unlink_thread

    with requesting() as request:
        reply = unlink_thread(request, thread_id)
    if as_json:
        output.print_json(reply)
    else:
        print(output.one_line(f"Unlinked {reply['unlinked']}."))
