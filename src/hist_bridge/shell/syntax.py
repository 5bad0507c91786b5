"""A command line as a tree, whichever shell it was written for."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, TypeAlias

NOWHERE, TO_STDOUT, TEMPORARY = "/dev/null", "&1", "/tmp"
MAX_CHARS = 50_000  # A longer line is not taken apart. The bodies of heredocs and here-strings do not count.
MAX_VALUE_CHARS = 2000  # Of a variable that is filled in.

Exit = Enum("Exit", "SUCCESS FAILURE EITHER")  # A status that no program gave.
# The items of a list run one after another.
Node: TypeAlias = "SimpleCommand | Redirected | Pipeline | Branch | Subshell | Repeated | Exit | list[Node]"


class SimpleCommand(NamedTuple):
    words: list[str]  # Unquoted, with the variables that the line set filled in. Empty if it is not understood.
    text: str


@dataclass(slots=True)
class Redirected:
    body: Node
    stdin: str = ""  # Text, not a file's name.
    stdout: str = ""
    stderr: str = ""
    in_prose: bool = False  # Markdown's backticks between double quotes, which the shell runs by accident.

    def add(self, operator: str, target: str) -> None:
        if operator.startswith("2>"):
            self.stderr = TO_STDOUT if operator == "2>&" else NOWHERE
        elif operator.rstrip(">|") in ("", "1", "&", "*"):
            self.stdout = NOWHERE if target.lower() == "nul" else target
            self.stderr = TO_STDOUT if operator[0] in "&*" else self.stderr


class Pipeline(NamedTuple):
    stages: list[Node]


class Branch(NamedTuple):
    condition: Node
    then: Node
    otherwise: Node


class Subshell(NamedTuple):
    body: Node
    in_background: bool = False


class Repeated(NamedTuple):
    body: Node  # It runs any number of times, or not at all.


def joined(left: Node, operator: str, right: Node) -> Node:
    return Branch(left, right, Exit.FAILURE) if operator == "&&" else Branch(left, Exit.SUCCESS, right)


def captured(node: Node, in_prose: bool = False) -> Node:
    return Redirected(Subshell(node), stdout=NOWHERE, in_prose=in_prose)
