"""Where a conversation worked. Finding out means reading it, so the answers are cached."""

from __future__ import annotations

import re
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson

from hist_bridge.code_version import code_fingerprint
from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.exclusion.folders import ExcludedFolders
from hist_bridge.model import Conversation, Edited, Ran, Viewed
from hist_bridge.projects import is_absolute
from hist_bridge.sources.base import Ref, Source
from hist_bridge.storage.durable import locked, replace_file
from hist_bridge.storage.fields import MALFORMED, parse, scrub

_WORD = re.compile(r"""'([^'\n]{1,400})'|"([^"\n]{1,400})"|((?:\\ |[^\s'"`;|&<>()=,])+)""")
_HOME = re.compile(r"(?:~|\$HOME|\$\{HOME\}|\$env:USERPROFILE|%USERPROFILE%)(?=[/\\]|$)", re.IGNORECASE)
_MOVES = frozenset({"cd", "pushd", "chdir", "set-location", "push-location"})
_PATH_CHARS = 4096
_WORTH_SAVING_SECONDS = 0.5


def working_folders(conversation: Conversation) -> set[str]:
    named = {conversation.project, conversation.began_in, *conversation.folders}
    named.update(action.cwd for action in _actions(conversation) if isinstance(action, Ran))
    return {folder for folder in named if folder}


def touched_paths(conversation: Conversation, home: str, project: str | None = None) -> Iterator[str]:
    """The files that it read or changed, and every word of a command that could be a path."""
    base = conversation.project or project or ""
    for action in _actions(conversation):
        if isinstance(action, Ran):
            yield from _paths_in(action.command.to_match(), action.cwd or base, home)
        elif isinstance(action, Edited | Viewed):
            yield _absolute(action.path, base, home)
            if isinstance(action, Edited) and action.moved_to:
                yield _absolute(action.moved_to, base, home)


def _actions(conversation: Conversation) -> Iterator[object]:
    asides = (*conversation.subagent_work, *conversation.undone_work)
    messages = (*conversation.messages, *(aside.message for aside in asides))
    for call in dict.fromkeys(message.call for message in messages if message.call):
        yield from call.actions


def _paths_in(command: str, cwd: str, home: str) -> Iterator[str]:
    """No parser is needed, since a word wrongly taken for a path matters only if it names an excluded folder."""
    previous = ""
    for single, double, bare in _WORD.findall(command):
        word = single or double or bare.replace("\\ ", " ")
        if previous.lower() in _MOVES:
            yield (cwd := _absolute(word, cwd, home))
        elif (("/" in word or "\\" in word) and "://" not in word) or previous == "-C":
            yield _absolute(word, cwd, home)
        if not bare and " " in word:  # A command inside a command.
            yield from _paths_in(word, cwd, home)
        previous = word


def _absolute(path: str, cwd: str, home: str) -> str:
    if start := _HOME.match(path):
        path = home + path[start.end() :]
    return (path if is_absolute(path) or not cwd else f"{cwd}/{path}")[:_PATH_CHARS]


class Places(NamedTuple):
    stamp: str
    bookmark: str | None
    folders: list[str]
    touched: str | None  # The entry that covers a file or a command's path in it.


class PlacesCache:
    """Apart from the index, which never holds an excluded conversation."""

    def __init__(self, settings: Settings, excluded: ExcludedFolders) -> None:
        self._excluded = excluded
        self._home = str(settings.home)
        self._file = settings.cache_folder / f"places-{_checksum(str(settings.config_file))}.json"
        self._valid_for = _checksum(code_fingerprint(), *settings.exclude)
        self._places: dict[str, Places] | None = None
        self._unsaved_seconds = 0.0

    def of(self, ref: Ref, project: str | None, source: Source) -> Places:
        """Raises `UnreadableError`."""
        if self._places is None:
            self._places = self._read()
        known = self._places.get(key := _key(ref))
        if known is None or known.stamp != ref.stamp:
            started = time.monotonic()
            reading = source.read(ref, known.bookmark if known else None)
            # What a rewind or a compaction took out of the record still happened.
            folders = working_folders(reading.conversation).union(known.folders if known else ())
            entry = self._excluded.holding(touched_paths(reading.conversation, self._home, project))
            touched = entry.text if entry else known and known.touched
            known = self._places[key] = Places(ref.stamp, reading.bookmark, sorted(folders), touched or None)
            self._unsaved_seconds += time.monotonic() - started
            if self._unsaved_seconds > 10 * _WORTH_SAVING_SECONDS:
                self.save()
        return known

    def save(self, present: Sequence[Ref] = ()) -> None:
        """Only when that saves more time than it takes. `present`, if given, is all that one source has."""
        if not self._places or self._unsaved_seconds < _WORTH_SAVING_SECONDS:
            return
        self._unsaved_seconds = 0
        if present:
            keys, prefix = set(map(_key, present)), f"{present[0].source}:"
            self._places = {
                key: each for key, each in self._places.items() if key in keys or not key.startswith(prefix)
            }
        document = {"for": self._valid_for, "places": {key: list(each) for key, each in self._places.items()}}
        with suppress(BridgeError), locked(self._file):
            replace_file(self._file, [orjson.dumps(scrub(document))])

    def _read(self) -> dict[str, Places]:
        with suppress(OSError, *MALFORMED):
            document = parse(self._file.read_bytes())
            if document["for"] == self._valid_for:
                return {key: Places(*values) for key, values in document["places"].items()}
        return {}


def _key(ref: Ref) -> str:
    return f"{ref.source}:{ref.id}:{_checksum(ref.path)}"


def _checksum(*texts: str) -> str:
    return f"{zlib.crc32(ascii(texts).encode()):08x}"
