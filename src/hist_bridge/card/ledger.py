"""One pass over the events: what was changed, committed and run. Only a certain event overrides another."""

from __future__ import annotations

from dataclasses import dataclass, field

from hist_bridge import shell
from hist_bridge.card.events import Event, Place
from hist_bridge.card.files import Files
from hist_bridge.shell import Execution, Nature, Result, Step

_MAX_COMMITS_UNDONE = 200
_CHANGES_BRANCH = ("git checkout", "git switch")
_LATEST_SAYS_ALL = ("git push", "git pull", "git fetch", "git rebase", "git stash", "git config")


@dataclass(slots=True)
class Commit:
    place: Place
    made: shell.Committed
    folder: str
    may_be_undone: bool = False  # A reset came after it, and the record does not show how far that went.


@dataclass(slots=True)
class PullRequest:
    place: Place
    opened: shell.PullOpened


@dataclass(slots=True)
class Command:
    """One that changed something, or whose effects are not known."""

    place: Place
    step: Step
    hides_files: bool  # It changes files that it does not name.

    @property
    def is_known_to_change(self) -> bool:
        return self.hides_files or self.step.nature is not Nature.RUNS

    @property
    def certain(self) -> bool:
        return self.step.verdict.execution is Execution.RAN


@dataclass(slots=True)
class Ledger:
    """Every list is in the order of events."""

    files: Files
    commits: list[Commit] = field(default_factory=list)  # Those that stand.
    pull_requests: list[PullRequest] = field(default_factory=list)
    merge_ends: list[Place] = field(default_factory=list)
    last_rebase: Place | None = None
    commands: dict[str, Command] = field(default_factory=dict)  # The latest run of each that did not fail.
    _branch_changed: int = -1  # The order of the last checkout. A reset or an amend leaves what came before it alone.

    def add(self, event: Event) -> None:
        step, place = event.step, event.place
        if step is None:
            for effect in event.effects(self.files.project):
                if isinstance(effect, shell.FileTouched):
                    self.files.add_by_tool(effect, place)
                elif isinstance(effect, shell.PullOpened):
                    self.pull_requests.append(PullRequest(place, effect))
        elif not step.is_stashed and step.nature is not Nature.CHECKS:
            touched = (
                each
                for each in step.effects
                if isinstance(each, shell.FileTouched) and each.touch is not shell.Touch.READ
            )
            are_named = [self.files.add_by_command(effect, place) for effect in touched]
            if step.action == "rmdir":  # Of a folder that was listed because it was moved.
                for target in step.targets:
                    self.files.by_path.pop(shell.join_path(step.folder, target), None)
            if not self.files.is_temporary(step.folder):
                self._add_command(step, place, hides_files=not all(are_named))

    def _add_command(self, step: Step, place: Place, hides_files: bool) -> None:
        formats = False
        for effect in step.effects:
            if isinstance(effect, shell.Committed):
                self._commit(Commit(place, effect, step.folder))
                return
            if isinstance(effect, shell.PullOpened):
                self.pull_requests.append(PullRequest(place, effect))
                return
            if isinstance(effect, shell.UnnamedFilesChanged):
                formats, hides_files = effect.only_formats, hides_files or not effect.only_formats
            elif isinstance(effect, shell.CommitsUndone):
                self._reset(effect, step.folder)
            elif isinstance(effect, shell.MergeEnded) and effect.certain:
                self.merge_ends.append(place)
                self.last_rebase = place if effect.operation == "rebase" and not effect.aborted else self.last_rebase
        # What git does to a file, such as taking one side of a conflict, is more than the file list can say.
        is_git = step.nature is Nature.EDITS and step.action in (*_CHANGES_BRANCH, "git restore")
        is_told = is_git or formats or hides_files or step.nature in (Nature.RUNS, Nature.CHANGES)
        if is_told and not step.is_setback and step.verdict.execution is not Execution.NOT_RUN:
            key = step.action if step.action in _LATEST_SAYS_ALL else step.text
            self.commands.pop(key, None)
            if step.verdict.result is not Result.FAILED:
                self.commands[key] = Command(place, step, hides_files)
            if step.action in _CHANGES_BRANCH and not is_git:
                self._branch_changed = place.order

    def _on_this_branch(self, folder: str) -> list[Commit]:
        return [
            commit
            for commit in self.commits[-_MAX_COMMITS_UNDONE:]
            if commit.place.order >= self._branch_changed
            and (f"{folder}/".startswith(f"{commit.folder}/") or commit.folder.startswith(f"{folder}/"))
        ]

    def _commit(self, commit: Commit) -> None:
        made = commit.made
        if made.amends and (earlier := self._on_this_branch(commit.folder)):
            made.subject = made.subject or earlier[-1].made.subject
            self._undo(earlier[-1:], made.certain)
        self.commits.append(commit)
        if made.certain:
            self.files.last_commit = commit.place.order

    def _reset(self, reset: shell.CommitsUndone, folder: str) -> None:
        earlier = self._on_this_branch(folder)
        if reset.count:
            self._undo(earlier[-reset.count :], reset.certain)
            return
        for at, commit in enumerate(earlier):
            if commit.made.hash and commit.made.hash[:7] == reset.target[:7]:
                self._undo(earlier[at + 1 :], reset.certain)
                return
        self._undo(earlier, certain=False)

    def _undo(self, commits: list[Commit], certain: bool) -> None:
        for commit in commits:
            commit.may_be_undone = not certain
            if certain:
                self.commits.remove(commit)
        self.files.last_commit = self.commits[-1].place.order if self.commits else -1


def ledger_of(events: list[Event], project: str) -> Ledger:
    ledger = Ledger(Files(project))
    for event in events:
        ledger.add(event)
    return ledger
