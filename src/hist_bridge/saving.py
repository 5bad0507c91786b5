"""When a conversation is copied, and when its copy is served in its place."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hist_bridge.code_version import code_fingerprint
from hist_bridge.copies.lines import VERSION, Copy, Header, first_time
from hist_bridge.errors import BridgeError, UnreadableError
from hist_bridge.history import History
from hist_bridge.model import Address, Aside, Conversation, Kind, Message
from hist_bridge.sources.base import Ref
from hist_bridge.subagents import delegates, placer
from hist_bridge.survey import is_empty

_FROM_COPY = "The original is gone or damaged; this is its saved copy."
_CANDIDATES = 10


class SavedCopies:
    """The kept copies and the threads' copies alike."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.files = history.kept.files
        self.choices = history.kept.choices

    def find(self, address: Address) -> Path | None:
        return self.files.find(address) if address.source in self._history.sources else None

    def header(self, address: Address) -> Header | None:
        with suppress(UnreadableError):
            return self.files.header(path) if (path := self.find(address)) else None
        return None

    def written_at(self, address: Address) -> float:
        """0 if there is no copy."""
        with suppress(OSError):
            return path.stat().st_mtime if (path := self.find(address)) else 0
        return 0

    def is_hidden(self, address: Address) -> bool:
        """Whether the config hides it, as far as its original or its copy shows."""
        history = self._history
        if (source := history.sources.get(address.source)) is None or not source.enabled:
            return True
        if not history.exclusion.active:
            return False
        history.survey(address.source)
        if history.exclusion.hid(address):
            return True
        return not history.find_all([address]) and self._is_copy_excluded(address)

    def _is_copy_excluded(self, address: Address) -> bool:
        exclusion, kept = self._history.exclusion, self._history.kept
        if not exclusion.active or (path := self.find(address)) is None:
            return False
        try:
            return exclusion.hides(kept.ref_to(address, str(path)), kept)
        except UnreadableError:
            return True

    def match(self, source: str, prefix: str) -> Address | None:
        """Among the threads' copies that are not hidden. The history itself finds the kept ones."""
        headers = []
        for path in self.files.of_threads():
            with suppress(UnreadableError):
                headers.append(self.files.header(path))
        near = {h.address for h in headers if prefix and h.address.source == source and h.address.id.startswith(prefix)}
        shown = [address for address in near if not self.is_hidden(address)]
        if len(shown := [address for address in shown if address.id == prefix] or shown) > 1:
            named = ", ".join(sorted(map(str, shown))[:_CANDIDATES])
            raise BridgeError(f"Several saved copies start with {prefix[:40]!r}: {named}.")
        return shown[0] if shown else None

    def read(self, address: Address) -> Copy | None:
        """None if it is hidden. It may show work in an excluded folder that a damaged original has lost."""
        if (path := self.find(address)) is None or self.is_hidden(address) or self._is_copy_excluded(address):
            return None
        return self.files.read(path)

    def load(self, address: Address) -> Conversation | None:
        copy = self.read(address)
        return replace(copy.conversation, notes=[*copy.conversation.notes, _FROM_COPY]) if copy else None

    def has_fuller(self, original: Conversation) -> bool:
        """An imported copy never stands above a conversation of this machine."""
        header = None if original.kept else self.header(original.address)
        return header is not None and not header.from_file and _is_fuller(header, original)

    def best(self, original: Conversation) -> Conversation:
        with suppress(UnreadableError):
            return (self.has_fuller(original) and self.load(original.address)) or original
        return original

    def is_redundant(self, ref: Ref) -> bool:
        """Whether `ref` is an original that holds all that its copy does."""
        header = self.header(Address(ref.source, ref.id))
        if self._history.kept.holds(ref) or (header and header.version > VERSION):
            return False
        try:
            if header is None or (header.stamp == ref.stamp and not header.subagent_calls):
                return True
            original = self._history.load(ref, subagents=True)
        except UnreadableError:
            return False
        return not _is_fuller(header, original) and header.subagent_calls <= len(original.subagent_work)

    def is_current(self, ref: Ref, keep: bool = False) -> bool:
        """Whether `save` has nothing to do."""
        address = Address(ref.source, ref.id)
        if self._history.kept.holds(ref) or self.choices.read().is_forgotten(address):
            return True
        if (header := self.header(address)) is None or (path := self.find(address)) is None:
            return False
        if header.version > VERSION:
            return True
        is_same = (header.stamp, header.code) == (ref.stamp, code_fingerprint())
        return is_same and (self.files.is_kept(path) or not keep) and self.files.is_complete(path)

    def save(self, ref: Ref, keep: bool = False) -> None:
        """With `keep`, as a kept copy. One that is kept stays so."""
        if self.is_current(ref, keep):
            return
        address = Address(ref.source, ref.id)
        with self.files.changing(address):
            if self.is_current(ref, keep):  # Another process was at it.
                return
            copy, path, header = self.copy_of(ref), self.find(address), self.header(address)
            if path and header and _is_fuller(header, copy.conversation):
                if keep and not self.files.is_kept(path):
                    self.files.move(path, kept=True)
            elif not is_empty(copy.conversation):
                if path and header and not header.from_file and header.subagent_calls:
                    with suppress(UnreadableError):
                        copy = _with_lost_subagents(copy, self.files.read(path))
                self.files.write(copy, keep or (path is not None and self.files.is_kept(path)), ref.stamp)

    def mask_again(self, path: Path) -> None:
        """Rewrites a copy that other code made. A damaged one stays as it is, since more may be recovered from it."""
        header = self.files.header(path)
        if header.version > VERSION or header.code == code_fingerprint():
            return
        with self.files.changing(header.address):
            if self.find(header.address) == path and not (copy := self.files.read(path)).lost_lines:
                self.files.write(copy, self.files.is_kept(path))  # With no stamp, so an original still replaces it.

    def copy_of(self, ref: Ref) -> Copy:
        if self._history.kept.holds(ref):
            return self.files.read(ref.path)
        conversation = self._history.load(ref, subagents=True)
        subagents = self._subagents(ref) if delegates(conversation) else []
        place = placer(conversation)
        talk = [place(message) for subagent in subagents for message in subagent.messages if message.call is None]
        # With these, exclusion judges the copy as it judged the family.
        folders = (folder for each in subagents for folder in (each.project, *each.folders) if folder)
        if added := sorted(set(folders) - {conversation.project, *conversation.folders}):
            conversation = replace(conversation, folders=(*conversation.folders, *added))
        return Copy(conversation, talk)

    def _subagents(self, ref: Ref) -> list[Conversation]:
        self._history.survey(ref.source)
        found = []
        for subagent in self._history.subagents_of(ref):
            with suppress(UnreadableError):
                found.append(self._history.load(subagent.ref))
        return found


def _is_fuller(header: Header, original: Conversation) -> bool:
    """Whether the copy holds what the original has lost: by damage or truncation, not by a rewind."""
    if header.messages <= len(original.messages):
        return False
    updated, saved = original.updated or 0, header.conversation.updated or 0
    lost_its_start = updated == saved and header.began is not None and (first_time(original) or 0) > header.began
    return is_empty(original) or updated < saved or lost_its_start or original.skipped > header.conversation.skipped


def _with_lost_subagents(new: Copy, old: Copy) -> Copy:
    """An agent cleans up each file by its own age, so a long conversation outlives its first subagents."""

    def identity(message: Message) -> tuple[Kind, float | None, str | None]:
        return message.kind, message.time, message.key

    def joined(present: list[Aside], earlier: list[Aside]) -> list[Aside]:
        known = {identity(aside.message) for aside in present}
        lost = [aside for aside in earlier if identity(aside.message) not in known]
        return sorted(present + lost, key=lambda aside: aside.position)

    now, before = new.conversation, old.conversation
    if now.missing_subagents <= before.missing_subagents and len(now.subagent_work) >= len(before.subagent_work):
        return new
    work = joined(now.subagent_work, before.subagent_work)
    conversation = replace(now, subagent_work=work, missing_subagents=before.missing_subagents)
    return Copy(conversation, joined(new.subagent_talk, old.subagent_talk))
