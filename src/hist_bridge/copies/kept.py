"""Kept copies as a source: each stands in for an original that is gone, under that one's own source and id."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hist_bridge.config import Settings
from hist_bridge.errors import UnreadableError
from hist_bridge.model import Address, Aside, Conversation, Kind, Message
from hist_bridge.sources.base import Discovery, Glance, Reading, Ref, Source
from hist_bridge.sources.registry import NAMES
from hist_bridge.structs import replace

if TYPE_CHECKING:
    from hist_bridge.copies.choices import ChoicesFile
    from hist_bridge.copies.files import CopyFiles

_UNPACKED_TIMES = 5  # About how much larger its text is than the file.
_FROM_FILE = "It was imported from a file, and may be another person's or another machine's."


class KeptCopies(Source):
    name = "kept"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._root = str(settings.data_folder / "kept")
        self._ids_by_name: dict[str, str] = {}

    @cached_property
    def files(self) -> CopyFiles:
        from hist_bridge.copies.files import CopyFiles  # Most calls need no copy.

        return CopyFiles(self.settings)

    @cached_property
    def choices(self) -> ChoicesFile:
        from hist_bridge.copies.choices import ChoicesFile

        return ChoicesFile(self.settings)

    def holds(self, ref: Ref) -> bool:
        return ref.root == self._root

    def stand_ins(self, source: str, present: Collection[str], among: Collection[str] | None = None) -> list[Ref]:
        """The copies of that source's conversations, or of those ids `among` them, but for those that are `present`."""
        folder = os.path.join(self._root, source)
        if not os.path.isdir(folder):
            return []
        from hist_bridge.copies.files import SUFFIX, file_stem

        ids = self._ids_by_name
        try:
            names = os.listdir(folder) if among is None else [file_stem(source, id_) + SUFFIX for id_ in among]
        except OSError:
            return []
        names = [name for name in names if ids.get(name) not in present and name.endswith(SUFFIX)]
        if not all(name in ids for name in names):  # Hashing is quicker than reading a header.
            ids.update({file_stem(source, id_) + SUFFIX: id_ for id_ in present})
        refs = []
        for name in sorted(name for name in names if ids.get(name) not in present):
            path = os.path.join(folder, name)
            with suppress(UnreadableError):  # `hist-bridge keep` names a damaged one.
                id_ = ids.get(name) or ids.setdefault(name, self.files.header(path).address.id)
                if id_ not in present:
                    refs.append(self.ref_to(Address(source, id_), path))
        return refs

    def ref_to(self, address: Address, path: str) -> Ref:
        """To any copy, so that a thread's can be read in the same way."""
        try:
            stat = os.stat(path)
        except OSError as error:
            raise UnreadableError(f"{path} cannot be read: {error.strerror}.") from None
        stamp, size = f"{stat.st_size}:{stat.st_mtime_ns}", stat.st_size * _UNPACKED_TIMES
        return Ref(address.source, address.id, path, self._root, stamp, size, stat.st_mtime)

    def default_roots(self) -> list[Path]:
        return [Path(self._root)]

    def locate(self, given: Path) -> Path:
        return given

    def discover(self) -> Discovery:
        return Discovery([ref for source in NAMES for ref in self.stand_ins(source, ())])

    def glance(self, ref: Ref) -> Glance:
        header = self.files.header(ref.path)
        about = header.conversation
        is_bare_import = about.imported == header.messages > 0
        return Glance(about.project, about.updated, began_in=about.began_in, is_bare_import=is_bare_import)

    def load(self, ref: Ref) -> Conversation:
        copy = self.files.read(ref.path)
        notes = [*copy.conversation.notes, _FROM_FILE] if copy.from_file else copy.conversation.notes
        return replace(copy.conversation, kept=True, notes=notes)

    def read(self, ref: Ref, bookmark: str | None = None) -> Reading:
        """With all that its subagents said and were shown, since they have no copies of their own to be searched."""
        conversation = self.load(ref)
        work = conversation.subagent_work
        shown = {aside.message.call for aside in work if aside.message.kind is Kind.RESULT}
        results = [
            Aside(aside.position, Message(Kind.RESULT, call.output, aside.message.time, call))
            for aside in work
            if (call := aside.message.call) and call.output and call not in shown
        ]
        everything = sorted([*work, *results, *self.files.read(ref.path).subagent_talk], key=lambda a: a.position)
        return Reading(replace(conversation, subagent_work=everything))

    def descendants(self, ref: Ref) -> list[Ref]:
        return []
