"""A command's output, and the few lines of it that tell what went wrong."""

import re
from bisect import bisect

from hist_bridge.redact import ESCAPES
from hist_bridge.shell.table import wording
from hist_bridge.text import Text

_HEAD_CHARS, _TAIL_CHARS, _LINE_CHARS, _SHORT_CHARS = 20_000, 40_000, 300, 900


def cleaned(text: Text | None) -> str:
    """Its start and its end, without colours, between two line feeds."""
    output = text.read() if text else ""
    if len(output) > _HEAD_CHARS + _TAIL_CHARS:
        output = f"{output[:_HEAD_CHARS]}\n[… lines truncated]\n{output[-_TAIL_CHARS:]}"
    output = re.sub(ESCAPES, "", output).replace("\r\n", "\n").replace("\r", "\n")
    return wording("task-prefix").sub("\n", f"\n{output}\n")


def cause_lines(output: str, summary: str, most: int) -> list[str]:
    """In their order. A short output is its own best account. A long line often gives the reason last."""
    whole = (line.strip("= \t") for line in wording("warning").sub("", output).split("\n"))
    shortened = (line if len(line) <= _LINE_CHARS else f"{line[:190]} […] {line[-100:]}" for line in whole)
    lines = [line for line in dict.fromkeys(shortened) if re.search(r"\w", line) and not wording("aside").match(line)]
    if len(lines) <= 2 * most and sum(map(len, lines)) <= _SHORT_CHARS:
        return lines
    tests = [at for at, line in enumerate(lines) if wording("failed-test").match(line)]
    passes = [at for at, line in enumerate(lines) if wording("passed-test").match(line)]
    rest = sorted({at for at, line in enumerate(lines) if not wording("passed-on").match(line)} - {*tests, *passes})
    errors = [at for at in rest if wording("cause").match(lines[at]) or wording("nothing-to-check").search(lines[at])]
    troubles = [at for at in rest if wording("trouble").search(lines[at])]
    if tests:
        # Tests log as they go, passing ones too. Of the lines of failing ones, complaints come first, then the nearest.
        failing, tests = {bisect(passes, at) for at in tests}, tests[:50]
        errors = [at for at in errors or troubles if bisect(passes, at) in failing]
        errors = [at for at in errors if wording("complaint").search(lines[at])] or errors
        errors.sort(key=lambda at: min(abs(at - test) for test in tests))
        errors[:0] = [tests[0] + 1] if lines[tests[0]][0].isdigit() else []  # What failed is named on the next line.
    elif "Traceback (most recent call last):" in lines:
        tests, errors = [at for at, line in enumerate(lines) if line.startswith('File "')][-1:], errors[::-1]
    elif errors:
        files = [n for n, line in enumerate(lines) if lines[errors[0]][0].isdigit() and wording("heading").match(line)]
        firsts = sorted({bisect(files, at) or re.split(r"[:(]", lines[at])[0]: at for at in errors[::-1]}.values())
        headed = [each for at in firsts for each in (*files[: bisect(files, at)][-1:], at)]  # One of each file.
        errors = [*dict.fromkeys([errors[0], *headed, *errors, *(at for at in rest if 0 < at - errors[0] < 4)])]
    else:
        errors = [*troubles[:-4:-1], *rest[::-1]]
    count = [lines.index(summary)] if summary in lines else []
    best = dict.fromkeys([*tests[:1], *errors[:1], *count, *errors[1:2], *tests[1:5], *errors[2:], *tests[5:]])
    return [lines[at] for at in sorted(list(best)[:most]) if at < len(lines)]
