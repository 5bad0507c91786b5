"""A conversation and its subagents pass secrets to each other, though each has a transcript of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation, Delegated
from hist_bridge.sources.base import Ref, Source

_REMEMBERED_TRANSCRIPTS = 4096
_MAX_DEPTH = 4


def share_family_secrets(
    source: Source, ref: Ref, conversation: Conversation, relatives: Sequence[Ref] | None = None
) -> None:
    """Also masks in it what the rest of its family names, siblings included. They are read when its first text is.

    A caller that knows these `relatives` saves the search for them.
    """
    if relatives is None:
        calls = (message.call for message in conversation.messages if message.call)
        delegates = any(call.does(Delegated) for call in calls)
        ancestors = _ancestors(source, conversation.parent_id)
        descendants = _descendants(source, ancestors[-1] if ancestors else ref) if ancestors or delegates else []
        relatives = [each for each in dict.fromkeys([*ancestors, *descendants]) if each != ref]
    if relatives:
        conversation.gather_secrets()  # A thread may have taken some of its texts since it was loaded.
        conversation.secrets.include(partial(_family_values, source, relatives))


def _family_values(source: Source, relatives: Sequence[Ref]) -> dict[str, str]:
    values: dict[str, str] = {}
    for relative in relatives:
        with suppress(UnreadableError):
            values |= _values(source, relative)
    return values


def _ancestors(source: Source, parent_id: str | None) -> list[Ref]:
    ancestors: list[Ref] = []
    with suppress(UnreadableError):
        while parent_id and len(ancestors) < _MAX_DEPTH:
            if not (copies := [ref for ref in source.lookup(parent_id) if ref.id == parent_id]):
                break
            ancestors.append(max(copies, key=lambda ref: ref.size))
            parent_id = _parent_id(source, ancestors[-1])
    return ancestors


def _descendants(source: Source, parent: Ref) -> list[Ref]:
    parent_ids = {ref: _parent_id(source, ref) for ref in source.descendants(parent)}
    family = {parent.id}
    for _ in range(_MAX_DEPTH):
        family |= {ref.id for ref, parent_id in parent_ids.items() if parent_id in family}
    return [ref for ref, parent_id in parent_ids.items() if parent_id in family]


# A `Ref` has the transcript's stamp, so what is remembered by it is never stale.
@lru_cache(maxsize=_REMEMBERED_TRANSCRIPTS)
def _parent_id(source: Source, ref: Ref) -> str | None:
    try:
        return source.glance(ref).parent_id
    except UnreadableError:
        return None


@lru_cache(maxsize=_REMEMBERED_TRANSCRIPTS)
def _values(source: Source, ref: Ref) -> Mapping[str, str]:
    return source.read(ref).conversation.secrets.values()
