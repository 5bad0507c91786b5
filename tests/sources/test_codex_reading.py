"""Reading a rollout as it grows, from a bookmark, by offset and after damage."""

import json
import random

import pytest
from support.codex import CodexChat, actions, load, ref_of, source, texts

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Edited, Kind
from hist_bridge.sources.codex import parser, timeline
from hist_bridge.storage import jsonl

both_eras = pytest.mark.parametrize("legacy", [False, True], ids=["paginated", "legacy"])
FILLER = "long enough not to be held in memory " * 3


def outline(messages):
    return [
        (m.kind, m.turn, m.time, m.key, m.text.read(), m.call and (m.call.name, m.call.outcome, repr(m.call.actions)))
        for m in messages
    ]


def slow_command(chat):
    running = f"Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n{FILLER}"
    return chat.tool("exec_command", {"cmd": f"serve {FILLER}"}, running)


def poll(chat):
    return chat.tool("write_stdin", {"session_id": 7}, f"Wall time: 1\nProcess exited with code 1\nOutput:\n{FILLER}")


STEPS = (
    lambda chat: chat.user(f"Request {chat.ordinal} {FILLER}"),
    lambda chat: chat.reply(FILLER).user("Next."),
    lambda chat: chat.say(FILLER),
    lambda chat: chat.shell(f"make {FILLER}", FILLER, 2),
    lambda chat: chat.edit(FILLER.strip()),
    lambda chat: chat.edit("a.py", FILLER),
    lambda chat: chat.todos(test="pending"),
    lambda chat: chat.mcp("find", {"query": FILLER}, FILLER, "docs"),
    lambda chat: chat.script(f"text(await tools.exec_command({{cmd: 'ls {FILLER}'}}))").printed(FILLER),
    lambda chat: chat.ran(f"ls {FILLER}", FILLER),
    lambda chat: chat.record("compacted", message=FILLER),
    lambda chat: chat.interrupt().user("Again."),
    lambda chat: chat.quota().user("Go on."),
    lambda chat: chat.event("thread_rolled_back", num_turns=1).end().user("Instead."),
    slow_command,
    poll,
)


def busy(home, legacy):
    chat = CodexChat(home, legacy=legacy).user("Start.")
    for step in STEPS:
        step(chat)
    return chat


@both_eras
@pytest.mark.parametrize("seed", range(4))
def test_a_resumed_reading_equals_the_tail_of_a_whole_one(home, legacy, seed):
    choose, codex = random.Random(seed), source()
    chat = CodexChat(home, legacy=legacy).user("Start.").reply("Started.").user("More.")
    bookmark, resumed = None, 0
    for _ in range(50):
        ref = ref_of(choose.choice(STEPS)(chat), codex)
        reading, whole = codex.read(ref, bookmark), codex.read(ref).conversation
        assert outline(reading.conversation.messages) == outline(whole.messages[reading.earlier_messages :])
        assert (reading.conversation.ending, reading.conversation.updated) == (whole.ending, whole.updated)
        assert outline(codex.load(ref).messages) == outline(whole.messages)
        bookmark, resumed = reading.bookmark, resumed + (reading.first_turn > 1)
    assert resumed > 5


@both_eras
def test_a_bookmark_in_an_undone_turn_gives_everything_and_the_next_one_holds(home, legacy):
    codex = source()
    chat = CodexChat(home, legacy=legacy).user("a").reply("A").user("b").reply("B")
    bookmark = codex.read(ref_of(chat, codex)).bookmark
    chat = chat.undo().user("c").reply("C")
    reading = codex.read(ref_of(chat, codex), bookmark)
    assert (reading.first_turn, texts(reading.conversation, Kind.PROMPT)) == (1, ["a", "c"])
    reading = codex.read(ref_of(chat.user("d"), codex), reading.bookmark)
    assert (reading.first_turn, texts(reading.conversation, Kind.PROMPT)) == (2, ["c", "d"])


@both_eras
def test_text_read_back_by_offset_is_the_text_that_would_be_held(home, monkeypatch, legacy):
    chat = busy(home, legacy)
    held = outline(load(chat).messages)
    monkeypatch.setattr(jsonl, "HELD_CHARS", 0)
    conversation = load(chat)
    assert outline(conversation.messages) == held
    chat.path.write_bytes(b"")
    assert outline(conversation.messages) != held


@both_eras
@pytest.mark.parametrize("copy", [0, 1])
@pytest.mark.parametrize("words", ["Second.", "Two."])
def test_what_is_stored_twice_survives_the_loss_of_either_copy(home, legacy, copy, words):
    chat = CodexChat(home, legacy=legacy).user("First.").reply("One.").user("Second.").reply("Two.")
    lines = chat.path.read_bytes().splitlines(keepends=True)
    index = [index for index, line in enumerate(lines) if words.encode() in line][copy]
    lines[index] = lines[index][:60] + b"\n"
    chat.path.write_bytes(b"".join(lines))
    conversation = load(chat)
    assert [message.text.read() for message in conversation.messages] == ["First.", "One.", "Second.", "Two."]
    assert conversation.skipped == 1


def test_an_unknown_format_is_not_an_empty_conversation(home, agent):
    chat = CodexChat(home)
    assert agent.listing() == []
    chat.path.write_text('{"v": 9, "words": "Hello"}\n')
    assert "not understand" in agent.refusal("get_conversation", **chat.ref)


def mutated(value, choose):
    if isinstance(value, dict | list) and value and choose.random() < 0.85:
        key = choose.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutated(value[key], choose)
        return value
    return choose.choice([None, True, -1, 1e30, "", "\ud83d", "x", [], [None], [[]], {}, {"type": []}, [{"text": 1}]])


@both_eras
def test_damage_to_any_field_costs_only_its_record(home, legacy):
    chat = busy(home, legacy).reply("Fine.").user("The last request.")
    lines, choose, codex = chat.path.read_bytes().splitlines(), random.Random(1), source()
    for _ in range(150):
        damaged = list(lines)
        for index in choose.sample(range(len(lines) - 4), 5):
            damaged[index] = json.dumps(mutated(json.loads(lines[index]), choose)).encode()
        chat.path.write_bytes(b"\n".join(damaged) + b"\n")
        ref = ref_of(chat, codex)
        conversation = codex.read(ref).conversation
        assert outline(conversation.messages)[-1][4] == "The last request."
        assert codex.glance(ref)[:3] == (conversation.project, conversation.updated, conversation.parent_id)


def test_a_rollout_that_vanishes_is_unreadable(home):
    chat, codex = CodexChat(home).user("Go."), source()
    ref = ref_of(chat, codex)
    chat.path.unlink()
    with pytest.raises(UnreadableError):
        codex.load(ref)


def test_past_the_message_limit_old_commands_go_and_are_counted(home, monkeypatch):
    chat = CodexChat(home, legacy=True)
    for turn in range(8):
        chat.user(f"Request {turn}").edit(f"{turn}.py")
        for step in range(10):
            chat.shell(f"make {turn} {step}", "made")
        chat.reply("Done.")
    whole = load(chat.undo()).messages
    for module in (parser, timeline):
        monkeypatch.setattr(module, "MAX_MESSAGES", 100)
    conversation = load(chat)
    assert texts(conversation, Kind.PROMPT) == [f"Request {turn}" for turn in range(7)]
    assert actions(conversation.messages, Edited) == actions(whole, Edited)
    assert outline(conversation.messages[-5:]) == outline(whole[-5:])
    assert f" {len(whole) - len(conversation.messages)} of its oldest" in conversation.notes[0]
    for _ in range(100):
        chat.say("More words.")
    with pytest.raises(UnreadableError, match="past the limit of 100"):
        load(chat)
