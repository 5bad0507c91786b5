"""Where Claude Code keeps its transcripts."""

from __future__ import annotations

import os
from itertools import islice
from pathlib import Path

from hist_bridge.sources.base import Discovery, Glance, Ref
from hist_bridge.sources.claude.about import is_subagent_file, record_time
from hist_bridge.sources.listing import entries, file_ref
from hist_bridge.sources.streaming import JsonlSource, Parser, first_records, last_records
from hist_bridge.storage.fields import string

_GLM_ROOT = "HIST_BRIDGE_GLM_ROOT"
_SUFFIX = ".jsonl"
_SUBAGENT_DEPTH = 3  # A workflow keeps its agents in folders of its own.


class _ClaudeFormat(JsonlSource):
    clean_up = "Claude Code deletes conversations after 30 days, unless its setting cleanupPeriodDays is raised."

    def locate(self, given: Path) -> Path:
        if given.name == "projects":
            return given
        for below in (given / "projects", given / ".claude" / "projects"):
            if os.path.isdir(below):
                return below
        return given.parent if given.parent.name == "projects" and given.name.startswith("-") else given

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        from hist_bridge.sources.claude.parser import ClaudeParser  # A search that the index answers needs none.

        return ClaudeParser(ref, partial)

    def discover(self) -> Discovery:
        found = Discovery(is_traced=True)
        for root in map(str, self.roots):
            listing = entries(root, found)
            self._add(listing, root, found)  # Transcripts that someone copied here by hand.
            for project in listing:
                if not project.name.endswith(_SUFFIX):
                    self._add_project(entries(project.path, found), root, found)
        return found

    def _add_project(self, listing: list[os.DirEntry[str]], root: str, found: Discovery) -> None:
        self._add(listing, root, found)
        for entry in listing:
            if "." not in entry.name:
                self._add_subagents(os.path.join(entry.path, "subagents"), root, found, _SUBAGENT_DEPTH)

    def _add_subagents(self, folder: str, root: str, found: Discovery, depth: int) -> None:
        listing = entries(folder, found)
        self._add([entry for entry in listing if entry.name.startswith("agent-")], root, found)
        for entry in listing:
            if depth > 1 and entry.is_dir(follow_symlinks=False):
                self._add_subagents(entry.path, root, found, depth - 1)

    def _add(self, listing: list[os.DirEntry[str]], root: str, found: Discovery) -> None:
        for entry in listing:
            name = entry.name
            if name.endswith(_SUFFIX) and name[0] != "." and name != "history.jsonl":
                id_ = name[: -len(_SUFFIX)].removeprefix("agent-")
                if ref := file_ref(self.name, id_, entry, root, found):
                    found.refs.append(ref)

    def lookup(self, id_: str) -> list[Ref]:
        return super().lookup(id_.removeprefix("agent-") or id_)

    def glance(self, ref: Ref) -> Glance:
        first = next((record for record in first_records(ref.path) if string(record.get("cwd"))), None)
        updated = next(filter(None, map(record_time, islice(last_records(ref.path), 5000))), None)
        if first is None or updated is None:
            conversation = self.sketch(ref)
            empty = not conversation.messages
            return Glance(conversation.project, conversation.updated, conversation.parent_id, empty)
        parent = string(first.get("sessionId")) or "unknown" if is_subagent_file(ref) else None
        return Glance(first["cwd"], updated, parent)

    def may_be_child(self, ref: Ref, parent: Ref) -> bool:
        beside = os.path.dirname(ref.path) == os.path.dirname(parent.path)
        return is_subagent_file(ref) and (beside or ref.path.startswith(parent.path[: -len(_SUFFIX)] + os.sep))


class GlmSource(_ClaudeFormat):
    name = "glm"
    variables = (_GLM_ROOT,)
    hint = f"A Claude Code installation that runs GLM. {_GLM_ROOT}=<its projects folder> turns it on."

    @property
    def enabled(self) -> bool:
        if self.settings.path_in(_GLM_ROOT):
            return True
        return bool(self.configured.roots) if self.configured.enabled is None else self.configured.enabled

    @property
    def roots(self) -> list[Path]:
        named = self.settings.path_in(_GLM_ROOT)
        return [self.locate(named)] if named else super().roots

    def default_roots(self) -> list[Path]:
        return []


class ClaudeSource(_ClaudeFormat):
    name = "claude"
    variables = ("CLAUDE_CONFIG_DIR",)

    @property
    def roots(self) -> list[Path]:
        taken = {os.path.realpath(root) for root in GlmSource(self.settings).roots}
        return [root for root in super().roots if not taken or os.path.realpath(root) not in taken]

    def default_roots(self) -> list[Path]:
        folders = (self.settings.path_in("CLAUDE_CONFIG_DIR"), self.settings.home / ".claude")
        return [folder / "projects" for folder in folders if folder]
