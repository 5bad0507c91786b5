"""Claude Code's records, as messages."""

from __future__ import annotations

from bisect import bisect_left

from hist_bridge.model import Address, Aside, Call, Conversation, Ending, Kind, Message, Outcome, Ran, SetTodos, Todo
from hist_bridge.sources import assemble
from hist_bridge.sources.base import Ref
from hist_bridge.sources.claude import speech, tools
from hist_bridge.sources.claude.about import TITLE_KEYS, About, is_subagent_file, record_time
from hist_bridge.sources.claude.speech import Form
from hist_bridge.sources.claude.tree import Node, Tree
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, mapping, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

_BOOKKEEPING = (
    "summary", "progress", "last-prompt", "queue-operation", "file-history-snapshot", "mode", "permission-mode",
    "agent-name", *TITLE_KEYS,
)  # fmt: skip
_EARLY_RESULTS = 16
_EARLY_RESULT_BYTES = 1 << 20
_LOST = "?"  # As a parent, it means the record before.
_POLLS = ("BashOutput", "TaskOutput", "KillShell", "KillBash", "TaskStop")
_LOCAL_COMMANDS = ("/clear", "/compact", "/exit", "/quit", "/model", "/resume", "/rename", "/login", "/config")


def _link(record: Record) -> str | None:
    """The parent of a record that names none. A compaction is no new start: the turns before it stay."""
    parent = record.get("parentUuid") or record.get("logicalParentUuid")
    is_root = not (parent or record.get("type") == "system" or record.get("isCompactSummary"))
    return None if is_root else string(parent) or _LOST


def _said(record: Record) -> str:
    if record.get("type") == "attachment":
        return speech.words_of(record["attachment"].get("prompt"))
    return speech.words_of(record["message"]["content"] if "message" in record else record.get("content"))


def _typed(record: Record) -> str:
    return speech.split_plan_pointer(_said(record))[0]


def _summary(record: Record) -> str:
    return speech.summary_of(_said(record))


def _client_output(record: Record) -> str:
    return speech.client_output(_said(record))


def _block_text(record: Record, index: int, key: str) -> str:
    content = record["message"]["content"]
    return content if isinstance(content, str) else string(content[index].get(key))


class ClaudeParser(Parser):
    def __init__(self, ref: Ref, partial: bool = False) -> None:
        super().__init__(ref, partial)
        self._is_subagent = is_subagent_file(ref)
        self._tree = Tree()
        self._inline_subagents: list[tuple[int, Message]] = []
        self._calls: dict[str, list[Call]] = {}  # Awaiting a result. A scrubbed export can repeat an id.
        self._early: dict[str, tuple[Line, int]] = {}
        self._unknown_records = 0
        self._background: dict[str, Call] = {}
        self._polls: dict[Call, str] = {}
        self._task_changes: dict[Call, tools.TaskChange] = {}
        self._last_command: Message | None = None
        self._user_shell: Call | None = None
        self._stop_reason: object = None
        self._about = About(ref.id)

    def feed(self, line: Line) -> None:
        record, tree = line.record, self._tree
        type_, uuid = record.get("type"), record.get("uuid")
        if type(uuid) is not str:
            if type_ not in ("user", "assistant"):
                self.understood |= type_ in _BOOKKEEPING
                self._about.note_other_record(string(type_), record)
                return
            uuid = ""
        elif uuid and uuid in tree.by_uuid:
            return
        time = record_time(record)
        self._about.note_tree_record(record, time)
        if record.get("isSidechain") is True and not self._is_subagent:
            self._inline_subagents += [(len(tree.nodes), message) for message in self._messages(line, type_, time)]
            return
        parent = record.get("parentUuid", _LOST)
        node = tree.by_uuid[uuid] = Node(parent if parent and type(parent) is str else _link(record), len(tree.nodes))
        tree.nodes.append(node)
        node.messages = self._messages(line, type_, time)
        if type_ == "assistant":
            node.reply_id = string(record["message"].get("id")) or None
        # Early releases copied a resumed history under new uuids, but kept the ids of the model's replies.
        for message in node.messages:
            message.key = node.reply_id or uuid or None

    def _messages(self, line: Line, type_: object, time: float | None) -> list[Message]:
        record = line.record
        if type_ == "assistant":
            messages = self._assistant(line, time)
        elif type_ == "user":
            messages = self._user(line, time)
        elif type_ == "system":
            messages = self._system(line, time)
        elif type_ == "attachment" and mapping(record.get("attachment")).get("type") == "queued_command":
            messages = self._queued(line, time)
        else:
            self._unknown_records += type_ not in ("attachment", "progress")
            return []
        self.understood = True
        return messages

    def _assistant(self, line: Line, time: float | None) -> list[Message]:
        record = line.record
        reply = record["message"]
        content = reply["content"]
        blocks = [{"type": "text"}] if isinstance(content, str) else content
        if type(blocks) is not list:
            raise TypeError(content)
        if reply.get("model") == "<synthetic>" or record.get("isApiErrorMessage"):
            words = speech.words_of(content)
            kind = (
                Kind.LIMIT if record.get("error") in ("rate_limit", "billing_error") else assemble.failure_kind(words)
            )
            failed = record.get("isApiErrorMessage") or kind is Kind.LIMIT or words.startswith("API Error")
            return [Message(kind, Text(words), time)] if failed else []
        if self._is_subagent or not record.get("isSidechain"):
            self._about.model = string(reply.get("model")) or self._about.model
            self._stop_reason = reply.get("stop_reason")
        self._last_command = None
        messages = []
        for index, block in enumerate(blocks):
            type_ = block.get("type") if type(block) is dict else None
            if type_ == "tool_use":
                messages.append(self._call(line, index, block, time))
                if self._early:
                    messages += self._early_result(string(block.get("id")))
            elif type_ == "text" and (words := _block_text(record, index, "text")).strip() not in ("", "(no content)"):
                messages.append(Message(Kind.REPLY, line.picked(words, _block_text, index, "text"), time))
            elif type_ in ("thinking", "redacted_thinking"):
                text = line.text(_block_text, index, "thinking")
                messages.append(
                    Message(Kind.REASONING, text if text.size else Text(assemble.ENCRYPTED_REASONING), time)
                )
        return messages

    def _call(self, line: Line, index: int, block: Record, time: float | None) -> Message:
        name, arguments = string(block.get("name")), mapping(block.get("input"))
        text = line.text(tools.arguments_text, index)
        call = Call(name, tools.actions_of(name, arguments, text, string(line.record.get("cwd")) or None))
        self._calls.setdefault(string(block.get("id")), []).append(call)
        if name in ("TaskCreate", "TaskUpdate"):
            self._task_changes[call] = tools.TaskChange.of(arguments)
        elif name in _POLLS:
            self._polls[call] = string(
                arguments.get("task_id") or arguments.get("bash_id") or arguments.get("shell_id")
            )
        return Message(Kind.CALL, text, time, call)

    def _user(self, line: Line, time: float | None) -> list[Message]:
        record = line.record
        content = record["message"]["content"]
        messages: list[Message] = []
        if isinstance(content, list):
            for index, block in enumerate(content):
                if type(block) is dict and block.get("type") == "tool_result":
                    messages += self._result(line, index, block, time)
            if messages and len(content) == 1:
                return messages
        elif not isinstance(content, str):
            raise TypeError(content)
        if record.get("isCompactSummary"):
            return [Message(Kind.SUMMARY, line.text(_summary), time)]
        if record.get("isMeta"):
            return messages
        by_client = mapping(record.get("origin")).get("kind", "human") != "human"
        return messages + self._words(line, time, by_client)

    def _queued(self, line: Line, time: float | None) -> list[Message]:
        attachment = line.record["attachment"]
        by_client = attachment.get("commandMode", "prompt") != "prompt" or bool(attachment.get("isMeta"))
        return self._words(line, time, by_client or mapping(attachment.get("origin")).get("kind", "human") != "human")

    def _system(self, line: Line, time: float | None) -> list[Message]:
        subtype = line.record.get("subtype")
        if subtype == "away_summary":
            return [
                Message(Kind.RECAP, Text(_said(line.record).removesuffix("(disable recaps in /config)").strip()), time)
            ]
        if subtype != "local_command":
            return []
        messages = self._words(line, time, by_client=False)
        for message in messages:
            if message.kind is Kind.PROMPT:
                message.kind = Kind.LOCAL_COMMAND
        return messages

    def _words(self, line: Line, time: float | None, by_client: bool) -> list[Message]:
        words = _said(line.record)
        form = speech.form_of(words)
        if form is Form.SPEECH and not by_client:
            self._last_command = None
            words, planned_in = speech.split_plan_pointer(words)
            message = assemble.prompt(words, line.picked(words, _typed), time)
            if line.record["type"] == "user" and not line.part:
                self.restarts[message] = line.offset
            notice = f"This plan was made in {self.ref.source}:{planned_in}."
            return [message, Message(Kind.NOTICE, Text(notice), time)] if planned_in else [message]
        if form is Form.COMMAND:
            return [self._command(speech.typed_command(words), time)]
        if form in (Form.SHELL, Form.SHELL_OUTPUT):
            return self._shell(line, form, words, time)
        if form is Form.COMMAND_OUTPUT:
            if self._last_command:
                self._last_command.kind = Kind.LOCAL_COMMAND
            text = line.text(_client_output)
            return [Message(Kind.NOTICE, text, time)] if text.size else []
        if form is Form.NOTIFICATION:
            return [self._notification(words, time)]
        if form is Form.INTERRUPTION:
            return [Message(Kind.INTERRUPTION, Text("Interrupted by the user."), time)]
        return [Message(Kind.SUMMARY, line.text(_summary), time)] if form is Form.SUMMARY else []

    def _command(self, typed: str, time: float | None) -> Message:
        """It counts as sent to the model until output from the client shows that it was not."""
        name = typed.partition(" ")[0]
        if name == "/clear":
            self._about.note_clear()
        self._last_command = message = assemble.prompt(typed, Text(typed), time)
        if name in _LOCAL_COMMANDS:
            message.kind = Kind.LOCAL_COMMAND
        return message

    def _shell(self, line: Line, form: Form, words: str, time: float | None) -> list[Message]:
        if form is Form.SHELL:
            command = speech.inside("bash-input", words)
            text = Text(command)
            self._user_shell = Call("shell", (Ran(text, string(line.record.get("cwd")) or None, by_user=True),))
            return [
                Message(Kind.LOCAL_COMMAND, Text(f"!{command}"), time),
                Message(Kind.CALL, text, time, self._user_shell),
            ]
        call, self._user_shell = self._user_shell or Call("shell"), None
        call.outcome = Outcome.UNKNOWN
        body = speech.client_output(words)
        return [assemble.result(call, body, line.picked(body, _client_output), time)]

    def _notification(self, words: str, time: float | None) -> Message:
        report = "\n".join(filter(None, (speech.inside(tag, words) for tag in ("summary", "result"))))
        task = speech.inside("task-id", words)
        if (call := self._background.get(task)) and tools.settle_background(call, words, {}):
            del self._background[task]
            call.output = Text(report)
        return Message(Kind.NOTICE, Text(report or words), time)

    def _result(self, line: Line, index: int, block: Record, time: float | None) -> list[Message]:
        record = line.record
        call_id = string(block.get("tool_use_id"))
        if call_id not in self._calls and line.size < _EARLY_RESULT_BYTES:
            self._early = {**dict(list(self._early.items())[-_EARLY_RESULTS:]), call_id: (line, index)}
        call = self._answered(call_id, string(record.get("parentUuid")))
        body = tools.result_text(record, index)
        text = tools.spilled(body, line.picked(body, tools.result_text, index), self.ref)
        if task := tools.settle(call, block, record, body):
            self._background[task] = call
        elif change := self._task_changes.get(call):
            change.learn_id(record, body)
        elif call in self._polls:
            self._poll(call, body, text, mapping(record.get("toolUseResult")))
        messages = [assemble.result(call, body, text, time)]
        if said := tools.said_in_result(call, record, body):
            messages.append(Message(Kind.ANSWER, Text(said), time))
        return messages

    def _early_result(self, call_id: str) -> list[Message]:
        """A quick result can be written before its call. It moves to where it belongs."""
        if call_id not in self._early:
            return []
        line, index = self._early.pop(call_id)
        if node := self._tree.by_uuid.get(string(line.record.get("uuid"))):
            node.messages = ()
        return self._result(line, index, line.record["message"]["content"][index], record_time(line.record))

    def _answered(self, call_id: str, parent_id: str) -> Call:
        waiting = self._calls.pop(call_id, None) or [Call("tool")]
        if len(waiting) == 1:
            return waiting[0]
        parent = self._tree.by_uuid.get(parent_id)
        call = next((m.call for m in (parent.messages if parent else ()) if m.call and m.call in waiting), waiting[-1])
        self._calls[call_id] = [other for other in waiting if other is not call]
        return call

    def _poll(self, poll: Call, body: str, text: Text, details: Record) -> None:
        task = self._polls.pop(poll)
        if (call := self._background.get(task)) and poll.outcome is Outcome.OK:
            stopped = {} if "Output" in poll.name else {"status": "killed"}
            if tools.settle_background(call, body, details | stopped):
                del self._background[task]
                call.output = text

    def build(self) -> Conversation:
        messages: list[Message] = []
        places: list[int] = []
        undone: list[Aside] = []
        for node, is_live in zip(self._tree.nodes, self._tree.live(self.partial), strict=True):
            if is_live:
                messages += node.messages
                places += [node.place] * len(node.messages)
            else:
                undone += [Aside(len(messages), m) for m in node.messages if m.kind is Kind.CALL]
        assemble.number_turns(messages)
        self._replay_tasks(messages)
        ending = assemble.ending(messages)
        if (
            ending is Ending.COMPLETED
            and self._stop_reason == "tool_use"
            and messages
            and messages[-1].kind is Kind.REPLY
        ):
            ending = Ending.MID_TURN
        about = self._about
        return Conversation(
            self.ref.source,
            self.ref.id,
            messages,
            ending,
            name=about.name(self._tree.by_uuid),
            project=None if self.partial else about.project,
            branch=about.branch,
            model=about.model,
            updated=about.updated,
            parent_id=about.session or "unknown" if self._is_subagent else None,
            copied_from=Address(self.ref.source, about.origin) if about.origin and not self._is_subagent else None,
            subagent_work=[Aside(bisect_left(places, place), message) for place, message in self._inline_subagents],
            undone_work=undone,
            # Unknown types are bookkeeping, unless they are all that there is.
            skipped=0 if messages else self._unknown_records,
        )

    def _replay_tasks(self, messages: list[Message]) -> None:
        """Only the last change carries the list: a copy on each would cost the square of its length."""
        if not self._task_changes:
            return
        tasks: dict[str, Todo] = {}
        last = None
        for message in messages:
            call = message.call
            if message.kind is Kind.CALL and call and call.outcome is Outcome.OK and call in self._task_changes:
                self._task_changes[call].apply(tasks)
                call.actions, last = (), call
        if last:
            last.actions = (SetTodos(list(tasks.values())),)
