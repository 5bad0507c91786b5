"""Start an agent in a conversation's project, asked to continue it. The agent gets an id, and loads the rest itself."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from hist_bridge.errors import BridgeError, NotFoundError
from hist_bridge.hosts import registry
from hist_bridge.hosts.base import Host
from hist_bridge.model import Entry
from hist_bridge.projects import ProjectFilter, repository_of
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import resolve

# An id is a file's name or a field of a record, so it could be any words. Ours go into a prompt, and on Windows through
# a batch file; neither the id nor the prompt has a character that cmd.exe acts on.
_PLAIN_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
# It asks for nothing but to go on: any further wish would stand on later cards as the person's current goal.
_PROMPT = (
    "Continue the work of conversation {address}, in the language of that conversation. "
    "Start with hist-bridge summarize_conversation."
)


@dataclass(frozen=True, slots=True)
class Launch:
    host: str
    entry: Entry
    command: list[str]
    folder: Path
    env: dict[str, str]
    warnings: list[str]


def prepare(bridge: Bridge, host_name: str, source: str | None = None, id_: str | None = None) -> Launch:
    settings = bridge.history.settings
    host = registry.named(registry.installations(settings), host_name)[0]
    entry = _conversation(bridge, host, source, id_)
    if not _PLAIN_ID.fullmatch(entry.id):
        raise BridgeError(f"The id {entry.id[:80]!r} has characters that are unsafe in a command. Rename its file.")
    prompt = _PROMPT.format(address=entry.address)
    if (program := host.executable) is None:
        raise BridgeError(f"{host.program} is not on the PATH. Open {host.title} yourself, and tell it: {prompt}")
    warnings = []
    folder = Path(entry.project or "")
    if not (folder.is_absolute() and os.path.isdir(folder)):
        folder = settings.cwd
        warnings.append(f"Its folder ({entry.project or 'not recorded'}) is not on this machine, so it starts here.")
    if (found := host.registration()) is None or not found.enabled:
        warnings.append(f"{host.label} may lack the tools. If so, run: hist-bridge install {host.name}")
    # Some agents trust PWD over their real folder.
    env = host.env | {"PWD": str(folder)}
    return Launch(host.label, entry, [program, *host.prompt_option, prompt], folder, env, warnings)


def start(launch: Launch) -> int:
    """The agent takes this process's place where the system can do that. Elsewhere, its exit code."""
    try:
        if sys.platform == "win32":
            with subprocess.Popen(launch.command, cwd=launch.folder, env=launch.env) as agent:
                signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the agent.
                return agent.wait()
        os.chdir(launch.folder)
        os.execve(launch.command[0], launch.command, launch.env)
    except OSError as error:
        raise BridgeError(f"{launch.command[0]} could not be started in {launch.folder}: {error.strerror}.") from None


def _conversation(bridge: Bridge, host: Host, source: str | None, id_: str | None) -> Entry:
    if source and not id_ and ":" in source:
        source, _, id_ = source.partition(":")
    if source and id_:
        return resolve(Request(bridge), source, id_).entry()
    history = bridge.history
    others = [found for found in history.survey(source).conversations if source or found.ref.source != host.source]
    cwd = history.settings.cwd
    # People start an agent at the top of a checkout, and may have moved down since.
    for folder in dict.fromkeys([cwd, Path(repository_of(str(cwd)) or cwd)]):
        if folder == history.settings.home or folder == folder.parent:  # Every project would be below it.
            here = [found for found in others if folder == cwd and found.glance.project == str(folder)]
        else:
            project = ProjectFilter(str(folder))
            here = [found for found in others if project.covers(found.glance.project)]
        if entry := next(history.entries(here, []), None):
            return entry
    whose = f"No {source} conversation" if source else f"No conversation of an agent other than {host.title}"
    message = f"{whose} began in {cwd}."
    if newest := next(history.entries(others, []), None):
        message += f" For the newest elsewhere: hist-bridge continue {host.source} {newest.source} {newest.id}"
    raise NotFoundError(message)
