"""What a card can say. Every string is masked, and none is yet quoted."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from hist_bridge.handoff.tools import Purpose
from hist_bridge.model import Address, Conversation, Progress


class Place(NamedTuple):
    """When something happened. Places compare in the order of events."""

    order: int  # Among all calls, subagents' too.
    position: int  # The index of the message, or of the one that a subagent's call followed.
    turn: int
    by: str = ""  # "subagent" or "user", if not the agent.


class Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"
    INTERRUPTED = "interrupted"
    RUNNING = "not seen to end"
    NOT_RUN = "not run"


class Intent(StrEnum):
    """What the person's words do."""

    REQUEST = "request"
    CONSTRAINT = "constraint"  # A rule, or a change of mind, in so many words.
    STEERING = "steering"  # It may be a correction or a constraint.
    ANSWER = "answer"  # To a dialog, or the note on a rejected call.
    QUESTION = "question"
    PASTE = "paste"  # Output, with no words of their own.
    ASSENT = "assent"
    CHORE = "chore"  # Commit, push, try again.
    RESUMPTION = "resumption"  # No more than "load that conversation and go on".
    SIGN_OFF = "sign-off"  # It ends the sitting, or puts something off.
    PLEASANTRY = "pleasantry"


@dataclass(slots=True)
class Request:
    turn: int
    position: int
    text: str  # As said.
    words: str  # With pasted output reduced to a marker.
    intent: Intent
    proposal: str = ""  # What the agent had just offered, where the words lean on it.
    redirects: bool = False  # The proposal that it accepted was a change of plan.
    earlier_turns: list[int] = field(default_factory=list)  # Where the same was said before.
    loaded: Address | None = None
    opening: bool = False
    current: bool = False
    began: str = ""  # The file that was changed last, if the work on it began here, some turns ago.


@dataclass(slots=True)
class Origin:
    """A conversation that this one, or its origin in turn, began by loading."""

    address: Address
    requests: list[Request] | None  # None if it can no longer be read.


class Fate(StrEnum):
    ADDED = "new"
    MODIFIED = "modified"
    DELETED = "deleted"
    MOVED = "moved"
    RESTORED = "restored by git"


@dataclass(slots=True)
class File:
    path: str  # From the project's folder, if it is inside.
    fate: Fate
    first_turn: int
    place: Place  # Of the last change.
    changes: int = 1
    moved_from: str = ""
    outside: bool = False  # Of the project's folder.
    incidental: bool = False  # A temporary file, or a tool's own.


@dataclass(slots=True)
class Commit:
    place: Place
    subject: str
    hash: str = ""
    confirmed: bool = True
    branch: str = ""  # As git printed it.


@dataclass(slots=True)
class PullRequest:
    place: Place
    title: str
    url: str


@dataclass(slots=True)
class Deed:
    """A command that changed something, or may have."""

    place: Place
    command: str
    certain: bool  # Whether we know the program to change things.
    hides_files: bool  # Whether it changes files that it does not name.
    result: Result
    weighty: bool  # Whether the next agent would go wrong for not knowing: a push, a stash, a migration.


@dataclass(slots=True)
class CheckResult:
    place: Place
    command: str
    purpose: Purpose
    result: Result
    summary: str
    whole: bool
    edits_after: int = 0  # Files changed since.


@dataclass(slots=True)
class Blocker:
    place: Place
    command: str = ""
    paths: list[str] = field(default_factory=list)  # Of a failed edit.
    parts: list[str] = field(default_factory=list)  # Of a longer command: the one that failed, or those that may have.
    exit_code: int | None = None
    lines: list[str] = field(default_factory=list)  # Of its output, in order.
    key_lines: list[str] = field(default_factory=list)  # The best three of them.
    is_check: bool = False
    edits_after: int = 0
    retry: CheckResult | None = None  # A later run that does not settle it: narrower, or with no known result.


@dataclass(slots=True)
class Work:
    files: list[File] = field(default_factory=list)  # Newest first, as is every list here.
    undone_files: list[File] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    pull_requests: list[PullRequest] = field(default_factory=list)
    deeds: list[Deed] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)
    unknown_outcomes: int = 0  # Edits and commands whose record has no result.


@dataclass(slots=True)
class Since:
    """How much happened after something was written."""

    turns: int
    commits: int
    files: int


@dataclass(slots=True)
class TodoList:
    turn: int
    open: list[tuple[str, Progress]]
    closed: int
    since: Since


@dataclass(slots=True)
class Plan:
    turn: int
    text: str
    status: str
    since: Since


@dataclass(slots=True)
class Said:
    turn: int
    text: str


@dataclass(slots=True)
class CallNote:
    turn: int
    name: str
    text: str
    outcome: str


@dataclass(slots=True)
class LastState:
    cause: str = ""  # The client's words on a limit or an error.
    request: Said | None = None
    reply: Said | None = None
    earlier_reply: Said | None = None  # The end of the last finished turn, where the last reply says little.
    running: list[CallNote] = field(default_factory=list)
    last_calls: list[CallNote] = field(default_factory=list)  # After the last reply, in order.
    refused: list[CallNote] = field(default_factory=list)  # Commands and edits of the last turns.
    summary: Said | None = None
    recap: Said | None = None


@dataclass(slots=True)
class Facts:
    conversation: Conversation
    origins: list[Origin]  # The nearest first.
    requests: list[Request]  # In order.
    work: Work
    todos: TodoList | None
    plan: Plan | None
    last: LastState
    since: int | None = None  # The first message that the caller has not seen.
