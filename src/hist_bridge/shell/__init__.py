"""A command line, its exit code and its output: which programs ran, how each went, and what it did."""

from hist_bridge.shell.facts import (
    CommitsUndone,
    Committed,
    Effect,
    Execution,
    FileTouched,
    MergeEnded,
    MergeStopped,
    Nature,
    PullOpened,
    Purpose,
    Result,
    Touch,
    UnnamedFilesChanged,
    Verdict,
)
from hist_bridge.shell.output import cause_lines
from hist_bridge.shell.programs import join_path
from hist_bridge.shell.steps import Step, steps_of

__all__ = [
    "CommitsUndone",
    "Committed",
    "Effect",
    "Execution",
    "FileTouched",
    "MergeEnded",
    "MergeStopped",
    "Nature",
    "PullOpened",
    "Purpose",
    "Result",
    "Step",
    "Touch",
    "UnnamedFilesChanged",
    "Verdict",
    "cause_lines",
    "join_path",
    "steps_of",
]
