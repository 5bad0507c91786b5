"""What a glance needs of Copilot CLI's events."""

from __future__ import annotations

from hist_bridge.storage.fields import Record, mapping, moment, string

_TIMED = ("user.message", "assistant.message", "tool.execution_complete", "abort", "session.error")


def record_time(record: Record) -> float | None:
    return moment(record.get("timestamp")) if record.get("type") in _TIMED else None


def start_folder(record: Record) -> str | None:
    context = mapping(record.get("data")).get("context") if record.get("type") == "session.start" else None
    return string(mapping(context).get("cwd")) or None
