"""A failing check that the person ran in a terminal of their own, and pasted with its output."""

from __future__ import annotations

import re

from hist_bridge.handoff.facts import Place, Result
from hist_bridge.handoff.runs import Run
from hist_bridge.handoff.steps import steps_of
from hist_bridge.model import Call, Outcome, Ran
from hist_bridge.text import Text

_MAX_CHARS = 20_000
_TYPED = re.compile(r"\n[$❯] (.{1,200})\n")
# A shell's prompt, or the end of a fence.
_OUTPUT_END = re.compile(r"\n(?:[$❯] |```)")


def pasted_check(prompt: Text) -> Call | None:
    """The first one, if the tool's own lines show that it failed: `$ npm test` alone may be an instruction."""
    if not (prompt.mentions("$ ") or prompt.mentions("❯ ")):
        return None
    text = f"\n{prompt.read()[:_MAX_CHARS]}"
    typed = _TYPED.search(text)
    if not typed:
        return None
    steps = steps_of(typed[1])
    if len(steps) != 1 or not steps[0].check or steps[0].writes:
        return None
    output = _OUTPUT_END.split(text[typed.end() :], 1)[0]
    call = Call("", (Ran(Text(typed[1]), by_user=True),), Outcome.UNKNOWN, None, Text(output))
    run = Run(typed[1], steps, call, Place(0, 0, 0), "")
    return call if run.result(steps[0]) is Result.FAILED else None
