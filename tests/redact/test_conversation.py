"""A value that is masked in one place of a conversation is masked in all. Every secret here is made up."""

import importlib
import pkgutil
from dataclasses import fields, is_dataclass

import pytest
from support.claude import ClaudeChat
from support.client import cli, connect

import hist_bridge
from hist_bridge.config import default_settings
from hist_bridge.history import History
from hist_bridge.redact import KnownValues, cues, mask
from hist_bridge.storage import jsonl
from hist_bridge.text import Secrets, Text

TOKEN, PASSWORD = "h3Vn8Qw2Zp5Lc9Xk4Rb7Tf1Md6Gs0Ye", "Gl4cier9xq"
SETTINGS = f"DB_PASSWORD={PASSWORD}\nAPI_TOKEN={TOKEN}"


def leaks(*replies):
    return [reply for reply in map(str, replies) if TOKEN in reply or PASSWORD in reply]


def found(agent, query):
    return agent.data("search_conversations", query=query)["results"]


def read_together(*bodies):
    texts = [Text(body) for body in bodies]
    Secrets(texts)
    return [text.read() for text in texts]


@pytest.mark.parametrize("held", [jsonl.HELD_CHARS, 0], ids=["held", "read back"])
def test_no_reply_shows_a_value_that_is_named_elsewhere(agent, home, monkeypatch, held):
    monkeypatch.setattr(jsonl, "HELD_CHARS", held)
    chat = ClaudeChat(home).user(f"Release with {TOKEN}")
    chat.raw({"type": "custom-title", "customTitle": f"Try {PASSWORD}", "sessionId": chat.id})
    chat.shell("cat .env", SETTINGS + "\n# padding" * 20).shell(f"./release {TOKEN}", f"refused {PASSWORD}", code=1)
    chat.tool("TodoWrite", {"todos": [{"content": f"Rotate {TOKEN}", "status": "pending"}]})
    chat.reply(f"`{PASSWORD}` was refused.")
    card = agent.text("summarize_conversation", **chat.ref)
    assert "Release with [redacted:token]" in card
    assert found(agent, "refused")
    assert not leaks(card, agent.listing(), agent.messages(**chat.ref), found(agent, "refused"))
    assert not leaks(agent.text("get_conversation", max_messages=1, **chat.ref))
    assert not found(agent, TOKEN)


@pytest.mark.parametrize("named_first", [True, False])
def test_a_conversation_that_grows(agent, home, named_first):
    steps = [lambda: chat.shell("cat .env", SETTINGS), lambda: chat.shell(f"./release {TOKEN}", "released")]
    chat = ClaudeChat(home).user("Release the shop.")
    for step in steps if named_first else reversed(steps):
        step().reply("Done.").user("Go on.").reply("Going.").user("And on.").reply("Gone.")
        assert found(agent, "shop")
        agent.messages(**chat.ref)
    assert found(agent, "released")
    assert not leaks(found(agent, "released"), agent.messages(**chat.ref))
    assert not found(agent, TOKEN)


def test_a_bookmark_serves_a_conversation_with_secrets_and_holds_none(home):
    chat = ClaudeChat(home).user("Release.").shell("cat .env", SETTINGS).user("Go on.").reply("Going.")
    history = History(default_settings())
    source = history.sources["claude"]
    bookmark = source.read(history.find("claude", chat.id)).bookmark
    chat.reply(f"I used {TOKEN}.")
    reading = source.read(History(default_settings()).find("claude", chat.id), bookmark)
    assert (reading.first_turn, reading.conversation.messages[-1].text.read()) == (2, "I used [redacted:token].")
    assert not leaks(bookmark, reading.bookmark)


@pytest.mark.parametrize("parent_names_it", [True, False])
def test_a_parent_and_its_subagent(agent, home, parent_names_it):
    parent = ClaudeChat(home).user("Release the shop.").start("Task", {"prompt": "Release it."})
    task = parent.call_id
    child = parent.subagent("a1b2c3d").user("Release it.")
    namer, user = (parent, child) if parent_names_it else (child, parent)
    parent.result("Started.", call_id=task, toolUseResult={"agentId": child.id})
    namer.shell("cat .env", SETTINGS)
    user.shell(f"./release {TOKEN}", "refused", code=1).reply("Stuck.")
    assert found(agent, "refused")
    assert not leaks(agent.messages(**user.ref), agent.text("summarize_conversation", **parent.ref))
    assert not found(agent, TOKEN)


def test_the_hops_of_a_thread(agent, home):
    first = ClaudeChat(home).user("Read the settings.").shell("cat .env", SETTINGS).reply("Read.")
    second = ClaudeChat(home).user(f"Release with {TOKEN}").reply("Released.")
    thread = agent.data("link_thread", members=[first.ref, second.ref])["thread"]["id"]
    card = agent.text("summarize_thread", thread_id=thread)
    assert "Release with [redacted:token]" in card
    assert not leaks(card, agent.text("get_thread", thread_id=thread))


def test_a_saved_copy(home):
    chat = ClaudeChat(home).user(f"Release with {TOKEN}").shell("cat .env", SETTINGS).reply("Released.")
    with connect() as agent:
        thread = agent.data("link_thread", members=[chat.ref])["thread"]["id"]
    chat.path.unlink()
    shown = cli("thread", "get", thread).stdout
    assert "Release with [redacted:token]" in shown
    assert not leaks(shown, cli("thread", "list").stdout)


def test_another_conversation_is_not_masked_for_it(agent, home):
    ClaudeChat(home).user("Read the settings.").shell("cat .env", SETTINGS).reply("Read.")
    other = ClaudeChat(home).user(f"Name the branch {PASSWORD}").reply("Named.")
    agent.listing()
    assert agent.said(**other.ref) == [f"Name the branch {PASSWORD}"]


@pytest.mark.parametrize("value", ["postgres", "Swordfish", "abc123"])
def test_a_plain_word_or_a_short_value_is_masked_only_where_it_is_named(value):
    assert read_together(f"DB_PASSWORD={value}", f"{value} is up") == [
        "DB_PASSWORD=[redacted:password]",
        f"{value} is up",
    ]


def test_a_number_is_not_masked_inside_a_longer_one():
    shown = read_together("DB_PASSWORD=20240317", "tried 20240317 at 202403171200")[1]
    assert shown == "tried [redacted:password] at 202403171200"


@pytest.mark.parametrize("around", ["", "plain line\n" * 300, "\x1b[1mbold\x1b[m\n" * 300])
def test_colours_hide_neither_the_name_nor_the_repeat(around):
    shown = read_together(f"{around}API_\x1b[31mTOK\x1b[mEN={TOKEN}\n{around}", f"used {TOKEN[:9]}\x1b[0m{TOKEN[9:]}.")[
        1
    ]
    assert shown == "used [redacted:token]."


@pytest.mark.parametrize("place", range(65_480, 65_540, 7))
def test_a_name_anywhere_in_a_long_text(place):
    long = "ab\n" * (place // 3) + f"API token:\n{TOKEN}\n" + "ab\n" * 30_000
    assert read_together(long, f"used {TOKEN}")[1] == "used [redacted:token]"


LONG = "plain line\n" * 300


@pytest.mark.parametrize(
    ("secret", "shown"),
    [
        ("DB_PASSWORD=postgres", "DB_PASSWORD=[redacted:password]"),
        (f"ghp_{TOKEN}", "[redacted:token]"),
        (f"used {TOKEN}", "used [redacted:token]"),
        ("DB_PASS\x1b[0mWORD=postgres", "DB_PASS\x1b[0mWORD=[redacted:password]"),
    ],
    ids=["named but not remembered", "a shape", "a repeat", "behind a colour"],
)
def test_a_long_text_is_masked_whatever_the_search_found_in_it(secret, shown):
    assert read_together(SETTINGS, *[f"{LONG}{secret}\n"] * 2)[1:] == [f"{LONG}{shown}\n"] * 2


def test_long_texts_that_differ_only_in_their_secret():
    other = TOKEN[::-1]
    shown = read_together(f"{LONG}API_TOKEN={TOKEN}", f"{LONG}API_TOKEN={other}", f"{TOKEN} {other}")[2]
    assert shown == "[redacted:token] [redacted:token]"


def test_a_long_text_is_searched_for_names_once_however_often_it_recurs_or_is_read(monkeypatch):
    searched = []
    monkeypatch.setattr(cues, "find", lambda text, _: searched.append(text) or [])
    texts = [Text(LONG), Text(LONG)]
    Secrets(texts).values()
    Secrets(texts := [*texts, Text(LONG)])
    assert [text.read() for text in texts] == [LONG] * 3
    assert searched == [LONG]


def test_thousands_of_values():
    values = [f"{PASSWORD}{number}z!" for number in range(3000)]
    known = KnownValues(dict.fromkeys(values, "password"))
    assert mask(f"-x{values[2999]}, {values[0]}", known) == "-x[redacted:password], [redacted:password]"


def test_a_dump_of_secrets_is_masked_but_not_remembered_whole(monkeypatch):
    monkeypatch.setattr("hist_bridge.text.MOST_VALUES", 100)
    dump = "".join(f"API_TOKEN={TOKEN}{number}\n" for number in range(3000))
    secrets = Secrets([text := Text(dump)])
    assert 100 <= len(secrets.values()) < 2000
    assert not leaks(text.read())


def test_no_text_is_shared_by_all_conversations():
    modules = [
        importlib.import_module(info.name) for info in pkgutil.walk_packages(hist_bridge.__path__, "hist_bridge.")
    ]
    assert not [name for module in modules for name, value in vars(module).items() if isinstance(value, Text)]


def texts_in(value):
    if isinstance(value, Text):
        yield value
    elif is_dataclass(value):
        for field in fields(value):
            yield from texts_in(getattr(value, field.name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)


def test_every_text_that_a_conversation_can_hold_is_masked_with_it(home):
    said = f"Use {TOKEN}"
    chat = ClaudeChat(home).user(f"Implement the following plan:\n\n# Plan\n{said}").shell("cat .env", SETTINGS)
    question = {"question": said, "options": [{"label": said}]}
    chat.tool("AskUserQuestion", {"questions": [question]}, toolUseResult={"answers": {said: said}})
    chat.tool("ExitPlanMode", {"plan": said}).tool("TodoWrite", {"todos": [{"content": said, "status": "pending"}]})
    before = chat.leaf
    chat.user("Wrong turn.").shell(said, said).rewind(before).user("Right turn.").reply(said)
    history = History(default_settings())
    shown = [text.read() for text in texts_in(history.load(history.find("claude", chat.id)))]
    assert sum("Use [redacted:token]" in text for text in shown) > 10
    assert not leaks(*shown)
