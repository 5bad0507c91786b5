"""What a conversation's calls did: its own, its subagents' and those of turns that were undone."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter

from hist_bridge.handoff import commits
from hist_bridge.handoff.blockers import Audit, FailedEdit
from hist_bridge.handoff.facts import Deed, Fate, Place, Result, Work
from hist_bridge.handoff.files import Ledger
from hist_bridge.handoff.pasted import pasted_check
from hist_bridge.handoff.programs import Effect, names
from hist_bridge.handoff.runs import Run
from hist_bridge.handoff.steps import Step, is_plain_read, join, steps_of
from hist_bridge.model import Aside, Call, Change, Conversation, Edited, Kind, Outcome, Ran, RequestedPull

# On Python 3.11, looking up an enum's member costs more than the rest of these loops.
_CALL, _PROMPT, _READS = Kind.CALL, Kind.PROMPT, Effect.READS
_CHANGING = (Effect.UNKNOWN, Effect.CHANGES, Effect.EDITS)
_FATES = {Change.ADDED: Fate.ADDED, Change.MODIFIED: Fate.MODIFIED, Change.DELETED: Fate.DELETED}
_PROSE = re.compile(r"\.(?:mdx?|rst)$")  # A change to these does not put a check out of date.
# These bring in or throw away changes to files that they do not name.
_SWEEPING = ("git merge", "git rebase", "git cherry-pick", "git revert", "git reset", "git stash", "git pull")


_WEIGHTY = names("push merge switch checkout tag deploy migrate publish release apply destroy add install create")
_REPEATED = ("git push", "git pull", "git rebase", "git remote", "git config")  # The latest says enough.


def work_of(conversation: Conversation) -> Work:
    tally = _Tally(conversation.project)
    for place, call in _calls(conversation):
        tally.add(place, call)
    undone = _Tally(conversation.project)
    for order, (position, call, _) in enumerate(_asides(conversation.undone_work, "")):
        undone.add(Place(order, position, conversation.turn_at(position + 1)), call)

    work = tally.work
    work.files, work.undone_files = tally.ledger.newest_first(), undone.ledger.newest_first()
    work.commits.reverse()
    work.pull_requests.reverse()
    work.deeds = list(reversed(tally.deeds.values()))
    audit = Audit(tally.runs, tally.ledger, conversation.turns)
    audit.add_edits(reversed(tally.failed_edits))
    work.checks, work.blockers = audit.verdicts.facts(), audit.blockers
    edits = sorted(file.place.order for file in work.files if not file.incidental and not _PROSE.search(file.path))
    for result in work.checks:
        result.edits_after = len(edits) - bisect_right(edits, result.place.order)
    for blocker in work.blockers:
        blocker.edits_after = len(edits) - bisect_right(edits, blocker.place.order)
    return work


def _asides(asides: list[Aside], by: str) -> Iterator[tuple[int, Call, str]]:
    for aside in asides:
        if aside.message.kind is Kind.CALL and aside.message.call:
            yield aside.position - 1, aside.message.call, by


def _calls(conversation: Conversation) -> Iterator[tuple[Place, Call]]:
    calls: list[tuple[int, Call, str]] = []
    for at, message in enumerate(conversation.messages):
        if message.kind is _CALL:
            if (call := message.call) and call.actions:
                calls.append((at, call, ""))
        elif message.kind is _PROMPT and (call := pasted_check(message.text)):
            calls.append((at, call, ""))
    calls = sorted([*calls, *_asides(conversation.subagent_work, "subagent")], key=itemgetter(0))
    for order, (position, call, by) in enumerate(calls):
        turn = conversation.turn_at(position + 1) if by else conversation.messages[position].turn
        yield Place(order, position, turn, by), call


class _Tally:
    def __init__(self, project: str | None) -> None:
        self.work = Work()
        self.ledger = Ledger(project)
        self.runs: list[Run] = []
        self.failed_edits: list[FailedEdit] = []
        self.deeds: dict[str, Deed] = {}
        self._steps: dict[str, list[Step]] = {}

    def add(self, place: Place, call: Call) -> None:
        edits = []
        for action in call.actions:
            if type(action) is Edited:
                edits.append(action)
            elif type(action) is Ran:
                self._run(place._replace(by="user") if action.by_user else place, call, action)
            elif type(action) is RequestedPull:
                self.work.pull_requests += filter(None, [commits.pull_request_by_tool(place, call)])
        if edits:
            self._edit(place, call, edits)

    def _edit(self, place: Place, call: Call, edits: list[Edited]) -> None:
        paths = [join(self.ledger.project, edit.path) for edit in edits]
        if call.outcome is Outcome.FAILED:
            self.failed_edits.append(FailedEdit(place, paths, call))
        elif call.outcome in (Outcome.OK, Outcome.UNKNOWN):
            self.work.unknown_outcomes += call.outcome is Outcome.UNKNOWN
            for path, edit in zip(paths, edits, strict=True):
                if edit.moved_to:
                    self.ledger.move(path, join(self.ledger.project, edit.moved_to), place)
                else:
                    self.ledger.note(path, _FATES[edit.change], place)

    def _run(self, place: Place, call: Call, action: Ran) -> None:
        command = action.command.read()
        if is_plain_read(command) or call.outcome is Outcome.REFUSED:
            return
        if (steps := self._steps.get(command)) is None:
            steps = self._steps[command] = steps_of(command)
        if not any(step.effect > _READS or step.writes for step in steps):
            return
        self.work.unknown_outcomes += call.outcome is Outcome.UNKNOWN and not action.by_user
        run = Run(command, steps, call, place, join(self.ledger.project, action.cwd or ""))
        self.runs.append(run)
        for step in steps:
            if not step.stashed and (step.writes or step.effect in _CHANGING or step.program == "rmdir"):
                self._step(run, step)

    def _step(self, run: Run, step: Step) -> None:
        folder, verb = run.folder(step), step.verb
        if self.ledger.is_scratch(folder) and step.effect is not Effect.EDITS and not step.writes:
            return
        if verb == "git commit":
            self._commit(run, step)
        elif verb in commits.OPENS_PULL_REQUEST:
            self.work.pull_requests += filter(None, [commits.pull_request_of(run, step)])
        elif run.took_effect(step):
            listed = self.ledger.note_step(step, folder, run.place)
            if not listed or (step.effect in (Effect.UNKNOWN, Effect.CHANGES) and not self.ledger.is_scratch(folder)):
                hides_files = not listed or verb in _SWEEPING
                result = Result.UNKNOWN if run.call.outcome is Outcome.UNKNOWN else Result.PASSED
                text = f"{step.bare.partition('<<')[0]}<< {step.code}" if step.code and "<<" in step.text else step.bare
                key = verb if verb in _REPEATED else " ".join(step.words) + step.code
                weighty = hides_files or not _WEIGHTY.isdisjoint(step.words[1:4])
                self.deeds.pop(key, None)
                self.deeds[key] = Deed(run.place, text, step.effect is not Effect.UNKNOWN, hides_files, result, weighty)

    def _commit(self, run: Run, step: Step) -> None:
        if commit := commits.commit_of(run, step):
            if "--amend" in step.words and self.work.commits:
                commit.subject = commit.subject or self.work.commits[-1].subject
                self.work.commits.pop()
            self.work.commits.append(commit)
            self.ledger.committed = run.place.order
