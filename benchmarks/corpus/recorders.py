"""Each agent's way of writing events down."""

from __future__ import annotations

import base64
import json
import os
import sqlite3
import uuid
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any, Protocol

from corpus.events import Conversation, Edit, Event, Read, Say, Shell, Think

Json = dict[str, Any]
INSTRUCTIONS = "You are a coding agent working in a terminal. Keep changes small.\n" * 120

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Recorder(Protocol):
    size: int

    def record(self, event: Event) -> None: ...

    def save(self) -> None: ...


def random_id(rng: Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def marked(mark: str, text: str) -> list[str]:
    return [mark + line for line in text.split("\n")]


class JsonLines:
    """The clock and the line buffer shared by the two JSONL formats."""

    def __init__(self, path: Path, conversation: Conversation, rng: Random) -> None:
        self.path = path
        self.conversation = conversation
        self.rng = rng
        self.now = conversation.started
        self.lines: list[bytes] = []
        self.size = 0

    def tick(self) -> str:
        self.now += timedelta(milliseconds=self.rng.randrange(200, 9_000))
        return iso(self.now)

    def opaque(self, size: int) -> str:
        return base64.b64encode(self.rng.randbytes(size)).decode()

    def append(self, record: Json) -> None:
        self.lines.append(f"{encode(record)}\n".encode())
        self.size += len(self.lines[-1])

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(b"".join(self.lines))
        os.utime(self.path, (self.now.timestamp(), self.now.timestamp()))


class ClaudeRecorder(JsonLines):
    """Claude Code stores each tool result twice: for the model and as `toolUseResult`."""

    def __init__(self, home: Path, conversation: Conversation, rng: Random) -> None:
        folder = home / ".claude/projects" / conversation.cwd.replace("/", "-")
        super().__init__(folder / f"{conversation.id}.jsonl", conversation, rng)
        self.parent: str | None = None

    def record(self, event: Event) -> None:
        match event:
            case Say("user", text):
                self.entry("user", {"role": "user", "content": text})
            case Say(_, text):
                self.assistant({"type": "text", "text": text})
            case Think(text):
                signature = self.opaque(300)
                self.assistant({"type": "thinking", "thinking": text, "signature": signature})
            case Shell(command, output, 0):
                detail: Json = {"stdout": output, "stderr": "", "interrupted": False}
                self.tool("Bash", {"command": command}, output, detail)
            case Shell(command, output, exit_code):
                shown = f"Exit code {exit_code}\n{output}"
                self.tool("Bash", {"command": command}, shown, f"Error: {shown}", failed=True)
            case Read(path, content):
                path = f"{self.conversation.cwd}/{path}"
                lines = content.split("\n")
                shown = "\n".join([f"{n}\t{line}" for n, line in enumerate(lines, 1)])
                file = {"filePath": path, "content": content, "numLines": len(lines)}
                self.tool("Read", {"file_path": path}, shown, {"type": "text", "file": file})
            case Edit(path, old, new, original):
                path = f"{self.conversation.cwd}/{path}"
                detail = {
                    "filePath": path,
                    "oldString": old,
                    "newString": new,
                    "originalFile": original,
                    "structuredPatch": [{"lines": marked("-", old) + marked("+", new)}],
                }
                arguments = {"file_path": path, "old_string": old, "new_string": new}
                self.tool("Edit", arguments, f"The file {path} has been updated.", detail)

    def entry(self, kind: str, message: Json, **extra: object) -> None:
        parent, self.parent = self.parent, random_id(self.rng)
        self.append(
            {
                "parentUuid": parent,
                "isSidechain": False,
                "userType": "external",
                "cwd": self.conversation.cwd,
                "sessionId": self.conversation.id,
                "version": "2.1.0",
                "gitBranch": "main",
                "type": kind,
                "message": message,
                "uuid": self.parent,
                "timestamp": self.tick(),
                **extra,
            }
        )

    def assistant(self, block: Json) -> None:
        message = {
            "model": "claude-sonnet-4-5",
            "id": f"msg_{self.rng.getrandbits(96):024x}",
            "type": "message",
            "role": "assistant",
            "content": [block],
            "stop_reason": "tool_use" if block["type"] == "tool_use" else None,
            "usage": {"input_tokens": 4, "output_tokens": self.rng.randrange(20, 900)},
        }
        self.entry("assistant", message, requestId=f"req_{self.rng.getrandbits(96):024x}")

    def tool(self, name: str, arguments: Json, shown: str, detail: object, failed: bool = False) -> None:
        call = f"toolu_{self.rng.getrandbits(96):024x}"
        self.assistant({"type": "tool_use", "id": call, "name": name, "input": arguments})
        result = {"tool_use_id": call, "type": "tool_result", "content": shown, "is_error": failed}
        self.entry("user", {"role": "user", "content": [result]}, toolUseResult=detail)


class CodexRecorder(JsonLines):
    """Codex stores messages and command output twice: as response items and as events."""

    def __init__(self, home: Path, conversation: Conversation, rng: Random) -> None:
        started = conversation.started
        name = f"{started:%Y/%m/%d}/rollout-{started:%Y-%m-%dT%H-%M-%S}-{conversation.id}.jsonl"
        super().__init__(home / ".codex/sessions" / name, conversation, rng)
        self.index = home / ".codex/session_index.jsonl"
        self.entry(
            "session_meta",
            id=conversation.id,
            timestamp=iso(started),
            cwd=conversation.cwd,
            originator="codex_cli_rs",
            cli_version="0.120.0",
            source="cli",
            model_provider="openai",
            base_instructions={"text": INSTRUCTIONS},
            git={"branch": "main"},
        )
        context = f"<environment_context>\n  <cwd>{conversation.cwd}</cwd>\n</environment_context>"
        self.message("user", "input_text", context)

    def record(self, event: Event) -> None:
        match event:
            case Say("user", text):
                self.entry("turn_context", cwd=self.conversation.cwd, model="gpt-5-codex")
                self.message("user", "input_text", text)
                self.entry("event_msg", type="user_message", message=text, images=[])
            case Say(_, text):
                self.entry("event_msg", type="agent_message", message=text)
                self.message("assistant", "output_text", text)
            case Think(text):
                summary = [{"type": "summary_text", "text": text}]
                self.item("reasoning", summary=summary, encrypted_content=self.opaque(900))
            case Shell(command, output, exit_code):
                self.shell(command, output, exit_code)
            case Read(path, content):
                self.shell(f"sed -n '1,400p' {path}", content, 0)
            case Edit(path, old, new, _):
                hunk = "\n".join(marked("-", old) + marked("+", new))
                patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n{hunk}\n*** End Patch"
                result = {"output": f"Success. Updated:\nM {path}\n", "metadata": {"exit_code": 0}}
                call = self.call_id()
                self.item("custom_tool_call", call_id=call, name="apply_patch", input=patch)
                self.item("custom_tool_call_output", call_id=call, output=encode(result))

    def entry(self, kind: str, **payload: object) -> None:
        self.append({"timestamp": self.tick(), "type": kind, "payload": payload})

    def item(self, kind: str, **payload: object) -> None:
        self.entry("response_item", type=kind, **payload)

    def message(self, role: str, block: str, text: str) -> None:
        self.item("message", role=role, content=[{"type": block, "text": text}])

    def call_id(self) -> str:
        return f"call_{self.rng.getrandbits(96):024x}"

    def shell(self, command: str, output: str, exit_code: int) -> None:
        call = self.call_id()
        arguments = encode({"cmd": command, "workdir": self.conversation.cwd})
        self.item("function_call", name="exec_command", arguments=arguments, call_id=call)
        self.entry(
            "event_msg",
            type="exec_command_end",
            call_id=call,
            command=["bash", "-lc", command],
            aggregated_output=output,
            exit_code=exit_code,
        )
        shown = f"Wall time: 0.1 seconds\nProcess exited with code {exit_code}\nOutput:\n{output}"
        self.item("function_call_output", call_id=call, output=shown)
        usage = {"input_tokens": self.size // 8, "output_tokens": self.rng.randrange(20, 900)}
        self.entry("event_msg", type="token_count", info={"last_token_usage": usage})

    def save(self) -> None:
        super().save()
        row = {
            "id": self.conversation.id,
            "thread_name": self.conversation.title,
            "updated_at": iso(self.now),
        }
        with self.index.open("ab") as index:
            index.write(f"{encode(row)}\n".encode())


class CursorRecorder:
    """Cursor keeps one `composerData` row per conversation and one row per bubble."""

    def __init__(self, db: sqlite3.Connection, conversation: Conversation, rng: Random) -> None:
        self.db = db
        self.conversation = conversation
        self.rng = rng
        self.now = conversation.started
        self.headers: list[Json] = []
        self.size = 0

    def record(self, event: Event) -> None:
        match event:
            case Say("user", text):
                self.bubble(1, text=text, richText=encode({"root": {"children": [{"text": text}]}}))
            case Say(_, text):
                self.bubble(2, text=text)
            case Think(text):
                self.bubble(2, text="", thinking={"text": text})
            case Shell(command, output, exit_code):
                result = {"output": output, "exitCodeV2": exit_code}
                self.tool("run_terminal_cmd", {"command": command}, result)
            case Read(path, content):
                self.tool("read_file", {"target_file": path}, {"contents": content})
            case Edit(path, old, new, _):
                arguments = {"file_path": path, "old_string": old, "new_string": new}
                self.tool("search_replace", arguments, {"isApplied": True})

    def put(self, key: str, value: Json) -> None:
        text = encode(value)
        self.db.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (key, text))
        self.size += len(text)

    def bubble(self, kind: int, **fields: object) -> None:
        self.now += timedelta(milliseconds=self.rng.randrange(200, 9_000))
        header = {"bubbleId": random_id(self.rng), "type": kind}
        self.headers.append(header)
        key = f"bubbleId:{self.conversation.id}:{header['bubbleId']}"
        self.put(key, {"_v": 3, **header, "createdAt": iso(self.now), **fields})

    def tool(self, name: str, arguments: Json, result: Json) -> None:
        call = {
            "toolCallId": random_id(self.rng),
            "name": name,
            "status": "completed",
            "rawArgs": encode(arguments),
            "params": encode(arguments),
            "result": encode(result),
        }
        self.bubble(2, text="", toolFormerData=call)

    def save(self) -> None:
        conversation = self.conversation
        composer = {
            "_v": 10,
            "composerId": conversation.id,
            "name": conversation.title,
            "createdAt": int(conversation.started.timestamp() * 1000),
            "lastUpdatedAt": int(self.now.timestamp() * 1000),
            "modelConfig": {"modelName": "GLM-5" if conversation.chinese else "default"},
            "fullConversationHeadersOnly": self.headers,
        }
        self.put(f"composerData:{conversation.id}", composer)


def create_cursor_db(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True)
    db = sqlite3.connect(path)
    for table in ("ItemTable", "cursorDiskKV"):
        db.execute(f"CREATE TABLE {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
    return db
