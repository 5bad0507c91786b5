"""What older replies and a shortened plan said of the functions and types that the unfinished turn handles."""

import re
from collections import Counter

from hist_bridge.card import weights
from hist_bridge.card.budget import Block, item
from hist_bridge.card.excerpts import CODE_BLOCK
from hist_bridge.card.facts import Facts
from hist_bridge.model import Kind
from hist_bridge.render.quoting import span

_NAME = re.compile(r"(?a)\b(?:[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+|[A-Za-z]\w{0,60}_\w+)\b")
_SENTENCE_END = re.compile(r"\n+|(?<=[\w`)]{2}[.!?]) (?=[A-Z`*])|(?<=。)(?=.)")
_WHOLE = re.compile(r".{29,398}[^:：|]")  # A table's row and a list's lead say little alone.
_MAX_MESSAGES, _NEWEST, _SCANNED_CHARS = 120, 10, 8000


def mentions(facts: Facts, shown: list[str]) -> Block:
    """For the names that the turn met twice or just now. `shown` is the most that the card has of those texts."""
    messages, last, plan, chosen = facts.conversation.messages, facts.last, facts.plan, list[tuple[int, str]]()
    older = [at for at in range(last.start * last.is_open) if messages[at].kind is Kind.REPLY][::-1][:_MAX_MESSAGES]
    work = [e for e in messages[last.start :][-_MAX_MESSAGES:] if older and (e.call or e.kind is Kind.PROMPT)]
    uses = Counter(name for e in work + work[-_NEWEST:] for name in {*_NAME.findall(e.text.read()[:_SCANNED_CHARS])})
    quoted = " ".join([*shown, *map(facts.passage, last.said), *last.studied, *facts.ledger.files.by_path])
    wanted = {name for name, count in uses.items() if count > 1} - {*_NAME.findall(quoted)}
    texts = [(at, facts.passage(at)) for at in older] + ([(plan.position, plan.text)] if plan else []) if wanted else []
    told = ((at, _SENTENCE_END.split(CODE_BLOCK.sub("", e[:_SCANNED_CHARS]).partition("```")[0])) for at, e in texts)
    leads = {at for at in older if messages[at + 1].call}  # Their last sentence only says what that call is for.
    sentences = ((at, each.strip()) for at, said in told for each in said[: len(said) - (at in leads)])
    lines = {(at, sentence): set(_NAME.findall(sentence)) for at, sentence in sentences if _WHOLE.fullmatch(sentence)}
    costs = {e: (len(e[1]) + 100) * (facts.turn(-1) - facts.turn(e[0]) + 10) for e in lines}  # By length and by age.
    while len(chosen) < weights.MENTION.most and any(names & wanted for names in lines.values()):
        chosen.append(max(lines, key=lambda e: len(lines[e] & wanted) / costs[e]))
        wanted -= lines[chosen[-1]]
    items = [item(weights.MENTION, f"- t{facts.turn(e[0])}: {span(e[1])}", 0, chosen.index(e)) for e in sorted(chosen)]
    return Block(items, "Said earlier of what it handled last (this may be out of date):")
