"""The person's own words, here and in the conversations that this one picked up. They are quoted, not classified."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from hist_bridge.card.excerpts import chosen_options, closing_words
from hist_bridge.card.weights import MESSAGE_WITH_QUESTION
from hist_bridge.model import Address, Conversation, Edited, Kind, Message, Outcome
from hist_bridge.render.quoting import clip, size
from hist_bridge.sources import turns

Lookup = Callable[[Address], Conversation | None]
# A conversation that this one, or its origin in turn, began by loading, and what was said there if it can be read.
Origin = tuple[Address, "list[Utterance] | None"]

_MAX_ORIGINS, _OPENING_TURNS, _MAX_MESSAGES_BACK, _SHORT_ANSWER_BYTES, _OPTION_BYTES = 12, 3, 20, 120, 200
_LABELS = re.compile(r"\A.{1,20}|(?<=\n)\d[.)、]")  # Where a long answer names the options that it is about.
_OWN_ITEM = re.compile(r"(?mi)^ ?\d[.)、](?! ?(?:(?:yes|no|ok)\b|[是不好要])).{20,}")  # Of a list that answers none.
_AGREES = re.compile(
    r"(?i)(?:y|yes|yeah|ok(?:ay)?|sure|lgtm|go ahead|sounds good)\b"
    r"|.{0,16}\b(?:do|fix|add|apply) (?:it|that|this|them)\b|好|可以|行|同意|按你|はい|お願い|そうし"
)


@dataclass(slots=True)
class Utterance:
    """A prompt, an answer to one question of a dialog, or the note on a refused call."""

    turn: int
    position: int
    text: str
    is_prompt: bool = True
    is_opening: bool = False
    question: str = ""  # The dialog's, or the end of the reply that a short prompt followed.
    options: list[str] = field(default_factory=list)  # Those that it may refer to without spelling them out.
    follows: int | None = None  # The position of that reply.
    refused: Message | None = None  # The call that it turned down, or at which the person stopped its turn.
    loaded: Address | None = None
    was_interrupted: bool = False  # The person stopped the turn that it began.
    is_said_again: bool = False  # Later, after another question.
    earlier_turns: list[int] = field(default_factory=list)  # Where the same was said before.


def utterances_of(conversation: Conversation, picked_up: float | None = None) -> list[Utterance]:
    """In order. The last saying of a repeat stands for all, since order decides between requests that disagree."""
    messages, opening = turns.up_to(conversation.messages, picked_up), conversation.opening
    loads = {message.turn: message.loaded for message in messages if message.loaded}
    stops = {message.turn: at for at, message in enumerate(messages) if message.kind is Kind.INTERRUPTION}
    handed_plans = {at for at, message in enumerate(messages) if message.plan}  # The client stops a turn to do that.
    kept: dict[object, Utterance] = {}
    for position, message in enumerate(messages):
        if message.kind is Kind.PROMPT:
            prompt = Utterance(turn := message.turn, position, message.text.read().strip(), loaded=loads.get(turn))
            prompt.was_interrupted = (stop := stops.get(turn, 0)) > position and stop + 1 not in handed_plans
            prompt.refused = _refused(messages, stop) if prompt.was_interrupted and turn < conversation.turns else None
            if turn > conversation.turns - MESSAGE_WITH_QUESTION.most:
                _add_question(prompt, messages)
            prompt.is_opening = message is opening or (next(reversed(kept), 0) == "" and kept[""].text == prompt.text)
            key = "" if prompt.is_opening else (prompt.text, prompt.question, prompt.loaded)
            if earlier := kept.pop(key, None):
                prompt.earlier_turns = earlier.earlier_turns
                prompt.earlier_turns.append(earlier.turn)
            kept[key] = prompt
        elif message.kind is Kind.ANSWER:
            kept.update(((position, at), answer) for at, answer in enumerate(_answers(messages, position)))
    last_sayings = {said.text: said for said in kept.values()}
    return [replace(said, is_said_again=last_sayings[said.text] is not said) for said in kept.values()]


def _answers(messages: list[Message], position: int) -> Iterator[Utterance]:
    message, turn = messages[position], messages[position].turn
    for answer in message.answers:
        text, options = answer.answer.read().strip(), [option.read() for option in answer.options]
        chosen = [e.replace("\n", ": ", 1) for e in options if e.split("\n")[0] in (text, *re.split(", |\n", text))]
        options = [e for e in chosen if e not in text] if chosen else [option.split("\n")[0] for option in options]
        yield Utterance(turn, position, text, is_prompt=False, question=answer.question.read(), options=options)
    if not message.answers:
        yield Utterance(turn, position, message.text.read().strip(), False, refused=_refused(messages, position))


def _refused(messages: list[Message], at: int) -> Message | None:
    before = [e for e in messages[max(at - _MAX_MESSAGES_BACK, 0) : at] if e.call or e.role != "system"]
    last = [e.call for e in takewhile(lambda e: e.kind is Kind.RESULT, reversed(before))]  # Several, if side by side.
    return next((e for e in before if e.call and e.call in last and e.call.outcome is Outcome.REFUSED), None)


def _add_question(prompt: Utterance, messages: list[Message]) -> None:
    """If the agent was cut off, "go on" answers nothing."""
    before = range(prompt.position - 1, max(prompt.position - _MAX_MESSAGES_BACK, -1), -1)
    asides = (Kind.NOTICE, Kind.LOCAL_COMMAND, Kind.RECAP, Kind.SUMMARY)
    at = next((at for at in before if messages[at].kind not in asides), prompt.position)
    if messages[at].kind is not Kind.REPLY or prompt.text.startswith("/"):  # A command answers nothing either.
        return
    agrees, is_short = bool(_AGREES.match(prompt.text)), size(prompt.text[:200]) <= _SHORT_ANSWER_BYTES
    reply = messages[at].text.read() if is_short or agrees or not prompt.text[1:2].isalpha() else ""
    closing, asks = closing_words(reply)
    words = prompt.text if re.search("[?？]", reply) else _OWN_ITEM.sub("", prompt.text)
    options = chosen_options(reply, words if is_short else " ".join(_LABELS.findall(words)))
    if options or agrees or (asks and is_short and not closing_words(prompt.text)[1]):  # A question answers none.
        prompt.question, prompt.follows = closing, at
        prompt.options = [clip(option, _OPTION_BYTES) for option in options]


def origins_of(conversation: Conversation, lookup: Lookup) -> list[Origin]:
    """The nearest first. Each may have gone on to other work since it was loaded."""
    origins, seen = list[Origin](), {conversation.address, *(hop.address for hop in conversation.hops)}
    current: Conversation | None = conversation
    while current and len(origins) < _MAX_ORIGINS and (load := _picked_up(current, seen)) and load.loaded:
        current = lookup(address := load.loaded)
        if current and current.address in seen:  # A prefix that names one of them.
            break
        seen.update([address, current.address, *(hop.address for hop in current.hops)] if current else [])
        origins.append((current.address, utterances_of(current, load.time)) if current else (address, None))
    return origins


def _picked_up(conversation: Conversation, seen: set[Address]) -> Message | None:
    """The last that it loaded before it set to work: the first may have been the wrong one."""
    first_hop = conversation.messages[: conversation.hops[1].start if len(conversation.hops) > 1 else None]
    opening = takewhile(lambda message: message.turn <= _OPENING_TURNS, first_hop)
    early = list(takewhile(lambda e: not (e.call and e.call.outcome is Outcome.OK and e.call.does(Edited)), opening))
    return next((each for each in reversed(early) if each.loaded and each.loaded not in seen), None)
