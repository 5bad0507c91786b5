"""Choose a conversation and the agent to continue it. Textual is slow to import, so only this command imports it."""

from __future__ import annotations

import asyncio
from contextlib import closing
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, OptionList, Static

from hist_bridge.cli import output
from hist_bridge.config import APP, default_settings
from hist_bridge.errors import BridgeError
from hist_bridge.hosts.base import Host
from hist_bridge.model import Address
from hist_bridge.render.quoting import printable
from hist_bridge.service import launch, picking
from hist_bridge.service.bridge import Bridge

_PAUSE_SECONDS = 0.12  # A key that comes sooner cancels the reading that the key before it asked for.
_INDEXING_SECONDS = 2  # Between searches, until the index is complete.


def pick(say: str | None = None) -> int:
    with closing(Bridge(default_settings())) as bridge:
        bridge.history  # noqa: B018 - A wrong config is one line on stderr, not a screen.
        picker = Picker(bridge, say)
        chosen = picker.run()
    if chosen is None:
        return picker.return_code or 0
    for warning in chosen.warnings:
        output.warn(f"{APP}: {warning}")
    return launch.start(chosen)


class AgentMenu(ModalScreen[Host]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]
    DEFAULT_CSS = """
    AgentMenu { align: center middle; }
    AgentMenu OptionList { width: 50; height: auto; border: round $primary; }
    """

    def __init__(self, agents: list[Host]) -> None:
        super().__init__()
        self.agents = agents

    def compose(self) -> ComposeResult:
        menu = OptionList(*(Text(output.one_line(agent.label)) for agent in self.agents))
        menu.border_title = "Continue in"
        yield menu
        yield Footer()

    @on(OptionList.OptionSelected)
    def choose(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self.agents[event.option_index])


class Browser(Horizontal):
    """The list and the card. Neither takes the focus, so every key that is typed searches."""

    can_focus_children = False
    DEFAULT_CSS = """
    Browser #choices { width: 2fr; max-width: 64; height: 100%; border: none; padding: 0; }
    Browser #choices { text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 1; }
    Browser #choices > .option-list--option-highlighted { background: $primary 45%; }
    Browser #card-pane { width: 3fr; border-left: solid $primary; padding-left: 1; scrollbar-size-vertical: 1; }
    """

    def compose(self) -> ComposeResult:
        yield OptionList(id="choices")
        with VerticalScroll(id="card-pane"):
            yield Static(id="card")


class Picker(App[launch.Launch]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose_agent", "Continue in…", priority=True),
        Binding("ctrl+y", "copy_card", "Copy card"),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "scroll_card(-1)", show=False, priority=True),
        Binding("pagedown", "scroll_card(1)", "Scroll card", key_display="PgUp/Dn", priority=True),
        Binding("escape", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]
    CSS = "#note { color: $text-muted; }"

    def __init__(self, bridge: Bridge, say: str | None = None) -> None:
        super().__init__()
        self.bridge = bridge
        self.say = say
        self.recent: picking.Choices | None = None
        self.choices: list[picking.Choice] = []
        self.is_listed = asyncio.Event()
        self.card: tuple[Address, str] | None = None

    def compose(self) -> ComposeResult:
        yield Input(placeholder="Type to search every conversation", compact=True)
        yield Browser()
        yield Static("Reading…", id="note")
        yield Footer()

    def on_mount(self) -> None:
        self.list_choices("")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "quit" or not isinstance(self.screen, AgentMenu)

    @property
    def _list(self) -> OptionList:
        return self.query_one("#choices", OptionList)

    @property
    def chosen(self) -> Address | None:
        place = self._list.highlighted
        return None if place is None else self.choices[place].address

    @on(Input.Changed)
    def search(self, event: Input.Changed) -> None:
        self.is_listed.clear()
        self.list_choices(event.value.strip())

    @work(exclusive=True, group="choices")
    async def list_choices(self, words: str) -> None:
        await asyncio.sleep(_PAUSE_SECONDS if words else 0)
        self._show(offer := await self._offer(words), words)
        self.is_listed.set()
        while offer.unsearched:
            await asyncio.sleep(_INDEXING_SECONDS)
            offer = await self._offer(words)
            self._show(offer, words, self.chosen if self._list.highlighted else None)

    async def _offer(self, words: str) -> picking.Choices:
        try:
            recent = self.recent = self.recent or await asyncio.to_thread(picking.recent, self.bridge)
            return await asyncio.to_thread(picking.matching, self.bridge, words, recent.choices) if words else recent
        except BridgeError as error:
            return picking.Choices([], str(error))

    def _show(self, offer: picking.Choices, words: str, highlighted: Address | None = None) -> None:
        self.choices = offer.choices
        self._list.set_options(map(_row, offer.choices))
        places = (place for place, choice in enumerate(offer.choices) if choice.address == highlighted)
        self._list.highlighted = next(places, 0) if offer.choices else None
        nothing = "Nothing matches." if words else f"No conversations found. `{APP} sources` shows where it looks."
        note = offer.note or ("" if offer.choices else nothing)
        self.query_one("#note", Static).update(Text(output.one_line(note)))
        self.show_card()

    @on(OptionList.OptionHighlighted, "#choices")
    def follow_highlight(self) -> None:
        self.show_card()

    @work(exclusive=True, group="card")
    async def show_card(self) -> None:
        address, pane = self.chosen, self.query_one("#card", Static)
        if self.card and self.card[0] == address:
            return
        self.card = None
        pane.update("")
        if address is None:
            return
        await asyncio.sleep(_PAUSE_SECONDS)
        try:
            text = printable(await asyncio.to_thread(picking.card, self.bridge, address))
        except BridgeError as error:
            pane.update(Text(output.one_line(error), "red"))
            return
        self.card = (address, text)
        pane.update(Text("\n").join(output.styled(text)))
        self.query_one("#card-pane").scroll_home(animate=False)

    def action_move(self, step: int) -> None:
        if self._list.highlighted is not None:
            self._list.highlighted += step

    def action_scroll_card(self, pages: int) -> None:
        pane = self.query_one("#card-pane")
        pane.scroll_relative(y=pages * (pane.size.height - 1), animate=False)

    def action_copy_card(self) -> None:
        if self.card:
            self.copy_to_clipboard(self.card[1])
            self.notify("The card was sent to the terminal's clipboard.")

    def action_choose_agent(self) -> None:
        self.choose_agent()

    @work(exclusive=True, group="launch")
    async def choose_agent(self) -> None:
        # Enter may come before the list that the keys before it asked for.
        await self.is_listed.wait()
        if (address := self.chosen) is None:
            return
        try:
            if not (agents := picking.agents(self.bridge, address)):
                raise BridgeError("No agent is on the PATH. Copy the card with Ctrl+Y, and paste it into one.")
            if agent := await self.push_screen_wait(AgentMenu(agents)):
                self.exit(launch.prepare(self.bridge, agent.source, address.source, address.id, say=self.say))
        except BridgeError as error:
            self.notify(output.one_line(error), severity="error", markup=False)


def _row(choice: picking.Choice) -> Text:
    details = (choice.address.source, output.age(choice.updated_at), output.folder_name(choice.project))
    return Text.assemble(
        ("● " if choice.unfinished else "  ", "yellow"),
        output.one_line(choice.title),
        "\n  ",
        (f"{choice.unfinished} · " if choice.unfinished else "", "yellow"),
        (output.one_line(" · ".join(filter(None, details))), "dim"),
    )
