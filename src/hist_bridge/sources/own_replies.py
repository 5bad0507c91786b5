"""hist-bridge's own replies, where they turn up in a history: each shrinks to one line."""

from __future__ import annotations

import re

from hist_bridge.model import THREAD, Address, Bridged, Call, Outcome, Ran
from hist_bridge.redact import mask
from hist_bridge.redact.patterns import Lazy
from hist_bridge.sources.own_lines import HEADINGS, ID, may_hold_reply, replies_in
from hist_bridge.storage.fields import mapping, string

_LOADING = ("get_conversation", "summarize_conversation", "get_thread", "summarize_thread")
_OTHERS = ("list_sources", "list_conversations", "search_conversations", "list_threads")
_LINKING = ("unlink_thread", "link_thread", "append_to_thread")
_TOOL = Lazy(rf"(?i:hist[-_ ]?bridge).*?({'|'.join(_LOADING + _OTHERS + _LINKING)})$")
_ARGUMENTS = r"""(?:[^&;|<>\r\n`$'"]|'[^'\n]*'|"[^"\n`$]*"|2>&1|2>/dev/null)*"""
# Nothing else runs, but for filters of our output, and nothing is written.
_COMMAND = Lazy(
    rf"(?:cd [^&;|\n`$]+&& *)?(?:uvx |uv run |pipx run )?[^\s&;|`$]*hist-bridge"
    r" +(?:get|summarize|search|list|thread|why)\b"
    rf"{_ARGUMENTS}(?:\| *(?:head|tail|grep|rg|jq|cut|cat|wc|sed -n)\b{_ARGUMENTS})*\s*"
)
_COMMAND_CHARS = 400
# A host may have wrapped the reply in JSON, once or twice.
_TRACE = Lazy(rf"{HEADINGS}[^\n]{{0,1200}}?(?:\r?\n|\\+n){{1,2}}([a-z]+):({ID}) ·")
_QUOTE = r'\\*"'
_JSON_TRACE = Lazy(
    rf"{_QUOTE}(?:conversation|thread){_QUOTE}: ?\{{{_QUOTE}id{_QUOTE}: ?{_QUOTE}({ID}){_QUOTE}"
    rf"(?:, ?{_QUOTE}source{_QUOTE}: ?{_QUOTE}([a-z]+))?"
)
_TRACE_CHARS = 3000


def bridged(tool_name: str, arguments: object) -> Bridged | None:
    """The action, if this is one of our tools. `tool_name` includes the server's name, in any host's spelling."""
    if "ridge" not in tool_name or not (match := _TOOL.search(tool_name[:200])):
        return None
    given = mapping(arguments)
    source, id_ = (THREAD, given.get("thread_id")) if "thread" in match[1] else (given.get("source"), given.get("id"))
    named = re.fullmatch(ID, string(id_)) and re.fullmatch("[a-z]{1,20}", string(source).lower())
    return Bridged(match[1], Address(string(source).lower(), mask(string(id_))) if named else None)


def shrink_result(call: Call, body: str) -> tuple[str, Address | None] | None:
    """A result without our own replies, and what the last one loaded; None if it has none."""
    ours = first if call.actions and type(first := call.actions[0]) is Bridged else None
    if ours is None:
        if not _is_our_call(call, body):
            return shrink_pasted(body)
        ours = Bridged("get_conversation")
        call.actions = (ours,)
    if call.outcome not in (Outcome.OK, Outcome.UNKNOWN):
        return f"[hist-bridge: {ours.tool} did not succeed]", None
    loaded = (_trace(body[:_TRACE_CHARS]) or ours.asked) if ours.tool in _LOADING else None
    return (_loaded_line(loaded) if loaded else "[hist-bridge: its reply is left out]"), loaded


def _is_our_call(call: Call, body: str) -> bool:
    """Our command line alone in a shell, or our server under another name."""
    if not call.actions:
        return call.name.endswith(_LOADING) and _TRACE.search(body, 0, _TRACE_CHARS) is not None
    for action in call.actions:
        command = action.command if type(action) is Ran else None
        if not (command and command.is_held and command.size < _COMMAND_CHARS and command.mentions("hist-bridge ")):
            return False
        if not _COMMAND.fullmatch(command.read()):
            return False
    return True


def _trace(head: str) -> Address | None:
    if found := _TRACE.search(head):
        return Address(found[1], mask(found[2]))
    if found := _JSON_TRACE.search(head):
        return Address(found[2] or THREAD, mask(found[1]))
    return None


def _loaded_line(address: Address) -> str:
    return f"[hist-bridge: loaded {address}]"


def shrink_pasted(text: str) -> tuple[str, Address | None] | None:
    """A text without the replies of ours that stand in it, and what the last one was of; None if it has none."""
    if not may_hold_reply(text) or not (replies := list(replies_in(text))):
        return None
    kept, end = [], 0
    for reply in replies:
        kept += [text[end : reply.start], _loaded_line(reply.address), reply.others and f"\n{reply.others}\n"]
        end = reply.end
    return "".join([*kept, text[end:]]).strip(), replies[-1].address
