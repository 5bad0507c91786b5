"""Syntax trees of the code in a history. tree-sitter and each grammar are imported when first needed."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter


def parse_tree(language: str, source: str) -> tree_sitter.Node | None:
    """None if the grammar finds a fault in it."""
    import tree_sitter

    # A parser of its own, since threads cannot share one.
    root = tree_sitter.Parser(_grammar(language)).parse(source.encode(errors="replace")).root_node
    return None if root.has_error else root


def source_of(node: tree_sitter.Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@cache
def _grammar(language: str) -> tree_sitter.Language:
    import tree_sitter

    return tree_sitter.Language(import_module(f"tree_sitter_{language}").language())
