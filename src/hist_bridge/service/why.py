"""`why`: the conversations that made a file, a line or a commit, with what was asked and said in those turns."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hist_bridge.config import expand
from hist_bridge.errors import BridgeError, UnreadableError
from hist_bridge.history import Found
from hist_bridge.index.changes import Made, Sought, proved_by
from hist_bridge.model import Conversation, Edited, Entry, Kind, Outcome, Ran
from hist_bridge.projects import ProjectFilter, folded, on_disk
from hist_bridge.service import search
from hist_bridge.service.git import GitCommit, Repository
from hist_bridge.service.request import Request
from hist_bridge.service.sought import HASH, SoughtCommit, SoughtFile, clue_to_file, is_among, root_of
from hist_bridge.text import brief

_AT_LINE = re.compile(r"(.+?):(\d{1,9})(?::\d{1,9})?:?")  # As compilers print it, too.
_QUOTED_TURNS = 3
_QUOTED_CHARS = 600
_BARE_ANSWER_CHARS = 40
_TELLING_LINE_CHARS = 12
_LATE_SECONDS = 120


class Exchange(NamedTuple):
    turn: int
    did: str
    request: str
    reply: str
    answering: str = ""  # The end of the reply before, if the request is too short to stand alone.


class Maker(NamedTuple):
    entry: Entry
    turns: list[int]
    exchanges: list[Exchange]  # Of the most telling of those turns.


@dataclass(slots=True)
class Explanation:
    subject: str
    commit: GitCommit | None = None
    makers: list[Maker] = field(default_factory=list)  # Newest first.
    more: int = 0  # Makers beyond the limit.
    problems: list[str] = field(default_factory=list)
    line: int | None = None


def explain(request: Request, target: str, limit: int) -> Explanation:
    """A file that exists wins over a revision of the same name."""
    if limit < 1:
        raise BridgeError("limit must be 1 or more.")
    if not (target := target.strip()) or "\0" in target:
        raise BridgeError("Name a file, FILE:LINE or a commit.")
    settings, inquiry = request.history.settings, _Inquiry(request)
    path = str(expand(target, settings.home, settings.cwd))
    if os.path.isdir(path):
        raise BridgeError(f"{target} is a folder. Name a file, FILE:LINE or a commit.")
    if not os.path.exists(path):
        if at_line := _AT_LINE.fullmatch(target):
            path, line = str(expand(at_line[1], settings.home, settings.cwd)), int(at_line[2])
            return replace(inquiry.of_line(path, line), line=line)
        repository = Repository.holding(settings.cwd)
        commit = repository.commit(target) if repository else None
        if commit or HASH.fullmatch(target):
            return inquiry.of_commit(SoughtCommit(target, commit), f"commit {(commit.hash if commit else target)[:10]}")
    return inquiry.of_file(path, target, limit)


class _TrackedFile:
    """A file of a repository, under any of its names, and the commits that changed it."""

    def __init__(self, repository: Repository, path: str) -> None:
        self._repository = repository
        self._checkouts = ProjectFilter(repository.top, subfolders=False)
        self._clones: dict[str, bool] = {}
        self.commits = repository.history_of(path)
        self.paths = {path, *(name for commit in self.commits for name in commit.paths)}
        self.clues = sorted(set(map(clue_to_file, self.paths)))

    def matches(self, found: Found, made: Made) -> bool:
        return bool(self._roots(made)) if made.path else is_among(made, self.commits)

    def changes_among(self, made: list[Made]) -> list[Made]:
        """Those in this repository. A conversation that made one of the file's commits worked in it, anywhere."""
        changes = [each for each in made if each.path]
        if len(changes) < len(made):
            return changes
        return [each for each in changes if any(map(self._is_checkout, self._roots(each)))]

    def _roots(self, made: Made) -> list[str]:
        return [root for path in self.paths if (root := root_of(made, path)) is not None]

    def _is_checkout(self, root: str) -> bool:
        if root not in self._clones:
            if (here := on_disk(root)) and os.path.exists(os.path.join(here, ".git")):
                is_clone = bool(Repository(here).first_commits & self._repository.first_commits)
            else:  # It has moved, or is on another machine.
                is_clone = folded(root).rpartition("/")[2] in map(folded, self._repository.names)
            self._clones[root] = is_clone or self._checkouts.covers(root)
        return self._clones[root]


class _Inquiry:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._problems: list[str] = []

    def of_file(self, path: str, typed: str, limit: int) -> Explanation:
        if repository := Repository.holding(path):
            makers = self._of_tracked(_TrackedFile(repository, repository.relative(path)))
        else:
            makers = list(self._makers(SoughtFile(self._request, path if os.path.exists(path) else typed)))
        shown = [
            _maker(conversation, dict.fromkeys((each.turn for each in made), "changed the file"))
            for conversation, made in self._loaded(makers[:limit])
        ]
        return Explanation(typed, None, shown, len(makers[limit:]), self._problems)

    def of_commit(self, sought: SoughtCommit, subject: str) -> Explanation:
        makers = []
        for conversation, made in self._committers(sought):
            how = "made the commit" if sought.has_hash(made) else "made a commit with this subject at this time"
            how += f", through the subagent {made.subagent}" if made.subagent else ""
            work = _turns_leading_to(made, conversation, sought.commit)
            makers.append(_maker(conversation, dict.fromkeys(work, "changed its files") | {made.turn: how}))
        return Explanation(subject, sought.commit, makers, problems=self._problems)

    def of_line(self, path: str, line: int) -> Explanation:
        """Whoever wrote its text before it was committed, as the person may have done by hand; else who committed."""
        if (repository := Repository.holding(path)) is None:
            raise BridgeError(f"{path} is in no git repository, so a line cannot be traced. Ask about the whole file.")
        relative = repository.relative(path)
        blamed, subject = repository.blame(relative, line), f"{relative}:{line}"
        commit = repository.commit(blamed.commit) if blamed.commit else None
        if writers := self._writers(_TrackedFile(repository, relative), blamed.text.strip(), commit):
            return Explanation(subject, commit, writers, problems=self._problems)
        if commit is None:
            return Explanation(f"{subject}, which is not committed", problems=self._problems)
        return self.of_commit(SoughtCommit(commit.hash, commit._replace(paths=[blamed.path])), subject)

    def _writers(self, file: _TrackedFile, text: str, commit: GitCommit | None) -> list[Maker]:
        """Between the file's commit before and this one, an edit that has the line cannot have found it there."""
        if len(text) < _TELLING_LINE_CHARS:
            return []
        end = commit.committed + _LATE_SECONDS if commit else float("inf")
        start = max(
            (each.authored for each in file.commits if not commit or each.authored < commit.authored), default=0
        )
        timely = [
            (found, meanwhile)
            for found, made in self._of_tracked(file)
            if (meanwhile := [each for each in made if each.time and start <= each.time <= end])
        ]
        writings = [
            (each.time, each.turn, conversation)
            for conversation, made in self._loaded(timely)
            for each in made
            if _has_written(conversation, each, text)
        ]
        # The first to write it. For a later one it may have been context.
        first = min(writings, key=lambda writing: (writing[0], writing[2].updated or 0), default=None)
        return [_maker(first[2], {first[1]: "wrote the line"})] if first else []

    def _committers(self, sought: SoughtCommit) -> list[tuple[Conversation, Made]]:
        """One, unless a short hash that git does not know is ambiguous."""
        found = [(each, commit) for each, made in self._makers(sought) for commit in made]
        if commit := sought.commit:
            found = _closest(found, sought, commit)
        # A fork holds a copy of the command, and went on after its origin.
        originals = {(made.time, made.hash): (each, [made]) for each, made in found}
        return [(conversation, made[0]) for conversation, made in self._loaded(dict(originals.values()).items())]

    def _of_tracked(self, file: _TrackedFile) -> list[tuple[Found, list[Made]]]:
        return [(found, changes) for found, made in self._makers(file) if (changes := file.changes_among(made))]

    def _makers(self, sought: Sought) -> Iterator[tuple[Found, list[Made]]]:
        finder = search.change_finder(self._request, sought)
        survey = self._request.history.survey()
        self._problems[:] = survey.problems
        for found in survey.conversations:
            try:
                if made := finder.made_by(found):
                    yield found, made
            except UnreadableError as error:
                self._problems.append(str(error))

    def _loaded(self, makers: Iterable[tuple[Found, list[Made]]]) -> Iterator[tuple[Conversation, list[Made]]]:
        for found, made in makers:
            try:
                yield self._request.history.load(found.ref, subagents=True), made
            except UnreadableError as error:
                self._problems.append(str(error))


def _closest(found: list[tuple[Found, Made]], sought: SoughtCommit, commit: GitCommit) -> list[tuple[Found, Made]]:
    """Of commands with the same subject, the one that printed the hash, else the one nearest in time."""

    def distance(made: Made) -> float:
        return min(abs(moment - (made.time or 0)) for moment in (commit.authored, commit.committed))

    proved = [item for item in found if sought.has_hash(item[1])]
    nearest = min((distance(made) for _, made in found), default=0)
    return proved or [item for item in found if distance(item[1]) == nearest]


def _turns_leading_to(made: Made, conversation: Conversation, commit: GitCommit | None) -> list[int]:
    """Those since its commit before that changed this one's files. The request to commit seldom says why."""
    everything = proved_by(conversation).made
    before = max((each.turn for each in everything if not each.path and each.turn < made.turn), default=0)
    changes = [each for each in everything if each.path and each.turn <= made.turn]
    if commit:
        changes = [each for each in changes if any(root_of(each, path) is not None for path in commit.paths)]
    turns = sorted({each.turn for each in changes})
    return [turn for turn in turns if turn > before] or turns[-1:]


def _has_written(conversation: Conversation, change: Made, text: str) -> bool:
    name = change.path.rpartition("/")[2]
    delegated = (
        each.message for each in conversation.subagent_work if conversation.turn_at(each.position) == change.turn
    )
    for message in (*(each for each in conversation.messages if each.turn == change.turn), *delegated):
        call = message.call
        if message.kind is not Kind.CALL or call is None or call.outcome in (Outcome.FAILED, Outcome.REFUSED):
            continue
        edits = any(isinstance(action, Edited) and action.path.endswith(name) for action in call.actions)
        # A command of one line that has the text is more likely to be looking for it.
        scripts = any(isinstance(action, Ran) and action.command.mentions("\n") for action in call.actions)
        if (edits or (scripts and message.text.mentions(name))) and message.text.mentions(text):
            return True
    return False


def _maker(conversation: Conversation, done: dict[int, str]) -> Maker:
    """It quotes the first turns, which tend to hold the reason, and the last."""
    turns = sorted(done)
    quoted = turns if len(turns) <= _QUOTED_TURNS else [*turns[: _QUOTED_TURNS - 1], turns[-1]]
    return Maker(conversation.entry(), turns, [_exchange(conversation, turn, done[turn]) for turn in quoted])


def _exchange(conversation: Conversation, turn: int, did: str) -> Exchange:
    def words(kind: Kind, number: int) -> str:
        texts = [each.text for each in conversation.messages if each.turn == number and each.kind is kind]
        return texts[-1].read() if texts else ""

    request = brief(words(Kind.PROMPT, turn), _QUOTED_CHARS)
    answering = ""
    if len(request.encode()) < _BARE_ANSWER_CHARS:
        answering = brief(words(Kind.REPLY, turn - 1).strip().rpartition("\n\n")[2], _QUOTED_CHARS // 2)
    return Exchange(turn, did, request, brief(words(Kind.REPLY, turn), _QUOTED_CHARS), answering)
