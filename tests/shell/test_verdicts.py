"""Which programs ran, and how each went."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.shell import commits, run, states, touches

from hist_bridge.model import Call, Outcome, Ran, Shell
from hist_bridge.shell.files import touches_of
from hist_bridge.shell.steps import steps_of
from hist_bridge.text import Text

FAILS, PASSES = "FAILED tests/test_cart.py::test_total\n1 failed in 0.1s", "3 passed in 0.1s"
GO_PASSES = "ok  \tshop/cart\t0.1s"


@pytest.mark.parametrize(
    ("line", "output", "code", "expected"),
    [
        ("a && b", "", 0, {"a": "passed", "b": "passed"}),
        ("a && b", "", 1, {"a": "ran", "b": "may have run"}),
        ("a; b", "", 1, {"a": "ran", "b": "failed"}),
        ("a || b", "", 0, {"a": "ran", "b": "may have run"}),
        ("a || b", "", 1, {"a": "failed", "b": "failed"}),
        ("a || exit 1; b", "", 0, {"a": "passed", "b": "passed"}),
        ("! a && b", "", 0, {"a": "failed", "b": "passed"}),
        ("a && b 2>&1 | tail", "", 0, {"a": "passed", "b": "ran"}),
        ("set -euo pipefail; a | tail; b", "", 0, {"a": "passed", "b": "passed"}),
        ('set -e; export x=$(a); echo "$(b)"', "", 0, {"a": "ran", "b": "ran"}),
        ("{ a || exit 1; } | tail; b", "", 0, {"a": "ran", "b": "passed"}),
        ("set -e; [ -f x ]; a", "", 1, {"a": "may have run"}),
        ("set -e; { a; b; } | tail", "", 0, {"a": "ran", "b": "may have run"}),
        ("set -e; bash -c 'a; b'", "", 0, {"a": "ran", "b": "passed"}),
        ('export x=$(a) && echo "exit=$?"', "exit=0", 0, {"a": "ran"}),
        ("a & b", "", 0, {"a": "ran", "b": "passed"}),
        ("if a; then b; else c; fi", "", 0, {"a": "ran", "b": "may have run", "c": "may have run"}),
        ("if a; then echo yes; else c; fi", "yes", 0, {"a": "passed", "c": "not run"}),
        ("for n in 1 2; do a $n || exit 1; done", "", 0, {"a $n": "may have run"}),
        ("while a; do b; done", "", 0, {"a": "may have run", "b": "may have run"}),
        ("f() { a; }; b", "", 0, {"b": "passed"}),
        ("a && echo built && b", "built", 1, {"a": "passed", "b": "failed"}),
        ("a && echo built && b", "no", 1, {"a": "failed", "b": "not run"}),
        ("for f in *; do echo next; a || continue; b; done", "next", 0, {"a": "may have run", "b": "may have run"}),
        ('a >log; echo "exit=$?"; b; echo "exit=$?"', "exit=2\nexit=0", 0, {"a": "failed", "b": "passed"}),
        ('a | tail; echo "exit=$?"', "exit=0", 0, {"a": "ran"}),
        ('a | tail; echo "exit=${PIPESTATUS[0]}"', "exit=1", 0, {"a": "failed"}),
        ('cd web && b | tail; echo "exit=${PIPESTATUS[0]}"', "exit=0", 0, {"b": "passed"}),
        ('a | head; echo "exit=${PIPESTATUS[0]}"', "exit=141", 0, {"a": "ran"}),
        ('(a | tail); echo "exit=${PIPESTATUS[0]}"', "exit=0", 0, {"a": "ran"}),
        ('a; n=1; echo "exit=$?"; b & echo "b: $?"', "exit=0\nb: 0", 0, {"a": "ran", "b": "ran"}),
        ('! a; echo "exit=$?"', "exit=0", 0, {"a": "failed"}),
        ("a; echo $?", "0\n1", 0, {"a": "ran"}),
        ("a; b", "zsh:1: command not found: a", 0, {"a": "failed", "b": "passed"}),
        ("a; b", "Killed", 137, {"a": "may have run", "b": "may have run"}),
        ("a; echo ===; b", "(eval):1: == not found", 1, {"a": "may have run", "b": "may have run"}),
        ("pytest || git stash", PASSES, 0, {"pytest": "passed", "git stash": "not run"}),
        ("make && pytest && rm a", FAILS, 1, {"make": "passed", "pytest": "failed", "rm a": "not run"}),
        ("go vet && go test", "a.go:1:2: x\nFAIL\tshop [build failed]", 1, {"go vet": "passed", "go test": "failed"}),
        ("make lint && make test", "make: *** [lint] Error 1", 2, {"make lint": "failed", "make test": "not run"}),
        ("git add a && git commit -m A", "Run: shop init", 1, {"git add a": "passed", "git commit -m A": "failed"}),
        ("git add a && git push", "fatal: no upstream", 128, {"git add a": "passed", "git push": "failed"}),
    ],
)
def test_what_holds_on_every_path_is_said_and_no_more(line, output, code, expected):
    assert states(line, output, code) == expected


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("pytest | grep Warning", "", "unknown"),
        ("pytest | head -2", "collected 9 items\ntest_a.py ..", "unknown"),
        ("pytest > out.txt 2>&1; echo finished", "finished", "unknown"),
        ("pytest > out.txt 2>&1; tail -2 out.txt", FAILS, "failed"),
        ("pytest | grep passed", PASSES, "passed"),
        ("pytest || true", FAILS, "failed"),
        ("pytest", "1 skipped in 0.1s", "unknown"),
        ("python -m unittest", "Ran 0 tests in 0.0s\n\nOK", "unknown"),
        ("go test -run Zebra", f"{GO_PASSES} [no tests to run]", "unknown"),
        ("go test ./... | head -1", GO_PASSES, "unknown"),
        ("go test ./... | head -9", GO_PASSES, "passed"),
        ("go test ./... | cat", f"<persisted-output>\n{GO_PASSES}", "unknown"),
        ("go test ./... | grep ok", GO_PASSES, "unknown"),
        ("go test ./... | grep -E 'FAIL|ok'", GO_PASSES, "passed"),
        ("go test ./... 2>&1 | grep -v '^ok'", "", "passed"),
        ("timeout 9 go test ./... | tail", GO_PASSES, "unknown"),
        ("npx jest 2>&1 | tail -2", "Tests:       1 passed, 1 total\nTime: 4 s", "unknown"),
        ("npx jest --coverage 2>&1 | tail -2", "Test Suites: 1 passed\nTests:       1 passed", "unknown"),
        ("pylint a.py | tail -1", "", "unknown"),
        ("git rebase main 2>&1 | tail -1 && make 2>&1 | head -1", "hint: Try again.", "unknown"),
        ("tsc | grep cart", "", "unknown"),
        ("tsc | tail -1", "    Type 'number' is not assignable to type 'string'.", "unknown"),
        ("go build 2>/dev/null | tail", "", "unknown"),
        ("npm run build 2>&1 | tail", "> shop@1.0.0 build\n> tsc", "passed"),
        ("npm test 2>&1 | tail", f"{PASSES}\nError: the second half broke", "unknown"),
        ("mise run test 2>&1 | tail", "[test] --- FAIL: TestA (0.00s)", "failed"),
        ("./run_tests.sh", FAILS, "failed"),
        ("go build ./cart/...", 'go: warning: "./cart/..." matched no packages', "unknown"),
        ("cat old.log; echo '== now =='; pytest | tail", f"{FAILS}\n== now ==\n{PASSES}", "passed"),
        ("cat old.log; pytest | tail", f"{FAILS}\n{PASSES}", "passed"),
        ("ruff check --bad || ruff check", "error: unexpected argument\nAll checks passed!", "unknown"),
        ("pytest a | tail; pytest b | tail", f"{PASSES}\n1 failed in 1s", "unknown"),
    ],
)
def test_a_pass_needs_proof(line, output, expected):
    assert next(step for step in run(line, output) if step.purpose).result == expected


def test_a_search_at_the_end_hides_the_exit_code_where_none_is_recorded():
    assert states("./build.sh && grep x out", "", None)["./build.sh"] == "ran"
    assert states("./build.sh && grep x out", "", 0)["./build.sh"] == "passed"


def test_a_call_that_did_not_finish():
    line, output = "git commit -m Tax && pytest && rm a", f"[main 1234567] Tax\n{FAILS}"
    assert not run(line, output, None, outcome=Outcome.REFUSED)
    for outcome in (Outcome.INTERRUPTED, Outcome.RUNNING):
        assert list(states(line, output, None, outcome=outcome).values()) == ["passed", "may have run", "may have run"]
        setbacks = [step.text for step in run(line, output, None, outcome=outcome) if step.is_setback]
        assert setbacks == (["pytest"] if outcome is Outcome.RUNNING else [])


def test_a_record_without_results_proves_nothing():
    assert states("tsc; rm a", None, None, outcome=Outcome.UNKNOWN) == {"tsc": "ran", "rm a": "ran"}


@pytest.mark.parametrize(
    ("line", "output", "code", "expected"),
    [
        ("cd src && grep -rn coupon .", "", 1, []),
        ("./build.sh && grep -c x out.txt", "0", 1, []),
        ("make build && ls out", "ls: cannot access 'out': No such file or directory", 2, []),
        ("pytest 2>&1 | grep FAILED", "", 1, []),
        ("git add -A && git commit -m x", "nothing to commit, working tree clean", 1, []),
        ("pkill -f devserver", "", 1, []),
        ("rm build.lock", "rm: build.lock: No such file or directory", 1, []),
        ("tsc --noEmit a.ts", "node_modules/zod/a.d.ts(1,2): error TS1259: No default", 2, []),
        ("tsc --noEmit a.ts", "a.ts(1,2): error TS2322: Wrong type", 2, ["tsc --noEmit a.ts"]),
        ("git pull || true", "fatal: no remote", 0, []),
        ("./shop --bad 2>&1 | head", "Error: unknown flag", 0, []),
        ("go run ./cmd/shop --bogus", "Error: unknown flag: --bogus", 1, []),
        ("./deploy.sh --prod", "unknown option --prod", 1, ["./deploy.sh --prod"]),
        ("git push 2>&1 | tail -3", "error: failed to push some refs", 0, ["git push"]),
        ("python seed.py 2>&1 | tail", "Traceback (most recent call last):\nKeyError: 1", 0, ["python seed.py"]),
        ("go build && ./shop", "no stock", 1, ["./shop"]),
        ("npm run lint && npm run build", "something broke", 1, ["npm run lint", "npm run build"]),
    ],
)
def test_setbacks(line, output, code, expected):
    assert [step.text for step in run(line, output, code) if step.is_setback] == expected


def test_each_verdict_names_its_rule():
    steps = run("rm a; pytest | tail; ./deploy.sh", PASSES)
    assert [step.verdict.rule for step in steps] == ["its silence", "its words of success", "exit code"]


def test_a_summary_speaks_for_the_whole_run():
    assert run("pytest", f"=== {PASSES} ===")[0].summary == PASSES
    assert run("go test ./...", GO_PASSES)[0].summary == ""


def test_the_output_is_not_read_where_the_exit_code_says_all():
    ran = Ran(Text("sed -i s/a/b/ a.py && ruff check"))
    steps = list(steps_of(Call("shell", (ran,), Outcome.OK, 0, Text(lambda: pytest.fail("read"), 9)), ""))
    assert [(step.result, len(touches_of(step))) for step in steps] == [("passed", 1), ("passed", 0)]


@pytest.mark.parametrize("shell", Shell)
@pytest.mark.parametrize(
    "line", ["rm a 'torn", "(" * 5000 + "rm a" + ")" * 5000, "rm a && " * 3000 + "b", "rm a " * 50_000]
)
def test_a_line_that_cannot_be_taken_apart_has_only_its_exit_code(line, shell):
    (step,) = run(line, shell=shell)
    assert (step.result, touches_of(step)) == ("passed", [])


WORDS = "rm git commit -m pytest cd exit if then fi for in do done echo"
PIECES = WORDS + " && || ; | & ( ) { } $( ' \" > 2>&1 <<E E \n $a a=b ! @' '@"


@given(st.lists(st.sampled_from(PIECES.split(" ")), max_size=12), st.sampled_from(Shell), st.sampled_from(Outcome))
def test_no_line_is_an_error(pieces, shell, outcome):
    line = " ".join(pieces)
    for step in run(line, FAILS, None, outcome=outcome, shell=shell):
        assert not step.is_setback or step.cause()
    changes = touches(line, outcome=outcome, shell=shell) + commits(line, outcome=outcome, shell=shell)
    assert outcome is not Outcome.REFUSED or not changes


def test_a_pass_is_summed_up_by_its_count_of_passes():
    step = run("bun test | tail", " 12 pass\n 0 fail\nRan 12 tests.", 0)[0]
    assert step.summary == "12 pass"


def test_a_lint_rule_is_quoted_with_its_place():
    place = "at src/cart.ts:3:7 lint/style/useConst ━━━━"
    (step,) = run("biome check", f" {place}\n\n  ! Never reassigned.\n\nFound 1 error.", 1)
    assert place in step.cause()


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("git add b.py && git commit -m Tax", "fatal: pathspec 'b.py' did not match any files", ["failed", "not run"]),
        ("git stash && git pull && git stash pop", "The stash entry is kept", ["passed", "passed", "failed"]),
        ("git tag v1 && git push", "error: the hook refused\nerror: failed to push", ["ran", "may have run"]),
        ("cargo test --lib && cargo check", "error: no library targets found", ["ran", "may have run"]),
    ],
)
def test_a_failure_is_not_blamed_on_a_neighbour_that_words_its_errors_alike(line, output, expected):
    assert list(states(line, output, 1).values()) == expected


def test_the_last_line_of_black_proves_its_pass():
    output = "All checks passed!\n4 files would be left unchanged."
    assert states("ruff check | tail -1; black --check . 2>&1 | tail -1", output, 0)["black --check ."] == "passed"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("./test.sh unit && ./test.sh e2e", ["failed", "not run"]),
        ("./test.sh unit; ./test.sh e2e", ["failed", "failed"]),
    ],
)
def test_a_program_that_the_shell_cannot_find_failed_where_it_was_first_called(line, expected):
    assert list(states(line, "zsh:1: no such file or directory: ./test.sh", 127).values()) == expected


def test_a_check_whose_output_a_wrapper_rewords_does_not_pass_by_not_failing_in_its_own_words():
    found = states("rtk tsc --noEmit; rtk bun test", "TypeScript: 2 errors in 1 files\n 3 pass\n 0 fail")
    assert found["rtk tsc --noEmit"] == "ran"


def test_a_script_that_is_not_there_does_not_pass_its_syntax_check():
    assert states("bash -n a.sh; ls", "bash: a.sh: No such file or directory\nb.sh")["bash -n a.sh"] == "failed"


def test_set_e_does_not_prove_a_commit_that_a_hook_turned_down():
    line = "set -e\ngit commit -m Tax 2>&1\ngit log --oneline -1"
    assert commits(line, "ruff....Failed\n- hook id: ruff\n- exit code: 1\n\n1234567 An older one") == []
    assert states("set -e\nnpm run build\n./seed.sh", "Built.\nSeeded.")["npm run build"] == "passed"


def test_a_pull_request_with_an_unknown_milestone_failed():
    assert (
        run("gh pr create -m v2 2>&1 | tail -3", "could not add to milestone 'v2': 'v2' not found")[0].result
        == "failed"
    )


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("git checkout tax", "错误：路径规格 'tax' 未匹配任何 git 已知文件"),
        ("git rm a.py", "致命錯誤: 路徑規格 'a.py' 未符合任何檔案"),
        ("git commit -m Tax", "位于分支 main\n无文件要提交，干净的工作区"),
        ("git merge tax", "冲突（内容）：合并冲突于 a.py"),
        ("git merge tax", "merge：tax - 不是可以合并的东西"),
        ("git stash pop", "未发现贮藏条目。"),
        ("sed -i s/a/b/ a.py", "sed：无法读取 a.py：没有那个文件或目录"),
        ("prettier --check a.md", '[error] No files matching "a.md".\nAll matched files use Prettier code style!'),
    ],
)
def test_a_failure_behind_a_filter_is_known_by_its_words(line, output):
    assert states(f"{line} 2>&1 | tail", output) == {line: "failed"}


def test_the_last_hooks_do_not_prove_those_that_were_cut_off():
    hooks = "ruff.......Passed\nmypy.......Passed"
    assert states("pre-commit run 2>&1 | tail -2", hooks) == {"pre-commit run": "ran"}
    assert states("pre-commit run 2>&1 | tail", hooks) == {"pre-commit run": "passed"}


def test_git_is_not_blamed_for_the_error_of_a_failing_test():
    output = "error: expect(received).toBe(expected)\n(fail) tax\n 1 fail\nSwitched to branch 'tax'"
    assert states("bun test; git checkout tax 2>&1 | tail", output)["git checkout tax"] != "failed"


@pytest.mark.parametrize(
    ("line", "question", "expected"),
    [
        ("rm a.py", "rm: remove regular file 'a.py'?", "may have deleted a.py"),
        ("cp a.py b.py", "overwrite b.py? (y/n [n]) not overwritten", "may have written b.py"),
    ],
)
def test_a_question_that_nobody_answered_proves_no_change(line, question, expected):
    assert touches(line, question) == [expected]


def test_a_first_commit_has_its_branch_in_chinese_too():
    assert commits("git commit -m 初始", "[main（根提交） 1234567] 初始")[0][:3] == ("初始", "1234567", "main")


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("mise run test", "mise::config::parse_error\n  Invalid TOML in config file", "failed"),
        ("astro build", "✓ built in 2s\n10:20:30 [ERROR] TypeError: fetch failed", "ran"),
        ("eslint src", "[This command modified 1 file you've previously read: a.ts.]", "passed"),
    ],
)
def test_what_else_was_printed_decides_whether_a_filtered_check_passed(line, output, expected):
    assert states(f"{line} 2>&1 | tail", output) == {line: expected}
