"""Claude Code's records, as messages."""

from __future__ import annotations

import os
from bisect import bisect_left

from hist_bridge.model import Address, Aside, Conversation, Ending, Kind, Message
from hist_bridge.sources import turns
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.claude import about, cowork, kinds, person, speech, tools
from hist_bridge.sources.claude.calls import Calls
from hist_bridge.sources.claude.queue import Delivered, Queue, is_task_record
from hist_bridge.sources.claude.speech import TextKind
from hist_bridge.sources.claude.tree import Node, Tree
from hist_bridge.sources.failures import failure_kind
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, flatten, integer, mapping, moment, string
from hist_bridge.storage.jsonl import Line
from hist_bridge.text import Text

_LOST = "?"  # As a parent, it means the record before.
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
_THINKS, _STOPS_THINKING = "<thinking>", "</thinking>"  # A model may write its reasoning before its reply.
_UNSENT = "The person's last words were still in the client's queue, so the agent never saw them."
_PLAN_MODE_AFTER = {"plan_mode": True, "plan_mode_reentry": True, "plan_mode_exit": False}


def _link(record: Record) -> str | None:
    """The parent of a record that names none. A compaction is no new start: the turns before it stay."""
    parent = record.get("parentUuid") or record.get("logicalParentUuid")
    is_root = not (parent or record.get("type") == "system" or record.get("isCompactSummary"))
    return None if is_root else string(parent) or _LOST


def _block_text(record: Record, index: int, key: str) -> str:
    content = record["message"]["content"]
    return content if isinstance(content, str) else string(content[index].get(key))


def _retry_words(error: Record) -> str:
    """The API's own message is innermost."""
    inner = mapping(error.get("error"))
    return (inner and _retry_words(inner)) or string(error.get("formatted") or error.get("message"))


class ClaudeParser(Parser):
    def __init__(self, ref: Ref, partial: bool = False) -> None:
        super().__init__(ref, partial)
        self._is_subagent = about.is_subagent_file(ref)
        self._builder = builder = ConversationBuilder(ref, tools.TOOLS)
        self._tree = Tree()
        self._calls = Calls(builder, self._tree)
        self._titles = about.Titles()
        self._person = person.Person(builder, self._calls, self._titles)
        self._queue = Queue()
        self._subagent_work: list[tuple[int, Message]] = []  # Each after so many nodes.
        self._has_own_file: dict[str, bool] = {}  # By the subagent's id.
        self._retry: Node | None = None  # The last failed request, while nothing has come of trying again.
        self._stop_reason: object = None
        self._replied_at: float | None = None
        for folder in cowork.task_of(ref).folders:
            builder.work_in(folder)

    def feed(self, line: Line) -> None:
        record, tree, builder = line.record, self._tree, self._builder
        type_, uuid = record.get("type"), record.get("uuid")
        if type(uuid) is not str:
            if type_ not in ("user", "assistant"):
                self._outside_tree(string(type_), record)
                return
            uuid = ""
        elif uuid and uuid in tree.by_uuid:
            return
        is_aside = record.get("isSidechain") is True and not self._is_subagent
        if not is_aside:
            parent = record.get("parentUuid", _LOST)
            node = Node(parent if parent and type(parent) is str else _link(record), len(tree.nodes))
            node.timestamp = record.get("timestamp")
            tree.by_uuid[uuid] = node
            tree.nodes.append(node)
        builder.key = uuid or None
        try:
            if type_ == "progress":
                is_aside = True
                self._progress(line)
            else:
                self._note_envelope(record)
                self._in_tree(line, type_, is_aside)
        finally:  # What a damaged record gave before it failed is its own.
            if messages := builder.messages:
                builder.messages = []
                if is_aside:
                    self._subagent_work += [(len(tree.nodes), message) for message in messages]
                else:
                    node.messages = messages

    def _note_envelope(self, record: Record) -> None:
        builder = self._builder
        builder.time = time = about.record_time(record)
        builder.updated = time or builder.updated
        if (folder := record.get("cwd")) != builder.cwd:
            builder.work_in(string(folder))
        if (branch := record.get("gitBranch")) != builder.branch:
            builder.branch = string(branch) or builder.branch
        if (version := record.get("version")) != builder.client_version:
            builder.client_version = string(version) or builder.client_version
        if self._is_subagent:
            builder.parent_id = builder.parent_id or (string(record.get("sessionId")) if folder else None)
        elif ("forkedFrom" in record or "requestSessionId" in record) and (origin := about.origin_of(record)):
            builder.copied_from = builder.copied_from if origin == self.ref.id else Address(self.ref.source, origin)

    def _outside_tree(self, type_: str, record: Record) -> None:
        builder = self._builder
        if type_ in about.TITLE_KINDS:
            self._titles.note(record)
        elif type_ == "queue-operation":
            self._queue_operation(record)
        elif type_ == "permission-mode":
            builder.plan_mode = record.get("permissionMode") == "plan"
        elif type_ == "relocated":
            builder.move_to(about.moved_to(record))
        elif type_ not in kinds.IGNORED_RECORDS and type_ != "progress":
            builder.updated = about.record_time(record) or builder.updated
            if type_ not in ("system", "attachment"):
                builder.drift.note(f"record {type_}", record)
            return
        self.understood = True

    def _in_tree(self, line: Line, type_: object, is_aside: bool) -> None:
        if type_ == "assistant":
            self._assistant(line, is_aside)
        elif type_ == "user":
            self._user(line, is_aside)
        elif type_ == "attachment":
            self._attachment(line)
        elif type_ == "system":
            self._system(line)
        else:
            if string(type_) not in kinds.IGNORED_RECORDS:
                self._builder.drift.note(f"record {string(type_)}", line.record)
            return
        self.understood = True

    def _assistant(self, line: Line, is_aside: bool) -> None:
        record, builder = line.record, self._builder
        reply = record["message"]
        content = reply["content"]
        blocks = [{"type": "text"}] if isinstance(content, str) else content
        if type(blocks) is not list:
            raise TypeError(content)
        is_synthetic = reply.get("model") == "<synthetic>" or record.get("isApiErrorMessage")
        if not is_aside:
            # Early releases copied a resumed history under new uuids, but kept the ids of the model's replies.
            self._tree.nodes[-1].reply_id = reply_id = string(reply.get("id")) or None
            builder.key = reply_id or builder.key
            self._queue.taken.clear()
            if self._queue.delivered:
                self._place_delivered()
        if is_synthetic:
            self._synthetic(record, speech.words_of(content))
            return
        if not is_aside:
            self._forget_retry()
            self._stop_reason, self._replied_at = reply.get("stop_reason"), builder.time
            self._person.note_reply(ends_turn=self._stop_reason == "end_turn")
            builder.model = string(reply.get("model")) or builder.model
        for index, block in enumerate(blocks):
            if type(block) is dict:
                self._block(line, index, block)

    def _block(self, line: Line, index: int, block: Record) -> None:
        builder, type_ = self._builder, block.get("type")
        if type_ in _CALL_BLOCKS:
            self._calls.request(line, index, block)
        elif type_ == "text":
            words = _block_text(line.record, index, "text")
            if words.startswith(_THINKS) and (parts := words.partition(_STOPS_THINKING))[2].strip():
                builder.reasoning(Text(parts[0].removeprefix(_THINKS).strip()))
                builder.add(Kind.REPLY, Text(parts[2].strip()))
            elif words.strip() not in ("", "(no content)"):
                builder.add(Kind.REPLY, line.picked(words, _block_text, index, "text"))
        elif type_ in ("thinking", "redacted_thinking"):
            builder.reasoning(line.text(_block_text, index, "thinking"))
        elif string(type_).endswith("tool_result"):  # Of a tool that the model's provider ran.
            self._calls.result(line, index, block)
        else:
            builder.drift.note(f"block {string(type_)}", block)

    def _synthetic(self, record: Record, words: str) -> None:
        """The client writes in the model's place when a request failed, and when no reply was needed."""
        code, status = string(record.get("error")), integer(record.get("apiErrorStatus"))
        is_flagged = record.get("isApiErrorMessage") and words != "No response requested."
        if is_flagged or words.startswith("API Error") or failure_kind(words, code, status) is Kind.LIMIT:
            self._forget_retry()
            self._builder.failure(words, code, status)

    def _user(self, line: Line, is_aside: bool) -> None:
        record, builder = line.record, self._builder
        content = record["message"]["content"]
        if isinstance(content, list):
            if self._results(line, content):
                if folder := about.moved_to(record):
                    builder.move_to(folder)
                if len(content) > 1:
                    self._person.hear_beside_result(line)
                return
        elif not isinstance(content, str):
            raise TypeError(content)
        if record.get("isCompactSummary"):
            builder.add(Kind.SUMMARY, line.text(person.summary))
        elif is_aside:
            self._person.hear(line, record)
        else:
            self._queue.taken.clear()
            self._place_delivered()
            if typed := self._person.hear(line, record):
                self._note_typed(line, typed)

    def _results(self, line: Line, blocks: list[object]) -> bool:
        found = False
        for index, block in enumerate(blocks):
            if type(block) is dict and block.get("type") == "tool_result":
                self._calls.result(line, index, block)
                found = True
        return found

    def _note_typed(self, line: Line, typed: Message) -> None:
        builder, queue = self._builder, self._queue
        queue.note_prompt(typed)
        self._retry = None  # Its turn ended there.
        if "permissionMode" in line.record:
            builder.plan_mode = line.record["permissionMode"] == "plan"
        stands_alone = builder.messages[0] is typed and not (line.part or queue.waiting or queue.delivered)
        if stands_alone and typed.kind is Kind.PROMPT and not self._person.may_be_local(typed):
            self.restarts[typed] = line.offset

    def _attachment(self, line: Line) -> None:
        attachment = mapping(line.record.get("attachment"))
        type_ = string(attachment.get("type"))
        if type_ == "queued_command":
            typed = self._person.hear(line, attachment, is_client=attachment.get("commandMode", "prompt") != "prompt")
            if typed and self._queue.is_placed(person.said(line.record)):
                self._builder.take()
        elif type_ in _PLAN_MODE_AFTER:
            self._builder.plan_mode = _PLAN_MODE_AFTER[type_]
        elif any(field in attachment for field in kinds.SENDER_FIELDS):
            self._builder.drift.note(f"attachment {type_}", line.record)

    def _system(self, line: Line) -> None:
        record, builder = line.record, self._builder
        subtype = string(record.get("subtype"))
        if subtype == "away_summary":
            builder.add(Kind.RECAP, Text(person.said(record).removesuffix("(disable recaps in /config)").strip()))
        elif subtype == "local_command":
            self._queue.taken.clear()
            if typed := self._person.hear(line, record):
                typed.kind = Kind.LOCAL_COMMAND
        elif subtype == "api_error":
            self._failed_attempt(record)
        elif subtype == "scheduled_task_fire":
            self._person.expect_scheduled_prompt()
        elif subtype not in kinds.IGNORED_SYSTEM_SUBTYPES:
            builder.drift.note(f"system {subtype}", record)

    def _failed_attempt(self, record: Record) -> None:
        """If the person quits while the client is trying again, only this says what was wrong."""
        time = self._builder.time
        is_overtaken = time and self._replied_at and time < self._replied_at  # It can be written after the reply.
        if is_overtaken or (record.get("isSidechain") is True and not self._is_subagent):
            return
        self._forget_retry()
        error = mapping(record.get("error"))
        code = flatten(error.get("error")) or string(mapping(error.get("cause")).get("code"))
        self._builder.failure(_retry_words(error), code, integer(error.get("status")))
        self._retry = self._tree.nodes[-1]

    def _forget_retry(self) -> None:
        if self._retry:
            self._retry.messages, self._retry = (), None

    def _queue_operation(self, record: Record) -> None:
        builder, queue = self._builder, self._queue
        operation, words = record.get("operation"), speech.words_of(record.get("content"))
        form = speech.form_of(words)
        if form is TextKind.NOTIFICATION:
            self._calls.notified(words)  # The model may never be told, if the person quits first.
        elif operation == "enqueue":
            if form in (TextKind.SPEECH, TextKind.CHAT) and not is_task_record(words):
                queue.enqueue(words, moment(record.get("timestamp")))
        elif operation == "dequeue":
            queue.dequeue()
        elif operation == "remove":
            if words := queue.remove(words):
                builder.time, builder.key = moment(record.get("timestamp")), None
                builder.prompt(speech.chat_message(words) or words)
                queue.delivered.append(Delivered(builder.time, words, builder.messages.pop()))
        elif operation in ("popAll", "popOne"):
            queue.take_back(words)
        else:
            builder.drift.note(f"queue-operation {string(operation)}", record)

    def _place_delivered(self) -> None:
        for prompt in self._queue.due(self._builder.time):
            prompt.key = self._builder.key
            self._builder.messages.append(prompt)

    def _progress(self, line: Line) -> None:
        """Some releases repeat a subagent's calls and results here, which is all there is once its file is gone."""
        data = line.record.get("data")
        if type(data) is not dict or data.get("type") != "agent_progress":
            return
        agent_id = string(data.get("agentId"))
        if agent_id not in self._has_own_file:
            self._has_own_file[agent_id] = self._finds_file_of(agent_id)
        if self._has_own_file[agent_id]:
            return
        if delegation := self._calls.delegation(string(line.record.get("parentToolUseID"))):
            delegation.needs_transcript = False
        entry = tools.entry_of(line.record)
        self._builder.time = about.record_time(entry)
        for index, block in enumerate(entry["message"]["content"]):
            if type(block) is dict and block.get("type") in ("tool_use", "tool_result"):
                (self._calls.request if block["type"] == "tool_use" else self._calls.result)(line, index, block)

    def _finds_file_of(self, agent_id: str) -> bool:
        folders = (os.path.join(self.ref.path.removesuffix(".jsonl"), "subagents"), os.path.dirname(self.ref.path))
        return agent_id.isalnum() and any(os.path.isfile(os.path.join(f, f"agent-{agent_id}.jsonl")) for f in folders)

    def build(self) -> Conversation:
        builder = self._builder
        messages: list[Message] = []
        places: list[int] = []
        builder.undone_work = []
        for node, is_live in zip(self._tree.nodes, self._tree.live(self.partial), strict=True):
            if not node.messages:
                continue
            if is_live:
                messages += node.messages
                places += [node.place] * len(node.messages)
            else:
                builder.undone_work += [Aside(len(messages), m) for m in node.messages if m.kind is Kind.CALL]
        messages += [delivered.prompt for delivered in self._queue.delivered]
        unsent = [speech.chat_message(words) or words for words in self._queue.unsent()]
        end = len(messages) - turns.ends_in_a_stop(messages)
        messages[end:end] = [Message(Kind.ANSWER, Text(words), builder.time) for words in unsent]
        builder.notes = [_UNSENT] if unsent else []
        self._calls.replay_tasks(messages)
        builder.subagent_work = [Aside(bisect_left(places, place), message) for place, message in self._subagent_work]
        builder.name = cowork.task_of(self.ref).title or self._titles.best(self._tree.by_uuid)
        if self._is_subagent:
            builder.parent_id = builder.parent_id or "unknown"
        cut_short = self._stop_reason == "tool_use" and bool(messages) and messages[-1].kind is Kind.REPLY
        cut_short = cut_short and messages[-1] is not self._calls.structured_answer
        conversation = builder.build(messages, more_to_come=cut_short)
        if messages and messages[-1].call in self._calls.cancelled:
            conversation.ending = Ending.MID_TURN
        return conversation
