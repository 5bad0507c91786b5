"""The programs of one shell call, each with what the record proves of it."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from hist_bridge.model import Call, Outcome, Ran, Shell
from hist_bridge.shell import git
from hist_bridge.shell.evidence import SHELL_COMPLAINS
from hist_bridge.shell.facts import Effect, Execution, Nature, Purpose, Result, Touch, Verdict
from hist_bridge.shell.files import file_effects, touched
from hist_bridge.shell.flow import Invocation, flow_of
from hist_bridge.shell.output import telling_lines
from hist_bridge.shell.programs import join_path
from hist_bridge.shell.scope import Scope, is_general, likely_includes, scope_of
from hist_bridge.shell.table import ANY, Row, line_pattern, plain_reads, wording
from hist_bridge.shell.verdicts import Run

_INERT = re.compile(r"""'[^']*'|"[^"$`]*(?<!\\)"| 2>(?:&1|/dev/null)""")
_COMPARED_CHARS = 400


def steps_of(ran: Ran, call: Call, folder: str = "", reads: bool = True) -> list[Step]:
    """In the order typed, without `cd`, `echo` and filters. `folder` is where the call ran, if `ran` does not say.

    Without `reads`, a line that plainly only reads may give none, which saves parsing half of all lines.
    """
    line = ran.command.read()
    if not reads and plain_reads().fullmatch(_INERT.sub("", line)):
        return []
    flow = flow_of(line, ran.shell)
    run, folder = Run(flow, call), join_path(folder, ran.cwd or "")
    return [
        Step(run, invocation, folder)
        for invocation in flow.invocations
        if invocation.writes or (invocation.program.nature is not Nature.IDLE and not invocation.is_filter)
    ]


class _Report(NamedTuple):
    """What a check's output says that it ran."""

    announced: list[Scope]  # Task runners print their commands.
    never_began: bool
    failing_tools: set[Row]
    passing_tools: set[Row]
    failed_packages: set[str]
    passed_packages: set[str]
    failed_tests: set[str]


class Step:
    """One program of a command line. Its attributes cost nothing; its properties may read the output."""

    def __init__(self, run: Run, invocation: Invocation, call_folder: str) -> None:
        self._run, self._invocation, self._call_folder = run, invocation, call_folder
        program = self._program = invocation.program
        source = invocation.setting.source
        self.text = (
            f"{source} | {invocation.text}" if source else invocation.text
        )  # Without redirections and later filters.
        if program.code and program.code == invocation.setting.stdin and not source:
            self.text += f" <<'EOF'\n{program.code}\nEOF"
        elif invocation.writes and program.nature <= Nature.READS:
            self.text += f" > {invocation.writes}"
        self.folder = join_path(call_folder, invocation.folder) if invocation.folder else call_folder
        self.nature = Nature.EDITS if invocation.writes and program.nature <= Nature.READS else program.nature
        self.purpose: Purpose | None = program.purpose  # Set on a check.
        self.action = program.action  # `git push`, `test`, `migrate.py`: what it does, whatever wraps it.
        self.is_dry_run = program.is_dry_run
        self.is_inline = bool(program.code)  # Code given to an interpreter on the command line.
        self.is_stashed = invocation.is_stashed  # It ran with the changes put aside, so it says nothing of them.

    @cached_property
    def targets(self) -> frozenset[str]:
        """What it acts on."""
        ignored = self._program.row.ignored
        words = () if ANY in ignored else (word.removeprefix("./").rstrip("/") for word in self._program.operands)
        return frozenset(words) - ignored

    @property
    def is_whole(self) -> bool:
        """Whether it is a check that no path, filter or special task narrows."""
        return bool(self.purpose) and not self._scope.is_narrowed and is_general(self._program)

    @cached_property
    def verdict(self) -> Verdict:
        return self._run.verdict(self._invocation)

    @cached_property
    def is_setback(self) -> bool:
        """Whether it left something undone. If its result is unknown, it is one of those that made the call fail."""
        program, outcome = self._program, self._run.call.outcome
        if program.nature <= Nature.READS or self.is_dry_run or self.is_stashed:
            return False
        if outcome in (Outcome.INTERRUPTED, Outcome.RUNNING):
            return False
        if self.verdict.result is not Result.FAILED and not self._run.is_suspect(self._invocation):
            return False
        output = self._run.evidence.portion(self._invocation).errors
        if program.row.harmless and line_pattern(program.row.harmless).search(output):
            return False
        is_own_build = "go" in program.wrappers or (self.text.startswith((".", "/")) and "." not in program.name)
        if is_own_build and program.nature is Nature.RUNS and wording("unknown-word").search(output):
            return False  # The agent is trying the messages of the program that it is writing.
        if self.purpose or outcome is Outcome.FAILED:
            return True
        # An agent that hides a program's exit code is often trying its error messages.
        is_trial = program.nature is Nature.RUNS and "\nTraceback (" not in output and "\npanic: " not in output
        return not is_trial and not self._invocation.setting.is_tolerated

    @cached_property
    def summary(self) -> str:
        """A check's own line on how it went, such as `3 passed in 0.1s`, if there is one."""
        evidence = self._run.evidence
        signs = evidence.signs(self._invocation)
        if self.verdict.result is Result.FAILED:
            lines = list(filter(wording("count").search, evidence.own_failures(self._invocation)))
        else:
            is_whole = len(signs.successes) == 1 and not any(row.partial for row in signs.passing_tools)
            lines = signs.successes if is_whole and self.verdict.result is Result.PASSED else []
        return lines[-1].strip("= ") if lines else ""

    def cause(self, most: int = 6) -> list[str]:
        """The lines of its output that best name why it failed, in their order."""
        evidence = self._run.evidence
        portion = evidence.portion(self._invocation)
        is_elsewhere = portion.errors != portion.text and not evidence.signs(self._invocation).failures
        return telling_lines(
            portion.errors if is_elsewhere or not portion.text.strip() else portion.text, self.summary, most
        )

    @cached_property
    def effects(self) -> list[Effect]:
        """What it did, or may have done. Nothing if it did not run."""
        invocation, program = self._invocation, self._program
        effects = file_effects(program, self.folder, is_fed=bool(invocation.setting.source))
        written = touched(join_path(self._call_folder, invocation.writes), Touch.WRITTEN) if invocation.writes else []
        is_historic = program.nature > Nature.CHORE and program.row.role in ("commit", "reset", "merge", "pull request")
        if not (effects or written or is_historic):
            return []
        if program.nature <= Nature.READS and not written and self._run.ran_by_exit_code(invocation):
            return _marked(effects, True, "exit code")
        execution, result, rule = self.verdict
        if execution is Execution.NOT_RUN or rule == SHELL_COMPLAINS:
            return []
        is_in_place = not self._run.is_astray(invocation)
        found = _marked(written, is_in_place and execution is Execution.RAN, rule)
        if result is not Result.FAILED:
            found += _marked(effects, is_in_place and result is Result.PASSED, rule)
        if is_historic and (result is not Result.FAILED or program.row.role == "merge"):
            found += _marked(self._history_effects(result), result is not Result.UNKNOWN, rule)
        return found

    def _history_effects(self, result: Result) -> list[Effect]:
        invocation, program, invocations = self._invocation, self._program, self._run.flow.invocations
        if program.row.role == "reset":
            restored = touched(self.folder or ".", Touch.RESTORED) if "--hard" in program.arguments else []
            return git.reset_effects(program) + restored
        evidence, passed = self._run.evidence, result is Result.PASSED
        if program.row.role == "commit":
            is_refused = not passed and evidence.signs(invocation).failures
            return [] if is_refused else [git.commit_made(invocation, invocations, evidence.output, passed)]
        if program.row.role == "merge":
            return git.merge_effects(invocation, invocations, evidence.portion(invocation).errors, passed)
        return [git.pull_opened(program, evidence.output)]

    def covers(self, earlier: Step) -> bool:
        """Whether it does all that an earlier step did, so that its result takes the place of that one's.

        A check covers the same or a narrower one. Another program covers the same action on the same target.
        """
        if self.is_dry_run or self.is_stashed or self.nature is Nature.READS:
            return False
        if not self.purpose or not earlier.purpose:
            is_same = self.action == earlier.action and self._program.code == earlier._program.code
            is_same |= (earlier.action, self.action) == ("git add", "git commit")
            return is_same and self._has_targets_of(earlier)
        if self._scope.includes(earlier._scope):
            return True
        return self.verdict.result is Result.PASSED and (self._runs_too(earlier) or self._makes_good(earlier))

    def may_cover(self, earlier: Step) -> bool:
        """Whether it is a check that likely takes in an earlier one, though nothing proves so."""
        if not self.purpose or self.purpose is not earlier.purpose or self.is_stashed:
            return False
        return likely_includes(self._program, self._scope, earlier._program, earlier._scope)

    def corrects(self, earlier: Step) -> bool:
        """Whether an earlier step was mistyped, and this is the same again with a small change."""
        if self.is_dry_run or self.nature is Nature.READS:
            return False
        if earlier.is_inline:
            return self.is_inline and self.action == earlier.action
        lines = earlier.cause()
        if not any(map(wording("mistyped").search, lines)) or any(map(wording("failed-test").match, lines)):
            return False
        mine, theirs = (" ".join(sorted(each.targets))[:_COMPARED_CHARS] for each in (self, earlier))
        return _is_like(self.action, earlier.action, 0.8) and _is_like(mine, theirs, 0.6)

    def _has_targets_of(self, earlier: Step) -> bool:
        """A bare `git push` names its branch only in its output."""
        missing = earlier.targets - self.targets
        if missing and not self.targets and self.action == "git push":
            return all(f" {name.rpartition(':')[2]}\n" in self._run.evidence.output for name in missing)
        return not missing

    @cached_property
    def _scope(self) -> Scope:
        return scope_of(self._program, self.folder or ".")

    @cached_property
    def _report(self) -> _Report:
        evidence = self._run.evidence
        text, signs = evidence.portion(self._invocation).text, evidence.signs(self._invocation)
        lines = wording("announced").findall(text)[:20] if self._program.tasks else []
        tools = [each.program for line in lines for each in flow_of(line, Shell.POSIX).invocations]
        unstarted = self._program.row.unstarted
        return _Report(
            [scope_of(tool, self.folder or ".") for tool in tools if tool.purpose],
            self.verdict.rule == SHELL_COMPLAINS or bool(unstarted and re.search(unstarted, text[:_COMPARED_CHARS])),
            {row for row in signs.failing_tools if row.purpose},
            signs.passing_tools,
            *(
                {*pattern.findall(text)}
                for pattern in (wording("failed-package"), wording("passed-package"), wording("failed-go-test"))
            ),
        )

    def _runs_too(self, earlier: Step) -> bool:
        """A task that ran the earlier one's tool, or tests that had to compile what it built."""
        mine, theirs, tool = self._scope, earlier._scope, earlier._program.row
        if not self._program.tasks:
            is_built = earlier.purpose is Purpose.BUILD and self._program.row.builds == (tool.builds or tool.name)
            return is_built and mine._replace(filters=frozenset()).spans(theirs)
        if mine.is_narrowed:
            return False
        announced, heard = self._report.announced, self._report.passing_tools
        if rivals := [scope for scope in announced if scope.names == theirs.names]:
            return any(scope.spans(theirs) for scope in rivals)
        is_heard = any(tool is row or tool.name == row.builds for row in heard)
        return is_heard and is_general(self._program) and mine.spans(theirs)

    def _makes_good(self, earlier: Step) -> bool:
        """Whether all that an earlier check showed failing is seen to pass here."""
        if earlier._run.passed_by_exit_code(earlier._invocation) or earlier.verdict.result is not Result.FAILED:
            return False
        mine, theirs = self._report, earlier._report
        if theirs.never_began:
            return self.purpose is earlier.purpose
        if theirs.failed_packages:
            chosen = [part for each in self._scope.filters for part in re.findall(r"\w+", each.partition("=")[2])]
            reran = theirs.failed_tests and all(any(part in test for part in chosen) for test in theirs.failed_tests)
            return theirs.failed_packages <= mine.passed_packages and bool(reran or not self._scope.filters)
        tool = earlier._program.row
        if tool.unbuilt and tool.builds == self._program.row.builds and self._scope.spans(earlier._scope):
            return any(line_pattern(tool.unbuilt).search(f"\n{line}") for line in earlier.cause())
        tools = {self._program.row} | (mine.passing_tools if self._program.tasks else set())
        tools_ran = bool(theirs.failing_tools) and theirs.failing_tools <= tools
        return tools_ran and self.is_whole and is_general(earlier._program) and self._scope.spans(earlier._scope)


def _is_like(one: str, other: str, least: float) -> bool:
    return SequenceMatcher(None, one, other).ratio() >= least


def _marked(effects: list[Effect], certain: bool, rule: str) -> list[Effect]:
    for effect in effects:
        effect.certain, effect.rule = certain, rule
    return effects
