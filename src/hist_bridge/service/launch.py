"""Start an agent in a conversation's project, asked to continue it. The agent gets an id, and loads the rest itself."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from hist_bridge.errors import BridgeError, NotFoundError
from hist_bridge.hosts import registry
from hist_bridge.hosts.base import Host
from hist_bridge.model import THREAD, Entry
from hist_bridge.projects import ProjectFilter, holds_every_project, local_folder, repository_of
from hist_bridge.service.addresses import parse_address
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.keeping import is_imported
from hist_bridge.service.request import Request
from hist_bridge.service.resolve import resolve

# They ask for no more than the person did: any further wish would stand on later cards as theirs.
_CONTINUE = "Continue the work of conversation {address}, in the language of that conversation. Start with {reader}."
_INSTRUCT = "Read conversation {address} with {reader}. Then: {instruction}"
# On Windows, an agent from npm is a batch file, whose arguments pass through cmd.exe. It acts on these within quotes.
_UNSAFE_IN_A_BATCH_FILE = frozenset('"%\r\n')


@dataclass(frozen=True, slots=True)
class Launch:
    host: str
    entry: Entry
    command: list[str]
    folder: Path
    env: dict[str, str]
    warnings: list[str]


def prepare(
    bridge: Bridge, host_name: str, source: str | None = None, id_: str | None = None, say: str | None = None
) -> Launch:
    """Without `id_`, `source` may also be an address or an id. `say` is what to do in place of going on."""
    request = Request(bridge)
    settings = request.history.settings
    host = registry.first_named(settings, host_name)
    entry = _conversation(request, host, source, id_)
    if not entry.address.has_plain_id:
        raise BridgeError(f"The id {entry.id[:80]!r} has characters that are unsafe in a command. Rename its file.")
    instruction = (say or "").strip()
    prompt = (_INSTRUCT if instruction else _CONTINUE).format(
        address=entry.address, reader=host.card_reader(entry.address), instruction=instruction
    )
    if (program := host.executable) is None:
        raise BridgeError(f"{host.program} is not on the PATH. Open {host.title} yourself, and tell it: {prompt}")
    if program.lower().endswith((".cmd", ".bat")) and not _UNSAFE_IN_A_BATCH_FILE.isdisjoint(instruction):
        raise BridgeError(f'{program} is a batch file, so --say cannot hold ", % or a line break. Leave them out.')
    warnings = []
    if (folder := _folder(request, entry)) is None:
        folder = settings.cwd
        warnings.append(f"Its folder ({entry.project or 'not recorded'}) is not on this machine, so it starts here.")
    if host.lacks_tools():
        warnings.append(f"{host.label} may lack the tools. If so, run: hist-bridge install {host.name}")
    if not host.takes_first_prompt:
        warnings.append(f"{host.label} cannot be opened with a prompt. Paste this into it: {prompt}")
    # Some agents trust PWD over their real folder.
    env = host.env | {"PWD": str(folder)}
    return Launch(host.label, entry, host.start_command(program, prompt), folder, env, warnings)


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


def _folder(request: Request, entry: Entry) -> Path | None:
    """No path in an imported file is followed."""
    if is_imported(request.bridge, entry.address):
        return None
    found = request.history.find_all([entry.address]).get(entry.address)
    # The entry's project is for showing, and may have a masked part.
    return local_folder((found and found.glance.project) or entry.project, found.ref.path if found else "")


def _conversation(request: Request, host: Host, source: str | None, id_: str | None) -> Entry:
    if not source or (not id_ and source.strip().lower() in request.history.sources):
        return _newest_here(request, host, source)
    address = parse_address(request, [source, id_] if id_ else [source])
    if address.source == THREAD:  # Its last member's card leads to the whole thread.
        address = request.threads.get(address.id).addresses[-1]
    return resolve(request, address.source, address.id).entry()


def _newest_here(request: Request, host: Host, source: str | None) -> Entry:
    history = request.history
    listed = (found for found in history.survey(source).conversations if not found.glance.is_bare_import)
    others = [found for found in listed if source or found.ref.source != host.source]
    cwd, home = history.settings.cwd, history.settings.home
    # People start an agent at the top of a checkout, and may have moved down since.
    top = repository_of(str(cwd))
    for folder in (cwd, top) if top and not holds_every_project(top, home) else (cwd,):
        project = ProjectFilter.around(folder, home)
        here = (found for found in others if project.covers(found.glance.project, found.glance.began_in))
        if entry := next(history.entries(here, []), None):
            return entry
    whose = f"No {source} conversation" if source else f"No conversation of an agent other than {host.title}"
    message = f"{whose} began in {cwd}."
    if newest := next(history.entries(others, []), None):
        message += f" For the newest elsewhere: hist-bridge continue {host.source} {newest.address}"
    raise NotFoundError(message)
