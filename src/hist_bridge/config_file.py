"""`config.json`: what it may hold, and how it changes the settings."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from hist_bridge.config import Settings, SourceSettings, expand
from hist_bridge.errors import BridgeError
from hist_bridge.projects import is_absolute, is_path

_Path = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00-\x1f]*$")]
_KEYS = "sources.<name>.enabled, sources.<name>.root and exclude"
_VARIABLE = re.compile(
    r"\$env:(\w+)|\$\{(?:env:)?([^}]*)\}|\$([A-Za-z_]\w*)|%([A-Za-z_]\w+)%", re.ASCII | re.IGNORECASE
)
_HOME_VARIABLES = ("HOME", "USERPROFILE")  # Either works on every platform.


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
    exclude = tuple(_excluded(entry, settings) for entry in _listed(config.exclude))
    return replace(settings, sources=sources, exclude=exclude)


def _excluded(entry: str, settings: Settings) -> str:
    """A project may be on another machine, so only `~` and variables are resolved. What could be misread is refused."""

    def wrong(problem: str) -> BridgeError:
        # Agents read this too, so it never quotes the project's name.
        return BridgeError(f"{settings.config_file}: exclude: {problem}.")

    def value_of(variable: re.Match[str]) -> str:
        name = variable[variable.lastindex or 0]
        value = settings.env.get(name.upper() if settings.platform == "win32" else name, "").strip()
        if not value and name.upper() not in _HOME_VARIABLES:
            raise wrong(
                f"the variable {name} is not set for this process. Write the folder out, or put ? for a literal $"
            )
        return value or str(settings.home)

    path = entry.strip("\"'")
    if path.lower().startswith("file://"):
        return unquote(path[len("file:") :]).replace("///", "/", 1)
    path = _VARIABLE.sub(value_of, path)
    if re.match(r"~(?:[/\\]|$)", path):
        return f"{settings.home}{path[1:]}"
    if not path or (is_path(path) and not is_absolute(path)):
        raise wrong(f"an entry starts with {path[:2]!r}, which could be anywhere. Write the whole path, or start at ~/")
    return path


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def _read(settings: Settings) -> _Config:
    file = settings.config_file

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """The last would silently win, and drop what the first excluded."""
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                raise BridgeError(f"{file}: {key[:40]} is given twice. Merge the two.")
            members[key] = value
        return members

    try:
        return _Config.model_validate(json.loads(file.read_bytes(), object_pairs_hook=without_repeats))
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
