"""Loads `programs.toml`, the one table of what is known about programs. Its head explains the columns."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hist_bridge.shell.facts import Nature, Purpose

ANY = "*"
_WORD_LISTS = ("valued", "filters", "switches", "modes", "ignored", "fails_early")


@dataclass(slots=True, eq=False)
class Row:
    name: str
    commands: list[str]
    example: dict[str, str]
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
    unstarted: str = ""
    harmless: str = ""
    partial: bool = False
    complains: bool = False
    builds: str = ""
    unbuilt: str = ""


class Spelling(NamedTuple):
    subcommands: list[str]
    row: Row


class Cmdlets(NamedTuple):
    aliases: dict[str, str]
    switches: list[str]


@cache
def _table() -> dict[str, Any]:
    import tomllib

    return tomllib.loads(Path(__file__).with_name("programs.toml").read_text(encoding="utf-8"))


def _columns(name: str) -> dict[str, Any]:
    own = dict(_table()["program"][name])
    return _columns(own.pop("like")) | {"when": ""} | own if "like" in own else own


@cache
def rows() -> dict[str, Row]:
    found = {}
    for name in _table()["program"]:
        columns = _columns(name)
        columns |= {key: frozenset(columns[key].split()) for key in _WORD_LISTS if key in columns}
        columns["commands"] = [command.strip() for command in columns["commands"].split(",")]
        if "purpose" in columns:
            columns |= {"purpose": Purpose(columns["purpose"]), "nature": "checks"}
        columns["nature"] = Nature[columns.get("nature", "runs").upper()]
        row = found[name] = Row(name, **columns)
        row.valued |= row.filters | row.modes
    return found


@cache
def spellings() -> dict[str, list[Spelling]]:
    """By program, the most particular first."""
    found: dict[str, list[Spelling]] = {}
    for row in rows().values():
        for command in row.commands:
            program, *subcommands = command.split()
            found.setdefault(program, []).append(Spelling(subcommands, row))
    for each in found.values():
        each.sort(key=lambda spelling: (-len(spelling.subcommands), not spelling.row.when))
    return found


@cache
def plain_reads() -> re.Pattern[str]:
    """Matches the commonest lines that only read, once quoted text and harmless redirections are taken out."""
    commands = [
        " ".join([name, *subcommands])
        for name, known in spellings().items()
        for subcommands, row in known
        if row.nature <= Nature.READS and not row.role.startswith("wrapper")
        if all(other.nature <= Nature.READS for words, other in known if words[: len(subcommands)] == subcommands)
    ]
    command = rf"(?:{'|'.join(map(re.escape, commands))}|sed -n(?! -))(?: [^;&|<>$`(\n]*)?"
    return re.compile(rf"{command}(?:(?:[;\n]|&&|\|\|?)\s*{command})*")


@cache
def task_words() -> dict[str, str]:
    """What each word in a task's name says that the task is for."""
    return {word: meaning for meaning, words in _table()["tasks"].items() for word in words.split()}


@cache
def cmdlets() -> Cmdlets:
    powershell = _table()["powershell"]
    aliases = {alias: cmdlet for cmdlet, names in powershell["aliases"].items() for alias in names.split()}
    return Cmdlets(aliases, powershell["switches"].split())


@cache
def wording(name: str) -> re.Pattern[str]:
    return line_pattern(_table()["wording"][name]["pattern"])


@cache
def line_pattern(pattern: str) -> re.Pattern[str]:
    """For text that starts with a line feed. That stands in for `^`, since a search can skip ahead to a character."""
    return re.compile(re.sub(r"(?<![\[\\])\^", r"\\n", pattern), re.MULTILINE)
