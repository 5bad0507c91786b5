"""All that is ever copied out of the IDE's state.vscdb. Login tokens and the keys inside a chat's record are not.

A chat is a root record, `composerData:<chat>`, and its bubbles, `bubbleId:<chat>:<bubble>`. Every selection is an
exact key or a key range, so that it reads nothing of other chats.
"""

from __future__ import annotations

from hist_bridge.sources.database import AFTER_EVERY_KEY
from hist_bridge.sources.unknown_tables import unknown_tables
from hist_bridge.storage.fields import Record, moment
from hist_bridge.storage.sql import JsonFields, Select, among, json_list, json_object, none_of

_KV = "cursorDiskKV"
_ROOT_ID = "substr(t.key, 14)"
_VALUE = json_object("t.value")

_KNOWN_KEYS = ("bubbleId", "composerConvHeaders", "messageRequestContext")
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
_MAX_KEY_KINDS = 200

_IDENTITY = (
    "name", "subagentInfo.parentComposerId", "isSubagent", "workspaceIdentifier.id", "workspaceIdentifier.uri.fsPath",
    "workspaceIdentifier.uri.path", "workspaceIdentifier.uri.external",
)  # fmt: skip
INDEXED = JsonFields(*_IDENTITY)
HEAD = JsonFields(
    *_IDENTITY, "createdAt", "lastUpdatedAt", "headerLog.count", "headerLog.chunkCount", "subagentComposerIds",
    "trackedGitRepos[0].repoPath", "fullConversationHeadersOnly[0].bubbleId", "fullConversationHeadersOnly[1].bubbleId",
    "fullConversationHeadersOnly[#-1].bubbleId", "conversation[0].type", "conversation[0].workspaceUris[0]",
    "conversation[#-1].timingInfo.clientEndTime", "gitWorktree.worktreePath",
)  # fmt: skip
ROOT = JsonFields(
    "name", "status", "modelConfig.modelName", "todos", "headerLog.count", "headerLog.chunkCount", "createdOnBranch",
    "trackedGitRepos[0].branchName", "trackedGitRepos[0].branches[#-1].branchName", "latestConversationSummary.summary",
    "latestConversationSummary.lastBubbleId", "unifiedMode", "trackedGitRepos", "gitWorktree.branchName",
)  # fmt: skip
EDGE = JsonFields("createdAt", "timingInfo.clientRpcSendTime", "workspaceUris[0]")
_TOOL_FIELDS = (
    "name", "tool", "toolCallId", "status", "params", "rawArgs", "result", "error", "userDecision",
    "additionalData.status", "additionalData.reviewData.status", "additionalData.freeformTexts",
    "additionalData.subagentComposerId",
)  # fmt: skip
TOOL = "toolFormerData."
INLINE_TOOL = JsonFields(*_TOOL_FIELDS)
BUBBLE = JsonFields(
    "bubbleId", "type", "text", "richText", "createdAt", "timingInfo.clientRpcSendTime", "isSimulatedMsg", "isThought",
    "thinking.text", "modelInfo.modelName", "images[0].dimension", "images[0].uuid", "errorDetails.message",
    "errorDetails.error", "codeBlocks", "workspaceUris", *(TOOL + name for name in _TOOL_FIELDS),
)  # fmt: skip


def time_of(bubble: Record) -> float | None:
    return moment(bubble.get("createdAt")) or moment(bubble.get("timingInfo.clientRpcSendTime"))


def _under(kind: str, chat: str, key: str = "t.key") -> str:
    return f"{key} > '{kind}:' || {chat} || ':' AND {key} < '{kind}:' || {chat} || ';'"


def _roots(argument: str) -> str:
    return f"t.key IN (SELECT 'composerData:' || value FROM json_each(:{argument}))"


def _indexes() -> dict[str, Select]:
    """What the two chat indexes say of the chats in `main.roots`. The older is one value, read only in need."""
    listed = json_object("chat.value")
    return {
        "header_table": Select(
            "composerHeaders",
            ("composerId", "workspaceId", "isSubagent", f"{INDEXED.sql('t.value')} AS fields"),
            "t.composerId IN (SELECT id FROM main.roots)",
        ),
        "header_key": Select(
            "ItemTable",
            (f"{listed} ->> 'composerId' AS id", f"{INDEXED.sql('chat.value')} AS fields"),
            "t.key = (SELECT 'composer.composerHeaders' FROM main.roots "
            "WHERE id NOT IN (SELECT composerId FROM main.header_table) LIMIT 1) "
            f"AND {listed} ->> 'composerId' IN (SELECT id FROM main.roots)",
            join=f", json_each({_VALUE}, '$.allComposers') AS chat",
        ),
    }


def marks(prefix: str, measured: int, saved_last: int | None = None) -> dict[str, Select]:
    """What changes when a chat does. It reads no value of a chat, and may keep to the chats `saved_last`.

    Cursor saves a record by replacing its row, which gives it a new rowid, and rowids come from the key index alone.
    Against updates in place, the root and the `measured` bubbles written last (-1 for all) are also measured.
    """
    bubbles = f"FROM live.{_KV} AS b WHERE {_under('bubbleId', _ROOT_ID, 'b.key')}"
    chunks = f"FROM live.{_KV} AS b WHERE {_under('composerConvHeaders', _ROOT_ID, 'b.key')}"
    newest = f"SELECT b.rowid {bubbles} ORDER BY +b.rowid DESC LIMIT {measured}"
    chosen = bubbles if measured < 0 else f"FROM live.{_KV} AS b WHERE b.rowid IN ({newest})"
    fields = (
        f"{_ROOT_ID} AS id",
        "t.rowid AS place",
        f"{'octet_length(t.value)' if measured else 0} AS size",
        f"(SELECT count(*) || ' ' || total(b.rowid) {bubbles}) AS bubbles",
        f"(SELECT avg(coalesce(octet_length(b.value), 0)) {chosen}) AS bubble_size",
        f"(SELECT total(b.rowid{' * octet_length(b.value)' if measured else ''}) {chunks}) AS chunks",
    )
    bounds = {"low": f"composerData:{prefix}", "high": f"composerData:{prefix}{AFTER_EVERY_KEY}"}
    wanted = "key >= :low AND key < :high"
    if saved_last:
        wanted = f"t.rowid IN (SELECT rowid FROM live.{_KV} WHERE {wanted} ORDER BY +rowid DESC LIMIT {saved_last})"
    return {"roots": Select(_KV, fields, wanted, bounds), **_indexes()}


def heads(ids: list[str]) -> dict[str, Select]:
    has_bubbles = f"EXISTS (SELECT 1 FROM live.{_KV} AS b WHERE {_under('bubbleId', _ROOT_ID, 'b.key')})"
    fields = (f"{_ROOT_ID} AS id", "t.value IS NULL AS deleted", f"{has_bubbles} AS has_bubbles")
    chunk = "CASE WHEN json_valid(CAST(t.value AS TEXT)) THEN CAST(t.value AS TEXT) END"
    ends = f"json_extract({chunk}, '$[0].bubbleId', '$[1].bubbleId', '$[#-1].bubbleId') AS ends"
    return {
        "roots": Select(_KV, (*fields, f"{HEAD.sql('t.value')} AS fields"), _roots("ids"), {"ids": json_list(ids)}),
        "chunks": Select(
            _KV,
            ("root.id AS id", ends),
            f"{_under('composerConvHeaders', 'root.id')} ORDER BY t.key",
            join=", main.roots AS root",
        ),
        **_indexes(),
    }


def by_key(keys: list[str], fields: JsonFields) -> Select:
    return Select(
        _KV, ("key", f"{fields.sql('t.value')} AS fields"), f"t.key IN {among('keys')}", {"keys": json_list(keys)}
    )


def children() -> Select:
    """Reads every root, so it is only for a subagent that does not name its parent."""
    fields = ("child.value AS child", f"{_ROOT_ID} AS id")
    join = f", json_each({_VALUE}, '$.subagentComposerIds') AS child"
    return Select(_KV, fields, "t.key GLOB 'composerData:*' AND child.type = 'text'", join=join)


def contents(id_: str) -> dict[str, Select]:
    """The bubbles, as rows or, in the oldest chats, inside the root."""
    chat, root = {"id": id_}, "t.key = 'composerData:' || :id"
    item = f"{BUBBLE.sql('item.value')} AS fields"
    capability = json_object("capability.value")
    tools = json_object(f"{capability} ->> '$.data.bubbleDataMap'")
    return {
        "bubbles": Select(_KV, ("key", f"{BUBBLE.sql('t.value')} AS fields"), _under("bubbleId", ":id"), chat),
        "inline": Select(_KV, (item,), root, chat, f", json_each({_VALUE}, '$.conversation') AS item"),
        "mapped": Select(
            _KV, ("item.key AS id", item), root, chat, f", json_each({_VALUE}, '$.conversationMap') AS item"
        ),
        "inline_tools": Select(
            _KV,
            ("item.key AS id", f"{INLINE_TOOL.sql('item.value')} AS fields"),
            root,
            chat,
            f", json_each({_VALUE}, '$.capabilities') AS capability, json_each({tools}) AS item",
        ),
    }


def block_states(id_: str) -> Select:
    """A file's blocks are a list by version, or later an object by id."""
    block = json_object("block.value")
    name = f"coalesce({block} ->> 'codeblockId', {block} ->> 'version', block.key) AS name"
    join = (
        f", json_each({_VALUE}, '$.codeBlockData') AS file"
        ", json_each(iif(file.type IN ('array', 'object'), file.value, NULL)) AS block"
    )
    fields = ("file.key AS file", name, f"{block} ->> 'status' AS status")
    return Select(_KV, fields, "t.key = 'composerData:' || :id", {"id": id_}, join)


def novelties(id_: str) -> dict[str, Select]:
    """Tables, and kinds of key in this chat, that we do not know. Most kinds are the editor's, so the name decides.

    The kinds are found by hopping through the key index, one step for each.
    """
    kind = f"substr(key, 1, length(key) - length(ltrim(key, '{_LETTERS}')))"
    following = (
        f"SELECT min(n.key) FROM live.{_KV} AS n WHERE n.key > max(hop.key, {kind.replace('key', 'hop.key')} || '@')"
    )
    hops = f"hop(key) AS (SELECT '' UNION ALL SELECT ({following}) FROM hop WHERE key NOT NULL LIMIT {_MAX_KEY_KINDS})"
    sounds_like_talk = " OR ".join(f"kind LIKE '%{word}%'" for word in ("bubble", "conv", "message"))
    kinds = (
        f"(WITH RECURSIVE {hops} SELECT DISTINCT {kind} AS kind FROM hop "
        f"WHERE ({sounds_like_talk}) AND {none_of('kind', _KNOWN_KEYS)})"
    )
    has_key = f"SELECT 1 FROM live.{_KV} WHERE key >= kind || ':' || :id AND key < kind || ':' || :id || ';'"
    return {
        "unknown_keys": Select(
            "sqlite_master", ("kind AS kind",), f"t.name = '{_KV}' AND EXISTS ({has_key})", {"id": id_}, f", {kinds}"
        ),
        "unknown_tables": unknown_tables("composerId", ("composerHeaders",)),
    }


def outline(id_: str) -> dict[str, Select]:
    """The root and the order of the bubbles."""
    chat, root = {"id": id_}, "t.key = 'composerData:' || :id"
    summary = "'$.latestConversationSummary'"
    plain_summary = f"iif(json_type({_VALUE}, {summary}) = 'text', {_VALUE} ->> {summary}, NULL) AS summary"
    chunk = f"iif(json_valid(CAST(t.value AS TEXT)), {_bubble_ids('CAST(t.value AS TEXT)', '$')}, NULL) AS ids"
    listed = f"{_bubble_ids(_VALUE, '$.fullConversationHeadersOnly')} AS ids"
    return {
        "root": Select(_KV, (f"{ROOT.sql('t.value')} AS fields", listed, plain_summary), root, chat),
        "chunks": Select(_KV, ("key", chunk), _under("composerConvHeaders", ":id"), chat),
    }


def _bubble_ids(value: str, path: str) -> str:
    bubble_id = "iif(header.type = 'object', header.value ->> 'bubbleId', NULL)"
    return f"(SELECT json_group_array({bubble_id}) FROM json_each({value}, '{path}') AS header)"
