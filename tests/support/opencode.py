"""Writes sessions as OpenCode does."""

import itertools
import json

from support.claude import now
from support.cursor import execute, milliseconds

ACCOUNT_TOKEN = "token-of-the-account"
_ROW = "id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT"
_SCHEMA = (
    "session (id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT, title TEXT, revert TEXT, time_updated INTEGER)",
    f"message ({_ROW})",
    f"part ({_ROW}, message_id TEXT)",
    f"session_message ({_ROW})",
    "account (access_token TEXT)",
)
_ids = itertools.count()


def new_id(kind):
    return f"{kind}_{next(_ids):08x}AbCd"


class OpenCodeChat:
    """Each step is committed at once, and returns the chat."""

    def __init__(self, home, cwd="/srv/app", *, title=None, parent=None, path=".local/share/opencode/opencode.db"):
        self.id = new_id("ses")
        self.ref = {"source": "opencode", "id": self.id}
        self.cwd, self.path = cwd, home / path
        self.message_ids, self.part_ids = [], []
        row = (self.id, parent, cwd, title or f"New session - {now()}", milliseconds(now()))
        execute(
            self.path,
            *((f"CREATE TABLE IF NOT EXISTS {table}",) for table in _SCHEMA),
            ("INSERT INTO account VALUES (?)", ACCOUNT_TOKEN),
            ("INSERT INTO session VALUES (?, ?, ?, ?, NULL, ?)", *row),
        )

    def message(self, data, *parts):
        id_, time = new_id("msg"), milliseconds(now())
        self.message_ids.append(id_)
        rows = [("INSERT INTO message VALUES (?, ?, ?, ?, ?)", id_, self.id, time, time, json.dumps(data))]
        for part in parts:
            self.part_ids.append(new_id("prt"))
            row = (self.part_ids[-1], self.id, time, time, json.dumps(part), id_)
            rows.append(("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", *row))
        execute(self.path, *rows)
        return self

    def user(self, text, *parts):
        data = {"role": "user", "summary": {"diffs": []}}
        return self.message(data, *([{"type": "text", "text": text}] if text else []), *parts)

    def assistant(self, *parts, **fields):
        time = {"completed": milliseconds(now())}
        data = {"role": "assistant", "modelID": "test-1", "finish": "stop", "path": {"cwd": self.cwd}, "time": time}
        return self.message(data | fields, {"type": "step-start"}, *parts)

    def reply(self, text, **fields):
        return self.assistant({"type": "text", "text": text}, **fields)

    def tool(self, name, arguments, output="ok", status="completed", **metadata):
        state = {"status": status, "input": arguments, "error" if status == "error" else "output": output}
        part = {"type": "tool", "tool": name, "state": state | {"metadata": metadata}}
        return self.assistant(part, finish="tool-calls")

    def shell(self, command, output="", code=0):
        return self.tool("bash", {"command": command}, output, exit=code)

    def edit(self, name, error=None):
        return self.tool("edit", {"filePath": f"{self.cwd}/{name}"}, error or "ok", "error" if error else "completed")

    def undo(self, place):
        revert = json.dumps({"messageID": self.message_ids[place]})
        execute(self.path, ("UPDATE session SET revert = ? WHERE id = ?", revert, self.id))
        return self
