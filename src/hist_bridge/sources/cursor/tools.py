"""Cursor's tools, which the IDE and the CLI name differently."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hist_bridge.sources.actions import Edits, Runs, Searches, Tool, ToolTable
from hist_bridge.storage.fields import IMAGE, Record, embedded, flatten, mapping, mappings, string

QUESTIONS = ("ask_question", "AskQuestion")


class _Asks(Tool):
    def text(self, arguments: object) -> str:
        """Each question with its options, and without their ids."""
        asked = (f"{question} ({' | '.join(options)})" for question, _, options in answers(mapping(arguments), {}))
        return "\n".join(asked) or flatten(arguments)


TOOLS = ToolTable(
    {
        "reapply code_block": Edits(),
        "ripgrep_raw_search ripgrep_search list_dir_v2 semantic_search_full read_lints fetch_rules": Searches(),
        "search_symbols get_dynamic_tools get_mcp_tools search_conversations": Searches(),
        "await await_shell write_shell_stdin": Tool(),
        " ".join(QUESTIONS): _Asks(),
    }
)
TODO_WRITERS = ("todo_write", "TodoWrite")
_WRAPPERS = ("CallDynamicTool", "call_dynamic_tool", "CallMcpTool", "call_mcp_tool")
_OWN_NAMESPACE = "cursor"


def unwrapped(name: str, arguments: object) -> tuple[str, object]:
    """The tool that is really called, which may be one of Cursor's own."""
    given = mapping(arguments)
    if name in _WRAPPERS and (tool := string(given.get("toolName"))):
        return served(string(given.get("namespace") or given.get("server")), tool), embedded(given.get("arguments"))
    return name, given["args"] if name.startswith("mcp") and isinstance(given.get("args"), dict) else arguments


def served(server: str, tool: str) -> str:
    return tool if server == _OWN_NAMESPACE else f"mcp-{server}-{tool}"


def is_shell(name: str) -> bool:
    return isinstance(TOOLS.row(name), Runs)


def answers(arguments: Record, given: Mapping[str, tuple[Sequence[object], str]]) -> list[tuple[str, str, list[str]]]:
    """`given` has, by a question's id, the ids of the options that were chosen and the words that were typed."""
    rows = []
    for question in mappings(arguments.get("questions")):
        chosen, typed = given.get(string(question.get("id")), ((), ""))
        options = [(option.get("id"), string(option.get("label"))) for option in mappings(question.get("options"))]
        said = [*(label for id_, label in options if id_ in chosen), typed]
        rows.append((string(question.get("prompt")), "; ".join(filter(None, said)), [label for _, label in options]))
    return rows


def content_text(reply: object) -> str:
    """The words of an MCP server's reply."""
    if blocks := mappings(mapping(reply).get("content")):
        return "\n".join(IMAGE if b.get("type") == "image" else string(b.get("text")) or flatten(b) for b in blocks)
    return flatten(reply)


def model_named(name: object) -> str:
    """`default` is the Auto setting, not a model."""
    return "" if name == "default" else string(name)
