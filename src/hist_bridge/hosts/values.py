"""Values from a host's config, which may hold anything."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hist_bridge.errors import BridgeError


def table(holder: Mapping[str, Any], key: str, path: Path) -> dict[str, Any]:
    value = holder.get(key)
    if value is not None and not isinstance(value, dict):
        raise BridgeError(f"{path}: {key} must hold named entries, not a {type(value).__name__}. Correct the file.")
    return value or {}


def member(value: object, *keys: str) -> object:
    """None if it is not there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def strings(value: object) -> list[str]:
    return [str(each) for each in value] if isinstance(value, list) else [] if value is None else [str(value)]


def variables(value: object) -> dict[str, str]:
    return {name: str(each) for name, each in value.items()} if isinstance(value, dict) else {}
