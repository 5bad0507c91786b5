"""The tools of Java, .NET, C, Rust, Ruby, PHP, Elixir and Deno, where a filter hides the exit code."""

import pytest
from support.shell import run, states

from hist_bridge.shell.reruns import covers, makes_good

DOTNET_PASSED = "Passed!  - Failed:     0, Passed:     2 - Tax.dll"
CHATTER = "".join(f"Preparing part {number}\n" for number in range(20))

FAILED = [
    ("mvn test", "[ERROR] \n[ERROR] [Help 1] http://maven.example/MojoFailureException"),
    ("mvn package", "[ERROR] After correcting the problems, you can resume\n[ERROR]   mvn <args> -rf :cart"),
    ("javac Cart.java", "  location: class Cart\n1 error"),
    ("javac Cart.java", "Cart.java:1: 错误: 找不到符号"),
    ("dotnet build", "    1 Error(s)\n\nTime Elapsed 00:00:01.00"),
    ("dotnet build", "    2 个错误\n\n已用时间 00:00:01.00"),
    ("dotnet test", "Cart.cs(2,8): error CS0103: The name 'tax' does not exist"),
    ("dotnet test", "     Passed: 1\n     Failed: 1\n Total time: 0.2 Seconds"),
    ("dotnet test", "  失败 CartTests.Total [< 1 ms]"),
    ("gcc -o cart cart.c", "cart.c:1:20: 错误：‘tax’未声明"),
    ("g++ cart.cpp", "collect2: error: ld returned 1 exit status"),
    ("cmake -B out", "-- Configuring incomplete, errors occurred!"),
    ("cmake --build out", "gmake[1]: *** [CMakeFiles/Makefile2:9: all] Error 2\ngmake: *** [Makefile:9: all] Error 2"),
    ("ctest", "The following tests FAILED:\n\t  1 - cart (Failed)\nErrors while running CTest"),
    ("meson test -C out", "Fail:              1   \n\nFull log written to out/testlog.txt"),
    ("cargo test --no-fail-fast", "error: 1 target failed:\n    `-p cart --lib`"),
    ("rake test", "Tasks: TOP => test\n(See full trace by running task with --trace)"),
    ("ruby test/cart_test.rb", "cart_test.rb:2:in `require': cannot load such file -- tax (LoadError)"),
    ("rspec", "rspec ./spec/cart_spec.rb:2 # Cart totals"),
    ("rubocop -A", "2 files inspected, 12 offenses detected, 2 offenses corrected"),
    ("phpunit", "#1 {main}\n  thrown in /srv/app/Cart.php on line 9"),
    ("composer run test", "Script phpunit handling the test event returned with error code 1"),
    ("php -l Cart.php", "Errors parsing Cart.php"),
    ("mix test", "1 doctest, 2 tests, 1 failure"),
    ("mix test", "== Compilation error in file lib/cart.ex =="),
    ("deno test", "error: Type checking failed."),
    ("deno lint", "Found 1 problem\nChecked 2 files"),
    ("bats test/cart.bats", "1..2\nnot ok 1 total\nok 2 tax"),
    ("git merge tax", "Please commit your changes or stash them before you merge.\nAborting"),
    ("git rebase main", "不能应用 1234567... Tax"),
]
PASSED = [
    ("mvn test", "[INFO] No tests to run.\n[INFO] Tests run: 2, Failures: 0\n[INFO] BUILD SUCCESS"),
    ("mvn package", "[INFO] No tests to run.\n[INFO] BUILD SUCCESS"),
    ("gradle test", "> Task :test NO-SOURCE\n> Task :cart:test\nBUILD SUCCESSFUL in 1s"),
    ("dotnet build", "    0 Error(s)\n\nTime Elapsed 00:00:01.00"),
    ("dotnet test", "测试运行成功。\n测试总数: 2"),
    ("ninja", "[3/4] Linking C executable cart\n[4/4] Linking C executable tax"),
    ("rubocop -A", "1 file inspected, 3 offenses detected, 3 offenses corrected"),
    ("phpunit", "OK, but incomplete, skipped, or risky tests!\nTests: 2, Assertions: 1, Skipped: 1."),
    ("bats test/cart.bats", "1..2\nERROR: retrying\nok 1 total\nok 2 tax"),
    ("git rebase main", "成功变基并更新 refs/heads/tax。"),
]


@pytest.mark.parametrize(("line", "output"), FAILED)
def test_the_last_lines_of_a_failure_show_it(line, output):
    assert run(f"{line} 2>&1 | tail -3", output)[0].result == "failed"


@pytest.mark.parametrize(("line", "output"), PASSED)
def test_a_success_needs_no_exit_code(line, output):
    assert run(f"{line} 2>&1 | tail -20", output)[0].result == "passed"


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("mvn test", "[INFO] No tests to run.\n[INFO] BUILD SUCCESS"),
        ("./gradlew test", "> Task :test NO-SOURCE\n\nBUILD SUCCESSFUL in 1s"),
        ("dotnet test", "Cart.dll 中没有可用测试。"),
        ("meson test", "No tests defined."),
        ("mix test", "There are no tests to run"),
        ("phpunit", "WARNINGS!\nTests: 1, Assertions: 0, Warnings: 1."),
        ("bats test", "1..0"),
    ],
)
def test_a_run_without_tests_is_no_pass(line, output):
    assert run(line, output)[0].verdict.rule == "no tests ran"


@pytest.mark.parametrize(
    ("line", "output", "result"),
    [
        ("dotnet test", DOTNET_PASSED, "unknown"),
        ("dotnet test tests/Tax.Tests", DOTNET_PASSED, "passed"),
        ("mix test", "2 tests, 0 failures", "unknown"),
        ("mix test test/tax_test.exs", "2 tests, 0 failures", "passed"),
        ("bats test", "ok 8 tax", "unknown"),
        ("deno lint", "Checked 2 files", "unknown"),
    ],
)
def test_the_last_part_does_not_speak_for_those_cut_off(line, output, result):
    assert run(f"{line} 2>&1 | tail -1", output)[0].result == result


def test_warnings_that_fill_a_head_are_no_pass():
    output = "cart.c: In function 'f':\ncart.c:1:9: warning: unused variable 'u'\n"
    assert run("gcc -Wall cart.c 2>&1 | head -2; ls", output)[0].result == "unknown"


def test_a_refused_switch_is_not_put_down_to_the_pull():
    output = "error: Your changes would be lost\nPlease commit your changes or stash them before you switch branches."
    assert states("git checkout main && git pull", output, 1)["git checkout main"] != "passed"


def test_configuring_does_not_take_the_place_of_a_build():
    assert not covers(run("cmake -B out")[0], run("cmake --build out", "", 2)[0])


@pytest.mark.parametrize(
    ("line", "error", "after"),
    [
        (
            "mvn compile",
            "[ERROR] /srv/app/Cart.java:[2,8] cannot find symbol",
            "[ERROR] -> [Help 1]\n[ERROR] Re-run Maven using the -X switch\n[ERROR] For more information, read on",
        ),
        ("dotnet test", "Failed CartTests.Total [3 ms]", "Expected: 3\nActual:   2"),
        ("dotnet build", "Cart.cs(2,8): error CS0103: no 'tax'", "Build FAILED.\n1 Error(s)\nFailed to build"),
        ("ninja", "cart.c:(.text+0xa): undefined reference to `tax'", "FAILED: cart\ncollect2: error: ld returned 1"),
        ("ctest", "cart: cart.c:2: main: Assertion `tax' failed.", "1 tests failed\nThe tests FAILED:\nErrors"),
        ("cargo test", "left: 2", "right: 3\ntest total ... FAILED"),
    ],
)
def test_the_cause_in_a_long_output_has_the_error(line, error, after):
    assert error in run(line, f"{CHATTER}{error}\n{after}", 1)[0].cause(4)


def test_warnings_do_not_push_the_error_out_of_the_cause():
    warnings = "".join(f"cart.c:{number}:9: warning: unused variable\n" for number in range(20))
    assert "cart.c:30:1: error: no tax" in run("make", f"{warnings}cart.c:30:1: error: no tax", 2)[0].cause()


@pytest.mark.parametrize("logged", ["Parse error: bad input", "Fatal error: no route", "  Failed to fetch user [404]"])
def test_a_line_that_a_passing_test_logs_is_no_other_tools_failure(logged):
    assert (
        run("npm test 2>&1 | tail -30", f"{logged}\n Test Files  1 passed (1)\n      Tests  3 passed (3)")[0].result
        == "passed"
    )


def test_a_workflow_that_configured_and_did_not_build_failed():
    output = "-- Build files have been written to: out\nninja: build stopped: subcommand failed."
    assert run("cmake --workflow --preset d 2>&1 | tail -30", output)[0].result == "failed"


def test_cmake_settles_the_error_that_make_met():
    assert makes_good(run("cmake --build .")[0], run("make", "a.c:1:2: error: no tax", 2)[0])


def test_only_phps_own_option_asks_for_a_check_of_syntax():
    assert run("php vendor/bin/phpstan analyse -l 5")[0].program.name == "phpstan"
    assert run("make lint 2>&1 | tail -30", "No syntax errors detected in a.php")[0].result != "failed"
