"""Before Python 3.11.5, which Debian 12 lacks, a possessive group keeps what its last, failed turn consumed."""

import ast
import gc
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import hist_bridge
from hist_bridge.redact.patterns import Lazy

POSSESSIVE_OR_ATOMIC_GROUP = re.compile(r"(?<!\\)(?:\\\\)*(?:\)(?:[*+?]|\{\d*,?\d*\})\+|\(\?>)")
PACKAGE = Path(hist_bridge.__file__).parent


def unsafe(patterns):
    return [pattern for pattern in patterns if POSSESSIVE_OR_ATOMIC_GROUP.search(pattern)]


def as_text(pattern):
    return pattern.decode("latin-1") if isinstance(pattern, bytes) else pattern


@pytest.mark.parametrize("pattern", [r"(?:(?!x).)*+", r"(a|b)++", r"(?:ab){1,4}+", r"(?:ab)?+", r"(?>a+)b", r"(a\\)*+"])
def test_the_scan_finds_such_a_group(pattern):
    assert unsafe([pattern, r"[a-z]*+", r"\)*+", r"(?:\w++ )*"]) == [pattern]


def test_no_literal_has_such_a_group():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        literals = [node.value for node in nodes if isinstance(node, ast.Constant)]
        if patterns := unsafe(as_text(literal) for literal in literals if isinstance(literal, str | bytes)):
            found[path.relative_to(PACKAGE).as_posix()] = patterns
    assert not found


def test_no_pattern_that_is_put_together_from_parts_has_such_a_group():
    modules = [importlib.import_module(info.name) for info in pkgutil.walk_packages([str(PACKAGE)], "hist_bridge.")]
    values = [value for module in modules for value in vars(module).values()]
    values += gc.get_referents(*(value for value in values if isinstance(value, dict | list | tuple)))
    patterns = [value.pattern for value in values if isinstance(value, re.Pattern)]
    patterns += [value.source for value in values if isinstance(value, Lazy)]
    assert len(patterns) > 20
    assert not unsafe(map(as_text, patterns))
