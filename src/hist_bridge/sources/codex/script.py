"""The tool calls that a code-mode script plainly makes. Its JavaScript is read, never run."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from hist_bridge.storage.fields import scrub

MAX_STEPS = 200
_MAX_DEPTH = 12
_MAX_VALUE_CHARS = 16 << 20

_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
_NAME = r"[A-Za-z_$][\w$]*+"
_BINDING = rf"{_NAME}|\[[\w$, ]{{1,200}}\]|\{{[\w$, ]{{1,200}}\}}"
_LANDMARK = re.compile(
    rf"{_STRING}|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+"
    rf"|tools(?:\.(?P<tool>{_NAME})(?P<open>\()?|\[)"
    rf"|const\s++(?P<constant>{_NAME})\s*+=(?![=>])"
    rf"|for\s*+\(\s*+(?:const|let)\s*+(?P<each>{_BINDING})\s*+of\b"
    rf"|(?P<branch>(?:if|for|while|switch|function|catch)(?![\w$])|=>|&&|\|\||\?(?!\.))"
    rf"|(?P<list>{_NAME})\.(?:(?:map|forEach)\(\s*+(?:async\s*+)?\(?(?P<item>{_BINDING})(?:,\s*+\w++)?\)?\s*+=>"
    rf"|(?:push|pop|shift|unshift|splice)\()|{_NAME}",
    re.DOTALL,
)
_TOKEN = re.compile(
    rf"(?:\s++|//[^\n]*+)*+(?:(String\.raw)?({_STRING})|({_NAME})|(-?\d[\d_.]{{0,30}})|(.)|$)", re.DOTALL
)
_ONLY_CALL = re.compile(r'(?:const \w+ ?= ?|text\()?await tools\.(\w+)\((?=\{")')
_SIMPLE_FIELD = re.compile(r'[\s,]*+(\w++): ?("(?:[^"\\\n]++|\\.)*+"|0|[1-9]\d{0,14})(?=[,}]|\s+\})')
_ESCAPE = re.compile(
    r"\\(?:u\{(10[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL
)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_TEMPLATE_PIECE = re.compile(rf"((?:[^\\$]++|\\.|\$(?!\{{))++)|\$\{{(?:({_NAME})\}})?", re.DOTALL)
_MEMBER = re.compile(rf"\.(?!join\()({_NAME})|\[(\d{{1,3}})\]")
_INCIDENTAL = ("workdir", "yield_time_ms", "max_output_tokens")  # The command is plain without them.
_WORDS = {"true": True, "false": False, "null": None, "undefined": None}
_JOIN = re.compile(r"\s*+\.join\(")
_END = re.compile(r"[ \t]*+(?:[;,)\]}]|//|$|\r?\n(?!\s*+[.+?\[(|&]))")
_PLUS = re.compile(r"\s*+\+")


class Step(NamedTuple):
    tool: str
    arguments: Any


class Reading(NamedTuple):
    steps: list[Step]  # Those that are made unless the script fails first, in order.
    complete: bool  # Whether the script can make no other call.
    tools: set[str]  # Every tool that it names.


class _NotPlainError(Exception):
    """Only running the script would give this value."""


def read_script(source: str) -> Reading:
    # Most scripts are one call whose argument is written out.
    if (call := _ONLY_CALL.match(source)) and source.find("tools", end := call.end()) < 0:
        literal = source[end : source.rfind("})") + 1]
        with suppress(orjson.JSONDecodeError):
            return Reading([Step(call[1], orjson.loads(literal))], True, {call[1]})
    return _Reader(source).read()


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source
        self._at = 0
        self._values: dict[str, Any] = {}
        self._rounds: list[dict[str, Any]] = []  # The values of a loop's variables, each time round.
        self._used_loop = False
        self._branched = False
        self._budget = 20_000  # Tokens, so that no script takes long.

    def read(self) -> Reading:
        steps: list[Step] = []
        tools: set[str] = set()
        complete = True
        while found := _LANDMARK.search(self._source, self._at):
            self._at = found.end()
            if found.lastgroup is None:
                complete = complete and found[0] != "tools["
            elif tool := found["tool"]:
                tools.add(tool)
                made = self._steps(tool) if found["open"] and len(steps) < MAX_STEPS else []
                steps += made
                complete = complete and bool(made)
            elif not self._branched:
                self._follow(found)
        return Reading(steps, complete, tools)

    def _follow(self, found: re.Match[str]) -> None:
        if name := found["constant"]:
            self._values.pop(name, None)
            for value in self._attempt():
                if not self._used_loop:
                    self._values[name] = value
        elif name := found["each"]:
            self._enter_loop(name, next(iter(self._attempt()), None))
        elif name := found["item"]:
            self._enter_loop(name, self._values.get(found["list"]))
        elif name := found["list"]:
            self._values.pop(name, None)
        else:
            self._branched = True

    def _enter_loop(self, binding: str, items: object) -> None:
        if isinstance(items, list) and 0 < len(items) <= MAX_STEPS and not self._rounds:
            self._rounds = [_bound(binding, item) for item in items]
            if all(values.keys() == self._rounds[0].keys() for values in self._rounds):
                self._values |= self._rounds[0]
                return
        self._branched = True

    def _steps(self, tool: str) -> list[Step]:
        if self._branched:
            return []
        if self._source.startswith(")", self._at):
            return [Step(tool, {})]
        start = self._at
        values = self._attempt()
        if self._used_loop and values:
            for variables in self._rounds[1:]:
                self._values |= variables
                self._at = start
                values += self._attempt()
            # Where the loop ends is not known, so neither is the order of what follows.
            self._branched = True
            values = values if len(values) == len(self._rounds) else []
        return [Step(tool, value) for value in values]

    def _attempt(self) -> list[Any]:
        """The value that starts here, or nothing."""
        start, self._used_loop = self._at, False
        try:
            return [self._expression(self._token(), 0)]
        except _NotPlainError:
            self._at = start
            return []

    def _token(self) -> re.Match[str]:
        token = _TOKEN.match(self._source, self._at)
        self._budget -= 1
        if token is None or self._budget < 0:
            raise _NotPlainError
        self._at = token.end()
        return token

    def _skip(self, pattern: re.Pattern[str]) -> bool:
        if found := pattern.match(self._source, self._at):
            self._at = found.end()
        return found is not None

    def _expression(self, token: re.Match[str], depth: int) -> Any:
        value = self._value(token, depth)
        while not _END.match(self._source, self._at):
            if isinstance(value, list) and self._skip(_JOIN):
                glue, pieces = self._value(self._token(), depth + 1), value
                if self._token()[5] != ")":
                    raise _NotPlainError
            elif self._skip(_PLUS):
                glue, pieces = "", [value, self._value(self._token(), depth + 1)]
            else:
                raise _NotPlainError
            if not all(isinstance(piece, str) for piece in (glue, *pieces)):
                raise _NotPlainError
            self._spend(sum(len(piece) + len(glue) for piece in pieces))
            value = glue.join(pieces)
        return value

    def _spend(self, chars: int) -> None:
        self._budget -= chars * 20_000 // _MAX_VALUE_CHARS
        if self._budget < 0:
            raise _NotPlainError

    def _value(self, token: re.Match[str], depth: int) -> Any:
        raw, quoted, name, number, sign = token.groups()
        if quoted:
            if quoted[0] == "`" and "${" in quoted:
                return self._template(_inside_quotes(quoted), bool(raw))
            return _inside_quotes(quoted) if raw else _unescaped(_inside_quotes(quoted))
        if name:
            return self._member(self._named(name))
        if number:
            digits = number.replace("_", "")
            return int(digits) if digits.lstrip("-").isdigit() else digits
        if sign == "{" and depth < _MAX_DEPTH:
            return self._object(depth + 1)
        if sign == "[" and depth < _MAX_DEPTH:
            return self._array(depth + 1)
        raise _NotPlainError

    def _named(self, name: str) -> Any:
        if name in _WORDS:
            return _WORDS[name]
        if name not in self._values:
            raise _NotPlainError
        self._used_loop |= bool(self._rounds) and name in self._rounds[0]
        value = self._values[name]
        # A few names can stand for a great deal of text.
        self._spend(len(value) if isinstance(value, str) else len(repr(value)))
        return value

    def _member(self, value: Any) -> Any:
        while found := _MEMBER.match(self._source, self._at):
            self._at = found.end()
            if found[1] and isinstance(value, dict):
                value = value.get(found[1])
            elif found[2] and isinstance(value, list) and int(found[2]) < len(value):
                value = value[int(found[2])]
            else:
                raise _NotPlainError
        return value

    def _template(self, body: str, raw: bool) -> str:
        pieces = []
        for found in _TEMPLATE_PIECE.finditer(body):
            piece = (found[1] if raw else _unescaped(found[1])) if found[1] else self._named(found[2] or "")
            if type(piece) not in (str, int):
                raise _NotPlainError
            pieces.append(str(piece))
        return "".join(pieces)

    def _array(self, depth: int) -> list[Any]:
        items = []
        while (token := self._token())[5] != "]":
            if token[5] != ",":
                items.append(self._expression(token, depth))
        return items

    def _object(self, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        while simple := _SIMPLE_FIELD.match(self._source, self._at):
            key, literal = simple.groups()
            fields[key], self._at = _unescaped(literal[1:-1]) if literal[0] == '"' else int(literal), simple.end()
            self._spend(len(literal))
        while (token := self._token())[5] != "}":
            if token[5] == ",":
                continue
            key = token[3] or (token[2] and _unescaped(_inside_quotes(token[2])))
            if not key:
                raise _NotPlainError
            if self._source.startswith(":", self._at):
                self._at += 1
                token = self._token()
            try:
                fields[key] = self._expression(token, depth)
            except _NotPlainError:
                if key not in _INCIDENTAL:
                    raise
                self._pass_over(token)
        return fields

    def _pass_over(self, token: re.Match[str]) -> None:
        """Go to the end of the value that starts with `token`."""
        self._at, depth = token.end(), 0
        while depth or token[5] not in (",", "}"):
            depth += (token[5] in ("(", "[", "{")) - (token[5] in (")", "]", "}"))
            token = self._token()
        self._at = token.start()


def _bound(binding: str, item: Any) -> dict[str, Any]:
    """The variables that `x`, `[x, y]` or `{x, y}` makes of an item."""
    names = [name.strip() for name in binding[1:-1].split(",")]
    if binding[0] == "[":
        return dict(zip(names, item, strict=False)) if isinstance(item, list) else {}
    if binding[0] == "{":
        return {name: item.get(name) for name in names} if isinstance(item, dict) else {}
    return {binding: item}


def _inside_quotes(literal: str) -> str:
    if len(literal) < 2 or literal[-1] != literal[0]:
        raise _NotPlainError
    return literal[1:-1]


def _unescaped(body: str) -> str:
    if "\\" not in body:
        return body
    try:
        return str(orjson.loads(f'"{body}"'))
    except orjson.JSONDecodeError:
        return str(scrub(_ESCAPE.sub(_escaped_char, body)))


def _escaped_char(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2] or escape[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])
