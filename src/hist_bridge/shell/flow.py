"""A command line as a graph: each command has one way out for success and one for failure.

A run of the line is a path through it. Evidence closes ways, and what holds on every path that is left is proved.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from hist_bridge.model import Shell
from hist_bridge.shell import syntax
from hist_bridge.shell.facts import Nature
from hist_bridge.shell.posix import parse_cmd, parse_posix
from hist_bridge.shell.powershell import parse_powershell
from hist_bridge.shell.programs import Program, identify, join_path
from hist_bridge.shell.syntax import NOWHERE, TO_STDOUT, Node, Redirected, SimpleCommand

_PARSERS = {Shell.POSIX: parse_posix, Shell.POWERSHELL: parse_powershell, Shell.CMD: parse_cmd}
_MAX_CACHED_CHARS = 1000
_MAX_NODES = 400
_NEVER_FAIL_AS_FILTERS = ("tail", "head", "cat", "tee", "wc", "sort", "sed")
_SCRIPT_OPTION = re.compile(r"(?i)-[a-z]{0,3}c|-command|//?c")
SUCCEEDS, FAILS = _MAX_NODES + 1, _MAX_NODES + 2
"""Where the ways that leave the line lead."""


class Stream(NamedTuple):
    """Where what a program prints goes: through `filters`, and then into `file` or, without one, the record."""

    filters: tuple[Program, ...] = ()
    file: str = ""


class Setting(NamedTuple):
    """What a command takes from the code around it."""

    stdin: str = ""
    stdout: Stream = Stream()
    stderr: Stream = Stream()
    source: str = ""  # The text of the pipeline before it.
    is_tested: bool = False  # The line looks at its status, so `set -e` does not.
    is_tolerated: bool = False  # The line goes on by another way if it fails.
    is_repeated: bool = False
    in_background: bool = False


@dataclass(slots=True, eq=False)
class Invocation:
    """One command in its place in the line."""

    index: int
    succeeds: int  # Its ways out: `2 * index`, and one more.
    fails: int
    program: Program
    text: str
    folder: str  # Where `cd` had led, from the call's own folder.
    setting: Setting
    writes: str = ""  # The file that it is redirected to.
    is_stashed: bool = False

    @property
    def is_filter(self) -> bool:
        """It only reshapes what a pipe brings."""
        is_inline = bool(self.program.code) and self.program.nature is Nature.RUNS and not self.setting.stdin
        return bool(self.setting.source) and (self.program.nature <= Nature.READS or is_inline)


@dataclass(slots=True)
class Flow:
    invocations: list[Invocation] = field(default_factory=list)
    leads_to: list[int] = field(default_factory=lambda: [FAILS, FAILS])  # By way. Node 0 is the start.
    closed: set[int] = field(default_factory=lambda: {1})  # Ways that no run takes: `echo` does not fail.

    def open_ways(self, closed: set[int]) -> set[int]:
        """The ways that lie on a path from the start to an end. Empty if the evidence leaves none."""
        reached, candidates = {0}, []
        for way, target in enumerate(self.leads_to):
            if way >> 1 in reached and way not in closed:
                reached.add(target)
                candidates.append(way)
        alive, ways = {SUCCEEDS, FAILS}, set()
        for way in reversed(candidates):
            if self.leads_to[way] in alive:
                alive.add(way >> 1)
                ways.add(way)
        return ways

    def ways_into(self, node: int) -> set[int]:
        return {way for way, target in enumerate(self.leads_to) if target == node}

    def ways_past(self, node: int) -> set[int]:
        """Nodes are numbered in the order in which they run, so these are the ways that skip it."""
        return {way for way, target in enumerate(self.leads_to[: 2 * node]) if target > node}


def flow_of(line: str, shell: Shell) -> Flow:
    return (_cached_flow if len(line) <= _MAX_CACHED_CHARS else _flow)(line, shell)


def _flow(line: str, shell: Shell) -> Flow:
    try:
        return _Builder().build(_PARSERS[shell](line))
    except RecursionError:  # Too deep or too long to take apart.
        return _Builder().build(SimpleCommand([], line))


_cached_flow = lru_cache(maxsize=1024)(_flow)
Ways = tuple[list[int], list[int]]
"""The ways out of a piece of code that still lead nowhere: on success, and on failure."""


@dataclass(slots=True)
class _State:
    """What a subshell does not share."""

    folders: tuple[str, ...] = ("",)
    stops_on_error: bool = False
    pipes_fail: bool = False
    exits: Ways = field(default_factory=lambda: ([], []))
    jumps: list[int] = field(default_factory=list)  # Out of a loop.


class _Builder:
    def __init__(self) -> None:
        self._flow = Flow()
        self._state = _State()
        self._stashed_from: int | None = None

    def build(self, tree: Node) -> Flow:
        succeeded, failed = self._subshell(tree, [0], Setting())
        for way in succeeded:
            self._flow.leads_to[way] = SUCCEEDS
        for way in failed:
            self._flow.leads_to[way] = FAILS
        return self._flow

    def _node(self, entries: list[int]) -> Ways:
        leads_to = self._flow.leads_to
        way = len(leads_to)
        if way > 2 * _MAX_NODES:
            raise RecursionError
        for entry in entries:
            leads_to[entry] = way >> 1
        leads_to += (FAILS, FAILS)
        return [way], [way + 1]

    def _walk(self, node: Node, entries: list[int], setting: Setting) -> Ways:
        match node:
            case SimpleCommand():
                return self._command(node, entries, setting)
            case Redirected():
                return self._walk(node.body, entries, self._redirected(node, setting))
            case syntax.Pipeline():
                return self._pipeline(node.stages, entries, setting)
            case syntax.Branch():
                return self._branch(node, entries, setting)
            case syntax.Sequence():
                ways: Ways = (entries, [])
                for item in node.items:
                    ways = self._walk(item, ways[0] + ways[1], setting)
                return ways
            case syntax.Subshell(in_background=True):
                succeeded, failed = self._subshell(node.body, entries, setting._replace(in_background=True))
                return succeeded + failed, []
            case syntax.Subshell():
                return self._checked(self._subshell(node.body, entries, setting), setting)
            case syntax.Repeated():
                return self._repeated(node.body, entries, setting)
            case syntax.ExitStatus():
                return self._status(node.succeeded, entries)

    def _status(self, succeeded: bool | None, entries: list[int]) -> Ways:
        return self._node(entries) if succeeded is None else (entries, []) if succeeded else ([], entries)

    def _checked(self, ways: Ways, setting: Setting) -> Ways:
        if not self._state.stops_on_error or setting.is_tested:
            return ways
        self._state.exits[1].extend(ways[1])
        return ways[0], []

    def _subshell(self, body: Node, entries: list[int], setting: Setting) -> Ways:
        outer = self._state
        inner = self._state = _State(outer.folders, outer.stops_on_error, outer.pipes_fail)
        succeeded, failed = self._walk(body, entries, setting)
        self._state = outer
        either = self._node(inner.jumps) if inner.jumps else ([], [])
        return succeeded + inner.exits[0] + either[0], failed + inner.exits[1] + either[1]

    def _repeated(self, body: Node, entries: list[int], setting: Setting) -> Ways:
        entered, skipped = self._node(entries)
        outer, self._state.jumps = self._state.jumps, []
        succeeded, failed = self._walk(body, entered, setting._replace(is_repeated=True))
        jumps, self._state.jumps = self._state.jumps, outer
        return self._node(skipped + succeeded + failed + jumps)

    def _branch(self, node: syntax.Branch, entries: list[int], setting: Setting) -> Ways:
        is_tolerated = setting.is_tolerated or node.otherwise != syntax.FAILURE
        tested = setting._replace(is_tested=True, is_tolerated=is_tolerated)
        succeeded, failed = self._walk(node.condition, entries, tested)
        then, otherwise = self._walk(node.then, succeeded, setting), self._walk(node.otherwise, failed, setting)
        return then[0] + otherwise[0], then[1] + otherwise[1]

    def _redirected(self, node: Redirected, setting: Setting) -> Setting:
        stdout = setting.stdout
        if node.stdout and not node.stdout.startswith("/dev/std"):
            stdout = Stream((), join_path(self._state.folders[-1], node.stdout))
        stderr = stdout if node.stderr == TO_STDOUT else Stream((), NOWHERE) if node.stderr else setting.stderr
        return setting._replace(stdin=node.stdin or setting.stdin, stdout=stdout, stderr=stderr)

    def _pipeline(self, stages: list[Node], entries: list[int], setting: Setting) -> Ways:
        """Its stages run side by side, which for the graph is one after another."""
        streams = [setting.stdout]
        for stage in stages[:0:-1]:
            stream = streams[-1]
            if isinstance(stage, Redirected):
                stream = self._redirected(stage, setting._replace(stdout=stream)).stdout
            command = stage.body if isinstance(stage, Redirected) else stage
            reader = identify(command.words if isinstance(command, SimpleCommand) else [])
            streams.append(Stream((reader, *stream.filters), NOWHERE if reader.name == "out-null" else stream.file))
        invocations = self._flow.invocations
        broken: list[int] = []
        ways: Ways = (entries, [])
        inner = setting._replace(is_tested=True)
        for stage in stages:
            if self._state.pipes_fail:
                broken, ways = broken + ways[1], (ways[0], [])
            ways = self._walk(stage, ways[0] + ways[1], inner._replace(stdout=streams.pop()))
            if invocations:
                source = f"{inner.source} | {invocations[-1].text}" if inner.source else invocations[-1].text
                inner = inner._replace(source=source[:_MAX_CACHED_CHARS], stdin=printed_text(invocations[-1]))
        return self._checked((ways[0], ways[1] + broken), setting)

    def _command(self, command: SimpleCommand, entries: list[int], setting: Setting) -> Ways:
        program = identify(command.words, setting.stdin)
        if program.row.role == "shell" and (script := _inner_script(program)):
            return self._checked(self._subshell(script, entries, setting._replace(stdin="")), setting)
        if program.row.role == "fallible" and (ways := self._jump(program, entries)):
            return ways
        ways = self._node(entries)
        folder = self._state.folders[-1]
        if program.name in ("git", "go") and "-C" in program.arguments[:3]:
            folder = join_path(folder, program.option("-C") or "")
        invocation = Invocation(ways[0][0] >> 1, ways[0][0], ways[1][0], program, command.text, folder, setting)
        if setting.stdout.file != NOWHERE and not setting.stdout.filters:
            invocation.writes = setting.stdout.file
        self._flow.invocations.append(invocation)
        if program.nature is Nature.IDLE:
            self._apply(program)
        elif program.action == "git stash":
            self._note_stash(program)
        is_plain_filter = setting.source and program.name in _NEVER_FAIL_AS_FILTERS and not program.wrappers
        if (program.row.name == "idle" and not invocation.writes) or is_plain_filter:
            self._flow.closed.add(invocation.fails)
        return self._checked(ways, setting)

    def _jump(self, program: Program, entries: list[int]) -> Ways | None:
        if program.name == "false":
            return [], entries
        if program.name == "exit":
            code = "".join(program.operands[:1])
            succeeded, failed = self._status(code == "0" if code.isdigit() else None, entries)
            self._state.exits[0].extend(succeeded)
            self._state.exits[1].extend(failed)
        elif program.name in ("return", "break", "continue"):
            self._state.jumps += entries
        else:
            return None
        return [], []

    def _apply(self, program: Program) -> None:
        state = self._state
        if program.name in ("popd", "pop-location") or (program.row.role == "cd" and program.arguments == ["-"]):
            state.folders = state.folders[:-1] or ("$OLDPWD",)
        elif program.row.role == "cd":
            folder = join_path(state.folders[-1], next(iter(program.operands), "~"))
            state.folders += (folder,)
        elif program.name == "set":
            for word in program.arguments:
                if word[:1] in "-+" and "e" in word:
                    state.stops_on_error = word[0] == "-"
            if "pipefail" in program.arguments:
                state.pipes_fail = "+o" not in program.arguments

    def _note_stash(self, program: Program) -> None:
        invocations = self._flow.invocations
        if program.operands[:1] not in (["pop"], ["apply"]):
            self._stashed_from = len(invocations) - 1
        elif self._stashed_from is not None:
            between = invocations[self._stashed_from :]
            # With a pull or a switch between them, the stash only carries the changes over.
            if all(each.program.nature is not Nature.CHANGES for each in between):
                invocations[self._stashed_from :] = [replace(each, is_stashed=True) for each in between]


def _inner_script(program: Program) -> Node | None:
    """The line in `bash -c LINE`, `cmd /c LINE` or a heredoc."""
    at = next((at for at, word in enumerate(program.arguments) if _SCRIPT_OPTION.fullmatch(word)), None)
    given = [program.code] if at is None else program.arguments[at + 1 :]
    if not any(given):
        return None
    if program.name in ("cmd", "pwsh", "powershell"):
        return (parse_cmd if program.name == "cmd" else parse_powershell)(" ".join(given))
    return parse_posix(given[0])


def printed_text(invocation: Invocation) -> str:
    """What it prints, if the line itself says."""
    program = invocation.program
    if program.name == "cat" and not program.operands:
        return invocation.setting.stdin
    if program.name in ("echo", "write-host", "write-output"):
        return " ".join(word for word in program.arguments if not re.fullmatch(r"-[en]|-\w+color=\w+", word))
    if program.name == "printf" and program.arguments:
        form, *values = program.arguments
        text = "\n".join(values) if form in ("%s", "%s\\n") else form.replace("%s", "".join(values[:1]), 1)
        return text.replace("\\n", "\n")
    return ""
