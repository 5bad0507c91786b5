"""Reads a line of bash, zsh or sh."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from hist_bridge.grammars import parse_tree, source_of
from hist_bridge.shell import syntax
from hist_bridge.shell.syntax import Branch, Node, Pipeline, Redirected, Repeated, Sequence, SimpleCommand, Subshell

if TYPE_CHECKING:
    from tree_sitter import Node as Parsed

_MAX_HEREDOCS = 50
_MAX_UNROLLED = 12
_MAX_COMMANDS = 400
_MAX_VALUE_CHARS = 2000
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]{0,4}\\?(['"]?)([A-Za-z_][\w.-]{0,40})\1""")
_LIFTED = re.compile(r"<?__heredoc(\d{1,2})__")
_CAT_HEREDOC = re.compile(r"\$\(\s*cat\s*<(__heredoc\d{1,2}__)\s*\)")
_VARIABLE = re.compile(r"\$(\w+|@)|\$\{(\w+)\}")
_ESCAPED = re.compile(r"\\(\W)")  # Letters keep their backslash: under Git Bash, agents type Windows paths.
_ESCAPED_IN_QUOTES = re.compile(r'\\(["$`\\])|\\\n')
_PLAIN = re.compile(r"[\w./-]+(?: [\w ./:=,@+*~^-]*)?")
# tree-sitter-bash 0.25 passes what follows a brace to `isdigit`, which can crash the process on a wide character.
_WIDE_AFTER_BRACE = re.compile(r"\{[0-9.]*(?=[^\0-\x7f])")
_SPACER = "__spacer__"
_JUMP = re.compile(r"\b(?:break|continue|return)\b")
_REDIRECTS = ("file_redirect", "herestring_redirect")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


def parse_posix(line: str) -> Node:
    source, heredocs = _lift_heredocs(line) if "<<" in line else (line, [])
    if not source.isascii():
        source = _WIDE_AFTER_BRACE.sub(rf"\g<0>{_SPACER}", source)
    is_small = len(source) <= syntax.MAX_CHARS and source.count("<<") <= _MAX_HEREDOCS
    root = parse_tree("bash", source) if is_small else None
    return _PosixReader(heredocs).block(root.children) if root else SimpleCommand([], line)


def parse_cmd(line: str) -> Node:
    """What agents write for cmd.exe differs from sh in little but its slashes and its separator."""
    line = re.sub(r"(?i)(?<= )/[a-z](?= |$)", "", line).replace("\\", "/")
    return parse_posix(re.sub(r"(?<![&>])&(?!&)", ";", re.sub(r"%(\w+)%", r"${\1}", line)))


def _lift_heredocs(line: str) -> tuple[str, list[str]]:
    """The grammar misreads what follows a heredoc on its line, so each becomes the name of an input file."""
    heredocs: list[str] = []
    position = 0
    for _ in range(_MAX_HEREDOCS):
        found = _HEREDOC.search(line, position)
        if not found or (start := line.find("\n", found.end())) < 0:
            break
        position = found.end()
        if end := re.compile(rf"\n\t*{re.escape(found[2])}(?=\r?\n|\)|\Z)").search(line, start):
            lifted = f"<__heredoc{len(heredocs)}__"
            heredocs.append(line[start + 1 : end.start()])
            line = line[: found.start()] + lifted + line[found.end() : start] + line[end.end() :]
            position = found.start()
    return line, heredocs


class _PosixReader:
    def __init__(self, heredocs: list[str]) -> None:
        self._heredocs = heredocs
        self._variables = {"HOME": "~", "TMPDIR": syntax.TEMPORARY, "TEMP": syntax.TEMPORARY}
        self._functions: dict[str, Parsed] = {}
        self._substitutions: list[Node] = []  # Met in the words of the command being read.
        self._commands = 0

    def block(self, children: list[Parsed]) -> Node:
        items: list[Node] = []
        for child in children:
            if child.type == "&" and items:
                items[-1] = Subshell(items[-1], in_background=True)
            elif child.is_named and child.type != "comment":
                items.append(self._statement(child))
        return items[0] if len(items) == 1 else Sequence(items)

    def _statement(self, node: Parsed) -> Node:
        match node.type:
            case "command":
                return self._command(node, [])
            case "list" | "pipeline" | "redirected_statement" | "negated_command":
                return self._chain(node)
            case "variable_assignment" | "variable_assignments" | "declaration_command":
                return self._assignments(node)
            case "subshell":
                return Subshell(self._apart(node.children))
            case "compound_statement" if node.children[0].type == "{":
                return self.block(node.children)
            case "if_statement":
                return self._if(node.children)
            case "for_statement":
                return self._for(node)
            case "while_statement" | "c_style_for_statement" | "case_statement" | "case_item" | "do_group":
                parts = [child for child in node.named_children if child.child_count]
                return Repeated(self._apart(parts))
            case "function_definition":
                self._functions[source_of(node.child_by_field_name("name"))] = node.named_children[-1]
                return syntax.SUCCESS
        return SimpleCommand(["test"], self._text(source_of(node)))

    def _apart(self, children: list[Parsed]) -> Node:
        """Code that may not run: afterwards, the variables that it sets have no known value."""
        before = dict(self._variables)
        body = self.block(children)
        self._variables = dict(before.items() & self._variables.items())
        return body

    def _chain(self, node: Parsed) -> Node:
        """The grammar hangs a redirection, and a pipe after it, on the whole list before it. So regroup them."""
        links: list[tuple[str, list[tuple[Parsed, list[Parsed]]], list[bool]]] = [("", [], [])]
        pending = [node]
        while pending:
            part = pending.pop()
            kind, stages = part.type, links[-1][1]
            if kind in ("list", "pipeline", "redirected_statement", "negated_command"):
                pending += reversed(part.children)
            elif kind in ("&&", "||"):
                links.append((kind, [], []))
            elif kind == "!":
                links[-1][2].append(True)
            elif kind in _REDIRECTS and stages:
                stages[-1][1].append(part)
            elif part.is_named and kind != "comment":
                stages.append((part, []))
        chain: Node = syntax.SUCCESS
        for operator, stages, negations in links:
            nodes = [self._stage(*stage) for stage in stages]
            link = nodes[0] if len(nodes) == 1 else Pipeline(nodes)
            link = Branch(link, syntax.FAILURE, syntax.SUCCESS) if negations else link
            chain = syntax.joined(chain, operator, link) if operator else link
        return chain

    def _stage(self, node: Parsed, redirects: list[Parsed]) -> Node:
        if node.type == "command":
            return self._command(node, redirects)
        if node.type in _REDIRECTS:
            return self._redirected(SimpleCommand([":"], self._text(source_of(node))), [node, *redirects], [])
        return self._redirected(self._statement(node), redirects, [])

    def _command(self, node: Parsed, redirects: list[Parsed]) -> Node:
        self._commands += 1
        if self._commands > _MAX_COMMANDS:
            raise RecursionError
        outer, self._substitutions = self._substitutions, []
        text = source_of(node)
        words = text.split() if _PLAIN.fullmatch(text) else []
        for child in () if words else node.named_children:
            kind = child.type
            if kind in _REDIRECTS:
                redirects = [*redirects, child]
            elif kind != "variable_assignment":
                words += self._words(child.children[0] if kind == "command_name" else child)
        body = self._call(words) if words and words[0] in self._functions else SimpleCommand(words, self._text(text))
        body = self._redirected(body, redirects, words)
        earlier, self._substitutions = self._substitutions, outer
        return Sequence([*earlier, body]) if earlier else body

    def _redirected(self, body: Node, redirects: list[Parsed], words: list[str]) -> Node:
        """Words after a redirection's target are the command's, and are added to `words`."""
        if not redirects:
            return body
        result = Redirected(body)
        for redirect in redirects:
            if redirect.text == b"2>&1":
                result.stderr = syntax.TO_STDOUT
                continue
            operator = "".join(source_of(c) for c in redirect.children if not c.is_named or c.type == "file_descriptor")
            operands = [c for c in redirect.named_children if c.type != "file_descriptor"]
            if not operands:
                continue
            target = self._value(operands[0])
            words += map(self._value, operands[1:])
            if operator == "<<<":
                result.stdin = target
            elif operator == "<":
                result.stdin = self._heredoc_body(source_of(operands[0])) or result.stdin
            elif operator in ("2>", "2>>"):
                result.stderr = syntax.NOWHERE
            elif operator in (">", ">>", ">|", "1>", "1>>", "&>", "&>>"):
                result.stdout = syntax.NOWHERE if target.lower() == "nul" else target
                result.stderr = syntax.TO_STDOUT if operator[0] == "&" else result.stderr
        return result

    def _call(self, words: list[str]) -> Node:
        body = self._functions.pop(words[0])  # So that one that calls itself is read once.
        before = dict(self._variables)
        self._variables |= {str(at): word for at, word in enumerate(words)} | {"@": " ".join(words[1:])}
        node = self._apart([body])
        self._functions[words[0]] = body
        self._variables = dict(before.items() & self._variables.items())
        return Repeated(node) if _JUMP.search(source_of(body)) else node

    def _assignments(self, node: Parsed) -> Node:
        outer, self._substitutions = self._substitutions, []
        for each in [node] if node.type == "variable_assignment" else node.named_children:
            name, given = source_of(each.child_by_field_name("name")), each.child_by_field_name("value")
            value = self._value(given) if given else ""
            if "$" in value or value[:1] in "(`" or len(value) > _MAX_VALUE_CHARS or f"{name}+=" in source_of(each):
                self._variables.pop(name, None)
            else:
                self._variables[name] = value
        ran, self._substitutions = self._substitutions, outer
        return Sequence([*ran, syntax.SUCCESS] if node.type == "declaration_command" else ran)

    def _if(self, children: list[Parsed]) -> Node:
        """From the children of an `if` or an `elif`, and the clauses after it."""
        kinds = [child.type for child in children]
        then = kinds.index("then")
        end = next((at for at, kind in enumerate(kinds) if kind in ("elif_clause", "else_clause")), len(kinds))
        condition, body = self.block(children[:then]), self._apart(children[then:end])
        if end == len(kinds):
            return Branch(condition, body, syntax.SUCCESS)
        rest = children[end].children + children[end + 1 :]
        return Branch(condition, body, self._if(rest) if kinds[end] == "elif_clause" else self._apart(rest))

    def _for(self, node: Parsed) -> Node:
        """A loop over a few plain words is written out."""
        name, body = source_of(node.child_by_field_name("variable")), node.named_children[-1]
        values = [word for value in node.children_by_field_name("value") for word in self._words(value)]
        self._variables.pop(name, None)
        is_plain = 0 < len(values) <= _MAX_UNROLLED and not re.search(r"[$*?`{]", "".join(values))
        if not is_plain or _JUMP.search(source_of(body)) or self._commands > _MAX_COMMANDS // 4:
            return Repeated(self._apart(body.children))
        rounds = []
        for value in values:
            self._variables[name] = value
            rounds.append(self.block(body.children))
        return Sequence(rounds)

    def _words(self, node: Parsed) -> list[str]:
        value = self._value(node)
        return value.split() if node.type in ("simple_expansion", "expansion") or node.text == b'"$@"' else [value]

    def _value(self, node: Parsed) -> str:
        kind, text = node.type, source_of(node)
        if kind == "word":
            return (_ESCAPED.sub(r"\1", text) if "\\" in text else text).replace(_SPACER, "")
        if kind == "raw_string":
            return self._restored(text[1:-1])
        if kind == "ansi_c_string":
            return self._restored(text[2:-1]).replace("\\n", "\n").replace("\\'", "'")
        if kind == "concatenation":
            return "".join(map(self._value, node.children))
        if kind == "string":
            return self._string(node)
        return self._substituted(node, text) if kind in _SUBSTITUTIONS else self._expanded(text)

    def _string(self, node: Parsed) -> str:
        source, start, position, parts = node.text or b"", node.start_byte, 1, []
        for child in (*(child for child in node.named_children if child.type != "string_content"), None):
            literal = source[position : child.start_byte - start if child else -1].decode(errors="replace")
            parts.append(self._restored(_ESCAPED_IN_QUOTES.sub(r"\1", literal) if "\\" in literal else literal))
            if child:
                parts.append(self._value(child))
                position = child.end_byte - start
        return "".join(parts)

    def _substituted(self, node: Parsed, text: str) -> str:
        if found := _CAT_HEREDOC.fullmatch(text.strip()):
            return self._heredoc_body(found[1])
        if text.startswith(("$(mktemp", "`mktemp")):
            return f"{syntax.TEMPORARY}/tmp.XXXXXX"
        inner = self._apart(node.children) if node.named_child_count else syntax.EITHER
        self._substitutions.append(syntax.captured(inner))
        return text

    def _expanded(self, text: str) -> str:
        if "$" not in text:
            return text
        return _VARIABLE.sub(lambda found: self._variables.get(found[1] or found[2], found[0]), text)

    def _text(self, source: str) -> str:
        return self._restored(self._expanded(source))

    def _heredoc_body(self, name: str) -> str:
        found = _LIFTED.fullmatch(name)
        return self._heredocs[int(found[1])] if found and int(found[1]) < len(self._heredocs) else ""

    def _restored(self, text: str) -> str:
        if "__" not in text:
            return text
        text = text.replace(_SPACER, "")
        return _LIFTED.sub(lambda found: f"<<'EOF'\n{self._heredoc_body(found[0])}\nEOF", text)
