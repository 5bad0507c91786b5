"""A conversation or a thread in Markdown or JSON: a page of it, or all of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from hist_bridge.model import TRANSCRIPT_FOOTER, TRANSCRIPT_HEADING, Conversation, Kind, Outcome, iso
from hist_bridge.render import pages
from hist_bridge.render.calls import CallSyntax
from hist_bridge.render.json_text import dumps
from hist_bridge.render.pages import Page, PageItem, PagePosition, Selection
from hist_bridge.render.quoting import RECORD_NOTICE, REPLY_BYTES, clip, fence, gaps, header, inline, notes_of, size

_OPENING_BYTES = 1500
_REQUEST_BYTES = 8000
_TOKEN_BYTES = 100  # Beside the address.
_BYTES_PER_LINE = 11  # One host also cuts a reply at 2,000 lines.
_LABELS = {
    Kind.PROMPT: "user",
    Kind.LOCAL_COMMAND: "user, to the client",
    Kind.ANSWER: "user, answering",
    Kind.REPLY: "assistant",
    Kind.REASONING: "assistant, reasoning",
    Kind.CALL: "tool call",
    Kind.RESULT: "tool result",
    Kind.SUMMARY: "compaction summary",
    Kind.RECAP: "the agent's recap",
    Kind.NOTICE: "client notice",
    Kind.ERROR: "API error",
}


@dataclass(slots=True)
class Markdown:
    conversation: Conversation
    selection: Selection
    notices: list[str]

    def page(self, cursor: PagePosition | None) -> str:
        head, foot = self._head(), self._foot()
        room = REPLY_BYTES - self._weight(head + foot)
        page = pages.fill(self.conversation, self.selection, cursor, room, self._cost)
        if page.earlier:
            opening = "" if cursor else self._opening()
            room -= self._weight(opening + self._earlier(page)) + _TOKEN_BYTES
            page = pages.fill(self.conversation, self.selection, cursor, room, self._cost)
            head += opening + self._earlier(page)
        return "".join([head, *map(self._block, page.items), foot])

    def whole(self) -> Iterator[str]:
        yield self._head()
        yield from map(self._block, pages.everything(self.conversation, self.selection))
        yield self._foot()

    def _head(self) -> str:
        conversation = self.conversation
        lines = [header(TRANSCRIPT_HEADING, conversation), "", f"{RECORD_NOTICE} [N] is the turn.", *self.notices]
        lines += gaps(conversation)
        first = self.selection.first
        if first and list(islice(replace(self.selection, first=0).backwards(conversation, first - 1), 1)):
            lines.append("Only the last messages are shown, as asked.")
        return "\n".join(lines) + "\n\n"

    def _foot(self) -> str:
        return f"{TRANSCRIPT_FOOTER}{self.conversation.address}. Ended: {self.conversation.ending}"

    def _opening(self) -> str:
        """The request that opens the selection, which a first page of the newest messages would lack."""
        messages = self.conversation.messages
        if turns := self.selection.turns:
            request = next((m for m in messages if m.kind is Kind.PROMPT and m.turn == turns[0]), None)
            limit = _REQUEST_BYTES
        else:
            request, limit = self.conversation.opening, _OPENING_BYTES
        if request is None:
            return ""
        text = request.text.read()
        # Line feeds are weighed too, so a text of very many is cut shorter.
        while self._weight(shown := fence(clip(text, limit))) > _REQUEST_BYTES + _TOKEN_BYTES:
            limit //= 2
        return f"## Opening request [{request.turn}]\n{shown}\n\n"

    def _earlier(self, page: Page) -> str:
        if page.earlier is None:
            return ""
        token = pages.write_token(self.conversation, self.selection, page.earlier)
        call = CallSyntax(self.conversation).read(f'page="{token}"')
        return f"This page starts in turn {page.items[0].message.turn}. The page before: {call}\n\n"

    def _cost(self, item: PageItem) -> int:
        # Control characters are dropped from a block, but a part's length must still be bounded.
        return max(self._weight(self._block(item)), len(item.text))

    @staticmethod
    def _weight(text: str) -> int:
        return max(size(text), _BYTES_PER_LINE * text.count("\n"))

    @staticmethod
    def _block(item: PageItem) -> str:
        message, call = item.message, item.message.call
        if message.kind is Kind.HOP:
            return f"## Hop {inline(item.text)}\n\n"
        label = _LABELS.get(message.kind, message.kind.value)
        if call:
            label += f": {inline(call.title)}"
            shows_outcome = message.kind is Kind.RESULT or call.output is None
            if shows_outcome and call.outcome is not Outcome.OK:
                label += " · " + ("outcome unknown" if call.outcome is Outcome.UNKNOWN else call.outcome.value)
                label += f", exit code {call.exit_code}" * bool(call.exit_code)
        label += " (starts on the page before)" * (not item.starts) + " (goes on)" * (not item.ends)
        return (
            f"### [{message.turn}] {label}\n{fence(item.text)}\n\n"
            if item.text
            else f"### [{message.turn}] {label}\n\n"
        )


@dataclass(slots=True)
class Json:
    conversation: Conversation
    selection: Selection
    subject: dict[str, Any]  # {"conversation": Entry} or {"thread": Thread}

    def page(self, cursor: PagePosition | None) -> str:
        frame = size(self._reply([], None)) + size(dumps(str(self.conversation.address))) + _TOKEN_BYTES
        page = pages.fill(self.conversation, self.selection, cursor, REPLY_BYTES - frame, self._cost)
        token = pages.write_token(self.conversation, self.selection, page.earlier) if page.earlier else None
        return self._reply(page.items, token)

    def whole(self) -> Iterator[str]:
        start, _, end = self._reply([], None).rpartition('"messages":[')
        yield f'{start}"messages":['
        for number, item in enumerate(pages.everything(self.conversation, self.selection)):
            yield "," * bool(number) + dumps(self._message(item))
        yield end

    def _reply(self, items: list[PageItem], token: str | None) -> str:
        notes = {"notes": found} if (found := notes_of(self.conversation)) else {}
        about = self.subject | {"notice": RECORD_NOTICE, "skipped": self.conversation.skipped} | notes
        return dumps(about | {"messages": list(map(self._message, items)), "nextPage": token})

    def _cost(self, item: PageItem) -> int:
        return size(dumps(self._message(item))) + 1

    @staticmethod
    def _message(item: PageItem) -> dict[str, Any]:
        message, call = item.message, item.message.call
        data: dict[str, Any] = {
            "index": item.index,
            "turn": message.turn,
            "role": message.role,
            "kind": message.kind.value,
            "text": item.text,
            "timestamp": iso(message.time),
        }
        if call:
            data["tool"] = call.title
        if call and (message.kind is Kind.RESULT or call.output is None):
            data["outcome"] = call.outcome.value
            data |= {"exitCode": call.exit_code} if call.exit_code is not None else {}
        if message.kind in (Kind.ERROR, Kind.LIMIT) or data.get("outcome") == Outcome.FAILED:
            data["isError"] = True
        if not (item.starts and item.ends):
            data["partial"] = True
        return data
