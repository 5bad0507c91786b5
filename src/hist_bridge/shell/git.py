"""What git commands did to the history."""

import re
from typing import NamedTuple

from hist_bridge.projects import join_path
from hist_bridge.shell.steps import Status, Step
from hist_bridge.shell.table import WORDS, wording
from hist_bridge.text import brief

_SUBJECT_CHARS = 200


class Committed(NamedTuple):
    subject: str  # Empty if neither the command nor its output has it.
    hash: str = ""
    branch: str = ""
    certain: bool = True


def commit_of(step: Step) -> Committed | None:
    """The commit as git printed it, or as a later `git log` of the same line did, or else as it was typed."""
    if step.action not in WORDS["commit"] or "--dry-run" in step.program.arguments:
        return None
    evidence, invocations, subject = step.run.evidence, step.run.flow.invocations, _subject_given(step)
    commits = [each for each in invocations if each.program.action in WORDS["commit"]]
    printed = wording("committed").findall(evidence.output)
    own = [each for each in printed if subject and brief(each[2], _SUBJECT_CHARS).startswith(subject)]
    if own or len(printed) == len(commits):
        branch, hash_, words = min(own[::-1] or [printed[commits.index(step.invocation)]], key=lambda e: len(e[2]))
        return Committed(brief(words, _SUBJECT_CHARS), hash_, branch)
    later = [each.program for each in invocations if each.succeeds > step.invocation.succeeds]
    logs = [program for program in later if program.action in ("git log", "git show") and step.result != "failed"]
    shows_head = logs and logs[0].operands in ([], ["HEAD"]) and not {"--all", "--reverse"} & {*logs[0].arguments}
    is_head = shows_head and step.passed and all(each.row.role not in ("commit", "merge", "reset") for each in later)
    for hash_, words in wording("logged").findall(evidence.output) if logs and step.action == "git commit" else ():
        if brief(words, _SUBJECT_CHARS) == subject or (is_head and words.startswith(subject)):
            return Committed(subject or brief(words, _SUBJECT_CHARS), hash_)
    is_refused = step.verdict.status in (Status.FAILED, Status.NOT_RUN) or evidence.own_failures(step.invocation)
    is_made = step.passed or not (is_refused or (evidence.shell_gave_up and step.invocation is invocations[-1]))
    return Committed(subject, certain=step.passed) if is_made and step.action == "git commit" else None


def _subject_given(step: Step) -> str:
    short = next((word for word in step.program.arguments if re.fullmatch(r"-[a-z]{0,3}[mF]", word)), "")
    attached = (found[1] for word in step.program.arguments if (found := re.fullmatch(r"(?s)-[aqs]*m(.+)", word)))
    message = step.program.option("--message", "--file", short) or next(attached, "")
    if short.endswith("F") or step.program.option("--file"):
        file, message = message, step.invocation.setting.stdin if message in ("-", "/dev/stdin") else ""
        for each in step.run.flow.invocations[: step.run.flow.invocations.index(step.invocation)]:
            if each.writes == join_path(step.invocation.folder, file) or file in each.program.operands:
                message = each.printed or each.program.option("-value") or each.setting.stdin or message
    message = re.sub(r"(?s)\A\$\(printf '([^'%\\]+)(?:\\n|'\)).*", r"\1", message)
    subject = brief(message.strip().partition("\n")[0], _SUBJECT_CHARS)
    return "" if re.fullmatch(r"\$[\w{(].*", subject) else subject


def reset_of(step: Step) -> int | str:
    """By how many commits it went back, or to which revision. 0 for a reset that only unstages some paths."""
    arguments, operands = step.program.arguments, step.program.operands
    if step.program.row.role != "reset" or len(operands) != 1 or operands == ["HEAD"] or "--" in arguments[:-1]:
        return 0
    if back := wording("commits-back").fullmatch(operands[0]):
        return int(back[1] or len(back[2]))
    has_mode = not {"--soft", "--hard", "--mixed", "--keep", "--merge"}.isdisjoint(arguments)
    return operands[0] if has_mode or wording("revision").fullmatch(operands[0]) else 0


def met_conflict(step: Step) -> bool:
    return step.program.row.role == "merge" and not step.passed and bool(wording("conflict").search(step.output))


def ends_merge(step: Step) -> bool:
    """Whether no merge or rebase is in progress after it. A patch or a stash can meet a conflict, but ends none."""
    is_merge = step.program.row.role == "merge" and not step.program.row.files and not step.program.has("leaves-merge")
    return (is_merge or step.action == "git commit") and step.passed and "\nStopped at " not in step.output
