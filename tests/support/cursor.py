"""Writes chats as Cursor's IDE and its CLI do."""

import hashlib
import json
import sqlite3
import sys
import uuid
from contextlib import closing, suppress
from datetime import datetime
from urllib.parse import quote

import pytest

from support.claude import now

ERAS = ("inline", "bubbles", "header key", "header table", "chunked")
_APPLICATIONS = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}.get(sys.platform, ".config")
USER_FOLDER = f"{_APPLICATIONS}/Cursor/User"
LOGIN_TOKEN = "login-token-of-the-account"
RECORD_KEY = "key-inside-the-record"
SCHEMA = """
CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
"""
HEADER_TABLE = """CREATE TABLE IF NOT EXISTS composerHeaders
(composerId TEXT PRIMARY KEY, workspaceId TEXT, isSubagent INTEGER, value TEXT)"""


def execute(path, *statements):
    """Each statement is SQL and its arguments. They are one commit, after which the database is closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL")
        with db:
            return [db.execute(sql, arguments).fetchall() for sql, *arguments in statements]


def symlink(path, target):
    with suppress(OSError):
        path.symlink_to(target, target_is_directory=target.is_dir())
    if not path.is_symlink():
        pytest.skip("This account may not make symbolic links.")
    return path


def put(key, value, table="cursorDiskKV"):
    return f"INSERT INTO {table} VALUES (?, ?)", key, json.dumps(value) if isinstance(value, dict | list) else value


def create(path):
    execute(path, *((sql,) for sql in SCHEMA.split(";")[:-1]))


def milliseconds(time):
    return int(datetime.fromisoformat(time).timestamp() * 1000)


class CursorChat:
    """A chat of the IDE. Each step is committed at once, and returns the chat."""

    def __init__(self, home, cwd="/srv/app", *, id_=None, era="header table", folder=USER_FOLDER, **root):
        self.id = id_ or str(uuid.uuid4())
        self.ref = {"source": "cursor", "id": self.id}
        self.home, self.cwd, self.era = home, cwd, era
        self.user_folder = home / folder
        self.path = self.user_folder / "globalStorage" / "state.vscdb"
        self.bubbles, self.header = [], {}
        self.root = {
            "composerId": self.id,
            "createdAt": milliseconds(now()),
            "status": "completed",
            "blobEncryptionKey": RECORD_KEY,
            "speculativeSummarizationEncryptionKey": RECORD_KEY,
            "conversationState": RECORD_KEY,
        }
        if cwd:
            self.root["workspaceIdentifier"] = {"id": "w", "uri": {"scheme": "file", "fsPath": str(cwd)}}
        create(self.path)
        execute(self.path, put("cursorAuth/accessToken", LOGIN_TOKEN, "ItemTable"))
        self.save(**root)

    def key(self, place):
        return f"bubbleId:{self.id}:{self.bubbles[place]['bubbleId']}"

    def set(self, key, value):
        execute(self.path, put(key, value))
        return self

    def save(self, *rows, **root):
        self.root |= root
        order = [{"bubbleId": bubble["bubbleId"], "type": bubble["type"]} for bubble in self.bubbles]
        stored, rows = {"fullConversationHeadersOnly": order}, list(rows)
        if self.era == "inline":
            calls = {b["bubbleId"]: b["toolFormerData"] for b in self.bubbles if "toolFormerData" in b}
            stored = {
                "conversation": [{k: v for k, v in b.items() if k != "toolFormerData"} for b in self.bubbles],
                "capabilities": [{"type": 3, "data": {}}, {"type": 15, "data": {"bubbleDataMap": json.dumps(calls)}}],
            }
        elif self.era == "chunked":
            chunks = [order[start : start + 2] for start in range(0, len(order), 2)]
            rows += [put(f"composerConvHeaders:{self.id}:{n:06d}", chunk) for n, chunk in enumerate(chunks)]
            stored = {"fullConversationHeadersOnly": [], "headerLog": {"count": len(order), "chunkCount": len(chunks)}}
        execute(self.path, *rows, put(f"composerData:{self.id}", stored | self.root), *self._index_rows())
        return self

    def _index_rows(self):
        entry = {"composerId": self.id} | self.header
        if self.era == "header key":
            return [put("composer.composerHeaders", {"allComposers": ["stray", entry]}, "ItemTable")]
        if self.era in ("header table", "chunked"):
            row = (self.id, self.header.get("workspaceId"), 0, json.dumps(entry))
            return [
                (HEADER_TABLE,),
                ("REPLACE INTO composerHeaders (composerId, workspaceId, isSubagent, value) VALUES (?, ?, ?, ?)", *row),
            ]
        return []

    def bubble(self, type_, **fields):
        self.bubbles.append({"bubbleId": str(uuid.uuid4()), "type": type_, "text": "", "createdAt": now()} | fields)
        return self.save(*([] if self.era == "inline" else [put(self.key(-1), self.bubbles[-1])]))

    def user(self, text, **fields):
        return self.bubble(1, text=text, **fields)

    def reply(self, text, **fields):
        return self.bubble(2, text=text, **fields)

    def tool(self, name, params, result=None, status="completed", **fields):
        call = {"name": name, "toolCallId": uuid.uuid4().hex, "status": status, "params": json.dumps(params)}
        call |= {"toolCallBinary": RECORD_KEY} | ({} if result is None else {"result": json.dumps(result)})
        return self.bubble(2, capabilityType=15, toolFormerData=call | fields)

    def shell(self, command, output="", code=0):
        result = {"output": output, "notInterrupted": True} | ({"exitCode": code} if code else {})
        return self.tool("run_terminal_command_v2", {"command": command}, result)

    def edit(self, name, error=None):
        params = {"relativeWorkspacePath": f"{self.cwd}/{name}"}
        if error:
            return self.tool(
                "edit_file_v2", params, None, "error", error=json.dumps({"clientVisibleErrorMessage": error})
            )
        return self.tool("edit_file_v2", params, {"afterContentId": "composer.content.1"})

    def rewind(self, kept):
        """The rows of the later bubbles stay."""
        del self.bubbles[kept:]
        return self.save()

    def workspace(self, id_, items=None, **described):
        folder = self.user_folder / "workspaceStorage" / id_
        create(folder / "state.vscdb")
        execute(folder / "state.vscdb", *(put(key, value, "ItemTable") for key, value in (items or {}).items()))
        (folder / "workspace.json").write_text(json.dumps(described), encoding="utf-8")
        return self


def _field(number, data):
    size, prefix = len(data), bytearray()
    for value in (number << 3 | 2, size):
        rest = value
        while rest > 127:
            prefix.append(rest & 127 | 128)
            rest >>= 7
        prefix.append(rest)
    return bytes(prefix) + data


def wrapped(prompt, time="Monday, May 4, 2026, 9:30 PM (UTC+8)"):
    return f"<timestamp>{time}</timestamp>\n<user_query>\n{prompt}\n</user_query>"


class CursorCliChat:
    """A chat of the CLI, in its store. Each step is committed at once, and returns the chat."""

    def __init__(self, home, cwd="/srv/app", *, id_=None, sidecar=True, **meta):
        self.id = id_ or str(uuid.uuid4())
        self.ref = {"source": "cursor", "id": self.id}
        self.cwd, self.sidecar = cwd, sidecar
        self.path = home / ".cursor" / "chats" / hashlib.md5(cwd.encode()).hexdigest() / self.id / "store.db"
        self.meta = {"name": "New Agent", "createdAt": milliseconds(now()), "blobEncryptionKey": RECORD_KEY} | meta
        self.live, self.archives = [], []
        execute(
            self.path,
            ("CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB)",),
            ("CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT)",),
        )
        self.message("system", "The system prompt.").message("user", "<user_info>\nOS: linux\n</user_info>")

    def blob(self, data):
        id_ = hashlib.sha256(data).digest()
        execute(self.path, ("INSERT OR IGNORE INTO blobs VALUES (?, ?)", id_.hex(), data))
        return id_

    def save(self):
        fields = [*(_field(1, id_) for id_ in self.live), b"\x50\x01", _field(9, f"file://{quote(self.cwd)}".encode())]
        fields += [_field(21, _field(2, b"main")), *(_field(13, id_) for id_ in self.archives)]
        meta = self.meta | {"latestRootBlobId": self.blob(b"".join(fields)).hex()}
        execute(self.path, ("INSERT OR REPLACE INTO meta VALUES ('0', ?)", json.dumps(meta).encode().hex()))
        if self.sidecar:
            stated = {"cwd": self.cwd, "updatedAtMs": milliseconds(now())}
            self.path.with_name("meta.json").write_text(json.dumps(stated), encoding="utf-8")
        return self

    def message(self, role, content, **options):
        message = {"role": role, "content": content, "providerOptions": {"cursor": options}}
        self.live.append(self.blob(json.dumps(message).encode()))
        return self.save()

    def user(self, text):
        return self.message("user", [{"type": "text", "text": wrapped(text)}])

    def reply(self, text):
        return self.message("assistant", [{"type": "text", "text": text}])

    def tool(self, name, arguments, result="ok", error=False, **output):
        call = {"toolCallId": uuid.uuid4().hex, "toolName": name}
        self.message("assistant", [call | {"type": "tool-call", "args": arguments}])
        verdict = {"isError": error, "output": output}
        return self.message("tool", [call | {"type": "tool-result", "result": result}], highLevelToolCallResult=verdict)

    def shell(self, command, output="", code=0):
        return self.tool(
            "Shell", {"command": command}, f"Exit code: {code}\n\nCommand output:\n\n```\n{output}\n```\n\nAdvice."
        )

    def summarize(self, summary):
        summarized, self.live = self.live[2:], self.live[:2]
        self.message("user", summary, isSummary=True)
        self.archives.append(self.blob(b"".join([*(_field(1, id_) for id_ in summarized), _field(4, self.live[-1])])))
        return self.save()


def transcript(home, name, *records, slug="srv-app"):
    """`name` is the path below agent-transcripts. A record is a role and its blocks, or anything else as it is."""
    path = home / ".cursor" / "projects" / slug / "agent-transcripts" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = []
    for record in records:
        if isinstance(record, tuple):
            blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in record[1:]]
            lines.append(json.dumps({"role": record[0], "message": {"content": blocks}}))
        else:
            lines.append(record if isinstance(record, str) else json.dumps(record))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="")
    return path
