"""Where a file names its secrets. A bookmark keeps these places, since nothing may keep the secrets themselves."""

from __future__ import annotations

import json
from collections.abc import Mapping

from hist_bridge.cancellation import checkpoint
from hist_bridge.storage.decoding import STRICT
from hist_bridge.storage.files import opened

_MOST_VALUES = 200
_BLOCK_BYTES = 1 << 20


def locate(path: str, values: Mapping[str, str]) -> str | None:
    """The places of `Secrets.values`, without a colon. None if they are too many, or one is spelled in another way."""
    if len(values) > _MOST_VALUES:
        return None
    wanted = {json.dumps(value, ensure_ascii=False)[1:-1].encode(): kind for value, kind in values.items()}
    overlap = max(map(len, wanted), default=0)
    places = []
    with opened(path) as file:
        offset = 0
        while wanted and (block := file.read(_BLOCK_BYTES + overlap)):
            checkpoint()
            starts = {spelled: offset + block.find(spelled) for spelled in wanted if spelled in block}
            places += [f"{start}+{len(spelled)}+{wanted.pop(spelled)}" for spelled, start in starts.items()]
            offset = file.seek(offset + _BLOCK_BYTES)
    return None if wanted else ",".join(places)


def recall(path: str, places: str) -> dict[str, str] | None:
    """The values that `locate` found. None if the file has changed there."""
    values = {}
    with opened(path, buffer=0) as file:
        for place in filter(None, places.split(",")):
            offset, size, kind = place.split("+")
            file.seek(int(offset))
            try:
                values[STRICT.loads(b'"%b"' % file.read(int(size)))] = kind
            except ValueError:
                return None
    return values
