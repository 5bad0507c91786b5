"""Masks a conversation's secrets where they recur outside its texts: in paths, folders and names.

A `Text` does so itself when it is read. The plain strings are set before the secrets are known.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import cache
from typing import TypeVar

from hist_bridge.model import Action, Aside, Call, Conversation, Edited, Hop, Message, Ran, Viewed
from hist_bridge.text import Secrets

_Mask = Callable[[str], str]
_Value = TypeVar("_Value")
_NAMES = ("name", "project", "began_in", "branch", "model", "base_commit", "client_version")
_PATHS: dict[type, tuple[str, ...]] = {Ran: ("cwd",), Edited: ("path", "moved_to"), Viewed: ("path",)}


def without_repeats(conversation: Conversation, secrets: Secrets | None = None) -> Conversation:
    """Fit to show or to save, and no longer to match with a folder on the disk. `secrets` must include its own.

    It changes nothing in `conversation`, which an adapter may still hold.
    """
    secrets = secrets or conversation.secrets
    if not secrets.values():
        return conversation
    mask = cache(secrets.mask)
    mask_call = cache(lambda call: _masked_call(call, mask))  # A call and its result go on sharing one `Call`.

    def mask_message(message: Message) -> Message:
        return _with(message, call=mask_call(message.call)) if message.call else message

    def mask_asides(asides: list[Aside]) -> list[Aside]:
        return [Aside(aside.position, mask_message(aside.message)) for aside in asides]

    return _with(
        _masked(conversation, _NAMES, mask),
        secrets=secrets,
        messages=list(map(mask_message, conversation.messages)),
        subagent_work=mask_asides(conversation.subagent_work),
        undone_work=mask_asides(conversation.undone_work),
        hops=[Hop(hop.address, mask(hop.title), hop.start) for hop in conversation.hops],
        notes=list(map(mask, conversation.notes)),
        folders=tuple(map(mask, conversation.folders)),
    )


def masked_below_project(path: str, conversation: Conversation) -> str:
    """For the index, which finds a file by its project's folder and has that in the glance anyway."""
    project = (conversation.project or "").replace("\\", "/")
    kept = project if path.startswith(project) else ""
    return kept + conversation.secrets.mask(path[len(kept) :])


def _masked_call(call: Call, mask: _Mask) -> Call:
    actions: tuple[Action, ...] = tuple(_masked(each, _PATHS.get(type(each), ()), mask) for each in call.actions)
    return _with(call, name=mask(call.name), actions=actions)


def _masked(value: _Value, fields: tuple[str, ...], mask: _Mask) -> _Value:
    return _with(value, **{field: mask(string) for field in fields if (string := getattr(value, field))})


def _with(value: _Value, **changes: object) -> _Value:
    """A copy, unless nothing would change. `replace` would gather a conversation's secrets anew."""
    if all(getattr(value, field) == new for field, new in changes.items()):
        return value
    changed = copy(value)
    for field, new in changes.items():
        setattr(changed, field, new)
    return changed
