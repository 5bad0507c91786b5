"""Commits and pull requests."""

from __future__ import annotations

import re

from hist_bridge.handoff.facts import Commit, Place, PullRequest, Result
from hist_bridge.handoff.output import TROUBLE
from hist_bridge.handoff.runs import COMMITTED, Run
from hist_bridge.handoff.steps import Step
from hist_bridge.model import Call, Outcome
from hist_bridge.text import brief

OPENS_PULL_REQUEST = ("gh pr create", "glab mr create")
_SUBJECT_CHARS = 120
_ADDRESS = re.compile(r"https?://[\w.:/-]{1,300}/(?:pull|merge_requests)/\d+")
_NOTHING = re.compile(r"^(?:nothing (?:added )?to commit|no changes added to commit)", re.MULTILINE)
_URL = re.compile(r"^https?://\S{1,300}/(?:pull|merge_requests)/\d+", re.MULTILINE)


def had_nothing_to_commit(run: Run, step: Step) -> bool:
    return step.verb == "git commit" and bool(_NOTHING.search(run.output)) and not COMMITTED.search(run.output)


def commit_of(run: Run, step: Step) -> Commit | None:
    if run.call.outcome is Outcome.REFUSED:
        return None
    rank = [each for each in run.steps if each.verb == "git commit"].index(step)
    if printed := COMMITTED.findall(run.output)[rank : rank + 1]:
        hash_, subject = printed[0]
        branch = re.search(rf"(?m)^\[(\S{{1,200}}) (?:\(root-commit\) )?{hash_}\]", run.output)
        return Commit(run.place, brief(subject, _SUBJECT_CHARS), hash_[:10], branch=branch[1] if branch else "")
    result = run.result(step)
    if result not in (Result.PASSED, Result.UNKNOWN) or had_nothing_to_commit(run, step):
        return None
    subject = _value(step, r"-[a-z]{0,3}m|--message") or _first_line(step.heredoc)
    # A quiet commit is often followed by `git log --oneline`.
    logged = subject and re.search(rf"(?m)^([0-9a-f]{{7,40}}) .{{0,200}}?{re.escape(subject[:40])}", run.output)
    silent = (
        run.call.outcome is Outcome.OK
        and {"-q", "--quiet"} & set(step.words)
        and not TROUBLE.search(run.output_of(step))
    )
    confirmed = bool(
        logged or result is Result.PASSED or (silent and "2>/dev/null" not in step.text and not step.writes)
    )
    return Commit(run.place, subject, logged[1][:10] if logged else "", confirmed)


def pull_request_of(run: Run, step: Step) -> PullRequest | None:
    url = _URL.search(run.output)
    if "already exists" in run.output or not (url or run.result(step) is Result.PASSED):
        return None
    return PullRequest(run.place, _value(step, "-t|--title"), url[0] if url else "")


def pull_request_by_tool(place: Place, call: Call) -> PullRequest | None:
    """A code host's own tool, which answers with the address."""
    url = call.outcome is Outcome.OK and call.output and _ADDRESS.search(call.output.read()[:20_000])
    return PullRequest(place, "", url[0]) if url else None


def _value(step: Step, option: str) -> str:
    """The first line of an option's value."""
    for word, following in zip(step.words, [*step.words[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if re.fullmatch(option, name):
            return _first_line(value if equals else following)
    return ""


def _first_line(text: str) -> str:
    return brief(text.strip().partition("\n")[0], _SUBJECT_CHARS)
