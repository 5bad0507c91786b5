"""What can be said of a program that a command line names."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import NamedTuple


class Nature(IntEnum):
    """What a program is for, in rising order of interest to the next agent."""

    IDLE = 0  # cd, echo, sleep.
    READS = 1
    CHORE = 2  # It leaves nothing worth reporting: `git add`, `mkdir`, `kill`, a dry run.
    RUNS = 3  # A script, inline code, or a program that the table does not know.
    CHANGES = 4  # Something other than the project's files: a branch, a package, a service.
    EDITS = 5
    CHECKS = 6


class Purpose(StrEnum):
    TEST = "test"
    BUILD = "build"
    LINT = "lint"


class Execution(StrEnum):
    RAN = "ran"
    NOT_RUN = "not run"
    MAY_HAVE_RUN = "may have run"


class Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Verdict(NamedTuple):
    """A result other than UNKNOWN is proved, and implies that the program ran."""

    execution: Execution
    result: Result
    rule: str


class Touch(StrEnum):
    READ = "read"
    WRITTEN = "written"  # Made or changed.
    DELETED = "deleted"
    MOVED = "moved"
    RESTORED = "restored"  # By git, to what was committed.


@dataclass(slots=True, kw_only=True)
class Effect:
    certain: bool = True  # If not, it "may have" happened.
    rule: str = ""


@dataclass(slots=True)
class FileTouched(Effect):
    """Paths have forward slashes, and are joined to the call's folder. One may be a folder, or a glob."""

    path: str
    touch: Touch
    origin: str = ""  # Where it was moved from.


@dataclass(slots=True)
class UnnamedFilesChanged(Effect):
    """Files were changed that the command line does not name: `git stash pop`, `xargs sed -i`."""

    only_formats: bool = False


@dataclass(slots=True)
class Committed(Effect):
    subject: str  # Empty if neither the command nor its output has it.
    hash: str = ""
    branch: str = ""
    amends: bool = False  # It replaces the commit before it.


@dataclass(slots=True)
class CommitsUndone(Effect):
    """A reset: by `count` commits if it says so, else to the revision `target`."""

    count: int = 0
    target: str = ""


@dataclass(slots=True)
class MergeStopped(Effect):
    """It met a conflict, and is now in progress."""

    operation: str  # "merge", "rebase", "cherry-pick" or "revert".


@dataclass(slots=True)
class MergeEnded(Effect):
    """None is in progress any more. A commit ends one too, unless it is a rebase."""

    operation: str
    aborted: bool = False


@dataclass(slots=True)
class PullOpened(Effect):
    title: str
    url: str = ""
