"""What the person asked for, here and in the conversations that this one picked up."""

from __future__ import annotations

import re
from collections.abc import Callable

from hist_bridge.handoff import speech
from hist_bridge.handoff.facts import Fate, File, Intent, Origin, Request
from hist_bridge.model import Address, Conversation, Edited, Kind, Message, Outcome, Planned
from hist_bridge.text import brief

Lookup = Callable[[Address], Conversation | None]

_MAX_ORIGINS = 12
_OPENING_TURNS = 3
_MAX_TASK_TURNS = 20
_MAX_PROPOSALS = 12
_PROPOSAL_CHARS = 500
_SPEECH = (Kind.PROMPT, Kind.ANSWER)
_SUBSTANTIAL = (Intent.REQUEST, Intent.CONSTRAINT, Intent.STEERING, Intent.QUESTION, Intent.PASTE)
_NO_OPENING = (Intent.PLEASANTRY, Intent.SIGN_OFF, Intent.ANSWER)
_LETTER = re.compile(r"(?<= )[B-D](?= [a-z])")  # As in "can we have C in the same repo?"
_OFFER = re.compile(
    r"(?i)\b(?:want|shall|should i|if you|i can|i could|i['’]d|let me know|next|propos|recommend|suggest)"
    r"|要不要|是否|建议|可以|下一步"
)
_ACCEPTS = re.compile(r"(?i)\b(?:do|apply|implement|fix|ahead|y|yes|sure|approved?)\b|[做干办改按照是]|同意|执行")
_BARE_GO_ON = re.compile(r"(?i)(?:continue|go on|next|keep going|继续吧?|下一步)\W*")
_REDIRECTS = re.compile(
    r" (?:instead|rather than|switch(?:ing)? to|abandon|drop(?:ping)?)\b|改用|改为|换成|换用|放弃|不再"
)
_CHOICE = re.compile(r"(?i)\b\d\b|\b[a-d]\b(?! \w)|first|second|third|(?<=[案第项选])[一二三四五\da-d]")
_ORDINALS = {"first": "1", "second": "2", "third": "3", "一": "1", "二": "2", "三": "3", "四": "4", "五": "5"}


def requests_of(conversation: Conversation) -> list[Request]:
    messages = conversation.messages
    loads = {message.turn: message.loaded for message in messages if message.loaded}
    arrivals = {conversation.turn_at(hop.start + 1) for hop in conversation.hops[1:]}
    found: list[Request] = []
    understood: dict[str, tuple[str, Intent]] = {}
    said = [(at, message) for at, message in enumerate(messages) if message.kind in _SPEECH]
    for position, message in said:
        text = message.text.read().strip()
        if text not in understood:
            words = speech.own_words(text)
            understood[text] = words, speech.intent_of(words)
        request = Request(message.turn, position, text, *understood[text])
        if message.kind is Kind.ANSWER:
            request.intent = Intent.ANSWER
        else:
            request.loaded = loads.get(message.turn)
            if (request.loaded or message.turn in arrivals) and speech.only_resumes(request.words):
                request.intent = Intent.RESUMPTION
        found.append(request)
    _mark_opening(found)
    _add_proposals(found, messages)
    found = _without_repeats(found)
    _mark_current(found)
    return found


def mark_work_in_hand(requests: list[Request], files: list[File]) -> None:
    """The newest request is often a small correction to a task that was set many turns before."""
    file = next((file for file in files if not file.incidental), None)
    if file and file.fate is Fate.ADDED and 0 < file.place.turn - file.first_turn <= _MAX_TASK_TURNS:
        for request in requests:
            if (
                request.turn == file.first_turn
                and _is_substantial(request)
                and not (request.opening or request.current)
            ):
                request.began = file.path


def _is_substantial(request: Request) -> bool:
    enough = request.intent is not Intent.REQUEST or speech.weight(request.words) >= 3
    return request.intent in _SUBSTANTIAL and enough


def _mark_opening(requests: list[Request]) -> None:
    """A word or two, such as `/init`, give way to a real request that follows soon."""
    candidates = [request for request in requests if request.intent not in _NO_OPENING][:3]
    real = (r for r in candidates if r.intent is Intent.RESUMPTION or _is_substantial(r))
    if candidates:
        next(real, candidates[0]).opening = True


def _mark_current(requests: list[Request]) -> None:
    """A question that the person has moved on from is not what they want now."""
    last_turn = requests[-1].turn if requests else 0
    live = (
        r for r in reversed(requests) if _is_substantial(r) and (r.intent is not Intent.QUESTION or r.turn == last_turn)
    )
    openings = (r for r in requests if r.opening and r.intent is not Intent.RESUMPTION)
    if current := next(live, None) or next(openings, None):
        current.current = True


def _without_repeats(requests: list[Request]) -> list[Request]:
    """The last saying stands for all, since order decides between requests that disagree."""
    kept: dict[object, Request] = {}
    for request in requests:
        key: object = (request.text.lower(), request.proposal, request.intent, request.loaded)
        newest = next(reversed(kept), None)
        # People send a prompt again with more added to it.
        extends = newest is not None and len(text := kept[newest].text) > 60 and request.text.startswith(text)
        earlier = kept.get(newest if extends else key)
        if earlier and not earlier.opening:
            del kept[newest if extends else key]
            request.earlier_turns = earlier.earlier_turns
            request.earlier_turns.append(earlier.turn)
        kept[request.position if request.opening else key] = request
    return sorted(kept.values(), key=lambda request: request.position)


def _add_proposals(requests: list[Request], messages: list[Message]) -> None:
    leaning = (
        request
        for request in reversed(requests)
        if request.intent is Intent.ASSENT or (request.intent in _SUBSTANTIAL and speech.leans_on_reply(request.words))
    )
    for number, request in enumerate(leaning):
        # Of the older ones, only a yes to a change of plan still matters.
        is_recent = number < _MAX_PROPOSALS
        if is_recent or not _BARE_GO_ON.fullmatch(request.words):
            reply = _reply_before(messages, request.position)
            proposal = _proposal(reply, request.words) if is_recent or _REDIRECTS.search(reply[-2000:]) else ""
            request.redirects = bool(_REDIRECTS.search(proposal))
            request.proposal = proposal if is_recent or request.redirects else ""
    for request in requests[-_MAX_TASK_TURNS:]:
        if not request.proposal and (letter := _LETTER.search(request.words[:60])):
            options = _option(_reply_before(messages, request.position)[-8000:], letter[0])
            request.proposal = brief(options[0], 160) if options else ""


def _reply_before(messages: list[Message], position: int) -> str:
    """Empty if the agent was cut off, since "go on" then accepts nothing."""
    for message in reversed(messages[max(0, position - 20) : position]):
        plans = [a.plan for a in message.call.actions if type(a) is Planned] if message.call else []
        if message.kind is Kind.REPLY or plans:
            return (plans[0] if plans else message.text).read()
        if message.kind in (Kind.PROMPT, Kind.CALL, Kind.INTERRUPTION, Kind.LIMIT, Kind.ERROR):
            break
    return ""


def _proposal(reply: str, assent: str) -> str:
    reply = reply[-8000:].strip()
    if options := [line for choice in _CHOICE.findall(assent)[:5] for line in _option(reply, choice)]:
        return " ".join(brief(option, _PROPOSAL_CHARS // len(options)) for option in options)
    paragraphs = [paragraph for paragraph in reply.split("\n\n") if paragraph.strip()][-4:]
    questions = [at for at, paragraph in enumerate(paragraphs) if re.search(r"\?(?!\w)|？", paragraph)]
    offers = questions or [at for at, paragraph in enumerate(paragraphs) if _OFFER.search(paragraph)]
    if not paragraphs or not (offers or _ACCEPTS.search(assent)):
        return ""
    start = end = offers[-1] if offers else len(paragraphs) - 1
    if paragraphs[end].rstrip().endswith((":", "：")):
        end += 1
    elif start and speech.weight(paragraphs[start]) < 12:  # "Shall I?" needs what came before it.
        start -= 1
    proposal = " ".join(" ".join(paragraphs[start : end + 1]).split())
    return proposal if len(proposal) <= _PROPOSAL_CHARS else "…" + proposal[-_PROPOSAL_CHARS:]


def _option(reply: str, choice: str) -> list[str]:
    """The line of the reply's last list that has this number or letter."""
    label = f"(?:{choice}|{_ORDINALS.get(choice.lower(), choice)})"
    return re.findall(rf"(?im)^[#*\- ]{{0,8}}(?:option |方案 ?)?{label}[.):：、*].*", reply)[-1:]


def origins_of(conversation: Conversation, lookup: Lookup) -> list[Origin]:
    origins: list[Origin] = []
    seen = {conversation.address, *(hop.address for hop in conversation.hops)}
    current: Conversation | None = conversation
    while current and len(origins) < _MAX_ORIGINS and (address := _picked_up(current, seen)):
        current = lookup(address)
        if current and current.address in seen:  # A prefix, or `latest`, that names one of them.
            break
        seen.add(address)
        if current:
            seen.update((current.address, *(hop.address for hop in current.hops)))
        origins.append(Origin(current.address if current else address, requests_of(current) if current else None))
    return origins


def _picked_up(conversation: Conversation, seen: set[Address]) -> Address | None:
    """The last that it loaded before it set to work: the first may have been the wrong one."""
    found = None
    end = conversation.hops[1].start if len(conversation.hops) > 1 else len(conversation.messages)
    for message in conversation.messages[:end]:
        call = message.call
        edited = call and call.outcome is Outcome.OK and any(type(action) is Edited for action in call.actions)
        if edited or message.turn > _OPENING_TURNS:
            break
        if message.loaded and message.loaded not in seen:
            found = message.loaded
    return found
