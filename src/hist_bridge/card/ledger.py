"""One pass over the events: what was changed, committed and run. Only a certain event overrides another."""

from hist_bridge.card.events import Command, Commit, Edit, Event, PullRequest
from hist_bridge.card.files import Files
from hist_bridge.model import Outcome
from hist_bridge.projects import are_nested, join_path
from hist_bridge.shell.files import Touch, touches_of
from hist_bridge.shell.git import reset_of
from hist_bridge.shell.steps import Status, Step
from hist_bridge.shell.table import WORDS, Nature, wording

_MAX_UNDONE = 200  # Commits.


class Ledger:  # Every list is in the order of events.
    def __init__(self, events: list[Event], project: str | None) -> None:
        self.files = Files(join_path("", project or ""))
        self.commits: list[Commit] = []  # Those that stand.
        self.pull_requests = [event for event in events if isinstance(event, PullRequest)]
        self.commands: dict[tuple[str, str], Command] = {}  # The latest run of each that did not fail.
        self.rebased_in = 0  # The turn of the last rebase that may have reached one of the commits.
        self._switches: list[Command] = []  # Of branch. A reset or an amend leaves what came before one alone.
        self._continued = -1  # That of the last `--continue`, which commits what was resolved even if it stops again.
        for event in events:
            if isinstance(event, Edit) and event.call.outcome in (Outcome.OK, Outcome.UNKNOWN):
                for touched in event.touches:
                    self.files.add(touched, event)
            elif isinstance(event, Command) and (not event.step.purpose or event.step.program.has("fixes")):
                self._add_command(event, event.step)

    def _add_command(self, event: Command, step: Step) -> None:
        if (target := reset_of(step)) and step.verdict.status not in (Status.NOT_RUN, Status.FAILED):
            may_be_saved = any(each.step.action == "git branch" for each in [*self.commands.values()][-2:])
            self._undo(self._made_in(step.folder), target, step.passed and not may_be_saved)
        are_named = [self.files.add_by_command(e, event) for e in touches_of(step) if e.touch is not Touch.READ]
        event.hides_files = not (all(are_named) or step.program.row.files == "formatted" or step.program.tasks)
        if self.files.is_temporary(step.folder):
            return
        if step.program.row.role == "merge" and "--continue" in step.text and step.verdict.status is not Status.NOT_RUN:
            self.files.last_commit = self._continued = event.place.order
        if isinstance(event, Commit):
            if "--amend" in step.program.arguments and (earlier := self._made_in(step.folder)):
                event.made = event.made._replace(subject=event.made.subject or earlier[-1].made.subject)
                self._undo(earlier, 1, event.made.certain)
            self.commits.append(event)
            self.files.last_commit = event.place.order if event.made.certain else self.files.last_commit
        elif step.verdict.status not in (Status.NOT_RUN, Status.FAILED) and step.program.row.role != "pull request":
            is_rebase = step.program.row.role == "merge" and wording("rebases").search(step.text)
            self.rebased_in = event.place.turn if is_rebase and self._made_in(step.folder, False) else self.rebased_in
            # What git does to a file, such as taking one side of a conflict, is more than the file list can say.
            is_news = step.nature in (Nature.RUNS, Nature.CHANGES) or step.program.row.files == "restored"
            if (is_news or not all(are_named)) and not step.is_setback:
                self.commands.pop(key := (step.text, step.folder), None)
                self.commands[key] = event
                self._switches += [event] if step.action == "git switch" and "\nAlready on " not in step.output else []

    def _made_in(self, folder: str, on_this_branch: bool = True) -> list[Commit]:
        switches = self._switches[-_MAX_UNDONE:] if on_this_branch else []
        since = next((each.place.order for each in reversed(switches) if are_nested(folder, each.step.folder)), -1)
        return [e for e in self.commits[-_MAX_UNDONE:] if e.place.order >= since and are_nested(folder, e.step.folder)]

    def _undo(self, earlier: list[Commit], target: int | str, certain: bool) -> None:
        """Goes back by a number of commits, or to a revision."""
        hashes = [commit.made.hash[:7] for commit in earlier]
        start = -target if isinstance(target, int) else hashes.index(target[:7]) + 1 if target[:7] in hashes else None
        merges = [e.place for e in self.commands.values() if e.step.action in WORDS["brings-commits"]]
        for commit in earlier[start:]:
            commit.may_be_undone = True  # Commits that a merge brought since may have been counted in its place.
            if certain and start is not None and (isinstance(target, str) or all(e < commit.place for e in merges)):
                self.commits.remove(commit)
        self.files.last_commit = max([self._continued, *(each.place.order for each in self.commits[-1:])])
