"""What git commands did to the history."""

from __future__ import annotations

import re

from hist_bridge.shell.facts import CommitsUndone, Committed, Effect, MergeEnded, MergeStopped, PullOpened
from hist_bridge.shell.flow import Invocation, printed_text
from hist_bridge.shell.programs import Program, join_path
from hist_bridge.shell.table import line_pattern, wording
from hist_bridge.text import brief

_SUBJECT_CHARS = 200
_MAKE_COMMITS = ("git cherry-pick", "git revert")
_BACK = re.compile(r"(?:HEAD|@)(?:~(\d{1,4})|([~^]+))")
_REVISION = re.compile(r"[0-9a-f]{7,40}(?:[~^]\d*)?|(?:origin|upstream)/.+|ORIG_HEAD|HEAD@.+")


def commit_shown(invocation: Invocation, invocations: list[Invocation], output: str) -> Committed | None:
    """The commit as git printed it, or as a later `git log` of the same line did."""
    subject, amends = subject_given(invocation, invocations), "--amend" in invocation.program.arguments
    commits = [
        each for each in invocations if each.program.row.role == "commit" or each.program.action in _MAKE_COMMITS
    ]
    printed = wording("committed").findall(output)
    own = [each for each in printed if subject and brief(each[2], _SUBJECT_CHARS).startswith(subject)]
    if not own and len(printed) == len(commits):
        own = [printed[commits.index(invocation)]]
    if own:
        branch, hash_, words = own[-1]
        return Committed(brief(words, _SUBJECT_CHARS), hash_, "" if " " in branch else branch, amends)
    if not any(
        each.index > invocation.index and each.program.action in ("git log", "git show") for each in invocations
    ):
        return None
    for hash_, words in wording("logged").findall(output) if subject else ():
        if brief(words, _SUBJECT_CHARS).startswith(subject):
            return Committed(subject, hash_, amends=amends)
    return None


def commit_made(invocation: Invocation, invocations: list[Invocation], output: str, passed: bool) -> Committed:
    if shown := commit_shown(invocation, invocations, output):
        return shown
    commit = Committed(subject_given(invocation, invocations), amends="--amend" in invocation.program.arguments)
    later = [each.program for each in invocations if each.index > invocation.index and each.program.name == "git"]
    logs = [program for program in later if program.action == "git log"]
    is_last = all(program.row.role not in ("commit", "merge", "reset") for program in later)
    shows_head = logs and logs[0].operands in ([], ["HEAD"]) and not {"--all", "--reverse"} & {*logs[0].arguments}
    if passed and not commit.subject and is_last and shows_head and (newest := wording("logged").search(output)):
        commit.hash, commit.subject = newest[1], brief(newest[2], _SUBJECT_CHARS)
    return commit


def subject_given(invocation: Invocation, invocations: list[Invocation]) -> str:
    program = invocation.program
    short = next((word for word in program.arguments if re.fullmatch(r"-[a-z]{0,3}[mF]", word)), "")
    message = program.option("--message", short) if short[-1:] != "F" else None
    if message is None:
        attached = (found[1] for word in program.arguments if (found := re.fullmatch(r"(?s)-[aqs]*m(.+)", word)))
        file = program.option("--file", short) or ""
        if read := re.fullmatch(r"\$\(cat (\S+)\)", message := next(attached, "")):
            file = read[1]
        message = _text_of(file, invocation, invocations) if file else message
    subject = brief(message.strip().partition("\n")[0], _SUBJECT_CHARS)
    return "" if re.fullmatch(r"\$[\w{(].*", subject) else subject


def _text_of(file: str, invocation: Invocation, invocations: list[Invocation]) -> str:
    """What the line itself put into it."""
    if file in ("-", "/dev/stdin"):
        return invocation.setting.stdin
    path = join_path(invocation.folder, file)
    for earlier in reversed([each for each in invocations if each.index < invocation.index]):
        if earlier.writes == path:
            return printed_text(earlier)
        if earlier.program.row.files == "written" and file in earlier.program.operands:
            return earlier.program.option("-value") or earlier.setting.stdin
    return ""


def reset_effects(program: Program) -> list[Effect]:
    """A reset that names paths only unstages them."""
    if len(program.operands) != 1 or program.operands == ["HEAD"] or "--" in program.arguments[:-1]:
        return []
    target = program.operands[0]
    if back := _BACK.fullmatch(target):
        return [CommitsUndone(int(back[1] or len(back[2])))]
    has_mode = not {"--soft", "--hard", "--mixed", "--keep", "--merge"}.isdisjoint(program.arguments)
    return [CommitsUndone(target=target)] if has_mode or _REVISION.fullmatch(target) else []


def merge_effects(invocation: Invocation, invocations: list[Invocation], output: str, passed: bool) -> list[Effect]:
    program = invocation.program
    operation = program.action.removeprefix("git ")
    if operation == "pull":
        operation = "rebase" if "--rebase" in program.arguments or "rebase" in output else "merge"
    if not passed:
        return [MergeStopped("merge" if program.row.files else operation)] if wording("conflict").search(output) else []
    if program.row.files:  # A patch or a stash can meet a conflict, but ends no merge.
        return []
    if not {"--no-commit", "-n", "--squash"}.isdisjoint(program.arguments) or "\nStopped at " in output:
        return []
    effects: list[Effect] = [MergeEnded(operation, not {"--abort", "--quit"}.isdisjoint(program.arguments))]
    if program.action in _MAKE_COMMITS and (commit := commit_shown(invocation, invocations, output)):
        effects.append(commit)
    return effects


def pull_opened(program: Program, output: str) -> PullOpened:
    url = line_pattern(program.row.passed).search(output)
    return PullOpened(brief(program.option("-t", "--title") or "", _SUBJECT_CHARS), url[0].strip() if url else "")
