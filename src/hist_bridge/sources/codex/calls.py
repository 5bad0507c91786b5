"""Joins what a rollout says of one call in several records: the request, an item, an output and later polls."""

from __future__ import annotations

import sys
from typing import Any

from hist_bridge.model import Call, Delegated, Edited, Kind, Message, Outcome, Ran
from hist_bridge.sources import own_replies
from hist_bridge.sources.codex import speech, tools
from hist_bridge.sources.codex.records import item_of, payload_of
from hist_bridge.sources.codex.timeline import Timeline
from hist_bridge.sources.codex.tools import Output
from hist_bridge.storage.fields import Record, flatten, integer, mapping, parse, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.structs import field, struct
from hist_bridge.text import Text

KILLED = (-1, 130, 137, 143)
_REMEMBERED = 512


@struct()
class _Pieces:
    """Output that came a poll at a time."""

    texts: list[Text] = field(default_factory=list)
    size: int = 0

    def add(self, text: Text) -> Text:
        self.texts.append(text)
        self.size += text.size
        return Text.joined(self.texts, self.size) if len(self.texts) > 1 else text


@struct(eq=False)
class Use:
    """A call about which more may be said."""

    call: Call
    result: Message | None = None
    reported: bool = False  # An item gave its outcome and its whole output.
    never_made: bool = False  # Its script failed before it got there.
    polls: Session | None = None
    silent: bool = False  # A poll that types nothing: its output belongs to the command.
    questions: speech.Questions | None = None


@struct(eq=False)
class Session:
    """A command that was still running when its call returned."""

    use: Use
    shown_in: Message  # The result that further output extends.
    turn: int
    shown: _Pieces
    whole: _Pieces
    stopped: bool = False  # Someone typed Ctrl-C into it.


def _request_text(record: Record) -> str:
    return tools.call_text(*tools.request_of(payload_of(record)))


def _output_text(record: Record) -> str:
    return tools.output_of(payload_of(record)).body


def command_text(record: Record) -> str:
    return tools.command_line(item_of(record)["command"])


def item_output(record: Record) -> str:
    item = item_of(record)
    if "tool" in item or "invocation" in item:
        return tools.mcp_result(item)[0]
    return string(item.get("aggregated_output")) or string(item.get("stdout")) + string(item.get("stderr"))


def _changes_text(record: Record) -> str:
    return tools.changes_text(item_of(record)["changes"])


def _mcp_text(record: Record) -> str:
    return flatten(tools.mcp_request(item_of(record))[1])


def remember(recent: dict[Any, Any], key: object, value: object) -> None:
    """Late records are about recent calls, so memory need not grow with the file."""
    recent[key] = value
    if len(recent) > 2 * _REMEMBERED:
        for old in list(recent)[:_REMEMBERED]:
            del recent[old]


class Calls:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.emit = timeline.emit
        self.turn = 0
        self.turn_over = False
        self.looked_back = False  # A record was about a call that this reading never saw.
        self.by_id: dict[str, Use] = {}
        self.sessions: dict[str, Session] = {}
        self.killed: list[Call] = []  # Since the model last made a call. An interruption may yet explain them.
        self._unanswered: dict[str, Use] = {}

    def request(self, line: Line, id_: str, name: str, arguments: Any) -> Use:
        body = tools.call_text(name, arguments)
        use = self._unanswered[id_] = self.start(name, arguments, body, line.picked(body, _request_text))
        remember(self.by_id, id_, use)
        return use

    def start(self, name: str, arguments: Any, body: str, text: Text) -> Use:
        """`text` holds `body`, which is the call's text."""
        if name == tools.POLL:
            return self._start_poll(mapping(arguments), text)
        use = Use(self.timeline.now().call(sys.intern(name), arguments, text))
        if name == "request_user_input":
            use.questions = speech.questions_of(arguments)
        elif use.call.actions and type(ran := use.call.actions[0]) is Ran and ran.escalation:
            reason = tools.escalation_in(arguments)
            self.timeline.messages[-1].text = Text(f"{body}\n[asked to run outside the sandbox] {reason}".rstrip())
        return use

    def _start_poll(self, arguments: Record, text: Text) -> Use:
        session = self.sessions.get(str(arguments.get("session_id")))
        use = Use(Call(tools.POLL), polls=session)
        if session is None:
            self.looked_back = True
        else:
            typed = string(arguments.get("chars"))
            session.stopped |= "\x03" in typed
            use.silent = not typed and session.turn == self.turn
        if not use.silent:
            self.emit(Kind.CALL, text, use.call)
        return use

    def output(self, line: Line, id_: str, payload: Record) -> None:
        output = tools.output_of(payload)
        use = self._unanswered.pop(id_, None) or (self.by_id.get(id_) if id_ else None)
        if use is None:
            self.looked_back = True
            use = Use(Call(string(payload.get("name")) or "tool"))
        if not use.reported:
            self.answer(use, output, line.picked(output.body, _output_text))
        elif use.result and len(output.body) > use.result.text.size and not use.call.is_bridged:
            # Some releases shorten the item, and others the output.
            self.show(use, output.body, line.picked(output.body, _output_text))
        if output.session and use.reported and use.result:
            self._keep_session(use, use.result, output.session)

    def answer(self, use: Use, output: Output, text: Text) -> None:
        """What the model was told of a call."""
        call = use.call
        if use.polls:
            self._polled(use, use.polls, output, text)
            return
        if output.exit_code is not None:
            self.exited(call, output.exit_code)
        elif not output.session:
            call.outcome = self._outcome_by_words(call, output.body)
        elif call.name == tools.POLL:
            call.outcome = Outcome.OK
        result = self.show(use, output.body, text)
        if output.session:
            self._keep_session(use, result, output.session)
        elif use.questions is not None:
            self.timeline.now().answers(speech.answers_of(use.questions, output.body))
        elif call.actions and type(action := call.actions[0]) is Delegated:
            action.agent_id = action.agent_id or string(mapping(parse(output.body)).get("agent_id")) or None

    def _outcome_by_words(self, call: Call, body: str) -> Outcome:
        trouble = tools.trouble(body)
        if "__" in call.name:
            # An MCP server's words are its own, and Codex's output does not keep its error flag.
            ours = trouble is not Outcome.FAILED or body.startswith(("tool call error", "tool call failed", "err: "))
            return (trouble if ours or call.is_bridged else None) or Outcome.UNKNOWN
        if trouble:
            return trouble
        if call.name == "spawn_agent" and not body.startswith(("{", "You are the")):  # The latter is told to a fork.
            return Outcome.FAILED
        if call.name == "update_plan":
            return Outcome.FAILED if "not allowed" in body[:200] else Outcome.OK
        if call.actions and type(call.actions[0]) is Edited:
            return Outcome.OK if body.startswith(("Success", "Done!")) else Outcome.UNKNOWN
        return Outcome.UNKNOWN if call.name in tools.SHELLS or call.name == "tool" else Outcome.OK

    def exited(self, call: Call, code: int, stopped: bool = False) -> None:
        killed = code in KILLED
        if (code and stopped) or (killed and (self.turn_over or call.outcome is Outcome.INTERRUPTED)):
            call.outcome = Outcome.INTERRUPTED
            return
        call.outcome, call.exit_code = Outcome.FAILED if code else Outcome.OK, code
        if killed:
            self.killed.append(call)

    def show(self, use: Use, body: str, text: Text) -> Message:
        """A call has one result, which a later record may improve on."""
        call = use.call
        builder = self.timeline.now() if use.result is None else self.timeline.builder
        made = builder.result(call, call.outcome, body, text, call.exit_code)
        if use.result is None:
            use.result = made
        else:
            builder.messages.pop()
            use.result.text, use.result.loaded = made.text, made.loaded
        return use.result

    def _keep_session(self, use: Use, result: Message, id_: str) -> None:
        session = Session(use, result, self.turn, _Pieces(), _Pieces())
        session.shown.add(result.text)
        session.whole.add(result.text)
        remember(self.sessions, id_, session)

    def _polled(self, poll: Use, session: Session, output: Output, text: Text) -> None:
        use = session.use
        bare = output.exit_code is None and not output.session
        if (
            bare
            and output.body.startswith((tools.POLL, "aborted", "Wall time"))
            and (trouble := tools.trouble(output.body))
        ):
            self._poll_failed(poll, use.call, trouble, output.body, text)
            return
        poll.call.outcome = Outcome.OK
        if bare and use.call.outcome is Outcome.RUNNING:
            use.call.outcome = Outcome.UNKNOWN  # A script printed the output, and not whether there is more.
        if output.exit_code is not None and not use.reported:
            self.exited(use.call, output.exit_code, session.stopped)
        if own_replies.shrink_result(use.call, output.body):
            if not use.reported and (output.body or not session.shown_in.loaded):
                self.show(use, output.body, text)
            text = Text()
        elif not use.reported and text.size:
            use.call.output = session.whole.add(text)
        if not poll.silent:
            session.shown_in, session.shown, session.turn = self.show(poll, "", text), _Pieces(), self.turn
            session.shown.add(text)
        elif text.size and not (use.reported and session.shown_in is use.result):
            session.shown_in.text = session.shown.add(text)

    def _poll_failed(self, poll: Use, command: Call, trouble: Outcome, body: str, text: Text) -> None:
        if command.outcome is Outcome.RUNNING and "nknown " in body[:100]:
            command.outcome = Outcome.UNKNOWN
        poll.call.outcome = trouble
        if not poll.silent:
            self.show(poll, body, text)

    def command_item(self, line: Line, item: Record, use: Use | None) -> Use:
        if use is None:
            text = line.text(command_text)
            cwd = tools.local_path(string(item.get("cwd"))) or self.timeline.builder.cwd
            use = self._unasked("exec_command", text, Ran(text, cwd))
        call, code = use.call, integer(item.get("exit_code"))
        if call.actions and type(ran := call.actions[0]) is Ran and "command" in item:
            ran.shell = tools.shell_of(item["command"], "", ran.cwd)
        session = self.sessions.get(string(item.get("process_id")))
        session = session if session and session.use is use else None
        # Codex also says "declined" of a command that ran, until the sandbox stopped it.
        if item.get("status") == "declined" and not string(item.get("aggregated_output")).startswith("sandbox error:"):
            call.outcome = Outcome.REFUSED
        elif code is not None:
            self.exited(call, code, bool(session and session.stopped))
        else:
            call.outcome = Outcome.FAILED if item.get("status") == "failed" else Outcome.UNKNOWN
        body = item_output(line.record)
        if session and len(body) < session.whole.size and not call.is_bridged:
            return use  # The item was shortened, and the polls have more.
        use.reported = True
        text = line.picked(body, item_output)
        if session and session.shown_in is not use.result:
            call.output = call.output if call.is_bridged else text
        elif body or use.result is None:
            self.show(use, body, text)
        return use

    def patch_item(self, line: Line, item: Record, use: Use | None) -> Use:
        edits = tools.reported_edits(mapping(item.get("changes")), use.call.actions if use else ())
        use = use or self._unasked(tools.PATCH, line.text(_changes_text))
        use.call.actions = edits or use.call.actions
        status = item.get("status") or {True: "completed", False: "failed"}.get(item.get("success", ""))
        outcomes = {"completed": Outcome.OK, "failed": Outcome.FAILED, "declined": Outcome.REFUSED}
        return self._reported(line, use, outcomes.get(string(status), Outcome.UNKNOWN), item_output(line.record))

    def mcp_item(self, line: Line, item: Record, use: Use | None) -> Use:
        name, arguments = tools.mcp_request(item)
        body, failed = tools.mcp_result(item)
        use = use or self._unasked(name, line.text(_mcp_text))
        use.call.actions = tools.TOOLS.actions(name, arguments, Text(), None) or use.call.actions
        return self._reported(line, use, (tools.trouble(body) or Outcome.FAILED) if failed else Outcome.OK, body)

    def _unasked(self, name: str, text: Text, *actions: Ran) -> Use:
        """A call that only its item tells of."""
        use = Use(Call(name, actions))
        self.emit(Kind.CALL, text, use.call)
        return use

    def _reported(self, line: Line, use: Use, outcome: Outcome, body: str) -> Use:
        use.call.outcome, use.reported = outcome, True
        self.show(use, body, line.picked(body, item_output))
        return use

    def hosted(self, line: Line, name: str, arguments: Any, status: object) -> None:
        """A tool that the model's provider ran, whose result is not recorded."""
        body = tools.call_text(name, arguments)
        outcome = Outcome.FAILED if status == "failed" else Outcome.OK if status == "completed" else Outcome.UNKNOWN
        self.timeline.now().call(name, arguments, line.picked(body, _request_text)).outcome = outcome

    def end_turn(self, outcome: Outcome) -> None:
        """`outcome` is that of the calls that never returned."""
        self.turn_over = True
        for use in self._unanswered.values():
            if use.call.outcome is Outcome.RUNNING:
                use.call.outcome = outcome
        self._unanswered.clear()
        if outcome is Outcome.INTERRUPTED:
            for call in self.killed:
                call.outcome, call.exit_code = outcome, None
        self.killed.clear()
