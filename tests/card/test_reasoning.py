"""What an agent found or decided in its reasoning, and did not say."""

import re

import pytest
from support.cards import Talk
from support.claude import ClaudeChat
from support.client import cli

from hist_bridge.model import ENCRYPTED_REASONING, Kind

FINDING = "The cart rounds each line, and the invoice rounds the sum, so one of the two must give way. " * 3 + "Sum."


def stopped_after_thinking(home, text):
    chat = ClaudeChat(home).user("Why is a cent missing?").shell("grep -r round .", "cart.py: round(line)")
    return chat.assistant({"type": "thinking", "thinking": text}).shell("cat invoice.py", "round(total)").quota()


def test_a_finding_that_was_only_thought_is_quoted_in_order_among_its_words():
    talk = Talk().reply("The cart first.").look("cart.py").thinks(FINDING).reply("Now the invoice.").look("invoice.py")
    lines = ["- `The cart first.`", f"- In its reasoning (t1): `{FINDING}`", "- `Now the invoice.`"]
    assert talk.card()["last"].split("\n")[2:5] == lines
    assert "Its last calls:" in talk.card()["last"]
    assert talk.data()["lastState"]["reasoning"] == [{"turn": 1, "text": FINDING}]


@pytest.mark.parametrize(
    "then",
    [
        lambda talk: talk.reply("The two round differently. " * 3).look("a.py").reply("One must go. " * 6).look("b.py"),
        lambda talk: talk.add(Kind.SUMMARY, "The work so far.").look("a.py"),
        lambda talk: talk.shell("pytest", "3 passed in 0.1s"),
        lambda talk: talk.edit("a.py").shell("git commit -am Round", "[main 1234567] Round"),
        lambda talk: [talk.look(f"part{number}.py") for number in range(11)],
        lambda talk: talk.look("a.py").reply("Done."),
        lambda talk: talk.reply("Done.").user("Now the tax.").look("tax.py"),
    ],
    ids=["told", "compacted", "checked", "committed", "left behind", "finished", "another request"],
)
def test_reasoning_that_later_work_overtook_is_left_out(then):
    talk = Talk().thinks(FINDING)
    assert FINDING in talk.text()
    then(talk)
    assert "reasoning" not in talk.text()


@pytest.mark.parametrize("text", [ENCRYPTED_REASONING, "**Reading the cart**"])
def test_reasoning_that_says_nothing_is_left_out(text):
    assert "reasoning" not in Talk().thinks(text).look("a.py").text()
    assert text not in Talk().thinks(FINDING).look("a.py").thinks(text).look("b.py").text()


def test_the_two_newest_are_quoted_in_order_without_their_code():
    talk = Talk()
    for name in ("First", "Second", "Third"):
        talk.thinks(f"{name}: {FINDING * 2}\n```\ntotal = round(total)\n```").look(f"{name}.py")
    last = talk.card()["last"]
    assert (re.findall(r"(\w+): The cart rounds each", last), "total =" in last) == (["Second", "Third"], False)


def test_a_short_passage_is_quoted_only_as_the_newest_after_a_full_one():
    aside, retraction = (
        "Next I should read the tax module, to be sure of it.",
        "No, the rounding is fine. It must be the tax.",
    )
    assert retraction not in Talk().thinks(retraction).look("a.py").text()
    card = Talk().thinks(FINDING).look("a.py").thinks(aside).look("b.py").thinks(retraction).look("c.py").text()
    assert [each in card for each in (FINDING, aside, retraction)] == [True, False, True]


def test_reasoning_that_repeats_the_request_is_not_erased():
    text = f'The user said "Add coupon codes to the checkout." {FINDING}'
    last = Talk().thinks(text).add(Kind.LIMIT, "Resets at 5pm.").card()["last"]
    assert (text in last, "did nothing" in last) == (True, False)


def test_long_reasoning_keeps_its_end_and_yields_to_the_opening_request():
    opening, text = "Keep each name as it is. " * 480 + "All.", f"{FINDING * 20} It is the tax. {'So be it. ' * 15}"
    card = Talk(opening).reply("Kept.").user("Go on.").thinks(text).look("a.py").thinks(text).look("b.py").card()
    assert (opening in card["goal"], card["last"].count("It is the tax.")) == (True, 2)


def test_reasoning_between_words_in_a_row_does_not_make_the_first_a_comment_on_a_failure():
    talk = Talk().shell("pytest", "1 failed in 0.1s", 1).reply("Still running.").add(Kind.REASONING, "Hm.")
    assert talk.reply("One failed.").data()["blockers"][0]["saidNext"] == "One failed."


def test_the_arguments_beside_a_gap_read_the_reasoning_whole(home, agent):
    text = "\n".join(f"Thought {number} on the rounding." for number in range(300))
    chat = stopped_after_thinking(home, text)
    (page,) = re.findall(r'left out: page="(.+)"]', agent.text("summarize_conversation", **chat.ref))
    assert agent.data("get_conversation", format="json", page=page, **chat.ref)["messages"][0]["text"] == text
    (arguments,) = re.findall(r"characters left out: (.+)]", cli("summarize", "claude", chat.id).stdout)
    assert "Thought 150 on" in cli("get", "claude", chat.id, *arguments.split()).stdout


def test_a_secret_in_reasoning_is_masked(home, agent):
    secret = "ghp_" + "a1B2c3" * 6
    card = agent.text("summarize_conversation", **stopped_after_thinking(home, f"{FINDING} Try {secret} next.").ref)
    assert (FINDING in card, secret in card) == (True, False)


def test_a_kept_copy_has_it(home, agent):
    chat = stopped_after_thinking(home, FINDING)
    cli("keep", "on")
    chat.path.unlink()
    assert FINDING in agent.text("summarize_conversation", **chat.ref)
