"""Conversations built straight from the model, and a card taken apart as a reader would."""

import re

from hist_bridge.handoff import gather
from hist_bridge.model import (
    CARD_FOOTER,
    Address,
    Aside,
    Call,
    Change,
    Conversation,
    Edited,
    Hop,
    Kind,
    Message,
    Outcome,
    Progress,
    Ran,
    SetTodos,
    Todo,
)
from hist_bridge.render.card import render_card
from hist_bridge.sources import assemble
from hist_bridge.text import Text

CLOSING = f"{CARD_FOOTER}record it."
HEADINGS = {
    "goal": "## 🎯 目标 · Goal",
    "done": "## ✅ 已完成 · Done",
    "blockers": "## ⚠️ 卡点 · Blockers",
    "todo": "## 📋 待办 · To do",
    "last": "## 🧭 最后状态 · Last state",
}


def unquoted_lines(card):
    """Each line with whether it is outside every fence, by CommonMark's rule."""
    fence = None
    for line in card.split("\n"):
        if fence is None and (opening := re.fullmatch(r" {0,3}(`{3,}(?=[^`]*$)|~{3,}).*", line)):
            fence = opening[1]
            yield line, False
        else:
            yield line, fence is None
            if fence and re.fullmatch(rf" {{0,3}}{fence}{fence[0]}*[ \t]*", line):
                fence = None
    assert fence is None


def sections(card):
    assert len(card.encode()) <= 8000
    names = {heading: name for name, heading in HEADINGS.items()}
    found, name = {"head": ""}, "head"
    for line, is_ours in unquoted_lines(card):
        if is_ours and line.startswith("## "):
            name = names[line]
            assert name not in found
            found[name] = ""
        else:
            found[name] += line + "\n"
    assert list(found) == ["head", *HEADINGS]
    return found


class Talk:
    """Each step returns the talk."""

    def __init__(self, opening="Add coupon codes to the checkout.", id_="c1", source="agent", project="/srv/app"):
        self.address = Address(source, id_)
        self.conversation = Conversation(source, id_, [], project=project)
        if opening:
            self.user(opening)

    def add(self, kind, text, **fields):
        self.conversation.messages.append(Message(kind, Text(text), **fields))
        return self

    def user(self, text):
        return self.add(Kind.PROMPT, text)

    def reply(self, text):
        return self.add(Kind.REPLY, text)

    def turns(self, count):
        for _ in range(count):
            self.reply("Done so far.").user("go on")
        return self

    def call(self, *actions, outcome=Outcome.OK, output="", code=None, text="", loaded=None):
        call = Call("tool", actions, outcome, code, None if output is None else Text(output))
        self.add(Kind.CALL, text, call=call)
        return self if output is None else self.add(Kind.RESULT, output, call=call, loaded=loaded)

    def shell(self, command, output="", code=0, outcome=None, cwd=None):
        outcome = outcome or (Outcome.FAILED if code else Outcome.OK)
        return self.call(Ran(Text(command), cwd), outcome=outcome, output=output, code=code, text=command)

    def edit(self, path, outcome=Outcome.OK, change=Change.MODIFIED, output=""):
        return self.call(Edited(path, change), outcome=outcome, output=output)

    def todos(self, **items):
        return self.call(SetTodos([Todo(Text(text), Progress(state)) for text, state in items.items()]))

    def load(self, other):
        return self.call(output=f"[hist-bridge: loaded {other.address}]", loaded=other.address)

    def hop(self, id_):
        self.conversation.hops.append(Hop(Address("agent", id_), id_, len(self.conversation.messages)))
        return self.add(Kind.HOP, id_)

    def aside(self, kind, other):
        """Another talk's calls become `subagent_work` or `undone_work` here."""
        calls = [message for message in other.conversation.messages if message.kind is Kind.CALL]
        getattr(self.conversation, kind).extend(Aside(len(self.conversation.messages), call) for call in calls)
        return self

    def finished(self):
        messages = self.conversation.messages
        assemble.number_turns(messages)
        for hop in self.conversation.hops:
            messages[hop.start].turn = messages[hop.start + 1].turn
        self.conversation.ending = assemble.ending(messages)
        return self.conversation

    def facts(self, *others, since=None):
        known = {other.address: other.finished() for other in others}
        return gather(self.finished(), known.get, since)

    def card(self, *others, since=None):
        return sections(render_card(self.facts(*others, since=since), [], CLOSING))

    def blockers(self):
        return [blocker.command or blocker.paths for blocker in self.facts().work.blockers]

    def files(self):
        return {file.path: file.fate.value for file in self.facts().work.files}
