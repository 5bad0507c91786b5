"""A command line as a tree, whichever shell it was written for."""

from __future__ import annotations

from dataclasses import dataclass

NOWHERE = "/dev/null"
TO_STDOUT = "&1"
TEMPORARY = "/tmp"
MAX_CHARS = 50_000
"""A longer line is not taken apart. The bodies of heredocs and here-strings do not count."""


@dataclass(slots=True)
class SimpleCommand:
    """Words are unquoted, and variables that the line itself set are filled in. Without words, it is not understood."""

    words: list[str]
    text: str = ""


@dataclass(slots=True)
class Redirected:
    body: Node
    stdin: str = ""  # Text, not a file's name.
    stdout: str = ""
    stderr: str = ""


@dataclass(slots=True)
class Pipeline:
    stages: list[Node]


@dataclass(slots=True)
class Sequence:
    items: list[Node]


@dataclass(slots=True)
class Branch:
    """An `if`, and so also `&&`, `||` and `!`."""

    condition: Node
    then: Node
    otherwise: Node


@dataclass(slots=True)
class Subshell:
    body: Node
    in_background: bool = False


@dataclass(slots=True)
class Repeated:
    """Code that runs any number of times, or not at all."""

    body: Node


@dataclass(slots=True)
class ExitStatus:
    """An exit status that no program gave. None if it cannot be known."""

    succeeded: bool | None


Node = SimpleCommand | Redirected | Pipeline | Sequence | Branch | Subshell | Repeated | ExitStatus
SUCCESS, FAILURE, EITHER = ExitStatus(True), ExitStatus(False), ExitStatus(None)


def joined(left: Node, operator: str, right: Node) -> Node:
    return Branch(left, right, FAILURE) if operator == "&&" else Branch(left, SUCCESS, right)


def captured(node: Node) -> Node:
    return Redirected(Subshell(node), stdout=NOWHERE)
