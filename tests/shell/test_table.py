"""Every row of the table, by its own example."""

import pytest
from support.shell import run, touches

from hist_bridge.model import Shell
from hist_bridge.shell.flow import flow_of
from hist_bridge.shell.table import row_named, table, wording

EXAMPLES = {row_named(name): columns["example"] for name, columns in table()["program"].items()}


def having(column):
    chosen = [row for row, example in EXAMPLES.items() if column in example]
    return pytest.mark.parametrize("row", chosen, ids=[row.name for row in chosen])


def test_no_row_lacks_an_example_of_its_own():
    lines = [example["line"] for example in EXAMPLES.values()]
    assert len(set(lines)) == len(lines)


@pytest.mark.parametrize("name", table("wording"))
def test_each_wording_finds_its_example_and_no_plain_line(name):
    assert wording(name).search(f"\n{table('wording')[name]['example']}\n")
    assert not wording(name).search("\nPacked three crates.\n")


@having("line")
def test_its_line_is_known_by_it(row):
    assert flow_of(EXAMPLES[row]["line"], Shell.POSIX).invocations[0].program.row is row


@having("fails")
def test_its_words_of_failure_need_no_exit_code(row):
    step = run(f"{EXAMPLES[row]['line']} 2>&1 | tail -20 && ./next.sh", EXAMPLES[row]["fails"])[0]
    # Of `cd`, only what follows it is a step.
    assert step.result == "failed" or row.role == "cd"


@having("passes")
def test_its_success_needs_no_exit_code(row):
    assert run(f"{EXAMPLES[row]['line']} 2>&1 | tail -20", EXAMPLES[row]["passes"])[0].result == "passed"


@having("touches")
def test_what_it_does_to_files(row):
    assert touches(EXAMPLES[row]["line"]) == [EXAMPLES[row]["touches"]]
