import pytest
from support.claude import ClaudeChat

PULL = "https://github.com/shop/app/pull/7"


@pytest.mark.parametrize(
    ("opening", "title"),
    [
        ("Implement the following plan:\n\n# Plan: Warn of frost\n\n## Context\nIt is cold.", "Warn of frost"),
        ("Implement the following plan:\n\n# Plan\n\n## Context\n\nGrowers lose crops.", "Growers lose crops."),
        ("PLEASE IMPLEMENT THIS PLAN:\n# 霜冻预警\n- 读取预报", "霜冻预警"),
        ("/review", "/review · Reading the diff."),
        (f"/review {PULL}", "/review shop/app/pull/7 · Reading the diff."),
        ("/review the tax code", "/review the tax code"),
        (f"{PULL}?tab=files address the feedback", "shop/app/pull/7 address the feedback"),
        (f"{PULL}看一下", "shop/app/pull/7看一下"),
        ("[image]", "Reading the diff."),
        ("/srv/app/cart.py", "/srv/app/cart.py"),
    ],
)
def test_a_title_is_the_first_words_that_say_something(opening, title, home, agent):
    ClaudeChat(home).user(opening).reply("Reading the diff.")
    assert [entry["title"] for entry in agent.listing()] == [title]


def test_a_command_that_nothing_follows_is_its_own_title(home, agent):
    ClaudeChat(home).user("/review")
    assert [entry["title"] for entry in agent.listing()] == ["/review"]


@pytest.mark.parametrize(
    ("opening", "name", "title"),
    [
        ("Implement the following plan:\n\n# Warn of frost", "Implement the following plan: # Wa...", "Warn of frost"),
        ("/review", "/review", "/review · Reading the diff."),
        ("/review", "/checkout page", "/checkout page"),
        ("Fix the cart.", "Fix", "Fix"),
    ],
)
def test_a_name_gives_way_only_if_it_echoes_an_opening_that_says_nothing(opening, name, title, home, agent):
    ClaudeChat(home).user(opening).reply("Reading the diff.").raw({"type": "ai-title", "aiTitle": name})
    assert [entry["title"] for entry in agent.listing()] == [title]
