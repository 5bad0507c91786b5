"""The format of a member's saved copy. Every later release must open it: see docs/threads.md."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import orjson

from hist_bridge.errors import UnreadableError
from hist_bridge.model import (
    Action,
    Address,
    Aside,
    Bridged,
    Call,
    Change,
    Conversation,
    Delegated,
    Edited,
    Ending,
    Kind,
    Message,
    Outcome,
    Planned,
    Progress,
    Ran,
    RequestedPull,
    Searched,
    SetTodos,
    Todo,
    Viewed,
)
from hist_bridge.storage.fields import MALFORMED, Record, mapping, scrub
from hist_bridge.storage.jsonl import Line, LineFile
from hist_bridge.text import Text

FORMAT = "hist-bridge-copy"
VERSION = 1
_FIELDS = ("source", "id", "name", "project", "branch", "model", "updated", "parent_id", "imported", "skipped", "notes")


def write(conversation: Conversation, stamp: str) -> Iterator[bytes]:
    """A header, then a line for each message. All text comes through `Text.read`, and so is masked."""
    head = {"format": FORMAT, "version": VERSION, "stamp": stamp, "messages": len(conversation.messages)}
    head |= {name: getattr(conversation, name) for name in _FIELDS}
    yield _line(scrub(head | {"ending": conversation.ending, "copied_from": _address(conversation.copied_from)}))
    shown = {id(message.text) for message in conversation.messages if message.kind is Kind.RESULT}
    numbers: dict[Call, int] = {}
    for message in conversation.messages:
        yield _line(_message(message, numbers, shown))
    for track, asides in (("subagent", conversation.subagent_work), ("undone", conversation.undone_work)):
        for aside in asides:
            yield _line(_message(aside.message, numbers, shown) | {"track": track, "position": aside.position})


def _line(record: Record) -> bytes:
    return orjson.dumps({key: value for key, value in record.items() if value is not None}) + b"\n"


def _address(address: Address | None) -> list[str] | None:
    return [address.source, address.id] if address else None


def _message(message: Message, numbers: dict[Call, int], shown: set[int]) -> Record:
    record: Record = {"kind": message.kind, "turn": message.turn, "time": message.time, "key": message.key}
    record |= {"loaded": _address(message.loaded), "text": message.text.read()}
    if call := message.call:
        if call not in numbers:
            record |= {"tool": call.title, "outcome": call.outcome, "exit_code": call.exit_code}
            record["actions"] = [_action(action) for action in call.actions]
            if call.output and id(call.output) not in shown:
                record["output"] = call.output.read()
        record["call"] = numbers.setdefault(call, len(numbers))
    return record


def _action(action: Action) -> Record:
    match action:
        case Ran():
            return {"type": "ran", "command": action.command.read(), "cwd": action.cwd, "by_user": action.by_user}
        case Edited():
            return {"type": "edited", "path": action.path, "change": action.change, "moved_to": action.moved_to}
        case Viewed():
            return {"type": "viewed", "path": action.path}
        case Searched():
            return {"type": "searched"}
        case SetTodos():
            return {"type": "todos", "todos": [[todo.text.read(), todo.progress] for todo in action.todos]}
        case Planned():
            return {"type": "planned", "plan": action.plan.read()}
        case Delegated():
            return {"type": "delegated", "agent_id": action.agent_id}
        case RequestedPull():
            return {"type": "requested_pull"}
        case Bridged():
            return {"type": "bridged", "tool": action.tool, "asked": _address(action.asked)}


def read_header(path: str) -> Record:
    head = next((line.record for line in LineFile(path).lines(end=1)), {})
    if head.get("format") != FORMAT or not all(isinstance(head.get(key), str) for key in ("source", "id")):
        raise UnreadableError(f"The saved copy {path} is damaged.")
    return head


def is_newer(head: Record) -> bool:
    return head.get("version") != VERSION


def read(path: str) -> Conversation:
    head = read_header(path)
    if is_newer(head):
        raise UnreadableError(f"The saved copy {path} is from a newer hist-bridge. Upgrade to read it.")
    try:
        conversation = Conversation(
            messages=[],
            ending=Ending(head["ending"]),
            copied_from=_read_address(head.get("copied_from")),
            **{name: head[name] for name in _FIELDS if name in head},
        )
    except MALFORMED:
        raise UnreadableError(f"The saved copy {path} is damaged.") from None
    tracks = {"subagent": conversation.subagent_work, "undone": conversation.undone_work}
    file = LineFile(path)
    calls: dict[int, Call] = {}
    for line in file.lines():
        try:
            if "track" in line.record:
                tracks[line.record["track"]].append(Aside(int(line.record["position"]), _read_message(line, calls)))
            elif line.offset:
                conversation.messages.append(_read_message(line, calls))
        except MALFORMED:
            file.skipped += 1
    conversation.skipped += max(file.skipped, head.get("messages", 0) - len(conversation.messages))
    return conversation


def _field(record: Record, name: str) -> str:
    if not isinstance(value := record[name], str):
        raise TypeError(name)
    return value


def _read_address(value: Any) -> Address | None:
    return Address(*map(str, value)) if value else None


def _read_message(line: Line, calls: dict[int, Call]) -> Message:
    record = line.record
    kind, text, call = Kind(record["kind"]), line.text(_field, "text"), calls.get(record.get("call", -1))
    if "tool" in record:
        actions = tuple(_read_action(mapping(action)) for action in record["actions"])
        call = calls[record["call"]] = Call(
            str(record["tool"]), actions, Outcome(record["outcome"]), record.get("exit_code")
        )
        call.output = line.text(_field, "output") if "output" in record else None
    if call and kind is Kind.RESULT and call.output is None:
        call.output = text
    time = float(record["time"]) if "time" in record else None
    return Message(kind, text, time, call, record.get("key"), _read_address(record.get("loaded")), int(record["turn"]))


def _read_action(record: Record) -> Action:
    match record["type"]:
        case "ran":
            return Ran(Text(_field(record, "command")), record["cwd"], record["by_user"])
        case "edited":
            return Edited(record["path"], Change(record["change"]), record["moved_to"])
        case "viewed":
            return Viewed(record["path"])
        case "searched":
            return Searched()
        case "todos":
            return SetTodos([Todo(Text(str(text)), Progress(progress)) for text, progress in record["todos"]])
        case "planned":
            return Planned(Text(_field(record, "plan")))
        case "delegated":
            return Delegated(record["agent_id"])
        case "requested_pull":
            return RequestedPull()
        case "bridged":
            return Bridged(record["tool"], _read_address(record["asked"]))
    raise ValueError(record["type"])
