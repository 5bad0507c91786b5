"""Whether a later command does what a failed one did not, and the lines that say why it failed."""

import pytest
from support.shell import run

from hist_bridge.shell import reruns

FAILS, PASSES = "FAILED tests/test_cart.py::test_total\n1 failed in 0.1s", "3 passed in 0.1s"
GO_FAILS, GO_PASSES = "--- FAIL: TestRipe (0s)\nFAIL\nFAIL\tshop/slow\t0.4s\nFAIL", "ok  \tshop/slow\t0.1s"


def covers(later, earlier, passes=PASSES, fails=FAILS):
    pair = run(later, passes)[-1], run(earlier, fails, 1)[-1]
    return reruns.covers(*pair) or bool(pair[0].purpose and reruns.makes_good(*pair))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("pytest -q", "cd /srv/app && uv run pytest -x -vv 2>&1 | tail -5"),
        ("cd api && pytest", "pytest"),
        ("pytest tests/test_cart.py::test_total", "pytest ./tests/test_cart.py"),
        ("pytest tests/test_cart.py -k total", "pytest tests/"),
        ("pytest tests/test_cart.py", "cd tests && pytest test_cart.py"),
        ("python -m unittest tests.test_cart", "pytest"),
        ("pytest tests/test_cart.py", "make test"),
        ("make test", "pytest"),
        ("pnpm --filter cart test -- --run tax", "pnpm --filter cart test -- --run"),
        ("swift test --filter Cart", "swift test"),
        ("git pull --ff-only", "git merge origin/main"),
        ("npm test", "pnpm run test"),
        ("npm run lint:css", "npm run lint"),
        ("go build ./cart", "go test ./..."),
        ("go test -c ./cart", "go test ./cart -run Total"),
        ("go test -run 'CartTotal$|CartTax'", "go test -run Cart"),
        ("playwright test --project=ios -g 'on a post'", "playwright test --project=ios -g 'on a post|Series'"),
        ("git add a.py", "git commit -am Tax"),
        ("python3 seed.py --force", "python ./seed.py"),
        ("git push", "git push -u origin coupons"),
        ("pip install rich", "uv pip install rich"),
    ],
)
def test_the_same_or_a_wider_run_covers(earlier, later):
    assert covers(later, earlier)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("pytest", "pytest tests/test_tax.py"),
        ("pytest tests/test_cart.py", "pytest tests/test_cart_old.py"),
        ("pytest", "pytest -k total"),
        ("pytest", "ruff check ."),
        ("cd api && pytest", "cd worker && pytest"),
        ("uv run --directory api pytest", "uv run --directory web pytest"),
        ("npm test", "npm test -- cart"),
        ("npm run test:e2e", "npm test"),
        ("go test -run 'CartTotal|Tax'", "go test -run Cart"),
        ("pytest -k 'not cart'", "pytest -k cart"),
        ("go test ./cart/tax", "go test ./cart"),
        ("go test -tags=slow ./...", "go test ./..."),
        ("python seed.py", "python export.py"),
        ("git push origin main", "git push origin v1.2"),
        ("pip install rich", "uv pip install typer"),
        ("python -c 'import stripe'", "python -c 'import json'"),
    ],
)
def test_a_narrower_or_another_run_does_not(earlier, later):
    assert not covers(later, earlier)


def test_a_task_covers_the_commands_that_it_prints():
    assert covers("mise run ci", "go test -tags=slow ./a", "[ci] $ go test -tags=slow ./...\nok  \ta\t1s", "FAIL")
    assert not covers("mise run ci", "go test -tags=slow ./a", "[ci] $ go test ./...\nok  \ta\t1s", "FAIL")


def test_a_task_whose_tests_pass_has_built_them():
    assert covers("mise run test", "go build ./...", f"[test] $ go test ./...\n{GO_PASSES}", "a.go:1:2: undefined: x")


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("mise run test:slow", "mise run test:ci", True),
        ("go test -tags=slow ./a -run A", "mise run test:all", True),
        ("mise run lint", "golangci-lint run ./...", True),
        ("go test ./cart", "go test -short ./...", True),
        ("go test ./cart", "go test -run Tax ./...", False),
        ("bun test tests/e2e/cart.test.ts", "bun run test:unit", False),
        ("npm run test:e2e", "npm test", False),
        ("mypy", "ruff check", False),
        ("mise run lint", "mise run test:ci", False),
        ("cd api && pytest", "cd web && npm test", False),
    ],
)
def test_what_is_likely_the_same_check(earlier, later, expected):
    assert reruns.likely_covers(run(later)[0], run(earlier, "", 1)[0]) is expected


@pytest.mark.parametrize(
    ("earlier", "later", "printed", "expected"),
    [
        ("playwright test e2e/cart.spec.ts", "pnpm --filter e2e test -- cart.spec.ts", "", True),
        ("playwright test e2e/cart.spec.ts", "pnpm --filter e2e test -- cart.spec.ts -g Tax", "", False),
        ("bun test src/", "bun run test:env", "src/tax.test.ts:\n 3 pass", True),
        ("bun test src/", "bun run test:env", "src/cart.test.ts:\n 3 pass", False),
        ("bun test src/", "bun test src/tax.test.ts", "", True),
        ("bun test src/", "bun test web/tax.test.ts", "", False),
        ("ruff check cart.py", "ruff check minicart.py", "", False),
        ("pytest test_cart.py", "pytest test_cart.py::test_other", "", False),
        ("ruff check cart.py", "mypy cart.py", "", False),
        ("ruff check api/ cart.py", "ruff check cart.py", "", False),
        ("bun test src/ | tail -2", "bun test src/tax.test.ts", "", False),
    ],
)
def test_a_run_that_repeats_the_files_of_a_failure(earlier, later, printed, expected):
    failed = run(earlier, "error: no URL" + "\n  at /srv/app/src/tax.test.ts:22:4" * ("bun" in earlier), 1)[0]
    assert reruns.repeats_files(run(later, printed)[0], failed) is expected


@pytest.mark.parametrize("line", ["kubectl exec shop -- rm a.py", "nix run tool -- rm a.py"])
def test_what_follows_two_dashes_is_not_always_a_command_here(line):
    assert run(line)[0].program.name == line.split()[0]


def test_a_task_that_printed_several_tasks_behind_an_unknown_wrapper_covers_each():
    printed = "$ vault run --project shop -- turbo run lint test\n 3 pass\n 0 fail"
    assert covers("bun run verify", "bun run test", printed, " 1 fail")
    assert not covers("bun run verify", "bun run test", printed.replace(" test", " build"), " 1 fail")


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ("(fail) cart > adds tax [3.20ms]", "cart > adds tax "),
        ("  ● cart › adds tax", "cart › adds tax"),
        (" FAIL  cart.test.ts > adds tax", "cart.test.ts > adds tax"),
        ("test cart::adds_tax ... FAILED", "cart::adds_tax"),
    ],
)
def test_the_names_of_failing_tests_are_read(output, name):
    failed = run("npm test", output, 1)[0]
    assert reruns.failing_tests(failed) == {name}
    assert reruns.names_tests(run("npm test -- -t adds")[0], failed) == {name}
    assert not reruns.names_tests(run("npm test -- -t 'adds coupons'")[0], failed)
    assert not reruns.names_tests(run("tsc cart")[0], failed)


def test_the_command_that_a_task_printed_covers_it():
    printed = "$ bun test src/\n 1 fail"
    assert covers("bun test src/ --timeout 9000", "bun run test", " 3 pass\n 0 fail", printed)
    assert not covers("bun test src/cart", "bun run test", " 3 pass\n 0 fail", printed)


def test_tests_that_pass_were_compiled_but_not_vetted():
    assert covers("go test ./...", "go vet ./...", GO_PASSES, "vet: a.go:1:2: undefined: x")
    assert not covers("go test ./...", "go vet ./...", GO_PASSES, "a.go:1:2: copies lock value")


def test_a_run_covers_a_failure_whose_every_part_it_shows_passing():
    assert covers("mise run test:all", "mise run test:slow", GO_PASSES, GO_FAILS)
    assert covers("go test ./slow -run Ripe", "go test ./...", GO_PASSES, GO_FAILS)
    assert not covers("go test ./slow -run Green", "go test ./...", GO_PASSES, GO_FAILS)
    assert not covers("go test ./slow", "go test ./...", GO_PASSES, f"FAIL\tshop/cart\t1s\n{GO_FAILS}")


@pytest.mark.parametrize(
    ("earlier", "output", "later", "expected"),
    [
        ("gh api shop/pulls/comments/5 -f body=x", "gh: Not Found", "gh api shop/pulls/7/comments/5 -f body=x", True),
        ("./picker harvst", "Error: no such command", "./picker harvest", True),
        ("pytest tests/test_crat.py", "ERROR: file or directory not found", "pytest tests/test_cart.py", True),
        ("pytest tests/test_crab.py", f"E   no such table\n{FAILS}", "pytest tests/test_cart.py", False),
        ("python migrate.py 001", "OperationalError: locked", "python migrate.py 002", False),
        ("git push origin main", "error: src refspec main did not match", "git push origin v1.2", False),
    ],
)
def test_only_a_mistyped_command_is_corrected(earlier, output, later, expected):
    assert reruns.corrects(run(later)[0], run(earlier, output, 1)[0]) is expected


NOISE = "".join(f"log line {number}\n" for number in range(9000))


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("pytest", f"E   assert 90 == 100\n{NOISE}{FAILS}", ["E   assert 90 == 100", *FAILS.split("\n")]),
        (
            "go test -v",
            "a_test.go:3: fine\n--- PASS: TestA (0s)\na_test.go:9: got 1\n--- FAIL: TestB (0s)\nFAIL",
            ["a_test.go:9: got 1", "--- FAIL: TestB (0s)"],
        ),
        (
            "npm test",
            "  7 passing\n  1 failing\n  1) Vouchers\n       expire:\n\n      AssertionError: no",
            ["1 failing", "1) Vouchers", "expire:", "AssertionError: no"],
        ),
        ("rg x; ./serve", 'a.ts:1:  it("fails")\n' * 9 + "Error: listen EPERM", ["Error: listen EPERM"]),
        (
            "python a.py",
            'Traceback (most recent call last):\n  File "a.py", line 1\n    x\nKeyError: 1',
            ['File "a.py", line 1', "KeyError: 1"],
        ),
        (
            "go test ./...",
            "a_test.go:7:6: too many errors\nok  \tshop/tax\t1s\nok  \tshop/pay\t1s\nFAIL",
            ["a_test.go:7:6: too many errors", "FAIL"],
        ),
        ("bun test", "(pass) it shows an error\n(fail) it adds tax", ["(fail) it adds tax"]),
        (
            "eslint .",
            "/srv/app/a.ts\n  1:1  warning  Unused\n/srv/app/b.ts\n  2:5  error  No var",
            ["/srv/app/b.ts", "2:5  error  No var"],
        ),
    ],
    ids=["long log", "passing tests log too", "numbered", "after a search", "traceback", "ok", "pass", "heading"],
)
def test_the_lines_that_name_the_cause(line, output, expected):
    assert run(line, f"{NOISE[:999]}\n{output}", 1)[-1].cause() == expected


def test_a_runners_word_that_its_script_failed_does_not_displace_the_cause():
    output = f'{NOISE[:999]}\nStyle issues found in 2 files.\nerror: script "lint" exited with code 1'
    assert run("bun run lint", output, 1)[-1].cause()[-1] == "Style issues found in 2 files."
