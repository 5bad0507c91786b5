"""How much of a conversation a fork or an import copied from another."""

from __future__ import annotations

from collections.abc import Iterator

from hist_bridge.model import Conversation, Kind, Message

_COMPARED = (Kind.PROMPT, Kind.ANSWER, Kind.REPLY, Kind.CALL)


def copied_length(conversation: Conversation, other: Conversation) -> int:
    """How many of the conversation's first messages `other` has too. Equal words alone never make a copy."""
    origins = (conversation.copied_from, other.copied_from)
    related = any(
        origin and origin.id in (peer.id, peer.copied_from and peer.copied_from.id)
        for origin, peer in zip(origins, (other, conversation), strict=True)
    )
    if conversation.source != other.source and related and other.messages:
        return conversation.imported or _imported_length(conversation, other)
    return _forked_length(conversation, other, related)


def _compared(conversation: Conversation) -> Iterator[tuple[int, Message]]:
    return ((index, message) for index, message in enumerate(conversation.messages) if message.kind in _COMPARED)


def _same_record(one: Message, other: Message) -> bool:
    return one.key is not None and one.key == other.key


def _same_words(one: Message, other: Message) -> bool:
    return one.text.read().split() == other.text.read().split()


def _forked_length(conversation: Conversation, other: Conversation, related: bool) -> int:
    shared: list[tuple[int, Message, Message]] = []
    for (index, mine), (_, theirs) in zip(_compared(conversation), _compared(other), strict=False):
        same_record = _same_record(mine, theirs)
        if mine.kind is not theirs.kind or not (
            (same_record and mine.time == theirs.time) or _same_words(mine, theirs)
        ):
            break
        related = related or same_record
        shared.append((index, mine, theirs))
    # The same prompt, typed again after the fork, was not copied.
    if shared and shared[-1][1].kind is Kind.PROMPT and not _same_record(*shared[-1][1:]):
        shared.pop()
    if not (shared and related):
        return 0
    return _past_followers(conversation, other, shared[-1][0] + 1)


def _past_followers(conversation: Conversation, other: Conversation, length: int) -> int:
    """Results, summaries and endings after the last compared message were copied with it."""
    kinds = {message.kind for message in other.messages} - {*_COMPARED, Kind.LOCAL_COMMAND, Kind.REASONING}
    while length < len(conversation.messages) and conversation.messages[length].kind in kinds:
        length += 1
    return length


def _imported_length(conversation: Conversation, other: Conversation) -> int:
    """For an original that is linked after its import, which kept the prompts and rewrote the rest."""
    theirs = (message.text.read().split() for message in other.messages if message.role == "user")
    matched = False
    for index, message in enumerate(conversation.messages):
        if message.kind is Kind.PROMPT:
            # `in` uses the generator up as far as the match, which keeps the order.
            if message.text.read().split() not in theirs:
                return index if matched else 0
            matched = True
    return len(conversation.messages) if matched else 0
