import re

import pytest
from support.cards import Talk

from hist_bridge.model import Answer, Call, Change, Edited, Kind, Outcome, Planned
from hist_bridge.render.quoting import both_ends
from hist_bridge.text import Text


def after_a_while(talk):
    """So that the reply which was answered is too old for Last state."""
    for number in range(9):
        talk.reply("It is done. " * 50).user(f"Now add report {number} to the dashboard.")
    return talk.card()["goal"]


def test_the_words_are_quoted_in_order_and_no_label_guesses_what_is_wanted():
    goal = Talk("hi").user("Add rate limits to the API.").user("Bitte ohne Redis").user("先到这里").card()["goal"]
    assert goal == "- t1: `hi`\n- t2: `Add rate limits to the API.`\n- t3: `Bitte ohne Redis`\n- t4: `先到这里`\n\n"


def test_the_opening_and_the_latest_request_are_whole():
    opening, latest = ("\n".join(f"{name} point {number}." for number in range(300)) for name in ("First", "Last"))
    goal = Talk(opening).turns(5).reply("Done.").user(latest).card()["goal"]
    assert opening in goal
    assert latest in goal


@pytest.mark.parametrize(
    ("reply", "answer", "shown"),
    [
        ("It works.\n\nI could cache the rates in SQLite.\n\nShall I?", "ok, do that", "cache the rates in SQLite"),
        ("Two points: (1) warn first; (2) keep tags.\n\n" + "More. " * 90, "1: yes", "(1) warn first;"),
        ("1. Use a lock\n2. Use a queue\n\n" + "More words. " * 90 + "\n\nWhich?", "option 2", "2. Use a queue"),
        ("方案一：加锁\n方案二：用队列\n\n" + "还有很多话。" * 90 + "\n\n选哪个？", "方案二", "方案二：用队列"),
        ("**A) Build a release**\n**B) Build from source**\n\n" + "Words. " * 90, "can we have B here?", "from source"),
        ("### Approach A: a lock\n### Approach B: a queue\n\n" + "Words. " * 90, "B", "Approach B: a queue"),
        ("Вариант 2: очередь\nЭтап 2.1: схема\n\n" + "Words. " * 90, "2", "Вариант 2: очередь"),
        ("1. Use a lock\n2. Use a queue\n\n" + "Words. " * 90, "I choose 2", "2. Use a queue"),
        ("1. Use a lock\n2. Use a queue\n\n" + "Words. " * 90, "2. Yes, that one, with a limit", "2. Use a queue"),
        ("| A | a lock |\n| B | a queue |\n\n" + "Words. " * 90, "B", "| B | a queue |"),
        ("### 案 A: ロック\n### 案 B: キュー\n\n" + "続きます。" * 90, "案B", "案 B: キュー"),
        ("列を削除できます。", "お願いします", "列を削除"),
        ("要不要顺便加上退款接口？", "好的", "退款接口"),
        ("Soll ich die Spalte löschen?", "ja", "die Spalte"),
        ("If you want, I can drop the column next.", "yes, and update the docs too", "drop the column"),
    ],
)
def test_a_short_answer_comes_with_what_it_followed(reply, answer, shown):
    assert shown in after_a_while(Talk().reply(reply).user(answer))


@pytest.mark.parametrize(
    "request_",
    ["2. Strengthen the refund tests with a rounding case", "Please look at all 2 again", "Mend the 2 failing tests"],
)
def test_a_list_of_the_persons_own_or_a_count_chooses_no_option(request_):
    reply = "I changed:\n1. The title\n2. The footer\n\n" + "More words. " * 90
    assert "footer" not in after_a_while(Talk().reply(reply).user(request_))


def test_a_question_is_not_shown_twice():
    card = Talk().reply("Shall I drop the column?").user("yes").edit("schema.sql").card()
    assert "- t2 (after the t1 reply below): `yes`" in card["goal"]
    assert "Shall I drop the column?" in card["last"]


def test_going_on_after_a_stop_answers_nothing():
    talk = Talk().reply("Shall I drop the table?").add(Kind.INTERRUPTION, "Stopped.").user("yes")
    assert "drop the table" not in after_a_while(talk)


def test_a_dialogs_answer_has_its_question_and_the_options_that_it_leans_on():
    options = (Text("SQLite"), Text("Redis\nNeeds a server."))
    answers = (Answer(Text("Which store?"), Text("SQLite"), options), Answer(Text("And cache?"), Text("both"), options))
    assert Talk().add(Kind.ANSWER, "", answers=answers).card()["goal"].split("\n")[1:3] == [
        "- t1 (asked `Which store?`): `SQLite`",
        "- t1 (asked `And cache?`, offering `SQLite | Redis`): `both`",
    ]


def test_the_note_on_a_refusal_names_the_call():
    talk = Talk().shell("git push --force", outcome=Outcome.REFUSED).add(Kind.ANSWER, "rebase first")
    assert "(refusing tool `git push --force`): `rebase first`" in talk.card()["goal"]


def test_repeats_are_one_line_at_their_last_place():
    talk = Talk().user("Use the blue theme.").user("Use the red theme.").user("Use the blue theme.")
    assert talk.card()["goal"].split("\n")[1:3] == [
        "- t3: `Use the red theme.`",
        "- t4 (also t2): `Use the blue theme.`",
    ]


def test_when_space_is_short_pasted_output_goes_first_and_short_messages_last():
    talk = Talk().reply("Ok.").user("pandas 就别考虑了")
    for number in range(200):
        talk.reply("Done.").user(f"Add the report number {number} to the dashboard, with a chart and with its unit.")
        talk.reply("Done.").user("".join(f"[worker-{number}] step {step} failed\n" for step in range(60)))
    goal = talk.reply("Done.").user("Now export every report as CSV.").card()["goal"]
    for kept in ("coupon codes", "pandas 就别考虑了", "Now export", "number 199"):
        assert kept in goal
    assert "step 30 failed" not in goal
    shown = len(re.findall(r"(?m)^- t\d", goal))
    assert re.search(rf'Left out: {403 - shown} messages \(turns="\d-\d+", include_tools=false\)', goal)


def test_a_continuation_leads_with_the_goal_that_it_picked_up():
    first = Talk(id_="first").user("Don't add a dependency.").user("Now expire the coupons.")
    second = Talk("Continue my other session.", "second").load(first)
    goal = Talk("接着上一个会话继续", "third").load(second).card(first, second)["goal"]
    assert goal.startswith("This was picked up from agent:second")
    for kept in ("picked up from agent:first", "coupon codes", "a dependency", "Now expire the coupons."):
        assert kept in goal


def test_an_origin_that_is_gone_or_leads_back_ends_the_chain():
    first, second = Talk("Resume.", "first"), Talk("Resume.", "second")
    first.load(second)
    second.load(first)
    assert [origin["id"] for origin in first.data(first, second)["goal"]["pickedUpFrom"]] == ["second"]
    assert "agent:second, which can no longer be read" in first.card()["goal"]


def test_a_conversation_loaded_for_reference_later_is_not_the_goal():
    other = Talk("Tune the database.", "other")
    goal = Talk().edit("cart.py").user("See how that other session did the rounding.").load(other).card(other)["goal"]
    assert "loaded agent:other" in goal
    assert "Tune the database" not in goal


def test_a_task_that_no_person_typed_is_shown_as_such():
    assert "`Review the tracker.`" in Talk(None).add(Kind.NOTICE, "Review the tracker.").reply("Fine.").card()["goal"]
    goal = Talk(None).add(Kind.SUMMARY, "We port the reports.").user("go on").edit("a.py").card()["goal"]
    assert "not the person's: `We port the reports.`" in goal


def test_a_gap_that_holds_an_earlier_gap_does_not_claim_an_exact_length():
    text = "Some words here.\n" * 200
    assert "[… over " in both_ends(f"{text}[… 60 lines left out]\n{text}", 400)
    assert "over" not in both_ends(text, 400)


def test_answers_to_a_dialog_do_not_push_out_the_request():
    talk = Talk()
    for number in range(6):
        talk.add(Kind.ANSWER, "Yes", answers=(Answer(Text(f"Step {number}?"), Text("Yes")),))
    talk.call(Planned(Text("Move one more table.\n" * 450)))
    for number in range(30):
        talk.reply(f"Table {number} is moved. " * 12).edit(f"table{number}.py")
    assert "Add coupon codes" in talk.card()["goal"]


def test_a_request_of_long_paragraphs_has_all_the_room():
    request = "\n".join(f"Paragraph {number}. " + "It says a great deal. " * 70 for number in range(12))
    assert len(Talk(request).card()["goal"]) > 12_000


def test_an_opening_that_was_sent_again_is_one_line():
    assert Talk("Add coupons.").user("Add coupons.").card()["goal"].strip() == "- t2 (also t1): `Add coupons.`"


def test_an_older_message_of_decisions_outranks_the_lists_of_finished_work():
    decisions = "\n".join(f"{number}. Yes, keep the rule for part {number} as it is now." for number in range(1, 19))
    talk = Talk().user(decisions).turns(3)
    for number in range(200):
        talk.edit(f"{'checkout/' * 12}part_{number}.py")
    assert decisions in talk.card()["goal"]


def test_a_task_that_came_as_a_notice_is_the_goal_once_and_after_a_continue_too():
    task = "".join(f"Build part {number} of the payouts page. " for number in range(100)) + "Do not touch orders.go."
    talk = Talk(None).add(Kind.NOTICE, task).look("a.py")
    assert talk.text().count("Do not touch orders.go.") == 1
    loading = Talk(None).add(Kind.NOTICE, task).add(Kind.CALL, "skill: pay", call=Call("Skill", (), Outcome.RUNNING))
    assert loading.text().count("Do not touch orders.go.") == 1
    assert task in talk.add(Kind.LIMIT, "Usage limit reached.").user("continue").card()["goal"]
    assert "payouts" not in Talk(None).add(Kind.NOTICE, task).user("Add coupons.").look("a.py").text()


def test_a_question_is_no_answer_to_the_one_before_it():
    talk = Talk().reply("Shall I merge it?").user("Where is the tax worked out?").reply("In the cart.").user("Hm.")
    assert "- t2: `Where is the tax worked out?`" in talk.card()["goal"]


def test_the_note_on_a_refused_edit_names_its_file():
    talk = Talk().call(Edited("web/cart.py", Change.MODIFIED), outcome=Outcome.REFUSED, text="replace_all: False")
    assert "(refusing tool `web/cart.py`): `Not there.`" in talk.add(Kind.ANSWER, "Not there.").card()["goal"]


def test_a_request_whose_turn_the_person_stopped_says_so():
    talk = Talk(None).add(Kind.INTERRUPTION, "").user("Mend the tax.").reply("Done.").user("Commit this.")
    goal = talk.add(Kind.INTERRUPTION, "").user("Wait, the totals first.").card()["goal"]
    assert "- t1: `Mend the tax.`\n- t2 (then interrupted): `Commit this.`\n- t3: " in goal


def test_a_stop_at_a_refused_call_names_it_since_the_next_words_may_be_about_it():
    talk = Talk().shell("git stash", outcome=Outcome.REFUSED).add(Kind.INTERRUPTION, "")
    assert "- t1 (then interrupted): " in talk.card()["goal"]  # Last state has it.
    goal = talk.user("Not that way.").add(Kind.INTERRUPTION, "").user("Go on.").card()["goal"]
    assert "- t1 (then interrupted, refusing tool `git stash`): " in goal
    assert "- t2 (then interrupted): `Not that way.`" in goal


def test_a_call_that_a_rule_refused_before_the_agent_spoke_is_not_put_down_to_the_person():
    talk = Talk().shell("rm -rf build", outcome=Outcome.REFUSED).reply("That is not allowed.")
    assert "- t1 (then interrupted): " in talk.add(Kind.INTERRUPTION, "").user("Go on.").card()["goal"]


def test_of_calls_that_were_refused_together_the_first_is_named():
    talk = Talk().shell("rm -rf data", outcome=Outcome.REFUSED).shell("git status", outcome=Outcome.REFUSED)
    talk.conversation.messages[2:4] = talk.conversation.messages[3:1:-1]
    assert "refusing tool `rm -rf data`" in talk.add(Kind.INTERRUPTION, "").user("Keep it.").card()["goal"]


def test_a_stop_that_only_hands_a_plan_on_is_no_interruption():
    talk = Talk().add(Kind.INTERRUPTION, "").add(Kind.PROMPT, "Implement this: 1. Add it.", plan=Text("1. Add it."))
    assert "interrupted" not in talk.card()["goal"]


def test_an_opening_that_follows_a_greeting_and_is_sent_again_is_one_line():
    request = "The checkout drops the coupon when the cart is changed. Please find out why."
    talk = Talk("hi").reply("Hello.").user(request).user(request).reply("Found it.").user("Mend it.")
    assert f"- t3 (also t2): `{request}`" in talk.card()["goal"]
    assert talk.card()["goal"].count(request) == 1


def test_a_long_answer_by_numbers_comes_with_each_question_that_it_names():
    questions = "1. May coupons be combined?\n2. Do they expire?\n3. Are they logged?\n\n" + "Tell me more.\n\n" * 8
    answer = "1. no, " + "only one for each order, and the newer wins; " * 3 + "\n3. yes, always"
    goal = Talk().reply(questions).user(answer).reply("Noted.").turns(5).card()["goal"]
    assert "1. May coupons be combined? … 3. Are they logged?" in goal
    assert "expire" not in goal


def test_a_repeated_go_on_of_a_picked_up_conversation_goes_first_when_space_is_short():
    first = Talk(id_="first")
    for number in range(28):
        first.reply(f"Shall I move the part number {number} of the checkout to the new table?").user("yes")
        first.reply("Moved.").user(f"Leave the column number {number} as it is, since the old reports read it. " * 5)
    goal = Talk("Continue.", "second").load(first).card(first)["goal"]
    assert "column number 27" in goal
    assert len(re.findall(r"- t\d+: `yes`", goal)) <= 1


@pytest.mark.parametrize("count", [18, 80])
def test_of_many_answers_in_the_unfinished_turn_the_newest_stays(count):
    talk = Talk()
    for number in range(count):
        talk.add(Kind.ANSWER, "", answers=(Answer(Text("Some background. " * 50 + "Which?"), Text(f"plan {number}")),))
    goal = talk.look("a.py").card()["goal"]
    assert f"`plan {count - 1}`" in goal
    assert "Add coupon codes" in goal
    assert ("`plan 0`" in goal) == (count == 18)


def test_a_version_number_chooses_no_option():
    talk = Talk().reply("3. Keep it\n4. Drop it").user("use version 4.8")
    assert talk.data()["goal"]["requests"][-1]["inReplyTo"] is None


def test_what_was_said_in_an_origin_after_it_was_picked_up_is_left_out():
    first = (
        Talk(id_="first")
        .add(Kind.PROMPT, "Keep the old codes.", time=1010)
        .add(Kind.PROMPT, "Drop billing.", time=9000)
    )
    second = Talk("Continue.", "second").load(first)
    second.conversation.messages[-1].time = 1000
    goal = second.card(first)["goal"]
    assert "Keep the old codes." in goal
    assert "Drop billing." not in goal
    first.conversation.messages[0].time = 1005  # Its clock must be ahead.
    assert "Drop billing." in second.card(first)["goal"]


def test_what_is_left_out_of_an_origin_comes_with_the_call_that_reads_it():
    first = Talk("Round each share. " * 900, "first")
    goal = Talk("Continue.", "second").load(first).card(first)["goal"]
    assert 'all is in get_conversation(source="agent", id="first", turns="1", include_tools=false)' in goal
