"""How a turn ended, from the events that Codex writes at its end."""

from __future__ import annotations

from hist_bridge.model import Ending, Kind
from hist_bridge.sources import turns
from hist_bridge.sources.codex.timeline import Timeline
from hist_bridge.storage.fields import Record, flatten, mapping, string
from hist_bridge.text import Text

_UNEXPLAINED = "The turn ended without a reply, and the record does not say why. A usage limit looks like this."
_USED_UP = "The turn ended without a reply, with the usage limit at 100%."
_OUT_OF_BUDGET = "Stopped: the token budget was used up."


def completed(timeline: Timeline, event: Record, rate_limits: object, is_imported: bool) -> None:
    if error := event.get("error"):
        failed(timeline, mapping(error) or {"message": error})
    elif timeline.verdict is None and timeline.messages:
        has_replied = event.get("last_agent_message") and not is_imported
        ending = Ending.COMPLETED if has_replied else timeline.ending(timeline.messages)
        if ending is Ending.MID_TURN and _is_used_up(rate_limits):
            timeline.emit(Kind.LIMIT, Text(_USED_UP))
            ending = Ending.USAGE_LIMIT
        elif ending is Ending.MID_TURN and not is_imported:
            timeline.emit(Kind.NOTICE, Text(_UNEXPLAINED))
        timeline.verdict = ending


def failed(timeline: Timeline, error: Record) -> None:
    cause = flatten(error.get("codex_error_info"))
    ends_no_turn = "rollback" in cause or "steerable" in cause
    if not ends_no_turn and timeline.verdict not in (Ending.USAGE_LIMIT, Ending.ERROR):
        failure = timeline.now().failure(string(error.get("message")), cause)
        timeline.verdict = Ending.USAGE_LIMIT if failure.kind is Kind.LIMIT else Ending.ERROR


def aborted(timeline: Timeline, event: Record) -> None:
    reason = event.get("reason")
    if reason == "budget_limited":
        failed(timeline, {"message": _OUT_OF_BUDGET, "codex_error_info": "budget_exceeded"})
    elif reason not in ("replaced", "review_ended"):
        timeline.now().interruption()
        timeline.verdict = turns.ending(timeline.messages)


def _is_used_up(rate_limits: object) -> bool:
    given = mapping(rate_limits)
    used = (mapping(given.get(window)).get("used_percent") for window in ("primary", "secondary"))
    on_credit = mapping(given.get("credits")).get("has_credits") is True
    return not on_credit and any(isinstance(percent, int | float) and percent >= 100 for percent in used)
