"""What a command is, by its words alone."""

import pytest
from support.shell import run

from hist_bridge.shell.git import commit_of
from hist_bridge.shell.reruns import scope_of
from hist_bridge.shell.table import Nature


@pytest.mark.parametrize(
    "line",
    [
        "CI=1 env -u X A=1 pytest -q",
        "uv run --with rich python3.12 -m pytest -q",
        "timeout -k 5 60 .venv/bin/pytest -q",
        "mise exec python@3.12 -- pytest -q",
        "docker compose exec -T -e A=1 web pytest -q",
        "bash -lc 'pytest -q'",
        "bash <<'END'\npytest -q\nEND",
        r".venv\Scripts\python.exe -X utf8 -m pytest -q",
        "if true; then pytest -q; fi",
        "RUN='pytest -q'; $RUN",
        "rtk proxy pytest -q",
        'check() { pytest "$@"; }; check -q',
        "out=$(pytest -q)",
    ],
)
def test_wrappers_are_taken_off(line):
    (step,) = run(line)
    assert (step.action, scope_of(step).is_whole, step.result) == ("python tests", True, "passed")


@pytest.mark.parametrize(
    ("line", "nature"),
    [
        ("git branch -a --contains main", Nature.READS),
        ("git config user.name", Nature.READS),
        ("git stash list", Nature.READS),
        ("git --exec-path", Nature.READS),
        ("aws elbv2 delete-listener --listener-arn web", Nature.CHANGES),
        ("gh pr view 3 --json title | python -c 'import sys'", Nature.READS),
        ("find . -name '*.py' | xargs grep -l x", Nature.READS),
        ("gofmt -l .", Nature.READS),
        ("pytest --version", Nature.READS),
        ("npm view history", Nature.READS),
        ("tracker show 12", Nature.READS),
        ("ls test", Nature.READS),
        ("python migrate.py up --dry-run", Nature.CHORE),
        ("python seed.py", Nature.RUNS),
        ("npm run dev", Nature.RUNS),
        ("git config user.name Ann", Nature.CHANGES),
        ("git checkout test", Nature.CHANGES),
        ("git checkout -b release/1.2", Nature.CHANGES),
        ("npm ci", Nature.CHANGES),
        ("npm install history", Nature.CHANGES),
        ("psql -c 'drop table carts'", Nature.CHANGES),
        ("cat a > b", Nature.EDITS),
        ("mise run fmt", Nature.EDITS),
        ("npm run ci", Nature.CHECKS),
        ("ruff format --check .", Nature.CHECKS),
        ("helm test shop", Nature.CHECKS),
        ("python manage.py test", Nature.CHECKS),
        ("./run_tests.sh", Nature.CHECKS),
    ],
)
def test_natures(line, nature):
    assert [step.nature for step in run(line)] == [nature]


def test_cd_lasts_until_its_subshell_ends():
    steps = run("cd a; (cd b && make); make; git -C ../c pull; cd -; make")
    assert [step.folder for step in steps] == ["/srv/app/a/b", "/srv/app/a", "/srv/app/c", "/srv/app"]


def test_operators_inside_quotes_heredocs_and_comments_are_text():
    line = """grep 'a && b' "c | d" # rm x\ncat <<'E' 2>&1 | wc -l\nit's > rm -rf (x\nE\nmake docs"""
    assert [step.action for step in run(line)] == ["grep", "cat", "docs"]


def test_the_path_that_stands_for_a_temporary_file_is_never_shown():
    assert run('T=$(mktemp); ./seed "$T"')[-1].text == './seed "$T"'


def test_inline_code_keeps_its_lines():
    (step,) = run("python - <<'END' 2>&1 | tail\nfit(2025)\nEND")
    assert step.program.code
    assert "fit(2025)" in step.text


def test_a_wide_character_after_a_brace_never_reaches_the_grammar():
    line = "git commit -m '显示 {用户}' {\U00031860,b}"
    (step,) = run(line)
    assert (step.text, commit_of(step).subject) == (line, "显示 {用户}")


def test_a_script_that_serves_the_tests_is_no_test():
    assert [bool(run(f"./{name}.sh up")[0].purpose) for name in ("test-harness", "test_database")] == [False, True]
