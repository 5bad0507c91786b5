"""For tests of an adapter that look below the tools."""

import copy
import json

from hist_bridge.config import default_settings
from hist_bridge.history import History
from hist_bridge.model import Kind
from hist_bridge.storage import sqlite

ODD_VALUES = (None, True, 0, -1, 2**70, 1e300, "", "x", "{", "\0", "\ud83d", [], [None], [[]], [{}], {}, {"a": {}})


def load(chat):
    history = History(default_settings())
    return history.load(history.find(chat.ref["source"], chat.id), subagents=True)


def calls(chat):
    return [message.call for message in load(chat).messages if message.kind is Kind.CALL]


def texts(chat, *kinds):
    return [message.text.read() for message in load(chat).messages if not kinds or message.kind in kinds]


def stamps(source):
    return {ref.id: ref.stamp for ref in History(default_settings()).discover(source).refs}


def recorded_copies(monkeypatch):
    """The bytes of every private copy that is made from now on."""
    made, real = [], sqlite._copy

    def recording(path, access, db, selections):
        found = real(path, access, db, selections)
        made.append(db.serialize("main"))
        return found

    monkeypatch.setattr(sqlite, "_copy", recording)
    return made


def mutated(value, random):
    """With one part, at any depth and inside strings of JSON too, replaced by something odd."""
    if isinstance(value, str) and value.startswith(("{", "[")) and random.random() < 0.9:
        try:
            return json.dumps(mutated(json.loads(value), random))
        except ValueError:
            return value[: len(value) // 2]
    if not (isinstance(value, dict | list) and value) or random.random() < 0.1:
        return copy.deepcopy(random.choice(ODD_VALUES))
    changed = value.copy()
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = mutated(value[key], random)
    return changed
