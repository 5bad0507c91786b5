"""Writes transcripts as Claude Code does."""

import itertools
import json
import uuid
from datetime import UTC, datetime

_clock = itertools.count(int(datetime(2026, 5, 4, tzinfo=UTC).timestamp()), 5)


def now():
    """Later than any time given before, in whichever conversation."""
    return datetime.fromtimestamp(next(_clock), UTC).isoformat().replace("+00:00", ".000Z")


class ClaudeChat:
    """Each step is appended to the file at once, and returns the chat."""

    def __init__(self, home, cwd="/srv/app", *, id_=None, root=".claude", source="claude", path=None):
        self.id = id_ or str(uuid.uuid4())
        self.cwd = str(cwd)
        self.ref = {"source": source, "id": self.id}
        slug = "".join(char if char.isascii() and char.isalnum() else "-" for char in self.cwd)
        self.path = path or home / root / "projects" / slug / f"{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.leaf = None
        self.call_id = None
        self.common = {"sessionId": self.id, "isSidechain": False, "gitBranch": "main"}

    def raw(self, record):
        data = record if isinstance(record, bytes) else json.dumps(record).encode() + b"\n"
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def record(self, type_, **fields):
        parent, self.leaf = self.leaf, str(uuid.uuid4())
        tree = {"parentUuid": parent, "uuid": self.leaf, "type": type_, "timestamp": now(), "cwd": self.cwd}
        return self.raw(tree | self.common | fields)

    def user(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, block, reply_id=None, model="claude-test-1", **fields):
        stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
        message = {"id": reply_id or uuid.uuid4().hex, "model": model, "content": [block], "stop_reason": stop}
        return self.record("assistant", message=message, **fields)

    def reply(self, text):
        return self.assistant({"type": "text", "text": text})

    def start(self, name, arguments, reply_id=None):
        self.call_id = f"toolu_{uuid.uuid4().hex}"
        return self.assistant({"type": "tool_use", "id": self.call_id, "name": name, "input": arguments}, reply_id)

    def result(self, output, error=False, call_id=None, **fields):
        block = {"type": "tool_result", "tool_use_id": call_id or self.call_id, "content": output, "is_error": error}
        return self.user([block], **fields)

    def tool(self, name, arguments, output="ok", error=False, **fields):
        return self.start(name, arguments).result(output, error, **fields)

    def shell(self, command, output="", code=0):
        return self.tool("Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output, bool(code))

    def edit(self, name, error=None):
        arguments = {"file_path": f"{self.cwd}/{name}", "old_string": "a", "new_string": "b"}
        return self.tool("Edit", arguments, error or "The file has been updated.", bool(error))

    def quota(self):
        block = {"type": "text", "text": "Usage limit reached."}
        return self.assistant(block, model="<synthetic>", isApiErrorMessage=True, error="rate_limit")

    def rewind(self, leaf):
        self.leaf = leaf
        return self

    def subagent(self, agent_id):
        path = self.path.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"
        child = ClaudeChat(self.home, self.cwd, id_=agent_id, path=path)
        child.common = self.common | {"isSidechain": True, "agentId": agent_id}
        return child
