"""How to read more of a conversation: a tool call for an agent, a command on a terminal."""

from __future__ import annotations

from dataclasses import dataclass

from hist_bridge.model import THREAD, Address, Conversation, Kind
from hist_bridge.render.pages import PagePosition, Selection, write_token


@dataclass(frozen=True, slots=True)
class CallSyntax:
    conversation: Conversation
    on_terminal: bool = False

    def read(self, arguments: str, other: Address | None = None) -> str:
        address = other or self.conversation.address
        if self.on_terminal:
            return f"hist-bridge get {address} {arguments}"
        if address.source == THREAD:
            return f'get_thread(thread_id="{address.id}", {arguments})'
        return f'get_conversation(source="{address.source}", id="{address.id}", {arguments})'

    def turns(self, first: int, last: int, tools: bool = True) -> str:
        """The arguments that select these turns. Without tools, they are a small fraction of the size."""
        turns = str(first) if first == last else f"{first}-{last}"
        if self.on_terminal:
            return f"--turns {turns}" + ("" if tools else " --no-tools")
        return f'turns="{turns}"' + ("" if tools else ", include_tools=false")

    def speech(self, turn: int) -> str:
        return self.turns(turn, turn, tools=False)

    def message(self, index: int) -> str:
        """The arguments that select one message, whole. A terminal has no pages, and gets its turn."""
        message = self.conversation.messages[index]
        turn, is_reasoning = message.turn, message.kind is Kind.REASONING
        if self.on_terminal:
            return self.turns(turn, turn) + " --reasoning" * is_reasoning
        selection = Selection(reasoning=is_reasoning, turns=(turn, turn), first=index)
        token = write_token(self.conversation, selection, PagePosition(index))
        return f'page="{token}"'
