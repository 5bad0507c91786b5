"""What a check found."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from hist_bridge.redact import mask
from hist_bridge.text import brief

_PROBLEM_CHARS = 600


class Status(StrEnum):
    OK = "ok"
    ABSENT = "absent"
    WARNING = "warning"  # It works, with something missing.
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Problem:
    status: Status
    what: str
    fix: str


@dataclass(slots=True)
class Check:
    area: str
    name: str
    summary: str = ""
    facts: dict[str, object] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    absent: bool = False

    @property
    def status(self) -> Status:
        found = {problem.status for problem in self.problems} | {Status.ABSENT if self.absent else Status.OK}
        return max(found, key=list(Status).index)

    def warn(self, what: str, fix: str) -> None:
        self.problems.append(Problem(Status.WARNING, brief(mask(what), _PROBLEM_CHARS), fix))

    def warn_with_remedy(self, finding: str) -> None:
        """For one whose last sentence says what to do."""
        what, _, fix = finding.rpartition(". ")
        self.warn(f"{what}." if what else finding, mask(fix))

    def fail(self, what: str, fix: str) -> None:
        self.problems.append(Problem(Status.ERROR, brief(mask(what), _PROBLEM_CHARS), fix))
