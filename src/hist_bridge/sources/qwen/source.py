"""Where Qwen Code keeps its sessions."""

from __future__ import annotations

import os
from pathlib import Path

from hist_bridge.sources.base import Discovery, Glance, Ref
from hist_bridge.sources.listing import entries, file_ref, walk
from hist_bridge.sources.streaming import JsonlSource, Parser, first_records, last_records
from hist_bridge.storage.fields import Record, moment, string

SETTINGS_FOLDER = "QWEN_HOME"
_RUNTIME_FOLDER = "QWEN_RUNTIME_DIR"
_CHATS = "chats"
_SUBAGENTS = "subagents"


def activity_time(record: Record) -> float | None:
    """None for bookkeeping, which the client also writes on merely opening or closing a session."""
    return moment(record.get("timestamp")) if record.get("type") in ("user", "assistant", "tool_result") else None


def parent_id(path: str) -> str | None:
    """A subagent's transcript is `subagents/<session>/agent-<id>.jsonl`."""
    above, session = os.path.split(os.path.dirname(path))
    return session if os.path.basename(above) == _SUBAGENTS else None


def has_subagent_files(ref: Ref) -> bool:
    """Early releases wrote none, and a fork does not copy them."""
    project = ref.path.rpartition(f"{os.sep}{_CHATS}{os.sep}")[0]
    return os.path.isdir(os.path.join(project, _SUBAGENTS, ref.id))


class QwenSource(JsonlSource):
    name = "qwen"
    variables = (SETTINGS_FOLDER, _RUNTIME_FOLDER)

    def default_roots(self) -> list[Path]:
        named = map(self.settings.path_in, (_RUNTIME_FOLDER, SETTINGS_FOLDER))
        return [folder / "projects" for folder in (*named, self.settings.home / ".qwen") if folder]

    def id_of(self, path: str) -> str | None:
        name, session = super().id_of(path), parent_id(path)
        if name and session:
            # An agent's id is made from a call's, and some providers number calls anew in each session.
            return f"{name.removeprefix('agent-')}-{session[:8]}"
        return None if name and "." in name else name  # `<session>.ledger.jsonl` is no transcript.

    def discover(self) -> Discovery:
        return self._fill(Discovery(is_traced=True))

    def discover_since(self, moment: float) -> Discovery:
        return self._fill(Discovery(since=moment))

    def _fill(self, found: Discovery) -> Discovery:
        for root in map(str, self.roots):
            folders = [os.path.join(each.path, kind) for each in entries(root, found) for kind in (_CHATS, _SUBAGENTS)]
            for entry in (entry for folder in folders for entry in walk(folder, found, 1)):
                if (id_ := self.id_of(entry.path)) and (ref := file_ref(self.name, id_, entry, root, found)):
                    found.refs.append(ref)
        return found

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        from hist_bridge.sources.qwen.parser import QwenParser

        return QwenParser(ref)

    def may_be_child(self, ref: Ref, parent: Ref) -> bool:
        return parent_id(ref.path) == parent.id

    def glance(self, ref: Ref) -> Glance:
        began_in = string(next(first_records(ref.path, 1), {}).get("cwd"))
        project = string(next(last_records(ref.path), {}).get("cwd"))
        updated = next(filter(None, map(activity_time, last_records(ref.path, (b'"message"',)))), None)
        if not (began_in and project and updated):
            return super().glance(ref)
        return Glance(project, updated, parent_id(ref.path), began_in=began_in if began_in != project else None)
