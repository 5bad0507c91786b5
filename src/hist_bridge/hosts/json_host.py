"""A host that lists its servers in a JSON file."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, ClassVar

from hist_bridge.errors import BridgeError
from hist_bridge.hosts import jsonc
from hist_bridge.hosts.base import SERVER, Edit, Host, Registration, check_local, strings, table, variables
from hist_bridge.hosts.files import ConfigFile


class JsonHost(Host):
    servers_key: ClassVar[str] = "mcpServers"
    env_key: ClassVar[str] = "env"
    allows_comments: ClassVar[bool] = True
    allows_trailing_commas: ClassVar[bool] = False
    new_entry: ClassVar[dict[str, object]] = {}  # What an entry needs besides its command.
    reference: ClassVar[str] = r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}"  # To a variable, in an entry.
    add_command: ClassVar[tuple[str, ...]] = ()  # Followed by the server's command.
    remove_command: ClassVar[tuple[str, ...]] = ()

    def parse(self, file: ConfigFile) -> dict[str, Any]:
        try:
            config = jsonc.loads(file.text, self.allows_comments, self.allows_trailing_commas)
        except json.JSONDecodeError as error:
            where = f"{file.path} is not valid JSON at line {error.lineno}"
            raise BridgeError(f"{where}: {error.msg}. Correct the file.") from None
        except RecursionError:
            raise BridgeError(f"{file.path} is nested too deeply to read. Correct the file.") from None
        if not isinstance(config, dict):
            raise BridgeError(f"{file.path} does not hold a JSON object. Correct the file.")
        return config

    def entry(self, file: ConfigFile) -> dict[str, Any] | None:
        servers = table(self.parse(file), self.servers_key, file.path)
        return table(servers, SERVER, file.path) if SERVER in servers else None

    def fields(self, server: list[str], entry: dict[str, Any]) -> dict[str, object]:
        """The members of the entry that are ours to set."""
        return {"command": server[0], "args": server[1:]}

    def registration(self) -> Registration | None:
        entry = self.entry(ConfigFile.read(self.config_path))
        return None if entry is None else self.described(entry, self.config_path, self.env)

    def described(self, entry: dict[str, Any], path: Path, env: dict[str, str]) -> Registration:
        def expand(text: str) -> str:
            return re.sub(
                self.reference, lambda ref: env.get(ref["name"]) or ref.groupdict().get("default") or "", text
            )

        command = strings(entry.get("command")) + strings(entry.get("args"))
        own = {name: expand(value) for name, value in variables(entry.get(self.env_key)).items()}
        enabled = entry.get("enabled") is not False and entry.get("disabled") is not True
        return Registration(path, [expand(word) for word in command], env | own, enabled)

    def install(self, server: list[str]) -> list[Edit]:
        file = ConfigFile.read(self.config_path)
        entry = self.entry(file)
        if entry is None:
            text = jsonc.put(file.text, (self.servers_key, SERVER), self.new_entry | self.fields(server, {}))
            return [Edit(file, text, "add the server", self._own_command(file, self.add_command, *server))]
        check_local(entry, file.path)
        text = file.text
        wanted = {key: value for key, value in self.new_entry.items() if key not in entry} | self.fields(server, entry)
        for key, value in wanted.items():
            if entry.get(key) != value:
                text = jsonc.put(text, (self.servers_key, SERVER, key), value)
        return [Edit(file, text, "update the server")] if text != file.text else []

    def uninstall(self) -> list[Edit]:
        return self.removal(ConfigFile.read(self.config_path))

    def removal(self, file: ConfigFile) -> list[Edit]:
        if (entry := self.entry(file)) is None:
            return []
        check_local(entry, file.path)
        text = jsonc.remove(file.text, (self.servers_key, SERVER))
        return [Edit(file, text, "remove the server", self._own_command(file, self.remove_command))]

    def _own_command(self, file: ConfigFile, words: tuple[str, ...], *server: str) -> tuple[str, ...]:
        """These commands rewrite the whole file, so they get only one that has nothing to lose by that."""
        program = self.executable
        if not words or not program or file.path.is_symlink() or not _is_plain(file):
            return ()
        # A batch file's arguments pass through cmd.exe, which would act on & or % in a path.
        return () if program.endswith((".cmd", ".bat")) else (program, *words, *server)


def _is_plain(file: ConfigFile) -> bool:
    try:
        return file.saved is None or ("\r" not in file.saved and isinstance(json.loads(file.saved), dict))
    except ValueError:
        return False
