"""`keeping.json`: whether the person asked for keeping, and what they told us to forget."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import orjson

from hist_bridge.config import Settings
from hist_bridge.copies.files import file_stem, stamp_of
from hist_bridge.errors import BridgeError
from hist_bridge.model import Address
from hist_bridge.storage.durable import locked, once_free, replace_file
from hist_bridge.storage.fields import mapping, parse

_VERSION = 1


@dataclass(slots=True)
class Choices:
    keep: bool = False
    forgotten: set[str] = field(default_factory=set)  # File stems, which say nothing of the conversations.

    def is_forgotten(self, address: Address) -> bool:
        return file_stem(address.source, address.id) in self.forgotten

    def forget(self, address: Address) -> None:
        self.forgotten.add(file_stem(address.source, address.id))

    def want_again(self, address: Address) -> None:
        self.forgotten.discard(file_stem(address.source, address.id))


class ChoicesFile:
    def __init__(self, settings: Settings) -> None:
        self.path = settings.data_folder / "keeping.json"
        self._last: tuple[str | None, Choices] = (None, Choices())

    def read(self) -> Choices:
        """The caller does not change them."""
        if (stamp := stamp_of(self.path)) != self._last[0]:
            self._last = stamp, self._parse()
        return self._last[1]

    @contextmanager
    def changing(self) -> Iterator[Choices]:
        with locked(self.path):
            before, choices = self._parse(), self._parse()
            yield choices
            if choices != before:
                document = {"version": _VERSION, "keep": choices.keep, "forgotten": sorted(choices.forgotten)}
                replace_file(self.path, [orjson.dumps(document, option=orjson.OPT_INDENT_2), b"\n"])

    def _parse(self) -> Choices:
        if not os.path.lexists(self.path):
            return Choices()
        try:
            document = mapping(parse(once_free(self.path.read_bytes)))
        except OSError as error:
            raise BridgeError(f"{self.path} cannot be read: {error.strerror}.") from None
        keep, forgotten = document.get("keep"), document.get("forgotten")
        if document.get("version") != _VERSION or not isinstance(keep, bool) or not isinstance(forgotten, list):
            raise BridgeError(
                f"{self.path} is damaged or from a newer hist-bridge, so nothing is copied. Mend it, or delete it and"
                " run `hist-bridge keep on`; what was forgotten is then copied again."
            )
        return Choices(keep, set(map(str, forgotten)))
