"""Code mode: the model writes a script, and the script calls the tools.

Each call that a script makes becomes a call of its own. The script is shown only where those leave something out.
"""

from __future__ import annotations

import re

from hist_bridge.model import Bridged, Call, Edited, Kind, Outcome
from hist_bridge.sources import own_replies
from hist_bridge.sources.codex import script_output, tools
from hist_bridge.sources.codex.calls import Calls, Use, item_output, remember
from hist_bridge.sources.codex.records import payload_of
from hist_bridge.sources.codex.script import read_script
from hist_bridge.sources.codex.tools import Output
from hist_bridge.storage.fields import Record, mapping, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.structs import field, struct
from hist_bridge.text import Text

SCRIPT = "exec"
_NOTHING = ("", "{}", "null", "undefined")
_ECHO_CHARS = 60
_HEADING = re.compile(r"""(?i)\bexit(?:[ _]?code)?[:=] ?(?:\$\{|["'] ?\+ ?)?[\w.\[\]]{1,60}\.exit_code""")


@struct(eq=False)
class _Script:
    use: Use
    text: Text
    complete: bool  # Its text shows every call that it can make.
    ordered: bool  # It prints results in the order of its calls.
    sequential: bool  # Each call waits for the one before.
    hides_errors: bool
    prints_status: bool
    prints_heading: bool  # With an exit code in it.
    bridges: bool  # It calls hist-bridge, whose reply it may print in any form.
    shown: bool = False
    steps: list[Use] = field(default_factory=list)
    unmatched: list[tuple[object, Use]] = field(default_factory=list)  # With what an item would know each by.
    echoes: list[str] = field(default_factory=list)  # How the output of each item starts.
    echo_room: int = 0  # How long they all are.


def _source(record: Record) -> str:
    return string(payload_of(record)["input"])


def _step_text(record: Record, index: int) -> str:
    return tools.call_text(*read_script(_source(record)).calls[index])


def _mark(use: Use, body: str) -> object:
    """What a call has in common with the item that reports it."""
    call = use.call
    if call.name == tools.PATCH or (call.actions and type(call.actions[0]) is Edited):
        return _file_names([action.path for action in call.actions if type(action) is Edited])
    return hash(body) if call.name in tools.SHELLS else _tool_mark(call.name)


def _file_names(paths: list[str]) -> object:
    return frozenset(path.replace("\\", "/").rpartition("/")[2] for path in paths)


def _tool_mark(name: str) -> str:
    """A script spells a tool's name as an identifier."""
    return "".join(filter(str.isalnum, name)).lower()


def _gives_output(use: Use) -> bool:
    return use.call.name in tools.SHELLS or use.call.name == tools.POLL


def _has_result(use: Use) -> bool:
    return _gives_output(use) or "__" in use.call.name


def _returns_failure(use: Use) -> bool:
    """Other tools throw."""
    return _has_result(use) and use.call.name != tools.THROWING_SHELL


class CodeMode:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._running: list[_Script] = []
        self.by_call: dict[str, _Script] = {}
        self._by_cell: dict[str, _Script] = {}
        self._outlasting: dict[object, Use] = {}  # Commands whose item may come after their script has ended.

    def start(self, line: Line, id_: str, source: str) -> None:
        steps, complete, named, ordered = read_script(source)
        ours = [action for name in named if (action := own_replies.bridged(name, None))]
        script = _Script(
            Use(Call(SCRIPT, tuple(ours[:1]))),
            line.picked(source, _source),
            complete,
            ordered,
            sequential="Promise." not in source,
            hides_errors="catch" in source or "allSettled" in source,
            prints_status=".exit_code" in source or ".session_id" in source,
            prints_heading=".exit_code" in source and bool(_HEADING.search(source)),
            bridges=bool(ours),
        )
        self.by_call[id_] = script
        self._running.append(script)
        if not (complete and steps):
            self._show(script)
        for index, (name, arguments) in enumerate(steps):
            body = tools.call_text(name, arguments)
            use = self._calls.start(name, arguments, body, line.picked(body, _step_text, index))
            script.steps.append(use)
            script.unmatched.append((_mark(use, body), use))

    def _show(self, script: _Script) -> None:
        if not script.shown:
            script.shown = True
            self._calls.emit(Kind.CALL, script.text, script.use.call)

    def waits(self, id_: str, arguments: object) -> bool:
        """Whether a `wait` call is for a known script, whose output it will then bring."""
        script = self._by_cell.pop(str(mapping(arguments).get("cell_id")), None)
        if script is None:
            self._calls.looked_back = True
            return False
        self.by_call[id_] = script
        return True

    def command_item(self, line: Line, item: Record) -> None:
        mark = hash(tools.command_line(item["command"]))
        session = self._calls.sessions.get(string(item.get("process_id")))
        use = session.use if session and not session.use.reported else self._claim(mark)
        self._calls.command_item(line, item, use)
        if self._outlasting.get(mark) is use:
            self._outlasting.pop(mark, None)
        self._expect_echo(item_output(line.record))

    def patch_item(self, line: Line, item: Record) -> None:
        self._calls.patch_item(line, item, self._claim(_file_names(list(item["changes"]))))

    def mcp_item(self, line: Line, item: Record) -> None:
        use = self._calls.mcp_item(line, item, self._claim(_tool_mark(tools.mcp_request(item)[0])))
        for script in self._running:
            script.bridges |= use.call.is_bridged
        self._expect_echo(item_output(line.record))

    def _claim(self, mark: object) -> Use | None:
        """The call that an item reports, if a script's text foretold it. Nothing else links the two."""
        for script in reversed(self._running):
            for index, (wanted, use) in enumerate(script.unmatched):
                if wanted == mark:
                    del script.unmatched[index]
                    return use
        if not all(script.complete for script in self._running):
            return None
        use_before = self._outlasting.pop(mark, None)
        self._calls.looked_back |= use_before is None
        return None if use_before is None or use_before.never_made else use_before

    def _expect_echo(self, body: str) -> None:
        for script in self._running:
            script.echoes.append(body[: 4 * _ECHO_CHARS].strip()[:_ECHO_CHARS])
            script.echo_room += len(body)

    def output(self, line: Line, id_: str) -> None:
        cell, status, parts = script_output.split(line.record)
        script = self.by_call.pop(id_)
        said = [index for index, part in enumerate(parts) if part[:20].strip() not in _NOTHING or len(part) > 20]
        if cell:
            self._by_cell[cell] = script
        else:
            if script in self._running:
                self._running.remove(script)
            said = self._finish(script, line, status, parts, said)
        said = [] if script.bridges else [index for index in said if not self._is_echo(script, parts[index])]
        if said or (script.shown and not cell):
            self._show(script)
            text = line.text(script_output.printed, tuple(said))
            script.use.result = None
            self._calls.show(script.use, parts[said[0]] if said else "", text)

    def _is_echo(self, script: _Script, part: str) -> bool:
        """Whether a printed part only repeats what an item said."""
        # JSON escapes and a label make an echo longer, but not by much.
        if not script.echoes or len(part) > 2 * script.echo_room + 200 * len(script.echoes):
            return False
        head = tools.without_cut_warning(part[: 20 * _ECHO_CHARS])
        if head.startswith(("{", "[")) and ('"exit_code":' in head or '"content":' in head):
            return '"session_id":' not in head
        return not part.startswith(script_output.ERROR) and any(echo and echo in head for echo in script.echoes)

    def _finish(self, script: _Script, line: Line, status: str, parts: list[str], said: list[int]) -> list[int]:
        """Settle the calls that no item reported. Of the parts in `said`, those that none of them accounts for."""
        own = script.use.call
        waiting = [use for use in script.steps if not use.reported]
        for mark, use in script.unmatched:
            if use.call.name in tools.SHELLS:
                remember(self._outlasting, mark, use)
        last_words = script_output.error_in(parts[said[-1]]) if said and status != "completed" else ""
        if status == "terminated" or (not status and tools.trouble(last_words) is Outcome.INTERRUPTED):
            own.outcome = Outcome.INTERRUPTED
            self._close(waiting, Outcome.INTERRUPTED)
            return said if status else said[:-1]
        if status != "completed":
            own.outcome = Outcome.REFUSED if tools.trouble(last_words) is Outcome.REFUSED else Outcome.FAILED
            said = said[:-1] if said and self._threw(script, waiting, line, said[-1], last_words) else said
        else:
            own.outcome = Outcome.OK
            if waiting and script.hides_errors:
                errors = {index: script_output.error_in(parts[index]) for index in said}
                said = [index for index in said if not self._blame(waiting, line, index, errors[index])]
        if waiting:
            said = self._share_out(script, line, parts, said)
            self._settle_rest(waiting, sure=status == "completed" and not script.hides_errors)
        return said

    def _settle_rest(self, waiting: list[Use], sure: bool) -> None:
        """`sure` says that nothing threw, which is how most tools fail."""
        for use in waiting:
            call = use.call
            if use.result is None and call.outcome is Outcome.RUNNING:
                self._close([use], Outcome.OK if sure and not _returns_failure(use) else Outcome.UNKNOWN)
                if not sure and call.name == tools.PATCH:
                    call.actions = ()  # An applied patch has an item, so no file is known to have changed.

    def _close(self, uses: list[Use], outcome: Outcome) -> None:
        for use in uses:
            use.call.outcome = outcome
            if not use.silent:
                self._calls.show(use, "", Text())
                use.call.output = None  # Whatever it printed is not known, so it was not silent.

    def _threw(self, script: _Script, waiting: list[Use], line: Line, index: int, error: str) -> bool:
        """Whether the error that ended a script is plainly one call's. The calls after it were never made."""
        if error.startswith("SyntaxError"):
            _never_made(waiting)
            return False
        if absent := [use for use in waiting if error.startswith(f"TypeError: tools.{use.call.name} is not")]:
            _never_made(waiting[waiting.index(absent[0]) :])
            return False
        reported = [use for use in script.steps if use.reported]
        declined = _suspects([use for use in reported if use.call.outcome is Outcome.REFUSED], error)
        failed = _suspects([use for use in reported if use.call.outcome is Outcome.FAILED], error)
        culprit = declined[0] if declined else self._blame(waiting, line, index, error) or next(iter(failed), None)
        if not culprit and script.complete and len(waiting) == len(script.steps):
            culprit = self._blame_only_command(waiting, line, index)
        if culprit:
            script.use.call.outcome = Outcome.UNKNOWN  # The failure counts once, as the call's.
            if script.sequential:
                _never_made([use for use in script.steps[script.steps.index(culprit) + 1 :] if not use.reported])
        return culprit is not None

    def _blame(self, waiting: list[Use], line: Line, index: int, error: str) -> Use | None:
        """Give an error to the call that it names."""
        unsettled = [use for use in waiting if use.call.outcome is Outcome.RUNNING]
        if not tools.trouble(error) or not (suspects := _suspects(unsettled, error)):
            return None
        self._calls.answer(suspects[0], Output(error), line.picked(error, script_output.error_at, index))
        return suspects[0]

    def _blame_only_command(self, waiting: list[Use], line: Line, index: int) -> Use | None:
        """An exit code that was thrown does not name its command."""
        commands = [use for use in waiting if use.call.name == tools.THROWING_SHELL]
        return commands[0] if len(commands) == 1 and self._answer_by_header(commands[0], line, index) else None

    def _answer_by_header(self, use: Use, line: Line, index: int) -> bool:
        if use.call.name != tools.THROWING_SHELL:
            return False
        if not (output := tools.headed_output(script_output.error_at(line.record, index))):
            return False
        self._calls.answer(use, output, line.picked(output.body, script_output.headed_body, index))
        return True

    def _share_out(self, script: _Script, line: Line, parts: list[str], said: list[int]) -> list[int]:
        """Give the calls what the script printed for them, where it is plain which part is whose."""
        unsettled = [use for use in script.steps if use.reported or use.call.outcome is Outcome.RUNNING]
        steps = [use for use in unsettled if _has_result(use)]
        if said and len(script.steps) == 1 and not steps:
            steps = [use for use in unsettled if not use.reported and use.call.name != tools.PATCH]
        if not script.complete or not steps or (len(steps) > 1 and not script.ordered):
            return said
        commands = [use for use in steps if _gives_output(use)]
        whole = [(index, output) for index in said if (output := tools.printed_output(parts[index]))]
        if commands and len(whole) == len(commands):
            for use, (index, output) in zip(commands, whole, strict=True):
                if not use.reported:
                    self._calls.answer(use, output, line.picked(output.body, script_output.printed_body, index))
            return sorted(set(said) - {index for index, _ in whole})
        printed = [index for index, part in enumerate(parts) if index in said or not part.strip()]
        if whole or not printed or script.use.call.outcome is not Outcome.OK or len(steps) not in (1, len(printed)):
            return said
        shares = [tuple(printed)] if len(steps) == 1 else [(index,) for index in printed]
        for use, indexes in zip(steps, shares, strict=True):
            if not use.reported:
                self._give(script, use, line, indexes)
        return []

    def _give(self, script: _Script, use: Use, line: Line, indexes: tuple[int, ...]) -> None:
        if len(indexes) == 1 and self._answer_by_header(use, line, indexes[0]):
            return
        body = script_output.printed(line.record, indexes)
        text = line.picked(body, script_output.printed, indexes)
        labelled = tools.labelled_output(body, script.prints_heading) if script.prints_status else None
        output = tools.cut_output(body) or labelled
        if output and _gives_output(use):
            self._calls.answer(use, output, text)
        elif use.polls:
            self._calls.answer(use, Output(body), text)
        else:
            use.call.outcome = Outcome.UNKNOWN if script.hides_errors or _returns_failure(use) else Outcome.OK
            self._calls.show(use, body, text)

    def end_turn(self, outcome: Outcome) -> None:
        """`outcome` is that of the calls that never returned."""
        for script in self._running:
            for use in (script.use, *script.steps):
                if use.call.outcome is Outcome.RUNNING:
                    use.call.outcome = outcome
            for mark, use in script.unmatched:
                remember(self._outlasting, mark, use)
            script.unmatched.clear()
        self._running.clear()


def _never_made(uses: list[Use]) -> None:
    for use in uses:
        use.call.outcome, use.never_made = Outcome.INTERRUPTED, True
        use.call.actions = tuple(action for action in use.call.actions if type(action) is Bridged)


def _suspects(uses: list[Use], error: str) -> list[Use]:
    # "apply_patch verification failed", "patch rejected", "exec_command failed"
    first_words = error[:40].replace("_", " ").split()[:2]
    suspects = [use for use in uses if use.call.name.rpartition("_")[2] in first_words]
    return suspects if len(suspects) < 2 else [use for use in suspects if _is_named(use.call, error)]


def _is_named(call: Call, error: str) -> bool:
    for action in call.actions:
        if type(action) is Edited and action.path.replace("\\", "/").rpartition("/")[2] in error:
            return True
        if (command := getattr(action, "command", None)) and command.read()[:40] in error:
            return True
    return False
