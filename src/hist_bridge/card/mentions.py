"""What older replies said of the files and functions that the newest work handles."""

import re

from hist_bridge.card.excerpts import CODE_BLOCK
from hist_bridge.card.facts import Facts
from hist_bridge.model import Kind

_NAME = re.compile(r"(?a)\b(?:[\w-]{3,60}\.[a-z]{2,4}|[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+|[A-Za-z]\w{0,60}_\w+)\b")
_MAX_MESSAGES, _MAX_LINES, _SCANNED_CHARS, _LINE_CHARS = 120, 4, 8000, range(30, 400)
Line = tuple[int, int, str]  # Its reply's position, its number there, and its text.


def mentions_of(facts: Facts) -> list[Line]:
    """The most telling first. Each has a name that the work uses and that no newer reply on the card has."""
    messages, last = facts.conversation.messages, facts.last
    older = [at for at in range(last.start) if messages[at].kind is Kind.REPLY and at not in last.replies]
    newest = messages[last.start :][-_MAX_MESSAGES:] if older else []
    work = [each.text.read() for each in newest if each.call or each.kind is Kind.PROMPT]
    quoted = [*map(facts.passage, [*last.said, *last.replies] if work else ()), *last.studied]
    quoted += [*facts.ledger.files.by_path, facts.plan.text if facts.plan else ""]
    wanted, lines, chosen = _names(*work) - _names(*quoted), dict[Line, set[str]](), list[Line]()
    for at in older[::-1][:_MAX_MESSAGES] if wanted else ():
        for number, line in enumerate(CODE_BLOCK.sub("", facts.passage(at)[:_SCANNED_CHARS]).split("\n")):
            if len(line) in _LINE_CHARS and (found := _names(line) & wanted):
                lines[at, number, line.strip()] = found
    # A long or old line costs more. So do a table's row, and words that lead to a next step, which say little alone.
    costs = {each: (len(each[2]) + 100) * (facts.turn(-1) - facts.turn(each[0]) + 10) for each in lines}
    while len(chosen) < _MAX_LINES and any(lines.values()):
        chosen.append(best := max(lines, key=lambda e: len(lines[e]) / costs[e] / (3 if e[2][-1] in ":：|" else 1)))
        lines = {line: names - lines[best] for line, names in lines.items()}
    return chosen


def _names(*texts: str) -> set[str]:
    return {name for text in texts for name in _NAME.findall(text[:_SCANNED_CHARS])}
