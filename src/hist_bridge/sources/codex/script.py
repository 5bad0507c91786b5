"""The tool calls that a code-mode script plainly makes. Its JavaScript is read, never run."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from hist_bridge.grammars import parse_tree, source_of
from hist_bridge.storage.decoding import STRICT
from hist_bridge.storage.fields import scrub

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_STEPS = 200
_MAX_NODES = 50_000
_MAX_VALUE_CHARS = 16 << 20

_ONLY_CALL = re.compile(r'(?:const \w+ ?= ?|text\()?await tools\.(\w+)\((?=\{")')
_TOOL = re.compile(r"\btools\.([\w$]{1,200})")
_CHANGED = re.compile(
    r"\b([\w$]{1,80})(?:\.(?:push|pop|shift|unshift|splice|sort|reverse)\(|(?:\.\w{1,80}|\[\w{1,80}\]) ?\+?=[^=])"
)
_ESCAPE = re.compile(
    r"\\(?:u\{(10[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL
)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_INCIDENTAL = ("workdir", "yield_time_ms", "max_output_tokens")  # The command is plain without them.
_WORDS = {"true": True, "false": False, "null": None, "undefined": None}
_JUMPS = ("return_statement", "throw_statement", "break_statement", "continue_statement")
_FUNCTIONS = ("arrow_function", "function_declaration", "function_expression", "method_definition")
_ONLY_FIRST_PART_RUNS = ("if_statement", "ternary_expression", "switch_statement", "while_statement")
_MAY_NOT_RUN = (*_FUNCTIONS, "for_statement", "do_statement", "catch_clause")


class ToolCall(NamedTuple):
    tool: str
    arguments: Any


class ScriptCalls(NamedTuple):
    calls: list[ToolCall]  # Those that are made unless the script fails first, in order.
    complete: bool  # Whether the script can make no other call.
    tools: set[str]  # Every tool that it names.
    ordered: bool = True  # Nothing is printed or collected as the calls happen to end.


class _NotPlainError(Exception):
    """Only running the script would give this value."""


def read_script(source: str) -> ScriptCalls:
    # Most scripts are one call whose argument is written out.
    if (call := _ONLY_CALL.match(source)) and source.find("tools", end := call.end()) < 0:
        literal = source[end : source.rfind("})") + 1]
        with suppress(ValueError):
            return ScriptCalls([ToolCall(call[1], STRICT.loads(literal))], True, {call[1]})
    reader = _ScriptReader(set(_CHANGED.findall(source)))
    if root := parse_tree("javascript", source):
        with suppress(RecursionError, _NotPlainError):
            reader.visit(root, certain=True)
            ordered = ("async" not in source and ".then(" not in source) or _keeps_order(root)
            return ScriptCalls(reader.calls, reader.complete, reader.tools, ordered)
    return ScriptCalls(reader.calls, False, set(_TOOL.findall(source)), ordered=False)


def _keeps_order(node: Node, is_async: bool = False) -> bool:
    """Whether its async functions only call tools and return what they got."""
    if node.type == "call_expression":
        function = source_of(node.children[0])
        if function.endswith(".then") or (is_async and not function.startswith("tools.")):
            return False
    is_async = is_async or (node.type in _FUNCTIONS and node.children[0].type == "async")
    stores = is_async and node.type.endswith("assignment_expression")
    return not stores and all(_keeps_order(part, is_async) for part in node.named_children)


class _ScriptReader:
    def __init__(self, changed: set[str]) -> None:
        self.calls: list[ToolCall] = []
        self.tools: set[str] = set()
        self.complete = True
        self._changed = changed  # Constants whose contents the script alters.
        self._values: dict[str, Any] = {}
        self._may_have_left = False
        self._nodes, self._chars = _MAX_NODES, _MAX_VALUE_CHARS  # What is left, so that no script takes long.

    def visit(self, node: Node, certain: bool) -> None:
        """`certain` if the script is sure to get here, unless it fails."""
        self._spend(0)
        kind, parts = node.type, node.named_children
        if kind == "call_expression":
            self._call(node, certain)
        elif kind == "identifier":
            self.complete &= node.text != b"tools"
        elif kind == "for_in_statement":
            items = _field(node, "right")
            self.visit(items, certain)
            is_over_items = source_of(node.child_by_field_name("operator")) == "of"
            self._loop(_field(node, "left"), items, _field(node, "body"), certain and is_over_items)
        elif kind != "string":
            self._visit_parts(node, parts, certain)

    def _visit_parts(self, node: Node, parts: list[Node], certain: bool) -> None:
        kind, values, had_left = node.type, self._values, self._may_have_left
        is_choice = kind == "binary_expression" and source_of(node.children[1]) in ("&&", "||", "??")
        if kind == "statement_block":
            self._values = dict(values)
        for at, part in enumerate(parts):
            may_not_run = kind in _MAY_NOT_RUN or (at > 0 and (is_choice or kind in _ONLY_FIRST_PART_RUNS))
            self.visit(part, certain and not may_not_run)
        self._values = values
        self._may_have_left = had_left if kind in _FUNCTIONS else self._may_have_left or kind in _JUMPS
        if kind == "variable_declarator":
            is_constant = node.parent is not None and node.parent.children[0].type == "const"
            self._bind(parts[0], self._attempt(parts[-1]) if is_constant else [])

    def _call(self, node: Node, certain: bool) -> None:
        function, arguments = _field(node, "function"), _field(node, "arguments")
        owner, method = function.child_by_field_name("object"), source_of(function.child_by_field_name("property"))
        given = [part for part in arguments.named_children if part.type != "comment"]
        if owner and method in ("map", "forEach") and given and given[0].type == "arrow_function":
            self.visit(owner, certain)
            had_left, first = self._may_have_left, given[0].named_children[0]
            self._loop(next(iter(first.named_children), first), owner, _field(given[0], "body"), certain)
            self._may_have_left = had_left
        elif owner and method and owner.type == "identifier" and owner.text == b"tools":
            self.visit(arguments, certain)
            self.tools.add(method)
            is_made = certain and not self._may_have_left and len(self.calls) < MAX_STEPS
            values = (self._attempt(given[0]) if given else [{}]) if is_made else []
            self.calls += [ToolCall(method, value) for value in values]
            self.complete &= bool(values)
        else:
            self._visit_parts(node, [function, arguments], certain)
            self._may_have_left |= function.type == "identifier" and function.text == b"exit"

    def _loop(self, binding: Node, items: Node, body: Node, certain: bool) -> None:
        outer, self._values = self._values, dict(self._values)
        known = next(iter(self._attempt(items)), None) if certain else None
        if isinstance(known, list) and len(known) <= MAX_STEPS:
            for item in known:
                self._bind(binding, [item])
                self.visit(body, certain)
        else:
            self._bind(binding, [])
            self.visit(body, certain=False)
        self._values = outer

    def _bind(self, pattern: Node, value: list[Any]) -> None:
        """`value` has one item, or none if it is unknown. The pattern is `x`, `[x, y]` or `{x, y}`."""
        whole = next(iter(value), None)
        if not pattern.named_children:
            name = source_of(pattern)
            self._values.pop(name, None)
            self._values |= {name: whole} if value and name not in self._changed else {}
        for at, part in enumerate(pattern.named_children):
            if pattern.type == "array_pattern" and isinstance(whole, list) and pattern.children[2 * at + 1] == part:
                self._bind(part, whole[at : at + 1])
            else:
                is_field = isinstance(whole, dict) and part.type == "shorthand_property_identifier_pattern"
                self._bind(part, [whole.get(source_of(part))] if is_field and whole else [])

    def _attempt(self, node: Node) -> list[Any]:
        """Its value, or nothing."""
        try:
            return [self._value(node)]
        except _NotPlainError:
            return []

    def _spend(self, chars: int) -> None:
        self._nodes, self._chars = self._nodes - 1, self._chars - chars
        if self._nodes < 0 or self._chars < 0:
            raise _NotPlainError

    def _value(self, node: Node) -> Any:
        self._spend(0)
        match node.type:
            case "string":
                return _unescaped(source_of(node)[1:-1])
            case "template_string":
                return self._template(node, is_raw=False)
            case "number":
                digits = source_of(node).replace("_", "")
                return int(digits) if digits.isdigit() and len(digits) < 30 else digits
            case "array":
                return [self._value(part) for part in node.named_children if part.type != "comment"]
            case "object":
                return self._object(node)
            case "parenthesized_expression":
                return self._value(node.named_children[-1])
            case "binary_expression" if source_of(node.children[1]) == "+":
                return self._joined([self._value(_field(node, side)) for side in ("left", "right")], "")
            case "member_expression" | "subscript_expression":
                return self._member(node)
            case "call_expression":
                return self._result(_field(node, "function"), _field(node, "arguments"))
        return self._named(source_of(node))

    def _named(self, name: str) -> Any:
        if name not in self._values and name not in _WORDS:
            raise _NotPlainError
        value = self._values.get(name, _WORDS.get(name))
        self._spend(len(value if isinstance(value, str) else repr(value)))  # A few names can stand for much text.
        return value

    def _member(self, node: Node) -> Any:
        owner, index = self._value(_field(node, "object")), node.child_by_field_name("index")
        key = self._value(index) if index else source_of(node.child_by_field_name("property"))
        if isinstance(owner, dict) and isinstance(key, str):
            return owner.get(key)
        if isinstance(owner, list) and isinstance(key, int) and key < len(owner):
            return owner[key]
        raise _NotPlainError

    def _result(self, function: Node, arguments: Node) -> str:
        if function.text == b"String.raw" and arguments.type == "template_string":
            return self._template(arguments, is_raw=True)
        if source_of(function.child_by_field_name("property")) != "join" or arguments.named_child_count != 1:
            raise _NotPlainError
        return self._joined(self._value(_field(function, "object")), self._value(arguments.named_children[0]))

    def _joined(self, pieces: Any, glue: Any) -> str:
        if not isinstance(pieces, list) or not all(isinstance(piece, str) for piece in (glue, *pieces)):
            raise _NotPlainError
        self._spend(sum(len(piece) + len(glue) for piece in pieces))
        return str(glue.join(pieces))

    def _template(self, node: Node, is_raw: bool) -> str:
        source, start, position, pieces = node.text or b"", node.start_byte, 1, []
        for part in (*(part for part in node.named_children if part.type == "template_substitution"), None):
            literal = source[position : part.start_byte - start if part else -1].decode(errors="replace")
            pieces.append(literal if is_raw else _unescaped(literal))
            if part:
                value = self._value(part.named_children[-1])
                pieces.append(str(value) if type(value) is int else value)
                position = part.end_byte - start
        return self._joined(pieces, "")

    def _object(self, node: Node) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for part in (part for part in node.named_children if part.type != "comment"):
            key, given = (_field(part, "key"), _field(part, "value")) if part.type == "pair" else (part, part)
            name = self._value(key) if key.type == "string" else source_of(key)
            value = self._attempt(given) if key.type != "computed_property_name" else []
            if not value and name not in _INCIDENTAL:
                raise _NotPlainError
            fields |= {name: value[0]} if value else {}
        return fields


def _field(node: Node, name: str) -> Node:
    if (found := node.child_by_field_name(name)) is None:
        raise _NotPlainError
    return found


def _unescaped(body: str) -> str:
    if "\\" not in body:
        return body
    try:
        return str(STRICT.loads(f'"{body}"'))
    except ValueError:
        return str(scrub(_ESCAPE.sub(_escaped_char, body)))


def _escaped_char(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2] or escape[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])
