import pytest

from hist_bridge.handoff.programs import Effect
from hist_bridge.handoff.shell import parse
from hist_bridge.handoff.steps import is_plain_read, steps_of


def words(line):
    return [[command.words for command in pipeline.commands] for pipeline in parse(line)]


def test_operators_inside_quotes_and_substitutions_are_text():
    assert words("""echo 'a && b' "c | $(d; e)" && ls # rm x""") == [[["echo", "a && b", "c | $(d; e)"]], [["ls"]]]


def test_a_line_goes_on_after_a_backslash_or_an_operator():
    assert words("pytest \\\n  -q |\n tail &&\n ls") == [[["pytest", "-q"], ["tail"]], [["ls"]]]


def test_a_heredoc_is_data_however_its_quotes_fall():
    first, second = parse("cat > notes.md <<'END'\nit's > rm -rf (x\nEND\nmake docs")
    assert (first.commands[0].writes, first.commands[0].heredoc) == (["notes.md"], "it's > rm -rf (x")
    assert second.text == "make docs"


def test_a_message_given_through_a_heredoc_is_one_word():
    line = 'git commit -m "$(cat <<\'EOF\'\nSay "hi" :)\n\nBody\nEOF\n)" && git push'
    assert words(line) == [[["git", "commit", "-m", 'Say "hi" :)\n\nBody']], [["git", "push"]]]


@pytest.mark.parametrize(
    ("line", "writes"),
    [
        ("a > x 2> y", ["x"]),
        ("a 2>&1 >>x", ["x"]),
        ("a &> x", ["x"]),
        ("a >&2", []),
        ("grep '>' x", []),
        ('python -c "print(1 << 3, 2 > 1)"', []),
        ("diff <(a) <(b)", []),
    ],
)
def test_only_redirected_output_is_a_write(line, writes):
    assert parse(line)[0].commands[0].writes == writes


@pytest.mark.parametrize(
    "line",
    [
        "CI=1 env -u X pytest -q",
        "uv run --with rich python3.12 -m pytest -q",
        "timeout -k 5 60 .venv/bin/pytest -q",
        "mise exec python@3.12 -- pytest -q",
        "docker compose exec -T -e A=1 web pytest -q",
        "bash -lc 'pytest -q'",
        r".venv\Scripts\python.exe -m pytest -q",
        "if true; then pytest -q; fi",
    ],
)
def test_wrappers_are_taken_off(line):
    assert steps_of(line)[-1].words == ["pytest", "-q"]


@pytest.mark.parametrize(
    ("line", "effect"),
    [
        ("git -C api log --oneline", Effect.READS),
        ("git branch -a", Effect.READS),
        ("git config user.name", Effect.READS),
        ("gh pr view 3 --json title | python -c 'import sys'", Effect.READS),
        ("curl -s localhost/health", Effect.READS),
        ("find . -name '*.py' | xargs grep -l x", Effect.READS),
        ("gofmt -l .", Effect.READS),
        ("pytest --version", Effect.READS),
        ("python -c 'import shop'", Effect.TRIES),
        ("python seed.py", Effect.UNKNOWN),
        ("curl -X POST localhost/reset", Effect.UNKNOWN),
        ("git branch -D old", Effect.CHANGES),
        ("git stash", Effect.CHANGES),
        ("npm ci", Effect.CHANGES),
        ("npm run ci", Effect.CHECKS),
        ("npm install left-pad", Effect.CHANGES),
        ("psql -c 'drop table carts'", Effect.CHANGES),
        ("find . -name '*.py' -exec sed -i s/a/b/ {} +", Effect.EDITS),
        ("ruff format .", Effect.EDITS),
        ("ruff format --check .", Effect.CHECKS),
    ],
)
def test_effects(line, effect):
    assert [step.effect for step in steps_of(line)] == [effect]


def test_cd_lasts_until_its_subshell_ends():
    assert [s.folder for s in steps_of("cd a; (cd b && make); make") if s.program == "make"] == ["a/b", "a"]


@pytest.mark.parametrize("line", ["cat a > b", "ls; rm a", "ls | xargs rm", "grep x a && make", "cat <<EOF", "lsx"])
def test_the_shortcut_for_reads_passes_over_nothing_else(line):
    assert not is_plain_read(line)
    assert is_plain_read("grep -n 'a|b' src | head -3")
