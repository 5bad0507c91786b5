"""Whole cards, pinned. After a change that is meant, run `python tests/card/test_golden.py` and read the difference."""

import json
import re
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.cards import Talk

from hist_bridge.model import Answer, Change, Delegated, Kind, Outcome, Planned
from hist_bridge.text import Text

GOLDEN = Path(__file__).with_name("golden")
DOCS = Path(__file__).parents[2] / "docs" / "cards.md"
ORIGIN = Talk("Find out why invoices are a cent short.", "first").user("不要改数据库。")


def stopped_mid_task():
    """One of everything."""
    talk = Talk("Go on with that conversation.").load(ORIGIN).reply("Two ways:\n\n1. Round\n2. Carry\n\nWhich?")
    talk.user("2").call(Planned(Text("# Carry the cent\n\n1. Change split_total\n2. Test it")))
    talk.add(Kind.ANSWER, "", answers=(Answer(Text("Who gets it?"), Text("The first payer")),))
    talk.edit("split.py").edit("tests/test_split.py", change=Change.ADDED).shell("git mv util.py money.py")
    talk.shell("ruff check .", "All checks passed!").shell("pip install hypothesis").shell("./seed.sh")
    talk.shell("git commit -am 'Carry the cent'", "[cents 1a2b3c4] Carry the cent")
    talk.shell("gh pr create --title Cents", "https://code.example/shop/app/pull/7").reply("It is carried.")
    talk.aside("undone_work", Talk().edit("round.py")).user("Now the refunds.\nKeep the API as it is.")
    talk.todos(find="done", refunds="in progress", docs="pending").look("tax.py").reply("The tax is innocent.")
    talk.call(Delegated(), output="Only the refund job calls split_total. " * 6).edit("refund.py")
    talk.shell("pytest -q | tail -2", "FAILED tests/test_refund.py::test_twice - assert 1 == 0\n1 failed in 0.1s")
    talk.reply("A second refund pays the cent again.").shell("pytest -q -k test_twice", outcome=Outcome.INTERRUPTED)
    talk.shell("git push --force", outcome=Outcome.REFUSED).shell("npm run dev", "Started.", outcome=Outcome.RUNNING)
    talk.thinks("The cent is carried by the split, and again by the refund, which copies its rule. " * 3)
    return talk.shell("./refund --show 7", "paid twice").add(Kind.LIMIT, "Resets at 5pm.")


def crowded():
    """Too much of everything, so that it shows what gives way."""
    talk = Talk("Build the stock reports.").reply("Ok.").user("Bitte ohne pandas").todos(reports="in progress")
    for number in range(60):
        name = f"depot{number}"
        talk.reply(f"The report before {name} is done. " * 30 + "\n\nShall I go on?")
        talk.user(f"Now write the report for {name}, with its stock by week. " * (1 + 9 * (number % 3 == 0)))
        talk.edit(f"reports/{name}.py").shell(f"pytest tests/test_{name}.py", "2 passed in 0.1s")
        talk.shell(f"./fill {name}").shell(f"pip install {name}-client")
        talk.shell(f"git commit -am 'Report {name}'", f"[main {number:07}] Report {name}")
    return talk.shell("mypy", "a.py:1: error: No\nFound 1 error in 1 file", 1).reply("All are written. " * 100)


def forms(build):
    return {"md": build().text(ORIGIN) + "\n"} | (
        {"json": json.dumps(build().data(ORIGIN), indent=1, ensure_ascii=False) + "\n"} if build is not crowded else {}
    )


@pytest.mark.parametrize("build", [stopped_mid_task, crowded])
def test_the_card_is_as_pinned(build):
    for suffix, text in forms(build).items():
        assert text == (GOLDEN / f"{build.__name__}.{suffix}").read_text(encoding="utf-8")


def test_the_json_is_as_the_docs_say():
    block = DOCS.read_text(encoding="utf-8").split("```text\n")[1].split("```")[0]
    schema = {words[0]: words[1:] for words in map(str.split, re.split(r"\n(?=\w)", block))}
    met = set()

    def check(value, name):
        met.add(name)
        keys = {re.match(r"\w+", entry)[0]: entry for entry in schema[name]}
        assert set(value) == set(keys)
        for key, entry in keys.items():
            assert value[key] is not None or "?" in entry
            if ":" in entry and value[key]:
                for each in value[key] if entry.endswith("]") else [value[key]]:
                    check(each, entry.partition(":")[2].strip("[]"))

    check(stopped_mid_task().data(ORIGIN) | {"notices": [], "linkCall": ""}, "Card")
    assert met == set(schema)


if __name__ == "__main__":
    for build in (stopped_mid_task, crowded):
        for suffix, text in forms(build).items():
            (GOLDEN / f"{build.__name__}.{suffix}").write_text(text, encoding="utf-8", newline="\n")
