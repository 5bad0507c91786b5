"""What an agent is told when it starts in a project where another conversation stopped unfinished."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hist_bridge.config import APP, Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.hosts.base import Host, Notice, SessionStart
from hist_bridge.hosts.registry import title_of
from hist_bridge.model import Address, Conversation, Ending, Kind
from hist_bridge.projects import ProjectFilter, holds_every_project, local_folder, repository_of
from hist_bridge.render.quoting import printable
from hist_bridge.service.recent import Recent
from hist_bridge.survey import Found, is_empty
from hist_bridge.text import brief

if TYPE_CHECKING:
    from hist_bridge.history import History
    from hist_bridge.threads.schema import Thread

_RECENT_SECONDS = 24 * 3600
_QUIET_SECONDS = 5 * 60
"""After any other ending than a limit or an error, the agent may still be running."""
_CERTAIN_ENDINGS = (Ending.USAGE_LIMIT, Ending.ERROR)
_WHAT_HAPPENED = {
    Ending.USAGE_LIMIT: "hit its limit",
    Ending.ERROR: "stopped on an error",
    Ending.INTERRUPTED: "was interrupted",
    Ending.MID_TURN: "stopped mid-task",
}
_TITLE_CHARS = 80


class _Work(NamedTuple):
    conversation: Conversation
    last_active: float  # Its subagents count.


def notice_for(settings: Settings, host: Host, start: SessionStart) -> Notice | None:
    now, recent = time.time(), Recent(settings)
    work = _newest_work(recent, _project(settings, start), start.id, now - _RECENT_SECONDS)
    if work is None or work.conversation.ending is Ending.COMPLETED:
        return None
    stopped, seconds = work.conversation, now - work.last_active
    if stopped.ending not in _CERTAIN_ENDINGS and seconds < _QUIET_SECONDS:
        return None
    threads = _threads_with(settings, stopped.address)
    if not stopped.address.has_plain_id or any(_was_continued(recent.history, work, thread) for thread in threads):
        return None
    age = _age(seconds)
    for_model = (
        f"{APP}: the conversation {stopped.address} stopped unfinished in this project {age} ({stopped.ending}). "
        'If the user asks to continue ("continue", "继续") and names nothing else, they mean that work: '
        f"{host.card_call(stopped.address)}, then go on from its card. "
        "Until they ask, do not read that conversation."
    )
    title = brief(printable(_title(recent, stopped, threads)), _TITLE_CHARS)
    full_stop = "" if title.endswith(tuple(".!?…。！？")) else "."
    happened = f"{title_of(stopped.source)} {_WHAT_HAPPENED[stopped.ending]} here {age}"
    return Notice(for_model, f"{happened}: {title}{full_stop} Say continue.")


def _newest_work(recent: Recent, project: ProjectFilter, own_id: str, since: float) -> _Work | None:
    """In this project, unless it is the starting conversation's own."""
    newest = None
    # Databases come last, so that one which is older than the work already found is never opened.
    for in_databases in (False, True):
        changed = recent.changed_since(since, in_databases)
        for found in (each for each in changed if not each.glance.parent_id):
            glance = found.glance
            if not glance.updated or glance.updated < since:
                break
            if not project.covers(glance.project, glance.began_in) or not (conversation := _read(recent, found)):
                continue
            if conversation.id == own_id:
                if (worked := _last_answered(conversation)) > since:
                    newest, since = None, worked
            elif (worked := conversation.last_worked or glance.updated) > since:
                helpers = [each.glance.updated or 0 for each in changed if each.glance.parent_id == found.ref.id]
                newest, since = _Work(conversation, max([glance.updated, *helpers])), worked
    return newest


def _last_answered(conversation: Conversation) -> float:
    """Some hosts write down the first prompt before they run the hook, and that is no work yet."""
    worked = (message.time or 0 for message in conversation.messages if message.kind in (Kind.REPLY, Kind.CALL))
    return max(worked, default=0)


def _project(settings: Settings, start: SessionStart) -> ProjectFilter:
    """The whole checkout, since people start an agent anywhere in it."""
    home = settings.home
    folder = (local_folder(start.folder) or Path(start.folder)) if start.folder else settings.cwd
    top = repository_of(str(folder))
    return ProjectFilter.around(top if top and not holds_every_project(top, home) else folder, home)


def _read(recent: Recent, found: Found) -> Conversation | None:
    """Only its two ends, if it is large. None if it holds no work of its own."""
    with suppress(UnreadableError):
        conversation = recent.sketch(found.ref)
        if not is_empty(conversation) and not conversation.is_bare_import:
            return conversation
    return None


def _threads_with(settings: Settings, address: Address) -> list[Thread]:
    store = settings.thread_store
    # Parsing the store takes longer than all the rest, and it seldom has this conversation.
    if not store.is_file() or address.id.encode() not in store.read_bytes():
        return []
    from hist_bridge.threads.store import ThreadStore

    return [thread for thread in ThreadStore(store).threads() if address in thread.addresses]


def _was_continued(history: History, work: _Work, thread: Thread) -> bool:
    """In whichever project. A later member that we cannot see counts too."""
    address, members = work.conversation.address, thread.addresses
    others = history.find_all(member for member in members if member != address)
    if any((found.glance.updated or 0) > work.last_active for found in others.values()):
        return True
    return any(later not in others for later in members[members.index(address) + 1 :])


def _title(recent: Recent, stopped: Conversation, threads: list[Thread]) -> str:
    """A thread's, since a conversation that took over a task is often called no more than "continue"."""
    if not threads:
        return stopped.title
    from hist_bridge.threads.library import Library

    return Library(recent.history).title(threads[0])


def _age(seconds: float) -> str:
    if seconds < 60:
        return "just now"
    return f"{seconds // 60:.0f} min ago" if seconds < 3600 else f"{seconds // 3600:.0f} h ago"
