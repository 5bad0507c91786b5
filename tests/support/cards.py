"""Conversations built straight from the model, and a card taken apart as a reader would."""

import re

from hist_bridge.card.data import card_data
from hist_bridge.card.facts import Facts
from hist_bridge.card.markdown import card_text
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
    Viewed,
)
from hist_bridge.render.calls import CallSyntax
from hist_bridge.sources.turns import ending, number_turns
from hist_bridge.text import Text

CLOSING = f"{CARD_FOOTER}record it: link_thread()"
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
    assert len(card.encode()) <= 16_000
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

    def thinks(self, text):
        return self.add(Kind.REASONING, text)

    def instructions(self, text):
        return self.add(Kind.NOTICE, text, is_instructions=True)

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
        return self.call(Edited(path, change), outcome=outcome, output=output, text=path)

    def look(self, path):
        return self.call(Viewed(path), output="The file's text.")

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
        number_turns(messages)
        for hop in self.conversation.hops:
            messages[hop.start].turn = messages[hop.start + 1].turn
        self.conversation.ending = ending(messages)
        return self.conversation

    def facts(self, *others):
        known = {other.address: other.finished() for other in others}
        return Facts(self.finished(), known.get)

    def text(self, *others, unseen=None):
        return card_text(self.facts(*others), CallSyntax(self.conversation), [], CLOSING, unseen)

    def card(self, *others, unseen=None):
        return sections(self.text(*others, unseen=unseen))

    def data(self, *others):
        return card_data(self.facts(*others))

    def blockers(self):
        return [blocker["command"] or blocker["paths"] for blocker in self.data()["blockers"]]

    def files(self):
        return {file["path"]: file["fate"] for file in self.data()["done"]["files"] if file["confirmed"]}
