"""Conversations as people type them: `source:id`, `source id`, or an id or a prefix alone."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from hist_bridge.errors import BridgeError, NotFoundError, UnreadableError
from hist_bridge.model import THREAD, Address, Conversation
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import CURRENT, LATEST, resolve

_SHOWN_CHARS = 80


def parse_addresses(request: Request, words: Sequence[str]) -> list[Address]:
    """An id alone is looked for in every source, then among threads. One with a source is passed on as it is."""
    names = (*request.history.sources, THREAD)
    addresses = []
    remaining = (word.strip() for word in words)
    for word in remaining:
        name, colon, id_ = word.partition(":")
        if not colon and name.lower() not in names:
            addresses.append(_find_anywhere(request, word))
        elif id_ := id_ or next(remaining, ""):
            addresses.append(Address(name.lower(), id_))
        else:
            raise BridgeError(f"Which conversation of {name[:_SHOWN_CHARS]}? Add an id, a prefix of one, or {LATEST}.")
    return addresses


def parse_address(request: Request, words: Sequence[str]) -> Address:
    if len(words) == 2 and ":" not in words[0] and words[0].strip().lower() != THREAD:
        request.history.source(words[0])  # A mistyped source would pass for an id.
    addresses = parse_addresses(request, words)
    if len(addresses) != 1:
        raise BridgeError("Name one conversation, as SOURCE:ID, SOURCE ID, or an id alone.")
    return addresses[0]


def _find_anywhere(request: Request, id_: str) -> Address:
    if id_.lower() == CURRENT:
        return Address(CURRENT, CURRENT)
    found: list[Conversation] = []
    unreadable = None
    for source in request.history.sources.values():
        try:
            found += [resolve(request, source.name, id_)] if source.enabled else []
        except NotFoundError:
            continue
        except UnreadableError as error:
            unreadable = error
    if found and id_.lower() == LATEST:
        return max(found, key=lambda each: each.updated or 0).address
    found = [each for each in found if each.id == id_] or found
    if len(found) > 1:
        candidates = "\n".join(each.entry().line() for each in found)
        raise BridgeError(f"{len(found)} ids start with {id_[:_SHOWN_CHARS]!r}. Choose one:\n{candidates}")
    if found:
        return found[0].address
    if unreadable:
        raise unreadable
    if id_.lower() == LATEST:
        raise NotFoundError(f"No conversation began in {request.project}. `hist-bridge list` shows those elsewhere.")
    with suppress(BridgeError):
        return Address(THREAD, request.threads.get(id_).id)
    raise NotFoundError(f"No conversation has the id {id_[:_SHOWN_CHARS]!r}. `hist-bridge list` shows them.")
