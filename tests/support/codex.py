"""Writes rollouts as Codex does."""

import itertools
import json
import uuid

from hist_bridge.config import default_settings
from hist_bridge.model import Kind
from hist_bridge.sources.codex import CodexSource
from support.claude import now

_serial = itertools.count(1)


def new_id():
    """Shaped like Codex's, which rise with time."""
    return f"019e0000-{next(_serial) % 0x10000:04x}-7000-8000-{uuid.uuid4().hex[:12]}"


def patch_of(name, verb="Update"):
    return f"*** Begin Patch\n*** {verb} File: {name}\n+new\n*** End Patch"


class CodexChat:
    """Each step is appended to the file at once, and returns the chat.

    By default it is a paginated rollout in code mode. With `legacy` it has events and direct calls.
    """

    def __init__(self, home, cwd="/srv/app", *, id_=None, root=".codex", legacy=False, rollout_id=None, **meta):
        self.id = id_ or new_id()
        self.rollout_id = rollout_id or self.id
        self.home, self.cwd, self.root, self.legacy = home, str(cwd), home / root, legacy
        self.ref = {"source": "codex", "id": self.id}
        name = f"rollout-2026-05-04T09-00-00-{self.id}{f'_{rollout_id}' if rollout_id else ''}.jsonl"
        self.path = self.root / "sessions" / "2026" / "05" / "04" / name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.ordinal = meta.get("history_base", {}).get("end_ordinal_exclusive", 0)
        self.turn_id = self.call_id = None
        self.turn_starts = []
        self.record(
            "session_meta", **{"id": self.id, "cwd": self.cwd, "source": "cli", "git": {"branch": "main"}} | meta
        )

    def raw(self, record):
        data = record if isinstance(record, bytes) else json.dumps(record, ensure_ascii=False).encode() + b"\n"
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def record(self, kind, /, metadata=None, **payload):
        envelope = {"timestamp": now()} | ({} if self.legacy else {"ordinal": self.ordinal})
        self.ordinal += 1
        return self.raw(envelope | {"type": kind, "payload": payload} | ({"metadata": metadata} if metadata else {}))

    def event(self, type_, **fields):
        return self.record("event_msg", type=type_, **fields)

    def response(self, type_, **fields):
        return self.record("response_item", type=type_, **fields)

    def item(self, type_, **fields):
        return self.event("item_completed", item={"type": type_, "id": f"exec-{uuid.uuid4()}"} | fields)

    def message(self, role, text, **fields):
        content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
        return self.response("message", role=role, content=content, **fields)

    def begin(self, turn_id=None):
        self.turn_starts.append(self.here())
        self.turn_id = turn_id or new_id()
        self.event("task_started", turn_id=self.turn_id)
        return self.record("turn_context", cwd=self.cwd, model="gpt-test-1")

    def end(self, **fields):
        turn_id, self.turn_id = self.turn_id, None
        return self.event("task_complete", turn_id=turn_id, **fields)

    def user(self, text):
        """A prompt: it starts a turn, unless one is under way."""
        if not self.turn_id:
            self.begin()
        self.message("user", text)
        if self.legacy:
            return self.event("user_message", message=text, images=[])
        return self.item("UserMessage", content=[{"type": "text", "text": text}])

    def say(self, text, phase="commentary"):
        if self.legacy:
            self.event("agent_message", message=text, phase=phase)
        else:
            self.item("AgentMessage", content=[{"type": "Text", "text": text}], phase=phase)
        return self.message("assistant", text, phase=phase)

    def reply(self, text):
        """The final answer, which ends the turn."""
        return self.say(text, "final_answer").end(last_agent_message=text)

    def start(self, name, arguments, **fields):
        """A direct call. Text for `arguments` makes it a custom tool's."""
        self.call_id = f"call_{uuid.uuid4().hex}"
        if isinstance(arguments, str):
            return self.response("custom_tool_call", name=name, input=arguments, call_id=self.call_id, **fields)
        return self.response(
            "function_call", name=name, arguments=json.dumps(arguments), call_id=self.call_id, **fields
        )

    def result(self, output, call_id=None):
        return self.response("function_call_output", call_id=call_id or self.call_id, output=output)

    def tool(self, name, arguments, output="ok", **fields):
        return self.start(name, arguments, **fields).result(output)

    def script(self, source):
        return self.start("exec", source)

    def printed(self, *parts, status="completed"):
        """A script's output. Parts that are not text are printed as JSON."""
        texts = [part if isinstance(part, str) else json.dumps(part, separators=(",", ":")) for part in parts]
        header = f"Script {status}\nWall time 0.1 seconds\nOutput:\n"
        return self.result([{"type": "input_text", "text": text} for text in (header, *texts)])

    def ran(self, command, output="", code=0, **fields):
        """The item that reports a command."""
        report = {"aggregated_output": output, "exit_code": code, "status": "failed" if code else "completed"}
        return self.item(
            "CommandExecution", command=["/bin/bash", "-lc", command], cwd=f"file://{self.cwd}", **report | fields
        )

    def shell(self, command, output="", code=0):
        if self.legacy:
            header = f"Chunk ID: 0a0a0a\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n"
            return self.tool("exec_command", {"cmd": command}, header + output)
        self.script(f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));").ran(command, output, code)
        return self.printed({"chunk_id": "0a0a0a", "exit_code": code, "output": output})

    def edit(self, name, error=None):
        error = error and f"apply_patch verification failed: {error}"
        if self.legacy:
            done = json.dumps({"output": f"Success. M {name}", "metadata": {"exit_code": 0}})
            return self.tool("apply_patch", patch_of(name), error or done)
        self.script(f"text(await tools.apply_patch({json.dumps(patch_of(name))}));")
        if error:
            return self.printed(f"Script error:\n{error}", status="failed")
        changes = {f"{self.cwd}/{name}": {"type": "update", "unified_diff": "+new"}}
        return self.item("FileChange", changes=changes, status="completed", stdout=f"Success. M {name}").printed("{}")

    def todos(self, **statuses):
        plan = {"plan": [{"step": step, "status": status} for step, status in statuses.items()]}
        if self.legacy:
            return self.tool("update_plan", plan, "Plan updated")
        return self.script(f"await tools.update_plan({json.dumps(plan)});").printed()

    def mcp(self, tool, arguments, output, server="hist-bridge"):
        name = f"mcp__{server.replace('-', '_')}__{tool}"
        content = [{"type": "text", "text": output}]
        if self.legacy:
            return self.tool(name, arguments, json.dumps(content))
        self.script(f"text(await tools.{name}({json.dumps(arguments)}));")
        self.item("McpToolCall", server=server, tool=tool, arguments=arguments, result={"content": content})
        return self.printed({"content": content})

    def quota(self):
        return self.end(error={"message": "Come back tomorrow.", "codex_error_info": "usage_limit_exceeded"})

    def interrupt(self):
        turn_id, self.turn_id = self.turn_id, None
        return self.event("turn_aborted", turn_id=turn_id, reason="interrupted")

    def name(self, title):
        with (self.root / "session_index.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps({"id": self.id, "thread_name": title}) + "\n")
        return self

    def here(self):
        """The rollout so far, as a `history_base`."""
        end = {"end_ordinal_exclusive": self.ordinal, "end_byte_offset": self.path.stat().st_size}
        return {"thread_id": self.rollout_id} | end

    def _sibling(self, **options):
        return CodexChat(self.home, self.cwd, root=self.root, legacy=self.legacy, **options)

    def undo(self, turns=1):
        """In a paginated thread it returns a new chat, for the rollout that continues it."""
        if self.legacy:
            return self.event("thread_rolled_back", num_turns=turns)
        after = self._sibling(id_=self.id, rollout_id=new_id(), history_base=self.turn_starts[-turns])
        after.turn_starts = self.turn_starts[:-turns]
        return after

    def fork(self, **meta):
        if not self.legacy:
            return self._sibling(forked_from_id=self.id, history_base=self.here(), **meta)
        fork = self._sibling(forked_from_id=self.id, **meta)
        for line in self.path.read_bytes().splitlines():
            fork.raw(json.loads(line) | {"timestamp": now()})
        return fork

    def subagent(self, task="Help."):
        """Spawns one, and returns its chat."""
        child = self._sibling(source={"subagent": {"thread_spawn": {"parent_thread_id": self.id}}})
        self.tool("spawn_agent", {"message": task}, json.dumps({"agent_id": child.id}))
        return child.user(task)


def source():
    return CodexSource(default_settings())


def ref_of(chat, codex):
    (ref,) = (ref for ref in codex.discover().refs if ref.id == chat.id)
    return ref


def load(chat):
    codex = source()
    return codex.load(ref_of(chat, codex))


def texts(conversation, kind):
    return [message.text.read() for message in conversation.messages if message.kind is kind]


def calls(conversation):
    """Each call's text, outcome and output."""
    made = (message for message in conversation.messages if message.kind is Kind.CALL)
    return [(m.text.read(), m.call.outcome, m.call.output and m.call.output.read()) for m in made]


def actions(messages, type_):
    made = (message for message in messages if message.kind is Kind.CALL)
    return [action for message in made for action in message.call.actions if isinstance(action, type_)]
