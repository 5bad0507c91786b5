"""One chat of the IDE, of any era: its bubbles put in order, and what its root record adds."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Aside, Call, Conversation, Ending, Kind, Message, Outcome, Planned, SetTodos
from hist_bridge.sources import turns
from hist_bridge.sources.actions import todos_of
from hist_bridge.sources.base import Glance, Ref
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.sources.cursor import selections, tools
from hist_bridge.sources.cursor.bubbles import add_bubble
from hist_bridge.sources.cursor.selections import BUBBLE, TOOL, time_of
from hist_bridge.sources.cursor.workspaces import folder_of
from hist_bridge.sources.database import held, require_messages
from hist_bridge.sources.unknown_tables import note_unknown_tables
from hist_bridge.storage.bodies import Bodies
from hist_bridge.storage.fields import Record, integer, mapping, mappings, parse, string
from hist_bridge.storage.sqlite import Snapshot, snapshot
from hist_bridge.structs import replace
from hist_bridge.text import Text

Order = Sequence[str | None]
"""Bubble ids, with None where chunks of them are lost."""

_MAX_CHUNKS = 10_000
_FIRST_BUBBLES, _LAST_BUBBLES = 200, 2000
_BRANCHES = (
    "gitWorktree.branchName", "trackedGitRepos[0].branchName", "trackedGitRepos[0].branches[#-1].branchName",
    "createdOnBranch",
)  # fmt: skip
_REORDERED = "Part of the chat's order is lost. Those messages are placed by time, and may include undone ones."


def read_chat(ref: Ref, glance: Glance, only_ends: bool = False) -> Conversation:
    wanted = selections.outline(ref.id) | selections.contents(ref.id) | selections.novelties(ref.id)
    wanted["block_states"] = selections.block_states(ref.id)
    if only_ends:
        with snapshot(ref.path, **selections.outline(ref.id)) as copy:
            kept = _ends(_outline(ref, copy)[1])
        wanted["bubbles"] = selections.by_key([f"bubbleId:{ref.id}:{id_}" for id_ in kept], BUBBLE)
    with snapshot(ref.path, **wanted) as copy:
        root, order, summary = _outline(ref, copy)
        chat = _Chat(ref, glance, copy)
        if order:
            chat.follow(_ends(order) if only_ends else order)
        else:
            chat.add_inline()
        chat.note_novelties()
    return require_messages(chat.finish(root, summary), f"the chat {ref.id[:80]!r} in {ref.path}")


def _outline(ref: Ref, copy: Snapshot) -> tuple[Record, Order, str | None]:
    fields, listed, plain_summary = next(copy.rows("root"), (None, None, None))
    if (root := selections.ROOT.read(fields)) is None:
        raise UnreadableError(f"The chat {ref.id[:80]!r} in {ref.path} is gone or damaged.")
    return root, _ids(listed) or _chunked_order(root, copy), plain_summary


def _ends(order: Order) -> Order:
    return [*order[:_FIRST_BUBBLES], *order[_FIRST_BUBBLES:][-_LAST_BUBBLES:]]


def _ids(listed: str | None) -> list[str]:
    ids = parse(listed or "")
    return list(map(string, ids)) if isinstance(ids, list) else []


def _chunked_order(root: Record, copy: Snapshot) -> Order:
    """Rows past the stated counts are left over from before a rewind."""
    chunks = {key.rpartition(":")[2]: _ids(ids) for key, ids in copy.rows("chunks")}
    count = integer(root.get("headerLog.chunkCount"))
    order: list[str | None] = []
    for number in range(min(len(chunks) if count is None else count, _MAX_CHUNKS)):
        if ids := chunks.get(f"{number:06d}"):
            order += ids
        elif order[-1:] != [None]:
            order.append(None)
    return order if None in order else order[: integer(root.get("headerLog.count"))]


def _fetch(path: str, keys: list[str]) -> dict[str, Record | None]:
    with snapshot(path, bubbles=selections.by_key(keys, BUBBLE)) as copy:
        return {key: BUBBLE.read(fields) for key, fields in copy.values("bubbles").items()}


class _Chat:
    def __init__(self, ref: Ref, glance: Glance, copy: Snapshot) -> None:
        self._copy = copy
        self._builder = builder = ConversationBuilder(ref, tools.TOOLS)
        builder.work_in(glance.began_in)
        builder.move_to(glance.project or "")
        builder.notes += copy.notes
        self._prefix = f"bubbleId:{ref.id}:"
        self._rows, self._mapped = copy.values("bubbles"), copy.values("mapped")
        self._inline_tools = copy.values("inline_tools")
        self._bodies = Bodies(partial(_fetch, ref.path))
        self._states = {(folder_of(file), str(name)): state for file, name, state in copy.rows("block_states")}
        self._undone: list[Message] = []
        self._positions: dict[str, int] = {}  # How many messages there were after each bubble.
        self._call_ids: set[str] = set()

    def add_inline(self) -> None:
        for (fields,) in self._copy.byte_rows("inline"):
            bubble = BUBBLE.read(fields)
            self._add(string(mapping(bubble).get("bubbleId")), bubble, is_row=False)

    def follow(self, order: Order) -> None:
        """The order is the root's. Times and keys give another, and a bubble that it leaves out was undone."""
        named = set(order)
        others = (key.removeprefix(self._prefix) for key in self._rows)
        strays = sorted((time_of(self._row(id_) or {}) or 0, id_) for id_ in others if id_ not in named)
        for id_ in self._mended(order, strays):
            if id_ not in self._positions:
                bubble = self._row(id_)
                self._add(id_, bubble or BUBBLE.read(self._mapped.get(id_)), is_row=bubble is not None)
        builder = self._builder
        kept = builder.take()
        for _, id_ in strays:
            bubble = {} if id_ in self._positions else self._row(id_) or {}
            if bubble.get("type") == 2 and string(bubble.get(f"{TOOL}toolCallId")) not in self._call_ids:
                add_bubble(builder, id_, bubble, partial(self._bodies.picked, self._prefix + id_), self._states)
        self._undone = [message for message in builder.take() if message.kind is Kind.CALL]
        builder.messages += kept

    def _mended(self, order: Order, strays: list[tuple[float, str]]) -> Iterator[str]:
        """In place of a lost chunk, the unnamed bubbles from the time between its neighbours."""
        builder = self._builder
        for place, id_ in enumerate(order):
            if id_ is not None:
                yield id_
                continue
            builder.skipped += 1
            if _REORDERED not in builder.notes:
                builder.notes.append(_REORDERED)
            start = builder.messages[-1].time or 0 if builder.messages else 0
            later = (time_of(self._row(id_) or {}) for id_ in order[place:] if id_)
            end = next(filter(None, later), float("inf"))
            yield from (id_ for time, id_ in strays if start <= time <= end)

    def _row(self, id_: str) -> Record | None:
        return BUBBLE.read(self._rows.get(self._prefix + id_))

    def _add(self, id_: str, bubble: Record | None, is_row: bool) -> None:
        if bubble and (tool := selections.INLINE_TOOL.read(self._inline_tools.get(id_))):
            bubble, is_row = {TOOL + name: value for name, value in tool.items()} | bubble, False
        hold = partial(self._bodies.picked, self._prefix + id_) if is_row else held
        builder = self._builder
        if not bubble or not add_bubble(builder, id_, bubble, hold, self._states):
            builder.skipped += 1
            return
        self._positions[id_] = len(builder.messages)
        builder.model = tools.model_named(bubble.get("modelInfo.modelName")) or builder.model
        if isinstance(uris := bubble.get("workspaceUris"), list):
            for uri in uris:
                builder.may_work_in(folder_of(uri))
        if call_id := string(bubble.get(f"{TOOL}toolCallId")):
            self._call_ids.add(call_id)

    def note_novelties(self) -> None:
        for (kind,) in self._copy.rows("unknown_keys"):
            self._builder.drift.count(f"key {kind}", None)
        note_unknown_tables(self._copy, "composerId", self._builder)

    def finish(self, root: Record, plain_summary: str | None) -> Conversation:
        builder, messages = self._builder, self._builder.messages
        ending = _ending(messages, string(root.get("status")))
        self._add_summary(root, plain_summary)
        _add_todos(messages, mappings(root.get("todos")))
        builder.name = string(root.get("name")).strip()
        builder.branch = next(filter(None, (string(root.get(name)) for name in _BRANCHES)), None)
        # The root has the picker's present choice, which may never have answered.
        builder.model = builder.model or tools.model_named(root.get("modelConfig.modelName"))
        builder.plan_mode = root.get("unifiedMode") == "plan"
        times = list(accumulate((message.time or 0 for message in messages), max))
        builder.undone_work = [Aside(bisect_right(times, call.time or 0), call) for call in self._undone]
        for repository in mappings(root.get("trackedGitRepos")):
            builder.may_work_in(folder_of(repository.get("repoPath")))
        return replace(builder.build(), ending=ending)

    def _add_summary(self, root: Record, plain_summary: str | None) -> None:
        stored = root.get("latestConversationSummary.summary")
        if words := plain_summary or string(stored) or string(mapping(stored).get("summary")):
            last = mapping(stored).get("truncationLastBubbleIdInclusive")
            place = self._positions.get(string(last or root.get("latestConversationSummary.lastBubbleId")), 0)
            self._builder.messages.insert(place, Message(Kind.SUMMARY, Text(words)))


def _ending(messages: list[Message], status: str) -> Ending:
    shown = turns.ending(messages)
    call = messages[-1].call if messages else None
    if shown not in (Ending.COMPLETED, Ending.MID_TURN) or (call and messages[-1].kind is Kind.CALL):
        return shown
    if status == "completed" and call and call.does(Planned):
        return Ending.COMPLETED
    return {"aborted": Ending.INTERRUPTED, "generating": Ending.MID_TURN}.get(status, shown)


def _add_todos(messages: list[Message], items: list[Record]) -> None:
    """The root has the list as it stands, which a plan or the person can change without a call."""
    if not (todos := todos_of(items)):
        return
    for message in reversed(messages):
        call = message.call
        if call and call.outcome is Outcome.OK and call.does(SetTodos):
            call.actions = (SetTodos(todos),)
            return
    words = "\n".join(f"{string(item.get('status'))}: {string(item.get('content'))}" for item in items)
    messages.append(Message(Kind.CALL, Text(words), call=Call("todos", (SetTodos(todos),), Outcome.OK)))
