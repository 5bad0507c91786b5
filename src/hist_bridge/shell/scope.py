"""What a check takes in, so that a later run can be set against an earlier one."""

from __future__ import annotations

import posixpath
import re
from itertools import pairwise
from typing import NamedTuple

from hist_bridge.shell.programs import Program, join_path

_TEST_FOLDERS = ("test", "tests", "spec", "__tests__")
_GENERAL_TASKS = ("test", "tests", "lint", "build", "check", "ci", "verify", "all")
_BY_PART_OF_NAME = ("-run", "-k", "-t", "-g", "--grep", "--testNamePattern")
_ONLY = "\0"  # Ends the path of a Go package, which does not take in those below it.


class Scope(NamedTuple):
    """Two commands that differ only in wrappers, pipes or harmless options have the same scope."""

    names: frozenset[str]  # The tool's, or the tasks'.
    folder: str
    paths: frozenset[str]  # Each ends in a slash.
    filters: frozenset[str]
    modes: frozenset[str]

    @property
    def is_narrowed(self) -> bool:
        return bool(self.filters) or self.paths != {f"{self.folder}/"}

    def includes(self, other: Scope) -> bool:
        """A task `lint` is taken to run `lint:css`. A task `test` often leaves out `test:e2e`."""
        named = all(name in self.names or (name.startswith("lint:") and "lint" in self.names) for name in other.names)
        return named and self.spans(other)

    def spans(self, other: Scope) -> bool:
        """Whether its paths and options leave out nothing that the other's take in."""
        if not self.modes >= other.modes or not all(_lets_through(each, other.filters) for each in self.filters):
            return False
        if not other.is_narrowed and any(self.paths == {f"{other.folder}/{name}/"} for name in _TEST_FOLDERS):
            return True
        return all(path.startswith(tuple(self.paths)) for path in other.paths)


def _lets_through(own: str, others: frozenset[str]) -> bool:
    """`-run Cart` takes in `-run CartTotal|CartTax`."""
    option, _, value = own.partition("=")
    if own in others or option not in _BY_PART_OF_NAME or not re.fullmatch(r"\w+(?:\|\w+)*", value):
        return own in others
    chosen = [each.partition("=")[2] for each in others if each.startswith(f"{option}=") and " " not in each]
    return any(all(any(part in name for part in value.split("|")) for name in each.split("|")) for each in chosen)


def scope_of(program: Program, folder: str) -> Scope:
    row = program.row
    filters, modes = {program.package} - {""}, set()
    for word, following in pairwise([*program.arguments, ""]):
        name, equals, value = word.partition("=")
        if name in row.filters:
            filters.add(f"{name}={value if equals else following}")
        elif name in row.switches:
            filters.add(name)
        elif name in row.modes:
            modes.update((value if equals else following).split(","))
    operands = [word for word in program.operands if not word.isdigit()] or ["."]
    paths = frozenset(_path(folder, word, program) for word in operands)
    names = frozenset(task.lstrip(":") for task in program.tasks or [program.action])
    return Scope(names, folder, paths, frozenset(filters), frozenset(modes))


def likely_includes(later: Program, mine: Scope, earlier: Program, theirs: Scope) -> bool:
    if mine.filters - {"-short"}:
        return False
    mine = mine._replace(filters=frozenset())
    if any(re.search(r"\b(?:ci|all|full)$", task) for task in later.tasks):
        return mine._replace(modes=theirs.modes).spans(theirs)
    is_task_and_tool = bool(later.tasks) != bool(earlier.tasks) and is_general(later) and is_general(earlier)
    return (is_task_and_tool or mine.names == theirs.names) and mine.spans(theirs)


def is_general(program: Program) -> bool:
    """A tool, or a task such as `test` rather than `test:e2e`."""
    return not program.tasks or any(task in _GENERAL_TASKS for task in program.tasks)


def _path(folder: str, word: str, program: Program) -> str:
    """`./tests/test_a.py::Case` and `tests.test_a.Case` come out alike."""
    end = _ONLY if program.row.role == "go packages" and not word.endswith("...") else ""
    word = word.removesuffix("...").replace(".py::", "/").removesuffix(".py").replace("::", "/")
    if program.row.name == "unittest" and re.fullmatch(r"\w[\w.]*", word):
        word = word.replace(".", "/")
    return posixpath.join(join_path(folder, word or "."), end)
