"""The excluded folders, under every name that they have or once had."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

import orjson

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.exclusion.entries import ExcludeEntry
from hist_bridge.projects import (
    HASH_CLUE,
    SLUG_CLUE,
    aliases,
    canonical,
    folded,
    is_absolute,
    is_clue,
    is_within,
    slug,
)
from hist_bridge.storage.durable import locked, once_free, replace_file
from hist_bridge.storage.fields import mapping, parse, scrub

_VERSION = 1


class ExcludedFolders:
    def __init__(self, settings: Settings) -> None:
        self.entries = [ExcludeEntry(text) for text in settings.exclude]
        self._record = settings.data_folder / "excluded-aliases.json"
        self._stood_for: dict[str, set[str]] = {}  # A worktree or a symlink, and the folders that it once stood for.
        self._unsaved = False
        self.aliases: dict[str, ExcludeEntry] = {}
        """Those of them that the present entries cover. It only grows."""

    def look_again(self) -> None:
        """Takes in the aliases that other processes have recorded, and those that are on the disk now."""
        for name, recorded in self._read_record().items():
            self._stood_for.setdefault(name, set()).update(recorded)
        for entry in self.entries:
            for name, folder in entry.other_names().items():
                self._remember(name, folder)
        for name, folders in self._stood_for.items():
            if name not in self.aliases and (covering := self._matching(folders)):
                self.aliases[name] = covering[0]

    def covers(self, folder: str) -> bool:
        """A working folder. One that is known only by its hash could be inside any of them."""
        return folder.startswith(HASH_CLUE) or any(self.covering(folder))

    def covering(self, folder: str) -> Iterator[ExcludeEntry]:
        if folder.startswith(SLUG_CLUE):
            yield from self._covering_slug(folder.removeprefix(SLUG_CLUE))
        if is_clue(folder):
            return
        name = canonical(folder)
        yield from self._matching({name, folded(folder)})
        yield from (entry for entry in self.entries if entry.may_match_masked(folder))
        yield from self._aliased(name)
        for other in {canonical(alias) for alias in aliases(folder)} - {name}:
            for entry in (*self._matching({other}), *self._aliased(other)):
                top, stands_for = _widest(name, other, entry)
                self._remember(top, stands_for)
                self.aliases[top] = entry
                yield entry

    def holding(self, paths: Iterable[str]) -> ExcludeEntry | None:
        """The entry that covers any of these files, by name alone: there are too many to ask the disk about."""
        for name in {canonical(path) for path in paths if is_absolute(path)}:
            matching = [entry for entry in self.entries if entry.matches(name, whole_names=True)]
            if covering := matching or self._aliased(name):
                return covering[0]
        return None

    def is_named_in(self, text: str) -> bool:
        """Whether a message may give one away, as the path of an agent's file does."""
        return bool(self._covering_slug(slug(text))) or any(
            f"-{last}-" in f"-{slug(text)}-"
            for path in (*self.aliases, *(path for entry in self.entries for path in entry.paths))
            if (last := slug(path.rpartition("/")[2]))
        )

    def _matching(self, names: set[str]) -> list[ExcludeEntry]:
        return [entry for entry in self.entries if any(map(entry.matches, names))]

    def _aliased(self, name: str) -> list[ExcludeEntry]:
        return [entry for alias, entry in self.aliases.items() if is_within(name, alias)]

    def _covering_slug(self, name: str) -> list[ExcludeEntry]:
        aliased = [entry for alias, entry in self.aliases.items() if f"-{slug(alias)}-" in f"-{name}-"]
        return [entry for entry in self.entries if entry.may_match_slug(name)] + aliased

    def _remember(self, name: str, folder: str) -> None:
        if folder not in self._stood_for.setdefault(name, set()):
            self._stood_for[name].add(folder)
            self._unsaved = True

    def save(self) -> None:
        """On a full disk, they stay known to this process and the next call tries again."""
        if self._unsaved:
            with suppress(BridgeError), locked(self._record):
                stored = self._read_record()
                merged = {name: sorted({*stored.get(name, ()), *own}) for name, own in self._stood_for.items()}
                document = scrub({"version": _VERSION, "aliases": stored | merged})
                replace_file(self._record, [orjson.dumps(document, option=orjson.OPT_INDENT_2), b"\n"])
                self._unsaved = False

    def _read_record(self) -> dict[str, list[str]]:
        if not os.path.lexists(self._record):
            return {}
        try:
            document = mapping(parse(once_free(self._record.read_bytes)))
        except OSError as error:
            raise BridgeError(f"{self._record} cannot be read: {error.strerror}.") from None
        stored = document.get("aliases")
        if (
            document.get("version") != _VERSION
            or not isinstance(stored, dict)
            or not all(map(_is_names, stored.values()))
        ):
            raise BridgeError(
                f"{self._record} is damaged or from a newer hist-bridge. It lists the worktrees and symlinks of"
                " excluded projects. Mend it, or add those that are gone to exclude and delete it."
            )
        return stored


def _is_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _widest(name: str, folder: str, entry: ExcludeEntry) -> tuple[str, str]:
    """From a folder inside a worktree or a symlink to the top of it."""
    while True:
        (above, _, last), (folder_above, _, folder_last) = name.rpartition("/"), folder.rpartition("/")
        if last != folder_last or not above or not entry.matches(folder_above):
            return name, folder
        name, folder = above, folder_above
