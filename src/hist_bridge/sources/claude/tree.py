"""Which records of a transcript are on its live branch."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, islice

from hist_bridge.model import Kind, Message, Planned
from hist_bridge.storage.fields import moment
from hist_bridge.structs import struct

_FAILURES = (Kind.LIMIT, Kind.ERROR)
_HANDOVER_MESSAGES = 10  # From the approval of a plan to the prompt that hands it on.


@struct(eq=False)
class Node:
    """A record that has a uuid."""

    parent: str | None
    place: int  # In the file's order.
    messages: Sequence[Message] = ()
    reply_id: str | None = None  # One reply of the model is several records.
    timestamp: object = None  # As recorded, since it is seldom needed.


class Tree:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.by_uuid: dict[str, Node] = {}

    def live(self, partial: bool) -> list[bool]:
        """For each node. In a partial reading a missing parent is before the start; otherwise it was damaged."""
        live = [False] * len(self.nodes)
        place = len(self.nodes) - 1
        while place >= 0:
            live[place] = True
            node = self.nodes[place]
            parent = self.by_uuid.get(node.parent) if node.parent else None
            if parent and parent.place + 1 < place and self._was_written_late(node, parent):
                place -= 1
            elif parent and not live[parent.place]:
                place = parent.place
            elif (partial and node.parent) or (node.parent is None and self._starts_over(node)):
                break
            else:
                while place >= 0 and live[place]:
                    place -= 1
        self._add_siblings(live)
        return live

    def _was_written_late(self, node: Node, parent: Node) -> bool:
        """The client can write a result, or a note of a retry, long after the record that it names as its parent.

        What comes next then hangs off it. That is no rewind: a rewind drops turns from a prompt on, and comes
        after that prompt in time.
        """
        if any(message.kind not in (Kind.RESULT, *_FAILURES) for message in node.messages):
            return False
        between = (self.nodes[at] for at in range(parent.place + 1, node.place))
        # A prompt on a reply's record was handed over within the turn, and no rewind starts there.
        skipped = (m for each in between for m in each.messages if not (each.reply_id and m.kind is Kind.PROMPT))
        if (first := next((message for message in skipped if message.kind is not Kind.RESULT), None)) is None:
            return False
        if node.reply_id:  # The client's filler for a turn that only met failures passes over them.
            return not node.messages and all(message.kind in _FAILURES for message in chain([first], skipped))
        is_older = first.kind is Kind.PROMPT and (time := moment(node.timestamp)) and first.time and time < first.time
        return bool(is_older) or first.kind in (Kind.REASONING, Kind.REPLY, Kind.CALL)

    def _starts_over(self, root: Node) -> bool:
        """A root after other records: the first prompt was rewound and typed again, unless a link was lost."""
        if root.messages:  # Some releases hand an approved plan to a cleared context in the same file.
            earlier = (each for at in reversed(range(root.place)) for each in reversed(self.nodes[at].messages))
            call = next((each.call for each in islice(earlier, _HANDOVER_MESSAGES) if each.call), None)
            takes_plan = root.messages[0].plan and call and call.does(Planned)
            return root.messages[0].role == "user" and not takes_plan
        before = (message.kind for node in islice(self.nodes, root.place) for message in node.messages)
        is_asked_first = next(before, None) in (Kind.PROMPT, Kind.NOTICE)  # A teammate's task is a notice.
        return not is_asked_first and Kind.PROMPT not in before

    def _add_siblings(self, live: list[bool]) -> None:
        """The results of parallel calls each hang off their own call, so they look like dead branches."""
        replies = {node.reply_id for node in self.nodes if node.reply_id and live[node.place]}
        calls = set()
        for node in self.nodes:
            if node.reply_id in replies:
                live[node.place] = True
            for message in node.messages:
                if message.kind is Kind.CALL and live[node.place]:
                    calls.add(message.call)
                elif message.kind is Kind.RESULT and message.call in calls:
                    live[node.place] = True
