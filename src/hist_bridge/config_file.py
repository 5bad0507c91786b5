"""`config.json`: what it may hold, and how it changes the settings. The hook reads it too, so it imports little."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from hist_bridge.config import Settings, SourceSettings, expand
from hist_bridge.errors import BridgeError
from hist_bridge.projects import is_absolute, is_path
from hist_bridge.structs import replace

_KEYS = "sources.<name>.enabled, sources.<name>.root and exclude"
_VARIABLE = re.compile(r"(?ai)\$env:(\w+)|\$\{(?:env:)?([^}]{0,200})\}|\$([a-z_]\w*)|%([a-z_]\w+)%")
_HOME_VARIABLES = ("HOME", "USERPROFILE")  # Either works on every platform.
_SHOWN_CHARS = 40


class _WrongKeyError(Exception):
    """Agents read it too, so it never quotes an excluded project's name."""


def apply_config(settings: Settings, source_names: Collection[str]) -> Settings:
    try:
        config = _object(_read(settings.config_file), "", ("sources", "exclude"))
        sources = _sources(_object(config.get("sources", {}), "sources"), settings, source_names)
        exclude = tuple(_excluded(entry, settings) for entry in _paths(config.get("exclude", []), "exclude"))
    except _WrongKeyError as error:
        raise BridgeError(f"{settings.config_file}: {error}.") from None
    return replace(settings, sources=sources, exclude=exclude)


def _read(file: Path) -> object:
    try:
        return json.loads(file.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise BridgeError(f"{file} cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            return {}
        hint = (
            "Write a Windows path with / or \\\\."
            if "escape" in error.msg
            else "JSON has straight double quotes, no comments, and no comma before } or ]."
        )
        raise BridgeError(f"{file} is not valid JSON at line {error.lineno}: {error.msg}. {hint}") from None
    except (ValueError, RecursionError):
        raise BridgeError(f"{file} is not JSON in UTF-8. Save it as UTF-8.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The last would silently win, and drop what the first excluded."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise _WrongKeyError(f"{key[:_SHOWN_CHARS]} is given twice. Merge the two")
        members[key] = value
    return members


def _object(value: object, key: str, known: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _WrongKeyError(f"{key or 'the top level'}: must be an object")
    for name in value:
        if known and name not in known:
            raise _WrongKeyError(f"{key}{'.' if key else ''}{name[:_SHOWN_CHARS]}: unknown key; the keys are {_KEYS}")
    return value


def _paths(value: object, key: str) -> list[str]:
    paths: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(path, str) and path.strip() for path in paths):
        raise _WrongKeyError(f"{key}: must be a path or a list of paths, and none may be empty")
    # Before it is stripped: `C:\dev\t` ends in a tab.
    if any(char < " " for path in paths for char in path):
        raise _WrongKeyError(f"{key}: the path has a control character; write a Windows path with / or \\\\")
    return [path.strip() for path in paths]


def _sources(given: dict[str, Any], settings: Settings, names: Collection[str]) -> dict[str, SourceSettings]:
    sources: dict[str, SourceSettings] = {}
    for written, value in given.items():
        name, key = written.strip().lower(), f"sources.{written[:_SHOWN_CHARS]}"
        if name not in names:
            raise _WrongKeyError(f"{key} is no source. Use one of: {', '.join(names)}")
        if name in sources:
            raise _WrongKeyError(f"sources.{name} is given twice. Keep one")
        source = _object(value, key, ("enabled", "root"))
        roots = [] if source.get("root") is None else _paths(source["root"], f"{key}.root")
        folders = tuple(expand(root, settings.home, settings.config_file.parent) for root in roots)
        sources[name] = SourceSettings(_switch(source.get("enabled"), f"{key}.enabled"), folders)
    return sources


def _switch(value: object, key: str) -> bool | None:
    if value is None:
        return None
    word = str(value).lower()
    if word in ("true", "yes", "on", "1"):
        return True
    if word in ("false", "no", "off", "0"):
        return False
    raise _WrongKeyError(f"{key}: must be true or false")


def _excluded(entry: str, settings: Settings) -> str:
    """A project may be on another machine, so only `~` and variables are resolved. What could be misread is refused."""

    def value_of(variable: re.Match[str]) -> str:
        name = variable[variable.lastindex or 0]
        value = settings.env.get(name.upper() if settings.platform == "win32" else name, "").strip()
        if not value and name.upper() not in _HOME_VARIABLES:
            remedy = "Write the folder out, or put ? for a $ or % in its name"
            raise _WrongKeyError(f"exclude: the variable {name} is not set for this process. {remedy}")
        return value or str(settings.home)

    path = entry.strip("\"'")
    if path.lower().startswith("file://"):
        return unquote(path[len("file:") :]).replace("///", "/", 1)
    path = _VARIABLE.sub(value_of, path)
    if re.match(r"~(?:[/\\]|$)", path):
        return f"{settings.home}{path[1:]}"
    if not path or (is_path(path) and not is_absolute(path)):
        remedy = "Write the whole path, or start at ~/"
        raise _WrongKeyError(f"exclude: an entry starts with {path[:2]!r}, which could be anywhere. {remedy}")
    return path
