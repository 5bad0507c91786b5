"""Syntax trees of the code in a history. tree-sitter and each grammar are imported when first needed."""

from __future__ import annotations

import re
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter


def parse_tree(language: str, source: str) -> tree_sitter.Node | None:
    """None if the grammar finds a fault in it."""
    import tree_sitter

    # A parser of its own, since threads cannot share one.
    root = tree_sitter.Parser(_grammar(language)).parse(source.encode(errors="replace")).root_node
    return None if root.has_error else root


def parse_bash(source: str) -> tree_sitter.Node | None:
    """After three piped commands, the grammar can take the next lines for more arguments. A semicolon stops that."""
    root = parse_tree("bash", source)
    if root is None or "\n" not in source or source.count("|") < 2:
        return root
    data, missed = source.encode(errors="replace"), []
    for line_end in re.finditer(rb"(?<=[^\\\s])[ \t\r]*\n", data):
        around = root.descendant_for_byte_range(line_end.end() - 1, line_end.end())
        if around and around.type in ("command", "file_redirect"):
            missed.append(line_end.start())
    pieces = (data[start:end] for start, end in pairwise([0, *missed, len(data)]))
    return (parse_tree("bash", b";".join(pieces).decode()) if missed else None) or root


def source_of(node: tree_sitter.Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@cache
def _grammar(language: str) -> tree_sitter.Language:
    import tree_sitter

    return tree_sitter.Language(import_module(f"tree_sitter_{language}").language())
