"""`search_conversations` with an id: one conversation or thread, turn by turn."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

from hist_bridge.errors import UnreadableError
from hist_bridge.history import History
from hist_bridge.index.search.searcher import SearchOutcome
from hist_bridge.index.search.turns import search_turns
from hist_bridge.model import THREAD, Conversation
from hist_bridge.service import threads
from hist_bridge.service.addresses import parse_address
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import resolve

_PATIENCE_SECONDS = 20


def find_inside(request: Request, query: str, source: str | None, id_: str, limit: int) -> SearchOutcome:
    address = parse_address(request, [source, id_] if source else [id_])
    problems: list[str] = []
    subagents: Iterator[Conversation] = iter(())
    if address.source == THREAD:
        conversation = request.threads.conversation(threads.refreshed(request, address.id))
    else:
        conversation = resolve(request, address.source, address.id)
        subagents = _subagents(request.history, conversation, problems)
    deadline = time.monotonic() + _PATIENCE_SECONDS if request.is_tool_call else math.inf
    answer = search_turns(conversation, subagents, query, limit, deadline)
    answer.problems += problems
    return answer


def _subagents(history: History, parent: Conversation, problems: list[str]) -> Iterator[Conversation]:
    if found := history.find_all([parent.address]).get(parent.address):
        for subagent in history.stored_subagents(found.ref, parent):
            try:
                yield history.load(subagent.ref)
            except UnreadableError as error:
                problems.append(str(error))
