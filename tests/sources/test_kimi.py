import json
import shutil

import pytest
from support.conformance import FIXTURES, Fixture, fresh_history

CODE = {"source": "kimi", "id": "session_chat"}
CLI = {"source": "kimi", "id": "chat"}


def section(card, heading):
    return card.split(f"· {heading}")[1].split("\n## ")[0]


def found(agent, query):
    return [result["id"] for result in agent.data("search_conversations", query=query)["results"]]


def test_both_stores_are_read_with_no_config(home, agent):
    shutil.copytree(FIXTURES / "kimi/plain/root", home / ".kimi-code")
    shutil.copytree(FIXTURES / "kimi/cli-plain/root", home / ".kimi")
    assert {entry["id"] for entry in agent.listing()} == {"session_chat", "chat"}


@pytest.mark.parametrize("given", ["", ".kimi", ".kimi/sessions"])
def test_a_root_may_be_the_folder_above_or_below(home, given):
    shutil.copytree(FIXTURES / "kimi/cli-plain/root", home / ".kimi")
    assert fresh_history().source("kimi").locate(home / given) == home / ".kimi"


def test_the_card_has_the_checks_and_the_open_tasks(home, agent):
    Fixture("kimi", "plain").install(home)
    card = agent.text("summarize_conversation", **CODE)
    assert "`pytest` → failed" in card
    assert "`mypy .` → passed" in card
    assert "Check expiry" in section(card, "To do")


def test_the_approved_plan_is_the_one_to_do_and_refusals_block_nothing(home, agent):
    Fixture("kimi", "dialogs-and-plan").install(home)
    card = agent.text("summarize_conversation", **CODE)
    assert "# Expiry in UTC" in section(card, "To do")
    assert "Local time" not in card
    assert "None recorded" in section(card, "Blockers")


def test_a_plan_that_the_client_approved_by_itself_is_not_said_to_be_approved(home, agent):
    note = {"Exited plan mode.": "Exited plan mode.\\nNote: this plan was auto-approved without user review"}
    Fixture("kimi", "dialogs-and-plan").install(home, replacing=note)
    to_do = section(agent.text("summarize_conversation", **CODE), "To do")
    assert "# Expiry in UTC" in to_do
    assert ", approved" not in to_do


def test_an_undone_edit_may_still_be_on_disk(home, agent):
    Fixture("kimi", "undone-turn").install(home)
    assert "wrong.py" in agent.text("summarize_conversation", **CODE).split("may still be on disk")[1]


def test_a_failure_that_a_retry_overcame_is_gone(home, agent):
    Fixture("kimi", "recovered-retry").install(home)
    assert "Slow down" not in agent.text("get_conversation", **CODE)


@pytest.mark.parametrize("quirk", ["injected", "cli-flow", "cli-own-call"])
def test_injected_text_and_our_own_replies_are_not_searched(home, agent, quirk):
    Fixture("kimi", quirk).install(home)
    assert len(agent.listing()) == 1
    assert found(agent, "zebras") == []


def test_our_tools_are_known_without_the_servers_name_and_a_namesake_is_not(home, agent):
    Fixture("kimi", "cli-own-call").install(home)
    transcript = agent.text("get_conversation", **CLI)
    assert "loaded codex:0199abcd" in transcript
    assert "giraffes" in transcript


def test_a_spilled_result_is_searched(home, agent):
    Fixture("kimi", "background-and-spilled").install(home)
    assert found(agent, "zebras") == ["session_chat"]


@pytest.mark.parametrize(("quirk", "address"), [("subagent", CODE), ("cli-subagents", CLI)])
def test_a_subagent_is_not_listed_and_does_not_share_its_parents_prefix(home, agent, quirk, address):
    Fixture("kimi", quirk).install(home)
    assert [entry["id"] for entry in agent.listing()] == [address["id"]]
    card = agent.text("summarize_conversation", source="kimi", id=address["id"][:-1])
    assert "`docs.md`" in card
    assert "missing" not in card


def test_a_new_title_shows_at_once(home, agent):
    (state,) = Fixture("kimi", "plain").install(home).rglob("state.json")
    assert agent.listing()[0]["title"] == "Coupons"
    state.write_text(json.dumps({"cwd": "/srv/shop", "title": "Vouchers", "titleKind": "custom"}), encoding="utf-8")
    assert agent.listing()[0]["title"] == "Vouchers"


def test_without_the_log_a_failure_is_not_said_to_be_a_limit(home, agent):
    shutil.rmtree(Fixture("kimi", "usage-limit").install(home) / "logs")
    assert "Ended: error" in agent.text("summarize_conversation", source="kimi", id="logged")
