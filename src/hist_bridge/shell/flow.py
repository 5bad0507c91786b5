"""A command line as a graph: each command has one way out for success and one for failure.

A run of the line is a path through it. Evidence closes ways, and what holds on every path that is left is proved.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from hist_bridge.model import Shell
from hist_bridge.projects import join_path
from hist_bridge.shell import syntax
from hist_bridge.shell.posix import parse_cmd, parse_posix
from hist_bridge.shell.powershell import parse_powershell
from hist_bridge.shell.programs import Program, identify
from hist_bridge.shell.syntax import NOWHERE, Exit, Node, Redirected, SimpleCommand
from hist_bridge.shell.table import WORDS, Nature, wording

_PARSERS = {Shell.POSIX: parse_posix, Shell.POWERSHELL: parse_powershell, Shell.CMD: parse_cmd}
_MAX_SOURCE_CHARS, _MAX_NODES = 1000, 400
SUCCEEDS, FAILS = _MAX_NODES + 1, _MAX_NODES + 2  # Where the ways that leave the line lead.
_Ways = tuple[list[int], list[int]]  # Those out of a piece of code that lead nowhere yet: on success, and on failure.


class Stream(NamedTuple):
    """Where what a program prints goes: through `filters`, and then into `file` or, without one, the record."""

    filters: tuple[Program, ...] = ()
    file: str = ""


class Setting(NamedTuple):  # What a command takes from the code around it.
    stdin: str = ""
    stdout: Stream = Stream()
    stderr: Stream = Stream()
    source: str = ""  # The text of the pipeline before it.
    host: str = ""  # What it was given to, if that may run it elsewhere: `docker exec web sh -c`.
    is_tested: bool = False  # The line looks at its status, so `set -e` does not.
    is_tolerated: bool = False  # The line goes on by another way if it fails.
    is_repeated: bool = False
    in_background: bool = False
    in_prose: bool = False


@dataclass(slots=True, eq=False)
class Invocation:  # One command in its place in the line.
    succeeds: int  # Its ways out: twice its node's number, and one more.
    fails: int
    program: Program
    text: str
    folder: str  # Where `cd` had led, from the call's own folder.
    setting: Setting
    writes: str  # The file that it is redirected to.
    reports: _Ways  # Those before it on which an exit code that it names, such as `$?`, is 0, and is not.

    @property
    def is_filter(self) -> bool:
        """It only reshapes what a pipe brings."""
        is_inline = bool(self.program.code) and self.program.nature is Nature.RUNS and not self.setting.stdin
        return bool(self.setting.source) and (self.program.nature <= Nature.READS or is_inline)

    @property
    def printed(self) -> str:
        """What it prints, if the line itself says."""
        name, arguments = self.program.name, self.program.arguments
        if name in ("echo", "write-host", "write-output"):
            return " ".join(word for word in arguments if not re.fullmatch(r"-[en]|-\w+color=\w+", word))
        if name == "printf" and arguments:
            return arguments[0].replace("%s", "\n".join(arguments[1:]), 1).replace("\\n", "\n")
        return self.setting.stdin if name == "cat" and not self.program.operands else ""


@dataclass(slots=True)
class _State:  # What a subshell does not share.
    folders: tuple[str, ...] = ("",)
    stops_on_error: bool = False
    pipes_fail: bool = False
    exits: _Ways = field(default_factory=lambda: ([], []))


class Flow:  # Nodes are numbered in the order in which they run. Node 0 is the start.
    def __init__(self, tree: Node, is_tested: bool = False) -> None:
        self.invocations: list[Invocation] = []
        self.leads_to = [FAILS, FAILS]  # By way.
        self.closed = {1}  # Ways that no run takes: `echo` does not fail.
        self._state = _State()
        self._codes: dict[str, _Ways] = {}  # The exit codes that the next command can name.
        for way in self._subshell(tree, [0], Setting(is_tested=is_tested))[0]:
            self.leads_to[way] = SUCCEEDS

    def open_ways(self, closed: set[int]) -> set[int]:
        """The ways that lie on a path from the start to an end. Empty if the evidence leaves none."""
        reached, alive, candidates = {0}, {SUCCEEDS, FAILS}, []
        for way, target in enumerate(self.leads_to):
            if way >> 1 in reached and way not in closed:
                reached.add(target)
                candidates.append(way)
        for way in reversed(candidates):
            if self.leads_to[way] in alive:
                alive.add(way >> 1)
        return {way for way in candidates if self.leads_to[way] in alive}

    def ways_past(self, skipped: Invocation) -> set[int]:
        return {way for way, target in enumerate(self.leads_to[: skipped.succeeds]) if 2 * target > skipped.succeeds}

    def _node(self, entries: list[int]) -> _Ways:
        if (way := len(self.leads_to)) > 2 * _MAX_NODES:
            raise RecursionError
        for entry in entries:
            self.leads_to[entry] = way >> 1
        self.leads_to += (FAILS, FAILS)
        self._codes = {}
        return [way], [way + 1]

    def _walk(self, node: Node, entries: list[int], setting: Setting) -> _Ways:
        match node:
            case SimpleCommand():
                return self._checked(self._command(node, entries, setting), setting)
            case Redirected():
                return self._walk(node.body, entries, self._redirected(node, setting))
            case syntax.Pipeline():
                return self._checked(self._pipeline(node.stages, entries, setting), setting)
            case syntax.Branch():
                is_tolerated = setting.is_tolerated or node.otherwise is not Exit.FAILURE
                tested = setting._replace(is_tested=True, is_tolerated=is_tolerated)
                ways = self._codes["$?"] = self._walk(node.condition, entries, tested)
                then, otherwise = self._walk(node.then, ways[0], setting), self._walk(node.otherwise, ways[1], setting)
                return then[0] + otherwise[0], then[1] + otherwise[1]
            case list():
                ways, self._codes = (entries, []), {}
                for item in node:
                    ways = self._codes["$?"] = self._walk(item, ways[0] + ways[1], setting)
                return ways
            case syntax.Subshell(body, in_background):
                inner = setting._replace(source="", in_background=in_background or setting.in_background)
                ways = self._subshell(body, entries, inner)  # `a | b $(c)` is no `a | c`.
                return (ways[0] + ways[1], []) if in_background else self._checked(ways, setting)
            case syntax.Repeated():
                entered, skipped = self._node(entries)
                ways = self._walk(node.body, entered, setting._replace(is_repeated=True, source=""))
                return self._node(skipped + ways[0] + ways[1])
        return self._node(entries) if node is Exit.EITHER else (entries, []) if node is Exit.SUCCESS else ([], entries)

    def _checked(self, ways: _Ways, setting: Setting) -> _Ways:
        if not self._state.stops_on_error or setting.is_tested:
            return ways
        self._state.exits[1].extend(ways[1])
        return ways[0], []

    def _subshell(self, body: Node, entries: list[int], setting: Setting, is_new_shell: bool = False) -> _Ways:
        outer = self._state
        self._state = _State(outer.folders, *(() if is_new_shell else (outer.stops_on_error, outer.pipes_fail)))
        ends, exits, self._state, self._codes = self._walk(body, entries, setting), self._state.exits, outer, {}
        return ends[0] + exits[0], ends[1] + exits[1]

    def _redirected(self, node: Redirected, setting: Setting) -> Setting:
        is_to_file = node.stdout and not node.stdout.startswith("/dev/std")
        stdout = Stream((), join_path(self._state.folders[-1], node.stdout)) if is_to_file else setting.stdout
        stderr = stdout if node.stderr == syntax.TO_STDOUT else Stream((), NOWHERE) if node.stderr else setting.stderr
        stdin, in_prose = node.stdin or setting.stdin, node.in_prose or setting.in_prose
        return setting._replace(stdin=stdin, stdout=stdout, stderr=stderr, in_prose=in_prose)

    def _pipeline(self, stages: list[Node], entries: list[int], setting: Setting) -> _Ways:
        """Its stages run side by side, which for the graph is one after another."""
        streams = [setting.stdout]
        for later in (each if isinstance(each, Redirected) else Redirected(each) for each in stages[:0:-1]):
            filters, file = self._redirected(later, Setting(stdout=streams[-1])).stdout
            reader = identify(*later.body.words) if isinstance(later.body, SimpleCommand) else identify()
            streams.append(Stream((reader, *filters), NOWHERE if reader.name == "out-null" else file))
        ends: list[_Ways] = [(entries, [])]  # The ways into it, and then those out of each stage.
        source, stdin, pipes_fail = setting.source, setting.stdin, self._state.pipes_fail
        for stage in stages:
            inner = setting._replace(stdin=stdin, stdout=streams.pop(), source=source)
            ends.append(self._subshell(stage, ends[-1][0] + ([] if pipes_fail else ends[-1][1]), inner))
            for last in self.invocations[-1:]:
                source, stdin = (f"{source} | {last.text}" if source else last.text)[:_MAX_SOURCE_CHARS], last.printed
        self._codes["${PIPESTATUS[0]}"] = ends[1]
        return ends[-1][0], [way for end in (ends if pipes_fail else ends[-1:]) for way in end[1]]

    def _command(self, command: SimpleCommand, entries: list[int], setting: Setting) -> _Ways:
        program, folder = identify(*command.words, stdin=setting.stdin), self._state.folders[-1]
        if program.row.role == "shell" and (script := _inner_script(program)):
            host = program.wrappers and wording("hosted-shell").match(command.text)
            inner = setting._replace(stdin="", source="", is_tested=False, host=host[0] if host else setting.host)
            return self._subshell(script, entries, inner, True)
        if program.name == "false":
            return [], entries
        if program.name == "exit":
            code = "".join(program.operands[:1])
            status = Exit.SUCCESS if code == "0" else Exit.FAILURE if code.isdigit() else Exit.EITHER
            for exits, taken in zip(self._state.exits, self._walk(status, entries, setting), strict=True):
                exits.extend(taken)
            return [], []
        reports = next((ways for name, ways in self._codes.items() if name in command.text), ([], []))
        succeeds, fails = self._node(entries)
        writes = setting.stdout.file if setting.stdout.file != NOWHERE and not setting.stdout.filters else ""
        self.invocations += [Invocation(succeeds[0], fails[0], program, command.text, folder, setting, writes, reports)]
        self._apply(program)
        is_plain_filter = setting.source and program.name in WORDS["plain-filters"] and not program.wrappers
        self.closed.update(fails if (program.row.name == "idle" and not writes) or is_plain_filter else ())
        return succeeds, fails

    def _apply(self, program: Program) -> None:
        state = self._state
        if program.name in ("popd", "pop-location") or (program.row.role == "cd" and program.arguments == ["-"]):
            state.folders = state.folders[:-1] or ("$OLDPWD",)
        elif program.row.role == "cd":
            state.folders += (join_path(state.folders[-1], next(iter(program.operands), "~")),)
        for word in " ".join(program.arguments).replace("o errexit", "e").split() if program.name == "set" else ():
            state.stops_on_error = word[0] == "-" if word[:1] in "-+" and "e" in word else state.stops_on_error
            state.pipes_fail = "+o" not in program.arguments if word == "pipefail" else state.pipes_fail


def _inner_script(program: Program) -> "Node | None":
    """The line in `bash -c LINE`, `cmd /c LINE` or a heredoc."""
    at = next((at for at, word in enumerate(program.arguments) if wording("gives-line").fullmatch(word)), None)
    given = [program.code] if at is None or program.arguments[at + 1 :] == ["-"] else program.arguments[at + 1 :]
    if any(given) and program.name in ("cmd", "pwsh", "powershell"):
        return (parse_cmd if program.name == "cmd" else parse_powershell)(" ".join(given))
    return parse_posix(given[0]) if any(given) else None


@lru_cache(maxsize=256)
def flow_of(line: str, shell: Shell, is_tested: bool = False) -> Flow:
    try:
        return Flow(_PARSERS[shell](line), is_tested)
    except RecursionError:  # Too deep or too long to take apart.
        return Flow(SimpleCommand([], line))
