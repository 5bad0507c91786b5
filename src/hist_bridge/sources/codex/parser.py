"""A Codex rollout's records, as messages. One file can mix every era, so nothing here asks for a version."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import ClassVar

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Address, Call, Conversation, Delegated, Kind, Message, Outcome, Planned
from hist_bridge.sources.base import Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.codex import endings, imported, kinds, lineage, speech, tools
from hist_bridge.sources.codex.home import Home
from hist_bridge.sources.codex.records import HOUSEKEEPING, IMPORTED_TURN, RolloutHeader, activity_stamp, header_of
from hist_bridge.sources.codex.timeline import MAX_MESSAGES, PROPOSED_PLAN, Timeline
from hist_bridge.sources.codex.work import Work
from hist_bridge.sources.streaming import Parser
from hist_bridge.storage.fields import Record, integer, mapping, moment, string
from hist_bridge.storage.jsonl import HELD_CHARS, Line, LineFile
from hist_bridge.text import Text

_THINNED = "It is too long to hold whole: {:,} of its oldest commands, results and reasoning steps are left out."
_NO_REPLIES = (imported.CLOSING_MARK, "Compact task completed")
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_FOLDER = re.compile(r"(?:<cwd>|Current working directory: )([^<\n]{1,4096})")


class CodexParser(Parser):
    def __init__(self, ref: Ref, home: Home, partial: bool = False) -> None:
        super().__init__(ref, partial)
        self._home = home
        self._builder = ConversationBuilder(ref, tools.TOOLS)
        self._timeline = Timeline(self._builder)
        self._work = Work(self._timeline)
        self._calls = self._work.calls
        self._flattened = imported.Flattened(self._calls)
        self._header: RolloutHeader | None = RolloutHeader() if partial else None
        self._name = self._goal = self._last_activity = ""
        self._copying = False  # In a subagent's copy of its parent's history.
        self._copy_is_presumed = False  # Only because it is a fork.
        self._importing = False
        self._origin_stamp: int | None = None  # When the turn being imported really took place, in milliseconds.
        self._has_prompt_events = False
        self._unconfirmed: list[Message] = []  # Text sent in the user's role, for which no event has vouched yet.
        self._damage_before = 0
        self._unechoed: Line | None = None  # A reply's event, until the reply itself comes.
        self._limits: object = None
        self._plan: Call | None = None
        self._review: Call | None = None

    def feed(self, line: Line) -> None:
        record = line.record
        payload = record.get("payload", record)
        try:
            type_ = payload.get("type")
        except AttributeError:
            self._last_activity = activity_stamp(record) or self._last_activity
            raise
        stamp = record.get("timestamp")
        self._timeline.stamp = self._origin_stamp or stamp
        if type(stamp) is str and stamp and type_ not in HOUSEKEEPING:
            self._last_activity = stamp
        if self._copying and self._is_copy(record, payload):
            return
        if type_ == "item_completed":
            payload = payload["item"]
            type_ = payload["type"]
        elif type_ is None:
            type_ = record.get("type", "session_meta")
        if handler := self._HANDLERS.get(type_):
            handler(self, line, payload)
        elif work := Work.HANDLERS.get(type_):
            if not self._review:  # A reviewer's work is in its own rollout.
                work(self._work, line, payload)
        elif type_ not in kinds.IGNORED_PAYLOADS and (outer := record.get("type")) not in kinds.IGNORED_RECORDS:
            self._builder.drift.note(f"{outer} {type_}" if outer != type_ else f"record {type_}", record)

    def _is_copy(self, record: Record, payload: Record) -> bool:
        first_own = self._header.first_own_ordinal if self._header else 0
        self._copy_is_presumed &= record.get("type") != "session_meta"
        if first_own and (ordinal := integer(record.get("ordinal"))) is not None:
            self._copying = ordinal < first_own
        elif payload.get("type") == "task_started" and _TIME_ORDERED_ID.match(turn := string(payload.get("turn_id"))):
            # Older releases mark no boundary, but a turn that began before the subagent did is its parent's.
            self._copying = turn[:13] < self.ref.id[:13]
        elif payload.get("type") == "task_started" and self._copy_is_presumed:
            self._copying = False  # Nothing tells whose the turn is, and no copied header came before it.
        return self._copying

    def _session_meta(self, line: Line, payload: Record) -> None:
        header = header_of(line.record)
        if header is None:
            return
        self.understood = True
        if own := self._header:
            # A fork's copy of its parent may start with the parent's header.
            self._copying = bool(own.parent_id and own.forked_from and payload["id"] != self.ref.id)
            return
        self._header = header
        self._builder.work_in(header.project)
        # A subagent's base is its parent's history.
        if not header.parent_id and (header.base or f"{self.ref.id}_" in os.path.basename(self.ref.path)):
            activity = self._last_activity
            self._inherit(lineage.lineage_of(self._home, self.ref, header.base), line.file)
            self._last_activity, self._name, self._timeline.restart_at = activity, "", None
            self._builder.move_to(header.project or "")
        self._copy_is_presumed = bool(header.parent_id and header.forked_from) and not header.first_own_ordinal
        self._copying = header.first_own_ordinal > 0 or self._copy_is_presumed

    def _inherit(self, ancestry: lineage.Lineage, own: LineFile) -> None:
        problem, room = ancestry.problem, HELD_CHARS // 2
        try:
            for link in ancestry.links:
                file = LineFile(link.path)
                file.room = room
                self.consume(link.inherited(file))
                self.skipped += file.skipped
                room = file.room
                if link.rest_undone:
                    self._set_aside(link.path, file.offset)
            for path in ancestry.abandoned:
                self._set_aside(path, 0)
        except UnreadableError:
            problem = lineage.MISSING
        own.room -= HELD_CHARS // 2 - room
        self._builder.notes += [problem] if problem else []

    def _set_aside(self, path: str, start: int) -> None:
        file, parser = LineFile(path, start), CodexParser(self.ref, self._home, partial=True)
        file.room = HELD_CHARS // 64
        parser.consume(file.lines())
        self._timeline.set_aside(parser._timeline.messages)

    def _turn_context(self, line: Line, payload: Record) -> None:
        self.understood = True
        builder, folder = self._builder, string(payload.get("cwd"))
        builder.model = string(payload.get("model")) or builder.model
        builder.plan_mode = mapping(payload.get("collaboration_mode")).get("mode") == "plan"
        if self._header and self._header.parent_id:
            builder.work_in(folder)
        else:
            builder.move_to(folder)
        for root in payload.get("workspace_roots") or ():
            builder.may_work_in(tools.local_path(string(root)))
        if self._timeline.restart_at is None and not self._timeline.turn_id and not line.part:
            self._timeline.restart_at = line.offset

    def _task_started(self, line: Line, payload: Record) -> None:
        self._flush_reply()  # In a migrated rollout, the prompt comes before this and its event after.
        self._end_calls(Outcome.UNKNOWN)
        self._calls.turn_over, self._limits = False, None
        turn_id = string(payload.get("turn_id"))[:80]
        self._importing = turn_id.startswith(IMPORTED_TURN)
        self._origin_stamp = (integer(payload.get("started_at")) or 0) * 1000 if self._importing else None
        # Only a UUID tells this turn from one of another thread.
        other = f"{turn_id}:{self.ref.id}" if self._importing else None
        self._timeline.turn_id = turn_id if len(turn_id) == 36 else other
        self._timeline.restart_at = None if line.part else line.offset

    def _task_complete(self, line: Line, payload: Record) -> None:
        timeline = self._timeline
        self._flush()
        self._end_calls(Outcome.UNKNOWN)
        self._end_review(line, payload)
        if self._importing and (ended := integer(payload.get("completed_at"))) and timeline.messages:
            timeline.messages[-1].time = moment(ended * 1000)
        endings.completed(timeline, payload, self._limits, self._importing)
        timeline.turn_id = timeline.restart_at = self._origin_stamp = None

    def _error(self, line: Line, payload: Record) -> None:
        endings.failed(self._timeline, payload)

    def _turn_aborted(self, line: Line, payload: Record) -> None:
        self._flush()
        self._end_calls(Outcome.INTERRUPTED)
        if self._review:
            self._review.outcome, self._review = Outcome.INTERRUPTED, None
        endings.aborted(self._timeline, payload)
        self._timeline.turn_id = None

    def _end_calls(self, outcome: Outcome) -> None:
        self._work.end_turn(outcome)
        self._flattened.end_turn()

    def _rolled_back(self, line: Line, payload: Record) -> None:
        self._flush()
        self._timeline.undo(payload["num_turns"])

    def _token_count(self, line: Line, payload: Record) -> None:
        self._limits = payload.get("rate_limits") or self._limits

    def _renamed(self, line: Line, payload: Record) -> None:
        if payload.get("thread_id", self.ref.id) == self.ref.id:
            self._name = string(payload.get("thread_name")).strip() or self._name

    def _user_message(self, line: Line, payload: Record) -> None:
        if payload.get("kind", "plain") not in ("plain", None):
            return
        words = speech.typed(line.record)
        self.understood = self._has_prompt_events = True
        self._unconfirmed.clear()
        if self._review or not words:
            return
        self._flush()
        if not self._importing:
            self._said(self._spoken(words, line.picked(words, speech.typed)), line)
            return
        kind, words = imported.said(words)
        if kind is Kind.PROMPT:
            self._said(self._spoken(words, Text(words)), line)
        elif kind:
            self._timeline.user_spoke()
            self._timeline.emit(kind, Text(words))

    def _spoken(self, words: str, text: Text) -> Message:
        """A message that is held back, for `_said`."""
        builder = self._builder
        builder.time = moment(self._timeline.stamp)
        if self._header and self._header.parent_id:
            builder.add(Kind.NOTICE, text)  # A subagent's task is its parent's wording.
        elif answers := speech.late_answers(words):
            builder.answers(answers)
        else:
            if self._plan and speech.APPROVAL.match(words):
                self._plan.outcome = Outcome.OK
            self._plan = None
            builder.prompt(words, text)
        return builder.messages.pop()

    def _said(self, message: Message, line: Line | None = None) -> None:
        timeline = self._timeline
        if line and message.kind is Kind.PROMPT and line.file.path == self.ref.path:
            if timeline.restart_at is not None:
                self.restarts[message] = timeline.restart_at
            elif not (timeline.turn_id or line.part):
                self.restarts[message] = line.offset
        self._calls.turn += 1
        self._calls.turn_over = False
        timeline.user_spoke()
        timeline.add(message)

    def _message(self, line: Line, payload: Record) -> None:
        role = payload["role"]
        self.understood = True
        if role == "assistant":
            self._reply(line, payload)
        elif role == "user":
            self._sent(line)

    def _sent(self, line: Line) -> None:
        words = speech.words(line.record)
        if words.startswith("<user_shell_command>"):
            self._work.user_shell(line)
        elif words.startswith("<subagent_notification>"):
            self._timeline.emit(Kind.NOTICE, line.text(speech.agent_report))
        elif words.startswith("<environment_context>") and not self._builder.cwd:
            self._builder.work_in(folder[1].strip() if (folder := _FOLDER.search(words)) else None)
        elif not (self._importing or self._review) and (said := speech.sent(line.record)):
            if not self._unconfirmed:
                self._damage_before = line.file.skipped + self.skipped
            self._unconfirmed.append(self._spoken(said, line.picked(said, speech.sent)))

    def _model_acts(self, line: Line) -> None:
        if self._unconfirmed:
            self._confirm(lost_event=line.file.skipped + self.skipped > self._damage_before)
        self._timeline.verdict = self._unechoed = None
        if len(self._timeline.messages) > MAX_MESSAGES and not self._timeline.make_room():
            raise UnreadableError(f"{self.ref.path} is past the limit of {MAX_MESSAGES:,} prompts, replies and edits.")

    def _confirm(self, lost_event: bool = False) -> None:
        """Only what the person typed gets an event, so text without one counts only where events are missing."""
        prompts, self._unconfirmed = self._unconfirmed, []
        for message in prompts if not self._has_prompt_events else prompts[-1:] if lost_event else ():
            self._said(message)

    def _flush(self) -> None:
        if self._unconfirmed:
            self._confirm()
        self._flush_reply()

    def _flush_reply(self) -> None:
        if reply := self._lone_reply():
            self._timeline.add(reply)
            self._timeline.verdict = None
        self._unechoed = None

    def _lone_reply(self) -> Message | None:
        """A reply of which only the event is left."""
        line = self._unechoed
        if line is None or self._importing or not (words := speech.words(line.record).strip()) or words in _NO_REPLIES:
            return None
        last = self._timeline.messages[-1] if self._timeline.messages else None
        if last and last.kind in (Kind.REPLY, Kind.SUMMARY) and last.text.mentions(words[:200]):
            return None
        return Message(Kind.REPLY, line.text(speech.words), moment(line.record.get("timestamp")))

    def _agent_message(self, line: Line, payload: Record) -> None:
        if "author" in payload:
            self._timeline.emit(Kind.NOTICE, line.text(speech.mail))
        elif payload.get("delivery") == "async":
            self._timeline.commentary = self._timeline.emit(Kind.REPLY, line.text(speech.words))
        elif payload.get("phase") != "commentary" and speech.words(line.record):
            self.understood = True
            self._unechoed = line

    def _reply(self, line: Line, payload: Record) -> None:
        words = speech.words(line.record)
        if "metadata" in line.record and mapping(line.record["metadata"]).get("compaction_output"):
            self._unechoed = None
            return
        self._model_acts(line)
        if self._importing or words.startswith(imported.BLOCK_START):
            self._flattened.reply(line, words)
        elif words.startswith(speech.AGENT_MAIL):
            self._timeline.emit(Kind.NOTICE, line.text(speech.agent_report))
        elif speech.proposes_plan(words):
            if (rest := line.text(speech.around_plan)).size:
                self._timeline.emit(Kind.REPLY, rest)
            plan = line.text(speech.proposed_plan)
            self._plan = Call(PROPOSED_PLAN, (Planned(plan),), Outcome.UNKNOWN)
            self._timeline.emit(Kind.CALL, plan, self._plan)
        elif words and not words.isspace():
            reply = self._timeline.emit(Kind.REPLY, line.picked(words, speech.words))
            self._timeline.commentary = reply if payload.get("phase") == "commentary" else None

    def _reasoning(self, line: Line, payload: Record) -> None:
        if self._unconfirmed:
            self._model_acts(line)
        text = line.text(speech.reasoning) if payload.get("summary") or payload.get("content") else None
        self._timeline.now().reasoning(text)

    def _call(self, line: Line, payload: Record) -> None:
        self.understood = True
        self._model_acts(line)
        self._review = None
        self._work.request(line, payload)

    def _start_review(self, line: Line, item: Record) -> None:
        words = speech.review_request(item)
        self._flush()
        self._said(self._spoken(words, Text(words)))
        self._review = Call("review", (Delegated(needs_transcript=False),))
        self._timeline.emit(Kind.CALL, Text(string(item.get("user_facing_hint"))), self._review)

    def _end_review(self, line: Line, item: Record) -> None:
        if self._review:
            self._review.outcome = Outcome.OK if item.get("review_output") else Outcome.UNKNOWN
            self._review = None

    def _goal_updated(self, line: Line, payload: Record) -> None:
        objective = string(mapping(payload.get("goal")).get("objective")).strip()
        self._calls.looked_back |= not self._goal
        # A goal that is set during a turn is the model's doing.
        if objective and objective != self._goal and not (payload.get("turnId") or payload.get("turn_id")):
            self._flush()
            self._said(self._spoken(f"/goal {objective}", Text(f"/goal {objective}")))
        self._goal = objective

    def _compacted(self, line: Line, payload: Record) -> None:
        summary, messages = speech.summary(line.record), self._timeline.messages
        self._unechoed = None
        last = messages[-1] if messages else None
        if last and last.kind is Kind.REPLY and len(summary) > last.text.size - 3 > 0 and last.text.mentions(summary):
            last.kind = Kind.SUMMARY  # Some releases store the summary as a reply first, with nothing to mark it.
        else:
            self._timeline.emit(Kind.SUMMARY, line.picked(summary, speech.summary))

    _HANDLERS: ClassVar[dict[object, Callable[[CodexParser, Line, Record], None]]] = {
        name: handler
        for handler, names in (
            (_session_meta, "session_meta"),
            (_turn_context, "turn_context"),
            (_task_started, "task_started turn_started"),
            (_task_complete, "task_complete turn_complete"),
            (_error, "error"),
            (_turn_aborted, "turn_aborted"),
            (_rolled_back, "thread_rolled_back"),
            (_token_count, "token_count"),
            (_renamed, "thread_name_updated"),
            (_goal_updated, "thread_goal_updated"),
            (_user_message, "user_message UserMessage"),
            (_agent_message, "agent_message AgentMessage inter_agent_communication"),
            (_message, "message"),
            (_reasoning, "reasoning"),
            (_call, "function_call custom_tool_call local_shell_call tool_search_call"),
            (_start_review, "entered_review_mode EnteredReviewMode"),
            (_end_review, "exited_review_mode ExitedReviewMode"),
            (_compacted, "compacted"),
        )
        for name in names.split()
    }

    def build(self) -> Conversation:
        timeline, header = self._timeline, self._header or RolloutHeader()
        # What a record that is not written yet may still confirm is shown, but not settled.
        waiting = [] if self._has_prompt_events else list(self._unconfirmed)
        waiting += filter(None, [self._lone_reply()])
        messages = timeline.messages + waiting
        if timeline.shed or (self.partial and self._calls.looked_back):
            self.restarts.clear()
        builder = self._builder
        builder.name = self._home.titles().get(self.ref.id) or self._name or header.task_name
        builder.project = builder.project or self._work.first_folder
        builder.branch, builder.base_commit = header.branch, header.commit
        builder.client_version, builder.parent_id = header.client_version, header.parent_id
        builder.copied_from = self._origin(header)
        copied = imported.count(messages)
        # A copy's records are dated at the import. Its messages have the origin's times.
        builder.updated = None if 0 < copied == len(messages) else moment(self._last_activity)
        conversation = builder.build(messages)
        conversation.imported = copied
        if not waiting:
            conversation.ending = timeline.ending(messages)
        if timeline.shed:
            conversation.notes.append(_THINNED.format(timeline.shed))
        return conversation

    def _origin(self, header: RolloutHeader) -> Address | None:
        if header.forked_from and not header.parent_id:
            return Address(self.ref.source, header.forked_from)
        claude_id = self._home.origins().get(self.ref.id)
        return Address("claude", claude_id) if claude_id else None
