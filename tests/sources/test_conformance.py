"""What holds for every source, on every fixture that it brings."""

import json
import random
import re
from pathlib import Path

import pytest
from support.adapters import damaged, outline
from support.conformance import Fixture, all_fixtures, facts_of, fresh_history

from hist_bridge import history as history_module
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Edited, Ending, Kind, Outcome, Ran
from hist_bridge.sources import registry
from hist_bridge.sources.registry import source_classes

GUIDE = Path(__file__).parent.parent.parent / "docs" / "adding-a-source.md"
EXAMPLE = "quill"
SAME_FORMAT_AS = {"glm": "claude"}
NAMES = [source.name for source in source_classes() if source.name not in SAME_FORMAT_AS] + [EXAMPLE]

every_fixture = pytest.mark.parametrize("fixture", all_fixtures(), ids=str)
every_source = pytest.mark.parametrize("source", NAMES)


def from_guide(language):
    return re.search(rf"```{language}\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[1]


@pytest.fixture(autouse=True)
def _example_is_registered(monkeypatch):
    example = {}
    exec(from_guide("python"), example)
    monkeypatch.setattr(history_module, "source_classes", lambda: [*source_classes(), example["QuillSource"]])
    monkeypatch.setattr(registry, "NAMES", (*registry.NAMES, EXAMPLE))


def loaded(fixture):
    history = fresh_history()
    return [history.load(history.find(fixture.source, id_), subagents=True) for id_ in fixture.expected]


def transcripts(fixture):
    """The files of JSON lines that hold its conversations."""
    refs = fresh_history().source(fixture.source).discover().refs
    return [Path(path) for path in sorted({ref.path for ref in refs}) if path.endswith(".jsonl")]


@every_fixture
def test_it_reads_as_expected(fixture, home):
    fixture.install(home)
    for conversation, expected in zip(loaded(fixture), fixture.expected.values(), strict=True):
        facts, wanted = facts_of(conversation), {"unknown_kinds": {}} | expected
        assert {name: facts[name] for name in wanted} == wanted
        assert not conversation.skipped


@every_fixture
def test_a_glance_agrees_with_a_whole_reading(fixture, home):
    fixture.install(home)
    history = fresh_history()
    for id_ in fixture.expected:
        ref = history.find(fixture.source, id_)
        glance, whole = history.glance(ref), history.load(ref)
        for name in ("project", "began_in", "updated", "parent_id", "is_bare_import"):
            assert getattr(glance, name) == getattr(whole, name), name


@every_fixture
def test_it_reads_alike_under_any_name(fixture, home):
    fixture.install(home)
    history = fresh_history()
    source = history.source(fixture.source)
    renamed = type("Renamed", (type(source),), {"name": "renamed", "roots": source.roots})(history.settings)
    refs = renamed.discover().refs
    assert {ref.id for ref in refs} >= set(fixture.expected)
    for ref in refs:
        conversation = renamed.load(ref)
        assert ref.source == conversation.source == "renamed"
        usual = outline(source.load(ref._replace(source=source.name)).messages)
        assert repr(outline(conversation.messages)).replace("renamed:", f"{source.name}:") == repr(usual)


@every_fixture
def test_it_reads_alike_as_it_grows(fixture, home):
    """Line by line, a kept outline and a reading from a bookmark both give what a fresh reading gives."""
    fixture.install(home)
    source = fresh_history().source(fixture.source)
    for path in transcripts(fixture):
        lines, bookmark, stamp = path.read_bytes().splitlines(keepends=True), None, None
        path.write_bytes(b"")
        for line in lines:
            with path.open("ab") as file:
                file.write(line)
            (ref,) = [ref for ref in source.discover().refs if Path(ref.path) == path]
            assert ref.stamp != stamp
            whole, reading = source.read(ref).conversation, source.read(ref, bookmark)
            assert outline(source.load(ref).messages) == outline(whole.messages)
            assert outline(reading.conversation.messages) == outline(whole.messages)[reading.earlier_messages :]
            bookmark, stamp = reading.bookmark, ref.stamp


@every_fixture
def test_a_torn_record_costs_only_itself_and_is_counted(fixture, home):
    fixture.install(home)
    intact = loaded(fixture)
    for path in transcripts(fixture):
        *lines, last = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join([*lines, b'{"type":"user","te', last, b"\0" * 100]))
    torn = {path.name for path in transcripts(fixture)}
    for before, after in zip(intact, loaded(fixture), strict=True):
        assert outline(after.messages) == outline(before.messages)
        if Path(fresh_history().find(fixture.source, after.id).path).name in torn:
            assert after.skipped


@every_fixture
def test_any_damage_gives_a_conversation_or_says_that_it_is_unreadable(fixture, home):
    root, rng = fixture.install(home), random.Random(1)
    originals = {path: path.read_bytes() for path in sorted(root.rglob("*")) if path.is_file()}
    for _ in range(15):
        for path, data in originals.items():
            path.write_bytes(with_damage(path, data, rng))
        source = fresh_history().source(fixture.source)
        for ref in source.discover().refs:
            try:
                source.glance(ref)
                conversation = source.load(ref)
            except UnreadableError:
                continue
            json.dumps([facts_of(conversation), conversation.entry().title], ensure_ascii=False).encode()


def with_damage(path, data, rng):
    if path.suffix == ".jsonl":
        return b"".join(damaged(line, rng) if rng.random() < 0.2 else line for line in data.splitlines(keepends=True))
    start = rng.randrange(len(data))
    return data[:start] + rng.randbytes(16) + data[start + 16 :]


@every_source
def test_pages_give_every_message_once(source, home, agent):
    fixture = Fixture(source, "plain")
    id_, expected = next(iter(fixture.expected.items()))
    opening = expected["said"][0]
    fixture.install(home, replacing={opening: opening + " And so on." * 5000})
    address = {"source": source, "id": id_, "turns": "1", "include_reasoning": True}
    assert len(agent.pages("get_conversation", format="json", **address)) > 2
    first_turn = [message for message in loaded(fixture)[0].messages if message.turn == 1]
    assert [message["text"] for message in agent.messages(**address)] == [m.text.read() for m in first_turn]


@every_source
def test_a_plain_conversation_has_turns_a_command_and_an_edit(source, home):
    fixture = Fixture(source, "plain")
    fixture.install(home)
    conversation = loaded(fixture)[0]
    calls = [message.call for message in conversation.messages if message.call]
    assert conversation.turns > 1
    assert {Ran, Edited} <= {type(action) for call in calls for action in call.actions}
    assert conversation.project in conversation.folders


@every_source
def test_an_unanswered_call_runs_only_until_its_turn_ends(source, home):
    fixture = Fixture(source, "unanswered-call")
    fixture.install(home)
    conversation = loaded(fixture)[0]
    edit, *_, command = [message.call for message in conversation.messages if message.kind is Kind.CALL]
    assert (type(edit.actions[0]), edit.outcome, edit.output) == (Edited, Outcome.UNKNOWN, None)
    assert (type(command.actions[0]), command.outcome) == (Ran, Outcome.RUNNING)
    assert conversation.ending is Ending.MID_TURN


@every_source
def test_a_quota_stop_is_a_usage_limit(source, home):
    fixture = Fixture(source, "usage-limit")
    fixture.install(home)
    assert {conversation.ending for conversation in loaded(fixture)} == {Ending.USAGE_LIMIT}


@every_source
def test_an_unknown_kind_is_counted_and_the_rest_is_read(source, home):
    fixture = Fixture(source, "unknown-kind")
    fixture.install(home)
    conversation = loaded(fixture)[0]
    assert conversation.unknown_kinds
    assert conversation.unknown_shapes.keys() == conversation.unknown_kinds.keys()
    assert conversation.opening


def test_the_guides_adapter_gives_a_card_of_the_guides_conversation(home, agent):
    path = home / ".quill" / "chats" / "first.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text(from_guide("jsonl"), encoding="utf-8")
    card = agent.text("summarize_conversation", source=EXAMPLE, id="first")
    for words in ("Make the tests pass.", "cart.py", "→ failed", "Ended: usage limit"):
        assert words in card
    assert [result["id"] for result in agent.data("search_conversations", query="cart.py")["results"]] == ["first"]
