"""hist-bridge's own replies, where they turn up in a history: each shrinks to one line."""

from __future__ import annotations

import re

from hist_bridge.model import (
    CARD_FOOTER,
    CARD_HEADING,
    THREAD,
    TRANSCRIPT_FOOTER,
    TRANSCRIPT_HEADING,
    Address,
    Bridged,
    Call,
    Outcome,
    Ran,
)
from hist_bridge.redact import mask
from hist_bridge.storage.fields import mapping, string

_LOADING = ("get_conversation", "summarize_conversation", "get_thread", "summarize_thread")
_OTHERS = ("list_sources", "list_conversations", "search_conversations", "list_threads")
_LINKING = ("unlink_thread", "link_thread", "append_to_thread")
_TOOL = re.compile(rf"(?i:hist[-_ ]?bridge).*?({'|'.join(_LOADING + _OTHERS + _LINKING)})$")
_COMMAND = re.compile(r"(?:cd [^&;|]+&& *)?\S*hist-bridge +(?:get|summarize|search|list|thread)\b[^&;]*")
_HEADINGS = f"(?:{TRANSCRIPT_HEADING}|{CARD_HEADING})"
_ID = r"[A-Za-z0-9][\w.-]{0,127}"
# A host may have wrapped the reply in JSON, once or twice.
_TRACE = re.compile(rf"{_HEADINGS}[^\n]{{0,1200}}?(?:\r?\n|\\+n){{1,2}}([a-z]+):({_ID}) ·", re.ASCII)
_Q = r'\\*"'
_JSON_TRACE = re.compile(
    rf"{_Q}(?:conversation|thread){_Q}: ?\{{{_Q}id{_Q}: ?{_Q}({_ID}){_Q}(?:, ?{_Q}source{_Q}: ?{_Q}([a-z]+))?", re.ASCII
)
_PASTED = re.compile(rf"^[ \t]{{0,3}}{_HEADINGS}|{_HEADINGS}(?=[^\n]{{0,400}}\n{{1,2}}[a-z]+:{_ID} ·)", re.MULTILINE)
_FOOTER = re.compile(rf"^[ \t]*(?:{TRANSCRIPT_FOOTER}|{CARD_FOOTER})[^\n]*", re.MULTILINE)
_TRACE_CHARS = 3000


def bridged(tool_name: str, arguments: object) -> Bridged | None:
    """The action, if this is one of our tools. `tool_name` includes the server's name, in any host's spelling."""
    if "ridge" not in tool_name or not (match := _TOOL.search(tool_name[:200])):
        return None
    given = mapping(arguments)
    source, id_ = (THREAD, given.get("thread_id")) if "thread" in match[1] else (given.get("source"), given.get("id"))
    named = re.fullmatch(_ID, string(id_)) and re.fullmatch("[a-z]{1,20}", string(source).lower())
    return Bridged(match[1], Address(string(source).lower(), mask(string(id_))) if named else None)


def shrink_result(call: Call, body: str) -> tuple[str, Address | None] | None:
    """The one line for a result that is our own reply, and what it loaded; None for any other result."""
    ours = first if call.actions and type(first := call.actions[0]) is Bridged else None
    if ours is None:
        if not _is_our_output(call, body):
            return None
        ours = Bridged("get_conversation")
        call.actions = (ours,)
    if call.outcome not in (Outcome.OK, Outcome.UNKNOWN):
        return f"[hist-bridge: {ours.tool} did not succeed]", None
    loaded = (_trace(body[:_TRACE_CHARS]) or ours.asked) if ours.tool in _LOADING else None
    return (_loaded_line(loaded) if loaded else "[hist-bridge: its reply is left out]"), loaded


def _is_our_output(call: Call, body: str) -> bool:
    """Our CLI in a shell, our server under another name, or a saved reply read back from a file."""
    head = body[:_TRACE_CHARS]
    for action in call.actions:
        if type(action) is Ran and action.command.is_held and action.command.mentions("hist-bridge "):
            return action.command.size < 400 and bool(_COMMAND.fullmatch(action.command.read()))
    return _may_hold_reply(head) and (found := _TRACE.search(head)) is not None and found.start() < 200


def _may_hold_reply(text: str) -> bool:
    return TRANSCRIPT_HEADING in text or CARD_HEADING in text


def _trace(head: str) -> Address | None:
    if found := _TRACE.search(head):
        return Address(found[1], mask(found[2]))
    if found := _JSON_TRACE.search(head):
        return Address(found[2] or THREAD, mask(found[1]))
    return None


def _loaded_line(address: Address | None) -> str:
    return f"[hist-bridge: loaded {address or 'a conversation'}]"


def shrink_pasted(prompt: str) -> tuple[str, Address | None] | None:
    """A prompt without the replies of ours that were pasted into it, and what the last one was of."""
    if not _may_hold_reply(prompt) or not (starts := [found.start() for found in _PASTED.finditer(prompt)]):
        return None
    kept, loaded = [prompt[: starts[0]]], None
    for start, end in zip(starts, [*starts[1:], len(prompt)], strict=True):
        block = prompt[start:end]
        address = _trace(re.sub(r"\n[ \t]+", "\n", block[:_TRACE_CHARS]))
        loaded = address or loaded
        kept += [_loaded_line(address), _after_paste(block)]
    return "".join(kept).strip(), loaded


def _after_paste(block: str) -> str:
    if footers := list(_FOOTER.finditer(block)):
        return block[footers[-1].end() :]
    # The paste was cut short. Its last paragraph is the person's own unless it belongs to a section.
    *earlier, last = block.rstrip().split("\n\n")
    in_section = not earlier or last.startswith(("#", "`", "~", "- ")) or re.fullmatch(r"#[^\n]*", earlier[-1].strip())
    return "\n" if in_section else f"\n\n{last}\n"
