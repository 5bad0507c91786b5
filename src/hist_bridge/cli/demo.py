"""`demo`."""

from typer import Typer

from hist_bridge.cli import output
from hist_bridge.cli.conversations import print_card, print_entries
from hist_bridge.cli.threads import print_threads


def register(app: Typer) -> None:
    app.command("demo")(demo)


def _step(story: str, command: str) -> None:
    screen = output.console()
    screen.print(f"\n{story}", style="bold yellow", soft_wrap=True)
    screen.print(f"$ hist-bridge {command}\n", style="dim", soft_wrap=True)


def demo() -> None:
    """Relay a task between two agents, on a sample history. It needs no agent, and touches none of your files."""
    from hist_bridge.cli.search import print_results
    from hist_bridge.service import cards, listing, search, threads
    from hist_bridge.service.demo import sample_request
    from hist_bridge.sources.sample import FIRST, SEARCH_WORDS, SECOND

    with sample_request() as request:
        _step("1. Two agents worked here, each keeping its own history.", "list")
        print_entries(request.history, listing.list_conversations(request))

        _step("2. Search them all.", f"search {SEARCH_WORDS}")
        answer = search.find(request, SEARCH_WORDS, None, 10, None, None)
        print_results(request.history, search.reply_to(request, answer), answer.hits)

        _step(
            '3. The first ran out of quota. Told to "continue", the second read this card.',
            f"summarize {FIRST.source} {FIRST.id[:8]}",
        )
        print_card(cards.of_conversation(request, FIRST.source, FIRST.id), as_json=False)

        _step(
            "4. It recorded that it was continuing the work.",
            f"thread link {FIRST.source}:{FIRST.id[:8]} {SECOND.source}:{SECOND.id[:8]}",
        )
        print_threads(linked := threads.link_thread(request, [FIRST, SECOND]))

        thread = linked["thread"]["id"]
        _step("5. Whoever comes next gets one card for the whole task.", f"thread summarize {thread}")
        print_card(cards.of_thread(request, thread), as_json=False)
    print("\nTo give your own agents this: hist-bridge install")
