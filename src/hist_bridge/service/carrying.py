"""`export` and `import`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from hist_bridge.copies import export_file
from hist_bridge.copies.export_file import Export
from hist_bridge.copies.lines import VERSION, Copy
from hist_bridge.errors import BridgeError, NotFoundError, UnreadableError
from hist_bridge.model import THREAD, TITLE_CHARS, Address, Conversation
from hist_bridge.redact import mask
from hist_bridge.repeats import without_repeats
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import resolve
from hist_bridge.survey import is_empty
from hist_bridge.text import brief
from hist_bridge.threads.store import MAX_MEMBERS

_NAME_CHARS = 12


@dataclass(slots=True)
class Report:
    done: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def export(request: Request, address: Address, path: Path | None = None) -> Report:
    report = Report()
    if address.source == THREAD:
        thread = request.threads.get(address.id)
        copies = {member: _copy_of(request, member) for member in thread.addresses}
        report.warnings += [
            f"{member} is left out: it has no original and no copy." for member, c in copies.items() if not c
        ]
        if hidden := len(request.threads.store.get(thread.id).addresses) - len(copies):
            report.warnings.append(f"Members left out, because config.json hides them: {hidden}.")
        title = thread.title and request.threads.title(thread)
        address, content = Address(THREAD, thread.id), _masked_as_one(list(filter(None, copies.values())), title)
    else:
        address = resolve(request, address.source, address.id).address
        content = Export(list(filter(None, [_copy_of(request, address)])))
    if not content.copies:
        raise NotFoundError(f"{address} has no conversation to export.")
    name = "".join(char for char in address.id[:_NAME_CHARS] if char.isalnum() or char == "-").strip("-")
    path = path or Path(f"{address.source}-{name}.handoff")
    export_file.write(path, content)
    report.done.append(f"Wrote {address} to {path}. Secrets are masked; code and file paths are not.")
    return report


def _masked_as_one(copies: list[Copy], title: str | None) -> Export:
    """What one member names is masked in all. After an import that could no longer be done."""
    messages = []
    for copy in copies:
        asides = (*copy.conversation.subagent_work, *copy.conversation.undone_work, *copy.subagent_talk)
        messages += [*copy.conversation.messages, *(aside.message for aside in asides)]
    unfinished = [each for copy in copies for each in copy.conversation.unfinished_subagents]
    secrets = Conversation(THREAD, "", messages, unfinished_subagents=unfinished).secrets
    for copy in copies:
        copy.conversation = without_repeats(copy.conversation, secrets)
    return Export(copies, True, title and secrets.mask(title))


def _copy_of(request: Request, address: Address) -> Copy | None:
    copies = request.threads.copies
    found = request.history.find_all([address]).get(address)
    try:
        copy = copies.copy_of(found.ref) if found else None
    except UnreadableError:
        if copies.find(address) is None:
            raise
        copy = None
    if copy is None or copies.has_fuller(copy.conversation):
        copy = copies.read(address) or copy
    return copy if copy and not is_empty(copy.conversation) else None


def import_(request: Request, path: Path) -> Report:
    """Whatever is refused, is refused before anything is written."""
    content = export_file.read(path)
    if len(content.copies) > MAX_MEMBERS:
        raise BridgeError(f"{path} has more than the {MAX_MEMBERS} conversations that a thread holds.")
    library, report = request.threads, Report()
    threads = library.store.threads() if content.is_thread else []
    library.copies.choices.read()  # It raises if that file is damaged.
    addresses = [copy.conversation.address for copy in content.copies]
    for address, copy in zip(addresses, content.copies, strict=True):
        report.done.append(f"{address}: {_keep(request, copy)}.")
    request.history.look_again()
    for address in filter(library.copies.is_hidden, addresses):
        cause = "excludes its project" if request.history.sources[address.source].enabled else "has its source off"
        report.warnings.append(f"{address} is hidden, because config.json {cause}.")
    if content.is_thread:
        # A thread that goes on from these members is the person's own, and stays as it is.
        known = next((each for each in threads if each.addresses[: len(addresses)] == addresses), None)
        report.done.append(
            f"Thread {known.id}: already here." if known else f"Thread {_link(request, content)}: linked."
        )
    return report


def _keep(request: Request, copy: Copy) -> str:
    """What became of it."""
    history, copies, address = request.history, request.threads.copies, copy.conversation.address
    if any(ref.id == address.id and ref.size for ref in history.sources[address.source].lookup(address.id)):
        return "already here, and left as it is"
    with copies.files.changing(address):
        path, header = copies.find(address), copies.header(address)
        if path and header and (header.version > VERSION or not header.from_file):
            if not copies.files.is_kept(path):
                copies.files.move(path, kept=True)
            return "already here, and left as it is"
        earlier = copies.files.read(path) if path and header else None
        if earlier and not earlier.lost_lines and _extent(copy) <= _extent(earlier):
            return "already imported"
        copies.files.write(copy, kept=True)
    with copies.choices.changing() as choices:
        choices.want_again(address)
    return "brought up to date" if header else "imported"


def _extent(copy: Copy) -> tuple[float, int]:
    """Of two exports of one conversation, the later has the greater."""
    messages = copy.conversation.messages
    return max((message.time or 0 for message in messages), default=0), len(messages)


def _link(request: Request, content: Export) -> str:
    from hist_bridge.threads.schema import Member

    members = [
        Member(source=each.source, id=each.id, title=each.title, project=each.project)
        for each in (copy.conversation for copy in content.copies)
    ]
    return request.threads.store.link(brief(mask(content.title or ""), 2 * TITLE_CHARS) or None, members).id
