import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager, closing

import pytest
from support.claude import ClaudeChat
from support.hosts import FakeProgram, bridge
from textual.widgets import Input, OptionList

from hist_bridge.cli import picker
from hist_bridge.cli.picker import Picker
from hist_bridge.service import search

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def shop(home, monkeypatch):
    (folder := home / "shop").mkdir()
    monkeypatch.chdir(folder)
    return folder


class Screen:
    """The picker in a terminal of 80 by 24."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def press(self, *keys):
        await self.pilot.press(*keys)
        while True:
            await self.pilot.pause()
            if all(worker.is_finished or worker.group == "launch" for worker in self.app.workers):
                return
            await asyncio.sleep(0.02)

    @property
    def rows(self):
        return [str(option.prompt) for option in self.app.screen.query_one(OptionList).options]

    @property
    def titles(self):
        return [row.split("\n")[0].strip() for row in self.rows]

    def text(self, selector):
        return str(self.app.query_one(selector).content)


@asynccontextmanager
async def opened(say=None):
    with closing(bridge()) as opened_bridge:
        async with Picker(opened_bridge, say).run_test(size=(80, 24)) as pilot:
            screen = Screen(pilot)
            await screen.press()
            yield screen


async def test_this_projects_conversations_come_first_and_unfinished_ones_are_marked(home, shop):
    ClaudeChat(home, shop).user("Add coupons.").edit("cart.py").quota()
    ClaudeChat(home, shop).user("Fix the footer.").reply("Fixed.")
    ClaudeChat(home, "/srv/blog").user("Write the newest post.").reply("Written.")
    async with opened() as screen:
        assert screen.titles == ["Fix the footer.", "● Add coupons.", "Write the newest post."]
        assert "usage limit" in screen.rows[1]


async def test_one_that_was_continued_is_not_marked(home, shop, agent):
    first = ClaudeChat(home, shop).user("Add coupons.").quota()
    second = ClaudeChat(home, shop).user("Go on.").reply("Added.")
    agent.data("link_thread", members=[first.ref, second.ref])
    async with opened() as screen:
        assert screen.titles == ["Go on.", "Add coupons."]


async def test_the_card_stands_beside_the_list_and_follows_it(home, shop):
    ClaudeChat(home, shop).user("Add coupons.").edit("cart.py").quota()
    ClaudeChat(home, shop).user("Fix the footer.").edit("footer.html").reply("Fixed.")
    async with opened() as screen:
        choices, card = (screen.app.query_one(name).region for name in ("#choices", "#card-pane"))
        assert 30 <= choices.right <= card.x < card.right <= 80
        assert "footer.html" in screen.text("#card")
        await screen.press("down", "down")
        assert "cart.py" in screen.text("#card")
        assert "footer.html" not in screen.text("#card")


async def test_typing_chinese_searches_what_was_said(home, shop):
    ClaudeChat(home, shop).user("Export the invoices.").reply("Excel 打开是乱码，已加上 BOM。")
    ClaudeChat(home, shop).user("Fix the footer.").reply("Fixed.")
    async with opened() as screen:
        await screen.press("乱", "码")
        assert screen.titles == ["Export the invoices."]
        assert "已加上 BOM" in screen.text("#card")
        await screen.press("backspace", "backspace")
        assert len(screen.titles) == 2


async def test_a_half_typed_word_finds_a_title(home, shop):
    ClaudeChat(home, shop).user("Retry the webhook.").reply("Done.")
    ClaudeChat(home, shop).user("Fix the footer.").reply("Fixed.")
    async with opened() as screen:
        await screen.press(*"webh")
        assert screen.titles == ["Retry the webhook."]
        await screen.press(*"zzz")
        assert (screen.titles, screen.text("#card"), screen.text("#note")) == ([], "", "Nothing matches.")


async def test_enter_chooses_among_the_installed_agents(home, shop):
    chat = ClaudeChat(home, shop).user("Add coupons.").quota()
    FakeProgram(home, "claude")
    codex = FakeProgram(home, "codex")
    async with opened(say="review this") as screen:
        await screen.press("enter")
        assert screen.rows == ["Codex", "Claude Code"]
        await screen.press("escape")
        assert screen.titles == ["● Add coupons."]
        await screen.press("enter")
        await screen.pilot.press("enter")
    launch = screen.app.return_value
    assert codex.path.samefile(launch.command[0])
    assert f"claude:{chat.id}" in launch.command[-1]
    assert "review this" in launch.command[-1]
    assert launch.folder == shop


async def test_with_no_agent_enter_says_what_to_do(home, shop, monkeypatch):
    ClaudeChat(home, shop).user("Add coupons.").quota()
    async with opened() as screen:
        told = []
        monkeypatch.setattr(screen.app, "notify", lambda message, **_: told.append(message))
        await screen.press("enter")
        assert "Copy the card" in told[0]
    assert screen.app.return_value is None


async def test_a_key_copies_the_masked_card(home, shop):
    ClaudeChat(home, shop).user("Deploy with API_TOKEN=h4Jq8Zx2Lm7Vc1Rt5Bn9Wd3Kp6").quota()
    async with opened() as screen:
        await screen.press("ctrl+y")
        assert screen.app.clipboard.startswith("# 🗂 交接摘要: Deploy with API_TOKEN=[redacted:")
        assert "h4Jq8Zx2" not in screen.app.clipboard


async def test_history_stays_text(home, shop):
    ClaudeChat(home, shop).user("[red]Fix[/] [@click=app.quit]it \x1b]0;owned\x07").reply("[/bold] \x1b[2Jdone")
    async with opened() as screen:
        assert screen.titles[0].startswith("[red]Fix[/] [@click=app.quit]it")
        assert "[/bold]" in screen.text("#card")
        assert "\x1b" not in screen.rows[0] + screen.text("#card")


async def test_an_empty_home_says_where_to_look(shop):
    async with opened() as screen:
        await screen.press("down", "enter", "ctrl+y")
        assert "hist-bridge sources" in screen.text("#note")
        assert screen.app.clipboard == ""


def test_no_other_command_imports_textual():
    script = "import sys; from hist_bridge.cli.app import build; build(); sys.exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


async def test_page_down_scrolls_the_card(home, shop):
    ClaudeChat(home, shop).user("\n".join(f"Rule {n} holds." for n in range(60))).quota()
    async with opened() as screen:
        await screen.press("pagedown")
        assert screen.app.query_one("#card-pane").scroll_y > 10


async def test_a_search_fills_in_as_the_index_grows(home, shop, monkeypatch):
    ClaudeChat(home, shop).user("Export the invoices.").reply("Added a byte-order mark.")
    real, first = search.search_conversations, iter([{"results": [], "unsearched": 1}])
    monkeypatch.setattr(search, "search_conversations", lambda *a, **k: next(first, None) or real(*a, **k))
    monkeypatch.setattr(picker, "_INDEXING_SECONDS", 0)
    async with opened() as screen:
        screen.app.query_one(Input).value = "mark"
        await screen.press()
        assert (screen.titles, screen.text("#note")) == (["Export the invoices."], "")
