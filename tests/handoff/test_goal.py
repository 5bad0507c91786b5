import pytest
from support.cards import Talk

from hist_bridge.model import Change, Kind


def current(talk):
    return [request.text for request in talk.facts().requests if request.current]


def test_a_greeting_or_a_bare_command_is_not_the_opening():
    goal = Talk("hi").user("/init").user("Add rate limits to the API.").card()["goal"]
    assert "- t3 (opening, current): `Add rate limits to the API.`" in goal


def test_assents_chores_and_past_questions_are_not_current():
    talk = Talk().user("Now show the discount on the receipt.").user("is it rounded?")
    assert current(talk) == ["is it rounded?"]
    assert current(talk.user("ok").user("commit and push").user("thanks")) == ["Now show the discount on the receipt."]


@pytest.mark.parametrize(
    ("reply", "assent", "proposal"),
    [
        ("It works.\n\nI could cache the rates in SQLite.\n\nShall I?", "ok, do that", "cache the rates in SQLite"),
        ("1. Use a lock\n2. Use a queue\n3. Do nothing\n\nWhich?", "option 2", "`2. Use a queue`"),
        ("方案一：加锁\n方案二：用队列\n\n选哪个？", "方案二", "`方案二：用队列`"),
        ("要不要顺便加上退款接口？", "好的", "退款接口"),
        ("Want me to drop the column?", "yes, and update the docs too", "drop the column"),
    ],
)
def test_an_assent_carries_what_it_accepted(reply, assent, proposal):
    assert proposal in Talk().reply(reply).user(assent).card()["goal"]


def test_a_change_of_plan_that_was_only_agreed_to_outlasts_many_later_assents():
    talk = Talk().reply("Redis 不太合适。我建议改用数据库轮询，可以吗？").user("好的，就这么做")
    for step in range(150):
        talk.reply(f"Step {step} is done. Shall I go on to the next part of the work?").user("ok, go on")
    assert "改用数据库轮询" in talk.card()["goal"]


def test_going_on_after_a_stop_accepts_nothing():
    talk = Talk().reply("Shall I drop the table?").add(Kind.INTERRUPTION, "Stopped.").user("continue")
    assert "drop the table" not in talk.card()["goal"]


def test_repeats_are_one_line_at_their_last_place():
    talk = Talk().user("Use the blue theme.").user("Use the red theme.").user("Use the blue theme.")
    assert talk.card()["goal"].split("\n")[1:3] == [
        "- t3: `Use the red theme.`",
        "- t4 (current, also t2): `Use the blue theme.`",
    ]


def test_when_space_is_short_constraints_and_answers_outlast_the_rest():
    talk = Talk().user("Never edit the files under vendor/.").add(Kind.ANSWER, "Which store? → SQLite")
    talk.user("金额必须用整数分，不要用浮点数。")
    for number in range(300):
        talk.user(f"Add the report number {number} to the dashboard, with a chart.").edit(f"reports/r{number}.py")
        talk.user("".join(f"[worker-{number}] step {step} failed\n" for step in range(30)))
    goal = talk.user("Now export every report as CSV.").card()["goal"]
    for kept in ("coupon codes", "under vendor/", "→ SQLite", "不要用浮点数", "(current): `Now export", "number 299"):
        assert kept in goal
    shown = goal.count("\n- t") + 1
    assert f"Left out: {605 - shown} messages" in goal
    assert "[worker-10]" not in goal


def test_the_request_behind_the_file_in_hand_is_pointed_out():
    talk = Talk().user("Write a script that loads sample orders.").edit("seed.py", change=Change.ADDED)
    talk.user("no, fewer of them").edit("seed.py")
    assert "- t2 (began the work on `seed.py`)" in talk.card()["goal"]


def test_a_continuation_leads_with_the_goal_that_it_picked_up():
    first = Talk(id_="first").user("Don't add a dependency.").user("Now expire the coupons.")
    second = Talk("Continue my other session.", "second").load(first)
    third = Talk("接着上一个会话继续", "third").load(second)
    goal = third.card(first, second)["goal"]
    assert goal.startswith("This was picked up from agent:second")
    for kept in ("picked up from agent:first", "coupon codes", "a dependency", "(current): `Now expire the coupons.`"):
        assert kept in goal
    assert goal.count("current") == 1

    goal = third.user("Also log each use of a coupon.").card(first, second)["goal"]
    assert "(current): `Also log" in goal
    assert goal.count("current") == 1


def test_an_origin_that_is_gone_or_leads_back_ends_the_chain():
    first, second = Talk("Resume.", "first"), Talk("Resume.", "second")
    first.load(second)
    second.load(first)
    assert [origin.address.id for origin in first.facts(first, second).origins] == ["second"]
    assert "agent:second, which can no longer be read" in first.card()["goal"]


def test_a_conversation_loaded_for_reference_later_is_not_the_goal():
    other = Talk("Tune the database.", "other")
    talk = Talk().edit("cart.py").user("See how that other session did the rounding.").load(other)
    assert talk.facts(other).origins == []
    assert "loaded agent:other" in talk.card(other)["goal"]


def test_long_questions_give_way_to_their_answers():
    question = "Which of the stores that we looked at should hold the counters? " * 8
    goal = Talk().add(Kind.ANSWER, f"{question} → SQLite\n{question} → One hour").card()["goal"]
    assert "→ SQLite" in goal
    assert "→ One hour" in goal


@pytest.mark.parametrize(
    "words",
    [
        "先到这里,退款明天再说",
        "好的，今天就到这儿吧，辛苦了",
        "导出下次再做",
        "That's all for today, thanks.",
        "Let's stop here and leave the refunds for tomorrow.",
        "ok, the export can wait",
    ],
)
def test_a_sign_off_is_shown_but_is_not_current(words):
    talk = Talk().user("Now show the discount on the receipt.").user(words)
    assert current(talk) == ["Now show the discount on the receipt."]
    assert words in talk.card()["goal"]


@pytest.mark.parametrize(
    "words",
    [
        "先把登录修好，退款明天再说",
        "把提醒时间改到明天",
        "下班时间要能配置",
        "Fix the rounding and leave the docs for tomorrow.",
        "Let's schedule the job for tomorrow",
        "The parser should stop here",
    ],
)
def test_a_task_beside_a_sign_off_is_current(words):
    assert current(Talk().user(words)) == [words]


def test_an_option_named_by_its_letter_is_spelled_out():
    talk = Talk().reply("A. Build a release\nB. Build from source\n\nWhich?").user("can we have B in the same repo?")
    assert "in reply to `B. Build from source`" in talk.card()["goal"]


@pytest.mark.parametrize("rule", ["; never force-push", ". The first line is as is", ". Review after each step"])
def test_a_rule_deep_in_a_long_request_is_kept(rule):
    request = "Add coupons to " + "the cart and " * 150 + "the receipt" + rule + ". Then the totals. And the tax."
    assert rule[2:] in Talk(request).user("Now the docs, please.").card()["goal"]


def test_a_subagent_shows_the_task_that_it_was_given():
    assert "`Review the tracker.`" in Talk(None).add(Kind.NOTICE, "Review the tracker.").reply("Fine.").card()["goal"]
