import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.claude import ClaudeChat
from support.search import database, filler, found, ids

from hist_bridge.index import words


def chat_with(home, text):
    return ClaudeChat(home).user("Look.").reply(text)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The uploads were retried twice.", "RETRY upload"),
        ("We keep hoping.", "hopes"),
        ("Ask the scheduler.", "scheduler's"),
        ("See `loadBadgerManifestFiles`.", "BadgerManifest"),
        ("See `loadBadgerManifestFiles`.", "badgermanifest"),
        ("See `loadBadgerManifestFiles`.", "LOADBADGERMANIFESTFILES"),
        ("See `loadBadgerManifestFiles`.", "manifest"),
        ("See `load_badger_manifest`.", "badger_manifest"),
        ("See `load_badger_manifest`.", "loadBadgerManifest"),
        ("Start the HTTPServer.", "server"),
        ("Call parseJSON on it.", "json"),
        ("It is on GitHub.", "github"),
        ("It is on github.", "GitHub"),
        ("Built for iOS.", "ios"),
        ("Open lib/net/dial_tls.go:41.", "net/dial_tls.go"),
        (r"Open C:\work\Shop\cart.cs now.", r"shop\cart.cs"),
        ("先修复登录问题再发布", "登录"),
        ("先修复登录问题再发布", "登"),
        ("先修复登录问题再发布", "修复登录问题"),
        ("给网关加上retry逻辑", "retry"),
        ("给网关加上 retry 逻辑", "加上retry逻辑"),
        ("データベースを移行する", "移行"),
        ("Ошибка соединения", "ОШИБКА"),
        ("İstanbul office", "İstanbul office"),
        ("Open cafe\u0301.txt", "caf\u00e9.txt"),
        ("🤖Generated output", "generated"),
        ("\x1b[31mpanicked\x1b[0m here", "panicked"),
        ("Fixed in 3fa9c41d77e0b2aa.", "3fa9c41"),
        ("Port it to C++17.", "c++"),
        ("Port it to C#.", "C#"),
        ("Use a ?? b here.", "??"),
        ("Shipped 🚀", "🚀"),
        ("To be or not to be.", "to be or not"),
        ("The lock and the key.", 'lock AND ("key'),
        ("The lock is near.", "text:lock* NEAR( ^"),
    ],
)
def test_a_query_finds_its_words_however_they_are_written(agent, home, text, query):
    chat = chat_with(home, text)
    chat_with(home, "Something else, in plain C.")
    assert ids(agent, query) == [chat.id]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The parser failed.", '"failed parser"'),
        ("The parsers failed.", '"parser failed"'),
        ("The parser has failed.", "“parser failed”"),
        ("The parser failed.", '"lexer failed" parser'),
        ("请登，录一下", "登录"),
        ("I was not able to.", "notable"),
        ("A concatenation.", "cat"),
    ],
)
def test_a_likeness_is_no_match(agent, home, text, query):
    chat_with(home, text)
    assert ids(agent, query) == []


def test_a_phrase_does_not_span_two_messages(agent, home):
    ClaudeChat(home).user("Look.").reply("It is purple").user("Elephants next.")
    assert ids(agent, '"purple elephants"') == []


def test_a_phrase_is_found_wherever_a_long_output_is_cut(agent, home):
    output = " ".join(f"n{number}x" for number in range(20_000))
    chat = ClaudeChat(home).user("Count.").shell("count", output)
    for start in range(0, 20_000, 100):
        phrase = " ".join(f"n{number}x" for number in range(start, min(start + 101, 20_000)))
        if 6000 < start < 7500 or 12_000 < start < 13_500:
            assert ids(agent, f'"{phrase}"') == [chat.id]


@pytest.mark.parametrize(("query", "cause"), [("", "empty"), (" \n", "empty"), ('""', "empty"), ("a" * 1001, "1,000")])
def test_a_query_that_is_empty_or_too_long_is_refused(agent, query, cause):
    assert cause in agent.refusal("search_conversations", query=query)


def test_wrong_arguments_are_refused(agent):
    assert "limit" in agent.refusal("search_conversations", query="x", limit=0)
    assert "since" in agent.refusal("search_conversations", query="x", since="lately")


def test_no_query_is_an_error_or_harms_the_index(agent, home):
    chat_with(home, "NEAR a OR b, 登录 " + filler(500))
    found(agent, "a")
    files = list(database().folder.glob("*.db"))
    pieces = st.sampled_from([*"\"'()*^:-+{}\\ \0_%“”「」登ǂİ\u0301", "NEAR", " OR ", "a", "aB", "C++", "w0001"])

    @given(st.lists(pieces | st.text(max_size=3), max_size=12).map("".join))
    def check(query):
        assert agent.data("search_conversations", query=f"{query} .")["unsearched"] == 0

    check()
    assert list(database().folder.glob("*.db")) == files


@given(st.text(st.sampled_from("abXYZ1 _-+#Cc登录éİ🤖。"), max_size=30))
def test_tokens_are_what_the_index_is_given(text):
    spelled = words.respell(text)
    tokens = list(words.tokens(spelled))
    indexed = "".join(char if char.isalnum() else " " for char in words.segment(text)).split()
    assert [token for _, token in tokens] == indexed
    assert all(spelled.startswith(token, offset) for offset, token in tokens)
    assert len(spelled.lower()) == len(text)
