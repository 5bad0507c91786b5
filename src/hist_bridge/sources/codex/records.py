"""The parts of a rollout's record that more than one module needs."""

from __future__ import annotations

from typing import NamedTuple

from hist_bridge.storage.fields import Record, integer, mapping, string

# Renaming or opening a thread is no activity in it.
HOUSEKEEPING = ("thread_name_updated", "thread_settings_applied")
IMPORTED_TURN = "external-import-turn-"  # How the id starts of a turn that /import copied from Claude Code.


def payload_of(record: Record) -> Record:
    """Early releases wrote it bare."""
    payload: Record = record.get("payload", record)
    return payload


def item_of(record: Record) -> Record:
    """A paginated rollout wraps what a legacy one writes as an event of its own."""
    payload = payload_of(record)
    item: Record = payload.get("item", payload)
    return item


def activity_stamp(record: Record) -> str:
    return "" if mapping(record.get("payload", record)).get("type") in HOUSEKEEPING else string(record.get("timestamp"))


def turn_folder(record: Record) -> str:
    """Only the client changes it, as when a thread is resumed elsewhere. An agent's `cd` does not."""
    return string(mapping(record.get("payload")).get("cwd")) if record.get("type") == "turn_context" else ""


def is_imported(record: Record) -> bool:
    return string(mapping(record.get("payload")).get("turn_id")).startswith(IMPORTED_TURN)


class Base(NamedTuple):
    """The start of another rollout, which this one continues."""

    rollout_id: str
    end_ordinal: int | None
    end_offset: int | None


class RolloutHeader(NamedTuple):
    project: str | None = None
    branch: str | None = None
    commit: str | None = None
    client_version: str | None = None
    parent_id: str | None = None  # Set on a subagent.
    task_name: str = ""  # The parent's name for a subagent.
    forked_from: str | None = None
    base: Base | None = None
    first_own_ordinal: int = 0  # A subagent's lines before it are its parent's.


def header_of(record: Record) -> RolloutHeader | None:
    """None unless the record opens a rollout."""
    if record.get("type") == "session_meta":
        meta = mapping(record.get("payload"))
    elif "type" not in record and "id" in record and "timestamp" in record:
        meta = record
    else:
        return None
    base = mapping(meta.get("history_base"))
    ends = integer(base.get("end_ordinal_exclusive")), integer(base.get("end_byte_offset"))
    return RolloutHeader(
        project=string(meta.get("cwd")) or None,
        branch=string(mapping(meta.get("git")).get("branch")) or None,
        commit=string(mapping(meta.get("git")).get("commit_hash")) or None,
        client_version=string(meta.get("cli_version")) or None,
        parent_id=_parent_of(meta),
        task_name=string(meta.get("agent_path")),
        forked_from=string(meta.get("forked_from_id")) or None,
        base=Base(string(base.get("thread_id")), *ends) if base else None,
        first_own_ordinal=integer(meta.get("subagent_history_start_ordinal")) or 0,
    )


def _parent_of(meta: Record) -> str | None:
    source = mapping(meta.get("source"))
    if "subagent" not in source and "internal" not in source and meta.get("thread_source") != "subagent":
        return None
    spawn = mapping(mapping(source.get("subagent")).get("thread_spawn"))
    named = (spawn.get("parent_thread_id"), meta.get("parent_thread_id"), meta.get("session_id"))
    return next((id_ for id_ in map(string, named) if id_ and id_ != meta.get("id")), "unknown")
