from support.cards import Talk

from hist_bridge.model import Kind, Outcome, Planned
from hist_bridge.text import Text

PLAN = "# Plan\n\n## Store\n1. Add the table\n```sql\n" + "-- filler\n" * 400 + "```\n## API\n2. Add the route"


def test_open_items_come_with_what_happened_after_them():
    talk = Talk().todos(schema="done", route="in progress", docs="pending", cache="dropped")
    todo = talk.card()["todo"]
    assert "- in progress: `route`\n- `docs`" in todo
    assert not any(word in todo for word in ("schema", "cache", "out of date"))
    todo = talk.turns(4).shell("git commit -m x", "[main 1234567] x").card()["todo"]
    assert "4 turns and 1 commit came after it, so it may be out of date" in todo


def test_without_a_list_the_plan_stands_in_with_its_status():
    assert Talk().card()["todo"].strip() == "none recorded"
    assert "not approved" in Talk().call(Planned(Text(PLAN)), outcome=Outcome.REFUSED).card()["todo"]
    talk = Talk().call(Planned(Text(PLAN)))
    todo = talk.card()["todo"]
    assert "(t1, approved)" in todo
    assert "1. Add the table\n## API\n2. Add the route" in todo
    assert talk.todos(route="done").card()["todo"].startswith("none recorded")


def test_a_plan_given_as_a_prompt_is_the_plan():
    assert "2. Add the route" in Talk(f"Implement this plan:\n{PLAN}").card()["todo"]


def test_a_quota_stop_shows_where_the_work_was():
    talk = Talk().reply("The rounding is wrong in two places. " * 8).user("Fix the first one only.").reply("On it.")
    talk.edit("cart.py").shell("pytest", None, outcome=Outcome.RUNNING).add(Kind.LIMIT, "Resets at 5pm.")
    last = talk.card()["last"]
    assert last.startswith("Ended: usage limit\n")
    for part in ("Resets at 5pm.", "Fix the first one only.", "On it.", "cart.py", "wrong in two places"):
        assert part in last
    assert "Still running, or with no result recorded:\n- t2: tool `pytest`" in last


def test_a_reply_from_before_the_latest_request_says_so():
    assert "Last reply (t1, before that request)" in Talk().reply("Done.").user("Now the docs.").card()["last"]


def test_a_long_reply_keeps_its_start_and_its_question():
    last = Talk().reply("All done.\n" + "A detail.\n" * 2000 + "Shall I push?").card()["last"]
    for part in ("All done.", "characters left out]", "Shall I push?"):
        assert part in last


def test_only_background_work_outlives_its_turn():
    talk = Talk().shell("npm run dev", "Started.", outcome=Outcome.RUNNING)
    talk.shell("tail -f log", "Started.", outcome=Outcome.RUNNING).shell("make", None, outcome=Outcome.RUNNING)
    assert [call.text for call in talk.turns(1).facts().last.running] == ["npm run dev"]


def test_what_the_person_refused_is_in_the_last_state():
    talk = Talk().shell("git push --force", outcome=Outcome.REFUSED).reply("I will not.")
    assert "git push --force" in talk.card()["last"]


def test_a_summary_and_a_recap_are_labelled_and_bounded():
    summary = "1. History:\n" + "Long ago. " * 900 + "\n2. Pending tasks:\n- wire the route"
    last = Talk().add(Kind.SUMMARY, summary).add(Kind.RECAP, "Goal: coupons.").card()["last"]
    assert "summary at a compaction (t1" in last
    assert "wire the route" in last
    assert "Long ago" not in last
    assert "recap (t1): `Goal: coupons.`" in last


def test_a_recap_goes_once_the_work_has_gone_on():
    talk = Talk().add(Kind.RECAP, "Next: commit.").turns(1)
    assert "Next: commit." in talk.card()["last"]
    assert "Next: commit." not in talk.shell("git commit -m x", "[main 1234567] x").card()["last"]
