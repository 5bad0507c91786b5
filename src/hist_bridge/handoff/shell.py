"""A command line, taken apart far enough to tell what ran. Nothing is expanded, and no input is an error."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from operator import itemgetter

_MAX_HEREDOCS = 50
_MAX_CHARS = 50_000
# Every closing mark is optional, so that an unclosed one never makes the search start again.
_PARENS = r"\((?:[^()]++|\((?:[^()]++|\([^()]*+\)?)*+\)?)*+\)?"
_DOUBLE = rf'"(?:[^"\\$]++|\\.|\${_PARENS}|\$)*+"?'
_TOKEN = re.compile(
    r"[^\S\n]*+(?:\\\r?\n|#[^\n]*+"
    r"|(?P<redirect>\d?>&[\d-]|&>>?|\d?>[>|]?(?!\()|<<<|<<|<(?!\())"
    r"|(?P<operator>&&|\|\||\|&?|[;&\n()])"
    rf"""|(?P<word>(?:[^\s'"\\;&|<>()`$]++|'[^']*+'?|{_DOUBLE}|\\[^\n]|[$<>]{_PARENS}|\$|`[^`]*+`?)++)|.|$)""",
    re.DOTALL,
)
_QUOTED = re.compile(rf"""'([^']*+)'?|({_DOUBLE})|\\([ '"()$;&|<>*!`])""", re.DOTALL)
_SYNTAX = re.compile(r"""['"\\;&|<>()`#\n]""")
_ESCAPED = re.compile(r'\\(["$`\\])')
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]{0,4}\\?(['"]?)([A-Za-z_][\w-]{0,40})\1""")
_CAT_HEREDOC = re.compile(r"\$\(\s*cat <<(\d{1,3})\s*\)")
_OPENERS = frozenset({"if", "while", "until", "for", "case"})
_CLOSERS = frozenset({"fi", "done", "esac"})
_KEYWORDS = _OPENERS | _CLOSERS | {"then", "else", "elif", "do", "{", "}", "!"}


@dataclass(slots=True)
class Command:
    words: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)  # Where its standard output is redirected.
    heredoc: str = ""


@dataclass(slots=True)
class Pipeline:
    commands: list[Command]
    text: str  # As typed, but for the bodies of heredocs.
    then: str  # What joins it to the next: "&&", "||", ";" or "&".
    conditional: bool  # Inside an `if` or a loop.
    depth: int  # Of subshells.


def parse(line: str) -> list[Pipeline]:
    if not _SYNTAX.search(line) and (words := line[:_MAX_CHARS].split()) and words[0] not in _KEYWORDS:
        return [Pipeline([Command(words)], line.strip(), ";", False, 0)]
    line, bodies = _lift_heredocs(line) if "<<" in line else (line, [])
    return _Parser(line[:_MAX_CHARS], bodies).run()


def _lift_heredocs(line: str) -> tuple[str, list[str]]:
    """Each body is taken out, since its quotes need not balance, and its delimiter becomes its number."""
    bodies: list[str] = []
    position = 0
    for _ in range(_MAX_HEREDOCS):
        found = _HEREDOC.search(line, position)
        if not found or (start := line.find("\n", found.end())) < 0:
            break
        position = found.end()
        if end := _terminator(line, found[2], start):
            bodies.append(line[start + 1 : end[0]])
            line = f"{line[: found.start()]}<<{len(bodies) - 1}{line[found.end() : start]}{line[end[1] :]}"
            position = found.start() + 2
    return line, bodies


def _terminator(line: str, delimiter: str, start: int) -> tuple[int, int] | None:
    for opening in (f"\n{delimiter}", f"\n\t{delimiter}"):
        at = start - 1
        while (at := line.find(opening, at + 1)) >= 0:
            if line[(end := at + len(opening)) : end + 1] in ("", "\n", "\r", ")"):
                return at, end
    return None


def _unquote(found: re.Match[str]) -> str:
    if found[2]:
        inner = found[2][1:].removesuffix('"')
        return _ESCAPED.sub(itemgetter(1), inner) if "\\" in inner else inner
    return found[1] or found[3] or ""


class _Parser:
    def __init__(self, line: str, bodies: list[str]) -> None:
        self._line, self._bodies = line, bodies
        self._pipelines: list[Pipeline] = []
        self._commands = [Command()]
        self._start = self._end = -1
        self._blocks = self._depth = 0

    def run(self) -> list[Pipeline]:
        redirect = ""
        for token in _TOKEN.finditer(self._line):
            kind = token.lastgroup
            if kind == "operator":
                self._operator(token[kind])
            elif kind:
                if self._start < 0:
                    self._start = token.start(kind)
                self._end = token.end()
                if kind == "redirect":
                    redirect = "" if ">&" in token[kind] else token[kind]
                else:
                    self._word(token[kind], redirect)
                    redirect = ""
        self._finish(";")
        return self._pipelines

    def _word(self, word: str, redirect: str) -> None:
        command = self._commands[-1]
        if not command.words and word in _KEYWORDS:
            self._blocks = max(0, self._blocks + (word in _OPENERS) - (word in _CLOSERS))
            if word not in ("for", "case"):
                self._start = -1 if len(self._commands) == 1 else self._start
                return
        if "'" in word or '"' in word or "\\" in word:
            word = _QUOTED.sub(_unquote, word)
        if not redirect:
            held = _CAT_HEREDOC.fullmatch(word) if self._bodies else None
            command.words.append(self._body(held[1]) if held else word)
        elif redirect == "<<":
            command.heredoc = self._body(word)
        elif redirect[0] in ">&1":
            command.writes.append(word)

    def _body(self, number: str) -> str:
        return next((body for index, body in enumerate(self._bodies) if str(index) == number), "")

    def _operator(self, operator: str) -> None:
        if operator in ("|", "|&"):
            self._commands.append(Command())
        elif operator in "()":
            self._finish(";")
            self._depth = max(0, self._depth + (1 if operator == "(" else -1))
        elif operator != "\n":
            if not self._finish(operator) and self._pipelines:
                self._pipelines[-1].then = operator  # It follows a subshell or a block.
        elif self._commands[-1].words or self._commands[-1].writes:
            self._finish(";")

    def _finish(self, then: str) -> bool:
        commands = [command for command in self._commands if command.words or command.writes]
        if commands:
            text = self._line[self._start : self._end]
            self._pipelines.append(Pipeline(commands, text, then, self._blocks > 0, self._depth))
        self._commands, self._start = [Command()], -1
        return bool(commands)
