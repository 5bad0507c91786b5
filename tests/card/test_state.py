import json

import pytest
from support.cards import Talk

from hist_bridge.model import Call, Delegated, Edited, Kind, Outcome, Planned, Ran, Searched
from hist_bridge.text import Text

PLAN = "# Plan\n" + "\n".join(f"{number}. Move part {number} to the new table." for number in range(300))


def commit(talk):
    return talk.shell("git commit -m x", "[main 1234567] x")


def test_open_items_come_with_what_happened_after_them():
    talk = Talk().todos(schema="done", route="in progress", docs="pending", cache="dropped")
    assert talk.card()["todo"] == "Open on the agent's list (t1, 2 more closed):\n- in progress: `route`\n- `docs`\n\n"
    todo = commit(talk.turns(4).edit("route.py")).card()["todo"]
    assert "4 turns and 1 commit of its own followed, and 1 file changed" in todo


def test_the_plan_is_whole_beside_the_list_and_has_its_status():
    assert Talk().card()["todo"].strip() == "none recorded by a planning tool"
    assert "not approved" in Talk().call(Planned(Text(PLAN)), outcome=Outcome.REFUSED).card()["todo"]
    todo = Talk().call(Planned(Text(PLAN))).todos(route="pending").card()["todo"]
    for part in ("(t1, approved)", PLAN, "`route`"):
        assert part in todo


def test_a_plan_in_a_prompt_or_a_reply_is_shown_once():
    given = Talk(None).add(Kind.PROMPT, f"Implement this:\n{PLAN}\nBe brief.", plan=Text(PLAN))
    proposed = Talk().call(Planned(Text(PLAN)), outcome=Outcome.UNKNOWN).reply(f"Implement this:\n{PLAN}\nBe brief.")
    for talk in (given, proposed):
        assert PLAN in talk.card()["todo"]
        assert "Implement this:\n[… the plan, under To do]\nBe brief." in talk.text()


def test_a_plan_that_turns_and_commits_have_left_behind_is_shortened():
    talk = Talk().call(Planned(Text(PLAN))).turns(3)
    assert PLAN in talk.card()["todo"]
    assert "characters left out" in commit(talk).card()["todo"]


@pytest.mark.parametrize(("turns_before_the_list", "is_whole"), [(3, True), (4, False)])
def test_a_list_keeps_an_old_plan_whole_only_if_it_began_with_it(turns_before_the_list, is_whole):
    talk = commit(Talk().call(Planned(Text(PLAN)))).turns(turns_before_the_list).todos(route="pending")
    assert (PLAN in talk.turns(4).todos(route="in progress").card()["todo"]) == is_whole


def test_a_plan_whose_list_was_all_closed_stays_whole_for_one_more_request():
    talk = Talk(None).add(Kind.PROMPT, PLAN, plan=Text(PLAN)).todos(schema="done", route="done").reply("All done.")
    assert PLAN in talk.card()["todo"]
    assert PLAN in talk.user("Review it again.").look("a.py").card()["todo"]
    assert "characters left out" in talk.reply("Fine.").user("Now the docs.").look("a.md").card()["todo"]


def test_outputs_that_the_agent_has_not_put_into_words_are_shown():
    talk = Talk().reply("Now a dry run.").shell("./seed.sh --try", "RESULT: 0 of 1").shell("git add -A", "noise")
    for number in range(5):
        talk.look(f"part{number}.py")
    assert "`./seed.sh --try` gave: `RESULT: 0 of 1`" in talk.card()["last"]
    assert "noise" not in talk.card()["last"]
    assert "RESULT" not in talk.reply("The dry run seeded none of them. " * 10).look("a.py").card()["last"]


def test_a_refused_command_stays_while_its_turn_is_unfinished():
    talk = Talk().shell("git push --tags", outcome=Outcome.REFUSED).edit("README.md")
    assert "git push --tags" in talk.card()["last"]


def test_an_unfinished_turn_is_told_whole():
    report = "Nobody else calls it" + ", nor reads it" * 20
    talk = Talk().reply("The rounding is wrong in two places.").user("Fix the first one only.").look("tax.py")
    talk.reply("The tax is innocent.").shell("sed -n 1,9p split.py").look("cart.py").shell("./seed.sh").edit("cart.py")
    talk.call(Delegated(), output=report).reply("Now the log.").shell("./status", "ready on port 25")
    talk.shell("pytest", None, outcome=Outcome.RUNNING).add(Kind.LIMIT, "Resets at 5pm.")
    talk.conversation.plan_mode = True
    assert talk.card()["last"].split("\n")[:-3] == [
        "Ended: usage limit; the client said `Resets at 5pm.`",
        "It was in plan mode: edits were not allowed.",
        "What the agent said in t2, in order:",
        "- `The tax is innocent.`",
        "- `Now the log.`",
        f"A report or notice (t2): `{report}`",
        "Files that it also read in t1-2:",
        "- `tax.py`, `split.py`",
        "Other commands that it ran in t1-2:",
        "- `./seed.sh`",
        "Its last calls (2 came after it last spoke):",
        "- tool `./status` gave: `ready on port 25`",
        "Calls that were not seen to end:",
        "- tool `pytest`",
        "Earlier reply (t1): `The rounding is wrong in two places.`",
    ]


def test_a_prompt_after_a_stop_goes_on_with_the_turn_before():
    talk = Talk().reply("Old words.").user("Find the leak.").reply("It is in the pool.").shell("ls")
    last = talk.add(Kind.LIMIT, "Resets at 5pm.").user("continue").card()["last"]
    assert "What the agent said in t2-3, in order:\n- t2: `It is in the pool.`" in last


def test_a_request_with_no_answer_says_so():
    last = Talk().reply("Done.").user("Now the docs.").card()["last"]
    assert "The agent did nothing in t2.\nEarlier reply (t1): `Done.`" in last


def test_a_long_reply_keeps_its_start_and_its_question():
    last = Talk().reply("All done.\n" + "A detail.\n" * 2000 + "Shall I push?").card()["last"]
    for part in ("All done.", 'characters left out: turns="1", include_tools=false]', "Shall I push?"):
        assert part in last


def test_only_background_work_outlives_its_turn():
    talk = Talk().shell("npm run dev", "Started.", outcome=Outcome.RUNNING)
    talk.shell("tail -f log", "Started.", outcome=Outcome.RUNNING).shell("make", None, outcome=Outcome.RUNNING)
    assert [call["text"] for call in talk.turns(1).data()["lastState"]["running"]] == ["npm run dev"]


def test_a_refusal_goes_once_the_work_has_gone_on():
    talk = Talk().shell("git push --force", outcome=Outcome.REFUSED).reply("I will not.")
    assert "git push --force" in talk.card()["last"]
    assert "git push --force" not in talk.edit("a.py").reply("Done.").card()["last"]


def test_a_summary_and_a_recap_go_once_the_work_has_gone_on():
    talk = Talk().reply("Fine.").add(Kind.SUMMARY, "Pending: wire the route.").add(Kind.RECAP, "Next: commit.")
    assert (
        "own recap (t1): `Next: commit.`\nThe agent's own summary (t1; 0 calls followed): `Pending: wire"
        in talk.card()["last"]
    )
    assert "own" not in commit(talk).card()["last"]


def test_the_text_of_a_file_is_no_last_output_but_the_end_of_a_log_is():
    assert "gave" not in Talk().shell("sed -n 1,300p cart.py", "import os\n" * 300).card()["last"]
    assert "gave: `ready`" in Talk().shell("tail -1 worker.log", "ready").card()["last"]


def after_other_work(older, request="Now the totals."):
    talk = Talk().edit("page.css").reply(older).user("Hm.").user("Well.").user("Restyle it.")
    return talk.reply("Done. " * 100).user(request)


def mentions(talk):
    return talk.card()["last"].partition("(this may be out of date):\n")[2].strip()


def test_an_older_reply_gives_only_the_lines_that_name_what_is_now_worked_on():
    lines = [f"The page page_{number}.html has its new colours, as you asked." for number in range(90)]
    older = "\n".join(
        [*lines[:45], "注意 split_total 会把每一份向下取整，所以总额会少一分钱，需要另外补上。", *lines[45:]]
    )
    expected = "- t1: `注意 split_total 会把每一份向下取整，所以总额会少一分钱，需要另外补上。`"
    assert mentions(after_other_work(older, "Now mend split_total.").look("a.py")).startswith(expected)
    assert mentions(after_other_work(older).shell("./find.sh", "a.py: def split_total")).startswith(expected)
    assert "page_" not in after_other_work(older).shell("rg split_total").card()["last"]
    assert not mentions(after_other_work(older).shell("rg discount_rate"))


def test_of_older_lines_on_one_name_the_newest_is_given():
    talk = Talk().reply("As I read it, split_total rounds each share.").user("Sure?")
    talk.reply("No, I was wrong: split_total floors each share.").user("Hm.").user("Well.").user("Restyle it.")
    talk.reply("Done. " * 100)
    last = talk.user("Now the totals.").shell("rg split_total").card()["last"]
    assert "split_total floors" in last
    assert "split_total rounds" not in last


def test_a_report_of_finished_work_goes_once_a_full_reply_has_followed_it():
    talk = Talk().edit("a.py").reply("I changed the rounding. " * 20).user("Why?").reply("For the cents. " * 30)
    last = talk.user("Now the totals.").look("b.py").card()["last"]
    assert "For the cents." in last
    assert "I changed the rounding." not in last


def test_a_proposal_that_no_work_has_followed_comes_with_its_revision():
    talk = Talk().reply("Round each share. " * 20).user("Not down.").reply("Then round up. " * 30)
    assert "Round each share." in talk.user("Yes.").look("b.py").card()["last"]


def test_a_reply_that_says_little_comes_with_the_one_before_it():
    talk = Talk().reply("The cause is the rounding. " * 20).user("Push.").reply("Pushed.").user("Next.").look("a.py")
    assert "Earlier reply (t2): `Pushed.`\nEarlier reply (t1): `The cause is the rounding." in talk.card()["last"]


def test_a_call_that_was_repeated_is_one_line():
    talk = Talk().reply("Reading it in parts.").look("long.py").look("long.py").look("long.py")
    assert talk.card()["last"].count("long.py") == 1


def test_of_a_tool_that_was_polled_only_the_last_answer_is_shown():
    talk = Talk()
    for number in range(4):
        talk.call(output=f"Poll {number}: not ready.\n" * 30)
    assert "Poll 3" in talk.card()["last"]
    assert "Poll 2" not in talk.card()["last"]


def test_the_last_output_of_a_program_is_whole_where_there_is_room_but_a_searchs_is_not():
    output = "".join(f"verdict {number}: confirmed\n" for number in range(150))
    assert "verdict 75:" in Talk().shell("./verdicts.sh", output).card()["last"]
    assert "verdict 75:" not in Talk().shell("grep -r verdict .", output).card()["last"]


def test_a_summary_does_not_repeat_the_persons_words():
    card = (
        Talk().add(Kind.SUMMARY, "Asked:\n- Add coupon codes to the checkout.\nPending: the route").look("a.py").card()
    )
    assert "Asked:\n[…]\nPending: the route" in card["last"]


def test_a_command_that_is_still_running_shows_what_it_gave_so_far():
    talk = (
        Talk().shell("go test ./...", "a_test.go:7:6: undefined: errors", outcome=Outcome.RUNNING).shell("git status")
    )
    assert "`go test ./...` gave so far: `a_test.go:7:6: undefined: errors`" in talk.card()["last"]


def test_a_search_that_finds_nothing_has_its_exit_code():
    last = Talk().shell("grep -r old .", "", 1).card()["last"]
    assert "- tool `grep -r old .` (exit 1)" in last


def test_a_file_that_may_not_exist_was_not_read():
    assert "NOTES.md" not in Talk().shell("cat NOTES.md 2>/dev/null; ls").reply("So.").shell("ls").card()["last"]


def test_a_path_in_a_command_stays_as_typed():
    assert "`cd /tmp/x && /srv/app/shop list`" in Talk().shell("cd /tmp/x && /srv/app/shop list").card()["last"]


def test_the_failure_in_a_log_that_it_fetched_is_shown():
    log = "".join(f"ci\tTests\t2026-04-29T08:17:08.5815060Z ok part{number}\n" for number in range(80))
    log += (
        "ci\tTests\t2026-04-29T08:17:09.0000000Z --- FAIL: TestCancel\n  fetch_test.go:281: expected Canceled\n"
        + "cleanup\n" * 80
    )
    last = Talk().shell("gh run view 25 --log-failed", log).reply("It fails in CI.").look("a.go").card()["last"]
    assert "--- FAIL: TestCancel\n[…]\nfetch_test.go:281: expected Canceled" in last


def test_a_summary_in_the_unfinished_turn_keeps_its_pending_tasks():
    card = Talk().add(Kind.SUMMARY, "Long ago. " * 900 + "\nPending: remove the logging").edit("a.py").card()
    assert "Pending: remove the logging" in card["last"]
    assert "its last summary may have some" in card["todo"]


def test_calls_between_the_last_words_and_the_last_calls_are_counted():
    talk = Talk().reply("Starting with the simple ones.")
    for number in range(11):
        talk.edit(f"part{number % 2}.py")
    assert "Its last calls (11 came after it last spoke):" in talk.card()["last"]


def test_an_older_line_is_left_out_if_a_newer_reply_speaks_of_the_same():
    talk = after_other_work("The cache in load_rates is unsafe, as I read it.").shell("rg load_rates")
    assert "is unsafe" in mentions(talk)
    assert not mentions(talk.reply("So load_rates takes a lock after all.").shell("ls"))


def test_requests_that_differ_only_in_a_number_are_listed_once():
    talk = Talk().shell("gh api pulls/comments/11").shell("gh api pulls/comments/12").reply("Read.").shell("ls")
    assert talk.card()["last"].count("gh api") == 1


def test_a_finished_conversation_has_its_earlier_replies_newest_first():
    talk = Talk().reply("First. " * 100).user("More.").reply("Aside. " * 50).reply("Second. " * 100).user("More.")
    last = talk.reply("Third. " * 100).card()["last"]
    assert last.index("Last reply (t3)") < last.index("Earlier reply (t2)") < last.index("Earlier reply (t1)")
    assert "Aside" not in last


def test_the_agents_own_plan_file_was_studied_but_not_its_other_files():
    talk = Talk().look("~/.agent/plans/coupons.md").look("~/.agent/results/1.txt")
    talk.look("node_modules/cart/1.txt").reply("So.").look("a.py")
    assert "coupons.md" in talk.card()["last"]
    assert "1.txt" not in talk.card()["last"]


def test_of_older_lines_a_statement_comes_before_a_lead_in_or_a_tables_row():
    older = "Let me read split_total in its file:\n| split_total | floors every share |\nIt is split_total that floors."
    assert mentions(after_other_work(older).shell("rg split_total")).startswith(
        "- t1: `It is split_total that floors.`\n\n"
    )


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("ls src", "cart.py\n" + "tax.py\n" * 200),
        ("git merge main || true", "CONFLICT (content): a.py\nCONFLICT (content): b.py\nCONFLICT (content): c.py"),
    ],
)
def test_an_earlier_output_that_is_no_finding_is_not_quoted(command, output):
    last = Talk().shell(command, output).reply("So.").look("a.go").card()["last"]
    assert output.partition("\n")[0] not in last


def test_a_report_comes_without_its_code():
    code = f"```python\n{'amount += 1' * 30}\n```"
    report = f"{'The cause is in total. ' * 20}See:\n{code}\nNothing else calls it."
    assert "See:\n[…]\nNothing else" in Talk().call(Delegated(), output=report).card()["last"]
    assert code in Talk().call(Delegated(), output=f"See:\n{code}").card()["last"]


def test_a_last_listing_is_short_but_a_last_failure_is_not():
    output = "".join(f"entry-{number}\n" for number in range(200))
    assert "entry-30\n" not in Talk().shell("ls -la", output).card()["last"]
    assert "entry-30\n" in Talk().shell("ls -la", output, 2).card()["last"]
    assert "entry-30\n" in Talk().shell("ls -la", output[:700]).card()["last"]


def test_the_last_output_that_tells_something_is_shown_though_a_read_came_after_it():
    talk = Talk().reply("Is the fix here?").shell("git log --oneline -S gpgsign", "nothing yet").look("a.go")
    assert "gave: `nothing yet`" in talk.card()["last"]


def test_a_report_that_was_acted_on_is_only_counted():
    report = "Survey of the callers.\n" + "".join(f"Caller {number} passes a float.\n" for number in range(32))
    assert "Caller 15" in Talk().call(Delegated(), output=report).look("a.py").card()["last"]
    last = Talk().call(Delegated(), output=report).edit("a.py").card()["last"]
    assert "Survey of the callers." not in last
    assert '- Left out: 1 report (turns="1")' in last


def test_a_review_of_the_work_is_quoted_though_it_was_acted_on():
    report = "Review.\n" + "".join(f"Finding {number}: it rounds twice.\n" for number in range(30))
    assert "Finding 15" in Talk().edit("a.py").call(Delegated(), output=report).edit("a.py").card()["last"]


def test_all_that_it_said_between_like_calls_is_quoted():
    talk = Talk()
    for number in range(9):
        talk.reply(f"Now rule {number}.").edit("rules.py")
    assert all(f"Now rule {number}." in talk.card()["last"] for number in range(9))


@pytest.mark.parametrize("changes_a_file", [False, True])
def test_an_older_reply_is_kept_until_later_work_has_acted_on_it(changes_a_file):
    talk = Talk().reply("The cause is the rounding. " * 20).user("And the tax?")
    talk = talk.edit("tax.py") if changes_a_file else talk.look("tax.py")
    last = talk.reply("The tax is right. " * 30).user("Now the totals.").card()["last"]
    assert ("The cause is the rounding." in last) is not changes_a_file


def test_a_plan_of_an_earlier_commit_yields_to_the_unfinished_turn():
    talk = commit(Talk().call(Planned(Text(PLAN)))).reply("Done.").user("Answer the review.").todos(rounding="pending")
    for number in range(40):
        talk.reply(f"Comment {number} is right. " + "It rounds twice. " * 12).edit(f"part{number}.py")
    card = talk.card()
    assert "Comment 20 is right." in card["last"]
    assert "characters left out" in card["todo"]


def test_a_formatter_and_a_server_that_it_asked_are_among_its_commands():
    talk = Talk().shell("gofmt -w a.go").shell("gofmt -w b.go").shell("curl -s localhost:80").reply("So.").look("a.go")
    assert "\n- `gofmt -w b.go`\n- `curl -s localhost:80`\n" in talk.card()["last"]
    assert "gofmt -w a.go" not in talk.card()["last"]


def test_the_receipt_for_a_subagent_in_the_background_is_no_report():
    talk = Talk().call(Delegated(), output="It was started. " * 20).add(Kind.NOTICE, "It rounds twice. " * 40)
    talk.conversation.messages[1].call.output = talk.conversation.messages[-1].text
    assert "It rounds twice." in talk.card()["last"]
    assert "It was started." not in talk.card()["last"]


def test_a_command_comes_with_the_environment_that_its_line_set_up():
    talk = Talk().shell("cd api && source .venv/bin/activate && python seed.py").reply("So.").look("a.py")
    assert "- in `api`: `source .venv/bin/activate; python seed.py`" in talk.card()["last"]


def test_the_folder_of_commands_in_a_row_is_named_once():
    talk = Talk().shell("./seed.sh", cwd="/srv/tax-fix").shell("./export.sh", cwd="/srv/tax-fix").shell("./report.sh")
    assert (
        "\n- in `/srv/tax-fix`: `./seed.sh`, `./export.sh`\n- `./report.sh`\n" in talk.reply("So.").look("a.py").text()
    )


def test_a_last_call_whose_output_is_not_quoted_does_not_seem_to_have_printed_nothing():
    talk = Talk().shell("git log --merges", "Merge a branch\n" * 60).shell("git stash list").shell("gh pr list", "[]")
    assert "`git log --merges` (output left out)\n- tool `git stash list`\n" in talk.card()["last"]


def test_the_output_of_a_check_that_passed_earlier_is_not_quoted():
    assert "green" not in Talk().shell("make test", "All green.").shell("ls", "b.py").card()["last"]


def test_a_short_reply_that_ended_a_turn_tells_how_that_request_came_out():
    talk = Talk("File an issue.").reply("Filing it now.").look("a.py").reply("Filed as 263.").user("Now the tax.")
    last = talk.reply("The tax is added. " * 30).user("Now the totals.").look("b.py").card()["last"]
    assert "Earlier reply (t1): `Filed as 263.`" in last
    assert "Filing it now." not in last


def test_commands_that_are_left_out_are_found_in_their_own_turns():
    talk = Talk()
    for number in range(7):
        talk.shell(f"./step{number}.sh; ./try{number}.sh").reply("Done.").user("Go on to the next.")
    assert '- Left out: at least 2 commands (turns="1")' in talk.look("a.py").card()["last"]


def test_a_last_call_is_not_set_after_words_that_it_came_before():
    talk = Talk().look("a.py").reply("Next, the tax.").todos(tax="pending")
    assert "A call before it last spoke:" in talk.card()["last"]


def test_what_the_person_ran_is_not_among_the_agents_commands():
    talk = Talk().call(Ran(Text("code ."), by_user=True)).reply("Fine.").user("Now the tax.").look("tax.py")
    assert "code ." not in talk.card()["last"]


def test_a_formatter_is_named_once():
    talk = Talk().shell("ruff format .").reply("Now the tax.").look("tax.py")
    assert talk.text().count("ruff format .") == 1


def test_a_summary_says_how_much_was_done_after_it():
    talk = Talk().add(Kind.SUMMARY, "Pending: wire the route.").edit("route.py").look("tax.py")
    assert "own summary (t1; 2 calls followed)" in talk.card()["last"]


def test_the_instructions_of_a_command_are_to_do_until_its_turn_is_finished():
    talk = Talk("/notes").instructions("Write the release notes, and thank each helper. " * 20).look("NOTES.md")
    card = talk.card()
    assert "The instructions that it loaded for the request (t1): `Write the release notes" in card["todo"]
    assert "release notes" not in card["goal"] + card["last"]
    assert "release notes" not in talk.reply("Written.").text()


def test_every_report_of_the_turn_is_quoted_or_counted():
    talk = Talk()
    for number in range(30):
        talk.call(Delegated(), output=f"Review {number}. " + "It rounds twice. " * 20)
    last = talk.card()["last"]
    assert last.count("A report or notice") == 10
    assert "- Left out: 20 reports" in last


def test_a_report_has_more_room_on_a_small_card():
    findings = "".join(f"Method {number} is missing from the second reader.\n" for number in range(200))
    last = Talk().call(Delegated(), output=f"{findings}## Summary\n24 files.").card()["last"]
    assert "Method 30 is" in last


def test_a_command_that_failed_earlier_comes_with_its_cause():
    talk = Talk().shell("./seed.sh", "error: no such table: carts", 1).reply("So.").look("a.py")
    talk.edit("a.py").edit("b.py").edit("c.py")
    assert "- `./seed.sh` (it failed then: `error: no such table: carts`)" in talk.card()["last"]


def test_commands_on_different_numbered_objects_are_each_listed():
    last = Talk().shell("gh pr checks 11").shell("gh pr checks 12").reply("Read.").shell("ls").card()["last"]
    assert "- `gh pr checks 11`\n- `gh pr checks 12`" in last


def test_of_a_command_that_was_polled_only_the_last_answer_is_shown():
    talk = Talk().shell("./status.sh", "queued").shell("./status.sh", "deployed").reply("So.").look("a.py")
    assert "deployed" in talk.card()["last"]
    assert "queued" not in talk.card()["last"]


def test_an_issue_that_it_fetched_stays_until_the_work_is_committed():
    talk = Talk("Fix issue 7.").shell("gh issue view 7", "Coupons must not stack.").edit("cart.py")
    talk.reply("The cart now has one coupon. " * 12).look("a.py")
    assert "`gh issue view 7` gave: `Coupons must not stack.`" in talk.card()["last"]
    assert "must not stack" not in commit(talk).card()["last"]


def test_review_comments_that_it_fetched_each_keep_their_place_and_their_words():
    comments = [
        {"id": n, "url": "https://example.com/" + "x" * 900, "path": f"part{n}.py", "body": f"Fault {n}. " * 20}
        for n in range(6)
    ]
    talk = Talk("Answer the review.").shell("gh api repos/a/b/pulls/3/comments", json.dumps(comments))
    last = talk.edit("part0.py").card()["last"]
    assert all(f'"path": "part{n}.py", "body": "Fault {n}.' in last for n in range(6))
    assert "example.com" not in last


def test_a_reply_that_reported_finished_work_has_less_room_than_one_that_is_being_acted_on():
    reply = "".join(f"Point {number} is as it should be.\n" for number in range(60))
    assert "Point 30 " in Talk().reply(reply).user("Go on.").look("a.py").card()["last"]
    assert "Point 30 " not in Talk().edit("a.py").reply(reply).user("Go on.").look("a.py").card()["last"]


def test_instructions_give_way_to_the_plan_that_came_of_them():
    talk = Talk("/design").instructions("Ask, then write a plan.").call(Planned(Text("# Coupons")))
    assert "then write a plan" not in talk.look("a.py").text()


def test_of_a_log_that_it_fetched_through_two_filters_the_newest_is_shown():
    talk = Talk().shell("gh run view 25 --log-failed | head", "Runner 2.3")
    last = talk.shell("gh run view 25 --log-failed | tail", "It timed out.").reply("So.").look("a.py").card()["last"]
    assert "It timed out." in last
    assert "Runner" not in last


def test_long_instructions_are_whole_where_there_is_room():
    steps = "".join(f"{number}. Do part {number} of the release.\n" for number in range(200)).strip()
    assert steps in Talk("/release").instructions(steps).look("a.py").card()["todo"]


def test_markdown_that_the_shell_ran_by_accident_is_no_command_of_the_agents():
    talk = Talk().shell('perl -pi -e "s/old/Set `policy` first/" a.md', "zsh:1: command not found: policy")
    last = talk.shell("./seed").reply("So. " * 100).look("a.py").card()["last"]
    assert "- `./seed`" in last
    assert "- `policy`" not in last


def test_a_command_that_failed_in_a_finished_turn_is_not_among_those_to_run():
    talk = Talk().shell("./seed --wrong", "no such option", 2).shell("./seed --all").turns(4).look("a.py")
    assert "./seed --all" in talk.card()["last"]
    assert "--wrong" not in talk.card()["last"]


def test_speech_that_is_left_out_is_counted_where_it_was_said():
    talk = Talk()
    for number in range(150):
        talk.reply(f"Step {number}: " + "more of the same work. " * 8).look("a.py")
    before, _, after = talk.card()["last"].partition("- Left out: ")
    assert "Step 149:" in after
    assert "Step 149:" not in before


def test_the_list_that_a_request_chose_from_stays_whole_after_a_commit():
    points = "\n".join(f"{number}. Mend the rounding in part {number}, and add a test. " * 3 for number in range(1, 10))
    talk = commit(Talk().reply(points).user("Skip 2 and do the rest.").edit("a.py")).look("b.py")
    assert points.strip() in talk.card()["last"]


def test_a_tool_that_failed_among_the_last_calls_has_its_error():
    talk = Talk().call(text="url: docs", outcome=Outcome.FAILED, output="Status 404").shell("./seed", "Seeded.")
    assert "Status 404" in talk.card()["last"]


def test_a_turn_in_which_it_only_wrote_its_list_is_not_called_empty():
    assert "did nothing" not in Talk().todos(route="pending").card()["last"]


def test_a_skill_that_the_agent_chose_is_shortened():
    advice = "".join(f"{number}. Weigh remark {number} of the review.\n" for number in range(200))
    talk = Talk().add(Kind.CALL, "skill: review", call=Call("Skill", (), Outcome.OK)).instructions(advice)
    todo = talk.look("a.py").card()["todo"]
    assert "Weigh remark 0 " in todo
    assert "characters left out: page=" in todo
    assert "Weigh remark 199 " not in todo
    assert len(todo) < 700


def test_a_short_skill_is_whole():
    steps = "".join(f"{number}. Do step {number} of the release.\n" for number in range(80))
    talk = Talk().add(Kind.CALL, "skill: ship", call=Call("Skill", (), Outcome.OK)).instructions(steps)
    assert steps in talk.look("a.py").card()["todo"]


def test_a_report_is_shortened_once_the_agent_has_had_words_on_it():
    report = "".join(f"Module {number} rounds its prices.\n" for number in range(150))
    talk = Talk().call(Delegated(), output=report)
    assert report.strip() in talk.card()["last"]
    last = talk.reply("Each module rounds by itself. " * 12).look("a.py").card()["last"]
    assert "Module 149 rounds" in last
    assert "Module 75 rounds" not in last


def test_a_last_check_that_passed_or_a_list_of_records_is_not_quoted_whole():
    passes = "".join(f"ok  \tshop/part{number}\t0.1s\n" for number in range(40))
    assert "shop/part20" not in Talk().shell("go test ./...", passes).card()["last"]
    runs = json.dumps([{"run": number, "state": "completed"} for number in range(100)])
    last = Talk().shell("gh run list --json run,state", runs).card()["last"]
    assert '"run": 0,' in last
    assert '"run": 50,' not in last


def test_of_older_words_only_the_sentence_that_names_it_is_given_and_none_that_leads_to_a_call():
    talk = Talk().reply(
        "The tax is in order, e.g. For now. It is split_total that floors each share. I will read load_rates next."
    )
    talk.edit("page.css").reply("So.").user("Hm.").user("Well.").user("Restyle it.").reply("Done. " * 100)
    found = mentions(talk.user("Now the totals.").shell("rg 'split_total|load_rates'"))
    assert found.startswith("- t1: `It is split_total that floors each share.`\n\n")


def test_a_shortened_plan_gives_what_it_said_of_the_work_in_hand():
    step = "Let split_total keep the spare cent for the first payer."
    talk = commit(Talk().call(Planned(Text(f"{PLAN[:3000]}\n{step}\n{PLAN[3000:]}"))))
    assert step not in talk.turns(3).look("a.py").text()
    assert step in mentions(talk.shell("rg split_total"))


def test_replies_that_led_up_to_an_approved_plan_give_way_to_it():
    proposal = "We could move one table at a time. " * 10
    for outcome, is_kept in ((Outcome.OK, False), (Outcome.REFUSED, True)):
        talk = Talk().reply(proposal).user("Plan it.").call(Planned(Text(PLAN)), outcome=outcome).look("a.py")
        assert (proposal.strip() in talk.card()["last"]) is is_kept


def test_a_long_proposal_comes_without_the_reply_before_it():
    talk = Talk().reply("The old answer. " * 30).user("And the totals?").reply("The proposal. " * 150).user("Do it.")
    assert "The proposal." in talk.look("a.py").card()["last"]
    assert "The old answer." not in talk.card()["last"]


def test_a_file_outside_the_project_is_listed_as_read_only_in_the_unfinished_turn():
    talk = Talk().look("/opt/library/old.py").look("tax.py").reply("Done.").user("Now the totals.")
    last = talk.look("/opt/library/new.py").reply("So.").shell("ls").card()["last"]
    assert "`tax.py`, `/opt/library/new.py`" in last
    assert "old.py" not in last


def test_a_task_of_the_project_that_failed_and_was_made_good_is_listed_without_its_old_cause():
    talk = Talk().shell("make test", "--- FAIL: TestTax\nFAIL\tshop\t1s", 1).edit("tax.go")
    last = talk.shell("go test ./...", "ok  \tshop\t1s").reply("Done.").user("More.").look("a.go").card()["last"]
    assert "- `make test` (it failed then)\n" in last


def test_a_script_of_the_project_is_among_its_commands_though_it_was_only_asked_for_help():
    talk = Talk().shell("go run ./cmd/shop --help", "Usage").shell("rsync --help", "Usage").reply("So.").look("a.go")
    assert "go run ./cmd/shop --help" in talk.card()["last"]
    assert "rsync" not in talk.card()["last"]


def test_a_last_answer_of_a_registry_is_not_quoted_whole():
    output = "".join(f'"1.{number}.0": "2025-01-01",\n' for number in range(150))
    assert '"1.70.0"' not in Talk().shell("npm view cart time --json", output).card()["last"]
    assert '"1.70.0"' in Talk().shell("./versions.sh", output).card()["last"]


def test_a_searchs_folder_is_given_from_the_project():
    assert "path: web/cart`" in Talk().call(Searched(), text="pattern: tax\npath: /srv/app/web/cart").card()["last"]


def test_a_scratch_file_does_not_overtake_a_refused_edit():
    talk = Talk().edit("cart.py", outcome=Outcome.REFUSED).edit("/tmp/probe.py").look("a.py")
    assert "Calls that were not allowed:\n- tool `cart.py`" in talk.card()["last"]
    assert "not allowed" not in talk.edit("tax.py").card()["last"]


def test_a_scripts_output_keeps_its_end_though_it_has_the_word_of_a_failed_test():
    output = "error: no update server\n" + "working\n" * 200 + "RESULT: FAIL (0 of 1)"
    assert "RESULT: FAIL" in Talk().shell("./grade.sh", output).shell("cat answer.md", "42").card()["last"]


def test_a_dialog_that_was_answered_is_not_among_the_last_calls():
    talk = Talk().look("a.py").call(output="User has answered: the first payer")
    assert "first payer" in talk.card()["last"]
    talk.conversation.messages[-1].call.name = "AskUserQuestion"
    assert "first payer" not in talk.card()["last"]


def test_a_program_that_failed_again_and_again_is_listed_once():
    talk = Talk().shell("vet tax", "No key.", 2).shell("vet total", "No key.", 2).edit("a.py").edit("b.py").edit("c.py")
    talk.reply("So.").look("a.py")
    assert talk.card()["last"].count("vet ") == 1


def test_a_call_that_was_not_seen_to_end_goes_once_it_is_run_again():
    talk = Talk().shell("make test", "started", outcome=Outcome.RUNNING).reply("It hangs.")
    assert "not seen to end" in talk.card()["last"]
    assert "not seen to end" not in talk.shell("make test", "ok").card()["last"]


def test_of_a_failed_workflow_the_errors_are_shown_and_not_its_settings():
    lines = ['^[[36;1mecho "error: failed"^[[0m', *(f"  NAME{n}: value" for n in range(80)), "##[error]env/default"]
    log = "".join(f"ci\tTests\t2026-04-29T08:17:08.5815060Z {line}\n" for line in [*lines, *lines[1:-1]])
    last = Talk().shell("gh run view 25 --log-failed", log).card()["last"]
    assert "##[error]env/default" in last
    assert "echo" not in last


def test_a_command_that_failed_without_a_word_has_no_empty_quotation():
    last = Talk().shell("./seed.sh", "", 2).shell("./a.sh").shell("./b.sh").shell("./c.sh").reply("So.").look("a.py")
    assert "`./seed.sh` (it failed then)" in last.card()["last"]


@pytest.mark.parametrize(("lines", "reads_on", "is_shown"), [(40, True, True), (400, False, True), (400, True, False)])
def test_the_ends_of_a_long_search_are_shown_only_if_it_was_the_last_call(lines, reads_on, is_shown):
    talk = Talk().shell("grep -r vat", "cart.py: vat\n" * lines)
    last = (talk.look("cart.py") if reads_on else talk).card()["last"]
    assert ("cart.py: vat" in last, "(output left out)" in last) == (is_shown, not is_shown)


def test_a_search_is_named_without_the_options_that_only_shape_its_output():
    talk = Talk().call(Searched(), output="cart.py", text="pattern: vat\noutput_mode: content\n-n: True\n-i: True")
    assert "`pattern: vat ⏎ -i: True` gave" in talk.card()["last"]


@pytest.mark.parametrize("less_than", ["<", "\\u003c"])
def test_a_review_keeps_its_words_and_loses_its_comments_and_buttons(less_than):
    button = '<a href="https://example.com/' + "x" * 300 + '"><img src="fix.svg"></a>'
    body = (
        f"<!-- START -->\n{'The tax is added twice. ' * 9}\n<!-- ID: 97a3\nEND -->\n{button} <a href='/x'>See this</a>."
    )
    output = json.dumps([{"last_body": body}]).replace("<", less_than)
    last = Talk("Answer the review.").shell("gh api repos/a/b/pulls/3/comments", output).card()["last"]
    assert [part in last for part in ("added twice", "See this", "97a3", "xxx")] == [True, True, False, False]


def test_files_read_that_are_left_out_cite_their_turns():
    talk = Talk().look("cart.py").look("old.py").reply("Read.").user("And the rest?").look("cart.py")
    for number in range(9):
        talk.look(f"part{number}.py")
    last = talk.reply("So.").shell("ls").card()["last"]
    assert "- `cart.py`, `part0.py`" in last
    assert '- Left out: 1 file (turns="1")' in last


def test_a_refusal_goes_once_the_same_command_was_let_through():
    talk = Talk().shell("git commit -am Tax", "Format it first.", outcome=Outcome.REFUSED).shell("mix format")
    assert "not allowed" in talk.card()["last"]
    assert "not allowed" not in talk.shell("git commit -am Tax", "[main 1111111] Tax").card()["last"]


def test_markup_that_a_review_speaks_of_stays():
    bodies = ["Keep `<!-- prettier-ignore -->` here. An open <!-- breaks it.", "Fix this first. Then A --> B."]
    output = json.dumps([{"body": body} for body in bodies])
    last = Talk("Answer the review.").shell("gh api repos/a/b/pulls/3/comments", output).card()["last"]
    assert all(body in last for body in bodies)


def test_of_searches_in_a_row_the_last_and_the_short_ones_have_their_output():
    talk = Talk().shell("grep -rl tax", "cart.py").shell("grep -r vat", "cart.py: vat\n" * 70).shell("ls", "b.py")
    last = talk.card()["last"]
    assert "gave: `cart.py`\n- tool `grep -r vat` (output left out)\n- tool `ls` gave: `b.py`" in last


def test_a_search_of_middling_length_has_its_output_until_a_change_follows():
    talk = Talk().shell("grep -r vat", "cart.py: vat\n" * 40).shell("ls", "b.py")
    assert talk.card()["last"].count("cart.py: vat") == 40
    assert "`grep -r vat` (output left out)" in talk.edit("cart.py").card()["last"]


def test_a_test_that_failed_behind_a_pipe_among_the_last_calls_leads_to_its_blocker():
    failure = "collected 9 items\n" * 50 + "FAILED tests/test_cart.py::test_total\n1 failed in 0.1s"
    last = Talk().shell("pytest | tail -60", failure).shell("ls", "b.py").card()["last"]
    assert "`pytest | tail -60`, whose failure is under Blockers" in last


def test_a_proposal_stays_whole_after_the_first_commit_of_it():
    talk = commit(Talk().reply(PLAN).user("Proceed").edit("a.py")).look("b.py")
    assert PLAN in talk.card()["last"]


def test_a_proposal_stays_whole_through_a_run_of_answers():
    talk = (
        Talk().reply(f"{PLAN}\n\nA flag or a command?").user("a flag").reply("A flag, then. " * 30 + "Shall I start?")
    )
    assert PLAN in talk.user("yes").edit("a.py").card()["last"]


def stopped_mid_migration():
    talk = Talk().reply("The index must go first.").shell("alembic upgrade head", None, outcome=Outcome.RUNNING)
    return talk.add(Kind.LIMIT, "Out of quota.")


def test_an_unfinished_turn_outlasts_a_hop_until_that_changes_something():
    talk = stopped_mid_migration().hop("second").user("continue").look("a.py").add(Kind.LIMIT, "Out of quota.")
    last = talk.card()["last"]
    assert "in t1-2, in order:\n- t1: `The index must go first.`" in last
    assert "not seen to end:\n- t1: tool `alembic upgrade head`" in last
    assert "not seen to end" not in talk.edit("a.py").card()["last"]


def test_turns_that_only_met_the_limit_age_nothing():
    talk = Talk().reply("I merge first.").shell("git merge main", "CONFLICT (content): Merge conflict in a.py", 1)
    for _ in range(4):
        talk.add(Kind.LIMIT, "Out of quota.").user("continue")
    assert talk.blockers() == ["git merge main"]
    assert "in order:\n- t1: `I merge first.`" in talk.card()["last"]


def test_a_short_edit_that_it_stopped_on_is_quoted_since_it_may_be_half_of_a_change():
    change = "old_string: import os\nnew_string: import decimal\nimport os"
    talk = Talk().call(Edited("/srv/app/tax.py"), text=f"replace_all: False\nfile_path: /srv/app/tax.py\n{change}")
    assert f"- tool `tax.py`:\n```\n{change}\n```" in talk.card()["last"]
    assert "decimal" not in talk.look("cart.py").card()["last"]


def test_a_long_edit_that_it_stopped_on_is_only_named():
    last = Talk().call(Edited("tax.py"), text="new_string: " + "import decimal\n" * 50).card()["last"]
    assert "- tool `tax.py`\n" in last
    assert "decimal" not in last


@pytest.mark.parametrize("path", [".pgpass", "deploy/secrets.yml", "plans/tax.md"])
def test_a_last_edit_to_a_file_that_is_not_code_is_only_named(path):
    assert "Gl4cier9xq" not in Talk().call(Edited(path), text="content: db:5432:shop:admin:Gl4cier9xq").text()


def test_the_lines_of_a_last_edit_stay_though_they_look_like_its_arguments():
    change = "old_string: a: 1\nreplace_all: False\nfilePath: /old/x\nnew_string: a: 1\nfilePath: /new/x"
    assert (
        f"```\n{change}\n```" in Talk().call(Edited("/srv/app/a.js"), text=f"filePath: /srv/app/a.js\n{change}").text()
    )


def test_a_failed_edit_that_it_stopped_on_is_not_quoted_as_a_change():
    talk = Talk().call(Edited("tax.py"), outcome=Outcome.FAILED, output="Not found.", text="new_string: import decimal")
    assert "decimal" not in talk.text()


def test_a_name_that_the_turn_met_once_and_long_ago_brings_no_older_line():
    talk = after_other_work("It is split_total that floors each share.").shell("rg split_total")
    for number in range(6):
        talk.look(f"page{number}.py")
    assert not mentions(talk)
    assert "floors" in mentions(talk.shell("rg -n split_total"))


def test_a_long_reply_that_was_left_behind_goes_once_a_newer_one_says_something():
    def last(newer):
        talk = Talk().edit("a.py").reply("I changed the rounding. " * 40).user("Commit it.").reply(newer)
        return talk.user("Now the totals.").look("b.py").card()["last"]

    assert "I changed the rounding." in last("Committed.")
    assert "I changed the rounding." not in last("Committed, but for the settings, which are yours. " * 4)


def test_fetched_comments_go_once_they_are_retold_point_by_point():
    def last(words):
        talk = Talk().shell("gh pr view 7 --comments", "The tax must be rounded half up. " * 20)
        return talk.reply(words).look("tax.py").card()["last"]

    lead = "I have read the review, and will now look at each of the files. " * 5
    assert "half up" in last(lead)
    assert "half up" not in last(f"{lead}\n1. Round the tax.\n2. Test it.")


def test_a_last_call_that_was_refused_says_so():
    assert "(refused)" in Talk().call(outcome=Outcome.REFUSED, text="url: shop.example").card()["last"]


def test_a_spent_plan_keeps_only_its_start_so_that_no_item_loses_its_heading():
    plan = "# Coupons\n" + "- Add a table.\n" * 60 + "## Out of scope\n" + "- Gift cards.\n" * 30
    talk = Talk().user("Plan it.").call(Planned(Text(plan))).shell("git commit -m x", "[main 1234567] x").turns(4)
    assert "- Add a table." in talk.card()["todo"]
    assert "Gift cards" not in talk.card()["todo"]


def test_what_a_local_command_printed_is_no_report():
    talk = Talk().look("a.py").add(Kind.LOCAL_COMMAND, "/context").add(Kind.NOTICE, "Tokens: 9k. " * 60)
    assert "A report" not in talk.card()["last"]


def test_an_old_plan_keeps_its_start_and_its_own_page_on_a_full_card():
    talk = commit(Talk().call(Planned(Text(PLAN))))
    for number in range(120):
        talk.reply("Done.").user(f"Change {number}: keep the totals in cents, and round them once.").edit(
            f"f{number}.py"
        )
    todo = talk.reply("Done.").card()["todo"]
    assert (PLAN[:10] in todo, "page=" in todo) == (True, True)


def test_short_notices_leave_room_for_a_report():
    talk = Talk().call(Delegated(), output="It rounds twice. " * 20)
    for number in range(20):
        talk.add(Kind.NOTICE, f'Background command "Wait for job {number}" completed (exit code 0)')
    last = talk.card()["last"]
    assert "It rounds twice." in last
    assert "job 19" in last
