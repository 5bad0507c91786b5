"""Whether a source's history is there and can be read."""

from __future__ import annotations

import os
from collections.abc import Sequence

from hist_bridge.errors import UnreadableError
from hist_bridge.history import History
from hist_bridge.render.quoting import counted
from hist_bridge.service import drift
from hist_bridge.service.doctor.report import Check
from hist_bridge.sources.base import Source
from hist_bridge.survey import Found

# A new release of an agent shows in its newest conversations, so those are read through.
_READ_CONVERSATIONS = 50
_READ_BYTES = 200 << 20
_SHOWN_PROBLEMS = 5
_GENERAL_VARIABLES = ("XDG_", "APPDATA", "LOCALAPPDATA")  # That one is set is no sign that an agent is in use.


def check_source(history: History, source: Source) -> Check:
    roots = [str(root) for root in source.roots]
    check = Check("source", source.name, facts={"enabled": source.enabled, "roots": roots})
    setting = f"sources.{source.name}.root in {history.settings.config_file}"
    if not source.enabled:
        check.summary, check.absent = f"off. {source.hint}".strip(), True
        return check
    survey = history.survey(source.name)
    tally = drift.DriftTally()
    read, skipped = _read_newest(history, survey.conversations, survey.problems, tally)
    unreadable = list(dict.fromkeys(survey.problems))
    kept = sum(history.kept.holds(found.ref) for found in survey.conversations)
    originals = len(survey.conversations) - kept
    check.facts |= {
        "conversations": originals,
        "kept": kept,
        "subagents": len(survey.subagents),
        "read": read,
        "skippedRecords": sum(skipped.values()),
        "unreadable": len(unreadable),
        "unknownKinds": dict(tally.counts),
        "releases": sorted(tally.releases),
    }
    present = [root for root in roots if os.path.exists(root)]
    if survey.conversations or unreadable or present:
        check.summary = f"{counted(originals, 'conversation')} in {', '.join(present or roots)}"
        check.summary += f"; {kept} more only as kept copies" if kept else ""
        check.summary += f"; {counted(len(survey.subagents), 'subagent')}" if survey.subagents else ""
        check.summary += f"; the newest {read} were read through" if read < len(survey.conversations) else ""
    else:
        check.summary, check.absent = f"no history in {', '.join(roots) or 'any folder'}", True
    own_variables = (name for name in source.variables if not name.startswith(_GENERAL_VARIABLES))
    moved_by = [name for name in own_variables if history.settings.path_in(name) and not present]
    if (source.configured.roots or moved_by) and (missing := [root for root in roots if root not in present]):
        check.warn(
            f"Not there: {', '.join(missing)}", f"If the history is elsewhere, set {' or '.join([*moved_by, setting])}."
        )
    if warning := tally.warning():
        check.warn(warning, drift.FIX)
    _report_damage(check, unreadable, skipped)
    return check


def _report_damage(check: Check, unreadable: list[str], skipped: dict[str, int]) -> None:
    fix = f"Check that you can read it. If it is intact, its format is new to this release. {drift.FIX}"
    for problem in unreadable[:_SHOWN_PROBLEMS]:
        check.warn(problem, fix)
    if len(unreadable) > _SHOWN_PROBLEMS:
        check.warn(f"{len(unreadable) - _SHOWN_PROBLEMS} more could not be read.", fix)
    if skipped:
        ids = ", ".join(list(skipped)[:_SHOWN_PROBLEMS])
        records = counted(sum(skipped.values()), "damaged record")
        check.warn(
            f"{records} skipped in {counted(len(skipped), 'conversation')}: {ids}",
            "None is needed, since all intact records load. Only a backup can bring the damaged ones back.",
        )


def _read_newest(
    history: History, found: Sequence[Found], problems: list[str], tally: drift.DriftTally
) -> tuple[int, dict[str, int]]:
    """How many were read, and how many records were skipped in each that had any."""
    read, budget, skipped = 0, _READ_BYTES, {}
    for ref, _ in found[:_READ_CONVERSATIONS]:
        budget -= ref.size
        if read and budget < 0:
            break
        read += 1
        try:
            conversation = history.reader(ref).read(ref).conversation
        except UnreadableError as error:
            problems.append(str(error))
            continue
        tally.add(conversation)
        if conversation.skipped:
            skipped[ref.id] = conversation.skipped
    return read, skipped
