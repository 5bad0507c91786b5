"""Reads a line of PowerShell. A cmdlet comes out under its full name, with its paths as its only operands."""

import re
from collections.abc import Iterator

from tree_sitter import Node as Parsed

from hist_bridge.grammars import parse_tree, source_of
from hist_bridge.shell import syntax
from hist_bridge.shell.syntax import Branch, Exit, Node, Pipeline, Redirected, Repeated, SimpleCommand
from hist_bridge.shell.table import table, wording

_STRING = r"""'(?:[^']|'')*'?|"(?:[^"`]|`.|"")*"?"""
_BARE = rf"(?:[@^]\{{\w*\}}|, ?(?=[\w.*])|(?<=\w[=:])(?:{_STRING})|[^\s'\"|;&(){{}}<>,])*"
_LIFTABLE = re.compile(
    rf"""(?P<here>@(?P<quote>['"])\r?\n.*?(?:\r?\n(?P=quote)@|\Z))|{_STRING}|(?<!\S)#[^\n]*"""
    r"|(?<!\S)(?P<redirect>[12*]?>>?)(?=[^\s&>])|@\{(?:[^{}]|\{[^{}]{0,500}\}){0,2000}\}"
    r"|(?<![^\s;|{(])(?![\d.]+[\s),])"
    rf"(?P<bare>(?:--|-(?= ?(?:$|[-|;)\n]))|-?\w*[.:/\\=%~*]|\w+(?=[,^])|@[\w-]+/|-[A-Za-z]?\d|\$[\w:]+[/\\]){_BARE})",
    re.DOTALL,
)
_LIFTED, _PART = re.compile(r"'lifted\d+_'|lifted\d+_"), re.compile(rf"{_STRING}|[^'\",]+|,", re.DOTALL)
_VARIABLE = re.compile(r"(?<!`)\$((?:env:)?\w+)", re.IGNORECASE)


def parse_powershell(line: str) -> Node:
    reader = _PowerShellReader()
    source = _LIFTABLE.sub(reader.lift, line)
    root = parse_tree("powershell", f"{source}\n") if len(source) <= syntax.MAX_CHARS else None
    body = reader.block(root) if root else SimpleCommand([], line)
    # After a cmdlet, one client reports the cmdlet's status and another that of the last program before it.
    return [body, Exit.EITHER] if reader.commands > 1 and reader.ends_in_cmdlet else body


class _PowerShellReader:
    def __init__(self) -> None:
        self._lifted: dict[str, str] = {}
        self._variables = {"home": "~", "env:userprofile": "~", "env:temp": syntax.TEMPORARY, "null": syntax.NOWHERE}
        self.commands, self.ends_in_cmdlet = 0, False

    def lift(self, found: re.Match[str]) -> str:
        """The grammar takes arguments such as `--x=1` and `./a` for broken expressions, so they get plain names."""
        if found["redirect"]:
            return f"{found[0]} "
        if not found["here"] and (not found["bare"] or found[0] in ("=", ".", "*", "/", "%", "-=", "*=")):
            return found[0]
        name = f"'lifted{len(self._lifted)}_'" if found["here"] else f"lifted{len(self._lifted)}_"
        self._lifted[name] = found[0]
        return name

    def block(self, node: Parsed) -> Node:
        items: list[Node] = []
        for child in node.named_children:
            if child.type == "if_statement":
                items.append(self._if(child, items))
            elif child.type not in ("empty_statement", "comment", "function_statement"):
                items.append(self._statement(child))
        return items

    def _statement(self, node: Parsed) -> Node:
        match node.type:
            case "statement_list" | "statement_block" | "finally_clause":
                return self.block(node)
            case "pipeline" if node.children[0].type == "assignment_expression":
                return self._assignment(node.children[0])
            case "pipeline":
                chain = self._pipeline(node.children[0])
                for operator, link in zip(node.children[1::2], node.children[2::2], strict=False):
                    chain = syntax.joined(chain, source_of(operator), self._pipeline(link))
                return chain
            case "flow_control_statement":
                text = self._text(node)
                return SimpleCommand(["exit", "1"] if text.startswith("throw") else self._expanded(text).split(), text)
            case "try_statement":
                return [*map(self._statement, node.named_children), Exit.EITHER]
        return Repeated([*self._inner(node)])

    def _apart(self, node: Parsed, **given: str) -> Node:
        """Code that may not run: afterwards, the variables that it sets have no known value."""
        before, self._variables = self._variables, self._variables | given
        body = self.block(node)
        self._variables = dict(before.items() & self._variables.items())
        return body

    def _inner(self, node: Parsed) -> Iterator[Node]:
        """The code inside an expression or a loop."""
        for child in node.named_children:
            if child.type == "statement_list":
                yield Repeated(self._apart(child))
            elif child.type == "pipeline":
                yield syntax.captured(self._statement(child))
            else:
                yield from self._inner(child)

    def _if(self, node: Parsed, earlier: list[Node]) -> Node:
        """A test of the last exit code takes the statement before it as its condition."""
        (_, body, *clauses), test = node.named_children, self._text(node.child_by_field_name("condition"))
        is_of_last = earlier and ("$?" in test or not self.ends_in_cmdlet)  # A cmdlet has no exit code.
        on_failure, on_success = (is_of_last and wording(e).fullmatch(test) for e in ("if-failed", "if-passed"))
        condition = earlier.pop() if on_failure or on_success else Exit.EITHER
        then = self._apart(body, lastexitcode="1") if on_failure else self._apart(body)
        otherwise: Node = [e for clause in clauses for e in self._inner(clause)] or (Exit.FAILURE if on_success else [])
        self.ends_in_cmdlet &= condition is Exit.EITHER
        return Branch(condition, otherwise, then) if on_failure else Branch(condition, then, otherwise)

    def _assignment(self, node: Parsed) -> Node:
        name, given = source_of(node.children[0]).lstrip("$").lower(), source_of(node.children[-1])
        value = "".join(self._values(given)) if re.fullmatch(_STRING, given) else "$"
        if value.startswith("$") or len(value) > syntax.MAX_VALUE_CHARS or source_of(node.children[1]) != "=":
            self._variables.pop(name, None)
            return syntax.captured(self._statement(node.children[-1]))
        self._variables[name] = value
        return Exit.SUCCESS

    def _pipeline(self, node: Parsed) -> Node:
        stages: list[Node] = []
        for child in node.named_children:
            if child.type == "redirections":
                stages[-1] = redirected = Redirected(stages[-1])
                self._redirect(redirected, child)
            else:
                stages.append(self._stage(child))
        return stages[0] if len(stages) == 1 else Pipeline(stages)

    def _stage(self, node: Parsed) -> Node:
        earlier, written = [*self._inner(node)], wording("dotnet-write").match(source_of(node))
        if node.type == "command":
            stage = self._command(node)
        else:
            name, given = ("set-content", written[1]) if written else ("echo", source_of(node))
            stage = SimpleCommand([name, *self._values(given)], self._text(node))
        return [*earlier, stage] if earlier else stage

    def _command(self, node: Parsed) -> Node:
        typed = [source_of(node.child_by_field_name("command_name"))]
        result, text, elements = Redirected([]), self._text(node), node.child_by_field_name("command_elements")
        for element in elements.children if elements else ():
            if element.type == "redirection":
                self._redirect(result, element)
                text = text.replace(f" {self._text(element)}", "")
            elif element.type == "command_argument_sep":
                typed += [] if typed[-1].endswith(",") else [""]
            else:
                typed[-1] += source_of(element)
        name, *arguments = [self._values(word) for word in typed if word]
        program = table()["powershell"]["aliases"].get((cmd := "".join(name)).lower(), re.sub(r"^\d+\.\..*", ":", cmd))
        self.commands, self.ends_in_cmdlet = self.commands + 1, bool(wording("cmdlet").fullmatch(program))
        words = _bound(program.lower(), arguments) if self.ends_in_cmdlet else [program, *map(",".join, arguments)]
        result.body = SimpleCommand(words, text)
        return result

    def _redirect(self, result: Redirected, node: Parsed) -> None:
        stream, _, target = source_of(node).partition(">")
        result.add(f"{stream}>&" if target[:1] == "&" else f"{stream}>", "".join(self._values(target.lstrip("> "))))

    def _values(self, word: str) -> list[str]:
        """Commas make a word a list. One that is computed comes out as `$`."""
        if word.startswith(("(", "{", "@(", "[")):
            return ["$"]
        if word.startswith("'") and word in self._lifted:
            return [self._lifted[word][2:-2].strip("\r\n")]
        values = [""]
        for part in _PART.findall(self._restored(word)):
            if part == ",":
                values.append("")
            elif part[0] == "'":
                values[-1] += part[1:-1].replace("''", "'")
            elif part[0] == '"':
                values[-1] += re.sub(r'[`"](.)', r"\1", self._expanded(part[1:-1]).replace("`n", "\n"))
            else:
                values[-1] += self._expanded(part.strip())
        return values

    def _expanded(self, text: str) -> str:
        return _VARIABLE.sub(lambda found: self._variables.get(found[1].lower(), found[0]), text)

    def _text(self, node: Parsed | None) -> str:
        return self._restored(source_of(node)).strip()

    def _restored(self, text: str) -> str:
        return _LIFTED.sub(lambda found: self._lifted.get(found[0], found[0]), text)


def _bound(cmdlet: str, arguments: list[list[str]]) -> list[str]:
    """Its paths, then its destination, then each other parameter as one word such as `-last=5`."""
    named, unnamed, remaining = dict[str, list[str]](), list[list[str]](), iter(arguments)
    for argument in remaining:
        if re.match(r"-[A-Za-z]", argument[0]):
            name, _, value = argument[0].lower().partition(":")
            is_switch = any(switch.startswith(name) for switch in table()["powershell"]["switches"].split())
            named[name] = [value] if value or is_switch else next(remaining, [""])
        else:
            unnamed.append(argument)
    paths = named.pop("-path", None) or named.pop("-literalpath", None) or named.pop("-filepath", None)
    if cmdlet in ("select-string", "write-host", "write-output"):
        paths = [*named.pop("-pattern", []), *(word for argument in unnamed for word in argument), *(paths or [])]
    paths = paths or (unnamed.pop(0) if unnamed else [])
    if "-name" in named and cmdlet == "new-item":
        paths = ["/".join(paths + named.pop("-name"))]
    if cmdlet in ("copy-item", "move-item", "rename-item"):
        paths += named.pop("-destination", []) or named.pop("-newname", []) or [*unnamed, ["."]][0]
    return [cmdlet, *paths, *(f"{name}={values[0]}".removesuffix("=") for name, values in named.items())]
