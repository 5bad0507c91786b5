"""Reads a line of bash, zsh or sh."""

import re

from tree_sitter import Node as Parsed

from hist_bridge.grammars import parse_bash, source_of
from hist_bridge.redact import mask
from hist_bridge.shell import syntax
from hist_bridge.shell.syntax import Branch, Exit, Node, Pipeline, Redirected, Repeated, SimpleCommand, Subshell

_MAX_HEREDOCS, _MAX_COMMANDS = 50, 400
_HEREDOC = re.compile(r"""<<(?<!<<<)-?[ \t]{0,4}\\?(['"]?)([A-Za-z_][\w.-]{0,40})\1""")
_LIFTED = re.compile(r"<?(__heredoc\d{1,2}__)")
_CAT_HEREDOC = re.compile(r"\s*\$\(\s*cat\s*<(__heredoc\d{1,2}__)\s*\)")
_VARIABLE, _QUOTED = re.compile(r"\$(\w+|@)|\$\{(\w+)\}"), re.compile(r"""('[^']*')|"(?:[^"\\]|\\.)*"?|[^'"]+""")
_ESCAPED = re.compile(r"\\(\W)")  # Letters keep their backslash: under Git Bash, agents type Windows paths.
_ESCAPED_IN_QUOTES = re.compile(r'\\(["$`\\])|\\\n')
_PLAIN = re.compile(r"[\w./-]+(?: [\w ./:=,@+*~^-]*)?")
# tree-sitter-bash 0.25 passes what follows a brace to `isdigit`, which can crash the process on a wide character.
_WIDE_AFTER_BRACE, _SPACER = re.compile(r"\{[0-9.]*(?=[^\0-\x7f])"), "__spacer__"
_MADE_UP_PATH = f"{syntax.TEMPORARY}/tmp.XXXXXX"  # Stands for what `mktemp` gave.
_CMD_OWN = re.compile(r"(?i)\b(?:[rc]d|del|rmdir|copy|move|timeout) [^&|]*")  # Their switches would pass for operands.
_REDIRECTS, _EXPANSIONS = ("file_redirect", "herestring_redirect"), ("simple_expansion", "expansion")
_SETTERS = ("variable_assignment", "variable_assignments", "declaration_command")
_CHAINS = ("list", "pipeline", "redirected_statement", "negated_command")


def parse_posix(line: str) -> Node:
    reader = _PosixReader()
    source = _WIDE_AFTER_BRACE.sub(lambda found: found[0] + _SPACER, reader.lift_heredocs(line))
    is_small = len(source) <= syntax.MAX_CHARS and source.count("<<") <= _MAX_HEREDOCS
    root = parse_bash(source) if is_small else None
    return reader.block(root.children) if root else SimpleCommand([], line)


def parse_cmd(line: str) -> Node:
    """What agents write for cmd.exe differs from sh in little but its slashes and its separator."""
    line = _CMD_OWN.sub(lambda found: re.sub(r"(?i) /[a-z](?= |$)", "", found[0]), line).replace("\\", "/")
    return parse_posix(re.sub(r"(?<![&>])&(?!&)", ";", re.sub(r"%(\w+)%", r"${\1}", line)))


class _PosixReader:
    def __init__(self) -> None:
        self._heredocs: dict[str, str] = {}
        self._variables = {"HOME": "~", "TMPDIR": syntax.TEMPORARY, "TEMP": syntax.TEMPORARY}
        self._functions: dict[str, Parsed] = {}
        self._substitutions: list[Node] = []  # Met in the words of the command being read.
        self._commands = 0

    def lift_heredocs(self, line: str) -> str:
        """The grammar misreads what follows a heredoc on its line, so each becomes the name of an input file."""
        position = 0
        for number in range(_MAX_HEREDOCS):
            if not (found := _HEREDOC.search(line, position)) or (start := line.find("\n", found.end())) < 0:
                break
            position, name = found.start() + 2, f"__heredoc{number}__"
            if end := re.compile(rf"\n\t*{re.escape(found[2])}(?=\r?\n|\)|\Z)").search(line, start):
                self._heredocs[name] = line[start + 1 : end.start()]
                line = f"{line[: found.start()]}<{name}{line[found.end() : start]}{line[end.end() :]}"
        return line

    def block(self, children: list[Parsed]) -> Node:
        items: list[Node] = []
        for child in children:
            if child.type == "&" and items:
                items[-1] = Subshell(items[-1], in_background=True)
            elif child.is_named and child.type != "comment":
                items.append(self._statement(child))
        return items

    def _statement(self, node: Parsed) -> Node:
        match node.type:
            case kind if kind == "command" or kind in _CHAINS:
                return self._chain(node)
            case kind if kind in _SETTERS:
                return self._assignments(node)
            case "subshell":
                return Subshell(self._apart(node.children))
            case "compound_statement" if node.children[0].type == "{":
                return self.block(node.children)
            case "if_statement":
                return self._if(node.children)
            case "for_statement":
                name = source_of(node.child_by_field_name("variable"))
                return Repeated(self._apart(node.named_children[-1].children, {name: ""}))
            case "while_statement" | "c_style_for_statement" | "case_statement" | "case_item" | "do_group":
                return Repeated(self._apart([child for child in node.named_children if child.child_count]))
            case "function_definition":
                self._functions[source_of(node.child_by_field_name("name"))] = node.named_children[-1]
                return Exit.SUCCESS
        return Subshell(Exit.EITHER)  # Such as `[ -f a ]`, on whose failure `set -e` stops too.

    def _apart(self, children: list[Parsed], given: dict[str, str] | None = None) -> Node:
        """Code that may not run: afterwards, the variables that it sets have no known value."""
        before, self._variables = self._variables, self._variables | (given or {})
        body = self.block(children)
        self._variables = dict(before.items() & self._variables.items())
        return body

    def _chain(self, node: Parsed) -> Node:
        """The grammar hangs a redirection, and a pipe after it, on the whole list before it. So regroup them."""
        links: list[tuple[list[str], list[list[Parsed]]]] = [([], [])]  # Operators, and stages with their redirections.
        pending = [node]
        while pending:
            part, (operators, stages) = pending.pop(), links[-1]
            if part.type in _CHAINS:
                pending += reversed(part.children)
            elif part.type in ("&&", "||"):
                links.append(([part.type], []))
            elif part.type == "!":
                operators.append("!")
            elif part.type in _REDIRECTS and stages:
                stages[-1].append(part)
            elif part.is_named and part.type != "comment":
                stages.append([part])
        chain: Node | None = None
        for operators, stages in links:
            # `[ -f b ] && F=b` may set nothing. Within the chain, or after a mere `cd`, the value can be relied on.
            is_optional = "||" in operators or (chain and stages is links[-1][1] and source_of(node)[:3] != "cd ")
            nodes = [self._apart(e) if is_optional and e[0].type in _SETTERS else self._stage(*e) for e in stages]
            link = nodes[0] if len(nodes) == 1 else Pipeline(nodes)
            link = Branch(link, Exit.FAILURE, Exit.SUCCESS) if "!" in operators else link
            chain = link if chain is None else syntax.joined(chain, operators[0], link)
        return chain or []

    def _stage(self, node: Parsed, *more: Parsed) -> Node:
        self._commands += 1
        if self._commands > _MAX_COMMANDS:
            raise RecursionError
        outer, self._substitutions = self._substitutions, []
        text, redirects = source_of(node), [*more]
        words = text.split() if _PLAIN.fullmatch(text) else []
        for child in node.named_children if node.type == "command" and not words else ():
            if child.type in _REDIRECTS:
                redirects.append(child)
            elif child.type != "variable_assignment":
                value = self._value(word := child.children[0] if child.type == "command_name" else child)
                words += value.split() if word.type in _EXPANSIONS or word.text == b'"$@"' else [value]
        filled = _QUOTED.sub(lambda found: found[1] or self._expanded(found[0]), text) if "$" in text else text
        is_as_typed = filled == text or _MADE_UP_PATH in filled or re.search(r"\$\{?(?:HOME|TMPDIR|TEMP)", text)
        result = Redirected(SimpleCommand(words, self._restored(text if is_as_typed else mask(filled))))
        if node.type in _REDIRECTS:
            result.body, redirects = SimpleCommand([":"], ":"), [node, *more]
        elif node.type != "command":
            result.body = self._statement(node)
        elif words and words[0] in self._functions:
            result.body = self._call(words)
        words += [word for redirect in redirects for word in self._redirect(result, redirect)]
        earlier, self._substitutions = self._substitutions, outer
        stage = result if redirects else result.body
        return [Branch(earlier, Exit.SUCCESS, Exit.SUCCESS), stage] if earlier else stage  # Their status is ignored.

    def _redirect(self, result: Redirected, node: Parsed) -> list[str]:
        """Returns the words after its target, which are the command's."""
        operator = "".join(source_of(c) for c in node.children if not c.is_named or c.type == "file_descriptor")
        target, *words = [self._value(c) for c in node.named_children if c.type != "file_descriptor"] or [""]
        if operator.startswith("<"):
            result.stdin = target if operator == "<<<" else self._heredocs.get(target, result.stdin)
        result.add(operator, target)
        return words

    def _call(self, words: list[str]) -> Node:
        body = self._functions.pop(words[0])  # So that one that calls itself is read once.
        node = self._apart([body], {str(at): word for at, word in enumerate(words)} | {"@": " ".join(words[1:])})
        self._functions[words[0]] = body
        return Repeated(node) if re.search(r"\b(?:break|continue|return)\b", source_of(body)) else node

    def _assignments(self, node: Parsed) -> Node:
        outer, self._substitutions = self._substitutions, []
        for each in [node] if node.type == "variable_assignment" else node.named_children:
            name, given = source_of(each.child_by_field_name("name")), each.child_by_field_name("value")
            self._variables[name] = value = self._value(given) if given else ""
            if "$" in value or value[:1] in "(`" or len(value) > syntax.MAX_VALUE_CHARS or "+=" in source_of(each):
                del self._variables[name]
        ran, self._substitutions = self._substitutions, outer
        return Branch(ran, Exit.SUCCESS, Exit.SUCCESS) if node.type == "declaration_command" else ran

    def _if(self, children: list[Parsed]) -> Node:
        """From the children of an `if` or an `elif`, and the clauses after it."""
        kinds = [child.type for child in children]
        end = next((at for at, kind in enumerate(kinds) if kind in ("elif_clause", "else_clause")), len(kinds))
        condition, body = self.block(children[: kinds.index("then")]), self._apart(children[kinds.index("then") : end])
        rest = children[end].children + children[end + 1 :] if end < len(kinds) else []
        return Branch(condition, body, self._if(rest) if "elif_clause" in kinds else self._apart(rest))

    def _value(self, node: Parsed) -> str:
        text = source_of(node)
        match node.type:
            case "word":
                return (_ESCAPED.sub(r"\1", text) if "\\" in text else text).replace(_SPACER, "")
            case "raw_string":
                return self._restored(text[1:-1])
            case "ansi_c_string":
                return self._restored(text[2:-1]).replace("\\n", "\n").replace("\\'", "'")
            case "concatenation":
                return "".join(map(self._value, node.children))
            case "string":
                return self._string(node)
            case "command_substitution" | "process_substitution":
                if found := _CAT_HEREDOC.fullmatch(text):
                    return self._heredocs.get(found[1], "")
                if text.startswith(("$(mktemp", "`mktemp")):
                    return _MADE_UP_PATH
                in_prose = text[0] == "`" and node.parent is not None and node.parent.type == "string"
                self._substitutions.append(syntax.captured(self._apart(node.children), in_prose))
                return text
        return self._expanded(text)

    def _string(self, node: Parsed) -> str:
        source, position, text = node.text or b"", 1, ""
        for child in (*(child for child in node.named_children if child.type != "string_content"), None):
            literal = source[position : child.start_byte - node.start_byte if child else -1].decode(errors="replace")
            text += self._restored(_ESCAPED_IN_QUOTES.sub(r"\1", literal) if "\\" in literal else literal)
            text += self._value(child) if child else ""
            position = child.end_byte - node.start_byte if child else 0
        return text

    def _expanded(self, text: str) -> str:
        return _VARIABLE.sub(lambda found: self._variables.get(found[1] or found[2]) or found[0], text)

    def _restored(self, text: str) -> str:
        text = text.replace(_SPACER, "")
        return _LIFTED.sub(lambda e: f"<<'EOF'\n{self._heredocs.get(e[1], '')}\nEOF", text) if self._heredocs else text
