"""Writes chats as Gemini CLI does."""

import json
import uuid

from support.claude import now

CONTEXT = "<session_context>\n- **Workspace Directories:**\n  - {}\n</session_context>"


class GeminiChat:
    """Each step is appended to the file at once, and returns the chat."""

    def __init__(self, home, cwd="/srv/app", *, slug="app", parent=None):
        self.id, self.cwd, self.home = str(uuid.uuid4()), str(cwd), home
        self.ref = {"source": "gemini", "id": self.id}
        self.folder = home / ".gemini" / "tmp" / slug
        name = f"{parent}/{self.id}" if parent else f"session-2026-05-04T00-00-{self.id[:8]}"
        self.path = self.folder / "chats" / f"{name}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / ".project_root").write_text(self.cwd, encoding="utf-8")
        self.last = None
        self.raw({"sessionId": self.id, "projectHash": "0", "kind": "subagent" if parent else "main"})
        if not parent:
            self.user(CONTEXT.format(self.cwd), id="context")

    def raw(self, record):
        with self.path.open("ab") as file:
            file.write(record if isinstance(record, bytes) else json.dumps(record).encode() + b"\n")
        return self

    def record(self, type_, content, **fields):
        self.last = {"id": str(uuid.uuid4()), "timestamp": now(), "type": type_, "content": content} | fields
        return self.raw(self.last)

    def message(self, type_, content, **fields):
        return self.record(type_, content, **fields).raw({"$set": {"lastUpdated": self.last["timestamp"]}})

    def user(self, *texts, **fields):
        return self.message("user", [{"text": text} for text in texts], **fields)

    def reply(self, text, **fields):
        return self.message("gemini", text, model="gemini-test-1", **fields)

    def start(self, name, arguments):
        call = {"id": uuid.uuid4().hex, "name": name, "args": arguments, "status": "scheduled"}
        self.reply("").last["toolCalls"] = [call]
        return self.raw(self.last)

    def tool(self, name, arguments, output="ok", status="success", **fields):
        (call,) = self.start(name, arguments).last["toolCalls"]
        response = {"output" if status == "success" else "error": output}
        result = [{"functionResponse": {"id": call["id"], "name": name, "response": response}}]
        call |= {"status": status, "result": result} | fields
        return self.raw(self.last).message("user", result)

    def shell(self, command, output="", code=0):
        lines = [f"Output: {output or '(empty)'}", *[f"Exit Code: {code}"] * bool(code), "Process Group PGID: 7"]
        wrapped = "\n".join(["<untrusted_context>", *lines, "</untrusted_context>"])
        return self.tool("run_shell_command", {"command": command}, wrapped, resultDisplay=output)

    def edit(self, name):
        return self.tool("replace", {"file_path": name}, resultDisplay={"filePath": f"{self.cwd}/{name}"})

    def compact(self, summary, *kept):
        """`kept` are pairs of a prompt and a reply. `copies` gets the ids under which the prompts come again."""
        self.record("user", [{"text": summary}])
        self.record("gemini", [{"text": "Got it. Thanks for the additional context!"}])
        self.copies = []
        for prompt, reply in kept:
            self.copies.append(self.record("user", [{"text": prompt}]).last["id"])
            self.record("gemini", [{"text": reply}])
        return self.raw({"$patch": {"removeIds": ["context"]}}).message("info", "")

    def subagent(self):
        return GeminiChat(self.home, self.cwd, slug=self.folder.name, parent=self.id)
