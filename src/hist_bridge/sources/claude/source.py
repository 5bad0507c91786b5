"""Where Claude Code keeps its transcripts."""

from __future__ import annotations

import os
import re
import zlib
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hist_bridge.sources.base import Discovery, Glance, Ref
from hist_bridge.sources.claude import about, cowork
from hist_bridge.sources.listing import consult, entries, file_ref
from hist_bridge.sources.streaming import JsonlSource, Parser, first_records, last_records
from hist_bridge.storage.fields import string

_GLM_ROOT = "HIST_BRIDGE_GLM_ROOT"
_SUFFIX = ".jsonl"
_SUBAGENT_DEPTH = 3  # A workflow keeps its agents in folders of its own.


class _Projects(NamedTuple):
    """One `projects` folder, being searched for transcripts."""

    source: str
    root: str
    found: Discovery
    salt: str = ""

    def add_all(self) -> None:
        listing = entries(self.root, self.found)
        self._add(listing)  # Transcripts that someone copied here by hand.
        for project in listing:
            if not project.name.endswith(_SUFFIX):
                self._add_project(entries(project.path, self.found))

    def _add_project(self, listing: list[os.DirEntry[str]]) -> None:
        self._add(listing)
        for entry in listing:
            if "." not in entry.name:
                self._add_subagents(os.path.join(entry.path, "subagents"), _SUBAGENT_DEPTH)

    def _add_subagents(self, folder: str, depth: int) -> None:
        listing = entries(folder, self.found)
        self._add([entry for entry in listing if entry.name.startswith("agent-")])
        for entry in listing:
            if depth > 1 and entry.is_dir(follow_symlinks=False):
                self._add_subagents(entry.path, depth - 1)

    def _add(self, listing: list[os.DirEntry[str]]) -> None:
        source, root, found, salt = self
        for entry in listing:
            name = entry.name
            if name.endswith(_SUFFIX) and name[0] != "." and name != "history.jsonl":
                id_ = name[: -len(_SUFFIX)].removeprefix("agent-")
                if ref := file_ref(source, id_, entry, root, found, salt):
                    found.refs.append(ref)


def _may_have_moved(ref: Ref, first_folder: str, last_folder: str) -> bool:
    """A move files the transcript under the new folder. Early releases left it in place on entering a worktree."""
    filed_under = os.path.basename(os.path.dirname(ref.path))
    if filed_under.lower() == re.sub(r"[^A-Za-z0-9]", "-", first_folder).lower():
        return last_folder != first_folder and "worktrees" in last_folder
    return last_folder != first_folder or filed_under.startswith("-")


class _ClaudeFormat(JsonlSource):
    clean_up = "Claude Code deletes conversations after 30 days, unless its setting cleanupPeriodDays is raised."

    def locate(self, given: Path) -> Path:
        if given.name in ("projects", cowork.FOLDER):
            return given
        for below in (given / "projects", given / ".claude" / "projects", given / cowork.FOLDER):
            if os.path.isdir(below):
                return below
        return given.parent if given.parent.name == "projects" and given.name.startswith("-") else given

    def parser(self, ref: Ref, partial: bool = False) -> Parser:
        from hist_bridge.sources.claude.parser import ClaudeParser  # A search that the index answers needs none.

        return ClaudeParser(ref, partial)

    def discover(self) -> Discovery:
        return self._fill(Discovery(is_traced=True))

    def discover_since(self, moment: float) -> Discovery:
        return self._fill(Discovery(since=moment))

    def _fill(self, found: Discovery) -> Discovery:
        for root in map(str, self.roots):
            if os.path.basename(root) != cowork.FOLDER:
                _Projects(self.name, root, found).add_all()
                continue
            for task in cowork.task_folders(root, found):
                salt = f":{zlib.crc32(repr(consult(f'{task}.json', found)).encode())}"
                _Projects(self.name, os.path.join(task, ".claude", "projects"), found, salt).add_all()
        return found

    def lookup(self, id_: str) -> list[Ref]:
        return super().lookup(id_.removeprefix("agent-") or id_)

    def glance(self, ref: Ref) -> Glance:
        first = next((record for record in first_records(ref.path) if string(record.get("cwd"))), None)
        last = next(filter(about.record_time, islice(last_records(ref.path), 5000)), None)
        if first is None or last is None:
            return super().glance(ref)
        parent = string(first.get("sessionId")) or "unknown" if about.is_subagent_file(ref) else None
        began_in = next(iter(cowork.task_of(ref).folders), first["cwd"])
        project = began_in
        if not parent and _may_have_moved(ref, first["cwd"], string(last.get("cwd"))):
            project = next(filter(None, map(about.moved_to, last_records(ref.path, about.MOVE_MARKS))), began_in)
        return Glance(project, about.record_time(last), parent, began_in=began_in if began_in != project else None)

    def may_be_child(self, ref: Ref, parent: Ref) -> bool:
        beside = os.path.dirname(ref.path) == os.path.dirname(parent.path)
        return about.is_subagent_file(ref) and (beside or ref.path.startswith(parent.path[: -len(_SUFFIX)] + os.sep))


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
        return [folder / "projects" for folder in folders if folder] + cowork.roots(self.settings)
