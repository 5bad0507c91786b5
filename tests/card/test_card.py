import json
import re
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from support.cards import CLOSING, HEADINGS, Talk, sections, unquoted_lines
from support.claude import ClaudeChat
from support.client import cli

from hist_bridge.card.data import explanation
from hist_bridge.model import CARD_HEADING, THREAD, Kind, Outcome, Planned
from hist_bridge.sources.own_replies import shrink_pasted
from hist_bridge.text import Text

SUMMARIZE = "summarize_conversation"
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
    talk.conversation.notes = [f"Missing: {name}"] * 6
    for which, text, other, outcome, kind, times in script:
        for number in range(times):
            take(talk, which, text + "y" * number, other, outcome, kind)
    unseen = 1 if returning else None
    card = talk.text(unseen=unseen)

    sections(card)
    ours = [line for line, is_ours in unquoted_lines(card) if is_ours]
    assert [line for line in ours if line.startswith("#")][1:] == list(HEADINGS.values())
    assert [line.split(";")[0] for line in ours if line.startswith("Ended:")] == [f"Ended: {talk.conversation.ending}"]
    assert [line for line in ours if line.startswith(CLOSING)] == ours[-1:] == [CLOSING]
    assert card.startswith(CARD_HEADING)
    assert not re.search(r"[\0-\x08\x0b-\x1f]", card)
    # A card that was pasted into a prompt is told from the person's words by its blank lines.
    assert [after for line, after in pairwise(ours) if not line] == [*HEADINGS.values(), CLOSING]
    assert shrink_pasted(card)[0] == "[hist-bridge: loaded agent:c1]"
    assert talk.text(unseen=unseen) == card
    json.dumps(talk.data())


def test_what_is_left_out_is_counted_and_the_call_that_reads_it_is_given():
    talk = Talk()
    for number in range(900):
        talk.edit(f"part{number}.py")
    talk.conversation.skipped, talk.conversation.notes = 2, ["The fork's base is missing."]
    card = talk.card()
    assert f'Left out: {900 - card["done"].count(".py`")} files (turns="1")' in card["done"]
    talk.conversation.unknown_kinds = {"whisper": 3}
    assert "Something may be missing" in talk.card()["head"]
    for part in ('get_conversation(source="agent", id="c1", turns="7")', "2 damaged records", "base is missing"):
        assert part in card["head"]
    assert talk.data()["leftOut"] == {"files": 800}


def thread():
    talk = Talk(None, "t-1", THREAD).hop("first").user("Add coupon codes to the checkout.").edit("coupons.py")
    talk.shell("pytest", "1 failed", 1).shell("npm run dev", "Started.", outcome=Outcome.RUNNING)
    talk.hop("second").user("Pick up my other conversation.").edit("rounding.py").shell("pytest", "9 passed")
    return talk.shell("git commit -am Round", "[main 1234567] Round").reply("It passes.")


def test_a_thread_has_the_first_goal_and_the_last_state():
    card = thread().card()
    assert 'get_thread(thread_id="t-1", turns="7")' in card["head"]
    assert "agent:first (t1), agent:second (t2)" in card["head"]
    assert "- t1: `Add coupon codes" in card["goal"]
    assert (
        card["blockers"].strip()
        == "None recorded, leaving aside probes, CI, unknown results, and failures that the work went on past."
    )
    assert "npm run dev" not in card["last"]


def test_a_returning_caller_first_reads_what_happened_since():
    talk = thread().user("Now expire them.")
    head = talk.card(unseen=talk.conversation.hops[1].start)["head"].partition("Since you left, after t1:")[2]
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


def test_a_terminal_gets_commands_and_the_rules(home):
    chat = ClaudeChat(home).user("Add refunds.").edit("refund.py").shell("pytest -q", "4 passed in 0.1s").reply("Done.")
    card = cli("summarize", "claude", chat.id, "--explain").stdout
    assert "check passed `pytest -q`: proved (exit code)" in card
    assert f"hist-bridge get claude:{chat.id} --turns 7" in card
    assert f"hist-bridge thread link claude:{chat.id}" in card
    assert "get_conversation" not in card


def test_each_assertion_names_its_rule():
    talk = (
        Talk().edit("a.py", Outcome.UNKNOWN).shell("git push", "rejected", 1).shell("git push").shell("pytest", "", 1)
    )
    lines = explanation(talk.facts()).split("\n")
    assert "- t1 file modified `a.py`: not proved (the tool's result is not recorded)" in lines
    assert "- t1 failure overtaken `git push`: proved (the same action was run again on the same target)" in lines
    assert "- t1 blocker `pytest`: proved (exit code)" in lines


def test_the_arguments_beside_a_gap_read_what_is_missing(home, agent):
    output = "".join(f"line {number}\n" for number in range(900))
    chat = ClaudeChat(home).user("Read the log.").shell("cat a.log", "other").shell("./report", output)
    (page,) = re.findall(r'left out: page="(.+)"]', agent.text("summarize_conversation", **chat.ref))
    (message,) = agent.data("get_conversation", format="json", page=page, **chat.ref)["messages"]
    assert message["text"] == output


def test_only_the_request_the_plan_and_the_unfinished_turn_pass_8000_bytes():
    talk = Talk()
    for number in range(300):
        talk.edit(f"reports/part{number}.py").reply(f"Part {number} is done. " * 40).user(f"Now write part {number}.")
    assert len(talk.reply("Written. " * 900).text().encode()) <= 8000
    assert len(talk.user("A long request. " * 400).text().encode()) > 12_000


def test_a_retry_that_only_met_the_limit_names_the_work_before_it(home, agent):
    work = ClaudeChat(home).user("Add coupons.").edit("cart.py").quota()
    ClaudeChat(home, "/srv/other").user("Something else.").reply("Done.")
    ClaudeChat(home).user("continue").quota()
    retry = ClaudeChat(home).user("pick up where we left off").quota()
    work.user("<command-name>/exit</command-name>")
    call = f'summarize_conversation(source="claude", id="{work.id}")'
    assert f"ended usage limit; if the request goes on with that, call {call}" in agent.text(SUMMARIZE, **retry.ref)
    assert work.id not in agent.text(SUMMARIZE, **retry.user("again").reply("Looking.").quota().ref)


def test_a_folder_that_differs_only_in_its_drives_letter_case_is_no_move():
    talk = Talk(project="C:\\shop")
    talk.conversation.began_in = "c:\\shop"
    assert "began in" not in talk.card()["head"]
