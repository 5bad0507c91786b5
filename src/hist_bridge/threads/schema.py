"""The format of `threads.json`. Every later release must open it: see docs/threads.md."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hist_bridge.errors import BridgeError
from hist_bridge.model import Address

VERSION: Literal[1] = 1
_Id = Annotated[str, Field(min_length=1, max_length=255)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", str_strip_whitespace=True)  # What a person added survives a rewrite.


class Member(_Record):
    source: _Id
    id: _Id
    title: str | None = None  # As it was when linked, to name a member that has gone.
    project: str | None = None

    @property
    def address(self) -> Address:
        return Address(self.source.lower(), self.id)


class Thread(_Record):
    id: _Id
    title: str | None = None  # Without one, the thread goes by its first member's.
    updated: str = ""
    members: Annotated[list[Member], Field(min_length=1)]

    @property
    def addresses(self) -> list[Address]:
        return list(dict.fromkeys(member.address for member in self.members))


class ThreadsFile(_Record):
    version: Literal[1]
    threads: list[Thread]


def parse(data: bytes, path: Path) -> ThreadsFile:
    untouched = "It was left as it is: mend it, or move it away to start afresh. The other tools still work."
    try:
        raw = json.loads(data)
        if isinstance(raw, dict) and type(version := raw.get("version")) is int and version > VERSION:
            raise BridgeError(f"{path} is from a newer hist-bridge (format {version}). Upgrade; it was left as it is.")
        return ThreadsFile.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        raise BridgeError(f"{path} is damaged at {where}: {first['msg']}. {untouched}") from None
    except (ValueError, RecursionError) as error:
        raise BridgeError(f"{path} is damaged: {error}. {untouched}") from None
