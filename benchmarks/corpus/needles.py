"""Planted answers: each is in one conversation only, and some have a decoy."""

from __future__ import annotations

import itertools
from random import Random

from corpus.events import SOURCES, Conversation, Event, Say, Shell
from corpus.language import Language
from corpus.recorders import Json

# One query per source, in the order of SOURCES. The vocabularies cannot produce any of them.
QUERIES = {
    "word": ("zeppelin", "marzipan", "xylophone"),
    "camel_fragment": ("QuokkaLedger", "WombatJournal", "JackalRoster"),
    "path": ("src/quartz/hinge_map.py", "src/onyx/latch_map.py", "src/zircon/clasp_map.py"),
    "chinese_word": ("熔断", "灰度", "幂等"),
    "phrase": ("amber walrus highway", "crimson otter chimney", "ivory heron orchard"),
    "tool_result": ("EFROSTBITE", "EHAILSTORM", "EWHIRLWIND"),
    "deep_tool_result": ("bathysphere", "trenchwalker", "anglerfish"),
    "tool_arguments": ("hovercraft", "paddlewheel", "snowplough"),
    "oldest": ("trilobyte", "coelacanth", "archaeopteryx"),
}


def needle_event(kind: str, query: str, rng: Random, language: Language) -> Event:
    match kind:
        case "camel_fragment":
            return Say("assistant", f"The leak is in `reconcile{query}Entries`, which I fixed.")
        case "path":
            return Say("assistant", f"The lookup table now lives in {query} instead.")
        case "chinese_word":
            return Say("user", f"帮我给支付网关加上{query}逻辑然后再运行一下测试")
        case "tool_result":
            return Shell("make check", f"{language.log(rng, 300)}\nerror: {query} in worker", 1)
        case "deep_tool_result":
            before, after = language.log(rng, 150_000), language.log(rng, 50_000)
            return Shell("make soak", f"{before}\nWARN {query} stalled\n{after}")
        case "tool_arguments":
            return Shell(f"make release PROFILE={query}", "done")
        case _:
            return Say("user", f"Please call this feature {query} from now on.")


def decoy_event(kind: str, query: str) -> Event | None:
    """The parts of a query in the wrong order, which an exact search must not match."""
    match kind:
        case "phrase":
            return Say("user", f"Candidates: {', then '.join(reversed(query.split()))}.")
        case "chinese_word":
            return Say("user", f"日志里的{query[1]}字和{query[0]}字显示错误")
        case _:
            return None


def plant(rng: Random, language: Language, conversations: list[Conversation]) -> list[Json]:
    needles = []
    for column, source in enumerate(SOURCES):
        oldest, *others = [c for c in conversations if c.source == source]
        rng.shuffle(others)
        hosts = itertools.cycle(others)
        for kind, queries in QUERIES.items():
            query = queries[column]
            host = oldest if kind == "oldest" else next(hosts)
            host.planted.append(needle_event(kind, query, rng, language))
            needle = {"kind": kind, "query": query, "source": source, "id": host.id}
            if decoy := decoy_event(kind, query):
                decoy_host = next(hosts)
                decoy_host.planted.append(decoy)
                needle["decoy_id"] = decoy_host.id
            needles.append(needle)
    return needles
