"""Syntax trees of the code in a history. tree-sitter and each grammar are imported when first needed."""

from __future__ import annotations

import re
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter

_MAX_READINGS = 6
_MAY_BE_MISREAD = re.compile(rb"(?<=[^\\\s])(?:[ \t\r]*\n|\$(?P<name>\d|\w+)|(?P<dash> -(?= 2>)))")


def parse_tree(language: str, source: str) -> tree_sitter.Node | None:
    """None if the grammar finds a fault in it."""
    import tree_sitter

    # A parser of its own, since threads cannot share one.
    root = tree_sitter.Parser(_grammar(language)).parse(source.encode(errors="replace")).root_node
    return None if root.has_error else root


def parse_bash(source: str) -> tree_sitter.Node | None:
    """Where the grammar misreads it, it is read again in a spelling that means the same."""
    is_at_risk = ("\n" in source and source.count("|") > 1) or source.count("$") > 1 or " - 2>" in source
    for _ in range(_MAX_READINGS):  # One misreading can hide the next.
        root, data = parse_tree("bash", source), source.encode(errors="replace")
        if not (root and is_at_risk) or (respelt := _MAY_BE_MISREAD.sub(partial(_respelt, root), data)) == data:
            return root
        source = respelt.decode()
    return None


def _respelt(root: tree_sitter.Node, found: re.Match[bytes]) -> bytes:
    if found["name"]:  # It ends the word `$a/$b/c` at its second dollar sign.
        sign = root.descendant_for_byte_range(found.start(), found.start() + 1)
        is_cut = sign and sign.type == "$" and sign.parent and sign.parent.type != "simple_expansion"
        return b"${%s}" % found["name"] if is_cut else found[0]
    around = root.descendant_for_byte_range(found.end() - 1, found.end())
    if found["dash"]:  # It drops the last word of `cd - 2>/dev/null`.
        return b" '-'" if around and around.child_count and around.type != "string" else found[0]
    # After three piped commands, it can take the next lines for more arguments.
    return b";\n" if around and around.type in ("command", "file_redirect") else found[0]


def source_of(node: tree_sitter.Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@cache
def _grammar(language: str) -> tree_sitter.Language:
    import tree_sitter

    return tree_sitter.Language(import_module(f"tree_sitter_{language}").language())
