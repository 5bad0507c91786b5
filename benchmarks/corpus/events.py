"""What happens in a conversation, whichever agent records it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from random import Random
from typing import Literal

from corpus.language import Language

Source = Literal["claude", "codex", "cursor"]
SOURCES: tuple[Source, ...] = ("claude", "codex", "cursor")
COMMANDS = (
    "pytest -q tests/{a}/test_{b}.py",
    "npm test -- {a}",
    "rg -n {camel} src",
    "git log --oneline -- src/{a}",
    "git diff src/{a}/{b}.py",
    "make {a}",
)


@dataclass(frozen=True)
class Say:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Think:
    text: str


@dataclass(frozen=True)
class Shell:
    command: str
    output: str
    exit_code: int = 0


@dataclass(frozen=True)
class Read:
    path: str
    content: str


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str
    original: str


Event = Say | Think | Shell | Read | Edit


@dataclass
class Conversation:
    source: Source
    id: str
    started: datetime
    cwd: str
    title: str
    chinese: bool
    target_bytes: int
    planted: list[Event] = field(default_factory=list)


def turn(rng: Random, language: Language, conversation: Conversation) -> Iterator[Event]:
    """One user request, the tool calls it leads to, and the answer."""
    chinese = conversation.chinese
    ceiling = min(30_000, conversation.target_bytes // 8)
    yield Say("user", language.prose(rng, rng.randint(1, 4), chinese))
    for _ in range(rng.randint(1, min(16, 1 + conversation.target_bytes // 20_000))):
        if rng.random() < 0.25:
            yield Think(language.prose(rng, rng.randint(1, 6), chinese))
        if rng.random() < 0.35:
            yield Say("assistant", language.prose(rng, rng.randint(1, 2), chinese))
        size = min(ceiling, int(rng.lognormvariate(7.8, 1.2)))
        path = language.fill(rng, "src/{a}/{b}.py")
        choice = rng.random()
        if choice < 0.45:
            command = language.fill(rng, rng.choice(COMMANDS))
            yield Shell(command, language.log(rng, size), int(rng.random() < 0.1))
        elif choice < 0.85:
            yield Read(path, language.source_code(rng, size))
        else:
            old, new = language.source_code(rng, 150), language.source_code(rng, 300)
            yield Edit(path, old, new, f"{language.source_code(rng, size)}\n{old}")
    yield Say("assistant", language.prose(rng, rng.randint(2, 10), chinese))
