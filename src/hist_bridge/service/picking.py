"""What the picker offers: conversations to continue, their cards, and the agents that can be started."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from hist_bridge.hosts import registry
from hist_bridge.hosts.base import Host
from hist_bridge.model import Address, Ending
from hist_bridge.service import cards, listing, search
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request

_MOST_LISTED = 40  # Of this project, and of all. Typing finds the rest.
_MOST_FOUND = 20


@dataclass(frozen=True, slots=True)
class Choice:
    address: Address
    title: str
    project: str | None
    updated_at: str | None
    unfinished: Ending | None  # How it stopped, unless it completed or another conversation has continued it.

    @classmethod
    def of(cls, entry: dict[str, Any]) -> Choice:
        ending = Ending(entry["ended"])
        is_open = ending is not Ending.COMPLETED and "continuedIn" not in entry
        address = Address(entry["source"], entry["id"])
        return cls(address, entry["title"], entry["project"], entry["updatedAt"], ending if is_open else None)


@dataclass(frozen=True, slots=True)
class Choices:
    choices: list[Choice]
    note: str = ""
    unsearched: int = 0  # Conversations that the index does not hold yet.


def recent(bridge: Bridge) -> Choices:
    """This project's conversations, then the others, each newest first."""
    request = Request(bridge)
    here = listing.list_conversations(request, project=".", limit=_MOST_LISTED)
    everywhere = listing.list_conversations(request, limit=_MOST_LISTED)
    return Choices(_each_once([*map(Choice.of, here["conversations"] + everywhere["conversations"])]))


def matching(bridge: Bridge, words: str, listed: list[Choice]) -> Choices:
    """The titles among `listed` come first, since a word that is half typed is in no index."""
    parts = words.casefold().split()
    titled = [choice for choice in listed if all(part in choice.title.casefold() for part in parts)]
    if not any(character.isalnum() for character in words):
        return Choices(titled)
    reply = search.search_conversations(Request(bridge), words, limit=_MOST_FOUND)
    choices = _each_once([*titled, *map(Choice.of, reply["results"])])
    if unsearched := reply["unsearched"]:
        search.start_backlog(bridge)
        return Choices(choices, f"{unsearched} conversations are not searched yet.", unsearched)
    return Choices(choices, reply.get("note", ""))


def _each_once(choices: list[Choice]) -> list[Choice]:
    return list({choice.address: choice for choice in choices}.values())


def card(bridge: Bridge, address: Address) -> str:
    return cards.of_conversation(Request(bridge), address.source, address.id).text()


def agents(bridge: Bridge, address: Address) -> list[Host]:
    """Those that can be started. The conversation's own comes last, since its quota is likely what ran out."""
    startable = [host for host in registry.installations(bridge.history.settings) if host.executable]
    return sorted(startable, key=lambda host: host.source == address.source)
