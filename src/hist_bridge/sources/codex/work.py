"""The records of tool use, each sent to the call or the script that it is about."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from hist_bridge.model import Delegated, Outcome, Ran
from hist_bridge.sources.codex import speech, tools
from hist_bridge.sources.codex.calls import Calls, Use, command_text, item_output
from hist_bridge.sources.codex.code_mode import SCRIPT, CodeMode
from hist_bridge.sources.codex.timeline import Timeline
from hist_bridge.storage.fields import Record, integer, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text


class Work:
    def __init__(self, timeline: Timeline) -> None:
        self.calls = Calls(timeline)
        self.first_folder: str | None = None  # The earliest releases record no other.
        self._scripts = CodeMode(self.calls)
        self._user_commands: set[int] = set()

    def request(self, line: Line, payload: Record) -> None:
        name, arguments = tools.request_of(payload)
        id_ = string(payload.get("call_id"))
        self.calls.killed.clear()
        if name == SCRIPT and type(arguments) is str:
            self._scripts.start(line, id_, arguments)
        elif not (name == "wait" and "cell_id" in arguments and self._scripts.waits(id_, arguments)):
            actions = self.calls.request(line, id_, name, arguments).call.actions
            if not self.first_folder and actions and type(actions[0]) is Ran:
                self.first_folder = actions[0].cwd

    def _hosted(self, line: Line, payload: Record) -> None:
        self.calls.hosted(line, *tools.request_of(payload), payload.get("status"))

    def _output(self, line: Line, payload: Record) -> None:
        id_ = string(payload.get("call_id"))
        if id_ in self._scripts.by_call:
            self._scripts.output(line, id_)
        elif id_ or payload.get("name") != "goal_objective":  # Which is injected context, in the guise of an output.
            self.calls.output(line, id_, payload)

    def _requested(self, item: Record) -> Use | None:
        return self.calls.by_id.get(string(item.get("call_id") or item.get("id")))

    def _command_item(self, line: Line, item: Record) -> None:
        source = item.get("source")
        if source == "user_shell":
            command, output = command_text(line.record), item_output(line.record)
            self._user_commands.add(hash(command.strip()))
            self._user_ran(command, integer(item.get("exit_code")), output, line.picked(output, item_output))
        elif source == "unified_exec_interaction":
            return
        elif use := self._requested(item):
            self.calls.command_item(line, item, use)
        else:
            self._scripts.command_item(line, item)

    def _patch_item(self, line: Line, item: Record) -> None:
        if use := self._requested(item):
            self.calls.patch_item(line, item, use)
        else:
            self._scripts.patch_item(line, item)

    def _mcp_item(self, line: Line, item: Record) -> None:
        if use := self._requested(item):
            self.calls.mcp_item(line, item, use)
        else:
            self._scripts.mcp_item(line, item)

    def _subagent_activity(self, line: Line, item: Record) -> None:
        use = self._requested(item)
        if use and use.call.actions and type(action := use.call.actions[0]) is Delegated:
            action.agent_id = string(item.get("agent_thread_id")) or None

    def user_shell(self, line: Line) -> None:
        """The message that tells the model of a `!` command. Only some releases write an item as well."""
        command, code, output = speech.user_shell(line.record)
        if hash(command) in self._user_commands:
            self._user_commands.remove(hash(command))
        else:
            self._user_ran(command, code, output, line.picked(output, speech.user_shell_output))

    def _user_ran(self, command: str, code: int | None, output: str, text: Text) -> None:
        use = Use(self.calls.timeline.now().user_command(command))
        use.call.outcome = Outcome.UNKNOWN
        if code is not None:
            self.calls.exited(use.call, code, stopped=code == -1)
        self.calls.show(use, output, text)

    def end_turn(self, outcome: Outcome) -> None:
        """`outcome` is that of the calls that never returned."""
        self.calls.end_turn(outcome)
        self._scripts.end_turn(outcome)

    HANDLERS: ClassVar[dict[object, Callable[[Work, Line, Record], None]]] = {
        name: handler
        for handler, names in (
            (_hosted, "web_search_call image_generation_call"),
            (_output, "function_call_output custom_tool_call_output tool_search_output"),
            (_command_item, "exec_command_end CommandExecution"),
            (_patch_item, "patch_apply_end FileChange"),
            (_mcp_item, "mcp_tool_call_end McpToolCall DynamicToolCall"),
            (_subagent_activity, "SubAgentActivity"),
        )
        for name in names.split()
    }
