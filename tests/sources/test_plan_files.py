import pytest
from support.cards import sections
from support.claude import ClaudeChat
from support.client import cli

PLAN = "# Coupons\n1. Add the table.\n2. Let coupons stack."


@pytest.fixture
def chat(home):
    return ClaudeChat(home).user("Plan the coupons.")


def write(chat, path="docs/plans/coupons.md", text=PLAN):
    return chat.tool("Write", {"file_path": f"/srv/app/{path}", "content": text})


def change(chat, old, new, error=False):
    arguments = {"file_path": "/srv/app/docs/plans/coupons.md", "old_string": old, "new_string": new}
    return chat.tool("Edit", arguments, error=error)


def to_do(agent, chat):
    return sections(agent.text("summarize_conversation", **chat.ref))["todo"]


def test_a_plan_file_is_quoted_as_its_edits_left_it(agent, chat):
    assert PLAN in to_do(agent, write(chat))
    change(change(chat, "Let coupons", "Never let coupons"), "the table", "a queue", error=True)
    todo = to_do(agent, chat)
    assert "as its edits left it in `docs/plans/coupons.md`" in todo
    assert "1. Add the table.\n2. Never let coupons stack." in todo


def test_a_file_that_was_also_changed_unseen_is_not_quoted(agent, chat):
    assert "Add the table." not in to_do(agent, change(write(chat), "3. Added by hand.", "3. Done."))


@pytest.mark.parametrize(
    ("path", "is_plan"), [("PLAN.md", True), ("tax-plan.md", True), ("planets.md", False), ("plans/a.py", False)]
)
def test_which_files_are_plans(agent, chat, path, is_plan):
    assert (PLAN in to_do(agent, write(chat, path))) is is_plan


def test_an_approved_plan_gives_way_only_to_its_own_newer_text(agent, chat):
    write(chat.tool("ExitPlanMode", {"plan": PLAN}), "plans/rollout.md", "# Rollout\nOn Monday.")
    assert PLAN in to_do(agent, chat)
    assert "3. Test it." in to_do(agent, write(chat, text=f"{PLAN}\n3. Test it."))


def test_a_secret_that_an_edit_put_into_a_plan_is_masked(agent, chat):
    change(write(chat), "Add the table.", "Connect to postgres://shop:tr0ub4dor-horse@db/shop.")
    assert "Connect to postgres://" in to_do(agent, chat)
    assert "tr0ub4dor" not in to_do(agent, chat)


def test_a_kept_copy_has_the_plan(agent, chat):
    before = to_do(agent, change(write(chat), "Let", "Never let"))
    cli("keep", "on")
    chat.path.unlink()
    assert to_do(agent, chat) == before


@pytest.mark.parametrize(("folder", "is_same"), [("/home/ana/.claude/plans", True), ("/srv/app/plans", False)])
def test_a_plan_that_was_handed_over_is_followed_into_the_clients_file_of_it(agent, home, folder, is_same):
    chat = ClaudeChat(home).user(f"Implement the following plan:\n\n{PLAN}").reply("Done.").user("Plan the rest.")
    chat.tool("Edit", {"file_path": f"{folder}/calm-otter.md", "old_string": "Let", "new_string": "Never let"})
    assert ("1. Add the table.\n2. Never let coupons stack." in to_do(agent, chat)) is is_same
