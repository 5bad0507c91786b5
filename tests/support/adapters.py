"""What the tests of several adapters ask in the same way."""

import json
import random

from hist_bridge.config import default_settings
from hist_bridge.errors import UnreadableError
from hist_bridge.history import History
from hist_bridge.model import Kind

WRONG = [None, True, -1, 1e99, "", "text", [], [None], ["a"], [{}], {}, {"text": 1}, [[1]]]


def load(chat, history=None):
    history = history or History(default_settings())
    return history.load(history.find(chat.ref["source"], chat.id), subagents=True)


def calls(chat):
    return [message.call for message in load(chat).messages if message.kind is Kind.CALL]


def outline(messages):
    return [(m.turn, m.kind, m.text.read(), m.call and m.call.outcome) for m in messages]


def section(agent, chat, heading):
    return agent.text("summarize_conversation", **chat.ref).partition(f"· {heading}\n")[2].partition("\n## ")[0]


def assert_reads_alike_as_it_grows(chat):
    """Line by line, a kept outline and a reading from a bookmark both give what a fresh reading gives."""
    lines = chat.path.read_bytes().splitlines(keepends=True)
    source = History(default_settings()).source(chat.ref["source"])
    chat.path.write_bytes(b"")
    bookmark, resumed = None, 0
    for line in lines:
        chat.raw(line)
        (ref,) = [ref for ref in source.discover().refs if ref.path == str(chat.path)]
        whole, reading = source.read(ref).conversation, source.read(ref, bookmark)
        assert outline(source.load(ref).messages) == outline(whole.messages)
        assert outline(reading.conversation.messages) == outline(whole.messages)[reading.earlier_messages :]
        assert source.glance(ref)[:2] == (whole.project, whole.updated)
        bookmark, resumed = reading.bookmark, resumed + (reading.first_turn > 1)
    assert resumed


def mutated(value, rng):
    if not value or not isinstance(value, dict | list) or rng.random() < 0.15:
        return rng.choice(WRONG)
    copy, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = mutated(value[key], rng)
    return copy


def damaged(line, rng):
    cut = rng.randrange(len(line))
    wrong = json.dumps(mutated(json.loads(line), rng)).encode() + b"\n"
    return rng.choice([wrong, wrong, wrong, b"", line * 2, line[:cut], line[:cut] + rng.randbytes(1) + line[cut + 1 :]])


def fuzzed(chat, rounds, seed=1):
    """The conversation, again and again with a few of its lines damaged. Its last line is spared."""
    rng = random.Random(seed)
    *lines, last = chat.path.read_bytes().splitlines(keepends=True)
    for _ in range(rounds):
        chat.path.write_bytes(b"".join(damaged(line, rng) if rng.random() < 0.15 else line for line in lines))
        chat.raw(b"\n" + last)
        source = History(default_settings()).source(chat.ref["source"])
        (ref,) = [ref for ref in source.discover().refs if ref.path == str(chat.path)]
        try:
            glance, conversation = source.glance(ref), source.load(ref)
        except UnreadableError:
            continue
        assert glance.updated == conversation.updated
        yield conversation
