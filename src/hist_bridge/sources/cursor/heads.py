"""A chat's project, time and parent, without reading its messages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from hist_bridge.sources.base import Glance
from hist_bridge.sources.cursor import selections
from hist_bridge.sources.cursor.workspaces import Workspaces, folder_of
from hist_bridge.storage.fields import Record, integer, moment, parse, string
from hist_bridge.storage.sqlite import Snapshot, small_snapshot

_UNKNOWN_PARENT = "unknown"


class Head(NamedTuple):
    glance: Glance
    name: str = ""
    children: Sequence[str] = ()
    problem: str = ""  # Why it cannot be loaded.


def index_entries(copy: Snapshot) -> dict[str, Record]:
    """No index is complete or sure to be current, so they only add to what a chat's own record says."""
    found = {string(id_): selections.INDEXED.read(fields) or {} for id_, fields in copy.rows("header_key")}
    for id_, workspace_id, is_subagent, fields in copy.rows("header_table"):
        columns = {"workspaceIdentifier.id": workspace_id, "isSubagent": is_subagent == 1}
        found[string(id_)] = columns | (selections.INDEXED.read(fields) or {})
    return found


class HeadReader:
    """It keeps what it learns of other chats and of the workspaces, so it serves one state of the database."""

    def __init__(self, path: str, workspaces: Workspaces) -> None:
        self._path = path
        self._workspaces = workspaces

    def read(self, ids: list[str]) -> dict[str, Head]:
        with small_snapshot(self._path, **selections.heads(ids)) as copy:
            roots, indexed = list(copy.rows("roots")), index_entries(copy)
            chunks = defaultdict(list)
            for id_, ends in copy.rows("chunks"):
                chunks[id_].append(ends)
        heads: dict[str, Head] = {}
        readable: dict[str, tuple[Record, list[str]]] = {}
        for id_, deleted, has_bubbles, fields in roots:
            root = selections.HEAD.read(fields)
            if root is None:
                heads[id_] = Head(Glance(None, None, empty=True), problem="" if deleted else "is damaged")
                continue
            edges = [f"bubbleId:{id_}:{bubble}" for bubble in _edges(root, chunks[id_])]
            if edges or "conversation[0].type" in root or root.get("headerLog.count"):
                readable[id_] = (indexed.get(id_, {}) | {k: v for k, v in root.items() if v != ""}, edges)
            else:
                problem = "is in a format that hist-bridge does not understand" if has_bubbles else ""
                heads[id_] = Head(Glance(None, None, empty=True), problem=problem)
        bubbles = self._bubbles([key for _, edges in readable.values() for key in edges])
        for id_, (root, edges) in readable.items():
            heads[id_] = self._head(id_, root, [bubbles.get(key, {}) for key in edges])
        return heads

    def _bubbles(self, keys: list[str]) -> dict[str, Record]:
        if not keys:
            return {}
        with small_snapshot(self._path, edges=selections.by_key(keys, selections.EDGE)) as copy:
            return {key: selections.EDGE.read(fields) or {} for key, fields in copy.rows("edges")}

    def _head(self, id_: str, root: Record, edges: list[Record]) -> Head:
        # `lastUpdatedAt` is optional, and need not move while the agent works.
        stated = ("createdAt", "lastUpdatedAt", "conversation[#-1].timingInfo.clientEndTime")
        times = [*(moment(root.get(name)) for name in stated), *map(selections.time_of, edges[-1:])]
        parent = string(root.get("subagentInfo.parentComposerId"))
        if not parent and (root.get("isSubagent") or id_.startswith("task-")):
            parent = self._parents.get(id_, _UNKNOWN_PARENT)
        glance = Glance(self._project(id_, root, edges) or None, max(filter(None, times), default=None), parent or None)
        if (worktree := folder_of(root.get("gitWorktree.worktreePath"))) and worktree != glance.project:
            glance = glance._replace(project=worktree, began_in=glance.project)
        children = root.get("subagentComposerIds")
        return Head(glance, string(root.get("name")), list(map(string, children)) if type(children) is list else [])

    def _project(self, id_: str, root: Record, edges: list[Record]) -> str:
        named = (folder_of(root.get(f"workspaceIdentifier.uri.{form}")) for form in ("fsPath", "path", "external"))
        if folder := next(filter(None, named), ""):
            return folder
        place = self._workspaces.place(string(root.get("workspaceIdentifier.id")) or self._owners.get(id_, ""))
        in_bubbles = [root.get("conversation[0].workspaceUris[0]"), *(edge.get("workspaceUris[0]") for edge in edges)]
        fallbacks = map(folder_of, [*in_bubbles, root.get("trackedGitRepos[0].repoPath")])
        return place.folder or next(filter(None, fallbacks), place.beside_file)

    @cached_property
    def _owners(self) -> dict[str, str]:
        return self._workspaces.owners()

    @cached_property
    def _parents(self) -> dict[str, str]:
        with small_snapshot(self._path, children=selections.children()) as copy:
            return dict(copy.rows("children"))


def _edges(root: Record, chunks: list[str | None]) -> list[str]:
    """The ids of the first two bubbles and of the last."""
    ids = [root.get(f"fullConversationHeadersOnly[{place}].bubbleId") for place in ("0", "1", "#-1")]
    if not any(ids) and (ends := [parse(ends) for ends in chunks[: integer(root.get("headerLog.chunkCount"))] if ends]):
        ids = [*ends[0][:2], ends[-1][2]]
    return list(filter(None, map(string, ids)))
