"""The card of a task that stopped in mid-turn, as the next client's model gets it."""

import pytest
from e2e.machine import PROJECT, USAGE_LIMIT, call, direct, own_tool, say, shell

GOAL = "给订单导出加上分页. Do not touch the database."
FILES = {
    "export.py": "def page(rows, number, size):\n    return rows\n",
    "test_export.py": """import unittest
from export import page
class Paging(unittest.TestCase):
    def test_last_page(self):
        self.assertEqual(page([1, 2, 3], 2, 2), [3])
""",
}
OLD, NEW = "    return rows", "    return rows[number * size :][:size]"
TO_DO = {"Slice the rows": "completed", "修好最后一页": "in_progress", "Write the changelog": "pending"}
COMMIT = shell("git add -A && git commit -m 'Add a test of paging'")
CHECK = shell("python3 -m unittest 2>&1 | tail -20")
FLAGS = {
    "claude": ("--allowedTools", "mcp__hist-bridge", "Bash", "Write", "Edit"),
    "codex": ("--sandbox", "danger-full-access", "-c", "tools.update_plan.enabled=true"),
}
RULES = [f"第{number}条：订单导出的分页大小保持不变，不要改数据库。" for number in range(190)]
READ_CLAUDE = call("summarize_conversation", source="claude", id="latest")


def claude_works():
    yield own_tool("ToolSearch", {"query": "select:TaskCreate,TaskUpdate"})
    for number, (item, status) in enumerate(TO_DO.items(), 1):
        yield own_tool("TaskCreate", {"subject": item, "description": item})
        yield own_tool("TaskUpdate", {"taskId": str(number), "status": status})
    for name, text in FILES.items():
        yield own_tool("Write", {"file_path": f"{PROJECT}/{name}", "content": text})
    yield COMMIT
    yield own_tool("Edit", {"file_path": f"{PROJECT}/export.py", "old_string": OLD, "new_string": NEW})


def codex_works():
    def patch(*lines):
        return own_tool("apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"]))

    yield own_tool("update_plan", {"plan": [{"step": item, "status": status} for item, status in TO_DO.items()]})
    for name, text in FILES.items():
        yield patch(f"*** Add File: {name}", *(f"+{line}" for line in text.splitlines()))
    yield COMMIT
    yield patch("*** Update File: export.py", "@@", f"-{OLD}", f"+{NEW}")


def set_up(machine, client):
    machine.configure(client)
    machine.shell("hist-bridge install")


def assert_whole(card):
    assert [rule for rule in RULES if rule not in card] == []
    assert "Ended: usage limit" in card
    assert '"id":"current"}])' in card
    assert len(card.encode()) > 15_000


@pytest.mark.parametrize(
    ("writer", "work", "reader"), [("claude", claude_works, "codex"), ("codex", codex_works, "claude")]
)
def test_it_has_the_edits_the_commit_the_hidden_failure_and_the_list(machine, writer, work, reader):
    machine.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    set_up(machine, "codex")
    machine.shell("git config user.name dev && git config user.email dev@localhost")
    machine.ask(writer, GOAL, *work(), CHECK, USAGE_LIMIT, flags=FLAGS[writer])
    load = call("summarize_conversation", source=writer, id="latest")
    (card,) = machine.ask(reader, "continue", load, say("ok"), flags=FLAGS[reader]).results

    header, goal, done, blockers, to_do, last_state = card.split("\n## ")
    assert "may be missing" not in header
    assert GOAL in goal
    assert "after its last commit:\n- t1: `export.py`\n" in done
    assert "`test_export.py` (new)" in done
    assert f"{machine.shell('git rev-parse --short HEAD').strip()} `Add a test of paging`" in done
    assert "`python3 -m unittest` → failed" in done
    assert "AssertionError: Lists differ: [] != [3]" in blockers
    assert [item in to_do for item in TO_DO] == [False, True, True]
    assert last_state.splitlines()[1].startswith("Ended: usage limit")


@pytest.mark.parametrize(
    "client", ["claude", "codex", "opencode", "opencode2", "gemini", "copilot", "pi", "qwen", "kimi", "kimi_cli"]
)
def test_a_full_card_arrives_whole(machine, client):
    machine.ask("claude", "\n".join(RULES), shell("ls"), USAGE_LIMIT)
    set_up(machine, client)
    assert_whole(machine.ask(client, "continue", READ_CLAUDE, say("ok"), flags=FLAGS.get(client, ())).results[-1])


@pytest.mark.parametrize("model", ["gpt-5.5", "glm-4.6"])
def test_a_full_card_arrives_whole_in_codex_without_code_mode(machine, model):
    """Codex allows a tool less output if the model is not in its catalogue, as the second is not."""
    machine.ask("claude", "\n".join(RULES), shell("ls"), USAGE_LIMIT)
    set_up(machine, "codex")
    assert_whole(machine.ask("codex", "continue", direct(READ_CLAUDE), say("ok"), flags=("-m", model)).results[-1])


@pytest.mark.parametrize("client", ["opencode", "opencode2", "gemini", "copilot", "pi", "qwen", "kimi", "kimi_cli"])
def test_the_other_clients_write_no_record_of_an_unknown_kind(machine, client):
    set_up(machine, client)
    machine.ask(client, GOAL, call("list_sources"), say("Begun."))
    (entry,) = machine.json("hist-bridge list --json")["conversations"]
    assert machine.json(f"hist-bridge summarize {entry['source']} {entry['id']} --json")["notes"] == []
