"""A command's output, and the few lines of it that tell what went wrong."""

from __future__ import annotations

import re
from bisect import bisect

from hist_bridge.shell.table import wording
from hist_bridge.text import Text

CUT = "[… lines truncated]"
_HEAD_CHARS, _TAIL_CHARS = 20_000, 40_000
_LINE_CHARS = 200
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")


def cleaned(text: Text | None) -> str:
    """Its start and its end, without colours, between two line feeds."""
    output = text.read() if text else ""
    if len(output) > _HEAD_CHARS + _TAIL_CHARS:
        output = f"{output[:_HEAD_CHARS]}\n{CUT}\n{output[-_TAIL_CHARS:]}"
    output = _COLOUR.sub("", output).replace("\r\n", "\n").replace("\r", "\n")
    return wording("task-prefix").sub("\n", f"\n{output}\n")


def cause_lines(output: Text | None, most: int = 6) -> list[str]:
    """The lines of any output that best name what went wrong, in their order."""
    return telling_lines(cleaned(output), "", most)


def telling_lines(output: str, summary: str, most: int) -> list[str]:
    shortened = (line.strip("= \t")[:_LINE_CHARS] for line in output.split("\n"))
    lines = [
        line for line in dict.fromkeys(shortened) if any(map(str.isalnum, line)) and not wording("aside").match(line)
    ]
    places = {line: at for at, line in enumerate(lines)}
    tests, errors = list(filter(wording("failed-test").match, lines)), list(filter(wording("cause").match, lines))
    tests.sort(key=lambda line: line.startswith("FAIL\t"))  # A test's name says more than its package's.
    if tests:
        errors = _beside(tests, errors, places)
        errors = errors or [line for line in lines if wording("trouble").search(line) and line not in tests][:2]
        if tests[0][0].isdigit() or tests[0].endswith(":"):  # What failed is named on the next line.
            errors[:0] = lines[places[tests[0]] + 1 :][:1]
    elif "Traceback (most recent call last):" in places:
        errors.reverse()
        tests = [line for line in reversed(lines) if line.startswith('File "')][:1]
    elif len(errors) == 1:  # Its particulars follow it.
        errors += lines[places[errors[0]] + 1 :][:3]
    elif not errors:
        errors = [line for line in reversed(lines[-200:]) if wording("trouble").search(line)][:3] + lines[
            : -most - 1 : -1
        ]
    best = [*tests[:1], *errors[:1], summary[:_LINE_CHARS], *errors[1:2], *tests[1:3], *errors[2:most], *tests[3:most]]
    return sorted([line for line in dict.fromkeys(best) if line in places][:most], key=places.__getitem__)


def _beside(tests: list[str], errors: list[str], places: dict[str, int]) -> list[str]:
    """Tests log as they go, passing ones too. Keep the lines of failing ones: complaints, then the nearest, first."""
    passes = [at for line, at in places.items() if line.startswith(("--- PASS", "--- SKIP", "(pass)"))]
    failing = {bisect(passes, places[test]) for test in tests}
    kept = [
        line for line in errors if bisect(passes, places[line]) in failing and not wording("failed-test").match(line)
    ]
    return sorted(
        list(filter(wording("complaint").search, kept)) or kept, key=lambda line: abs(places[line] - places[tests[0]])
    )
