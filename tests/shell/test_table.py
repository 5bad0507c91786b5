"""Every row of the table, by its own example."""

import pytest
from support.shell import run, touches

from hist_bridge.model import Shell
from hist_bridge.shell.flow import flow_of
from hist_bridge.shell.table import _table, rows, wording


def having(column):
    chosen = [row for row in rows().values() if column in row.example]
    return pytest.mark.parametrize("row", chosen, ids=[row.name for row in chosen])


def test_no_row_lacks_an_example_of_its_own():
    lines = [row.example["line"] for row in rows().values()]
    assert len(set(lines)) == len(lines)


@pytest.mark.parametrize("name", _table()["wording"])
def test_each_wording_finds_its_example_and_no_plain_line(name):
    assert wording(name).search(f"\n{_table()['wording'][name]['example']}\n")
    assert not wording(name).search("\nPacked three crates.\n")


@having("line")
def test_its_line_is_known_by_it(row):
    assert flow_of(row.example["line"], Shell.POSIX).invocations[0].program.row is row


@having("fails")
def test_its_words_of_failure_need_no_exit_code(row):
    step = run(f"{row.example['line']} 2>&1 | tail -20 && ./next.sh", row.example["fails"])[0]
    # Of `cd`, only what follows it is a step.
    assert step.verdict.result == "failed" or row.role == "cd"


@having("passes")
def test_its_success_needs_no_exit_code(row):
    assert run(f"{row.example['line']} 2>&1 | tail -20", row.example["passes"])[0].verdict.result == "passed"


@having("touches")
def test_what_it_does_to_files(row):
    assert touches(row.example["line"]) == [row.example["touches"]]
