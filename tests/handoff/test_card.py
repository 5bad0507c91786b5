import json
import re

from hypothesis import given
from hypothesis import strategies as st
from support.cards import CLOSING, HEADINGS, Talk, sections, unquoted_lines
from support.claude import ClaudeChat
from support.client import cli

from hist_bridge.model import CARD_HEADING, THREAD, Kind, Outcome, Planned
from hist_bridge.render.card import card_data, render_card
from hist_bridge.text import Text

PIECES = [
    *HEADINGS.values(), "Ended: error", CLOSING, "\n", "\n\n", "\r", " ", "```", "~~~", "`", "\x1b[31m", "\u2028",
    "订单", "😀", "x", "/", "'", '"', "$(", "(", ")", "<<E", "\nE\n", " && ", " | ", "; ", " > ", "\\", "echo ", "cd ",
    "pytest ", "make ", "npm ", "git commit -m ", "git ", "rm ", "mv a ", "sed -i ", "bash -c ",
    "python -c ", "find -exec", "1 failed", "don't ", "ok", "?", "1. ", "# plan", "[main 1234567] ",
]  # fmt: skip
texts = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 1, 1, 1, 2, 90, 700])), max_size=8).map(
    lambda pieces: "".join(piece * times for piece, times in pieces)
)
steps = st.tuples(st.integers(0, 5), texts, texts, st.sampled_from(Outcome), st.sampled_from(Kind), st.integers(1, 12))


def take(talk, which, text, other, outcome, kind):
    [
        lambda: talk.user(text),
        lambda: talk.add(kind, text),
        lambda: talk.shell(text, other, outcome=outcome),
        lambda: talk.edit(text, outcome, output=other),
        lambda: talk.todos(**{text: "pending", other: "blocked"}),
        lambda: talk.call(Planned(Text(text)), outcome=outcome),
    ][which]()


@given(st.lists(steps, max_size=14), texts, st.booleans())
def test_any_history_gives_a_card_of_the_right_size_and_structure(script, name, returning):
    talk = Talk(name, project=name)
    talk.conversation.notes = [name] * 6
    for which, text, other, outcome, kind, times in script:
        for number in range(times):
            take(talk, which, text + "y" * number, other, outcome, kind)
    facts = talk.facts(since=1 if returning else None)
    card = render_card(facts, ["A notice."], CLOSING)

    sections(card)
    ours = [line for line, is_ours in unquoted_lines(card) if is_ours]
    assert [line for line in ours if line.startswith("#")][1:] == list(HEADINGS.values())
    assert [line for line in ours if line.startswith("Ended:")] == [f"Ended: {facts.conversation.ending}"]
    assert [line for line in ours if line.startswith(CLOSING)] == ours[-1:] == [CLOSING]
    assert card.startswith(CARD_HEADING)
    assert not re.search(r"[\0-\x08\x0b-\x1f]", card)
    assert render_card(talk.facts(since=facts.since), ["A notice."], CLOSING) == card
    json.dumps(card_data(facts))


def test_what_is_left_out_is_counted_and_the_call_that_reads_it_is_given():
    talk = Talk()
    for number in range(900):
        talk.edit(f"part{number}.py")
    talk.conversation.skipped, talk.conversation.notes = 2, ["The fork's base is missing."]
    card = talk.card()
    assert f"Left out: {900 - card['done'].count('.py`')} files (t1)" in card["done"]
    for part in ('get_conversation(source="agent", id="c1", turns="7")', "2 damaged records", "base is missing"):
        assert part in card["head"]
    assert card_data(talk.facts())["leftOut"] == {"files": 800}


def thread():
    talk = Talk(None, "t-1", THREAD).hop("first").user("Add coupon codes to the checkout.").edit("coupons.py")
    talk.shell("pytest", "1 failed", 1).shell("npm run dev", "Started.", outcome=Outcome.RUNNING)
    talk.hop("second").user("Pick up my other conversation.").edit("rounding.py").shell("pytest", "9 passed")
    return talk.shell("git commit -am Round", "[main 1234567] Round").reply("It passes.")


def test_a_thread_has_the_first_goal_and_the_last_state():
    card = thread().card()
    assert 'get_thread(thread_id="t-1", turns="7")' in card["head"]
    assert "agent:first (t1), agent:second (t2)" in card["head"]
    assert "(opening, current): `Add coupon codes" in card["goal"]
    assert card["blockers"].strip() == "None recorded."
    assert "npm run dev" not in card["last"]


def test_a_returning_caller_first_reads_what_happened_since():
    talk = thread().user("Now expire them.")
    head = talk.card(since=talk.conversation.hops[1].start)["head"].partition("Since you left, after t1:")[2]
    for part in ("agent:second", "Now expire them.", "rounding.py", "1234567", "9 passed"):
        assert part in head
    assert not any(part in head for part in ("agent:first", "coupon"))


def test_an_agent_and_the_command_line_get_the_same_facts(home, agent):
    chat = ClaudeChat(home).user("给订单加上退款接口。").edit("refund.py")
    chat.shell("pytest -q 2>&1 | tail -2", "FAILED test_refund.py::test_twice\n1 failed in 0.1s").quota()
    card = sections(agent.text("summarize_conversation", **chat.ref))
    assert "退款接口" in card["goal"]
    assert "test_twice" in card["blockers"]
    assert card["last"].startswith("Ended: usage limit")

    data = json.loads(cli("summarize", "claude", chat.id, "--json").stdout)
    assert data["ended"] == "usage limit"
    assert [(file["path"], file["turn"]) for file in data["done"]["files"]] == [("refund.py", 1)]
    assert data["blockers"][0]["lines"][0] == "FAILED test_refund.py::test_twice"
