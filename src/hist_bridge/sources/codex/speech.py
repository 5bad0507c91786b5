"""Which text the person said, and which Codex or an editor put around it."""

from __future__ import annotations

import re

from hist_bridge.sources.actions import options_of
from hist_bridge.sources.claude.speech import inside
from hist_bridge.sources.codex.records import item_of, payload_of
from hist_bridge.sources.codex.tools import parts_of
from hist_bridge.storage.fields import IMAGE, Record, flatten, mapping, mappings, parse, string

_INJECTED = re.compile(
    r"<(?:skill>|permissions |/?image\b|(?!send_user_)[a-z]{1,30}_[a-z_]{1,40}[ >])|# AGENTS\.md instructions"
    r"|Warning: (?:The maximum number|apply_patch was|Your account)|Another language model started"
)
_CONTEXT_TAGS = ("<environment_context>", "<user_instructions>", "<heartbeat>", "<codex_internal_context")
_REQUEST = re.compile(r"^## My request(?: for Codex)?:[ \t]*\r?$", re.MULTILINE)
_CONTEXT_SECTION = re.compile(r"^# (?=[A-Z][^\n]{0,80}:[ \t]*\r?$)", re.MULTILINE)
_MENTION = re.compile(r"^## [^\n]{1,300}?: ([^\n]+)", re.MULTILINE)
_SHELL_RESULT = re.compile(r"Exit code: (-?\d{1,10})\n(?:[^\n]{0,80}\n){0,2}?Output:\n?")
_ASYNC_ANSWER = "send_user_message_question_reply"
_SUMMARY_PREAMBLE = "Another language model started"
_CITATIONS = "oai-mem-citation"
AGENT_MAIL = '{"author":"/root'  # What one agent sends another can be stored in the assistant's role.
_ENVELOPE = re.compile(r"\AMessage Type: \w+\nTask name: .*\nSender: (.*)\nPayload:\s*")
_PLAN_TAG = "<proposed_plan>"
_PLAN_END = "</proposed_plan>"
APPROVAL = re.compile(r"(?i)(?:please )?implement (?:it\W*$|th(?:e|at|is)(?: proposed)? plan\b)")

Questions = dict[str, tuple[str, list[str]]]  # By id: each one's words, and its options.
Row = tuple[str, str, list[str]]  # A question, its answer and its options.


def typed(record: Record) -> str:
    """The person's words in a `user_message` event or a `UserMessage` item."""
    item = item_of(record)
    if "content" in item:
        parts = parts_of(item["content"])
    else:
        pictures = [picture for key in ("images", "local_images") for picture in item.get(key) or ()]
        parts = [*[IMAGE] * len(pictures), item["message"]]
    return "\n".join(filter(None, map(_without_editor_context, parts)))


def sent(record: Record) -> str:
    """The person's words in a message to the model, as far as its text can tell."""
    parts = parts_of(payload_of(record)["content"])
    return "\n".join(filter(None, (_without_editor_context(p) for p in parts if not _INJECTED.match(p.lstrip()))))


def _without_editor_context(text: str) -> str:
    text = text.strip()
    if text.startswith(_CONTEXT_TAGS) and text.endswith(">"):
        return ""
    if not text.startswith(("#", "<")) or not (request := _REQUEST.search(text)):
        return text
    # The person chose the files and wrote the comments. The open tabs and the selection came by themselves.
    kept = [text[request.end() :].strip()]
    for section in _CONTEXT_SECTION.split(text[: request.start()])[1:]:
        heading, _, body = section.partition("\n")
        if heading.startswith("Files "):
            kept += [f"[file: {path.strip()}]" for path in _MENTION.findall(body)]
        elif "comments" in heading or "annotations" in heading:
            kept.append(body.strip())
    return "\n".join(filter(None, kept))


def late_answers(words: str) -> list[Row]:
    """Answers to questions that did not hold up the turn. They arrive as a message."""
    if not words.startswith(f"<{_ASYNC_ANSWER}>"):
        return []
    given = parse(inside(_ASYNC_ANSWER, words))
    rows = mappings(given if isinstance(given, list) else [given])
    return [(string(row.get("question")), said, []) for row in rows if (said := flatten(row.get("answer")))]


def questions_of(arguments: object) -> Questions:
    return {
        string(asked.get("id")): (
            string(asked.get("question")),
            options_of(asked),
        )
        for asked in mappings(mapping(arguments).get("questions"))
    }


def answers_of(questions: Questions, output: str) -> list[Row]:
    rows = []
    for id_, answer in mapping(mapping(parse(output)).get("answers")).items():
        question, options = questions.get(id_, (id_, []))
        rows.append((question, flatten(mapping(answer).get("answers")).replace("user_note: ", ""), options))
    return rows


def words(record: Record) -> str:
    """All the text of a message."""
    item = item_of(record)
    content = item["content"] if "content" in item else item["message"]
    if not isinstance(content, list | str):
        raise TypeError(content)
    text = "\n".join(filter(None, parts_of(content)))
    # Codex takes this list of the memories that a reply used off its end, and shows the rest.
    return text.rpartition(f"<{_CITATIONS}>")[0].rstrip() if text.endswith(f"</{_CITATIONS}>") else text


def reasoning(record: Record) -> str:
    payload = payload_of(record)
    return "\n\n".join(filter(None, parts_of(payload.get("summary") or payload.get("content"))))


def proposed_plan(record: Record) -> str:
    return words(record).rpartition(_PLAN_TAG)[2].partition(_PLAN_END)[0].strip()


def around_plan(record: Record) -> str:
    before, _, rest = words(record).rpartition(_PLAN_TAG)
    return f"{before.strip()}\n\n{rest.partition(_PLAN_END)[2].strip()}".strip()


def proposes_plan(reply: str) -> bool:
    return reply.startswith(_PLAN_TAG) or f"\n{_PLAN_TAG}" in reply


def summary(record: Record) -> str:
    text = string(payload_of(record).get("message"))
    return (text.partition("\n")[2] if text.startswith(_SUMMARY_PREAMBLE) else text).strip()


def agent_report(record: Record) -> str:
    text = words(record)
    if text.startswith(AGENT_MAIL):
        text = string(mapping(parse(text)).get("content")) or text
    report = inside("subagent_notification", text) or text
    return flatten(parse(report) or report)


def mail(record: Record) -> str:
    """From another agent. Of its envelope, only the sender tells anything."""
    return _ENVELOPE.sub(r"\1: ", words(record))


def user_shell(record: Record) -> tuple[str, int | None, str]:
    """A command that the person ran with `!`, its exit code and its output."""
    text = words(record)
    result = text.partition("<result>")[2].rpartition("</result>")[0].lstrip("\n")
    header = _SHELL_RESULT.match(result)
    return inside("command", text), int(header[1]) if header else None, result[header.end() if header else 0 :]


def user_shell_output(record: Record) -> str:
    return user_shell(record)[2]


def review_request(item: Record) -> str:
    """What the person asked of `/review`. The prompt that Codex makes of a preset is not theirs."""
    own = string(mapping(item.get("target")).get("instructions")).strip()
    return own or f"/review {string(item.get('user_facing_hint'))}".strip()
