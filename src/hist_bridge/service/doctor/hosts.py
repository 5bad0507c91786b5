"""Whether a host has each part, and whether its server starts. `install` is advised only where it would help."""

from __future__ import annotations

from hist_bridge.errors import BridgeError
from hist_bridge.hosts.base import Host
from hist_bridge.hosts.command import lasting_command, own_command, shown
from hist_bridge.hosts.mcp_host import McpHost, Registration, shared_variables
from hist_bridge.hosts.parts import HOOK_PART, SERVER_PART, Edit, Part
from hist_bridge.hosts.probe import probe
from hist_bridge.service.doctor.report import Check
from hist_bridge.service.setup import edits_for

_OUR_TOOL = "summarize_conversation"


def check_host(host: Host) -> Check:
    check = Check("host", host.source, host.label, {"present": host.present, "registered": False, "starts": None})
    if not host.present:
        check.summary, check.absent = f"{host.label} is not on this machine", True
        return check
    try:
        if isinstance(host, McpHost):
            _check_server(check, host)
        if check.facts["registered"] or not isinstance(host, McpHost):  # Otherwise `install` is already advised.
            _check_other_parts(check, host)
    except BridgeError as error:
        check.summary = f"{host.label}: its config cannot be read"
        check.fail(str(error), f"When the file is right, run: {_install(host)}")
    return check


def _install(host: Host) -> str:
    return f"hist-bridge install {host.source}"


def _pending(host: Host, part: Part) -> list[Edit]:
    return edits_for(part, own_command(), host.provided())


def _check_server(check: Check, host: McpHost) -> None:
    found = host.registration()
    if found is None:
        check.summary += ": not registered"
        check.warn("It does not have the tools.", _install(host))
        return
    check.summary += f": registered in {found.file}"
    check.facts |= {"registered": True, "config": str(found.file), "starts": False}
    if not found.enabled:
        check.warn("The server is switched off there.", f"Switch it on in {found.file}.")
    by_hand = f"Correct the entry in {found.file}. It runs: {shown(found.command, host.settings.platform)}"
    fix = found.repair or (_install(host) if _install_would_change_server(host) else by_hand)
    _start(check, host, found, fix)
    _compare_variables(check, host, found, fix)
    for advice in found.advice:
        check.warn(*advice)


def _install_would_change_server(host: McpHost) -> bool:
    try:
        return any(_pending(host, part) for part in host.parts() if part.name == SERVER_PART)
    except BridgeError:  # It would refuse the entry.
        return False


def _start(check: Check, host: Host, found: Registration, fix: str) -> None:
    try:
        started = probe(found, host.settings.cwd)
    except BridgeError as error:
        check.fail(f"The server does not start: {error}", fix)
        return
    if _OUR_TOOL not in started.tools:
        check.fail("The command there starts another server.", fix)
        return
    check.facts |= {"starts": True, "tools": len(started.tools), "seconds": round(started.seconds, 1)}
    check.summary += f"; starts in {started.seconds:.1f} s with {len(started.tools)} tools"
    # A start from a cold disk takes much longer than this one did.
    if found.patience is not None and found.patience < 3 * started.seconds:
        check.warn(
            f"It waits only {found.patience:g} s for the server, so a first request may lack the tools.",
            fix if fix == _install(host) else f"Give it more time to start in {found.file}.",
        )


def _compare_variables(check: Check, host: Host, found: Registration, fix: str) -> None:
    ours, theirs = host.env, found.env
    if dropped := [name for name in shared_variables() if ours.get(name) and name not in theirs]:
        check.fail(f"It does not pass on {', '.join(dropped)}, so it sees other sources or threads.", fix)
    if fixed := [name for name in shared_variables() if name in theirs and theirs[name] != ours.get(name, "")]:
        check.warn(
            f"Its entry gives {', '.join(fixed)} a value of its own, so it may see other sources or threads.",
            f"Take the value out of {found.file}, and set it in config.json or your shell, where every host finds it.",
        )


def _check_other_parts(check: Check, host: Host) -> None:
    provided, had = host.provided(), []
    for part in (part for part in host.parts() if part.name != SERVER_PART):
        is_installed, edits = part.is_installed, _pending(host, part)
        if is_installed or part.name in provided:
            had.append(part.name)
        if not edits:
            continue
        path = edits[0].file.path
        if part.name in provided:
            check.warn(f"It has the {part.name} twice: from the plugin, and in {path}.", _install(host))
        elif not is_installed:
            check.warn(f"The {part.name} is missing from {path}.", _install(host))
        elif _is_lasting_copy(host):
            check.warn(f"The {part.name} in {path} is not as this copy of hist-bridge writes it.", _install(host))
    check.facts["parts"] = had
    check.summary += f"; has the {', '.join(had)}" if had else ""
    for advice in host.hook_obstacles() if HOOK_PART in had else ():
        check.warn(*advice)


def _is_lasting_copy(host: Host) -> bool:
    """No host should point at a copy that runs from a cache, so nothing is compared with one."""
    try:
        return bool(lasting_command(host.settings.platform))
    except BridgeError:
        return False
