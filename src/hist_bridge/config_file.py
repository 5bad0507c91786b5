"""`config.json`: what it may hold, and how it changes the settings."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from hist_bridge.config import Settings, SourceSettings, expand
from hist_bridge.errors import BridgeError

_Path = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00-\x1f]*$")]
_KEYS = "sources.<name>.enabled, sources.<name>.root and exclude"


class _Source(BaseModel):
    model_config = ConfigDict(extra="forbid")
    enabled: bool | None = None
    root: _Path | list[_Path] | None = None


class _Config(BaseModel):
    model_config = ConfigDict(extra="forbid")
    sources: dict[str, _Source] = {}
    exclude: _Path | list[_Path] = []


def apply_config(settings: Settings, source_names: Collection[str]) -> Settings:
    file = settings.config_file
    config = _read(settings)
    sources: dict[str, SourceSettings] = {}
    for key, source in config.sources.items():
        name = key.strip().lower()
        if name not in source_names:
            raise BridgeError(f"{file}: sources.{key} is no source. Use one of: {', '.join(source_names)}.")
        if name in sources:
            raise BridgeError(f"{file}: sources.{name} is given twice. Keep one.")
        roots = tuple(expand(root, settings.home, file.parent) for root in _listed(source.root))
        sources[name] = SourceSettings(source.enabled, roots)
    # A project may be on another machine, so only `~` is resolved here.
    exclude = (str(expand(p, settings.home, file.parent)) if p[0] == "~" else p for p in _listed(config.exclude))
    return replace(settings, sources=sources, exclude=tuple(exclude))


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def _read(settings: Settings) -> _Config:
    file = settings.config_file
    try:
        return _Config.model_validate(json.loads(file.read_bytes()))
    except OSError as error:
        raise BridgeError(f"{file} cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            return _Config()
        hint = (
            "Write a Windows path with / or \\\\."
            if "escape" in error.msg
            else "JSON has no comments, and no comma before } or ]."
        )
        raise BridgeError(f"{file} is not valid JSON at line {error.lineno}: {error.msg}. {hint}") from None
    except ValidationError as error:
        first = error.errors()[0]
        depth = 3 if first["loc"][:1] == ("sources",) else 1
        key = ".".join(map(str, first["loc"][:depth])) or "the top level"
        problems = {
            "extra_forbidden": f"unknown key; the keys are {_KEYS}",
            "string_pattern_mismatch": "the path has a control character; write a Windows path with / or \\\\",
            "model_type": "must be an object",
        }
        problem = next((problems[e["type"]] for e in error.errors() if e["type"] in problems), first["msg"])
        raise BridgeError(f"{file}: {key}: {problems.get(first['type'], problem)}.") from None
    except (UnicodeError, RecursionError):
        raise BridgeError(f"{file} is not JSON in UTF-8. Save it as UTF-8.") from None
