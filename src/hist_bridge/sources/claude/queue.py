"""What the person types while the agent works.

It waits in a queue. `dequeue` makes a prompt of it, which has its own record. `popAll` gives it back to be edited.
`remove` hands it to the model within the turn, and before about 2.1.100 that leaves no other trace.
"""

from __future__ import annotations

import re
from collections import deque
from typing import NamedTuple

from hist_bridge.model import Message
from hist_bridge.storage.fields import embedded

_BARE_COMMAND = re.compile(r"/[\w:-]+")
_MAX_WAITING = 100


def is_task_record(words: str) -> bool:
    """Some releases also queue a line of JSON for each task that starts."""
    return words.startswith("{") and "task_id" in embedded(words)


class Delivered(NamedTuple):
    time: float | None
    words: str
    prompt: Message


class Queue:
    def __init__(self) -> None:
        self.waiting: deque[str] = deque(maxlen=_MAX_WAITING)
        self.delivered: list[Delivered] = []  # Handed to the model, and not yet placed among the messages.
        self._placed: deque[str] = deque(maxlen=_MAX_WAITING)
        self.taken: list[str] = []  # Dequeued, while no record of a message has followed.
        self._prompt_is_due = False
        self._times: deque[tuple[str, float]] = deque(maxlen=_MAX_WAITING)  # When each was queued.

    def enqueue(self, words: str, time: float | None) -> None:
        self.waiting.append(words)
        self._times.append((words, time or 0))

    def dequeue(self) -> None:
        self._prompt_is_due = True
        if self.waiting:
            self.taken.append(self.waiting.popleft())

    def remove(self, named: str) -> str:
        """The words that the model got, if any. Most releases do not name them."""
        speech = (words for words in self.waiting if not _BARE_COMMAND.fullmatch(words))
        words = named or next(speech, "") or next(iter(self.waiting), "")
        if words not in self.waiting:
            return ""
        self.waiting.remove(words)
        return "" if _BARE_COMMAND.fullmatch(words) else words

    def unsent(self) -> list[str]:
        return [words for words in (*self.taken, *self.waiting) if not _BARE_COMMAND.fullmatch(words)]

    def take_back(self, named: str) -> None:
        if named in self.waiting:
            self.waiting.remove(named)
        else:
            self.waiting.clear()

    def note_prompt(self, prompt: Message) -> None:
        """One that did not come from the queue shows that it was empty: a crash lost what was in it.

        But the queue is logged at once, so what was typed just after a prompt can come before its record.
        """
        if self.waiting and not self._prompt_is_due:
            later = {words for words, time in self._times if prompt.time and time > prompt.time}
            later.discard(prompt.text.to_match())
            self.waiting = deque((words for words in self.waiting if words in later), _MAX_WAITING)
        self._placed.clear()
        self._prompt_is_due = False

    def is_placed(self, words: str) -> bool:
        """Later releases write what they delivered as an attachment too, which counts unless it comes too late."""
        self.taken.clear()
        if self.delivered:
            del self.delivered[0]
        elif words in self._placed:
            self._placed.remove(words)
            return True
        elif words in self.waiting:  # The attachment came first, so the `remove` is to find nothing.
            self.waiting.remove(words)
        return False

    def due(self, time: float | None) -> list[Message]:
        """Those delivered before `time`. The queue is logged at once, and so ahead of the records before it."""
        due = [each for each in self.delivered if not (time and each.time) or each.time <= time]
        self.delivered = [each for each in self.delivered if each not in due]
        self._placed += [each.words for each in due]
        return [each.prompt for each in due]
