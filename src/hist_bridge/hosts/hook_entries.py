"""Our hook as a host takes it: an entry in a JSON list, among the person's own, or a script."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hist_bridge.errors import BridgeError
from hist_bridge.hosts import jsonc
from hist_bridge.hosts.base import Host
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.parts import HOOK_PART, Edit, OwnFile, Part
from hist_bridge.hosts.skill import packaged
from hist_bridge.hosts.values import strings, table

HOOK_SECONDS = 5
"""The host's limit. The hook gives up after a second by itself, but Python may have to load from a cold disk."""
_HOOKS = "hooks"
_OUR_COMMAND = r"hist[-_]bridge(?:\.exe)?['\"]? hook \w+$"


class HookEntry(Part):
    """At `hooks.<event>`: a list of handlers, or of groups that each have such a list.

    `handler` and `group` are the fixed fields of a new one; with no `group` the list is flat. `with_args` is for a host
    that can start a program without a shell. `heading` is for a file of hooks alone: what it must have besides.
    With `keeps_places`, no later entry moves up when ours is removed.
    """

    name = HOOK_PART

    def __init__(
        self,
        host: Host,
        path: Path,
        parse: Callable[[ConfigFile], dict[str, Any]],
        handler: dict[str, object],
        *,
        event: str = "SessionStart",
        group: dict[str, object] | None = None,
        with_args: bool = False,
        heading: dict[str, object] | None = None,
        keeps_places: bool = False,
    ) -> None:
        self._host, self.path, self._parse = host, path, parse
        self._handler, self._event, self._group, self._with_args = handler, event, group, with_args
        self._heading, self._keeps_places = heading, keeps_places

    def install(self, command: list[str]) -> list[Edit]:
        file = ConfigFile.read(self.path)
        fields, text = self._command_fields(command), file.text
        if ours := list(self._ours(file)):
            for place, handler in ours:
                for key in (key for key in fields if handler.get(key) != fields[key]):
                    text = jsonc.put(text, (*place, key), fields[key])
            return [Edit(file, text, "update the hook")] if text != file.text else []
        for key, value in (self._heading or {}).items():
            text = text if key in self._parse(file) else jsonc.put(text, (key,), value)
        entry = self._handler | fields
        if self._group is not None:
            entry = self._group | {_HOOKS: [entry]}
        if count := len(self._entries(file)):
            return [Edit(file, jsonc.put(text, (_HOOKS, self._event, count), entry), "add the hook")]
        return [Edit(file, jsonc.put(text, (_HOOKS, self._event), [entry]), "add the hook")]

    def uninstall(self) -> list[Edit]:
        file = ConfigFile.read(self.path)
        text, entries = file.text, self._entries(file)
        for place, _ in reversed(list(self._ours(file))):
            index = int(place[2])
            holds_a_place = self._keeps_places and index < len(entries) - 1
            is_alone = len(entries[index].get(_HOOKS) or ()) <= 1
            text = jsonc.remove(text, place[:3] if is_alone and not holds_a_place else place)
        if text == file.text:
            return []
        text = jsonc.remove_if_empty(text, (_HOOKS, self._event))
        if self._heading is None:
            return [Edit(file, jsonc.remove_if_empty(text, (_HOOKS,)), "remove the hook")]
        bare = json.dumps(self._heading | {_HOOKS: {}}, separators=(",", ":"))
        if "".join(text.split()) == bare and not self.path.is_symlink():
            return [Edit(file, None, "remove the hook", backup=False)]
        return [Edit(file, text, "remove the hook")]

    def places(self) -> list[jsonc.Place]:
        """Where our handlers are."""
        return [place for place, _ in self._ours(ConfigFile.read(self.path))]

    def _command_fields(self, command: list[str]) -> dict[str, object]:
        from hist_bridge.hosts.command import shell_line

        words = [*command, "hook", self._host.name]
        if self._with_args:
            return {"command": words[0], "args": words[1:]}
        return {"command": shell_line(words, self._host.settings.platform)}

    def _entries(self, file: ConfigFile) -> list[Any]:
        entries = table(self._parse(file), _HOOKS, file.path).get(self._event)
        if entries is not None and not isinstance(entries, list):
            raise BridgeError(f"{file.path}: {_HOOKS}.{self._event} must be a list. Correct the file.")
        return entries or []

    def _ours(self, file: ConfigFile) -> Iterator[tuple[jsonc.Place, dict[str, Any]]]:
        for index, entry in enumerate(self._entries(file)):
            place = (_HOOKS, self._event, index)
            if isinstance(entry, dict) and isinstance(handlers := entry.get(_HOOKS), list):
                yield from (((*place, _HOOKS, n), each) for n, each in enumerate(handlers) if is_our_handler(each))
            elif is_our_handler(entry):
                yield place, entry


def is_our_handler(handler: object) -> bool:
    if not isinstance(handler, dict):
        return False
    return bool(re.search(_OUR_COMMAND, " ".join(strings(handler.get("command")) + strings(handler.get("args")))))


def hook_script(host: Host, path: Path, script_name: str) -> OwnFile:
    """For a host that loads JavaScript. The packaged script calls `runHook`, which is put before it."""

    def text(command: list[str]) -> str:
        runner = packaged("run_hook.js").replace("$milliseconds", str(HOOK_SECONDS * 1000))
        return runner.replace("$command", json.dumps([*command, "hook", host.name])) + "\n" + packaged(script_name)

    return OwnFile(HOOK_PART, path, text)
