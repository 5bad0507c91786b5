"""A host that lists its servers in a JSON file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, ClassVar

from hist_bridge.hosts import jsonc
from hist_bridge.hosts.files import ConfigFile
from hist_bridge.hosts.mcp_host import SERVER, McpHost, Registration, check_local
from hist_bridge.hosts.parts import Edit
from hist_bridge.hosts.values import strings, table, variables


class JsonHost(McpHost):
    env_key: ClassVar[str] = "env"
    allows_comments: ClassVar[bool] = True
    allows_trailing_commas: ClassVar[bool] = False
    new_entry: ClassVar[dict[str, object]] = {}  # What an entry needs besides its command.
    reference: ClassVar[str] = r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}"  # To a variable, in an entry.

    def parse(self, file: ConfigFile) -> dict[str, Any]:
        return jsonc.parse(file, self.allows_comments, self.allows_trailing_commas)

    def servers_place(self, config: dict[str, Any]) -> tuple[str, ...]:
        """The keys that lead to the table of servers."""
        return ("mcpServers",)

    def entry(self, file: ConfigFile) -> dict[str, Any] | None:
        servers = self.parse(file)
        for key in self.servers_place(servers):
            servers = table(servers, key, file.path)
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

    def add_server(self, server: list[str]) -> list[Edit]:
        file = ConfigFile.read(self.config_path)
        entry, place = self.entry(file), (*self.servers_place(self.parse(file)), SERVER)
        if entry is None:
            return [Edit(file, jsonc.put(file.text, place, self.new_entry | self.fields(server, {})), "add the server")]
        check_local(entry, file.path)
        text = file.text
        wanted = {key: value for key, value in self.new_entry.items() if key not in entry} | self.fields(server, entry)
        for key, value in wanted.items():
            if entry.get(key) != value:
                text = jsonc.put(text, (*place, key), value)
        return [Edit(file, text, "update the server")] if text != file.text else []

    def remove_server(self) -> list[Edit]:
        return self.removal(ConfigFile.read(self.config_path))

    def removal(self, file: ConfigFile) -> list[Edit]:
        if (entry := self.entry(file)) is None:
            return []
        check_local(entry, file.path)
        text = jsonc.remove(file.text, (*self.servers_place(self.parse(file)), SERVER))
        return [Edit(file, text, "remove the server")]
