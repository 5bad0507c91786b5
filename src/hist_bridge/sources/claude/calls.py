"""Joins each of Claude Code's calls to its result, and to later news of one that runs in the background."""

from __future__ import annotations

from hist_bridge.model import Call, Delegated, Edited, Kind, Message, Outcome, Progress, Ran, SetTodos
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.claude import dialogs, tools
from hist_bridge.sources.claude.about import record_time
from hist_bridge.sources.claude.speech import inside
from hist_bridge.sources.claude.task_logs import Log, log_read_by, polled_log
from hist_bridge.sources.claude.teammates import mail_in
from hist_bridge.sources.claude.tree import Tree
from hist_bridge.sources.plan_files import is_plan_file
from hist_bridge.storage.fields import Record, mapping, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

_EARLY_RESULTS = 16
_EARLY_RESULT_BYTES = 1 << 20
_POLLS = ("BashOutput", "TaskOutput", "KillShell", "KillBash", "TaskStop")
_PLAN_MODE_AFTER = {"EnterPlanMode": True, "ExitPlanMode": False}


def _edits_the_project(call: Call) -> bool:
    return any(type(action) is Edited and not is_plan_file(action.path) for action in call.actions)


class Calls:
    def __init__(self, builder: ConversationBuilder, tree: Tree) -> None:
        self._builder = builder
        self._tree = tree
        self.cancelled: set[Call] = set()  # Stopped, but not by the person.
        self.first_id = ""  # Of the calls since the last prompt.
        self._waiting: dict[str, list[Call]] = {}  # A scrubbed export can repeat an id.
        self._early: dict[str, tuple[Line, int]] = {}
        self._background: dict[str, Call] = {}
        self._ended: dict[str, Call] = {}  # Background commands, whose output may yet be read from its file.
        self._polls: dict[Call, str] = {}
        self._task_changes: dict[Call, list[tools.TaskChange]] = {}
        self._answers: dict[Call, Text] = {}  # What each StructuredOutput was given.
        self.structured_answer: Message | None = None  # The last that the client took.
        self._delegations: dict[str, Delegated] = {}  # By the id of the call.

    def request(self, line: Line, index: int, block: Record) -> None:
        name, id_, arguments = string(block.get("name")), string(block.get("id")), block.get("input")
        text = line.picked(tools.TOOLS.text(name, arguments), tools.arguments_text, index)
        call = self._builder.call(name, arguments, text)
        self._waiting.setdefault(id_, []).append(call)
        self.first_id = self.first_id or id_
        if name in ("TaskCreate", "TaskUpdate"):
            self._task_changes[call] = [tools.TaskChange.of(mapping(arguments))]
        elif name == "StructuredOutput":
            self._answers[call] = text
        elif name in _POLLS:
            self._polls[call] = tools.polled_task(arguments)
        elif call.actions and type(action := call.actions[0]) is Delegated:
            self._delegations[id_] = action
        if id_ in self._early:
            self._place_early_result(id_)

    def delegation(self, call_id: str) -> Delegated | None:
        return self._delegations.get(call_id)

    def result(self, line: Line, index: int, block: Record) -> None:
        builder, entry = self._builder, tools.entry_of(line.record)
        call_id = string(block.get("tool_use_id"))
        if call_id not in self._waiting and line.size < _EARLY_RESULT_BYTES:
            self._early = {**dict(list(self._early.items())[-_EARLY_RESULTS:]), call_id: (line, index)}
        call = self._answered(call_id, entry)
        body = tools.result_text(line.record, index)
        text = tools.spilled(body, line.picked(body, tools.result_text, index), builder.ref)
        verdict = tools.verdict_on(call, bool(block.get("is_error")), entry, body)
        builder.result(call, verdict.outcome, body, text, verdict.exit_code)
        if body.startswith(tools.CANCELLATIONS):
            self.cancelled.add(call)
        elif verdict.task:
            self._start_background(verdict.task, call)
        elif call.name == "TaskList" and "tasks" in (details := mapping(entry.get("toolUseResult"))):
            self._task_changes[call] = tools.TaskChange.listed(details)
        elif changes := self._task_changes.get(call):
            changes[0].learn_id(entry, body)
        elif call in self._answers and call.outcome is Outcome.OK:  # A run with a schema gives its reply so, and ends.
            self.structured_answer = builder.add(Kind.REPLY, self._answers.pop(call))
        elif call in self._polls:
            self._polled(call, body, text, mapping(entry.get("toolUseResult")))
        elif call.name in _PLAN_MODE_AFTER and call.outcome is Outcome.OK:
            builder.plan_mode = _PLAN_MODE_AFTER[call.name]
        elif call.name == "ExitPlanMode" and call.outcome is Outcome.REFUSED:
            builder.plan_mode = True
        elif builder.plan_mode and call.outcome is Outcome.OK and _edits_the_project(call):
            builder.plan_mode = False  # A key leaves the mode, and older clients do not record that.
        elif (self._ended or self._background) and call.outcome is Outcome.OK:
            self._take_output(log_read_by(call, mapping(entry.get("toolUseResult")), body))
        dialogs.add_what_was_said(builder, call, entry, body)

    def _place_early_result(self, call_id: str) -> None:
        """A quick result can be written before its call. It moves to where it belongs."""
        line, index = self._early.pop(call_id)
        if node := self._tree.by_uuid.get(string(line.record.get("uuid"))):
            node.messages = ()
        entry, call_time = tools.entry_of(line.record), self._builder.time
        self._builder.time = record_time(entry)
        self.result(line, index, entry["message"]["content"][index])
        self._builder.time = call_time

    def _answered(self, call_id: str, entry: Record) -> Call:
        waiting = self._waiting.pop(call_id, None) or [Call("tool")]
        if len(waiting) == 1:
            return waiting[0]
        parent = self._tree.by_uuid.get(string(entry.get("parentUuid")))
        call = next((m.call for m in (parent.messages if parent else ()) if m.call and m.call in waiting), waiting[-1])
        self._waiting[call_id] = [other for other in waiting if other is not call]
        return call

    def _polled(self, poll: Call, body: str, text: Text, details: Record) -> None:
        task = self._polls.pop(poll)
        polled = self._background.get(task)
        if poll.outcome is Outcome.OK:
            self._end_background(task, body, details if "Output" in poll.name else details | {"status": "killed"}, text)
            self._take_output(polled_log(task, body))  # The notification of its end usually comes first.
        if polled and polled.does(Delegated) and polled.outcome is Outcome.OK:
            poll.actions = (Delegated(needs_transcript=False),)  # Its result is the subagent's report.

    def _take_output(self, log: Log | None) -> None:
        """Of a command that is still running, it is the output so far."""
        call = log and (self._ended.get(log.task) or self._background.get(log.task))
        if log and call and call.does(Ran) and not log.is_blank:
            call.output = Text(log.output)

    def notified(self, words: str) -> str:
        """A notification may say that a background call has ended. Gives what it reports."""
        if mail := mail_in(words):
            for each in mail:  # Its report may be all that is recorded of its end.
                self._end_background(each.sender, "", {"status": "completed"}, Text(each.text))
            return "\n\n".join(f"{each.sender}: {each.text}" for each in mail)
        report = "\n".join(filter(None, (inside(tag, words) for tag in ("summary", "result"))))
        report = report.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")  # From about 2.1.90.
        task = inside("task-id", words) or inside("agent-id", words) or inside("shell-id", words)
        self._end_background(task, words, {}, Text(report))
        # Where the next agent finds what it left. A subagent's output file is its whole transcript.
        place = inside("output-file" if report.startswith("Background command") else "worktreePath", words)
        return f"{place}\n{report}" if place and report else report

    def _start_background(self, task: str, call: Call) -> None:
        if earlier := self._background.get(task):  # Only a subagent that has ended is woken again.
            earlier.outcome = Outcome.UNKNOWN
        self._background[task] = call

    def _end_background(self, task: str, news: str, details: Record, output: Text) -> None:
        if (call := self._background.get(task)) and (verdict := tools.verdict_on_background(call, news, details)):
            del self._background[task]
            call.outcome, call.exit_code, call.output = verdict.outcome, verdict.exit_code, output
            if call.does(Ran):
                self._ended[task] = call

    def replay_tasks(self, messages: list[Message]) -> None:
        """Only the last change carries the list: a copy on each would cost the square of its length."""
        if not self._task_changes:
            return
        tasks: dict[str, tools.TaskChange] = {}
        last = None
        for message in messages:
            call = message.call
            if message.kind is Kind.CALL and call and call.outcome is Outcome.OK and call in self._task_changes:
                if not self._task_changes[call]:  # An empty listing. Whether the open ones were done, it does not say.
                    if all(task.progress in (Progress.DONE, Progress.DROPPED) for task in tasks.values()):
                        continue
                    tasks.clear()
                for change in self._task_changes[call]:
                    change.apply(tasks)
                call.actions, last = (SetTodos([]),), call
        if last:
            last.actions = (SetTodos([task.todo() for task in tasks.values()]),)
