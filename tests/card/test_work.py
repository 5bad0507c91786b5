import re

import pytest
from support.cards import Talk

from hist_bridge.index.changes import proved_by
from hist_bridge.model import Change, Outcome, Ran, RequestedPull, Shell
from hist_bridge.text import Text


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("sed -i 's/a/b/' a.py b.py", {"a.py": "modified", "b.py": "modified"}),
        ("sed -i '' -e 's/a/b/' -e 's/c/d/' a.py", {"a.py": "modified"}),
        ("perl -pi -e 's/a/b/' a.py", {"a.py": "modified"}),
        ("cd docs && cat > 说明.md <<EOF\nrm a.py\nEOF", {"docs/说明.md": "modified"}),
        ("echo x | tee -a .env.example", {".env.example": "modified"}),
        ('F=src/a.py; sed -i s/a/b/ "$F"', {"src/a.py": "modified"}),
        ("git mv a.py src", {"src/a.py": "moved"}),
        ("cp a.py b.py && rm -f a.py", {"b.py": "modified", "a.py": "deleted"}),
        ("jq . a.json > /tmp/a && mv /tmp/a a.json", {"a.json": "modified"}),
        ("git checkout -- a.py", {"a.py": "restored by git"}),
        ("python - <<'E'\np = Path('a.py')\np.write_text(p.read_text())\nE", {"a.py": "modified"}),
        ("node -e \"fs.writeFileSync('a.json', '{}')\"", {"a.json": "modified"}),
        ("sed -n 1,9p a.py > /tmp/part; grep '>' a.py 2>/dev/null", {}),
        ("rm -rf node_modules dist; cp a.py a.py.bak", {}),
    ],
)
def test_files_that_a_command_names(command, files):
    talk = Talk().shell(command)
    assert talk.files() == files
    assert "may be incomplete" not in talk.card()["done"]


@pytest.mark.parametrize(
    "command",
    [
        "grep -rl old . | xargs sed -i s/old/new/",
        "sed -i s/a/b/ src/*.py",
        "python -c \"for p in paths: open(p, 'w')\"",
        "git stash pop",
    ],
)
def test_a_command_that_does_not_name_them_is_shown_with_a_warning(command):
    talk = Talk().shell(command)
    assert talk.files() == {}
    assert command in talk.card()["done"]
    assert "may be incomplete" in talk.card()["done"]


def test_only_what_took_effect_is_listed():
    talk = Talk().edit("failed.py", Outcome.FAILED).edit("refused.py", Outcome.REFUSED).edit("cut.py", Outcome.RUNNING)
    talk.shell("rm kept.py", outcome=Outcome.REFUSED).shell("rm gone.py; ls", "rm: cannot remove 'gone.py'")
    assert talk.shell("touch done.py && make", "make: *** [all] Error 1", 2).files() == {"done.py": "modified"}


def test_a_file_is_followed_through_moves_and_deletion():
    talk = Talk().edit("old/a.py", change=Change.ADDED).edit("tmp/b.py").turns(1).shell("mv old new; rm -r tmp")
    assert talk.files() == {"new/a.py": "moved", "tmp/b.py": "deleted"}
    assert "`tmp/b.py` (changed in t1, then deleted)" in talk.card()["done"]


def test_windows_paths_name_one_file():
    talk = Talk(project="C:\\开发\\shop").edit("c:\\开发\\shop\\src\\a.py")
    talk.call(Ran(Text("Remove-Item src\\a.py"), shell=Shell.POWERSHELL))
    assert talk.files() == {"src/a.py": "deleted"}


def test_subagents_count_and_undone_turns_are_set_apart():
    talk = Talk().aside("subagent_work", Talk().edit("child.py")).aside("undone_work", Talk().edit("undone.py"))
    live, _, undone = talk.card()["done"].partition("undone; may still be on disk")
    assert "child.py" in live
    assert "undone.py" in undone
    assert "undone.py" not in live


def test_commits_and_pull_requests():
    talk = Talk().edit("a.py").shell("git commit -am 'First try'", "[main (root-commit) 1111111] First try")
    talk.shell("git commit --amend -m 'Add coupons'", "[main 2222222] Add coupons")
    talk.shell("git commit -m Refused", "hook failed", 1)
    talk.shell("git commit -qF - <<E\nAdd tax\n\nWhy.\nE\ngit log --oneline -1", "3333333 Add tax")
    talk.shell("git commit -m 'Add docs' && git push", "[main 4444444] Add docs\nfatal: no upstream", 128)
    talk.shell("gh pr create --title Coupons", "https://example.com/shop/app/pull/7").edit("b.py")
    done = talk.data()["done"]
    assert [f"{c['hash'][0]} {c['subject']}" for c in done["commits"]] == ["4 Add docs", "3 Add tax", "2 Add coupons"]
    assert [(request["title"], request["url"][-6:]) for request in done["pullRequests"]] == [("Coupons", "pull/7")]
    assert [blocker["parts"] for blocker in talk.data()["blockers"]] == [["git push"]]
    after, _, before = talk.card()["done"].partition("before its last commit")
    assert "b.py" in after
    assert "a.py" in before


def test_a_check_that_passed_before_later_edits_says_so():
    talk = Talk().shell("pytest", "3 passed in 1s").edit("README.md")
    assert "`pytest` → passed `3 passed in 1s`; documentation changed since" in talk.card()["done"]
    assert "; files changed since" in talk.edit("cart.py").card()["done"]


def test_a_task_that_ran_the_same_tool_takes_the_place_of_a_narrow_pass():
    talk = Talk().shell("pytest tests/test_a.py", "1 passed in 1s").shell("make test", "9 passed in 1s")
    assert [run["command"] for run in talk.data()["done"]["checks"]] == ["make test"]


def test_a_check_says_under_which_settings_it_passed():
    talk = Talk().shell("pytest", "1 failed in 1s", 1).shell("export TZ=UTC; pytest", "3 passed in 1s")
    assert "`export TZ=UTC; pytest` → passed" in talk.card()["done"]


def test_a_record_without_results_says_that_outcomes_are_unknown():
    talk = Talk().edit("a.py", Outcome.UNKNOWN).shell("tsc", None, outcome=Outcome.UNKNOWN)
    done = talk.card()["done"]
    assert "`tsc` → unknown" in done
    assert "Files that may have changed:\n- t1: `a.py`" in done


def test_git_restores_only_what_was_not_committed():
    talk = Talk().edit("a.py").shell("git commit -am A", "[main 1234567] A").edit("b.py").shell("git reset --hard")
    assert talk.files() == {"a.py": "modified", "b.py": "restored by git"}


def test_a_file_that_git_was_told_to_restore_after_a_commit_is_in_doubt():
    talk = Talk().edit("a.py").shell("git commit -m B b.py", "[main 1234567] B").shell("git restore a.py")
    assert "`a.py` (may have been restored by git since)" in talk.card()["done"]


@pytest.mark.parametrize("restore", ["git checkout a.py", "git reset --hard"])
def test_taking_back_a_trial_leaves_the_change_that_was_committed_before_it(restore):
    talk = Talk().edit("a.py").shell("git commit -am A", "[main 1234567] A").edit("a.py").shell(restore)
    assert "before its last commit (some may not be in it):\n- t1: `a.py`" in talk.card()["done"]


def test_work_in_a_scratch_repository_is_not_the_projects():
    talk = Talk().shell("git -C /tmp/demo commit -m Seed; cd $(mktemp -d); git -C /srv/app/api rm a.py")
    assert talk.data()["done"]["commits"] == []
    assert talk.files() == {"api/a.py": "deleted"}


def test_a_file_moved_twice_names_the_path_that_git_knows():
    talk = Talk().shell("git mv pkg/shop/cart.go shop/").shell("git mv shop/cart.go .")
    assert "`cart.go` (moved from `pkg/shop/cart.go`" in talk.card()["done"]


def test_a_pull_request_opened_by_a_tool_counts():
    talk = Talk().call(output='{"url":"https://code.example/shop/app/pull/7","draft":true}')
    assert talk.data()["done"]["pullRequests"] == []
    talk.conversation.messages[-1].call.actions = (RequestedPull(),)
    assert "opened `https://code.example/shop/app/pull/7`" in talk.card()["done"]


def test_a_bulk_edit_shows_what_it_replaced():
    command = f"grep -rl {'shop/' * 10} . | xargs sed -i 's|{'shop/' * 10}|storefront|g'"
    assert "storefront" in Talk().shell(command).card()["done"]


def three_commits():
    talk = Talk()
    for digit in "123":
        talk.shell(f"git commit -am Step{digit}", f"[main {digit * 7}] Step{digit}")
    return talk


@pytest.mark.parametrize(
    ("command", "standing"),
    [
        ("git reset --soft HEAD~1", ["Step2", "Step1"]),
        ("git reset --hard 1111111", ["Step1"]),
        ("git reset HEAD a.py", ["Step3", "Step2", "Step1"]),
        ("git switch trunk && git reset --hard HEAD~1", ["Step3", "Step2", "Step1"]),
        ("git -C ../other reset --hard HEAD~1", ["Step3", "Step2", "Step1"]),
    ],
)
def test_a_reset_undoes_the_commits_that_it_reaches(command, standing):
    commits = three_commits().shell(command).data()["done"]["commits"]
    assert [commit["subject"] for commit in commits if not commit["mayBeUndone"]] == standing


def test_a_reset_of_unknown_reach_leaves_a_doubt():
    assert three_commits().shell("git reset origin/main").card()["done"].count("may have been undone") == 3


def test_what_may_not_have_run_overrides_nothing():
    talk = Talk().edit("a.py").shell("if [ -f x ]; then rm a.py; fi")
    assert talk.files() == {"a.py": "modified"}
    assert "`a.py` (may have been deleted since)" in talk.card()["done"]


def test_a_subagent_whose_work_is_missing_is_counted():
    talk = Talk()
    talk.conversation.missing_subagents = 2
    assert "The work of subagents is not recorded for 2 calls" in talk.card()["done"]


def test_the_index_gets_each_turn_of_a_proved_change():
    talk = Talk().edit("a.py").edit("a.py").edit("maybe.py", Outcome.UNKNOWN).turns(1).shell("mv a.py b.py")
    made = proved_by(talk.shell("git commit -am Move", "[main 1234567] Move").finished()).made
    assert [(each.path or each.hash + each.subject, each.turn) for each in made] == [
        ("/srv/app/a.py", 1),
        ("/srv/app/a.py", 2),
        ("/srv/app/b.py", 2),
        ("1234567Move", 2),
    ]


def test_a_rebase_casts_doubt_on_earlier_commits():
    done = three_commits().shell("git rebase trunk", "Successfully rebased and updated refs/heads/main.").card()["done"]
    assert "a rebase or the like in t1 may have rewritten or dropped those made by then" in done


def test_a_formatter_may_have_changed_files_and_a_push_has_not():
    done = Talk().shell("prettier --write .").card()["done"]
    assert "prettier --write ." in done
    assert "may be incomplete" in done
    assert "may be incomplete" not in Talk().shell("git push").card()["done"]


def test_many_commands_of_one_kind_do_not_crowd_out_another():
    talk = Talk().shell("git merge trunk", "Merge made by the 'ort' strategy.")
    for number in range(20):
        talk.shell(f"gh pr comment {number} --body Done")
    assert "git merge trunk" in talk.card()["done"]


def test_a_folder_is_no_file_and_the_command_that_moved_or_removed_it_is_shown():
    talk = Talk().shell("git mv pkg/shop shop; rm -rf runs; rm -r Makefile")
    assert talk.files() == {"Makefile": "deleted"}
    for part in ("`git mv pkg/shop shop`", "`rm -rf runs`", "may be incomplete"):
        assert part in talk.card()["done"]


def test_what_was_taken_back_stands_apart_from_the_work():
    talk = Talk().edit("kept.py", change=Change.ADDED).shell("git commit -am A", "[main 1234567] A").edit("a.py")
    talk.edit("probe.py", change=Change.ADDED).shell("rm probe.py kept.py; git restore a.py")
    assert {file["path"] for file in talk.data()["done"]["files"] if file["incidental"]} == {"probe.py", "a.py"}


def test_taking_one_side_of_a_conflict_is_shown_as_a_command():
    assert "`git checkout --ours a.py`" in Talk().shell("git checkout --ours a.py").card()["done"]


def test_a_file_is_not_said_to_be_uncommitted_after_a_commit_that_may_have_been_made():
    talk = (
        Talk()
        .shell("git commit -am One", "[main 1234567] One")
        .edit("a.py")
        .shell("git commit -am Two >/dev/null 2>&1; ls")
    )
    assert "(may have been made)" in talk.card()["done"]
    assert "after its last commit" not in talk.card()["done"]


def test_commands_that_look_alike_once_shortened_are_one_line():
    talk = Talk()
    for number in range(3):
        talk.shell(f"python3 -c 'import json; rows = json.load(open(\"results/latest.json\")); print(rows[{number}])'")
    assert talk.reply("Read.").card()["done"].count("python3 -c") == 1


@pytest.mark.parametrize(
    "command",
    ['bash "$TMPDIR/seed.sh"', 'node "$HOME/bin/seed.js"', "echo done >> $OUT/notes.md", "echo a > $OUT/a.md"],
)
def test_a_command_is_quoted_as_typed(command):
    assert [each["command"] for each in Talk().shell(command).data()["done"]["commands"]] == [command]


@pytest.mark.parametrize(
    ("command", "is_change"), [("cargo xtask spec cart", False), ("cargo +nightly add rand", True)]
)
def test_a_managers_own_verbs_change_something_but_its_plugins_may_not(command, is_change):
    assert [each["certain"] for each in Talk().shell(command).data()["done"]["commands"]] == [is_change]


def test_a_formatter_that_only_checks_changes_nothing():
    done = Talk().shell("terraform fmt -recursive -check").data()["done"]
    assert (done["commands"], [run["result"] for run in done["checks"]]) == ([], ["passed"])


@pytest.mark.parametrize(("project", "cwd"), [("/srv/app", "/srv/app/web"), ("/srv/web", "/srv/web")])
def test_a_folder_that_was_noted_after_the_call_is_entered_once(project, cwd):
    talk = Talk(project=project).shell("cd web && rm old.js", cwd=cwd)
    assert [file["path"] for file in talk.data()["done"]["files"]] == ["web/old.js"]


@pytest.mark.parametrize("gap", ["\n", " \r\n", "\n  \n", "\necho 好\n"])
def test_the_lines_after_a_pipeline_of_three_are_commands_of_their_own(gap):
    line = f"cat 日志.txt | sort | tail -8{gap}rm old.py && git commit -am 'a | b | c\nMore' 2>&1 | tail -1"
    done = Talk().shell(line, "[main 1234567] a | b | c").data()["done"]
    assert [file["path"] for file in done["files"]] == ["old.py"]
    assert [commit["subject"] for commit in done["commits"]] == ["a | b | c"]


def test_listing_an_archive_changes_nothing():
    assert Talk().shell("unzip -l shop.whl").data()["done"]["commands"] == []


def test_what_a_rebase_went_on_with_is_not_said_to_be_uncommitted():
    talk = (
        Talk().shell("git commit -am One", "[main 1234567] One").shell("git rebase main", "CONFLICT (content): a.py", 1)
    )
    assert "after its last commit" in talk.edit("a.py").card()["done"]
    assert "after its last commit" not in talk.shell("git rebase --continue", "Successfully rebased").card()["done"]


def test_a_file_that_was_committed_is_no_longer_new():
    talk = Talk().edit("tax.py", change=Change.ADDED).edit("tax.py")
    assert talk.files() == {"tax.py": "new"}
    assert talk.shell("git commit -am Tax", "[main 1234567] Tax").edit("tax.py").files() == {"tax.py": "modified"}


def test_a_hook_is_a_file_though_the_rest_of_gits_folder_is_not():
    assert Talk().shell("rm .git/hooks/pre-push .git/index.lock").files() == {".git/hooks/pre-push": "deleted"}


def test_a_file_that_was_deleted_twice_was_not_changed():
    done = Talk().shell("rm REVIEW.md").turns(1).shell("rm REVIEW.md").card()["done"]
    assert "t2: `REVIEW.md` (deleted)" in done


def test_a_temporary_script_is_no_test_whatever_its_name():
    assert Talk().shell("ruby /tmp/add_cart_test.rb").data()["done"]["checks"] == []
    assert Talk().shell("ruby test/cart_test.rb").data()["done"]["checks"] != []


def test_code_in_a_heredoc_is_not_taken_for_what_set_a_command_up():
    line = "cat > a.ts <<'E'\nexport function total(\nsource = 1\n)\nE\nexport TZ=UTC\nnpx vitest run"
    assert [run["command"] for run in Talk().shell(line).data()["done"]["checks"]] == ["export TZ=UTC; npx vitest run"]


def test_a_commit_that_the_shell_could_not_read_was_not_made():
    complaint = "/bin/bash: eval: line 9: syntax error: unexpected end of file"
    assert Talk().shell("git commit -m 'Add coupons'", complaint, 1).data()["done"]["commits"] == []


def test_a_substitution_is_not_shown_as_a_stage_of_the_pipe_around_it():
    talk = Talk().shell('cat a.json | ./count.sh "by $(eslint)"', "bash: line 1: eslint: command not found")
    assert [check["command"] for check in talk.data()["done"]["checks"]] == ["eslint"]


def test_a_commit_that_a_hook_turned_down_was_not_made():
    output = "no commit to main......Failed\n- hook id: no-commit-to-branch\n- exit code: 1\nM  a.py"
    assert Talk().shell("git commit -m x; git status --short", output).data()["done"]["commits"] == []


def test_a_long_folder_does_not_cut_off_the_command_that_ran_in_it():
    command = f"cd /srv/worktrees/{'tax-' * 30}fix && pytest {'tests/test_cart.py ' * 4}-k vouchers"
    assert f"`{command}` → passed" in Talk().shell(command, "1 passed in 0.1s").card()["done"]


@pytest.mark.parametrize(
    ("command", "is_doubted"),
    [
        ("git -C /srv/app rebase trunk", True),
        ("git pull origin trunk --rebase", True),
        ("git rebase --abort", False),
        ("cd /srv/other && git rebase trunk", False),
        ("gh pr comment 7 --body 'Please git rebase trunk first'", False),
    ],
)
def test_only_a_rebase_in_their_own_repository_casts_doubt_on_commits(command, is_doubted):
    assert ("may have rewritten" in three_commits().shell(command).card()["done"]) is is_doubted


def call_of(name, outcome=Outcome.OK):
    talk = Talk().call(text="title: Round the totals", outcome=outcome, output="{}")
    talk.conversation.messages[-1].call.name = name
    return talk


@pytest.mark.parametrize("name", ["mcp__tracker__save_issue", "mcp__wiki__wiki-update-page", "_add_comment_to_issue"])
def test_a_call_to_another_tool_is_listed_if_its_name_suggests_a_change(name):
    assert "`title: Round the totals`" in call_of(name).card()["done"]
    assert "Round the totals" not in call_of(name, Outcome.FAILED).card()["done"]


@pytest.mark.parametrize("name", ["mcp__tracker__list_updates", "mcp__send-mail__search", "write_stdin", "TeamCreate"])
def test_a_look_up_or_a_clients_own_tool_is_not(name):
    assert "Round the totals" not in call_of(name).card()["done"]


def test_markdown_that_the_shell_ran_is_no_check_but_what_it_changed_is_changed():
    talk = Talk().shell('gh pr comment 7 --body "Run `eslint` and `rm old.txt`"', "bash: eslint: command not found")
    assert (talk.data()["done"]["checks"], talk.blockers()) == ([], [])
    assert "old.txt" in talk.card()["done"]
    assert "`eslint`" in Talk().shell("found=`eslint`", "bash: eslint: command not found", 127).card()["blockers"]


def test_a_rerun_is_shown_with_its_folder():
    talk = Talk().shell("npm run lint", "a.js:1:1: error: no", 1).edit("a.js").shell("cd web && npm run lint")
    assert "a later check: `cd web && npm run lint` → passed" in talk.card()["done"]


def test_of_inline_code_with_unknown_effects_only_the_newest_is_shown():
    done = Talk().shell("node -e 'first()'").shell("node -e 'second()'").reply("Done.").card()["done"]
    assert "second()" in done
    assert "first()" not in done


def test_listing_the_items_of_a_board_changes_nothing():
    done = Talk().shell("gh project item-edit --id 7").shell("gh project item-list 3").reply("Moved.").card()["done"]
    assert "item-edit" in done
    assert "item-list" not in done


def test_a_new_file_that_changed_again_says_when_it_was_made():
    talk = Talk().edit("a.py", change=Change.ADDED).turns(1).edit("a.py").edit("b.py", change=Change.ADDED)
    assert "- t2: `b.py` (new), `a.py` (new in t1)" in talk.card()["done"]


@pytest.mark.parametrize("folder", ["~/app", "/c/srv/App/web", "$ROOT", "/srv", "~/linked"])
def test_a_check_in_what_may_be_the_project_under_another_name_is_put_out_of_date(folder):
    talk = Talk().shell(f"cd {folder} && go test ./...", "ok  \tshop\t1s").edit("cart.go")
    assert "files changed since" in talk.card()["done"]


@pytest.mark.parametrize(
    "command", ["git checkout main", "git switch -c tax origin/main", "git rebase main", "git pull"]
)
def test_a_check_says_that_git_brought_other_code_after_it(command):
    assert f"`npm test` → passed; `{command}` followed" in Talk().shell("npm test").shell(command).card()["done"]
    assert f"failed; `{command}` followed" in Talk().shell("npm test", "1 failing", 1).shell(command).card()["blockers"]
    assert "followed" not in Talk().shell(command).shell("npm test").card()["done"]
    assert "followed" not in Talk().shell("npm test").shell(command, "fatal: no", 128).card()["done"]


@pytest.mark.parametrize("command", ["git checkout -b tax", "git rebase --abort", "git merge-base main HEAD"])
def test_a_git_command_that_brings_no_code_leaves_a_check_current(command):
    assert "followed" not in Talk().shell("npm test").shell(command).card()["done"]


def test_a_command_that_only_lists_when_it_is_told_nothing_is_no_change():
    assert "brew" not in Talk().shell("brew tap", "shop/tools").card()["done"]
    assert "`brew tap shop/tools`" in Talk().shell("brew tap shop/tools").card()["done"]


def test_a_deleted_file_that_the_same_line_may_have_made_again_says_so():
    done = Talk().shell("rm app.lock && npm install").shell("rm old.py && git add -A && pytest").card()["done"]
    assert "`app.lock` (deleted; may have been made again since)" in done
    assert "`old.py` (deleted)" in done


@pytest.mark.parametrize(
    ("line", "output", "quoted"),
    [
        ("npm run docs:check | tail -3", "Reading.\nAll 12 links passed.\nBye.", "All 12 links passed."),
        ("npm run lint | tail -2", "检查完成，没有 错误\n> eslint", "检查完成，没有 错误"),
        ("swift test 2>&1 | tail -3", "error: Could not find Package.swift", "error: Could not find Package.swift"),
        (
            "cargo test | grep 'test result'",
            "test result: ok. 9 passed\ntest result: ok. 0 passed",
            "test result: ok. 9 passed",
        ),
        ("cargo test | grep ok; ./report.sh", "test result: ok. 9 passed\nUpload failed.", "test result: ok. 9 passed"),
        ("npm test | tail -3; pytest -q | tail -3", "1 failed, 4 passed in 1s", ""),
        ("npm run lint | tail -3; ./report.sh", "Upload failed.", ""),
        ("npm run build | tail -2", "dist/errors.js 3 kB\ndist/pass.js 1 kB", ""),
    ],
)
def test_a_check_with_no_known_result_has_its_own_words_on_it(line, output, quoted):
    words = f"; the output has `{quoted}`" if quoted else ""
    assert f"→ unknown{words}\n" in Talk().shell(line, output).card()["done"]


def test_a_failed_check_that_is_no_blocker_has_its_cause():
    card = Talk().shell("pytest spec/", "ERROR: file or directory not found: spec/", 4).card()
    assert "→ failed `ERROR: file or directory not found: spec/`" in card["done"]
    assert "None recorded" in card["blockers"]


def test_a_pass_names_a_later_command_that_changed_files_unnamed():
    talk = Talk().shell("pytest", "3 passed in 1s").shell("sed -i s/a/b/ src/*.py")
    assert "`3 passed in 1s`; `sed -i s/a/b/ src/*.py` followed" in talk.card()["done"]


def test_a_script_may_have_changed_files():
    assert "may be incomplete" in Talk().edit("a.py").shell("./generate.sh").card()["done"]


def test_each_commit_that_is_not_on_the_branch_of_the_header_names_its_own():
    talk = Talk().shell("git commit -m x", "[coupons 1234567] x").shell("git commit -m y", "[detached HEAD 2345678] y")
    talk.shell("git commit -m z", "[main 3456789] z").conversation.branch = "main"
    assert "`z`\n- t1: 2345678 `y` on `detached HEAD`\n- t1: 1234567 `x` on `coupons`" in talk.card()["done"]


def test_a_commit_that_a_new_branch_may_keep_is_not_dropped_by_a_reset():
    talk = Talk().shell("git commit -m x", "[main 1234567] x").shell("git branch tax && git reset --hard HEAD~1")
    assert "1234567 `x` on `main` (may have been undone since)" in talk.card()["done"]


def test_a_checkout_of_the_same_branch_does_not_shield_a_commit_from_a_reset():
    talk = Talk().shell("git commit -m x", "[main 1234567] x").shell("git checkout main", "Already on 'main'")
    assert "1234567" not in talk.shell("git reset --hard HEAD~1").card()["done"]


def test_a_stash_that_did_not_come_back_is_shown():
    talk = Talk().shell("git stash -u").shell("git stash pop", "The stash entry is kept in case you need it again.", 1)
    assert "`git stash -u`" in talk.card()["done"]


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('docker exec web sh -c "bin/rails test 2>&1"', "docker exec web sh -c 'bin/rails test'"),
        ("nix develop -c bash -lc 'export A=1; make test | tail'", "nix develop -c bash -lc 'export A=1; make test'"),
        ("bash -c 'make test'", "make test"),
        ("sh -c 'set -a; . ./.env; ./up.sh'; make test", "make test"),
        ("gh api repos/shop/hooks --input - <<'J'\n{}\nJ", "gh api repos/shop/hooks --input - <<'J' ⏎ {} ⏎ J"),
        ("source .env && git checkout -b tax", "git checkout -b tax"),
        ("set -a && source .env && make test", "set -a; source .env; make test"),
        ("set -a && . ./.env >/dev/null 2>&1 && make test", "set -a; . ./.env; make test"),
        ("export A=1; export B=2; export C=3; make test", "…; export B=2; export C=3; make test"),
        (f"export PATH=/{'x' * 90}; make test", f"export PATH=/{'x' * 34}…; make test"),
    ],
)
def test_a_command_keeps_what_it_needs_to_run_or_marks_the_gap(line, shown):
    assert f": `{shown}`" in Talk().shell(line).card()["done"]


def test_a_file_in_a_container_is_not_the_projects():
    assert Talk().shell("docker exec web sh -c 'rm config.yml'").files() == {}


def test_a_long_command_keeps_its_task():
    assert "=NO test` → passed" in Talk().shell(f"xcodebuild {'CODE_SIGNING_ALLOWED=NO ' * 20}test").card()["done"]


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        ("mise run release", True),
        ("dvc push", True),
        ("npm run release:status", False),
        ("helm install shop --version 2", True),
        ("helm install --version", False),
    ],
)
def test_what_ships_something_is_a_change(command, changes):
    assert ("Commands run to change something" in Talk().shell(command).card()["done"]) is changes


def test_pushes_to_different_branches_are_each_shown():
    done = (
        Talk().shell("git push origin :old").shell("git push origin main").shell("git push origin main").card()["done"]
    )
    assert re.findall(r"`git push origin (.+)`", done) == ["main", ":old"]


@pytest.mark.parametrize(
    ("line", "outcome", "note"),
    [
        ("gh issue close 7", Outcome.OK, ""),
        ("gh issue close 7 | tail -1", Outcome.OK, " (result unknown)"),
        ("gh issue close 7", Outcome.RUNNING, " (not seen to end)"),
        ("test -f a || gh issue close 7", Outcome.OK, " (may have run)"),
    ],
)
def test_a_change_that_is_not_proved_says_so(line, outcome, note):
    assert f"`gh issue close 7`{note}\n" in Talk().shell(line, "Working.", outcome=outcome).card()["done"]


def test_reading_a_setting_is_no_change():
    assert "npm" not in Talk().shell("npm config get registry", "null").card()["done"]


def test_a_formatter_only_may_have_changed_a_file_that_it_was_given():
    assert "Files that may have changed:\n- t1: `a.go`" in Talk().shell("gofmt -w a.go").card()["done"]


def test_a_loops_variable_is_left_as_it_was_typed():
    assert "`./bench.sh ${n}x`" in Talk().shell("for n in 1 2; do ./bench.sh ${n}x; done").reply("So.").card()["done"]


def test_a_stash_whose_pop_was_never_reached_is_shown_without_the_check_of_the_old_code():
    talk = Talk().edit("a.py").shell("git stash && pytest && git stash pop", "1 failed in 0.1s", 1)
    assert ("`git stash`" in talk.card()["done"], talk.data()["done"]["checks"], talk.blockers()) == (True, [], [])


@pytest.mark.parametrize("undoing", ["git reset --hard HEAD~1", "git commit --amend -m Merge"])
def test_going_back_by_one_after_a_merge_may_undo_only_the_merge(undoing):
    talk = Talk().shell("git commit -am Tax", "[main 1111111] Tax").shell("git merge --no-ff dev").shell(undoing)
    assert "1111111 `Tax` on `main` (may have been undone since)" in talk.card()["done"]


def test_a_hard_reset_takes_back_the_changes_of_the_commit_that_it_undoes():
    talk = Talk().edit("a.py").shell("git commit -am Tax", "[main 1111111] Tax").shell("git reset --hard HEAD~1")
    assert "`a.py` (changed in t1, then restored by git)" in talk.card()["done"]


@pytest.mark.parametrize(
    "since", [["git rebase --continue", "git commit -m B"], ["git commit -m A", "git cherry-pick abc1234"]]
)
def test_a_hard_reset_leaves_the_changes_of_a_commit_before_the_one_that_it_undoes(since):
    talk = Talk().edit("a.py").shell(since[0]).shell(since[1]).shell("git reset --hard HEAD~1")
    assert "restored" not in talk.card()["done"]


def test_restoring_everything_may_bring_back_what_was_deleted():
    done = Talk().shell("rm a.py").shell("git checkout -- .").card()["done"]
    assert "`a.py` (deleted; may have been restored by git since)" in done


@pytest.mark.parametrize("change", ["git restore a.py", "git checkout -- a.py", "ruff check --fix a.py"])
def test_a_pass_is_dated_by_a_later_restore_or_a_linters_fixes(change):
    done = Talk().edit("a.py").shell("pytest", "3 passed in 0.1s").shell(change).card()["done"]
    assert f"`3 passed in 0.1s`; `{change}` followed" in done


def test_a_file_is_only_likely_after_a_cd_that_may_not_have_run():
    done = Talk().shell("test -d web && cd web; rm a.py").card()["done"]
    assert "`web/a.py` (may have been deleted)" in done


@pytest.mark.parametrize("line", ["git -C web pull", "cd app && git -C web pull"])
def test_a_command_that_names_its_own_folder_is_not_sent_there_twice(line):
    assert [each["command"] for each in Talk().shell(line).data()["done"]["commands"]] == [line]


@pytest.mark.parametrize(
    ("line", "printed", "urls"),
    [
        ("gh pr view 5; gh pr create -t Tax", ["url:\thttps://x.example/pull/5", "https://x.example/pull/9"], ["9"]),
        (
            "gh pr create -t Tax && gh pr create -t Fee",
            ["https://x.example/pull/5", "https://x.example/pull/6"],
            ["", ""],
        ),
    ],
)
def test_a_pull_request_is_not_given_anothers_address(line, printed, urls):
    opened = Talk().shell(line, "\n".join(printed)).data()["done"]["pullRequests"]
    assert [each["url"].rpartition("/")[2] for each in opened] == urls


@pytest.mark.parametrize(("folder", "hashes"), [("b", ["2222222"]), ("a", ["2222222", "1111111"])])
def test_a_change_of_branch_hides_commits_from_an_amend_only_in_its_own_checkout(folder, hashes):
    talk = Talk().shell("git commit -m Tax", "[tax 1111111] Tax", cwd="/srv/app/.worktrees/a")
    talk.shell("git checkout -b vat", cwd=f"/srv/app/.worktrees/{folder}")
    talk.shell("git commit --amend -m Taxes", "[tax 2222222] Taxes", cwd="/srv/app/.worktrees/a")
    assert [commit["hash"] for commit in talk.data()["done"]["commits"]] == hashes


def test_a_failure_that_is_no_blocker_names_a_later_run_that_may_have_passed():
    talk = Talk().shell("tofu fmt -check", "main.tf", 3)
    talk.shell("tofu fmt main.tf && tofu fmt -check; git add vpc.tf", "fatal: pathspec 'vpc.tf' did not match", 128)
    assert "→ failed; a later check: the same → unknown (t1)" in talk.card()["done"]


def test_commits_and_pushes_through_jujutsu():
    talk = Talk().edit("tax.py").shell("jj st").shell("jj commit -m 'Add tax' -m Why -R .").edit("vat.py")
    talk.shell("jj git push -b main", "Error: Failed to push some bookmarks", 1)
    assert (talk.blockers(), "jj st" in talk.card()["done"]) == (["jj git push -b main"], False)
    done = talk.shell("jj git push -b main").card()["done"]
    assert ("after its last commit:\n- t1: `vat.py`" in done, "first:\n- t1: `Add tax`\n" in done) == (True, True)
    assert talk.blockers() == []
    assert talk.shell("jj rebase -d mian", "Error: no such revision", 1).shell("jj describe -m x").blockers()
    assert "may have rewritten" in talk.shell("jj squash").card()["done"]


def test_asking_a_test_runner_for_help_is_no_check():
    assert Talk().shell("cargo test -Z help 2>&1 | grep -i panic", "-Z panic-abort").data()["done"]["checks"] == []
    assert Talk().shell("pytest -k help", "1 failed in 0.1s", 1).blockers() == ["pytest -k help"]


@pytest.mark.parametrize("warning", ["Warning: Failed to compile to .pyc format", "e: Daemon compilation failed"])
def test_a_warning_does_not_fail_a_build(warning):
    output = f"{warning}\nBUILD SUCCESSFUL in 13s"
    assert "→ passed" in Talk().shell("./gradlew assembleDebug 2>&1 | tail", output).card()["done"]


def test_a_registry_key_is_no_file_and_a_script_may_come_through_a_pipe():
    talk = Talk()
    for line in ("Remove-Item HKLM:\\Software\\Shop", "@'\nRemove-Item old.txt\n'@ | powershell -Command -"):
        talk.call(Ran(Text(line), shell=Shell.POWERSHELL), code=0)
    assert [*talk.files()] == ["old.txt"]
    assert "`Remove-Item HKLM:" in talk.card()["done"]


def test_a_commit_with_no_author_was_not_made():
    output = "Author identity unknown\n\nfatal: unable to auto-detect email address"
    assert Talk().shell("git init && git add a.py && git commit -m Tax", output, 128).data()["done"]["commits"] == []


def test_a_command_in_a_loop_is_not_shown_as_the_stage_of_a_pipe():
    ran = Ran(Text("$files | ForEach-Object { git checkout --theirs -- $_ }"), shell=Shell.POWERSHELL)
    assert "- t1: `git checkout --theirs -- $_`" in Talk().call(ran, code=0).card()["done"]


@pytest.mark.parametrize(
    ("line", "cwd", "shown"),
    [
        ("cmd //c 'robocopy F: E:/backup /E /R:3'", None, "`robocopy F: E:/backup /E /R:3`"),
        ('cd ~/"my app" && pip install tax', None, '`cd ~/"my app" && pip install tax`'),
        ("pip install tax", "/srv/app/03 研究", '`cd "03 研究" && pip install tax`'),
    ],
)
def test_a_command_is_shown_so_that_it_does_the_same_if_copied(line, cwd, shown):
    assert shown in Talk().shell(line, cwd=cwd).reply("Done.").card()["done"]


def test_a_range_of_numbers_is_no_command():
    ran = Ran(Text("$l = Get-Content a.lua; 1..100|ForEach-Object { $l[$_] }"), shell=Shell.POWERSHELL)
    assert Talk().call(ran, code=0).data()["done"]["commands"] == []


def test_an_amend_in_a_worktree_leaves_the_main_checkouts_commit():
    talk = Talk().shell("git commit -m Tax", "[main 1111111] Tax")
    talk.shell("git commit --amend -m Vat", "[vat 2222222] Vat", cwd="/srv/app/.worktrees/vat")
    assert [commit["hash"] for commit in talk.data()["done"]["commits"]] == ["2222222", "1111111"]
