"""What the words that a card leaves out said of the files and functions that the newest work handles."""

import re

from hist_bridge.card.excerpts import CODE_BLOCK
from hist_bridge.card.facts import Facts
from hist_bridge.model import Kind

_NAME = re.compile(r"(?a)\b(?:[\w-]{3,60}\.[a-z]{2,4}|[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+|[A-Za-z]\w{0,60}_\w+)\b")
_WHOLE_LINE, _SPEAKERS = re.compile(r"(?m)^.{30,399}$"), {Kind.REPLY: "the agent", Kind.PROMPT: "the person"}
_MAX_MESSAGES, _MAX_LINES, _SCANNED_CHARS = 120, 4, 8000
_Line = tuple[int, str, str]  # With its turn and its source.


def mentions_of(facts: Facts, card: str) -> list[_Line]:
    """`card` is all else that is shown."""
    messages, last, chosen = facts.conversation.messages, facts.last, list[_Line]()
    work = (e.text.read() for e in messages[last.start :][-_MAX_MESSAGES:] if e.call or e.kind is Kind.PROMPT)
    wanted, lines = _names(*work) - _names(*last.studied, *facts.ledger.files.by_path), dict[_Line, set[str]]()
    spoken = [at for at, each in enumerate(messages) if each.kind in _SPEAKERS][::-1][:_MAX_MESSAGES]
    texts = [(facts.turn(at), _SPEAKERS[messages[at].kind], facts.passage(at)) for at in spoken]
    for turn, by, text in [(facts.plan.turn, "the plan", facts.plan.text), *texts] if facts.plan else texts:
        found = {e.strip(): _names(e) & wanted for e in _WHOLE_LINE.findall(CODE_BLOCK.sub("", text[:_SCANNED_CHARS]))}
        shown = [line for line in found if found[line] and line[:25] in card]
        wanted -= _names(*shown) if by != _SPEAKERS[Kind.PROMPT] else set()  # A request outdates no statement.
        lines |= {(turn, by, line): found[line] & wanted for line in found if line not in shown}
    # A long or old line costs more. So do a table's row, and words that lead to a next step, which say little alone.
    costs = {e: (len(e[2]) + 100) * (facts.turn(-1) - e[0] + 10) * (3 if e[2][-1:] in ":：|" else 1) for e in lines}
    while len(chosen) < _MAX_LINES and any(lines.values()):
        chosen.append(max(lines, key=lambda each: len(lines[each]) / costs[each]))
        lines = {each: names - lines[chosen[-1]] for each, names in lines.items()}
    return sorted(chosen)


def _names(*texts: str) -> set[str]:
    return {name for text in texts for name in _NAME.findall(text[:_SCANNED_CHARS])}
