"""Loads what is known about programs: `programs.toml` has a row for each, `wording.toml` what holds for many."""

import re
import tomllib
from dataclasses import dataclass, fields
from enum import IntEnum, StrEnum
from functools import cache
from pathlib import Path
from typing import Any

ANY = "*"
Purpose = StrEnum("Purpose", "TEST BUILD LINT")  # Of a check.


class Nature(IntEnum):
    """What a program is for, in rising order of interest to the next agent."""

    IDLE = 0  # cd, echo, sleep.
    READS = 1
    CHORE = 2  # It leaves nothing worth reporting: `git add`, `mkdir`, `kill`, a dry run.
    RUNS = 3  # A script, inline code, or a program that the table does not know.
    CHANGES = 4  # Something other than the project's files: a branch, a package, a service.
    EDITS = 5
    CHECKS = 6


@dataclass(slots=True, eq=False)
class Row:
    name: str
    commands: str = ""
    nature: Nature = Nature.RUNS
    purpose: Purpose | None = None
    when: str = ""
    role: str = ""
    action: str = ""
    files: str = ""
    valued: frozenset[str] = frozenset()
    filters: frozenset[str] = frozenset()
    switches: frozenset[str] = frozenset()
    modes: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()
    fails_early: frozenset[str] = frozenset()
    failed: str = ""
    passed: str = ""
    empty: str = ""
    harmless: str = ""
    partial: bool = False
    complains: bool = False
    builds: str = ""
    unbuilt: str = ""


@cache
def table(name: str = "programs") -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


CHANGING = (Nature.CHANGES, Nature.EDITS)
WORDS: dict[str, frozenset[str]] = {name: frozenset(words) for name, words in table()["words"].items()}


def _columns(name: str) -> dict[str, Any]:
    own = {key: value for key, value in table()["program"][name].items() if key != "example"}
    return _columns(own.pop("like")) | {"when": ""} | own if "like" in own else own


@cache
def row_named(name: str) -> Row:
    columns = _columns(name)
    columns |= {e.name: frozenset(columns.get(e.name, "").split()) for e in fields(Row) if e.default == frozenset()}
    row = Row(name, **columns)
    row.purpose = row.purpose and Purpose(row.purpose)
    row.nature = Nature.CHECKS if row.purpose else Nature[columns.get("nature", "runs").upper()]
    row.valued |= row.filters | row.modes
    return row


@cache
def spellings() -> dict[str, list[tuple[list[str], Row]]]:
    """By program: subcommands with their row, the most particular first."""
    found: dict[str, list[tuple[list[str], Row]]] = {}
    pairs = [(each.split(), row) for row in map(row_named, table()["program"]) for each in row.commands.split(",")]
    for words, row in sorted(pairs, key=lambda pair: (-len(pair[0]), not pair[1].when)):
        found.setdefault(words[0], []).append((words[1:], row))
    return found


@cache
def wording(name: str) -> re.Pattern[str]:
    return line_pattern(table("wording")[name]["pattern"])


@cache
def line_pattern(pattern: str) -> re.Pattern[str]:
    """For text that starts with a line feed. That stands in for `^`, since a search can skip ahead to a character."""
    return re.compile(re.sub(r"(?<![\[\\])\^", r"\\n", pattern or r"\A(?!)"), re.MULTILINE)
