"""A command's output, and the few lines of it that tell what went wrong."""

from __future__ import annotations

import re
from bisect import bisect

from hist_bridge.text import Text

CUT = "[… lines truncated]"
_HEAD_CHARS, _TAIL_CHARS = 20_000, 40_000
_LINE_CHARS = 200
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
# Task runners put the task's name before each line. It stays where it says which task failed.
_TASK_PREFIX = re.compile(
    r"\n(?:\[[a-z][\w:-]{0,30}\]|[\w@/-]{1,60}(?::| )(?:test|lint|build|typecheck):) (?!ERROR task failed)"
)
_ASIDE = re.compile(r"Exit code \d+$|hint:|at \S.*:\d+\)?$|Node\.js v\d")
_COMPLAINT = re.compile(
    r"(?i)^E |expect|receiv|actual|\bwant|\bgot\b|should|assert|error|fail|panic|undefined|cannot|━"
)

TROUBLE = re.compile(
    r"(?i)error|\bfail|fatal|panic|exception|denied|not found|cannot|can't|unable to|timed out|rejected|conflict|killed"
    r"|no such|invalid|not permitted|错误|失败"
)
CRASH = r"^(?:Traceback \(most recent|panic: |Segmentation fault|exit status [1-9]|Node\.js v\d)"
ERROR_LINE = r"^(?:[\w.]{0,60}(?:Error|Exception)(?: \[\w+\])?|fatal|error|ERROR): "
"""A program may print one of these and go on."""

FAILED_TEST = re.compile(
    r"--- FAIL|FAIL(?:ED)?:?\s+\S|ERROR:? \S+(?: \(|\.py)|not ok |[●✗✕×✖] |\(fail\)|test \S+ \.\.\. FAILED|\d+\) \S"
)
_ERROR = re.compile(
    r"E {2,}\S|[\w.]{0,60}(?:Error|Exception)\b.{0,30}:\s|(?i:error|fatal|panic)\b.{0,30}: |.{0,200}\berror TS\d"
    r"|\S{1,200}\.\w{1,5}:\d+(?::\d+: |: (?! ))|(?i:expected|received|actual) ?:|\d+:\d+ +error|CONFLICT|--> "
    r"|! \[(?:remote )?rejected\]|thread '.{1,100}panicked|[A-Z]{1,4}\d{3,4} \S|\S{1,200} (?:lint/\S+|format) .{0,12}━"
)


def cleaned(text: Text | None) -> str:
    """Its start and its end, without colours, between two line feeds."""
    output = text.read() if text else ""
    if len(output) > _HEAD_CHARS + _TAIL_CHARS:
        output = f"{output[:_HEAD_CHARS]}\n{CUT}\n{output[-_TAIL_CHARS:]}"
    output = _COLOUR.sub("", output).replace("\r\n", "\n").replace("\r", "\n")
    return _TASK_PREFIX.sub("\n", f"\n{output}\n")


def cause_lines(output: Text | None, most: int = 6) -> list[str]:
    """The lines of any output that best name what went wrong, in their order."""
    return telling_lines(cleaned(output), "", most)


def telling_lines(output: str, summary: str, most: int) -> list[str]:
    shortened = (line.strip("= \t")[:_LINE_CHARS] for line in output.split("\n"))
    lines = [line for line in dict.fromkeys(shortened) if any(map(str.isalnum, line)) and not _ASIDE.match(line)]
    places = {line: at for at, line in enumerate(lines)}
    tests, errors = list(filter(FAILED_TEST.match, lines)), list(filter(_ERROR.match, lines))
    tests.sort(key=lambda line: line.startswith("FAIL\t"))  # A test's name says more than its package's.
    if tests:
        errors = _beside(tests, errors, places)
        errors = errors or [line for line in lines if TROUBLE.search(line) and line not in tests][:2]
        if tests[0][0].isdigit() or tests[0].endswith(":"):  # What failed is named on the next line.
            errors[:0] = lines[places[tests[0]] + 1 :][:1]
    elif "Traceback (most recent call last):" in places:
        errors.reverse()
        tests = [line for line in reversed(lines) if line.startswith('File "')][:1]
    elif len(errors) == 1:  # Its particulars follow it.
        errors += lines[places[errors[0]] + 1 :][:3]
    elif not errors:
        errors = [line for line in reversed(lines[-200:]) if TROUBLE.search(line)][:3] + lines[: -most - 1 : -1]
    best = [*tests[:1], *errors[:1], summary[:_LINE_CHARS], *errors[1:2], *tests[1:3], *errors[2:most], *tests[3:most]]
    return sorted([line for line in dict.fromkeys(best) if line in places][:most], key=places.__getitem__)


def _beside(tests: list[str], errors: list[str], places: dict[str, int]) -> list[str]:
    """Tests log as they go, passing ones too. Keep the lines of failing ones: complaints, then the nearest, first."""
    passes = [at for line, at in places.items() if line.startswith(("--- PASS", "--- SKIP", "(pass)"))]
    failing = {bisect(passes, places[test]) for test in tests}
    kept = [line for line in errors if bisect(passes, places[line]) in failing and not FAILED_TEST.match(line)]
    return sorted(list(filter(_COMPLAINT.search, kept)) or kept, key=lambda line: abs(places[line] - places[tests[0]]))
