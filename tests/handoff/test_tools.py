"""Each row of the table, with its exit code hidden by a pipe."""

import pytest
from support.cards import Talk

RUNS = [
    (
        "pytest",
        "FAILED t/test_a.py::test_x - assert 1\n=== 1 failed, 4 passed in 0.2s ===",
        "5 passed, 1 xfailed in 1s",
    ),
    ("python -m unittest", "Ran 2 tests in 0.0s\n\nFAILED (errors=1)", "Ran 2 tests in 0.0s\n\nOK (skipped=1)"),
    ("npx jest", "Tests:       1 failed, 3 passed, 4 total", "Tests:       1 skipped, 3 passed, 4 total"),
    ("pnpm vitest run", "      Tests  2 failed | 3 passed (5)", "\x1b[2m      Tests \x1b[22m 5 passed (5)"),
    ("node --test", "ℹ pass 1\nℹ fail 2", "# pass 3\n# fail 0"),
    ("mocha", "  3 passing (9ms)\n  1 failing", "  4 passing (9ms)"),
    ("npx playwright test", "  1 failed\n  2 passed (3s)", "  3 passed (3s)"),
    ("bun test", " 2 pass\n 1 fail", " 3 pass\n 0 fail"),
    ("deno test", "FAILED | 1 passed | 1 failed", "ok | 2 passed | 0 failed"),
    ("go test ./...", "ok  \tx/a\t0.1s\nFAIL\tx/b\t0.2s\nFAIL", "ok  \tx/a\t(cached)\n?   \tx/c\t[no test files]"),
    ("cargo test", "test result: FAILED. 1 passed; 1 failed", "test result: ok. 2 passed; 0 failed"),
    ("bundle exec rspec", "3 examples, 1 failure", "3 examples, 0 failures"),
    ("vendor/bin/phpunit", "FAILURES!\nTests: 2, Failures: 1.", "OK (2 tests, 2 assertions)"),
    ("dotnet test", "Failed!  - Failed: 1, Passed: 2", "Passed!  - Failed: 0, Passed: 3"),
    ("ctest", "50% tests passed, 1 tests failed out of 2", "100% tests passed, 0 tests failed out of 2"),
    ("swift test", "Executed 2 tests, with 1 failure", "Executed 2 tests, with 0 failures"),
    ("flutter test", "00:01 +1 -1: Some tests failed.", "00:01 +2: All tests passed!"),
    ("mix test", "2 tests, 1 failure", "2 tests, 0 failures"),
    ("go build ./...", "# x/a\na/a.go:3:2: undefined: y", ""),
    ("go vet ./...", "a/a.go:3:2: unreachable code", ""),
    ("golangci-lint run", "2 issues:\n* errcheck: 2", "0 issues."),
    ("cargo check", "error[E0425]: cannot find value `y`", "    Finished `dev` profile in 1s"),
    ("cargo clippy", "error: unused import", "    Finished `dev` profile in 1s"),
    ("npx tsc --noEmit", "a.ts(1,7): error TS2322: Type 'x' is wrong.", ""),
    ("vite build", "error during build:", "✓ built in 2s"),
    ("ruff check .", "Found 3 errors (1 fixed, 2 remaining).", "Found 3 errors (3 fixed, 0 remaining)."),
    ("black --check .", "would reformat a.py", "2 files would be left unchanged."),
    ("flake8", "a.py:1:1: F401 unused", ""),
    ("mypy src", "Found 1 error in 1 file (checked 2 source files)", "Success: no issues found in 2 source files"),
    ("pyright", "1 error, 0 warnings, 0 informations", "0 errors, 2 warnings, 0 informations"),
    ("eslint .", "✖ 2 problems (1 error, 1 warning)", ""),
    ("make", "make: *** [Makefile:2: all] Error 1", None),
    ("make test", "1 failed in 0.1s\nmake: *** [test] Error 1", "2 passed in 0.1s"),
    ("npm run lint", "  3:1  error  no-undef", None),
    ("mise run test", "[test] --- FAIL: TestA (0.00s)", "[test] ok  \tx/a\t0.1s"),
    ("./mvnw -q verify", "[INFO] BUILD FAILURE", "[INFO] BUILD SUCCESS"),
    ("./gradlew :app:testDebugUnitTest", "BUILD FAILED in 3s", "BUILD SUCCESSFUL in 3s"),
    ("tox", "  evaluation failed :(", "  congratulations :)"),
]


def result(command, output):
    (check,) = Talk().shell(command, output).facts().work.checks
    return check.result


@pytest.mark.parametrize(("command", "failing", "passing"), RUNS, ids=[run[0] for run in RUNS])
def test_the_output_gives_the_result(command, failing, passing):
    piped = f"{command} 2>&1 | tail -20"
    assert result(piped, failing) == "failed"
    assert result(piped, passing or "") == ("unknown" if passing is None else "passed")


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("pytest | grep Warning", "", "unknown"),
        ("pytest | head -2", "collected 9 items\ntest_a.py ..", "unknown"),
        ("pytest > out.txt 2>&1; echo finished", "finished", "unknown"),
        ("pytest | grep passed", "9 passed in 1s", "passed"),
        ("pytest || true", "1 failed in 1s", "failed"),
        ("pytest | tail", "sh: pytest: command not found", "failed"),
        ("go test ./... | head -1", "ok  \tx/a\t0.1s", "unknown"),
        ("go test ./... | grep ok", "ok  \tx/a\t0.1s", "unknown"),
        ("go test ./... | grep -E 'FAIL|ok'", "ok  \tx/a\t0.1s", "passed"),
        ("go test ./... 2>&1 | grep -v '^ok'", "", "passed"),
        ("tsc | grep cart", "", "unknown"),
        ('make test >/dev/null 2>&1; echo "exit: $?"', "exit: 2", "failed"),
        ('make test | tail -1; echo "exit: $?"', "exit: 0", "unknown"),
        ("make test >/dev/null 2>&1 && echo fine || echo broken", "broken", "failed"),
        ("make test >/dev/null 2>&1 && echo fine || echo broken", "fine", "passed"),
        ("set -o pipefail; make test | tail", "", "passed"),
        ("cat old.log; echo '== now =='; pytest | tail", "1 failed in 1s\n== now ==\n2 passed in 1s", "passed"),
        ("./run_tests.sh", "1 failed, 2 passed in 1s", "failed"),
    ],
)
def test_no_more_is_claimed_than_the_record_shows(command, output, expected):
    assert result(command, output) == expected
