"""The files and commits that a conversation is proved to have made, for finding it by them."""

from __future__ import annotations

from typing import NamedTuple

from hist_bridge.handoff.steps import join
from hist_bridge.handoff.work import work_of
from hist_bridge.model import Conversation


class FileChange(NamedTuple):
    path: str  # With forward slashes, and absolute if the conversation has a project.
    turn: int
    time: float | None


class CommitMade(NamedTuple):
    hash: str  # Empty if git printed none.
    subject: str
    turn: int
    time: float | None


class Changes(NamedTuple):
    files: list[FileChange]  # One for each turn that changed a file, in order.
    commits: list[CommitMade]  # Those that still stand, in order.


def changes_of(conversation: Conversation) -> Changes:
    work, messages = work_of(conversation), conversation.messages
    project = join("", conversation.project or "")
    files = [FileChange(join(project, f.path), f.place.turn, messages[f.place.position].time) for f in work.files]
    commits = [
        CommitMade(commit.hash, commit.subject, commit.place.turn, messages[commit.place.position].time)
        for commit in work.commits
        if commit.confirmed
    ]
    return Changes(files[::-1], commits[::-1])
