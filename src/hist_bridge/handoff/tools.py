"""The one table of test, build and lint tools. To teach the card another, add a row.

Patterns are searched for in the output with `^` and `$` matching at each line. They are compiled on first use.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Purpose(StrEnum):
    TEST = "test"
    BUILD = "build"
    LINT = "lint"


@dataclass(frozen=True, slots=True, eq=False)
class Tool:
    commands: tuple[str, ...]  # How it is called, once wrappers such as `npx` and `python -m` are taken off.
    purpose: Purpose
    failed: str  # A line that only a failed run prints.
    passed: str = ""  # A line that, with none of the above, shows success. Without one, success is silent.
    filters: str = ""  # Options whose value narrows the run.
    valued: str = ""  # Other options with a value, which must not be taken for a path.
    partial: bool = False  # Whether `passed` can be printed for one part while another part fails.
    proves: str = ""  # The first command of a tool that must succeed for this one to.
    unbuilt: str = ""  # A failure that only says that the build named in `proves` is broken.
    family: str = ""  # Tools of a family run the same checks.

    @property
    def name(self) -> str:
        return self.family or self.commands[0]


TEST, BUILD, LINT = Purpose
_SOME = r"\b[1-9]\d{0,6}"
_GO_ERROR = r"^(?:vet: )?\S{1,300}\.go:\d+:\d+: "
_RUST_ERROR = r"^error(?:\[E\d+\])?: "
_CARGO_VALUED = "--features -F --target --profile -j --manifest-path -D -W -A --test-threads"
_JS_FILTERS = "-t --testNamePattern --testPathPattern --testPathPatterns --project -g --grep --shard"
_JS_VALUED = "-c --config --reporter --maxWorkers --workers --timeout --testTimeout --retries -r --require"

TOOLS = (
    Tool(
        ("pytest", "py.test"), TEST,
        failed=rf"^[= ]{{0,80}}(?:\d+ \w+, ){{0,6}}{_SOME} (?:failed|errors?)(?:,| in |[ =]*$)"
        r"|^(?:FAILED|ERROR) \S{1,300}(?:::|\.py)",
        passed=r"^[= ]{0,80}\d+ passed\b",
        filters="-k -m --deselect --ignore",
        valued="-n -p -c -o -W --tb --maxfail --cov --cov-report --timeout --durations --rootdir --color",
        family="python tests",
    ),
    Tool(
        ("unittest", "manage.py test"), TEST,
        failed=r"^FAILED \((?:failures|errors)=|^(?:FAIL|ERROR): \w+ \(",
        passed=r"^OK(?: \(.{0,80}\))?$",
        filters="-k -p", valued="-t --settings", family="python tests",
    ),
    Tool(
        ("jest", "react-scripts test"), TEST,
        failed=rf"^(?:Tests|Test Suites): +{_SOME} failed|^ ?FAIL +\S+\.[cm]?[jt]sx?\b",
        passed=r"^Tests: +(?:\d+ (?:skipped|todo), ){0,2}\d+ passed",
        filters=_JS_FILTERS, valued=_JS_VALUED,
    ),
    Tool(
        ("vitest",), TEST,
        failed=rf"^ *(?:Tests|Test Files) +{_SOME} failed|^ *Errors +{_SOME} error|^ FAIL +\S",
        passed=r"^ *Tests +\d+ passed",
        filters=_JS_FILTERS, valued=_JS_VALUED,
    ),
    Tool(
        ("node --test", "tsx --test"), TEST,
        failed=rf"^[#ℹ] fail {_SOME}|^not ok \d|^✖ failing tests", passed=r"^[#ℹ] fail 0",
        filters="--test-name-pattern", valued="--import --test-reporter",
    ),
    Tool(("mocha",), TEST, rf"^ +{_SOME} failing", r"^ +\d+ passing", _JS_FILTERS, _JS_VALUED, partial=True),
    Tool(("playwright test",), TEST, rf"^ +{_SOME} failed$", r"^ +\d+ passed \(", _JS_FILTERS, _JS_VALUED),
    Tool(("bun test",), TEST, rf"^ *{_SOME} fail$|^\(fail\) ", r"^ *0 fail$", _JS_FILTERS, _JS_VALUED),
    Tool(("deno test",), TEST, r"^FAILED \| \d+ passed", r"^ok \| \d+ passed", "--filter"),
    Tool(
        ("go test", "gotestsum"), TEST,
        failed=r"^FAIL(?:$|\t| +\S+ +(?:\[|[\d.]+s))|^ *--- FAIL: |^panic: "
        r"|^# \S+ \[\S+\.test\]|^DONE \d+ tests.{0,40} \d+ (?:failure|error)",
        passed=r"^ok\s+\S+\s+(?:\(cached\)|[\d.]+s)|^PASS$|^DONE \d+ tests",
        filters="-run -skip -bench", valued="-count -timeout -tags -coverprofile -p -parallel -benchtime --format",
        partial=True, proves="go build",
    ),
    Tool(
        ("cargo test", "cargo nextest"), TEST,
        failed=r"^test result: FAILED|^error: (?:test|could not compile)|^error\[E\d+\]|^test \S+ \.\.\. FAILED",
        passed=r"^test result: ok|^ +Summary .{0,60} passed",
        filters="-p --package --test --bin", valued=_CARGO_VALUED, partial=True, proves="cargo build",
    ),
    Tool(("rspec",), TEST, rf"^\d+ examples?, {_SOME} failure", r"^\d+ examples?, 0 failures", "-e --tag", "-f"),
    Tool(("phpunit", "pest", "php artisan test"), TEST, r"^(?:FAILURES|ERRORS)!", r"^OK \(\d+ test", "--filter", "-c"),
    Tool(("dotnet test",), TEST, r"^Failed! +- ", r"^Passed! +- ", "--filter", "-c -v", True, "dotnet build"),
    Tool(("ctest",), TEST, rf"tests passed, {_SOME} tests? failed", r"^100% tests passed", "-R -L", "-j --test-dir"),
    Tool(("swift test",), TEST, rf"tests?, with {_SOME} failure", r"tests?, with 0 failures", "--filter", partial=True),
    Tool(("flutter test", "dart test"), TEST, r"Some tests failed\.", r"All tests passed!", "--name"),
    Tool(("mix test",), TEST, rf"\d tests?, {_SOME} failure", r"\d tests?, 0 failures", "--only"),
    Tool(("go build",), BUILD, _GO_ERROR, valued="-o -tags -ldflags"),
    Tool(
        ("cargo build", "cargo check"), BUILD, _RUST_ERROR, r"^ +Finished ", "-p --package --bin", _CARGO_VALUED
    ),
    Tool(("tsc", "vue-tsc", "tsgo"), BUILD, r"\berror TS\d+: ", filters="-p --project", valued="--target --outDir"),
    Tool(
        ("vite build", "next build", "webpack"), BUILD,
        failed=r"^error during build|Failed to compile|Build failed|^Type error: |compiled with \d+ error",
        passed=r"✓ built in |[Cc]ompiled successfully", valued="--mode --config", partial=True,
    ),
    Tool(("dotnet build",), BUILD, r"^Build FAILED|: error [A-Z]+\d+", r"^Build succeeded", valued="-c -v"),
    Tool(
        ("xcodebuild", "swift build"), BUILD,
        failed=r"\*\* (?:BUILD|TEST) FAILED|\.swift:\d+:\d+: error", passed=r"\*\* \w+ SUCCEEDED|^Build complete",
        valued="-scheme -project -workspace -destination -configuration -sdk -c",
    ),
    Tool(
        ("cmake --build", "ninja"), BUILD, r"^ninja: build stopped|:\d+:\d+: (?:fatal )?error: ", r"Built target ",
        valued="-j -C", partial=True,
    ),
    Tool(("py_compile", "compileall"), BUILD, r"^(?:Syntax|Indentation)Error"),
    Tool(
        ("ruff check",), LINT,
        failed=rf"^Found {_SOME} errors?(?:\.| \(\d+ fixed, [1-9])|^\S{{1,300}}\.pyi?:\d+:\d+: [A-Z]+\d+ ",
        passed=r"^All checks passed|fixed, 0 remaining", filters="--select", valued="--config --output-format --ignore",
    ),
    Tool(("ruff format", "black"), LINT, r"^[Ww]ould reformat", r"already formatted|left unchanged", partial=True),
    Tool(("ty check",), LINT, r"^error\[[a-z-]+\]", r"^All checks passed"),
    Tool(("flake8", "pylint"), LINT, r"^\S{1,300}\.py:\d+:\d+: [A-Z]+\d+", valued="--max-line-length"),
    Tool(
        ("mypy",), LINT,
        failed=rf"^Found {_SOME} errors? in |^\S{{1,300}}\.pyi?:\d+(?::\d+)?: error: ", passed=r"^Success: no issues",
        filters="-p -m", valued="--config-file --python-version",
    ),
    Tool(("pyright", "basedpyright"), LINT, rf"^{_SOME} errors?, \d+ warning", r"^0 errors, ", valued="-p"),
    Tool(
        ("eslint", "next lint"), LINT, rf"problems? \({_SOME} error|^ +\d+:\d+ +[Ee]rror\b|too many warnings",
        valued="-c --config --ext --max-warnings -f --format",
    ),
    Tool(("biome check", "biome lint"), LINT, rf"^Found {_SOME} errors?\.", r"^Checked \d+ file", partial=True),
    Tool(("prettier",), LINT, r"Code style issues", r"All matched files use"),
    Tool(("go vet", "staticcheck"), LINT, _GO_ERROR, valued="-tags", proves="go build", unbuilt="^vet: "),
    Tool(("golangci-lint run",), LINT, rf"^{_SOME} issues?:|{_GO_ERROR}", r"^0 issues\.", valued="-c --timeout"),
    Tool(
        ("cargo clippy",), LINT, _RUST_ERROR, r"^ +Finished ", "-p --package", _CARGO_VALUED,
        proves="cargo build", unbuilt=r"^error\[E\d+\]",
    ),
    Tool(("cargo fmt",), LINT, r"^Diff in "),
    Tool(("rubocop",), LINT, rf"inspected, {_SOME} offense", r"no offenses detected"),
    Tool(("bash -n", "sh -n", "node --check"), LINT, r"syntax error|^SyntaxError"),
    Tool(("shellcheck",), LINT, r"\^-* SC\d+"),
    Tool(("pre-commit run",), LINT, r"\.{5}Failed$", r"\.{5}Passed$", partial=True),
)  # fmt: skip


@dataclass(frozen=True, slots=True, eq=False)
class Runner:
    """A program that runs named tasks. A task is a check if its name says so, and any tool may speak in its output."""

    commands: tuple[str, ...]
    failed: str
    passed: str = ""
    filters: str = ""
    valued: str = ""
    default: str = ""  # The task that runs when none is named.
    many: bool = False  # Whether every operand is a task; if not, those after the first are its arguments.


RUNNERS = (
    Runner(
        ("npm", "pnpm", "yarn", "bun", "turbo", "nx", "deno task", "composer"),
        failed=r"^npm (?:ERR!|error) |ELIFECYCLE|ERR_PNPM_|^error Command failed|^error: script .{1,80} exited",
        filters=f"--filter -F -w --workspace --prefix -C --dir --cwd {_JS_FILTERS}", valued=_JS_VALUED,
    ),
    Runner(("make",), r"^g?make(?:\[\d+\])?: \*\*\* ", filters="-C", valued="-j -f", default="build", many=True),
    Runner(("mise", "just", "task", "rake", "poe"), r"ERROR task failed|^error: Recipe |^task: Failed|^rake aborted"),
    Runner(("tox", "nox"), r"evaluation failed|Session \S+ failed", r"congratulations", "-e -s", default="test"),
    Runner(
        ("mvn", "mvnw"), r"BUILD FAILURE|^\[ERROR\] (?:Tests run|Failed to execute|COMPILATION)", r"BUILD SUCCESS",
        filters="-pl -Dtest -f", valued="-P -T -s", many=True,
    ),
    Runner(
        ("gradle", "gradlew", "gradlew.bat"), r"^BUILD FAILED|^FAILURE: |^> Task \S+ FAILED", r"^BUILD SUCCESSFUL",
        filters="--tests -p -x", many=True,
    ),
)  # fmt: skip

TASK_WORDS = {
    TEST: "test tests spec e2e unit integration coverage verify ci",
    LINT: "lint check checks typecheck types tsc vet clippy eslint mypy ruff validate analyze",
    BUILD: "build compile assemble package all",
}
"""The words of a task's name that make it a check."""
