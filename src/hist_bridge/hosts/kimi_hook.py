"""Our hook in Kimi Code's `config.toml`. It runs at each prompt, since what a session-start hook says is discarded."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array

from hist_bridge.errors import BridgeError
from hist_bridge.hosts.base import Host
from hist_bridge.hosts.codex_config import keeping_comments, parse
from hist_bridge.hosts.command import shown
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.hook_entries import HOOK_SECONDS, is_our_handler
from hist_bridge.hosts.parts import HOOK_PART, Edit, Part

_HOOKS = "hooks"


class PromptHook(Part):
    name = HOOK_PART

    def __init__(self, host: Host, path: Path) -> None:
        self._host, self.path = host, path

    def install(self, command: list[str]) -> list[Edit]:
        file = ConfigFile.read(self.path)
        hooks = _hooks(file)
        # On Windows it hands the line to cmd.exe.
        line = {"command": shown([*command, "hook", self._host.name], self._host.settings.platform)}
        if any(map(is_our_handler, hooks)):
            return _edits(file, [hook | line if is_our_handler(hook) else hook for hook in hooks], "update the hook")
        return _edits(file, [*hooks, {"event": "UserPromptSubmit", **line, "timeout": HOOK_SECONDS}], "add the hook")

    def uninstall(self) -> list[Edit]:
        file = ConfigFile.read(self.path)
        return _edits(file, [hook for hook in _hooks(file) if not is_our_handler(hook)], "remove the hook")


def _hooks(file: ConfigFile) -> list[Any]:
    if not isinstance(hooks := parse(file).get(_HOOKS, []), list):
        raise BridgeError(f"{file.path}: {_HOOKS} must be a list. Correct the file.")
    return hooks


def _edits(file: ConfigFile, wanted: list[Any], purpose: str) -> list[Edit]:
    """A second parser confirms that nothing else moved."""
    if (hooks := _hooks(file)) == wanted:
        return []
    try:
        text = _with_hooks(file.text, hooks, wanted)
        if {_HOOKS: []} | tomllib.loads(text) == parse(file) | {_HOOKS: wanted}:
            return [Edit(file, text, purpose)]
    except (TOMLKitError, tomllib.TOMLDecodeError):
        pass
    raise BridgeError(f"{file.path} has a layout that cannot be edited safely. Change [[{_HOOKS}]] by hand.")


def _with_hooks(text: str, old: list[Any], new: list[Any]) -> str:
    document: Any = tomlkit.parse(text)
    ours = [place for place, hook in enumerate(old) if is_our_handler(hook)]
    is_inline = isinstance(document.get(_HOOKS), Array)
    if len(new) < len(old):
        if new or is_inline:
            for place in reversed(ours):
                del document[_HOOKS][place]
        else:
            del document[_HOOKS]
        return keeping_comments(text, document.as_string())
    if ours:
        for place in ours:
            document[_HOOKS][place]["command"] = new[place]["command"]
    elif is_inline:
        document[_HOOKS].append(new[-1])
    else:
        return text + ("" if not text else "\n" if text.endswith("\n") else "\n\n") + tomlkit.dumps({_HOOKS: new[-1:]})
    return str(document.as_string())
