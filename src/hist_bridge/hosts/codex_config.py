"""Codex's `config.toml`: our server's entry, the room for its replies, and the time that it has to start."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections import Counter
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError
from hist_bridge.hosts.base import Advice
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.mcp_host import SERVER, Registration, check_local, shared_variables
from hist_bridge.hosts.parts import Edit
from hist_bridge.hosts.values import member, strings, table, variables

GRACE_KEY = "mcp_optional_startup_grace_ms"
GRACE_MS = 15_000
"""Codex goes on as soon as its servers are ready, so only a start that is really this slow costs this much."""
_DEFAULT_GRACE_MS = 1000
_LIMIT_KEY = "output_token_limit"
_OUTPUT_TOKENS = 10_000
"""What a model in Codex's catalogue gets. For another, as GLM, Codex cuts a reply of over 12,000 bytes."""
_LONG_REPLIES = (
    "list_conversations", "get_conversation", "summarize_conversation", "search_conversations",
    "list_threads", "get_thread", "summarize_thread",
)  # fmt: skip
_NO_ROOM = Advice("With a model outside its catalogue, Codex cuts long replies.", "hist-bridge install codex")
_SERVERS = "mcp_servers"
# The comment on a grace that we set, by which `uninstall` knows what to put back.
_MARK = "set by hist-bridge"
_MARKED = re.compile(rf"[ \t]*# {_MARK}(?:; was (\d+))?")
_INHERITED = ("HOME", "PATH", "SHELL", "USER", "LOGNAME", "LANG", "LC_ALL", "TERM", "TMPDIR", "TZ")
_WINDOWS_FOLDERS = ("APPDATA", "LOCALAPPDATA", "USERPROFILE")
_WINDOWS_INHERITED = ("PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "USERNAME", "TEMP", "TMP")


def registration(file: ConfigFile, settings: Settings) -> Registration | None:
    config = parse(file)
    if (entry := _entry(config, file.path)) is None:
        return None
    passed = {*_INHERITED, *_names(entry), *(_WINDOWS_INHERITED if settings.platform == "win32" else ())}
    env = {name: value for name, value in settings.env.items() if name in passed} | variables(entry.get("env"))
    grace = _grace(config, file.path)
    required = entry.get("required") is True
    fatal = Advice("It is `required`, so Codex cannot start if it fails.", f"Remove that key from {file.path}.")
    has_room = "tool_output_token_limit" in config or member(entry, "tools", "summarize_conversation", _LIMIT_KEY)
    return Registration(
        file.path,
        strings(entry.get("command")) + strings(entry.get("args")),
        env,
        enabled=entry.get("enabled") is not False,
        patience=None if required or grace == 0 else (grace or _DEFAULT_GRACE_MS) / 1000,
        advice=(fatal,) * required + (_NO_ROOM,) * (not has_room),
    )


def add_server(file: ConfigFile, server: list[str], platform: str) -> list[Edit]:
    config = parse(file)
    entry = _entry(config, file.path)
    check_local(known := entry or {}, file.path)
    listed = known["env_vars"] if isinstance(known.get("env_vars"), list) else []
    needed = dict.fromkeys(shared_variables() + (_WINDOWS_FOLDERS if platform == "win32" else ()))
    forwarded = listed + [name for name in needed if name not in _names(known)]
    tools = table(known, "tools", file.path)
    roomy = {name: {_LIMIT_KEY: _OUTPUT_TOKENS} | table(tools, name, file.path) for name in _LONG_REPLIES}
    fields = {"command": server[0], "args": server[1:], "env_vars": forwarded, "tools": tools | roomy}
    wanted = config | {_SERVERS: config.get(_SERVERS, {}) | {SERVER: known | fields}}
    grace = _grace(config, file.path)
    # Zero is the longest: Codex then waits for every server until its handshake times out.
    if grace is None or 0 < grace < GRACE_MS:
        wanted[GRACE_KEY] = GRACE_MS
    if wanted == config:
        return []
    purpose = f"{'add' if entry is None else 'update'} the server"
    if wanted.get(GRACE_KEY) != grace:
        purpose += f", with {GRACE_MS // 1000} s to start"
    return [Edit(file, _rewritten(file, config, wanted), purpose)]


def remove_server(file: ConfigFile) -> list[Edit]:
    config = parse(file)
    wanted = dict(config)
    if (entry := _entry(config, file.path)) is not None:
        check_local(entry, file.path)
        wanted[_SERVERS] = {name: each for name, each in config[_SERVERS].items() if name != SERVER}
    if config.get(GRACE_KEY) == GRACE_MS and (mark := _MARKED.search(file.text)):
        del wanted[GRACE_KEY]
        wanted |= {GRACE_KEY: int(mark[1])} if mark[1] else {}
    return [Edit(file, _rewritten(file, config, wanted), "remove the server")] if wanted != config else []


def parse(file: ConfigFile) -> dict[str, Any]:
    try:
        return tomllib.loads(file.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BridgeError(f"{file.path} is not valid TOML: {error}. Correct the file.") from None


def _entry(config: dict[str, Any], path: Path) -> dict[str, Any] | None:
    servers = table(config, _SERVERS, path)
    return table(servers, SERVER, path) if SERVER in servers else None


def _names(entry: dict[str, Any]) -> list[str]:
    listed = entry["env_vars"] if isinstance(entry.get("env_vars"), list) else []
    return [str(each.get("name") if isinstance(each, dict) else each) for each in listed]


def _grace(config: dict[str, Any], path: Path) -> int | None:
    grace = config.get(GRACE_KEY)
    if grace is not None and (type(grace) is not int or grace < 0):
        raise BridgeError(f"{path}: {GRACE_KEY} must be a number of milliseconds. Correct the file.")
    return grace


def _rewritten(file: ConfigFile, config: dict[str, Any], wanted: dict[str, Any]) -> str:
    """The file's text with our entry and the grace as in `wanted`. A second parser confirms that nothing else moved."""
    try:
        text = _with_entry(file.text, _entry(config, file.path), _entry(wanted, file.path))
        text = _with_grace(text, config.get(GRACE_KEY), wanted.get(GRACE_KEY))
        nothing: dict[str, Any] = {_SERVERS: {}}
        if nothing | tomllib.loads(text) == nothing | wanted:
            return text
    except (TOMLKitError, tomllib.TOMLDecodeError):
        pass
    raise BridgeError(f"{file.path} has a layout that cannot be edited safely. Change [{_SERVERS}.{SERVER}] by hand.")


def _with_entry(text: str, old: dict[str, Any] | None, new: dict[str, Any] | None) -> str:
    if old == new:
        return text
    document: Any = tomlkit.parse(text)
    if new is None:
        del document[_SERVERS][SERVER]
        return keeping_comments(text, document.as_string())
    servers = document.get(_SERVERS, {})
    is_inline = isinstance(servers, InlineTable) or isinstance(servers.get(SERVER), InlineTable)
    if old is None and not is_inline:
        return _appended(text, new | {"env_vars": tomlkit.item(new["env_vars"]).multiline(True)})
    if old is None:
        servers[SERVER] = new
    elif is_inline or "tools" in old:
        _update(document, [_SERVERS, SERVER], old, new)
    else:  # Under headings, since the person could add no table to an inline one.
        _update(document, [_SERVERS, SERVER], old | {"tools": new["tools"]}, new)
        return _appended(document.as_string(), {"tools": new["tools"]})
    return str(document.as_string())


def _appended(text: str, entry: dict[str, Any]) -> str:
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return text + gap + tomlkit.dumps({_SERVERS: {SERVER: entry}})


def _update(document: Any, keys: list[str], old: dict[str, Any], new: dict[str, Any]) -> None:
    """Key by key, so that the comments in the person's own tables stay."""
    for key in (key for key in new if old.get(key) != new[key]):
        if isinstance(old.get(key), dict):
            _update(document, [*keys, key], old[key], new[key])
        else:
            reduce(getitem, keys, document)[key] = _inline(new[key])


def _inline(value: object) -> object:
    """tomlkit puts a table with a heading in the wrong place among dotted keys."""
    if not isinstance(value, dict):
        return value
    inline = tomlkit.inline_table()
    inline.update({key: _inline(each) for key, each in value.items()})
    return inline


def keeping_comments(before: str, after: str) -> str:
    """tomlkit takes the comments above the next table for part of the one removed, so they are put back."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lost = {line for line in Counter(old) - Counter(new) if line.lstrip().startswith("#")}
    lines: list[str] = []
    for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        lines += new[new_start:new_end] or [line for line in old[start:end] if line in lost]
    text = "".join(lines)
    return text[:-1] if text.endswith("\n\n") and not before.endswith("\n\n") else text


def _with_grace(text: str, old: int | None, new: int | None) -> str:
    if old == new:
        return text
    if old is None:
        # A top-level key must come before every table. Comments that open the file stay first.
        lines = text.splitlines(keepends=True)
        heading = next((n for n, line in enumerate(lines) if not line.startswith("#")), len(lines))
        if heading < len(lines) and lines[heading].strip():  # They are about the line below, but for `#:schema`.
            heading = int(text.startswith("#:"))
        return "".join([*lines[:heading], f"{GRACE_KEY} = {new}  # {_MARK}\n", *lines[heading:]])
    document: Any = tomlkit.parse(_MARKED.sub("", text))
    if new is None:
        del document[GRACE_KEY]
        return str(document.as_string())
    document[GRACE_KEY] = new
    if new == GRACE_MS:
        trivia = document.item(GRACE_KEY).trivia
        trivia.comment_ws, trivia.comment = "  ", f"# {_MARK}; was {old}{trivia.comment_ws}{trivia.comment}"
    return str(document.as_string())
