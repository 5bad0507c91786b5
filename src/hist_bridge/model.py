"""The normalized conversation. It knows no vendor and does no I/O.

Every string that came from a history is masked: a long one lazily, behind `Text`, a short one when it is set.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from itertools import chain, islice

from hist_bridge.redact import mask
from hist_bridge.structs import field, struct
from hist_bridge.text import Secrets, Text, brief
from hist_bridge.titles import is_greeting, plan_title, starts_like_noise, title_from

TITLE_CHARS = 80
REQUEST_CHARS = 160
OPENING_CHARS = 2000
UNEXPLAINED_FAILURE = "The request failed."  # Our own words, where the client recorded none.
ENCRYPTED_REASONING = "[reasoning is encrypted and unavailable]"
_mask_path = lru_cache(maxsize=1024)(mask)  # The same few paths recur in thousands of calls.


class Kind(StrEnum):
    PROMPT = "prompt"  # Starts a turn: a prompt, a mid-turn prompt or a command sent to the model.
    LOCAL_COMMAND = "local command"  # Typed for the client, not the model: /clear, !ls.
    ANSWER = "answer"  # A dialog answer, or the note on a rejected call.
    REPLY = "reply"
    REASONING = "reasoning"
    CALL = "call"
    RESULT = "result"
    SUMMARY = "summary"  # Written by a compaction; empty where the vendor encrypts it.
    RECAP = "recap"  # The agent's own note of goal and state.
    NOTICE = "notice"  # From the client, and worth showing. Never searched.
    INTERRUPTION = "interruption"
    LIMIT = "usage limit"
    ERROR = "error"  # The model's API failed.
    HOP = "hop"  # A thread moves to another conversation.


_NO_WORK = (Kind.LOCAL_COMMAND, Kind.NOTICE, Kind.RECAP)
_ROLES = {
    Kind.PROMPT: "user",
    Kind.LOCAL_COMMAND: "user",
    Kind.ANSWER: "user",
    Kind.REPLY: "assistant",
    Kind.REASONING: "assistant",
    Kind.CALL: "tool",
    Kind.RESULT: "tool",
}


class Outcome(StrEnum):
    """What the record shows of a call, and no more."""

    OK = "ok"  # For a command: exit code 0, which a pipe can fake.
    FAILED = "failed"
    REFUSED = "refused"  # By the person, a hook or a permission rule. It did not run.
    INTERRUPTED = "interrupted"
    RUNNING = "running"  # No result yet, or started in the background and not seen to end.
    UNKNOWN = "unknown"  # It ended, and the record does not say how.


class Ending(StrEnum):
    COMPLETED = "completed"
    INTERRUPTED = "interrupted"
    USAGE_LIMIT = "usage limit"
    ERROR = "error"
    MID_TURN = "mid-turn"


class Change(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"


class Progress(StrEnum):
    PENDING = "pending"
    IN_PROGRESS = "in progress"
    BLOCKED = "blocked"
    DONE = "done"
    DROPPED = "dropped"


class Shell(StrEnum):
    POSIX = "posix"
    POWERSHELL = "powershell"
    CMD = "cmd"


@struct()
class Ran:
    """A shell command, without a `bash -lc` wrapper."""

    command: Text
    cwd: str | None = None
    by_user: bool = False
    shell: Shell = Shell.POSIX
    escalation: Text | None = None  # Set if it asked to run outside the sandbox: the reason that the agent gave.

    def __post_init__(self) -> None:
        self.cwd = self.cwd and _mask_path(self.cwd)


@struct()
class Edited:
    """An attempt to change a file; the call's outcome says whether it worked. The path is as recorded."""

    path: str
    change: Change = Change.MODIFIED
    moved_to: str | None = None

    def __post_init__(self) -> None:
        self.path = _mask_path(self.path)
        self.moved_to = self.moved_to and mask(self.moved_to)


@struct()
class Viewed:
    """A tool was asked to show a file, or to make a change that was none. The path is as recorded."""

    path: str

    def __post_init__(self) -> None:
        self.path = _mask_path(self.path)


@struct()
class Searched:
    """A tool that only looks for something, in files or on the web."""


@struct()
class Todo:
    """One item of the agent's own list."""

    text: Text
    progress: Progress


@struct()
class SetTodos:
    """The agent's whole list as it stood after the call."""

    todos: list[Todo]


@struct()
class Planned:
    """A plan put to the person. The call's outcome is OK if they approved, REFUSED if not, UNKNOWN if unrecorded."""

    plan: Text


@struct()
class Delegated:
    """A subagent was started, or its report was fetched."""

    agent_id: str | None = None
    needs_transcript: bool = True  # False if its parent's record has all its work, or shows that it did none.


@struct()
class RequestedPull:
    """A code host's own tool was asked to open a pull request. If it did, the call's output has the address."""


@struct(frozen=True)
class Address:
    """A conversation, or with the source `thread`, a thread."""

    source: str
    id: str

    def __str__(self) -> str:
        return f"{self.source}:{self.id}"

    @property
    def has_plain_id(self) -> bool:
        """An id is a file's name or a field of a record, so it could be any words. Only a plain one is passed on."""
        return bool(re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}", self.id))


THREAD = "thread"

# How our own replies start and end, so that they are known again when they turn up in a history.
# The line after a heading starts with the address; the last line starts with the footer.
TRANSCRIPT_HEADING = "# 历史会话:"
TRANSCRIPT_FOOTER = "End of the record of "
CARD_HEADING = "# 🗂 交接摘要:"
CARD_FOOTER = "If you continue this work, "


@struct()
class Bridged:
    """A call to hist-bridge itself."""

    tool: str
    asked: Address | None = None  # As in the arguments, so the id may be a prefix or `latest`.


Action = Ran | Edited | Viewed | Searched | SetTodos | Planned | Delegated | RequestedPull | Bridged


@struct(eq=False)
class Call:
    """One use of a tool, shared by its CALL message and its RESULT message."""

    name: str
    actions: tuple[Action, ...] = ()
    outcome: Outcome = Outcome.RUNNING
    exit_code: int | None = None
    output: Text | None = None

    @property
    def title(self) -> str:
        """The tool's name, fit to show."""
        return brief(mask(self.name), TITLE_CHARS)

    @property
    def is_bridged(self) -> bool:
        return self.does(Bridged)

    @property
    def by_user(self) -> bool:
        return any(type(action) is Ran and action.by_user for action in self.actions)

    def does(self, *kinds: type[Action]) -> bool:
        for action in self.actions:  # noqa: SIM110 - A card asks this of every call many times, and `any` is slower.
            if type(action) in kinds:
                return True
        return False


@struct()
class Answer:
    """What the person said to one question of a dialog."""

    question: Text
    answer: Text  # The option that they chose, or their own words, with any note that they added.
    options: tuple[Text, ...] = ()


@struct(eq=False)
class Message:
    """One thing that was said or done."""

    kind: Kind
    text: Text
    time: float | None = None  # Seconds since the epoch.
    call: Call | None = None
    key: str | None = None  # The record's identity, where a fork keeps it when it copies the record.
    loaded: Address | None = None  # The conversation or thread that this message brought in from hist-bridge.
    turn: int = 1
    answers: tuple[Answer, ...] = ()  # Of a dialog's ANSWER message, whose text shows the same.
    # Of a PROMPT that hands the agent an approved plan: that part of its text. Of the last CALL that changed a plan's
    # file: all of the file.
    plan: Text | None = None
    is_instructions: bool = False  # Of a NOTICE: the text of the command or the skill that its request stands for.

    @property
    def role(self) -> str:
        return _ROLES.get(self.kind, "system")


@struct()
class Aside:
    """A message off the main line, which came after the first `position` messages on it."""

    position: int
    message: Message


@struct()
class UnfinishedSubagent:
    """A subagent whose own transcript stops mid-task, after the first `position` messages of its parent."""

    address: Address
    position: int
    ending: Ending
    task: Text  # Its name, or else what it was asked.
    last_words: Text | None = None


@struct()
class Hop:
    """A stretch of a thread that one conversation supplied, from message `start` on."""

    address: Address
    title: str
    start: int


@struct(eq=False)
class Conversation:
    """The live branch of one history, or a thread of several."""

    source: str
    id: str
    messages: list[Message]  # A message's index is its place here.
    ending: Ending = Ending.COMPLETED
    name: str | None = None  # The user's own title, else the tool's.
    project: str | None = None
    branch: str | None = None
    model: str | None = None
    updated: float | None = None
    parent_id: str | None = None  # Set on a subagent's transcript.
    copied_from: Address | None = None  # The origin of a fork or an import, where the record names it.
    imported: int = 0  # How many of the first messages were rewritten from another agent's conversation.
    subagent_work: list[Aside] = field(default_factory=list)
    unfinished_subagents: list[UnfinishedSubagent] = field(default_factory=list)  # In order.
    undone_work: list[Aside] = field(default_factory=list)  # CALL messages of undone turns: edits may be on disk.
    hops: list[Hop] = field(default_factory=list)  # Set on a thread.
    skipped: int = 0  # Damaged records.
    notes: list[str] = field(default_factory=list)  # Our own words on what is missing.
    began_in: str | None = None  # Set if the client has since moved it to `project`.
    folders: tuple[str, ...] = ()  # Every working folder that its records name.
    base_commit: str | None = None  # The commit that it began from.
    plan_mode: bool = False  # At its end, edits were not allowed.
    missing_subagents: int = 0  # Those that were started, and whose work is recorded nowhere.
    unknown_kinds: dict[str, int] = field(default_factory=dict)  # Records not understood, which may hold conversation.
    unknown_shapes: dict[str, object] = field(default_factory=dict)  # One record of each, without any text.
    client_version: str | None = None
    kept: bool = False  # Read from a kept copy, the original being gone.
    secrets: Secrets = field(init=False)

    def __post_init__(self) -> None:
        self.gather_secrets()
        self.name = self.name and brief(mask(self.name), 2 * TITLE_CHARS)
        self.project = self.project and mask(self.project)
        self.began_in = self.began_in and mask(self.began_in)
        self.branch = self.branch and brief(mask(self.branch), TITLE_CHARS)
        self.model = self.model and brief(mask(self.model), TITLE_CHARS)
        self.base_commit = self.base_commit and brief(mask(self.base_commit), TITLE_CHARS)
        self.client_version = self.client_version and brief(mask(self.client_version), TITLE_CHARS)
        self.folders = tuple(map(_mask_path, self.folders))

    def gather_secrets(self) -> None:
        """From now on, a value that is masked in one of its texts is masked in all. Call it after adding messages."""
        asides = [aside.message for aside in (*self.subagent_work, *self.undone_work)]
        words = (text for each in self.unfinished_subagents for text in (each.task, each.last_words) if text)
        self.secrets = Secrets([*_texts_of([*self.messages, *asides]), *words], _exchanges(self.messages))

    @property
    def address(self) -> Address:
        return Address(self.source, self.id)

    @property
    def is_bare_import(self) -> bool:
        """A copy of another agent's conversation, in which nothing has been said since."""
        return 0 < self.imported == len(self.messages)

    @property
    def turns(self) -> int:
        return self.messages[-1].turn if self.messages else 0

    @property
    def last_worked(self) -> float | None:
        """`updated`, but for what a client adds afterwards, as when its terminal is closed."""
        last = next((message for message in reversed(self.messages) if message.kind not in _NO_WORK), None)
        return last.time if last and last.time and last is not self.messages[-1] else self.updated

    @property
    def opening(self) -> Message | None:
        """The first prompt that asks for something, else the first."""
        prompts = self._first_prompts()
        return next((m for m in prompts if m.text.size > 40 or not is_greeting(m.text.read())), None) or next(
            iter(prompts), None
        )

    @property
    def title(self) -> str:
        if self.name and not self._name_only_echoes(self.name):
            return self.secrets.mask(self.name)
        if (opening := self.opening) and opening.plan:
            return brief(plan_title(opening.plan.read()), TITLE_CHARS)
        first = opening or next((message for message in self.messages if message.role == "user"), None)
        # What another agent began, or what goes on from a summary, has no words of the person's.
        first = first or next((m for m in self.messages[:1] if m.kind in (Kind.NOTICE, Kind.SUMMARY)), None)
        if first is None:
            return "(untitled)"
        # A bare /review says little, and the agent's first words say what it took that to mean.
        later = self.messages[self.messages.index(first) + 1 :]
        spoken = (message for message in later if message.kind in (Kind.PROMPT, Kind.REPLY))
        passages = (message.text.read() for message in chain([first], islice(spoken, 5)))
        return brief(title_from(passages) or first.text.read(), TITLE_CHARS) or "(untitled)"

    def _first_prompts(self) -> list[Message]:
        return list(islice((message for message in self.messages if message.kind is Kind.PROMPT), 5))

    def _name_only_echoes(self, name: str) -> bool:
        """Some clients name a conversation by the start of its first prompt, even where that says nothing."""
        is_noise, start = starts_like_noise(name), name.rstrip("….")[:TITLE_CHARS]
        suspects = (prompt for prompt in self._first_prompts() if is_noise or prompt.plan)
        return any(
            prompt is self.opening and brief(prompt.text.read(), 2 * TITLE_CHARS).startswith(start)
            for prompt in suspects
        )

    def turn_at(self, position: int) -> int:
        """The turn in progress after the first `position` messages."""
        return self.messages[min(position, len(self.messages)) - 1].turn if position and self.messages else 1

    def entry(self) -> Entry:
        opening = self.opening
        last = next((message for message in reversed(self.messages) if message.kind is Kind.PROMPT), None)
        return Entry(
            source=self.source,
            id=self.id,
            title=self.title,
            project=self.project,
            model=self.model,
            updated=self.updated,
            message_count=len(self.messages),
            branch=self.branch,
            ending=self.ending,
            last_request=brief(last.text.read(), REQUEST_CHARS) if last else "",
            opening=brief(opening.text.read(), OPENING_CHARS) if opening else "",
            kept=self.kept,
        )


def _exchanges(messages: list[Message]) -> Iterator[tuple[Text, Text]]:
    """Each prompt, after the last reply before it."""
    reply = None
    prompt_kind, reply_kind = Kind.PROMPT, Kind.REPLY  # Looking up an enum's member is slow.
    for message in messages:
        if message.kind is reply_kind:
            reply = message.text
        elif message.kind is prompt_kind and reply:
            yield reply, message.text


def _texts_of(messages: list[Message]) -> list[Text]:
    texts = [message.text for message in messages]
    texts += [message.plan for message in messages if message.plan]
    for answer in [answer for message in messages if message.answers for answer in message.answers]:
        texts += [answer.question, answer.answer, *answer.options]
    calls = dict.fromkeys([message.call for message in messages if message.call])
    texts += [call.output for call in calls if call.output]
    for action in [action for call in calls for action in call.actions]:
        if type(action) is Ran:
            texts += [action.command, action.escalation] if action.escalation else [action.command]
        elif type(action) is SetTodos:
            texts += [todo.text for todo in action.todos]
        elif type(action) is Planned:
            texts.append(action.plan)
    return texts


@struct()
class Entry:
    """What a list shows of a conversation."""

    source: str
    id: str
    title: str
    project: str | None
    model: str | None
    updated: float | None
    message_count: int | None  # None where the file is too large to count for a list.
    branch: str | None
    ending: Ending
    last_request: str
    opening: str
    kept: bool = False

    @property
    def address(self) -> Address:
        return Address(self.source, self.id)

    def line(self) -> str:
        """As a candidate in a message."""
        asked = f" · last asked {self.last_request!r}" if self.last_request not in ("", self.title) else ""
        return f"- {self.address} · {iso(self.updated)} · {self.ending} · {self.project!r} · {self.title!r}{asked}"


def iso(time: float | None) -> str | None:
    if time is None:
        return None
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
