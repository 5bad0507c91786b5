"""What older replies said of the files and functions that the newest work handles."""

import re

from hist_bridge.card.excerpts import CODE_BLOCK
from hist_bridge.card.facts import Facts
from hist_bridge.model import Kind

_NAME = re.compile(r"(?a)\b(?:[\w-]{3,60}\.[a-z]{2,4}|[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+|[A-Za-z]\w{0,60}_\w+)\b")
_MAX_MESSAGES, _MAX_LINES, _SCANNED_CHARS = 120, 4, 8000


def mentions_of(facts: Facts, replies: list[str]) -> list[tuple[int, str]]:
    """Lines by their reply's position, the most telling first. `replies` is the most that the card shows of others."""
    messages, last, chosen = facts.conversation.messages, facts.last, list[tuple[int, str]]()
    older = [at for at in range(last.start) if messages[at].kind is Kind.REPLY][::-1][:_MAX_MESSAGES]
    work = (e.text.read() for e in messages[last.start :][-_MAX_MESSAGES:] if e.call or e.kind is Kind.PROMPT)
    quoted = [*replies, *map(facts.passage, last.said), *last.studied, *facts.ledger.files.by_path]
    wanted = _names(*work) - _names(*quoted, facts.plan.text if facts.plan else "") if older else set()
    texts = ((at, CODE_BLOCK.sub("", facts.passage(at)[:_SCANNED_CHARS])) for at in older if wanted)
    lines = {(at, e.strip()): _names(e) for at, text in texts for e in re.findall(r"(?m)^.{30,399}$", text)}
    # A long or old line costs more. So do a table's row, and words that lead to a next step, which say little alone.
    costs = {each: (len(each[1]) + 100) * (facts.turn(-1) - facts.turn(each[0]) + 10) for each in lines}
    while len(chosen) < _MAX_LINES and any(names & wanted for names in lines.values()):
        chosen.append(max(lines, key=lambda e: len(lines[e] & wanted) / costs[e] / (3 if e[1][-1:] in ":：|" else 1)))
        wanted -= lines[chosen[-1]]
    return chosen


def _names(*texts: str) -> set[str]:
    return {name for text in texts for name in _NAME.findall(text[:_SCANNED_CHARS])}
