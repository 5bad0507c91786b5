"""Whether a later program takes the place of an earlier one."""

import posixpath
import re
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from hist_bridge.model import Shell
from hist_bridge.projects import are_nested, join_path, worktree_of
from hist_bridge.shell.flow import flow_of
from hist_bridge.shell.programs import Program, identify
from hist_bridge.shell.steps import Step
from hist_bridge.shell.table import ANY, WORDS, Nature, Purpose, Row, line_pattern, wording


class Scope(NamedTuple):
    """What a check takes in. Commands that differ only in wrappers, pipes or harmless options have the same."""

    row: Row
    names: set[str]  # The tool's, or the tasks'.
    paths: set[str]  # Each ends in a slash, or for a Go package, which takes in none below it, in "/.".
    filters: set[str]
    modes: set[str]
    is_whole: bool  # No path, filter or special task narrows it.

    def spans(self, other: "Scope") -> bool:
        """Whether its paths and options leave out nothing that the other's take in. `-run Cart` takes in `CartTax`."""
        for option, _, own in (each.partition("=") for each in self.filters - other.filters):
            theirs = next((each.partition("=")[2] for each in other.filters if each.startswith(f"{option}=")), "")
            is_by_name = option in WORDS["by-name"] and "not " not in own + theirs
            if not is_by_name or not all(any(part in name for part in own.split("|")) for name in theirs.split("|")):
                return False
        are_all_tests = other.is_whole and any(self.paths == {f"{p}{n}/"} for p in other.paths for n in WORDS["tests"])
        are_inside = all(any(_is_inside(path, own) for own in self.paths) for path in other.paths)
        return self.modes >= other.modes and (are_all_tests or are_inside)

    def includes(self, other: "Scope") -> bool:
        """A task `lint` is taken to run `lint:css`, and `lint:fix` to run `lint`. `test` may leave out `test:e2e`."""
        mine = {name.removesuffix(":fix") for name in self.names}
        mine |= {name for name in other.names for own in mine if wording("runs-too").fullmatch(f"{own} {name}")}
        return other.names <= mine and self.spans(other)


def _is_inside(path: str, outer: str) -> bool:
    """A worktree is another checkout, even in a folder of the main one."""
    return (path.startswith(outer) and "worktrees/" not in path[len(outer) :]) or fnmatchcase(path, outer)


@lru_cache(maxsize=256)
def _scope(program: Program, folder: str) -> Scope:
    row, filters, modes, paths = program.row, {program.package} - {""}, set[str](), set()
    for word, following in pairwise([*program.arguments, ""]):
        name, equals, value = word.partition("=")
        if name in row.filters or name in row.switches:
            filters.add(name if name in row.switches else f"{name}={value if equals else following}")
        modes.update((value if equals else following).split(",") if name in row.modes else ())
    folder = "/any" if not folder or program.package or (program.tasks and program.has("package")) else folder
    for word in [word for word in program.operands if not re.fullmatch(r"\d+|true|false", word)] or ["."]:
        # `./tests/test_a.py::Case` and `tests.test_a.Case` come out alike.
        path = word.removesuffix("...").replace(".py::", "/").removesuffix(".py").replace("::", "/")
        path = path.replace(".", "/") if row.name == "unittest" and re.fullmatch(r"\w[\w.]*", path) else path
        is_one_package = row.role == "go packages" and not word.endswith("...")
        paths.add(posixpath.join(join_path(folder, path or "."), "." * is_one_package))
    is_general = not program.tasks or not WORDS["general"].isdisjoint(program.tasks)
    is_whole = is_general and not filters and paths == {f"{folder}/"}
    return Scope(row, {name.lstrip(":") for name in program.tasks or [program.action]}, paths, filters, modes, is_whole)


def scope_of(step: Step) -> Scope:
    return _scope(step.program, step.folder)


def _tools_run(task: Step) -> list[Scope]:
    """The checks that a task printed as it ran them, or else those whose words tell how it went."""
    lines = wording("announced").findall(task.output)[:20] if task.program.tasks else []
    tools = [each.program for line in lines for each in flow_of(line, Shell.POSIX).invocations if each.program.purpose]
    if not tools and task.program.tasks and scope_of(task).is_whole:
        rows = [row for row in (task.signs.passing_tools if task.passed else task.signs.failing_tools) if row.purpose]
        tools = [identify(*row.commands.split(",")[0].split(), "./...") for row in rows]
    return [_scope(tool, task.folder) for tool in tools] if not scope_of(task).filters else []


def covers(later: Step, earlier: Step) -> bool:
    """Whether it is the same check or a wider one; or, of other programs, the same action on the same target."""
    if later.purpose and earlier.purpose:
        return scope_of(later).includes(scope_of(earlier))
    is_same = later.action == earlier.action and later.program.code == earlier.program.code
    if later.action == "gh api" and earlier.action.startswith("gh ") and not is_same:  # The way round a subcommand.
        return later.passed and not _targets(earlier).isdisjoint(re.findall(r"/(\d+)\b", later.text))
    pushed = later.run.evidence.output if later.action == "git push" else ""  # A bare one names its branch only there.
    missing = {name for name in _targets(earlier) - _targets(later) if f" {name.rpartition(':')[2]}\n" not in pushed}
    is_merge = later.program.row.role == "merge" and not later.program.row.files
    is_same |= earlier.program.row.role == "merge" and (is_merge or "--hard" in later.program.arguments)
    missing = set() if "* [new branch]" in pushed else missing  # The way round a protected one.
    return not missing and (is_same or (earlier.action, later.action) == ("git add", "git commit"))


def makes_good(later: Step, failed: Step) -> bool:
    """Whether a check is seen to have passed all that an earlier one failed, however the two were spelt."""
    if not later.passed:
        return False
    mine, own = [scope_of(later), *_tools_run(later)], scope_of(failed)
    packages = set(wording("failed-package").findall(failed.output))
    if packages and worktree_of(later.folder) == worktree_of(failed.folder):
        is_filtered = mine[0].filters and not names_tests(later, failed) >= failing_tests(failed) > set()
        if packages <= set(wording("passed-package").findall(later.output)) and not is_filtered:
            return True
    is_unbuilt = line_pattern(own.row.unbuilt).search(failed.output) and not failing_tests(failed)
    builders = [each._replace(filters=set()) for each in mine if each.row.builds == (own.row.builds or own.row.name)]
    if (is_unbuilt or failed.purpose is Purpose.BUILD) and any(each.spans(own) for each in builders):
        return True  # Tests that pass were compiled.
    parts = _tools_run(failed)  # Those that are seen to have failed are enough.
    ways = ([own], [e for e in parts if e.row.purpose and e.row in failed.signs.failing_tools] or parts or [own])
    return any(all(any(each.includes(tool) for each in mine) for tool in tools) for tools in ways)


def repeats_files(later: Step, failed: Step) -> bool:
    """Whether it was given, or as a test printed, each file that the other failed in, or else was given."""
    is_test, sight = later.purpose is Purpose.TEST, failed.run.evidence.portion(failed.invocation).stdout
    blamed = wording("failed-test-file" if is_test else "error-file").findall(failed.output) * (sight.start & sight.end)
    files = {f"/{path.removeprefix('./')}" for path in blamed or failed.program.operands}
    named = wording("file").findall(later.text + is_test * later.output)[:2000]
    named += filter(wording("file").search, later.program.operands)  # With any characters, such as `[id].tsx`.
    is_alike = later.purpose is failed.purpose and (is_test or failed.program.tasks or later.action == failed.action)
    if not is_alike or "::" in later.text or later.program.option(*WORDS["by-name"]) or not 0 < len(files) < 50:
        return False
    # A linter is run again on just those of its files that it did not like.
    enough = all if blamed or is_test or not all(map(wording("file").search, files)) else any
    return enough(any(file.endswith(f"/{each}") or f"/{each}".endswith(file) for each in named) for file in files)


def likely_covers(later: Step, failed: Step) -> bool:
    """The same words in a folder above or below, `test:ci`, or a task beside a tool."""
    mine, theirs = scope_of(later), scope_of(failed)
    if later.text == failed.text:
        return are_nested(later.folder, failed.folder)
    if mine.names & WORDS["any-purpose"] and (not mine.filters or f"{failed.purpose}" in later.text):
        return mine._replace(filters=set(), modes=theirs.modes).spans(theirs)
    if later.purpose is not failed.purpose or mine.filters - {"-short"}:
        return False
    mine, is_all = mine._replace(filters=set()), any(re.search(r"\b(?:ci|all|full)$", task) for task in mine.names)
    tasks = [each for each, step in ((mine, later), (theirs, failed)) if step.program.tasks]
    is_alike = mine.names == theirs.names or (len(tasks) == 1 and tasks[0].is_whole)
    return mine._replace(modes=theirs.modes).spans(theirs) if is_all else is_alike and mine.spans(theirs)


def stands_in(later: Step, failed: Step, cause: str) -> bool:
    """For a check that names no fault in the code. There are many ways to build or to lint, and few to test."""
    is_another_way = Purpose.TEST not in (later.purpose, failed.purpose) and failed.result == "failed"
    is_moot = later.action.split()[-1:] == failed.action.split()[-1:] or wording("nothing-to-check").search(cause)
    return later.nature in (Nature.RUNS, Nature.CHECKS) and bool(is_another_way or is_moot)


def mends(later: Step, failed: Step) -> bool:
    """Whether it is the formatter that a check asked for, or a commit whose hooks ran the check."""
    if later.program.row.role == "commit" and {"-n", "--no-verify"}.isdisjoint(later.text.split()):
        is_named = failed.program.name in wording("passed-hook").findall(later.output)  # Though another hook failed.
        rows = (failed.program.row, *failed.signs.failing_tools) if later.passed else ()
        return is_named or any(row.role == "hooks" or line_pattern(row.passed).search(later.output) for row in rows)
    asked = (f"{later.program.name} check",) if later.action.endswith(" fix") else (later.program.name, " --check")
    is_asked = all(map((failed.text + failed.output).count, asked)) or wording("format-check").search(failed.text)
    return later.program.row.files == "formatted" and later.result != "failed" and bool(is_asked)


def failing_tests(failed: Step) -> set[str]:
    return {"".join(groups) for groups in wording("failed-test-name").findall(failed.output)}


def names_tests(later: Step, failed: Step) -> set[str]:
    """The failing tests that a later run asked for, by their file or by a part of their names."""
    asked = (each.partition("=")[2] for each in scope_of(later).filters if each.partition("=")[0] in WORDS["by-name"])
    parts = re.findall(r"\w[\w ]{2,}\w", "|".join(asked).replace(" or ", "|")) or later.program.operands
    tests = failing_tests(failed) or {" ".join([*failed.program.operands, *failed.cause()])}  # If they were cut off.
    return {test for test in tests if later.purpose is failed.purpose is Purpose.TEST and any(map(test.count, parts))}


def corrects(later: Step, failed: Step) -> bool:
    """Whether it is the same action, and works; or nearly the same, after a complaint about the words."""
    is_same = later.action.split()[:2] == failed.action.split()[:2] and not failing_tests(failed)
    is_enough = {*failed.text.split()} < {*later.text.split()} or not wording("owed").search(failed.action)
    if failed.program.code or (is_same and is_enough and later.passed):
        return is_same
    mine, theirs = (" ".join(sorted(_targets(each)))[:400] for each in (later, failed))
    is_like = SequenceMatcher(None, later.action, failed.action).ratio() >= 0.8
    is_like |= later.program.name == failed.program.name and bool(wording("nothing-to-check").search(failed.output))
    is_like &= SequenceMatcher(None, mine, theirs).ratio() >= 0.6
    return is_like and not failing_tests(failed) and any(map(wording("mistyped").search, failed.cause()))


def _targets(step: Step) -> set[str]:
    words = () if ANY in step.program.row.ignored else step.program.operands
    return {word.removeprefix("./").rstrip("/") for word in words} - step.program.row.ignored
