"""The card's Done and Blockers."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from hist_bridge.handoff.facts import Blocker, CheckResult, Commit, Deed, Fate, File, Place, PullRequest, Result, Work
from hist_bridge.render.card_budget import Block, Item, Part
from hist_bridge.render.quoting import clip, counted, fence, span
from hist_bridge.text import brief

_MAX_FILES = 150
_MAX_BLOCKERS = 20
_SCRIPT_LINES = 3
_PATH_CHARS = 200


class _Placed(Protocol):
    place: Place


_Fact = TypeVar("_Fact", bound=_Placed)


def ranked(facts: Sequence[_Fact], draw: Callable[[_Fact], str], top: float, step: float, most: int) -> list[Item]:
    """Items for facts that come newest first. Each is worth `step` less than the one before."""
    return [
        Item([(top - step * rank, draw(fact))] if rank < most else [], fact.place.turn)
        for rank, fact in enumerate(facts)
    ]


def _newest_first(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda item: -item.turn)


def _when(place: Place) -> str:
    return f"t{place.turn}" + {"": "", "user": " (by the user)", "subagent": " (subagent)"}[place.by]


def _command(text: str, limit: int = 110) -> str:
    return span(brief(text.replace("\\\n", " "), limit))


def done(work: Work, branch: str | None) -> list[Part]:
    deeds = sorted((deed for deed in work.deeds if deed.certain), key=lambda deed: not deed.weighty)
    others = sorted((deed for deed in work.deeds if not deed.certain), key=lambda deed: not deed.weighty)
    checks = sorted(work.checks, key=lambda check: not check.whole)
    parts: list[Part] = [
        *_file_blocks(work),
        Block("file", file_items(work.undone_files, 70), "Edited in turns that were undone; may still be on disk:"),
        Block("commit", ranked(work.commits, commit_line, 86, 6, 10), _commits_title(work.commits, branch)),
        Block("pull request", ranked(work.pull_requests, _pull_request_line, 87, 8, 6), "Pull requests opened:"),
        Block("check", _newest_first(ranked(checks, check_line, 87, 8, 10)), "Last result of each check:"),
        Block("command", _newest_first(ranked(deeds, _deed_line, 76, 6, 12)), "Commands that changed something:"),
        Block("command", _newest_first(ranked(others, _deed_line, 48, 8, 5)), "Also ran, with effects unknown:"),
    ]
    if not any(isinstance(part, Block) and part.items for part in parts):
        parts = ["No change recorded."]
    elif not work.files:
        parts.insert(0, "No edit to a named file recorded.")
    if any(deed.hides_files for deed in deeds) or others:
        parts.append("The file list may be incomplete: some commands do not name the files that they change.")
    if work.unknown_outcomes:
        parts.append(f"The outcome is unknown for {counted(work.unknown_outcomes, 'call')}: the record does not say.")
    return parts


def _commits_title(commits: list[Commit], branch: str | None) -> str:
    """Some clients record only the branch that a conversation began on."""
    last = commits[0].branch if commits else ""
    elsewhere = f"; the newest is on branch {span(brief(last, 100))}" if last and last != branch else ""
    return f"Commits ({len(commits)}), newest first{elsewhere}:"


def _file_blocks(work: Work) -> list[Block]:
    last = work.commits[0].place if work.commits else None
    if last is None:
        return _by_tree(work.files, "Files changed", 85)
    after = [file for file in work.files if file.place > last]
    before = [file for file in work.files if file.place <= last]
    return _by_tree(after, "Files changed after the last commit", 86) + _by_tree(
        before, "Files changed before the last commit", 78
    )


def _by_tree(files: list[File], title: str, top: float) -> list[Block]:
    """Work done in a worktree or a neighbouring project names that folder once."""
    away = [file for file in files if file.outside and not file.incidental]
    root = posixpath.commonprefix([file.path for file in away]).rpartition("/")[0] + "/"
    if len(away) < 3 or root.count("/") < 3:
        return [Block("file", file_items(files, top), f"{title} ({len(files)}):")]
    rest = [file for file in files if not file.outside or file.incidental]
    away = [
        replace(file, path=file.path.removeprefix(root), moved_from=file.moved_from.removeprefix(root)) for file in away
    ]
    return [
        Block("file", file_items(rest, top), f"{title} ({len(rest)}):"),
        Block("file", file_items(away, top), f"{title}, under {span(brief(root, _PATH_CHARS))} ({len(away)}):"),
    ]


def file_items(files: list[File], top: float) -> list[Item]:
    """Files of one folder share a line."""
    files = sorted(files, key=lambda file: file.incidental)
    crowds = Counter(posixpath.dirname(file.path) for file in files[:_MAX_FILES])
    items = []
    for rank, file in enumerate(files[:_MAX_FILES]):
        folder, name = posixpath.split(file.path)
        shares = len(folder) * (crowds[folder] - 1) > 24
        group = f"- in {span(brief(folder, _PATH_CHARS) + '/')}: " if shares else "- "
        value = max(top - 0.6 * rank, 46 - rank / 20) - 40 * file.incidental
        text = f"{span(brief(name if shares else file.path, _PATH_CHARS))} {_history(file)}"
        items.append(Item([(value, text)], file.place.turn, group))
    items.sort(key=lambda item: item.group)
    return items + [Item([], file.place.turn) for file in files[_MAX_FILES:]]


def _history(file: File) -> str:
    first, last = file.first_turn, file.place.turn
    turns = f"t{last}" if first == last else f"t{first}-{last}"
    if file.fate in (Fate.DELETED, Fate.RESTORED):
        earlier = f"changed t{first}, " if file.changes > 1 else ""
        return f"({earlier}{file.fate} t{last})"
    if file.fate is Fate.MOVED:
        return f"(moved from {span(brief(file.moved_from, _PATH_CHARS))}, {turns})"
    return f"(new, {turns})" if file.fate is Fate.ADDED else f"({turns})"


def commit_line(commit: Commit) -> str:
    facts = (
        commit.hash,
        span(commit.subject) if commit.subject else "",
        "" if commit.confirmed else "(outcome unknown)",
    )
    return f"- {_when(commit.place)}: {' '.join(filter(None, facts)) or 'message not recorded'}"


def _pull_request_line(request: PullRequest) -> str:
    return (
        f"- {_when(request.place)}: {' '.join(span(text) for text in (request.url, request.title) if text) or 'opened'}"
    )


def check_line(check: CheckResult) -> str:
    summary = f" {span(brief(check.summary, 70))}" if " " in check.summary else ""
    stale = f"; {counted(check.edits_after, 'file')} changed since" if check.edits_after else ""
    return f"- {_when(check.place)}: {_command(check.command)} → {check.result}{summary}{stale}"


def _deed_line(deed: Deed) -> str:
    command = _command(deed.command, 200 if deed.hides_files else 110)  # It is the only trace of those edits.
    return f"- {_when(deed.place)}: {command}" + " (outcome unknown)" * (deed.result is Result.UNKNOWN)


def blockers(work: Work) -> list[Part]:
    if not work.blockers:
        return ["None recorded."]
    items = []
    for rank, blocker in enumerate(work.blockers[:_MAX_BLOCKERS]):
        value, headline = 95.0 - 5 * rank, _headline(blocker)
        forms = [(max(value, 60 - rank), headline)]
        for cost, lines in ((3 + 4 * rank, blocker.key_lines), (36 + 4 * rank, blocker.lines)):
            if lines:
                forms.append((value - cost, f"{headline}\n{fence(chr(10).join(clip(line, 240) for line in lines))}"))
        items.append(Item(forms, blocker.place.turn))
    return [Block("failure", items + [Item([], blocker.place.turn) for blocker in work.blockers[_MAX_BLOCKERS:]])]


def _headline(blocker: Blocker) -> str:
    if blocker.paths:
        more = f" and {len(blocker.paths) - 3} more" if len(blocker.paths) > 3 else ""
        paths = ", ".join(span(brief(path, _PATH_CHARS)) for path in blocker.paths[:3])
        return f"- {_when(blocker.place)}: an edit to {paths}{more} failed"
    script = blocker.command.replace("\\\n", " ").strip().split("\n")
    subject = _command(blocker.command, 160) if len(script) == 1 else "this"
    text = f"- {_when(blocker.place)}: {subject} failed"
    if blocker.parts:
        text += f" at {' or '.join(_command(part, 70) for part in blocker.parts[:3])}"
    if blocker.exit_code:
        text += f" (exit {blocker.exit_code})"
    if retry := blocker.retry:
        how = "a narrower run passed" if retry.result is Result.PASSED else f"a rerun's result: {retry.result}"
        text += f"; {how} (t{retry.place.turn}, {_command(retry.command, 90)})"
    elif blocker.is_check and blocker.edits_after:
        text += f"; not rerun, though {counted(blocker.edits_after, 'file')} changed since"
    if len(script) > 1:  # On one line, its commands would run together.
        lines = [clip(line, 120) for line in script[:_SCRIPT_LINES]] + ["…"] * (len(script) > _SCRIPT_LINES)
        text += ":\n" + fence("\n".join(lines))
    return text
