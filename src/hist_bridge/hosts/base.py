"""What every host provides. A host only plans changes; `service.setup` makes them.

The session-start hook imports every host, so what only `install` needs is imported when it is used.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from hist_bridge.config import APP, Settings, program_on_path
from hist_bridge.hosts.parts import SKILL_PART, OwnFile, Part
from hist_bridge.hosts.skill import SKILL, skill_text
from hist_bridge.model import Address


class CallerHint(NamedTuple):
    """What a host tells a server about the conversation that is calling."""

    sources: tuple[str, ...] = ()  # Where the caller's history is; empty for a host that we do not know.
    id: str = ""
    marker: str = ""  # Found only in the caller's transcript.
    project: str = ""  # Where the host does not start its servers in the project.


class SessionStart(NamedTuple):
    """What a host tells its hook. Either may be empty."""

    id: str
    folder: str


class Notice(NamedTuple):
    for_model: str
    for_person: str


class Advice(NamedTuple):
    problem: str
    fix: str


class Host(ABC):
    """One installation of an agent. One that takes MCP servers is an `McpHost`; the others run our command line.

    Reading a config that does not parse raises `BridgeError`.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str]
    prompt_option: ClassVar[tuple[str, ...]] = ()  # Before the first prompt of an interactive session.
    takes_first_prompt: ClassVar[bool] = True  # If not, the person is asked to paste it.
    hook_review: ClassVar[Advice | None] = None  # What the person must do each time that the hook changes.

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @classmethod
    def installations(cls, settings: Settings) -> list[Self]:
        """The one that its command starts in this environment comes first."""
        return [cls(settings)]

    @classmethod
    def source_titles(cls) -> dict[str, str]:
        """The sources that its conversations can be in, each with what people call it."""
        return {cls.name: cls.title}

    @property
    def source(self) -> str:
        """The source that holds this installation's conversations."""
        return self.name

    @property
    def label(self) -> str:
        return self.title

    @property
    def env(self) -> dict[str, str]:
        """In which its command runs."""
        return dict(self.settings.env)

    @property
    @abstractmethod
    def folder(self) -> Path:
        """Where it keeps the person's settings."""

    @property
    def present(self) -> bool:
        return os.path.isdir(self.folder) or self.executable is not None

    @property
    def executable(self) -> str | None:
        return program_on_path(self.program, self.settings.env, self.settings.platform)

    # Installing

    def parts(self) -> list[Part]:
        """All that `install` gives it."""
        return [part for part in (self.hook(), self.skill()) if part]

    def hook(self) -> Part | None:
        """What makes it run `hist-bridge hook NAME` when a session starts."""
        return None

    def skill(self) -> Part | None:
        return OwnFile(SKILL_PART, self.skills_folder / SKILL / "SKILL.md", lambda _: skill_text())

    @property
    def skills_folder(self) -> Path:
        """By default the one that most agents share."""
        return self.settings.home / ".agents" / "skills"

    def provided(self) -> set[str]:
        """The names of the parts that it has from elsewhere, and would have twice if `install` added them."""
        return set()

    def editing(self, path: Path) -> AbstractContextManager[object]:
        """Held while one of its files is changed."""
        return nullcontext()

    def lacks_tools(self) -> bool:
        """Whether it needs the server, and has none that is switched on."""
        return False

    def hook_obstacles(self) -> list[Advice]:
        """Why it would not run the installed hook. Only the person can remove these."""
        return []

    def notes(self) -> list[str]:
        """What a person should know after `install`."""
        return []

    def leftovers(self) -> list[str]:
        """What a person should know after `uninstall`."""
        return []

    # Naming the caller

    @classmethod
    def is_client(cls, client_words: list[str]) -> bool:
        """By the words, in lower case, of the name that an MCP client gives itself."""
        return any(word.startswith(cls.name) for word in client_words)

    @classmethod
    def caller_in_meta(cls, meta: Mapping[str, object]) -> CallerHint | None:
        """From a tool call's `_meta`, by a key that no other host sends."""
        return None

    @classmethod
    def caller_in_env(cls, env: Mapping[str, str]) -> CallerHint | None:
        """From the environment in which it started the server."""
        return None

    # Arriving

    def session_start(self, event: Mapping[str, Any]) -> SessionStart | None:
        """From the hook's input, by default in Claude Code's shape. None if the hook should keep silent."""
        if event.get("source") == "compact":
            return None
        return SessionStart(event.get("session_id") or "", event.get("cwd") or "")

    def hook_reply(self, notice: Notice) -> dict[str, object]:
        """The hook's output, by default in Claude Code's shape."""
        context = {"hookEventName": "SessionStart", "additionalContext": notice.for_model}
        return {"systemMessage": notice.for_person, "hookSpecificOutput": context}

    def card_call(self, address: Address) -> str:
        """How its model reads a card, for the hook's notice."""
        return f"run `{APP} summarize {address}`"

    def card_reader(self, address: Address) -> str:
        """The same for a first prompt, with no character that cmd.exe acts on."""
        return f"the shell command {APP} summarize {address}"

    def start_command(self, program: str, prompt: str) -> list[str]:
        """Opens an interactive session with a first prompt."""
        return [program, *self.prompt_option, prompt]
