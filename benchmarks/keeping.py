"""Keep a history, take the originals away, and compare: `python benchmarks/keeping.py HOME`.

HOME is a home folder with agents' histories in it, and is only read. The copies go to a temporary folder.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from hist_bridge.config import Settings
from hist_bridge.service import cards, keeping
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request


def sections_of_cards(settings, every):
    request = Request(Bridge(settings))
    entries = list(request.history.entries(request.history.survey().conversations, []))
    texts = {e.address: cards.of_conversation(request, e.source, e.id).text() for e in entries[::every]}
    return [replace(entry, kept=False) for entry in entries], {
        a: text.partition("\n## ")[2] for a, text in texts.items()
    }


def timed(work):
    started = time.process_time()
    result = work()
    return result, time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="compare the card of every Nth only")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        own, home = Path(folder), arguments.home.resolve()
        settings = Settings(
            {}, "linux", home, own, own / "config.json", own / "threads.json", own / "cache", own / "data"
        )
        entries, before = sections_of_cards(settings, arguments.every)
        problems, first = timed(lambda: keeping.turn_on(Request(Bridge(settings))))
        _, again = timed(lambda: keeping.turn_on(Request(Bridge(settings))))
        request = Request(Bridge(settings))
        original = sum(ref.size for ref in keeping.originals(request).values())
        size = keeping.state(request).size
        kept_entries, after = sections_of_cards(replace(settings, home=own / "empty"), arguments.every)
    different = [address for address, sections in before.items() if after.get(address) != sections]
    print(f"{len(entries)} conversations, {original / 1e6:.0f} MB; {len(problems)} could not be read")
    print(f"copies: {size / 1e6:.1f} MB, {size / original:.1%} of the originals (target 10%)")
    print(f"keep on: {first:.1f} s of CPU; again, with nothing changed: {again / first:.3f} of that")
    print(f"without the originals: {sum(entry in entries for entry in kept_entries)} listed as before")
    print(f"same card sections: {len(before) - len(different)} of {len(before)}", *different[:10])


if __name__ == "__main__":
    main()
