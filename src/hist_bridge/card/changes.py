"""The files and commits that a conversation is proved to have made, for finding it by them."""

from __future__ import annotations

from typing import NamedTuple

from hist_bridge.card.events import events_of, project_of
from hist_bridge.card.ledger import ledger_of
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
    ledger = ledger_of(events_of(conversation), project_of(conversation))
    times = {(path, place.turn): place.time for path, place in ledger.files.proved_changes}
    commits = [
        CommitMade(commit.made.hash, commit.made.subject, commit.place.turn, commit.place.time)
        for commit in ledger.commits
        if commit.made.certain
    ]
    return Changes([FileChange(path, turn, time) for (path, turn), time in times.items()], commits)
