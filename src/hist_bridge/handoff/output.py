"""A command's output, and the few lines of it that tell what went wrong."""

from __future__ import annotations

import re
from bisect import bisect

from hist_bridge.text import Text

_HEAD_CHARS, _TAIL_CHARS = 20_000, 40_000
_LINE_CHARS = 200
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
# Task runners put the task's name before each line.
_TASK_PREFIX = re.compile(r"^(?:\[[a-z][\w:-]{0,30}\]|[\w@/-]{1,60}:(?:test|lint|build|typecheck):) ", re.MULTILINE)
_WIDE_GAP = re.compile(r"[ \t]{40,}")

TROUBLE = re.compile(
    r"(?i)error|\bfail|fatal|panic|exception|denied|not found|cannot|can't|unable to|timed out|rejected|conflict|killed"
    r"|no such|invalid|错误|失败"
)
CRASH = re.compile(
    r"^(?:Traceback \(most recent|[\w.]{0,60}(?:Error|Exception)(?: \[\w+\])?: |fatal: |error: |ERROR: |panic: "
    r"|npm (?:ERR!|error) |CONFLICT \(|Segmentation fault)",
    re.MULTILINE,
)
"""How any program says that it gave up."""

_CAUSE = re.compile(
    r"E {2,}\S|[\w.]{0,60}(?:Error|Exception)\b.{0,30}: |(?:error|fatal|panic)\b.{0,12}: |.{0,200}\berror TS\d"
    r"|\S{1,200}\.\w{1,5}:\d+(?::\d+)?: |(?:Expected|Received):|\d+:\d+ +error|CONFLICT|! \[rejected\]"
)
_CULPRIT = re.compile(
    r"--- FAIL|FAIL(?:ED)?:?\s+\S|ERROR: \w+ \(|not ok |[●✗✕×✖] |\(fail\)|test \S+ \.\.\. FAILED|--> "
)


def cleaned(text: Text | None) -> str:
    output = text.read() if text else ""
    if len(output) > _HEAD_CHARS + _TAIL_CHARS:
        output = f"{output[:_HEAD_CHARS]}\n{output[-_TAIL_CHARS:]}"
    output = _COLOUR.sub("", output).replace("\r\n", "\n").replace("\r", "\n")
    return _WIDE_GAP.sub("  ", _TASK_PREFIX.sub("", output)).strip("\n")


def telling_lines(output: str, verdict: str = "", most: int = 8) -> list[str]:
    """The lines that say most, the best first. `verdict` is the tool's own summary."""
    lines = list(dict.fromkeys(line.strip()[:_LINE_CHARS] for line in output.split("\n")))
    lines = [line for line in lines if any(map(str.isalnum, line))]
    causes, names = list(filter(_CAUSE.match, lines)), list(filter(_CULPRIT.match, lines))
    if names:
        causes = _beside(names, causes, lines)
    elif "Traceback (most recent call last):" in lines:
        causes.reverse()
        names = [line for line in reversed(lines) if line.startswith('File "')][:1]
    verdict = verdict[:_LINE_CHARS] if " " in verdict or not names else ""
    best = [*names[:1], *causes[:1], verdict, *names[1:3], *causes[1:4], *names[3:most], *causes[4:most]]
    if not names and len(causes) < 2:
        best += [line for line in reversed(lines[-200:]) if TROUBLE.search(line)][:3]
        best += lines[:-4:-1] if not causes else []
    return list(dict.fromkeys(filter(None, best)))[:most]


def _beside(names: list[str], causes: list[str], lines: list[str]) -> list[str]:
    """Passing tests log too. Keep what no passing test parts from a failing one, the nearest to the first first."""
    places = {line: at for at, line in enumerate(lines)}
    passes = [at for at, line in enumerate(lines) if line.startswith("--- PASS")]
    failing = {bisect(passes, places[name]) for name in names if name.startswith("--- FAIL")}
    kept = [line for line in causes if not failing or bisect(passes, places[line]) in failing]
    return sorted(kept, key=lambda line: abs(places[line] - places[names[0]] - 0.5))


def in_order(lines: list[str], output: str) -> list[str]:
    return sorted(lines, key=output.find)
