import re

import pytest
from support.cards import Talk

from hist_bridge.model import Edited, Kind, Outcome, Ran, RequestedPull, Shell
from hist_bridge.text import Text

FAILS = "FAILED tests/test_cart.py::test_total\n1 failed in 0.1s"
WHY = "`FAILED tests/test_cart.py::test_total 1 failed in 0.1s`"
PASSES = "3 passed in 0.1s"
GO_PASSES = "ok  \tshop/cart\t0.1s"


@pytest.mark.parametrize(("failed", "passed"), [("make test", "pytest"), ("git push", "git push -u origin coupons")])
def test_a_rerun_or_a_wider_run_makes_a_failure_good(failed, passed):
    talk = Talk().shell(failed, FAILS, 1)
    assert talk.blockers() == [failed]
    assert talk.shell(passed, PASSES).blockers() == []


@pytest.mark.parametrize(("failed", "passed"), [("pytest", "pytest -k total"), ("python seed.py", "python export.py")])
def test_a_narrower_or_another_run_does_not(failed, passed):
    assert Talk().shell(failed, FAILS, 1).shell(passed, PASSES).blockers() == [failed]


@pytest.mark.parametrize(
    ("failed", "output", "later", "is_open"),
    [
        ("make lint", "make: *** No rule to make target 'lint'.", "ruff check", False),
        ("pytest", "bash: line 1: pytest: command not found", "python -m unittest", False),
        ("go test ./api/...", "pattern ./api/...: lstat ./api/: no such file or directory", "go vet", False),
        ("make lint", "a.py:3:1: E501\nmake: *** [lint] Error 1", "mypy", True),
        ("npm run typecheck", "EROFS: read-only file system", "npx tsc --noEmit", False),
        ("npm run typecheck", "EROFS: read-only file system", "npm test", True),
        ("./bin/tsc", "zsh:1: no such file or directory: ./bin/tsc", "vite build", False),
        ("npm test", "Error: connect ECONNREFUSED", "npx tsc --noEmit", True),
    ],
)
def test_a_check_that_never_began_gives_way_to_another(failed, output, later, is_open):
    assert bool(Talk().shell(failed, output, 1).shell(later).blockers()) is is_open


def test_a_rerun_that_settles_nothing_is_mentioned():
    talk = Talk().shell("pytest", f"FAILED tests/test_cart.py::test_empty\n{FAILS}", 1).edit("cart.py")
    assert "`pytest` failed; files changed since. " in talk.card()["blockers"]
    assert "passed" not in talk.shell("pytest -k tax", PASSES).card()["blockers"]
    talk.shell("pytest -k test_total", PASSES)
    assert "which is no proof of a fix: `pytest -k test_total` → passed (t1)" in talk.card()["blockers"]
    assert "of a fix: the same → unknown" in talk.shell("pytest", outcome=Outcome.INTERRUPTED).card()["blockers"]


def test_of_several_reruns_the_newest_is_mentioned():
    talk = Talk().shell("pytest", f"FAILED tests/test_cart.py::test_empty\n{FAILS}", 1)
    talk.shell("pytest -k test_total", PASSES).shell("pytest -k test_empty", PASSES)
    assert "of a fix: `pytest -k test_empty` → passed" in talk.card()["blockers"]


def test_the_latest_run_counts_though_its_result_is_unknown():
    card = Talk().shell("pytest", FAILS, 1).edit("cart.py").shell("pytest | head -1", "collected 4 items").card()
    assert "None recorded" in card["blockers"]
    assert "→ unknown; an earlier run failed (t1)" in card["done"]


def test_a_failure_comes_with_what_the_agent_said_next():
    talk = Talk().shell("./shop harvest", "Error: no barn.", 1).reply("That is the new hint.")
    assert "The agent said next: `That is the new hint.`" in talk.look("a.py").reply("More?").card()["blockers"]
    assert "said next" not in Talk().shell("./shop", "Crashed.", 2).user("Hm.").reply("Sorry.").card()["blockers"]


def test_words_that_were_said_while_it_waited_are_not_what_was_said_next():
    talk = Talk().shell("pytest", FAILS, 1).reply("Still running.").reply("One failed.").edit("a.py").reply("Mended.")
    assert talk.data()["blockers"][0]["saidNext"] == "One failed."


def test_a_failure_of_the_unfinished_turn_keeps_its_lines_on_a_crowded_card():
    talk = Talk()
    for number in range(12):
        talk.reply("So.").user(f"Rule {number}: " + "keep the old names as they are. " * 28)
    errors = [
        f"shop/part{number}.go:3:1: the result of the call is not checked, though it may fail" for number in range(11)
    ]
    talk.shell("golangci-lint run", "\n".join([*errors, "11 issues:"]), 1)
    assert all(error in talk.card()["blockers"] for error in errors)
    assert errors[9] not in talk.reply("I leave them.").card()["blockers"]


def test_edits_of_the_unfinished_turn_that_no_check_followed_are_said_to_be_unchecked():
    unchecked, talk = "No check is recorded after its last edit.", Talk().shell("pytest", PASSES)
    assert unchecked not in talk.edit("README.md").card()["blockers"]
    assert unchecked in talk.edit("cart.py").card()["blockers"]
    assert unchecked in Talk().edit("cart.py").card()["blockers"]
    assert unchecked not in talk.shell("pytest", PASSES).card()["blockers"]
    assert unchecked not in talk.edit("cart.py").shell("./try.sh --dry-run", "Fine.").card()["blockers"]


def test_only_the_very_next_call_corrects_a_mistyped_one():
    wrong, right = (
        "gh api repos/shop/pulls/comments/5 -f body=Done",
        "gh api repos/shop/pulls/7/comments/5 -f body=Done",
    )
    assert Talk().shell(wrong, "gh: Not Found", 1).shell(right, "{}").blockers() == []
    assert Talk().shell(wrong, "gh: Not Found", 1).edit("a.py").shell(right, "{}").blockers() == [wrong]


def test_a_conflict_stands_until_the_merge_is_finished():
    talk = Talk().shell("git merge trunk", "CONFLICT (content): Merge conflict in a.py", 1).edit("a.py")
    assert talk.blockers() == ["git merge trunk"]
    assert talk.shell("git commit -a --no-edit", "[main 1234567] Merge trunk").blockers() == []


def test_a_passing_check_overtakes_an_inline_script_and_an_edit_but_no_other_command():
    talk = Talk().shell("python -c 'import shop'", "ImportError: no", 1).edit("a.py", Outcome.FAILED)
    assert talk.shell("./deploy.sh", "denied", 1).shell("pytest", PASSES).blockers() == ["./deploy.sh"]


def test_tests_that_pass_were_compiled_but_not_vetted():
    def after(command, output):
        return Talk().shell(command, output, 1).shell("go test ./...", GO_PASSES).blockers()

    assert after("go build ./...", "a.go:1:2: undefined: x") == []
    assert after("go vet ./...", "vet: a.go:1:2: undefined: x") == []
    assert after("go vet ./...", "a.go:1:2: copies lock value") == ["go vet ./..."]


def test_only_a_check_stays_a_blocker_past_three_turns():
    talk = Talk().shell("ruff check .", "Found 1 error.", 1).shell("./deploy.sh", "denied", 1).turns(2)
    assert talk.blockers() == ["./deploy.sh", "ruff check ."]
    assert talk.turns(1).blockers() == ["ruff check ."]


def test_the_failed_part_of_a_chain_is_named_and_what_follows_did_not_run():
    talk = Talk().shell("ruff check . && pytest && rm old.py", f"All checks passed!\n{FAILS}", 1)
    data = talk.data()
    assert data["blockers"][0]["parts"] == ["pytest"]
    assert {run["command"]: run["result"] for run in data["done"]["checks"]} == {
        "ruff check .": "passed",
        "pytest": "failed",
    }
    assert data["done"]["files"] == []
    assert talk.shell("pytest", PASSES).blockers() == []


def test_parts_that_may_have_failed_are_made_good_one_by_one():
    talk = Talk().shell("npm run lint && npm run build", "something broke", 1)
    assert {run["result"] for run in talk.data()["done"]["checks"]} == {"unknown"}
    assert talk.blockers() == talk.shell("npm run lint").blockers() == ["npm run lint && npm run build"]
    assert talk.shell("npm run build").blockers() == []


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cd src && grep -rn coupon .", ""),
        ("test -f LICENSE", ""),
        ("git diff --exit-code", "+x"),
        ("which jq || command -v jq", ""),
        ("make build && ls out", "ls: cannot access 'out': No such file or directory"),
        ("make build && grep -c x out.txt", "0"),
        ("pytest 2>&1 | grep FAILED", ""),
        ("git add -A && git commit -m x", "nothing to commit, working tree clean"),
        ("pkill -f devserver", ""),
        ("rm build.lock", "rm: build.lock: No such file or directory"),
    ],
)
def test_these_are_no_blockers(command, output):
    assert Talk().shell(command, output, 1).blockers() == []


@pytest.mark.parametrize("outcome", [Outcome.REFUSED, Outcome.INTERRUPTED])
def test_a_call_that_was_stopped_is_no_blocker(outcome):
    assert Talk().shell("pytest", FAILS, outcome=outcome).edit("cart.py", outcome).blockers() == []


def test_a_failure_behind_a_pipe_counts_for_other_commands_too():
    push, script = "git push 2>&1 | tail -3", "python seed.py 2>&1 | tail"
    talk = Talk().shell(push, "error: failed to push some refs")
    assert talk.shell(script, "Traceback (most recent call last):\nKeyError: 1").blockers() == [script, push]


def test_the_telling_lines_are_found_in_a_long_log():
    noise = "".join(f"log line {number}\n" for number in range(500))
    output = f"{noise}E   assert 90 == 100\n{noise}{FAILS}\n{noise}"
    (blocker,) = Talk().shell("pytest", output, 1).data()["blockers"]
    assert blocker["lines"] == ["E   assert 90 == 100", *FAILS.split("\n")]


@pytest.mark.parametrize(
    "mend",
    [
        lambda talk: talk.edit("/srv/app/cart.py"),
        lambda talk: talk.edit("shop/cart.py"),
        lambda talk: talk.shell("sed -i s/a/b/ cart.py"),
        lambda talk: talk.shell("git add cart.py"),
        lambda talk: talk.shell("grep -l a cart.py | xargs sed -i s/a/b/"),
    ],
)
def test_a_failed_edit_is_made_good_by_a_later_change(mend):
    talk = Talk().edit("cart.py").edit("cart.py", Outcome.FAILED, output="No match.").edit("tax.py")
    assert talk.blockers() == [["cart.py"]]
    assert mend(talk).blockers() == []


def test_a_failed_patch_is_judged_by_the_file_at_fault():
    talk = Talk().call(Edited("cart.py"), Edited("tax.py"), outcome=Outcome.FAILED, output="No such lines in tax.py")
    assert talk.blockers() == [["tax.py"]]
    assert talk.edit("tax.py").blockers() == []


KOTLIN_ERROR = "e: file:///D:/shop/app/src/Cart.kt:40:17 Unresolved reference 'tax'."
GRADLE_FAILURE = f"""{"".join(f"> Task :app:step{number} UP-TO-DATE{chr(10)}" for number in range(40))}{KOTLIN_ERROR}
FAILURE: Build failed with an exception.
* Try:
> Run with --stacktrace option to get the stack trace.
BUILD FAILED in 3s"""


@pytest.mark.parametrize("task", ["assembleRelease", "compileDebugKotlin"])
@pytest.mark.parametrize("output", [KOTLIN_ERROR, GRADLE_FAILURE])
def test_a_kotlin_error_behind_a_filter_is_a_blocker_with_its_cause(task, output):
    shown = Talk().shell(f"./gradlew {task} 2>&1 | tail -60", output).card()["blockers"]
    assert (KOTLIN_ERROR in shown, "--stacktrace" in shown) == (True, False)


@pytest.mark.parametrize(
    ("failed", "is_settled"),
    [
        ("compileDebugKotlin", True),
        ("clean assembleDebug", True),
        ("compileReleaseKotlin", False),
        ("compileDebugUnitTestKotlin", False),
    ],
)
def test_a_gradle_build_settles_the_tasks_that_it_runs(failed, is_settled):
    talk = Talk().shell(f"./gradlew {failed}", GRADLE_FAILURE, 1).shell("./gradlew assembleDebug", "BUILD SUCCESSFUL")
    assert (talk.blockers() == []) == is_settled


def test_cmd_that_only_opened_under_git_bash_proves_nothing():
    banner = "Microsoft Windows [版本 10.0.26200]\r\n(c) Microsoft Corporation。\r\n\r\nme@PC D:\\shop>"
    talk = Talk().shell("./gradlew assembleDebug", GRADLE_FAILURE, 1)
    talk.shell('cmd.exe /c "gradlew.bat assembleDebug 2>&1"', banner).shell("cmd /c del old.kt", banner)
    talk.shell('timeout 60s cmd /c "gradlew.bat assembleDebug"', banner).shell("{ cmd /c del old.kt; }", banner)
    assert (talk.blockers(), talk.files()) == (["./gradlew assembleDebug"], {})
    assert talk.shell('cmd.exe //c "gradlew.bat assembleDebug"', "BUILD SUCCESSFUL in 3s").blockers() == []


def test_a_line_that_powershell_could_not_parse_is_no_blocker():
    error = (
        '字符串缺少终止符: "。\n    + CategoryInfo          : ParserError: (:) [], ParentContainsErrorRecordException'
    )
    ran = Ran(Text('rg -n "Set\\(\\".*" cart.lua'), shell=Shell.POWERSHELL)
    talk = Talk().call(ran, outcome=Outcome.FAILED, output=error, code=1)
    assert (talk.blockers(), talk.data()["done"]["commands"]) == ([], [])
    script = Ran(Text("powershell -File deploy.ps1"), shell=Shell.POWERSHELL)
    assert talk.call(script, outcome=Outcome.FAILED, output=f"At D:\\deploy.ps1:3 char:5\n{error}", code=1).blockers()


def test_a_parser_error_after_other_output_is_that_of_a_shell_that_the_line_started():
    error = (
        "At line:1 char:8\n+ npm ci && npm test\nNot valid.\n  + CategoryInfo : ParserError: (:) [], ParentContainsE"
    )
    ran = Ran(Text('git commit -am "Drop old"; powershell -Command "npm ci && npm test"'), shell=Shell.POWERSHELL)
    for output, count in ((f"[main 1a2b3c4] Drop old\n{error}", 1), (error, 0), (f"Exit code 1\n{error}", 0)):
        talk = Talk().call(ran, outcome=Outcome.FAILED, output=output, code=1)
        assert len(talk.data()["done"]["commits"]) == count


@pytest.mark.parametrize(
    ("later", "is_settled"),
    [("testDebugUnitTest", True), ("build", True), ("assemble", True), ("testReleaseUnitTest", False)],
)
def test_a_gradle_task_of_the_same_variant_or_of_all_settles_its_compilation(later, is_settled):
    talk = (
        Talk().shell("./gradlew compileDebugKotlin", GRADLE_FAILURE, 1).shell(f"./gradlew {later}", "BUILD SUCCESSFUL")
    )
    assert (talk.blockers() == []) == is_settled


def test_gradles_test_does_not_compile_another_source_set():
    talk = Talk().shell("./gradlew compileIntegrationTestKotlin", GRADLE_FAILURE, 1)
    assert talk.shell("./gradlew test", "BUILD SUCCESSFUL").blockers()


@pytest.mark.parametrize("task", ["connectedReleaseAndroidTest", "buildRelease"])
def test_a_gradle_task_of_the_release_variant_is_a_check(task):
    assert f"`./gradlew {task}` → passed" in Talk().shell(f"./gradlew {task}", "BUILD SUCCESSFUL").text()


def test_a_commit_whose_words_a_search_dropped_is_not_proved_by_its_silence():
    commits = Talk().shell("git commit -m Tax 2>&1 | grep -E 'FAIL|error'", "", 1).data()["done"]["commits"]
    assert [commit["confirmed"] for commit in commits] == [False]


def test_a_subagent_fixes_and_breaks_checks_but_its_other_failures_are_its_own():
    child = Talk().shell("pytest", PASSES).shell("./try.sh", "no", 1).shell("mypy", "Found 1 error in 1 file", 1)
    assert Talk().shell("pytest", FAILS, 1).aside("subagent_work", child).blockers() == ["mypy"]


def test_what_passing_tests_logged_is_not_quoted():
    output = "".join(f"a_test.go:{line}: fine\n" for line in range(30))
    output += "--- PASS: TestA (0s)\na_test.go:9: got 1\n--- FAIL: TestB (0s)\nFAIL"
    (blocker,) = Talk().shell("go test -v", output, 1).data()["blockers"]
    assert blocker["lines"] == ["a_test.go:9: got 1", "--- FAIL: TestB (0s)"]


@pytest.mark.parametrize(
    ("failed", "passed"),
    [("pytest", "pytest -k test_total"), ("pytest", "pytest tests/test_cart.py"), ("make test-slow", "make test-all")],
)
def test_a_failure_that_seems_mended_leaves_the_blockers_but_not_the_record(failed, passed):
    card = Talk().shell(failed, FAILS, 1).edit("cart.py").shell(passed).card()
    assert "None recorded" in card["blockers"]
    assert f"`{failed}` → failed {WHY}; files changed since; a later check: `{passed}` → passed (t1)" in card["done"]


@pytest.mark.parametrize(("command", "is_open"), [("git checkout shop/", False), ("git restore shop/a.go", True)])
def test_a_failure_goes_with_the_files_that_it_names(command, is_open):
    talk = Talk().shell("mise run lint", "shop/a.go:1:1: unused\nshop/b.go:1:1: unused\n2 issues:", 1).shell(command)
    assert bool(talk.blockers()) is is_open
    assert "→ failed" in talk.card()["done"]


def test_inline_code_gives_way_to_one_success_and_a_stash_that_would_not_come_back_to_its_drop():
    assert Talk().shell("node -e 'require(\"yaml\")'", "Cannot find module", 1).shell("npx yaml a.yml").blockers() == []
    talk = Talk().shell("git stash pop", "error: Your local changes would be overwritten", 1)
    assert talk.blockers() == ["git stash pop"]
    assert talk.shell("git stash drop").blockers() == []


@pytest.mark.parametrize(
    ("output", "is_open"), [("npm error enoent", False), ("src/a.ts(1,2): error TS2322: No", True)]
)
def test_a_failure_that_names_no_fault_gives_way_to_the_same_task_elsewhere(output, is_open):
    talk = Talk().shell("npm run build", output, 1, cwd="/srv/app/docs").shell("cd ../web && npm run build")
    assert bool(talk.blockers()) is is_open


def test_the_same_failing_test_is_one_blocker():
    assert Talk().shell("pytest", FAILS, 1).shell("pytest -k total", FAILS, 1).blockers() == ["pytest -k total"]


def test_a_throwaway_script_is_no_blocker():
    assert Talk().shell("python /tmp/probe.py", "KeyError", 1).blockers() == []


@pytest.mark.parametrize(
    ("command", "is_open"), [("git checkout trunk", False), ("git push", True), ("./deploy.sh", True)]
)
def test_work_that_goes_on_overtakes_a_failure_but_not_of_a_delivery(command, is_open):
    talk = Talk().shell(command, "fatal: no", 1).edit("a.py").edit("b.py")
    assert talk.blockers() == [command]
    assert bool(talk.shell("pytest", PASSES).blockers()) is is_open


@pytest.mark.parametrize(("failed", "is_open"), [("ruff format --check .", False), ("ruff check .", True)])
def test_a_formatter_makes_good_only_its_own_check(failed, is_open):
    assert bool(Talk().shell(failed, "Would reformat: a.py", 1).shell("ruff format .").blockers()) is is_open


def test_a_short_output_is_quoted_whole():
    output = "[mod] go.mod was modified, please commit it\n[go] 0 issues.\nChecked 3 files\n[mod] ERROR task failed"
    assert (
        re.sub(r"\[(?:mod|go)\] (?!ERROR)", "", output) in Talk().shell("mise run lint", output, 1).card()["blockers"]
    )


def test_a_run_without_the_projects_settings_is_a_probe():
    assert Talk().shell("ruff check --isolated .", "Found 9 errors.", 1).blockers() == []


def test_a_check_that_ran_while_the_changes_were_stashed_says_nothing_of_them():
    assert Talk().shell("git stash && pytest; git stash pop", FAILS).blockers() == []
    talk = Talk().shell("pytest -q", FAILS, 1).shell("git stash").shell("pytest", PASSES).shell("git stash pop")
    assert talk.blockers() == ["pytest -q"]
    assert "stash" not in talk.card()["done"]


def test_a_linters_fixing_task_takes_the_place_of_the_plain_one():
    assert Talk().shell("bun run lint", "Found 2 errors.", 1).shell("bun run lint:fix").blockers() == []


def test_a_check_with_nothing_to_run_goes_once_another_has_run():
    talk = Talk().shell("pnpm test -- --grep Carts", "Error: No tests found.", 1)
    assert talk.blockers() == ["pnpm test -- --grep Carts"]
    assert talk.shell("tsc").blockers() == []


def test_a_server_that_was_killed_is_no_blocker():
    assert Talk().shell("pnpm dev", "Terminated", 143).blockers() == []


def test_words_that_follow_other_work_are_not_about_the_failure():
    talk = Talk().shell("pytest", FAILS, 1).shell("ruff check .").reply("All clean.")
    assert "All clean." not in talk.card()["blockers"]


def test_a_check_that_names_its_package_is_the_same_in_any_folder():
    talk = Talk().shell("pnpm --filter cart test", FAILS, 1)
    assert talk.shell("pnpm --filter cart test", cwd="/srv/app/desktop").blockers() == []


def test_one_rebase_is_one_blocker():
    talk = Talk().shell("git rebase trunk", "CONFLICT (content): Merge conflict in a.py", 1)
    talk.shell("git rebase --continue", "CONFLICT (content): Merge conflict in b.py", 1)
    assert talk.blockers() == ["git rebase --continue"]


def test_a_narrower_failure_is_named_beside_an_unknown_result_unless_it_was_made_good():
    narrow, unknown = "go test ./cart -run Tax", ("go test ./... | head -1", GO_PASSES)
    talk = Talk().shell(narrow, "--- FAIL: TestTax\nFAIL\tshop/cart\t0.1s", 1).edit("cart/tax.go")
    done = talk.shell(*unknown).card()["done"]
    assert f"→ unknown; the output has `ok shop/cart 0.1s`; an earlier run of `{narrow}` failed" in done
    assert "failed" not in talk.shell("go test ./cart", GO_PASSES).shell(*unknown).card()["done"]


@pytest.mark.parametrize(
    ("failed", "later_output", "is_open"),
    [
        ("npm test", "17 passed in 1s", True),
        ("pytest tests/test_cart.py", "tests/test_cart.py::test_total PASSED\n90 passed in 1s", False),
        ("pytest tests/test_cart.py", "tests/test_tax.py::test_rate PASSED\n90 passed in 1s", True),
    ],
)
def test_another_task_may_show_that_it_ran_the_same_tests(failed, later_output, is_open):
    talk = Talk().shell(failed, "FAILED tests/test_cart.py::test_total\n1 failed, 40 passed in 1s", 1).edit("cart.py")
    assert bool(talk.shell("npm run test:python", later_output).blockers()) is is_open


@pytest.mark.parametrize(("output", "is_open"), [('error: Script not found "make:map"', False), ("No map.", True)])
def test_a_task_that_does_not_exist_gives_way_to_the_next_one(output, is_open):
    assert bool(Talk().shell("bun run make:map", output, 1).shell("bun run draw").blockers()) is is_open


def test_a_query_to_a_cloud_is_a_probe():
    assert Talk().shell("aws s3api get-bucket-policy --bucket shop", "An error occurred", 254).blockers() == []
    assert Talk().shell("aws s3api put-bucket-policy --bucket shop", "An error occurred", 254).blockers() != []


def test_the_words_of_another_checker_are_not_laid_to_a_task():
    card = Talk().shell("pnpm typecheck 2>&1 | tail && npx tidy check src 2>&1 | tail", "Found 1 error.").card()
    assert "`pnpm typecheck` → unknown" in card["done"]


@pytest.mark.parametrize(
    ("failed", "output", "later"),
    [
        (
            "./shop.rb db:migrate",
            'Could not find command "db:migrate".\nDid you mean? db_migrate',
            "./shop.rb db_migrate",
        ),
        ("python -m flake8 cart.py", ".venv/bin/python: No module named flake8", "ruff check"),
        ("node --run lint", "Error: no terminal", "pnpm run lint"),
        (
            "git add a.py && git commit -m Tax && git push",
            'Background command "Push" failed with exit code 128',
            "git push",
        ),
        ("bun run test src/cart.test.ts", "error: no database", "bunx --bun bun test src/cart.test.ts"),
    ],
)
def test_a_recovery_under_another_spelling_ends_a_blocker(failed, output, later):
    talk = Talk().shell(failed, output, 1)
    assert len(talk.blockers()) == 1
    assert talk.shell(later, " 3 pass\n 0 fail").blockers() == []


def test_no_blocker_is_no_all_clear_while_a_checks_result_is_unknown():
    talk = Talk().shell("dotnet test | tail -2", "0 Erro(s)\nTempo Decorrido 00:00:06")
    assert "leaving aside probes, CI, unknown results" in talk.card()["blockers"]
    assert "→ unknown" in talk.card()["done"]


def test_words_from_before_a_background_command_failed_are_not_what_was_said_next():
    talk = Talk().shell("pytest", "Running in the background.").reply("The tests are running.")
    call = talk.conversation.messages[1].call
    call.outcome, call.exit_code, call.output = Outcome.FAILED, 1, Text(FAILS)
    assert talk.data()["blockers"][0]["saidNext"] == ""
    assert talk.add(Kind.NOTICE, FAILS).reply("One failed.").data()["blockers"][0]["saidNext"] == "One failed."


@pytest.mark.parametrize(
    ("failed", "output", "later", "printed", "is_open"),
    [
        ("prek run", "no commit to branch......Failed", "git commit -am Tax", "[tax 1234567] Tax", False),
        ("prek run", "no commit to branch......Failed", "git commit -nam Tax --no-verify", "[tax 1234567] Tax", True),
        ("pytest", FAILS, "git commit -am Tax", f"{PASSES}\n[tax 1234567] Tax", False),
        ("pytest", FAILS, "git commit -am Tax", "[tax 1234567] Tax", True),
        ("pnpm test --filter=cart", "ERROR This project is configured to use bun", "cd cart && bun test", "", False),
        ("pnpm test --filter=cart", "cart.test.ts:3: no\n1 fail", "cd web && bun test", "", True),
        ("pnpm run check", "Unsupported environment", "fnm exec --using=24 pnpm run check", "", False),
        ("git rm '**/old/'", "fatal: pathspec matched nothing", "git rm -r web/old api/old", "", False),
        ("gh pr review 9 --approve", "failed: it is your own", "gh pr comment 9 --body Fine", "", False),
        ("git push origin main", "! [rejected] main", "git push origin v1", "", True),
        ("mise ci", "[a] $ tsc\n[b] $ bun test\n 2 fail", "mise test", "$ bun test\n 9 pass\n 0 fail", False),
        ("cargo fmt --check", "Diff in a.rs", "cargo fmt; ls", "", False),
        ("pnpm format:check", "a.ts needs formatting", "pnpm biome format --write .", "", False),
        ("pnpm lint", "a.ts:3:1 no-undef", "pnpm format", "", True),
        ("just lint", "bash: line 1: just: command not found", "./scripts/tidy.sh", "", False),
        ("npm test", " 1 fail\n", "git commit -am Tax", " 9 pass\n 0 fail\n[tax 1234567] Tax", False),
        ("pytest", FAILS, "nix develop --impure -c pytest", PASSES, False),
        ("pytest", FAILS, "devenv shell -- sh -c 'pytest -q'", PASSES, False),
        ("pytest", FAILS, "rtk test 'pytest -q'", PASSES, False),
        ("bun test test/cart.test.ts", " 1 fail", "bun test ./test/*.test.ts", " 9 pass\n 0 fail", False),
        ("bun test test/cart.test.ts", " 1 fail", "bun test ./test/*.e2e.ts", " 9 pass\n 0 fail", True),
        ("go build ./web", "bash: line 1: go: command not found", "git commit -am Tax", "[tax 1234567] Tax", True),
        ("npm run lint", "npm error enoent Could not read package.json", "cd web && npm test", "", False),
        ("bun x polish check a.ts", "Found 1 error.", "bun x polish fix a.ts", "Fixed 1 file.", False),
        ("mise ci", "[a] $ tsc\n[b] $ bun test\n 2 fail", "mise types", "$ tsc", True),
    ],
)
def test_what_ends_a_blocker_though_it_is_no_rerun(failed, output, later, printed, is_open):
    talk = Talk().shell(failed, output, 1)
    assert talk.blockers()
    assert bool(talk.shell(later, printed).blockers()) is is_open


@pytest.mark.parametrize(("later", "is_open"), [("tox", False), ("tox -e lint", False), ("tox -e py312", True)])
def test_a_run_of_every_kind_of_check_is_taken_to_hold_one_that_failed(later, is_open):
    talk = Talk().shell("ruff check src", "src/a.py:3:1: E501\nFound 1 error.", 1).edit("src/a.py")
    assert bool(talk.shell(later, "congratulations :)").blockers()) is is_open


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git stash pop", "No stash entries found."),
        ("git branch -d old", "error: branch 'old' not found"),
        ("git worktree remove old", "fatal: 'old' is not a working tree"),
        ("gh pr create", 'a pull request for branch "tax" into branch "main" already exists:'),
    ],
)
def test_what_was_already_so_is_no_blocker(command, output):
    assert Talk().shell(command, output, 1).blockers() == []


def test_a_conflict_is_a_blocker_though_the_line_hid_its_exit_code():
    assert Talk().shell("git merge main || true", "CONFLICT (content): a.py\nAutomatic merge failed; fix").blockers()


def test_a_wrappers_complaint_blames_the_command_that_it_wrapped():
    talk = Talk().shell("make bundle && sudo cp -R app /opt", "sudo: a password is required\nBundle created", 1)
    assert [each["parts"] for each in talk.data()["blockers"]] == [["sudo cp -R app /opt"]]


@pytest.mark.parametrize(("selector", "is_open"), [("cart", False), ("tax", True)])
def test_a_test_whose_name_was_cut_off_is_known_by_the_lines_that_are_left(selector, is_open):
    output = "thread 'cart::tests::sums' panicked at src/lib.rs:9:5:\ntest result: FAILED. 0 passed; 1 failed"
    talk = Talk().shell("cargo test sums | tail -2", output).edit("src/lib.rs")
    assert bool(talk.shell(f"cargo test {selector}", "test result: ok. 4 passed").blockers()) is is_open


@pytest.mark.parametrize(("outcome", "is_open"), [(Outcome.RUNNING, False), (Outcome.INTERRUPTED, True)])
def test_a_retry_that_still_runs_takes_the_place_of_a_failure(outcome, is_open):
    talk = Talk().shell("./serve.sh", "permission denied", 1).shell("./serve.sh", "Started.", outcome=outcome)
    assert bool(talk.blockers()) is is_open


@pytest.mark.parametrize(
    ("command", "output", "is_open"),
    [("pytest", FAILS, True), ("pytest", "collected 4 items", False), ("./serve.sh", "Traceback (most recent", False)],
)
def test_a_check_that_was_not_seen_to_end_blocks_once_it_has_printed_failures(command, output, is_open):
    assert bool(Talk().shell(command, output, outcome=Outcome.RUNNING).blockers()) is is_open


COMMIT = ("git commit -am Tax", "[tax 1234567] Tax")


def test_a_failure_is_out_of_date_once_the_code_was_changed_checked_and_committed():
    talk = Talk().shell("pytest", FAILS, 1).edit("cart.py").shell("npm run test:unit -- tax", PASSES)
    assert talk.blockers() == ["pytest"]
    card = talk.shell(*COMMIT).card()
    assert "None recorded" in card["blockers"]
    assert f"`pytest` → failed {WHY}; files changed since\n" in card["done"]  # The later check was of other tests.


@pytest.mark.parametrize(
    "work",
    [
        lambda talk: talk.shell("pytest -k tax", PASSES),
        lambda talk: talk.edit("cart.py"),
        lambda talk: talk.shell("pytest -k tax", PASSES).edit("cart.py"),
        lambda talk: talk.edit("cart.py").shell("ruff check ."),
        lambda talk: talk.edit("cart.py").shell("pytest -k tax", outcome=Outcome.INTERRUPTED),
    ],
    ids=["no change", "no check", "a check before the change", "a check of another kind", "a check that was stopped"],
)
def test_a_commit_alone_does_not_put_a_failure_out_of_date(work):
    assert work(Talk().shell("pytest", FAILS, 1)).shell(*COMMIT).blockers() == ["pytest"]


@pytest.mark.parametrize(("folder", "is_open"), [("/srv/app/web", False), ("/srv/other", True)])
def test_the_same_words_may_pass_in_a_folder_below(folder, is_open):
    talk = Talk().shell("bun run validate", "src/a.ts:3:1 no-undef", 1).edit("src/a.ts")
    assert bool(talk.shell("bun run validate", cwd=folder).blockers()) is is_open


def test_a_folder_of_the_same_name_in_a_sibling_package_settles_nothing():
    assert Talk().shell("cd api && pytest tests", FAILS, 1).shell("cd web && pytest tests", PASSES).blockers()


def test_a_run_in_the_main_checkout_says_nothing_of_a_worktree_inside_it():
    talk = Talk().shell("pytest", FAILS, 1, cwd="/srv/app/.worktrees/tax").edit("cart.py").shell("pytest", PASSES)
    assert talk.blockers() == ["pytest"]


@pytest.mark.parametrize(("output", "is_open"), [("Found 1 error.", False), ("web/b.ts:3:1 no\nFound 1 error.", True)])
def test_a_linter_is_run_again_on_the_file_that_it_did_not_like(output, is_open):
    talk = Talk().shell("pnpm check web/a.ts web/b.ts", output, 1).shell("npx biome check web/a.ts")
    assert bool(talk.blockers()) is is_open


def test_a_task_is_made_good_by_its_tool_with_other_options():
    talk = Talk().shell("bun run types", "$ tsc --incremental\na.ts(1,2): error TS2322: No", 1)
    assert talk.shell("bunx tsc --incremental false").blockers() == []


@pytest.mark.parametrize(
    ("failed", "later", "printed", "is_open"),
    [
        ("git push origin main", "git push -u origin tax", " * [new branch] tax -> tax", False),
        ("git push origin main", "git push origin v1", " * [new tag] v1 -> v1", True),
        ("git pull --ff-only origin main", "git reset a.py", "", True),
        ("git mv a.pdf b.pdf", "mv a.pdf b.pdf", "", False),
    ],
)
def test_ways_round_what_git_refused(failed, later, printed, is_open):
    assert bool(Talk().shell(failed, "fatal: no", 1).shell(later, printed).blockers()) is is_open


def test_a_script_of_the_agents_own_tools_is_no_blocker():
    assert Talk().shell("bash ~/.agents/skills/recall/search.sh carts", "It broke.", 35).blockers() == []
    assert Talk().shell("bash scripts/search.sh carts", "It broke.", 35).blockers() != []


@pytest.mark.parametrize(
    ("command", "is_check"), [("vault-env exec pytest", True), ("ssh box docker exec c pytest", False)]
)
def test_a_check_on_another_machine_is_not_this_projects(command, is_check):
    assert bool(Talk().shell(command, PASSES).data()["done"]["checks"]) is is_check


@pytest.mark.parametrize(
    ("output", "is_open"), [("panic: no stock", False), ("Traceback (most recent call last):", True)]
)
def test_inline_code_that_prints_a_log_is_not_blamed_for_the_crash_in_it(output, is_open):
    assert bool(Talk().shell("python3 -c 'print(open(log).read())' | head", output).blockers()) is is_open


def test_a_check_that_passed_in_a_folder_below_after_a_change_is_no_blocker():
    talk = Talk().shell("mise run lint", "a.go:3:1: unused", 1).edit("cart/a.go")
    assert not talk.shell("mise run lint", "0 issues.", cwd="/srv/app/cart").blockers()


def test_tests_that_did_not_compile_are_made_good_by_a_pass_of_some_of_them():
    def blockers(later):
        talk = Talk().shell("go test ./cart", "cart/a_test.go:7:2: undefined: x\nFAIL\tx/cart [build failed]", 1)
        return talk.edit("cart/a_test.go").shell(later, "ok  \tx/other\t0.1s").blockers()

    assert blockers("go test ./cart -run Tax") == []
    assert blockers("go test ./tax -run Tax") == ["go test ./cart"]


def test_a_package_that_did_not_compile_does_not_excuse_anothers_failing_test():
    output = "FAIL\tx/cart [build failed]\n--- FAIL: TestRate (0.00s)\nFAIL\tx/tax\t0.1s"
    talk = Talk().shell("go test ./...", output, 1).edit("cart/a.go")
    assert talk.shell("go test ./... -run Coupon", "ok  \tx/cart\t0.1s").blockers() == ["go test ./..."]


@pytest.mark.parametrize(("number", "is_open"), [(153, False), (154, True)])
def test_another_command_may_change_the_same_object(number, is_open):
    talk = Talk().shell("gh pr edit 153 --body x", "It broke.", 1).edit("a.py")
    assert bool(talk.shell(f"gh api repos/shop/pulls/{number} -X PATCH -f body=x").blockers()) is is_open


@pytest.mark.parametrize(
    ("command", "tests", "is_open"),
    [
        ("pytest tests/test_cart.py", PASSES, False),
        ("pytest", PASSES, True),
        ("pytest tests/test_cart.py", FAILS, True),
    ],
)
def test_a_part_of_the_tests_need_not_reach_the_coverage_of_all(command, tests, is_open):
    output = f"FAIL Required test coverage of 80% not reached. Total coverage: 9%\n{tests}"
    assert bool(Talk().shell(command, output, 1).blockers()) is is_open


@pytest.mark.parametrize(
    ("command", "branch", "is_open"),
    [
        ("git push", "   1234567..89abcde  tax -> tax", False),
        ("git push origin tax", " * [new branch]      tax -> tax", False),
        ("git push", " ! [rejected]        tax -> tax (fetch first)", True),
        ("git push origin tax main", "   1234567..89abcde  tax -> tax\n ! [rejected]   main -> main (stale)", True),
        ("git push --follow-tags", "   1234567..89abcde  tax -> tax", True),
        ("git push origin tax v1.1", "   1234567..89abcde  tax -> tax", True),
    ],
)
def test_a_push_is_done_though_tags_that_it_did_not_ask_for_were_refused(command, branch, is_open):
    output = f"To shop.git\n{branch}\n ! [remote rejected]   v1.1 -> v1.1 (denied)\nerror: failed to push some refs"
    assert bool(Talk().shell(command, output, 1).blockers()) is is_open


def test_a_check_that_never_began_is_shown_only_until_another_has_run():
    output = 'npm error Missing script: "lint"\nnpm error To see the scripts, run:\nnpm error   npm run'
    talk = Talk().shell("npm run lint", output, 1)
    assert 'npm error Missing script: "lint"' in talk.card()["blockers"]
    assert "npm run lint" not in talk.shell("pytest", PASSES).reply("Done.").text()


def test_a_failure_is_not_settled_by_work_on_a_name_that_only_holds_its_own():
    edit = Talk().edit("a.py", Outcome.FAILED, output="String not found")
    assert edit.shell("git add data.py").blockers() == [["a.py"]]
    assert edit.shell("git add src/a.py").blockers() == []
    merge = Talk().shell("gh pr merge 1", "X Pull request shop#1 is not mergeable", 1)
    assert merge.shell("gh api -X PATCH repos/o/r/issues/123 -f state=closed", "{}").blockers() == ["gh pr merge 1"]


def test_opening_a_pull_request_is_no_change_to_the_code():
    talk = Talk().shell("pytest tests/test_tax.py", "1 failed in 0.1s", 1)
    talk.call(RequestedPull(), output="https://code.example/shop/pull/7")
    assert talk.shell("pytest tests/test_cart.py", PASSES).shell("git commit -am x").blockers()


def test_a_long_line_of_a_cause_keeps_its_end():
    error = f"shop/cart.go:3:9: cannot use {'a very long type, ' * 30}as Store (missing method Close)"
    assert "(missing method Close)" in Talk().shell("go build ./...", error, 1).card()["blockers"]


@pytest.mark.parametrize(
    ("hook", "is_open"),
    [
        ("ruff.....Passed", False),
        ("ruff.....Failed", True),
        ("ruff format.....Passed", True),
        ("black....Passed", True),
    ],
)
def test_a_hook_that_passed_settles_its_tool_though_another_turned_the_commit_down(hook, is_open):
    talk = Talk().shell("ruff check a.py", "a.py:1:1: F401 unused\nFound 1 error.", 1).edit("a.py")
    talk.shell("git commit -am Tidy", f"{hook}\nspelling.....Failed\n- hook id: spelling", 1)
    assert ("ruff check a.py" in talk.blockers()) is is_open


@pytest.mark.parametrize(
    ("command", "output", "code", "is_open"),
    [
        ("./next_task.sh", "NO_TASK", 1, False),
        ("python -c 'import numpy'", "ImportError: no numpy", 1, True),
        ("./shop", "Segmentation fault", 139, True),
        ("python seed.py", "KeyError: 'sku'", 1, True),
        ("python seed.py", "无法连接数据库", 1, True),
        ("./deploy.sh", "Stopped.", 1, True),
    ],
)
def test_what_may_be_a_probe_blocks_only_until_its_turn_is_finished(command, output, code, is_open):
    talk = Talk().shell(command, output, code)
    assert talk.blockers() == [command]
    assert talk.add(Kind.LIMIT, "Usage limit reached.").user("continue").blockers() == [command]
    assert bool(talk.reply("That is all.").blockers()) is is_open


def test_an_unknown_program_that_a_finished_turn_worked_past_is_no_blocker():
    talk = Talk().shell("valid8 a.md", "valid8: command not found", 127).shell("python validate.py a.md")
    assert talk.blockers() == ["valid8 a.md"]
    assert talk.reply("It is valid.").blockers() == []


def test_a_cause_has_each_file_that_does_not_compile():
    errors = "".join(f"cart/cart.go:{number}:2: undefined: rate{number}\n" for number in range(30))
    talk = Talk().shell("go build ./...", f"{errors}tax/tax.go:4:2: undefined: levy", 1)
    assert "tax/tax.go:4:2" in talk.card()["blockers"]


def test_a_last_call_that_failed_is_pointed_out_though_it_is_no_blocker():
    talk = Talk().shell("./export.sh --dry-run", "error: unknown argument", 1)
    assert talk.blockers() == []
    assert "Its last call failed, though." in talk.card()["blockers"]
    assert "last call" not in talk.look("export.sh").card()["blockers"]
    assert "last call" not in Talk().shell("grep -r tax", "", 1).card()["blockers"]


def test_a_full_card_keeps_the_cause_of_a_fresh_failure_before_the_older_words_of_its_turn():
    output = "".join(f"--- FAIL: TestPart{number}/{'a_long_case_' * 15} (0.01s)\n" for number in range(6))
    talk = Talk(None).user("Move the parts, one after another.\n" * 280)
    for number in range(30):
        talk.reply(f"Now for part {number}. " + "It has some way to go. " * 16).look("a.go")
    assert talk.shell("go test ./...", output, 1).card()["blockers"].count("--- FAIL") == 6


def test_a_merged_pull_request_whose_branch_stayed_is_no_blocker():
    def blockers(output):
        return Talk().shell("gh pr merge 7 --squash --delete-branch", output, 1).card()["blockers"]

    assert blockers("failed to delete remote branch tax: HTTP 404").startswith("None recorded")
    assert "not mergeable" in blockers("X Pull request #7 is not mergeable")


def test_a_failure_that_only_a_printed_exit_code_shows_is_a_blocker():
    blockers = Talk().shell('make test > /tmp/out 2>&1; echo "exit=$?"', "exit=2").card()["blockers"]
    assert "`make test` failed" in blockers


def test_a_linter_that_could_not_fix_everything_has_failed():
    output = "Checked 3 files in 25ms. Fixed 3 files.\nFound 5 errors."
    talk = Talk().shell("bun x ultracite fix src | tail", output)
    assert "Found 5 errors." in talk.card()["blockers"]
    assert talk.shell("bun x ultracite check src", "Checked 3 files in 9ms.").blockers() == []


@pytest.mark.parametrize(
    ("failed", "output", "trial"),
    [("python migrate.py up", "error: locked", "--dry-run"), ("pytest", FAILS, "--collect-only")],
)
def test_a_dry_run_settles_nothing(failed, output, trial):
    assert Talk().shell(failed, output, 1).shell(f"{failed} {trial}", "Fine.").blockers() == [failed]


@pytest.mark.parametrize(("reset", "stands"), [("git reset --hard origin/main", False), ("git reset a.py", True)])
def test_a_hard_reset_takes_the_place_of_a_pull(reset, stands):
    talk = Talk().shell("git pull --ff-only", "fatal: Not possible to fast-forward, aborting.", 128).shell(reset)
    assert bool(talk.blockers()) is stands


def test_one_profile_of_nextest_does_not_settle_another():
    talk = Talk().shell("rtk cargo nextest run --profile slow | tail", "cargo nextest: 4 passed, 2 failed (1 binary)")
    assert len(talk.shell("cargo nextest run --profile unit").blockers()) == 1
    assert not talk.shell("cargo nextest run --profile slow").blockers()


@pytest.mark.parametrize(
    ("failed", "later", "stands"),
    [
        ("npm run lint:css", "npm run lint", False),
        ("npm run lint:full", "npm run lint", True),
        ("biome check .", "git diff --name-only | xargs biome check", True),
    ],
)
def test_a_run_on_a_part_does_not_settle_the_whole(failed, later, stands):
    assert bool(Talk().shell(failed, "a.ts:3:1 lint/style ━\nFound 2 errors.", 1).shell(later).blockers()) is stands


def test_a_conflict_of_one_of_two_merges_blocks_and_is_not_put_down_to_either_by_a_part_of_a_word():
    talk = Talk().shell("git pull origin main && git merge tax", "CONFLICT (content): Merge conflict in domain.py", 1)
    assert talk.data()["blockers"][0]["parts"] == []


def test_a_stash_that_would_not_come_back_blocks_though_the_work_goes_on():
    talk = Talk().shell("git stash").shell("git stash pop", "error: local changes would be overwritten", 1)
    assert talk.shell("git stash -u").edit("a.py").edit("b.py").edit("c.py").blockers() == ["git stash pop"]
    assert not talk.shell("git stash pop").blockers()


def test_an_error_that_a_heading_places_comes_under_its_own_file():
    errors = "".join(f"  {line}:1  error  no-undef {{}}{'.' * 60}\n" for line in range(1, 12))
    output = "".join(f"src/{name}.js\n{errors.replace('{}', name)}" for name in ("cart", "tax"))
    lines = Talk().shell("eslint .", output, 1).data()["blockers"][0]["lines"]
    assert [line.split()[-1].rstrip(".") for line in (lines[0], lines[1], *lines[-2:])] == [
        "src/cart.js",
        "cart",
        "src/tax.js",
        "tax",
    ]


def test_a_conflict_that_its_own_line_may_have_committed_is_no_blocker():
    line = "git merge main | tail -2; git checkout --ours a.py; git commit -q --no-edit 2>&1 | tail -1"
    assert not Talk().shell(line, "CONFLICT (content): Merge conflict in a.py\nhook.....Passed").blockers()


@pytest.mark.parametrize(
    ("command", "cause"),
    [("cargo test", "called `Option::unwrap()` on a `None` value"), ("cargo fmt --check", "Diff in src/tax.rs:15:")],
)
def test_rusts_own_words_name_the_cause(command, cause):
    source = [f"    let total_{number} = 0;" for number in range(30)]
    panic = ["thread 'tax' panicked at src/tax.rs:15:9:"] * (command == "cargo test")
    assert cause in Talk().shell(command, "\n".join([*panic, *source[:5], cause, *source[5:]]), 1).card()["blockers"]


def test_a_package_that_passes_in_another_worktree_still_fails_here():
    talk = Talk().shell("go test ./tax", "--- FAIL: TestVat (0.0s)\nFAIL\tshop/tax\t0.1s", 1)
    assert talk.shell("go test ./...", "ok  \tshop/tax\t0.1s", cwd="/srv/app/.worktrees/b").blockers() == [
        "go test ./tax"
    ]
    assert talk.shell("go test ./...", "ok  \tshop/tax\t0.1s", cwd="/home/ann/app").blockers() == []
