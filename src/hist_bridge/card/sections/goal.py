"""The card's Goal."""

from functools import partial

from hist_bridge.card import weights
from hist_bridge.card.budget import Block, Item, Part, item, turn_list
from hist_bridge.card.excerpts import without_pasted_output
from hist_bridge.card.facts import Facts
from hist_bridge.card.goal import Utterance
from hist_bridge.model import Address, Edited, Kind, Planned
from hist_bridge.render.calls import CallSyntax
from hist_bridge.render.quoting import both_ends, clip, fits, inline, last_bytes, quotation, span
from hist_bridge.text import brief

_ANSWER_BYTES, _ASKED_BYTES = 900, 600  # Of a prompt that is shown with the question before it, and of that question.
_ORIGIN = ", whose own card has its work, blockers and plan. The person said there (by its turns; all is in {}):"


def goal(facts: Facts, calls: CallSyntax, replies: dict[int, Item]) -> list[Part]:
    """`replies` are those that Last state may show, by position."""
    parts, items = [part for depth, origin in enumerate(facts.origins) for part in _origin(*origin, depth, calls)], []
    for rank, said in enumerate(reversed(facts.utterances)):
        where = calls.speech(said.turn)
        if said.position >= facts.last.start:  # Of a turn's many answers, the newest come first.
            each = _whole(said, weights.REQUEST, facts.conversation.turns - said.turn + rank / 1000, where)
        else:
            each = _whole(said, weights.OPENING, 0, where) if said.is_opening else _other(said, rank, where)
        if said.follows is not None and said.follows in replies and fits(said.text, _ANSWER_BYTES):
            each.instead = partial(_without_question, said, replies[said.follows])
        items.append(each)
    title = "In this conversation:" if facts.origins else ""
    return [*parts, *_beginning(facts, calls), Block(items[::-1], title, "message", is_speech=True)]


def _beginning(facts: Facts, calls: CallSyntax) -> list[Part]:
    """A subagent's task comes as a notice from its parent, and a continued conversation's as a summary."""
    early = facts.conversation.messages[: facts.utterances[0].position if facts.utterances else None]
    is_task = early and early[0].kind is Kind.NOTICE and (not facts.utterances or any(each.call for each in early))
    if (is_task or (early and early[0].kind is Kind.SUMMARY and facts.last.summary != 0)) and early[0].text.size:
        lead, text = "- It began with these words, which are not the person's:", early[0].text.read().strip()
        weight, where = weights.OPENING if is_task else weights.ORIGIN_REQUEST, calls.message(0)
        return [Block([item(weight, lambda size: quotation(lead, both_ends(text, size, where)))])]
    return [] if facts.utterances else ["No request recorded."]


def _origin(address: Address, utterances: list[Utterance] | None, depth: int, calls: CallSyntax) -> list[Part]:
    lead = f"{'That one was' if depth else 'This was'} picked up from {clip(str(address), 150)}"
    read = clip(calls.read(calls.turns(1, max((e.turn for e in utterances or ()), default=1), False), address), 250)
    lead += ", which can no longer be read." if utterances is None else _ORIGIN.format(read)
    items = []
    for rank, said in enumerate(reversed(utterances or [])):
        is_request, age = said.is_opening or rank == 0, rank + weights.ORIGIN_AGE * (depth + 1)
        each = _whole(said, weights.ORIGIN_REQUEST, depth, "") if is_request else _other(said, age, "")
        items.append(Item(each.offers))  # Without its turn, which is not this conversation's.
    return [Block([item(weights.ORIGIN, lead, rank=depth)]), Block(items[::-1], noun="message")]


def _whole(said: Utterance, weight: weights.Weight, rank: float, where: str) -> Item:
    return item(weight, lambda n: _line(said, both_ends(said.text, n, where), min(n, _ASKED_BYTES)), said.turn, rank)


def _other(utterance: Utterance, rank: int, where: str) -> Item:
    """When space is short it loses its pasted output, and then the question that it followed."""
    text, follows_question, least = utterance.text, utterance.follows is not None, weights.MESSAGE.forms[0].size
    own_words = text if (is_short := fits(text, least)) else without_pasted_output(text)

    def line(size: int) -> str:
        words = both_ends(text if fits(text, size) else own_words, size, where)
        return _line(utterance, words, 0 if follows_question else size // 2)

    each = item(weights.MESSAGE, line(least) if is_short and utterance.is_prompt else line, utterance.turn, rank)
    if follows_question and fits(text, _ANSWER_BYTES):
        alone = [] if utterance.is_said_again else each.offers  # One more "go on" says nothing without its question.
        rank = min(rank, 2) if utterance.options else rank  # A choice holds however old it is.
        each.offers = alone + item(weights.MESSAGE_WITH_QUESTION, partial(_line, utterance, text), rank=rank).offers
    return each


def _line(utterance: Utterance, words: str, question_size: int, note: str = "") -> str:
    repeats = f"also {turn_list(utterance.earlier_turns)}" if utterance.earlier_turns else ""
    loaded = f"loaded {clip(str(utterance.loaded), 150)}" if utterance.loaded else ""
    notes = (repeats, loaded, _occasion(utterance, question_size) if question_size else note)
    stop = ", ".join(filter(None, ("then interrupted", _refusal(utterance)))) if utterance.was_interrupted else ""
    label = "; ".join(filter(None, (*notes, stop)))
    return quotation(f"- t{utterance.turn}{f' ({label})' if label else ''}:", words)


def _refusal(utterance: Utterance) -> str:
    if not (utterance.refused and (call := utterance.refused.call)):
        return ""
    files = brief(", ".join(action.path for action in call.actions if type(action) is Edited), 300)
    what = "" if call.does(Planned) else span(files or brief(utterance.refused.text.read(), 80))
    return f"refusing {inline(call.title)} {what}" if what else "turning down a plan"


def _occasion(utterance: Utterance, size: int) -> str:
    """What the words were an answer to."""
    if not utterance.question:
        return "" if utterance.is_prompt else _refusal(utterance) or "said within the turn"
    if not utterance.is_prompt:
        options = f", offering {span(clip(' | '.join(utterance.options), size))}" if utterance.options else ""
        return f"asked {span(both_ends(utterance.question, size))}{options}"
    question = utterance.question if fits(utterance.question, size) else f"…{last_bytes(utterance.question, size)}"
    options = " … ".join(option for option in utterance.options if option not in question)
    words = f"{options} … {question.removeprefix('…')}" if options else question
    return f"after the agent said {span(words)}"


def _without_question(utterance: Utterance, reply: Item) -> str:
    """Its line where Last state shows the question anyway."""
    is_shown = all(part.removesuffix("…") in reply.shown for part in (utterance.question[-150:], *utterance.options))
    return _line(utterance, utterance.text, 0, f"after the t{reply.turn} reply below") if is_shown else ""
