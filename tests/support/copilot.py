"""Writes sessions as Copilot CLI does."""

import json
import sqlite3
import uuid
from contextlib import closing

from support.claude import now


class CopilotChat:
    """Each step is appended to the file at once, and returns the chat."""

    def __init__(self, home, cwd="/srv/app", *, root=".copilot"):
        self.id, self.cwd = str(uuid.uuid4()), str(cwd)
        self.ref = {"source": "copilot", "id": self.id}
        self.folder = home / root / "session-state" / self.id
        self.folder.mkdir(parents=True)
        self.path = self.folder / "events.jsonl"
        self.agent = None  # While it is set, events are that subagent's.
        self.call_id = None
        self.event("session.start", sessionId=self.id, context={"cwd": self.cwd, "branch": "main"})

    def raw(self, record):
        with self.path.open("ab") as file:
            file.write(record if isinstance(record, bytes) else json.dumps(record).encode() + b"\n")
        return self

    def event(self, type_, **data):
        record = {"type": type_, "data": data, "id": str(uuid.uuid4()), "timestamp": now()}
        return self.raw(record | ({"agentId": self.agent} if self.agent else {}))

    def name(self, scalar, by_user=False):
        text = f"id: {self.id}\ncwd: {self.cwd}\nname: {scalar}\nuser_named: {str(by_user).lower()}\n"
        (self.folder / "workspace.yaml").write_text(text, encoding="utf-8")
        return self

    def user(self, text, **data):
        return self.event("user.message", content=text, transformedContent=f"<current_datetime/>\n\n{text}", **data)

    def reply(self, text, **data):
        return self.event("assistant.message", model="model-test-1", content=text, **data)

    def start(self, name, arguments):
        self.call_id = uuid.uuid4().hex
        self.reply("", toolRequests=[{"toolCallId": self.call_id, "name": name, "arguments": arguments}])
        return self.event("tool.execution_start", toolCallId=self.call_id, toolName=name, arguments=arguments)

    def result(self, output="ok", error=None, call_id=None, **data):
        outcome = {"success": False, "error": error} if error else {"success": True, "result": {"content": output}}
        return self.event("tool.execution_complete", toolCallId=call_id or self.call_id, **outcome, **data)

    def tool(self, name, arguments, output="ok", error=None, **data):
        return self.start(name, arguments).result(output, error, **data)

    def shell(self, command, output="", code=0):
        content = f"{output}\n<shellId: 0 completed with exit code {code}>"
        return self.tool("bash", {"command": command}, content, shellExecution={"exitCode": code})

    def edit(self, name):
        path = f"{self.cwd}/{name}"
        return self.tool("edit", {"path": path}, fileEdits=[{"path": path, "kind": "edit"}])

    def sql(self, query):
        with closing(sqlite3.connect(self.folder / "session.db")) as database:
            database.executescript(f"CREATE TABLE IF NOT EXISTS todos (id, title, status); {query}")
        return self.tool("sql", {"query": query})
