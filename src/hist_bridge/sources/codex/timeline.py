"""The live messages of a rollout, as turns start, end and are undone."""

from __future__ import annotations

from itertools import accumulate

from hist_bridge.model import Call, Ending, Kind, Message, Ran, Searched, Viewed
from hist_bridge.sources import turns
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.storage.fields import moment
from hist_bridge.text import Text

PROPOSED_PLAN = "proposed_plan"  # Our name for the part of a reply that is a plan, which is shown as a call.
MAX_MESSAGES = 400_000
"""An outline takes about 500 bytes a message. Past this, the oldest commands and results make room."""


class Timeline:
    def __init__(self, builder: ConversationBuilder) -> None:
        self.builder = builder
        self.messages = builder.messages
        self.stamp: object = None  # Of the record being read. Most records make no message, so it is parsed late.
        self.turn_id: str | None = None
        """Each message's key. A fork gives its copies new times, and few records have an id, but a turn keeps its."""
        self.verdict: Ending | None = None  # How the last turn ended, once an event has said so.
        self.commentary: Message | None = None  # The latest reply, if more was to follow it.
        self.restart_at: int | None = None  # Where the records that lead up to the next message begin.
        self.shed = 0  # Messages dropped to make room.
        self._user_turns: list[int] = []

    def now(self) -> ConversationBuilder:
        """The builder, ready to add the messages of the record being read."""
        builder = self.builder
        builder.time, builder.key, self.restart_at = moment(self.stamp), self.turn_id, None
        return builder

    def emit(self, kind: Kind, text: Text, call: Call | None = None) -> Message:
        return self.now().add(kind, text, call)

    def add(self, message: Message) -> None:
        """One that was made earlier, and held back."""
        message.key = self.turn_id
        self.messages.append(message)
        self.restart_at = None

    def user_spoke(self) -> None:
        """The next message is one of those that an undo counts."""
        self._user_turns.append(len(self.messages))
        self.verdict = None

    def undo(self, count: int) -> None:
        if count < 1 or not self._user_turns:
            return
        self.builder.undo(self._user_turns[max(len(self._user_turns) - count, 0)])
        del self._user_turns[-count:]
        self.verdict = self.turn_id = self.restart_at = None

    def set_aside(self, undone: list[Message]) -> None:
        start = len(self.messages)
        self.messages += undone
        self.builder.undo(start)

    def make_room(self) -> bool:
        """Thin out all but the newest quarter. False if there is too little to drop."""
        old = len(self.messages) * 3 // 4
        kept = [index >= old or _lasts(message) for index, message in enumerate(self.messages)]
        places = [0, *accumulate(kept)]
        self.shed += len(kept) - places[-1]
        self.messages[:] = [message for message, keep in zip(self.messages, kept, strict=True) if keep]
        self._user_turns = [places[start] for start in self._user_turns]
        for aside in self.builder.undone_work:
            aside.position = places[aside.position]
        return len(self.messages) < MAX_MESSAGES * 0.9

    def ending(self, messages: list[Message]) -> Ending:
        if self.verdict:
            return self.verdict
        if messages and (last := messages[-1].call) and last.name == PROPOSED_PLAN:
            return Ending.COMPLETED
        ending = turns.ending(messages)
        if ending is Ending.COMPLETED and self.commentary:
            replies = (message for message in reversed(messages) if message.kind is Kind.REPLY)
            return Ending.MID_TURN if next(replies, None) is self.commentary else ending
        return ending


def _lasts(message: Message) -> bool:
    """Whether it is speech, or a call that changed a file, the plan or the context."""
    if message.call:
        actions = message.call.actions
        return message.loaded is not None or (
            message.kind is Kind.CALL and bool(actions) and type(actions[0]) not in (Ran, Viewed, Searched)
        )
    return message.kind is not Kind.REASONING
