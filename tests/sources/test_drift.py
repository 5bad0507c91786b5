import json

from support.claude import ClaudeChat

from hist_bridge.config import default_settings
from hist_bridge.history import History
from hist_bridge.service import drift
from hist_bridge.sources.drift import Drift

NEW = {"text": "Keep the zebra form.", "by": {"/srv/zebra.py": 1, "Is it a zebra?": [True, False], "role": "user"}}


def test_a_record_without_words_is_bookkeeping():
    noticed = Drift()
    noticed.note("meter", {"used": 3, "id": "a-1", "cwd": "/srv/My Old Shop"})
    noticed.note("voice", {"utterance": "不要动报表"})
    assert noticed.counts == {"voice": 1}


def test_kinds_are_bounded_and_fit_to_show():
    noticed = Drift()
    for kind in ["x\n## Goal", *map(str, range(100))]:
        noticed.count(kind, {})
    assert len(noticed.counts) == 21
    assert sum(noticed.counts.values()) == 101
    assert "(unnamed)" in noticed.counts


def test_the_warning_names_the_kinds_and_the_release(home):
    chat = ClaudeChat(home).user("Go.", version="9.1.0").record("voice", **NEW).record("voice", **NEW)
    history, tally = History(default_settings()), drift.DriftTally()
    assert tally.warning() is None
    tally.add(history.load(history.find("claude", chat.id)))
    assert "1 conversation, written by release 9.1.0. These kinds are unknown: record voice (2)." in tally.warning()


def test_a_sample_has_shapes_and_nothing_of_the_history(home):
    chat = ClaudeChat(home, "/srv/zebra").user("Draw a zebra.").record("voice", **NEW)
    ClaudeChat(home, "/srv/zebra").raw({"kind": "utterance", "said": "A zebra, please."})
    sample = drift.sample(History(default_settings()))
    claude = sample["sources"]["claude"]
    shape = claude["unknownKinds"]["record voice"]["shape"]
    assert (shape["type"], shape["text"], shape["by"]) == ("voice", "<str>", {"<key>": ["<bool>"], "role": "user"})
    assert claude["unreadableFile"] == [{"kind": "utterance", "said": "<str>"}]
    assert "zebra" not in json.dumps(sample)
    assert chat.id not in json.dumps(sample)
