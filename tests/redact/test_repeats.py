"""A secret that recurs where no text is: in a path, a branch, a project or a title. Every secret here is made up."""

import logging

import pytest
from support.claude import ClaudeChat
from support.client import cli, connect
from support.stored import cache_bytes, configure, copy_files

from hist_bridge.config import default_settings
from hist_bridge.service import listing

PASSWORD, MASK = "glacier-shop9", "[redacted:password]"
SETTINGS = f"DB_PASSWORD={PASSWORD}"
PROJECT = f"/srv/{PASSWORD}"


def leaks(*replies):
    return [reply for reply in map(str, replies) if PASSWORD in reply]


def worked_in(home, project):
    chat = ClaudeChat(home, project)
    chat.common["gitBranch"] = f"fix/{PASSWORD}"
    chat.user("Mend the backups.").shell("cat .env", SETTINGS).edit(f"dumps/{PASSWORD}.sql")
    return chat.tool("Read", {"file_path": f"/etc/{PASSWORD}.conf"}).user("Go on.").reply("Going.")


def everything_about(agent, chat):
    return [
        agent.listing(),
        agent.text("search_conversations", query="backups"),
        agent.text("summarize_conversation", **chat.ref),
        agent.text("get_conversation", **chat.ref),
        agent.text("get_conversation", format="json", **chat.ref),
    ]


def test_no_reply_shows_it_in_a_path_a_branch_or_the_project(agent, home):
    chat = worked_in(home, PROJECT)
    card = agent.text("summarize_conversation", **chat.ref)
    assert f"`dumps/{MASK}.sql`" in card
    assert not leaks(*everything_about(agent, chat), cli("summarize", "claude", chat.id, "--json").stdout)
    chat.user("And on.").reply("Gone.")  # The index reads only this end.
    assert not leaks(*reversed(everything_about(agent, chat)), cli("list").stdout, cli("search", "backups").stdout)
    assert [(entry["project"], entry["branch"]) for entry in agent.listing()] == [(f"/srv/{MASK}", f"fix/{MASK}")]


def test_the_project_is_still_found_by_its_real_name(agent, home):
    chat = worked_in(home, PROJECT).edit("cart.py")
    thread = agent.data("link_thread", members=[chat.ref])["thread"]["id"]
    assert [each["id"] for each in agent.data("list_threads", project=PROJECT)["threads"]] == [thread]
    assert [entry["id"] for entry in agent.listing(project=PROJECT, file=f"{PROJECT}/cart.py")] == [chat.id]


def test_a_copy_and_an_export(agent, home):
    chat = worked_in(home, PROJECT)
    assert cli("keep", "on").returncode == 0
    chat.path.unlink()
    assert cli("export", f"claude:{chat.id}", "-o", "shop.handoff").returncode == 0
    exported = (home / "shop.handoff").read_text(encoding="utf-8")
    assert f"dumps/{MASK}.sql" in exported
    assert not leaks(exported, *everything_about(agent, chat))


@pytest.mark.parametrize(("excluded", "hidden"), [(PROJECT, True), (PASSWORD, True), ("/opt/other", False)])
def test_a_copy_whose_project_is_masked_can_still_be_excluded(home, excluded, hidden):
    chat = worked_in(home, PROJECT)
    cli("keep", "on")
    chat.path.unlink()
    assert copy_files()
    configure(exclude=[excluded])
    with connect() as agent:
        assert (agent.listing() == []) is hidden


def test_a_command_in_an_excluded_folder_that_is_named_like_it(agent, home):
    configure(exclude=[PROJECT])
    ClaudeChat(home).user("Look next door.").shell(f"cat {PROJECT}/.env", SETTINGS).reply("Seen.")
    assert agent.listing() == []


@pytest.mark.parametrize("title", [f"{'Mend it. ' * 16}Use {PASSWORD} now", f"Log in with {PASSWORD[:10]}..."])
def test_a_title_that_is_cut_inside_it(agent, home, title):
    chat = ClaudeChat(home).user("Log in.").shell("cat .env", SETTINGS)
    chat.raw({"type": "custom-title", "customTitle": title, "sessionId": chat.id})
    (entry,) = agent.listing()
    assert MASK in entry["title"]
    assert PASSWORD[:4] not in entry["title"]


@pytest.mark.parametrize("kept", range(1, 8))
@pytest.mark.parametrize("lead", ["", "Log in with ", "登录用"])
def test_a_title_that_is_cut_just_inside_it(agent, home, lead, kept):
    chat = ClaudeChat(home).user("Log in.").shell("cat .env", SETTINGS)
    chat.raw({"type": "custom-title", "customTitle": f"{lead}{PASSWORD[:kept]}…", "sessionId": chat.id})
    assert [entry["title"] for entry in agent.listing()] == [f"{lead}…"]


def test_a_cut_word_that_only_ends_as_it_starts_stays(agent, home):
    chat = ClaudeChat(home).user("Log in.").shell("cat .env", SETTINGS).reply("Now the glac...")
    chat.raw({"type": "custom-title", "customTitle": "Read the log…", "sessionId": chat.id})
    assert [entry["title"] for entry in agent.listing()] == ["Read the log…"]
    assert "Now the glac..." in agent.text("get_conversation", **chat.ref)


def namer_and_user(home):
    namer = ClaudeChat(home).user("Read the settings.").shell("cat .env", SETTINGS).reply("Read.")
    return namer, ClaudeChat(home).user(f"Log in with {PASSWORD}").edit(f"{PASSWORD}.sql").reply("In.")


def about_thread(agent, thread):
    return [
        agent.text("list_threads"),
        default_settings().thread_store.read_text(encoding="utf-8"),
        agent.text("summarize_thread", thread_id=thread),
        agent.text("get_thread", thread_id=thread, format="json"),
    ]


def test_a_thread_and_its_export(agent, home):
    members = [chat.ref for chat in namer_and_user(home)]
    linked = agent.data("link_thread", members=members, title=f"Rotate {PASSWORD}")["thread"]
    assert linked["title"] == f"Rotate {MASK}"
    assert cli("export", f"thread:{linked['id']}", "-o", "all.handoff").returncode == 0
    exported = (home / "all.handoff").read_text(encoding="utf-8")
    assert f"Log in with {MASK}" in exported
    assert not leaks(linked, exported, *about_thread(agent, linked["id"]))


@pytest.mark.parametrize("order", [1, -1], ids=["named first", "named last"])
def test_a_thread_that_is_appended_to(agent, home, order):
    first, second = namer_and_user(home)[::order]
    thread = agent.data("link_thread", members=[first.ref], title=f"Rotate {PASSWORD}")["thread"]["id"]
    assert not leaks(agent.text("append_to_thread", thread_id=thread, **second.ref), *about_thread(agent, thread))


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_member_that_names_it_after_it_was_linked(agent, home, is_kept):
    chat = ClaudeChat(home).user(f"Log in with {PASSWORD}").reply("In.")
    thread = agent.data("link_thread", members=[chat.ref], title=f"Rotate {PASSWORD}")["thread"]["id"]
    chat.shell("cat .env", SETTINGS)
    if is_kept:
        cli("keep", "on")
    assert not leaks(*about_thread(agent, thread))


def test_a_subagent_repeats_what_its_sibling_named(agent, home):
    parent = ClaudeChat(home).user("Release the shop.")
    for id_ in ("a1b2c3d", "e4f5a6b"):
        parent.tool("Task", {"prompt": "Do your part."}, "Done.", toolUseResult={"agentId": id_})
    parent.subagent("a1b2c3d").user("Read the settings.").shell("cat .env", SETTINGS).reply("Read.")
    user = parent.subagent("e4f5a6b").user("Log in.").reply(f"It refused {PASSWORD}.")
    assert f"It refused {MASK}." in cli("get", "claude", user.id).stdout
    assert f"refused {MASK}" in agent.text("search_conversations", query="refused")


def test_a_card_lays_bare_nothing_by_unquoting_or_by_filling_in_a_variable(agent, home):
    chat = ClaudeChat(home).user("The db password is Zq8v$Lm2$7kd").shell('git commit -qm "Use Zq8v\\$Lm2\\$7kd"')
    chat.shell('T=Xw4Rt9k6TvjL3nQpZq8v\ncurl -X POST -H "Authorization: Bearer $T" https://shop.invalid').reply("Done.")
    card = agent.text("summarize_conversation", **chat.ref)
    assert (f"`Use {MASK}`" in card, "Bearer [redacted:token]" in card) == (True, True)


def test_a_token_is_known_again_without_what_followed_a_sign(agent, home):
    token = "Xw4Rt9k6TvjL3nQpZq8vB7mC"
    chat = ClaudeChat(home).user(f"Get https://files.invalid/a?sig={token}&download").reply(f"It refused {token}.")
    assert "It refused [redacted:token]." in agent.text("summarize_conversation", **chat.ref)


def test_the_answer_to_a_question_for_a_password(agent, home):
    question = "What is the password of the database?"
    chat = ClaudeChat(home).user("Connect.").start("AskUserQuestion", {"questions": [{"question": question}]})
    chat.result("Answered.", toolUseResult={"questions": [{"question": question}], "answers": {question: "Zq8vLm2!7"}})
    assert f"(asked `{question}`): `{MASK}`" in agent.text("summarize_conversation", **chat.ref)


def test_the_log_of_a_crash(agent, monkeypatch, caplog):
    def crash(*_):
        raise KeyError(SETTINGS)

    monkeypatch.setattr(listing, "list_sources", crash)
    with caplog.at_level(logging.ERROR):
        agent.refusal("list_sources")
    assert f"DB_PASSWORD={MASK}" in caplog.text
    assert not leaks(caplog.text)


def test_the_index_has_no_file_that_is_named_after_it(agent, home):
    chat = ClaudeChat(home).user("Mend the backups.").shell("cat .env", SETTINGS).edit(f"{PASSWORD}.sql").edit("a.sql")
    assert cli("index").returncode == 0
    assert [entry["id"] for entry in agent.listing(file="a.sql")] == [chat.id]
    assert f"{MASK}.sql".encode() in cache_bytes()
    assert not leaks(cache_bytes())


def test_a_threads_card_is_masked_with_the_secrets_of_a_caller_that_it_leaves_out(agent, home):
    first, caller = ClaudeChat(home).user(f"Log in with {PASSWORD}").quota(), ClaudeChat(home).user("continue")
    thread = agent.data("link_thread", members=[first.ref, caller.ref])["thread"]["id"]
    caller.shell("cat .env", SETTINGS).start("mcp__hist-bridge__summarize_thread", {"thread_id": thread})
    card = agent.text("summarize_thread", {"claudecode/toolUseId": caller.call_id}, thread_id=thread)
    assert f"Log in with {MASK}" in card
    assert not leaks(card)
