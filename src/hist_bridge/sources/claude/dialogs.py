"""What the person said in a dialog, which Claude Code records as part of a call's result."""

from __future__ import annotations

from hist_bridge.model import Call, Outcome
from hist_bridge.redact.patterns import Lazy
from hist_bridge.sources.actions import options_of
from hist_bridge.sources.builder import ConversationBuilder
from hist_bridge.storage.fields import Record, flatten, mapping, mappings, string

_NOTE = Lazy(r"(?s)(?:the user said|reason for the rejection):(?u:\s)*(.+)")
_WANTS_TO_TALK = ("The user wants to clarify", "The user has indicated they have provided enough")
_SENDS_AWAY = "I'm sending this plan to Ultraplan"  # The client's words too, in the person's voice.
_ANSWERED_SO_FAR = Lazy(r'(?m)^- "([^\n]{1,1000})"\n +Answer: ([^\n]+)')
_ANSWERED = Lazy(r'"([^"]{1,1000})"="([^"]*)"')


def add_what_was_said(builder: ConversationBuilder, call: Call, entry: Record, body: str) -> None:
    if call.outcome is Outcome.REFUSED or call.outcome is Outcome.INTERRUPTED:
        quoted = _NOTE.search(body)
        note = string(entry.get("userFeedback")) or (quoted[1].partition("\n\nNote: The user's")[0] if quoted else "")
        if note.startswith(_WANTS_TO_TALK):  # The client's words for a button, around any answers given before it.
            builder.answers((question, answer, ()) for question, answer in _ANSWERED_SO_FAR.compiled.findall(note))
        elif not note.startswith(_SENDS_AWAY):
            builder.note(note)
    elif call.name == "AskUserQuestion":
        details = mapping(entry.get("toolUseResult"))
        builder.answers(
            _answers(details) or [(question, answer, ()) for question, answer in _ANSWERED.compiled.findall(body)]
        )
        builder.note(string(details.get("response")))


def _answers(details: Record) -> list[tuple[str, str, list[str]]]:
    chosen, annotations = mapping(details.get("answers")), mapping(details.get("annotations"))
    options = {string(asked.get("question")): options_of(asked) for asked in mappings(details.get("questions"))}
    rows = []
    for question in chosen | annotations:
        choice = flatten(chosen.get(question)).removeprefix("(notes only)")
        said = (choice, string(mapping(annotations.get(question)).get("notes")))
        rows.append((question, "\n".join(dict.fromkeys(filter(None, said))), options.get(question, [])))
    return rows
