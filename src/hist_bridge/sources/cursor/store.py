"""A chat of the CLI: `chats/<hash of the folder>/<id>/store.db` or `acp-sessions/<id>/store.db`, beside meta.json.

The store is content-addressed. Its one meta row names a root, a protobuf that lists the live messages in order.
Since a blob never changes, reading it in several steps still gives one moment's chat.
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation
from hist_bridge.sources.base import Glance, Ref
from hist_bridge.sources.cursor import tools
from hist_bridge.sources.cursor.dialogue import IS_SUMMARY, VERDICT_FIELDS, Dialogue
from hist_bridge.sources.cursor.folders import sidecar_of
from hist_bridge.sources.cursor.workspaces import folder_of
from hist_bridge.sources.database import held
from hist_bridge.storage.bodies import Bodies
from hist_bridge.storage.fields import Record, embedded, moment, string
from hist_bridge.storage.files import side_file
from hist_bridge.storage.sql import JsonFields, Select, among, json_list, json_object
from hist_bridge.storage.sqlite import snapshot

_PARENT = "subagentInfo.parentAgentId"
_META = JsonFields("latestRootBlobId", "name", "createdAt", "lastUsedModel", _PARENT)
_MESSAGE = JsonFields("role", "content", IS_SUMMARY, *VERDICT_FIELDS)
_META_ROW = Select("meta", (f"{_META.sql('coalesce(unhex(t.value), t.value)')} AS fields",), "t.key = '0'")
_ROOT_BLOB = Select("blobs", ("data",), "t.id = (SELECT fields ->> 0 FROM main.meta)")
_DEFAULT_NAME = "New Agent"
# Field numbers: of the root, of an archive of summarized messages, and of a repository.
_MESSAGES, _PENDING, _WORKSPACE, _MODE, _ARCHIVES, _REPOSITORIES = 1, 4, 9, 10, 13, 21
_SUMMARY_MESSAGE = 4
_BRANCH = 2
_PLAN_MODE = b"\x03"


def stated(ref: Ref) -> tuple[str, float | None]:
    """The project and the time in meta.json, which older releases did not write."""
    sidecar = _sidecar(ref)
    return string(sidecar.get("cwd")), moment(sidecar.get("updatedAtMs"))


def glance(ref: Ref) -> Glance | None:
    """None where only the messages can tell."""
    project, updated = stated(ref)
    if not (project and updated):
        return None
    meta, root = _start(ref)
    return Glance(project, updated, string(meta.get(_PARENT)) or None, empty=not root[_MESSAGES])


def load(ref: Ref) -> Conversation:
    sidecar = _sidecar(ref)
    meta, root = _start(ref)
    ids = _message_ids(ref.path, root)
    dialogue, bodies = Dialogue(ref, has_results=True), Bodies(partial(_fetch, ref.path))
    builder = dialogue.builder
    workspaces = [folder_of(uri.decode("utf-8", "replace")) for uri in root[_WORKSPACE]]
    project = string(sidecar.get("cwd")) or next(iter(workspaces), "")
    builder.work_in(project)
    for folder in workspaces:
        builder.may_work_in(folder)
    with snapshot(ref.path, messages=_messages(ids)) as copy:
        stored, builder.notes = copy.values("messages"), copy.notes
        for id_ in ids:
            dialogue.feed(_MESSAGE.read(stored.get(id_)) or {}, partial(bodies.picked, id_))
    for pending in root[_PENDING]:
        dialogue.feed(embedded(pending), held)
    if ids and not dialogue.understood:
        raise _not_understood(ref)
    name = string(sidecar.get("title") or meta.get("name"))
    builder.name = None if name == _DEFAULT_NAME else name
    builder.branch = _first([name for entry in root[_REPOSITORIES] for name in _fields(entry)[_BRANCH]])
    builder.model = tools.model_named(meta.get("lastUsedModel"))
    builder.updated = moment(sidecar.get("updatedAtMs")) or builder.time or moment(meta.get("createdAt"))
    builder.parent_id = string(meta.get(_PARENT))
    builder.plan_mode = root[_MODE] == [_PLAN_MODE]
    return dialogue.finish()


def _sidecar(ref: Ref) -> Record:
    return embedded(side_file(sidecar_of(ref.path), ref.root))


def _not_understood(ref: Ref) -> UnreadableError:
    return UnreadableError(f"{ref.path} is damaged, or in a format that hist-bridge does not understand.")


def _start(ref: Ref) -> tuple[Record, defaultdict[int, list[bytes]]]:
    with snapshot(ref.path, meta=_META_ROW, root=_ROOT_BLOB) as copy:
        meta = _META.read(next(copy.byte_rows("meta"), (None,))[0])
        root = next(copy.byte_rows("root"), (None,))[0]
    if meta is None or (meta.get("latestRootBlobId") and not isinstance(root, bytes)):
        raise _not_understood(ref)
    fields = _fields(root or b"")
    if root and not fields.keys() & {_MESSAGES, _WORKSPACE}:
        raise _not_understood(ref)
    return meta, fields


def _message_ids(path: str, root: defaultdict[int, list[bytes]]) -> list[str]:
    """A summary takes the messages that it covers out of the root, into an archive."""
    archive_ids = [id_.hex() for id_ in root[_ARCHIVES]]
    ids: list[str] = []
    summaries: set[bytes] = set()
    if archive_ids:
        with snapshot(path, archives=_blobs(archive_ids, "data")) as copy:
            stored = copy.values("archives")
            for archive_id in archive_ids:
                archive = _fields(stored.get(archive_id) or b"")
                listed = [id_.hex() for id_ in archive[_MESSAGES] + archive[_SUMMARY_MESSAGE] if id_ not in summaries]
                ids += listed or [""]  # No message has this id, so a lost archive is counted.
                summaries.update(archive[_SUMMARY_MESSAGE])
    return ids + [id_.hex() for id_ in root[_MESSAGES] if id_ not in summaries]


def _blobs(ids: list[str], field: str) -> Select:
    return Select("blobs", ("id", field), f"t.id IN {among('ids')}", {"ids": json_list(ids)})


def _messages(ids: list[str]) -> Select:
    is_system = f"{json_object('t.data')} ->> 'role' = 'system'"
    return _blobs(ids, f"""iif({is_system}, '["system"]', {_MESSAGE.sql("t.data")}) AS fields""")


def _fetch(path: str, ids: list[str]) -> dict[str, Record | None]:
    with snapshot(path, messages=_messages(ids)) as copy:
        return {id_: _MESSAGE.read(fields) for id_, fields in copy.values("messages").items()}


def _first(values: list[bytes]) -> str:
    return values[0].decode("utf-8", "replace") if values else ""


def _fields(data: bytes) -> defaultdict[int, list[bytes]]:
    """The bytes of a protobuf message's fields by number, as far as it is intact, but for those of a fixed size."""
    fields: defaultdict[int, list[bytes]] = defaultdict(list)
    place = 0
    while place < len(data):
        tag, place = _varint(data, place)
        if tag & 7 == 0:
            start, place = place, _varint(data, place)[1]
            fields[tag >> 3].append(data[start:place])
        elif tag & 7 == 2:
            size, place = _varint(data, place)
            fields[tag >> 3].append(data[place : place + size])
            place += size
        else:
            place += {1: 8, 5: 4}.get(tag & 7, len(data))
    return fields


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    return 0, len(data)
